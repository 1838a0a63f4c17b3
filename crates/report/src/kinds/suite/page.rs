//! A suite's part of a page.

use std::collections::BTreeMap;

use testrig_protocol::suite::{SuiteView, TestResult};
use testrig_protocol::view::RunView;
use testrig_protocol::{AgentName, units};

use super::{quarantine, rates, slots, tables};
use crate::Results;
use crate::page::charts::{Bar, Lanes};
use crate::page::{Block, Excerpt, MOST_ROWS, Page, bounded, cut_short};
use crate::table::Column::{Number, State, Text};
use crate::table::{Table, fact, table};

/// This many failures are shown with their output.
const IN_FULL: usize = 200;
const SLOWEST: usize = 10;

pub(super) fn add(page: &mut Page, results: &Results, view: &SuiteView) {
    let (run, tests) = (&results.run, results.tests());
    page.tiles
        .push(fact("tests", [units::count(view.counts.total().into())]));
    page.tiles.extend(
        view.counts
            .present()
            .map(|(outcome, count)| fact(outcome.name(), [units::count(count.into())])),
    );
    page.tiles
        .push(fact("time", [units::seconds(view.seconds)]));
    page.add(
        "Rates of failure",
        bounded(rates::list(&results.failure_rates)),
    );
    page.add("Quarantine", bounded(quarantine::list(&results.quarantine)));
    page.add(
        "Causes",
        tables::causes(results).into_iter().flat_map(bounded),
    );
    let (notable, _) = tables::notable_tests(results);
    let (first, rest) = notable.split_at(notable.len().min(IN_FULL));
    let failures = first.iter().map(|test| {
        let diagnosis =
            String::from_iter(test.diagnosis.map(|diagnosis| format!(" ({diagnosis})")));
        Excerpt::new(
            &(test.headline() + &diagnosis),
            [test.message.clone()].into_iter().chain(test.findings()),
            &test.output,
        )
    });
    page.add(
        "Failures",
        [Block::Excerpts(failures.collect())]
            .into_iter()
            .chain(bounded_list(rest.iter().copied())),
    );
    page.add(
        "Not executed",
        bounded_list(tests.iter().filter(|test| test.agent.is_none())),
    );
    let said = Excerpt::new(&format!("{} says", view.adapter), [], &view.summary);
    page.add(
        "At its end",
        (!view.summary.is_empty()).then(|| Block::Excerpts(vec![said])),
    );
    page.add("Environments", tables::grid(view, tests).map(Block::Table));
    page.add(
        "Slots over time",
        slots::lanes(&results.suite_charts).map(Block::Lanes),
    );
    page.add("Buckets over time", lanes(run).map(Block::Lanes));
    page.add("Agents", bounded(tables::agents(run)));
    let mut slowest = Vec::<&TestResult>::new();
    for test in tests {
        let place = slowest.partition_point(|one| one.seconds >= test.seconds);
        slowest.insert(place, test);
        slowest.truncate(SLOWEST);
    }
    page.add_detail("Slowest tests", [Block::Table(list(slowest.into_iter()))]);
    page.add_detail("All tests", bounded_list(tests.iter()));
}

fn bounded_list<'a>(mut tests: impl Iterator<Item = &'a TestResult>) -> [Block; 2] {
    cut_short(list(tests.by_ref().take(MOST_ROWS)), tests.count())
}

fn list<'a>(tests: impl Iterator<Item = &'a TestResult>) -> Table {
    let row = |test: &TestResult| {
        let (agent, time) = test
            .agent
            .as_ref()
            .map(|agent| (agent.to_string(), units::seconds(test.seconds)))
            .unwrap_or_default();
        [
            test.outcome.to_string(),
            test.with_environment(&test.id),
            agent,
            time,
            String::from_iter(test.diagnosis.map(|one| one.to_string())),
            String::from_iter(test.agent.is_none().then(|| test.message.clone())),
        ]
    };
    table(
        [
            State("outcome"),
            Text("test"),
            Text("agent"),
            Number("time"),
            Text("diagnosis"),
            Text("why"),
        ],
        tests.map(row),
    )
    .without_blanks()
}

fn lanes(run: &RunView) -> Option<Lanes> {
    let start = run.started_at?;
    let spans = run.buckets.iter().flatten().filter_map(|bucket| {
        Some((
            bucket,
            [bucket.started_at?, bucket.ended_at?].map(|at| at.since(start).as_secs_f64()),
        ))
    });
    let mut spans = Vec::from_iter(spans);
    spans.sort_by(|a, b| a.1[0].total_cmp(&b.1[0]));
    let end = spans
        .iter()
        .map(|span| span.1[1])
        .reduce(f64::max)?
        .max(1e-3);
    let mut agents: BTreeMap<&AgentName, Vec<Vec<Bar>>> = run
        .agents
        .iter()
        .map(|agent| (&agent.name, Vec::new()))
        .collect();
    for (bucket, [from, to]) in spans {
        let percent = |seconds: f64| (1e4 * seconds / end).round() / 100.0;
        let title = format!(
            "bucket {}: {}, {} failed, from {} to {}",
            bucket.number,
            units::counted(bucket.size, "test"),
            bucket.failed,
            units::seconds(from),
            units::seconds(to)
        );
        let bar = Bar {
            left: percent(from),
            width: percent(to - from),
            label: bucket.size.to_string(),
            has_failed: bucket.failed > 0,
            title,
        };
        let rows = agents.entry(&bucket.agent).or_default();
        // Times are those at which reports came, so neighbours may touch.
        match rows.iter_mut().find(|row| {
            row.last()
                .is_some_and(|last| last.left + last.width <= bar.left + 0.5)
        }) {
            Some(row) => row.push(bar),
            None => rows.push(vec![bar]),
        }
    }
    let is_lost = |name: &AgentName| {
        run.agents
            .iter()
            .any(|agent| agent.lost && agent.name == *name)
    };
    let agents = agents.into_iter().map(|(name, rows)| {
        (
            format!("{name}{}", if is_lost(name) { " (lost)" } else { "" }),
            rows,
        )
    });
    let hint = "Each bar is a bucket, with its number of tests. ✗ marks one with a failure.";
    Some(Lanes::new(agents.collect(), end, hint.to_owned()))
}
