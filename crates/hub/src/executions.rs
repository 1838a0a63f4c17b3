//! The hub's side of each execution, and the way to it for executors.
//!
//! A thread passes what executors do to the [model's process](crate::model_process), and its progress to the controller.
//! Progress is stored four times a second: storing each step would put the disk between any two, and
//! coverage that a restart loses is only walked again. A failure and the end are stored before an executor hears more.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, mpsc};
use std::time::{Duration, Instant};

use testrig_controller::{ExecutionOrder, Input};
use testrig_model::ExecutorId;
use testrig_plan::Plan;
use testrig_protocol::RunId;
use testrig_protocol::model::{ExecutorHello, ModelProgress, ModelReport, StepResult, ToExecutor};
use testrig_protocol::worker::Instance;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::{oneshot, watch};
use tokio::task::JoinHandle;

use crate::handle::DispatcherHandle;
use crate::model_process::{Event, ModelProcess, Request};

const TICK: Duration = Duration::from_millis(100);
/// A wait for a tick that takes longer shows that the hub was frozen, for which no executor is to blame.
const LONGEST_TICK: Duration = Duration::from_secs(1);
const REPORT_GAP: Duration = Duration::from_millis(250);
/// Walks pause when the store is this far behind, so that their record cannot fill the memory.
const LONGEST_LAG: Duration = Duration::from_secs(5);

/// An executor has one step at a time, which bounds the calls and its messages.
enum Call {
    Tell(Event),
    /// The answer comes once the execution's present progress is stored.
    IsWalking(oneshot::Sender<bool>),
}

type ExecutorSenders = BTreeMap<ExecutorId, UnboundedSender<ToExecutor>>;

/// The attached executors, or `None` once the execution is gone.
#[derive(Clone)]
struct Executors(Arc<Mutex<Option<ExecutorSenders>>>);

impl Executors {
    fn lock(&self) -> MutexGuard<'_, Option<ExecutorSenders>> {
        self.0.lock().expect("no holder panics")
    }
}

#[derive(Clone)]
pub(crate) struct ExecutionHandle {
    pub run: RunId,
    pub plan: Arc<Plan>,
    /// The keys of the executors that had a step in hand when the hub was restarted.
    pub awaited: Arc<[Instance]>,
    executors: Executors,
    calls: mpsc::Sender<Call>,
}

/// Dropping this detaches the executor.
pub(crate) struct AttachedExecutor {
    id: ExecutorId,
    calls: mpsc::Sender<Call>,
}

impl ExecutionHandle {
    /// Whether the execution has more to do than to give executors their last step. The controller has its progress by then.
    pub async fn is_walking(&self) -> bool {
        let (reply, answer) = oneshot::channel();
        self.calls.send(Call::IsWalking(reply)).is_ok()
            && tokio::time::timeout(LONGEST_LAG, answer)
                .await
                .is_ok_and(|answer| answer == Ok(true))
    }

    /// The executor's last turn is one that is no step, unless the hub stops.
    pub fn attach(
        &self,
        hello: ExecutorHello,
    ) -> (AttachedExecutor, UnboundedReceiver<ToExecutor>) {
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        let id = ExecutorId(SERIAL.fetch_add(1, Relaxed));
        let (messages, theirs) = unbounded_channel();
        let _ = messages.send(ToExecutor::Welcome(self.run, self.plan.timeouts.test.get()));
        match &mut *self.executors.lock() {
            Some(executors) => _ = executors.insert(id, messages),
            None => _ = messages.send(ToExecutor::TooLate),
        }
        let _ = self.calls.send(Call::Tell(Event::Attach(id, hello)));
        (
            AttachedExecutor {
                id,
                calls: self.calls.clone(),
            },
            theirs,
        )
    }
}

impl AttachedExecutor {
    pub fn answer(&self, answer: StepResult, is_leaving: bool) {
        let _ = self
            .calls
            .send(Call::Tell(Event::Answer(self.id, answer, is_leaving)));
    }

    pub fn give_up(self, why: String) {
        let _ = self.calls.send(Call::Tell(Event::Unstarted(self.id, why)));
    }
}

impl Drop for AttachedExecutor {
    fn drop(&mut self) {
        let _ = self.calls.send(Call::Tell(Event::Disconnected(self.id)));
    }
}

/// The executions that are going on.
#[derive(Clone, Default)]
pub(crate) struct Executions(watch::Sender<BTreeMap<RunId, ExecutionHandle>>);

