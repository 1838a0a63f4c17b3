//! Tokens, and the log of what their holders have done.

use serde_json::{from_str as parse, to_string as json};
use sqlx::{query, query_as, query_scalar};
use testrig_protocol::client::{AuditEntry, PAGE};
use testrig_protocol::token::{Digest, IssuedToken};

use crate::read::parse_all;
use crate::{Error, Store};

impl Store {
    /// A token that cannot be read is left out, and so is not valid.
    pub async fn tokens(&self) -> Result<Vec<(Digest, IssuedToken)>, Error> {
        let all = query_as("SELECT name, digest, record FROM tokens ORDER BY name");
        let rows: Vec<(String, String, String)> = all.fetch_all(&self.readers).await?;
        let token = |(name, digest, record): &(String, String, String)| {
            let token = parse(digest).ok().zip(parse(record).ok());
            if token.is_none() {
                tracing::warn!("the token {name:?} cannot be read; revoke it, and make it again");
            }
            token
        };
        Ok(rows.iter().filter_map(token).collect())
    }

    /// Adds a token, and returns whether its name was free.
    pub async fn add_token(&self, digest: &Digest, token: &IssuedToken) -> Result<bool, Error> {
        let add = query(
            "INSERT INTO tokens (name, digest, record) VALUES ($1, $2, $3) ON CONFLICT (name) DO NOTHING",
        );
        let add = add
            .bind(&token.principal.name)
            .bind(json(digest)?)
            .bind(json(token)?);
        Ok(add.execute(self.writer()?).await?.rows_affected() == 1)
    }

    /// Removes a token, and returns whether there was one.
    pub async fn remove_token(&self, name: &str) -> Result<bool, Error> {
        let remove = query("DELETE FROM tokens WHERE name = $1").bind(crate::text(name));
        Ok(remove.execute(self.writer()?).await?.rows_affected() == 1)
    }

    pub async fn add_audit_entry(&self, entry: &AuditEntry) -> Result<(), Error> {
        let sql = "INSERT INTO actions (number, record) SELECT COALESCE(MAX(number), 0) + 1, $1 FROM actions";
        query(sql)
            .bind(json(entry)?)
            .execute(self.writer()?)
            .await?;
        Ok(())
    }

    /// A page of the audit log, the newest entry first.
    pub async fn audit_log(&self) -> Result<Vec<AuditEntry>, Error> {
        let latest = query_scalar("SELECT record FROM actions ORDER BY number DESC LIMIT $1")
            .bind(i64::from(PAGE));
        Ok(parse_all(latest.fetch_all(&self.readers).await?)?)
    }
}
