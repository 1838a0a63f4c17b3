//! A database that is connected, and may be looked at before anything in it is changed.

use std::path::{self, Path};
use std::sync::Arc;
use std::time::Duration;

use sqlx::any::{AnyConnectOptions, AnyPoolOptions, install_default_drivers};
use sqlx::{
    AnyConnection, AnyPool, AssertSqlSafe, ConnectOptions, Connection, Executor, Row, query,
    query_scalar, raw_sql,
};
use testrig_protocol::token::Secret;
use url::Url;

use crate::file::{self, Watch};
use crate::hub_lock::{self, HubLock};
use crate::postgres::Relay;
use crate::{Durability, Error, Location, Store, run_index, schema};

const LONGEST_WAIT_TO_READ: Duration = Duration::from_secs(5);
/// Without these settings, a server keeps the lock of a hub whose machine has vanished for hours.
const KEEP_ALIVE: &str =
    "SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3";

#[derive(Debug)]
pub struct Database {
    location: Location,
    options: AnyConnectOptions,
    /// One connection, which is never closed for its age.
    pub(crate) writer: AnyPool,
    readers: AnyPool,
    relay: Option<Relay>,
}

/// What tells one store from another.
#[derive(Clone, Copy, Debug)]
pub struct StoreIdentity {
    pub version: i64,
    /// A file gets one when a hub of a version after 0.1.0 opens it.
    pub identity: Option<i64>,
}

impl Database {
    /// Opens the database, and makes a file that is missing.
    pub async fn connect(location: &Location) -> Result<Self, Error> {
        install_default_drivers();
        let (first, later, setup, relay) = match location {
            Location::Server(server) => {
                let relay = Relay::start(server.clone()).await?;
                (
                    relay.url.clone(),
                    relay.url.clone(),
                    KEEP_ALIVE,
                    Some(relay),
                )
            }
            // A later connection must not make an empty file in place of one that has gone.
            Location::File(path, durability) => {
                let [first, later] = ["rwc", "rw"].map(|mode| url_of(path, mode));
                (first, later, setup_for(*durability), None)
            }
        };
        let options = |url| AnyConnectOptions::from_url(url).map(|o| o.disable_statement_logging());
        let (is_server, later) = (relay.is_some(), options(&later)?);
        // A pool tries again until its time is up, and then no longer says why.
        let mut trial = options(&first)?.connect().await?;
        if is_server {
            refuse_shared_sessions(&mut trial, &later).await?;
        }
        trial.execute(setup).await?;
        let mut pool = AnyPoolOptions::new()
            .test_before_acquire(is_server)
            .idle_timeout(None)
            .max_lifetime(None)
            .after_connect(move |db, _| Box::pin(async move { db.execute(setup).await.map(drop) }));
        let writer = pool.clone().max_connections(1).connect_with(later.clone());
        let writer = writer.await?;
        trial.close().await?;
        if is_server {
            pool = pool.acquire_timeout(LONGEST_WAIT_TO_READ);
        }
        Ok(Self {
            location: location.clone(),
            readers: pool.max_connections(2).connect_lazy_with(later.clone()),
            options: later,
            writer,
            relay,
        })
    }

    /// Identifies the store, if the database holds one. This reads both ends of each table, whatever their size.
    pub async fn survey(&self) -> Result<Option<StoreIdentity>, Error> {
        let (has_table, orders) = match self.relay {
            Some(_) => ("SELECT COUNT(to_regclass($1))", &[""][..]),
            None => (
                "SELECT COUNT(*) FROM sqlite_master WHERE name = $1",
                &["ORDER BY rowid", "ORDER BY rowid DESC"][..],
            ),
        };
        let lacks = async |table: &str| {
            let count = query_scalar::<_, i64>(has_table).bind(table);
            Ok::<_, Error>(count.fetch_one(&self.writer).await? == 0)
        };
        if lacks("_sqlx_migrations").await? {
            return Ok(None);
        }
        let latest = query_scalar("SELECT COALESCE(MAX(version), 0) FROM _sqlx_migrations");
        let version = match latest.fetch_one(&self.writer).await? {
            0 => return Ok(None),
            version if version > schema::VERSION => return Err(Error::Newer),
            version => version,
        };
        for table in schema::tables(version) {
            if lacks(table).await? {
                return Err(Error::Damaged(format!("it has no table `{table}`")));
            }
            for order in orders {
                let sql = AssertSqlSafe(format!("SELECT * FROM {table} {order} LIMIT 1"));
                raw_sql(sql).execute(&self.writer).await?;
            }
        }
        if counter(&self.writer, "run").await?.is_none() {
            return Err(Error::Damaged("its count of runs has gone".to_owned()));
        }
        let identity = counter(&self.writer, "store").await?;
        Ok(Some(StoreIdentity { version, identity }))
    }

