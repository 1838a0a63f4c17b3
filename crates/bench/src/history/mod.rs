//! How quickly a hub with 100,000 runs answers commands and the dashboard.

mod fill;

use std::process::Stdio;
use std::time::Instant;

use anyhow::{Result, ensure};

use self::fill::RUNS;
use crate::lab::{self, Dashboard};
use crate::rounds::median;
use crate::table::{MILLISECONDS, SECONDS, Target, row};
use crate::{Bench, server};

const TARGET: Target = Target::Under(200.0);
/// Each has what it must print. What is retired is among the oldest runs, so all must be searched.
const QUESTIONS: [(&str, &str); 16] = [
    ("list", "100000"),
    ("list --name retired", "retired"),
    ("list --kind model", "no run matches"),
    ("list --verdict stopped,invalid", "no run matches"),
    ("list --owner retired", "retired"),
    ("list --label ticket=retired", "retired"),
    ("list --branch retired", "retired"),
    ("list --commit retired", "retired"),
    ("list --dirty", "retired"),
    ("list --build retired", "retired"),
    ("trend load-3 --branch main", "p95"),
    ("trend retired", "retired"),
    ("flaky", "test_total_7"),
    ("flaky --branch retired", "in 1 run"),
    ("slowest", "test_total_"),
    ("compare 99998 99999", "p95"),
];

/// The milliseconds that `work` takes.
fn timed(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let began = Instant::now();
    work().map(|()| began.elapsed().as_secs_f64() * 1e3)
}

fn ask(bench: &Bench, line: &str, expected: &str) -> Result<()> {
    let mut command = bench.command(&format!("testrig {line} {}", lab::flag(bench)?));
    let command = command.stdout(Stdio::piped()).stderr(Stdio::piped());
    let output = command.output()?;
    let said = String::from_utf8([output.stdout, output.stderr].concat())?;
    ensure!(said.contains(expected), "`{line}` has said:\n{said}");
    Ok(())
}

fn usual(bench: &Bench, mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    let times = (0..bench.args.rounds).map(|_| timed(&mut work));
    Ok(median(&times.collect::<Result<Vec<_>>>()?))
}

pub fn measure(bench: &Bench) -> Result<()> {
    let url = server::serve(|| ())?;
    let flags = String::from_iter(bench.args.db.iter().map(|url| format!(" --db {url}")));
    let start_hub = || {
        let began = Instant::now();
        anyhow::Ok((lab::hub_with(bench, &flags)?, began.elapsed().as_secs_f64()))
    };
    bench.write("project/suite-3.toml", fill::suite(20, "true"))?;
    bench.write("project/load-3.toml", fill::load("load-3", &url))?;
    let running = (start_hub()?, lab::workers(bench, 1, 2)?);
    fill::run_originals(bench, &url)?;
    drop(running);
    let file = format!(
        "sqlite://{}",
        bench.path("home/hub/store/testrig.db").display()
    );
    let filling = fill::add_copies(bench.args.db.as_ref().unwrap_or(&file));
    tokio::runtime::Runtime::new()?.block_on(filling)?;

    let (_, first) = start_hub()?;
    let (_hub, again) = start_hub()?;
    let measure = "a hub with 100,000 runs: its start after an upgrade";
    row(measure, first, SECONDS).print();
    row("its next start", again, SECONDS).print();
    for (question, expected) in QUESTIONS {
        let line = format!("runs {question}");
        let time = usual(bench, || ask(bench, &line, expected))?;
        (row(format!("`{line}`"), time, MILLISECONDS).target(TARGET)).print();
    }
    runs_tab(bench)?;
    let prune = format!("runs prune --keep-runs {}", RUNS - 5000);
    let time = timed(|| ask(bench, &prune, "deleted 5,000 runs"))?;
    row("pruning 5,000 runs", time / 1e3, SECONDS).print();
    new_runs(bench)
}

/// A key counts until the list is there, with the summary and the trend of the selected run.
fn runs_tab(bench: &Bench) -> Result<()> {
    let mut terminal = Dashboard::open(bench, "")?.0;
    terminal.until(|screen| screen.contains("admin"))?;
    let mut press = |key: &str, run: u32| {
        terminal.press(key)?;
        // The panel of details has this title, and a summary this first line. The trend has a day after the id.
        let (title, in_trend) = (format!("run {run}: "), format!(" {run}  20"));
        terminal.until(|screen| {
            let titles = screen.matches(&title).count();
            screen.contains(&in_trend) && titles + screen.matches("more above").count() > 1
        })
    };
    let opening = timed(|| press("7", RUNS))?;
    let moves = (1..=10).map(|step| timed(|| press("j", RUNS - step)));
    let slowest = moves.collect::<Result<Vec<_>>>()?.into_iter();
    for (measure, time) in [
        ("opening the Runs tab", opening),
        (
            "its slowest move to another run",
            slowest.fold(0.0, f64::max),
        ),
    ] {
        row(measure, time, MILLISECONDS).target(TARGET).print();
    }
    Ok(())
}

/// With `--detach`, a command ends once its run is stored with its baseline.
fn new_runs(bench: &Bench) -> Result<()> {
    let workers = lab::workers(bench, 1, 2)?;
    let suite = "run project/suite-3.toml --baseline last";
    let suite = usual(bench, || ask(bench, suite, "20 passed"))?;
    row(
        "a whole run of 20 tests, with a baseline",
        suite,
        MILLISECONDS,
    )
    .print();
    drop(workers);
    let load = || {
        ask(
            bench,
            "run project/load-3.toml --baseline last --detach",
            "1000",
        )
    };
    let measure = "submitting a load whose 3,400 runs were never asked for a baseline";
    row(measure, timed(load)?, MILLISECONDS).print();
    row("submitting it again", usual(bench, load)?, MILLISECONDS).print();
    Ok(())
}
