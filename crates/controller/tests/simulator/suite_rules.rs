//! One behaviour of suites at a time.

use std::collections::BTreeSet;
use std::time::Duration;

use testrig_protocol::client::AgentChange;
use testrig_protocol::suite::{Diagnosis, Outcome};
use testrig_protocol::view::RunView;
use testrig_protocol::{RunId, Verdict};

use crate::world::{LEASE, STEP, World};

pub const SECOND: Duration = Duration::from_secs(1);

/// Agents `a`, `b` and so on, with two slots each.
pub fn lab(agents: usize) -> World {
    let mut world = World::new(0);
    for (name, os) in [("a", "os=linux"), ("b", "os=linux"), ("c", "os=mac")]
        .into_iter()
        .take(agents)
    {
        world.add_machine(name, 100, &[os]);
    }
    world.pass(SECOND);
    world
}

fn sizes(result: &RunView) -> Vec<u32> {
    result
        .buckets
        .iter()
        .flatten()
        .map(|bucket| bucket.size)
        .collect()
}

fn running(world: &World, index: usize) -> usize {
    world.machines[index]
        .worker
        .iter()
        .flat_map(|worker| worker.tests(world.now))
        .count()
}

pub fn count(result: &RunView, outcome: Outcome) -> u32 {
    result.suite.as_ref().unwrap().counts.of(outcome)
}

/// The agent and the slot of each test's last attempt.
pub fn places(world: &World, run: RunId) -> Vec<(String, u32)> {
    let last = world
        .disk
        .tests_of(run)
        .map(|test| test.attempts.last().unwrap());
    last.map(|attempt| (attempt.agent.to_string(), attempt.chain))
        .collect()
}

#[test]
fn fixed_buckets_follow_the_table() {
    let table: [(u32, &[u32]); 8] = [
        (250, &[100, 100, 50]),
        (600, &[100; 6]),
        (100, &[100]),
        (34, &[12, 11, 11]),
        (33, &[11, 11, 11]),
        (27, &[10, 10, 7]),
        (10, &[10]),
        (3, &[3]),
    ];
    let mut world = lab(3);
    for (tests, expected) in table {
        let run = world.submit_suite(&tests.to_string(), &["tests.schedule=fixed"]);
        let result = world.result(run);
        assert_eq!(sizes(&result), expected);
        let first: BTreeSet<_> = result
            .buckets
            .iter()
            .flatten()
            .take(3)
            .map(|bucket| &bucket.agent)
            .collect();
        assert_eq!(first.len(), expected.len().min(3));
    }
}

#[test]
fn known_durations_bring_a_run_close_to_the_ideal() {
    let mut world = lab(2);
    let ideal = (STEP * (392 + 8 * 40) / 4).as_secs_f64();
    let [first, second] = [(); 2].map(|()| {
        let run = world.submit_suite("400 slow_from=392 per_file=400", &[]);
        world.result(run).suite.unwrap().seconds
    });
    assert!(second < ideal * 1.07, "{second} against {ideal}");
    assert!(
        first < ideal * 1.25,
        "idle slots did not take over: {first} against {ideal}"
    );
}

#[test]
fn files_and_groups_stay_on_one_slot() {
    let mut world = lab(2);
    let run = world.submit_suite("120 per_file=3 grouped=60", &[]);
    world.result(run);
    let places = places(&world, run);
    let whole = |tests: &[(String, u32)]| tests.iter().all(|place| *place == tests[0]);
    assert!(whole(&places[..60]));
    assert!(places[60..].chunks(3).filter(|file| whole(file)).count() >= 18);
}

#[test]
fn an_offline_agent_finishes_its_tests_and_hands_back_the_rest() {
    let mut world = lab(2);
    let run = world.submit_suite("40 steps=20", &["tests.schedule=fixed"]);
    world.until(|world| running(world, 0) == 2);
    world.change("a", AgentChange::Offline(String::new()));
    let result = world.result(run);
    assert_eq!(
        (result.verdict, sizes(&result)),
        (Some(Verdict::Passed), vec![2, 20, 18])
    );
}

#[test]
fn a_failure_that_arrives_after_its_test_was_given_away_makes_it_flaky() {
    let mut world = lab(2);
    let run = world.submit_suite("160 steps=10", &[]);
    world.until(|world| running(world, 0) == 2);
    world.worker(0).sick = true;
    world.partition(0, true, false, LEASE * 2);
    world.pass(LEASE);
    world.worker(0).sick = false;
    let result = world.result(run);
    let flaky = count(&result, Outcome::Flaky);
    assert!(flaky >= 2, "{result:#?}");
    assert_eq!(
        (result.verdict, count(&result, Outcome::Passed)),
        (Some(Verdict::Passed), 160 - flaky)
    );
    assert!(result.warnings[0].contains("agent a was lost"));
}

#[test]
fn units_stay_whole_and_one_that_sets_the_length_of_a_run_is_named() {
    let mut world = lab(2);
    let run = world.submit_suite("120 per_unit=10", &[]);
    assert_eq!(world.result(run).suite.unwrap().long_unit, None);
    assert!(
        places(&world, run)
            .chunks(10)
            .all(|unit| unit.iter().all(|place| *place == unit[0]))
    );

    let run = world.submit_suite("44 per_unit=40 steps=4", &[]);
    let unit = world.result(run).suite.unwrap().long_unit.unwrap();
    let [whole, spread] = [40, 11].map(|tests| (STEP * 4 * tests).as_secs_f64());
    assert_eq!(unit.name, "unit 0");
    assert!(
        (unit.seconds_to_save - (whole - spread)).abs() < 0.5,
        "{unit:?}"
    );
}

