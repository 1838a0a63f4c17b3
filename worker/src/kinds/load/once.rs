//! Runs a load's setup or teardown for the whole rig.

use std::sync::Arc;
use std::time::Instant;

use testrig_journey::Journeys;
use testrig_load::Measurements;
use testrig_os::guard::Fault;
use testrig_plan::{Once, Period};
use testrig_protocol::worker::OnceResult;
use testrig_workloads::ScriptLoad;
use tokio::runtime::Builder;
use tokio::sync::{oneshot, watch};
use tokio::task::spawn_blocking;
use tokio::time::sleep_until;

use crate::job::{Job, Orders};

#[derive(Clone)]
pub(in crate::kinds) enum Scenarios {
    Journeys(Arc<Journeys>),
    Script(Arc<ScriptLoad>),
}

impl Scenarios {
    /// Gives all users what the setup has left.
    pub fn share(&self, variables: &str) -> Result<(), Fault> {
        match self {
            Self::Journeys(journeys) => Ok(journeys.share(variables)?),
            Self::Script(script) => script.share(variables).map_err(Fault::new),
        }
    }

    async fn run(&self, role: Once, limit: Period) -> Result<(OnceResult, Measurements), Fault> {
        Ok(match self {
            Self::Journeys(all) => (all.run_once(role, limit).await?, Measurements::default()),
            Self::Script(script) => script.run_once(role).await,
        })
    }
}

/// What it measures counts in the second of the worker's last request.
pub(super) async fn run(
    job: &mut Job,
    scenarios: Scenarios,
    role: Once,
) -> Result<(OnceResult, Measurements), Fault> {
    // A user stays on one thread, and ends when `_going` is dropped.
    let ((_going, dropped), limit) = (oneshot::channel::<()>(), job.plan.timeouts.setup);
    let thread = spawn_blocking(move || -> Result<_, Fault> {
        let runtime = Builder::new_current_thread()
            .enable_all()
            .build_local(Default::default())?;
        runtime.block_on(async {
            tokio::select! {
                result = scenarios.run(role, limit) => result,
                _ = dropped => Ok(Default::default()),
            }
        })
    });
    let (result, mut measured) = tokio::select! {
        result = thread => result??,
        () = dismissed(job.orders.clone()) => return Err(Fault::new(format!("it had to leave during the {role}"))),
    };
    let second = job.reporter.progress.last_request.as_secs() as u32;
    let seconds = std::mem::take(&mut measured.seconds).into_values();
    measured
        .seconds
        .extend(seconds.map(|measures| (second, measures)));
    Ok((result, measured))
}

/// Returns when the job is to give up what it has in hand.
pub(super) async fn dismissed(mut orders: watch::Receiver<Orders>) {
    loop {
        let give_up_at = orders.borrow_and_update().give_up_at;
        tokio::select! {
            () = sleep_until(give_up_at.unwrap_or_else(Instant::now).into()), if give_up_at.is_some() => return,
            changed = orders.changed() => if changed.is_err() { return },
        }
    }
}
