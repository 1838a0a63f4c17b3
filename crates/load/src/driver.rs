//! The engine's side of one user: when it may send, and what came of that. This is the hot path.

use std::pin::Pin;
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use testrig_protocol::Cause;
use tokio::time::{sleep_until, timeout_at};

use crate::batching;
use crate::meter::Meter;
use crate::request::{Ending, Failure, Request, RequestKind, Start};
use crate::thread_state::{ScenarioState, ThreadState};

/// Once a load is ending, an iteration that has been due for this long no longer starts.
const LAST_CALL: Duration = Duration::from_millis(1500);
/// The kind of failure of a request that the engine gives up on.
const UNFINISHED: u32 = u32::MAX;

/// A user counts as at work while its driver lives.
pub struct Driver {
    pub(crate) thread: Rc<ThreadState>,
    pub(crate) scenario: usize,
    /// The step of the request in flight, and when that began.
    sending: Option<(usize, Start)>,
    /// When the first request of the iteration is to go and does go, until it has.
    pub(crate) first: Option<Start>,
    is_iterating: bool,
    /// Whether the latest request reached the target, and when it ended.
    pub(crate) has_sent: bool,
    pub(crate) latest: Instant,
    /// The number of the open transaction, and the sum of its latencies.
    transaction: Option<(usize, Duration)>,
    pub(crate) meter: Option<Meter>,
    /// Wakes a user who reads a stream, when it may have to stop.
    alarm: Option<Pin<Box<dyn Future<Output = ()>>>>,
}

impl Driver {
    /// Waits until a request of this step may go. With `None` it must not, and the iteration is interrupted.
    pub async fn admit(&mut self, step: usize) -> Option<Start> {
        let start = match self.first.take() {
            Some(start) => start,
            None => loop {
                let now = Instant::now();
                if self.state().is_over(now) || !self.may_send_at(now) {
                    return None;
                }
                if now < self.thread.leased_until.get() {
                    break Start::at(now);
                }
                Box::pin(self.thread.resume.notified()).await;
            },
        };
        self.sending = Some((step, start));
        batching::request_began();
        Some(start)
    }

    /// Ends the request that was admitted. `describe` is asked, with the step's number, for the first
    /// failure of each kind.
    #[inline]
    pub fn record(&mut self, request: &Request, describe: impl FnOnce(usize) -> Failure) {
        let Some((step, _)) = self.sending.take() else {
            return;
        };
        (self.latest, self.has_sent) = (request.end, request.was_sent);
        batching::request_ended(request.time());
        if let Some((_, time)) = &mut self.transaction
            && request.kind != RequestKind::Redirect
        {
            *time += request.end - request.start.planned;
        }
        self.thread.record((self.scenario, step), request, describe);
    }

    /// Does an iteration that measures itself, in place of `admit` and `record`. With `None` it has
    /// been cut off, because it went on for longer than its schedule's rules allow.
    pub async fn measure<T>(&mut self, work: impl AsyncFnOnce(&Meter) -> T) -> Option<T> {
        let new = || Meter::new(self.thread.clone(), self.scenario, None);
        let meter = self.meter.get_or_insert_with(new).clone();
        let done = tokio::select! {
            biased;
            done = work(&meter) => Some(done),
            () = self.cut_off() => None,
        };
        let has_sent = meter.0.has_sent.take();
        if has_sent.is_none() && done.is_some() {
            // The iteration may not have waited for anything, and other users need their turns.
            tokio::task::yield_now().await;
        }
        (self.has_sent, self.latest) = (has_sent.unwrap_or(true), Instant::now());
        self.thread.recorder.borrow_mut().work_ended(self.latest);
        done
    }

    async fn cut_off(&self) {
        let state = self.state();
        let end = (state.end.zip(state.rules)).map(|(end, rules)| end + rules.graceful_stop);
        let overstay = async {
            while !state.has_overstayer(Instant::now()) {
                self.thread.retire.notified().await;
            }
        };
        match end {
            Some(end) => _ = timeout_at(end.into(), overstay).await,
            None => overstay.await,
        }
    }

    /// When the run began, and when the scenario did.
    pub fn starts(&self) -> [Instant; 2] {
        [self.thread.order().origin, self.state().start]
    }

    /// Notes a step that is left out by its condition.
    pub fn skip(&mut self, step: usize) {
        self.thread.recorder.borrow_mut().at(self.latest).skip(step);
    }

    /// Thinks for a time from the end of the latest request, and returns whether to go on. A user
    /// that is not wanted leaves here, unless iterations are counted.
    pub async fn pause(&mut self, time: Duration) -> bool {
        let until = self.latest + time;
        let leave = |user: &Self| {
            let is_spare =
                user.state().has_surplus() && !user.thread.job.counts_iterations(user.scenario);
            is_spare || user.state().is_over(Instant::now()) || !user.may_send_at(until)
        };
        self.rest(until, leave).await
    }

    /// Whether the scenario ends at a certain time, and so ends a stream that would not.
    pub fn is_timed(&self) -> bool {
        self.state().end.is_some()
    }

