//! What is particular to the run of a suite.

use testrig_files::Content;
use testrig_protocol::record::Closing;
use testrig_protocol::worker::JobEnd;

use super::Run;
use crate::rig::Rig;
use crate::suite::{Catalogue, Round, Suite};

impl Run {
    /// Lets its suite, if it has one, work on it.
    pub(super) fn with_suite(&mut self, rig: &mut Rig, work: impl FnOnce(&mut Suite, &mut Round)) {
        let (Some(suite), Some(tests)) = (&mut self.suite, self.plan.work.tests()) else {
            return;
        };
        let mut round = Round {
            run: self.record.id,
            tests,
            record: &mut self.record.suite,
            leases: &mut self.leases,
            rig,
            warnings: Vec::new(),
        };
        work(suite, &mut round);
        for warning in round.warnings {
            self.warn(&warning, rig);
        }
    }

    /// Whether its framework has a last word on the whole suite.
    pub fn concludes(&self) -> bool {
        self.leases
            .iter()
            .any(|lease| lease.record.standing.rules.concludes)
    }

    pub fn take_listing(
        &mut self,
        content: &Content,
        catalogue: Result<Catalogue, String>,
        rig: &mut Rig,
    ) {
        self.stale = true;
        let catalogue = catalogue.unwrap_or_else(|why| {
            for index in 0..self.leases.len() {
                let lease = &self.leases[index];
                if lease.is_live() && lease.record.standing.listing.as_ref() == Some(content) {
                    self.release(
                        index,
                        JobEnd::Failed(format!("the hub cannot read its tests: {why}")),
                        rig,
                    );
                }
            }
            Catalogue::new()
        });
        self.with_suite(rig, |suite, round| suite.merge(content, &catalogue, round));
    }

    pub(super) fn reason_to_end_suite(&self, rig: &Rig) -> Option<Closing> {
        let (suite, tests) = (self.suite.as_ref()?, self.plan.work.tests()?);
        let enlisted = self.record.enlisted.filter(|_| self.is_open())?;
        let timed_out = self.timed_out(rig.now.since(enlisted));

        let has_more_to_do = tests.diagnose > 0 || self.concludes();
        let halted = tests.fail_fast && !has_more_to_do && suite.has_failures();
        // A timeout that cuts only a diagnosis short must not change the verdict.
        let complete = self.record.suite.is_finished()
            || halted
            || timed_out.is_some() && suite.has_all_outcomes();
        complete.then_some(Closing::Complete).or(timed_out)
    }
}
