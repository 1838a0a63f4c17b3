//! One pytest process, and the talk with the plugin in it.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::mem::take;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;
use testrig_os::guard::{Event, Excerpt, Exit, Finished, Mode, Process, Program};
use testrig_protocol::suite::{Case, Outcome};
use tokio::time::Instant;

use super::Collection;
use crate::{Fault, cases};

/// A short timeout for tests says nothing of how long their imports may take.
pub(super) const LEAST_START: Duration = Duration::from_secs(600);
const LEAST_CLOSE: Duration = Duration::from_secs(30);
/// What pytest exits with, and what it does if it has no tests. The plugin hides failed tests from it.
const USUAL_EXITS: [i32; 2] = [0, 5];

#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Message {
    Collected(Collection),
    /// A fixture of the test before failed as it was torn down.
    Late(Verdict),
    Began(()),
    Result(Verdict),
}

#[derive(Debug, Deserialize)]
struct Verdict {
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

pub(crate) struct Reply {
    pub late: Option<Case>,
    pub began: bool,
    pub case: Case,
    pub alive: bool,
}

#[derive(Debug)]
pub(crate) struct Session {
    process: Process,
    /// What the plugin has said that is not yet a whole line, and how much of it has no line end.
    heard: Vec<u8>,
    searched: usize,
    /// What escaped pytest's capture, since the last result.
    output: Excerpt,
    /// The files that pytest captures standard output and error in, and prints its own to.
    captures: [PathBuf; 3],
}

impl Session {
    pub(super) async fn start(
        program: &Program,
        folder: &Path,
        limit: Duration,
    ) -> Result<(Self, Collection), Fault> {
        let mut session = Self {
            process: program.start(Mode::Talking)?,
            heard: Vec::new(),
            searched: 0,
            output: Excerpt::default(),
            captures: [1, 2, 3].map(|stream| {
                let slot = program.get("TESTRIG_SLOT").cloned().unwrap_or_default();
                folder.join(format!("captured-gw{}-{stream}", slot.display()))
            }),
        };
        match session.hear(Instant::now() + limit).await {
            Ok(Message::Collected(collection)) => {
                session.take_output();
                Ok((session, collection))
            }
            Ok(_) => Err(Fault::new("pytest ran a test before it had collected")),
            Err(finished) if finished.is_success() => Err(Fault {
                why: "the command ended without collecting tests; it must start pytest, and pass its variables and standard input on".to_owned(),
                output: finished.aside,
            }),
            Err(finished) => Err(Fault::of("pytest", finished)),
        }
    }

    pub async fn run(&mut self, id: &str, next: Option<&str>, limit: Duration) -> Reply {
        let order = serde_json::json!([id, next]).to_string() + "\n";
        // A process that cannot be told shows as one that has ended.
        let _ = self.process.say(order.as_bytes()).await;
        let (mut late, mut began, mut deadline) =
            (None, false, Instant::now() + limit.max(LEAST_CLOSE));
        let (case, alive) = loop {
            match self.hear(deadline).await {
                Ok(Message::Late(verdict)) => late = Some(verdict.into()),
                Ok(Message::Began(())) => (began, deadline) = (true, Instant::now() + limit),
                Ok(Message::Collected(_)) => {}
                Ok(Message::Result(verdict)) => {
                    let mut case = Case::from(verdict);
                    case.output += &self.take_output();
                    break (case, true);
                }
                Err(finished) => break (cases::unfinished(finished, limit), false),
            }
        };
        Reply {
            late,
            began,
            case,
            alive,
        }
    }

    /// Returns what went wrong in tearing down.
    pub async fn close(mut self, limit: Duration) -> Option<Case> {
        let _ = self.process.say(b"null\n").await;
        let (mut late, deadline) = (None, Instant::now() + limit.max(LEAST_CLOSE));
        loop {
            match self.hear(deadline).await {
                Ok(Message::Late(verdict)) => late = Some(verdict.into()),
                Ok(_) => {}
                Err(Finished {
                    exit: Some(Exit::Code(code)),
                    ..
                }) if USUAL_EXITS.contains(&code) => return late,
                Err(finished) => {
                    return Some(cases::failed(Fault::of(
                        "after this test, pytest",
                        finished,
                    )));
                }
            }
        }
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
            if let Some(end) = self.heard[self.searched..]
                .iter()
                .position(|&byte| byte == b'\n')
            {
                let line: Vec<u8> = self
                    .heard
                    .drain(..=take(&mut self.searched) + end)
                    .collect();
                match serde_json::from_slice(&line) {
                    Ok(message) => return Ok(message),
                    Err(_) => self.output.push(&line),
                }
                continue;
            }
            self.searched = self.heard.len();
            match self.process.next_before(deadline).await {
                Some(Event::Output(bytes)) => self.output.push(&bytes),
                Some(Event::Aside(bytes)) => self.heard.extend(bytes),
                Some(Event::Exit(exit)) => break Some(exit),
                None => {
                    self.process
                        .finish(Duration::ZERO, |bytes| self.output.push(bytes))
                        .await;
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
            aside: self.take_output(),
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
