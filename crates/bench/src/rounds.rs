//! Rivals take turns, and each is judged by the median of its rounds.

use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

/// The figures of each of `N` rivals. Each goes first in turn, so that a drift in the machine's
/// speed favours none.
pub fn take_turns<const N: usize>(
    rounds: u32,
    mut measure: impl FnMut(usize) -> Result<f64>,
) -> Result<[Vec<f64>; N]> {
    let mut figures = [const { Vec::new() }; N];
    for round in 0..rounds as usize {
        for rival in (0..N).map(|turn| (turn + round) % N) {
            figures[rival].push(measure(rival)?);
        }
        eprintln!(
            "round {}: {:.2?}",
            round + 1,
            figures.each_ref().map(|all| all[round])
        );
    }
    Ok(figures)
}

/// The median wall time of each, after one round that warms caches and stores durations.
pub fn race<const N: usize>(rounds: u32, mut commands: [Command; N]) -> Result<[f64; N]> {
    let times = take_turns(rounds + 1, |rival| time(&mut commands[rival]))?;
    Ok(times.map(|all| median(&all[1..])))
}

pub fn median(figures: &[f64]) -> f64 {
    let mut figures = figures.to_vec();
    figures.sort_by(f64::total_cmp);
    figures[(figures.len() - 1) / 2].midpoint(figures[figures.len() / 2])
}

/// Whether a program can be run. If not, it says that its rows are left out.
pub fn is_installed(program: &str) -> bool {
    let folders = std::env::var_os("PATH").unwrap_or_default();
    let is_found = std::env::split_paths(&folders).any(|folder| folder.join(program).is_file());
    if !is_found {
        eprintln!("{program} is not installed, so its rows are left out");
    }
    is_found
}

/// The seconds that a command takes to succeed.
pub fn time(command: &mut Command) -> Result<f64> {
    let began = Instant::now();
    let status = command.status().with_context(|| format!("{command:?}"))?;
    // This is how taskset says that there is no such program.
    ensure!(
        status.code() != Some(127),
        "{command:?}: a program is not installed; docs/performance.md names them"
    );
    ensure!(status.success(), "{command:?}: {status}");
    Ok(began.elapsed().as_secs_f64())
}
