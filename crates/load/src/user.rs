//! The loops of users. They are compiled for each workload, so only the start of a user or of an
//! iteration at a rate goes through a trait object.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::num::NonZeroU64;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use tokio::task::JoinSet;

use crate::driver::Driver;
use crate::meter::Meter;
use crate::request::{Ending, Start};
use crate::workload::{UserId, Workload};

/// Users who think begin within this time, so that they do not march in step.
const LONGEST_STAGGER: Duration = Duration::from_secs(1);
/// An iteration that sent nothing is followed by this pause, or a dead target would be hammered.
const AFTER_NOTHING: Duration = Duration::from_millis(10);

type Boxed<'a, T> = Pin<Box<dyn Future<Output = T> + 'a>>;
/// The users of one thread that no scenario has just now, by their numbers.
type Spares = Rc<RefCell<BTreeMap<u64, Box<dyn Any>>>>;
type MakeRunner = Box<dyn Fn(Spares) -> Rc<dyn Runner> + Send + Sync>;

/// The workloads of a load, and what their users need of a machine.
#[derive(Default)]
pub struct Workloads {
    scenarios: Vec<MakeRunner>,
    pub descriptors_per_user: u64,
    pub mappings_per_user: u64,
    /// How many addresses the server with the fewest has. Each has its own range of local ports.
    pub server_addresses: usize,
    /// Users take these addresses in turn.
    pub sources: Vec<Ipv4Addr>,
}

impl Workloads {
    /// Adds the workload of the next scenario.
    pub fn push<W: Workload>(&mut self, workload: W) {
        let workload = Arc::new(workload);
        self.scenarios.push(Box::new(move |spares| {
            Rc::new(Users {
                workload: workload.clone(),
                idle: RefCell::default(),
                spares,
            })
        }));
    }

    /// Takes a new user through one iteration of a scenario, on a meter without an engine.
    pub async fn iterate_once(&self, scenario: usize, id: UserId, meter: &Meter) -> Ending {
        let mut driver = Driver::new(meter.0.thread.clone(), 0, Instant::now());
        driver.meter = Some(meter.clone());
        self.scenarios[scenario](Spares::default())
            .iterate_once(id, driver)
            .await
    }

    pub(crate) fn runners(&self) -> Rc<[Rc<dyn Runner>]> {
        let spares = Spares::default();
        self.scenarios
            .iter()
            .map(|make| make(spares.clone()))
            .collect()
    }
}

/// The users of one schedule at a rate, on one thread.
#[derive(Default)]
pub(crate) struct Pool {
    /// The number of users, with the idle ones.
    pub users: Cell<u32>,
    /// Iterations that are handed out, and have not begun.
    pub queued: Cell<u32>,
}

/// One scenario on one thread.
pub(crate) trait Runner {
    /// Starts a user that repeats the scenario until the thread has too many.
    fn start_user(self: Rc<Self>, driver: Driver, tasks: &mut JoinSet<()>);

    /// Starts an iteration that was `due`, on an idle user or else a new one.
    fn start_iteration(
        self: Rc<Self>,
        driver: Driver,
        due: Instant,
        pool: Rc<Pool>,
        tasks: &mut JoinSet<()>,
    );

    fn prepare_spare<'a>(&'a self, id: UserId, meter: &'a Meter) -> Boxed<'a, ()>;

    fn iterate_once(&self, id: UserId, driver: Driver) -> Boxed<'_, Ending>;

    fn has_idle_user(&self) -> bool;

    /// Ends an idle user, and returns whether there was one.
    fn end_idle_user(&self) -> bool;
}

struct Users<W: Workload> {
    workload: Arc<W>,
    /// The latest to return is used first, while its connections are warm.
    idle: RefCell<Vec<W::User>>,
    spares: Spares,
}

impl<W: Workload> Runner for Users<W> {
    fn start_user(self: Rc<Self>, driver: Driver, tasks: &mut JoinSet<()>) {
        match driver.state().rules.and_then(|rules| rules.per_user) {
            Some(count) => tasks.spawn_local(self.repeat_so_often(count, driver)),
            None => tasks.spawn_local(self.repeat(driver)),
        };
    }

    fn start_iteration(
        self: Rc<Self>,
        driver: Driver,
        due: Instant,
        pool: Rc<Pool>,
        tasks: &mut JoinSet<()>,
    ) {
        let user = self.idle.borrow_mut().pop();
        pool.users.update(|users| users + u32::from(user.is_none()));
        pool.queued.update(|queued| queued + 1);
        tasks.spawn_local(self.serve(driver, user, due, pool));
    }

    fn prepare_spare<'a>(&'a self, id: UserId, meter: &'a Meter) -> Boxed<'a, ()> {
        Box::pin(async move {
            let mut user = self.workload.user(id);
            self.workload.prepare(&mut user, meter).await;
            self.retire(user);
        })
    }

    fn iterate_once(&self, id: UserId, mut driver: Driver) -> Boxed<'_, Ending> {
        Box::pin(async move {
            let mut user = self.workload.user(id);
            self.workload
                .iterate(&mut user, 0, &mut driver)
                .await
                .ending
        })
    }

    fn has_idle_user(&self) -> bool {
        !self.idle.borrow().is_empty()
    }

    fn end_idle_user(&self) -> bool {
        let user = self.idle.borrow_mut().pop();
        user.map(|user| self.retire(user)).is_some()
    }
}

