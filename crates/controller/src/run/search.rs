//! The trials of a search for capacity.

use std::time::Duration;

use testrig_plan::{Load, Shape};
use testrig_protocol::Verdict;
use testrig_protocol::record::Closing;
use testrig_protocol::units;
use testrig_protocol::view::Trial;

use super::Run;
use crate::lease::Lease;
use crate::load::capacity::{self, Step};
use crate::rig::Rig;
use crate::{judge, view};

impl Run {
    /// Judges a trial once its last iteration has ended, and starts the next.
    pub(super) fn search(&mut self, load: &Load, rig: &mut Rig) -> Option<Closing> {
        let length = load.extent.duration()?;
        let mut start = 0;
        if let Some((rate, began)) = self.record.load.trial {
            let end = Duration::from_secs(began.into()) + length + Duration::from_secs(1);
            let is_done = |lease: &Lease| {
                lease.record.progress.at >= end && lease.record.progress.using.users == 0
            };
            if self.live().next().is_none()
                || !self.live().filter(|lease| lease.has_worked()).all(is_done)
            {
                return None;
            }
            let made = view::load::result(self, load, self.elapsed(rig.now));
            let gravest = judge::load::findings(self, load, &made)
                .into_iter()
                .min_by_key(|one| std::cmp::Reverse(one.0));
            let (verdict, reason) = gravest.unzip();
            let verdict = verdict.unwrap_or(Verdict::Passed);
            let (name, p95) = (units::exact_rate(rate), units::latency(made.latency_ms.p95));
            self.note(
                false,
                format!("the trial at {name} ended as {verdict}, with p95 {p95}"),
                rig,
            );
            // A trial that agents were missing from says nothing about the target.
            if verdict == Verdict::Incomplete {
                return Some(Closing::GivenUp(format!(
                    "in the trial at {name}, {}",
                    reason.unwrap_or_default()
                )));
            }
            self.record.load.trials.push(Trial {
                rate,
                verdict,
                reason,
                requests: made.requests,
                outcomes: made.outcomes,
                failed: made.failed,
                dropped: made.iterations.dropped,
                latency_ms: made.latency_ms,
            });
            // The order must reach every worker before its time.
            start = (self.elapsed(rig.now).as_secs_f64() + 0.5).ceil() as u32;
        }
        let Step::Try(rate) = capacity::next(load.shape.peak(), &self.record.load.trials) else {
            return Some(Closing::Complete);
        };
        let books = &mut self.record.load;
        let reached = books
            .measures
            .steps
            .iter()
            .filter(|(_, tally)| tally.is_reached());
        books.reached.extend(reached.map(|(number, _)| number));
        (books.measures, books.total, books.overtime, books.made) = Default::default();
        books.trial = Some((rate, start));
        for lease in &mut self.leases {
            (lease.record.total, lease.record.load.strain) = Default::default();
            rig.journal.changes.leases.insert(lease.record.id);
        }
        let mut shape = Shape::flat(0.0);
        shape.jump(start.into(), rate);
        shape.jump(f64::from(start) + length.as_secs_f64(), 0.0);
        self.reshape(shape, rig);
        None
    }
}
