//! The users of one thread, and the loop that keeps their number right.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use testrig_http::Record;
use testrig_os::clock::Alarm;
use testrig_plan::Shape;
use testrig_protocol::measures::{Readings, Sample};
use testrig_protocol::tally::Outcome;
use tokio::sync::{Notify, mpsc, oneshot};
use tokio::task::{JoinSet, spawn_local};
use tokio::time::{MissedTickBehavior, interval, sleep_until};

use crate::job::Job;
use crate::recorder::Recorder;
use crate::user::User;
use crate::window::Window;
use crate::{arrivals, watch};

/// A thread accounts for its time at least this often.
const PULSE: Duration = Duration::from_millis(250);
/// A thread that has not for this long was not running, as in a paused virtual machine.
const FROZEN: Duration = Duration::from_secs(1);
/// Of the request in a sample, and of its response.
const LONGEST_TEXT: usize = 1500;

pub(crate) enum Command {
    Steer(Duty),
    Collect(oneshot::Sender<Harvest>),
}

/// One thread's part of a steering.
#[derive(Clone)]
pub(crate) struct Duty {
    pub origin: Instant,
    pub since: Instant,
    pub leased_until: Instant,
    pub give_up_at: Option<Instant>,
    /// In a load of users, those of each scenario.
    pub mix: Vec<u32>,
    /// The rest is for a load at a rate.
    pub shape: Arc<Shape>,
    pub part: f64,
    pub phase: f64,
    pub most_users: u32,
}

pub(crate) struct Harvest {
    pub seconds: Readings,
    pub samples: Vec<Sample>,
    pub users: u32,
    pub peak_users: u32,
    pub paused: Duration,
    pub last_request: Duration,
    pub finished: bool,
}

/// What the users of a thread share.
pub(crate) struct Crew {
    pub job: Arc<Job>,
    pub recorder: RefCell<Recorder>,
    pub origin: Instant,
    /// Of a timed load.
    pub end: Option<Instant>,
    duty: RefCell<Rc<Duty>>,
    /// Each user looks at this itself, so not one request slips out of a process that was frozen
    /// past its lease.
    pub leased_until: Cell<Instant>,
    pub give_up_at: Cell<Option<Instant>>,
    /// Wakes users who wait for a lease or for a grant.
    pub resume: Notify,
    /// Wakes users who think.
    pub retire: Notify,
    /// For each scenario, the users at work and how many are wanted.
    users: Vec<[Cell<u32>; 2]>,
    active: Cell<u32>,
    peak: Cell<u32>,
    sampled: RefCell<BTreeSet<(usize, Outcome)>>,
    /// Those that are not reported yet.
    samples: RefCell<Vec<Sample>>,
    accounted_to: Cell<Instant>,
    awake_at: Cell<Instant>,
    thawed_at: Cell<Option<Instant>>,
    paused: Cell<Duration>,
}

impl Crew {
    fn new(job: Arc<Job>, duty: &Duty) -> Self {
        let load = &job.journeys.load;
        Self {
            recorder: Recorder::new(
                duty.origin,
                Window::new(load, duty.origin),
                load.scenarios.len(),
                load.steps().count(),
            )
            .into(),
            origin: duty.origin,
            end: load.duration().map(|duration| duty.origin + duration),
            duty: Rc::new(duty.clone()).into(),
            leased_until: Cell::new(duty.since),
            give_up_at: Cell::new(None),
            resume: Notify::new(),
            retire: Notify::new(),
            users: vec![Default::default(); load.scenarios.len()],
            active: Cell::new(0),
            peak: Cell::new(0),
            sampled: RefCell::default(),
            samples: RefCell::default(),
            accounted_to: Cell::new(duty.since),
            awake_at: Cell::new(duty.since),
            thawed_at: Cell::new(None),
            paused: Cell::new(Duration::ZERO),
            job,
        }
    }

    pub fn duty(&self) -> Rc<Duty> {
        self.duty.borrow().clone()
    }

    pub fn has_work(&self) -> bool {
        let duty = self.duty.borrow();
        self.give_up_at.get().is_none()
            && (duty.part > 0.0 || duty.mix.iter().any(|&users| users > 0))
    }

    #[inline]
    pub fn is_over(&self, now: Instant) -> bool {
        self.end.is_some_and(|end| now >= end)
    }

    #[inline]
    pub fn has_surplus(&self, scenario: usize) -> bool {
        let [active, wanted] = &self.users[scenario];
        active.get() > wanted.get()
    }

    /// Notes that a user has come or gone.
    pub fn count(&self, scenario: usize, by: i32, now: Instant) {
        self.account(now);
        for count in [&self.active, &self.users[scenario][0]] {
            count.update(|count| count.saturating_add_signed(by));
        }
        self.peak.update(|peak| peak.max(self.active.get()));
        if self.active.get() == 0 && self.give_up_at.get().is_some() {
            self.job.attention.notify_one();
        }
    }

    #[inline]
    pub fn record(&self, step: usize, record: Record<'_>) {
        let (start, end) = (record.exchange.start.actual, record.exchange.end);
        let stalled = end - start > FROZEN && {
            self.account(end);
            self.thawed_at.get() > Some(start)
        };
        self.recorder
            .borrow_mut()
            .record(step, &record.exchange)
            .stalled += u64::from(stalled);
        if record.exchange.outcome.is_failure() {
            self.sample(step, record);
        }
    }

