//! The talk with one process that has a plugin in it.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::mem::take;
use std::path::{Path, PathBuf};
use std::time::Duration;

use testrig_os::guard::{Event, Excerpt, Exit, Finished, Mode, Process, Program};
use testrig_protocol::suite::{Case, Conclusion, FrameworkVerdict};
use testrig_protocol::units::without_colour;
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::{LEAST_TEARDOWN, Message, Order};
use crate::framework::{Key, Slot};
use crate::platform::with_plain_line_ends;
use crate::supervisor::Supervisor;
use crate::{Fault, UNLIMITED, cases};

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
    pub fault: Option<String>,
    pub is_of_later_step: bool,
    pub finished: Finished,
}

impl Ending {
    /// The last word of a controller. `name` is the framework's.
    pub fn conclusion(self, name: &str) -> Conclusion {
        let Finished { exit, aside, .. } = self.finished;
        let summary = with_plain_line_ends(without_colour(&aside).to_string());
        let summary = summary.trim_matches('\n').to_owned();
        let verdict = match (exit.unwrap_or(Exit::Unknown), self.expected, self.fault) {
            (_, _, Some(why)) => FrameworkVerdict::Failed(why),
            (Exit::Code(0), Some(0), _) => FrameworkVerdict::None,
            (Exit::Code(0), Some(_), _) => FrameworkVerdict::Passed,
            (Exit::Code(code), Some(expected), _) if code == expected => {
                FrameworkVerdict::TestsFailed
            }
            (exit, ..) => {
                let is_telling = |line: &&str| {
                    [
                        "ERROR",
                        "FAIL",
                        "!!!",
                        "Exit:",
                        "Coverage failure",
                        "Jest: ",
                    ]
                    .iter()
                    .any(|start| line.starts_with(start))
                        || line.contains("Error: ")
                };
                let cause = summary
                    .lines()
                    .rfind(is_telling)
                    .map(|line| format!(", saying: {}", line.trim_matches(['!', ' '])));
                let what = match self.is_of_later_step {
                    true => format!("a step after {name} {exit}"),
                    false => format!("{name} {exit} at the end of its session"),
                };
                FrameworkVerdict::Failed(what + &cause.unwrap_or_default())
            }
        };
        Conclusion {
            verdict,
            summary: if summary.trim().is_empty() {
                String::new()
            } else {
                summary + "\n"
            },
        }
    }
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
    /// The warnings that the plugin has given, and that nobody has taken yet.
    pub warnings: Vec<String>,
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
        (program, mode): (&Program, Mode),
        captures: Vec<PathBuf>,
        live_files: Vec<(&'static str, PathBuf)>,
    ) -> Result<Self, Fault> {
        Ok(Self {
            process: program.start(mode)?,
            heard: Vec::new(),
            searched: 0,
            output: Excerpt::default(),
            captures,
            live_files,
            test: None,
            warnings: Vec::new(),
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
            let heard = self.hear(deadline).await;
            if let Ok(Message::Fault(why)) = heard {
                let output = self.take_output();
                break Err(Fault { why, output });
            }
            match heard.map(&mut wanted) {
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
        let limit = slot.limit_of(&[key]);
        self.take_output();
        self.follow(key, slot);
        self.say(&order).await;
        let (mut reply, mut deadline) =
            (Reply::default(), Instant::now() + limit.max(LEAST_TEARDOWN));
        while reply.case.is_none() && (reply.began || reply.halt.is_none()) {
            match self.hear(deadline).await {
                Ok(Message::Late(verdict)) => reply.late = Some(verdict.into()),
                Ok(Message::Began(_)) => (reply.began, deadline) = (true, Instant::now() + limit),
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
        self.unfollow();
        reply
    }

    /// From now on the output is this test's, and people can end it.
    pub fn follow(&mut self, key: Key, slot: &Slot) {
        if self.test.as_ref().is_none_or(|(other, _)| *other != key) {
            slot.supervisor.output.restart(&self.live_files, None);
            self.test = Some((key, slot.supervisor.clone()));
        }
    }

    pub fn unfollow(&mut self) {
        self.test = None;
    }

    pub async fn finish(mut self, evidence: &[PathBuf], limit: Duration) -> Ending {
        self.end(&Order::Finish(evidence), limit).await
    }

    /// Gives the last order, and waits for the process to exit.
    pub async fn end(&mut self, order: &Order<'_>, limit: Duration) -> Ending {
        self.take_output();
        self.say(order).await;
        let (mut fault, mut is_of_later_step) = (None, false);
        let (mut late, mut expected, deadline) = (None, None, Instant::now() + limit);
        loop {
            match self.hear(deadline).await {
                Ok(Message::Late(verdict)) => late = Some(verdict.into()),
                Ok(Message::Expected(code)) => expected = Some(code),
                Ok(Message::Fault(why)) => fault = Some(why),
                Ok(Message::LaterStep(())) => is_of_later_step = true,
                Ok(_) => {}
                Err(finished) => {
                    break Ending {
                        late,
                        expected,
                        fault,
                        is_of_later_step,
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

    pub fn take_output(&mut self) -> String {
        // A thread that never stops printing must not keep us here.
        let unread = std::iter::from_fn(|| self.process.unread_output()).take(64);
        unread.for_each(|bytes| self.output.push(&bytes));
        take(&mut self.output).to_string()
    }

    /// The next message, or how the process ended. At the deadline it is ended.
    pub async fn hear(&mut self, deadline: Instant) -> Result<Message, Finished> {
        let exit = loop {
            let unsearched = &self.heard[self.searched..];
            if let Some(end) = unsearched.iter().position(|&byte| byte == b'\n') {
                let line = Vec::from_iter(self.heard.drain(..=take(&mut self.searched) + end));
                match serde_json::from_slice(&line) {
                    Ok(Message::Warning(text)) => self.warnings.push(text),
                    Ok(message) => return Ok(message),
                    Err(_) if line == b"\n" => {}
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
