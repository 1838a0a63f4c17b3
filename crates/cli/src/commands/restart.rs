//! `testrig restart`

use std::process::ExitCode;

use testrig_protocol::client::{Action, HubAction};

use crate::connection::HubArgs;
use crate::failure::Outcome;
use crate::output::print_lines;

/// Restart the hub and all its workers; the queue and the running runs carry on
#[derive(clap::Args)]
#[command(after_help = "Example:\n  testrig restart --hub wss://lab:7420")]
pub struct Args {
    #[command(flatten)]
    hub: HubArgs,
}

pub async fn run(args: Args) -> Outcome {
    let (_, mut client) = args.hub.connect().await?;
    print_lines(&client.act(Action::Hub(HubAction::RestartRig)).await?)?;
    // The next command of a script is to find the new hub, and not the old one.
    client.watch().await.ok();
    while client.snapshot().await.is_ok() {}
    for _ in 0..100 {
        if args.hub.connect().await.is_ok() {
            break;
        }
        tokio::time::sleep(std::time::Duration::from_millis(100)).await;
    }
    args.hub.connect().await.map(|_| ExitCode::SUCCESS)
}
