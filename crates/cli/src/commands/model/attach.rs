//! `testrig model attach`

use testrig_plan::{Period, Words};
use testrig_protocol::model::WantedExecution;
use testrig_tui::WatchMode;

use crate::connection::HubArgs;
use crate::driver::{Driver, wind_down};
use crate::failure::{Failure, Outcome};
use crate::follow::FollowArgs;

/// Run a command here as one more executor of a model that is running, or about to
#[derive(clap::Args)]
#[command(after_help = "Example:\n  testrig model attach shop --wait 5m -- python3 executor.py")]
pub(super) struct AttachArgs {
    /// The model
    name: String,
    /// The executor, after --
    #[arg(last = true, required = true)]
    command: Vec<String>,
    /// How long to wait for the model to be started
    #[arg(long, value_name = "D", default_value = "30s")]
    wait: Period,
    #[command(flatten)]
    follow: FollowArgs,
    #[command(flatten)]
    hub: HubArgs,
}

pub(super) async fn attach(args: AttachArgs) -> Outcome {
    let follower = args.follow.prepare(WatchMode::Attached)?;
    let driver = Driver::new(&Words::typed(args.command)?, &args.name)?;
    let (access, client) = args.hub.connect().await?;
    let wanted = WantedExecution::Model(args.name, args.wait.get());
    let mut pool = driver.start(&access, wanted, follower.has_dashboard())?;
    let Some(run) = pool.run().await else {
        let why = pool.outcome().await.err().map(|fault| fault.why);
        return Err(Failure::incomplete(why.unwrap_or_default()));
    };
    let broken = async {
        match pool.outcome().await {
            // A failure ends the run, and is told after its result.
            Err(fault) if fault.late_failure.is_none() => Failure::incomplete(fault.why)
                .and(format!("run {run} may go on with other executors")),
            _ => std::future::pending().await,
        }
    };
    let outcome = tokio::select! {
        outcome = follower.attach(access, client, run) => outcome,
        failure = broken => Err(failure),
    };
    wind_down(pool, outcome).await
}
