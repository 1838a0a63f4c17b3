//! Memory for each user who thinks, against wrk with a delay on each connection.

use std::collections::BTreeMap;
use std::process::Command;
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Result, ensure};
use testrig_bench::{Nginx, Owned, children_of};

use crate::{Bench, meter, row};

const USERS: u32 = 10_000;

pub fn measure(bench: &Bench) -> Result<()> {
    let nginx = bench.nginx()?;
    let (url, script) = (nginx.url(), bench.home.path().join("think.lua"));
    fs::write(&script, "function delay() return 1000 end")?;
    let ours = per_user(
        bench.testrig_load(&url, USERS).args(["--think", "1s"]),
        &nginx,
    )?;
    let theirs = per_user(bench.wrk(&url, USERS).arg("--script").arg(script), &nginx)?;
    let kilobytes = |bytes: f64| format!("{:.1} KB", bytes / 1e3);
    row("memory per user, at 10,000", ours, "wrk", theirs, kilobytes);
    Ok(())
}

/// The peaks of the command and of its children together, with nothing taken off for their base.
fn per_user(command: &mut Command, nginx: &Nginx) -> Result<f64> {
    let before = nginx.requests()?;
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
    ensure!(
        nginx.requests()? - before > USERS.into(),
        "{command:?} sent too little"
    );
    Ok(peaks.values().sum::<u64>() as f64 / f64::from(USERS))
}
