//! What is particular to the run of a load: its measures, its shares, and its end.

use std::time::Duration;

use testrig_plan::Load;
use testrig_protocol::measures::{Measures, Sample};
use testrig_protocol::record::Closing;
use testrig_protocol::units;
use testrig_protocol::worker::{Allotment, JobEnd, Report, Stage, Task};

use super::Run;
use crate::judge;
use crate::lease::Lease;
use crate::load::{self, stocks};
use crate::rig::Rig;

/// In a run with more leases, each agent's own percentiles are coarser. Their histograms are most
/// of what a hub holds and stores for a load.
const MOST_FINE_LEASES: usize = 100;

/// Users pass a step with `once` in the warm-up or never, so its own figures have that too.
fn book_once_steps(load: &Load, warming: &Measures, books: &mut Measures) {
    for (number, _) in (0..)
        .zip(load.steps())
        .filter(|(_, (_, step))| step.is_some_and(|step| step.once))
    {
        if let Some(tally) = warming.steps.get(&number) {
            let own = books.steps.entry(number).or_default();
            own.merge(tally);
            own.outside += tally.requests() as f64 - tally.outside;
        }
    }
}

impl Run {
    /// The second from which on its measures count.
    pub fn counts_from(&self, load: &Load) -> u32 {
        load.warmup + self.record.load.trial.map_or(0, |(_, start)| start)
    }

    /// Call it before the lease books the report, which may end it.
    pub(super) fn book_load(&mut self, report: &mut Report, rig: &mut Rig) {
        let Some(load) = self.plan.work.load() else {
            return;
        };
        let from = self.counts_from(load);
        let length = load
            .extent
            .duration()
            .filter(|_| load.finds_capacity)
            .map(|time| time.as_secs_f64().ceil() as u32);
        let end = length.map_or(u32::MAX, |length| from - load.warmup + length);
        let is_crowded = self.leases.len() > MOST_FINE_LEASES;
        let (books, lease) = (
            &mut self.record.load,
            &mut self.leases[report.lease.number as usize],
        );
        let (is_live, record) = (lease.is_live(), &mut lease.record);
        let is_done = report.end == Some(JobEnd::Done);
        let confirmed = is_live && (is_done || report.revision >= record.lowered_in);
        for (number, (grant, free)) in record
            .load
            .grants
            .iter_mut()
            .zip(&mut books.stocks)
            .enumerate()
        {
            let state = report
                .progress
                .stocks
                .get(number)
                .copied()
                .unwrap_or_default();
            if is_done {
                grant.limit = grant.used;
            }
            self.stale |= confirmed && grant.limit < grant.held() || state.waiting;
            stocks::settle(grant, state.used, confirmed, free);
        }
        if is_crowded {
            record.total.latency.coarsen();
            record.load.strain.lateness.coarsen();
        }
        let changes = &mut rig.journal.changes;
        changes.runs.insert(self.record.id);
        for (&second, measures) in &report.seconds {
            books.made.user_time += measures.user_time;
            books.made.offered += measures.offered;
            books.made.iterations += measures.iterations().ended();
            for (&step, tally) in measures.steps.iter().filter(|_| second >= end) {
                *books.overtime.entry(step).or_default() += tally.requests();
            }
            if second >= from {
                books.measures.merge(measures);
                measures.add_to(&mut books.total);
                measures.add_to(&mut record.total);
                record.load.strain.merge(&measures.strain);
            } else if second + load.warmup >= from {
                book_once_steps(load, measures, &mut books.measures);
                for (&step, tally) in &measures.steps {
                    let (failed, all) = books.warming.entry(step).or_default();
                    (*failed, *all) = (*failed + tally.failed(), *all + tally.outcomes());
                }
            }
            measures.add_to(
                changes
                    .batch
                    .seconds
                    .entry((self.record.id, second))
                    .or_default(),
            );
        }
        for sample in std::mem::take(&mut report.samples) {
            if books.samples.len() < Sample::MOST
                && !books.samples.iter().any(|known| known.is_like(&sample))
            {
                books.samples.push(sample);
            }
        }
    }

    pub(super) fn work_on_load(&mut self, rig: &mut Rig) {
        let (plan, elapsed) = (self.plan.clone(), self.elapsed(rig.now));
        let Some(load) = plan.work.load() else {
            return;
        };
        let closing = match load.finds_capacity {
            true => self.search(load, rig),
            false => self.abort(load),
        };
        let books = &mut self.record.load;
        let before = books.stocks.clone();
        let division = closing.map_or_else(
            || load::rebalance(load, books, elapsed, &mut self.leases, rig),
            Err,
        );
        if books.stocks != before {
            rig.journal.changes.runs.insert(self.record.id);
        }
        let is_ramping =
            load.arrivals.is_none() && elapsed.as_secs_f64() < load::shape(load, books).end();
        let division = match division {
            Ok(division) => division,
            Err(closing) => return self.close(closing, rig),
        };
        let all_in_reach = self.live().all(|lease| lease.connection(rig).is_some());
        if all_in_reach && !is_ramping && !division.is_empty() && division != self.division {
            let what = match load.arrivals {
                Some(_) => "the rate is",
                None if plan.work.replay().is_some() => "threads are",
                None => "users are",
            };
            self.note(false, format!("{what} divided: {division}"), rig);
            self.division = division;
        }
    }

    /// Looks at the thresholds that may end it, once for each second that all agents have reported.
    fn abort(&mut self, load: &Load) -> Option<Closing> {
        let seconds = self
            .live()
            .filter(|lease| lease.has_worked())
            .map(Lease::whole_seconds)
            .min()?;
        let measured = Duration::from_secs(seconds.checked_sub(load.warmup)?.into());
        if std::mem::replace(&mut self.judged_to, seconds) == seconds {
            return None;
        }
        let mut armed = load
            .thresholds
            .iter()
            .filter(|one| one.aborts_after().is_some_and(|after| measured >= after));
        armed.find_map(|threshold| {
            let outcome = judge::thresholds::measure(threshold, load, &self.record.load, measured);
            let (at, value) = (
                units::duration(Duration::from_secs(seconds.into())),
                outcome.value_in_words(),
            );
            (outcome.value.is_some() && !outcome.passed).then(|| {
                self.record.load.abort = Some(outcome);
                Closing::Aborted(format!("`{threshold}` ended the run after {at} ({value})"))
            })
        })
    }

    pub(super) fn task_of_load(&self, load: &Load, lease: &Lease, rig: &Rig) -> Task {
        Task::Load {
            elapsed: self.elapsed(rig.now),
            share: lease.record.ordered,
            allotment: Allotment {
                mix: lease.record.load.mix.clone(),
                grants: lease.record.load.grants.clone(),
                shape: load
                    .arrivals
                    .map(|_| load::shape(load, &self.record.load).clone()),
            },
        }
    }

    pub(super) fn reason_to_end_load(&self, load: &Load, rig: &Rig) -> Option<Closing> {
        let elapsed = self.elapsed(rig.now);
        if self.is_open()
            && self.record.started.is_some()
            && load::is_complete(load, elapsed, &self.leases)
        {
            return Some(Closing::Complete);
        }
        // The last requests of a complete run are still part of it.
        let going = match self.record.closed {
            None => true,
            Some((_, Closing::Complete)) => {
                self.live().any(|l| l.record.standing.stage == Stage::Ready)
            }
            Some(_) => false,
        };
        self.timed_out(elapsed)
            .filter(|_| going && load.duration().is_none())
    }
}
