//! One user at work: it waits its turn, goes through its scenario and records it. This is the hot path.

use std::mem::take;
use std::rc::Rc;
use std::time::{Duration, Instant};

use testrig_http::{Action, Driver, Ending, Exchange, Record, Start};
use testrig_protocol::tally::{Cause, Outcome};
use tokio::time::sleep_until;

use crate::crew::Crew;
use crate::journey::Traveller;
use crate::nap;

/// Users who think begin within this time, so that they do not march in step.
const LONGEST_STAGGER: Duration = Duration::from_secs(1);
/// An iteration that sent nothing is followed by this pause, or a dead target would be hammered.
const AFTER_NOTHING: Duration = Duration::from_millis(10);
/// Once a load is ending, an iteration that has been due for this long no longer starts.
const LAST_CALL: Duration = Duration::from_millis(1500);

pub(crate) struct User {
    crew: Rc<Crew>,
    scenario: usize,
    /// The step of its request in flight, and when that began.
    sending: Option<(usize, Start)>,
    /// When the first request of its iteration is to go and does go, until it has.
    first: Option<Start>,
    /// It is in the middle of an iteration.
    is_travelling: bool,
    /// Its latest request reached the server.
    has_sent: bool,
    /// When that ended.
    latest: Instant,
}

impl User {
    pub fn join(crew: Rc<Crew>, scenario: usize, now: Instant) -> Self {
        crew.count(scenario, 1, now);
        Self {
            crew,
            scenario,
            sending: None,
            first: None,
            is_travelling: false,
            has_sent: false,
            latest: now,
        }
    }

    /// Repeats its scenario until the crew has too many users.
    pub async fn work(mut self) {
        let (crew, scenario) = (self.crew.clone(), self.scenario);
        let Some(mut traveller) = Box::pin(self.enrol()).await else {
            return;
        };
        let own = &crew.job.journeys.load.scenarios[scenario];
        let pace = own.pace.map_or(Duration::ZERO, |pace| pace.get());
        let thinks = own.steps.iter().map(|step| step.think).chain([own.think]);
        let think = thinks
            .map(|think| *think.range().end())
            .max()
            .unwrap_or_default();
        let half = crew
            .end
            .map_or(Duration::MAX, |end| (end - crew.origin) / 2);
        // Users with a pace would keep whatever step they began in, so they spread over all of it.
        let stagger = think.min(LONGEST_STAGGER).max(pace).min(half);
        let mut rest_until =
            (!stagger.is_zero()).then(|| Instant::now() + stagger.mul_f64(rand::random()));
        loop {
            if let Some(until) = rest_until {
                Box::pin(self.rest(until, |user| user.crew.has_surplus(scenario))).await;
            }
            let Some((now, row)) = self.await_turn().await else {
                return;
            };
            self.iterate(
                &mut traveller,
                Start {
                    planned: now,
                    actual: now,
                },
                row,
            )
            .await;
            let least = if self.has_sent {
                Duration::ZERO
            } else {
                AFTER_NOTHING
            };
            let think = take(&mut traveller.session.thinking).max(least);
            rest_until = (!think.is_zero() || !pace.is_zero())
                .then(|| (self.latest + think).max(now + pace));
        }
    }

    /// Does one iteration that is due at a rate, and returns its traveller for another.
    pub async fn serve(
        &mut self,
        traveller: Option<Traveller>,
        planned: Instant,
    ) -> Option<Traveller> {
        self.first = Some(Start {
            planned,
            actual: planned,
        });
        let mut traveller = match traveller {
            Some(traveller) => Some(traveller),
            None => Box::pin(self.enrol()).await,
        };
        let turn = if traveller.is_some() {
            self.await_turn().await
        } else {
            None
        };
        match (&mut traveller, turn) {
            (Some(traveller), Some((now, row))) => {
                self.crew
                    .recorder
                    .borrow_mut()
                    .at(now)
                    .strain
                    .lateness
                    .record(now - planned);
                traveller.session.change_hands();
                self.iterate(
                    traveller,
                    Start {
                        planned,
                        actual: now,
                    },
                    row,
                )
                .await;
                traveller.session.thinking = Duration::ZERO;
            }
            // It waited in vain for the hub, so the load lacks it.
            _ => self.crew.recorder.borrow_mut().at(Instant::now()).offered -= 1.0,
        }
        traveller
    }

    /// Whether it is not to begin an iteration. One that came due before the end still begins.
    #[inline]
    fn is_dismissed(&self) -> bool {
        let crew = &self.crew;
        match self.first {
            None => crew.has_surplus(self.scenario),
            Some(due) => {
                let is_stale = crew.give_up_at.get().is_some() && due.planned.elapsed() > LAST_CALL;
                is_stale || !crew.job.has_iterations()
            }
        }
    }

