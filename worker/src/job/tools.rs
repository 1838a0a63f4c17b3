//! What every job of a worker uses.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use testrig_client::Access;
use testrig_files::Cache;
use testrig_os::addresses::Lender;
use testrig_protocol::AgentName;
use testrig_protocol::worker::Instance;
use tokio::sync::Mutex;

use crate::Config;

pub(crate) struct Tools {
    pub(super) name: AgentName,
    pub(super) access: Access,
    pub(super) instance: Instance,
    pub(super) threads: NonZeroUsize,
    pub monitor_only: bool,
    pub(super) folder: PathBuf,
    pub(super) pieces: Cache,
    /// So many bytes of earlier runs.
    pub(super) keep: u64,
    /// It belongs to one command, which may share its folder with others.
    pub is_local: bool,
    /// A job that was given up may still be cleaning up when the next is ordered.
    pub(super) turn: Mutex<()>,
    /// Or still be using its source addresses.
    pub(super) addresses: Mutex<()>,
}

impl Tools {
    pub fn new(config: &Config, instance: Instance) -> Self {
        let folder = config.data.join(config.name.as_str());
        Self {
            name: config.name.clone(),
            access: config.access.clone(),
            instance,
            threads: config.threads,
            monitor_only: config.monitor_only,
            pieces: Cache::new(folder.join("pieces"), false),
            folder,
            keep: if config.keeps_secret { config.keep } else { 0 },
            is_local: !config.keeps_secret,
            turn: Mutex::new(()),
            addresses: Mutex::new(()),
        }
    }

    pub fn lender(&self) -> std::io::Result<Lender> {
        Lender::new(self.name.as_str())
    }
}
