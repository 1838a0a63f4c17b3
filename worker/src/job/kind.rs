//! The interface between a job's life cycle and a kind of run.

use async_trait::async_trait;
use testrig_os::guard::Fault;
use testrig_plan::Plan;
use testrig_suite::Place;

use super::Job;

/// The steps that a kind of run adds to a job, in the order in which they are called.
#[async_trait]
pub(crate) trait JobKind: Send {
    /// A job without a workspace skips every step but [`work`](Self::work).
    fn needs_workspace(&self, _plan: &Plan) -> bool {
        true
    }

    /// Runs after the deployment and the setup, within `timeouts.setup`.
    async fn prepare(&mut self, _job: &mut Job, _place: Place) -> Result<(), Fault> {
        Ok(())
    }

    /// Follows the hub's orders until the lease ends.
    async fn work(&mut self, job: &mut Job) -> Result<(), Fault>;

    /// Reads what the cleanup might delete. It is called even if an earlier step failed.
    async fn before_cleanup(&mut self, _job: &mut Job) {}

    /// Runs after the cleanup, before the artifacts are sent.
    async fn upload_results(&mut self, _job: &mut Job) {}

    /// Whether results were lost, if the cleanup ran out of time.
    fn has_unsent_results(&self, _job: &Job) -> bool {
        false
    }
}
