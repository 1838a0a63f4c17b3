//! The hub's database: agents, models, baselines, runs, and their seconds, tests and walks, in SQLite or PostgreSQL.
//!
//! Both get the same SQL. A released migration is never edited; a change is a new file in `migrations`.
//!
//! This crate is internal to testrig. Its Rust API is no promise.

mod announcements;
mod baselines;
mod location;
mod models;
mod prune;
mod read;
mod rows;
mod suites;
mod teams;
mod tenancy;
mod write;

use std::sync::Arc;

use sqlx::migrate::{MigrateError, Migration, MigrationType, Migrator};
use sqlx::{AnyPool, SqlSafeStr};
use testrig_protocol::RunId;

pub use crate::location::{Durability, Location, Server};
use crate::tenancy::Tenancy;

const MIGRATIONS: [&str; 8] = [
    include_str!("../migrations/1_first.sql"),
    include_str!("../migrations/2_tests.sql"),
    include_str!("../migrations/3_monitors.sql"),
    include_str!("../migrations/4_teams.sql"),
    include_str!("../migrations/5_models.sql"),
    include_str!("../migrations/6_history.sql"),
    include_str!("../migrations/7_baselines.sql"),
    include_str!("../migrations/8_projects.sql"),
];

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it was written by a newer testrig; upgrade this one")]
    Newer,
    #[error("another hub is running on it; stop that, or choose another database with --db")]
    InUse,
    #[error("another hub has taken the database over")]
    Displaced,
    #[error(
        "the database has lost what this hub had stored, as after a restore or a failover; start the hub again, to go on from what is left"
    )]
    SetBack,
    #[error("{0}; check that the server runs, and its address")]
    Unreachable(String),
    #[error(
        "{0}; use the name in the server's certificate, and give its authority as ?sslrootcert=FILE"
    )]
    Untrusted(String),
    #[error("{}; the hub needs a database of its own, in which its user may create tables", words_of(.0))]
    Unfit(sqlx::Error),
    #[error(transparent)]
    Migration(MigrateError),
    #[error("{}", words_of(.0))]
    Database(#[from] sqlx::Error),
    #[error("a stored record cannot be read: {0}")]
    Record(#[from] serde_json::Error),
}

/// Without the line of the server's own source, which sqlx adds.
fn words_of(error: &sqlx::Error) -> String {
    match error {
        sqlx::Error::Database(error) => error.message().to_owned(),
        sqlx::Error::PoolTimedOut => "the database does not answer".to_owned(),
        error => error.to_string(),
    }
}

#[derive(Clone, Debug)]
pub struct Store {
    writer: AnyPool,
    /// Viewers have connections of their own, so a commit never waits for one.
    readers: AnyPool,
    /// Of a server's database. A file is guarded by a lock on its folder.
    tenancy: Option<Arc<Tenancy>>,
}

impl Store {
    /// Opens the database, and creates or migrates its tables. For a file, only one process may do that at a time.
    pub async fn open(location: &Location) -> Result<Self, Error> {
        let (writer, readers) = location.pools().await?;
        let mut store = Self {
            writer,
            readers,
            tenancy: None,
        };
        match store
            .settle_in(matches!(location, Location::Server(_)))
            .await
        {
            Ok(()) => Ok(store),
            Err(error) => {
                store.close().await;
                Err(error)
            }
        }
    }

    async fn settle_in(&mut self, is_server: bool) -> Result<(), Error> {
        if is_server {
            tenancy::lock(&self.writer).await?;
        }
        let migrations = (1..).zip(MIGRATIONS).map(|(version, sql)| {
            Migration::new(
                version,
                "".into(),
                MigrationType::Simple,
                sql.into_sql_str(),
                false,
            )
        });
        match Migrator::with_migrations(migrations.collect())
            .run(&self.writer)
            .await
        {
            Err(MigrateError::VersionMissing(_)) => return Err(Error::Newer),
            Err(MigrateError::Execute(error) | MigrateError::ExecuteMigration(error, _)) => {
                return Err(if is_server {
                    Error::Unfit(error)
                } else {
                    error.into()
                });
            }
            migrated => migrated.map_err(Error::Migration)?,
        }
        if is_server {
            self.tenancy = Some(Tenancy::begin(&self.writer).await?.into());
        }
        Ok(())
    }

    pub async fn close(&self) {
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

/// PostgreSQL refuses a NUL, and a batch that can never be stored would stop the hub.
fn text(text: &str) -> String {
    text.replace('\0', "\u{fffd}")
}
