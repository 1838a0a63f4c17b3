//! A run whose files the hub and the agent have already, beside a plain copy of them.

use anyhow::Result;
use rand::{Rng, RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use testrig_bench::Owned;

use crate::rounds::{median, take_turns, time};
use crate::table::{SECONDS, Target, row};
use crate::{Bench, lab};

pub fn measure(bench: &Bench) -> Result<()> {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    for file in 0..20_000 {
        let mut bytes = vec![0; random.random_range(100..8000)];
        random.fill_bytes(&mut bytes);
        bench.write(
            format!("project/{}/{}/{file}.txt", file / 1000, file / 50),
            bytes,
        )?;
    }
    bench.write(
        "project/plan.toml",
        "[tests]\nrun = 'test -s 19/399/19999.txt'",
    )?;
    let _hub = lab::hub(bench)?;
    let _worker = Owned(bench.command("testrig worker").spawn()?);
    let mut ours = bench.command(&format!(
        "testrig run project/plan.toml {}",
        lab::flag(bench)?
    ));
    let mut copies = 0;
    let first = time(&mut ours)?;
    let times = take_turns(bench.args.rounds, |rival| {
        // What the turn before has left in memory would be written in the middle of this one.
        time(&mut bench.command("sync --file-system ."))?;
        copies += 1;
        match rival {
            0 => time(&mut ours),
            _ => time(&mut bench.command(&format!("cp -r project copy-{copies}"))),
        }
    })?;
    let [again, copy] = times.map(|all| median(&all));
    row("a run that deploys 20,000 files", first, SECONDS)
        .beside("cp -r", copy)
        .print();
    row("the same again, unchanged", again, SECONDS)
        .beside("cp -r", copy)
        .target(Target::Under(0.5))
        .print();
    Ok(())
}
