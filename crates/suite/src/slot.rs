//! The life of one slot: take orders from the slots' state, and have its runner run them.

use std::sync::Arc;
use std::time::Duration;

use testrig_protocol::suite::{Attempt, Case, Outcome, TestOrder};
use tokio::sync::watch;
use tokio::task::spawn_blocking;

use crate::Suite;
use crate::framework::{Runner, Slot};
use crate::results::Results;
use crate::slot_state::{Gate, SlotState};

/// The time for fixtures to end, in a run that has been cut short.
const LAST_TEARDOWN: Duration = Duration::from_secs(10);

pub(crate) async fn work(
    number: u32,
    suite: Arc<Suite>,
    sender: watch::Sender<SlotState>,
    mut runner: Box<dyn Runner>,
) {
    let (mut slot_state, mut results) = (sender.subscribe(), Results::new(number, suite, sender));
    let is_over = |slot_state: &SlotState| matches!(slot_state.gate, Gate::Closing | Gate::Closed);
    while slot_state
        .wait_for(|b| is_over(b) || b.has_work_for(number))
        .await
        .is_ok_and(|b| !is_over(&b))
    {
        let interrupted = async {
            _ = slot_state
                .wait_for(|slot_state| matches!(slot_state.gate, Gate::Paused | Gate::Closed))
                .await;
        };
        tokio::select! {
            biased;
            () = interrupted => {}
            () = step(&mut *runner, &mut results) => {}
        }
        let (left, is_warm) = (results.give_up(), runner.is_warm());
        results.change(|slot_state| {
            if !left.is_empty() {
                slot_state.put_back(number, left);
            }
            match is_warm && !slot_state.has_own_work(number) {
                true => slot_state.standing_by.insert(number),
                false => slot_state.standing_by.remove(&number),
            };
        });
    }
    let cut_short = async {
        _ = slot_state
            .wait_for(|slot_state| slot_state.gate == Gate::Closed)
            .await;
        tokio::time::sleep(LAST_TEARDOWN).await;
    };
    tokio::select! {
        () = runner.close(&mut results) => {}
        () = cut_short => results.warn("a test process was ended while it tore its fixtures down".to_owned()),
    }
}

async fn step(runner: &mut dyn Runner, results: &mut Results) {
    let (number, suite) = (results.slot, results.suite.clone());
    if let Some(order) = results.change(|slot_state| slot_state.take_trial(number)) {
        results.hold_trial(order.clone());
        // The trial has this slot's number, and so its ports and databases.
        runner.close(results).await;
        let attempt = trial(&order, results).await;
        return results.record_trial(attempt);
    }
    if !runner.is_warm() {
        results.change(|slot_state| {
            slot_state.has_own_work(number) || slot_state.standing_by.insert(number)
        });
        let mut slot_state = results.subscribe();
        tokio::select! {
            () = runner.warm() => {}
            () = async { _ = slot_state.wait_for(|slot_state| slot_state.gate != Gate::Open).await } => return,
        }
    }
    let (orders, next) = results.change(|slot_state| {
        slot_state.take(number, |first, other, count| {
            suite.joins(first, other, count)
        })
    });
    testrig_os::process::crash_point("tests");
    let retry = orders
        .iter()
        .find(|order| order.retry)
        .map(|order| suite.tests_of(order));
    let indexes = Vec::from_iter(orders.iter().map(|order| order.index));
    // Each run of a repeated test has a process of its own, as it would by hand.
    let is_repeated = |index: &u32| {
        suite.setting.tests.repeat.is_some()
            && suite.key(*index).is_some_and(|k| results.has_run(k))
    };
    let needs_new_process = retry.is_some() || indexes.iter().any(is_repeated);
    let next = next.filter(|next| !is_repeated(next) && !indexes.contains(next));
    results.hold(orders);
    // A retry must not meet what its failure, or any other test, has left behind.
    if needs_new_process {
        runner.refresh(results).await;
    }
    let indexes = retry.unwrap_or_else(|| suite.with_predecessors(&indexes));
    for keys in suite.batches(indexes) {
        runner
            .run(&keys, next.and_then(|next| suite.key(next)), results)
            .await;
    }
    results.settle();
}

async fn trial(order: &TestOrder, own: &Results) -> Attempt {
    let suite = &own.suite;
    let tests = suite.tests_of(order);
    let before = order
        .trial
        .iter()
        .flatten()
        .filter(|index| !tests.contains(index));
    let indexes = before.chain(&tests);
    let keys = Vec::from_iter(indexes.filter_map(|&index| suite.key(index)));
    let mut slot = Slot {
        is_trial: true,
        ..suite.slot(own.slot)
    };
    let mut copy = None;
    if let Some(clean_copy) = suite.clean_copy.clone().filter(|_| order.fresh) {
        let mut place = slot.place.clone();
        if let Ok(Ok((folder, place))) =
            spawn_blocking(move || clean_copy.lend(&mut place).map(|folder| (folder, place))).await
        {
            (copy, slot.place) = (Some(folder), place);
        }
    }
    // A trial's results go to a `SlotState` of their own.
    let slot_state = watch::Sender::new(SlotState::default());
    // To repeat a build's result would be no evidence.
    if suite.key(order.index).is_some() {
        let (mut results, mut runner) = (
            Results::new(own.slot, suite.clone(), slot_state.clone()),
            suite.launcher.clone().runner(slot),
        );
        results.hold(vec![order.clone()]);
        runner.run(&keys, None, &mut results).await;
        runner.close(&mut results).await;
    }
    _ = spawn_blocking(move || drop(copy)).await;
    let slot_state = slot_state.borrow();
    let attempts = || slot_state.attempts.iter().chain(&slot_state.late);
    let worst = attempts().map(|attempt| Case::worst(&attempt.cases)).max();
    Attempt {
        test: order.test,
        chain: 0,
        slot_time: None,
        time: attempts()
            .map(|attempt| attempt.time)
            .max()
            .unwrap_or_default(),
        cases: vec![Case::new(worst.unwrap_or(Outcome::NotExecuted), "")],
        part: None,
        reproduce: Some(suite.reproduction(&keys)),
    }
}
