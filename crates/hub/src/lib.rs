//! The controller's I/O: the listener, tokens, TLS and the store.
//!
//! One task, the `dispatcher`, owns the controller, and others reach it through a `handle`. `routes`
//! gives each connection a task, and `commits` stores the batches. No modules import each other in a circle.
//! Each execution of a model has a process, and a thread that talks to it.
//!
//! This crate is internal to testrig. Its Rust API is no promise.

mod added_builds;
mod admin;
mod backup;
mod baselines;
mod blobs;
mod builds;
mod clients;
mod clock;
mod commits;
mod credentials;
mod database;
mod dispatcher;
mod error;
mod executions;
mod executors;
mod files;
mod handle;
mod history;
mod hub;
mod keyring;
mod late_failures;
mod listener;
mod mbt;
mod metrics;
mod model_process;
mod models;
mod pruning;
mod rights;
mod routes;
mod run_secrets;
mod runs;
mod snapshots;
mod socket;
mod state;
mod suite_views;
mod uploads;
mod webhook;
mod workers;

pub use added_builds::{AddedBuild, AddedBuilds};
pub use backup::{Restored, back_up, restore};
pub use error::Error;
pub use hub::{Config, Hub};
pub use model_process::serve_if_asked;
pub use testrig_store::Server;
pub use webhook::{Webhook, WebhookUrl};
