//! What can go wrong with a database.

use std::io;

use sqlx::migrate::MigrateError;

use crate::postgres::Fault;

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
    #[error("the database's files have been deleted or replaced")]
    Gone,
    #[error("it is damaged ({0})")]
    Damaged(String),
    #[error("{0}; check that the server runs, and its address")]
    Unreachable(String),
    #[error(
        "its encoding is {0}, which cannot hold every test's output; make one with `createdb --encoding UTF8 --template template0 --locale C`, and move any runs there with `testrig backup` and `testrig restore`"
    )]
    Encoding(String),
    #[error(
        "a pooler shares its sessions among clients, but a hub holds a lock in one; set `pool_mode = session` for this database, or connect directly"
    )]
    Pooled,
    #[error("{}; the hub needs a database of its own, in which its user may create tables", words_of(.0))]
    Unfit(sqlx::Error),
    #[error(transparent)]
    Migration(MigrateError),
    /// The database refuses what was to be written, and will do so each time.
    #[error("{0}")]
    Refused(String),
    #[error("{}", words_of(.0))]
    Database(sqlx::Error),
    #[error("a stored record cannot be read: {0}")]
    Record(#[from] serde_json::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Error {
    /// Whether the fault is in one record, and not in the database.
    pub fn is_of_a_record(&self) -> bool {
        matches!(self, Self::Refused(_) | Self::Record(_))
    }
}

/// An SQLSTATE has five letters. SQLite's codes have fewer, and the kind in their lowest byte.
impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        let code = error.as_database_error().and_then(|error| error.code());
        let (code, words) = (code.unwrap_or_default().into_owned(), words_of(&error));
        if code.len() == 5 {
            return match &code.as_bytes()[..2] {
                // A bad value, a constraint, a limit of size, a trigger.
                b"22" | b"23" | b"54" | b"P0" => Self::Refused(words),
                _ if ["XX001", "XX002"].contains(&&*code) => Self::Damaged(words),
                _ if Fault::may_pass(&code) => Self::Unreachable(words),
                _ => Self::Database(error),
            };
        }
        match code.parse().map(|code: u32| code & 0xff) {
            // Corrupt, not a database.
            Ok(11 | 26) => Self::Damaged(words),
            // Too big, a constraint or a trigger, a mismatch of types.
            Ok(18..=20) => Self::Refused(words),
            _ if matches!(error, sqlx::Error::Encode(_)) => Self::Refused(words),
            _ => Self::Database(error),
        }
    }
}

/// An error's text without the line of the server's own source, which sqlx adds.
fn words_of(error: &sqlx::Error) -> String {
    match error {
        sqlx::Error::Database(error) => error.message().to_owned(),
        sqlx::Error::PoolTimedOut => "the database does not answer".to_owned(),
        error => error.to_string(),
    }
}
