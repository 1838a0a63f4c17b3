//! The tests of suites, and their durations. There are many, so statements take many rows.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use sqlx::{AnyConnection, query, query_as, query_scalar};
use testrig_protocol::RunId;
use testrig_protocol::client::PAGE;
use testrig_protocol::suite::{TestPast, TestRecord};

use crate::rows::{statements, with_rows};
use crate::{Error, Store};

/// A page ends with the record that takes it past this.
const PAGE_BYTES: i64 = 2 << 20;

/// PostgreSQL takes no NUL, and no key beyond a third of a page. Such a test goes without an estimate.
fn is_fit_for_a_key(id: &str) -> bool {
    id.len() <= 2000 && !id.contains('\0')
}

pub(crate) async fn put_tests(
    db: &mut AnyConnection,
    tests: &[(RunId, TestRecord)],
) -> Result<(), Error> {
    for tests in tests.chunk_by(|a, b| a.0 == b.0) {
        let run = crate::id(tests[0].0);
        let sql = "SELECT COALESCE(MAX(revision), 0) FROM tests WHERE run_id = $1";
        let latest: i64 = query_scalar(sql).bind(run).fetch_one(&mut *db).await?;
        let rows = (latest + 1..)
            .zip(tests)
            .map(|(revision, (_, test))| Ok((revision, test, serde_json::to_string(test)?)));
        for rows in statements(db, &rows.collect::<Result<Vec<_>, Error>>()?) {
            let update = "ON CONFLICT (run_id, number) DO UPDATE SET revision = excluded.revision, notable = excluded.notable, record = excluded.record";
            let mut put = query(with_rows(
                "INSERT INTO tests (run_id, number, revision, notable, record) VALUES",
                (rows.len(), 5),
                update,
            ));
            for (revision, test, record) in rows {
                put = put
                    .bind(run)
                    .bind(i64::from(test.number.0))
                    .bind(revision)
                    .bind(i64::from(test.is_notable()))
                    .bind(record);
            }
            put.execute(&mut *db).await?;
        }
    }
    Ok(())
}

pub(crate) async fn put_durations(
    db: &mut AnyConnection,
    durations: &BTreeMap<(String, String), (Duration, TestPast)>,
) -> Result<(), Error> {
    if durations.is_empty() {
        return Ok(());
    }
    let newest: i64 = query_scalar("SELECT value FROM counters WHERE name = 'run'")
        .fetch_one(&mut *db)
        .await?;
    for rows in statements(
        db,
        &Vec::from_iter(
            durations
                .iter()
                .filter(|((project, id), _)| is_fit_for_a_key(&format!("{project}{id}"))),
        ),
    ) {
        let update = "ON CONFLICT (project, test) DO UPDATE SET micros = excluded.micros, past = excluded.past, run_id = excluded.run_id";
        let mut put = query(with_rows(
            "INSERT INTO durations (project, test, micros, past, run_id) VALUES",
            (rows.len(), 5),
            update,
        ));
        for ((project, test), (time, past)) in rows {
            put = put
                .bind(project)
                .bind(test)
                .bind(time.as_micros() as i64)
                .bind(serde_json::to_string(past)?)
                .bind(newest);
        }
        put.execute(&mut *db).await?;
    }
    Ok(())
}

impl Store {
    /// A page of the tests that changed after `cursor`, and the cursor to ask with next.
    pub async fn tests(
        &self,
        run: RunId,
        cursor: u64,
        notable: bool,
    ) -> Result<(Vec<TestRecord>, u64), Error> {
        let page = query_as(include_str!("sql/tests_page.sql"))
            .bind(crate::id(run))
            .bind(cursor as i64);
        let page = page
            .bind(i64::from(notable))
            .bind(i64::from(PAGE))
            .bind(PAGE_BYTES);
        let rows: Vec<(i64, String)> = page.fetch_all(&self.readers).await?;
        let tests = rows.iter().map(|(_, record)| serde_json::from_str(record));
        Ok((
            tests.collect::<Result<_, _>>()?,
            rows.last().map_or(cursor, |row| row.0 as u64),
        ))
    }

    /// How long those of a project's tests took that have run before, and their pasts.
    pub async fn durations(
        &self,
        project: &str,
        ids: &[&str],
    ) -> Result<HashMap<String, (Duration, TestPast)>, Error> {
        let (mut found, mut db) = (HashMap::new(), self.readers.acquire().await?);
        for ids in statements(
            &db,
            &Vec::from_iter(ids.iter().filter(|id| is_fit_for_a_key(id))),
        ) {
            let question = query_as(with_rows(
                "SELECT test, micros, past FROM durations WHERE (project, test) IN (VALUES",
                (ids.len(), 2),
                ")",
            ));
            let rows: Vec<(String, i64, String)> = ids
                .iter()
                .fold(question, |question, id| question.bind(project).bind(**id))
                .fetch_all(&mut *db)
                .await?;
            for (id, micros, past) in rows {
                let time = Duration::from_micros(micros as u64);
                found.insert(id, (time, serde_json::from_str(&past)?));
            }
        }
        Ok(found)
    }
}
