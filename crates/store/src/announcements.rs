//! The runs that a webhook has yet to hear of. They are stored with their results, so a restart loses none.

use sqlx::{query, query_scalar};
use testrig_protocol::RunId;

use crate::{Error, Store, id, run_id};

impl Store {
    /// The runs that have not been announced, the oldest first.
    pub async fn unannounced(&self) -> Result<Vec<RunId>, Error> {
        let ids: Vec<i64> = query_scalar("SELECT run_id FROM announcements ORDER BY run_id")
            .fetch_all(&self.readers)
            .await?;
        Ok(ids.into_iter().map(run_id).collect())
    }

    pub async fn note_announced(&self, run: RunId) -> Result<(), Error> {
        Ok(query("DELETE FROM announcements WHERE run_id = $1")
            .bind(id(run))
            .execute(self.writer()?)
            .await
            .map(drop)?)
    }
}
