//! Which runs a reference is made of.

use std::sync::Arc;

use serde_json::json;
use testrig_compare::Reference;
use testrig_plan::Plan;
use testrig_planfile::Draft;
use testrig_protocol::RunId;
use testrig_protocol::conditions::Conditions;
use testrig_store::Store;

use crate::{Place, finished};

fn plan(host: &str, users: u32) -> Plan {
    let text = format!("name = 'shop'\ntarget = 'http://{host}'\n[load]\nusers = {users}");
    Draft::from_text("shop", &text).unwrap().finish().unwrap()
}

/// Stores a passed load. Its result has no conditions, so they must come from its plan.
async fn principal(store: &Store, id: u32, plan: Plan, branch: &str, ms: f64) {
    let mut batch = finished(id, id.into(), "a=b");
    let run = &mut batch.results[0];
    let load = json!({ "requests": 100, "rate": 10.0, "latency_ms": { "p50": ms } });
    let git = json!({ "commit": "abc", "branch": branch, "dirty": false });
    run.name.clone_from(&plan.name);
    run.load = serde_json::from_value(load).unwrap();
    run.origin.git = serde_json::from_value(git).unwrap();
    batch.plans.insert(RunId(id), Arc::new(plan));
    store.commit(&batch).await.unwrap();
}

async fn chosen(store: &Store, plan: Plan, branch: Option<&str>) -> Option<u32> {
    let conditions = Conditions::of(&plan, false);
    let reference = store.reference(&plan.name, &conditions, branch).await;
    Some(reference.unwrap()?.baseline(None).run)
}

pub async fn a_reference_is_of_one_target_and_outlasts_its_runs(place: Place) {
    let store = place.open().await.unwrap();
    principal(&store, 1, plan("a", 5), "main", 10.0).await;
    principal(&store, 2, plan("b", 5), "main", 10.0).await;
    principal(&store, 3, plan("a", 6), "main", 10.0).await;
    for id in 4..50 {
        principal(&store, id, plan("a", 5), "main", 30.0).await;
    }
    for id in 1..40 {
        store.remove_runs(&[RunId(id)]).await.unwrap();
    }
    store.trim(RunId(39)).await.unwrap();
    for (host, users, expected) in [
        ("a", 5, Some(1)),
        ("b", 5, Some(2)),
        ("a", 6, Some(3)),
        ("b", 6, None),
    ] {
        assert_eq!(chosen(&store, plan(host, users), None).await, expected);
    }
}

pub async fn a_branch_prefers_its_own_target_and_takes_an_accepted_run(place: Place) {
    let store = place.open().await.unwrap();
    let on_main = async |host| chosen(&store, plan(host, 5), Some("main")).await;
    principal(&store, 1, plan("a", 5), "main", 10.0).await;
    principal(&store, 2, plan("b", 5), "main", 10.0).await;
    principal(&store, 3, plan("c", 5), "main", 30.0).await;
    principal(&store, 4, plan("a", 5), "fix", 30.0).await;
    assert_eq!([on_main("a").await, on_main("new").await], [1, 2].map(Some));

    let run = store.result(RunId(4)).await.unwrap().unwrap();
    let accepted = Reference::accept(&run).unwrap();
    let replaced = store.replace_references(&run, &["main"], &accepted);
    replaced.await.unwrap();
    assert_eq!([on_main("a").await, on_main("b").await], [4, 2].map(Some));
    assert_eq!(chosen(&store, plan("a", 5), None).await, Some(4));
}
