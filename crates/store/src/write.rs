//! Changes to the store.

use serde_json::{from_str as parse, to_string as json};
use sqlx::{SqliteConnection, query, query_as, query_scalar};
use testrig_protocol::RunId;
use testrig_protocol::plan::Plan;
use testrig_protocol::record::{Batch, RunRecord};
use testrig_protocol::tally::Tally;
use testrig_protocol::view::{Kind, Point, RunState, RunView, Usage};

use crate::{Error, Store, models, suites};

impl Store {
    /// An id that no run has had, also among processes that share the store.
    pub async fn next_run_id(&self) -> Result<RunId, Error> {
        let sql = "UPDATE counters SET value = value + 1 WHERE name = 'run' RETURNING value";
        let mut transaction = self.writer.begin().await?;
        let id = query_scalar(sql).fetch_one(&mut *transaction).await?;
        transaction.commit().await?;
        Ok(RunId(id))
    }

    /// Stores all of a batch, or none of it.
    pub async fn commit(&self, batch: &Batch) -> Result<(), Error> {
        // A deferred transaction that reads first cannot wait for another process's write.
        let mut transaction = self.writer.begin_with("BEGIN IMMEDIATE").await?;
        let db = &mut *transaction;
        for agent in &batch.agents {
            let sql = "INSERT INTO agents (name, record) VALUES ($1, $2) \
                       ON CONFLICT (name) DO UPDATE SET record = excluded.record";
            query(sql)
                .bind(agent.name.as_str())
                .bind(json(agent)?)
                .execute(&mut *db)
                .await?;
        }
        for run in &batch.runs {
            if let Some(plan) = batch.plans.get(&run.id) {
                insert_run(db, run, plan).await?;
            }
            update_run(db, run).await?;
        }
        for lease in &batch.leases {
            let sql = "INSERT INTO leases (run_id, number, record) VALUES ($1, $2, $3) \
                       ON CONFLICT (run_id, number) DO UPDATE SET record = excluded.record";
            let put = query(sql)
                .bind(lease.id.run.0)
                .bind(lease.id.number)
                .bind(json(lease)?);
            put.execute(&mut *db).await?;
        }
        for (&run, seconds) in &batch.seconds {
            for (&second, tally) in &seconds.0 {
                add_second(db, run, second, tally, &[]).await?;
            }
        }
        for (&(run, second), usage) in &batch.usage {
            add_second(db, run, second, &Tally::default(), usage).await?;
        }
        models::put_stretches(db, &batch.stretches).await?;
        suites::put_tests(db, &batch.tests).await?;
        suites::put_durations(db, &batch.durations).await?;
        for result in &batch.results {
            finish_run(db, result).await?;
        }
        Ok(transaction.commit().await?)
    }
}

async fn insert_run(db: &mut SqliteConnection, run: &RunRecord, plan: &Plan) -> Result<(), Error> {
    let sql = "INSERT INTO plans (run_id, plan) VALUES ($1, $2)";
    query(sql)
        .bind(run.id.0)
        .bind(json(plan)?)
        .execute(&mut *db)
        .await?;
    query(
        "INSERT INTO runs (id, name, kind, state, submitted_at, owner) VALUES ($1, $2, $3, 'queued', $4, $5)",
    )
    .bind(run.id.0)
    .bind(&plan.name)
    .bind(Kind::from(&plan.work).to_string())
    .bind(run.submitted.to_string()).bind(&plan.owner)
    .execute(db)
    .await?;
    Ok(())
}

async fn update_run(db: &mut SqliteConnection, run: &RunRecord) -> Result<(), Error> {
    let state = run.started.map_or(RunState::Queued, |_| RunState::Running);
    query("UPDATE runs SET state = $2, record = $3 WHERE id = $1 AND result IS NULL")
        .bind(run.id.0)
        .bind(state.to_string())
        .bind(json(run)?)
        .execute(db)
        .await?;
    Ok(())
}

async fn add_second(
    db: &mut SqliteConnection,
    run: RunId,
    second: u32,
    tally: &Tally,
    usage: &[Usage],
) -> Result<(), Error> {
    let sql = "SELECT tally, monitors FROM seconds WHERE run_id = $1 AND second = $2";
    let stored: Option<(String, String)> = query_as(sql)
        .bind(run.0)
        .bind(second)
        .fetch_optional(&mut *db)
        .await?;
    let (mut sum, mut monitors): (Tally, Vec<Usage>) = match stored {
        Some((tally, monitors)) => (parse(&tally)?, parse(&monitors)?),
        None => Default::default(),
    };
    for new in usage {
        monitors.retain(|old| (&old.agent, &old.process) != (&new.agent, &new.process));
        monitors.push(new.clone());
    }
    sum.merge(tally);
    let point = Point::new(second, &sum);
    query(include_str!("sql/put_second.sql"))
        .bind(run.0)
        .bind(second)
        .bind(point.requests as i64)
        .bind(point.failed as i64)
        .bind(point.users)
        .bind(point.p50)
        .bind(point.p95)
        .bind(point.p99)
        .bind(json(&sum)?)
        .bind(json(&monitors)?)
        .execute(db)
        .await?;
    Ok(())
}

/// A run keeps its first result.
async fn finish_run(db: &mut SqliteConnection, result: &RunView) -> Result<(), Error> {
    let sql = "UPDATE runs SET state = 'finished', verdict = $2, result = $3, record = NULL, agents = $4, seconds = $5 \
               WHERE id = $1 AND result IS NULL";
    query(sql)
        .bind(result.id.0)
        .bind(result.verdict.map(|verdict| verdict.to_string()))
        .bind(json(result)?)
        .bind(json(&Vec::from_iter(
            result.agents.iter().map(|agent| &agent.name),
        ))?)
        .bind(
            result
                .finished_at
                .zip(result.started_at)
                .map(|(end, start)| end.since(start).as_secs_f64()),
        )
        .execute(&mut *db)
        .await?;
    query("DELETE FROM leases WHERE run_id = $1")
        .bind(result.id.0)
        .execute(db)
        .await?;
    Ok(())
}
