//! The controller's I/O: the listener, tokens, TLS and the store.
//!
//! One task, the dispatcher, owns the controller. A task for each connection passes it messages,
//! and another commits its batches. Each execution of a model has a thread.
//!
//! This crate is internal to testrig. Its Rust API is no promise.

mod admin;
mod baselines;
mod clients;
mod clock;
mod credentials;
mod dispatcher;
mod error;
mod executions;
mod executors;
mod files;
mod history;
mod hub;
mod keyring;
mod listener;
mod mbt;
mod metrics;
mod models;
mod pruning;
mod rights;
mod routes;
mod shelves;
mod vault;
mod webhook;
mod workers;

pub use error::Error;
pub use hub::{Config, Hub};
pub use testrig_store::Server;
pub use webhook::{Webhook, WebhookUrl};
