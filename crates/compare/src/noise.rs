//! How far a figure moves from run to run by chance. The seconds of one run are no guide to that:
//! they share its caches, its neighbours and its luck.

pub(crate) const FEWEST_RUNS: usize = 5;
/// So many earlier runs are looked at.
pub const MOST_RUNS: usize = 20;

/// Student's t at 99.5%, from 3 degrees of freedom on.
const T: [f64; 17] = [
    5.84, 4.60, 4.03, 3.71, 3.50, 3.36, 3.25, 3.17, 3.11, 3.05, 3.01, 2.98, 2.95, 2.92, 2.90, 2.88,
    2.86,
];
/// From the median deviation of a normal distribution to five standard ones.
const FAR_OUT: f64 = 5.0 * 1.4826;

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

/// The distance that two more such values exceed once in a hundred times.
///
/// An earlier regression would hide the next one, so the farthest values are left out, up to a
/// fifth of all, if they are far out and also more than `harmless` from the median.
pub(crate) fn noise(mut values: Vec<f64>, harmless: f64) -> Option<f64> {
    if values.len() < FEWEST_RUNS {
        return None;
    }
    let middle = median(values.clone());
    let distance = |value: &f64| (value - middle).abs();
    let far = harmless.max(FAR_OUT * median(values.iter().map(distance).collect()));
    values.sort_by(|a, b| distance(a).total_cmp(&distance(b)));
    let near = values.partition_point(|value| distance(value) <= far);
    values.truncate(near.max(values.len() - values.len() / 5));

    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    let variance = values
        .iter()
        .map(|value| (value - mean).powi(2))
        .sum::<f64>()
        / (count - 1.0);
    Some(T[(values.len() - 4).min(T.len() - 1)] * (2.0 * variance).sqrt())
}
