//! The store as a hub uses it: alone, or shared among the runs that have no hub.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use testrig_controller::TimedListing;
use testrig_files::Content;
use testrig_os::files::{self, Lock};
use testrig_protocol::RunId;
use testrig_protocol::files::BlobKind;
use testrig_protocol::record::{Batch, Saved};
use testrig_protocol::suite::SuiteListing;
use testrig_store::{Durability, Location, Server, Store};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use crate::Error;
use crate::blobs::BlobStore;
use crate::database::{self, Check};
use crate::run_secrets::RunSecrets;

const CHECK_EVERY: Duration = Duration::from_secs(2);
const LONGEST_WAIT: Duration = Duration::from_secs(5);

pub(crate) struct History {
    pub store: Store,
    /// The data folder. A backup holds a lock on it.
    pub folder: PathBuf,
    pub blobs: BlobStore,
    pub secrets: RunSecrets,
    /// This is set if other processes use the store too.
    sharing: Option<RunLocks>,
    /// Whether a webhook is to hear of the runs that end.
    pub announces: bool,
    /// How many runs have ended since the start, by kind and verdict. It changes once each is stored.
    pub ended: watch::Sender<BTreeMap<[String; 2], u64>>,
    commit_fails: AtomicBool,
    check_fails: AtomicBool,
    is_gone: AtomicBool,
    /// Runs whose results were stored early, because a record of theirs was refused. Nothing more is stored of them.
    given_up: Mutex<BTreeSet<RunId>>,
}

/// A process holds a lock file for each run of its own. A run whose lock is free has lost its owner.
struct RunLocks {
    folder: PathBuf,
    owned: Mutex<Vec<(PathBuf, Lock)>>,
}

impl RunLocks {
    fn lock_of(&self, run: RunId) -> PathBuf {
        self.folder.join(format!("run-{run}.lock"))
    }
}

impl History {
    fn new(
        store: Store,
        folder: &Path,
        blobs: BlobStore,
        secrets: RunSecrets,
        sharing: Option<RunLocks>,
    ) -> Self {
        Self {
            store,
            folder: folder.to_owned(),
            blobs,
            secrets,
            sharing,
            announces: false,
            ended: Default::default(),
            commit_fails: false.into(),
            check_fails: false.into(),
            is_gone: false.into(),
            given_up: Mutex::default(),
        }
    }

    /// Opens a hub's own store, and returns what it was doing.
    pub async fn own(
        data: &Path,
        server: Option<Server>,
        afresh: bool,
    ) -> Result<(Self, Saved, Check), Error> {
        let location = database::location(data, server);
        let (store, check) = database::open(data, &location, afresh).await?;
        let saved = store.saved().await;
        let saved = saved.map_err(database::failed(data, &location))?;
        let folder = database::folder_of(data, &location, store.identity());
        let path = folder.join("secrets");
        let secrets = RunSecrets::open(path.clone(), &saved).map_err(Error::about(&path))?;
        Ok((
            Self::new(store, data, BlobStore::new(&folder, true), secrets, None),
            saved,
            check,
        ))
    }

    /// Opens the shared store, and gives a result to each run whose command was killed.
    pub async fn shared(folder: &Path) -> Result<Self, Error> {
        let (store, saved) = open_shared(folder).await?;
        let sharing = RunLocks {
            folder: folder.to_owned(),
            owned: Mutex::default(),
        };
        for run in saved.runs {
            let path = sharing.lock_of(run.record.id);
            if Lock::try_take(&path)
                .map_err(Error::about(&path))?
                .is_some()
            {
                let batch = Batch {
                    results: vec![testrig_controller::abandon(
                        run,
                        "the command that ran it was killed",
                    )],
                    ..Batch::default()
                };
                store.commit(&batch).await.map_err(Error::about(folder))?;
                let _ = fs::remove_file(path);
            }
        }
        Ok(Self::new(
            store,
            folder,
            BlobStore::new(folder, false),
            RunSecrets::default(),
            Some(sharing),
        ))
    }

    pub fn is_shared(&self) -> bool {
        self.sharing.is_some()
    }

