//! The store against a real SQLite file.
#![cfg(test)]

use std::sync::Arc;
use std::time::Duration;

use tempfile::TempDir;
use testrig_plan::Draft;
use testrig_protocol::record::{Batch, RunRecord};
use testrig_protocol::suite::TestRecord;
use testrig_protocol::tally::{Outcome, Tally};
use testrig_protocol::view::RunState;
use testrig_protocol::{RunId, Time};
use testrig_store::{Durability, Error, Store};

async fn open(folder: &TempDir) -> Result<Store, Error> {
    Store::open(&folder.path().join("db"), Durability::Crash).await
}

fn submission(id: RunId) -> Batch {
    let draft = Draft::from_text("it's; --", "target = 'http://target'\n[load]").unwrap();
    Batch {
        plans: [(id, Arc::new(draft.finish().unwrap()))].into(),
        runs: vec![RunRecord {
            replay: Default::default(),
            model: None,
            place: None,
            id,
            submitted: Time(1_700_000_000_123),
            started: None,
            closed: None,
            load: Default::default(),
            events: Vec::new(),
            enlisted: None,
            warnings: Vec::new(),
            suite: Default::default(),
        }],
        ..Batch::default()
    }
}

fn requests(second: u32, count: usize, millis: u64) -> Batch {
    let mut tally = Tally::default();
    (0..count).for_each(|_| tally.record(Outcome::Accepted(200), Duration::from_millis(millis)));
    let mut batch = Batch::default();
    batch
        .seconds
        .entry(RunId(1))
        .or_default()
        .add(second, tally);
    batch
}

#[tokio::test]
async fn an_unfinished_run_is_there_after_reopening_and_ids_go_on() {
    let folder = TempDir::new().unwrap();
    let store = open(&folder).await.unwrap();
    let batch = submission(store.next_run_id().await.unwrap());
    store.commit(&batch).await.unwrap();
    store.close().await;

    let store = open(&folder).await.unwrap();
    let saved = store.saved().await.unwrap().runs.remove(0);
    assert_eq!(
        (&saved.record, &saved.plan),
        (&batch.runs[0], &batch.plans[&RunId(1)])
    );
    let listed = store.runs(None, 10).await.unwrap().remove(0);
    assert_eq!(
        (listed.name.as_str(), listed.state),
        ("it's; --", RunState::Queued)
    );
    assert_eq!(store.next_run_id().await.unwrap(), RunId(2));
}

#[tokio::test]
async fn a_late_report_is_merged_into_its_second_and_shown_again() {
    let folder = TempDir::new().unwrap();
    let store = open(&folder).await.unwrap();
    store.commit(&requests(0, 99, 1)).await.unwrap();
    store.commit(&requests(1, 5, 1)).await.unwrap();
    let (points, cursor) = store.points(RunId(1), 0).await.unwrap();
    assert_eq!(points.len(), 2);

    store.commit(&requests(0, 10, 900)).await.unwrap();
    let (points, _) = store.points(RunId(1), cursor).await.unwrap();
    let seen: Vec<_> = points
        .iter()
        .map(|p| (p.second, p.requests, p.p50, p.p99))
        .collect();
    assert_eq!(seen, [(0, 109, Some(1.0), Some(900.0))]);
}

#[tokio::test]
async fn a_batch_that_fails_leaves_nothing_behind() {
    let folder = TempDir::new().unwrap();
    let store = open(&folder).await.unwrap();
    store.commit(&submission(RunId(2))).await.unwrap();
    let (mut batch, duplicate) = (submission(RunId(1)), submission(RunId(2)));
    batch.plans.extend(duplicate.plans);
    batch.runs.extend(duplicate.runs);
    assert!(store.commit(&batch).await.is_err());
    assert_eq!(store.saved().await.unwrap().runs.len(), 1);
}

#[tokio::test]
async fn a_store_from_a_newer_version_is_refused() {
    let folder = TempDir::new().unwrap();
    open(&folder).await.unwrap().close().await;
    let url = format!("sqlite://{}", folder.path().join("db").display());
    let db = sqlx::SqlitePool::connect(&url).await.unwrap();
    let newer = "INSERT INTO _sqlx_migrations (version, description, success, checksum, execution_time) \
                 VALUES (9999, '', TRUE, x'00', 0)";
    sqlx::query(newer).execute(&db).await.unwrap();
    assert!(matches!(open(&folder).await, Err(Error::Newer)));
}

fn test(number: u32, id_length: usize) -> (RunId, TestRecord) {
    let listed = serde_json::json!({ "id": "x".repeat(id_length) });
    let record = serde_json::json!({ "number": number, "listed": listed, "environment": 0, "attempts": [], "settled": false, "losses": 0 });
    (RunId(1), serde_json::from_value(record).unwrap())
}

#[tokio::test]
async fn tests_come_in_pages_of_bounded_size_and_again_when_they_change() {
    let folder = TempDir::new().unwrap();
    let store = open(&folder).await.unwrap();
    let mut batch = submission(RunId(1));
    batch.tests = (0..1003)
        .map(|number| test(number, if number < 3 { 1 << 20 } else { 1 }))
        .collect();
    batch.durations = [("it's".to_owned(), Duration::from_micros(7))].into();
    store.commit(&batch).await.unwrap();
    let mut cursor = 0;
    for size in [2, 1000, 1, 0] {
        let (page, next) = store.tests(RunId(1), cursor, false).await.unwrap();
        assert_eq!(page.len(), size);
        cursor = next;
    }
    let change = Batch {
        tests: vec![test(5, 2)],
        ..Batch::default()
    };
    store.commit(&change).await.unwrap();
    assert_eq!(
        store.tests(RunId(1), cursor, false).await.unwrap().0,
        [test(5, 2).1]
    );
    assert_eq!(store.tests(RunId(1), 0, true).await.unwrap().0, []);
    assert_eq!(store.saved().await.unwrap().runs[0].tests.len(), 1003);
    assert_eq!(
        Vec::from_iter(store.durations(&["new", "it's"]).await.unwrap()),
        Vec::from_iter(batch.durations)
    );
}
