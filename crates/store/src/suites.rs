//! The tests of suites, and their durations. There are many, so statements take many rows.

use std::time::Duration;

use futures_util::TryStreamExt;
use serde_json::value::RawValue;
use sqlx::{AnyConnection, AssertSqlSafe, query_as, query_scalar};
use testrig_protocol::RunId;
use testrig_protocol::client::PAGE;
use testrig_protocol::suite::{CompactTest, ProjectDurations, TestPast, TestRecord};

use crate::rows::{put_rows, statements, with_rows};
use crate::{Error, Store};

/// A page is no larger than this, unless it has only one record.
const PAGE_BYTES: i64 = 2 << 20;

/// PostgreSQL takes no NUL, and no key beyond a third of a page. Such a test goes without an estimate.
fn is_fit_for_a_key(project: &str, id: &str) -> bool {
    project.len() + id.len() <= 2000 && !project.contains('\0') && !id.contains('\0')
}

pub(crate) async fn put_tests(
    db: &mut AnyConnection,
    tests: &[(RunId, CompactTest)],
) -> Result<(), Error> {
    for tests in tests.chunk_by(|a, b| a.0 == b.0) {
        let run = crate::id(tests[0].0);
        let sql = "SELECT COALESCE(MAX(revision), 0) FROM tests WHERE run_id = $1";
        let mut revision: i64 = query_scalar(sql).bind(run).fetch_one(&mut *db).await?;
        let insert = "INSERT INTO tests (run_id, number, revision, notable, record) VALUES";
        let update = "ON CONFLICT (run_id, number) DO UPDATE SET revision = excluded.revision, notable = excluded.notable, record = excluded.record";
        let mut json = Vec::new();
        let put = put_rows(db, (insert, 5, update), tests, |put, (_, test)| {
            let test = test.record();
            json.clear();
            serde_json::to_writer(&mut json, &*test)?;
            revision += 1;
            Ok(put
                .bind(run)
                .bind(i64::from(test.number.0))
                .bind(revision)
                .bind(i64::from(test.is_notable()))
                .bind(str::from_utf8(&json).expect("JSON is text")))
        });
        put.await?;
    }
    Ok(())
}

pub(crate) async fn put_durations(
    db: &mut AnyConnection,
    durations: &[ProjectDurations],
) -> Result<(), Error> {
    for ProjectDurations { project, tests } in durations {
        let newest: i64 = query_scalar("SELECT value FROM counters WHERE name = 'run'")
            .fetch_one(&mut *db)
            .await?;
        let tests = Vec::from_iter((tests.iter()).filter(|(id, ..)| is_fit_for_a_key(project, id)));
        let insert = "INSERT INTO durations (project, test, micros, past, run_id) VALUES";
        let update = "ON CONFLICT (project, test) DO UPDATE SET micros = excluded.micros, past = excluded.past, run_id = excluded.run_id";
        let put = put_rows(db, (insert, 5, update), &tests, |put, (id, time, past)| {
            Ok(put
                .bind(project)
                .bind(&**id)
                .bind(time.as_micros() as i64)
                .bind(serde_json::to_string(past)?)
                .bind(newest))
        });
        put.await?;
    }
    Ok(())
}

/// All tests of a run, in the order of their numbers.
pub(crate) async fn all_tests(db: &mut AnyConnection, run: i64) -> Result<Vec<CompactTest>, Error> {
    let records = query_scalar("SELECT record FROM tests WHERE run_id = $1 ORDER BY number");
    let (mut records, mut tests) = (records.bind(run).fetch(db), Vec::new());
    while let Some::<String>(record) = records.try_next().await? {
        tests.push(CompactTest::new(serde_json::from_str(&record)?, &tests));
    }
    Ok(tests)
}

impl Store {
    /// A page of the tests that changed after `cursor`, and the cursor to ask with next.
    pub async fn tests(
        &self,
        run: RunId,
        cursor: u64,
        notable: bool,
    ) -> Result<(Vec<TestRecord>, u64), Error> {
        let mut tests = Vec::new();
        let mut keep = |test| tests.push(test);
        let cursor = self.each_test(run, cursor, notable, &mut keep).await?;
        Ok((tests, cursor))
    }

