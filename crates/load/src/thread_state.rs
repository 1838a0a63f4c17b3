//! What the users of one thread share: their orders, their counts and the account of their time.

use std::cell::{Cell, RefCell};
use std::collections::{HashSet, VecDeque};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use testrig_plan::{IterationRules, Shape};
use testrig_protocol::measures::Sample;
use tokio::sync::Notify;

use crate::engine::Measurements;
use crate::job::Job;
use crate::printed::Printed;
use crate::recorder::Recorder;
use crate::request::{Failure, Request};
use crate::tallies::SeriesId;
use crate::window::Window;

/// A thread accounts for its time at least this often.
pub(crate) const PULSE: Duration = Duration::from_millis(250);
/// A thread that has not accounted for this long was not running, as in a paused virtual machine.
const FROZEN: Duration = Duration::from_secs(1);

/// One thread's part of a steering.
#[derive(Clone)]
pub(crate) struct ThreadOrder {
    pub origin: Instant,
    pub since: Instant,
    pub leased_until: Instant,
    pub give_up_at: Option<Instant>,
    /// The users of each scenario. A scenario at a rate has none here.
    pub mix: Vec<u32>,
    /// An order for each schedule. Only those at a rate have a part above 0.
    pub rates: Vec<RateOrder>,
}

impl ThreadOrder {
    /// An order for a user without an engine.
    pub fn endless() -> Self {
        let now = Instant::now();
        Self {
            origin: now,
            since: now,
            leased_until: now + Duration::from_secs(u32::MAX.into()),
            give_up_at: None,
            mix: Vec::new(),
            rates: Vec::new(),
        }
    }
}

#[derive(Clone)]
pub(crate) struct RateOrder {
    /// The rate of the whole rig.
    pub shape: Arc<Shape>,
    /// How much of the rate is this thread's, from 0 to 1.
    pub part: f64,
    /// Where this thread's arrivals fall between those of other threads, from 0 to 1.
    pub phase: f64,
    pub most_users: u32,
}

pub(crate) struct ScenarioState {
    pub start: Instant,
    /// The scenario's end, or `None` if only a count of iterations ends it, or in a search for capacity.
    pub end: Option<Instant>,
    pub has_rate: bool,
    pub active: Cell<u32>,
    pub wanted: Cell<u32>,
    pub rules: Option<IterationRules>,
    /// The larger numbers of users that were wanted lately, each with the end of its grace.
    lately_wanted: RefCell<VecDeque<(u32, Instant)>>,
    window: RefCell<Window>,
    accounted_to: Cell<Instant>,
}

impl ScenarioState {
    #[inline]
    pub fn is_over(&self, now: Instant) -> bool {
        self.end.is_some_and(|end| now >= end)
    }

    #[inline]
    pub fn has_surplus(&self) -> bool {
        !self.has_rate && self.active.get() > self.wanted.get()
    }

    /// Whether a user has been one too many for so long that its iteration is to be cut off.
    pub fn has_overstayer(&self, now: Instant) -> bool {
        let mut lately = self.lately_wanted.borrow_mut();
        while lately.pop_front_if(|one| one.1 <= now).is_some() {}
        let is_counted = self.rules.is_none_or(|rules| rules.max_duration.is_some());
        self.has_surplus() && !is_counted && lately.iter().all(|one| self.active.get() > one.0)
    }

    fn want(&self, users: u32, now: Instant) {
        let before = self.wanted.replace(users);
        if let Some(rules) = self.rules.filter(|_| users < before) {
            // At the scenario's end, its graceful stop takes over.
            let grace = match self.is_over(now) {
                true => rules.graceful_stop,
                false => rules.graceful_ramp_down,
            };
            (self.lately_wanted.borrow_mut()).push_back((before, now + grace));
        }
    }
}

