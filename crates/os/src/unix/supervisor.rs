//! The process between an owner and a program.
//!
//! Its standard input is the socket to its owner. It writes two lines there: the program's process
//! id, and how the program ended. The second comes when nothing is left of the program. If the program
//! exits and leaves processes to be ended, a space says so at once.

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
use tokio::time::{sleep, timeout};

use super::guard::Ends;
use crate::guard::{Exit, Mode};
use crate::platform::descendants;
use crate::process::Signals;

/// The first argument of a supervisor.
pub const ARGUMENT: &str = "guard";
const MODES: [Mode; 5] = [
    Mode::Merged,
    Mode::Split,
    Mode::Talking,
    Mode::Answering,
    Mode::Lingering,
];
/// The time from the polite signal to SIGKILL.
const GRACE: Duration = Duration::from_secs(2);
/// A process that forks as it is killed needs another round. One that cannot be killed, such as
/// another user's, must not hold up the run.
const ROUNDS: u32 = 100;
const ROUND: Duration = Duration::from_millis(50);

/// Does not return if this process was started as a supervisor.
pub fn serve_if_asked() {
    serve_as(ARGUMENT, async |mode, words, signals| {
        let ends = [copy(io::stdin())?, copy(io::stdout())?, copy(io::stderr())?];
        supervise(mode, command_of(&words), ends, signals)
            .await
            .map(drop)
    });
}

/// Does `work` and exits, if this process was started with this first argument and a mode.
pub fn serve_as(
    argument: &str,
    work: impl AsyncFnOnce(Mode, Vec<OsString>, &mut Signals) -> io::Result<()>,
) {
    let mut words = env::args_os().skip(1);
    if words.next().is_none_or(|word| word != argument) {
        return;
    }
    let named = words.next().unwrap_or_default();
    let Some(mode) = MODES.into_iter().find(|mode| named == *format!("{mode:?}")) else {
        return;
    };
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build();
    let work = async { work(mode, words.collect(), &mut Signals::listen()?).await };
    let outcome = runtime.and_then(|runtime| runtime.block_on(work));
    std::process::exit(outcome.is_err().into());
}

pub fn command_of(words: &[OsString]) -> Command {
    let mut command = Command::new(words.first().cloned().unwrap_or_default());
    command.args(words.iter().skip(1));
    command
}

/// Returns whether this process could supervise another program: nothing is left of this one, and no signal has come.
pub async fn supervise(
    mode: Mode,
    mut command: Command,
    [owner, output, aside]: Ends,
    signals: &mut Signals,
) -> io::Result<bool> {
    let owner = std::os::unix::net::UnixStream::from(owner);
    owner.set_nonblocking(true)?;
    let mut owner = UnixStream::from_std(owner)?;
    let child_exits = signal(SignalKind::child())?;
    let program = match start(mode, &mut command, &output, &aside) {
        Ok(program) => program,
        Err(error) => {
            let name = command.get_program().display();
            let exit = Exit::Unstarted(format!("{name}: {}", error.kind()));
            let lines = format!("\n{}\n", exit.encode());
            return owner.write_all(lines.as_bytes()).await.map(|()| false);
        }
    };
    let mut tree = ProcessTree {
        program,
        child_exits,
        exit: None,
    };
    let (mut from_owner, mut to_owner) = owner.split();
    // An owner that is gone shows as the end of the socket.
    let mut report = async |text: String| _ = to_owner.write_all(text.as_bytes()).await;
    report(format!("{}\n", program.as_raw_nonzero())).await;
    let watch = async {
        tree.reap_until(|tree| tree.exit.is_some()).await;
        if let (Mode::Lingering, Some(exit)) = (mode, tree.exit.as_ref()) {
            report(exit.encode() + "\n").await;
            tree.reap_until(|_| false).await;
            if descendants::has_strays() {
                std::future::pending::<()>().await;
            }
        }
    };
    let is_signalled = tokio::select! {
        () = watch => false,
        _ = from_owner.read_u8() => false,
        _ = signals.next() => true,
    };
    let polite = match (mode, &tree.exit) {
        (Mode::Talking, None) => Signal::INT,
        _ => Signal::TERM,
    };
    if tree.exit.is_some() && (tree.reap() || descendants::has_strays()) {
        report(" ".to_owned()).await;
    }
    let is_gone = tree.end(polite).await;
    report(tree.exit.unwrap_or(Exit::Unknown).encode() + "\n").await;
    Ok(is_gone && !is_signalled)
}

fn copy(stream: impl AsFd) -> io::Result<OwnedFd> {
    stream.as_fd().try_clone_to_owned()
}

fn start(mode: Mode, command: &mut Command, output: &OwnedFd, aside: &OwnedFd) -> io::Result<Pid> {
    // In a group of its own, a program that signals its group does not reach its supervisor.
    command
        .process_group(0)
        .stdin(Stdio::null())
        .stdout(copy(if mode == Mode::Answering {
            aside
        } else {
            output
        })?)
        .stderr(copy(if mode == Mode::Split { aside } else { output })?);
    if mode.has_input() {
        command.stdin(copy(aside)?);
    }
    descendants::keep_track(command)?;
    Ok(Pid::from_child(&command.spawn()?))
}

struct ProcessTree {
    program: Pid,
    child_exits: unix::Signal,
    exit: Option<Exit>,
}

impl ProcessTree {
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

    /// Reaps until `enough` holds, or no process is left.
    async fn reap_until(&mut self, enough: impl Fn(&Self) -> bool) {
        while self.reap() && !enough(self) {
            self.child_exits.recv().await;
        }
    }

    /// Returns whether all processes are known to have ended.
    async fn end(&mut self, polite: Signal) -> bool {
        let kills = (0..ROUNDS).map(|_| (Signal::KILL, ROUND));
        for (signal, patience) in [(polite, GRACE)].into_iter().chain(kills) {
            if !self.reap() && !descendants::has_strays() {
                return true;
            }
            descendants::signal_all(signal);
            let all_gone = async {
                self.reap_until(|_| false).await;
                while descendants::has_strays() {
                    sleep(ROUND).await;
                }
            };
            let _ = timeout(patience, all_gone).await;
        }
        false
    }
}

impl Exit {
    /// The line that a supervisor sends to its owner.
    fn encode(&self) -> String {
        match self {
            Self::Code(code) => format!("code {code}"),
            Self::Signal(signal) => format!("signal {signal}"),
            Self::Unstarted(why) => format!("unstarted {}", why.replace('\n', " ")),
            Self::Unknown => String::new(),
        }
    }

    pub(super) fn decode(line: &str) -> Self {
        match line.split_once(' ') {
            Some(("code", code)) => code.parse().map_or(Self::Unknown, Self::Code),
            Some(("signal", signal)) => signal.parse().map_or(Self::Unknown, Self::Signal),
            Some(("unstarted", why)) => Self::Unstarted(why.to_owned()),
            _ => Self::Unknown,
        }
    }
}
