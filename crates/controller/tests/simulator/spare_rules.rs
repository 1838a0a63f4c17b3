//! Agents that have nothing left to do in a run, and those that are lost with its artifacts.

use std::time::Duration;

use testrig_protocol::client::AgentChange;
use testrig_protocol::suite::{Diagnosis, Outcome};
use testrig_protocol::{RunId, Verdict};

use crate::world::World;

const SECOND: Duration = Duration::from_secs(1);

fn lab() -> World {
    let mut world = World::new(0);
    for name in ["a", "b", "c"] {
        world.add_machine(name, 100, &[&format!("name={name}")]);
    }
    world.pass(SECOND);
    world
}

/// The lab, with a suite of which only one test is left. That takes a minute.
fn held_up(traits: &str, keys: &[&str]) -> (World, RunId) {
    let mut world = lab();
    let run = world.submit_suite(&format!("30 last=1200 {traits}"), keys);
    world.pass(5 * SECOND);
    (world, run)
}

fn agents_of(world: &World, run: RunId) -> usize {
    let agents = world.hub.as_ref().unwrap().agents();
    agents.iter().filter(|agent| agent.run == Some(run)).count()
}

fn leases_of(world: &World, run: RunId) -> usize {
    world.disk.leases.keys().filter(|id| id.run == run).count()
}

/// The first machine that is running a test.
fn busy(world: &World) -> usize {
    let mut workers = world
        .machines
        .iter()
        .map(|one| one.worker.as_ref().unwrap());
    workers
        .position(|worker| worker.tests(world.now).next().is_some())
        .unwrap()
}

#[test]
fn idle_agents_serve_the_next_run_and_leave_their_evidence() {
    for keys in [&[][..], &["tests.schedule=fixed"]] {
        let (mut world, first) = held_up("concludes=1", keys);
        assert_eq!(agents_of(&world, first), 3, "nobody waits yet");
        let second = world.submit_suite("100", &[]);
        assert_eq!(world.result(second).agents.len(), 2);
        world.pass(SECOND);
        assert_eq!((agents_of(&world, first), leases_of(&world, first)), (1, 3));
        let result = world.result(first);
        assert_eq!(result.verdict, Some(Verdict::Passed));
        assert_eq!(result.suite.unwrap().summary, "2 others, 0 failures");
    }
}

#[test]
fn only_as_many_leave_as_another_run_can_use() {
    let (mut world, first) = held_up("", &[]);
    let name = &world.machines[busy(&world)].hello.name;
    let only_the_busy_one = format!("agents.select.name={name}");
    world.submit(&[&only_the_busy_one]);
    world.submit(&["agents.min=4"]);
    world.pass(2 * SECOND);
    assert_eq!(agents_of(&world, first), 3);
    let small = world.submit(&["agents.max=1"]);
    world.pass(2 * SECOND);
    assert_eq!([first, small].map(|run| agents_of(&world, run)), [2, 1]);
}

#[test]
fn spare_agents_go_in_the_order_of_the_queue_also_after_a_restart() {
    let (mut world, _) = held_up("", &[]);
    world.kill_hub();
    world.start_hub();
    let [large, small] =
        ["agents.min=2", "agents.max=1"].map(|key| world.submit(&[key, "load.users=10"]));
    world.pass(3 * SECOND);
    assert_eq!([large, small].map(|run| agents_of(&world, run)), [2, 0]);
}

#[test]
fn a_run_that_has_given_agents_up_takes_one_again_when_its_last_is_lost() {
    let (mut world, first) = held_up("concludes=1", &[]);
    let holder = busy(&world);
    let [second, third] = [(); 2].map(|()| world.submit(&["load.users=10", "load.duration=10s"]));
    world.pass(2 * SECOND);
    world.kill_worker(holder);
    world.result(second);
    world.pass(SECOND);
    assert!(agents_of(&world, first) > 0, "the older run comes first");
    assert!(!world.disk.results.contains_key(&third));
    let result = world.result(first);
    assert_eq!(result.verdict, Some(Verdict::Passed));
    assert_eq!(result.suite.unwrap().counts.of(Outcome::Passed), 30);
}

#[test]
fn a_diagnosis_keeps_a_second_agent() {
    let (mut world, first) = held_up("fail_every=30", &["tests.diagnose=true"]);
    world.submit(&["load.duration=10m"]);
    world.pass(2 * SECOND);
    assert_eq!(agents_of(&world, first), 2);
    world.result(first);
    let investigation = world
        .disk
        .tests_of(first)
        .find_map(|test| test.investigation.clone())
        .unwrap();
    assert_eq!(investigation.diagnosis, Some(Diagnosis::Consistent));
    assert_ne!(
        investigation.trials[0].agent,
        investigation.trials.last().unwrap().agent
    );
}

#[test]
fn a_suite_that_runs_one_process_at_a_time_keeps_one_agent() {
    let mut world = lab();
    let first = world.submit_suite("60 steps=10 at_once=1", &[]);
    let second = world.submit_suite("30", &[]);
    world.result(second);
    assert_eq!(agents_of(&world, first), 1);
    assert_eq!(world.result(first).verdict, Some(Verdict::Passed));
}

#[test]
fn a_load_gives_up_the_agents_that_have_no_user() {
    let mut world = lab();
    let load = world.submit(&["load.users=1", "load.duration=30s"]);
    let suite = world.submit_suite("200", &[]);
    assert_eq!(world.result(suite).agents.len(), 2);
    world.pass(SECOND);
    assert_eq!((agents_of(&world, load), leases_of(&world, load)), (1, 3));
    let holder = world.users().iter().position(|&users| users == 1).unwrap();
    let name = world.machines[holder].hello.name.to_string();
    world.change(&name, AgentChange::Offline(String::new()));
    assert_eq!(world.result(load).verdict, Some(Verdict::Passed));
}

#[test]
fn tests_whose_artifacts_are_lost_run_again_and_a_loss_at_the_very_end_does_not_pass() {
    let (mut world, run) = held_up("artifacts=1", &[]);
    world.kill_worker((busy(&world) + 1) % 3);
    assert_eq!(world.result(run).verdict, Some(Verdict::Passed));
    assert!(
        world
            .disk
            .tests_of(run)
            .any(|test| test.attempts.len() == 2)
    );

    let (mut world, run) = held_up("artifacts=1", &["timeouts.setup=10s", "timeouts.test=10s"]);
    let idle = (busy(&world) + 1) % 3;
    world.worker(idle).stuck = true;
    let result = world.result(run);
    assert_eq!(result.verdict, Some(Verdict::Incomplete));
    assert!(result.reasons[0].ends_with("was lost before it had sent its artifacts"));
}
