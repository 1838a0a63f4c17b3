//! `testrig check`

use std::path::PathBuf;
use std::process::ExitCode;

use testrig_plan::{Draft, Flags, Load, Work};
use testrig_protocol::units::{self, counted};

use crate::failure::Outcome;
use crate::layers::{Checked, LayerArgs};
use crate::output::print;

/// Check a plan, with its data and its variables, and send nothing
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  testrig check checkout.toml
  testrig check checkout.toml --config staging.toml")]
pub struct Args {
    /// The plan, a TOML file
    file: PathBuf,
    #[command(flatten)]
    layers: LayerArgs,
}

pub fn run(args: Args) -> Outcome {
    let draft = args
        .layers
        .lay(Draft::from_file(&args.file)?, Flags::default())?;
    let summary = match Checked::new(draft)?.with_enough_rows()?.plan.work {
        Work::Load(load) => describe(&load),
        Work::Tests(tests) => format!("a suite, run by {}", tests.framework.command),
    };
    print(units::printable(&format!(
        "{} is fine: {summary}",
        args.file.display()
    )))?;
    Ok(ExitCode::SUCCESS)
}

fn describe(load: &Load) -> String {
    let sizes = [
        (load.scenarios.len(), "scenario"),
        (load.steps().count(), "step"),
        (load.thresholds.len(), "threshold"),
    ];
    let tables = load
        .tables
        .iter()
        .map(|table| format!("{} in {}", counted(table.rows, "row"), table.name));
    let parts = sizes
        .into_iter()
        .map(|(count, noun)| counted(count as u64, noun));
    format!("a load with {}", units::list(parts.chain(tables), 10))
}
