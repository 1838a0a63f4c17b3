//! A replay. It is a load whose users are its threads and whose iterations are passes of its
//! script, so it has a load's leases, shares and grants. Only its findings are its own.

mod judge;
mod view;

use std::mem::take;
use std::time::Duration;

use testrig_plan::Replay;
use testrig_protocol::Time;
use testrig_protocol::record::{Batch, Closing, SavedRun};
use testrig_protocol::view::RunView;
use testrig_protocol::worker::{Report, Task};

use super::load::{LoadBody, shortages};
use crate::agent::Agent;
use crate::lease::Lease;
use crate::rig::Rig;
use crate::run::{Body, Detail, Finding, Run};

#[derive(Debug)]
pub(crate) struct ReplayBody {
    replay: Replay,
    load: LoadBody,
}

impl ReplayBody {
    pub fn restore(replay: &Replay, saved: &mut SavedRun) -> Self {
        let mut load = LoadBody::restore(&replay.load, saved);
        load.users_are = "threads";
        Self {
            replay: replay.clone(),
            load,
        }
    }
}

impl Body for ReplayBody {
    fn take_report(&mut self, run: &mut Run, mut report: Report, rig: &mut Rig) {
        let findings = take(&mut report.update.findings);
        let lease = &mut run.leases[report.lease.number as usize];
        lease.record.replay.merge(&findings.total().counts);
        run.record.replay.merge(findings);
        run.store(rig);
        self.load.take_report(run, report, rig);
    }

    fn work(&mut self, run: &mut Run, rig: &mut Rig) {
        self.load.work(run, rig);
    }

    fn task(&self, run: &Run, lease: &Lease, now: Time) -> Task {
        self.load.task(run, lease, now)
    }

    fn describe(&self, run: &Run, view: &mut RunView, detail: Detail, now: Time) {
        self.load.describe(run, view, detail, now);
        let mut replay = view::describe(
            run,
            &self.replay,
            view.load.take().unwrap_or_default().latency_ms,
        );
        if detail >= Detail::Full {
            replay.mismatches = run.record.replay.mismatches.clone();
        }
        for row in &mut view.agents {
            let leases = run.leases_of(&row.name);
            let counts = row.replay.get_or_insert_default();
            leases
                .iter()
                .for_each(|lease| counts.merge(&lease.record.replay));
            // A replay is complete long before its end, so the run's time is no measure.
            if detail < Detail::Result {
                let live = leases.iter().filter(|lease| lease.is_live());
                row.rate = live
                    .map(|one| self.load.rate(one, one.whole_seconds()))
                    .sum();
            }
        }
        // A replay is complete once its last pass has begun, which may be its only one.
        view.ending &= !run.is_complete();
        view.replay = Some(replay);
    }

    fn findings(&self, run: &Run, view: &RunView) -> Vec<Finding> {
        let own = view
            .replay
            .iter()
            .flat_map(|replay| judge::findings(run, replay));
        shortages(run).into_iter().chain(own).collect()
    }

    fn reason_to_close(&self, run: &Run, now: Time) -> Option<Closing> {
        self.load.reason_to_close(run, now)
    }

    fn closing_grace(&self, run: &Run, now: Time) -> Option<Duration> {
        self.load.closing_grace(run, now)
    }

    fn review(&mut self, run: &mut Run, rig: &mut Rig) {
        self.load.review(run, rig);
    }

    fn count_all(&mut self, run: &mut Run, rig: &mut Rig) {
        self.load.count_all(run, rig);
    }

    fn store(&mut self, run: &Run, batch: &mut Batch, now: Time) {
        self.load.store(run, batch, now);
    }

    fn has_work_for(&self, run: &Run, agent: &Agent) -> bool {
        self.load.has_work_for(run, agent)
    }

    fn spare_leases(&self) -> Vec<u32> {
        self.load.spare_leases()
    }

    fn warnings(&self, _: &Run, view: &RunView) -> Vec<String> {
        view.replay.iter().filter_map(judge::warning).collect()
    }

    fn troubles(&self, lease: &Lease) -> Vec<String> {
        self.load.troubles(lease)
    }
}
