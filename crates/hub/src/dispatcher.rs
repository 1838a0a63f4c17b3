//! The one task that owns the controller, and carries out its effects.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::ws::Utf8Bytes;
use testrig_controller::{Connection, Controller, Effect, Input, Ticket};
use testrig_protocol::client::{Answer, KEEP_ALIVE, ToClient};
use testrig_protocol::record::Saved;
use testrig_protocol::view::RunView;
use testrig_protocol::worker::{Errand, FromWorker, Order, Task, ToWorker};
use testrig_protocol::{AgentName, RunId};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{Instant, MissedTickBehavior, interval, sleep_until};

use crate::clock::Clock;
use crate::commits::commit;
use crate::executions::Executions;
use crate::history::History;
use crate::late_failures;

const TICK: Duration = Duration::from_millis(100);
/// The least time between two snapshots, unless a run has ended.
const LEAST_GAP: Duration = Duration::from_millis(100);
/// The time between two snapshots while a run is going on.
const LIVE_GAP: Duration = Duration::from_millis(500);
/// In a large rig that grows to this many times what a snapshot takes to make, up to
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

/// Work for the dispatcher's task.
type Call = Box<dyn FnOnce(&mut Dispatcher) + Send>;

/// How other tasks reach the dispatcher. Once the hub has stopped, its methods return `None`.
#[derive(Clone)]
pub(crate) struct Handle {
    inbox: mpsc::Sender<Call>,
}

impl Handle {
    async fn call<T: Send + 'static>(
        &self,
        call: impl FnOnce(&mut Dispatcher) -> T + Send + 'static,
    ) -> Option<T> {
        let (reply, result) = oneshot::channel();
        self.inbox
            .send(Box::new(|dispatcher| _ = reply.send(call(dispatcher))))
            .await
            .ok()?;
        result.await.ok()
    }

    pub fn has_stopped(&self) -> bool {
        self.inbox.is_closed()
    }

    pub async fn tell(&self, input: Input) -> Option<()> {
        self.inbox
            .send(Box::new(|dispatcher| dispatcher.handle(input)))
            .await
            .ok()
    }

    pub async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Controller) -> T + Send + 'static,
    ) -> Option<T> {
        self.call(|dispatcher| read(&dispatcher.controller)).await
    }

    /// Stops the hub.
    pub async fn fail(&self, why: String) {
        self.call(|dispatcher| dispatcher.fatal = Some(why)).await;
    }

    /// See [`Controller::give_up`].
    pub async fn give_up(&self, run: RunId, why: String) -> Option<RunView> {
        let call = self.call(move |dispatcher| dispatcher.controller.give_up(run, why));
        call.await?
    }

    /// Gives the controller an input that it answers once its effects are stored.
    pub async fn ask(
        &self,
        input: impl FnOnce(Ticket) -> Input + Send + 'static,
    ) -> Option<Answer> {
        let (reply, answer) = oneshot::channel();
        let ask = self.call(|dispatcher| {
            let ticket = Ticket(dispatcher.next_serial());
            let input = input(ticket);
            // An execution's bulletins come all the time, and nobody watches for their answers.
            dispatcher.is_hurried |= !matches!(input, Input::Bulletin(..));
            dispatcher.askers.insert(ticket, reply);
            dispatcher.handle(input);
        });
        ask.await?;
        answer.await.ok()
    }

    /// What came of it. `None` if its worker is not connected, or goes away.
    pub async fn errand(&self, name: AgentName, errand: Errand) -> Option<Result<String, String>> {
        let (reply, outcome) = oneshot::channel();
        let send = self.call(move |dispatcher| {
            let (connection, number) = (
                dispatcher.controller.connection(&name)?,
                dispatcher.next_serial(),
            );
            dispatcher.errands.insert((connection, number), reply);
            let unfinished = dispatcher.controller.unfinished();
            dispatcher.carry_out(Effect::Send(
                connection,
                ToWorker::Errand(number, errand, unfinished),
            ));
            Some(())
        });
        send.await??;
        outcome.await.ok()
    }

    /// Registers a worker's connection. The channel closes when the connection should.
    pub async fn connect(&self) -> Option<(Connection, mpsc::Receiver<ToWorker>)> {
        let connect = self.call(|dispatcher| {
            let connection = Connection(dispatcher.next_serial());
            let (sender, receiver) = mpsc::channel(OUTBOX);
            dispatcher.workers.insert(connection, sender);
            (connection, receiver)
        });
        connect.await
    }

    /// Snapshots, ready to send. A slow reader misses some, and holds up nobody.
    pub async fn watch(&self) -> Option<watch::Receiver<Utf8Bytes>> {
        let watch = self.call(|dispatcher| {
            dispatcher.refresh();
            dispatcher.snapshots.subscribe()
        });
        watch.await
    }
}

struct Dispatcher {
    controller: Controller,
    clock: Clock,
    history: Arc<History>,
    executions: Executions,
    handle: Handle,
    workers: BTreeMap<Connection, mpsc::Sender<ToWorker>>,
    askers: BTreeMap<Ticket, oneshot::Sender<Answer>>,
    /// A client has asked for something, so the next round is not put off.
    is_hurried: bool,
    errands: BTreeMap<(Connection, u64), oneshot::Sender<Result<String, String>>>,
    serial: u64,
    snapshots: watch::Sender<Utf8Bytes>,
    /// When the next snapshot may come, and when it must.
    earliest_snapshot: Instant,
    next_snapshot: Instant,
    /// Why it cannot go on.
    fatal: Option<String>,
}

/// Returns a handle, and the future that must run for it to be answered. That returns only why
/// it cannot go on.
pub(crate) fn start(
    lease: Duration,
    saved: Saved,
    history: Arc<History>,
    executions: Executions,
) -> (Handle, impl Future<Output = String>) {
    let (inbox, calls) = mpsc::channel(INBOX);
    let (handle, clock) = (Handle { inbox }, Clock::resume(&saved));
    let dispatcher = Dispatcher {
        controller: Controller::new(clock.now(), lease, saved),
        clock,
        history,
        executions,
        handle: handle.clone(),
        workers: BTreeMap::new(),
        askers: BTreeMap::new(),
        is_hurried: false,
        errands: BTreeMap::new(),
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
                _ = inbox.recv_many(&mut calls, INBOX) => calls.drain(..).for_each(|call| call(&mut self)),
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
                self.errands.retain(|(own, _), _| own != connection);
            }
            Input::Worker(connection, FromWorker::Errand(number, outcome)) => {
                _ = self
                    .errands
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
                if let ToWorker::Order(Order {
                    lease,
                    task: Task::Prepare { secrets, .. },
                    ..
                }) = &mut message
                {
                    *secrets = self.history.vault.get(lease.run);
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
            Effect::Answer(ticket, answer) => {
                if let Some(asker) = self.askers.remove(&ticket) {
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
                        .catalogue(&project, listing.clone())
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
            .send_replace(crate::routes::json(&ToClient::Snapshot(snapshot)));
        let affordable = (now.elapsed() * GAP_PER_COST).min(KEEP_ALIVE);
        self.earliest_snapshot = now + LEAST_GAP.max(affordable / 5);
        self.next_snapshot = now + usual.max(affordable);
    }
}
