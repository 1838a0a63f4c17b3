//! Ending a run of which the store refuses a record.

use testrig_protocol::record::Closing;
use testrig_protocol::view::RunView;
use testrig_protocol::{RunId, Verdict};

use crate::{Controller, view};

impl Controller {
    /// Tells a run's agents to stop, and returns the result that is to be stored in place of the
    /// rest of it. That is incomplete whatever was found, because the stored books are not whole.
    pub fn give_up(&mut self, id: RunId, why: String) -> Option<RunView> {
        let run = self.runs.get_mut(&id)?;
        run.close(Closing::GivenUp(why.clone()), &mut self.rig);
        run.note(true, why.clone(), &mut self.rig);
        run.verdict = run.verdict.and(Some(Verdict::Incomplete));
        let mut result = view::result(run, &self.rig);
        result.verdict = Some(Verdict::Incomplete);
        result.reasons.retain(|reason| *reason != why);
        result.reasons.insert(0, why);
        Some(result)
    }
}