#[test]
fn a_command_for_one_process_at_a_time_has_one_in_the_whole_rig() {
    let mut world = lab(3);
    let run = world.submit_suite("30 per_unit=3 at_once=1", &[]);
    assert_eq!(count(&world.result(run), Outcome::Passed), 30);
    assert_eq!(
        BTreeSet::from_iter(places(&world, run).into_iter().map(|(agent, _)| agent)).len(),
        1
    );
}

#[test]
fn a_limit_on_failures_ends_the_tests_and_the_framework_still_concludes() {
    let mut world = lab(2);
    let run = world.submit_suite("400 fail_every=10 maxfail=3 concludes=1", &[]);
    let result = world.result(run);
    assert!(count(&result, Outcome::Failed) >= 3 && count(&result, Outcome::NotExecuted) > 300);
    assert!(result.reasons[1].ends_with("because the command stops after 3 failures"));
    assert_eq!(result.suite.unwrap().summary, "1 others, 0 failures");
}

#[test]
fn what_passed_on_a_lost_agent_runs_again_for_the_conclusion_and_what_failed_stays_failed() {
    let mut world = lab(3);
    let run = world.submit_suite("300 fail_every=2 concludes=1", &[]);
    let failures_on_a = |world: &World| {
        let attempts = world.disk.tests_of(run).flat_map(|test| &test.attempts);
        attempts
            .filter(|one| one.lease == 0 && one.outcome().is_failure())
            .count()
    };
    world.until(|world| failures_on_a(world) > 2);
    world.kill_worker(0);
    let result = world.result(run);
    assert_eq!(
        [Outcome::Passed, Outcome::Failed].map(|outcome| count(&result, outcome)),
        [150, 150]
    );
    let passes = places(&world, run).into_iter().step_by(2);
    assert_eq!(passes.filter(|(agent, _)| agent == "a").count(), 0);
    assert_eq!(
        result.suite.unwrap().summary,
        format!("1 others, {} failures", failures_on_a(&world))
    );
}

#[test]
fn a_test_that_takes_down_two_workers_has_crashed() {
    let mut world = lab(3);
    let run = world.submit_suite("1 steps=100", &[]);
    for index in 0..2 {
        world.until(|world| running(world, index) == 1);
        world.pass(STEP * 2);
        world.kill_worker(index);
    }
    assert_eq!(count(&world.result(run), Outcome::Crashed), 1);
}

#[test]
fn a_run_whose_workers_all_died_is_not_green() {
    let mut world = lab(1);
    let run = world.submit_suite("50 steps=5", &["agents.wait=5s"]);
    world.pass(SECOND * 2);
    world.kill_worker(0);
    let result = world.result(run);
    assert_eq!(result.verdict, Some(Verdict::Incomplete));
    assert_eq!(
        count(&result, Outcome::Passed) + count(&result, Outcome::NotExecuted),
        50
    );
}

#[test]
fn a_sick_agent_is_benched_but_a_broken_suite_is_not_excused() {
    let mut world = lab(2);
    world.worker(0).sick = true;
    let run = world.submit_suite("200", &[]);
    let result = world.result(run);
    assert_eq!(count(&result, Outcome::Passed), 200);
    assert!(
        result.warnings[0].contains("agent a was benched"),
        "{:?}",
        result.warnings
    );

    let run = world.submit_suite("200 fail_every=1", &[]);
    let result = world.result(run);
    assert_eq!(
        (count(&result, Outcome::Failed), result.warnings.len()),
        (200, 0)
    );
}

#[test]
fn a_restarted_hub_runs_no_test_twice() {
    let mut world = lab(2);
    let run = world.submit_suite("100 steps=4 fail_every=50", &["tests.diagnose=true"]);
    while !world.disk.results.contains_key(&run) {
        world.pass(SECOND);
        world.kill_hub();
        world.start_hub();
    }
    assert!(
        world
            .disk
            .tests_of(run)
            .all(|test| test.attempts.len() == 1)
    );
    let diagnoses: Vec<_> = world
        .disk
        .tests_of(run)
        .flat_map(|test| test.investigation.as_ref()?.diagnosis)
        .collect();
    assert_eq!(diagnoses, [Diagnosis::Consistent; 2]);
}

#[test]
fn a_matrix_waits_for_an_environment_and_does_not_pass_without_it() {
    let mut world = lab(3);
    let keys = ["agents.matrix=['os']", "agents.wait=5s"];
    let run = world.submit_suite("30", &keys);
    assert_eq!(count(&world.result(run), Outcome::Passed), 60);

    world.kill_worker(2);
    world.pass(SECOND);
    let run = world.submit_suite("30", &keys);
    let result = world.result(run);
    assert_eq!(result.verdict, Some(Verdict::Incomplete));
    assert!(
        result.reasons.contains(&"no test ran on os=mac".to_owned()),
        "{:?}",
        result.reasons
    );
}

#[test]
fn a_suite_does_not_wait_long_for_an_agent_that_is_still_setting_up() {
    let mut world = lab(2);
    world.worker(1).stuck = true;
    let run = world.submit_suite("30", &[]);
    world.until(|world| world.disk.tests_of(run).filter(|test| test.settled).count() == 30);
    world.worker(1).stuck = false;
    assert_eq!(world.result(run).verdict, Some(Verdict::Passed));
}
