//! Scenarios with their own schedules, setups and teardowns, one behaviour at a time.

use testrig_protocol::client::{Action, Answer, Scale};
use testrig_protocol::{RunId, Verdict};

use crate::rules::{SECOND, lab};
use crate::users::Phase::{self, Load, Setup, Teardown};
use crate::world::World;

const STEADY: &str = "name = 'steady', users = 3, duration = '20s'";
const SETUP: &str = "setup = true";
const TEARDOWN: &str = "teardown = true";

fn reach(world: &mut World, run: RunId, phase: Phase) {
    world.until(|world| {
        world
            .phases
            .get(&run)
            .is_some_and(|all| all.contains(&phase))
    });
}

fn outcome(world: &mut World, run: RunId) -> (Verdict, Vec<Phase>) {
    (
        world.result(run).verdict.unwrap(),
        world.phases[&run].clone(),
    )
}

#[test]
fn a_spike_has_its_users_only_in_its_own_time_and_a_rate_over_that() {
    let mut world = lab();
    let spike = "name = 'spike', users = 30, start_after = '5s', duration = '2s'";
    let run = world.submit_scenarios(&[STEADY, spike], &[]);
    for (seconds, users) in [(4, [1, 2]), (2, [11, 22]), (3, [1, 2])] {
        world.pass(SECOND * seconds);
        assert_eq!(world.users(), users);
    }
    let scaling = world.act(Action::Scale(run, Scale::Up));
    let load = world.result(run).load.clone().unwrap();
    assert!(matches!(world.answers[&scaling], Answer::Refused(_)));
    assert_eq!(
        (load.asked.to_string(), load.missed_percent),
        ("up to 33 users for 20s".into(), 0.0)
    );
    assert_eq!(load.steps[1].rate, load.steps[1].requests as f64 / 2.0);
}

#[test]
fn a_spike_that_was_missed_is_not_hidden_by_a_long_background() {
    let mut world = lab();
    let scenarios = [
        "users = 30, duration = '200s'",
        "users = 3, start_after = '5s', duration = '4s'",
    ];
    let run = world.submit_scenarios(&scenarios, &[]);
    world.pass(SECOND * 6);
    world.kill_worker(1);
    let result = world.result(run);
    assert_eq!(result.verdict, Some(Verdict::Incomplete));
    assert!(result.reasons[0].contains("of one scenario's load was not made"));
}

#[test]
fn the_totals_of_a_load_outlast_a_restart_between_two_checkpoints() {
    let mut world = lab();
    let run = world.submit_scenarios(&[STEADY], &["load.thresholds=['requests > 1 for 5s']"]);
    world.pass(SECOND * 15);
    world.kill_hub();
    world.start_hub();
    let load = world.result(run).load.clone().unwrap();
    assert_eq!(load.requests, world.served[&run]);
    assert!(load.thresholds[0].passed && load.thresholds[0].worst_at.is_some());
}

#[test]
fn a_teardown_follows_the_end_a_stop_and_a_threshold_that_ends_the_run() {
    for (verdict, threshold) in [
        (Verdict::Passed, "max < 1s"),
        (Verdict::Stopped, "max < 1s"),
        (Verdict::Failed, "max < 1us, abort"),
    ] {
        let mut world = lab();
        let run = world.submit_scenarios(
            &[TEARDOWN, SETUP, STEADY],
            &[&format!("load.thresholds=['{threshold}']")],
        );
        reach(&mut world, run, Load);
        if verdict == Verdict::Stopped {
            world.act(Action::Stop(run));
        }
        assert_eq!(
            outcome(&mut world, run),
            (verdict, vec![Setup, Load, Teardown])
        );
    }
}

#[test]
fn a_setup_that_fails_or_is_lost_starts_no_load_and_is_not_repeated() {
    for (setup, verdict) in [
        ("setup = true, name = 'fails'", Verdict::Failed),
        (SETUP, Verdict::Incomplete),
    ] {
        let mut world = lab();
        let run = world.submit_scenarios(&[setup, STEADY, TEARDOWN], &[]);
        reach(&mut world, run, Setup);
        if setup == SETUP {
            world.kill_worker(0);
        }
        assert_eq!(outcome(&mut world, run), (verdict, vec![Setup, Teardown]));
    }
}

#[test]
fn another_agent_takes_a_lost_teardown_over_and_without_one_the_run_does_not_pass() {
    for (lost, verdict, teardowns) in [(1, Verdict::Passed, 2), (2, Verdict::Incomplete, 1)] {
        let mut world = lab();
        let run = world.submit_scenarios(&[STEADY, TEARDOWN], &[]);
        reach(&mut world, run, Teardown);
        (0..lost).for_each(|index| world.kill_worker(index));
        assert_eq!(
            outcome(&mut world, run),
            (verdict, [vec![Load], vec![Teardown; teardowns]].concat())
        );
    }
}

#[test]
fn a_teardown_that_fails_fails_its_run() {
    let mut world = lab();
    let run = world.submit_scenarios(&[STEADY, "teardown = true, name = 'fails'"], &[]);
    assert_eq!(
        outcome(&mut world, run),
        (Verdict::Failed, vec![Load, Teardown])
    );
}

#[test]
fn a_scenario_that_has_made_its_iterations_no_longer_asks_for_users() {
    let mut world = lab();
    let run = world.submit_scenarios(&[STEADY, "name = 'few', users = 1, iterations = 2"], &[]);
    world.pass(SECOND * 10);
    let view = world.hub.as_ref().unwrap().run(run).unwrap();
    assert_eq!(world.users().iter().sum::<u32>(), 3);
    assert_eq!(view.load.unwrap().asked.now, 3.0);
}
