//! What every connection and background task of a hub can reach.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use tokio::sync::Notify;

use crate::builds::Builds;
use crate::executions::Executions;
use crate::handle::DispatcherHandle;
use crate::history::History;
use crate::keyring::Keyring;
use crate::suite_views::SuiteViews;

pub(crate) struct HubState {
    pub dispatcher: DispatcherHandle,
    pub history: Arc<History>,
    pub executions: Executions,
    pub keyring: Keyring,
    pub builds: Builds,
    pub suite_views: SuiteViews,
    /// This is notified when an admin asks for the rig to restart.
    pub restart: Notify,
    /// How many runs the webhook has heard of, and how many it has not.
    pub deliveries: [AtomicU64; 2],
}
