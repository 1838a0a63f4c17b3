//! `testrig run`

use std::path::PathBuf;

use testrig_plan::{Draft, Flags};

use crate::failure::Outcome;
use crate::launch::LaunchArgs;
use crate::suite_flags::SuiteArgs;

/// Run a plan
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  testrig run checkout.toml --out results
  testrig run checkout.toml --config staging.toml --set load.users=500 --detach")]
pub struct Args {
    /// The plan, a TOML file
    plan: PathBuf,
    #[command(flatten)]
    launch: LaunchArgs,
    #[command(flatten)]
    suite: SuiteArgs,
}

pub async fn run(args: Args) -> Outcome {
    let draft = Draft::from_file(&args.plan).map_err(Into::into);
    let (tests, rerun) = args.suite.split();
    args.launch
        .launch(
            draft,
            Flags {
                tests,
                ..Flags::default()
            },
            rerun,
        )
        .await
}
