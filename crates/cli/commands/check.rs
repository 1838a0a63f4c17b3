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
    let ending = args.file.extension().unwrap_or_default();
    if testrig_model::Document::is_named_like_one(&args.file) {
        return super::model::check(&[args.file], None, false);
    }
    let summary = match ending.eq_ignore_ascii_case("xml") {
        true => describe_script(&Document::read(&args.file)?.script),
        false => {
            let draft = Draft::from_file(&args.file)?;
            let draft = args.layers.lay(draft, Flags::default())?;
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
    let file = args.file.display();
    print(units::printable(&format!("{file} is fine: {summary}")))?;
    Ok(ExitCode::SUCCESS)
}

fn describe_script(script: &Script) -> String {
    let cases = counted(script.cases.len() as u64, "case");
    let rules = counted(script.count_rules() as u64, "rule");
    let size = format!("a script with {cases} and {rules}");
    match script.variables().join(", ") {
        names if names.is_empty() => size,
        names => format!("{size}, which needs a value for {names}"),
    }
}

fn describe(load: &Load) -> String {
    let sizes = [
        (load.scenarios.len(), "scenario"),
        (load.steps().count(), "step"),
        (load.thresholds.len(), "threshold"),
    ];
    let tables = load.tables.iter();
    let tables = tables.map(|table| format!("{} in {}", counted(table.rows, "row"), table.name));
    let parts = sizes.map(|(count, noun)| counted(count as u64, noun));
    let parts = parts.into_iter();
    format!("a load with {}", units::list(parts.chain(tables), 10))
}
