//! A load: [`division`] shares it out, [`recording`] and [`counting`] add its series up, and [`judge`] holds them
//! against its thresholds. All of them read series by name, and know no protocol.

mod baseline;
mod capacity;
mod counting;
mod division;
mod figures;
mod judge;
pub(crate) mod monitors;
mod once;
mod recording;
mod scale;
mod script;
mod search;
mod state;
mod view;
mod windows;

use std::time::Duration;

use testrig_protocol::record::{Batch, Closing};
use testrig_protocol::view::RunView;
use testrig_protocol::worker::{LoadAssignment, Report, Stage, Task};
use testrig_protocol::{Time, units};

use self::figures::Figures;
pub(crate) use self::judge::shortages;
pub(crate) use self::state::LoadBody;
use crate::agent::Agent;
use crate::lease::Lease;
use crate::rig::Rig;
use crate::run::{Body, Detail, Finding, Run};

/// Workers end a timed load by their own clocks. The hub's order to finish is only a backstop.
const BACKSTOP: Duration = Duration::from_secs(1);
/// The totals are stored at most this often.
const CHECKPOINT: Duration = Duration::from_secs(10);

impl Body for LoadBody {
    fn take_report(&mut self, run: &mut Run, mut report: Report, rig: &mut Rig) {
        if let Some(result) = report.once.take() {
            once::take_result(run, report.lease.number, result, rig);
        }
        division::settle(run, &report, rig);
        if self.load.script.is_some() {
            self.totals
                .console
                .append(std::mem::take(&mut report.update.console));
            run.stale |= run.record.started.is_none() || report.update.status.halt.is_some();
        }
        self.record_report(run, report, rig);
    }

    fn work(&mut self, run: &mut Run, rig: &mut Rig) {
        scale::slow_the_pace(run, rig);
        self.count_whole_seconds(run, rig);
        let closing = self.review_second(run).or_else(|| self.search(run, rig));
        if let Err(closing) = closing.map_or_else(|| self.divide(run, rig), Err) {
            run.close(closing, rig);
        }
    }

    fn task(&self, run: &Run, lease: &Lease, now: Time) -> Task {
        let (record, part) = (&run.record.load, &lease.record.load);
        let grace = self
            .closing_grace(run, now)
            .unwrap_or(run.plan.grace_at_the_end());
        let other = script::prepare::task(run, lease).or_else(|| once::task(run, lease, grace));
        other.unwrap_or_else(|| Task::Load {
            elapsed: run.elapsed(now),
            pace: record.pace,
            assignment: LoadAssignment {
                shares: part.ordered.clone(),
                mix: part.mix.clone(),
                grants: part.grants.clone(),
                shape: self.load.schedules[0].arrivals.and(record.shape.clone()),
                variables: once::variables(run),
            },
        })
    }

    fn describe(&self, run: &Run, view: &mut RunView, detail: Detail, now: Time) {
        let mut load = view::describe(self, run, run.lasted(now), detail);
        for row in &mut view.agents {
            let leases = run.leases_of(&row.name);
            view::describe_agent(row, &leases);
            row.rate = match detail {
                Detail::Result => row.requests as f64 * load.rate / load.requests.max(1) as f64,
                _ => leases
                    .iter()
                    .map(|one| self.rate(one, load.whole_seconds))
                    .sum(),
            };
        }
        if view.agents.is_empty() && !run.leases.is_empty() && detail == Detail::Snapshot {
            let rates = (run.leases.iter()).map(|one| self.rate(one, load.whole_seconds));
            load.latest_rate = Some(rates.sum());
        }
        if let Some(conditions) = &mut view.conditions {
            // A search sets its own rate.
            conditions.scaled = run.record.load.shape.is_some() && !self.load.finds_capacity;
        }
        view.load = Some(load);
    }

    fn findings(&self, run: &Run, view: &RunView) -> Vec<Finding> {
        let figures = Figures::new(self, run);
        let own = view
            .load
            .iter()
            .flat_map(|load| judge::findings(run, &figures, load));
        let others = [once::finding(&self.load, run), script::late_abort(run)];
        own.chain(others.into_iter().flatten()).collect()
    }

    fn reason_to_close(&self, run: &Run, now: Time) -> Option<Closing> {
        let elapsed = run.elapsed(now);
        if let Some(why) = script::abort(run).filter(|_| run.is_open()) {
            return Some(Closing::Aborted(why));
        } else if run.is_open() && run.record.started.is_none() {
            return once::reason_to_close(run);
        } else if run.is_open() && division::is_complete(&self.load, elapsed, &run.leases) {
            return Some(Closing::Complete);
        }
        // The last requests of a complete run are still part of it.
        let is_working = |lease: &Lease| {
            lease.record.status.stage == Stage::Ready && !lease.record.progress.finished
        };
        let is_going = run.is_open() || run.is_complete() && run.live().any(is_working);
        (run.timed_out(elapsed)).filter(|_| is_going && self.load.duration().is_none())
    }

