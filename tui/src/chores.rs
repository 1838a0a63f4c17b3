//! What the dashboard does by itself, beside its screen: requests, scripts, and actions that may take long.

use std::path::PathBuf;
use std::time::Duration;

use testrig_client::{Access, Client, HUB_VARIABLE, TOKEN_VARIABLE, Transfer};
use testrig_os::guard::{Exit, Mode, Program};
use testrig_plan::{Draft, Flags, PlanError};
use testrig_protocol::AgentName;
use testrig_protocol::client::Action;
use testrig_protocol::units::counted;
use testrig_protocol::view::RunView;
use testrig_replay::{Document, Exchange, Line, Played, Request, Solo, accept, answers_in, save};
use tokio::sync::mpsc::{self, Receiver, Sender};
use tokio::sync::oneshot;
use tokio::task::JoinSet;

use crate::console::Outcome;

/// When it is full, a script waits for the screen.
const QUEUE: usize = 256;
/// A longer refusal would lose its advice at the edge of a small screen.
const LONGEST_LINE: usize = 76;

pub(crate) enum Chore {
    Send(Box<Draft>, Request),
    /// A script, with a run configuration.
    Run(PathBuf, Option<PathBuf>, Box<Flags>),
    /// Ends those two.
    Cancel,
    /// One cause of a replay, or all.
    Accept(Box<RunView>, Option<String>),
    Act(Action),
    Log(AgentName),
    /// A plan, with a run configuration.
    Start(String, Option<String>),
    /// A title, and the words of a command whose output is to be shown.
    Show(String, Vec<String>),
    /// What it does, and the words of the command that does it.
    Execute(String, Vec<String>),
    /// Ends that.
    StopExecuting,
}

pub(crate) enum News {
    Answered(Box<Exchange>),
    /// A script with so many cases has begun.
    Began(usize),
    Played(String, Played),
    /// The Console's chore has ended.
    Ended(Outcome),
    /// The command of an execution has.
    Executed(Box<News>),
    /// Any other has.
    Done(Outcome),
    /// The same, with more than a line to say, under a title.
    Text(String, String),
    Log(AgentName, String),
}

pub(crate) struct Chores {
    access: Access,
    sender: Sender<News>,
    pub news: Receiver<News>,
    of_the_console: JoinSet<()>,
    /// Dropping it ends the execution that the dashboard has started.
    executing: Option<oneshot::Sender<()>>,
}

fn sentence(error: impl Into<PlanError>) -> String {
    error.into().sentence()
}

impl Chores {
    pub fn new(access: Access) -> Self {
        let (sender, news) = mpsc::channel(QUEUE);
        Self {
            access,
            sender,
            news,
            of_the_console: JoinSet::new(),
            executing: None,
        }
    }

    pub fn start(&mut self, chore: Chore) {
        let (news, access) = (self.sender.clone(), self.access.clone());
        if matches!(chore, Chore::Send(..) | Chore::Run(..) | Chore::Cancel) {
            self.of_the_console = JoinSet::new();
        }
        match chore {
            Chore::Send(draft, request) => {
                _ = self.of_the_console.spawn(async move {
                    _ = news
                        .send(News::Ended(send(*draft, request, &news).await))
                        .await
                })
            }
            Chore::Run(script, config, flags) => {
                _ = self.of_the_console.spawn(async move {
                    _ = news
                        .send(News::Ended(run(script, config, *flags, &news).await))
                        .await
                })
            }
            Chore::Cancel => {}
            Chore::StopExecuting => self.executing = None,
            Chore::Execute(doing, words) => {
                let (stop, stopped) = oneshot::channel();
                self.executing = Some(stop);
                tokio::spawn(async move {
                    _ = news
                        .send(News::Executed(
                            in_words(doing, execute(access, words, stopped).await).into(),
                        ))
                        .await
                });
            }
            Chore::Act(action) => {
                _ = tokio::spawn(async move {
                    // The table shows what a change to its agents has done.
                    let (title, gap) = (
                        action.to_string(),
                        if matches!(action, Action::Agents(..)) {
                            "; "
                        } else {
                            "\n"
                        },
                    );
                    let outcome = async { Client::connect(&access).await?.act(action).await }.await;
                    _ = news
                        .send(in_words(title, outcome.map(|text| text.replace('\n', gap))))
                        .await
                })
            }
            Chore::Log(name) => {
                _ = tokio::spawn(async move {
                    let log =
                        async { Client::connect(&access).await?.log(name.clone()).await }.await;
                    _ = news
                        .send(log.map_or_else(
                            |why| News::Done(Err(why.to_string())),
                            |log| News::Log(name, log),
                        ))
                        .await
                })
            }
            Chore::Start(plan, config) => {
                _ = tokio::spawn(async move {
                    _ = news
                        .send(in_words(
                            format!("start {plan}"),
                            start(access, &plan, config).await,
                        ))
                        .await
                })
            }
            Chore::Show(title, words) => {
                _ = tokio::spawn(async move {
                    _ = news
                        .send(match command(access, words).await {
                            Ok(text) => News::Text(title, text),
                            refusal => in_words(title, refusal),
                        })
                        .await
                })
            }
            Chore::Accept(run, cause) => {
                _ = tokio::spawn(async move {
                    _ = news.send(News::Done(take(access, &run, cause).await)).await
                })
            }
        }
    }
}