pub(crate) struct ThreadState {
    /// No other state in this process has this number.
    pub number: usize,
    pub job: Arc<Job>,
    pub recorder: RefCell<Recorder>,
    /// When the last scenario ends, if all are timed.
    pub end: Option<Instant>,
    pub scenarios: Vec<ScenarioState>,
    order: RefCell<Rc<ThreadOrder>>,
    /// Each user looks at this itself, so not one request slips out of a process that was frozen
    /// past its lease.
    pub leased_until: Cell<Instant>,
    pub give_up_at: Cell<Option<Instant>>,
    /// Wakes users who wait for a lease or for a grant.
    pub resume: Notify,
    /// Wakes users who think.
    pub retire: Notify,
    pub active: Cell<u32>,
    pub peak: Cell<u32>,
    pub paused: Cell<Duration>,
    /// The samples of failures that are not reported yet.
    samples: RefCell<Vec<Sample>>,
    sampled: Cell<usize>,
    /// The series of the exceptions that have a sample.
    pub described: RefCell<HashSet<SeriesId>>,
    pub printed: RefCell<Printed>,
    /// Why a user has ended the run, until that is reported.
    pub abort: RefCell<Option<String>>,
    accounted_to: Cell<Instant>,
    awake_at: Cell<Instant>,
    thawed_at: Cell<Option<Instant>>,
}

impl ThreadState {
    pub fn new(job: Arc<Job>, order: &ThreadOrder) -> Self {
        let (load, origin) = (&job.load, order.origin);
        let scenarios = load.scenarios.iter().map(|scenario| {
            let schedule = &load.schedules[scenario.schedule];
            ScenarioState {
                start: origin + schedule.start_after,
                end: (load.end_of(schedule).or(schedule.deadline())).map(|end| origin + end),
                has_rate: schedule.arrivals.is_some(),
                active: Cell::new(0),
                wanted: Cell::new(0),
                rules: schedule.rules,
                lately_wanted: RefCell::default(),
                window: Window::new(load, scenario, origin).into(),
                accounted_to: Cell::new(order.since),
            }
        });
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        Self {
            number: COUNT.fetch_add(1, Relaxed),
            described: RefCell::default(),
            printed: Printed::new(order.since).into(),
            abort: RefCell::default(),
            recorder: Recorder::new(load, origin).into(),
            end: load.duration().map(|duration| origin + duration),
            scenarios: scenarios.collect(),
            order: Rc::new(order.clone()).into(),
            leased_until: Cell::new(order.since),
            give_up_at: Cell::new(None),
            resume: Notify::new(),
            retire: Notify::new(),
            active: Cell::new(0),
            peak: Cell::new(0),
            paused: Cell::new(Duration::ZERO),
            samples: RefCell::default(),
            sampled: Cell::new(0),
            accounted_to: Cell::new(order.since),
            awake_at: Cell::new(order.since),
            thawed_at: Cell::new(None),
            job,
        }
    }

    pub fn order(&self) -> Rc<ThreadOrder> {
        self.order.borrow().clone()
    }

    pub fn obey(&self, order: &ThreadOrder, give_up_at: Option<Instant>) {
        self.account(order.since);
        self.order.replace(order.clone().into());
        self.leased_until.set(order.leased_until);
        self.give_up_at.set(give_up_at);
        for (number, scenario) in self.scenarios.iter().enumerate() {
            let wanted = order.mix.get(number).filter(|_| give_up_at.is_none());
            scenario.want(wanted.copied().unwrap_or(0), Instant::now());
        }
    }

    pub fn has_work(&self) -> bool {
        let order = self.order.borrow();
        self.give_up_at.get().is_none()
            && (order.rates.iter().any(|rate| rate.part > 0.0)
                || order.mix.iter().any(|&users| users > 0))
    }

    pub fn has_surplus(&self) -> bool {
        self.scenarios.iter().any(ScenarioState::has_surplus)
    }

