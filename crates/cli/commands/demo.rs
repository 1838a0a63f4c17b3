//! `testrig demo`

use testrig_plan::{Draft, Flags, Period};
use testrig_tui::Tie;

use crate::failure::Outcome;
use crate::follow::FollowArgs;
use crate::launch::run_locally;

const WORKERS: [(&str, u32); 3] = [("small", 50), ("medium", 100), ("large", 150)];
const WITHOUT_DASHBOARD: Period = Period::seconds(10);

/// Run a whole rig on this machine: a shop, a hub, three workers and real load
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  testrig demo
  testrig demo --no-tui --out results")]
pub struct Args {
    #[command(flatten)]
    follow: FollowArgs,
}

pub async fn run(args: Args) -> Outcome {
    let follower = args.follow.prepare(Tie::Demo)?;
    let shop = testrig_demo::open_shop().await?;
    let mut draft = Draft::from_text("the demo's plan", testrig_demo::PLAN)?;
    draft.apply(Flags {
        target: Some(format!("http://{shop}").parse()?),
        duration: (!follower.has_dashboard()).then_some(WITHOUT_DASHBOARD),
        ..Flags::default()
    })?;
    let workers = WORKERS.map(|(name, weight)| (name.to_owned(), weight));
    run_locally(draft.finish()?, &workers, follower).await
}
