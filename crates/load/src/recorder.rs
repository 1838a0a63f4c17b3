//! One thread's measurements, sorted into the seconds of the run.

use std::mem::take;
use std::time::{Duration, Instant};

use testrig_http::Exchange;
use testrig_protocol::tally::{Seconds, Tally};

const SECOND: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(crate) struct Recorder {
    origin: Instant,
    /// The second that requests are ending in, kept out of the map for speed.
    second: u32,
    second_ends: Instant,
    tally: Tally,
    earlier: Seconds,
    last_request: Instant,
}

impl Recorder {
    pub fn new(origin: Instant) -> Self {
        Self {
            origin,
            second: 0,
            second_ends: origin + SECOND,
            tally: Tally::default(),
            earlier: Seconds::default(),
            last_request: origin,
        }
    }

    /// Returns the tally that it went into.
    #[inline]
    pub fn record(&mut self, exchange: Exchange, start: Instant, end: Instant) -> &mut Tally {
        if end >= self.second_ends {
            self.shelve();
            (self.second, self.second_ends) = self.second_of(end);
        }
        self.tally.record(exchange.outcome, end - start);
        self.tally.bytes_sent += exchange.bytes_sent;
        self.tally.bytes_received += exchange.bytes_received;
        self.tally.retried += u64::from(exchange.retried);
        self.last_request = end;
        &mut self.tally
    }

    /// Notes that `users` were at work between two moments.
    pub fn credit(&mut self, users: u32, mut from: Instant, to: Instant) {
        while users > 0 && from < to {
            let (second, ends) = self.second_of(from);
            let until = ends.min(to);
            self.earlier.0.entry(second).or_default().user_time += (until - from) * users;
            from = until;
        }
    }

    /// All that has been measured since the last call.
    pub fn take(&mut self) -> Seconds {
        self.shelve();
        take(&mut self.earlier)
    }

    pub fn last_request(&self) -> Duration {
        self.last_request - self.origin
    }

    /// The number of the second that holds `moment`, and its end.
    fn second_of(&self, moment: Instant) -> (u32, Instant) {
        let second = (moment - self.origin).as_secs() as u32;
        (second, self.origin + SECOND * (second + 1))
    }

    #[cold]
    fn shelve(&mut self) {
        if self.tally.requests() > 0 {
            self.earlier.add(self.second, take(&mut self.tally));
        }
    }
}

#[cfg(test)]
mod tests {
    use testrig_protocol::tally::Outcome;

    use super::*;

    #[test]
    fn a_request_counts_in_the_second_it_ended_and_user_time_is_split() {
        let origin = Instant::now();
        let at = |millis| origin + Duration::from_millis(millis);
        let exchange = Exchange {
            outcome: Outcome::Accepted(200),
            bytes_sent: 1,
            bytes_received: 1,
            retried: false,
        };
        let mut recorder = Recorder::new(origin);
        recorder.record(exchange, at(0), at(999));
        recorder.record(exchange, at(999), at(2000));
        recorder.credit(2, at(500), at(2250));
        let seconds = recorder.take().0.into_iter();
        let seen: Vec<_> = seconds
            .map(|(n, t)| (n, t.requests(), t.user_time.as_millis()))
            .collect();
        assert_eq!(seen, [(0, 1, 1000), (1, 0, 2000), (2, 1, 500)]);
        assert_eq!(recorder.take(), Seconds::default());
    }
}
