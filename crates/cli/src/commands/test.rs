//! `testrig test`

use testrig_plan::Words;
use testrig_planfile::{Draft, Flags};

use crate::failure::Outcome;
use crate::launch::LaunchArgs;
use crate::suite_flags::SuiteArgs;

/// Run a test suite across the rig
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  testrig test -- pytest tests
  testrig test --hub wss://lab:7420 --retries 1 --out results -- cargo test --workspace
  testrig test --diagnose --set timeouts.test=30s -- go test ./...")]
pub struct Args {
    /// The command that runs the suite, as you would type it, after --
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<String>,
    /// What to call the run [default: the folder and the command]
    #[arg(long)]
    name: Option<String>,
    #[command(flatten)]
    suite: SuiteArgs,
    #[command(flatten)]
    launch: LaunchArgs,
}

pub async fn run(args: Args) -> Outcome {
    let command = Words::typed(args.command);
    let (tests, rerun) = args.suite.split();
    let flags = Flags {
        name: args.name,
        tests,
        ..Flags::default()
    };
    let draft = command.map(Draft::from_command).map_err(Into::into);
    args.launch.launch(draft, flags, rerun).await
}
