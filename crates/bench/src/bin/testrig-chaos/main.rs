//! Kills and freezes a real rig at random through many runs, and checks the totals after each.

mod gauges;
mod rig;
mod runs;
mod target;

use std::collections::BTreeMap;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use clap::Parser;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::gauges::Gauges;
use crate::rig::Rig;
use crate::runs::Run;
use crate::target::Target;

/// Runs of every kind on a hub and three workers, all on loopback. It stops at the first whose books are wrong.
#[derive(Parser)]
#[command(
    after_help = "Examples:\n  target/release/testrig-chaos --runs 200\n  target/release/testrig-chaos --endurance 60"
)]
struct Args {
    #[arg(long, default_value_t = 200)]
    runs: u32,
    /// It chooses the faults. Their timing is the machine's
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Make no faults for so many minutes, and print the memory, descriptors and threads of hub, worker and dashboard
    #[arg(long, value_name = "MINUTES", conflicts_with = "runs")]
    endurance: Option<u64>,
}

fn main() -> Result<()> {
    let args = Args::parse();
    let mut rig = Rig::start()?;
    let target = Target::start()?;
    let mut random = ChaCha8Rng::seed_from_u64(args.seed);
    let mut gauges = args
        .endurance
        .map(|minutes| Gauges::start(&rig, Duration::from_secs(60 * minutes)))
        .transpose()?;
    let (mut tally, began) = (BTreeMap::<String, u32>::new(), Instant::now());
    for number in 0..gauges.as_ref().map_or(args.runs, |_| u32::MAX) {
        let mut run = Run::start(number, &rig, &target)?;
        let mut faults = Vec::new();
        let count = gauges.is_none().then(|| random.random_range(1..=3));
        for _ in 0..count.unwrap_or(0) {
            sleep(Duration::from_millis(random.random_range(0..900)));
            faults.push(rig.disturb(&mut random)?);
        }
        let checked = run
            .check(&rig, &target)
            .and_then(|outcome| rig.settle().map(|()| outcome));
        let outcome = checked.with_context(|| {
            let files = rig.keep().display();
            format!("number {number}, after {faults:?}; the files are in {files}")
        })?;
        for what in faults.into_iter().chain([outcome]) {
            *tally.entry(what).or_default() += 1;
        }
        if let Some(gauges) = &mut gauges
            && !gauges.read(&rig, number + 1)?
        {
            break;
        }
    }
    println!("the books held for {:.0?}", began.elapsed());
    tally
        .iter()
        .for_each(|(what, count)| println!("{count:5} {what}"));
    Ok(())
}
