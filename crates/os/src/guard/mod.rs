//! Running other people's programs so that none of their processes is left behind.
//!
//! Each runs under a keeper: this same binary, as a subreaper that holds a socket to its owner.
//! When the program exits or the socket closes, which the owner's SIGKILL causes too, the keeper
//! ends every descendant, also those that left their process group or session.

mod excerpt;
mod fault;
mod keeper;
mod process;
mod tree;

use std::fmt;
use std::time::Duration;

pub use excerpt::Excerpt;
pub use fault::{Fault, telling_line};
pub use keeper::serve_if_asked;
pub use process::{Event, Finished, Process, Program};

/// It leads there even after the file has been replaced.
pub const THIS_BINARY: &str = "/proc/self/exe";
/// For a program whose time the caller limits.
pub const UNLIMITED: Duration = Duration::from_secs(366 * 24 * 3600);
/// The first argument of a keeper.
const KEEPER: &str = "guard";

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
    const ALL: [Self; 5] = [
        Self::Merged,
        Self::Split,
        Self::Talking,
        Self::Answering,
        Self::Lingering,
    ];

    fn has_input(self) -> bool {
        matches!(self, Self::Talking | Self::Answering)
    }
}

/// How a program ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Exit {
    Code(i32),
    Signal(i32),
    /// It could not be started, for this reason.
    Unstarted(String),
    /// Its keeper was killed.
    Unknown,
}

impl Exit {
    /// As a keeper tells it to its owner.
    fn encode(&self) -> String {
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

/// To follow the name of the program.
impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exited with code {code}"),
            Self::Signal(signal) => {
                let status: std::process::ExitStatus =
                    std::os::unix::process::ExitStatusExt::from_raw(*signal);
                write!(f, "was ended by {}", status.to_string().replace(':', ""))
            }
            Self::Unstarted(why) => write!(f, "could not start ({why})"),
            Self::Unknown => f.write_str("lost its parent process"),
        }
    }
}
