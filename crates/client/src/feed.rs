//! A live view of a hub, kept by a task that reconnects by itself.

use std::convert::Infallible;
use std::pin::pin;
use std::time::Duration;

use testrig_protocol::client::{Action, PAGE};
use testrig_protocol::token::Role;
use testrig_protocol::view::{Point, RunState, RunView, Snapshot};
use testrig_protocol::worker::Counters;
use testrig_protocol::{AgentName, RunId};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use crate::{Access, Backoff, Client, Error};

const LONGEST_BACKOFF: Duration = Duration::from_secs(2);
/// A reader that falls behind holds up its own feed, and the hub then skips snapshots for it.
const QUEUE: usize = 16;

/// Which run a feed reports on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Follow {
    Run(RunId),
    /// One that is going on, until it ends; with none, the latest.
    Current,
}

#[derive(Debug)]
pub enum Update {
    Connected(Role),
    /// The feed keeps trying.
    Lost(Error),
    /// The rig, and the followed run.
    State(Snapshot, Option<Box<RunView>>),
    /// New or changed seconds of the run of the last state.
    Points(Vec<Point>),
    Counters(AgentName, Vec<Counters>),
    /// What came of an action.
    Outcome(Result<String, String>),
}

#[derive(Debug, PartialEq)]
pub enum Command {
    Act(Action),
    /// Keep sending this agent's counter history.
    Inspect(Option<AgentName>),
}

/// Dropping it ends its task.
pub struct Feed {
    updates: mpsc::Receiver<Update>,
    commands: mpsc::UnboundedSender<Command>,
    task: JoinHandle<()>,
}

impl Feed {
    /// Starts from a connection that is already made. Only `charts` gets [`Update::Points`].
    pub fn start(access: Access, client: Client, follow: Follow, charts: bool) -> Self {
        let (outlet, updates) = mpsc::channel(QUEUE);
        let (commands, inlet) = mpsc::unbounded_channel();
        let feeder = Feeder {
            outlet,
            inlet,
            follow,
            charts,
            run: None,
            cursor: 0,
            inspected: None,
        };
        let task = tokio::spawn(feeder.run(access, client));
        Self {
            updates,
            commands,
            task,
        }
    }

    /// It is safe to cancel.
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
    run: Option<RunView>,
    cursor: u64,
    inspected: Option<AgentName>,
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
                Some(command) = self.inlet.recv() => match command {
                    Command::Inspect(agent) => self.inspected = agent,
                    Command::Act(_) => {
                        let refusal = "nothing was changed: the hub cannot be reached".to_owned();
                        self.tell(Update::Outcome(Err(refusal))).await;
                    }
                },
            }
        }
    }

    async fn serve(&mut self, client: &mut Client) -> Result<Infallible, Error> {
        client.watch().await?;
        self.tell(Update::Connected(client.role())).await;
        loop {
            tokio::select! {
                snapshot = client.snapshot() => self.refresh(client, snapshot?).await?,
                Some(command) = self.inlet.recv() => match command {
                    Command::Inspect(agent) => self.inspected = agent,
                    Command::Act(action) => {
                        let outcome = client.act(action).await;
                        // An answer that came late would be taken for that of the next question.
                        if let Err(lost @ Error::Lost(..)) = outcome {
                            return Err(lost);
                        }
                        self.tell(Update::Outcome(outcome.map_err(|e| e.to_string()))).await;
                    }
                },
            }
            if let Some(agent) = self.inspected.clone() {
                let samples = client.counters(agent.clone()).await?;
                self.tell(Update::Counters(agent, samples)).await;
            }
        }
    }

    async fn refresh(&mut self, client: &mut Client, snapshot: Snapshot) -> Result<(), Error> {
        let id = self.choose(client, &snapshot).await?;
        let known = self.run.clone().filter(|run| Some(run.id) == id);
        if known.is_none() {
            self.cursor = 0;
        }
        let settled = known.filter(|run| run.state == RunState::Finished);
        let changing = id.filter(|_| settled.is_none());
        let run = match changing {
            None => settled,
            Some(id) => Some(match snapshot.runs.iter().find(|run| run.id == id) {
                Some(live) => live.clone(),
                None => client.run(id).await?,
            }),
        };
        self.tell(Update::State(snapshot, run.clone().map(Box::new)))
            .await;
        while let Some(id) = changing.filter(|_| self.charts) {
            let (points, cursor) = client.points(id, self.cursor).await?;
            let last = points.len() < PAGE as usize;
            self.cursor = cursor;
            self.tell(Update::Points(points)).await;
            if last {
                break;
            }
        }
        self.run = run;
        Ok(())
    }

    async fn choose(
        &self,
        client: &mut Client,
        snapshot: &Snapshot,
    ) -> Result<Option<RunId>, Error> {
        if let Follow::Run(id) = self.follow {
            return Ok(Some(id));
        }
        let followed = self.run.as_ref().map(|run| run.id);
        let running = || {
            snapshot
                .runs
                .iter()
                .filter(|run| run.state == RunState::Running)
        };
        let still_going = running().find(|run| Some(run.id) == followed);
        if let Some(run) = still_going
            .or(running().next_back())
            .or(snapshot.runs.first())
        {
            return Ok(Some(run.id));
        }
        // The store is asked, because a short run can come and go between two snapshots.
        Ok(client.runs(1).await?.first().map(|run| run.id))
    }
}
