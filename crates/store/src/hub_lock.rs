//! One hub to a PostgreSQL database, and each of its batches stored once.
//!
//! An advisory lock turns a second hub away. That lock ends with its connection, so each hub also
//! takes a number, and can commit only while its number is the latest. A commit whose answer was
//! lost is tried again, so batches are numbered too.

use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use sqlx::{AnyConnection, AnyPool, query, query_scalar};

use crate::Error;

const LOCK: &str =
    "SELECT pg_try_advisory_lock(hashtext('testrig'), hashtext(COALESCE(current_schema(), '')))";
/// The server takes a moment to notice that a hub has been killed.
const TRIES: u32 = 20;
const PAUSE: Duration = Duration::from_millis(100);

#[derive(Debug)]
pub(crate) struct HubLock {
    hub: i64,
    batches: AtomicI64,
}

pub(crate) async fn lock(writer: &AnyPool) -> Result<(), Error> {
    for _ in 0..TRIES {
        if query_scalar(LOCK).fetch_one(writer).await? {
            return Ok(());
        }
        tokio::time::sleep(PAUSE).await;
    }
    Err(Error::InUse)
}

impl HubLock {
    pub async fn begin(writer: &AnyPool) -> Result<Self, Error> {
        let hub = query_scalar(
            "UPDATE counters SET value = value + 1 WHERE name = 'hub' RETURNING value",
        )
        .fetch_one(writer)
        .await?;
        query("UPDATE counters SET value = 0 WHERE name = 'batch'")
            .execute(writer)
            .await?;
        Ok(Self {
            hub,
            batches: 0.into(),
        })
    }

    /// Whether the batch in hand is stored already. Inside a transaction, it also keeps the next hub waiting.
    async fn confirm(&self, db: &mut AnyConnection) -> Result<bool, Error> {
        let known = self.batches.load(Ordering::Relaxed);
        let counts: Vec<i64> = query_scalar("SELECT value FROM counters WHERE name IN ('hub', 'batch') ORDER BY name DESC FOR UPDATE").fetch_all(db).await?;
        match counts[..] {
            [hub, _] if hub > self.hub => Err(Error::Displaced),
            [hub, stored] if hub == self.hub && stored >= known => Ok(stored > known),
            _ => Err(Error::SetBack),
        }
    }

    /// Whether the batch in hand has yet to be stored.
    pub async fn admit_batch(&self, db: &mut AnyConnection) -> Result<bool, Error> {
        let is_new = !self.confirm(db).await?;
        if is_new {
            query("UPDATE counters SET value = value + 1 WHERE name = 'batch'")
                .execute(db)
                .await?;
        }
        Ok(is_new)
    }

    pub fn count_batch(&self) {
        self.batches.fetch_add(1, Ordering::Relaxed);
    }

    /// Checks that the database is still this hub's, and takes the lock again if the connection is new.
    pub async fn renew(&self, db: &mut AnyConnection) -> Result<(), Error> {
        self.confirm(db).await?;
        Ok(query(LOCK).execute(db).await.map(drop)?)
    }
}
