//! `testrig worker --supervise`: keeps a worker running where no service manager does.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use testrig_client::Backoff;
use testrig_os::process::{self, Relaunch, Signals};

use crate::failure::{BAD_INPUT, Outcome};

/// Tells the same command line that it is the one to do the work.
pub const SUPERVISED: &str = "TESTRIG_SUPERVISED";
/// A worker that has lasted this long is started again at once.
const LONGEST_WAIT: Duration = Duration::from_secs(30);

pub async fn supervise(mut relaunch: Relaunch) -> Outcome {
    let mut signals = Signals::listen()?;
    relaunch.set(SUPERVISED, "1");
    let (mut command, mut backoff, mut is_ending) =
        (relaunch.into_command(), Backoff::default(), false);
    loop {
        let (mut worker, began) = (process::spawn_tied(&mut command)?, Instant::now());
        // Waiting would close the worker's input, and so end the worker.
        let _tie = worker.stdin.take();
        let status = loop {
            tokio::select! {
                status = worker.wait() => break status?,
                _ = signals.next() => {
                    is_ending = true;
                    process::terminate(&worker);
                }
            }
        };
        // A worker that is set up wrongly would only fail again.
        match status.code().and_then(|code| u8::try_from(code).ok()) {
            Some(code @ (0 | BAD_INPUT)) => return Ok(code.into()),
            _ if is_ending => return Ok(ExitCode::SUCCESS),
            _ => tracing::warn!("the worker ended ({status}); starting it again"),
        }
        if began.elapsed() > LONGEST_WAIT {
            backoff = Backoff::default();
        }
        tokio::select! {
            () = tokio::time::sleep(backoff.next(LONGEST_WAIT)) => {}
            _ = signals.next() => return Ok(ExitCode::SUCCESS),
        }
    }
}
