//! Runs the turns that an agent is given, on all its slots.

use std::mem::take;
use std::sync::Arc;

use testrig_protocol::suite::TestSequence;
use testrig_protocol::worker::JobUpdate;
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::Suite;
use crate::board::{Board, Gate};

/// A report ends with the attempt that takes it past this.
const REPORT_BYTES: usize = 256 << 10;

/// Dropping it ends all its processes.
pub struct Engine {
    board: watch::Sender<Board>,
    slots: JoinSet<()>,
}

impl Engine {
    pub fn start(suite: &Arc<Suite>) -> Self {
        let (board, mut slots) = (watch::Sender::new(Board::default()), JoinSet::new());
        for number in 0..suite.slots() {
            let runner = suite.launcher.clone().runner(suite.slot(number));
            board.send_modify(|board| board.standing_by.extend(runner.is_warm().then_some(number)));
            slots.spawn(crate::slot::work(
                number,
                suite.clone(),
                board.clone(),
                runner,
            ));
        }
        Self { board, slots }
    }

    pub fn obey(&self, revision: u32, sequences: &[TestSequence], halted: bool) {
        self.board.send_modify(|board| {
            board.halted |= halted;
            board.obey(revision, sequences);
        });
    }

    /// Why the framework wants no more tests run.
    pub fn halt(&self) -> Option<String> {
        self.board.borrow().halt.clone()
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
        self.board.send_if_modified(|board| {
            let next = next(board.gate);
            std::mem::replace(&mut board.gate, next) != next
        });
    }

    /// Waits until there is something to report or, if `urgent`, something that should not wait.
    /// It is safe to cancel.
    pub fn news(&self, urgent: bool) -> impl Future<Output = ()> + use<> {
        let mut board = self.board.subscribe();
        async move {
            _ = board
                .wait_for(|board| board.urgent || board.news && !urgent)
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
        let board = self.board.borrow();
        !board.attempts.is_empty() || !board.late.is_empty()
    }

    pub fn collect(&self) -> JobUpdate {
        let mut news = JobUpdate::default();
        self.board.send_modify(|board| {
            let mut bytes = 0;
            while let Some(attempt) = board.attempts.pop_front_if(|_| bytes < REPORT_BYTES) {
                bytes += attempt
                    .cases
                    .iter()
                    .map(|case| 200 + case.output.len())
                    .sum::<usize>();
                news.attempts.push(attempt);
            }
            // Until the hub has its result, it must not take a test for one that never began.
            let unreported = board.attempts.iter().map(|attempt| attempt.test);
            news.running = board.running.iter().copied().chain(unreported).collect();
            if board.attempts.is_empty() {
                (news.late, board.news, board.urgent) = (take(&mut board.late), false, false);
            }
            news.warnings = take(&mut board.warnings);
        });
        news
    }
}