    /// Gives `take` what [`Self::tests`] would return, one at a time. After the last page, the cursor stays as it is.
    pub async fn each_test(
        &self,
        run: RunId,
        cursor: u64,
        notable: bool,
        take: &mut (dyn FnMut(TestRecord) + Send),
    ) -> Result<u64, Error> {
        let (records, cursor) = self.page_of_tests(run, cursor, notable, ' ').await?;
        for test in serde_json::Deserializer::from_str(&records).into_iter() {
            take(test?);
        }
        Ok(cursor)
    }

    /// What [`Self::tests`] gives, as JSON.
    pub async fn stored_tests(
        &self,
        run: RunId,
        cursor: u64,
        notable: bool,
    ) -> Result<(Box<RawValue>, u64), Error> {
        let (records, cursor) = self.page_of_tests(run, cursor, notable, ',').await?;
        Ok((
            RawValue::from_string(["[", &records, "]"].concat())?,
            cursor,
        ))
    }

    /// The database joins the records, as a row costs more to hand over than to read.
    async fn page_of_tests(
        &self,
        run: RunId,
        cursor: u64,
        notable: bool,
        separator: char,
    ) -> Result<(String, u64), Error> {
        // The index of notable tests serves only a query that has its very condition.
        let only = if notable { "AND notable = 1" } else { "" };
        let changed = format!("FROM tests WHERE run_id = $1 AND revision > $2 {only}");
        let measure = format!(
            "SELECT COUNT(*), COALESCE(MAX(revision), 0), COALESCE(CAST(SUM(size) AS BIGINT), 0) \
             FROM (SELECT revision, OCTET_LENGTH(record) AS size {changed} ORDER BY revision LIMIT $3) AS page"
        );
        let read = format!(
            "SELECT COALESCE(STRING_AGG(record, '{separator}'), '') \
             FROM (SELECT record {changed} AND revision <= $3 ORDER BY revision LIMIT {PAGE}) AS page"
        );
        let (mut db, run, mut most) = (self.readers.acquire().await?, crate::id(run), PAGE.into());
        loop {
            let page = query_as(AssertSqlSafe(measure.clone()));
            let page = page.bind(run).bind(cursor as i64).bind::<i64>(most);
            let (count, last, bytes): (i64, i64, i64) = page.fetch_one(&mut *db).await?;
            if count == 0 {
                return Ok((String::new(), cursor));
            } else if count > 1 && bytes > PAGE_BYTES {
                most = count / 2;
                continue;
            }
            let page = query_scalar(AssertSqlSafe(read.clone()));
            let page = page.bind(run).bind(cursor as i64).bind(last);
            let list: String = page.fetch_one(&mut *db).await?;
            // Tests that have changed since they were measured have left the page, and only the last page is empty.
            if !list.is_empty() {
                return Ok((list, last as u64));
            }
        }
    }

    /// For each of a project's tests, how long it took and its past, if it has run before.
    pub async fn durations(
        &self,
        project: &str,
        ids: &[&str],
    ) -> Result<Vec<Option<(Duration, TestPast)>>, Error> {
        let mut found = vec![None; ids.len()];
        let sql =
            "SELECT COUNT(*) FROM (SELECT 1 FROM durations WHERE project = $1 LIMIT 1) AS one";
        let known = query_scalar::<_, i64>(sql).bind(crate::text(project));
        if known.fetch_one(&self.readers).await? == 0 {
            return Ok(found);
        }
        let mut places = 0_i64..;
        for ids in statements(ids) {
            // Viewers get their turn between two statements.
            let mut db = self.readers.acquire().await?;
            let mut question = query_scalar(with_rows(
                &db,
                "SELECT COALESCE(STRING_AGG('[' || column1 || ',' || micros || ',' || past || ']', ' '), '') FROM (VALUES",
                (ids.len(), 3),
                ") AS wanted CROSS JOIN durations WHERE project = column2 AND test = column3",
            ));
            for (&id, place) in ids.iter().zip(&mut places) {
                let key = is_fit_for_a_key(project, id).then_some((project, id));
                let (project, id) = key.unzip();
                question = question.bind(place).bind(project).bind(id);
            }
            let rows: String = question.fetch_one(&mut *db).await?;
            for row in serde_json::Deserializer::from_str(&rows).into_iter() {
                let (place, micros, past): (usize, i64, TestPast) = row?;
                found[place] = Some((Duration::from_micros(micros as u64), past));
            }
        }
        Ok(found)
    }
}
