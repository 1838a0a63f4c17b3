//! A database that its hub cannot write to.

use std::path::Path;

use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{ConnectOptions, raw_sql};

/// From now on, every attempt to store a lease fails, as on a full disk.
pub fn break_store(path: &Path) {
    execute(path, "ALTER TABLE leases RENAME TO hidden");
}

pub fn mend_store(path: &Path) {
    execute(path, "ALTER TABLE hidden RENAME TO leases");
}

#[tokio::main(flavor = "current_thread")]
async fn execute(path: &Path, sql: &'static str) {
    let mut connection = SqliteConnectOptions::new()
        .filename(path)
        .connect()
        .await
        .unwrap();
    raw_sql(sql).execute(&mut connection).await.unwrap();
}
