//! A few figures of every second of a load, with their sums over ever wider blocks of seconds.
//!
//! Any range of seconds is made of a few blocks, so a frame costs much the same for a day as for a minute.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use testrig_metrics::timeline::Span;
use testrig_protocol::AgentName;
use testrig_protocol::view::{Point, Usage};

use super::digest::{Level, failed_percent};
use crate::fleet::BUSY_PERCENT;

/// A block has this many blocks of the width below it.
const FACTOR: u32 = 8;
const WIDTHS: usize = 7;

/// The counts of some seconds, and the worst of their other figures.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Totals {
    pub requests: u64,
    pub failed: u64,
    user_seconds: f64,
    failed_percent: Option<f64>,
    /// The p50, the p95 and the p99.
    pub latency: [Option<f64>; 3],
}

#[derive(Default)]
pub(super) struct Block {
    totals: Totals,
    /// The most CPU and memory that each monitor has seen, in the order of their names.
    pub monitors: Vec<Usage>,
    /// The machines whose CPU was busy in any second.
    pub busy: BTreeSet<AgentName>,
}

/// The blocks of each width by their numbers, starting with single seconds.
#[derive(Default)]
pub(super) struct Points([BTreeMap<u32, Box<Block>>; WIDTHS]);

fn name_of(usage: &Usage) -> (&AgentName, &Option<String>) {
    (&usage.agent, &usage.process)
}

impl Totals {
    fn add(&mut self, other: &Self) {
        let raise = |own: &mut Option<f64>, other| *own = if other > *own { other } else { *own };
        self.requests += other.requests;
        self.failed += other.failed;
        self.user_seconds += other.user_seconds;
        raise(&mut self.failed_percent, other.failed_percent);
        for at in 0..3 {
            raise(&mut self.latency[at], other.latency[at]);
        }
    }

    fn level(&self, span: Span) -> Level {
        let seconds = f64::from(span.seconds);
        Level {
            span,
            rate: self.requests as f64 / seconds,
            failed: self.failed as f64 / seconds,
            failed_percent: self.failed_percent,
            users: Some(self.user_seconds / seconds),
            latency: self.latency,
        }
    }
}

impl Block {
    fn of(point: &Point) -> Self {
        let machines = point.monitors.iter().chain(&point.agents);
        let busy = machines.filter(|one| one.process.is_none() && one.cpu_percent >= BUSY_PERCENT);
        let mut monitors = point.monitors.clone();
        monitors.sort_by(|a, b| name_of(a).cmp(&name_of(b)));
        Self {
            totals: Totals {
                requests: point.requests,
                failed: point.failed,
                user_seconds: point.users,
                failed_percent: failed_percent(point.failed as f64, point.requests as f64),
                latency: [point.p50, point.p95, point.p99],
            },
            monitors,
            busy: busy.map(|one| one.agent.clone()).collect(),
        }
    }

    fn add(&mut self, other: &Self) {
        self.totals.add(&other.totals);
        self.busy.extend(other.busy.iter().cloned());
        for usage in &other.monitors {
            match self.monitors.binary_search_by_key(&name_of(usage), name_of) {
                Ok(at) => {
                    let most = &mut self.monitors[at];
                    most.cpu_percent = most.cpu_percent.max(usage.cpu_percent);
                    most.memory_bytes = most.memory_bytes.max(usage.memory_bytes);
                }
                Err(at) => self.monitors.insert(at, usage.clone()),
            }
        }
    }
}

impl Points {
    /// Each point replaces an earlier one of its second.
    pub fn add(&mut self, points: &[Point]) {
        self.0[0].extend(points.iter().map(|one| (one.second, Block::of(one).into())));
        let mut changed = Vec::from_iter(points.iter().map(|point| point.second));
        changed.sort_unstable();
        for width in 1..WIDTHS {
            changed.iter_mut().for_each(|number| *number /= FACTOR);
            changed.dedup();
            for &number in &changed {
                let (first, mut sum) = (number * FACTOR, Block::default());
                let parts = self.0[width - 1].range(first..=first + (FACTOR - 1));
                parts.for_each(|(_, part)| sum.add(part));
                self.0[width].insert(number, sum.into());
            }
        }
    }

    /// The fewest blocks that have exactly these seconds, in no order.
    pub fn blocks(&self, seconds: Range<u32>) -> Vec<&Block> {
        let (mut rest, mut blocks) = (seconds, Vec::new());
        for (width, all) in self.0.iter().enumerate() {
            let mut take = |numbers: Range<u32>| {
                if !numbers.is_empty() {
                    blocks.extend(all.range(numbers).map(|(_, block)| &**block));
                }
            };
            let wider = rest.start.div_ceil(FACTOR)..rest.end / FACTOR;
            if wider.is_empty() || width + 1 == WIDTHS {
                take(rest);
                break;
            }
            take(rest.start..wider.start * FACTOR);
            take(wider.end * FACTOR..rest.end);
            rest = wider;
        }
        blocks
    }

    pub fn totals(&self, seconds: Range<u32>) -> Totals {
        let mut sum = Totals::default();
        for block in self.blocks(seconds) {
            sum.add(&block.totals);
        }
        sum
    }

    /// A level for each `stride` of these seconds. A single second has one only if it has a point.
    pub fn levels(&self, seconds: Range<u32>, stride: u32) -> Vec<Level> {
        if stride == 1 {
            let all = self.0[0].range(seconds);
            return Vec::from_iter(all.map(|(&second, one)| one.totals.level(Span::of(second))));
        }
        let level = |span: Span| self.totals(span.second..span.end()).level(span);
        spans(seconds, stride).map(level).collect()
    }
}

/// Divides seconds into spans of `stride`. The last one may be shorter.
pub(super) fn spans(seconds: Range<u32>, stride: u32) -> impl Iterator<Item = Span> {
    let end = seconds.end;
    seconds.step_by(stride as usize).map(move |second| Span {
        second,
        seconds: stride.min(end - second),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn point(second: u32) -> Point {
        Point {
            second,
            requests: 1,
            p99: Some(f64::from(second % 1009)),
            ..Point::default()
        }
    }

    #[test]
    fn any_seconds_of_a_long_run_are_a_few_blocks_with_the_exact_sums_and_the_worst_latency() {
        let mut points = Points::default();
        points.add(&Vec::from_iter((0..20_000).rev().map(point)));
        for seconds in [0..20_000, 1..19_999, 63..65, 511..4097, 1010..2017, 7..7] {
            let totals = points.totals(seconds.clone());
            let worst = seconds.clone().map(|second| f64::from(second % 1009));
            assert_eq!(totals.requests, seconds.len() as u64);
            assert_eq!(totals.latency[2], worst.reduce(f64::max));
            assert!(points.blocks(seconds).len() < 60);
        }
    }

    #[test]
    fn a_second_that_comes_again_replaces_what_it_had_in_every_block() {
        let mut points = Points::default();
        points.add(&Vec::from_iter((0..1000).map(point)));
        points.add(&[Point {
            requests: 5,
            p99: Some(1.0),
            ..point(999)
        }]);
        let totals = points.totals(0..4096);
        assert_eq!((totals.requests, totals.latency[2]), (1004, Some(998.0)));
    }
}
