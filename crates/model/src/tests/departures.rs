//! Executors that fall silent or are cut off, while another meets the goal.

use super::*;

const FIRST: ExecutorId = ExecutorId(0);
const OTHER: ExecutorId = ExecutorId(1);
const LATER: Duration = Duration::from_secs(3600);

fn ring() -> Plan {
    plan(&[model("m", RING)], "", 1)
}

fn of_a_worker() -> ExecutorHello {
    ExecutorHello {
        lease: Some(7),
        ..known(0)
    }
}

fn polling() -> ExecutorHello {
    ExecutorHello {
        is_polling: true,
        ..known(0)
    }
}

/// The first executor has the step `in` in hand.
fn held(first: ExecutorHello) -> Execution {
    let mut execution = start(&ring(), None, 0);
    execution.attach(FIRST, first);
    execution.poll();
    execution.answer(FIRST, &StepResult::default(), false);
    assert!(matches!(&execution.poll()[..], [(_, ToExecutor::Step(step, _))] if step.name == "in"));
    execution.set_time(Duration::ZERO);
    execution
}

fn let_another_finish(execution: &mut Execution) {
    execution.attach(OTHER, known(1));
    while !execution.poll().is_empty() {
        execution.answer(OTHER, &StepResult::default(), false);
    }
    assert!(!execution.is_walking());
}

/// What the run comes to, much later.
fn outcome(mut execution: Execution) -> String {
    execution.set_time(LATER);
    execution.poll();
    assert!(execution.is_over());
    let progress = execution.report().progress;
    match (progress.view.failure, progress.ending) {
        (Some(failure), _) => failure.headline(),
        (None, Some(Ending::GivenUp(why))) => why,
        (None, _) => format!("{} uncovered", progress.view.coverage.uncovered()),
    }
}

#[test]
fn a_silent_executors_step_fails_though_another_gets_through_it() {
    for first in [known(0), polling()] {
        let mut execution = held(first);
        let_another_finish(&mut execution);
        assert!(!execution.is_over());
        assert_eq!(
            outcome(execution),
            "in failed on x: its executor was silent past timeouts.test, which is 5m"
        );
    }
}

#[test]
fn only_the_step_of_a_lost_worker_is_walked_again() {
    for is_closed in [false, true] {
        for (first, is_lost) in [
            (of_a_worker(), true),
            (of_a_worker(), false),
            (known(0), false),
        ] {
            let (has_lease, mut execution) = (first.lease.is_some(), held(first));
            if is_closed {
                execution.disconnect(FIRST);
            }
            let_another_finish(&mut execution);
            execution.keep_leases(if is_lost { &[] } else { &[7] });
            let wanted = match (is_lost, is_closed || has_lease) {
                (true, _) => "0 uncovered",
                (false, true) => "cut off with a step in hand",
                (false, false) => "silent past",
            };
            let outcome = outcome(execution);
            assert!(outcome.contains(wanted), "{outcome}");
        }
    }
}

#[test]
fn a_frozen_worker_is_not_taken_for_a_hung_step() {
    let mut execution = held(of_a_worker());
    execution.set_time(ring().timeouts.test.get() + Duration::from_secs(30));
    assert_eq!(execution.poll(), []);
}

#[test]
fn an_executor_that_comes_back_says_how_its_step_went() {
    let failure = Some(("in".to_owned(), StepResult::failure("late")));
    for (unheard, wanted) in [(None, "0 uncovered"), (failure, "in failed on x: late")] {
        for cut in ["unnoticed", "closed", "restart"] {
            let mut execution = held(known(0));
            match cut {
                "closed" => execution.disconnect(FIRST),
                "restart" => execution = start(&ring(), Some(execution.report().progress), 0),
                _ => {}
            }
            let_another_finish(&mut execution);
            assert!(!execution.is_over());
            let unheard = unheard.clone();
            execution.attach(
                ExecutorId(9),
                ExecutorHello {
                    unheard,
                    ..known(0)
                },
            );
            assert_eq!(outcome(execution), wanted, "{cut}");
        }
    }
}

#[test]
fn one_that_stays_away_after_a_restart_keeps_the_run_from_passing() {
    for first in [known(0), polling()] {
        let mut execution = start(&ring(), Some(held(first).report().progress), 0);
        let_another_finish(&mut execution);
        assert!(outcome(execution).contains("cut off"));
    }
}

#[test]
fn only_an_agent_that_polls_may_leave_its_last_step_unanswered() {
    for (first, wanted) in [(polling(), "0 uncovered"), (known(0), "abortAUT failed")] {
        let mut execution = held(first);
        loop {
            execution.answer(FIRST, &StepResult::default(), false);
            if matches!(&execution.poll()[..], [(_, ToExecutor::Step(step, _))] if step.is(ABORT)) {
                break;
            }
        }
        execution.set_time(Duration::ZERO);
        assert!(outcome(execution).starts_with(wanted));
    }
}

#[test]
fn a_command_that_cannot_start_is_left_out() {
    let mut execution = start(&ring(), None, 1);
    execution.poll();
    execution.give_up(FIRST, "there is no such program");
    let_another_finish(&mut execution);
    assert_eq!(outcome(execution), "0 uncovered");
}
