//! The owner's side of a guarded program.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

use super::{Excerpt, Exit, GuardPool, Mode};
use crate::platform::files::PATH_LIST_SEPARATOR;
use crate::platform::guard::{Channels, start};
use crate::shell::IS_CMD;

/// After the exit, all that was written is in the pipes. More than they hold comes from a process
/// that is out of reach.
const LAST_READS: u32 = 64;

/// What to run, where, and with which variables. Its copies know each other's processes.
#[derive(Clone, Debug)]
pub struct Program {
    pub words: Vec<OsString>,
    pub folder: PathBuf,
    /// The program's whole environment: nothing else is inherited.
    pub variables: BTreeMap<OsString, OsString>,
    /// Each supervisor that is alive holds a receiver.
    supervisors: watch::Sender<()>,
}

impl Program {
    /// A program with this process's variables, and no words yet.
    pub fn in_folder(folder: &Path) -> Self {
        Self {
            words: Vec::new(),
            folder: folder.to_owned(),
            variables: std::env::vars_os().collect(),
            supervisors: watch::Sender::new(()),
        }
    }

    /// A copy with more words.
    pub fn with(&self, words: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        let mut program = self.clone();
        program.words.extend(words.into_iter().map(Into::into));
        program
    }

    pub fn set(&mut self, name: impl Into<OsString>, value: impl Into<OsString>) {
        let name = self.spelling_of(name.into());
        self.variables.insert(name, value.into());
    }

    pub fn get(&self, name: &str) -> Option<&OsString> {
        self.variables.get(&self.spelling_of(name.into()))
    }

    /// The name as these variables have it, where the platform knows no letter case.
    fn spelling_of(&self, name: OsString) -> OsString {
        let is_same = |own: &&OsString| own.eq_ignore_ascii_case(&name);
        let own = IS_CMD.then(|| self.variables.keys().find(is_same).cloned());
        own.flatten().unwrap_or(name)
    }

    /// Puts a folder first in a variable such as `PATH`.
    pub fn prepend(&mut self, name: &str, folder: &Path) {
        let mut value = OsString::from(folder);
        if let Some(rest) = self.get(name).filter(|rest| !rest.is_empty()) {
            value.extend([PATH_LIST_SEPARATOR.as_ref(), rest.as_os_str()]);
        }
        self.set(name, value);
    }

    /// Waits until no process is left of this program or any of its copies.
    pub async fn all_ended(&self) {
        self.supervisors.closed().await;
    }

    pub fn start(&self, mode: Mode) -> io::Result<Process> {
        Ok(self.adopt(start(self, mode)?))
    }

    /// Does what [`start`](Self::start) does. It is quicker if the pool has served a program with the same folder and variables.
    pub fn start_from(&self, pool: &GuardPool, mode: Mode) -> io::Result<Process> {
        match pool.start(self, mode) {
            Some(started) => Ok(self.adopt(started)),
            None => self.start(mode),
        }
    }

