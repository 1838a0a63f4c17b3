//! One thread's measurements. Plain counts take each request, and become series once a second.

use std::collections::HashMap;
use std::mem::take;
use std::time::{Duration, Instant};

use testrig_metrics::{HistogramRecorder, Metrics, Tags, Value, names};
use testrig_plan::Load;
use testrig_protocol::measures::{Measures, Readings, Strain};

use crate::request::{Ending, Request, RequestKind};
use crate::streams::{StreamCounts, StreamFact};
use crate::tallies::{SeriesId, Tallies};

const SECOND: Duration = Duration::from_secs(1);
/// The causes that are told apart in a step whose workload names them.
const MOST_CAUSES: usize = 50;
const LONGEST_STEP_NAME: usize = 100;

/// Times, and how many of the things that were timed have failed.
#[derive(Default)]
struct Outcomes {
    times: HistogramRecorder,
    failed: u64,
    all: u64,
}

#[derive(Default)]
struct StepCounts {
    requests: u64,
    /// The sum of the parts of requests that lie outside the measured time.
    outside: f64,
    first_byte: HistogramRecorder,
    outcomes: Outcomes,
    phases: [u64; 5],
    bytes: [u64; 2],
    retried: u64,
    stalled: u64,
    skipped: u64,
    /// Only a workload with a meter keeps this, and it lasts for the whole run.
    slowest_answer: Duration,
    /// Statuses are few, so a search is quicker than a map.
    statuses: Vec<(u16, u64)>,
    /// Each kind of failure that the thread has seen, with its cause and its count.
    errors: Vec<(u32, String, u64)>,
    streams: Option<Box<StreamCounts>>,
}

#[derive(Default)]
pub(crate) struct ScenarioCounts {
    /// Iterations by their [`Ending`].
    ended: [u64; 3],
    pub dropped: u64,
    pub offered: f64,
    user_time: Duration,
}

pub(crate) struct Recorder {
    origin: Instant,
    /// The second that the counts are of, and its end.
    second: u32,
    second_ends: Instant,
    steps: Vec<(Tags, StepCounts)>,
    /// For each scenario, the numbers of the steps that its workload has named.
    named_steps: Vec<HashMap<String, usize>>,
    pub tallies: Tallies,
    scenarios: Vec<(Tags, ScenarioCounts)>,
    transactions: Vec<(Tags, Outcomes)>,
    /// For each transaction, the total time and the number of those that came to their end.
    whole_transactions: Vec<(Duration, u128)>,
    strain: Strain,
    lateness: HistogramRecorder,
    earlier: Readings,
    last_request: Instant,
}

fn counts_for<T: Default>(tags: impl IntoIterator<Item = Tags>) -> Vec<(Tags, T)> {
    tags.into_iter().map(|tags| (tags, T::default())).collect()
}

impl Recorder {
    pub fn new(load: &Load, origin: Instant) -> Self {
        Self {
            origin,
            second: 0,
            second_ends: origin + SECOND,
            steps: counts_for(load.step_tags()),
            named_steps: vec![HashMap::new(); load.scenarios.len()],
            tallies: Tallies::default(),
            scenarios: counts_for(load.scenarios.iter().map(|one| one.tags())),
            transactions: counts_for(load.transactions().map(|one| one.tags())),
            whole_transactions: vec![Default::default(); load.transactions().count()],
            strain: Strain::default(),
            lateness: HistogramRecorder::default(),
            earlier: Readings::new(),
            last_request: origin,
        }
    }

    /// Moves on to the second that it is `now`.
    #[inline]
    pub fn at(&mut self, now: Instant) -> &mut Self {
        if now >= self.second_ends {
            self.flush(self.second_ends);
            (self.second, self.second_ends) = self.second_of(now);
        }
        self
    }

    pub fn strain(&mut self) -> &mut Strain {
        &mut self.strain
    }

    pub fn lateness(&mut self, late: Duration) {
        self.lateness.record(late);
    }

    pub fn scenario(&mut self, scenario: usize) -> &mut ScenarioCounts {
        &mut self.scenarios[scenario].1
    }

