//! The state of one user, as native functions see it.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use rquickjs::{Ctx, JsLifetime, Result};
use testrig_load::{Level, Meter, UserId};

use crate::http::credentials::mask_for;
use crate::quickjs::js_lifetime;
use crate::recorder::{Metric, Recorder};
use crate::supervisor::Supervisor;
use crate::tags::Tags;
use crate::values::throw;
use crate::{IterationFacts, ScenarioFacts, Script};

/// The part of k6's life cycle that a user is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Init,
    Setup,
    Iteration,
    Teardown,
    Summary,
}

/// What a module keeps for each user. It holds no JavaScript value; see [`held`] for those.
pub trait State: Any {
    /// An iteration, `setup`, `teardown` or `handleSummary` is about to begin.
    fn call_started(&self, _user: &User) {}

    /// That call has ended, in whatever way, and its unfinished futures have been dropped.
    fn call_ended(&self, _user: &User) {}
}

/// The iteration that a user is in, or was in last.
pub struct Iteration {
    pub scenario: Arc<ScenarioFacts>,
    pub facts: IterationFacts,
    /// How many iterations the user has begun before this one.
    pub of_user: u64,
    /// How many of those were in this scenario.
    pub of_user_in_scenario: u64,
}

pub struct User {
    pub script: Arc<Script>,
    pub id: UserId,
    /// The user's number on this worker, from 1. It is 0 where `id.number` is.
    pub number_on_worker: u64,
    pub supervisor: Rc<Supervisor>,
    pub phase: Cell<Phase>,
    pub call_started: Cell<Instant>,
    pub iteration: RefCell<Option<Iteration>>,
    /// The tags of the options, the scenario and the group, and those of `exec.vu.tags`.
    pub tags: RefCell<Tags>,
    /// The path of the current group. It is kept even if the tag `group` is turned off.
    group: RefCell<Rc<str>>,
    recorder: RefCell<Rc<Recorder>>,
    is_muted: Cell<bool>,
    states: RefCell<Vec<Rc<dyn State>>>,
}

js_lifetime!(User);

impl User {
    pub fn new(script: &Arc<Script>, id: UserId, meter: &Meter) -> Self {
        Self {
            script: script.clone(),
            id,
            number_on_worker: match id.number {
                0 => 0,
                _ => script.counts.users.fetch_add(1, Relaxed) + 1,
            },
            supervisor: Rc::new(Supervisor::new(script)),
            phase: Cell::new(Phase::Init),
            call_started: Cell::new(Instant::now()),
            iteration: RefCell::default(),
            tags: RefCell::default(),
            group: RefCell::default(),
            recorder: RefCell::new(Rc::new(Recorder::new(script, meter))),
            is_muted: Cell::new(false),
            states: RefCell::default(),
        }
    }

    pub fn use_meter(&self, meter: &Meter) {
        let mut recorder = self.recorder.borrow_mut();
        match Rc::get_mut(&mut recorder) {
            Some(own) if own.meter.thread_key() == meter.thread_key() => own.meter = meter.clone(),
            _ => *recorder = Rc::new(Recorder::new(&self.script, meter)),
        }
    }

    /// The recorder of the current call, which also has its meter.
    pub fn recorder(&self) -> Rc<Recorder> {
        self.recorder.borrow().clone()
    }

    pub fn tags(&self) -> Tags {
        self.tags.borrow().clone()
    }

    /// Begins again with the tags of the options, and of a scenario.
    pub fn reset_tags(&self, scenario: Option<&ScenarioFacts>, group: &str) {
        let (settings, mut tags) = (&self.script.settings, Tags::default());
        for (name, value) in (settings.tags.iter()).chain(scenario.iter().flat_map(|one| &one.tags))
        {
            tags.set(name, &**value);
        }
        if let Some(scenario) = scenario.filter(|_| settings.has_system_tag("scenario")) {
            tags.set("scenario", &*scenario.name);
        }
        self.tags.replace(tags);
        self.set_group(group.into());
    }

    pub fn group(&self) -> Rc<str> {
        self.group.borrow().clone()
    }

    pub fn set_group(&self, path: Rc<str>) {
        if self.script.settings.has_system_tag("group") {
            self.tags.borrow_mut().set("group", path.clone());
        }
        self.group.replace(path);
    }

    /// Records a sample, unless the user is muted.
    pub fn emit(&self, metric: Metric, value: f64, tags: &Tags) {
        if !self.is_muted() {
            self.recorder.borrow().emit(metric, value, tags, &[]);
        }
    }

    /// Prints a line on the console, with its secrets masked.
    pub fn log(&self, level: Level, line: &str) {
        if !self.is_muted() {
            let masked = || mask_for(self, line, &self.script.console_mask).applied(line);
            self.recorder().meter.log(level, masked);
        }
    }

    /// Runs a script's function to see what it returns. It records and prints nothing, and cannot wait.
    pub fn muted<T>(&self, work: impl FnOnce() -> T) -> T {
        let before = self.is_muted.replace(true);
        let result = work();
        self.is_muted.set(before);
        result
    }

    /// A call that is ending is muted too.
    pub fn is_muted(&self) -> bool {
        self.is_muted.get() || self.supervisor.is_stopping()
    }

    /// Throws in init code. `action` begins the message, as "Using check()" does.
    pub fn refuse_in_init(&self, ctx: &Ctx, action: &str) -> Result<()> {
        match self.phase.get() {
            Phase::Init => Err(throw(
                ctx,
                format!("{action} in the init context is not supported"),
            )),
            _ => Ok(()),
        }
    }

    /// Throws outside of init code.
    pub fn require_init(&self, ctx: &Ctx, message: &str) -> Result<()> {
        match self.phase.get() {
            Phase::Init => Ok(()),
            _ => Err(throw(ctx, message)),
        }
    }

    /// The state of a type, which `make` makes when it is first asked for.
    pub fn state<T: State>(&self, make: impl FnOnce() -> T) -> Rc<T> {
        self.existing_state().unwrap_or_else(|| {
            let state = Rc::new(make());
            self.states.borrow_mut().push(state.clone());
            state
        })
    }

    pub fn existing_state<T: State>(&self) -> Option<Rc<T>> {
        let states = self.states.borrow();
        let state = states.iter().find(|one| (&***one as &dyn Any).is::<T>())?;
        (state.clone() as Rc<dyn Any>).downcast().ok()
    }

    /// Calls a hook of each state.
    pub fn tell_states(&self, hook: fn(&dyn State, &Self)) {
        let state = |index: usize| self.states.borrow().get(index).cloned();
        (0..).map_while(state).for_each(|state| hook(&*state, self));
    }

    pub fn drop_states(&self) {
        drop(self.states.take());
    }
}

pub fn user(ctx: &Ctx) -> Rc<User> {
    existing_held(ctx).expect("a runtime is given its user before any code runs")
}

/// The user's state of a type that holds JavaScript values. The type needs `js_lifetime!`.
pub fn held<'js, T>(ctx: &Ctx<'js>) -> Rc<T>
where
    T: Default + JsLifetime<'js>,
    T::Changed<'static>: Any,
{
    existing_held(ctx).unwrap_or_else(|| {
        let state = Rc::<T>::default();
        let stored = ctx.store_userdata(state.clone());
        assert!(
            stored.is_ok(),
            "no guard of the user data outlives a statement"
        );
        state
    })
}

pub fn existing_held<'js, T>(ctx: &Ctx<'js>) -> Option<Rc<T>>
where
    T: JsLifetime<'js>,
    T::Changed<'static>: Any,
{
    ctx.userdata::<Rc<T>>().map(|state| Rc::clone(&state))
}
