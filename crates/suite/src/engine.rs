//! Runs the tests that an agent is given, on all its slots.

use std::mem::take;
use std::sync::Arc;

use testrig_protocol::suite::{EndOrder, TestNumber, TestSequence};
use testrig_protocol::worker::JobUpdate;
use testrig_secrets::Mask;
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::Suite;
use crate::live::LiveOutput;
use crate::slot_state::{Gate, SlotState};

/// A report ends with the attempt that takes it past this.
const REPORT_BYTES: usize = 256 << 10;

/// Runs a suite's tests on all slots. Dropping it ends all its processes.
pub struct Engine {
    suite: Arc<Suite>,
    slot_state: watch::Sender<SlotState>,
    slots: JoinSet<()>,
}

/// Reads the output of an engine's running tests.
#[derive(Clone)]
pub struct OutputReader {
    slot_state: watch::Receiver<SlotState>,
    outputs: Vec<LiveOutput>,
    mask: Mask,
}

impl OutputReader {
    /// The end of what a test has printed, masked, or `None` if it is not running. It blocks.
    pub fn read(&self, test: TestNumber) -> Option<String> {
        let time = || self.slot_state.borrow().executing.get(&test).copied();
        let before = time()?;
        let output = self.outputs.get(before.slot as usize)?.read(&self.mask);
        // The slot may have gone on to another test meanwhile.
        (time() == Some(before)).then_some(output)
    }
}

impl Engine {
    pub fn start(suite: &Arc<Suite>) -> Self {
        let (slot_state, mut slots) = (watch::Sender::new(SlotState::default()), JoinSet::new());
        for number in 0..suite.slots() {
            let runner = suite.launcher.clone().runner(suite.slot(number));
            slot_state.send_modify(|slot_state| {
                slot_state
                    .standing_by
                    .extend(runner.is_warm().then_some(number))
            });
            slots.spawn(crate::slot::work(
                number,
                suite.clone(),
                slot_state.clone(),
                runner,
            ));
        }
        Self {
            suite: suite.clone(),
            slot_state,
            slots,
        }
    }

    pub fn output_reader(&self) -> OutputReader {
        OutputReader {
            slot_state: self.slot_state.subscribe(),
            outputs: self.suite.setting.outputs.clone(),
            mask: self.suite.setting.place.mask.clone(),
        }
    }

    /// Ends these tests as soon as they are running, and no others.
    pub fn end_tests(&self, orders: &[EndOrder]) {
        let requests = orders
            .iter()
            .filter_map(|order| Some((self.suite.key(order.index)?, order.by.clone())));
        self.suite
            .setting
            .end_requests
            .send_replace(requests.collect());
    }

    pub fn obey(&self, revision: u32, sequences: &[TestSequence], halted: bool) {
        self.slot_state.send_modify(|slot_state| {
            slot_state.halted |= halted;
            slot_state.obey(revision, sequences);
        });
    }

    /// Why the framework wants no more tests run.
    pub fn halt(&self) -> Option<String> {
        self.slot_state.borrow().halt.clone()
    }

    /// Without a lease no test may run.
    pub fn set_leased(&self, leased: bool) {
        self.shift(|gate| match (gate, leased) {
            (Gate::Open | Gate::Paused, true) => Gate::Open,
            (Gate::Open | Gate::Paused, false) => Gate::Paused,
            (_, true) => gate,
            (_, false) => Gate::Closed,
        });
    }

    /// Begins no more tests, except those of a unit in hand. If `at_once`, the running ones are ended too.
    pub fn finish(&self, at_once: bool) {
        self.shift(|gate| match gate {
            Gate::Open | Gate::Closing if !at_once => Gate::Closing,
            _ => Gate::Closed,
        });
    }

    fn shift(&self, next: impl FnOnce(Gate) -> Gate) {
        self.slot_state.send_if_modified(|slot_state| {
            let next = next(slot_state.gate);
            std::mem::replace(&mut slot_state.gate, next) != next
        });
    }

    /// Waits until there is something to report or, if `urgent`, something that should not wait.
    /// It is safe to cancel.
    pub fn has_update(&self, urgent: bool) -> impl Future<Output = ()> + use<> {
        let mut slot_state = self.slot_state.subscribe();
        async move {
            _ = slot_state
                .wait_for(|slot_state| slot_state.urgent || slot_state.has_update && !urgent)
                .await
        }
    }

    /// Waits until every slot has stopped. It is safe to cancel.
    pub async fn stopped(&mut self) {
        while let Some(ended) = self.slots.join_next().await {
            // The other slots would wait for its tests for ever.
            if let Err(Ok(panic)) = ended.map_err(|error| error.try_into_panic()) {
                std::panic::resume_unwind(panic);
            }
        }
    }

    pub fn has_results(&self) -> bool {
        let slot_state = self.slot_state.borrow();
        !slot_state.attempts.is_empty() || !slot_state.late.is_empty()
    }

    pub fn collect(&self) -> JobUpdate {
        let mut update = JobUpdate::default();
        self.slot_state.send_modify(|slot_state| {
            let mut bytes = 0;
            while let Some(attempt) = slot_state.attempts.pop_front_if(|_| bytes < REPORT_BYTES) {
                bytes += attempt
                    .cases
                    .iter()
                    .map(|case| 200 + case.output.len())
                    .sum::<usize>();
                update.attempts.push(attempt);
            }
            // Until the hub has a test's result, it must not take a test for one that never began.
            let unreported = slot_state.attempts.iter().map(|attempt| attempt.test);
            update.running = slot_state
                .running
                .iter()
                .copied()
                .chain(unreported)
                .collect();
            if slot_state.attempts.is_empty() {
                (update.late, slot_state.has_update, slot_state.urgent) =
                    (take(&mut slot_state.late), false, false);
            }
            update.warnings = take(&mut slot_state.warnings);
            update.executing = Vec::from_iter(slot_state.executing.clone());
            update.clock = Some(self.suite.setting.epoch.elapsed());
        });
        update
    }
}
