//! Where a store is, and connecting to it.

use std::fmt;
use std::path::{self, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use sqlx::any::{AnyConnectOptions, AnyPoolOptions, install_default_drivers};
use sqlx::{AnyPool, ConnectOptions, Connection, Executor};
use testrig_plan::Invalid;
use url::Url;

use crate::Error;

const LONGEST_CONNECT: Duration = Duration::from_secs(10);
/// Without these, a server keeps the lock of a hub whose machine has vanished for hours.
const KEEP_ALIVE: &str =
    "SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3";

const PARAMETERS: [&str; 11] = [
    "sslmode",
    "sslrootcert",
    "sslcert",
    "sslkey",
    "host",
    "port",
    "dbname",
    "user",
    "password",
    "application_name",
    "options",
];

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

/// The URL of a database in PostgreSQL. It is never printed with its password.
#[derive(Clone)]
pub struct Server(Url);

impl FromStr for Server {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        // A slash or a hash in a password makes the rest of it a path, which would be printed.
        let is_fit = |url: &Url| {
            matches!(url.scheme(), "postgres" | "postgresql")
                && !url.path().contains('@')
                && url.fragment().is_none()
        };
        let server = Url::parse(text.trim()).ok().filter(is_fit).map(Self).ok_or_else(|| {
            Invalid::new("this is not the URL of a PostgreSQL database", "write postgres://USER:PASSWORD@HOST/DATABASE, with any sign in the password percent-encoded; without it, the hub uses SQLite") })?;
        // The driver ignores what it does not know, so a mistyped `sslmode` would check nothing.
        for (name, value) in server.0.query_pairs() {
            if !PARAMETERS.contains(&&*name) {
                return Err(Invalid::new(
                    format!("the parameter `{name:.30}` is unknown"),
                    format!("use {}", PARAMETERS.join(", ")),
                ));
            }
            if name.starts_with("ssl")
                && name != "sslmode"
                && let Err(error) = std::fs::File::open(&*value)
            {
                return Err(Invalid::new(
                    format!("cannot read {value}: {error}"),
                    format!("check `{name}`"),
                ));
            }
        }
        Ok(server)
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "postgres://{}",
            &self.0[url::Position::BeforeHost..url::Position::AfterPath]
        )
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path, _) => path.display().fmt(f),
            Self::Server(server) => write!(f, "{server:?}"),
        }
    }
}

impl Location {
    /// One connection for writing, which is never closed for its age, and some for reading.
    pub(crate) async fn pools(&self) -> Result<(AnyPool, AnyPool), Error> {
        install_default_drivers();
        let (url, setup) = match self {
            Self::Server(Server(url)) => (url.clone(), KEEP_ALIVE),
            Self::File(path, durability) => {
                let file = path::absolute(path)
                    .ok()
                    .and_then(|path| Url::from_file_path(path).ok());
                let url = Url::parse(&format!(
                    "sqlite://{}?mode=rwc",
                    file.as_ref().map_or("", Url::path)
                ));
                (
                    url.expect("the path is escaped"),
                    match durability {
                        Durability::PowerLoss => {
                            "PRAGMA busy_timeout = 10000; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL"
                        }
                        Durability::Crash => {
                            "PRAGMA busy_timeout = 10000; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL"
                        }
                    },
                )
            }
        };
        let (options, is_server) = (
            AnyConnectOptions::from_url(&url)?.disable_statement_logging(),
            matches!(self, Self::Server(_)),
        );
        let mut pool = AnyPoolOptions::new()
            .test_before_acquire(is_server)
            .idle_timeout(None)
            .max_lifetime(None)
            .after_connect(move |db, _| Box::pin(async move { db.execute(setup).await.map(drop) }));
        // A pool tries again until its time is up, and then no longer says why.
        match tokio::time::timeout(LONGEST_CONNECT, options.connect()).await {
            Err(_) => Err(Error::Unreachable("it does not answer".to_owned())),
            Ok(Err(sqlx::Error::Io(error))) if error.kind() == std::io::ErrorKind::InvalidData => {
                Err(Error::Untrusted(error.to_string()))
            }
            Ok(Err(sqlx::Error::Io(error))) if is_server => {
                Err(Error::Unreachable(error.to_string()))
            }
            // It is starting or shutting down.
            Ok(Err(sqlx::Error::Database(error))) if error.code().as_deref() == Some("57P03") => {
                Err(Error::Unreachable(error.message().to_owned()))
            }
            Ok(trial) => {
                let mut trial = trial?;
                trial.execute(setup).await?;
                let writer = pool
                    .clone()
                    .max_connections(1)
                    .connect_with(options.clone())
                    .await?;
                trial.close().await?;
                if is_server {
                    pool = pool.acquire_timeout(LONGEST_CONNECT / 2);
                }
                Ok((writer, pool.max_connections(2).connect_lazy_with(options)))
            }
        }
    }
}
