//! Measures testrig beside its peers, and prints the tables of `docs/performance.md`.

mod accuracy;
mod agreement;
mod counts;
mod day;
mod deployment;
mod frameworks;
mod history;
mod hub;
mod idle;
mod lab;
mod large;
mod learning;
mod memory;
mod meter;
mod models;
mod rate;
mod readers;
mod regressions;
mod rounds;
mod scripts;
mod server;
mod setting;
mod speed;
mod start;
mod streams;
mod suites;
mod table;

use std::path::PathBuf;

use anyhow::Result;
use clap::{Parser, ValueEnum};

use crate::setting::Bench;

/// Benchmarks of testrig. They need two idle cores, and the programs that docs/performance.md names.
#[derive(Parser)]
#[command(
    after_help = "Example:\n  cargo build --release --workspace && target/release/testrig-bench"
)]
struct Args {
    /// What to measure [default: all but readers, builds, soak, regressions, agreement, frameworks and learning, which have tables of their own]
    benchmarks: Vec<Benchmark>,
    /// How many times to measure each speed; what takes long gets three at most
    #[arg(long, default_value_t = 7, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// How long each measurement of a speed lasts
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u64).range(1..))]
    seconds: u64,
    /// How long the soak lasts
    #[arg(long, default_value_t = 60, value_parser = clap::value_parser!(u64).range(1..))]
    minutes: u64,
    /// The core for the servers
    #[arg(long, default_value_t = 0)]
    server_core: u32,
    /// The core for the generators
    #[arg(long, default_value_t = 1)]
    generator_core: u32,
    /// The sizes of rig to measure a hub at
    #[arg(long, value_delimiter = ',', default_value = "100,1000,10000")]
    agents: Vec<u32>,
    /// GraphWalker's SuperLarge.json [default: the models are left out]
    #[arg(long)]
    model: Option<PathBuf>,
    /// For agreement, frameworks and counts, only the suites or rows with this in their names; may be repeated
    #[arg(long)]
    suite: Vec<String>,
    /// For learning, only this application [default: both]
    #[arg(long)]
    application: Option<learning::Application>,
    /// For history, an empty PostgreSQL database [default: SQLite]
    #[arg(long, value_name = "URL")]
    db: Option<String>,
    /// The testrig to measure [default: the one beside this program]
    #[arg(long, value_name = "FILE")]
    testrig: Option<PathBuf>,
    /// For builds, the testrig to compare it with
    #[arg(long, value_name = "FILE")]
    other_build: Option<PathBuf>,
    /// Keep each benchmark's working folder, and print its path
    #[arg(long)]
    keep: bool,
}

#[derive(Clone, Copy, PartialEq, PartialOrd, ValueEnum)]
enum Benchmark {
    Speed,
    Tls,
    Http2,
    ManyStreams,
    Journey,
    Script,
    Streams,
    Replay,
    Counts,
    Memory,
    Rate,
    Accuracy,
    Start,
    Suites,
    Hub,
    Large,
    Day,
    Deployment,
    History,
    Idle,
    Models,
    Readers,
    Builds,
    Soak,
    Regressions,
    Agreement,
    Frameworks,
    Learning,
}

impl Benchmark {
    fn is_in_the_main_table(self) -> bool {
        self < Self::Readers
    }

    fn measure(self, bench: &Bench) -> Result<()> {
        match self {
            Self::Speed => speed::ONE_URL.measure(bench),
            Self::Tls => speed::OVER_TLS.measure(bench),
            Self::Http2 => speed::HTTP2.measure(bench),
            Self::ManyStreams => speed::MANY_STREAMS.measure(bench),
            Self::Journey => speed::JOURNEY.measure(bench),
            Self::Script => scripts::measure(bench),
            Self::Streams => streams::measure(bench),
            Self::Soak => scripts::soak(bench),
            Self::Replay => speed::REPLAY.measure(bench),
            Self::Counts => counts::measure(bench),
            Self::Memory => memory::measure(bench),
            Self::Rate => rate::measure(bench),
            Self::Accuracy => accuracy::measure(bench),
            Self::Start => start::measure(bench),
            Self::Suites => suites::measure(bench),
            Self::Hub => hub::measure(bench),
            Self::Large => large::measure(bench),
            Self::Day => day::measure(bench),
            Self::Deployment => deployment::measure(bench),
            Self::History => history::measure(bench),
            Self::Idle => idle::measure(bench),
            Self::Models => models::measure(bench),
            Self::Readers => readers::measure(bench),
            Self::Builds => speed::beside_another_build(bench),
            Self::Regressions => regressions::measure(bench),
            Self::Agreement => agreement::measure(bench),
            Self::Frameworks => frameworks::measure(bench),
            Self::Learning => learning::measure(bench),
        }
    }
}

fn main() -> Result<()> {
    let args = Args::parse();
    testrig_os::limits::raise_descriptor_limit();
    let all = Benchmark::value_variants()
        .iter()
        .filter(|one| match &args.benchmarks[..] {
            [] => {
                one.is_in_the_main_table() && (**one != Benchmark::Models || args.model.is_some())
            }
            named => named.contains(one),
        });
    let (main, others): (Vec<Benchmark>, Vec<_>) = all.partition(|one| one.is_in_the_main_table());
    let measure = |benchmark: &Benchmark| benchmark.measure(&Bench::new(&args)?);
    if !main.is_empty() {
        table::begin();
        let (ticks, stolen) = meter::ticks_and_stolen()?;
        main.iter().try_for_each(measure)?;
        let (ticks_after, stolen_after) = meter::ticks_and_stolen()?;
        table::row(
            "the cores' time that their host withheld",
            100.0 * (stolen_after - stolen) as f64 / (ticks_after - ticks) as f64,
            table::PERCENT,
        )
        .print();
    }
    others.iter().try_for_each(measure)
}
