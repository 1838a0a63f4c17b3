//! Looking after the files of a SQLite database.

use std::path::{Path, PathBuf};

use sqlx::{AnyConnection, AnyPool, Connection, Executor, query, query_scalar};
use testrig_os::files::FileId;
use tokio::sync::Mutex;

use crate::Error;

/// SQLite goes on writing to a file that was deleted, and reports no error.
#[derive(Debug)]
pub(crate) struct Watch {
    files: Vec<(PathBuf, FileId)>,
    /// While this connection is open, SQLite keeps its log and its index.
    connection: Mutex<Option<AnyConnection>>,
}

impl Watch {
    pub async fn begin(path: &Path, mut connection: AnyConnection) -> Result<Self, Error> {
        connection.execute("SELECT 1 FROM counters").await?;
        let file = |ending| {
            let mut path = path.as_os_str().to_owned();
            path.push(ending);
            Ok((PathBuf::from(&path), FileId::of(path.as_ref())?))
        };
        let files = ["", "-wal", "-shm"].map(file);
        Ok(Self {
            files: files.into_iter().collect::<Result<_, Error>>()?,
            connection: Some(connection).into(),
        })
    }

    pub fn check(&self) -> Result<(), Error> {
        let is_same = |(path, id): &(PathBuf, _)| FileId::of(path).is_ok_and(|now| now == *id);
        let has_pages = self.files[0].0.metadata().is_ok_and(|file| file.len() > 0);
        match has_pages && self.files.iter().all(is_same) {
            true => Ok(()),
            false => Err(Error::Gone),
        }
    }

    /// Copies the log into the main file, so that little is lost if the log is, as by a copy of that file alone.
    pub async fn checkpoint(&self) -> Result<(), Error> {
        if let Some(connection) = &mut *self.connection.lock().await {
            connection.execute("PRAGMA wal_checkpoint(PASSIVE)").await?;
        }
        Ok(())
    }

    pub async fn close(&self) {
        if let Some(connection) = self.connection.lock().await.take() {
            let _ = connection.close().await;
        }
    }
}

pub(crate) async fn check_pages(mut db: AnyConnection) -> Result<(), Error> {
    let finding = query_scalar::<_, String>("PRAGMA quick_check(1)").fetch_one(&mut db);
    let finding = finding.await;
    db.close().await?;
    match finding?.lines().last() {
        Some("ok") => Ok(()),
        line => Err(Error::Damaged(line.unwrap_or_default().to_owned())),
    }
}

/// There must be no file at `path`.
pub(crate) async fn copy(db: &AnyPool, path: &Path) -> Result<(), Error> {
    let path = std::path::absolute(path)?.to_string_lossy().into_owned();
    Ok(query("VACUUM INTO $1")
        .bind(path)
        .execute(db)
        .await
        .map(drop)?)
}
