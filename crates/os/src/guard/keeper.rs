//! The process between an owner and a program.
//!
//! Its standard input is the socket to its owner. It writes two lines there: the program's process
//! id, and how the program ended.

use std::env;
use std::ffi::OsString;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, WaitOptions, wait};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::signal::unix::{self, SignalKind, signal};
use tokio::time::timeout;

use super::{Exit, KEEPER, Mode, tree};
use crate::process::Signals;

/// From the polite signal to SIGKILL.
const GRACE: Duration = Duration::from_secs(2);
/// A process that forks as it is killed needs another round. One that cannot be killed, such as
/// another user's, must not hold up the run.
const ROUNDS: u32 = 100;
const ROUND: Duration = Duration::from_millis(50);

/// Does not return if this process was started as a keeper.
pub fn serve_if_asked() {
    let mut words = env::args_os().skip(1);
    if words.next().is_none_or(|word| word != KEEPER) {
        return;
    }
    let named = words.next().unwrap_or_default();
    let Some(mode) = Mode::ALL
        .into_iter()
        .find(|mode| named == *format!("{mode:?}"))
    else {
        return;
    };
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build();
    let kept = runtime.and_then(|runtime| runtime.block_on(keep(mode, words.collect())));
    std::process::exit(kept.is_err().into());
}

async fn keep(mode: Mode, words: Vec<OsString>) -> io::Result<()> {
    let owner = std::os::unix::net::UnixStream::from(copy(io::stdin())?);
    owner.set_nonblocking(true)?;
    let mut owner = UnixStream::from_std(owner)?;
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    let (deaths, mut signals) = (signal(SignalKind::child())?, Signals::listen()?);
    let program = match start(mode, &words) {
        Ok(program) => program,
        Err(error) => {
            let name = words.first().cloned().unwrap_or_default();
            let exit = Exit::Unstarted(format!("{}: {}", name.display(), error.kind()));
            return owner
                .write_all(format!("\n{}\n", exit.encode()).as_bytes())
                .await;
        }
    };
    let mut family = Family {
        program,
        deaths,
        exit: None,
    };
    let (mut listening, mut telling) = owner.split();
    // An owner that is gone shows as the end of the socket.
    let mut tell = async |line: String| _ = telling.write_all((line + "\n").as_bytes()).await;
    tell(program.as_raw_nonzero().to_string()).await;
    let watch = async {
        family.reap_until(|family| family.exit.is_some()).await;
        if let (Mode::Lingering, Some(exit)) = (mode, family.exit.as_ref()) {
            tell(exit.encode()).await;
            family.reap_until(|_| false).await;
        }
    };
    tokio::select! {
        () = watch => {}
        _ = listening.read_u8() => {}
        _ = signals.next() => {}
    }
    let polite = match (mode, &family.exit) {
        (Mode::Talking, None) => Signal::INT,
        _ => Signal::TERM,
    };
    family.end(polite).await;
    tell(family.exit.unwrap_or(Exit::Unknown).encode()).await;
    Ok(())
}

fn copy(stream: impl AsFd) -> io::Result<OwnedFd> {
    stream.as_fd().try_clone_to_owned()
}

fn start(mode: Mode, words: &[OsString]) -> io::Result<Pid> {
    let (program, arguments) = words.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let mut command = Command::new(program);
    // In a group of its own, a program that signals its group does not reach its keeper.
    command
        .args(arguments)
        .process_group(0)
        .stdin(Stdio::null());
    if mode != Mode::Split {
        command.stderr(copy(io::stdout())?);
    }
    if mode.has_input() {
        command.stdin(copy(io::stderr())?);
    }
    if mode == Mode::Answering {
        command.stdout(copy(io::stderr())?);
    }
    Ok(Pid::from_child(&command.spawn()?))
}

struct Family {
    program: Pid,
    deaths: unix::Signal,
    exit: Option<Exit>,
}

impl Family {
    /// Returns whether any process is left.
    fn reap(&mut self) -> bool {
        loop {
            match wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) if pid == self.program => {
                    let signal = status.terminating_signal().map(Exit::Signal);
                    self.exit = signal.or(status.exit_status().map(Exit::Code));
                }
                Ok(Some(_)) => {}
                Ok(None) => return true,
                Err(_) => return false,
            }
        }
    }

    /// Also returns when no process is left.
    async fn reap_until(&mut self, enough: impl Fn(&Self) -> bool) {
        while self.reap() && !enough(self) {
            self.deaths.recv().await;
        }
    }

    async fn end(&mut self, polite: Signal) {
        let kills = (0..ROUNDS).map(|_| (Signal::KILL, ROUND));
        for (signal, patience) in [(polite, GRACE)].into_iter().chain(kills) {
            if !self.reap() {
                return;
            }
            tree::signal_descendants(signal);
            let _ = timeout(patience, self.reap_until(|_| false)).await;
        }
    }
}
