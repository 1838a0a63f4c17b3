//! When one thread's iterations are due, at a rate. It reads no clock.

use rand::RngExt;
use rand::rngs::SmallRng;
use testrig_plan::Shape;

/// Times are seconds into the run.
pub(crate) struct Pacer {
    /// How much of the rig's rate is this thread's.
    pub part: f64,
    /// How far the schedule has been followed.
    at: f64,
    /// The arrivals' worth of schedule from there to its next one.
    owed: f64,
    /// The source of randomness for Poisson arrivals.
    random: Option<SmallRng>,
    /// How many arrivals the schedule has held, since that was last taken.
    pub offered: f64,
}

impl Pacer {
    /// Threads with evenly spread phases, from 0 to 1, take turns.
    pub fn new(at: f64, phase: f64, random: Option<SmallRng>) -> Self {
        let mut pacer = Self {
            part: 0.0,
            at,
            owed: phase,
            random,
            offered: 0.0,
        };
        if pacer.random.is_some() {
            pacer.draw_gap();
        }
        pacer
    }

    fn draw_gap(&mut self) {
        let exponential = |random: &mut SmallRng| -(1.0 - random.random::<f64>()).ln();
        self.owed = self.random.as_mut().map_or(1.0, exponential);
    }

    pub fn next(&self, shape: &Shape) -> Option<f64> {
        (self.part > 0.0).then(|| shape.reach(self.at, self.owed / self.part))?
    }

    /// Takes the arrival that is `due` next.
    pub fn take(&mut self, due: f64) {
        (self.at, self.offered) = (due, self.offered + self.owed);
        self.draw_gap();
    }

    /// Follows the schedule up to a moment, and returns how many arrivals it passes over.
    pub fn pass(&mut self, shape: &Shape, to: f64) -> u64 {
        let area = self.part * shape.area(self.at, to);
        let passed = (area - self.owed).ceil().max(0.0);
        (self.at, self.offered) = (self.at.max(to), self.offered + area);
        self.owed += passed - area;
        passed as u64
    }

    /// The schedule up to a moment is not this thread's.
    pub fn leap(&mut self, to: f64) {
        self.at = self.at.max(to);
    }
}

/// Chooses by weight, as evenly as can be.
pub(crate) struct WeightedRoundRobin {
    weights: Vec<u64>,
    credits: Vec<i64>,
}

impl WeightedRoundRobin {
    pub fn new(weights: Vec<u64>) -> Self {
        let credits = vec![0; weights.len()];
        Self { weights, credits }
    }

    pub fn turn(&mut self) -> usize {
        (self.credits.iter_mut().zip(&self.weights))
            .for_each(|(credit, &weight)| *credit += weight as i64);
        let richest = (0..self.credits.len())
            .min_by_key(|&index| -self.credits[index])
            .unwrap_or(0);
        self.credits[richest] -= self.weights.iter().sum::<u64>() as i64;
        richest
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use rand::SeedableRng;

    use super::*;

    fn arrivals(shape: &Shape, part: f64, mut pacer: Pacer, end: f64) -> Vec<f64> {
        pacer.part = part;
        let take = || {
            pacer
                .next(shape)
                .filter(|&due| due < end)
                .inspect(|&due| pacer.take(due))
        };
        std::iter::from_fn(take).collect()
    }

    #[test]
    fn threads_take_turns_and_together_make_the_whole_rate() {
        let shape = Shape::flat(100.0);
        let each = [0.5, 1.5, 2.5]
            .map(|turn| arrivals(&shape, 1.0 / 3.0, Pacer::new(0.0, turn / 3.0, None), 10.0));
        let mut all = each.concat();
        all.sort_by(f64::total_cmp);
        assert_eq!(all.len(), 1000);
        assert!(
            all.windows(2)
                .all(|pair| (pair[1] - pair[0] - 0.01).abs() < 1e-9)
        );
    }

    #[test]
    fn a_ramp_has_a_quarter_of_its_arrivals_in_its_first_half() {
        let mut shape = Shape::flat(0.0);
        shape.ramp(200.0, Duration::from_secs(10));
        let until = |end| arrivals(&shape, 1.0, Pacer::new(0.0, 0.5, None), end).len();
        assert_eq!([until(5.0), until(10.0)], [250, 1000]);
    }

    #[test]
    fn poisson_gaps_have_the_mean_of_the_rate_and_vary_as_much() {
        let pacer = Pacer::new(0.0, 0.5, Some(SmallRng::seed_from_u64(1)));
        let all = arrivals(&Shape::flat(1000.0), 1.0, pacer, 100.0);
        let squares = all
            .windows(2)
            .map(|pair| (1e3 * (pair[1] - pair[0]) - 1.0).powi(2));
        assert!((99_000..101_000).contains(&all.len()));
        assert!((squares.sum::<f64>() / all.len() as f64 - 1.0).abs() < 0.05);
    }

    #[test]
    fn arrivals_that_are_passed_over_are_counted_and_the_rest_keep_their_times() {
        let (shape, mut pacer) = (Shape::flat(10.0), Pacer::new(0.0, 0.5, None));
        pacer.part = 1.0;
        assert_eq!([0.01, 2.0].map(|to| pacer.pass(&shape, to)), [0, 20]);
        assert!((pacer.next(&shape).unwrap() - 2.05).abs() < 1e-9);
    }

    #[test]
    fn turns_follow_the_weights_from_the_start() {
        let mut round_robin = WeightedRoundRobin::new(vec![3, 1]);
        assert_eq!(
            [(); 8].map(|()| round_robin.turn()),
            [0, 0, 1, 0, 0, 0, 1, 0]
        );
    }
}
