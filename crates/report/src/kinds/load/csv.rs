//! A load as CSV: by step, and by second.

use std::io;

use testrig_protocol::view::{Latency, LoadView};

use crate::Results;
use crate::spreadsheet::{cell, optional, sheet};

pub(super) fn steps(load: &LoadView) -> io::Result<Vec<u8>> {
    let row = |scenario: &str, step: &str, requests: u64, failed: u64, rate: f64, ms: Latency| {
        let [min, mean, p50, p90, p95, p99, max] = ms.named().map(|(_, ms)| optional(ms));
        [
            cell(scenario),
            cell(step),
            cell(requests),
            cell(failed),
            format!("{rate:.3}"),
            min,
            mean,
            p50,
            p90,
            p95,
            p99,
            max,
        ]
    };
    let steps = load.steps.iter().map(|step| {
        row(
            &step.scenario,
            &step.name,
            step.requests,
            step.failed,
            step.rate,
            step.latency_ms,
        )
    });
    let titles = [
        "scenario", "step", "requests", "failed", "rate", "min_ms", "mean_ms", "p50_ms", "p90_ms",
        "p95_ms", "p99_ms", "max_ms",
    ];
    sheet(
        titles,
        steps.chain([row(
            "",
            "total",
            load.requests,
            load.failed,
            load.rate,
            load.latency_ms,
        )]),
    )
}

/// A row for each second of a load.
pub(crate) fn timeline_csv(results: &Results) -> io::Result<Vec<u8>> {
    let points = results.run.load.iter().flat_map(|load| &load.timeline);
    let rows = points.map(|one| {
        [
            cell(one.second),
            cell(one.requests),
            cell(one.failed),
            format!("{:.1}", one.users),
            optional(one.p50),
            optional(one.p95),
            optional(one.p99),
        ]
    });
    sheet(
        [
            "second", "requests", "failed", "users", "p50_ms", "p95_ms", "p99_ms",
        ],
        rows,
    )
}
