//! `testrig check`

use std::path::PathBuf;
use std::process::ExitCode;

use testrig_plan::{Load, Work};
use testrig_planfile::Flags;
use testrig_protocol::units::{self, counted};

use testrig_replay::{Document, Script};

use crate::failure::Outcome;
use crate::layers::{Checked, LayerArgs};
use crate::load_script::{self, VariableArgs};
use crate::output::{print, tell};

/// Check a plan, with its data and its variables, a script or a model, and send nothing
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  testrig check checkout.toml
  testrig check checkout.toml --config staging.toml
  testrig check shop.xml")]
pub struct Args {
    /// A plan (TOML), a k6 script (JavaScript or TypeScript), a replay's script (XML), or a model (JSON or GraphML)
    file: PathBuf,
    #[command(flatten)]
    layers: LayerArgs,
    #[command(flatten)]
    variables: VariableArgs,
}

pub fn run(args: Args) -> Outcome {
    let ending = args.file.extension().unwrap_or_default();
    if testrig_model::Document::is_named_like_one(&args.file) {
        return super::model::check(&[args.file], None, false);
    }
    let summary = match ending.eq_ignore_ascii_case("xml") {
        true => describe_script(&Document::read(&args.file)?.script),
        false => {
            let flags = args.variables.add_to(Flags::default());
            let mut draft = args.layers.lay(load_script::draft_of(&args.file)?, flags)?;
            load_script::read(&mut draft, true)?;
            let plan = Checked::new(draft)?.within_reach()?.plan;
            plan.warnings
                .iter()
                .for_each(|warning| tell(units::printable(&format!("warning: {warning}"))));
            match plan.work {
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
    if let Some(script) = &load.script {
        let thresholds: usize = script.metrics.iter().map(|one| one.thresholds.len()).sum();
        let scenarios = counted(load.scenarios.len() as u64, "scenario");
        return format!(
            "a {} script with {scenarios} and {} of its own",
            script.kind,
            counted(thresholds as u64, "threshold")
        );
    }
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
