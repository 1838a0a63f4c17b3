//! The store as a hub uses it: alone, or shared among the runs that have no hub.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use testrig_controller::Catalogue;
use testrig_files::Content;
use testrig_os::files::{self, Lock};
use testrig_protocol::RunId;
use testrig_protocol::record::{Batch, Saved};
use testrig_protocol::suite::Listed;
use testrig_store::{Durability, Store};

use crate::Error;
use crate::files::Shelves;
use crate::vault::Vault;

pub(crate) struct History {
    pub store: Store,
    pub shelves: Shelves,
    pub vault: Vault,
    /// Set if other processes use the store too.
    sharing: Option<Sharing>,
}

/// A process holds a lock file for each run of its own. A run whose lock is free has lost its owner.
struct Sharing {
    folder: PathBuf,
    owned: Mutex<Vec<(PathBuf, Lock)>>,
}

impl Sharing {
    fn lock_of(&self, run: RunId) -> PathBuf {
        self.folder.join(format!("run-{run}.lock"))
    }
}

impl History {
    /// Opens a hub's own store, and returns what it was doing.
    pub async fn own(data: &Path) -> Result<(Self, Saved), Error> {
        let (store, saved) = open(&data.join("store"), Durability::PowerLoss).await?;
        let (shelves, sharing) = (Shelves::new(data, true), None);
        let secrets = data.join("secrets");
        Ok((
            Self {
                vault: Vault::open(secrets.clone(), &saved).map_err(Error::about(&secrets))?,
                store,
                shelves,
                sharing,
            },
            saved,
        ))
    }

    /// Opens the shared store, and gives a result to each run whose command was killed.
    pub async fn shared(folder: &Path) -> Result<Self, Error> {
        let (store, saved) = open(folder, Durability::Crash).await?;
        let sharing = Sharing {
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
                    results: vec![testrig_controller::abandon(run)],
                    ..Batch::default()
                };
                store.commit(&batch).await.map_err(Error::about(folder))?;
                let _ = fs::remove_file(path);
            }
        }
        let (shelves, sharing) = (Shelves::new(folder, false), Some(sharing));
        Ok(Self {
            vault: Vault::default(),
            store,
            shelves,
            sharing,
        })
    }

    pub fn is_shared(&self) -> bool {
        self.sharing.is_some()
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
        self.store.commit(batch).await?;
        batch
            .results
            .iter()
            .for_each(|result| self.vault.forget(result.id));
        Ok(())
    }

    /// A listing that a worker has uploaded, with what earlier runs tell of its tests.
    pub async fn catalogue(
        &self,
        listing: Content,
    ) -> Result<Catalogue, Box<dyn std::error::Error + Send + Sync>> {
        let shelf = self.shelves.results.clone();
        let listed: Vec<Listed> =
            tokio::task::spawn_blocking(move || shelf.read_json(&listing)).await??;
        let ids: Vec<_> = listed.iter().map(|test| test.id.as_str()).collect();
        let durations = self.store.durations(&ids).await?;
        let took: Vec<_> = ids.iter().map(|&id| durations.get(id).copied()).collect();
        Ok(listed.into_iter().zip(took).collect())
    }

    pub async fn close(&self) {
        self.store.close().await;
        if let Some(sharing) = &self.sharing {
            for (path, _lock) in sharing.owned.lock().expect("no holder panics").drain(..) {
                let _ = fs::remove_file(path);
            }
        }
    }
}

async fn open(folder: &Path, durability: Durability) -> Result<(Store, Saved), Error> {
    files::create_private_folder(folder).map_err(Error::about(folder))?;
    let _migrating = Lock::wait_for(&folder.join("open.lock")).map_err(Error::about(folder))?;
    let path = folder.join("testrig.db");
    let store = Store::open(&path, durability)
        .await
        .map_err(Error::about(&path))?;
    let saved = store.saved().await.map_err(Error::about(&path))?;
    Ok((store, saved))
}
