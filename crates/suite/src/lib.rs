//! The engine that runs test suites, and an adapter for each framework.
//!
//! For the command as it is typed, the verdict is the framework's. [`choose`] finds the framework
//! of a command, and [`build`] makes test binaries where it needs them. A [`Suite`] is the tests
//! as one agent lists them. An [`Engine`] runs those that it is ordered to, each slot with a
//! runner of its own. No adapter gives a pass unless the framework has said so.
//!
//! Only `framework.rs` knows which frameworks there are.
//!
//! This crate is internal to testrig. Its Rust API is no promise.

mod binaries;
mod cases;
mod ctest;
mod engine;
mod filters;
mod framework;
mod fresh;
mod generic;
mod go;
mod googletest;
mod hosted;
mod java;
mod javascript;
mod limits;
mod lines;
mod live;
mod place;
mod platform;
mod plugin;
mod pytest;
mod python;
pub mod reports;
mod results;
mod rust;
mod selection;
mod slot;
mod slot_state;
mod stand_ins;
mod suite;
mod supervisor;
mod units;

use std::time::Duration;

use testrig_os::guard::{Exit, Fault, Finished, Mode, Program, UNLIMITED};

pub use binaries::Built;
pub use engine::{Engine, OutputReader};
pub use framework::{Evidence, build, choose, counts_hits, inputs, is_prebuilt, needs_binaries};
pub use place::Place;
pub use stand_ins::serve_if_asked;
pub use suite::Suite;

/// The most that is read of a listing.
const LARGEST_TEXT: usize = 64 << 20;
/// The most tests of a suite, and the most results of one command.
const MOST_TESTS: usize = 1_000_000;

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
    let text = testrig_files::text::lossy(&bytes).into_owned();
    (finished, platform::with_plain_line_ends(text))
}

/// The standard output of a program that must succeed.
async fn ask(what: &str, program: &Program) -> Result<String, Fault> {
    match read(program, UNLIMITED).await {
        (finished, text) if finished.is_success() => Ok(text),
        (finished, _) => Err(Fault::of(what, finished)),
    }
}

fn check_count(tests: usize) -> Result<(), Fault> {
    match tests > MOST_TESTS {
        true => Err(Fault::new(
            "the suite has over a million tests; run it in parts",
        )),
        false => Ok(()),
    }
}
