//! The one task that owns the controller, and carries out its effects.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::ws::Utf8Bytes;
use testrig_controller::{Connection, Controller, Effect, Input, RequestId};
use testrig_protocol::client::{Answer, KEEP_ALIVE, ToClient};
use testrig_protocol::record::Saved;
use testrig_protocol::worker::{FromWorker, Order, Task, ToWorker};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{Instant, MissedTickBehavior, interval, sleep_until};

use crate::clock::Clock;
use crate::commits::commit;
use crate::executions::Executions;
use crate::handle::{Call, DispatcherHandle};
use crate::history::History;
use crate::late_failures;

const TICK: Duration = Duration::from_millis(100);
/// The least time between two snapshots, unless a run has ended.
const LEAST_GAP: Duration = Duration::from_millis(100);
/// The time between two snapshots while a run is going on.
const LIVE_GAP: Duration = Duration::from_millis(500);
/// In a large rig the time between snapshots grows to this many times what one takes to make, up to
/// `KEEP_ALIVE`, and the least time to a fifth of it.
const GAP_PER_COST: u32 = 50;

/// A round of decisions looks at every lease, and its batch costs much the same whatever is in it.
/// So each agent at work beyond a small rig's adds to the least time between two.
const SMALL_RIG: usize = 100;
const ROUND_PER_AGENT: Duration = Duration::from_micros(250);
const LONGEST_ROUND: Duration = Duration::from_millis(400);
/// When the inbox is full, connections stop reading, and TCP slows their peers.
const INBOX: usize = 1024;
/// A worker with this many unsent messages is cut off. It reconnects and loses nothing.
const OUTBOX: usize = 1024;

struct Dispatcher {
    controller: Controller,
    clock: Clock,
    history: Arc<History>,
    executions: Executions,
    handle: DispatcherHandle,
    workers: BTreeMap<Connection, mpsc::Sender<ToWorker>>,
    askers: BTreeMap<RequestId, oneshot::Sender<Answer>>,
    /// A client has asked for something, so the next round is not put off.
    is_hurried: bool,
    commands: BTreeMap<(Connection, u64), oneshot::Sender<Result<String, String>>>,
    serial: u64,
    snapshots: watch::Sender<Utf8Bytes>,
    /// When the next snapshot may come, and when it must.
    earliest_snapshot: Instant,
    next_snapshot: Instant,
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
    let (inbox, calls) = mpsc::channel(INBOX);
    let (handle, clock) = (DispatcherHandle(inbox), Clock::resume(&saved));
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
        snapshots: watch::Sender::default(),
        earliest_snapshot: Instant::now(),
        next_snapshot: Instant::now(),
        fatal: None,
    };
    (handle, dispatcher.run(calls))
}

impl Dispatcher {
    async fn run(mut self, mut inbox: mpsc::Receiver<Call>) -> String {
        let mut ticks = interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (mut calls, mut next_round, mut is_put_off) = (Vec::new(), Instant::now(), false);
        loop {
            tokio::select! {
                _ = inbox.recv_many(&mut calls, INBOX) => calls.drain(..).for_each(|call| self.serve(call)),
                _ = ticks.tick() => self.handle(Input::Tick),
                () = sleep_until(next_round), if is_put_off => {}
                () = sleep_until(self.next_snapshot), if !self.snapshots.is_closed() => self.publish(),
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
                    (next_round, self.is_hurried) = (now + self.round(), false);
                    self.controller.poll()
                }
            };
            effects
                .into_iter()
                .for_each(|effect| self.carry_out(effect));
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
            Call::Watch(reply) => {
                self.refresh();
                let _ = reply.send(self.snapshots.subscribe());
            }
        }
    }

    fn round(&self) -> Duration {
        let beyond = self.controller.live_leases().saturating_sub(SMALL_RIG);
        (ROUND_PER_AGENT * beyond as u32).min(LONGEST_ROUND)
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
                    .is_some_and(|worker| worker.try_send(message).is_err())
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
            Effect::Refresh => self.refresh(),
            // A command is waiting to exit.
            Effect::Finished => self.next_snapshot = Instant::now(),
        }
    }

    fn refresh(&mut self) {
        self.next_snapshot = self.next_snapshot.min(self.earliest_snapshot);
    }

    /// One snapshot is made and serialised for all viewers.
    fn publish(&mut self) {
        let (now, snapshot) = (Instant::now(), self.controller.snapshot());
        let usual = if snapshot.runs.is_empty() {
            KEEP_ALIVE
        } else {
            LIVE_GAP
        };
        self.snapshots
            .send_replace(crate::socket::json(&ToClient::Snapshot(snapshot)));
        let affordable = (now.elapsed() * GAP_PER_COST).min(KEEP_ALIVE);
        self.earliest_snapshot = now + LEAST_GAP.max(affordable / 5);
        self.next_snapshot = now + usual.max(affordable);
    }
}
