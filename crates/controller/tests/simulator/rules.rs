//! One behaviour at a time.

use std::time::Duration;

use testrig_protocol::client::{Action, AgentChange, Answer};
use testrig_protocol::view::{AgentState, AgentView};
use testrig_protocol::{RunId, Verdict};

use crate::world::{LEASE, World};

pub const SECOND: Duration = Duration::from_secs(1);

/// Agents `a` (weight 50) and `b` (weight 100), connected.
pub fn lab() -> World {
    let mut world = World::new(0);
    world.add_machine("a", 50, &["os=Linux", "group=x"]);
    world.add_machine("b", 100, &["os=linux"]);
    world.pass(SECOND);
    world
}

/// The lab with 30 users at work.
fn loaded(extent: &str) -> (World, RunId) {
    let mut world = lab();
    let run = world.submit(&["load.users=30", extent]);
    world.until(|world| world.users() == [10, 20]);
    world.pass(SECOND);
    (world, run)
}

fn agent(world: &World, index: usize) -> AgentView {
    world.hub.as_ref().unwrap().agents().remove(index)
}

fn waiting(world: &mut World, run: RunId) -> String {
    world.pass(SECOND);
    world
        .hub
        .as_ref()
        .unwrap()
        .run(run)
        .unwrap()
        .waiting
        .unwrap()
}

#[test]
fn all_agents_start_together_even_if_one_is_slow_to_prepare() {
    let mut world = lab();
    world.worker(1).frozen_until = world.now + SECOND / 2;
    world.submit(&["load.users=30"]);
    world.until(|world| world.users() != [0, 0]);
    assert_eq!(world.users(), [10, 20]);
}

#[test]
fn an_offline_agent_drains_before_its_users_move() {
    let (mut world, run) = loaded("load.duration=60s");
    world.worker(0).sluggishness = 10;
    world.change("a", AgentChange::Offline(String::new()));
    world.pass(SECOND / 4);
    assert_eq!(
        (agent(&world, 0).label(), world.users()[1]),
        ("draining", 20)
    );
    world.until(|world| world.users() == [0, 30]);
    assert_eq!(agent(&world, 0).label(), "offline");
    world.change("a", AgentChange::Online);
    world.until(|world| world.users() == [10, 20]);
    assert_eq!(world.result(run).verdict, Some(Verdict::Passed));
}

#[test]
fn a_new_weight_or_a_new_agent_changes_the_shares() {
    let (mut world, _) = loaded("load.duration=60s");
    let (reset, weight, attributes) = (false, 200.try_into().ok(), Default::default());
    world.change(
        "a",
        AgentChange::Set {
            reset,
            weight,
            attributes,
            addresses: None,
        },
    );
    world.until(|world| world.users() == [20, 10]);
    world.add_machine("c", 300, &[]);
    world.until(|world| world.users() == [10, 5, 15]);
}

#[test]
fn offline_survives_restarts_of_the_worker_and_the_hub() {
    let mut world = lab();
    world.change("a", AgentChange::Offline(String::new()));
    world.kill_hub();
    world.start_hub();
    world.start_worker(0);
    world.pass(SECOND);
    assert_eq!(agent(&world, 0).state, AgentState::Offline);
    let run = world.submit(&["agents.select.group=x"]);
    assert_eq!(waiting(&mut world, run), "a is offline");
}

#[test]
fn a_dead_workers_users_move_only_after_its_lease() {
    let (mut world, run) = loaded("load.duration=60s");
    let died = world.now;
    world.kill_worker(0);
    world.until(|world| world.users() == [0, 30]);
    assert!(world.now.since(died) > LEASE * 3 / 4);
    let result = world.result(run);
    assert_eq!(
        (result.verdict, result.load.as_ref().unwrap().exact),
        (Some(Verdict::Passed), false)
    );
    assert!(
        result.warnings[0].contains("a gap of 10 users"),
        "{:?}",
        result.warnings
    );
}

#[test]
fn a_goodbye_moves_users_at_once_and_loses_nothing() {
    let (mut world, run) = loaded("load.duration=60s");
    world.worker(0).say_goodbye();
    world.pass(SECOND / 4);
    assert_eq!(world.users(), [0, 30]);
    assert!(world.result(run).load.as_ref().unwrap().exact);
}

#[test]
fn a_load_that_misses_over_a_twentieth_is_incomplete() {
    let (mut world, run) = loaded("load.duration=10s");
    world.kill_worker(1);
    let result = world.result(run);
    assert_eq!(result.verdict, Some(Verdict::Incomplete));
    assert!(result.reasons[0].contains("of the load was not made"));
}

