//! The rules of a test suite.
//!
//! Every agent lists the tests, and the suite is the union of their listings. A test is held by
//! one lease at a time, and only that lease can give it an outcome. It comes back when the worker
//! confirms that it has not begun, or when the lease has ended. A failure counts under any lease.

mod attempts;
mod buckets;
mod conclusion;
mod diagnosis;
mod ending;
mod groups;
mod health;
mod judge;
mod listing;
mod long_unit;
mod past;
mod placement;
mod pool;
mod preparation;
mod spare;
mod state;
mod table;
mod view;

use std::mem::take;
use std::time::Duration;

use testrig_files::Content;
use testrig_plan::Tests;
use testrig_protocol::Time;
use testrig_protocol::record::{Batch, Closing, SavedRun};
use testrig_protocol::suite::{AgentTests, EndOrder, platform};
use testrig_protocol::view::RunView;
use testrig_protocol::worker::{JobEnd, Report, Task};

use self::conclusion::{concludes, was_lost_with_files};
use self::preparation::{environment_of, environments};
use self::spare::SpareLeases;
use self::state::{Suite, SuiteContext};
use crate::agent::Agent;
use crate::lease::Lease;
use crate::messages::TimedListing;
use crate::rig::Rig;
use crate::run::{Body, Detail, Finding, Run};

/// How long the ready agents wait for the others, which can still join later.
const STRAGGLERS: Duration = Duration::from_secs(30);

#[derive(Debug)]
pub(crate) struct SuiteBody {
    tests: Tests,
    suite: Suite,
    /// The spare leases of each environment. They follow from the records, so they are not stored.
    spare: Vec<SpareLeases>,
}

fn environment_for(run: &Run, agent: &Agent) -> usize {
    let mut environments = run.record.suite.environments.iter();
    environments
        .position(|one| agent.matches(&one.attributes))
        .unwrap_or(0)
}

impl SuiteBody {
    pub fn restore(tests: &Tests, saved: &mut SavedRun) -> Self {
        let suite = Suite::restore(&saved.record.suite, take(&mut saved.tests));
        Self {
            tests: tests.clone(),
            suite,
            spare: Vec::new(),
        }
    }

    pub fn take_listing(
        &mut self,
        run: &mut Run,
        content: &Content,
        timed_listing: Result<TimedListing, String>,
        rig: &mut Rig,
    ) {
        run.stale = true;
        let timed_listing = timed_listing.unwrap_or_else(|why| {
            for index in 0..run.leases.len() {
                let lease = &run.leases[index];
                if lease.is_live() && lease.record.status.listing.as_ref() == Some(content) {
                    let end = JobEnd::Failed(format!("the hub cannot read its tests: {why}"));
                    run.release(index, end, rig);
                }
            }
            TimedListing::new()
        });
        self.round(run, rig, |suite, round| {
            suite.merge(content, &timed_listing, round)
        });
    }

    fn round<T>(
        &mut self,
        run: &mut Run,
        rig: &mut Rig,
        work: impl FnOnce(&mut Suite, &mut SuiteContext) -> T,
    ) -> T {
        let mut round = SuiteContext {
            run: run.record.id,
            tests: &self.tests,
            agents: &run.plan.agents,
            record: &mut run.record.suite,
            leases: &mut run.leases,
            rig,
            warnings: Vec::new(),
            notes: Vec::new(),
        };
        let outcome = work(&mut self.suite, &mut round);
        let (warnings, notes) = (round.warnings, round.notes);
        for warning in warnings {
            run.warn(&warning, rig);
        }
        for note in notes {
            run.note(false, note, rig);
        }
        outcome
    }
}

impl Body for SuiteBody {
    fn take_report(&mut self, run: &mut Run, report: Report, rig: &mut Rig) {
        run.stale = true;
        self.round(run, rig, |suite, round| {
            suite.record_report(report.lease.number, report.revision, report.update, round)
        });
    }

    fn work(&mut self, run: &mut Run, rig: &mut Rig) {
        self.round(run, rig, Suite::work);
    }

    fn task(&self, run: &Run, lease: &Lease, _: Time) -> Task {
        self.suite.task(lease, run)
    }

    fn end_orders(&self, lease: &Lease) -> Vec<EndOrder> {
        self.suite.end_orders(lease)
    }

    fn describe(&self, run: &Run, view: &mut RunView, detail: Detail, now: Time) {
        let so_far = self.suite.so_far(run, &self.tests, run.lasted(now), now);
        view.suite = Some(match detail {
            Detail::Result => self.suite.conclude(run, so_far),
            _ => so_far,
        });
        let buckets = self
            .suite
            .buckets()
            .filter(|one| detail >= Detail::Full || one.done < one.size);
        view.buckets = Some(buckets.cloned().collect());
        for row in &mut view.agents {
            let leases = run.leases_of(&row.name);
            let slots = leases.last().map_or(0, |lease| lease.record.position.slots);
            row.tests = Some(AgentTests {
                slots,
                ..self.suite.part_of(&row.name)
            });
        }
    }

