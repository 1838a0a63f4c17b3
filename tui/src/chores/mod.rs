//! What the dashboard does by itself, beside its screen: requests, scripts, and actions that may take long.

mod commands;
mod scripts;

use std::path::PathBuf;

use testrig_client::{Access, Client};
use testrig_planfile::{Draft, Flags};
use testrig_protocol::AgentName;
use testrig_protocol::client::Action;
use testrig_protocol::view::RunView;
use testrig_replay::{Exchange, Played, Request};
use tokio::sync::mpsc::{self, Receiver, Sender};
use tokio::sync::oneshot;
use tokio::task::JoinSet;

use self::commands::{command, execute, start};
use self::scripts::{run, send, take};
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
        match chore {
            Chore::Send(draft, request) => {
                self.for_the_console(async move { send(*draft, request, &news).await })
            }
            Chore::Run(script, config, flags) => {
                self.for_the_console(async move { run(script, config, *flags, &news).await })
            }
            Chore::Cancel => self.of_the_console = JoinSet::new(),
            Chore::StopExecuting => self.executing = None,
            Chore::Execute(doing, words) => {
                let (stop, stopped) = oneshot::channel();
                self.executing = Some(stop);
                self.spawn(async move {
                    News::Executed(in_words(doing, execute(access, words, stopped).await).into())
                });
            }
            Chore::Act(action) => self.spawn(act(access, action)),
            Chore::Log(name) => self.spawn(async move {
                match async { Client::connect(&access).await?.log(name.clone()).await }.await {
                    Ok(log) => News::Log(name, log),
                    Err(why) => News::Done(Err(why.to_string())),
                }
            }),
            Chore::Start(plan, config) => self.spawn(async move {
                in_words(format!("start {plan}"), start(access, &plan, config).await)
            }),
            Chore::Show(title, words) => self.spawn(async move {
                match command(access, words).await {
                    Ok(text) => News::Text(title, text),
                    refusal => in_words(title, refusal),
                }
            }),
            Chore::Accept(run, cause) => {
                self.spawn(async move { News::Done(take(access, &run, cause).await) })
            }
        }
    }

    fn spawn(&self, chore: impl Future<Output = News> + Send + 'static) {
        let news = self.sender.clone();
        tokio::spawn(async move { _ = news.send(chore.await).await });
    }

    /// It ends the one before.
    fn for_the_console(&mut self, chore: impl Future<Output = Outcome> + Send + 'static) {
        let news = self.sender.clone();
        self.of_the_console = JoinSet::new();
        self.of_the_console
            .spawn(async move { _ = news.send(News::Ended(chore.await)).await });
    }
}

async fn act(access: Access, action: Action) -> News {
    // The table shows what a change to its agents has done.
    let gap = match action {
        Action::Agents(..) => "; ",
        _ => "\n",
    };
    let title = action.to_string();
    let outcome = async { Client::connect(&access).await?.act(action).await }.await;
    in_words(title, outcome.map(|text| text.replace('\n', gap)))
}

fn in_words(title: String, outcome: Result<String, impl ToString>) -> News {
    match outcome.map_err(|why| why.to_string()) {
        Ok(text) | Err(text) if text.contains('\n') => News::Text(title, text),
        Err(why) if why.len() > LONGEST_LINE => News::Text(format!("not done: {title}"), why),
        outcome => News::Done(outcome),
    }
}
