//! The tests of suites, and their durations. There are many, so statements take many rows.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use sqlx::{QueryBuilder, SqliteConnection, query_as, query_scalar};
use testrig_protocol::RunId;
use testrig_protocol::client::PAGE;
use testrig_protocol::suite::TestRecord;

use crate::{Error, Store};

/// Few sizes of statement are used, so that they stay prepared.
const ROWS: [usize; 3] = [256, 16, 1];
/// A page ends with the record that takes it past this.
const PAGE_BYTES: i64 = 2 << 20;

fn statements<T>(mut rows: &[T]) -> impl Iterator<Item = &[T]> {
    std::iter::from_fn(move || {
        let size = ROWS.into_iter().find(|&size| size <= rows.len())?;
        rows.split_off(..size)
    })
}

pub(crate) async fn put_tests(
    db: &mut SqliteConnection,
    tests: &[(RunId, TestRecord)],
) -> Result<(), Error> {
    for tests in tests.chunk_by(|a, b| a.0 == b.0) {
        let run = tests[0].0.0;
        let sql = "SELECT COALESCE(MAX(revision), 0) FROM tests WHERE run_id = $1";
        let latest: i64 = query_scalar(sql).bind(run).fetch_one(&mut *db).await?;
        let rows = (latest + 1..)
            .zip(tests)
            .map(|(revision, (_, test))| Ok((revision, test, serde_json::to_string(test)?)));
        for rows in statements(&rows.collect::<Result<Vec<_>, Error>>()?) {
            QueryBuilder::new("INSERT INTO tests (run_id, number, revision, notable, record) ")
                .push_values(rows, |mut row, (revision, test, record)| {
                    row.push_bind(run)
                        .push_bind(test.number.0)
                        .push_bind(revision);
                    row.push_bind(i64::from(test.is_notable()))
                        .push_bind(record);
                })
                .push(" ON CONFLICT (run_id, number) DO UPDATE SET revision = excluded.revision,")
                .push(" notable = excluded.notable, record = excluded.record")
                .build()
                .execute(&mut *db)
                .await?;
        }
    }
    Ok(())
}

pub(crate) async fn put_durations(
    db: &mut SqliteConnection,
    durations: &BTreeMap<String, Duration>,
) -> Result<(), Error> {
    for rows in statements(&Vec::from_iter(durations)) {
        QueryBuilder::new("INSERT INTO durations (test, micros) ")
            .push_values(rows, |mut row, (test, time)| {
                _ = row.push_bind(*test).push_bind(time.as_micros() as i64)
            })
            .push(" ON CONFLICT (test) DO UPDATE SET micros = excluded.micros")
            .build()
            .execute(&mut *db)
            .await?;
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
            .bind(run.0)
            .bind(cursor as i64);
        let page = page.bind(i64::from(notable)).bind(PAGE).bind(PAGE_BYTES);
        let rows: Vec<(i64, String)> = page.fetch_all(&self.readers).await?;
        let tests = rows.iter().map(|(_, record)| serde_json::from_str(record));
        Ok((
            tests.collect::<Result<_, _>>()?,
            rows.last().map_or(cursor, |row| row.0 as u64),
        ))
    }

    /// How long those of these tests took that have run before.
    pub async fn durations(&self, ids: &[&str]) -> Result<HashMap<String, Duration>, Error> {
        let mut found = HashMap::new();
        for ids in statements(ids) {
            let mut question =
                QueryBuilder::new("SELECT test, micros FROM durations WHERE test IN (");
            let mut list = question.separated(", ");
            ids.iter().for_each(|id| _ = list.push_bind(*id));
            let rows: Vec<(String, i64)> = question
                .push(")")
                .build_query_as()
                .fetch_all(&self.readers)
                .await?;
            found.extend(
                rows.into_iter()
                    .map(|(id, micros)| (id, Duration::from_micros(micros as u64))),
            );
        }
        Ok(found)
    }
}