    fn adopt(
        &self,
        (channels, all_ended): (Channels, impl Future<Output = ()> + Send + 'static),
    ) -> Process {
        let alive = self.supervisors.subscribe();
        tokio::spawn(async move { (all_ended.await, drop(alive)) });
        Process {
            channels,
            exit: None,
            last_reads: LAST_READS,
        }
    }

    /// Runs the program to its end, or for `limit` at most. `read` sees all of its output.
    pub async fn run(&self, mode: Mode, limit: Duration, read: impl FnMut(&[u8])) -> Finished {
        match self.start(mode) {
            Ok(mut process) => process.finish(limit, read).await,
            Err(error) => self.unstarted(&error),
        }
    }

    /// What came of the program, if [`start`](Self::start) has failed.
    pub fn unstarted(&self, error: &io::Error) -> Finished {
        let why = format!("in {}: {error}", self.folder.display());
        Finished {
            exit: Some(Exit::Unstarted(why)),
            output: String::new(),
            aside: String::new(),
        }
    }
}

#[derive(Debug)]
pub struct Finished {
    /// The exit, or `None` if the program ran out of time.
    pub exit: Option<Exit>,
    /// `output` and `aside` are excerpts.
    pub output: String,
    pub aside: String,
}

impl Finished {
    pub fn is_success(&self) -> bool {
        self.exit == Some(Exit::Code(0))
    }
}

#[derive(Debug)]
pub enum Event {
    Output(Vec<u8>),
    Aside(Vec<u8>),
    /// The exit comes last, and again whenever an event is asked for.
    Exit(Exit),
}

/// A running program. Dropping this ends it and all its descendants.
#[derive(Debug)]
pub struct Process {
    channels: Channels,
    exit: Option<Exit>,
    last_reads: u32,
}

impl Process {
    /// Waits for the next event. This is safe to cancel.
    pub async fn next(&mut self) -> Event {
        let Channels {
            output,
            aside,
            status,
            ..
        } = &mut self.channels;
        let exit = loop {
            if let Some(exit) = &self.exit {
                break exit.clone();
            }
            tokio::select! {
                Some(bytes) = output.read(), if !output.ended => return Event::Output(bytes),
                Some(bytes) = aside.read(), if !aside.ended => return Event::Aside(bytes),
                exit = status.exit() => self.exit = Some(exit),
            }
        };
        self.last_reads = self.last_reads.saturating_sub(1);
        let left = || {
            (aside.read_now().map(Event::Aside)).or_else(|| output.read_now().map(Event::Output))
        };
        let left = (self.last_reads > 0).then(left).flatten();
        left.unwrap_or(Event::Exit(exit))
    }

    /// Output that has been written, but not yet been an event.
    pub fn unread_output(&mut self) -> Option<Vec<u8>> {
        self.channels.output.read_now()
    }

    /// Writes to a program in [`Mode::Talking`] or [`Mode::Answering`].
    pub async fn say(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.channels.write_input(bytes).await
    }

    /// Lets a program in [`Mode::Talking`] or [`Mode::Answering`] read to the end of its input.
    pub fn close_input(&mut self) {
        self.channels.close_input();
    }

    /// Ends the program. Its last output and its exit still come as events.
    pub fn end(&self) {
        self.channels.end_program();
    }

    /// Waits for the program's exit, and ends it after `limit`. `read` sees all of its output.
    pub async fn finish(&mut self, limit: Duration, mut read: impl FnMut(&[u8])) -> Finished {
        let (mut output, mut aside) = (Excerpt::default(), Excerpt::default());
        let (deadline, mut in_time) = (Instant::now() + limit, true);
        let exit = loop {
            let event = match in_time {
                true => self.next_before(deadline).await,
                false => Some(self.next().await),
            };
            match event {
                Some(Event::Output(bytes)) => {
                    read(&bytes);
                    output.push(&bytes);
                }
                Some(Event::Aside(bytes)) => aside.push(&bytes),
                Some(Event::Exit(exit)) => break exit,
                None => {
                    in_time = false;
                    self.end();
                }
            }
        };
        Finished {
            exit: in_time.then_some(exit),
            output: output.to_string(),
            aside: aside.to_string(),
        }
    }

    /// `None` if the program still runs at the deadline, however much it writes.
    pub async fn next_before(&mut self, deadline: Instant) -> Option<Event> {
        if Instant::now() < deadline
            && let Ok(event) = timeout_at(deadline, self.next()).await
        {
            return Some(event);
        }
        match self.exit.is_some() || self.channels.status.is_clearing_up() {
            true => Some(self.next().await),
            false => None,
        }
    }

    /// Reads and drops what the processes that a program left behind write.
    pub async fn discard_output(mut self) {
        while self.channels.output.read().await.is_some() {}
        std::future::pending().await
    }
}