    /// Waits for an id and, if its scenario takes one for each user, a row.
    async fn enrol(&self) -> Option<Traveller> {
        let job = &self.crew.job;
        while !self.is_dismissed() {
            match job.take_user(self.scenario) {
                Some((id, row)) => {
                    return Some(Traveller::new(&job.journeys, self.scenario, id, row));
                }
                None => self.crew.resume.notified().await,
            }
        }
        None
    }

    /// Waits for a lease, for an iteration and for its row. Returns the time, and that row.
    async fn await_turn(&self) -> Option<(Instant, u64)> {
        let crew = &self.crew;
        while !self.is_dismissed() {
            let now = Instant::now();
            let is_open =
                now < crew.leased_until.get() && (self.first.is_some() || !crew.is_over(now));
            match is_open.then(|| crew.job.take_iteration(self.scenario)) {
                Some(Some(row)) => return Some((now, row)),
                _ => Box::pin(crew.resume.notified()).await,
            }
        }
        None
    }

    async fn iterate(&mut self, traveller: &mut Traveller, start: Start, row: u64) {
        let crew = self.crew.clone();
        (self.first, self.latest) = (Some(start), start.actual);
        (self.is_travelling, self.has_sent) = (true, false);
        let ending = traveller.iterate(&crew.job.journeys, row, self).await;
        (self.first, self.is_travelling) = (None, false);
        let mut recorder = crew.recorder.borrow_mut();
        let iterations = recorder.iterations(self.scenario, self.latest);
        *match ending {
            Ending::Passed => &mut iterations.passed,
            Ending::Failed => &mut iterations.failed,
            Ending::Interrupted => &mut iterations.interrupted,
        } += 1;
    }

    /// Waits until a moment, unless it is to `leave`. Returns whether it got there.
    async fn rest(&self, until: Instant, leave: impl Fn(&Self) -> bool) -> bool {
        while !leave(self) {
            tokio::select! {
                biased;
                () = sleep_until(until.into()) => return true,
                () = self.crew.retire.notified() => {}
            }
        }
        false
    }

    /// An iteration goes on only if its next request could not be cut off by the rig.
    fn may_send_at(&self, moment: Instant) -> bool {
        let give_up_at = self.crew.give_up_at.get();
        give_up_at.is_none_or(|at| {
            moment + self.crew.job.timeout <= at && Instant::now() < self.crew.leased_until.get()
        })
    }
}

impl Driver for User {
    async fn admit(&mut self, step: usize) -> Option<Start> {
        let start = match self.first.take() {
            Some(start) => start,
            None => loop {
                let now = Instant::now();
                if self.crew.is_over(now) || !self.may_send_at(now) {
                    return None;
                }
                if now < self.crew.leased_until.get() {
                    break Start {
                        planned: now,
                        actual: now,
                    };
                }
                Box::pin(self.crew.resume.notified()).await;
            },
        };
        self.sending = Some((step, start));
        nap::request_began();
        Some(start)
    }

    #[inline]
    fn record(&mut self, record: Record<'_>) {
        let Some((step, start)) = self.sending.take() else {
            return;
        };
        let Exchange {
            end,
            bytes_sent,
            outcome,
            ..
        } = record.exchange;
        (self.latest, self.has_sent) = (end, bytes_sent > 0 || outcome == Outcome::Done);
        nap::request_ended(end - start.actual);
        self.crew.record(step, record);
    }

    fn skip(&mut self, action: &Action) {
        self.crew
            .recorder
            .borrow_mut()
            .skip(action.number, self.latest);
    }

    /// A user that is not wanted leaves where it would think, unless iterations are counted.
    async fn pause(&mut self, time: Duration) -> bool {
        let until = self.latest + time;
        let leave = |user: &Self| {
            let (crew, is_counted) = (&user.crew, user.crew.job.counts_iterations());
            let is_spare = !is_counted
                && crew.job.journeys.load.arrivals.is_none()
                && crew.has_surplus(user.scenario);
            is_spare || crew.is_over(Instant::now()) || !user.may_send_at(until)
        };
        self.rest(until, leave).await
    }
}

impl Drop for User {
    /// A request that is given up on still counts, with the time that it had taken.
    fn drop(&mut self) {
        if let Some((_, start)) = self.sending {
            let exchange = Exchange::bare(Outcome::Error(Cause::Unfinished), start);
            self.record(Record::of_texts(
                exchange,
                String::new(),
                Default::default(),
            ));
        }
        let now = Instant::now();
        if self.is_travelling {
            self.crew
                .recorder
                .borrow_mut()
                .iterations(self.scenario, now)
                .interrupted += 1;
        }
        self.crew.count(self.scenario, -1, now);
    }
}
