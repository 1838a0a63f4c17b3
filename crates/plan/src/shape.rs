//! How many users, or iterations a second, a load asks for at each moment.

use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Invalid;

/// Straight lines between points of seconds and level. It starts at 0 seconds, and holds its last
/// level for ever.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shape(Vec<(f64, f64)>);

impl Shape {
    pub fn flat(level: f64) -> Self {
        Self(vec![(0.0, level)])
    }

    /// Goes on to `level`, evenly over a time.
    pub fn ramp(&mut self, level: f64, over: Duration) {
        self.0.push((self.end() + over.as_secs_f64(), level));
    }

    /// Keeps what lies before `at`, and holds `level` from then on.
    pub fn jump(&mut self, at: f64, level: f64) {
        let before = self.level(at);
        self.0.truncate(self.after(at));
        self.0.extend([(at, before), (at, level)]);
    }

    /// The second from which the shape is flat.
    pub fn end(&self) -> f64 {
        self.0.last().map_or(0.0, |point| point.0)
    }

    /// The seconds at which the shape bends.
    pub fn times(&self) -> impl Iterator<Item = f64> {
        self.0.iter().map(|point| point.0)
    }

    pub fn points(&self) -> usize {
        self.0.len()
    }

    pub fn peak(&self) -> f64 {
        self.0.iter().fold(0.0, |peak, point| point.1.max(peak))
    }

    fn after(&self, at: f64) -> usize {
        self.0.partition_point(|point| point.0 <= at)
    }

    /// The level at a moment, its slope, and until when that holds.
    fn line(&self, at: f64) -> (f64, f64, f64) {
        let next = self.after(at);
        let before = self.0.get(next.wrapping_sub(1));
        let (from, level) = before.copied().unwrap_or_default();
        let Some(&(until, goal)) = self.0.get(next) else {
            return (level, 0.0, f64::INFINITY);
        };
        let slope = (goal - level) / (until - from);
        ((level + slope * (at - from)).max(0.0), slope, until)
    }

    pub fn level(&self, at: f64) -> f64 {
        self.line(at).0
    }

    /// The users of a ramp that adds or ends one only when its line has come to the new number.
    pub fn reached_level(&self, at: f64) -> f64 {
        match self.line(at) {
            (level, slope, _) if slope > 0.0 => (level + 1e-6).floor(),
            (level, ..) => (level - 1e-6).ceil().abs(),
        }
    }

    /// For how many of the seconds before `end` the level rises.
    pub fn rising_time(&self, end: f64) -> f64 {
        let rises = self.0.windows(2).filter(|two| two[1].1 > two[0].1);
        rises.map(|two| two[1].0.min(end) - two[0].0.min(end)).sum()
    }

    /// The user-seconds, or the arrivals, between two moments.
    pub fn area(&self, mut from: f64, to: f64) -> f64 {
        let mut area = 0.0;
        while from < to {
            let (level, slope, until) = self.line(from);
            let length = until.min(to) - from;
            area += (level + slope * length / 2.0) * length;
            from = until;
        }
        area
    }

    /// When the area since `from` comes to `area`, if it ever does.
    pub fn reach(&self, mut from: f64, mut area: f64) -> Option<f64> {
        loop {
            let (level, slope, until) = self.line(from);
            let length = until - from;
            let whole = match until.is_finite() {
                true => (level + slope * length / 2.0) * length,
                false if level > 0.0 => f64::INFINITY,
                false => return None,
            };
            if whole > area {
                // This form of the quadratic's root also holds for a slope of 0.
                let root = (level * level + 2.0 * slope * area).max(0.0).sqrt();
                return Some(from + (2.0 * area / (level + root)).max(0.0));
            }
            (from, area) = (until, area - whole);
        }
    }
}

/// Iterations a second.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "f64")]
pub struct Rate(f64);

impl Rate {
    pub const LEAST: f64 = 0.001;
    pub const MOST: f64 = 1e8;

    pub fn get(self) -> f64 {
        self.0
    }

    fn refusal(given: impl std::fmt::Display) -> Invalid {
        Invalid::new(
            format!("a load cannot have a rate of {given}"),
            "give the iterations a second, as a number from 0.001 to 100000000",
        )
    }
}

impl TryFrom<f64> for Rate {
    type Error = Invalid;

    fn try_from(rate: f64) -> Result<Self, Invalid> {
        match rate {
            Self::LEAST..=Self::MOST => Ok(Self(rate)),
            _ => Err(Self::refusal(rate)),
        }
    }
}

impl FromStr for Rate {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let number = text.trim_end_matches("/s").parse::<f64>();
        Self::try_from(number.map_err(|_| Self::refusal(format!("`{text}`")))?)
    }
}

/// The number of users of a load.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "i64")]
pub struct Users(u32);

impl Users {
    pub const MOST: u32 = 10_000_000;

    pub fn get(self) -> u32 {
        self.0
    }

    fn refusal(given: impl std::fmt::Display) -> Invalid {
        Invalid::new(
            format!("a load cannot have {given} users"),
            "use a whole number from 1 to 10000000",
        )
    }
}

impl TryFrom<i64> for Users {
    type Error = Invalid;

    fn try_from(number: i64) -> Result<Self, Invalid> {
        match u32::try_from(number) {
            Ok(users @ 1..=Self::MOST) => Ok(Self(users)),
            _ => Err(Self::refusal(number)),
        }
    }
}

impl FromStr for Users {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let number = text.parse::<i64>();
        Self::try_from(number.map_err(|_| Self::refusal(format!("`{text}`")))?)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_jump_leaves_the_past_as_it_was() {
        let mut shape = Shape::flat(0.0);
        shape.ramp(100.0, Duration::from_secs(10));
        shape.jump(5.0, 10.0);
        assert_eq!(
            [2.0, 5.0, 60.0].map(|at| shape.level(at)),
            [20.0, 10.0, 10.0]
        );
        assert_eq!(shape.area(0.0, 7.0), 125.0 + 20.0);
    }

    #[test]
    fn a_user_comes_and_goes_when_the_line_has_reached_it() {
        let mut shape = Shape::flat(0.0);
        [2.0, 0.0]
            .into_iter()
            .for_each(|level| shape.ramp(level, Duration::from_secs(4)));
        let users = [1.9, 2.0, 4.0, 5.9, 6.0, 8.0].map(|at| shape.reached_level(at));
        assert_eq!(
            (users, shape.rising_time(7.0)),
            ([0.0, 1.0, 2.0, 2.0, 1.0, 0.0], 4.0)
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn an_area_is_reached_where_it_ends(
            stages in proptest::collection::vec((prop_oneof![Just(0.0), 0.0..1e4], 0..4_u64), 1..6),
            from in 0.0..10.0,
            area in 0.0..1e4,
        ) {
            let mut shape = Shape::flat(0.0);
            stages.iter().for_each(|&(level, over)| shape.ramp(level, Duration::from_secs(over)));
            match shape.reach(from, area) {
                Some(at) => prop_assert!((shape.area(from, at) - area).abs() < 1e-6),
                None => prop_assert!(shape.area(from, 1e6) <= area),
            }
        }
    }
}