    #[inline]
    pub fn iteration(&mut self, scenario: usize, ending: Ending) {
        self.scenario(scenario).ended[ending as usize] += 1;
    }

    /// Notes that an iteration which measures itself has ended. It may go on after its last request.
    pub fn work_ended(&mut self, now: Instant) {
        self.last_request = now;
    }

    pub fn transaction(&mut self, number: usize, time: Duration, ending: Ending) {
        // The time of an interrupted one is too short. Leaving out one that is slow already would hide a hang at the end.
        let (sum, count) = &mut self.whole_transactions[number];
        match ending {
            Ending::Interrupted if time.as_nanos() * *count <= sum.as_nanos() && *count > 0 => {
                return;
            }
            Ending::Interrupted => {}
            _ => (*sum, *count) = (*sum + time, *count + 1),
        }
        let outcomes = &mut self.transactions[number].1;
        outcomes.times.record(time);
        outcomes.failed += u64::from(ending == Ending::Failed);
        outcomes.all += 1;
    }

    /// `outside` is the part of the request that does not lie in the measured time.
    #[inline]
    pub fn request(&mut self, step: usize, request: &Request, outside: Option<f64>, stalled: bool) {
        self.last_request = request.end;
        let counts = &mut self.steps[step].1;
        counts.requests += 1;
        let time = request.end - request.start.planned;
        let (is_timed, is_final) = match request.kind {
            RequestKind::Final => (true, true),
            RequestKind::Poll => (true, false),
            RequestKind::Redirect => (false, false),
            // The time of a stream that is cut is too short, as that of an interrupted transaction is.
            RequestKind::Cut { has_passed } => (
                counts.streams.iter().all(|own| own.is_long(time)),
                has_passed,
            ),
        };
        counts.outcomes.all += u64::from(is_final);
        if is_timed {
            let nanos = time.as_nanos() as u64;
            counts.outcomes.times.record_micros(nanos / 1000);
            (counts.first_byte).record_micros(nanos.saturating_sub(request.phases[4]) / 1000);
        }
        if let Some(part) = outside {
            counts.outside += part;
        }
        if is_timed || request.kind == RequestKind::Redirect {
            for (sum, nanos) in counts.phases.iter_mut().zip(request.phases) {
                *sum = sum.wrapping_add(nanos);
            }
        }
        counts.bytes[0] += request.bytes_sent;
        counts.bytes[1] += request.bytes_received;
        counts.retried += u64::from(request.retried);
        counts.stalled += u64::from(stalled);
        if let Some(status) = request.status {
            match counts.statuses.iter_mut().find(|one| one.0 == status) {
                Some((_, count)) => *count += 1,
                None => counts.statuses.push((status, 1)),
            }
        }
    }

    pub fn note(&mut self, step: usize, at: Instant, facts: impl IntoIterator<Item = StreamFact>) {
        self.at(at);
        let counts = &mut self.steps[step].1;
        for fact in facts {
            match fact {
                StreamFact::Bytes([sent, received]) => {
                    counts.bytes = [counts.bytes[0] + sent, counts.bytes[1] + received];
                }
                StreamFact::HeldUp(time) => self.lateness.record(time),
                _ => counts.streams.get_or_insert_default().add(fact, at),
            }
        }
    }

    pub fn longest_gap(&self, step: usize) -> Duration {
        (self.steps[step].1.streams.as_ref()).map_or(Duration::ZERO, |streams| streams.longest_gap)
    }

    pub fn has_stalled(&self, step: usize, silence: Duration) -> bool {
        let streams = self.steps[step].1.streams.as_ref();
        streams.is_some_and(|streams| streams.is_a_stall(silence))
    }

    /// `cause` is asked only for the first failure of its `kind`.
    pub fn failure(&mut self, step: usize, kind: u32, cause: impl FnOnce() -> String) {
        let counts = &mut self.steps[step].1;
        counts.outcomes.failed += 1;
        match counts.errors.iter_mut().find(|one| one.0 == kind) {
            Some((_, _, count)) => *count += 1,
            None => counts.errors.push((kind, cause(), 1)),
        }
    }

