//! Changes to the store.

use serde_json::to_string as json;
use sqlx::{Any, AnyConnection, Transaction, query, query_scalar};
use testrig_plan::Plan;
use testrig_protocol::RunId;
use testrig_protocol::measures::Totals;
use testrig_protocol::record::{Batch, LeaseRecord, Machines, RunRecord};
use testrig_protocol::view::{Kind, RunState, RunView};

use crate::formats::{FORMAT, write_plan};
use crate::rows::{statements, with_rows};
use crate::{Error, Store, models, run_index, seconds, series, suites};

impl Store {
    /// An id that no run has had, also among processes that share the store.
    pub async fn next_run_id(&self) -> Result<RunId, Error> {
        let sql = "UPDATE counters SET value = value + 1 WHERE name = 'run' RETURNING value";
        let mut transaction = self.writer()?.begin().await?;
        let id = query_scalar(sql).fetch_one(&mut *transaction).await?;
        transaction.commit().await?;
        Ok(crate::run_id(id))
    }

    pub(crate) async fn begin(&self) -> Result<Transaction<'static, Any>, Error> {
        // In SQLite, a deferred transaction that reads first cannot wait for another process's write.
        Ok(self
            .writer()?
            .begin_with(if self.hub_lock.is_some() {
                "BEGIN"
            } else {
                "BEGIN IMMEDIATE"
            })
            .await?)
    }

    /// Stores all of a batch, or none of it. After an error, the next call must be for the same batch.
    pub async fn commit(&self, batch: &Batch) -> Result<(), Error> {
        let mut transaction = self.begin().await?;
        let is_new = match &self.hub_lock {
            Some(hub_lock) => hub_lock.admit_batch(&mut transaction).await?,
            None => true,
        };
        if is_new {
            put_batch(&mut transaction, batch).await?;
        }
        transaction.commit().await?;
        self.hub_lock
            .iter()
            .for_each(|hub_lock| hub_lock.count_batch());
        Ok(())
    }
}

pub(crate) async fn put_batch(db: &mut AnyConnection, batch: &Batch) -> Result<(), Error> {
    for name in &batch.forgotten {
        query("DELETE FROM agents WHERE name = $1")
            .bind(name.as_str())
            .execute(&mut *db)
            .await?;
    }
    for agents in statements(&batch.agents) {
        let mut put = query(with_rows(
            db,
            "INSERT INTO agents (name, record) VALUES",
            (agents.len(), 2),
            "ON CONFLICT (name) DO UPDATE SET record = excluded.record",
        ));
        for agent in agents {
            put = put.bind(agent.name.as_str()).bind(json(agent)?);
        }
        put.execute(&mut *db).await?;
    }
    for run in &batch.runs {
        if let Some(plan) = batch.plans.get(&run.id) {
            insert_run(db, run, plan).await?;
            run_index::note(db, run.id).await?;
        }
        update_run(db, run).await?;
    }
    put_leases(db, &batch.leases).await?;
    for (&second, totals) in &batch.seconds {
        seconds::add(db, second, totals, &Machines::default()).await?;
    }
    for (&second, usage) in &batch.usage {
        seconds::add(db, second, &Totals::default(), usage).await?;
    }
    for (&run, news) in &batch.series {
        series::append(db, run, news).await?;
    }
    for (&run, totals) in &batch.totals {
        series::put_totals(db, run, totals).await?;
    }
    models::put_segments(db, &batch.segments).await?;
    suites::put_tests(db, &batch.tests).await?;
    suites::put_durations(db, &batch.durations).await?;
    for result in &batch.results {
        finish_run(db, result).await?;
        run_index::note(db, result.id).await?;
        series::finish(
            db,
            result.id,
            result.load.as_ref().map_or(0, |load| load.series.len()),
        )
        .await?;
        if batch.announces {
            query("INSERT INTO announcements (run_id) VALUES ($1) ON CONFLICT DO NOTHING")
                .bind(crate::id(result.id))
                .execute(&mut *db)
                .await?;
        }
    }
    Ok(())
}

pub(crate) async fn put_leases(
    db: &mut AnyConnection,
    leases: &[LeaseRecord],
) -> Result<(), Error> {
    for leases in statements(leases) {
        let mut put = query(with_rows(
            db,
            "INSERT INTO leases (run_id, number, record) VALUES",
            (leases.len(), 3),
            "ON CONFLICT (run_id, number) DO UPDATE SET record = excluded.record",
        ));
        for lease in leases {
            put = put
                .bind(crate::id(lease.id.run))
                .bind(i64::from(lease.id.number))
                .bind(json(lease)?);
        }
        put.execute(&mut *db).await?;
    }
    Ok(())
}

async fn insert_run(db: &mut AnyConnection, run: &RunRecord, plan: &Plan) -> Result<(), Error> {
    let sql = "INSERT INTO plans (run_id, plan, format) VALUES ($1, $2, $3)";
    query(sql)
        .bind(crate::id(run.id))
        .bind(write_plan(plan)?)
        .bind(FORMAT)
        .execute(&mut *db)
        .await?;
    query(
        "INSERT INTO runs (id, name, kind, state, submitted_at, owner, origin, kept) \
         VALUES ($1, $2, $3, 'queued', $4, $5, $6, $7)",
    )
    .bind(crate::id(run.id))
    .bind(crate::text(&plan.name))
    .bind(Kind::from(&plan.work).to_string())
    .bind(run.submitted.to_string())
    .bind(&plan.owner)
    .bind(json(&plan.origin)?)
    .bind(i64::from(plan.origin.is_kept()))
    .execute(db)
    .await?;
    Ok(())
}

async fn update_run(db: &mut AnyConnection, run: &RunRecord) -> Result<(), Error> {
    let state = run.started.map_or(RunState::Queued, |_| RunState::Running);
    query("UPDATE runs SET state = $2, record = $3 WHERE id = $1 AND result IS NULL")
        .bind(crate::id(run.id))
        .bind(state.to_string())
        .bind(json(run)?)
        .execute(db)
        .await?;
    Ok(())
}

/// A run keeps its first result.
async fn finish_run(db: &mut AnyConnection, result: &RunView) -> Result<(), Error> {
    // A run that was refused when it was new has no row yet.
    query(
        "INSERT INTO runs (id, name, kind, state, submitted_at, owner) \
         SELECT $1, $2, $3, 'queued', $4, $5 WHERE NOT EXISTS (SELECT 1 FROM runs WHERE id = $1)",
    )
    .bind(crate::id(result.id))
    .bind(crate::text(&result.name))
    .bind(result.kind.to_string())
    .bind(result.submitted_at.to_string())
    .bind(&result.owner)
    .execute(&mut *db)
    .await?;
    let sql = "UPDATE runs SET state = 'finished', verdict = $2, result = $3, record = NULL, agents = $4, seconds = $5, finished_at = $6 \
               WHERE id = $1 AND result IS NULL";
    query(sql)
        .bind(crate::id(result.id))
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
        .bind(result.finished_at.map(|end| end.to_string()))
        .execute(&mut *db)
        .await?;
    query("DELETE FROM leases WHERE run_id = $1")
        .bind(crate::id(result.id))
        .execute(db)
        .await?;
    Ok(())
}
