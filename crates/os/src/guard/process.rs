//! The owner's side of a guarded program.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe;
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

use super::{Excerpt, Exit, KEEPER, Mode};

/// After the exit, all that was written is in the pipes. More than they hold comes from a process
/// that is out of reach.
const LAST_READS: u32 = 64;
const READ: usize = 32 << 10;

/// What to run, where, and with which variables. Its copies know each other's processes.
#[derive(Clone, Debug)]
pub struct Program {
    pub words: Vec<OsString>,
    pub folder: PathBuf,
    /// All of them: nothing else is inherited.
    pub variables: BTreeMap<OsString, OsString>,
    /// Each keeper that is alive holds a receiver.
    keepers: watch::Sender<()>,
}

impl Program {
    /// One with this process's variables, and no words yet.
    pub fn in_folder(folder: &Path) -> Self {
        Self {
            words: Vec::new(),
            folder: folder.to_owned(),
            variables: std::env::vars_os().collect(),
            keepers: watch::Sender::new(()),
        }
    }

    /// A copy with more words.
    pub fn with(&self, words: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        let mut program = self.clone();
        program.words.extend(words.into_iter().map(Into::into));
        program
    }

    pub fn set(&mut self, name: impl Into<OsString>, value: impl Into<OsString>) {
        self.variables.insert(name.into(), value.into());
    }

    pub fn get(&self, name: &str) -> Option<&OsString> {
        self.variables.get(std::ffi::OsStr::new(name))
    }

    /// Puts a folder first in a variable such as `PATH`.
    pub fn prepend(&mut self, name: &str, folder: &Path) {
        let mut value = OsString::from(folder);
        if let Some(rest) = self.get(name).filter(|rest| !rest.is_empty()) {
            value.extend([":".as_ref(), rest.as_os_str()]);
        }
        self.set(name, value);
    }

    /// Waits until no process is left of this program or any of its copies.
    pub async fn all_ended(&self) {
        self.keepers.closed().await;
    }

    pub fn start(&self, mode: Mode) -> io::Result<Process> {
        let (keeper, theirs) = UnixStream::pair()?;
        let (output, their_output) = io::pipe()?;
        let (aside, their_aside): (OwnedFd, OwnedFd) = match mode.has_input() {
            true => UnixStream::pair().map(|(a, b)| (a.into(), b.into()))?,
            false => io::pipe().map(|(a, b)| (a.into(), b.into()))?,
        };
        // This path works even after the binary has been replaced by an upgrade.
        let mut child = tokio::process::Command::new(super::THIS_BINARY)
            .arg0("testrig")
            .args([KEEPER, &format!("{mode:?}")])
            .args(&self.words)
            .current_dir(&self.folder)
            .env_clear()
            .envs(&self.variables)
            .env("PWD", &self.folder)
            .process_group(0)
            .stdin(OwnedFd::from(theirs))
            .stdout(their_output)
            .stderr(their_aside)
            .spawn()?;
        let alive = self.keepers.subscribe();
        tokio::spawn(async move { (child.wait().await, drop(alive)) });
        let input = || pipe::Sender::from_owned_fd_unchecked(aside.try_clone()?);
        Ok(Process {
            input: mode.has_input().then(input).transpose()?,
            streams: [
                Stream::new(output.into())?,
                Stream::new(aside)?,
                Stream::new(keeper.try_clone()?.into())?,
            ],
            keeper,
            told: Vec::new(),
            exit: None,
            last_reads: LAST_READS,
        })
    }

    /// Runs it to its end, or for `limit` at most. `read` sees all of its output.
    pub async fn run(&self, mode: Mode, limit: Duration, read: impl FnMut(&[u8])) -> Finished {
        match self.start(mode) {
            Ok(mut process) => process.finish(limit, read).await,
            Err(error) => Finished {
                exit: Some(Exit::Unstarted(format!(
                    "in {}: {error}",
                    self.folder.display()
                ))),
                output: String::new(),
                aside: String::new(),
            },
        }
    }
}

