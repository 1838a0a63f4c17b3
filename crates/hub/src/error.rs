//! Why a hub cannot start, or be backed up or restored.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::{fmt, io};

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
    #[error("{0}")]
    Lost(Box<MissingDatabase>),
    #[error("cannot keep a copy of the database in {} before migrating it: {}; nothing was changed, so make room and start again", .0.display(), .1)]
    NoCopy(PathBuf, testrig_store::Error),
    #[error("no hub has run on the data folder {}; name the hub's with --data", .0.display())]
    NoHub(PathBuf),
    #[error("cannot write {}: {}; any earlier backup there is unchanged", .0.display(), .1)]
    Unwritten(PathBuf, io::Error),
    #[error("the hub has lost {}, so any earlier backup is kept, and the rest is in {}; copy what is lost from that backup, or prune the runs that need it", .0, .1.display())]
    Incomplete(String, PathBuf),
    #[error("{0} is not empty, and a restore overwrites nothing; {1}")]
    NotEmpty(String, &'static str),
}

/// A data folder whose database is not there.
#[derive(Debug)]
pub struct MissingDatabase {
    pub(crate) database: String,
    pub(crate) trouble: String,
    pub(crate) data: PathBuf,
    /// Where the folder's own database was, if that is another place.
    pub(crate) own: Option<String>,
    /// The copy that the hub made when its file was deleted under it.
    pub(crate) rescued: Option<PathBuf>,
}

impl fmt::Display for MissingDatabase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (data, store) = (self.data.display(), self.data.join("store"));
        let (database, trouble) = (&self.database, &self.trouble);
        write!(
            f,
            "the database {database} {trouble}, but a hub has used {data} before"
        )?;
        if let Some(own) = &self.own {
            write!(f, ", with {own}; check --db")?;
        }
        if let Some(copy) = &self.rescued {
            let (copy, store) = (copy.display(), store.display());
            write!(
                f,
                "; to go on from the copy that the hub saved, put {copy} in place of {store}"
            )?;
        }
        write!(
            f,
            "; to restore a backup, move {data} away and run `testrig restore FILE` with the hub's --data and --db; \
             to start afresh, which forgets all runs, named tokens and removed agents, start the hub once with --afresh"
        )
    }
}

impl Error {
    /// Whether the same command may work later.
    pub fn may_pass(&self) -> bool {
        matches!(
            self,
            Self::Store(_, testrig_store::Error::Unreachable(_))
                | Self::Unwritten(..)
                | Self::Incomplete(..)
        )
    }

    /// Makes any error into one about `path`.
    pub(crate) fn about<E: ToString>(path: &Path) -> impl Fn(E) -> Self {
        move |error| Self::File(path.to_owned(), error.to_string())
    }
}
