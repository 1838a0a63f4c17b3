//! Runs the turns that an agent is given, on all its slots.

use std::collections::HashMap;
use std::mem::take;
use std::sync::Arc;

use testrig_protocol::suite::{Attempt, Case, Strand, TestNumber, Turn};
use testrig_protocol::worker::News;
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::Suite;
use crate::board::{Board, Gate};
use crate::runner::{Ran, Runner};

/// A report ends with the attempt that takes it past this.
const REPORT_BYTES: usize = 256 << 10;
/// For fixtures, in a run that has been cut short.
const LAST_TEARDOWN: std::time::Duration = std::time::Duration::from_secs(10);

/// Dropping it ends all its processes.
pub struct Engine {
    board: watch::Sender<Board>,
    slots: JoinSet<()>,
}

impl Engine {
    pub fn start(suite: &Arc<Suite>) -> Self {
        let (board, mut slots) = (watch::Sender::new(Board::default()), JoinSet::new());
        for number in 0..suite.seat.slots {
            let runner = Runner::new(suite.clone(), number, true);
            board.send_modify(|board| board.standing_by.extend(runner.is_warm().then_some(number)));
            let slot = Slot {
                number,
                suite: suite.clone(),
                board: board.clone(),
                tests: HashMap::new(),
                in_hand: Vec::new(),
            };
            slots.spawn(slot.work(runner));
        }
        Self { board, slots }
    }

    pub fn obey(&self, revision: u32, strands: &[Strand]) {
        self.board
            .send_modify(|board| board.obey(revision, strands));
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

    /// Begins no more tests. If `at_once`, the running ones are ended too.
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

    pub fn collect(&self) -> News {
        let mut news = News::default();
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

struct Slot {
    number: u32,
    suite: Arc<Suite>,
    board: watch::Sender<Board>,
    /// The tests that it has been given, by their indexes.
    tests: HashMap<u32, TestNumber>,
    in_hand: Vec<Turn>,
}

impl Slot {
    async fn work(mut self, mut runner: Runner) {
        let (mut board, number) = (self.board.subscribe(), self.number);
        let is_over = |board: &Board| matches!(board.gate, Gate::Closing | Gate::Closed);
        while board
            .wait_for(|b| is_over(b) || b.has_work_for(number))
            .await
            .is_ok_and(|b| !is_over(&b))
        {
            let interrupted = async {
                _ = board
                    .wait_for(|board| matches!(board.gate, Gate::Paused | Gate::Closed))
                    .await;
            };
            tokio::select! {
                biased;
                () = interrupted => {
                    let turns = take(&mut self.in_hand);
                    self.board.send_modify(|board| board.put_back(number, turns));
                }
                () = self.step(&mut runner) => self.in_hand.clear(),
            }
            self.pass_on(&mut runner);
        }
        let cut_short = async {
            _ = board.wait_for(|board| board.gate == Gate::Closed).await;
            tokio::time::sleep(LAST_TEARDOWN).await;
        };
        tokio::select! {
            () = runner.close() => {}
            () = cut_short => runner.warnings.push("a test process was ended while it tore its fixtures down".to_owned()),
        }
        self.pass_on(&mut runner);
    }

    fn change<T>(&self, change: impl FnOnce(&mut Board) -> T) -> T {
        let mut result = None;
        self.board.send_modify(|board| result = Some(change(board)));
        result.expect("the change has been made")
    }

    async fn step(&mut self, runner: &mut Runner) {
        if let Some(turn) = self.change(|board| board.take_trial(self.number)) {
            self.in_hand = vec![turn.clone()];
            // The trial has this slot's number, and so its ports and databases.
            runner.close().await;
            return self.trial(turn).await;
        }
        if !runner.is_warm() {
            self.change(|board| {
                board.has_own_work(self.number) || board.standing_by.insert(self.number)
            });
            let mut board = self.board.subscribe();
            tokio::select! {
                () = runner.warm() => {}
                () = async { _ = board.wait_for(|board| board.gate != Gate::Open).await } => return,
            }
        }
        let (turns, next) = self.change(|board| board.take(self.number, self.suite.batch_size()));
        testrig_os::process::crash_point("tests");
        let indexes: Vec<_> = turns.iter().map(|turn| turn.index).collect();
        self.tests
            .extend(turns.iter().map(|turn| (turn.index, turn.test)));
        self.in_hand = turns;
        // A retry must not meet what its failure, or any other test, has left behind.
        if self.in_hand.iter().any(|turn| turn.retry) {
            runner.refresh().await;
        }
        runner
            .run(&indexes, next, |ran| self.book(self.attempt(ran)))
            .await;
    }

    async fn trial(&mut self, turn: Turn) {
        let mut indexes = turn.trial.unwrap_or_default();
        indexes.push(turn.index);
        let (mut runner, mut attempt) = (Runner::new(self.suite.clone(), self.number, false), None);
        self.tests.insert(turn.index, turn.test);
        let keep = |ran: Ran| attempt = attempt.take().or((ran.index == turn.index).then_some(ran));
        runner.run(&indexes, None, keep).await;
        runner.close().await;
        if let Some(mut ran) = attempt {
            let late = runner
                .late
                .into_iter()
                .filter(|late| late.index == turn.index);
            ran.cases.extend(late.flat_map(|late| late.cases));
            ran.cases.iter_mut().for_each(|case| case.output.clear());
            self.book(Attempt {
                reproduce: Some(self.suite.reproduction(&indexes)),
                ..self.attempt(ran)
            });
        }
    }

    fn attempt(&self, ran: Ran) -> Attempt {
        Attempt {
            test: self.tests[&ran.index],
            chain: ran.process * self.suite.seat.slots + self.number,
            time: ran.time,
            cases: ran.cases,
            reproduce: None,
        }
    }

    fn book(&self, attempt: Attempt) {
        let (tests, failed) = (&self.suite.tests, Case::worst(&attempt.cases).is_failure());
        self.change(|board| {
            board.halted |= failed && tests.fail_fast && tests.retries == 0;
            board.urgent |= failed && tests.fail_fast || board.is_short_of_work(self.number);
            board.running.remove(&attempt.test);
            board.attempts.push_back(attempt);
            board.news = true;
        });
    }

    fn pass_on(&self, runner: &mut Runner) {
        self.change(|board| {
            board.news |= !runner.late.is_empty() || !runner.warnings.is_empty();
            board
                .late
                .extend(runner.late.drain(..).map(|ran| self.attempt(ran)));
            board.warnings.append(&mut runner.warnings);
            match runner.is_warm() && !board.has_own_work(self.number) {
                true => board.standing_by.insert(self.number),
                false => board.standing_by.remove(&self.number),
            };
        });
    }
}
