//! A live view of a hub, kept by a task that reconnects by itself.

use std::convert::Infallible;
use std::pin::pin;
use std::time::Duration;

use testrig_protocol::client::{Action, AuditEntry, PAGE};
use testrig_protocol::suite::TestRecord;
use testrig_protocol::token::Principal;
use testrig_protocol::view::{Event, Kind, Point, RunState, RunSummary, RunView, Snapshot};
use testrig_protocol::worker::Counters;
use testrig_protocol::{AgentName, RunId};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use crate::agent_list::AgentList;
use crate::{Access, Backoff, Client, Error};

const LONGEST_BACKOFF: Duration = Duration::from_secs(2);
/// A reader that falls behind holds up its own feed, and the hub then skips snapshots for it.
const QUEUE: usize = 16;
/// How far back to look for the latest run of a kind.
const RECENT: u32 = 20;
const HISTORY: u32 = 500;

/// Which run a feed reports on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Follow {
    /// A run, and any of other kinds beside it.
    Runs(Vec<RunId>),
    /// A run that is going on, until it ends; with none, the latest. A run of each other kind is followed too.
    Current,
}

#[derive(Debug)]
pub enum Update {
    Connected(Principal),
    /// The feed keeps trying.
    Lost(Error),
    /// The rig, and the followed runs: the main one first, and no two of one kind.
    State(Snapshot, Vec<RunView>),
    /// New or changed seconds of the load of the last state.
    Points(Vec<Point>),
    /// New or changed tests of its suite: the notable ones or, for a matrix's grid, all.
    Tests(Vec<TestRecord>),
    Counters(AgentName, Vec<Counters>),
    /// The newest runs, and the latest actions.
    History(Vec<RunSummary>, Vec<AuditEntry>),
    /// What came of an action.
    Outcome(Result<String, String>),
}

#[derive(Debug, PartialEq)]
pub enum Command {
    Act(Action),
    /// Keep sending this agent's counter history.
    Inspect(Option<AgentName>),
    /// Whether to keep sending the history.
    History(bool),
    /// Make this the main run, in place of whichever is current.
    Open(Option<RunId>),
}

/// A feed's task ends when the feed is dropped.
pub struct Feed {
    updates: mpsc::Receiver<Update>,
    commands: mpsc::UnboundedSender<Command>,
    task: JoinHandle<()>,
}

impl Feed {
    /// Starts from a connection that is already made. Only `charts` gets [`Update::Points`].
    /// A feed that follows given runs without charts gets no agents of a large rig.
    pub fn start(access: Access, client: Client, follow: Follow, charts: bool) -> Self {
        let (outlet, updates) = mpsc::channel(QUEUE);
        let (commands, inlet) = mpsc::unbounded_channel();
        let feeder = Feeder {
            outlet,
            inlet,
            follow,
            charts,
            followed: Vec::new(),
            inspected: None,
            wants_history: false,
            opened: None,
            agents: AgentList::default(),
            recent: Default::default(),
        };
        let task = tokio::spawn(feeder.run(access, client));
        Self {
            updates,
            commands,
            task,
        }
    }

    /// Waits for the next update. This is safe to cancel.
    pub async fn next(&mut self) -> Update {
        self.updates
            .recv()
            .await
            .expect("the feed's task runs until the feed is dropped")
    }

    /// The next update, if it is there already.
    pub fn ready(&mut self) -> Option<Update> {
        self.updates.try_recv().ok()
    }

    pub fn send(&self, command: Command) {
        let _ = self.commands.send(command);
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.task.abort();
    }
}

struct Feeder {
    outlet: mpsc::Sender<Update>,
    inlet: mpsc::UnboundedReceiver<Command>,
    follow: Follow,
    charts: bool,
    /// The followed runs, each with the cursor of its points or tests.
    followed: Vec<(RunView, u64)>,
    inspected: Option<AgentName>,
    wants_history: bool,
    opened: Option<RunId>,
    agents: AgentList,
    /// The newest runs, and the rig's last event when they were fetched.
    recent: (Vec<(RunId, Kind)>, Option<Event>),
}

impl Feeder {
    async fn run(mut self, access: Access, mut client: Client) {
        loop {
            let Err(mut error) = self.serve(&mut client).await;
            let mut backoff = Backoff::default();
            client = loop {
                self.tell(Update::Lost(error)).await;
                match self.redial(&access, backoff.next(LONGEST_BACKOFF)).await {
                    Ok(client) => break client,
                    Err(newer) => error = newer,
                }
            };
        }
    }

    async fn tell(&self, update: Update) {
        let _ = self.outlet.send(update).await;
    }

    /// Actions are refused meanwhile. One that was carried out much later would be a surprise.
    async fn redial(&mut self, access: &Access, wait: Duration) -> Result<Client, Error> {
        let mut dial = pin!(async {
            tokio::time::sleep(wait).await;
            Client::connect(access).await
        });
        loop {
            tokio::select! {
                client = &mut dial => return client,
                Some(command) = self.inlet.recv() => if self.note(command).is_some() {
                    let refusal = "nothing was changed: the hub cannot be reached".to_owned();
                    self.tell(Update::Outcome(Err(refusal))).await;
                },
            }
        }
    }

    /// Returns the action, if the command is one.
    fn note(&mut self, command: Command) -> Option<Action> {
        match command {
            Command::Act(action) => return Some(action),
            Command::Inspect(agent) => self.inspected = agent,
            Command::History(is_wanted) => self.wants_history = is_wanted,
            Command::Open(run) => self.opened = run,
        }
        None
    }

