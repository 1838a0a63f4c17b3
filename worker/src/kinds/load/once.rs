//! Runs a load's setup or teardown for the whole rig.

use std::sync::Arc;

use testrig_journey::Journeys;
use testrig_os::guard::Fault;
use testrig_plan::Once;
use testrig_protocol::worker::OnceResult;
use tokio::runtime::Builder;
use tokio::sync::oneshot;
use tokio::task::spawn_blocking;
use tokio::time::sleep_until;

use crate::job::Job;

pub(super) async fn run(
    job: &mut Job,
    journeys: Arc<Journeys>,
    role: Once,
) -> Result<OnceResult, Fault> {
    // A session stays on one thread, and ends when `_going` is dropped.
    let ((_going, dropped), limit) = (oneshot::channel::<()>(), job.plan.timeouts.setup);
    let thread = spawn_blocking(move || -> Result<_, Fault> {
        Builder::new_current_thread()
            .enable_all()
            .build()?
            .block_on(async {
                tokio::select! {
                    result = journeys.run_once(role, limit) => Ok(result?),
                    _ = dropped => Ok(OnceResult::default()),
                }
            })
    });
    let mut orders = job.orders.clone();
    let dismissed = async move {
        loop {
            let give_up_at = orders.borrow_and_update().give_up_at;
            tokio::select! {
                () = sleep_until(give_up_at.unwrap_or_else(std::time::Instant::now).into()), if give_up_at.is_some() => return,
                changed = orders.changed() => if changed.is_err() { return },
            }
        }
    };
    tokio::select! {
        result = thread => result?,
        () = dismissed => Err(Fault::new(format!("it had to leave during the {role}"))),
    }
}
