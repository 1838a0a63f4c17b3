//! How a request ended.

use testrig_plan::Step;
use testrig_protocol::{Cause, units};

use crate::websocket::{ABNORMAL, GOING_AWAY, NORMAL};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// A response that passed its checks.
    Accepted(u16),
    /// A response with the wrong status.
    Rejected(u16),
    /// A response with the right status, and the number of one of its step's faults.
    Unmet(u16, u16),
    Error(Cause),
    /// A WebSocket has closed too early, or abnormally, with this code.
    Closed(u16),
    /// A success without a status, such as that of a command.
    Done,
}

impl Outcome {
    /// The status in an `Unmet` of an answer that has none.
    pub(crate) const NO_STATUS: u16 = u16::MAX;

    #[inline]
    pub fn is_failure(self) -> bool {
        !matches!(self, Self::Accepted(_) | Self::Done)
    }

    #[inline]
    pub(crate) fn status(self) -> Option<u16> {
        match self {
            Self::Unmet(Self::NO_STATUS, _) => None,
            Self::Accepted(status) | Self::Rejected(status) | Self::Unmet(status, _) => {
                Some(status)
            }
            Self::Error(_) | Self::Closed(_) | Self::Done => None,
        }
    }

    /// A number for each kind of failure that has its own [`cause`](Self::cause).
    #[inline]
    pub(crate) fn kind_of_failure(self) -> Option<u32> {
        match self {
            Self::Accepted(_) | Self::Done => None,
            Self::Rejected(status) => Some(status.into()),
            Self::Unmet(_, fault) => Some(1 << 16 | u32::from(fault)),
            Self::Error(cause) => Some(2 << 16 | cause as u32),
            Self::Closed(code) => Some(3 << 16 | u32::from(code)),
        }
    }

    /// Why this outcome is a failure of `step`, in a few words.
    pub fn cause(self, step: Option<&Step>) -> String {
        match self {
            Self::Accepted(_) | Self::Done => String::new(),
            Self::Rejected(status) => format!("status {}", units::status(status)),
            Self::Closed(code) => format!("socket closed with {code}"),
            Self::Error(cause) => cause.name().to_owned(),
            Self::Unmet(_, fault) => step.and_then(|step| step.fault(fault)).unwrap_or_default(),
        }
    }

    /// The cause with the `server`, where that matters, and with the cure.
    pub(crate) fn summary(self, step: Option<&Step>, server: &str) -> String {
        match self {
            Self::Rejected(status) => {
                format!("{server} answered with status {}", units::status(status))
            }
            Self::Closed(code @ (NORMAL | GOING_AWAY)) => format!(
                "{server} closed the socket too early, with {code}; if it closes after each answer, pass --new-connections"
            ),
            Self::Closed(ABNORMAL) => format!(
                "{server} dropped the socket without closing it ({ABNORMAL}); look at the server's log"
            ),
            Self::Error(cause)
                if cause > Cause::NoAddress && cause != Cause::Other || step.is_none() =>
            {
                format!("{}; {}", cause.name(), cause.advice())
            }
            Self::Error(cause) => format!("{} at {server}; {}", cause.name(), cause.advice()),
            Self::Unmet(_, fault)
                if let Some(advice) = step.and_then(|step| step.how_to_expect(fault)) =>
            {
                format!("{}; {advice}", self.cause(step))
            }
            other => other.cause(step),
        }
    }
}
