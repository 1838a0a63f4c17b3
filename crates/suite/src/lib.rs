//! The engine that runs test suites, and an adapter for each framework.
//!
//! [`build`] makes test binaries where a framework needs them. A [`Suite`] is the tests as one
//! agent lists them. An [`Engine`] runs those that it is ordered to, each slot with a runner of
//! its own. No adapter gives a pass unless the framework has said so.
//!
//! This crate is internal to testrig. Its Rust API is no promise.

mod board;
mod built;
mod cases;
mod engine;
mod generic;
mod go;
mod listing;
mod pytest;
mod runner;
mod rust;

use std::time::Duration;

use testrig_os::guard::{Exit, Fault, Finished, Mode, Program, UNLIMITED};

pub use built::{Built, build};
pub use engine::Engine;
pub use listing::{Place, Suite};

/// The most that is read of a listing or a report.
const LARGEST_TEXT: usize = 64 << 20;

/// Runs a program, and returns its whole standard output too. With too much of it, it has failed.
async fn read(program: &Program, limit: Duration) -> (Finished, String) {
    let mut bytes = Vec::new();
    let mut finished = program
        .run(Mode::Split, limit, |more| {
            if bytes.len() <= LARGEST_TEXT {
                bytes.extend(more);
            }
        })
        .await;
    if bytes.len() > LARGEST_TEXT {
        finished.aside += "\nit printed more than the 64 MiB that testrig reads";
        finished.exit = finished.exit.map(|_| Exit::Code(1));
        bytes.clear();
    }
    (finished, String::from_utf8_lossy(&bytes).into_owned())
}

/// The standard output of a program that must succeed.
async fn ask(what: &str, program: &Program) -> Result<String, Fault> {
    match read(program, UNLIMITED).await {
        (finished, text) if finished.is_success() => Ok(text),
        (finished, _) => Err(Fault::of(what, finished)),
    }
}
