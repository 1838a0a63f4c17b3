//! Staying with a run until it ends, in the dashboard or in plain lines, and giving its result.

use std::path::PathBuf;
use std::process::ExitCode;

use testrig_client::{Access, Client, Feed, Follow};
use testrig_os::process::Signals;
use testrig_plan::{Plan, Secrets};
use testrig_protocol::view::{RunState, RunView};
use testrig_protocol::{RunId, Verdict};
use testrig_report::Folder;
use testrig_tui::{Exit, Tie};

use crate::failure::{Failure, Outcome};
use crate::output::{self, tell};
use crate::plain::Plain;
use crate::results;

#[derive(clap::Args)]
pub struct FollowArgs {
    /// Write result.json to this folder, with any junit.xml, lcov.info and artifacts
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
            beside: None,
        })
    }
}

pub struct Follower {
    pub tie: Tie,
    dashboard: bool,
    folder: Option<Folder>,
    /// Another run for the dashboard to show.
    pub beside: Option<RunId>,
}

impl Follower {
    pub fn has_dashboard(&self) -> bool {
        self.dashboard
    }

    /// One without a dashboard, whose folder is `name` in this one's.
    pub fn plain_beside(&self, name: &str) -> Outcome<Self> {
        let out = self.folder.as_ref().map(|folder| folder.path().join(name));
        FollowArgs { out, no_tui: true }.prepare(self.tie)
    }

    pub async fn submit(
        self,
        access: Access,
        mut client: Client,
        plan: Plan,
        secrets: Secrets,
    ) -> Outcome {
        // A signal that comes while the plan is on its way waits until there is a run to stop.
        let signals = Signals::listen()?;
        let id = client.submit(plan, secrets).await?;
        self.follow(access, client, id, signals).await
    }

    pub async fn attach(self, access: Access, mut client: Client, id: RunId) -> Outcome {
        let signals = Signals::listen()?;
        match client.run(id).await? {
            run if run.state == RunState::Finished => self.conclude(&access, &run).await,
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
        let beside = self.beside.filter(|_| self.dashboard);
        let follow = beside.map_or(Follow::Run(id), |beside| Follow::Pair(id, beside));
        let mut feed = Feed::start(access.clone(), client, follow, self.dashboard);
        let mut plain = Plain::new(id, self.tie);
        let mut left = false;
        if self.dashboard {
            plain.quiet = true;
            let exit = testrig_tui::show(&mut feed, &hub, self.tie, &mut signals).await?;
            left = matches!(exit, Exit::Leave);
            match (exit, self.tie) {
                (Exit::Finished(run), _) => {
                    return self.conclude_unless(&access, &run, signals).await;
                }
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
        let code = self.conclude_unless(&access, &run, signals).await?;
        // Leaving is how the demo is meant to end.
        Ok(if left { ExitCode::SUCCESS } else { code })
    }

    /// Fetching artifacts can take long, and signals no longer end this process by themselves.
    async fn conclude_unless(
        &self,
        access: &Access,
        run: &RunView,
        mut signals: Signals,
    ) -> Outcome {
        tokio::select! {
            biased;
            code = self.conclude(access, run) => code,
            _ = signals.next(), if !run.belongings.is_empty() => Ok(Verdict::Stopped.exit_code().into()),
        }
    }

    /// Neither the files nor the summary is lost to a failure of the other.
    async fn conclude(&self, access: &Access, run: &RunView) -> Outcome {
        let local = if matches!(self.tie, Tie::Local | Tie::Demo) {
            " --local"
        } else {
            ""
        };
        let again = format!(
            "`testrig runs attach {}{local} --out DIR` fetches them",
            run.id
        );
        let results = match run.suite {
            None if self.folder.is_none() => testrig_report::Results::new(run.clone(), &[]),
            _ => {
                let fetch = async {
                    results::fetch(
                        &mut Client::connect(access).await?,
                        run,
                        self.folder.is_some(),
                    )
                    .await
                };
                fetch.await.map_err(|error| {
                    Failure::incomplete(format!("cannot read the results: {error}")).and(&again)
                })?
            }
        };
        let mut written = Ok(());
        if let Some(folder) = &self.folder {
            written = folder.write(&results).map_err(testrig_client::Error::from);
            written = written.and(results::download(access, run, folder).await);
        } else if !run.belongings.is_empty() {
            tell(format!("note: the run has artifacts or coverage; {again}"));
        }
        output::print(testrig_report::summary(&results))?;
        written.map_err(|error| {
            Failure::incomplete(format!("cannot write the results: {error}")).and(&again)
        })?;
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