fn in_words(title: String, outcome: Result<String, impl ToString>) -> News {
    match outcome.map_err(|why| why.to_string()) {
        Ok(text) | Err(text) if text.contains('\n') => News::Text(title, text),
        Err(why) if why.len() > LONGEST_LINE => News::Text(format!("not done: {title}"), why),
        outcome => News::Done(outcome),
    }
}

/// It is the command that does it, so a plan starts just as it would from a shell.
async fn start(access: Access, plan: &str, config: Option<String>) -> Outcome {
    let words = ["run", "--detach"]
        .map(str::to_owned)
        .into_iter()
        .chain(config.map(|path| format!("--config={path}")))
        .chain(["--", plan].map(str::to_owned));
    Ok(format!(
        "{plan} is submitted as run {}",
        command(access, words.collect()).await?
    ))
}

/// What one of this program's commands prints.
async fn command(access: Access, words: Vec<String>) -> Outcome {
    let mut command = tokio::process::Command::new("/proc/self/exe");
    command.args(words);
    command
        .env(HUB_VARIABLE, access.hub.to_string())
        .env(TOKEN_VARIABLE, access.token.to_string());
    let output = command
        .stdin(std::process::Stdio::null())
        .output()
        .await
        .map_err(|error| error.to_string())?;
    let [text, why] = [output.stdout, output.stderr]
        .map(|bytes| String::from_utf8_lossy(&bytes).trim_end().to_owned());
    match output.status.success() {
        true => Ok(text),
        false => Err(why.trim_start_matches("error: ").to_owned()),
    }
}

/// Likewise, and under a guard, so that it cannot outlive the dashboard.
async fn execute(access: Access, words: Vec<String>, stopped: oneshot::Receiver<()>) -> Outcome {
    let mut program = Program::in_folder(&std::env::current_dir().unwrap_or_default())
        .with(["/proc/self/exe"])
        .with(words);
    program.set(HUB_VARIABLE, access.hub.to_string());
    program.set(TOKEN_VARIABLE, access.token.to_string());
    let finished = tokio::select! {
     finished = program.run(Mode::Split, Duration::from_secs(366 * 24 * 3600), |_| {}) => finished,
     _ = stopped => return Ok("the execution was ended here".to_owned()),
    };
    match finished
        .aside
        .rsplit_once("error: ")
        .filter(|_| finished.output.is_empty())
    {
        Some((_, why)) => Err(why.trim().to_owned()),
        None if finished.is_success() => Ok("the execution has passed".to_owned()),
        None if finished.exit == Some(Exit::Code(1)) => Err("the execution has failed".to_owned()),
        None => Err("the execution has ended short of its goal".to_owned()),
    }
}

async fn send(draft: Draft, request: Request, news: &Sender<News>) -> Outcome {
    let line = Line::open(draft).await.map_err(sentence)?;
    let exchange = line
        .send(request)
        .await
        .map_err(|cause| format!("{}; {}", cause.name(), cause.advice()))?;
    let words = match exchange.origin == line.primary().base() {
        true => format!("{} answered", exchange.origin),
        false => format!(
            "the primary cannot be reached, so the secondary {} answered",
            exchange.origin
        ),
    };
    let _ = news.send(News::Answered(exchange.into())).await;
    Ok(words)
}

async fn run(
    script: PathBuf,
    config: Option<PathBuf>,
    flags: Flags,
    news: &Sender<News>,
) -> Outcome {
    let (mut draft, mut document) = (
        Draft::from_script(&script),
        Document::read(&script).map_err(sentence)?,
    );
    // The servers on the screen are the ones that are meant.
    document
        .script
        .control
        .keys
        .configfile
        .take_if(|_| flags.target.is_some());
    document
        .give_to(&mut draft, config.as_deref())
        .and_then(|()| draft.apply(flags))
        .map_err(sentence)?;
    let mut solo = Solo::new(draft).await.map_err(sentence)?;
    let (cases, mut counts, mut on_secondary) = (
        solo.replayer.script.cases.len(),
        testrig_protocol::replay::Counts::default(),
        false,
    );
    let _ = news.send(News::Began(cases)).await;
    for case in 0..cases {
        let played = solo.play(case).await;
        counts.add(played.reason);
        on_secondary |= played.on_secondary;
        let _ = news
            .send(News::Played(
                solo.replayer.script.cases[case].request.line(),
                played,
            ))
            .await;
    }
    let words = format!(
        "{}: {}{}",
        script.display(),
        counts.in_words(),
        if on_secondary {
            "; the secondary took over"
        } else {
            ""
        }
    );
    if counts.matched == counts.cases {
        Ok(words)
    } else {
        Err(words)
    }
}

async fn take(access: Access, run: &RunView, cause: Option<String>) -> Outcome {
    let path = run
        .replay
        .as_ref()
        .map(|replay| replay.script.clone())
        .unwrap_or_default();
    let document = Document::read(&path).map_err(sentence)?;
    let papers = Transfer::new(access)
        .papers(run)
        .await
        .map_err(|error| error.to_string())?;
    let taken = accept(
        &document,
        &answers_in(papers).map_err(sentence)?,
        cause.as_deref(),
    )
    .map_err(sentence)?;
    if taken.cases > 0 {
        save(&path, &taken.bytes).map_err(sentence)?;
    }
    let cases = counted(taken.cases as u64, "case");
    match taken.warning() {
        Some(warning) => Err(format!("changed {cases}, but {warning}")),
        None => Ok(format!("changed {cases} in {}", path.display())),
    }
}
