//! What the tests are written with.

mod browser;
mod builds;
mod database;
mod lab;
mod machine;
mod mix;
mod model;
mod network;
mod process;
mod raw;
mod server;
mod shop;
mod site;
mod suite;
mod terminal;

use std::fmt::Debug;
use std::time::{Duration, Instant};

pub use database::{Cluster, break_store, execute, mend_store, postgres, sqlite};
pub use lab::Lab;
pub use machine::{Machine, SSH};
pub use mix::{Loss, Mix};
pub use network::{Network, Wire};
pub use process::{Output, Process, is_alive};
pub use raw::Raw;
pub use rustix::process::Signal;
pub use server::{Authority, Server};
pub use shop::{Shop, browse, case};
pub use site::{Reply, Site};
pub use terminal::Terminal;

/// Only a broken test waits this long, even on a machine that has a fraction of a core for it.
const PATIENCE: Duration = Duration::from_secs(180);

/// Looks until what it sees is `wanted`, and returns that.
#[track_caller]
pub fn until<T: Debug>(mut look: impl FnMut() -> T, wanted: impl Fn(&T) -> bool) -> T {
    let start = Instant::now();
    loop {
        let (before, seen) = (Instant::now(), look());
        if wanted(&seen) {
            return seen;
        }
        assert!(
            start.elapsed() < PATIENCE,
            "gave up waiting, and last saw {seen:#?}"
        );
        // A look may start a process, and must leave the cores to what it waits for.
        let (least, most) = (Duration::from_millis(20), Duration::from_millis(250));
        std::thread::sleep((3 * before.elapsed()).clamp(least, most));
    }
}

#[track_caller]
pub fn assert_has(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "`{part}` is not in:\n{text}");
}
