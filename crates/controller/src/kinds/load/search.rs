//! The trials of a search for capacity.

use std::time::Duration;

use testrig_plan::Shape;
use testrig_protocol::record::Closing;
use testrig_protocol::view::CapacityTrial;
use testrig_protocol::{Verdict, units};

use super::capacity::{self, Step};
use super::figures::Figures;
use super::state::LoadBody;
use super::{judge, scale, view};
use crate::lease::Lease;
use crate::rig::Rig;
use crate::run::{Detail, Run};

impl LoadBody {
    /// Judges a trial once its last iteration has ended, and starts the next.
    pub(super) fn search(&mut self, run: &mut Run, rig: &mut Rig) -> Option<Closing> {
        let schedule = &self.load.schedules[0];
        let length = schedule
            .extent
            .duration()
            .filter(|_| self.load.finds_capacity)?;
        let (first_rate, mut start) = (schedule.shape.peak(), 0);
        if let Some((rate, began)) = run.record.load.trial {
            let end = Duration::from_secs(began.into()) + length + Duration::from_secs(1);
            let is_done = |lease: &Lease| {
                lease.record.progress.at >= end && lease.record.progress.using.users() == 0
            };
            if run.live().next().is_none()
                || !run.live().filter(|one| one.has_worked()).all(is_done)
            {
                return None;
            }
            self.count_until(u32::MAX, run, rig);
            if let Err(closing) = self.judge_trial(run, rate, rig) {
                return Some(closing);
            }
            // The order must reach every worker before its time.
            start = (run.elapsed(rig.now).as_secs_f64() + 0.5).ceil() as u32;
        }
        let Step::Try(rate) = capacity::next(first_rate, &run.record.load.trials) else {
            return Some(Closing::Complete);
        };
        let figures = Figures::new(self, run);
        run.record.load.reached = (0..figures.steps.len())
            .filter(|&step| figures.is_reached(step))
            .collect();
        run.record.load.trial = Some((rate, start));
        self.totals.console = std::mem::take(&mut self.totals).console;
        self.must_store = true;
        for lease in &mut run.leases {
            let part = &mut lease.record.load;
            (part.totals, part.strain, part.stalled, part.shortages) = Default::default();
            rig.journal.changes.leases.insert(lease.record.id);
        }
        let mut shape = Shape::flat(0.0);
        shape.jump(start.into(), rate);
        shape.jump(f64::from(start) + length.as_secs_f64(), 0.0);
        scale::reshape(run, shape, rig);
        None
    }

    fn judge_trial(&self, run: &mut Run, rate: f64, rig: &mut Rig) -> Result<(), Closing> {
        let made = view::describe(self, run, run.elapsed(rig.now), Detail::Result);
        let findings = judge::findings_of_figures(run, &Figures::new(self, run), &made);
        let (verdict, reason) = findings
            .into_iter()
            .min_by_key(|one| std::cmp::Reverse(one.0))
            .unzip();
        let verdict = verdict.unwrap_or(Verdict::Passed);
        let (name, p95) = (units::exact_rate(rate), units::latency(made.latency_ms.p95));
        run.note(
            false,
            format!("the trial at {name} ended as {verdict}, with p95 {p95}"),
            rig,
        );
        // A trial that agents were missing from says nothing about the target.
        if verdict == Verdict::Incomplete {
            return Err(Closing::GivenUp(format!(
                "in the trial at {name}, {}",
                reason.unwrap_or_default()
            )));
        }
        run.record.load.trials.push(CapacityTrial {
            rate,
            verdict,
            reason,
            requests: made.requests,
            outcomes: made.outcomes,
            failed: made.failed,
            dropped: made.iterations.dropped,
            latency_ms: made.latency_ms,
        });
        Ok(())
    }
}
