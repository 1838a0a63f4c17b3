//! Running tests: when they are overdue, and ending one.

use std::time::Duration;

use testrig_controller::{Input, RequestId};
use testrig_protocol::client::Answer;
use testrig_protocol::suite::{Outcome, Running, RunningTest, SuiteView};
use testrig_protocol::{RunId, Verdict};

use crate::world::World;

fn lab() -> World {
    let mut world = World::new(0);
    world.add_machine("a", 100, &[]);
    world.add_machine("b", 100, &[]);
    world.pass(Duration::from_secs(1));
    world
}

fn suite(world: &World, run: RunId) -> SuiteView {
    world.hub.as_ref().unwrap().run(run).unwrap().suite.unwrap()
}

/// Waits until only the last test of a suite is left, and running.
fn last_test(world: &mut World, run: RunId) -> Running {
    world.until(|world| {
        let suite = suite(world, run);
        suite.left == 1 && suite.running.len() == 1
    });
    suite(world, run).running.remove(0)
}

fn end(world: &mut World, run: RunId, test: &Running) -> Answer {
    let (test, agent) = (test.id.clone(), test.agent.clone());
    let request = RequestId(world.next_serial());
    world.handle(Input::EndTest(
        request,
        RunningTest { run, test, agent },
        "ann".to_owned(),
    ));
    world.until(|world| world.answers.contains_key(&request));
    world.answers[&request].clone()
}

#[test]
fn a_test_far_past_its_usual_time_is_marked_and_adds_to_the_time_left() {
    let mut world = lab();
    let first = world.submit_suite("8", &[]);
    world.result(first);
    let run = world.submit_suite("8 last=100000", &[]);
    let test = last_test(&mut world, run);
    assert!(!test.overdue && test.usual_seconds.is_some());
    world.pass(Duration::from_secs(20));
    let suite = suite(&world, run);
    assert!(suite.running[0].overdue);
    assert!(suite.seconds_left >= Some(20.0), "{suite:?}");
}

#[test]
fn an_ended_test_fails_for_good_though_the_hub_restarts_and_its_worker_dies() {
    let mut world = lab();
    let run = world.submit_suite("8 last=100000", &["tests.retries=2", "tests.diagnose=true"]);
    let test = last_test(&mut world, run);
    assert!(matches!(end(&mut world, run, &test), Answer::Done(_)));
    world.kill_hub();
    world.kill_worker(usize::from(test.agent.as_str() == "b"));
    world.start_hub();
    let result = world.result(run);
    assert_eq!(result.verdict, Some(Verdict::Failed));
    let ended = world
        .disk
        .tests_of(run)
        .last()
        .unwrap()
        .results(&[])
        .remove(0);
    assert_eq!(
        (
            ended.outcome,
            &*ended.message,
            ended.attempts,
            ended.diagnosis
        ),
        (Outcome::Crashed, "it was ended by ann", 1, None)
    );
}

#[test]
fn a_test_that_finishes_before_its_worker_obeys_keeps_its_own_result() {
    let mut world = lab();
    let run = world.submit_suite("8 last=40", &[]);
    let test = last_test(&mut world, run);
    assert!(matches!(end(&mut world, run, &test), Answer::Done(_)));
    assert_eq!(world.result(run).verdict, Some(Verdict::Passed));
    assert!(matches!(end(&mut world, run, &test), Answer::Refused(_)));
}
