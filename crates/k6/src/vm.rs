//! One user's runtime, and the calls of k6's life cycle.

use std::cell::{Cell, OnceCell};
use std::future::poll_fn;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use rquickjs::context::intrinsic;
use rquickjs::{Context, Ctx, Function, Runtime, Value};
use testrig_load::{Meter, UserId};

use crate::coroutine::Coroutine;
use crate::exception::Thrown;
use crate::http::credentials::{Credentials, mask_for};
use crate::life_cycle::{self, Outcome};
use crate::quickjs::{Budgeted, StackLimit, js_lifetime};
use crate::recorder::Metric;
use crate::supervisor::{SCRIPT_STACK, Stop};
use crate::user::{Phase, State, User, held};
use crate::{Declared, Exception, IterationFacts, ScenarioFacts, Script, event_loop, modules};

/// The stack beyond JavaScript's limit, for the native function that is called last.
const NATIVE_STACK: usize = 512 << 10;

/// What k6 has of the language, apart from what `intrinsics` adds. It lacks `WeakRef`, `performance` and `atob`.
type Intrinsics = (
    intrinsic::Eval,
    intrinsic::RegExp,
    intrinsic::Json,
    intrinsic::Proxy,
    intrinsic::Promise,
);

type Task = Box<dyn FnOnce(&Ctx)>;

/// What a script's init code has exported and declared.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Inspection {
    /// The export `options`, or null.
    pub options: serde_json::Value,
    /// The names of the exported functions.
    pub functions: Vec<String>,
    /// k6's own metrics, and then the script's.
    pub metrics: Vec<Declared>,
    /// Whether it has loaded a module for WebSockets, events or gRPC.
    pub has_streams: bool,
}

/// One user of a script. Its futures need a tokio runtime with timers.
pub struct Vm {
    coroutine: Coroutine,
    user: Rc<User>,
    task: Rc<Cell<Option<Task>>>,
}

impl Vm {
    /// Runs the init code. The user for options, `setup`, `teardown` and `handleSummary` has the number 0.
    pub async fn start(script: &Arc<Script>, id: UserId, meter: &Meter) -> Result<Self, Exception> {
        let (user, task) = (Rc::new(User::new(script, id, meter)), Rc::default());
        let body = {
            let (user, task) = (user.clone(), Rc::clone(&task));
            move || _ = serve(&user, &task)
        };
        let suspender = user.supervisor.suspender.clone();
        let coroutine = Coroutine::new(SCRIPT_STACK + NATIVE_STACK, suspender, body).map_err(|error| {
            let message = format!("there is no room for another user's stack ({error}); raise vm.max_map_count, or add agents");
            Exception::new(&user, "out of memory", &message, "")
        })?;
        let mut vm = Self {
            coroutine,
            user,
            task,
        };
        vm.call(Phase::Init, meter, life_cycle::init).await?;
        Ok(vm)
    }

    pub async fn inspect(&mut self) -> Result<Inspection, Exception> {
        let meter = self.user.recorder().meter.clone();
        self.call(Phase::Init, &meter, life_cycle::inspect).await
    }

    /// Calls the scenario's function. `data` is what `setup` has returned, and each user parses it once.
    ///
    /// An iteration that never waits is ready at the first poll, so the caller must let other tasks run.
    pub async fn iterate(
        &mut self,
        scenario: &Arc<ScenarioFacts>,
        iteration: IterationFacts,
        data: Option<&Arc<str>>,
        meter: &Meter,
    ) -> Result<(), Exception> {
        let (scenario, data) = (scenario.clone(), data.cloned());
        let ended = self.call(Phase::Iteration, meter, move |ctx, user| {
            life_cycle::iterate(ctx, user, scenario, iteration, data)
        });
        let ended = ended.await;
        let user = &self.user;
        if !ended.as_ref().is_err_and(|exception| exception.is_abort) {
            let (time, tags) = (user.call_started.get().elapsed(), user.tags.borrow());
            user.emit(Metric::ITERATIONS, 1.0, &tags);
            user.emit(Metric::ITERATION_DURATION, time.as_secs_f64() * 1e3, &tags);
            user.script.counts.completed.fetch_add(1, Relaxed);
        }
        ended
    }

    /// Calls `setup` if the script has one, and gives what it returns for [`Script::receive_setup`].
    pub async fn setup(&mut self, meter: &Meter) -> Result<Option<String>, Exception> {
        let json = self.call(Phase::Setup, meter, life_cycle::setup).await?;
        Ok(json.map(|json| {
            let credentials = Credentials::of(&self.user).within(&json);
            Vec::from_iter([json].into_iter().chain(credentials)).join("\n")
        }))
    }

    /// Calls `teardown` if the script has one.
    pub async fn teardown(&mut self, data: Option<&str>, meter: &Meter) -> Result<(), Exception> {
        let data = data.map(str::to_owned);
        (self.call(Phase::Teardown, meter, |ctx, user| {
            life_cycle::teardown(ctx, user, data)
        }))
        .await
    }

    /// Calls `handleSummary` with JSON, and gives its files. Two of them may be `stdout` and `stderr`.
    pub async fn summary(
        &mut self,
        data: &str,
        meter: &Meter,
    ) -> Result<Vec<(String, Vec<u8>)>, Exception> {
        let data = data.to_owned();
        let call = self.call(Phase::Summary, meter, |ctx, user| {
            life_cycle::summary(ctx, user, data)
        });
        let (mut files, user) = (call.await?, &self.user);
        for (_, bytes) in &mut files {
            if let Ok(text) = str::from_utf8(bytes) {
                let mask = mask_for(user, text, &user.script.console_mask);
                *bytes = mask.applied(text).into_bytes();
            }
        }
        Ok(files)
    }

