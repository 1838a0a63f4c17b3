//! Staying with a run until it ends, in the dashboard or in plain lines, and giving its result.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use testrig_client::{Access, Client, Command, Feed, Follow, Update};
use testrig_os::process::{Interruption, Signals};
use testrig_plan::Plan;
use testrig_protocol::client::Action;
use testrig_protocol::view::{Event, RunState, RunView, Snapshot};
use testrig_protocol::{RunId, Verdict};
use testrig_report::Folder;
use testrig_tui::{Exit, Tie};
use tokio::time::Instant;

use crate::failure::{Failure, Outcome};
use crate::outage::{Outage, PATIENCE};
use crate::output::{self, tell};

const PROGRESS_GAP: Duration = Duration::from_secs(2);
const PATIENCE_WHEN_STOPPING: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct FollowArgs {
    /// Write result.json to this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print plain progress, in place of the dashboard
    #[arg(long)]
    no_tui: bool,
}

impl FollowArgs {
    pub fn prepare(&self, tie: Tie) -> Outcome<Follower> {
        let folder = self.out.as_ref().map(|path| {
            Folder::prepare(path).map_err(|error| {
                let path = path.display();
                Failure::bad_input(format!(
                    "cannot write to {path}: {error}; choose another --out"
                ))
            })
        });
        Ok(Follower {
            tie,
            dashboard: !self.no_tui && testrig_tui::can_open(),
            folder: folder.transpose()?,
        })
    }
}

pub struct Follower {
    pub tie: Tie,
    dashboard: bool,
    folder: Option<Folder>,
}

impl Follower {
    pub fn has_dashboard(&self) -> bool {
        self.dashboard
    }

    pub async fn submit(self, access: Access, mut client: Client, plan: Plan) -> Outcome {
        // A signal that comes while the plan is on its way waits until there is a run to stop.
        let signals = Signals::listen()?;
        let id = client.submit(plan).await?;
        self.follow(access, client, id, signals).await
    }

    pub async fn attach(self, access: Access, mut client: Client, id: RunId) -> Outcome {
        let signals = Signals::listen()?;
        match client.run(id).await? {
            run if run.state == RunState::Finished => self.conclude(&run),
            _ => self.follow(access, client, id, signals).await,
        }
    }

    async fn follow(
        self,
        access: Access,
        client: Client,
        id: RunId,
        mut signals: Signals,
    ) -> Outcome {
        let hub = access.hub.clone();
        let mut feed = Feed::start(access, client, Follow::Run(id), self.dashboard);
        let mut plain = Plain::new(id, self.tie);
        let mut left = false;
        if self.dashboard {
            plain.quiet = true;
            let exit = testrig_tui::show(&mut feed, &hub, self.tie, &mut signals).await?;
            left = matches!(exit, Exit::Leave);
            match (exit, self.tie) {
                (Exit::Finished(run), _) => return self.conclude(&run),
                (Exit::Leave, Tie::Submitted | Tie::Attached) => return Ok(detach(id, 0)),
                (Exit::HungUp, Tie::Submitted | Tie::Attached) | (Exit::Signal, Tie::Attached) => {
                    return Ok(detach(id, Verdict::Stopped.exit_code()));
                }
                _ => plain.stop(&feed),
            }
        }
        let Some(run) = plain.follow(&mut feed, &mut signals).await? else {
            return Ok(match self.tie {
                Tie::Attached => detach(id, Verdict::Stopped.exit_code()),
                _ => Verdict::Stopped.exit_code().into(),
            });
        };
        let code = self.conclude(&run)?;
        // Leaving is how the demo is meant to end.
        Ok(if left { ExitCode::SUCCESS } else { code })
    }

    /// Neither the file nor the summary is lost to a failure of the other.
    fn conclude(&self, run: &RunView) -> Outcome {
        let written = self.folder.as_ref().map(|folder| folder.write(run));
        output::print(testrig_report::summary(run))?;
        if let Some(Err(error)) = written {
            let advice = format!("`testrig runs show {} --json` prints it", run.id);
            return Err(
                Failure::incomplete(format!("cannot write result.json: {error}")).and(advice),
            );
        }
        Ok(run
            .verdict
            .unwrap_or(Verdict::Incomplete)
            .exit_code()
            .into())
    }
}

fn detach(id: RunId, code: u8) -> ExitCode {
    tell(format!(
        "run {id} goes on; join it again with `testrig runs attach {id}`"
    ));
    code.into()
}

/// Follows a run with lines on standard error.
struct Plain {
    id: RunId,
    tie: Tie,
    /// A dashboard has shown the run so far.
    quiet: bool,
    stopping: bool,
    outage: Outage,
    next_line: Instant,
    last_event: Option<Event>,
}

impl Plain {
    fn new(id: RunId, tie: Tie) -> Self {
        Self {
            id,
            tie,
            quiet: false,
            stopping: false,
            outage: Outage::default(),
            next_line: Instant::now() + PROGRESS_GAP,
            last_event: None,
        }
    }

    fn stop(&mut self, feed: &Feed) {
        if !std::mem::replace(&mut self.stopping, true) {
            tell(format!(
                "stopping run {}; Ctrl-C leaves without its result",
                self.id
            ));
        }
        feed.send(Command::Act(Action::Stop(self.id)));
    }

    /// Returns the result, unless the person would not wait for it.
    async fn follow(&mut self, feed: &mut Feed, signals: &mut Signals) -> Outcome<Option<RunView>> {
        loop {
            let update = tokio::select! {
                update = feed.next() => update,
                signal = signals.next() => {
                    let again = self.stopping && signal == Interruption::Stop;
                    if again || self.tie == Tie::Attached && !self.stopping {
                        return Ok(None);
                    }
                    self.stop(feed);
                    continue;
                }
            };
            match self.bear(update)? {
                Some(Update::State(_, Some(run))) if run.state == RunState::Finished => {
                    return Ok(Some(*run));
                }
                Some(Update::State(snapshot, Some(run))) if !self.quiet => {
                    self.show(&snapshot, &run)
                }
                Some(Update::Connected(_)) if self.stopping => self.stop(feed),
                _ => {}
            }
        }
    }

    fn bear(&mut self, update: Update) -> Outcome<Option<Update>> {
        let patience = if self.stopping {
            PATIENCE_WHEN_STOPPING
        } else {
            PATIENCE
        };
        let id = self.id;
        let advice = format!("run {id} may go on when it is back: see `testrig runs show {id}`");
        self.outage
            .bear(update, patience)
            .map_err(|failure| failure.and(advice))
    }

    fn show(&mut self, snapshot: &Snapshot, run: &RunView) {
        let concerns_it = |event: &&Event| match event.run {
            Some(id) => id == self.id,
            None => event.warning && event.at >= run.submitted_at,
        };
        let events = snapshot.events.iter().filter(concerns_it);
        let unseen = events
            .rev()
            .take_while(|&e| Some(e) != self.last_event.as_ref());
        for event in unseen.collect::<Vec<_>>().into_iter().rev() {
            tell(event.to_string());
            self.last_event = Some(event.clone());
        }
        if Instant::now() >= self.next_line {
            // A wait can be long, and has little news.
            self.next_line =
                Instant::now() + PROGRESS_GAP * if run.waiting.is_some() { 5 } else { 1 };
            tell(testrig_report::progress(run));
        }
    }
}