impl Executions {
    pub fn assign(&self, assignment: ExecutionOrder, dispatcher: &DispatcherHandle) {
        let run = assignment.run;
        let call = Call::Tell(Event::Assign(assignment.leases, assignment.is_halted));
        if let Some(execution) = self.0.borrow().get(&run) {
            return drop(execution.calls.send(call));
        }
        let ((calls, inbox), plan) = (mpsc::channel(), assignment.plan.clone());
        let _ = calls.send(call);
        let executors = Executors(Arc::new(Some(BTreeMap::new()).into()));
        let awaited = (assignment.progress.iter()).flat_map(|progress| progress.awaited.clone());
        let execution = ExecutionHandle {
            run,
            plan,
            awaited: awaited.collect(),
            calls,
            executors: executors.clone(),
        };
        self.0.send_modify(|all| _ = all.insert(run, execution));
        let all = self.clone();
        let dispatcher = dispatcher.clone();
        let runtime = tokio::runtime::Handle::current();
        let thread = ExecutionThread {
            run,
            inbox,
            executors: executors.clone(),
            dispatcher: dispatcher.clone(),
            runtime,
            storing: None,
        };
        let (ended, outcome) = oneshot::channel();
        let _ = std::thread::Builder::new().spawn(move || {
            ended.send(thread.run(&assignment.plan, assignment.progress.as_deref()))
        });
        tokio::spawn(async move {
            if let Err(why) = outcome
                .await
                .unwrap_or(Err("the hub cannot start a thread".to_owned()))
            {
                dispatcher.tell(Input::ExecutionFailed(run, why)).await;
            }
            all.0.send_modify(|all| _ = all.remove(&run));
            // A hub that stops says nothing, so that its executors try again.
            for executor in executors
                .lock()
                .take()
                .into_iter()
                .flat_map(BTreeMap::into_values)
                .filter(|_| !dispatcher.has_stopped())
            {
                let _ = executor.send(ToExecutor::TooLate);
            }
        });
    }

    /// Gives `choose` the executions, the newest first, and returns the one that it finds.
    pub fn find(
        &self,
        choose: impl Fn(Vec<&ExecutionHandle>) -> Option<&ExecutionHandle>,
    ) -> Option<ExecutionHandle> {
        choose(self.0.borrow().values().rev().collect()).cloned()
    }

    /// Waits until an execution begins or ends, but not for long.
    pub async fn change(&self) {
        let _ = tokio::time::timeout(TICK, self.0.subscribe().changed()).await;
    }
}

async fn store(dispatcher: DispatcherHandle, run: RunId, report: ModelReport) -> Option<()> {
    dispatcher
        .ask(move |request_id| Input::ModelReport(request_id, run, report.into()))
        .await
        .map(drop)
}

struct ExecutionThread {
    run: RunId,
    inbox: mpsc::Receiver<Call>,
    executors: Executors,
    dispatcher: DispatcherHandle,
    runtime: tokio::runtime::Handle,
    storing: Option<JoinHandle<Option<()>>>,
}

impl ExecutionThread {
    /// Ends with the execution, or with the hub.
    fn run(mut self, plan: &Plan, earlier: Option<&ModelProgress>) -> Result<(), String> {
        let mut process = ModelProcess::start(plan, earlier)?;
        let (mut began, mut sent) = (Instant::now(), None::<Instant>);
        let (mut has_changed, mut is_final, mut is_thinking) = (true, false, false);
        loop {
            let waited = Instant::now();
            let first = (self.inbox).recv_timeout(if is_thinking { Duration::ZERO } else { TICK });
            began += waited.elapsed().saturating_sub(LONGEST_TICK);
            let (mut events, mut askers) = (Vec::new(), Vec::new());
            for call in first.into_iter().chain(self.inbox.try_iter()) {
                match call {
                    Call::Tell(event) => events.push(event),
                    Call::IsWalking(reply) => askers.push(reply),
                }
            }
            has_changed |= !events.is_empty()
                || self
                    .executors
                    .lock()
                    .as_ref()
                    .is_some_and(|all| !all.is_empty());
            let since = sent.map_or(REPORT_GAP, |at| at.elapsed());
            let is_free =
                self.storing.as_ref().is_none_or(JoinHandle::is_finished) || since > LONGEST_LAG;
            let response = process.ask(&Request {
                now: began.elapsed(),
                events,
                wants_report: !is_final
                    && (!askers.is_empty() || has_changed && since >= REPORT_GAP && is_free),
            })?;
            if let Some(report) = response.report.filter(|_| !is_final) {
                (sent, has_changed, is_final) = (
                    Some(Instant::now()),
                    false,
                    report.progress.ending.is_some(),
                );
                if self
                    .send(report, response.is_urgent || !askers.is_empty())
                    .is_none()
                {
                    return Ok(());
                }
            }
            if self.dispatcher.has_stopped() {
                return Ok(());
            }
            (askers.into_iter()).for_each(|reply| _ = reply.send(response.is_walking));
            (response.messages.into_iter()).for_each(|(id, message)| self.tell(id, message));
            is_thinking = response.is_thinking;
            if response.is_over {
                return Ok(());
            }
        }
    }

    fn tell(&mut self, id: ExecutorId, message: ToExecutor) {
        let is_last = !matches!(message, ToExecutor::Step(..));
        if let Some(executors) = &mut *self.executors.lock() {
            let _ = executors.get(&id).map(|executor| executor.send(message));
            if is_last {
                executors.remove(&id);
            }
        }
    }

    /// Sends a report to the controller, or gives `None` once the hub has stopped.
    fn send(&mut self, report: ModelReport, is_urgent: bool) -> Option<()> {
        self.wait_until_stored()?;
        let storing = store(self.dispatcher.clone(), self.run, report);
        self.storing = Some(self.runtime.spawn(storing));
        if is_urgent {
            self.wait_until_stored()
        } else {
            Some(())
        }
    }

    fn wait_until_stored(&mut self) -> Option<()> {
        self.storing
            .take()
            .map_or(Some(()), |storing| self.runtime.block_on(storing).ok()?)
    }
}
