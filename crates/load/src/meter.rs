//! How a workload measures itself, if its steps and series are not known before it runs.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use testrig_metrics::{Tags, ValueKind, names};
use testrig_protocol::console::Level;

use crate::engine::Measurements;
use crate::job::Job;
use crate::request::{Failure, Request, RequestKind, Start};
use crate::streams::StreamFact;
use crate::tallies::SeriesId;
use crate::thread_state::{ThreadOrder, ThreadState};

/// One row of the figures, by its number on a thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StepId(usize);

/// One thing that happens to a user who is being watched. Secrets must be masked in it.
#[derive(Debug)]
pub enum Trace {
    Exchange {
        step: String,
        request: String,
        response: String,
        time: Duration,
        has_failed: bool,
    },
    Check {
        name: String,
        held: bool,
    },
    Line(Level, String),
}

/// One user's handle on the measurements of its thread. Several of its requests may be in flight.
#[derive(Clone)]
pub struct Meter(pub(crate) Rc<MeterState>);

pub(crate) struct MeterState {
    pub thread: Rc<ThreadState>,
    pub scenario: usize,
    /// Whether the latest request of the iteration reached the target, if there was one.
    pub has_sent: Cell<Option<bool>>,
    tracer: Option<Rc<dyn Fn(Trace)>>,
}

impl Meter {
    pub(crate) fn new(
        thread: Rc<ThreadState>,
        scenario: usize,
        tracer: Option<Rc<dyn Fn(Trace)>>,
    ) -> Self {
        Self(Rc::new(MeterState {
            thread,
            scenario,
            has_sent: Cell::new(None),
            tracer,
        }))
    }

    /// A meter without an engine, whose user is never paused or ended.
    pub fn alone(scenario: &str) -> Self {
        let state = ThreadState::new(Arc::new(Job::alone(scenario)), &ThreadOrder::endless());
        state.obey(&ThreadOrder::endless(), None);
        Self::new(state.into(), 0, None)
    }

    /// A meter like [`alone`](Self::alone), which tells `tracer` all that happens.
    pub fn traced(scenario: &str, tracer: Rc<dyn Fn(Trace)>) -> Self {
        Self::new(Self::alone(scenario).0.thread.clone(), 0, Some(tracer))
    }

    /// All that the meter's thread has measured since the last call.
    pub fn take(&self) -> Measurements {
        self.0.thread.take()
    }

    /// Meters with the same key have the same ids for their series and steps.
    pub fn thread_key(&self) -> (usize, usize) {
        (self.0.thread.number, self.0.scenario)
    }

    fn scenario(&self) -> &String {
        &self.0.thread.job.load.scenarios[self.0.scenario].name
    }

    /// The id of a series of this scenario. Finding it is slow, so keep it.
    pub fn series(&self, name: &str, tags: &Tags, kind: ValueKind) -> SeriesId {
        let tags = tags.clone().with(names::SCENARIO, self.scenario());
        (self.0.thread.recorder.borrow_mut().tallies).id(name, tags, kind)
    }

    /// A counter adds the value, and a gauge takes it. For a rate, any value but 0 is a hit.
    #[inline]
    pub fn add(&self, series: SeriesId, value: f64) {
        (self.0.thread.recorder.borrow_mut()).add(series, value, Instant::now());
    }

    /// The step of this scenario with a name. Beyond the limit on steps, new names share the step `other`.
    pub fn step(&self, name: &str) -> StepId {
        StepId((self.0.thread.recorder.borrow_mut()).step_named(self.0.scenario, name))
    }

    /// Waits until a request may go. That is at once, unless the worker is without a lease.
    pub async fn admit(&self) -> Start {
        let thread = &self.0.thread;
        loop {
            let now = Instant::now();
            if now < thread.leased_until.get() {
                return Start::at(now);
            }
            Box::pin(thread.resume.notified()).await;
        }
    }

    /// Records a request's times, bytes and status. [`pass`](Self::pass), [`fail`](Self::fail) or
    /// [`tolerate`](Self::tolerate) says what came of it, now or later.
    #[inline]
    pub fn request(&self, step: StepId, request: &Request) {
        let MeterState {
            thread, scenario, ..
        } = &*self.0;
        let kind = match request.kind {
            RequestKind::Final => RequestKind::Poll,
            RequestKind::Cut { .. } => RequestKind::Cut { has_passed: false },
            other => other,
        };
        self.0.has_sent.set(Some(request.was_sent));
        if request.status.is_some() {
            let mut recorder = thread.recorder.borrow_mut();
            let slowest = recorder.slowest_answer(step.0);
            *slowest = (request.end - request.start.actual).max(*slowest);
        }
        let first_step = thread.job.load.scenarios[*scenario].first_step;
        thread.measure(
            (*scenario, first_step),
            step.0,
            &Request { kind, ..*request },
        );
    }

    pub fn note(&self, step: StepId, at: Instant, facts: impl IntoIterator<Item = StreamFact>) {
        (self.0.thread.recorder.borrow_mut()).note(step.0, at, facts);
    }

    /// Whether a request that is being cut off has waited far longer than its step's answers take.
    /// One that has not says nothing about the target, and is not recorded.
    pub fn is_overdue(&self, step: StepId, waited: Duration) -> bool {
        let slowest = *self.0.thread.recorder.borrow_mut().slowest_answer(step.0);
        waited > (3 * slowest).max(Duration::from_secs(1))
    }

