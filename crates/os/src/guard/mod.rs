//! Running other people's programs so that none of their processes is left behind.
//!
//! Each runs under a supervisor: this same binary, which holds a connection to its owner. When the
//! program exits or the connection closes, which the owner's death causes too, the supervisor ends
//! every descendant, also those that left their process group or session.

mod excerpt;
mod fault;
mod process;

use std::fmt;
use std::time::Duration;

pub use excerpt::Excerpt;
pub use fault::{Fault, telling_line};
pub use process::{Event, Finished, Process, Program};

pub use crate::platform::process::THIS_BINARY;
use crate::platform::process::{is_sent_from_outside, signal_in_words};
pub use crate::platform::supervisor::serve_if_asked;

/// The time limit of a program that its caller ends by other means.
pub const UNLIMITED: Duration = Duration::from_secs(366 * 24 * 3600);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Standard output and error are one stream.
    Merged,
    /// Standard error comes as [`Event::Aside`].
    Split,
    /// Standard input is a socket, and what the program writes to it comes as [`Event::Aside`].
    /// It is ended with SIGINT, so that it can say where it was.
    Talking,
    /// Standard input and output are such a socket, and only standard error is its output.
    Answering,
    /// What the program leaves running lives until the [`Process`] is dropped.
    Lingering,
}

impl Mode {
    pub(crate) const ALL: [Self; 5] = [
        Self::Merged,
        Self::Split,
        Self::Talking,
        Self::Answering,
        Self::Lingering,
    ];

    pub(crate) fn has_input(self) -> bool {
        matches!(self, Self::Talking | Self::Answering)
    }
}

/// How a program ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Exit {
    Code(i32),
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

    /// The line that a supervisor sends to its owner.
    pub(crate) fn encode(&self) -> String {
        match self {
            Self::Code(code) => format!("code {code}"),
            Self::Signal(signal) => format!("signal {signal}"),
            Self::Unstarted(why) => format!("unstarted {}", why.replace('\n', " ")),
            Self::Unknown => String::new(),
        }
    }

    fn decode(line: &str) -> Self {
        match line.split_once(' ') {
            Some(("code", code)) => code.parse().map_or(Self::Unknown, Self::Code),
            Some(("signal", signal)) => signal.parse().map_or(Self::Unknown, Self::Signal),
            Some(("unstarted", why)) => Self::Unstarted(why.to_owned()),
            _ => Self::Unknown,
        }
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
