//! Deleting the runs that are not to stay, and the files that only they had.

use std::error::Error;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use testrig_os::files::Lock;
use testrig_protocol::client::Retention;
use testrig_protocol::{RunId, Time, units};
use tokio::task::spawn_blocking;
use tokio::time::{Instant, timeout};

use crate::clock::Clock;
use crate::history::History;

/// A pruning ends before the client's wait does.
const LONGEST_PRUNING: Duration = Duration::from_secs(15);
/// Pruning also runs this often, as runs grow old while none ends.
const EVERY: Duration = Duration::from_secs(60);
/// A sweep reads every result that has files.
const BETWEEN_SWEEPS: Duration = Duration::from_secs(600);
/// The margin allows for a wall clock that has been set since a run was submitted.
const MARGIN: Duration = Duration::from_secs(3600);

type Outcome<T> = Result<T, Box<dyn Error + Send + Sync>>;

fn in_words(runs: &[RunId]) -> String {
    let count = units::counted(runs.len() as u64, "run");
    match runs {
        [] => count,
        _ => format!(
            "{count} ({})",
            units::list(runs.iter().map(ToString::to_string), 20)
        ),
    }
}

pub(crate) async fn dry_run(retention: Retention, history: &History) -> Outcome<String> {
    let runs = history
        .store
        .expired(retention, Clock::start().now())
        .await?;
    Ok(format!("this would delete {}", in_words(&runs)))
}

pub(crate) async fn prune(retention: Retention, history: &History) -> Outcome<String> {
    let (deleted, left) = delete_runs(retention, history, Clock::start().now()).await?;
    let freed = units::bytes(sweep(history).await?);
    let more = (left > 0).then(|| format!("; {left} more are to go, so run this again"));
    Ok(format!(
        "deleted {}, and {freed} of files{}",
        in_words(&deleted),
        String::from_iter(more)
    ))
}

/// Keeps to a hub's own retention, for ever.
pub(crate) async fn enforce(retention: Retention, history: Arc<History>) -> String {
    // A wall clock that jumps must not make every run old.
    let clock = Clock::start();
    let (mut ended, mut next_sweep, mut has_orphans) =
        (history.ended.subscribe(), Instant::now(), false);
    loop {
        let round = async {
            let (deleted, _) = delete_runs(retention, &history, clock.now()).await?;
            if !deleted.is_empty() {
                tracing::info!("deleted {}: {retention}", in_words(&deleted));
                has_orphans = true;
            }
            if has_orphans && Instant::now() >= next_sweep {
                sweep(&history).await?;
                // A sweep spares what is newer than an unfinished run.
                has_orphans = history.store.busy_since().await?.is_some();
                next_sweep = Instant::now() + BETWEEN_SWEEPS;
            }
            Outcome::Ok(())
        };
        if let Err(error) = round.await {
            tracing::warn!("cannot delete old runs: {error}");
        }
        let _ = timeout(EVERY, ended.changed()).await;
    }
}

/// Returns the runs that were deleted, and how many there was no time for.
async fn delete_runs(
    retention: Retention,
    history: &History,
    now: Time,
) -> Outcome<(Vec<RunId>, usize)> {
    let (store, deadline) = (&history.store, Instant::now() + LONGEST_PRUNING);
    let mut runs = store.expired(retention, now).await?;
    if history.announces {
        let awaited = store.unannounced().await?;
        runs.retain(|run| awaited.binary_search(run).is_err());
    }
    let mut done = 0;
    while done < runs.len() && Instant::now() < deadline {
        done += store.remove_runs(&runs[done..]).await?;
    }
    let left = runs.split_off(done).len();
    if let Some(&newest) = runs.last() {
        store.trim(newest).await?;
    }
    Ok((runs, left))
}

/// Deletes unneeded files, and returns the bytes freed. The order of the questions matters: a run that ends
/// between them is in the answer to both.
async fn sweep(history: &History) -> Outcome<u64> {
    // Where a folder cannot be locked, no backup can be running either.
    let lock = Lock::try_take(&history.folder);
    if let Ok(None) = lock {
        return Err("a backup is reading the files of runs; they go with the next pruning".into());
    }
    let now = SystemTime::now();
    let busy = history.store.busy_since().await?;
    let before = busy.map_or(now, |since| {
        now.min(SystemTime::UNIX_EPOCH + Duration::from_millis(since.0)) - MARGIN
    });
    let (needed, blobs) = (history.store.uploads().await?, history.blobs.clone());
    Ok(spawn_blocking(move || blobs.drop_results_but(&needed, before)).await??)
}