    pub fn step_named(&mut self, scenario: usize, name: &str) -> usize {
        let name = &name[..name.floor_char_boundary(LONGEST_STEP_NAME)];
        let (known, count) = (&mut self.named_steps[scenario], self.steps.len());
        if let Some(&number) = known.get(name) {
            return number;
        }
        let is_full = count >= Load::MOST_STEPS + self.scenarios.len();
        let name = if is_full { Metrics::OTHER } else { name };
        *known.entry(name.to_owned()).or_insert_with(|| {
            let tags = self.scenarios[scenario].0.clone().with(names::STEP, name);
            self.steps.push((tags, StepCounts::default()));
            count
        })
    }

    pub fn slowest_answer(&mut self, step: usize) -> &mut Duration {
        &mut self.steps[step].1.slowest_answer
    }

    #[inline]
    pub fn outcome(&mut self, step: usize, has_failed: bool) {
        let outcomes = &mut self.steps[step].1.outcomes;
        outcomes.failed += u64::from(has_failed);
        outcomes.all += 1;
    }

    /// Counts a cause. Returns the step's name, if the cause is new to it.
    pub fn error(&mut self, step: usize, cause: &str) -> Option<String> {
        let (tags, StepCounts { errors, .. }) = &mut self.steps[step];
        let has_room = errors.len() < MOST_CAUSES || errors.iter().any(|one| one.1 == cause);
        let cause = if has_room { cause } else { Metrics::OTHER };
        if let Some((_, _, count)) = errors.iter_mut().find(|one| one.1 == cause) {
            *count += 1;
            return None;
        }
        errors.push((0, cause.to_owned(), 1));
        tags.get(names::STEP).map(str::to_owned)
    }

    #[inline]
    pub fn add(&mut self, series: SeriesId, value: f64, now: Instant) {
        let origin = self.at(now).origin;
        (self.tallies).add(series, value, || (now - origin).as_secs_f64());
    }

    pub fn skip(&mut self, step: usize) {
        self.steps[step].1.skipped += 1;
    }

    /// Notes that `users` of a scenario were at work between two moments.
    pub fn credit(&mut self, scenario: usize, users: u32, mut from: Instant, to: Instant) {
        while users > 0 && from < to {
            let (second, ends) = self.second_of(from);
            let (time, (tags, counts)) =
                ((ends.min(to) - from) * users, &mut self.scenarios[scenario]);
            if second == self.second {
                counts.user_time += time;
            } else {
                let series = &mut self.earlier.entry(second).or_default().series;
                count(series, names::USER_SECONDS, tags, time.as_secs_f64());
            }
            from = ends;
        }
    }

    /// All that has been measured since the last call.
    pub fn take(&mut self) -> Readings {
        self.flush(Instant::now().min(self.second_ends));
        take(&mut self.earlier)
    }

    pub fn last_request(&self) -> Duration {
        self.last_request - self.origin
    }

    /// The number of the second that holds `moment`, and its end.
    fn second_of(&self, moment: Instant) -> (u32, Instant) {
        let second = (moment - self.origin).as_secs() as u32;
        (second, self.origin + SECOND * (second + 1))
    }

    #[cold]
    fn flush(&mut self, until: Instant) {
        let mut series = Metrics::default();
        for (tags, counts) in &mut self.steps {
            counts.flush(tags, &mut series);
            if let Some(streams) = &mut counts.streams {
                streams.flush(until, tags, &mut series);
            }
        }
        for (tags, counts) in &mut self.scenarios {
            take(counts).flush(tags, &mut series);
        }
        self.tallies.flush(&mut series);
        for (tags, outcomes) in &mut self.transactions {
            let names = [names::TRANSACTION_TIME, names::TRANSACTION_FAILED];
            outcomes.flush(names, tags, &mut series);
        }
        let strain = Strain {
            lateness: self.lateness.take(),
            ..take(&mut self.strain)
        };
        let measures = Measures { series, strain };
        if measures != Measures::default() {
            self.earlier
                .entry(self.second)
                .or_default()
                .merge(&measures);
        }
    }
}

pub(crate) fn count(series: &mut Metrics, name: &str, tags: &Tags, sum: f64) {
    if sum != 0.0 {
        series.add(name, tags, Value::Counter(sum));
    }
}