    pub fn given_up(&self) -> MutexGuard<'_, BTreeSet<RunId>> {
        self.given_up.lock().expect("no holder panics")
    }

    /// The id for a new run, which is this process's to finish.
    pub async fn new_run(&self) -> Result<RunId, String> {
        let id = self
            .store
            .next_run_id()
            .await
            .map_err(|error| error.to_string())?;
        if let Some(sharing) = &self.sharing {
            let path = sharing.lock_of(id);
            let lock = Lock::wait_for(&path).map_err(|error| error.to_string())?;
            sharing
                .owned
                .lock()
                .expect("no holder panics")
                .push((path, lock));
        }
        Ok(id)
    }

    pub async fn commit(&self, batch: &mut Batch) -> Result<(), testrig_store::Error> {
        // The workers of a local run end with it.
        if self.is_shared() {
            batch.agents.clear();
        }
        batch.announces = self.announces;
        let outcome = self.store.commit(batch).await;
        self.commit_fails.store(outcome.is_err(), Relaxed);
        outcome?;
        for result in &batch.results {
            if self.secrets.get(result.id).file_key().is_some() {
                self.drop_secret_files(result.id).await;
            }
            self.secrets.forget(result.id);
            self.ended.send_modify(|ended| {
                *ended
                    .entry([result.kind.to_string(), result.phase()])
                    .or_default() += 1
            });
        }
        Ok(())
    }

    /// A file that cannot be removed is of no use to anybody, since its key is forgotten.
    async fn drop_secret_files(&self, run: RunId) {
        if let Ok(Some(plan)) = self.store.plan(run).await {
            plan.secret_contents()
                .for_each(|content| self.blobs.cache(BlobKind::Inputs).remove(content));
        }
    }

    pub fn is_healthy(&self) -> bool {
        !self.commit_fails.load(Relaxed) && !self.check_fails.load(Relaxed)
    }

    /// Why the store is not healthy, in words that anybody may read.
    pub fn trouble(&self) -> &'static str {
        match self.is_gone.load(Relaxed) {
            true => "the database has gone\n",
            false => "the database is failing\n",
        }
    }

    /// Keeps an eye on the database, and returns only if a server's is no longer what this hub knows.
    pub async fn hold(&self) -> String {
        use testrig_store::Error::{Displaced, Gone, SetBack};
        loop {
            sleep(CHECK_EVERY).await;
            let outcome = timeout(LONGEST_WAIT, self.store.hold()).await;
            let is_gone = matches!(outcome, Ok(Err(Gone)));
            let was_gone = self.is_gone.swap(is_gone, Relaxed);
            let trouble = match outcome {
                Ok(Err(error @ (Displaced | SetBack))) => return error.to_string(),
                Ok(outcome) => outcome.err().map(|error| error.to_string()),
                Err(_) => Some("it does not answer".to_owned()),
            };
            match (self.check_fails.swap(trouble.is_some(), Relaxed), trouble) {
                (false, Some(why)) => tracing::warn!("the database is out of reach: {why}"),
                (true, None) => tracing::info!("the database is back"),
                _ => {}
            }
            if is_gone && !was_gone {
                database::rescue(self.folder.clone(), self.store.clone()).await;
            }
        }
    }

    /// A listing that a worker has uploaded, with what earlier runs tell of its tests.
    pub async fn timed_listing(
        &self,
        project: &str,
        listing: Content,
    ) -> Result<TimedListing, Box<dyn std::error::Error + Send + Sync>> {
        let cache = self.blobs.results.clone();
        let read = move || {
            // A run that an earlier version has begun has only the tests.
            cache.read_json(&listing).or_else(|_| {
                let files = BTreeMap::new();
                (cache.read_json(&listing)).map(|tests| SuiteListing { tests, files })
            })
        };
        let listing: SuiteListing = tokio::task::spawn_blocking(read).await??;
        let ids: Vec<_> = listing.tests.iter().map(|test| test.id.as_str()).collect();
        let earlier = self.store.durations(project, &ids).await?;
        drop(ids);
        let pack = move || {
            let tests = listing.with_past(earlier);
            testrig_os::memory::release();
            tests
        };
        Ok(tokio::task::spawn_blocking(pack).await?)
    }

    pub async fn close(&self) {
        let _ = timeout(LONGEST_WAIT, self.store.close()).await;
        if let Some(sharing) = &self.sharing {
            for (path, _lock) in sharing.owned.lock().expect("no holder panics").drain(..) {
                let _ = fs::remove_file(path);
            }
        }
    }
}

async fn open_shared(folder: &Path) -> Result<(Store, Saved), Error> {
    files::create_private_folder(folder).map_err(Error::about(folder))?;
    let _migrating = Lock::wait_for(&folder.join("open.lock")).map_err(Error::about(folder))?;
    let location = Location::File(folder.join(database::FILE), Durability::Crash);
    let failed = |error| match error {
        testrig_store::Error::Damaged(_) => {
            Error::about(folder)(format!("{error}; move it away to start a new history"))
        }
        error => Error::Store(location.to_string(), error),
    };
    let store = Store::open(&location).await.map_err(failed)?;
    let saved = store.saved().await.map_err(failed)?;
    Ok((store, saved))
}