    fn closing_grace(&self, run: &Run, now: Time) -> Option<Duration> {
        match (run.record.closed.as_ref()?, self.load.duration()) {
            ((at, Closing::Complete), Some(_)) => {
                (now >= *at + BACKSTOP).then(|| run.plan.grace_at_the_end())
            }
            // The last of a number of requests get as long as all the others did.
            ((_, Closing::Complete | Closing::Exhausted(_)), _) => {
                Some(run.plan.grace_to_hand_over())
            }
            _ => Some(run.plan.grace_to_stop()),
        }
    }

    fn holds_agents(&self, run: &Run) -> bool {
        once::owes_teardown(&self.load, run)
    }

    fn may_start(&mut self, run: &mut Run, rig: &mut Rig) -> bool {
        monitors::warn_if_unmonitored(run, rig);
        once::set_up(&self.load, run, rig)
            && (self.load.script.is_none() || script::prepare::users(&self.load, run, rig))
    }

    fn review(&mut self, run: &mut Run, rig: &mut Rig) {
        if !run.is_open() {
            self.count_whole_seconds(run, rig);
        }
        if let Some(grace) = self
            .closing_grace(run, rig.now)
            .filter(|_| self.holds_agents(run))
        {
            once::tear_down(run, grace, rig);
        }
        let is_going = run.is_open() && run.record.started.is_some();
        let spare = is_going
            .then(|| division::spare_leases(&self.load, run, rig))
            .flatten();
        rig.reschedule |= spare != self.spare;
        self.spare = spare;
    }

    fn count_all(&mut self, run: &mut Run, rig: &mut Rig) {
        self.count_until(u32::MAX, run, rig);
    }

    fn store(&mut self, run: &Run, batch: &mut Batch, now: Time) {
        self.store_arrived(run.record.id, batch);
        let (id, stored) = (run.record.id, *self.stored_at.get_or_insert(now));
        let is_due = batch.series.contains_key(&id) && now >= stored + CHECKPOINT;
        if is_due || std::mem::take(&mut self.must_store) {
            batch.totals.insert(id, self.totals.clone());
            self.stored_at = Some(now);
        }
    }

    fn has_work_for(&self, _: &Run, _: &Agent) -> bool {
        self.spare.is_none()
    }

    fn spare_leases(&self) -> Vec<u32> {
        self.spare.clone().unwrap_or_default()
    }

    fn compare(&self, run: &Run, view: &mut RunView) -> Option<Finding> {
        baseline::hold_against(run.plan.baseline.as_ref()?, view)
    }

    fn warnings(&self, run: &Run, view: &RunView) -> Vec<String> {
        let (figures, is_finished) = (Figures::new(self, run), view.finished_at.is_some());
        let own = view
            .load
            .iter()
            .flat_map(|load| judge::warnings(run, &figures, load, is_finished));
        own.collect()
    }

    fn troubles(&self, lease: &Lease) -> Vec<String> {
        judge::troubles(lease, &self.load)
    }
}

impl LoadBody {
    /// Judges windows, and the thresholds that may end the run, once for each second that all agents have reported.
    fn review_second(&mut self, run: &mut Run) -> Option<Closing> {
        let seconds = counting::whole_seconds(run).filter(|&now| now > self.judged_to)?;
        self.judged_to = seconds;
        for (number, judge) in self.window_judges(&run.record.load) {
            judge.judge_until(self.totals.windows.entry(number).or_default(), seconds);
        }
        let measured = Duration::from_secs(seconds.checked_sub(self.load.warmup)?.into());
        let at = Duration::from_secs(seconds.into());
        let mut armed = self.load.thresholds.iter().enumerate().filter(|(_, one)| {
            !self.load.finds_capacity && one.aborts_after().is_some_and(|after| measured >= after)
        });
        let outcome =
            armed.find_map(|(number, _)| Figures::new(self, run).early_breach(number, at));
        let outcome = outcome.or_else(|| {
            self.load
                .script
                .as_ref()
                .filter(|_| !self.load.finds_capacity)?;
            script::metrics::early_breach(&Figures::new(self, run), at)
        })?;
        let (at, value) = (units::duration(at), outcome.value_in_words());
        let threshold = outcome.expression.clone();
        run.record.load.abort = Some(outcome);
        Some(Closing::Aborted(format!(
            "`{threshold}` ended the run after {at} ({value})"
        )))
    }

    fn divide(&mut self, run: &mut Run, rig: &mut Rig) -> Result<(), Closing> {
        let (elapsed, before) = (run.elapsed(rig.now), run.record.load.quotas.clone());
        let division = division::rebalance(self, run, elapsed, rig);
        if run.record.load.quotas != before {
            run.store(rig);
        }
        let (division, [schedule]) = (division?, &self.load.schedules[..]) else {
            return Ok(());
        };
        let shape = self.load.shape_of(0, &run.record.load.shape);
        let is_ramping = schedule.arrivals.is_none()
            && elapsed.as_secs_f64() < schedule.start_after.as_secs_f64() + shape.end();
        let all_in_reach = || run.live().all(|lease| lease.connection(rig).is_some());
        if !is_ramping && !division.is_empty() && division != self.division && all_in_reach() {
            let what = schedule
                .arrivals
                .map_or(format!("{} are", self.users_are), |_| "the rate is".into());
            run.note(false, format!("{what} divided: {division}"), rig);
            self.division = division;
        }
        Ok(())
    }
}
