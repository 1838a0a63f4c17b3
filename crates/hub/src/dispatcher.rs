//! The one task that owns the controller, and carries out its effects.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use testrig_controller::{Connection, Controller, Effect, Input, RequestId};
use testrig_protocol::client::Answer;
use testrig_protocol::record::Saved;
use testrig_protocol::worker::{FromWorker, Order, Task, ToWorker};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, MissedTickBehavior, interval, sleep_until};

use crate::clock::Clock;
use crate::commits::commit;
use crate::executions::Executions;
use crate::handle::{Call, DispatcherHandle};
use crate::history::History;
use crate::late_failures;
use crate::snapshots::Snapshots;

const TICK: Duration = Duration::from_millis(100);

/// A round of decisions looks at every lease, and its batch costs much the same whatever is in it.
/// So each agent at work beyond a few adds to the least time between two.
const FEW_AGENTS: usize = 100;
const ROUND_PER_AGENT: Duration = Duration::from_micros(400);
const LONGEST_ROUND: Duration = Duration::from_millis(400);
/// In a large rig, as when all its agents join, rounds are also this many times as far apart as one takes.
const ROUND_PER_COST: u32 = 4;
/// When the inbox is full, connections stop reading, and TCP slows their peers.
const INBOX: usize = 256;
/// There is room for a heartbeat of every worker, and all are answered after each batch of other calls.
const URGENT_INBOX: usize = 1 << 16;
/// After working for this long, the dispatcher lets the tasks that it has woken use its thread.
const LONGEST_TURN: Duration = Duration::from_millis(2);
/// A worker with this many unsent messages is cut off. It reconnects and loses nothing.
const OUTBOX: usize = 1024;

struct Dispatcher {
    controller: Controller,
    clock: Clock,
    history: Arc<History>,
    executions: Executions,
    handle: DispatcherHandle,
    workers: BTreeMap<Connection, mpsc::Sender<Box<ToWorker>>>,
    askers: BTreeMap<RequestId, oneshot::Sender<Answer>>,
    /// A client has asked for something, so the next round is not put off.
    is_hurried: bool,
    commands: BTreeMap<(Connection, u64), oneshot::Sender<Result<String, String>>>,
    serial: u64,
    snapshots: Snapshots,
    /// Why the hub cannot go on.
    fatal: Option<String>,
}

/// Returns a handle, and the future that must run for it to be answered. That returns only why
/// it cannot go on.
pub(crate) fn start(
    lease: Duration,
    saved: Saved,
    history: Arc<History>,
    executions: Executions,
) -> (DispatcherHandle, impl Future<Output = String>) {
    let [(calls, inbox), (urgent, urgent_inbox)] = [INBOX, URGENT_INBOX].map(mpsc::channel);
    let (handle, clock) = (DispatcherHandle { calls, urgent }, Clock::resume(&saved));
    let dispatcher = Dispatcher {
        controller: Controller::new(clock.now(), lease, saved),
        clock,
        history,
        executions,
        handle: handle.clone(),
        workers: BTreeMap::new(),
        askers: BTreeMap::new(),
        is_hurried: false,
        commands: BTreeMap::new(),
        serial: 0,
        snapshots: Snapshots::new(),
        fatal: None,
    };
    (handle, dispatcher.run(inbox, urgent_inbox))
}

impl Dispatcher {
    async fn run(
        mut self,
        mut inbox: mpsc::Receiver<Call>,
        mut urgent: mpsc::Receiver<Call>,
    ) -> String {
        let mut ticks = interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (mut calls, mut next_round, mut is_put_off) = (Vec::new(), Instant::now(), false);
        let mut turn_began = Instant::now();
        loop {
            tokio::select! {
                Some(call) = urgent.recv() => self.serve(call),
                _ = inbox.recv_many(&mut calls, INBOX) => calls.drain(..).for_each(|call| self.serve(call)),
                _ = ticks.tick() => self.handle(Input::Tick),
                () = sleep_until(next_round), if is_put_off => {}
                () = sleep_until(self.snapshots.next), if self.snapshots.are_watched() => self.snapshots.publish(&self.controller),
            }
            for _ in 0..urgent.len() {
                urgent
                    .try_recv()
                    .into_iter()
                    .for_each(|call| self.serve(call));
            }
            if let Some(why) = self.fatal {
                return why;
            }
            let now = Instant::now();
            is_put_off = now < next_round && !self.is_hurried;
            let effects = match is_put_off {
                true => self.controller.poll_ready(),
                false if self.controller.is_storing() => self.controller.poll_ready(),
                false => {
                    let effects = self.controller.poll();
                    (next_round, self.is_hurried) = (now + self.round(now.elapsed()), false);
                    effects
                }
            };
            effects
                .into_iter()
                .for_each(|effect| self.carry_out(effect));
            if !inbox.is_empty() && turn_began.elapsed() > LONGEST_TURN {
                tokio::task::yield_now().await;
                turn_began = Instant::now();
            }
        }
    }

