//! Questions to the store.

use serde::de::DeserializeOwned;
use serde_json::from_str as parse;
use sqlx::any::AnyRow;
use sqlx::{Row, query, query_as};
use testrig_plan::{Load, Plan};
use testrig_protocol::client::PAGE;
use testrig_protocol::conditions::Conditions;
use testrig_protocol::view::{RunSummary, RunView};
use testrig_protocol::{AgentName, RunFilter, RunId};

use crate::formats::StoredPlan;
use crate::{Error, Store, run_index};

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
    let is_flat = |load: &Load| load.schedules[0].shape.points() == 1 && !load.finds_capacity;
    let has_varied = run.load.as_ref().is_some_and(|load| load.asked.varies);
    let scaled = has_varied && plan.work.load().is_some_and(is_flat);
    run.conditions
        .get_or_insert_with(|| Conditions::of(plan, scaled));
}

/// Reads a list of names, none of which has a comma. Also returns how many a brief list leaves out.
fn agents_in(json: &str, is_brief: bool) -> Result<(Vec<AgentName>, Option<usize>), Error> {
    let mut commas = json.match_indices(',');
    Ok(match commas.nth(RunSummary::FIRST_AGENTS - 1) {
        Some((at, _)) if is_brief => (
            parse(&format!("{}]", &json[..at]))?,
            Some(commas.count() + 1),
        ),
        _ => (parse(json)?, None),
    })
}

impl Store {
    /// The newest runs that the filter admits and whose ids are below `before`, a page at most.
    pub async fn runs(
        &self,
        filter: &RunFilter,
        before: Option<RunId>,
        limit: u32,
    ) -> Result<Vec<RunSummary>, Error> {
        let columns = "id, name, description, kind, state, verdict, submitted_at, owner, agents, seconds, origin";
        let (sql, values) = run_index::select(columns, filter);
        let before = before.map_or(i64::MAX, |id| id.0.into());
        let page = query(sql).bind(before).bind(i64::from(limit.min(PAGE)));
        let page = values.iter().fold(page, |page, value| page.bind(value));
        let rows = page.fetch_all(&self.readers).await?;
        let summary = |row: &AnyRow| -> Result<_, Error> {
            let (agents, more_agents) = agents_in(row.try_get("agents")?, filter.is_brief)?;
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
                agents,
                more_agents,
                seconds: row.try_get("seconds")?,
                place: None,
                origin: parse(row.try_get("origin")?)?,
            })
        };
        let (mut runs, mut names) = (Vec::new(), 0);
        for row in &rows {
            let run = summary(row)?;
            names += run.agents.len();
            runs.push(run);
            if names > RunSummary::AGENTS_IN_A_PAGE {
                break;
            }
        }
        Ok(runs)
    }

    pub async fn plan(&self, id: RunId) -> Result<Option<Plan>, Error> {
        let row = query_as("SELECT format, plan FROM plans WHERE run_id = $1").bind(crate::id(id));
        let row: Option<(i64, String)> = row.fetch_optional(&self.readers).await?;
        Ok(row
            .map(|(format, json)| {
                StoredPlan {
                    format,
                    json: &json,
                }
                .read()
            })
            .transpose()?)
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
}
