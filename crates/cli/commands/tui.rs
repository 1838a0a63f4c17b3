//! `testrig tui`

use std::process::ExitCode;

use testrig_client::{Feed, Follow};
use testrig_os::process::Signals;
use testrig_tui::Tie;

use crate::connection::HubArgs;
use crate::failure::{Failure, Outcome};

/// Open the dashboard of a hub
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  testrig tui
  testrig tui --hub wss://lab:7420 --token-file viewer.token")]
pub struct Args {
    #[command(flatten)]
    hub: HubArgs,
}

pub async fn run(args: Args) -> Outcome {
    let (access, client) = args.hub.connect().await?;
    if !testrig_tui::can_open() {
        return Err(Failure::bad_input(
            "the dashboard needs a terminal; in a script, use `testrig agents list` and `testrig runs list`",
        ));
    }
    let hub = access.hub.clone();
    let mut feed = Feed::start(access, client, Follow::Current, true);
    testrig_tui::show(&mut feed, &hub, Tie::None, &mut Signals::listen()?).await?;
    Ok(ExitCode::SUCCESS)
}
