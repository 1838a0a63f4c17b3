//! The store against a real SQLite file, and the same against the PostgreSQL server that
//! `$TESTRIG_TEST_POSTGRES` names.
#![cfg(test)]

mod baselines;
mod filters;
mod series;

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use sqlx::{AnyConnection, AssertSqlSafe, Connection};
use tempfile::TempDir;
use testrig_planfile::Draft;
use testrig_protocol::client::{AuditEntry, Retention};
use testrig_protocol::measures::Totals;
use testrig_protocol::model::{StoredModel, WalkSegment};
use testrig_protocol::record::{Batch, RunRecord};
use testrig_protocol::suite::{CompactTest, ProjectDurations, TestPast, TestRecord};
use testrig_protocol::token::{IssuedToken, Principal, Role, Secret};
use testrig_protocol::view::RunState;
use testrig_protocol::{RunFilter, RunId, Time};
use testrig_store::{Durability, Error, Location, Store};

use crate::baselines::{
    a_branch_prefers_its_own_target_and_takes_an_accepted_run,
    a_reference_is_of_one_target_and_outlasts_its_runs,
};
use crate::filters::{
    a_filter_finds_what_reading_every_run_would_also_in_an_older_store,
    a_list_of_runs_with_many_agents_is_brief_or_comes_in_short_pages,
};
use crate::series::a_long_timeline_is_merged_and_loses_no_count;

/// An empty database.
struct Place {
    location: Location,
    url: String,
    folder: TempDir,
}

impl Place {
    fn sqlite() -> Self {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join("a b?%41.db");
        Self {
            url: url::Url::from_file_path(&path)
                .unwrap()
                .to_string()
                .replace("file:", "sqlite:"),
            location: Location::File(path, Durability::Crash),
            folder,
        }
    }

    async fn postgres() -> Self {
        let mut place = Self {
            url: std::env::var("TESTRIG_TEST_POSTGRES").unwrap(),
            ..Self::sqlite()
        };
        let name = place
            .folder
            .path()
            .file_name()
            .unwrap()
            .to_string_lossy()
            .to_lowercase()
            .replace('.', "");
        place.sql(&format!("CREATE DATABASE {name}")).await;
        let mut url: url::Url = place.url.parse().unwrap();
        url.set_path(&name);
        (place.location, place.url) = (Location::Server(url.as_str().parse().unwrap()), url.into());
        place
    }

    async fn open(&self) -> Result<Store, Error> {
        Store::open(&self.location).await
    }

    /// The first column of each row.
    async fn sql(&self, sql: &str) -> Vec<i64> {
        sqlx::any::install_default_drivers();
        let mut db = AnyConnection::connect(&self.url).await.unwrap();
        let rows = sqlx::query_scalar(AssertSqlSafe(sql.to_owned()))
            .fetch_all(&mut db)
            .await
            .unwrap();
        db.close().await.unwrap();
        rows
    }
}

macro_rules! on_both {
    ($($test:ident,)*) => {
        mod sqlite {
            $(#[tokio::test]
            async fn $test() {
                super::$test(super::Place::sqlite()).await
            })*
        }
        mod postgres {
            $(#[tokio::test]
            #[ignore = "needs PostgreSQL"]
            async fn $test() {
                super::$test(super::Place::postgres().await).await
            })*
        }
    };
}

on_both! {
    an_unfinished_run_is_there_after_reopening_and_ids_go_on,
    a_late_report_is_merged_into_its_second_and_shown_again,
    a_long_timeline_is_merged_and_loses_no_count,
    a_batch_that_fails_leaves_nothing_behind,
    a_store_from_a_newer_version_is_refused,
    tests_come_in_pages_of_bounded_size_and_again_when_they_change,
    pruning_goes_by_the_end_and_spares_kept_and_unfinished_runs,
    durations_go_with_the_last_run_that_measured_them,
    a_reference_is_of_one_target_and_outlasts_its_runs,
    a_branch_prefers_its_own_target_and_takes_an_accepted_run,
    a_filter_finds_what_reading_every_run_would_also_in_an_older_store,
    a_list_of_runs_with_many_agents_is_brief_or_comes_in_short_pages,
    no_name_keeps_a_batch_from_being_stored,
    tokens_actions_models_and_walks_come_back_as_they_were_put,
}

