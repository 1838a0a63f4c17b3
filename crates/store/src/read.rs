//! Questions to the store.

use serde::de::DeserializeOwned;
use serde_json::from_str as parse;
use sqlx::any::AnyRow;
use sqlx::{Row, query, query_as, query_scalar};
use testrig_plan::{Load, Plan};
use testrig_protocol::RunId;
use testrig_protocol::client::PAGE;
use testrig_protocol::conditions::Conditions;
use testrig_protocol::view::{Point, RunSummary, RunView};

use crate::{Error, Store};

pub(crate) fn parse_all<T: DeserializeOwned>(records: Vec<String>) -> serde_json::Result<Vec<T>> {
    records.iter().map(|record| parse(record)).collect()
}

/// Reads a column that holds a word such as `running`.
pub(crate) fn word<T: DeserializeOwned>(row: &AnyRow, column: &str) -> Result<T, Error> {
    let text: Option<String> = row.try_get(column)?;
    Ok(serde_json::from_value(text.into())?)
}

/// Completes a result that was stored without its conditions.
pub(crate) fn add_conditions(run: &mut RunView, plan: &Plan) {
    let is_flat = |load: &Load| load.shape.points() == 1 && !load.finds_capacity;
    let has_varied = run.load.as_ref().is_some_and(|load| load.asked.varies);
    let scaled = has_varied && plan.work.load().is_some_and(is_flat);
    run.conditions
        .get_or_insert_with(|| Conditions::of(plan, scaled));
}

impl Store {
    /// The newest runs whose ids are below `before`, a page at most.
    pub async fn runs(&self, before: Option<RunId>, limit: u32) -> Result<Vec<RunSummary>, Error> {
        let sql = "SELECT id, name, description, kind, state, verdict, submitted_at, owner, agents, seconds, origin FROM runs \
                   WHERE id < $1 ORDER BY id DESC LIMIT $2";
        let before = before.map_or(i64::MAX, |id| id.0.into());
        let rows = query(sql)
            .bind(before)
            .bind(i64::from(limit.min(PAGE)))
            .fetch_all(&self.readers)
            .await?;
        let summary = |row: &AnyRow| {
            Ok(RunSummary {
                id: crate::run_id(row.try_get("id")?),
                name: row.try_get("name")?,
                description: row.try_get("description")?,
                kind: word(row, "kind")?,
                state: word(row, "state")?,
                verdict: word(row, "verdict")?,
                submitted_at: word(row, "submitted_at")?,
                waiting: None,
                owner: row.try_get("owner")?,
                agents: parse(row.try_get("agents")?)?,
                seconds: row.try_get("seconds")?,
                place: None,
                origin: parse(row.try_get("origin")?)?,
            })
        };
        rows.iter().map(summary).collect()
    }

    pub async fn plan(&self, id: RunId) -> Result<Option<Plan>, Error> {
        let plan = query_scalar("SELECT plan FROM plans WHERE run_id = $1").bind(crate::id(id));
        let text: Option<String> = plan.fetch_optional(&self.readers).await?;
        Ok(text.as_deref().map(parse).transpose()?)
    }

    /// The result of a finished run.
    pub async fn result(&self, id: RunId) -> Result<Option<RunView>, Error> {
        let sql = "SELECT result, description FROM runs WHERE id = $1 AND result IS NOT NULL";
        let row: Option<(String, String)> = query_as(sql)
            .bind(crate::id(id))
            .fetch_optional(&self.readers)
            .await?;
        let Some((result, description)) = row else {
            return Ok(None);
        };
        let mut run = RunView {
            description,
            ..parse(&result)?
        };
        if run.conditions.is_none()
            && let Ok(Some(plan)) = self.plan(id).await
        {
            add_conditions(&mut run, &plan);
        }
        Ok(Some(run))
    }

    /// A page of the seconds that changed after `cursor`, and the cursor to ask with next.
    pub async fn points(&self, run: RunId, mut cursor: u64) -> Result<(Vec<Point>, u64), Error> {
        let sql = "SELECT revision, second, requests, failed, users, p50_ms, p95_ms, p99_ms, monitors, agents \
                   FROM seconds WHERE run_id = $1 AND revision > $2 ORDER BY revision LIMIT $3";
        let page = query(sql)
            .bind(crate::id(run))
            .bind(cursor as i64)
            .bind(i64::from(PAGE));
        let mut points = Vec::new();
        for row in page.fetch_all(&self.readers).await? {
            cursor = row.try_get::<i64, _>("revision")? as u64;
            points.push(Point {
                second: row.try_get::<i64, _>("second")? as u32,
                requests: row.try_get::<i64, _>("requests")? as u64,
                failed: row.try_get::<i64, _>("failed")? as u64,
                users: row.try_get("users")?,
                p50: row.try_get("p50_ms")?,
                p95: row.try_get("p95_ms")?,
                p99: row.try_get("p99_ms")?,
                monitors: parse(row.try_get("monitors")?)?,
                agents: parse(row.try_get("agents")?)?,
            });
        }
        Ok((points, cursor))
    }
}
