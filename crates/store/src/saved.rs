//! All that a controller is rebuilt from. A record that cannot be read keeps no hub from starting.

use serde_json::{from_str as parse, json};
use sqlx::any::AnyRow;
use sqlx::{AnyConnection, Row, query, query_as, query_scalar};
use testrig_protocol::Weight;
use testrig_protocol::record::{AgentRecord, Batch, Saved, SavedRun};

use crate::formats::{FORMAT, StoredPlan, upgrade_run, write_plan};
use crate::read::{parse_all, word};
use crate::{Error, Store, bare_result, series, suites, write};

impl Store {
    /// A run that cannot be read ends as incomplete.
    pub async fn saved(&self) -> Result<Saved, Error> {
        let mut db = self.begin().await?;
        let agents = query_as("SELECT name, record FROM agents ORDER BY name");
        let agents = agents.fetch_all(&mut *db).await?;
        let sql = "SELECT id, name, kind, submitted_at, COALESCE(plan, '') AS plan, COALESCE(record, '') AS record, COALESCE(format, 0) AS format \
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
        db.commit().await?;
        if !unreadable.is_empty() {
            self.commit(&unreadable).await?;
        }
        let agents = agents.into_iter().filter_map(agent).collect();
        Ok(Saved { agents, runs })
    }
}

/// An agent that cannot be read counts as removed, since it may have been.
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
    let (id, record): (i64, &str) = (row.try_get("id")?, row.try_get("record")?);
    let stored = StoredPlan {
        format: row.try_get("format")?,
        json: row.try_get("plan")?,
    };
    let (plan, run) = (stored.read()?, crate::run_id(id));
    let leases = query_scalar("SELECT record FROM leases WHERE run_id = $1 ORDER BY number");
    let leases = leases.bind(id).fetch_all(&mut *db).await?;
    let leases = if stored.format == FORMAT {
        parse_all(leases)?
    } else {
        let mut leases = parse_all(leases)?;
        let totals = upgrade_run(&plan, &parse(record)?, &mut leases)?;
        let leases: Vec<_> = serde_json::from_value(leases.into())?;
        write::put_leases(db, &leases).await?;
        series::put_totals(db, run, &totals).await?;
        let put = query("UPDATE plans SET plan = $2, format = $3 WHERE run_id = $1").bind(id);
        put.bind(write_plan(&plan)?)
            .bind(FORMAT)
            .execute(&mut *db)
            .await?;
        leases
    };
    Ok(SavedRun {
        plan: plan.into(),
        record: parse(record)?,
        leases,
        tests: suites::all_tests(db, id).await?,
        totals: series::totals(db, run).await?,
        series: series::appended(db, run).await?,
    })
}
