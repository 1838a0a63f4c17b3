//! Ending one running test, because a person asks for it.
//!
//! The request is a mark on the test's record, which every order repeats while the test is held.
//! A test that gets a result of its own first keeps that.

use testrig_protocol::suite::{EndOrder, Purpose, RunningTest, TestNumber};

use super::SuiteBody;
use super::state::Suite;
use crate::lease::Lease;
use crate::rig::Rig;
use crate::run::Run;

impl SuiteBody {
    /// The number of a test that is running, and that of its lease.
    pub fn find_running(&self, run: &Run, wanted: &RunningTest) -> Option<(TestNumber, u32)> {
        let lease = run.live().find(|one| one.record.agent == wanted.agent)?;
        let lease = lease.record.id.number;
        let mut running = self.suite.executing.get(&lease)?.iter();
        let found = running.find(|one| self.suite.table[one.test].id() == wanted.test)?;
        Some((found.test, lease))
    }

    pub fn end_test(
        &mut self,
        run: &mut Run,
        wanted: &RunningTest,
        by: String,
        rig: &mut Rig,
    ) -> Result<String, String> {
        let (test, lease) = self
            .find_running(run, wanted)
            .ok_or_else(|| wanted.absence())?;
        let (id, agent) = (&wanted.test, &wanted.agent);
        let assignment = self.suite.table.assignment(test);
        if assignment.is_some_and(|one| one.purpose != Purpose::Attempt) {
            return Err(format!(
                "{id} has its outcome, and runs again only as a trial; stop the run to end that"
            ));
        }
        if self.suite.table[test].outline().ended_by.is_none() {
            run.note(false, format!("{by} ended {id:.200} on {agent}"), rig);
            self.suite
                .table
                .update(test, |test| test.ended_by = Some(by));
            run.leases[lease as usize].send_order(rig);
        }
        Ok(format!("{id} is being ended"))
    }
}

impl Suite {
    pub fn end_orders(&self, lease: &Lease) -> Vec<EndOrder> {
        let held = self.table.held_by(lease.record.id.number);
        let tests = held.ordered().chain(held.recalled.iter().copied());
        let orders = tests.filter_map(|test| {
            Some(EndOrder {
                by: self.table[test].outline().ended_by.clone()?,
                index: self.table.assignment(test)?.index,
            })
        });
        orders.collect()
    }
}