    /// Is ready when the user is to stop reading a stream: because the load is over, and then with
    /// true, or because it is one user too many.
    pub fn poll_end(&mut self, context: &mut Context<'_>) -> Poll<bool> {
        loop {
            if let Some(alarm) = &mut self.alarm {
                std::task::ready!(alarm.as_mut().poll(context));
                self.alarm = None;
            }
            let (thread, Some(end)) = (self.thread.clone(), self.state().end) else {
                return Poll::Pending;
            };
            let is_over = Instant::now() >= end || thread.give_up_at.get().is_some();
            if is_over || self.state().has_surplus() {
                return Poll::Ready(is_over);
            }
            let alarm = async move { _ = timeout_at(end.into(), thread.retire.notified()).await };
            self.alarm = Some(Box::pin(alarm));
        }
    }

    /// Starts to add up the latencies of requests.
    pub fn begin_transaction(&mut self, number: usize) {
        self.transaction = Some((number, Duration::ZERO));
    }

    /// A transaction that made no request does not count.
    pub fn end_transaction(&mut self, ending: Ending) {
        if let Some((number, time)) = self.transaction.take().filter(|open| !open.1.is_zero()) {
            let mut recorder = self.thread.recorder.borrow_mut();
            recorder.at(self.latest).transaction(number, time, ending);
        }
    }

    pub(crate) fn new(thread: Rc<ThreadState>, scenario: usize, now: Instant) -> Self {
        thread.count(scenario, 1, now);
        Self {
            thread,
            scenario,
            sending: None,
            first: None,
            is_iterating: false,
            has_sent: false,
            latest: now,
            transaction: None,
            meter: None,
            alarm: None,
        }
    }

    #[inline]
    pub(crate) fn state(&self) -> &ScenarioState {
        &self.thread.scenarios[self.scenario]
    }

    /// Whether the user is not to begin an iteration. One that came due before the end still begins.
    #[inline]
    pub(crate) fn is_dismissed(&self) -> bool {
        let Some(due) = self.first else {
            return self.state().has_surplus();
        };
        let is_ending =
            self.thread.give_up_at.get().is_some() || self.state().is_over(Instant::now());
        is_ending && due.planned.elapsed() > LAST_CALL
            || !self.thread.job.has_iterations(self.scenario)
    }

    /// Waits for a lease, for an iteration and for its row. Returns the time, and that row.
    pub(crate) async fn await_turn(&self) -> Option<(Instant, u64)> {
        let thread = &self.thread;
        while !self.is_dismissed() {
            let now = Instant::now();
            let is_open = now < thread.leased_until.get()
                && (self.first.is_some() || !self.state().is_over(now))
                && !thread.job.is_aborted.load(Relaxed);
            match is_open.then(|| thread.job.take_iteration(self.scenario)) {
                Some(Some(row)) => return Some((now, row)),
                _ => Box::pin(thread.resume.notified()).await,
            }
        }
        None
    }

    #[inline]
    pub(crate) fn begin_iteration(&mut self, start: Start) {
        (self.first, self.latest) = (Some(start), start.actual);
        (self.is_iterating, self.has_sent) = (true, false);
    }

    #[inline]
    pub(crate) fn end_iteration(&mut self, ending: Ending) {
        (self.first, self.is_iterating) = (None, false);
        let mut recorder = self.thread.recorder.borrow_mut();
        recorder.at(self.latest).iteration(self.scenario, ending);
    }

    /// Waits until a moment, unless the user is to `leave`. Returns whether it got there.
    pub(crate) async fn rest(&self, until: Instant, leave: impl Fn(&Self) -> bool) -> bool {
        while !leave(self) {
            tokio::select! {
                biased;
                () = sleep_until(until.into()) => return true,
                () = self.thread.retire.notified() => {}
            }
        }
        false
    }

    /// An iteration goes on only if its next request could not be cut off by the rig.
    fn may_send_at(&self, moment: Instant) -> bool {
        let thread = &self.thread;
        thread.give_up_at.get().is_none_or(|at| {
            moment + thread.job.timeout <= at && Instant::now() < thread.leased_until.get()
        })
    }
}

impl Drop for Driver {
    /// A request that is given up on still counts, with the time that it had taken.
    fn drop(&mut self) {
        if let Some((_, start)) = self.sending {
            let (cause, advice) = (Cause::Unfinished.name(), Cause::Unfinished.advice());
            self.record(&Request::ending_now(start, Some(UNFINISHED)), |_| Failure {
                cause: cause.to_owned(),
                summary: format!("{cause}; {advice}"),
                detail: advice.to_owned(),
                ..Failure::default()
            });
            self.end_transaction(Ending::Failed);
        }
        self.end_transaction(Ending::Interrupted);
        self.latest = Instant::now();
        if self.is_iterating {
            self.end_iteration(Ending::Interrupted);
        }
        self.thread.count(self.scenario, -1, self.latest);
    }
}
