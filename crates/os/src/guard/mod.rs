//! Running other people's programs so that none of their processes is left behind.
//!
//! When a program exits, or its owner drops it or dies, every descendant is ended, also those that
//! left their process group or session. On Unix a supervisor does that: this same binary, which
//! holds a connection to its owner. On Windows a Job Object does.

mod excerpt;
mod fault;
mod process;

use std::fmt;
use std::time::Duration;

pub use excerpt::Excerpt;
pub use fault::{Fault, telling_line};
pub use process::{Event, Finished, Process, Program};

pub use crate::platform::guard_pool::GuardPool;
use crate::platform::process::{is_sent_from_outside, signal_in_words};
pub use crate::platform::serve_if_asked;

/// The time limit of a program that its caller ends by other means.
pub const UNLIMITED: Duration = Duration::from_secs(366 * 24 * 3600);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Standard output and error are one stream.
    Merged,
    /// Standard error comes as [`Event::Aside`].
    Split,
    /// Standard input is a socket, and what the program writes to it comes as [`Event::Aside`].
    /// Windows has no such socket, so there it writes to the pipe that `TESTRIG_ANSWERS` names.
    /// It is ended with SIGINT, so that it can say where it was.
    Talking,
    /// Standard input and output are such a socket, and only standard error is its output.
    Answering,
    /// What the program leaves running lives until the [`Process`] is dropped.
    Lingering,
}

impl Mode {
    pub(crate) fn has_input(self) -> bool {
        matches!(self, Self::Talking | Self::Answering)
    }
}

/// How a program ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Exit {
    Code(i32),
    /// A signal or, on Windows, the status of a crash or of Ctrl-C.
    Signal(i32),
    /// The program could not be started, for this reason.
    Unstarted(String),
    /// The program's supervisor was killed.
    Unknown,
}

impl Exit {
    /// Whether somebody ended the program, so that its exit says nothing about the program itself.
    pub fn is_from_outside(&self) -> bool {
        matches!(self, Self::Signal(signal) if is_sent_from_outside(*signal))
    }
}

/// The text is meant to follow the name of the program.
impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exited with code {code}"),
            Self::Signal(signal) => write!(f, "was ended by {}", signal_in_words(*signal)),
            Self::Unstarted(why) => write!(f, "could not start ({why})"),
            Self::Unknown => f.write_str("lost its parent process"),
        }
    }
}
