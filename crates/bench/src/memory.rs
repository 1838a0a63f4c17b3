//! Memory for each user who thinks, against wrk with a delay on each connection.
//!
//! 10,000 users think for a second, over plain HTTP. The peak resident memory of all of testrig's
//! processes is divided by the users, with nothing taken off. Much of it is the binary's code, and
//! a file that has just been linked adds about 1 KB a user. The kernel's socket buffers count for
//! neither program.

use std::collections::BTreeMap;
use std::process::Command;
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use testrig_bench::{Dialect, Nginx, Owned, children_of};

use crate::table::{KILOBYTES, Target, row};
use crate::{Bench, meter};

const USERS: u32 = 10_000;

pub fn measure(bench: &Bench) -> Result<()> {
    let nginx = bench.nginx(Dialect::Plain)?;
    bench.write("think.lua", "function delay() return 1000 end")?;
    let [ours, theirs] = [
        format!(
            "testrig load {} --status 200 -u {USERS} -d 10s --think 1s",
            nginx.url()
        ),
        format!(
            "wrk {} -t 1 -c {USERS} -d 10s --script think.lua",
            nginx.url()
        ),
    ]
    .map(|line| per_user(&mut bench.pinned(&line), &nginx, USERS));
    row("memory per user, at 10,000", ours?, KILOBYTES)
        .beside("wrk", theirs?)
        .target(Target::Under(8e3))
        .print();
    Ok(())
}

pub fn per_user(command: &mut Command, nginx: &Nginx, users: u32) -> Result<f64> {
    let before = nginx.requests()?;
    let bytes = peak(command)?;
    ensure!(
        nginx.requests()? - before > users.into(),
        "{command:?} sent too little"
    );
    Ok(bytes / f64::from(users))
}

/// The peaks of the command and of its children together, with nothing taken off for their base.
pub fn peak(command: &mut Command) -> Result<f64> {
    let mut process = Owned(command.spawn()?);
    let mut peaks = BTreeMap::new();
    let status = loop {
        if let Some(status) = process.0.try_wait()? {
            break status;
        }
        let id = process.0.id();
        let family = children_of(id).into_iter().chain([id]);
        peaks.extend(family.filter_map(|id| Some((id, meter::peak_memory_of(id)?))));
        thread::sleep(Duration::from_millis(50));
    };
    ensure!(status.success(), "{command:?}: {status}");
    Ok(peaks.values().sum::<u64>() as f64)
}
