//! `testrig check`

use std::path::PathBuf;
use std::process::ExitCode;

use testrig_plan::{Load, Work};
use testrig_planfile::{Draft, Flags};
use testrig_protocol::units::{self, counted};

use testrig_replay::{Document, Script};

use crate::failure::Outcome;
use crate::layers::{Checked, LayerArgs};
use crate::output::print;

/// Check a plan, with its data and its variables, a script or a model, and send nothing
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  testrig check checkout.toml
  testrig check checkout.toml --config staging.toml
  testrig check shop.xml")]
pub struct Args {
    /// The plan, a TOML file, the script, an XML file, or the model, a JSON or GraphML file
    file: PathBuf,
    #[command(flatten)]
    layers: LayerArgs,
}

pub fn run(args: Args) -> Outcome {
    let has_end = |end: &str| {
        args.file
            .extension()
            .is_some_and(|own| own.eq_ignore_ascii_case(end))
    };
    if testrig_model::Document::is_named_like_one(&args.file) {
        return super::model::check(&[args.file], None, false);
    }
    let summary = match has_end("xml") {
        true => describe_script(&Document::read(&args.file)?.script),
        false => {
            let draft = args
                .layers
                .lay(Draft::from_file(&args.file)?, Flags::default())?;
            match Checked::new(draft)?.within_reach()?.plan.work {
                Work::Load(load) => describe(&load),
                Work::Tests(tests) => format!("a suite, run by {}", tests.framework.command),
                Work::Model(model) => format!("an execution of the model {}", model.names.name),
                Work::Replay(replay) => format!(
                    "a replay of {} at {}",
                    counted(replay.cases, "case"),
                    replay.target.base()
                ),
            }
        }
    };
    print(units::printable(&format!(
        "{} is fine: {summary}",
        args.file.display()
    )))?;
    Ok(ExitCode::SUCCESS)
}

fn describe_script(script: &Script) -> String {
    let (cases, rules) = (
        counted(script.cases.len() as u64, "case"),
        counted(script.count_rules() as u64, "rule"),
    );
    match script.variables() {
        variables if variables.is_empty() => format!("a script with {cases} and {rules}"),
        variables => format!(
            "a script with {cases} and {rules}, which needs a value for {}",
            variables.join(", ")
        ),
    }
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
