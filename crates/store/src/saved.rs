//! All that a controller is rebuilt from. A record that cannot be read keeps no hub from starting.

use serde_json::{from_str as parse, json};
use sqlx::any::AnyRow;
use sqlx::{AnyConnection, Row, query, query_as, query_scalar};
use testrig_protocol::Weight;
use testrig_protocol::record::{AgentRecord, Batch, Saved, SavedRun};

use crate::read::{parse_all, word};
use crate::{Error, Store, bare_result};

impl Store {
    /// A run that cannot be read ends as incomplete.
    pub async fn saved(&self) -> Result<Saved, Error> {
        let mut db = self.writer.begin().await?;
        let agents = query_as("SELECT name, record FROM agents ORDER BY name");
        let agents = agents.fetch_all(&mut *db).await?;
        let sql = "SELECT id, name, kind, submitted_at, COALESCE(plan, '') AS plan, COALESCE(record, '') AS record \
                   FROM runs LEFT JOIN plans ON run_id = id WHERE state IN ('queued', 'running') ORDER BY id";
        let (mut runs, mut unreadable) = (Vec::new(), Batch::default());
        for row in query(sql).fetch_all(&mut *db).await? {
            match run(&mut db, &row).await {
                Err(error @ Error::Record(_)) => {
                    let (id, why) = (crate::run_id(row.try_get("id")?), error.to_string());
                    tracing::warn!(run = id.0, "run {id} is incomplete: {why}");
                    let (kind, submitted) = (word(&row, "kind")?, word(&row, "submitted_at")?);
                    let mut result = bare_result(id, kind, submitted, &why);
                    result.name = row.try_get("name")?;
                    unreadable.results.push(result);
                }
                run => runs.push(run?),
            }
        }
        db.rollback().await?;
        if !unreadable.is_empty() {
            self.commit(&unreadable).await?;
        }
        let agents = agents.into_iter().filter_map(agent).collect();
        Ok(Saved { agents, runs })
    }
}

/// One that cannot be read counts as removed, since it may have been.
fn agent((name, record): (String, String)) -> Option<AgentRecord> {
    parse(&record).ok().or_else(|| {
        tracing::warn!(
            "the agent {name:?} cannot be read, so it counts as removed; admit it again"
        );
        let removed = json!({
            "name": name, "removed": true, "offline": false, "weight": Weight::default(),
            "attributes": {}, "set_attributes": {},
        });
        serde_json::from_value(removed).ok()
    })
}

async fn run(db: &mut AnyConnection, row: &AnyRow) -> Result<SavedRun, Error> {
    let id: i64 = row.try_get("id")?;
    let leases = query_scalar("SELECT record FROM leases WHERE run_id = $1 ORDER BY number");
    let tests = query_scalar("SELECT record FROM tests WHERE run_id = $1 ORDER BY number");
    Ok(SavedRun {
        plan: parse(row.try_get("plan")?)?,
        record: parse(row.try_get("record")?)?,
        leases: parse_all(leases.bind(id).fetch_all(&mut *db).await?)?,
        tests: parse_all(tests.bind(id).fetch_all(db).await?)?,
    })
}