impl<W: Workload> Users<W> {
    async fn repeat(self: Rc<Self>, mut driver: Driver) {
        let Some(mut user) = Box::pin(self.enrol(&driver)).await else {
            return;
        };
        let (pace, mut rest_until) = pace_and_start(&driver);
        loop {
            if let Some(until) = rest_until {
                Box::pin(driver.rest(until, |user| user.state().has_surplus())).await;
            }
            let Some((now, row)) = driver.await_turn().await else {
                return self.retire(user);
            };
            driver.begin_iteration(Start::at(now));
            let iteration = self.workload.iterate(&mut user, row, &mut driver).await;
            driver.end_iteration(iteration.ending);
            let least = if driver.has_sent {
                Duration::ZERO
            } else {
                AFTER_NOTHING
            };
            let think = iteration.think.max(least);
            rest_until = (!think.is_zero() || !pace.is_zero())
                .then(|| (driver.latest + think).max(now + pace));
        }
    }

    /// A user takes one turn from the budget for all of its iterations, and is not dismissed during them.
    async fn repeat_so_often(self: Rc<Self>, count: NonZeroU64, mut driver: Driver) {
        let Some(mut user) = self.enrol(&driver).await else {
            return;
        };
        if let Some((_, turn)) = driver.await_turn().await {
            for row in turn * count.get()..(turn + 1) * count.get() {
                let now = Instant::now();
                // An agent that leaves a run has the time for all of them. A run that is stopped has not.
                let is_stopped = driver
                    .thread
                    .give_up_at
                    .get()
                    .is_some_and(|at| !driver.state().is_over(at));
                if is_stopped
                    || driver.state().is_over(now)
                    || driver.thread.job.is_aborted.load(Relaxed)
                {
                    break;
                }
                driver.begin_iteration(Start::at(now));
                let iteration = self.workload.iterate(&mut user, row, &mut driver).await;
                driver.end_iteration(iteration.ending);
            }
        }
        // A user that left now would be replaced.
        while !driver.state().has_surplus() {
            driver.thread.retire.notified().await;
        }
        self.retire(user);
    }

    async fn serve(
        self: Rc<Self>,
        mut driver: Driver,
        mut user: Option<W::User>,
        due: Instant,
        pool: Rc<Pool>,
    ) {
        pool.queued.update(|queued| queued - 1);
        driver.first = Some(Start::at(due));
        if user.is_none() {
            user = Box::pin(self.enrol(&driver)).await;
        }
        if let Some(user) = &mut user
            && let Some((now, row)) = driver.await_turn().await
        {
            driver
                .thread
                .recorder
                .borrow_mut()
                .at(now)
                .lateness(now - due);
            W::change_task(user);
            driver.begin_iteration(Start {
                planned: due,
                actual: now,
            });
            let iteration = self.workload.iterate(user, row, &mut driver).await;
            driver.end_iteration(iteration.ending);
        } else {
            // The iteration waited in vain for the hub, so the load lacks it.
            let mut recorder = driver.thread.recorder.borrow_mut();
            recorder
                .at(Instant::now())
                .scenario(driver.scenario)
                .offered -= 1.0;
        }
        pool.users.update(|users| users - u32::from(user.is_none()));
        self.idle.borrow_mut().extend(user);
    }

    fn retire(&self, user: W::User) {
        if let Some(number) = W::number_as_a_spare(&user) {
            self.spares.borrow_mut().insert(number, Box::new(user));
        }
    }

    /// Waits for an id and, if the scenario takes one for each user, a row.
    async fn enrol(&self, driver: &Driver) -> Option<W::User> {
        let state = driver.state();
        // Until a scenario of a script starts, another one may have the user that it will take over.
        if state.rules.is_some() && Instant::now() < state.start {
            driver.rest(state.start, |_| state.has_surplus()).await;
        }
        while !driver.is_dismissed() {
            let spare = self.spares.borrow_mut().pop_first();
            if let Some(spare) = spare.and_then(|(_, user)| user.downcast().ok()) {
                return Some(*spare);
            }
            match driver.thread.job.take_user(driver.scenario) {
                Some(id) => return Some(self.workload.user(id)),
                None => driver.thread.resume.notified().await,
            }
        }
        None
    }
}

/// The least time between the starts of a user's iterations, and when its first is to start if not now.
fn pace_and_start(driver: &Driver) -> (Duration, Option<Instant>) {
    let (scenario, state) = (
        &driver.thread.job.load.scenarios[driver.scenario],
        driver.state(),
    );
    let pace = scenario.pace.map_or(Duration::ZERO, |pace| pace.get());
    let thinks = scenario
        .steps
        .iter()
        .map(|step| step.think)
        .chain([scenario.think]);
    let think = thinks
        .map(|think| *think.range().end())
        .max()
        .unwrap_or_default();
    let half = state
        .end
        .map_or(Duration::MAX, |end| (end - state.start) / 2);
    // Users with a pace would keep whatever step they began in, so they spread over all of it.
    let stagger = think.min(LONGEST_STAGGER).max(pace).min(half);
    let now = Instant::now();
    let start = now.max(state.start) + stagger.mul_f64(rand::random());
    (pace, (start > now).then_some(start))
}
