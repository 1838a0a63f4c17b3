//! The hub's database: agents, models, runs, and their seconds, tests and walks, in SQLite.
//!
//! A released migration is never edited; a change is a new file in `migrations`. The SQL keeps to
//! what PostgreSQL accepts too.
//!
//! This crate is internal to testrig. Its Rust API is no promise.

mod models;
mod read;
mod suites;
mod teams;
mod write;

use std::path::Path;
use std::time::Duration;

use sqlx::migrate::{MigrateError, Migration, MigrationType, Migrator};
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{SqlSafeStr, SqlitePool};

const MIGRATIONS: [&str; 5] = [
    include_str!("../migrations/1_first.sql"),
    include_str!("../migrations/2_tests.sql"),
    include_str!("../migrations/3_monitors.sql"),
    include_str!("../migrations/4_teams.sql"),
    include_str!("../migrations/5_models.sql"),
];

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it was written by a newer testrig; upgrade this one")]
    Newer,
    #[error(transparent)]
    Migration(MigrateError),
    #[error(transparent)]
    Database(#[from] sqlx::Error),
    #[error("a stored record cannot be read: {0}")]
    Record(#[from] serde_json::Error),
}

/// What a commit must survive.
#[derive(Clone, Copy, Debug)]
pub enum Durability {
    PowerLoss,
    /// Quicker. Enough where the workers would lose their power too.
    Crash,
}

#[derive(Clone, Debug)]
pub struct Store {
    writer: SqlitePool,
    /// Viewers have connections of their own, so a commit never waits for one.
    readers: SqlitePool,
}

impl Store {
    /// Opens the database, and creates or migrates it. Only one process may do that at a time.
    pub async fn open(path: &Path, durability: Durability) -> Result<Self, Error> {
        let options = SqliteConnectOptions::new()
            .filename(path)
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal)
            .busy_timeout(Duration::from_secs(10))
            .synchronous(match durability {
                Durability::PowerLoss => SqliteSynchronous::Full,
                Durability::Crash => SqliteSynchronous::Normal,
            });
        let pool = |size| {
            SqlitePoolOptions::new()
                .max_connections(size)
                .test_before_acquire(false)
        };
        let writer = pool(1).connect_with(options.clone()).await?;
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
            .run(&writer)
            .await
        {
            Err(MigrateError::VersionMissing(_)) => return Err(Error::Newer),
            migrated => migrated.map_err(Error::Migration)?,
        }
        let readers = pool(2).connect_lazy_with(options);
        Ok(Self { writer, readers })
    }

    pub async fn close(&self) {
        self.readers.close().await;
        self.writer.close().await;
    }
}
