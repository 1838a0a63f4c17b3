//! `testrig replay`

use std::path::PathBuf;

use testrig_planfile::{Draft, Flags};

use crate::failure::Outcome;
use crate::launch::LaunchArgs;
use crate::replay_flags::ReplayArgs;

/// Replay known-good traffic against a server, and learn what has changed
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  testrig replay shop.xml --target http://127.0.0.1:8080
  testrig replay shop.xml --configfile staging.toml --var password=secret --out results
  testrig replay shop.xml --target http://127.0.0.1:8080 --numthreads 50 --numiterations 100")]
pub struct Args {
    /// The script, an XML file
    script: PathBuf,
    #[command(flatten)]
    replay: ReplayArgs,
    #[command(flatten)]
    launch: LaunchArgs,
}

pub async fn run(args: Args) -> Outcome {
    let draft = Draft::from_script(&args.script);
    let flags = args.replay.add_to(Flags::default());
    args.launch.launch(Ok(draft), flags, None).await
}
