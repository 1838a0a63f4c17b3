//! How far a figure moves from run to run by chance. The seconds of one run are no guide to that:
//! they share its caches, its neighbours and its luck.

use std::collections::BTreeMap;

use testrig_plan::Mark;

use crate::limit::{USUAL_TOLERANCE, scaled, width};
use crate::marks::{Key, key};

pub(crate) const FEWEST_RUNS: usize = 5;
/// The most earlier runs that are looked at.
pub const MOST_RUNS: usize = 20;

/// Student's t at 99.5%, from 2 degrees of freedom on.
const T: [f64; 18] = [
    9.92, 5.84, 4.60, 4.03, 3.71, 3.50, 3.36, 3.25, 3.17, 3.11, 3.05, 3.01, 2.98, 2.95, 2.92, 2.90,
    2.88, 2.86,
];
/// The factor from the median deviation of a normal distribution to five standard ones.
const FAR_OUT: f64 = 5.0 * 1.4826;
/// Values have a trend if their steps give less than this part of the noise that their spread does.
const TREND: f64 = 0.7;

/// The noise of each figure that enough runs have had.
pub(crate) struct Noise(BTreeMap<Key, f64>);

impl Noise {
    /// The marks are those of one plan's runs, the oldest first.
    pub fn of<'a>(marks: impl Iterator<Item = &'a Mark>) -> Self {
        let mut values: BTreeMap<Key, Vec<f64>> = BTreeMap::new();
        marks.for_each(|mark| values.entry(key(mark)).or_default().push(scaled(mark)));
        let known = values.into_iter().filter_map(|(key, values)| {
            let noise = noise(values, width(key.1, USUAL_TOLERANCE))?;
            Some((key, noise))
        });
        Self(known.collect())
    }

    pub fn added_to(&self, marks: &[Mark]) -> Vec<Mark> {
        let with_noise = |mark: &Mark| Mark {
            noise: self.0.get(&key(mark)).copied(),
            ..mark.clone()
        };
        marks.iter().map(with_noise).collect()
    }
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

/// The distance that two more such values exceed once in a hundred times.
///
/// A figure that creeps, or has moved to another plateau, has a wide spread that is no noise and
/// would hide the creeping. The steps from each run to the next then show the noise without it.
fn noise(values: Vec<f64>, harmless: f64) -> Option<f64> {
    if values.len() < FEWEST_RUNS {
        return None;
    }
    let steps = values.windows(2).map(|pair| pair[1] - pair[0]).collect();
    let of_steps = spread(steps, harmless / 2.0);
    let of_values = spread(values, harmless) * std::f64::consts::SQRT_2;
    Some(match of_steps < TREND * of_values {
        true => of_steps,
        false => of_values,
    })
}

/// The standard deviation of at least four values, times Student's t.
///
/// An earlier regression would hide the next one, so the farthest values are left out, one or up to
/// a fifth of all, if they are far out and also more than `harmless` from the median.
fn spread(mut values: Vec<f64>, harmless: f64) -> f64 {
    let middle = median(values.clone());
    let distance = |value: &f64| (value - middle).abs();
    let far = harmless.max(FAR_OUT * median(values.iter().map(distance).collect()));
    values.sort_by(|a, b| distance(a).total_cmp(&distance(b)));
    let near = values.partition_point(|value| distance(value) <= far);
    values.truncate(near.max(values.len() - (values.len() / 5).max(1)));

    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    let squares = values.iter().map(|value| (value - mean).powi(2));
    let variance = squares.sum::<f64>() / (count - 1.0);
    T[(values.len() - 3).min(T.len() - 1)] * variance.sqrt()
}
