//! What the kernel says that processes have used.

use std::fs;

use anyhow::{Context, Result};

/// User and system seconds of all the descendants that have ended and been waited for.
pub fn cpu_of_ended_children() -> Result<f64> {
    let stat = fs::read_to_string("/proc/self/stat")?;
    let (_, after_name) = stat.rsplit_once(')').context("no name in stat")?;
    // Fields 16 and 17 of proc_pid_stat(5), where the name is field 2.
    let ticks = after_name.split_whitespace().skip(13).take(2);
    let ticks: u64 = ticks.map(str::parse::<u64>).sum::<Result<_, _>>()?;
    Ok(ticks as f64 / rustix::param::clock_ticks_per_second() as f64)
}

/// The seconds that the threads of a running process have spent on a core.
pub fn cpu_of(process: u32) -> Result<f64> {
    let mut nanoseconds = 0;
    for thread in fs::read_dir(format!("/proc/{process}/task"))? {
        let stat = fs::read_to_string(thread?.path().join("schedstat"))?;
        nanoseconds += stat.split(' ').next().unwrap_or_default().parse::<u64>()?;
    }
    Ok(nanoseconds as f64 / 1e9)
}

/// The most bytes that a running process has had resident.
pub fn peak_memory_of(process: u32) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let mut words = status.split_once("VmHWM:")?.1.split_whitespace();
    Some(words.next()?.parse::<u64>().ok()? * 1024)
}
