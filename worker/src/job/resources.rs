//! The folders, caches and locks that the jobs of a worker share.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use testrig_client::Access;
use testrig_files::Cache;
use testrig_os::addresses::TemporaryAddresses;
use testrig_protocol::worker::Instance;
use testrig_protocol::{AgentName, RunId};
use testrig_suite::OutputReader;
use tokio::sync::Mutex;

use crate::Config;

/// Where an agent keeps the folders of its runs, and what their commands are told of it.
#[derive(Clone)]
pub(crate) struct AgentFolder {
    pub name: String,
    pub folder: PathBuf,
    /// This many bytes of earlier runs are kept.
    pub keep: u64,
    pub access: Option<Access>,
}

pub(crate) struct Resources {
    pub name: AgentName,
    pub access: Access,
    pub instance: Instance,
    pub threads: NonZeroUsize,
    pub monitor_only: bool,
    pub(super) home: AgentFolder,
    pub pieces: Cache,
    /// A local worker belongs to one command, which may share its folder with others.
    pub is_local: bool,
    /// A job that was given up may still be cleaning up when the next is ordered.
    pub(super) turn: Mutex<()>,
    /// A job that was given up may still be using its source addresses when the next is ordered.
    pub addresses: Mutex<()>,
    /// The run whose tests are running, with the way to their output.
    pub test_output: Mutex<Option<(RunId, OutputReader)>>,
}

impl Resources {
    pub fn new(config: &Config, instance: Instance) -> Self {
        let folder = config.data.join(config.name.as_str());
        Self {
            name: config.name.clone(),
            access: config.access.clone(),
            instance,
            threads: config.threads,
            monitor_only: config.monitor_only,
            pieces: Cache::new(folder.join("pieces"), false),
            home: AgentFolder {
                name: config.name.to_string(),
                folder,
                keep: if config.keeps_secret { config.keep } else { 0 },
                access: Some(config.access.clone()),
            },
            is_local: !config.keeps_secret,
            test_output: Mutex::default(),
            turn: Mutex::new(()),
            addresses: Mutex::new(()),
        }
    }

    /// Removes what a killed worker has left. A job that is ordered meanwhile waits for its turn.
    pub async fn remove_leftovers(self: Arc<Self>) {
        let (_turn, home) = (self.turn.lock().await, self.home.clone());
        let _ = tokio::task::spawn_blocking(move || home.remove_left_temporary_files()).await;
    }

    pub fn temporary_addresses(&self) -> std::io::Result<TemporaryAddresses> {
        TemporaryAddresses::new(self.name.as_str())
    }
}
