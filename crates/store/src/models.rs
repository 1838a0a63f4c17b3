//! The models that a hub keeps, and the walks of their runs.

use serde_json::to_string as json;
use sqlx::{AnyConnection, query, query_scalar};
use testrig_protocol::RunId;
use testrig_protocol::model::{StoredModel, WalkSegment};
use testrig_protocol::view::RunView;

use crate::read::parse_all;
use crate::{Error, Store};

/// A segment may have thousands of elements.
const SEGMENTS: u32 = 100;

pub(crate) async fn put_segments(
    db: &mut AnyConnection,
    all: &[(RunId, WalkSegment)],
) -> Result<(), Error> {
    for (run, segment) in all {
        let sql = "INSERT INTO walks (run_id, number, record) \
                   SELECT $1, COALESCE(MAX(number), 0) + 1, $2 FROM walks WHERE run_id = $1";
        query(sql)
            .bind(crate::id(*run))
            .bind(json(segment)?)
            .execute(&mut *db)
            .await?;
    }
    Ok(())
}

impl Store {
    /// A page of the segments after `cursor`, and the cursor to ask with next.
    pub async fn segments(
        &self,
        run: RunId,
        cursor: u64,
    ) -> Result<(Vec<WalkSegment>, u64), Error> {
        let page = query_scalar(
            "SELECT record FROM walks WHERE run_id = $1 AND number > $2 ORDER BY number LIMIT $3",
        );
        let page = page
            .bind(crate::id(run))
            .bind(cursor as i64)
            .bind(i64::from(SEGMENTS))
            .fetch_all(&self.readers)
            .await?;
        let next = cursor.saturating_add(page.len() as u64);
        Ok((parse_all(page)?, next))
    }

    /// Replaces the result of a run that has finished.
    pub async fn amend(&self, result: &RunView) -> Result<(), Error> {
        let change =
            query("UPDATE runs SET verdict = $2, result = $3 WHERE id = $1 AND result IS NOT NULL")
                .bind(crate::id(result.id))
                .bind(result.verdict.map(|verdict| verdict.to_string()))
                .bind(json(result)?);
        let mut db = self.begin().await?;
        change.execute(&mut *db).await?;
        crate::run_index::note(&mut db, result.id).await?;
        Ok(db.commit().await?)
    }

    pub async fn describe(&self, run: RunId, description: &str) -> Result<(), Error> {
        let change = query("UPDATE runs SET description = $2 WHERE id = $1")
            .bind(crate::id(run))
            .bind(crate::text(description));
        Ok(change.execute(self.writer()?).await.map(drop)?)
    }

    pub async fn models(&self) -> Result<Vec<StoredModel>, Error> {
        let all = query_scalar("SELECT record FROM models ORDER BY name");
        Ok(parse_all(all.fetch_all(&self.readers).await?)?)
    }

    pub async fn graph(&self, name: &str) -> Result<Option<String>, Error> {
        let graph =
            query_scalar("SELECT graph FROM models WHERE name = $1").bind(crate::text(name));
        Ok(graph.fetch_optional(&self.readers).await?)
    }

    pub async fn put_model(&self, model: &StoredModel, graph: &str) -> Result<(), Error> {
        let sql = "INSERT INTO models (name, record, graph) VALUES ($1, $2, $3) \
                   ON CONFLICT (name) DO UPDATE SET record = excluded.record, graph = excluded.graph";
        let put = query(sql)
            .bind(crate::text(&model.names.name))
            .bind(json(model)?)
            .bind(graph);
        Ok(put.execute(self.writer()?).await.map(drop)?)
    }

    pub async fn remove_model(&self, name: &str) -> Result<(), Error> {
        let remove = query("DELETE FROM models WHERE name = $1").bind(crate::text(name));
        Ok(remove.execute(self.writer()?).await.map(drop)?)
    }
}
