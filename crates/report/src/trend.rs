//! Many runs together: a plan's trend, and the flakiest and slowest tests.

use std::collections::BTreeMap;

use serde::Serialize;
use testrig_compare::TestHistory;
use testrig_plan::Origin;
use testrig_protocol::suite::Outcome;
use testrig_protocol::units::{self, NONE};
use testrig_protocol::view::RunView;
use testrig_protocol::{RunId, Time, Verdict};

use crate::table::Column::{self, Number, State, Text};
use crate::table::{table, table_of};

/// The width of the longest bar.
const BAR: f64 = 12.0;

/// Its key in JSON, its title, its value, and how that is printed.
type Figure = (&'static str, &'static str, Option<f64>, fn(f64) -> String);

fn figures(run: &RunView) -> Vec<Figure> {
    let count = |key, count: u64| -> Figure {
        (key, key, Some(count as f64), |count| {
            units::count(count as u64)
        })
    };
    let ms = |key, title, ms| -> Figure { (key, title, ms, |ms| units::latency(Some(ms))) };
    if let Some(search) = run.load.as_ref().and_then(|load| load.capacity.as_ref()) {
        vec![("capacity", "capacity", search.rate, units::exact_rate)]
    } else if let Some(load) = &run.load {
        let (latency, failed) = (
            load.latency_ms,
            (load.outcomes() > 0).then(|| 100.0 * load.failed as f64 / load.outcomes() as f64),
        );
        vec![
            ("rate", "rate", Some(load.rate), units::rate),
            ("failed_percent", "failed", failed, units::percent),
            ms("p50_ms", "p50", latency.p50),
            ms("p95_ms", "p95", latency.p95),
            ms("p99_ms", "p99", latency.p99),
        ]
    } else if let Some(suite) = &run.suite {
        let counts = &suite.counts;
        vec![
            count("tests", counts.total().into()),
            count("failed", counts.failures().into()),
            count("flaky", counts.of(Outcome::Flaky).into()),
            ("seconds", "time", Some(suite.seconds), units::seconds),
        ]
    } else if let Some(replay) = &run.replay {
        vec![
            count("cases", replay.counts.cases),
            count("mismatched", replay.counts.mismatched),
            count("errors", replay.counts.errors),
            ms("mean_ms", "mean", replay.new_ms),
        ]
    } else {
        let of = |model: &testrig_protocol::model::ModelView| {
            [
                count("steps", model.steps),
                ("seconds", "time", Some(model.seconds), units::seconds),
                (
                    "edges_covered",
                    "edges",
                    Some(model.coverage.edges_covered.into()),
                    units::short,
                ),
            ]
        };
        run.model.iter().flat_map(of).collect()
    }
}

/// One run of a trend. The field names are a promise.
#[derive(Serialize)]
pub struct TrendRow<'a> {
    id: RunId,
    submitted_at: Time,
    verdict: Option<Verdict>,
    #[serde(flatten)]
    origin: &'a Origin,
    #[serde(flatten)]
    figures: BTreeMap<&'static str, Option<f64>>,
}

impl<'a> From<&'a RunView> for TrendRow<'a> {
    fn from(run: &'a RunView) -> Self {
        Self {
            id: run.id,
            submitted_at: run.submitted_at,
            verdict: run.verdict,
            origin: &run.origin,
            figures: figures(run)
                .into_iter()
                .map(|(key, _, value, _)| (key, value))
                .collect(),
        }
    }
}

/// The runs all have the same figures.
pub fn trend(runs: &[RunView]) -> String {
    let all = Vec::from_iter(runs.iter().map(figures));
    // p95 gets the bar, or else the last figure.
    let barred = all
        .first()
        .and_then(|figures| {
            figures
                .iter()
                .find(|figure| figure.1 == "p95")
                .or(figures.last())
        })
        .map_or("", |figure| figure.1);
    let last = |figures: &[Figure]| {
        figures
            .iter()
            .find(|figure| figure.1 == barred)
            .and_then(|figure| figure.2)
            .unwrap_or(0.0)
    };
    let most = all
        .iter()
        .map(|figures| last(figures))
        .fold(f64::MIN_POSITIVE, f64::max);
    let titles = all
        .first()
        .into_iter()
        .flatten()
        .map(|figure| Number(figure.1));
    let columns: Vec<Column> = [
        Number("run"),
        Text("day"),
        Text("commit"),
        State("verdict"),
        Text("load"),
    ]
    .into_iter()
    .chain(titles)
    .chain([Text(barred)])
    .collect();
    let asked = |run: &RunView| String::from_iter(run.load.iter().map(|load| load.asked.level()));
    let levels_differ = runs.iter().any(|run| asked(run) != asked(&runs[0]));
    let rows = runs.iter().zip(&all).map(|(run, figures)| {
        let commit = run
            .origin
            .git
            .iter()
            .map(|git| format!("{:.8}{}", git.commit, if git.dirty { "+" } else { "" }));
        let start = [
            run.id.to_string(),
            format!("{:.10}", run.submitted_at.to_the_second()),
            commit.collect(),
            run.phase(),
            if levels_differ {
                asked(run)
            } else {
                String::new()
            },
        ];
        let values = figures
            .iter()
            .map(|(_, _, value, print)| value.map_or(NONE.to_owned(), print));
        start
            .into_iter()
            .chain(values)
            .chain(["#".repeat((BAR * last(figures) / most).ceil() as usize)])
            .collect()
    });
    table_of(&columns, rows).without_blanks().to_string()
}

pub fn test_histories(tests: &[TestHistory]) -> String {
    let columns = [
        Number("runs"),
        Number("flaky"),
        Number("failed"),
        Number("mean"),
        Number("max"),
        Number("last flaky"),
        Text("test"),
        Text("environment"),
        Text("suite"),
    ];
    let has_several = tests.iter().any(|test| test.name != tests[0].name);
    let row = |test: &TestHistory| {
        let [runs, flaky, failed] =
            [test.runs, test.flaky, test.failed].map(|count| units::count(count.into()));
        let last = String::from_iter(test.last_flaky.map(|run| format!("run {run}")));
        [
            runs,
            flaky,
            failed,
            units::seconds(test.mean_seconds),
            units::seconds(test.max_seconds),
            last,
            test.id.clone(),
            test.environment.to_string(),
            if has_several {
                test.name.clone()
            } else {
                String::new()
            },
        ]
    };
    table(columns, tests.iter().map(row))
        .without_blanks()
        .to_string()
}
