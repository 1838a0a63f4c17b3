//! One user: send, record, think, and again. This is the hot path.

use std::rc::Rc;
use std::time::{Duration, Instant};

use testrig_http::{Client, Exchange};
use testrig_protocol::tally::{Cause, Outcome};
use tokio::time::sleep_until;

use crate::crew::Crew;
use crate::nap;

/// Users who think begin within this time, so that they do not march in step.
const LONGEST_STAGGER: Duration = Duration::from_secs(1);
/// A user who could not even connect waits this long, or a dead target would be hammered.
const AFTER_NO_CONNECTION: Duration = Duration::from_millis(10);

pub(crate) struct User {
    crew: Rc<Crew>,
    /// When its request in flight began.
    sending_since: Option<Instant>,
}

impl User {
    pub fn join(crew: Rc<Crew>) -> Self {
        crew.active.set(crew.active.get() + 1);
        let sending_since = None;
        Self {
            crew,
            sending_since,
        }
    }

    pub async fn work(mut self) {
        let (crew, mut client) = (self.crew.clone(), Client::default());
        let job = &*crew.job;
        if !job.think.is_none() {
            let half = job.duration.map_or(Duration::MAX, |duration| duration / 2);
            let stagger = LONGEST_STAGGER.min(half).min(*job.think.range().end());
            self.rest(Instant::now() + stagger.mul_f64(rand::random()))
                .await;
        }
        while !crew.has_surplus() {
            let start = Instant::now();
            if start >= crew.open_until.get() || !job.take_iteration() {
                crew.resume.notified().await;
                continue;
            }
            self.sending_since = Some(start);
            nap::request_began();
            let exchange = client
                .send(&job.endpoint, &job.request, start + job.timeout)
                .await;
            self.sending_since = None;
            let end = Instant::now();
            nap::request_ended(end - start);
            crew.record(exchange, start, end);
            if !job.think.is_none() {
                self.rest(end + rand::random_range(job.think.range())).await;
            } else if exchange.bytes_sent == 0 {
                self.rest(end + AFTER_NO_CONNECTION).await;
            }
        }
    }

    /// Waits until a moment, or until the crew has too many users.
    async fn rest(&self, until: Instant) {
        while !self.crew.has_surplus() {
            tokio::select! {
                biased;
                () = sleep_until(until.into()) => return,
                () = self.crew.retire.notified() => {}
            }
        }
    }
}

impl Drop for User {
    /// A request that is given up on still counts, with the time that it had taken.
    fn drop(&mut self) {
        let now = Instant::now();
        if let Some(start) = self.sending_since {
            let exchange = Exchange {
                outcome: Outcome::Error(Cause::Unfinished),
                bytes_sent: 0,
                bytes_received: 0,
                retried: false,
            };
            self.crew.record(exchange, start, now);
        }
        self.crew.account(now);
        self.crew.active.set(self.crew.active.get() - 1);
    }
}