    /// Notes that a user has come or gone.
    pub fn count(&self, scenario: usize, by: i32, now: Instant) {
        self.notice_a_freeze(now);
        self.account_for(scenario, now, now);
        for count in [&self.active, &self.scenarios[scenario].active] {
            count.update(|count| count.saturating_add_signed(by));
        }
        self.peak.update(|peak| peak.max(self.active.get()));
        if self.active.get() == 0 && self.give_up_at.get().is_some() {
            self.job.attention.notify_one();
        }
    }

    #[inline]
    pub fn record(
        &self,
        (scenario, step): (usize, usize),
        request: &Request,
        describe: impl FnOnce(usize) -> Failure,
    ) {
        self.measure((scenario, step), step, request);
        if let Some(kind) = request.failure {
            let mut recorder = self.recorder.borrow_mut();
            recorder.failure(step, kind, || self.sample(step, describe(step)));
        }
    }

    /// Records all of a request but its failure. `planned_step` is its step among those of the plan.
    #[inline(always)]
    pub fn measure(
        &self,
        (scenario, planned_step): (usize, usize),
        step: usize,
        request: &Request,
    ) {
        let (start, end) = (request.start.actual, request.end);
        let stalled = request.time() > FROZEN && {
            self.notice_a_freeze(end);
            self.thawed_at.get() > Some(start)
        };
        let window = &self.scenarios[scenario].window;
        let outside = window.borrow_mut().part_outside(planned_step, request);
        let mut recorder = self.recorder.borrow_mut();
        recorder.at(end).request(step, request, outside, stalled);
    }

    /// Keeps the failure of a step of the plan as a sample. Returns its cause.
    #[cold]
    pub fn sample(&self, step: usize, failure: Failure) -> String {
        if let Some((scenario, step)) = self.job.load.steps().nth(step) {
            let step = step.map_or(&scenario.name, |step| &step.name);
            self.keep_sample(failure.to_sample([&scenario.name, step]));
        }
        failure.cause
    }

    pub fn keep_sample(&self, sample: Sample) {
        if self.sampled.replace(self.sampled.get() + 1) < Sample::MOST {
            self.samples.borrow_mut().push(sample);
        }
    }

    /// All that has been measured since the last call.
    pub fn take(&self) -> Measurements {
        Measurements {
            seconds: self.recorder.borrow_mut().take(),
            samples: self.samples.take(),
            console: std::mem::take(&mut self.printed.borrow_mut().console),
            abort: self.abort.take(),
            ..Measurements::default()
        }
    }

    fn notice_a_freeze(&self, now: Instant) {
        match now - self.awake_at.get() > FROZEN {
            true => self.account(now),
            false => self.awake_at.update(|at| at.max(now)),
        }
    }

    /// Records the time up to `now` as worked or as paused. Call it before either could change.
    pub fn account(&self, now: Instant) {
        let mut awake_to = now;
        if now - self.awake_at.get() > FROZEN {
            awake_to = self.awake_at.get() + PULSE;
            self.thawed_at.set(Some(now));
        }
        self.awake_at.update(|at| at.max(now));
        (0..self.scenarios.len()).for_each(|one| self.account_for(one, awake_to, now));
        let from = self.accounted_to.get();
        let to = now.min(self.end.unwrap_or(now)).max(from);
        let worked_to = self.leased_until.get().min(awake_to).clamp(from, to);
        if self.has_work() {
            self.paused.update(|paused| paused + (to - worked_to));
        }
        self.accounted_to.set(to);
    }

    fn account_for(&self, number: usize, awake_to: Instant, now: Instant) {
        let scenario = &self.scenarios[number];
        let from = scenario.accounted_to.get().max(scenario.start);
        let to = awake_to
            .min(self.leased_until.get())
            .min(scenario.end.unwrap_or(now));
        (self.recorder.borrow_mut()).credit(number, scenario.active.get(), from, to);
        scenario.accounted_to.update(|at| at.max(now));
    }
}
