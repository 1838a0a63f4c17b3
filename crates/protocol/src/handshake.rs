//! How a connection begins: an HTTP upgrade that carries a token and both sides' versions.
//!
//! A route has one segment, so that a reverse proxy may leave its own path before it.
//! Versions travel in headers, so that two builds which share no message can still tell each
//! other what is wrong. **These are frozen:** the three headers, the status 426 with which a hub
//! refuses another protocol, and [`Endpoint::Build`].

pub use crate::label::{PROTOCOL, VERSION};

pub const PROTOCOL_HEADER: &str = "testrig-protocol";
pub const VERSION_HEADER: &str = "testrig-version";
/// In the hub's answer: the role of the token that it was shown.
pub const ROLE_HEADER: &str = "testrig-role";

pub const DEFAULT_PORT: u16 = 7420;

/// The largest message that a hub reads. The largest plan fits, with its secrets.
pub const LARGEST_MESSAGE: usize = 8 << 20;
/// Most messages are small, and a hub has a buffer for every connection.
pub const READ_BUFFER: usize = 8 << 10;
/// A connection's buffer grows to the largest frame that it has read, and stays so. Workers are
/// many, so they cut their messages into frames of this size.
pub const WORKER_FRAME: usize = 2 << 10;

/// The kinds of connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Endpoint {
    Worker,
    Client,
    /// Files have connections of their own, so that nothing else waits behind them.
    Files,
    /// Each executor of a model has a connection of its own.
    Executor,
    /// The route for [builds](crate::builds) of testrig, which is open to every protocol.
    Build,
}

impl Endpoint {
    pub fn path(self) -> &'static str {
        match self {
            Self::Worker => "/worker",
            Self::Client => "/client",
            Self::Files => "/files",
            Self::Executor => "/executor",
            Self::Build => "/build",
        }
    }
}
