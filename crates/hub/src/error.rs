//! Why a hub cannot start.

use std::io;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0} is already in use; stop what listens there, or choose another port with --listen")]
    PortInUse(SocketAddr),
    #[error("cannot listen on {0}: {1}; choose another address with --listen")]
    Listen(SocketAddr, io::Error),
    #[error("another hub is running on the data folder {}; stop it, or choose another with --data", .0.display())]
    FolderInUse(PathBuf),
    #[error("cannot use {}: {}", .0.display(), .1)]
    File(PathBuf, String),
    #[error("cannot use {0}: {1}")]
    Store(String, testrig_store::Error),
}

impl Error {
    /// Whether the same command may work later.
    pub fn may_pass(&self) -> bool {
        matches!(self, Self::Store(_, testrig_store::Error::Unreachable(_)))
    }

    /// Makes any error into one about `path`.
    pub(crate) fn about<E: ToString>(path: &Path) -> impl Fn(E) -> Self {
        move |error| Self::File(path.to_owned(), error.to_string())
    }
}
