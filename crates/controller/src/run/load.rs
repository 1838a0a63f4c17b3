//! What is particular to the run of a load: its measures, its level, and its trials.

use std::time::Duration;

use testrig_plan::{Load, Rate, Shape, Users, Work};
use testrig_protocol::Verdict;
use testrig_protocol::client::Scale;
use testrig_protocol::measures::Sample;
use testrig_protocol::record::{Closing, LeaseState};
use testrig_protocol::units;
use testrig_protocol::view::{MonitorView, Trial, Usage};
use testrig_protocol::worker::{JobEnd, Report};

use super::Run;
use crate::lease::Lease;
use crate::load::capacity::{self, Step};
use crate::load::{self, stocks};
use crate::rig::Rig;
use crate::{judge, view};

/// Every order carries the shape, so it must not grow for ever.
const MOST_POINTS: usize = 20_000;
/// Every snapshot lists them.
const MOST_MONITORS: usize = 200;

/// So many agents have their counters kept for each second.
const CHARTED_AGENTS: u32 = 16;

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
            .map(|time| time.as_secs_f64().ceil() as u32);
        let end = length.map_or(u32::MAX, |length| from - load.warmup + length);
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
        let changes = &mut rig.journal.changes;
        changes.runs.insert(self.record.id);
        for (&second, measures) in &report.seconds {
            let total = measures.total();
            books.made.user_time += measures.user_time;
            books.made.offered += measures.offered;
            books.made.iterations += measures.iterations().ended();
            for (&step, tally) in measures.steps.iter().filter(|_| second >= end) {
                *books.overtime.entry(step).or_default() += tally.requests();
            }
            if second >= from {
                books.measures.merge(measures);
                books.total.merge(&total);
                record.total.merge(&total);
                record.load.strain.merge(&measures.strain);
            }
            changes
                .batch
                .seconds
                .entry(self.record.id)
                .or_default()
                .add(second, total);
        }
        for sample in std::mem::take(&mut report.samples) {
            if books.samples.len() < Sample::MOST
                && !books.samples.iter().any(|known| known.is_like(&sample))
            {
                books.samples.push(sample);
            }
        }
    }

    /// The second that a sample is of, which is the one that has just passed.
    fn sampled_second(&self, rig: &Rig) -> Option<u32> {
        Some(
            self.elapsed(rig.now)
                .checked_sub(Duration::from_millis(500))?
                .as_secs() as u32,
        )
    }

    /// Takes the sample of the agent that holds a lease.
    pub fn chart(&self, lease: u32, usage: Usage, rig: &mut Rig) {
        let record = &self.leases[lease as usize].record;
        let is_charted = matches!(self.plan.work, Work::Load(_))
            && self.is_open()
            && record.state == LeaseState::Working
            && record.seat.id <= CHARTED_AGENTS;
        if let Some(second) = self.sampled_second(rig).filter(|_| is_charted) {
            rig.journal
                .changes
                .batch
                .usage
                .entry((self.record.id, second))
                .or_default()
                .agents
                .push(usage);
        }
    }

    /// Takes a monitor's sample.
    pub fn monitor(&mut self, samples: impl Iterator<Item = Usage>, rig: &mut Rig) {
        let Some(second) = self.sampled_second(rig) else {
            return;
        };
        let monitors = &mut self.record.load.monitors;
        for usage in samples {
            let index = monitors
                .iter()
                .position(|one| one.is_about(&usage))
                .unwrap_or(monitors.len());
            if index == MOST_MONITORS {
                continue;
            }
            monitors.extend((index == monitors.len()).then(|| MonitorView::new(&usage)));
            monitors[index].add(&usage);
            rig.journal
                .changes
                .batch
                .usage
                .entry((self.record.id, second))
                .or_default()
                .monitors
                .push(usage);
        }
        monitors.sort_by_key(MonitorView::label);
        rig.journal.changes.runs.insert(self.record.id);
    }

    /// Returns what it has done, or why it cannot.
    pub fn scale(&mut self, scale: Scale, rig: &mut Rig) -> Result<String, String> {
        let (id, plan, at) = (
            self.record.id,
            self.plan.clone(),
            self.elapsed(rig.now).as_secs_f64(),
        );
        let Work::Load(load) = &plan.work else {
            return Err(format!("run {id} is not a load"));
        };
        let mut shape = load::shape(load, &self.record.load).clone();
        let now = shape.level(at);
        let level = match (scale, load.arrivals.is_some()) {
            _ if load.finds_capacity => {
                return Err(format!(
                    "run {id} searches for capacity, and sets its own rate"
                ));
            }
            _ if shape.points() > MOST_POINTS => {
                return Err(format!("run {id} has been scaled too often"));
            }
            (Scale::Users(users), false) => users.get().into(),
            (Scale::Rate(rate), true) => rate.get(),
            (Scale::Users(_), true) => {
                return Err(format!("run {id} has a rate; change that with --rate"));
            }
            (Scale::Rate(_), false) => {
                return Err(format!("run {id} has users; change them with --users"));
            }
            (Scale::Up, false) => (now * 1.1)
                .round()
                .max(now.ceil() + 1.0)
                .min(Users::MOST.into()),
            (Scale::Down, false) => (now / 1.1).round().min(now.ceil() - 1.0).max(1.0),
            (Scale::Up, true) => (now * 1.1).clamp(Rate::LEAST, Rate::MOST),
            (Scale::Down, true) => (now / 1.1).max(Rate::LEAST),
        };
        let words = match load.arrivals {
            Some(_) => format!("a rate of {}", units::exact_rate(level)),
            None => units::counted(level as u64, "user"),
        };
        // A slip of the finger must not end a run that was going well.
        let room: u64 = self
            .live()
            .map(|lease| u64::from(lease.record.progress.most_users))
            .sum();
        if load.arrivals.is_none() {
            if self.record.started.is_some() && level > now && level > room as f64 {
                return Err(format!(
                    "the agents of run {id} have room for {}",
                    units::counted(room, "user")
                ));
            }
            load.lack_of_rows(&Shape::flat(level)).map_or(Ok(()), Err)?;
        }
        shape.jump(at, level);
        self.reshape(shape, rig);
        self.note(false, format!("a person scaled it to {words}"), rig);
        Ok(format!("run {id} now has {words}"))
    }

    fn reshape(&mut self, shape: Shape, rig: &mut Rig) {
        (self.record.load.shape, self.stale) = (Some(shape), true);
        rig.journal.changes.runs.insert(self.record.id);
        let working = self
            .leases
            .iter_mut()
            .filter(|lease| lease.record.state == LeaseState::Working);
        working.for_each(|lease| _ = lease.revise(rig));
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

    /// Judges a trial once its last iteration has ended, and starts the next.
    fn search(&mut self, load: &Load, rig: &mut Rig) -> Option<Closing> {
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