#[test]
fn a_worker_that_returns_after_its_lease_is_counted_and_rejoins() {
    let (mut world, run) = loaded("load.duration=60s");
    world.partition(0, true, true, LEASE * 2);
    world.until(|world| world.users() == [0, 30]);
    world.until(|world| world.users() == [10, 20]);
    let result = world.result(run);
    assert!(result.load.as_ref().unwrap().exact);
    assert_eq!(result.load.as_ref().unwrap().requests, world.served[&run]);
}

#[test]
fn a_restarted_hub_carries_on_and_reports_the_pause() {
    let (mut world, run) = loaded("load.iterations=20000");
    world.kill_hub();
    world.pass(LEASE * 2);
    assert_eq!(world.users(), [0, 0]);
    world.start_hub();
    let result = world.result(run);
    assert_eq!(
        (result.verdict, world.served[&run]),
        (Some(Verdict::Passed), 20_000)
    );
    assert!(
        result.warnings[0].contains("paused for"),
        "{:?}",
        result.warnings
    );
}

#[test]
fn blocks_soon_keep_up_with_a_target_that_has_become_quicker() {
    let mut world = lab();
    let run = world.submit(&["load.users=2", "load.iterations=1000000"]);
    world.pass(100 * SECOND);
    world.delay = 300;
    (0..2).for_each(|index| world.worker(index).haste = 30);
    world.pass(10 * SECOND);
    let before = world.served[&run];
    world.pass(10 * SECOND);
    // Two users, with 30 iterations in each of 20 steps a second.
    assert!(
        world.served[&run] - before > 12_000 * 95 / 100,
        "{}",
        world.served[&run] - before
    );
}

#[test]
fn an_agent_that_leaves_returns_its_unused_iterations() {
    let (mut world, run) = loaded("load.iterations=3000");
    world.change("b", AgentChange::Offline(String::new()));
    assert_eq!(world.result(run).load.as_ref().unwrap().requests, 3000);
}

#[test]
fn no_match_ends_the_run_at_once_and_names_the_attributes() {
    let mut world = lab();
    let run = world.submit(&["agents.select.OS=LINUX", "agents.select.group=y"]);
    world.step();
    let result = &world.disk.results[&run];
    assert_eq!(result.verdict, Some(Verdict::Incomplete));
    assert_eq!(
        result.reasons,
        ["no agent matches OS=LINUX group=y: a has group=x, b has no group"]
    );
}

#[test]
fn a_run_waits_for_busy_agents_says_why_and_gives_up_in_time() {
    let (mut world, first) = loaded("load.duration=20s");
    let impatient = world.submit(&["agents.select.group=x", "agents.wait=3s"]);
    let patient = world.submit(&[]);
    assert_eq!(
        waiting(&mut world, impatient),
        format!("a is busy with run {first}")
    );
    assert_eq!(world.result(impatient).verdict, Some(Verdict::Incomplete));
    assert_eq!(world.result(patient).verdict, Some(Verdict::Passed));
}

#[test]
fn small_runs_do_not_starve_one_that_needs_every_agent() {
    let mut world = lab();
    let first = world.submit(&["agents.select.group=x"]);
    let (large, small) = (world.submit(&["agents.min=2"]), world.submit(&[]));
    let why = format!("a is busy with run {first}, b is kept for run 44");
    assert_eq!(waiting(&mut world, small), why);
    assert!(world.result(large).started_at < world.result(small).started_at);
}

#[test]
fn a_failed_setup_is_a_warning_only_if_others_do_the_work() {
    let mut world = lab();
    world.worker(0).cannot_prepare = true;
    let shared = world.submit(&[]);
    let result = world.result(shared);
    assert_eq!(result.verdict, Some(Verdict::Passed));
    assert_eq!(result.warnings, ["agent a failed: no such host"]);
    let alone = world.submit(&["agents.select.group=x"]);
    assert_eq!(world.result(alone).reasons, ["no such host (on a)"]);
}

#[test]
fn stopped_wins_over_failed_and_both_are_listed() {
    let mut world = lab();
    let run = world.submit(&["load.thresholds=['max < 1us']"]);
    world.pass(SECOND * 2);
    world.act(Action::Stop(run));
    let result = world.result(run);
    assert_eq!(result.verdict, Some(Verdict::Stopped));
    assert_eq!(
        result.reasons,
        ["a person stopped it", "`max < 1us` did not hold (5µs)"]
    );
}

