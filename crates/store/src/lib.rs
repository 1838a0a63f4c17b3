//! The hub's database: agents, models, baselines, runs, and their seconds, tests and walks, in SQLite or PostgreSQL.
//!
//! Both get the same SQL. A released migration is never edited; a change is a new file in `migrations`.
//!
//! This crate is internal to testrig. Its Rust API is no promise.

mod announcements;
mod baselines;
mod database;
mod dump;
mod error;
mod file;
mod formats;
mod hub_lock;
mod location;
mod models;
mod postgres;
mod prune;
mod read;
mod refusals;
mod rows;
mod run_index;
mod saved;
mod schema;
mod seconds;
mod series;
mod suites;
mod teams;
mod write;

use std::path::Path;
use std::sync::Arc;

use sqlx::AnyPool;
use testrig_protocol::RunId;

pub use crate::database::{Database, StoreIdentity};
pub use crate::dump::{Loader, Rows};
pub use crate::error::Error;
pub use crate::location::{Durability, Location};
pub use crate::postgres::Server;
pub use crate::refusals::{Part, bare_result};
pub use crate::schema::VERSION;

#[derive(Clone, Debug)]
pub struct Store {
    writer: AnyPool,
    /// Viewers have connections of their own, so a commit never waits for one.
    readers: AnyPool,
    identity: i64,
    /// The lock on a server's database. A file is guarded by a lock on its folder.
    hub_lock: Option<Arc<hub_lock::HubLock>>,
    /// The watch on a hub's own file.
    watch: Option<Arc<file::Watch>>,
    _relay: Option<Arc<postgres::Relay>>,
}

impl Store {
    /// Opens the database, and creates or migrates its tables. For a file, only one process may do that at a time.
    pub async fn open(location: &Location) -> Result<Self, Error> {
        Database::connect(location).await?.into_store().await
    }

    /// Tells this store from any other.
    pub fn identity(&self) -> i64 {
        self.identity
    }

    /// Nothing is written to a file that has gone, since that would be lost.
    fn writer(&self) -> Result<&AnyPool, Error> {
        self.watch.iter().try_for_each(|watch| watch.check())?;
        Ok(&self.writer)
    }

    /// Checks that the database is still there, and still this hub's. It is to be called every few seconds.
    pub async fn hold(&self) -> Result<(), Error> {
        if let Some(hub_lock) = &self.hub_lock {
            hub_lock.renew(&mut *self.writer.acquire().await?).await?;
        }
        self.checkpoint().await
    }

    /// Moves all that is stored from the log of a hub's file into the file itself.
    pub async fn checkpoint(&self) -> Result<(), Error> {
        if let Some(watch) = &self.watch {
            watch.check()?;
            watch.checkpoint().await?;
        }
        Ok(())
    }

    /// Copies a file that may have been deleted, through a connection that still has it open.
    pub async fn rescue_to(&self, path: &Path) -> Result<(), Error> {
        file::copy(&self.writer, path).await
    }

    pub async fn close(&self) {
        if let Some(watch) = &self.watch {
            watch.close().await;
        }
        self.readers.close().await;
        self.writer.close().await;
    }
}

/// Both databases have only signed numbers.
fn id(run: RunId) -> i64 {
    run.0.into()
}

fn run_id(id: i64) -> RunId {
    RunId(id as u32)
}

/// PostgreSQL refuses a NUL.
fn text(text: &str) -> String {
    text.replace('\0', "\u{fffd}")
}
