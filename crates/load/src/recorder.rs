//! One thread's measurements, sorted into the seconds of the run.

use std::mem::take;
use std::time::{Duration, Instant};

use testrig_http::Exchange;
use testrig_protocol::measures::{Iterations, Measures, Readings};
use testrig_protocol::tally::Tally;

use crate::window::Window;

const SECOND: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(crate) struct Recorder {
    origin: Instant,
    window: Window,
    /// The present second is kept out of the map for speed, and its steps and scenarios out of it.
    second: u32,
    second_ends: Instant,
    present: Measures,
    steps: Vec<Option<Box<Tally>>>,
    scenarios: Vec<Iterations>,
    earlier: Readings,
    last_request: Instant,
}

impl Recorder {
    pub fn new(origin: Instant, window: Window, scenarios: usize, steps: usize) -> Self {
        Self {
            origin,
            window,
            second: 0,
            second_ends: origin + SECOND,
            present: Measures::default(),
            steps: vec![None; steps],
            scenarios: vec![Iterations::default(); scenarios],
            earlier: Readings::new(),
            last_request: origin,
        }
    }

    /// The measures of the second that it is `now`.
    #[inline]
    pub fn at(&mut self, now: Instant) -> &mut Measures {
        if now >= self.second_ends {
            self.shelve();
            (self.second, self.second_ends) = self.second_of(now);
        }
        &mut self.present
    }

    #[inline]
    pub fn iterations(&mut self, scenario: usize, now: Instant) -> &mut Iterations {
        self.at(now);
        &mut self.scenarios[scenario]
    }

    /// Returns the tally that it went into.
    #[inline]
    pub fn record(&mut self, step: usize, exchange: &Exchange) -> &mut Tally {
        self.at(exchange.end);
        self.last_request = exchange.end;
        let tally = self.steps[step].get_or_insert_default();
        tally.record(
            exchange.outcome,
            exchange.kind,
            exchange.end - exchange.start.planned,
        );
        if let Some(part) = self.window.part_outside(step, exchange) {
            tally.outside += part;
        }
        tally.phases.add(&exchange.phases);
        tally.bytes_sent += exchange.bytes_sent;
        tally.bytes_received += exchange.bytes_received;
        tally.retried += u64::from(exchange.retried);
        tally
    }

    /// Notes a step whose `if` did not hold.
    pub fn skip(&mut self, step: usize, now: Instant) {
        self.at(now);
        self.steps[step].get_or_insert_default().skipped += 1;
    }

    /// Notes that `users` were at work between two moments.
    pub fn credit(&mut self, users: u32, mut from: Instant, to: Instant) {
        while users > 0 && from < to {
            let (second, ends) = self.second_of(from);
            let measures = match second == self.second {
                true => &mut self.present,
                false => self.earlier.entry(second).or_default(),
            };
            measures.user_time += (ends.min(to) - from) * users;
            from = ends;
        }
    }

    /// All that has been measured since the last call.
    pub fn take(&mut self) -> Readings {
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
        let mut measures = take(&mut self.present);
        let steps = (0..).zip(&mut self.steps);
        measures.steps = steps
            .filter_map(|(step, tally)| Some((step, *tally.take()?)))
            .collect();
        let scenarios = (0..).zip(self.scenarios.iter_mut().map(take));
        measures.scenarios = scenarios
            .filter(|(_, iterations)| iterations.due() > 0)
            .collect();
        if measures != Measures::default() {
            add(&mut self.earlier, self.second, measures);
        }
    }
}

pub(crate) fn add(readings: &mut Readings, second: u32, measures: Measures) {
    readings
        .entry(second)
        .and_modify(|known| known.merge(&measures))
        .or_insert(measures);
}

#[cfg(test)]
mod tests {
    use testrig_http::Start;
    use testrig_protocol::tally::Outcome;

    use super::*;

    #[test]
    fn a_request_counts_in_the_second_it_ended_and_user_time_is_split() {
        let origin = Instant::now();
        let at = |millis| origin + Duration::from_millis(millis);
        let ended = |millis| Exchange {
            end: at(millis),
            ..Exchange::bare(
                Outcome::Accepted(200),
                Start {
                    planned: origin,
                    actual: origin,
                },
            )
        };
        let mut recorder = Recorder::new(origin, Window::Unbounded, 1, 2);
        recorder.record(0, &ended(999));
        recorder.record(1, &ended(2000));
        recorder.credit(2, at(500), at(2250));
        let seconds = recorder.take().into_iter();
        let seen: Vec<_> = seconds
            .map(|(n, all)| {
                (
                    n,
                    all.steps.values().map(Tally::requests).sum::<u64>(),
                    all.user_time.as_millis(),
                )
            })
            .collect();
        assert_eq!(seen, [(0, 1, 1000), (1, 0, 2000), (2, 1, 500)]);
        assert_eq!(recorder.take(), Readings::new());
    }
}