    /// Reads every page of a file, on a connection of its own. A server looks after its pages itself.
    pub fn check_pages(&self) -> impl Future<Output = Result<(), Error>> + use<> {
        let options = self.relay.is_none().then(|| self.options.clone());
        async move {
            match options {
                Some(options) => file::check_pages(options.connect().await?).await,
                None => Ok(()),
            }
        }
    }

    /// Copies a database that is a file.
    pub async fn copy_to(&self, path: &Path) -> Result<(), Error> {
        file::copy(&self.writer, path).await
    }

    /// Makes sure that a server can hold any text, and that no hub is using it.
    pub(crate) async fn claim(&self) -> Result<(), Error> {
        if self.relay.is_none() {
            return Ok(());
        }
        let encoding = query_scalar("SELECT current_setting('server_encoding')");
        let encoding: String = encoding.fetch_one(&self.writer).await?;
        // SQL_ASCII keeps the bytes as they come.
        if !["UTF8", "SQL_ASCII"].contains(&&*encoding) {
            return Err(Error::Encoding(encoding));
        }
        hub_lock::lock(&self.writer).await
    }

    /// Creates or migrates the tables. For a file, only one process may do that at a time.
    pub async fn into_store(self) -> Result<Store, Error> {
        match self.prepare().await {
            Ok((identity, hub_lock, watch)) => Ok(Store {
                writer: self.writer,
                readers: self.readers,
                identity,
                hub_lock: hub_lock.map(Arc::new),
                watch: watch.map(Arc::new),
                _relay: self.relay.map(Arc::new),
            }),
            Err(error) => {
                self.close().await;
                Err(error)
            }
        }
    }

    async fn prepare(&self) -> Result<(i64, Option<HubLock>, Option<Watch>), Error> {
        self.claim().await?;
        schema::migrate(&mut *self.writer.acquire().await?, schema::VERSION).await?;
        run_index::complete(&self.writer).await?;
        let identity = match counter(&self.writer, "store").await? {
            Some(identity) => identity,
            None => {
                let new = (Secret::generate().digest().prefix() % 10u64.pow(15)) as i64;
                let put = query("INSERT INTO counters (name, value) VALUES ('store', $1)");
                put.bind(new).execute(&self.writer).await?;
                new
            }
        };
        Ok(match &self.location {
            Location::Server(_) => (identity, Some(HubLock::begin(&self.writer).await?), None),
            Location::File(path, Durability::PowerLoss) => {
                let watch = Watch::begin(path, self.options.connect().await?).await?;
                (identity, None, Some(watch))
            }
            Location::File(_, Durability::Crash) => (identity, None, None),
        })
    }

    pub async fn close(&self) {
        self.readers.close().await;
        self.writer.close().await;
    }
}

async fn counter(db: &AnyPool, name: &str) -> Result<Option<i64>, Error> {
    let value = query_scalar("SELECT value FROM counters WHERE name = $1").bind(name);
    Ok(value.fetch_optional(db).await?)
}

fn url_of(path: &Path, mode: &str) -> Url {
    let file = path::absolute(path).ok();
    let file = file.and_then(|path| Url::from_file_path(path).ok());
    let url = format!(
        "sqlite://{}?mode={mode}",
        file.as_ref().map_or("", Url::path)
    );
    url.parse().expect("the path is escaped")
}

fn setup_for(durability: Durability) -> &'static str {
    match durability {
        Durability::PowerLoss => {
            "PRAGMA busy_timeout = 10000; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL"
        }
        Durability::Crash => {
            "PRAGMA busy_timeout = 10000; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL"
        }
    }
}

/// A pooler that lends a session for each transaction gives two clients the same, or one client two.
async fn refuse_shared_sessions(
    one: &mut AnyConnection,
    options: &AnyConnectOptions,
) -> Result<(), Error> {
    async fn session(db: &mut AnyConnection) -> Result<i32, Error> {
        let row = db.fetch_one(raw_sql("SELECT pg_backend_pid()")).await?;
        Ok(row.try_get(0)?)
    }
    let mut other = options.connect().await?;
    let (before, others) = (session(one).await?, session(&mut other).await?);
    other.close().await?;
    match before != others && before == session(one).await? {
        true => Ok(()),
        false => Err(Error::Pooled),
    }
}
