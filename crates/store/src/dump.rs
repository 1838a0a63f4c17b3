//! A database's rows as JSON, which means the same in SQLite and PostgreSQL.
//!
//! Rows are dumped as their version has them, so a backup changes nothing, and is migrated once it is loaded.

use std::io;

use futures_util::TryStreamExt;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sqlx::any::{AnyRow, AnyTypeInfoKind};
use sqlx::{Any, AssertSqlSafe, Column, Row, Transaction, ValueRef, query};
use testrig_protocol::files::RunUploads;
use testrig_protocol::view::RunView;

use crate::rows::{statements, with_rows};
use crate::{Database, Error, schema};

/// A part ends with the row that takes it past this.
const PART_BYTES: usize = 2 << 20;

/// Some rows of one table.
#[derive(Default, Serialize, Deserialize)]
pub struct Rows {
    table: String,
    columns: Vec<String>,
    rows: Vec<Vec<Value>>,
}

impl Rows {
    pub fn table(&self) -> &str {
        &self.table
    }

    /// The files that the finished runs among them have left.
    pub fn uploads(&self) -> RunUploads {
        let column = self
            .columns
            .iter()
            .position(|name| self.table == "runs" && name == "result");
        let results = self.rows.iter().filter_map(|row| row[column?].as_str());
        let results = results.filter(|result| result.contains("\"belongings\""));
        results
            .flat_map(serde_json::from_str::<RunView>)
            .flat_map(|run| run.uploads)
            .collect()
    }
}

fn value_of(row: &AnyRow, column: usize) -> Result<Value, sqlx::Error> {
    let raw = row.try_get_raw(column)?;
    Ok(match raw.type_info().kind() {
        _ if raw.is_null() => Value::Null,
        kind if kind.is_integer() => row.try_get::<i64, _>(column)?.into(),
        AnyTypeInfoKind::Double => row.try_get::<f64, _>(column)?.into(),
        _ => row.try_get::<String, _>(column)?.into(),
    })
}

impl Database {
    /// Gives all rows as they were at one moment. A hub can go on writing meanwhile.
    pub async fn dump(
        &self,
        version: i64,
        mut take: impl FnMut(&Rows) -> io::Result<()>,
    ) -> Result<(), Error> {
        let is_server = schema::is_server(&*self.writer.acquire().await?);
        let begin = match is_server {
            true => "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
            false => "BEGIN",
        };
        let mut db = self.writer.begin_with(begin).await?;
        for table in schema::tables(version) {
            let mut all = query(AssertSqlSafe(format!("SELECT * FROM {table}"))).fetch(&mut *db);
            let (mut part, mut size) = (Rows::default(), 0);
            part.table = table.to_owned();
            while let Some(row) = all.try_next().await? {
                if part.columns.is_empty() {
                    let names = row.columns().iter().map(|column| column.name().to_owned());
                    part.columns = names.collect();
                }
                let values = (0..row.len()).map(|column| value_of(&row, column));
                let values = values.collect::<Result<Vec<_>, _>>()?;
                let sizes = values
                    .iter()
                    .map(|value| value.as_str().map_or(0, str::len));
                size += sizes.sum::<usize>() + size_of_val(&values[..]);
                part.rows.push(values);
                if size > PART_BYTES {
                    take(&part)?;
                    (part.rows, size) = (Vec::new(), 0);
                }
            }
            if !part.rows.is_empty() {
                take(&part)?;
            }
        }
        Ok(db.rollback().await?)
    }

    /// Makes the tables of a version in an empty database. Nothing stays unless the loader is finished.
    pub async fn loader(&self, version: i64) -> Result<Loader, Error> {
        if version > schema::VERSION {
            return Err(Error::Newer);
        }
        self.claim().await?;
        let mut db = self.writer.begin().await?;
        schema::migrate(&mut db, version).await?;
        query("DELETE FROM counters").execute(&mut *db).await?;
        Ok(Loader { db, version })
    }
}

pub struct Loader {
    db: Transaction<'static, Any>,
    version: i64,
}

impl Loader {
    pub async fn add(&mut self, part: &Rows) -> Result<(), Error> {
        let is_word = |name: &String| name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_');
        if !(schema::tables(self.version).any(|table| table == part.table)
            && part.columns.iter().all(is_word)
            && part.rows.iter().all(|row| row.len() == part.columns.len()))
        {
            return Err(Error::Refused("these are not the rows of a hub".to_owned()));
        }
        // PostgreSQL needs the type even of a NULL, which the column's other values tell.
        // A column that has none is left out, and is NULL by that.
        let samples = Vec::from_iter((0..part.columns.len()).filter_map(|column| {
            let mut values = part.rows.iter().map(|row| &row[column]);
            Some((column, values.find(|value| !value.is_null())?))
        }));
        let names = Vec::from_iter(samples.iter().map(|sample| &*part.columns[sample.0]));
        let insert = format!("INSERT INTO {} ({}) VALUES", part.table, names.join(", "));
        for rows in statements(&part.rows) {
            let mut put = query(with_rows(
                &self.db,
                &insert,
                (rows.len(), samples.len()),
                "",
            ));
            for row in rows {
                for &(column, sample) in &samples {
                    put = match sample {
                        Value::String(_) => put.bind(row[column].as_str().map(crate::text)),
                        _ if sample.is_i64() => put.bind(row[column].as_i64()),
                        _ => put.bind(row[column].as_f64()),
                    };
                }
            }
            put.execute(&mut *self.db).await?;
        }
        Ok(())
    }

    /// A copy is another database from now on, so it gets an identity of its own.
    pub async fn finish(mut self) -> Result<(), Error> {
        query("DELETE FROM counters WHERE name = 'store'")
            .execute(&mut *self.db)
            .await?;
        Ok(self.db.commit().await?)
    }
}