    fn sample(&self, number: usize, mut record: Record<'_>) {
        let (mut kinds, mut samples) = (self.sampled.borrow_mut(), self.samples.borrow_mut());
        let (journeys, outcome) = (&self.job.journeys, record.exchange.outcome);
        if kinds.len() < Sample::MOST
            && kinds.insert((number, outcome))
            && let Some((scenario, step)) = journeys.load.steps().nth(number)
        {
            let [request, response] = record.texts(&journeys.mask, LONGEST_TEXT);
            samples.push(Sample {
                scenario: scenario.name.clone(),
                step: step.map_or(&scenario.name, |step| &step.name).clone(),
                cause: outcome.cause(step),
                detail: record.detail(step),
                request,
                response,
            });
        }
    }

    /// Books the time up to `now` as worked or as paused. Call it before either could change.
    fn account(&self, now: Instant) {
        let from = self.accounted_to.get();
        let to = now.min(self.end.unwrap_or(now)).max(from);
        let mut awake_to = to;
        if now - self.awake_at.get() > FROZEN {
            awake_to = from + PULSE;
            self.thawed_at.set(Some(now));
        }
        self.awake_at.update(|at| at.max(now));
        let worked_to = self.leased_until.get().min(awake_to).clamp(from, to);
        self.recorder
            .borrow_mut()
            .credit(self.active.get(), from, worked_to);
        if to > worked_to && self.has_work() {
            self.paused.update(|paused| paused + (to - worked_to));
        }
        self.accounted_to.set(to);
    }

    fn steer(self: &Rc<Self>, duty: &Duty, give_up_at: Option<Instant>, users: &mut JoinSet<()>) {
        self.account(duty.since);
        self.duty.replace(duty.clone().into());
        self.leased_until.set(duty.leased_until);
        self.give_up_at.set(give_up_at);
        for (scenario, [active, wanted]) in self.users.iter().enumerate() {
            wanted.set(
                duty.mix
                    .get(scenario)
                    .copied()
                    .filter(|_| give_up_at.is_none())
                    .unwrap_or(0),
            );
            while active.get() < wanted.get() {
                users.spawn_local(User::join(self.clone(), scenario, duty.since).work());
            }
        }
        self.resume.notify_waiters();
        let is_cut = self.job.journeys.load.arrivals.is_none()
            && (0..self.users.len()).any(|one| self.has_surplus(one));
        if is_cut || give_up_at.is_some() {
            self.retire.notify_waiters();
        }
    }

    fn harvest(&self, is_idle: bool) -> Harvest {
        self.account(Instant::now());
        let mut recorder = self.recorder.borrow_mut();
        if !recorder.last_request().is_zero() {
            testrig_os::process::crash_point("load");
        }
        Harvest {
            seconds: recorder.take(),
            samples: self.samples.take(),
            users: self.active.get(),
            peak_users: self.peak.get(),
            paused: self.paused.get(),
            last_request: recorder.last_request(),
            finished: is_idle && self.give_up_at.get().is_some() && self.active.get() == 0,
        }
    }
}

/// Runs a thread's users until its commands end, or a user panics.
pub(crate) async fn supervise(
    job: Arc<Job>,
    [beat, alarm]: [Alarm; 2],
    mut commands: mpsc::UnboundedReceiver<Command>,
) {
    let Some(Command::Steer(mut duty)) = commands.recv().await else {
        return;
    };
    let (crew, mut users) = (Rc::new(Crew::new(job, &duty)), JoinSet::new());
    spawn_local(watch::run(crew.clone(), beat));
    if let Some(arrivals) = crew.job.journeys.load.arrivals {
        users.spawn_local(arrivals::run(crew.clone(), arrivals.spacing, alarm));
    }
    let (mut steered, mut pulse) = (true, interval(PULSE));
    pulse.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        let now = Instant::now();
        let over = crew
            .end
            .filter(|&end| now >= end)
            .map(|end| end + crew.job.drain);
        let give_up_at = [crew.give_up_at.get(), duty.give_up_at, over]
            .into_iter()
            .flatten()
            .min();
        if std::mem::take(&mut steered) || give_up_at != crew.give_up_at.get() {
            if give_up_at.is_some() {
                crew.job.attention.notify_one();
            }
            crew.steer(&duty, give_up_at, &mut users);
        }
        let alarm = give_up_at
            .or(crew.end)
            .filter(|_| give_up_at.is_none() || !users.is_empty());
        tokio::select! {
            command = commands.recv() => match command {
                Some(Command::Steer(newer)) => (duty, steered) = (newer, true),
                Some(Command::Collect(reply)) => _ = reply.send(crew.harvest(users.is_empty())),
                None => return,
            },
            _ = pulse.tick() => {
                crew.account(Instant::now());
                // Iterations that wait for a row at the end must see when their time is up.
                if give_up_at.is_some() {
                    crew.resume.notify_waiters();
                }
            }
            Some(ended) = users.join_next() => {
                if ended.is_err() {
                    return;
                }
                if users.len() == crew.users.iter().map(|[_, wanted]| wanted.get() as usize).sum::<usize>() {
                    crew.job.attention.notify_one();
                }
            }
            () = sleep_until(alarm.unwrap_or(now).into()), if alarm.is_some() => {
                if give_up_at.is_some() {
                    users.shutdown().await;
                    crew.job.attention.notify_one();
                }
            }
        }
    }
}
