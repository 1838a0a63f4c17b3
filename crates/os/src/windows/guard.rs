//! Running a program in a Job Object.

use std::io;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use tokio::process::{Child, Command};
use tokio::sync::{oneshot, watch};
use tokio::time::{sleep, timeout};
use windows_sys::Win32::System::Threading::{CREATE_NO_WINDOW, CREATE_SUSPENDED};

use super::job::Job;
use super::pipe::{Sender, Stream};
use super::signals;
use crate::guard::{Exit, Mode, Program};

/// The time from Ctrl-C to the kill.
const GRACE: Duration = Duration::from_secs(2);
/// A process that is stuck in a driver must not hold up the run.
const LONGEST_DEATH: Duration = Duration::from_secs(5);

#[derive(Debug)]
pub struct Channels {
    pub output: Stream,
    pub aside: Stream,
    pub status: Status,
    input: Option<Sender>,
    /// Sending on it ends the program, and so does dropping it.
    ending: watch::Sender<()>,
}

#[derive(Debug)]
pub struct Status(oneshot::Receiver<Exit>);

impl Status {
    /// What a program leaves behind is ended at once.
    pub fn is_clearing_up(&self) -> bool {
        false
    }

    /// This is safe to cancel.
    pub async fn exit(&mut self) -> Exit {
        (&mut self.0).await.unwrap_or(Exit::Unknown)
    }
}

/// The future looks after the program, and ends when no process of it is left.
pub fn start(
    program: &Program,
    mode: Mode,
) -> io::Result<(Channels, impl Future<Output = ()> + use<>)> {
    program.folder.metadata()?;
    Job::around_this_process()?;
    let (output, their_output) = Stream::new()?;
    let (input, their_input) = mode.has_input().then(Sender::new).transpose()?.unzip();
    let (mut stdout, mut stderr, mut answers) = (their_output.try_clone()?, their_output, None);
    let aside = if mode == Mode::Talking {
        let (aside, name) = Stream::named()?;
        answers = Some(("TESTRIG_ANSWERS", name));
        aside
    } else {
        let (aside, theirs) = Stream::new()?;
        match mode {
            Mode::Split => stderr = theirs,
            Mode::Answering => stdout = theirs,
            _ => {}
        }
        aside
    };
    let started = program.unguarded().and_then(|mut command| {
        command.envs(answers).stdout(stdout).stderr(stderr);
        command.stdin(their_input.map_or_else(Stdio::null, Stdio::from));
        spawn_in_job(command.into())
    });
    let name = program.words.first().cloned().unwrap_or_default();
    let ((report, status), (ending, ended)) = (oneshot::channel(), watch::channel(()));
    let channels = Channels {
        output,
        aside,
        status: Status(status),
        input,
        ending,
    };
    Ok((channels, async move {
        match started {
            Ok((child, job)) => supervise(child, job, mode, ended, report).await,
            Err(error) => {
                _ = report.send(Exit::Unstarted(format!(
                    "{}: {}",
                    name.display(),
                    reason(&error)
                )))
            }
        }
    }))
}

fn reason(error: &io::Error) -> String {
    match error.kind() {
        kind @ (io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied) => kind.to_string(),
        _ => error.to_string(),
    }
}

/// The program gets a hidden console of its own, so the owner's Ctrl-C does not reach it.
fn spawn_in_job(mut command: Command) -> io::Result<(Child, Job)> {
    let job = Job::new()?;
    command.creation_flags(CREATE_SUSPENDED | CREATE_NO_WINDOW);
    let child = command.kill_on_drop(true).spawn()?;
    job.add_and_resume(child.raw_handle().ok_or(io::ErrorKind::NotFound)?)?;
    Ok((child, job))
}

async fn supervise(
    mut child: Child,
    job: Job,
    mode: Mode,
    mut ended: watch::Receiver<()>,
    report: oneshot::Sender<Exit>,
) {
    let status = tokio::select! {
        status = child.wait() => Some(status),
        _ = ended.changed() => None,
    };
    if let (Mode::Lingering, Some(status)) = (mode, status) {
        let _ = report.send(exit_of(status));
        let _ = ended.changed().await;
        return kill(&job).await;
    }
    if let Some(Ok(mut interrupter)) = child.id().map(signals::interrupt_console_of) {
        // A busy machine is slow to start it, which must not cost the program its time.
        let _ = timeout(LONGEST_DEATH, interrupter.wait()).await;
        // A batch file or a launcher may exit at once, while its child still cleans up.
        let _ = timeout(GRACE, emptied(&job)).await;
    }
    kill(&job).await;
    let status = timeout(LONGEST_DEATH, child.wait()).await;
    let _ = report.send(status.map_or(Exit::Unknown, exit_of));
}

/// Returns once the processes are gone, and have let go of their files.
async fn kill(job: &Job) {
    job.kill();
    let _ = timeout(LONGEST_DEATH, emptied(job)).await;
}

async fn emptied(job: &Job) {
    while !job.is_empty() {
        sleep(Duration::from_millis(2)).await;
    }
}

fn exit_of(status: io::Result<ExitStatus>) -> Exit {
    match status.ok().and_then(|status| status.code()) {
        // These are the system's own statuses of error, and the one of a breakpoint.
        Some(code) if matches!(code.cast_unsigned(), 0xC000_0000..0xC001_0000 | 0x8000_0003) => {
            Exit::Signal(code)
        }
        Some(code) => Exit::Code(code),
        None => Exit::Unknown,
    }
}

impl Channels {
    pub async fn write_input(&mut self, bytes: &[u8]) -> io::Result<()> {
        let input = self.input.as_mut().ok_or(io::ErrorKind::Unsupported)?;
        input.write_all(bytes).await
    }

    pub fn close_input(&mut self) {
        self.input = None;
    }

    pub fn end_program(&self) {
        self.ending.send_replace(());
    }
}
