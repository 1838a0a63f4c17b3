//! A rig whose agents report every few seconds, and are fetched by page.

use std::collections::BTreeMap;
use std::time::Duration;

use testrig_protocol::client::AgentChange;
use testrig_protocol::view::{AgentEntry, AgentPage, AgentState, LoadView};
use testrig_protocol::{AgentName, RunId, Verdict};

use crate::rules::SECOND;
use crate::world::World;

/// Ten users make so many requests in a second.
const RATE: f64 = 200.0;

/// Five agents that report every five seconds, and have begun a load of ten users.
fn slow_load(keys: &[&str]) -> (World, RunId) {
    let mut world = World::new(0);
    world.small_rig = 1;
    world.start_hub();
    for name in ["a", "b", "c", "d", "e"] {
        world.add_machine(name, 100, &[]);
    }
    world.pass(SECOND);
    let run = world.submit(&[&["load.users=10"], keys].concat());
    world.until(|world| world.users() == [2; 5]);
    (world, run)
}

fn so_far(world: &World, run: RunId) -> LoadView {
    world.hub.as_ref().unwrap().run(run).unwrap().load.unwrap()
}

#[test]
fn slow_reports_are_few_and_every_figure_is_of_whole_seconds() {
    let (mut world, run) = slow_load(&["load.duration=40s"]);
    world.pass(SECOND * 7);
    let before = world.reports;
    for second in 7..27 {
        let load = so_far(&world, run);
        assert!(load.whole_seconds + 5 >= second, "{load:#?}");
        assert_eq!(load.requests as f64, RATE * f64::from(load.whole_seconds));
        assert_eq!(load.rate, RATE);
        let paged = world.hub.as_ref().unwrap().snapshot_of_up_to(4);
        assert!(paged.agents.is_empty() && paged.runs[0].agents.is_empty());
        assert_eq!(paged.runs[0].rate(), RATE);
        world.pass(SECOND);
    }
    assert_eq!(world.reports - before, 5 * 20 / 5);
    assert_eq!(world.result(run).verdict, Some(Verdict::Passed));
}

#[test]
fn seconds_that_wait_for_other_agents_outlast_a_restart() {
    // The totals are stored after ten seconds, and what comes later is only appended.
    for seconds in [4, 11, 13] {
        let (mut world, run) = slow_load(&["load.duration=20s"]);
        world.pass(SECOND * seconds);
        world.kill_hub();
        world.start_hub();
        let load = world.result(run).load.unwrap();
        assert_eq!((load.requests, load.exact), (world.served[&run], true));
    }
}

#[test]
fn agents_that_are_ahead_in_their_reports_abort_no_sound_load() {
    let (mut world, run) =
        slow_load(&["load.duration=20s", "load.thresholds=['rate < 205, abort']"]);
    assert_eq!(world.result(run).verdict, Some(Verdict::Passed));
}

#[test]
fn a_threshold_aborts_at_most_five_seconds_later() {
    let (mut world, run) = slow_load(&[
        "load.duration=60s",
        "load.thresholds=['max < 1us, abort after 3s']",
    ]);
    let began = world.now;
    world.until(|world| world.users() == [0; 5]);
    assert!(world.now.since(began) <= Duration::from_millis(3_000 + 5_200));
    assert_eq!(world.result(run).verdict, Some(Verdict::Failed));
}

/// The agents that have changed since a revision, and the revision to ask with next.
fn changes(world: &World, since: u64) -> (BTreeMap<AgentName, AgentEntry>, u64) {
    let hub = world.hub.as_ref().unwrap();
    let pages = std::iter::successors(Some(hub.agent_page(None, since)), |page| {
        Some(hub.agent_page(Some(page.next.as_ref()?), since))
    });
    let pages = Vec::from_iter(pages);
    assert!(
        pages
            .iter()
            .all(|page| page.agents.len() <= AgentPage::MOST)
    );
    let revision = pages[0].revision;
    let entries = pages.into_iter().flat_map(|page| page.agents);
    (
        entries.map(|one| (one.agent.name.clone(), one)).collect(),
        revision,
    )
}

#[test]
fn pages_have_what_a_snapshot_has_and_then_only_what_has_changed() {
    let mut world = World::new(0);
    for number in 0..AgentPage::MOST + 20 {
        world.add_machine(&format!("w{number}"), 100, &[]);
    }
    world.pass(SECOND / 4);
    let run = world.submit(&["load.users=30", "agents.max=30"]);
    world.pass(SECOND * 3 / 2);
    let (entries, revision) = changes(&world, 0);
    let whole = world.hub.as_ref().unwrap().snapshot();
    assert!(entries.values().map(|one| &one.agent).eq(&whole.agents));
    let parts = entries.into_values().flat_map(|one| one.parts);
    assert_eq!(whole.runs[0].agents.len(), 30);
    assert!(parts.eq(whole.runs[0].agents.iter().map(|part| (run, part.clone()))));

    assert!(changes(&world, revision).0.is_empty());
    world.change("w77", AgentChange::Offline(String::new()));
    let (changed, _) = changes(&world, revision);
    assert_eq!(
        changed[&"w77".parse().unwrap()].agent.state,
        AgentState::Offline
    );
    assert!(changed.len() < 100);
    // Every agent's figures come in their turn.
    world.pass(SECOND);
    assert_eq!(changes(&world, revision).0.len(), whole.agents.len());
}
