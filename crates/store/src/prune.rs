//! Deleting old runs, and what it takes to know which files are still needed.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use sqlx::{AssertSqlSafe, query, query_as, query_scalar};
use testrig_protocol::client::Retention;
use testrig_protocol::files::RunUploads;
use testrig_protocol::view::RunView;
use testrig_protocol::{RunId, Time};

use crate::baselines::BASELINES_KEPT;
use crate::{Error, Store, id, run_id};

const ACTIONS_KEPT: i64 = 10_000;
const MOST_AT_ONCE: usize = 200;
/// The commits of the runs that are going on wait so long.
const LONGEST_TRANSACTION: Duration = Duration::from_millis(50);

impl Store {
    /// The runs that are not to stay, the oldest first.
    pub async fn expired(&self, retention: Retention, now: Time) -> Result<Vec<RunId>, Error> {
        let mut ids: BTreeSet<i64> = BTreeSet::new();
        if let Some(age) = retention.age {
            let older =
                query_scalar::<_, i64>("SELECT id FROM runs WHERE kept = 0 AND finished_at < $1");
            ids.extend(
                older
                    .bind(Time(now.0.saturating_sub(age.as_millis() as u64)).to_string())
                    .fetch_all(&self.readers)
                    .await?,
            );
        }
        if let Some(runs) = retention.runs {
            let beyond = query_scalar::<_, i64>(
                "SELECT id FROM runs WHERE kept = 0 AND finished_at IS NOT NULL ORDER BY finished_at DESC, id DESC LIMIT $1 OFFSET $2",
            );
            ids.extend(
                beyond
                    .bind(i64::from(u32::MAX))
                    .bind(i64::from(runs))
                    .fetch_all(&self.readers)
                    .await?,
            );
        }
        Ok(ids.into_iter().map(run_id).collect())
    }

    /// Deletes the first of these runs, as many as one short transaction has time for, and returns how many.
    /// A run that has not finished is passed over. What baselines need of a run stays.
    pub async fn remove_runs(&self, runs: &[RunId]) -> Result<usize, Error> {
        let runs = &runs[..runs.len().min(MOST_AT_ONCE)];
        let sql = "SELECT name, MAX(id) FROM runs \
                   WHERE in_baselines = 0 AND kind = 'load' AND verdict = 'passed' AND id IN";
        let ids = Vec::from_iter(runs.iter().map(RunId::to_string)).join(", ");
        let names =
            query_as::<_, (String, i64)>(AssertSqlSafe(format!("{sql} ({ids}) GROUP BY name")));
        for (name, newest) in names.persistent(false).fetch_all(&self.readers).await? {
            self.update_baselines(&name, newest).await?;
        }
        let (mut db, began, mut done) = (self.begin().await?, Instant::now(), 0);
        for &run in runs {
            let finished = query("DELETE FROM runs WHERE id = $1 AND state = 'finished'");
            let finished = finished.bind(id(run)).execute(&mut *db).await?;
            if finished.rows_affected() == 1 {
                for sql in [
                    "DELETE FROM run_index WHERE run_id = $1",
                    "DELETE FROM plans WHERE run_id = $1",
                    "DELETE FROM seconds WHERE run_id = $1",
                    "DELETE FROM intervals WHERE run_id = $1",
                    "DELETE FROM tests WHERE run_id = $1",
                    "DELETE FROM walks WHERE run_id = $1",
                    "DELETE FROM announcements WHERE run_id = $1",
                ] {
                    query(sql).bind(id(run)).execute(&mut *db).await?;
                }
            }
            done += 1;
            if began.elapsed() > LONGEST_TRANSACTION {
                break;
            }
        }
        db.commit().await?;
        Ok(done)
    }

    /// Deletes the durations that were measured up to `newest` and before any run that is left, and the oldest actions and baselines.
    pub async fn trim(&self, newest: RunId) -> Result<(), Error> {
        query("DELETE FROM durations WHERE run_id <= $1 AND run_id < COALESCE((SELECT MIN(id) FROM runs WHERE kept = 0), $1 + 1)")
            .bind(id(newest))
            .execute(self.writer()?)
            .await?;
        query("DELETE FROM actions WHERE number <= (SELECT MAX(number) FROM actions) - $1")
            .bind(ACTIONS_KEPT)
            .execute(self.writer()?)
            .await?;
        query("DELETE FROM baselines WHERE run_id < (SELECT run_id FROM baselines ORDER BY run_id DESC LIMIT 1 OFFSET $1)")
            .bind(BASELINES_KEPT)
            .execute(self.writer()?)
            .await?;
        Ok(())
    }

    /// When the oldest unfinished run was submitted, by any process that shares the store.
    pub async fn busy_since(&self) -> Result<Option<Time>, Error> {
        let oldest: Option<String> =
            query_scalar("SELECT MIN(submitted_at) FROM runs WHERE state IN ('queued', 'running')")
                .fetch_one(&self.readers)
                .await?;
        Ok(serde_json::from_value(oldest.into())?)
    }

    /// The files of all finished runs.
    pub async fn uploads(&self) -> Result<RunUploads, Error> {
        let (mut all, mut after) = (Vec::new(), 0);
        loop {
            let page = query_as(r#"SELECT id, result FROM runs WHERE id > $1 AND result LIKE '%"belongings"%' ORDER BY id LIMIT 50"#).bind(after);
            let page: Vec<(i64, String)> = page.fetch_all(&self.readers).await?;
            let Some((last, _)) = page.last() else {
                return Ok(all);
            };
            after = *last;
            for (_, result) in page {
                all.extend(serde_json::from_str::<RunView>(&result)?.uploads);
            }
        }
    }
}
