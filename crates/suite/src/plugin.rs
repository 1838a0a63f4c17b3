//! A test process with a plugin of testrig's in it, and the talk with that plugin.
//!
//! Orders and messages are lines of JSON on the process's standard input, which is a socket. That
//! survives wrappers such as `uv run`, and no id ever goes on a command line. The plugin speaks
//! first, with [`Message::Started`], and then only when it has had an [`Order`].

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::mem::take;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use testrig_os::guard::{Event, Excerpt, Finished, Mode, Process, Program};
use testrig_protocol::suite::{Case, ListedTest, Outcome};
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tokio::time::Instant;

use crate::framework::{Key, Slot};
use crate::supervisor::Supervisor;
use crate::{Fault, UNLIMITED, cases};

/// A short timeout for tests says nothing of how long their fixtures may take to end.
pub(crate) const LEAST_TEARDOWN: Duration = Duration::from_secs(30);

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Order<'a> {
    /// The first order to a controller: whether it is to collect tests itself.
    Collect(bool),
    /// Answered by `Listed`.
    List(()),
    /// Answered by `Began` and `Result`, or by `Halt` alone. The test `next` is likely to follow.
    Run {
        id: &'a str,
        next: Option<&'a str>,
        /// Whether the test counts for reports. If not, it leaves no evidence.
        counts: bool,
    },
    /// Tear all fixtures down. Answered by `Idle`, as soon as tests have been collected.
    Rest(()),
    /// End the session, after taking in the evidence in these files and folders.
    Finish(&'a [PathBuf]),
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Message {
    Started(RunOptions),
    Listed(Collection),
    /// A fixture of the test before failed as it was torn down.
    Late(Verdict),
    Began(()),
    /// No more tests should run, for this reason. It may come before a `Result`.
    Halt(String),
    Result(Verdict),
    Idle(()),
    /// The exit code that the tests alone would give.
    Expected(i32),
}

/// What the command and the project's configuration ask for.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct RunOptions {
    /// Whether the command asks for several processes itself. `at_once` has the most that it wants.
    pub is_parallel: bool,
    pub at_once: Option<u32>,
    /// Whether the command asks for the tests of a file to be spread, or to be kept together.
    pub splits: Option<bool>,
    pub most_failures: Option<u32>,
    /// What only works in one process, if anything does.
    pub needs_one_process: Option<String>,
    /// How long a test may take.
    pub seconds: Option<f64>,
    /// The words that the configuration adds to the command.
    pub words: Vec<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Collection {
    pub tests: Vec<ListedTest>,
    /// Files that could not be loaded, or that skipped themselves. Each is run as a test.
    pub unusable: Vec<String>,
    /// What only works in one process, if anything does.
    pub needs_one_process: Option<String>,
    /// What would see only a part of the suite in several, unless the user knows better.
    pub prefers_one_process: Option<String>,
    /// The project has hooks of its own on the session, which may look at the tests that it has collected.
    pub has_own_hooks: bool,
    /// The words of the command that say where tests are, and the way to where ids start from.
    pub locations: Vec<String>,
    pub rootdir: PathBuf,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Verdict {
    outcome: Outcome,
    seconds: f64,
    message: String,
    output: String,
}

impl From<Verdict> for Case {
    fn from(verdict: Verdict) -> Self {
        Self {
            time: Duration::try_from_secs_f64(verdict.seconds).unwrap_or_default(),
            output: verdict.output,
            ..Self::new(verdict.outcome, verdict.message)
        }
    }
}

#[derive(Default)]
pub(crate) struct Reply {
    pub late: Option<Case>,
    pub began: bool,
    pub halt: Option<String>,
    pub case: Option<Case>,
    pub has_died: bool,
}

/// How a session ended.
pub(crate) struct Ending {
    pub late: Option<Case>,
    pub expected: Option<i32>,
    pub finished: Finished,
}

#[derive(Debug)]
pub(crate) struct Session {
    process: Process,
    /// What the plugin has said that is not yet a whole line, and how much of it has no line end.
    heard: Vec<u8>,
    searched: usize,
    /// What escaped the framework's capture, since the last result.
    output: Excerpt,
    /// The files that the framework captures a test's output in.
    captures: Vec<PathBuf>,
    /// The files that show a running test's output, each with a title.
    live_files: Vec<(&'static str, PathBuf)>,
    /// The test that is running, with the supervisor of its slot.
    test: Option<(Key, Supervisor)>,
}

/// A session that nobody is talking to. Its output is still read, so that it never blocks.
pub(crate) struct IdleSession {
    wake: oneshot::Sender<()>,
    task: JoinSet<Session>,
}

impl IdleSession {
    pub async fn wake(mut self) -> Option<Session> {
        drop(self.wake);
        self.task.join_next().await?.ok()
    }
}

impl Session {
    pub fn start(
        program: &Program,
        captures: Vec<PathBuf>,
        live_files: Vec<(&'static str, PathBuf)>,
    ) -> Result<Self, Fault> {
        Ok(Self {
            process: program.start(Mode::Talking)?,
            heard: Vec::new(),
            searched: 0,
            output: Excerpt::default(),
            captures,
            live_files,
            test: None,
        })
    }

    /// Gives an order, and waits for the message that `wanted` takes. `name` is the framework's.
    pub async fn ask<T>(
        &mut self,
        name: &str,
        (order, limit): (Option<Order<'_>>, Duration),
        mut wanted: impl FnMut(Message) -> Option<T>,
    ) -> Result<T, Fault> {
        if let Some(order) = order {
            self.say(&order).await;
        }
        let deadline = Instant::now() + limit;
        loop {
            match self.hear(deadline).await.map(&mut wanted) {
                Ok(Some(answer)) => break Ok(answer),
                Ok(None) => {}
                Err(finished) if finished.is_success() => {
                    break Err(Fault {
                        why: format!(
                            "the command ended without collecting tests; it must start {name}, and pass its variables and standard input on"
                        ),
                        output: finished.aside,
                    });
                }
                Err(finished) => break Err(Fault::of(name, finished)),
            }
        }
    }

    pub async fn run(&mut self, order: Order<'_>, key: Key, slot: &Slot) -> Reply {
        let limit = slot.limit;
        self.take_output();
        slot.supervisor.output.restart(&self.live_files, None);
        self.test = Some((key, slot.supervisor.clone()));
        self.say(&order).await;
        let (mut reply, mut deadline) =
            (Reply::default(), Instant::now() + limit.max(LEAST_TEARDOWN));
        while reply.case.is_none() && (reply.began || reply.halt.is_none()) {
            match self.hear(deadline).await {
                Ok(Message::Late(verdict)) => reply.late = Some(verdict.into()),
                Ok(Message::Began(())) => (reply.began, deadline) = (true, Instant::now() + limit),
                Ok(Message::Halt(why)) => reply.halt = Some(why),
                Ok(Message::Result(verdict)) => {
                    reply.case.insert(verdict.into()).output += &self.take_output()
                }
                Ok(_) => {}
                Err(finished) => {
                    (reply.case, reply.has_died) = (Some(cases::unfinished(finished, limit)), true)
                }
            }
        }
        self.test = None;
        reply
    }

    pub async fn finish(mut self, evidence: &[PathBuf], limit: Duration) -> Ending {
        self.take_output();
        self.say(&Order::Finish(evidence)).await;
        let (mut late, mut expected, deadline) = (None, None, Instant::now() + limit);
        loop {
            match self.hear(deadline).await {
                Ok(Message::Late(verdict)) => late = Some(verdict.into()),
                Ok(Message::Expected(code)) => expected = Some(code),
                Ok(_) => {}
                Err(finished) => {
                    break Ending {
                        late,
                        expected,
                        finished,
                    };
                }
            }
        }
    }

    pub fn park(mut self) -> IdleSession {
        let ((wake, woken), mut task) = (oneshot::channel(), JoinSet::new());
        task.spawn(async move {
            let listen = async { while self.hear(Instant::now() + UNLIMITED).await.is_ok() {} };
            tokio::select! {
                () = listen => {}
                _ = woken => {}
            }
            self
        });
        IdleSession { wake, task }
    }

    /// A process that cannot be told shows as one that has ended.
    pub async fn say(&mut self, order: &Order<'_>) {
        let line = serde_json::to_string(order).unwrap_or_default() + "\n";
        let _ = self.process.say(line.as_bytes()).await;
    }

    fn take_output(&mut self) -> String {
        // A thread that never stops printing must not keep us here.
        let unread = std::iter::from_fn(|| self.process.unread_output()).take(64);
        unread.for_each(|bytes| self.output.push(&bytes));
        take(&mut self.output).to_string()
    }

    /// The next message, or how the process ended. At the deadline it is ended.
    async fn hear(&mut self, deadline: Instant) -> Result<Message, Finished> {
        let exit = loop {
            let unsearched = &self.heard[self.searched..];
            if let Some(end) = unsearched.iter().position(|&byte| byte == b'\n') {
                let line = Vec::from_iter(self.heard.drain(..=take(&mut self.searched) + end));
                match serde_json::from_slice(&line) {
                    Ok(message) => return Ok(message),
                    Err(_) => self.output.push(&line),
                }
                continue;
            }
            self.searched = self.heard.len();
            let event = match &self.test {
                Some((key, supervisor)) => {
                    supervisor
                        .next(&mut self.process, deadline, |other| other == *key)
                        .await
                }
                None => self.process.next_before(deadline).await,
            };
            match event {
                Some(Event::Output(bytes)) => {
                    self.output.push(&bytes);
                    if let Some((_, supervisor)) = &self.test {
                        supervisor.output.push(false, &bytes);
                    }
                }
                Some(Event::Aside(bytes)) => self.heard.extend(bytes),
                Some(Event::Exit(exit)) => break Some(exit),
                None => {
                    let keep = |bytes: &[u8]| self.output.push(bytes);
                    self.process.finish(Duration::ZERO, keep).await;
                    break None;
                }
            }
        };
        Err(Finished {
            exit,
            output: self
                .captures
                .iter()
                .flat_map(|path| tail_of(path))
                .collect(),
            aside: take(&mut self.output).to_string(),
        })
    }
}

/// What a test had printed when its process died.
fn tail_of(path: &Path) -> std::io::Result<String> {
    const KEPT: u64 = 8 << 10;
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(KEPT)))?;
    file.take(KEPT).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
