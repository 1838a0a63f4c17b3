//! The time from a command to its first request, beside k6.

use std::sync::mpsc;
use std::time::Instant;

use anyhow::Result;

use crate::rounds::{median, take_turns, time};
use crate::table::{MILLISECONDS, Target, row};
use crate::{Bench, server};

pub fn measure(bench: &Bench) -> Result<()> {
    let (arrived, arrivals) = mpsc::channel();
    let url = server::serve(move || _ = arrived.send(Instant::now()))?;
    bench.write(
        "once.js",
        format!("import http from 'k6/http'; export default () => http.get('{url}');"),
    )?;
    let ours = format!("testrig load {url} --requests 1");
    let lines = [
        &ours,
        &ours,
        "k6 run once.js --quiet --no-usage-report --address=",
    ];
    let times = take_turns(bench.args.rounds, |rival| {
        let (mut command, empty) = (bench.command(lines[rival]), tempfile::tempdir()?);
        if rival == 1 {
            command.env("TESTRIG_HOME", empty.path());
        }
        let began = Instant::now();
        time(&mut command)?;
        Ok((arrivals.try_recv()? - began).as_secs_f64() * 1e3)
    })?;
    let [usual, first, theirs] = times.map(|all| median(&all));
    for (measure, ours) in [
        ("from the command to its first request", usual),
        ("the same, with a database to make", first),
    ] {
        row(measure, ours, MILLISECONDS)
            .beside("k6", theirs)
            .target(Target::Under(150.0))
            .print();
    }
    Ok(())
}
