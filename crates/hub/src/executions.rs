//! The thread of each execution, and the way to it for executors.
//!
//! A model's JavaScript runs only here, so a guard that loops holds up nothing but its own run.

use std::collections::BTreeMap;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, mpsc};
use std::time::{Duration, Instant};

use testrig_controller::{Assignment, Input};
use testrig_model::{Execution, ExecutorId, watched};
use testrig_plan::Plan;
use testrig_protocol::RunId;
use testrig_protocol::model::{Answer, Books, Bulletin, Introduction, Turn};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::{oneshot, watch};
use tokio::task::JoinHandle;

use crate::dispatcher::Handle;

const TICK: Duration = Duration::from_millis(100);
const BULLETIN_GAP: Duration = Duration::from_millis(250);
/// Walks pause when the store is this far behind, so that their record cannot fill the memory.
const LONGEST_LAG: Duration = Duration::from_secs(5);

/// An executor has one step at a time, which bounds these and its turns.
enum Call {
    Assign(Vec<u32>, bool),
    Attach(ExecutorId, Introduction),
    Answer(ExecutorId, Answer, bool),
    /// It is answered once the books are stored as they are now.
    Inquire(oneshot::Sender<bool>),
    /// With why, and whether it may come back.
    Leave(ExecutorId, String, bool),
}

type Outlets = BTreeMap<ExecutorId, UnboundedSender<Turn>>;

/// `None` once the execution is gone. They are kept apart from its thread, which may get stuck.
#[derive(Clone)]
struct Guests(Arc<Mutex<Option<Outlets>>>);

impl Guests {
    fn lock(&self) -> MutexGuard<'_, Option<Outlets>> {
        self.0.lock().expect("no holder panics")
    }
}

#[derive(Clone)]
pub(crate) struct Entrance {
    pub run: RunId,
    pub plan: Arc<Plan>,
    guests: Guests,
    calls: mpsc::Sender<Call>,
}

/// An executor's place at an execution. Dropping it takes the executor out.
pub(crate) struct Seat {
    id: ExecutorId,
    calls: mpsc::Sender<Call>,
}

impl Entrance {
    /// Whether it has more to do than to give executors their last step. The controller has its books by then.
    pub async fn is_walking(&self) -> bool {
        let (reply, answer) = oneshot::channel();
        self.calls.send(Call::Inquire(reply)).is_ok()
            && tokio::time::timeout(LONGEST_LAG, answer)
                .await
                .is_ok_and(|answer| answer == Ok(true))
    }

    /// Its turns end with [`Turn::Done`] or [`Turn::Dismissed`], unless the hub stops.
    pub fn attach(&self, introduction: Introduction) -> (Seat, UnboundedReceiver<Turn>) {
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        let (id, (turns, theirs)) = (
            ExecutorId(SERIAL.fetch_add(1, Relaxed)),
            unbounded_channel(),
        );
        let _ = turns.send(Turn::Welcome(self.run, self.plan.timeouts.test.get()));
        match &mut *self.guests.lock() {
            Some(guests) => _ = guests.insert(id, turns),
            None => _ = turns.send(Turn::Done),
        }
        let _ = self.calls.send(Call::Attach(id, introduction));
        (
            Seat {
                id,
                calls: self.calls.clone(),
            },
            theirs,
        )
    }
}

impl Seat {
    pub fn answer(&self, answer: Answer, is_leaving: bool) {
        let _ = self.calls.send(Call::Answer(self.id, answer, is_leaving));
    }

    pub fn give_up(self, why: String) {
        let _ = self.calls.send(Call::Leave(self.id, why, false));
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let _ = self.calls.send(Call::Leave(
            self.id,
            "its connection closed".to_owned(),
            true,
        ));
    }
}

/// Those that are going on.
#[derive(Clone, Default)]
pub(crate) struct Executions(watch::Sender<BTreeMap<RunId, Entrance>>);

impl Executions {
    pub fn assign(&self, assignment: Assignment, dispatcher: &Handle) {
        let (run, call) = (
            assignment.run,
            Call::Assign(assignment.leases, assignment.is_halted),
        );
        if let Some(entrance) = self.0.borrow().get(&run) {
            return drop(entrance.calls.send(call));
        }
        let ((calls, inbox), plan) = (mpsc::channel(), assignment.plan.clone());
        let _ = calls.send(call);
        let guests = Guests(Arc::new(Some(BTreeMap::new()).into()));
        self.0.send_modify(|all| {
            _ = all.insert(
                run,
                Entrance {
                    run,
                    plan,
                    calls,
                    guests: guests.clone(),
                },
            )
        });
        let (all, dispatcher, runtime) = (
            self.clone(),
            dispatcher.clone(),
            tokio::runtime::Handle::current(),
        );
        let host = Host {
            run,
            inbox,
            guests: guests.clone(),
            dispatcher: dispatcher.clone(),
            runtime,
            storing: None,
            inquirers: Vec::new(),
        };
        let (ended, outcome) = oneshot::channel();
        let _ = std::thread::Builder::new().spawn(move || {
            ended.send(watched(move || host.run(&assignment.plan, assignment.books)).flatten())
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
            for guest in guests
                .lock()
                .take()
                .into_iter()
                .flat_map(BTreeMap::into_values)
                .filter(|_| !dispatcher.has_stopped())
            {
                let _ = guest.send(Turn::Done);
            }
        });
    }

