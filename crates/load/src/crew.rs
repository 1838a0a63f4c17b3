//! The users of one thread, and the loop that keeps their number right.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use testrig_http::Exchange;
use testrig_protocol::tally::Seconds;
use tokio::sync::{Notify, mpsc, oneshot};
use tokio::task::JoinSet;
use tokio::time::{MissedTickBehavior, interval, sleep_until};

use crate::engine::{Job, Steering};
use crate::recorder::Recorder;
use crate::user::User;

/// A thread accounts for its time at least this often.
const PULSE: Duration = Duration::from_millis(250);
/// A thread that has not for this long was not running, as in a paused virtual machine.
const FROZEN: Duration = Duration::from_secs(1);

pub(crate) enum Command {
    /// The share in it is this thread's own.
    Steer(Steering),
    Collect(oneshot::Sender<Harvest>),
}

pub(crate) struct Harvest {
    pub seconds: Seconds,
    pub users: u32,
    pub paused: Duration,
    pub last_request: Duration,
    pub finished: bool,
}

/// What the users of a thread share.
pub(crate) struct Crew {
    pub job: Arc<Job>,
    recorder: RefCell<Recorder>,
    pub active: Cell<u32>,
    wanted: Cell<u32>,
    /// No request starts from then on: the lease or the load has ended. Each user looks at this
    /// itself, so not one request slips out of a process that was frozen past its lease.
    pub open_until: Cell<Instant>,
    /// Wakes users who wait for a lease or for iterations.
    pub resume: Notify,
    /// Wakes users who think.
    pub retire: Notify,
    /// The end of a timed load.
    end: Option<Instant>,
    accounted_to: Cell<Instant>,
    awake_at: Cell<Instant>,
    thawed_at: Cell<Option<Instant>>,
    paused: Cell<Duration>,
}

impl Crew {
    fn new(job: Arc<Job>, steering: &Steering) -> Self {
        Self {
            recorder: RefCell::new(Recorder::new(steering.origin)),
            active: Cell::new(0),
            wanted: Cell::new(0),
            open_until: Cell::new(steering.since),
            resume: Notify::new(),
            retire: Notify::new(),
            end: job.duration.map(|duration| steering.origin + duration),
            accounted_to: Cell::new(steering.since),
            awake_at: Cell::new(steering.since),
            thawed_at: Cell::new(None),
            paused: Cell::new(Duration::ZERO),
            job,
        }
    }

    #[inline]
    pub fn has_surplus(&self) -> bool {
        self.active.get() > self.wanted.get()
    }

    #[inline]
    pub fn record(&self, exchange: Exchange, start: Instant, end: Instant) {
        let stalled = end - start > FROZEN && {
            self.account(end);
            self.thawed_at.get() > Some(start)
        };
        self.recorder
            .borrow_mut()
            .record(exchange, start, end)
            .stalled += u64::from(stalled);
    }

    /// Books the time up to `now` as worked or as paused. Call it before either could change.
    pub fn account(&self, now: Instant) {
        let from = self.accounted_to.get();
        let to = now.min(self.end.unwrap_or(now)).max(from);
        let mut awake_to = to;
        if now - self.awake_at.get() > FROZEN {
            awake_to = from + PULSE;
            self.thawed_at.set(Some(now));
        }
        self.awake_at.update(|at| at.max(now));
        let worked_to = self.open_until.get().min(awake_to).clamp(from, to);
        self.recorder
            .borrow_mut()
            .credit(self.active.get(), from, worked_to);
        if self.wanted.get() > 0 {
            self.paused.update(|paused| paused + (to - worked_to));
        }
        self.accounted_to.set(to);
    }

    fn steer(self: &Rc<Self>, steering: &Steering, users: &mut JoinSet<()>) {
        self.account(steering.since);
        let lease = steering.leased_until;
        self.open_until.set(lease.min(self.end.unwrap_or(lease)));
        self.wanted.set(steering.share.users);
        while self.active.get() < self.wanted.get() {
            users.spawn_local(User::join(self.clone()).work());
        }
        self.resume.notify_waiters();
        if self.has_surplus() {
            self.retire.notify_waiters();
        }
    }

    fn harvest(&self, finishing: bool) -> Harvest {
        self.account(Instant::now());
        let mut recorder = self.recorder.borrow_mut();
        Harvest {
            seconds: recorder.take(),
            users: self.active.get(),
            paused: self.paused.get(),
            last_request: recorder.last_request(),
            finished: finishing && self.active.get() == 0,
        }
    }
}

/// Runs a thread's users until its commands end, or a user panics.
pub(crate) async fn supervise(job: Arc<Job>, mut commands: mpsc::UnboundedReceiver<Command>) {
    let Some(Command::Steer(mut steering)) = commands.recv().await else {
        return;
    };
    let crew = Rc::new(Crew::new(job, &steering));
    let mut users = JoinSet::new();
    let mut give_up_at: Option<Instant> = None;
    let mut steered = true;
    let mut pulse = interval(PULSE);
    pulse.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        let now = Instant::now();
        let over = crew
            .end
            .filter(|&end| now >= end)
            .map(|end| end + crew.job.drain);
        let earliest = [give_up_at, steering.give_up_at, over]
            .into_iter()
            .flatten()
            .min();
        if steered || earliest != give_up_at {
            give_up_at = earliest;
            if give_up_at.is_some() {
                steering.share.users = 0;
                crew.job.attention.notify_one();
            }
            crew.steer(&steering, &mut users);
            steered = false;
        }
        let alarm = give_up_at
            .or(crew.end)
            .filter(|_| give_up_at.is_none() || !users.is_empty());
        tokio::select! {
            command = commands.recv() => match command {
                Some(Command::Steer(newer)) => (steering, steered) = (newer, true),
                Some(Command::Collect(reply)) => _ = reply.send(crew.harvest(give_up_at.is_some())),
                None => return,
            },
            _ = pulse.tick() => crew.account(Instant::now()),
            Some(ended) = users.join_next() => {
                if ended.is_err() {
                    return;
                }
                if users.len() == crew.wanted.get() as usize {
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