    /// Ends the call whose future was dropped, if there is one. The user can be called again.
    pub fn interrupt(&mut self) {
        self.coroutine.cancel();
    }

    /// Whether the user has run out of memory, or met a bug of testrig. Its memory has then been freed,
    /// and every further call fails, so start a new one.
    pub fn is_spent(&self) -> bool {
        self.coroutine.has_returned()
    }

    #[cfg(test)]
    pub(crate) fn memory(&self) -> usize {
        self.user.supervisor.memory.used()
    }

    /// Lets a test give the script native functions of its own.
    #[cfg(test)]
    pub(crate) async fn run_native(
        &mut self,
        work: fn(&Ctx) -> rquickjs::Result<()>,
    ) -> Result<(), Exception> {
        let meter = self.user.recorder().meter.clone();
        (self.call(Phase::Init, &meter, move |ctx, _| {
            work(ctx).map_err(|error| Thrown::caught(ctx, error))
        }))
        .await
    }

    async fn call<T: 'static>(
        &mut self,
        phase: Phase,
        meter: &Meter,
        work: impl for<'js> FnOnce(&Ctx<'js>, &User) -> Outcome<'js, T> + 'static,
    ) -> Result<T, Exception> {
        self.interrupt();
        self.user.use_meter(meter);
        self.user.phase.set(phase);
        let result = Rc::new(Cell::new(None));
        let (user, filled) = (self.user.clone(), result.clone());
        let task = move |ctx: &Ctx| filled.set(Some(supervise(ctx, &user, work)));
        self.task.set(Some(Box::new(task)));
        poll_fn(|context| self.coroutine.poll(context)).await;
        result.take().unwrap_or_else(|| {
            let stop = self.user.supervisor.take_stop();
            let stop = stop.unwrap_or_else(|| Stop::Panic("a spent user was called".to_owned()));
            Err(Exception::of(&self.user, None, Some(&stop)))
        })
    }
}

/// The body of the coroutine. QuickJS measures its stack from where the runtime is made.
fn serve(user: &Rc<User>, task: &Cell<Option<Task>>) -> rquickjs::Result<()> {
    let supervisor = &user.supervisor;
    let runtime = Runtime::new_with_alloc(Budgeted(supervisor.clone()))?;
    runtime.set_max_stack_size(SCRIPT_STACK);
    runtime.set_loader(modules::Imports, modules::Imports);
    runtime.set_host_promise_rejection_tracker(Some(Box::new(event_loop::track_rejection)));
    let pacing = supervisor.clone();
    runtime.set_interrupt_handler(Some(Box::new(move || pacing.should_interrupt())));
    let context = Context::custom::<Intrinsics>(&runtime)?;
    supervisor.stack.get_or_init(|| StackLimit::of(&context));
    context.with(|ctx| {
        ctx.store_userdata(user.clone())?;
        let mut next_collection = 0;
        while let Some(task) = task.take() {
            supervisor.contain_panic(|| task(&ctx));
            if supervisor.is_spent() {
                break;
            }
            // QuickJS knows nothing of the bodies that its cycles hold, and lets its heap grow by half.
            if supervisor.memory.used() > next_collection {
                ctx.run_gc();
                next_collection = supervisor.memory.used() / 4 * 5;
            }
            if !supervisor.suspender.idle() {
                break;
            }
        }
        user.drop_states();
        Ok(())
    })
}

/// Runs one call under the limits, and leaves the runtime ready for the next.
fn supervise<'js, T>(
    ctx: &Ctx<'js>,
    user: &User,
    work: impl FnOnce(&Ctx<'js>, &User) -> Outcome<'js, T>,
) -> Result<T, Exception> {
    let (supervisor, limits, now) = (
        &user.supervisor,
        &user.script.settings.limits,
        Instant::now(),
    );
    user.call_started.set(now);
    supervisor.start_call(
        now,
        match user.phase.get() {
            Phase::Iteration => limits.iteration_cpu,
            _ => limits.other_cpu,
        },
    );
    let is_init = user.phase.get() == Phase::Init;
    if !is_init {
        user.tell_states(State::call_started);
    }
    let result = match supervisor.contain_panic(|| (work(ctx, user), resume_caught_panic(ctx)).0) {
        Some(Ok(output)) if !supervisor.is_stopping() => Ok(output),
        failed => Err(recover(ctx, user, failed.and_then(Result::err))),
    };
    if !is_init {
        user.tell_states(State::call_ended);
    }
    result
}

#[derive(Default)]
struct Thrower<'js>(OnceCell<Option<Function<'js>>>);

js_lifetime!(Thrower<'js>);

/// rquickjs turns a native function's panic into an exception, which a script may catch. It resumes the
/// panic when a call next fails, so this makes one fail.
fn resume_caught_panic<'js>(ctx: &Ctx<'js>) {
    let throw = |ctx: Ctx<'js>| Err::<(), _>(ctx.throw(Value::new_null(ctx.clone())));
    let thrower = held::<Thrower>(ctx);
    if let Some(thrower) = thrower
        .0
        .get_or_init(|| Function::new(ctx.clone(), throw).ok())
    {
        _ = thrower.call::<_, ()>(());
        ctx.catch();
    }
}

#[cold]
fn recover<'js>(ctx: &Ctx<'js>, user: &User, thrown: Option<Thrown<'js>>) -> Exception {
    let stop = event_loop::discard(ctx, user);
    if stop == Some(Stop::Interrupted) && user.phase.get() == Phase::Iteration {
        user.script.counts.interrupted.fetch_add(1, Relaxed);
    }
    let exception = Exception::of(user, thrown.as_ref(), stop.as_ref());
    // Reading the error can run the script's getters.
    event_loop::discard(ctx, user);
    exception
}
