//! One load thread: the loop that keeps the number of its users right.

use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use testrig_os::clock::Alarm;
use testrig_os::limits;
use tokio::runtime::Builder;
use tokio::sync::{mpsc, oneshot};
use tokio::task::{JoinSet, spawn_local, yield_now};
use tokio::time::{MissedTickBehavior, interval, sleep_until};

use crate::driver::Driver;
use crate::engine::Measurements;
use crate::job::Job;
use crate::meter::Meter;
use crate::streams::StreamMeter;
use crate::thread_state::{PULSE, ThreadOrder, ThreadState};
use crate::user::{Runner, Workloads};
use crate::{arrivals, batching, watch};

pub(crate) enum Command {
    /// Make so many spare users. This comes before any order, and the answer has what they printed.
    Prepare(u64, oneshot::Sender<Measurements>),
    Steer(ThreadOrder),
    Collect(oneshot::Sender<ThreadReport>),
}

pub(crate) struct ThreadReport {
    pub measured: Measurements,
    /// The users of each scenario that are at work.
    pub users: Vec<u32>,
    pub peak_users: u32,
    pub paused: Duration,
    pub last_request: Duration,
    pub finished: bool,
}

/// The thread ends when the sender is dropped, or a user panics.
pub(crate) async fn spawn(
    job: Arc<Job>,
    workloads: Arc<Workloads>,
) -> io::Result<mpsc::UnboundedSender<Command>> {
    let (sender, commands) = mpsc::unbounded_channel();
    let (started, start) = oneshot::channel();
    let rates = job.load.rate_schedules().count();
    let build = move || {
        let mut builder = Builder::new_current_thread();
        let runtime = (builder.enable_all().on_thread_park(batching::consider))
            .build_local(Default::default())?;
        let alarms = runtime.block_on(async {
            (0..=rates)
                .map(|_| Alarm::new())
                .collect::<io::Result<Vec<_>>>()
        })?;
        io::Result::Ok((runtime, alarms))
    };
    std::thread::Builder::new()
        .name("load".to_owned())
        .spawn(move || {
            limits::sharpen_timers();
            match build() {
                Ok((runtime, alarms)) => {
                    let _ = started.send(Ok(()));
                    runtime.block_on(supervise(job, workloads.runners(), alarms, commands));
                }
                Err(error) => _ = started.send(Err(error)),
            }
        })?;
    start.await.map_err(io::Error::other)??;
    Ok(sender)
}

async fn supervise(
    job: Arc<Job>,
    runners: Rc<[Rc<dyn Runner>]>,
    mut alarms: Vec<Alarm>,
    mut commands: mpsc::UnboundedReceiver<Command>,
) {
    let mut order = loop {
        match commands.recv().await {
            Some(Command::Steer(order)) => break order,
            Some(Command::Prepare(count, mut reply)) => {
                let meter = Meter::alone(&job.load.scenarios[0].name);
                let prepare = async {
                    for id in (0..count).map_while(|_| job.take_user(0)) {
                        runners[0].prepare_spare(id, &meter).await;
                        yield_now().await;
                    }
                };
                let is_done = tokio::select! {
                    () = prepare => true,
                    () = reply.closed() => false,
                };
                if is_done {
                    let _ = reply.send(meter.take());
                }
            }
            _ => return,
        }
    };
    let (state, mut tasks) = (Rc::new(ThreadState::new(job, &order)), JoinSet::new());
    StreamMeter::serve(&state);
    spawn_local(watch::run(state.clone(), alarms.remove(0)));
    for (schedule, alarm) in state.job.load.rate_schedules().zip(alarms) {
        tasks.spawn_local(arrivals::run(
            state.clone(),
            schedule,
            runners.clone(),
            alarm,
        ));
    }
    let (mut steered, mut pulse) = (true, interval(PULSE));
    pulse.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        let now = Instant::now();
        let over = state
            .end
            .filter(|&end| now >= end)
            .map(|end| end + state.job.drain);
        let give_up_at = [state.give_up_at.get(), order.give_up_at, over];
        let give_up_at = give_up_at.into_iter().flatten().min();
        if std::mem::take(&mut steered) || give_up_at != state.give_up_at.get() {
            if give_up_at.is_some() {
                state.job.attention.notify_one();
            }
            state.obey(&order, give_up_at);
            adjust_users(&state, &runners, order.since, &mut tasks);
        }
        let alarm =
            (give_up_at.or(state.end)).filter(|_| give_up_at.is_none() || !tasks.is_empty());
        tokio::select! {
            command = commands.recv() => match command {
                Some(Command::Steer(newer)) => (order, steered) = (newer, true),
                Some(Command::Collect(reply)) => _ = reply.send(report(&state, tasks.is_empty())),
                Some(Command::Prepare(..)) => {}
                None => return,
            },
            _ = pulse.tick() => {
                state.account(Instant::now());
                // Iterations that wait for a row at the end must see when their time is up.
                if give_up_at.is_some() {
                    state.resume.notify_waiters();
                }
                if state.scenarios.iter().any(|one| one.has_overstayer(now)) {
                    state.retire.notify_waiters();
                }
            }
            Some(ended) = tasks.join_next() => {
                if ended.is_err() {
                    return;
                }
                if !state.has_surplus() && (give_up_at.is_none() || tasks.is_empty()) {
                    state.job.attention.notify_one();
                }
            }
            () = sleep_until(alarm.unwrap_or(now).into()), if alarm.is_some() => {
                if give_up_at.is_some() {
                    tasks.shutdown().await;
                    state.job.attention.notify_one();
                }
            }
        }
    }
}

fn adjust_users(
    state: &Rc<ThreadState>,
    runners: &[Rc<dyn Runner>],
    since: Instant,
    tasks: &mut JoinSet<()>,
) {
    for (number, (scenario, runner)) in state.scenarios.iter().zip(runners).enumerate() {
        while scenario.active.get() < scenario.wanted.get() {
            runner
                .clone()
                .start_user(Driver::new(state.clone(), number, since), tasks);
        }
    }
    state.resume.notify_waiters();
    if state.has_surplus() || state.give_up_at.get().is_some() {
        state.retire.notify_waiters();
    }
}

fn report(state: &ThreadState, is_idle: bool) -> ThreadReport {
    state.account(Instant::now());
    let last_request = state.recorder.borrow().last_request();
    if !last_request.is_zero() {
        testrig_os::process::crash_point("load");
    }
    ThreadReport {
        measured: state.take(),
        users: state.scenarios.iter().map(|one| one.active.get()).collect(),
        peak_users: state.peak.get(),
        paused: state.paused.get(),
        last_request,
        finished: is_idle && state.give_up_at.get().is_some() && state.active.get() == 0,
    }
}