    async fn serve(&mut self, client: &mut Client) -> Result<Infallible, Error> {
        (self.agents, self.recent) = Default::default();
        client.watch().await?;
        self.tell(Update::Connected(client.principal().await?))
            .await;
        loop {
            tokio::select! {
                snapshot = client.snapshot() => self.refresh(client, snapshot?).await?,
                Some(command) = self.inlet.recv() => self.obey(client, command).await?,
            }
            if self.wants_history {
                self.tell(Update::History(
                    client.runs(HISTORY).await?,
                    client.audit_log().await?,
                ))
                .await;
            }
            if let Some(agent) = self.inspected.clone() {
                let samples = client.counters(agent.clone()).await?;
                self.tell(Update::Counters(agent, samples)).await;
            }
        }
    }

    async fn obey(&mut self, client: &mut Client, command: Command) -> Result<(), Error> {
        let opens = matches!(command, Command::Open(_));
        match self.note(command) {
            // Watching again brings a snapshot at once.
            None if opens => client.watch().await?,
            None => {}
            Some(action) => match client.act(action).await {
                // An answer that came late would be taken for that of the next question.
                Err(lost @ Error::Lost(..)) => return Err(lost),
                outcome => {
                    self.tell(Update::Outcome(outcome.map_err(|why| why.to_string())))
                        .await
                }
            },
        }
        Ok(())
    }

    async fn refresh(&mut self, client: &mut Client, mut snapshot: Snapshot) -> Result<(), Error> {
        if snapshot.paged && (self.charts || self.follow == Follow::Current) {
            self.agents.update(client).await?;
            self.agents.complete(&mut snapshot);
        }
        let (mut followed, mut changing) = (Vec::new(), Vec::new());
        for id in self.choose(client, &snapshot).await? {
            let known = self.followed.iter().find(|(run, _)| run.id == id);
            let settled = known.filter(|(run, _)| run.state == RunState::Finished);
            let run = match (settled, snapshot.runs.iter().find(|run| run.id == id)) {
                (Some((run, _)), _) | (_, Some(run)) => run.clone(),
                _ => match client.run(id).await {
                    // The run has been pruned.
                    Err(Error::Refused(_)) if self.follow == Follow::Current => continue,
                    run => run?,
                },
            };
            let known = match known {
                Some((old, _)) if old.submitted_at == run.submitted_at => known,
                Some(_) if self.follow != Follow::Current => {
                    return Err(Error::Refused(format!(
                        "the hub has lost run {id} with its database, and has given the id to another run; submit it again"
                    )));
                }
                _ => None,
            };
            followed.push((run, known.map_or(0, |(_, cursor)| *cursor)));
            changing.push(settled.is_none());
        }
        let runs = followed.iter().map(|(run, _)| run.clone());
        self.tell(Update::State(snapshot, runs.collect())).await;
        for ((run, cursor), _) in followed
            .iter_mut()
            .zip(changing)
            .filter(|(_, changing)| *changing)
        {
            if let Some(suite) = &run.suite {
                let notable = !(self.charts && suite.is_matrix());
                self.tell(Update::Tests(client.tests(run.id, cursor, notable).await?))
                    .await;
            }
            let mut more = self.charts && run.kind == Kind::Load;
            while more {
                let (points, next) = match client.points(run.id, *cursor).await {
                    Err(Error::Refused(_)) => break,
                    page => page?,
                };
                (more, *cursor) = (points.len() == PAGE as usize, next);
                self.tell(Update::Points(points)).await;
            }
        }
        self.followed = followed;
        Ok(())
    }

    async fn choose(
        &mut self,
        client: &mut Client,
        snapshot: &Snapshot,
    ) -> Result<Vec<RunId>, Error> {
        if let Follow::Runs(ids) = &self.follow {
            return Ok(ids.clone());
        }
        let running = || {
            snapshot
                .runs
                .iter()
                .filter(|run| run.state == RunState::Running)
        };
        let still_going = self
            .followed
            .iter()
            .filter_map(|(known, _)| running().find(|run| run.id == known.id));
        let live = still_going
            .chain(running().rev())
            .chain(&snapshot.runs)
            .map(|run| (run.id, run.kind));
        let mut live: Vec<_> = live.collect();
        if let Some(id) = self.opened {
            let known = self
                .followed
                .iter()
                .map(|(run, _)| run)
                .chain(&snapshot.runs)
                .find(|run| run.id == id);
            let kind = match known {
                Some(run) => Ok(run.kind),
                None => client.run(id).await.map(|run| run.kind),
            };
            if !matches!(kind, Err(Error::Refused(_))) {
                live.insert(0, (id, kind?));
            }
        }
        // The store is asked, because a short run can come and go between two snapshots.
        // In a large rig, whose runs each list many names, it is asked only after an event.
        let event = snapshot.events.last().filter(|_| snapshot.paged).cloned();
        if event.is_none() || event != self.recent.1 {
            let runs = client.runs(RECENT).await?.into_iter();
            self.recent = (runs.map(|run| (run.id, run.kind)).collect(), event);
        }
        let recent = self.recent.0.iter().copied();
        let mut kinds = Vec::new();
        let chosen = live.into_iter().chain(recent).filter(|(_, kind)| {
            let first = !kinds.contains(kind);
            kinds.extend(first.then_some(*kind));
            first
        });
        Ok(chosen.map(|(id, _)| id).collect())
    }
}
