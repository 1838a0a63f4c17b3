//! `testrig run`

use std::path::PathBuf;

use testrig_planfile::Flags;

use crate::failure::Outcome;
use crate::launch::LaunchArgs;
use crate::load_flags::LoadArgs;
use crate::load_script::{self, ExtentArgs, VariableArgs};
use crate::model_flags::WalkArgs;
use crate::replay_flags::ReplayArgs;
use crate::suite_flags::SuiteArgs;

/// Run a plan, or a k6 script
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  testrig run checkout.toml --once
  testrig run checkout.toml --out results
  testrig run checkout.toml --config staging.toml --users 500 --detach
  testrig run checkout.js -e BASE_URL=http://shop:8080")]
pub struct Args {
    /// The plan, a TOML file, or the script, a JavaScript or TypeScript file
    plan: PathBuf,
    /// Take one user through each scenario, from this machine, and print each step
    #[arg(long, conflicts_with_all = ["detach", "out", "find_capacity"])]
    once: bool,
    /// With --once, print every request and response, and not only those that fail
    #[arg(long, short, requires = "once")]
    verbose: bool,
    /// What to call the run [default: the plan's name]
    #[arg(long)]
    name: Option<String>,
    #[command(flatten)]
    launch: LaunchArgs,
    #[command(flatten)]
    load: LoadArgs,
    #[command(flatten)]
    extent: ExtentArgs,
    #[command(flatten)]
    variables: VariableArgs,
    #[command(flatten)]
    suite: SuiteArgs,
    #[command(flatten)]
    replay: ReplayArgs,
    #[command(flatten)]
    walk: WalkArgs,
}

pub async fn run(args: Args) -> Outcome {
    let draft = load_script::draft_of(&args.plan);
    let (tests, rerun) = args.suite.split();
    let flags = args.replay.add_to(Flags {
        name: args.name,
        tests,
        model: args.walk.into(),
        ..args.load.into()
    });
    let flags = args.variables.add_to(args.extent.add_to(flags));
    match args.once {
        true => crate::once::dry_run(args.launch.layers.lay(draft?, flags)?, args.verbose).await,
        false => args.launch.launch(draft, flags, rerun).await,
    }
}
