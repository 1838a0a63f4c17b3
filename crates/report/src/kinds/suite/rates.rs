//! How often each test of a repeated suite fails.

use std::collections::BTreeMap;

use serde::Serialize;
use testrig_plan::Attributes;
use testrig_protocol::suite::{Outcome, TestResult};
use testrig_protocol::units;

use crate::table::Column::{Number, Text};
use crate::table::{Table, table};

/// The quantile of the normal distribution for an interval of 95%.
const Z: f64 = 1.959_964;

/// The field names are a promise.
#[derive(Serialize)]
pub(crate) struct FailureRate {
    id: String,
    environment: Attributes,
    /// The runs in which the test passed or failed.
    runs: u32,
    failures: u32,
    /// The rate and the ends of its interval are from 0 to 1.
    rate: f64,
    interval: [f64; 2],
    #[serde(skip)]
    name: String,
}

/// Wilson's score interval, which holds for few runs and for rates near 0 too.
fn interval(failures: u32, runs: u32) -> [f64; 2] {
    let (failures, runs) = (f64::from(failures), f64::from(runs));
    let lower = |count: f64| {
        let spread = Z * (count * (runs - count) / runs + Z * Z / 4.0).sqrt();
        ((count + Z * Z / 2.0 - spread) / (runs + Z * Z)).max(0.0)
    };
    [lower(failures), 1.0 - lower(runs - failures)]
}

/// The highest rate comes first.
pub(crate) fn failure_rates(results: &[TestResult]) -> Vec<FailureRate> {
    let mut tallies = BTreeMap::new();
    for one in results {
        if one.outcome == Outcome::Passed || one.has_ever_failed() {
            let name = one.with_environment(&one.id);
            let (_, runs, failures) = tallies.entry(name).or_insert((one, 0, 0));
            *runs += 1;
            *failures += u32::from(one.has_ever_failed());
        }
    }
    let rates = tallies
        .into_iter()
        .map(|(name, (test, runs, failures))| FailureRate {
            id: test.id.clone(),
            environment: test.environment.clone(),
            runs,
            failures,
            rate: f64::from(failures) / f64::from(runs),
            interval: interval(failures, runs),
            name,
        });
    let mut rates = Vec::from_iter(rates);
    rates.sort_by(|a, b| b.rate.total_cmp(&a.rate));
    rates
}

pub(super) fn list(rates: &[FailureRate]) -> Table {
    let percent = |share: f64| format!("{:.1}%", 100.0 * share);
    let row = |test: &FailureRate| {
        let [low, high] = test.interval.map(percent);
        [
            units::count(test.runs.into()),
            units::count(test.failures.into()),
            percent(test.rate),
            format!("{low} to {high}"),
            test.name.clone(),
        ]
    };
    let columns = [
        Number("runs"),
        Number("failed"),
        Number("rate"),
        Number("95% interval"),
        Text("test"),
    ];
    table(columns, rates.iter().map(row))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The values are from Newcombe's comparison of seven methods, in Statistics in Medicine 17.
    #[test]
    fn intervals_are_the_published_ones() {
        for (failures, runs, expected) in [
            (81, 263, "0.2553 0.3662"),
            (15, 148, "0.0624 0.1605"),
            (0, 20, "0.0000 0.1611"),
            (1, 29, "0.0061 0.1718"),
            (20, 20, "0.8389 1.0000"),
        ] {
            let [low, high] = interval(failures, runs);
            assert_eq!(format!("{low:.4} {high:.4}"), expected);
        }
    }
}