    fn serve(&mut self, call: Call) {
        match call {
            Call::Tell(input) => self.handle(*input),
            Call::WithController(work) => work(&mut self.controller),
            Call::Fail(why) => self.fatal = Some(why),
            Call::Ask(input, reply) => {
                let request_id = RequestId(self.next_serial());
                let input = input(request_id);
                // An execution's reports come all the time, and nobody watches for their answers.
                self.is_hurried |= !matches!(input, Input::ModelReport(..));
                self.askers.insert(request_id, reply);
                self.handle(input);
            }
            Call::WorkerCommand(name, command, reply) => {
                if let Some(connection) = self.controller.connection(&name) {
                    let number = self.next_serial();
                    self.commands.insert((connection, number), reply);
                    let message = ToWorker::Command(number, command, self.controller.unfinished());
                    self.carry_out(Effect::Send(connection, message));
                }
            }
            Call::Connect(reply) => {
                let connection = Connection(self.next_serial());
                let (sender, receiver) = mpsc::channel(OUTBOX);
                self.workers.insert(connection, sender);
                let _ = reply.send((connection, receiver));
            }
            Call::Watch(viewer, reply) => _ = reply.send(self.snapshots.subscribe(viewer)),
        }
    }

    /// The least time to the next round, after one that took `cost`.
    fn round(&self, cost: Duration) -> Duration {
        if self.workers.len() <= FEW_AGENTS {
            return Duration::ZERO;
        }
        let beyond = self.controller.live_leases().saturating_sub(FEW_AGENTS);
        (ROUND_PER_AGENT * beyond as u32)
            .max(cost * ROUND_PER_COST)
            .min(LONGEST_ROUND)
    }

    fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    fn handle(&mut self, input: Input) {
        match &input {
            Input::Closed(connection) => {
                self.workers.remove(connection);
                self.commands.retain(|(own, _), _| own != connection);
            }
            Input::Worker(connection, FromWorker::CommandResult(number, outcome)) => {
                _ = self
                    .commands
                    .remove(&(*connection, *number))
                    .map(|asker| asker.send(outcome.clone()))
            }
            _ => {}
        }
        self.controller.handle(self.clock.now(), input);
    }

    fn carry_out(&mut self, effect: Effect) {
        match effect {
            Effect::Send(connection, mut message) => {
                match &mut message {
                    ToWorker::Order(Order {
                        lease,
                        task: Task::Prepare { secrets, .. },
                        ..
                    }) => {
                        *secrets = self.history.secrets.get(lease.run);
                    }
                    ToWorker::Welcome { store, .. } => *store = self.history.store.identity(),
                    _ => {}
                }
                if self
                    .workers
                    .get(&connection)
                    .is_some_and(|worker| worker.try_send(message.into()).is_err())
                {
                    self.workers.remove(&connection);
                }
            }
            Effect::Close(connection) => _ = self.workers.remove(&connection),
            Effect::Answer(request_id, answer) => {
                if let Some(asker) = self.askers.remove(&request_id) {
                    let _ = asker.send(answer);
                }
            }
            Effect::Store(batch) => {
                _ = tokio::spawn(commit(batch, self.history.clone(), self.handle.clone()))
            }
            Effect::ReadListing(run, project, listing) => {
                let (history, dispatcher) = (self.history.clone(), self.handle.clone());
                tokio::spawn(async move {
                    let read = history
                        .timed_listing(&project, listing.clone())
                        .await
                        .map_err(|error| error.to_string());
                    dispatcher.tell(Input::Listing(run, listing, read)).await
                });
            }
            Effect::Execute(assignment) => self.executions.assign(assignment, &self.handle),
            Effect::Amend(run, failure, agent) => {
                _ = tokio::spawn(late_failures::amend(
                    self.history.clone(),
                    run,
                    failure,
                    agent,
                ))
            }
            Effect::Log(event) if event.warning => {
                tracing::warn!(run = event.run.map(|run| run.0), "{event}")
            }
            Effect::Log(event) => tracing::info!(run = event.run.map(|run| run.0), "{event}"),
            Effect::Refresh => self.snapshots.refresh(),
            // A command is waiting to exit.
            Effect::Finished => {
                self.snapshots.next = Instant::now();
                tokio::task::spawn_blocking(testrig_os::memory::release);
            }
        }
    }
}
