//! Measures testrig beside its peers, and prints the rows of `docs/performance.md`.

mod idle;
mod memory;
mod meter;
mod models;
mod rate;
mod readers;
mod regressions;
mod speed;
mod suites;

use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};
use tempfile::TempDir;

/// Benchmarks of testrig. They need nginx, wrk, k6, top, time, taskset and pytest-xdist, and two idle cores.
#[derive(Parser)]
#[command(
    after_help = "Example:\n  cargo build --release --workspace && target/release/testrig-bench"
)]
struct Args {
    /// What to measure [default: all]
    benchmarks: Vec<Benchmark>,
    /// How many times to measure each speed
    #[arg(long, default_value_t = 9, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// How long each measurement lasts
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u64).range(1..))]
    seconds: u64,
    /// The core for nginx
    #[arg(long, default_value_t = 0)]
    server_core: u32,
    /// The core for the generators
    #[arg(long, default_value_t = 1)]
    generator_core: u32,
    /// GraphWalker's SuperLarge.json
    #[arg(long, default_value = "../shared/corpus/models/SuperLarge.json")]
    model: PathBuf,
}

#[derive(Clone, Copy, ValueEnum)]
enum Benchmark {
    Speed,
    Journey,
    Replay,
    Rate,
    Memory,
    Idle,
    Suites,
    Models,
    Readers,
    Regressions,
}

/// What every benchmark works with.
struct Bench {
    args: Args,
    /// The binary beside this one.
    testrig: PathBuf,
    home: TempDir,
}

impl Bench {
    /// A command on the generators' core, which leaves the user's own testrig files alone.
    fn pinned(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new("taskset");
        command
            .args(["-c", &self.args.generator_core.to_string()])
            .arg(program)
            .env("TESTRIG_HOME", self.home.path())
            .env_remove("TESTRIG_HUB")
            .env_remove("TESTRIG_TOKEN")
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        command
    }

    fn testrig_load(&self, url: &str, users: u32) -> Command {
        let mut command = self.pinned(&self.testrig);
        command
            .args(["load", url, "--status", "200"])
            .args(["--users", &users.to_string()])
            .args(["--duration", &format!("{}s", self.args.seconds)]);
        command
    }

    fn wrk(&self, url: &str, connections: u32) -> Command {
        let mut command = self.pinned("wrk");
        command
            .args([url, "--threads", "1"])
            .args(["--connections", &connections.to_string()])
            .args(["--duration", &format!("{}s", self.args.seconds)]);
        command
    }

    fn nginx(&self) -> Result<testrig_bench::Nginx> {
        let nginx = testrig_bench::Nginx::start(testrig_bench::Logging::Off)?;
        let id = nginx.worker().context("nginx has no worker")?.to_string();
        let core = self.args.server_core.to_string();
        run(Command::new("taskset")
            .args(["-pc", &core, &id])
            .stdout(Stdio::null()))?;
        Ok(nginx)
    }
}

fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("{command:?}"))?;
    ensure!(status.success(), "{command:?}: {status}");
    Ok(())
}

fn median(figures: impl Iterator<Item = f64>) -> f64 {
    let mut figures: Vec<_> = figures.collect();
    figures.sort_by(f64::total_cmp);
    figures[(figures.len() - 1) / 2].midpoint(figures[figures.len() / 2])
}

fn row(measure: &str, ours: f64, peer: &str, theirs: f64, words: fn(f64) -> String) {
    let ratio = ours / theirs;
    println!(
        "| {measure} | {} | {peer}: {} | {ratio:.2} |",
        words(ours),
        words(theirs)
    );
}

fn main() -> Result<()> {
    let bench = Bench {
        args: Args::parse(),
        testrig: std::env::current_exe()?.with_file_name("testrig"),
        home: tempfile::tempdir()?,
    };
    ensure!(
        bench.testrig.exists(),
        "build testrig first: cargo build --release --workspace"
    );
    let chosen = match &bench.args.benchmarks[..] {
        [] => Benchmark::value_variants(),
        chosen => chosen,
    };
    println!("| measure | testrig | peer | ratio |\n|---|---|---|---|");
    chosen.iter().try_for_each(|benchmark| match benchmark {
        Benchmark::Speed => speed::of_one_url(&bench),
        Benchmark::Journey => speed::of_a_journey(&bench),
        Benchmark::Replay => speed::of_a_replay(&bench),
        Benchmark::Rate => rate::measure(&bench),
        Benchmark::Memory => memory::measure(&bench),
        Benchmark::Idle => idle::measure(&bench),
        Benchmark::Suites => suites::measure(&bench),
        Benchmark::Models => models::measure(&bench),
        Benchmark::Readers => readers::measure(&bench),
        Benchmark::Regressions => regressions::measure(&bench),
    })
}
