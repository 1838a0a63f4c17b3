//! `testrig tui`

use std::process::ExitCode;

use testrig_client::{Access, Client, Feed, Follow};
use testrig_os::process::Signals;
use testrig_tui::WatchMode;

use crate::connection::HubArgs;
use crate::failure::{Failure, Outcome};
use crate::local::LocalRig;

/// Open the dashboard of a hub
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  testrig tui
  testrig tui --local
  testrig tui --hub wss://lab:7420 --token-file viewer.token")]
pub struct Args {
    #[command(flatten)]
    hub: HubArgs,
    /// Open it with no hub: for the Console, and the runs that were made on this machine
    #[arg(long, conflicts_with = "hub")]
    local: bool,
}

pub async fn run(args: Args) -> Outcome {
    if args.local {
        let (rig, client) = LocalRig::start(&[]).await?;
        return rig.serve(async |access| show(access, client).await).await;
    }
    let advice = "for the Console alone, pass --local";
    let (access, client) = args.hub.connect_or_advise(advice).await?;
    show(access, client).await
}

async fn show(access: Access, client: Client) -> Outcome {
    if !testrig_tui::can_open() {
        return Err(Failure::bad_input(
            "the dashboard needs a terminal; in a script, use `testrig agents list` and `testrig runs list`",
        ));
    }
    let mut feed = Feed::start(access.clone(), client, Follow::Current, true);
    testrig_tui::show(&mut feed, &access, WatchMode::Rig, &mut Signals::listen()?).await?;
    Ok(ExitCode::SUCCESS)
}
