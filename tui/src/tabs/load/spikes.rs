//! Finding the stretches of a load in which latency stands out.

use std::ops::Range;

use testrig_metrics::timeline::Span;

const MOST_SPIKES: usize = 10;
/// A peak is a spike from this many times the calm level on.
const LEAST_FACTOR: f64 = 2.0;
/// A spike goes on through a calm gap of so many samples, and the next one is further away.
const LONGEST_GAP: usize = 2;

/// The seconds of each spike, from its onset to its end, the highest first. A peak that hardly
/// stands out has only its own seconds.
pub(super) fn spikes(samples: &[(Span, f64)]) -> Vec<Range<u32>> {
    if samples.is_empty() {
        return Vec::new();
    }
    // A run may have been slow for most of its time, so the calm level is far below the median.
    let mut heights = Vec::from_iter(samples.iter().map(|sample| sample.1));
    let (_, &mut calm, _) =
        heights.select_nth_unstable_by(samples.len() * 19 / 20, |a, b| b.total_cmp(a));
    let (mut spikes, mut is_taken) = (Vec::new(), vec![false; samples.len()]);
    while spikes.len() < MOST_SPIKES
        && let Some(peak) = highest(samples, &is_taken)
    {
        let height = samples[peak].1;
        let floor = (height * calm).sqrt().max(height / 4.0);
        let is_high =
            |&at: &usize| height >= calm * LEAST_FACTOR && !is_taken[at] && samples[at].1 >= floor;
        let (mut first, mut last) = (peak, peak);
        while let Some(at) = (first.saturating_sub(LONGEST_GAP + 1)..first).find(is_high) {
            first = at;
        }
        while let Some(at) = (last + 1..samples.len())
            .take(LONGEST_GAP + 1)
            .rfind(is_high)
        {
            last = at;
        }
        is_taken[first.saturating_sub(LONGEST_GAP)..samples.len().min(last + LONGEST_GAP + 1)]
            .fill(true);
        spikes.push(samples[first].0.second..samples[last].0.end());
    }
    spikes
}

/// The first of the highest samples that are not taken.
fn highest(samples: &[(Span, f64)], is_taken: &[bool]) -> Option<usize> {
    let (mut peak, mut height) = (None, f64::NEG_INFINITY);
    for at in 0..samples.len() {
        if samples[at].1 > height && !is_taken[at] {
            (peak, height) = (Some(at), samples[at].1);
        }
    }
    peak
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(p99: impl Fn(u32) -> f64) -> Vec<Range<u32>> {
        spikes(&Vec::from_iter(
            (0..70).map(|at| (Span::of(at), p99(at) + f64::from(at % 3))),
        ))
    }

    #[test]
    fn a_spike_lasts_from_its_onset_to_its_end_and_a_calm_run_has_only_single_seconds() {
        let two = of(|at| match at {
            10..13 => 300.0,
            40..47 if at != 43 => 900.0,
            _ => 20.0,
        });
        assert_eq!(two[..2], [40..47, 10..13]);
        assert_eq!(of(|at| if at < 12 { 20.0 } else { 300.0 })[0], 12..70);
        assert!(of(|_| 20.0).iter().all(|one| one.len() == 1));
        assert!(spikes(&[]).is_empty());
    }
}
