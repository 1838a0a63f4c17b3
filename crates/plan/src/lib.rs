//! Reads plan files, run configurations and flags, and makes one checked [`Plan`] of them.
//!
//! Each source is a layer. A [`Draft`] lays them over each other, lowest first, and checks what
//! only the whole can show. Every fault comes back as a [`PlanError`] that points at its source.
//!
//! This crate is internal to testrig. Its Rust API is no promise.

mod addresses;
mod attachment;
mod attributes;
mod baseline;
mod certificates;
mod check;
mod command;
mod condition;
mod deploy;
mod draft;
mod error;
mod fault;
mod http;
mod journey;
mod keys;
mod kind;
mod layer;
mod load;
mod model;
mod open_load;
mod origin;
mod plan;
mod reach;
mod replay;
mod request;
mod scenario;
mod schema;
mod secrets;
mod shape;
mod shares;
mod source;
mod step;
mod suite;
mod table;
mod target;
mod template;
mod text;
mod threshold;
mod time;
mod wording;

pub use addresses::{IpRange, IpSwitching};
pub use attachment::Attachment;
pub use attributes::{Attribute, Attributes};
pub use baseline::{Baseline, Latest, Mark, Measure, Tolerance};
pub use check::{
    Check, Comparison, Decoding, Expect, Extract, JsonPath, Pattern, Pick, Selector, Subject, Test,
};
pub use command::{Words, quote_words, typed};
pub use condition::Condition;
pub use deploy::{Deploy, Hook, Site, Size, Sources};
pub use draft::{Draft, Flags};
pub use error::{Invalid, PlanError, suggest};
pub use fault::Fault;
pub use journey::{
    Auth, Credentials, Data, Http, Json, Payload, Per, RowOrder, Scenario, Step, Upload, Version,
};
pub use keys::Scalar;
pub use kind::Kind;
pub use load::{Arrivals, Extent, Load, Spacing, Stock};
pub use model::{
    ABORT, Dialect, Executors, HttpSteps, LAUNCH, MOST_EXECUTORS, Model, ModelFacts, ModelFlags,
    Names, placeholder_of,
};
pub use origin::{Git, Origin};
pub use plan::{Agents, Plan, Timeouts, Tls, Work};
pub use replay::{Replay, ReplayKeys, ScriptFacts, Supplied};
pub use request::{Header, Method, StatusCheck};
pub use schema::SCHEMA;
pub use secrets::Secrets;
pub use shape::{Rate, Shape, Users};
pub use shares::apportion;
pub use step::Request;
pub use suite::{Framework, Schedule, Split, TestFlags, Tests};
pub use table::Table;
pub use target::{Link, Target};
use template::variable_name;
pub use template::{Filter, Part, Template, Term};
pub use threshold::{Figure, Threshold, Unit};
pub use time::{Period, Think};