    /// The first that `choose` finds among them, the newest first.
    pub fn find(&self, choose: impl Fn(Vec<&Entrance>) -> Option<&Entrance>) -> Option<Entrance> {
        choose(self.0.borrow().values().rev().collect()).cloned()
    }

    /// Waits until one begins or ends, but not for long.
    pub async fn change(&self) {
        let _ = tokio::time::timeout(TICK, self.0.subscribe().changed()).await;
    }
}

async fn store(dispatcher: Handle, run: RunId, bulletin: Bulletin) -> Option<()> {
    dispatcher
        .ask(move |ticket| Input::Bulletin(ticket, run, bulletin.into()))
        .await
        .map(drop)
}

struct Host {
    run: RunId,
    inbox: mpsc::Receiver<Call>,
    guests: Guests,
    dispatcher: Handle,
    runtime: tokio::runtime::Handle,
    storing: Option<JoinHandle<Option<()>>>,
    inquirers: Vec<oneshot::Sender<bool>>,
}

impl Host {
    fn run(mut self, plan: &Plan, earlier: Option<Box<Books>>) -> Result<(), String> {
        let model = plan.work.model().ok_or("the plan has no model")?;
        self.serve(Execution::new(plan, model, earlier.map(|books| *books))?);
        Ok(())
    }

    /// Ends with the execution, or with the hub.
    fn serve(&mut self, mut execution: Execution) -> Option<()> {
        let began = Instant::now();
        let (mut sent, mut has_news, mut is_final) = (None::<Instant>, true, false);
        while !execution.is_over() {
            let first = self.inbox.recv_timeout(if execution.is_thinking() {
                Duration::ZERO
            } else {
                TICK
            });
            execution.set_time(began.elapsed());
            for call in Vec::from_iter(first.into_iter().chain(self.inbox.try_iter())) {
                self.take(call, &mut execution);
            }
            let turns = execution.poll();
            has_news |= !turns.is_empty()
                || self
                    .guests
                    .lock()
                    .as_ref()
                    .is_some_and(|all| !all.is_empty());
            let since = sent.map_or(BULLETIN_GAP, |at| at.elapsed());
            let is_free =
                self.storing.as_ref().is_none_or(JoinHandle::is_finished) || since > LONGEST_LAG;
            let is_urgent = execution.is_urgent || !self.inquirers.is_empty();
            if !is_final && (is_urgent || has_news && since >= BULLETIN_GAP && is_free) {
                let bulletin = execution.bulletin();
                (sent, has_news, is_final) =
                    (Some(Instant::now()), false, bulletin.books.ending.is_some());
                self.send(bulletin)?;
                if is_urgent {
                    self.wait_until_stored()?;
                }
            }
            if self.dispatcher.has_stopped() {
                return None;
            }
            self.inquirers
                .drain(..)
                .for_each(|reply| _ = reply.send(execution.is_walking()));
            turns.into_iter().for_each(|(id, turn)| self.tell(id, turn));
        }
        Some(())
    }

    fn take(&mut self, call: Call, execution: &mut Execution) {
        match call {
            Call::Attach(id, introduction) => execution.attach(id, introduction),
            Call::Inquire(reply) => self.inquirers.push(reply),
            Call::Answer(id, answer, is_leaving) => execution.answer(id, &answer, is_leaving),
            Call::Leave(id, why, may_return) => execution.drop_executor(id, &why, may_return),
            Call::Assign(leases, is_halted) => {
                execution.keep_leases(&leases);
                if is_halted {
                    execution.halt();
                }
            }
        }
    }

    fn tell(&mut self, id: ExecutorId, turn: Turn) {
        let is_last = !matches!(turn, Turn::Step(..));
        if let Some(guests) = &mut *self.guests.lock() {
            let _ = guests.get(&id).map(|guest| guest.send(turn));
            if is_last {
                guests.remove(&id);
            }
        }
    }

    fn send(&mut self, bulletin: Bulletin) -> Option<()> {
        self.wait_until_stored()?;

        self.storing = Some(
            self.runtime
                .spawn(store(self.dispatcher.clone(), self.run, bulletin)),
        );
        Some(())
    }

    fn wait_until_stored(&mut self) -> Option<()> {
        self.storing
            .take()
            .map_or(Some(()), |storing| self.runtime.block_on(storing).ok()?)
    }
}