#[test]
fn a_run_timeout_applies_to_a_count_but_not_to_a_duration() {
    let mut world = lab();
    let counted = world.submit(&["load.iterations=1000000", "timeouts.run=2s"]);
    let timed = world.submit(&["load.duration=4s", "timeouts.run=2s"]);
    assert_eq!(world.result(counted).verdict, Some(Verdict::Incomplete));
    assert_eq!(world.result(timed).verdict, Some(Verdict::Passed));
}

#[test]
fn a_name_belongs_to_its_secret_until_another_worker_is_admitted() {
    let mut world = lab();
    let other = world.add_machine("a", 7, &[]);
    world.pass(SECOND);
    assert!(
        world
            .worker(other)
            .refusal
            .as_ref()
            .unwrap()
            .contains("is connected")
    );
    assert!(matches!(
        world.change("a", AgentChange::Admit),
        Answer::Refused(_)
    ));

    world.kill_worker(0);
    world.start_worker(other);
    world.pass(SECOND);
    assert!(
        world
            .worker(other)
            .refusal
            .as_ref()
            .unwrap()
            .contains("agents admit a")
    );
    world.change("a", AgentChange::Admit);
    world.start_worker(other);
    world.until(|world| agent(world, 0).weight.get() == 7);
}

#[test]
fn users_beyond_an_agents_descriptors_go_to_others_or_make_the_run_invalid() {
    let mut world = lab();
    let run = world.submit(&["load.users=180"]);
    world.until(|world| world.users() == [80, 100]);
    assert!(world.result(run).warnings[0].contains("b has file descriptors for only 100"));
    let run = world.submit(&["load.users=210"]);
    let result = world.result(run);
    assert_eq!(
        (result.verdict, result.load.as_ref().unwrap().requests),
        (Some(Verdict::Invalid), 0)
    );
    assert!(result.reasons[0].contains("descriptors for 200 users on a, b, not for 210"));
}

#[test]
fn a_worker_that_dies_with_every_sample_is_no_failure_of_the_target() {
    let mut world = lab();
    let run = world.submit(&["agents.select.group=x", "agents.wait=1s"]);
    let started = |world: &World| world.hub.as_ref()?.run(run)?.started_at;
    world.until(|world| started(world).is_some());
    world.kill_worker(0);
    let result = world.result(run);
    assert_eq!(
        (result.verdict, result.load.as_ref().unwrap().requests),
        (Some(Verdict::Incomplete), 0)
    );
    assert!(result.reasons.concat().contains("no samples"));
}

#[test]
fn a_worker_that_only_sends_heartbeats_holds_up_neither_a_start_nor_an_end() {
    let mut world = lab();
    world.worker(0).stuck = true;
    let run = world.submit(&[]);
    assert_eq!(
        world.result(run).warnings,
        ["agent a failed: it was not ready after 30s"]
    );

    let (mut world, run) = loaded("load.duration=60s");
    world.worker(0).stuck = true;
    world.act(Action::Stop(run));
    assert!(!world.result(run).load.as_ref().unwrap().exact);
}

#[test]
fn a_run_waits_for_its_working_agent_although_another_has_failed() {
    let mut world = lab();
    world.worker(0).cannot_prepare = true;
    let run = world.submit(&["load.users=30", "load.duration=60s"]);
    world.until(|world| world.users() == [0, 30]);
    world.change("b", AgentChange::Offline(String::new()));
    assert_eq!(waiting(&mut world, run), "b is offline");
    world.change("b", AgentChange::Online);
    assert_eq!(world.result(run).verdict, Some(Verdict::Passed));
}

#[test]
fn a_run_timeout_covers_the_last_requests_too() {
    let mut world = lab();
    world.worker(0).sluggishness = 60;
    let run = world.submit(&["load.iterations=100", "timeouts.run=2s"]);
    assert_eq!(world.result(run).verdict, Some(Verdict::Incomplete));
}

#[test]
fn the_rate_holds_steady_while_users_move() {
    let (mut world, run) = loaded("load.duration=60s");
    world.pass(SECOND * 3 / 2);
    let rate = |world: &World| world.hub.as_ref().unwrap().run(run).unwrap().rate();
    let steady = rate(&world);
    world.change("b", AgentChange::Offline(String::new()));
    for _ in 0..60 {
        world.step();
        assert!(
            rate(&world) > steady * 0.8,
            "{} after {steady}",
            rate(&world)
        );
    }
}