pub(crate) fn trend(series: &mut Metrics, name: &str, tags: &Tags, times: &mut HistogramRecorder) {
    let times = times.take();
    if !times.is_empty() {
        series.add(name, tags, Value::Trend(times));
    }
}

impl Outcomes {
    fn flush(&mut self, [times, failures]: [&str; 2], tags: &Tags, series: &mut Metrics) {
        trend(series, times, tags, &mut self.times);
        if let (hits, all @ 1..) = (take(&mut self.failed), take(&mut self.all)) {
            series.add(failures, tags, Value::Rate { hits, all });
        }
    }
}

impl StepCounts {
    fn flush(&mut self, tags: &Tags, series: &mut Metrics) {
        let in_time = self.requests as f64 - take(&mut self.outside);
        count(series, names::REQUESTS_IN_TIME, tags, in_time);
        let [sent, received] = &mut self.bytes;
        for (name, sum) in [
            (names::REQUESTS, &mut self.requests),
            (names::BYTES_SENT, sent),
            (names::BYTES_RECEIVED, received),
            (names::RETRIED, &mut self.retried),
            (names::STALLED, &mut self.stalled),
            (names::SKIPPED, &mut self.skipped),
        ] {
            count(series, name, tags, take(sum) as f64);
        }
        for (name, nanos) in names::PHASES.into_iter().zip(take(&mut self.phases)) {
            count(series, name, tags, nanos as f64 / 1e6);
        }
        trend(series, names::FIRST_BYTE, tags, &mut self.first_byte);
        self.outcomes
            .flush([names::LATENCY, names::FAILED], tags, series);
        for (status, sum) in self.statuses.drain(..) {
            let tags = tags.clone().with(names::STATUS, status.to_string());
            count(series, names::RESPONSES, &tags, sum as f64);
        }
        for (_, cause, sum) in self.errors.iter_mut().filter(|one| one.2 > 0) {
            let tags = tags.clone().with(names::CAUSE, &**cause);
            count(series, names::ERRORS, &tags, take(sum) as f64);
        }
    }
}

impl ScenarioCounts {
    fn flush(self, tags: &Tags, series: &mut Metrics) {
        count(
            series,
            names::USER_SECONDS,
            tags,
            self.user_time.as_secs_f64(),
        );
        count(series, names::OFFERED, tags, self.offered);
        for (result, sum) in names::RESULTS
            .into_iter()
            .zip(self.ended)
            .filter(|one| one.1 > 0)
        {
            count(
                series,
                names::ITERATIONS,
                &tags.clone().with(names::RESULT, result),
                sum as f64,
            );
        }
        if let (hits, all @ 1..) = (self.dropped, self.dropped + self.ended.iter().sum::<u64>()) {
            series.add(names::DROPPED, tags, Value::Rate { hits, all });
        }
    }
}

#[cfg(test)]
mod tests {
    use testrig_planfile::Draft;

    use super::*;
    use crate::Start;

    #[test]
    fn a_request_counts_in_the_second_it_ended_and_user_time_is_split() {
        let plan = Draft::from_text("plan", "target = 'http://shop'\n[load]").unwrap();
        let (plan, origin) = (plan.finish().unwrap(), Instant::now());
        let at = |millis| origin + Duration::from_millis(millis);
        let mut recorder = Recorder::new(plan.work.load().unwrap(), origin);
        for end in [999, 2000].map(at) {
            let request = Request {
                end,
                ..Request::ending_now(Start::at(origin), None)
            };
            recorder.at(end).request(0, &request, None, false);
        }
        recorder.credit(0, 2, at(500), at(2250));
        let seconds = recorder.take().into_iter().map(|(second, measures)| {
            let all = measures.series.all();
            (
                second,
                all.count(names::REQUESTS),
                all.sum(names::USER_SECONDS),
            )
        });
        assert_eq!(
            Vec::from_iter(seconds),
            [(0, 1, 1.0), (1, 0, 2.0), (2, 1, 0.5)]
        );
        assert_eq!(recorder.take(), Readings::new());
    }
}
