//! Reads plan files, run configurations and flags, and makes one checked [`Plan`] of them.
//!
//! Each source is a layer. A [`Draft`] lays them over each other, lowest first, and checks what
//! only the whole can show. Every fault comes back as a [`PlanError`] that points at its source.
//!
//! This crate is internal to testrig. Its Rust API is no promise.

mod attributes;
mod command;
mod deploy;
mod draft;
mod error;
mod layer;
mod load;
mod plan;
mod request;
mod source;
mod step;
mod suite;
mod text;
mod threshold;
mod time;

pub use attributes::{Attribute, Attributes};
pub use command::{Adapter, Framework, Words};
pub use deploy::{Deploy, Hook, Site, Size, Sources};
pub use draft::{Draft, Flags};
pub use error::{Invalid, PlanError};
pub use plan::{Agents, Extent, Load, Plan, Step, Timeouts, Tls, Users, Work};
pub use request::{Body, Header, Method, StatusCheck, Target};
pub use suite::{Schedule, TestFlags, Tests};
pub use threshold::{Figure, Threshold, Unit};
pub use time::{Period, Think};
