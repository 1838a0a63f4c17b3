//! `testrig actions`

use std::process::ExitCode;

use crate::connection::HubArgs;
use crate::failure::Outcome;
use crate::output::{print, print_json};

/// List who did what to the rig: the latest 1,000 actions, the newest first
#[derive(clap::Args)]
#[command(after_help = "Example:\n  testrig actions --json")]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    hub: HubArgs,
}

pub async fn run(args: Args) -> Outcome {
    match args.hub.connect().await?.1.audit_log().await? {
        audit_log if args.json => print_json(&audit_log)?,
        audit_log => print(testrig_report::action_list(&audit_log))?,
    }
    Ok(ExitCode::SUCCESS)
}