    fn findings(&self, run: &Run, view: &RunView) -> Vec<Finding> {
        view.suite
            .iter()
            .flat_map(|view| judge::findings(run, &self.suite, view))
            .collect()
    }

    fn reason_to_close(&self, run: &Run, now: Time) -> Option<Closing> {
        let enlisted = run.record.enlisted.filter(|_| run.is_open())?;
        let timed_out = run.timed_out(now.since(enlisted));
        let has_more_to_do = self.tests.diagnose > 0 || concludes(&run.leases);
        let halted = self.tests.fail_fast && !has_more_to_do && self.suite.has_failures();
        // A timeout that cuts only a diagnosis short must not change the verdict.
        let complete = run.record.suite.is_finished()
            || halted
            || timed_out.is_some() && self.suite.has_all_outcomes();
        complete.then_some(Closing::Complete).or(timed_out)
    }

    /// When all tests have run, fixtures are still to be torn down, and may fail.
    fn closing_grace(&self, run: &Run, _: Time) -> Option<Duration> {
        Some(match run.is_complete() && run.record.suite.is_finished() {
            true => run.plan.grace_to_hand_over(),
            false => run.plan.grace_to_stop(),
        })
    }

    fn prepare(&mut self, run: &mut Run, rig: &mut Rig) {
        self.round(run, rig, Suite::prepare);
    }

    fn is_prepared(&self, lease: &Lease) -> bool {
        self.suite.has_listing(lease)
    }

    fn longest_wait_for_others(&self) -> Option<Duration> {
        Some(STRAGGLERS)
    }

    fn reclaim(&mut self, run: &mut Run, rig: &mut Rig) {
        self.round(run, rig, Suite::reclaim);
    }

    fn review(&mut self, run: &mut Run, rig: &mut Rig) {
        let spare = match run.is_open() && run.record.started.is_some() {
            true => self.round(run, rig, |suite, round| suite.spare_leases(round)),
            false => Vec::new(),
        };
        rig.reschedule |= spare != self.spare;
        self.spare = spare;
    }

    fn store(&mut self, run: &Run, batch: &mut Batch, _: Time) {
        self.suite.store_changes(run.record.id, batch);
        if batch
            .results
            .iter()
            .any(|result| result.id == run.record.id)
        {
            self.suite.store_pasts(&self.tests.project, batch);
        }
    }

    fn can_use(&self, run: &Run, agent: &Agent) -> bool {
        match &run.record.suite.environments[..] {
            [] => environment_of(agent, &run.plan.agents.matrix).is_some(),
            all => (all.iter()).any(|one| {
                !one.finished && one.concluder.is_none() && agent.matches(&one.attributes)
            }),
        }
    }

    fn has_work_for(&self, run: &Run, agent: &Agent) -> bool {
        self.spare
            .get(environment_for(run, agent))
            .is_none_or(Option::is_none)
    }

    fn gains_from_more_agents(&self) -> bool {
        true
    }

    fn spare_leases(&self) -> Vec<u32> {
        self.spare.iter().flatten().flatten().copied().collect()
    }

    fn enlist(&mut self, run: &mut Run, lease: &mut Lease, rig: &mut Rig) {
        if run.record.enlisted.is_none() {
            run.record.suite.environments = environments(&run.plan.agents, rig);
            self.suite = Suite::restore(&run.record.suite, Vec::new());
        }
        let (agent, record) = (&rig.agents[&lease.record.agent], &mut lease.record);
        record.suite.environment = environment_for(run, agent);
        record.suite.platform = platform(&agent.attributes);
        record.position.slots = (self.tests.slots).map_or(record.position.slots, |most| {
            record.position.slots.min(most.get())
        });
    }

    fn keeps(&self, run: &Run, lease: &Lease, agent: &Agent) -> bool {
        let environment = run
            .record
            .suite
            .environments
            .get(lease.record.suite.environment);
        environment.is_none_or(|one| {
            let stays = |(concluder, _)| concluder == lease.record.id.number;
            !one.finished && one.concluder.is_none_or(stays) && agent.matches(&one.attributes)
        })
    }

    fn is_benched(&self, lease: &Lease) -> bool {
        lease.record.suite.health.benched
    }

    fn shared_files(&self, run: &Run) -> Vec<Content> {
        let evidence = run
            .leases
            .iter()
            .flat_map(|one| &one.record.status.evidence);
        run.record
            .suite
            .builds
            .values()
            .chain(evidence)
            .cloned()
            .collect()
    }

    /// Tests that have run again have made their files again.
    fn has_lost_files(&self, lease: &Lease) -> bool {
        was_lost_with_files(lease, &self.tests) && !lease.record.suite.redone
    }

    fn warnings(&self, run: &Run, view: &RunView) -> Vec<String> {
        let finished = view.suite.iter().filter(|_| view.finished_at.is_some());
        finished
            .flat_map(|view| judge::warnings(run, &self.suite, view))
            .collect()
    }

    fn troubles(&self, lease: &Lease) -> Vec<String> {
        Vec::from_iter(judge::trouble(lease, &self.tests))
    }
}
