//! Starting a supervisor, and the owner's ends of the pipes and sockets to it.

use std::io;
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe;
use tokio::process::Command;

use super::process::helper_command;
use super::supervisor::ARGUMENT;
use crate::guard::{Exit, Mode, Program};

const READ: usize = 32 << 10;

#[derive(Debug)]
pub struct Channels {
    pub output: Stream,
    pub aside: Stream,
    pub status: Status,
    input: Option<pipe::Sender>,
    supervisor: UnixStream,
}

/// A supervisor's ends: the socket to its owner, and the program's output and aside.
pub type Ends = [OwnedFd; 3];

/// The future ends when no process of the program is left.
pub fn start(
    program: &Program,
    mode: Mode,
) -> io::Result<(Channels, impl Future<Output = ()> + use<>)> {
    let (channels, [owner, output, aside]) = open_channels(mode)?;
    let mut child = supervisor_command(ARGUMENT, program, mode)
        .args(&program.words)
        .stdin(owner)
        .stdout(output)
        .stderr(aside)
        .spawn()?;
    Ok((channels, async move { _ = child.wait().await }))
}

/// A supervisor has the folder and the variables that its program is to inherit.
pub fn supervisor_command(argument: &str, program: &Program, mode: Mode) -> Command {
    let mut command = Command::from(helper_command());
    command
        .args([argument, &format!("{mode:?}")])
        .current_dir(&program.folder)
        .env_clear()
        .envs(&program.variables)
        .env("PWD", &program.folder);
    command
}

pub fn open_channels(mode: Mode) -> io::Result<(Channels, Ends)> {
    let (supervisor, theirs) = UnixStream::pair()?;
    let (output, their_output) = io::pipe()?;
    let (aside, their_aside): (OwnedFd, OwnedFd) = match mode.has_input() {
        true => UnixStream::pair().map(|(a, b)| (a.into(), b.into()))?,
        false => io::pipe().map(|(a, b)| (a.into(), b.into()))?,
    };
    let input = || pipe::Sender::from_owned_fd_unchecked(aside.try_clone()?);
    let channels = Channels {
        input: mode.has_input().then(input).transpose()?,
        output: Stream::new(output.into())?,
        aside: Stream::new(aside)?,
        status: Status {
            stream: Stream::new(supervisor.try_clone()?.into())?,
            lines: Vec::new(),
        },
        supervisor,
    };
    Ok((channels, [theirs.into(), their_output.into(), their_aside]))
}

impl Channels {
    pub async fn write_input(&mut self, bytes: &[u8]) -> io::Result<()> {
        let input = self.input.as_mut().ok_or(io::ErrorKind::Unsupported)?;
        input.write_all(bytes).await
    }

    pub fn close_input(&mut self) {
        if let Some(input) = self.input.take() {
            let _ = rustix::net::shutdown(input, rustix::net::Shutdown::Write);
        }
    }

    pub fn end_program(&self) {
        let _ = self.supervisor.shutdown(Shutdown::Write);
    }
}

/// Two lines come from the supervisor: the program's process id, and how it ended.
#[derive(Debug)]
pub struct Status {
    stream: Stream,
    lines: Vec<u8>,
}

impl Status {
    /// Whether the program has exited, and its supervisor is ending what it has left behind.
    pub fn is_clearing_up(&self) -> bool {
        self.lines.ends_with(b"\n ")
    }

    /// This is safe to cancel.
    pub async fn exit(&mut self) -> Exit {
        loop {
            let read = self.stream.read().await;
            self.lines.extend(read.iter().flatten());
            if let Some(exit) = exit_in(&String::from_utf8_lossy(&self.lines), read.is_none()) {
                return exit;
            }
        }
    }
}

/// The exit that a supervisor has reported, once it has or never will.
fn exit_in(status: &str, ended: bool) -> Option<Exit> {
    let mut lines = status.split_inclusive('\n');
    let program = lines.next().and_then(|line| line.trim().parse().ok());
    match lines.next().and_then(|line| line.strip_suffix('\n')) {
        Some(line) => Some(Exit::decode(line.trim_start())),
        None if ended => {
            program.into_iter().for_each(kill_unsupervised);
            Some(Exit::Unknown)
        }
        None => None,
    }
}

/// Kills the process group of a program whose supervisor was killed. Nothing more can still be found.
fn kill_unsupervised(program: i32) {
    if let Some(group) = Pid::from_raw(program) {
        let _ = kill_process_group(group, Signal::KILL);
    }
}

/// The reading side of a pipe or a socket.
#[derive(Debug)]
pub struct Stream {
    source: pipe::Receiver,
    pub ended: bool,
}

impl Stream {
    fn new(source: OwnedFd) -> io::Result<Self> {
        rustix::io::ioctl_fionbio(&source, true)?;
        Ok(Self {
            source: pipe::Receiver::from_owned_fd_unchecked(source)?,
            ended: false,
        })
    }

    pub async fn read(&mut self) -> Option<Vec<u8>> {
        let mut bytes = Vec::with_capacity(READ);
        self.ended = !matches!(self.source.read_buf(&mut bytes).await, Ok(1..));
        (!self.ended).then_some(bytes)
    }

    /// Asks the kernel, because the runtime may not have heard yet that there is something.
    pub fn read_now(&mut self) -> Option<Vec<u8>> {
        let mut bytes = Vec::with_capacity(READ);
        let read = rustix::io::read(&self.source, rustix::buffer::spare_capacity(&mut bytes));
        matches!(read, Ok(1..)).then_some(bytes)
    }
}
