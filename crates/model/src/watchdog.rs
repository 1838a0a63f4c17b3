//! The last resort against a script that does not end.
//!
//! The engine interrupts a script between its own instructions, but not within a built-in function,
//! such as `join` on an array of billions. Nothing can end that thread, so its process must exit.

use std::cell::OnceCell;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// Looks are counted, and not time, so that a process that was frozen blames no script.
const LOOK: Duration = Duration::from_millis(100);
const MOST_LOOKS: u32 = 30;
const STACK: usize = 8 << 20;

/// The start of the script that is running, and how often it has been seen.
type Running = Arc<Mutex<Option<(String, u32)>>>;

thread_local! {
    static RUNNING: OnceCell<Running> = const { OnceCell::new() };
}

fn set(script: Option<&str>) {
    RUNNING.with(|running| {
        if let Some(running) = running.get() {
            *running.lock().expect("no holder panics") =
                script.map(|script| (format!("{script:.80}"), 0));
        }
    });
}

/// A script counts as running until this is dropped.
pub(crate) struct RunningGuard;

pub(crate) fn note(script: &str) -> RunningGuard {
    set(Some(script));
    RunningGuard
}

impl Drop for RunningGuard {
    fn drop(&mut self) {
        set(None);
    }
}

/// Does work that runs a model's scripts on another thread, and waits for it unless one is stuck.
/// The caller must then exit soon, or that thread keeps a core busy.
pub fn watched<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, String> {
    let (running, (done, outcome)) = (Running::default(), channel());
    let own = running.clone();
    let started = std::thread::Builder::new()
        .name("model".to_owned())
        .stack_size(STACK)
        .spawn(move || {
            RUNNING.with(|running| _ = running.set(own));
            let _ = done.send(work());
        });
    started.map_err(|error| format!("no thread can be started for the model: {error}"))?;
    loop {
        match outcome.recv_timeout(LOOK) {
            Ok(value) => return Ok(value),
            Err(RecvTimeoutError::Disconnected) => {
                return Err("walking the model crashed; this is a bug in testrig".to_owned());
            }
            Err(RecvTimeoutError::Timeout) => {}
        }
        if let Some((script, looks)) = &mut *running.lock().expect("no holder panics") {
            *looks += 1;
            if *looks == MOST_LOOKS {
                return Err(format!(
                    "the script `{script}` is faulty: it is stuck in a built-in function"
                ));
            }
        }
    }
}
