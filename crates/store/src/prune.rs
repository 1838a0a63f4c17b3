//! Deleting old runs, and what it takes to know which files are still needed.

use std::collections::BTreeSet;

use sqlx::{query, query_as, query_scalar};
use testrig_protocol::client::Retention;
use testrig_protocol::files::RunUploads;
use testrig_protocol::view::RunView;
use testrig_protocol::{RunId, Time};

use crate::baselines::BASELINES_KEPT;
use crate::{Error, Store, id, run_id};

const ACTIONS_KEPT: i64 = 10_000;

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

    /// Deletes all of a finished run, or nothing. What baselines need of it stays.
    pub async fn remove_run(&self, run: RunId) -> Result<(), Error> {
        let sql = "SELECT name FROM runs WHERE id = $1 AND in_baselines = 0 AND kind = 'load'";
        let name = query_scalar::<_, String>(sql).bind(id(run));
        if let Some(name) = name.fetch_optional(&self.readers).await? {
            self.update_baselines(&name).await?;
        }
        let mut db = self.begin().await?;
        let finished = query("DELETE FROM runs WHERE id = $1 AND state = 'finished'").bind(id(run));
        if finished.execute(&mut *db).await?.rows_affected() == 1 {
            for sql in [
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
        Ok(db.commit().await?)
    }

    /// Deletes the durations that were measured up to `newest` and before any run that is left, and the oldest actions and baselines.
    pub async fn trim(&self, newest: RunId) -> Result<(), Error> {
        query("DELETE FROM durations WHERE run_id <= $1 AND NOT EXISTS (SELECT 1 FROM runs WHERE kept = 0 AND id <= run_id)")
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