#[derive(Debug)]
pub struct Finished {
    /// `None` if it ran out of time.
    pub exit: Option<Exit>,
    /// Both are excerpts.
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
    /// It comes last, and again whenever it is asked for.
    Exit(Exit),
}

/// Dropping it ends the program and all its descendants.
#[derive(Debug)]
pub struct Process {
    /// The output, the aside, and what the keeper tells.
    streams: [Stream; 3],
    input: Option<pipe::Sender>,
    keeper: UnixStream,
    told: Vec<u8>,
    exit: Option<Exit>,
    last_reads: u32,
}

impl Process {
    /// It is safe to cancel.
    pub async fn next(&mut self) -> Event {
        let [output, aside, keeper] = &mut self.streams;
        let exit = loop {
            if let Some(exit) = &self.exit {
                break exit.clone();
            }
            tokio::select! {
                Some(bytes) = output.read(), if !output.ended => return Event::Output(bytes),
                Some(bytes) = aside.read(), if !aside.ended => return Event::Aside(bytes),
                told = keeper.read() => {
                    self.told.extend(told.iter().flatten());
                    self.exit = exit_in(&String::from_utf8_lossy(&self.told), told.is_none());
                }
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
        self.streams[0].read_now()
    }

    /// Writes to a program in [`Mode::Talking`] or [`Mode::Answering`].
    pub async fn say(&mut self, bytes: &[u8]) -> io::Result<()> {
        let input = self.input.as_mut().ok_or(io::ErrorKind::Unsupported)?;
        input.write_all(bytes).await
    }

    /// Lets such a program read to the end of its input.
    pub fn hush(&mut self) {
        if let Some(input) = self.input.take() {
            let _ = rustix::net::shutdown(input, rustix::net::Shutdown::Write);
        }
    }

    /// Ends it. Its last output and its exit still come as events.
    pub fn end(&self) {
        let _ = self.keeper.shutdown(Shutdown::Write);
    }

    /// Waits for its exit, and ends it after `limit`. `read` sees all of its output.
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

    /// `None` once the deadline has passed, however much the program writes.
    pub async fn next_before(&mut self, deadline: Instant) -> Option<Event> {
        if self.exit.is_none() && Instant::now() >= deadline {
            return None;
        }
        timeout_at(deadline, self.next()).await.ok()
    }

    /// Reads and drops what the processes that a program left behind write.
    pub async fn discard_output(mut self) {
        while self.streams[0].read().await.is_some() {}
        std::future::pending().await
    }
}

/// The exit that a keeper has told of, once it has or never will.
fn exit_in(told: &str, ended: bool) -> Option<Exit> {
    let mut lines = told.split_inclusive('\n');
    let program = lines.next().and_then(|line| line.trim().parse().ok());
    match lines.next().and_then(|line| line.strip_suffix('\n')) {
        Some(line) => Some(Exit::decode(line)),
        None if ended => {
            // With its keeper killed, the program's group is all that can still be found.
            if let Some(group) = program.and_then(Pid::from_raw) {
                let _ = kill_process_group(group, Signal::KILL);
            }
            Some(Exit::Unknown)
        }
        None => None,
    }
}

/// The reading side of a pipe or a socket.
#[derive(Debug)]
struct Stream {
    source: pipe::Receiver,
    ended: bool,
}

impl Stream {
    fn new(source: OwnedFd) -> io::Result<Self> {
        rustix::io::ioctl_fionbio(&source, true)?;
        Ok(Self {
            source: pipe::Receiver::from_owned_fd_unchecked(source)?,
            ended: false,
        })
    }

    async fn read(&mut self) -> Option<Vec<u8>> {
        let mut bytes = Vec::with_capacity(READ);
        self.ended = !matches!(self.source.read_buf(&mut bytes).await, Ok(1..));
        (!self.ended).then_some(bytes)
    }

    /// Asks the kernel, because the runtime may not have heard yet that there is something.
    fn read_now(&mut self) -> Option<Vec<u8>> {
        let mut bytes = Vec::with_capacity(READ);
        let read = rustix::io::read(&self.source, rustix::buffer::spare_capacity(&mut bytes));
        matches!(read, Ok(1..)).then_some(bytes)
    }
}
