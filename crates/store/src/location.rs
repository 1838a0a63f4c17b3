//! Where a store is.

use std::fmt;
use std::path::PathBuf;

use crate::Server;

#[derive(Clone, Debug)]
pub enum Location {
    File(PathBuf, Durability),
    Server(Server),
}

/// What a commit must survive.
#[derive(Clone, Copy, Debug)]
pub enum Durability {
    PowerLoss,
    /// Quicker. Enough where the workers would lose their power too.
    Crash,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path, _) => path.display().fmt(f),
            Self::Server(server) => write!(f, "{server:?}"),
        }
    }
}