fn submission(id: RunId) -> Batch {
    let draft = Draft::from_text("it's; --", "target = 'http://target'\n[load]").unwrap();
    Batch {
        plans: [(id, Arc::new(draft.finish().unwrap()))].into(),
        runs: vec![RunRecord {
            replay: Default::default(),
            model: None,
            late_failure: None,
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
    let latency = std::iter::repeat_n(Duration::from_millis(millis), count).collect();
    let tally = Totals {
        requests: count as u64,
        latency,
        ..Totals::default()
    };
    let mut batch = Batch::default();
    batch.seconds.insert((RunId(1), second), tally);
    batch
}

async fn an_unfinished_run_is_there_after_reopening_and_ids_go_on(place: Place) {
    let store = place.open().await.unwrap();
    let batch = submission(store.next_run_id().await.unwrap());
    store.commit(&batch).await.unwrap();
    store.close().await;

    let store = place.open().await.unwrap();
    let saved = store.saved().await.unwrap().runs.remove(0);
    assert_eq!(
        (&saved.record, &saved.plan),
        (&batch.runs[0], &batch.plans[&RunId(1)])
    );
    let listed = store
        .runs(&RunFilter::default(), None, 10)
        .await
        .unwrap()
        .remove(0);
    assert_eq!(
        (listed.name.as_str(), listed.state),
        ("it's; --", RunState::Queued)
    );
    assert_eq!(store.next_run_id().await.unwrap(), RunId(2));
}

async fn a_late_report_is_merged_into_its_second_and_shown_again(place: Place) {
    let store = place.open().await.unwrap();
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

async fn a_batch_that_fails_leaves_nothing_behind(place: Place) {
    let store = place.open().await.unwrap();
    store.commit(&submission(RunId(2))).await.unwrap();
    let (mut batch, duplicate) = (submission(RunId(1)), submission(RunId(2)));
    batch.plans.extend(duplicate.plans);
    batch.runs.extend(duplicate.runs);
    assert!(store.commit(&batch).await.is_err());
    assert_eq!(store.saved().await.unwrap().runs.len(), 1);
}

async fn a_store_from_a_newer_version_is_refused(place: Place) {
    place.open().await.unwrap().close().await;
    place.sql("INSERT INTO _sqlx_migrations (version, description, success, checksum, execution_time) SELECT 9999, '', TRUE, checksum, 0 FROM _sqlx_migrations WHERE version = 1").await;
    let state = async || {
        (
            place.sql("SELECT value FROM counters ORDER BY name").await,
            std::fs::read(place.folder.path().join("a b?%41.db")).ok(),
        )
    };
    let before = state().await;
    assert!(matches!(place.open().await, Err(Error::Newer)));
    assert!(state().await == before);
}

fn test(number: u32, id_length: usize) -> (RunId, CompactTest) {
    let listed = serde_json::json!({ "id": "x".repeat(id_length) });
    let record = serde_json::json!({ "number": number, "listed": listed, "environment": 0, "attempts": [], "settled": false, "losses": 0 });
    let record: TestRecord = serde_json::from_value(record).unwrap();
    (RunId(1), record.into())
}

fn durations(project: &str, ids: &[&str], last: (Duration, TestPast)) -> Vec<ProjectDurations> {
    let tests = ids
        .iter()
        .map(|&id| (id.into(), last.0, last.1.clone().into()));
    let (project, tests) = (project.to_owned(), tests.collect());
    vec![ProjectDurations { project, tests }]
}

async fn tests_come_in_pages_of_bounded_size_and_again_when_they_change(place: Place) {
    let store = place.open().await.unwrap();
    let mut batch = submission(RunId(1));
    batch.tests = (0..1003)
        .map(|number| test(number, if number < 3 { 1 << 20 } else { 1 }))
        .collect();
    let mut past = TestPast::default();
    past.count_run(true);
    let last = (Duration::from_micros(7), past);
    batch.durations = durations("shop", &["it's"], last.clone());
    store.commit(&batch).await.unwrap();
    let mut cursor = 0;
    for size in [1, 1, 1000, 1, 0] {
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
        [test(5, 2).1.record().into_owned()]
    );
    assert_eq!(store.tests(RunId(1), 0, true).await.unwrap().0, []);
    let mut change = test(7, 1);
    change.1.unpack().unmet = "gpu=yes".to_owned();
    let (notable, tests) = (change.1.record().into_owned(), vec![change, test(8, 1)]);
    let batch = Batch {
        tests,
        ..Batch::default()
    };
    store.commit(&batch).await.unwrap();
    let (page, cursor) = store.stored_tests(RunId(1), 0, true).await.unwrap();
    let page: Vec<TestRecord> = serde_json::from_str(page.get()).unwrap();
    assert_eq!(page, [notable]);
    let (page, _) = store.stored_tests(RunId(1), cursor, true).await.unwrap();
    assert_eq!(page.get(), "[]");
    assert_eq!(store.saved().await.unwrap().runs[0].tests.len(), 1003);
    assert_eq!(
        store.durations("shop", &["new", "it's"]).await.unwrap(),
        [None, Some(last)]
    );
    assert_eq!(store.durations("blog", &["it's"]).await.unwrap(), [None]);
}

/// A run that has ended so many minutes into 1970.
fn finished(id: u32, minutes: u64, label: &str) -> Batch {
    let mut batch = submission(RunId(id));
    Arc::make_mut(batch.plans.get_mut(&RunId(id)).unwrap())
        .origin
        .labels
        .set(label.parse().unwrap());
    let result = json!({ "id": id.to_string(), "name": "", "kind": "load", "state": "finished", "verdict": "passed", "reasons": [], "warnings": [], "ending": false,
        "submitted_at": Time(0), "finished_at": Time(60_000 * minutes), "agents": [], "events": [], "belongings": [["a", {}]] });
    batch.results.push(serde_json::from_value(result).unwrap());
    batch
}

async fn pruning_goes_by_the_end_and_spares_kept_and_unfinished_runs(place: Place) {
    let store = place.open().await.unwrap();
    for batch in [
        finished(1, 2, "a=b"),
        finished(2, 9, "a=b"),
        finished(3, 1, "Keep=true"),
        finished(4, 5, "keep=no"),
        submission(RunId(5)),
        requests(0, 1, 1),
    ] {
        store
            .commit(&Batch {
                tests: vec![test(0, 1)],
                announces: true,
                ..batch
            })
            .await
            .unwrap();
    }
    let expired = async |runs, minutes: Option<u64>| {
        store
            .expired(
                Retention {
                    runs,
                    age: minutes.map(Duration::from_mins),
                },
                Time(600_000),
            )
            .await
            .unwrap()
    };
    assert_eq!(expired(Some(1), None).await, [1, 4].map(RunId));
    assert_eq!(expired(Some(3), Some(6)).await, [RunId(1)]);
    assert_eq!(expired(Some(0), None).await, [1, 2, 4].map(RunId));

    for run in [1, 5] {
        store.remove_runs(&[RunId(run)]).await.unwrap();
    }
    store.note_announced(RunId(3)).await.unwrap();
    let listed = store.runs(&RunFilter::default(), None, 10).await.unwrap();
    assert_eq!(
        Vec::from_iter(
            listed
                .iter()
                .map(|run| format!("{} {}", run.id, run.origin.in_brief()))
        ),
        ["5 ", "4 keep=no", "3 Keep=true", "2 a=b"]
    );
    assert_eq!(place.sql("SELECT run_id FROM plans UNION SELECT run_id FROM seconds UNION SELECT run_id FROM tests ORDER BY 1").await, [2, 3, 4, 5]);
    assert_eq!(store.unannounced().await.unwrap(), [2, 4].map(RunId));
    assert_eq!(
        (
            store.uploads().await.unwrap().len(),
            store.busy_since().await.unwrap()
        ),
        (3, Some(Time(1_700_000_000_123)))
    );
}

async fn durations_go_with_the_last_run_that_measured_them(place: Place) {
    let store = place.open().await.unwrap();
    for test in ["old", "new"] {
        store.next_run_id().await.unwrap();
        store
            .commit(&Batch {
                durations: durations("", &[test], Default::default()),
                ..Batch::default()
            })
            .await
            .unwrap();
    }
    store.trim(RunId(1)).await.unwrap();
    assert_eq!(
        store.durations("", &["old", "new"]).await.unwrap(),
        [None, Some(Default::default())]
    );
}

async fn no_name_keeps_a_batch_from_being_stored(place: Place) {
    let store = place.open().await.unwrap();
    let (mut batch, long) = (
        submission(RunId(1)),
        String::from_iter((0..500).map(|_| Secret::generate().to_string())),
    );
    Arc::make_mut(batch.plans.get_mut(&RunId(1)).unwrap()).name = "a\0b".to_owned();
    batch.durations = durations("", &["a\0b", &long], Default::default());
    store.commit(&batch).await.unwrap();
    assert_eq!(store.saved().await.unwrap().runs[0].plan.name, "a\0b");
    let found = store.durations("", &["a\0b", &long]).await.unwrap();
    assert_eq!(found, [None, None]);
}

async fn tokens_actions_models_and_walks_come_back_as_they_were_put(place: Place) {
    let store = place.open().await.unwrap();
    let (digest, token) = (
        Secret::generate().digest(),
        IssuedToken {
            principal: Principal::built_in(Role::Runner),
            created_at: None,
            created_by: None,
        },
    );
    assert!(
        store.add_token(&digest, &token).await.unwrap()
            && !store.add_token(&digest, &token).await.unwrap()
    );
    assert_eq!(store.tokens().await.unwrap(), [(digest, token)]);
    assert!(store.remove_token("runner").await.unwrap());

    let audit_log = ["second", "first"].map(|what| AuditEntry {
        at: Time(1),
        who: "ann".into(),
        what: what.into(),
    });
    for entry in audit_log.iter().rev() {
        store.add_audit_entry(entry).await.unwrap();
    }
    assert_eq!(store.audit_log().await.unwrap(), audit_log);

    let model: StoredModel = serde_json::from_value(json!({ "name": "m", "aliases": [],  "vertices": 1, "edges": 2, "owner": "ann", "added_at": Time(1) })).unwrap();
    for graph in ["old", "new"] {
        store.put_model(&model, graph).await.unwrap();
    }
    assert_eq!(store.graph("m").await.unwrap().as_deref(), Some("new"));
    store.remove_model("m").await.unwrap();
    assert!(store.models().await.unwrap().is_empty());

    let segment: WalkSegment = serde_json::from_value(
        json!({ "walk": 1, "executor": "a", "is_trial": false, "elements": [] }),
    )
    .unwrap();
    store
        .commit(&Batch {
            segments: vec![(RunId(1), segment); 3],
            ..finished(1, 1, "a=b")
        })
        .await
        .unwrap();
    store.describe(RunId(1), "saved").await.unwrap();
    let (page, cursor) = store.segments(RunId(1), 1).await.unwrap();
    assert_eq!(
        (
            page.len(),
            cursor,
            store
                .result(RunId(1))
                .await
                .unwrap()
                .unwrap()
                .description
                .as_str()
        ),
        (2, 3, "saved")
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_second_hub_is_refused_or_else_the_first_can_store_no_more() {
    let place = Place::postgres().await;
    let first = place.open().await.unwrap();
    let cut_off = "SELECT COUNT(pg_terminate_backend(pid, 5000)) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()";
    place.sql(cut_off).await;
    first.hold().await.unwrap();
    assert!(matches!(place.open().await, Err(Error::InUse)));

    place.sql(cut_off).await;
    let second = place.open().await.unwrap();
    assert!(matches!(
        first.commit(&submission(RunId(1))).await,
        Err(Error::Displaced)
    ));
    assert!(matches!(first.hold().await, Err(Error::Displaced)));
    assert!(
        second
            .runs(&RunFilter::default(), None, 10)
            .await
            .unwrap()
            .is_empty()
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_batch_whose_answer_was_lost_is_not_stored_again_and_a_lost_commit_is_noticed() {
    let place = Place::postgres().await;
    let store = place.open().await.unwrap();
    // As the server has it after a commit that the hub did not hear of.
    place
        .sql("UPDATE counters SET value = value + 1 WHERE name = 'batch'")
        .await;
    store.commit(&requests(0, 5, 1)).await.unwrap();
    store.commit(&requests(0, 7, 1)).await.unwrap();
    assert_eq!(place.sql("SELECT requests FROM seconds").await, [7]);

    place
        .sql("UPDATE counters SET value = 0 WHERE name = 'batch'")
        .await;
    assert!(matches!(
        store.commit(&requests(0, 1, 1)).await,
        Err(Error::SetBack)
    ));
    assert!(matches!(store.hold().await, Err(Error::SetBack)));
}
