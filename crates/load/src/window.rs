//! The time that is measured, and how much of a request lies outside it. That part is in no rate.

use std::time::{Duration, Instant};

use testrig_plan::{Load, Scenario};

use crate::request::Request;

/// A request that takes this much longer than those at the start has stood in a growing queue.
const SLOWER: f64 = 1.25;

#[derive(Debug)]
pub(crate) enum Window {
    /// A search counts its trials by whole seconds.
    Unbounded,
    /// Users send back to back, so the part of a request that lies within counts.
    OfUsers { from: Instant, to: Instant },
    /// At a rate, as many requests are under way at the end as at the end of a warm-up. Without one,
    /// a request that ends late still counts if the target has kept up.
    OfRate {
        to: Instant,
        early_until: Option<Instant>,
        first_step: usize,
        /// The longest that an early request took, for each step of the scenario.
        usual: Vec<Duration>,
    },
}

impl Window {
    pub fn new(load: &Load, scenario: &Scenario, origin: Instant) -> Self {
        let schedule = &load.schedules[scenario.schedule];
        let (start, from) = (origin + schedule.start_after, origin + load.warmup_time());
        let length = (schedule.extent.duration()).unwrap_or(Duration::from_secs(u32::MAX.into()));
        let to = start + length;
        match schedule.arrivals {
            _ if load.finds_capacity => Self::Unbounded,
            None => Self::OfUsers { from, to },
            Some(_) => Self::OfRate {
                to,
                early_until: (from <= start).then(|| start + length / 10),
                first_step: scenario.first_step,
                usual: vec![Duration::ZERO; scenario.step_numbers().len()],
            },
        }
    }

    /// The part of a request that lies outside the window, from 0 to 1.
    #[inline]
    pub fn part_outside(&mut self, step: usize, request: &Request) -> Option<f64> {
        let (start, end) = (request.start.actual, request.end);
        match self {
            Self::Unbounded => None,
            Self::OfUsers { from, to } if start >= *from && end <= *to => None,
            Self::OfUsers { from, to } => {
                let within = end.min(*to) - start.max(*from);
                Some(1.0 - within.div_duration_f64((end - start).max(Duration::from_nanos(1))))
            }
            Self::OfRate {
                to,
                early_until,
                first_step,
                usual,
            } => {
                let usual = &mut usual[step - *first_step];
                if end > *to {
                    let is_behind = end - start > usual.mul_f64(SLOWER);
                    return (request.failure.is_some() || is_behind).then_some(1.0);
                }
                if early_until.is_some_and(|until| start < until || usual.is_zero()) {
                    *usual = (end - start).max(*usual);
                }
                None
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Start;

    /// Of requests that start and end at these milliseconds, in a window of one second.
    fn outside(
        window: impl Fn(Instant, Instant) -> Window,
        requests: &[[u64; 2]],
    ) -> Vec<Option<f64>> {
        let origin = Instant::now();
        let mut window = window(origin, origin + Duration::from_secs(1));
        let part = |times: &[u64; 2]| {
            let [planned, end] = times.map(|millis| origin + Duration::from_millis(millis));
            let request = Request::ending_now(Start::at(planned), None);
            window.part_outside(0, &Request { end, ..request })
        };
        requests.iter().map(part).collect()
    }

    #[test]
    fn a_users_last_request_counts_as_far_as_it_was_made_in_time() {
        assert_eq!(
            outside(
                |from, to| Window::OfUsers { from, to },
                &[[0, 700], [700, 1100]]
            ),
            [None, Some(0.25)]
        );
    }

    #[test]
    fn at_a_rate_a_late_request_counts_unless_the_target_has_fallen_behind() {
        let window = |from, to| Window::OfRate {
            to,
            early_until: Some(from + (to - from) / 10),
            first_step: 0,
            usual: vec![Duration::ZERO],
        };
        assert_eq!(
            outside(window, &[[0, 400], [300, 990], [900, 1310], [950, 1700]]),
            [None, None, None, Some(1.0)]
        );
    }
}