    /// Whether a stream that is being cut off has been silent for far longer than its step's streams last in all.
    pub fn has_stalled(&self, step: StepId, silence: Duration) -> bool {
        (self.0.thread.recorder.borrow()).has_stalled(step.0, silence)
    }

    #[inline]
    pub fn pass(&self, step: StepId) {
        self.0.thread.recorder.borrow_mut().outcome(step.0, false);
    }

    /// `describe` is asked only for the first failure of a step with this cause.
    pub fn fail(&self, step: StepId, cause: &str, describe: impl FnOnce() -> Failure) {
        self.0.thread.recorder.borrow_mut().outcome(step.0, true);
        self.tolerate(step, cause, describe);
    }

    /// Shows a failure among the errors, and leaves it out of the series `failed`.
    pub fn tolerate(&self, step: StepId, cause: &str, describe: impl FnOnce() -> Failure) {
        let new = self.0.thread.recorder.borrow_mut().error(step.0, cause);
        if let Some(step) = new {
            self.keep_sample(&step, cause, describe());
        }
    }

    /// Counts an error of the script itself, as a hit of the series `exceptions`. `describe` is asked only for the first with this cause.
    pub fn exception(&self, cause: &str, describe: impl FnOnce() -> Failure) {
        let hits = self.series(names::EXCEPTIONS, &Tags::default(), ValueKind::Rate);
        self.add(hits, 1.0);
        let tags = Tags::default().with(names::CAUSE, cause);
        let series = self.series(names::ERRORS, &tags, ValueKind::Counter);
        self.add(series, 1.0);
        if self.0.thread.described.borrow_mut().insert(series) {
            self.keep_sample(self.scenario(), cause, describe());
        }
    }

    fn keep_sample(&self, step: &String, cause: &str, failure: Failure) {
        let cause = cause.to_owned();
        (self.0.thread)
            .keep_sample(Failure { cause, ..failure }.to_sample([self.scenario(), step]));
    }

    /// Prints a line, whose secrets must be masked. `text` is not asked if lines come too quickly.
    pub fn log(&self, level: Level, text: impl FnOnce() -> String) {
        let printed = &self.0.thread.printed;
        if self.traces() {
            self.trace(Trace::Line(level, text()));
        } else if printed.borrow_mut().admits(Instant::now()) {
            let text = text();
            printed.borrow_mut().add(level, text);
        }
    }

    /// Ends the whole run, which then has failed.
    pub fn abort(&self, reason: String) {
        let thread = &self.0.thread;
        thread.abort.borrow_mut().get_or_insert(reason);
        thread
            .job
            .is_aborted
            .store(true, std::sync::atomic::Ordering::Relaxed);
        thread.job.attention.notify_one();
    }

    #[inline]
    pub fn traces(&self) -> bool {
        self.0.tracer.is_some()
    }

    pub fn trace(&self, event: Trace) {
        if let Some(tracer) = &self.0.tracer {
            tracer(event);
        }
    }
}

#[cfg(test)]
mod tests {
    use testrig_metrics::Metrics;

    use super::*;

    fn totals(meter: &Meter) -> (Metrics, Vec<String>) {
        let (taken, mut all) = (meter.take(), Metrics::default());
        (taken.seconds.values()).for_each(|one| all.merge(&one.series));
        (all, taken.samples.into_iter().map(|one| one.step).collect())
    }

    #[test]
    fn a_request_counts_at_once_and_its_outcome_when_that_is_known() {
        let meter = Meter::alone("shop");
        let step = meter.step("GET /cart");
        (0..4).for_each(|_| meter.request(step, &Request::ending_now(Start::now(), None)));
        meter.pass(step);
        meter.fail(step, "status 500", Failure::default);
        meter.fail(step, "status 500", || unreachable!("it has been described"));
        meter.tolerate(step, "status 429", Failure::default);
        let (series, samples) = totals(&meter);
        let all = series.all();
        assert_eq!(all.count(names::REQUESTS), 4);
        assert_eq!(
            (all.rate(names::FAILED), all.count(names::ERRORS)),
            ((2, 3), 3)
        );
        assert_eq!(samples, ["GET /cart", "GET /cart"]);
    }

    #[test]
    fn a_request_is_overdue_by_the_measure_of_its_own_step() {
        let meter = Meter::alone("shop");
        let ([quick, polled], seconds) = (
            ["quick", "polled"].map(|name| meter.step(name)),
            Duration::from_secs,
        );
        let answered = Request::ending_now(Start::at(Instant::now() - seconds(20)), None);
        meter.request(
            polled,
            &Request {
                status: Some(200),
                ..answered
            },
        );
        let cases = [(quick, 1), (quick, 2), (polled, 30), (polled, 70)];
        assert_eq!(
            cases.map(|(step, waited)| meter.is_overdue(step, seconds(waited))),
            [false, true, false, true]
        );
    }

    #[test]
    fn endless_steps_causes_and_tags_take_bounded_room_and_lose_no_count() {
        let meter = Meter::alone("shop");
        for number in (0..3_000).map(|number: u32| number.to_string()) {
            meter.fail(meter.step(&number), &number, Failure::default);
            let tags = Tags::default().with("id", number);
            meter.add(meter.series("sold", &tags, ValueKind::Counter), 2.0);
        }
        let (series, _) = totals(&meter);
        assert!(series.len() < 1_500, "{}", series.len());
        let sums = ["sold", names::FAILED, names::ERRORS].map(|name| series.all().count(name));
        assert_eq!(sums, [6_000, 3_000, 3_000]);
    }
}
