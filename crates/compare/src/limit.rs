//! How far one figure of a load must move for the change to count.

use testrig_plan::{Mark, Measure, Tolerance};
use testrig_protocol::comparison::Drift;

/// The usual tolerance, in percent. Once the noise is known, half of it is the least change that counts.
pub(crate) const USUAL_TOLERANCE: f64 = 10.0;
/// Fewer more failures than this may be one dropped connection.
const FEWEST_FAILURES: f64 = 3.0;

/// What is particular to a measure.
struct Rule {
    /// Times the tolerance. A tail is less steady than a median.
    slack: f64,
    /// The fewest requests to judge by. A percentile needs enough to have ten requests beyond it.
    fewest_requests: u64,
    /// A smaller difference, in its own unit, is within the jitter of a scheduler.
    least: f64,
}

fn rule(measure: Measure) -> Rule {
    let (slack, fewest_requests, least) = match measure {
        Measure::P50 => (1.0, 20, 0.05),
        Measure::P95 => (2.5, 200, 0.5),
        Measure::P99 => (5.0, 1000, 1.0),
        Measure::Rate => (1.0, 20, 0.0),
        _ => (1.0, 0, 0.0),
    };
    Rule {
        slack,
        fewest_requests,
        least,
    }
}

/// The factor and the milliseconds that make a change huge, where requests are too few for the rule.
fn huge_change(measure: Measure, requests: u64) -> Option<(f64, f64)> {
    match (measure, requests) {
        (Measure::P50, 5..) => Some((3.0, 50.0)),
        (Measure::P50, 1..) => Some((5.0, 100.0)),
        // Three requests lie beyond the percentile, and one pause of a machine can hold up that many.
        (Measure::P95, 60..) | (Measure::P99, 300..) => Some((10.0, 1000.0)),
        _ => None,
    }
}

pub(crate) fn has_enough_requests(mark: &Mark) -> bool {
    mark.requests >= rule(mark.measure).fewest_requests
}

/// A share moves by points, and all else by ratios.
pub(crate) fn scaled(mark: &Mark) -> f64 {
    match mark.measure {
        Measure::Failed => mark.value,
        _ => mark.value.max(1e-6).ln(),
    }
}

/// A tolerance on the scale on which figures are compared.
pub(crate) fn width(measure: Measure, percent: f64) -> f64 {
    match measure {
        Measure::Failed => percent / 10.0,
        _ => (percent * rule(measure).slack / 100.0).ln_1p(),
    }
}

/// How much worse `new` is, on that scale.
pub(crate) fn harm(old: &Mark, new: &Mark) -> f64 {
    match old.measure {
        Measure::Rate | Measure::Capacity => scaled(old) - scaled(new),
        _ => scaled(new) - scaled(old),
    }
}

/// The tolerance in percent, or the usual one.
pub(crate) fn or_usual(tolerance: Option<Tolerance>) -> f64 {
    tolerance.map_or(USUAL_TOLERANCE, |stated| stated.0)
}

/// What a figure's change comes to.
pub(crate) struct Assessment {
    pub finding: Drift,
    /// The change that it takes to count, on the scale of [`harm`].
    pub limit: f64,
    /// Why the change cannot be judged.
    pub reason: Option<&'static str>,
}

impl Assessment {
    /// The limit in percent or, for a share, in points.
    pub fn shown_limit(&self, measure: Measure) -> f64 {
        let limit = match measure {
            Measure::Failed => self.limit,
            _ => 100.0 * self.limit.exp_m1(),
        };
        (limit * 10.0).round() / 10.0
    }
}

/// The percentile of a few requests can jump between a fast kind and a slow kind, such as the hits
/// and misses of a cache. That is no change, so the requests of the two runs must lie apart.
fn lie_apart(a: &Mark, b: &Mark) -> bool {
    let (fast, slow) = if a.value < b.value { (a, b) } else { (b, a) };
    let (Some((_, slowest_of_fast)), Some((fastest_of_slow, _))) = (fast.range, slow.range) else {
        return true;
    };
    slow.value > 2.0 * slowest_of_fast || fastest_of_slow > slowest_of_fast.min(10.0 * fast.value)
}

pub(crate) fn assess(old: &Mark, new: &Mark, tolerance: Option<Tolerance>) -> Assessment {
    let (measure, harm) = (old.measure, harm(old, new));
    let (rule, matters) = (rule(measure), width(measure, or_usual(tolerance)));
    let requests = match measure {
        // If only one run has few requests, that is itself the change of the rate.
        Measure::Rate => old.requests.max(new.requests),
        _ => old.requests.min(new.requests),
    };
    let floor = tolerance.map_or(USUAL_TOLERANCE / 2.0, |stated| stated.0);
    let limit = (old.noise).map_or(matters, |noise| noise.max(width(measure, floor)));
    let by = |difference: f64| (difference / old.value.min(new.value).max(1e-6)).ln_1p();
    // From none of two requests to both counts, though it is fewer failures than are usually needed.
    let failures = FEWEST_FAILURES.min(requests.max(2) as f64);
    let mut limit = limit.max(match measure {
        Measure::Failed => 100.0 * (failures - 0.5) / requests.max(1) as f64,
        _ => by(rule.least),
    });
    let is_few = requests < rule.fewest_requests;
    let huge = huge_change(measure, requests).filter(|_| is_few);
    if let Some((factor, milliseconds)) = huge {
        limit = limit.max(factor.ln()).max(by(milliseconds));
    }
    let counts = harm.abs() > limit && (!is_few || huge.is_some() && lie_apart(old, new));
    let is_noisy =
        old.noise > Some(2.0 * matters) || old.noise > Some(harm.abs()) && harm.abs() > matters;
    let (finding, reason) = match counts {
        true if harm > 0.0 => (Drift::Worse, None),
        true => (Drift::Better, None),
        false if is_few => (Drift::Unclear, Some("too few requests")),
        false if is_noisy => (Drift::Unclear, Some("earlier runs vary too much")),
        false => (Drift::Same, None),
    };
    Assessment {
        finding,
        limit,
        reason,
    }
}

/// An anchor is one run that stays for long. Its limit is never below the whole tolerance, so that
/// its luck does not count against every later run.
pub(crate) fn assess_drift(anchor: &Mark, new: &Mark, tolerance: Option<Tolerance>) -> Assessment {
    assess(anchor, new, Some(Tolerance(or_usual(tolerance))))
}
