//! A run as CSV that a spreadsheet cannot take for formulas.

use std::io;

use csv::Writer;
use testrig_protocol::model::ModelView;
use testrig_protocol::units::printable;
use testrig_protocol::view::{Latency, LoadView, WorkView};

use crate::Results;

/// An apostrophe makes a spreadsheet show the rest as it is. One that splits at semicolons
/// ignores the quotes, so what follows a semicolon may start a cell too.
fn text(text: impl ToString) -> String {
    let text = printable(&text.to_string().replace(['\n', '\t'], " "));
    let guard = |part: &str| match part
        .trim_start_matches([' ', '"'])
        .starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
    {
        true => format!("'{part}"),
        false => part.to_owned(),
    };
    Vec::from_iter(text.split(';').map(guard)).join(";")
}

fn any(value: Option<impl ToString>) -> String {
    value.map(text).unwrap_or_default()
}

fn sheet<const N: usize>(
    titles: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> io::Result<Vec<u8>> {
    let mut csv = Writer::from_writer(Vec::new());
    csv.write_record(titles)?;
    for row in rows {
        csv.write_record(row)?;
    }
    csv.into_inner().map_err(|error| error.into_error())
}

/// A row for each step, test, case or element.
pub(crate) fn items(results: &Results) -> io::Result<Vec<u8>> {
    match results.run.work() {
        Some(WorkView::Load(load)) => steps(load),
        Some(WorkView::Tests(_)) | None => tests(results),
        Some(WorkView::Replay(_)) => cases(results),
        Some(WorkView::Model(model)) => elements(model),
    }
}

fn steps(load: &LoadView) -> io::Result<Vec<u8>> {
    let row = |scenario: &str, step: &str, requests: u64, failed: u64, rate: f64, ms: Latency| {
        let [min, mean, p50, p90, p95, p99, max] = ms.named().map(|(_, ms)| any(ms));
        [
            text(scenario),
            text(step),
            text(requests),
            text(failed),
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

fn elements(model: &ModelView) -> io::Result<Vec<u8>> {
    let rows = model.elements.iter().map(|one| {
        [
            text(&one.model),
            text(&one.id),
            text(&one.name),
            format!("{:?}", one.kind).to_lowercase(),
            text(one.visits),
            text(one.failed),
            text(one.requirements.join(", ")),
        ]
    });
    sheet(
        [
            "model",
            "id",
            "name",
            "kind",
            "visits",
            "failed",
            "requirements",
        ],
        rows,
    )
}

fn cases(results: &Results) -> io::Result<Vec<u8>> {
    let rows = results.papers.by_case().map(|(case, troubles)| {
        let outcome = troubles.first().map_or(
            if case.is_played {
                "matched"
            } else {
                "not_played"
            }
            .to_owned(),
            |one| one.reason.to_string(),
        );
        [
            text(&case.uuid),
            text(&case.kind),
            text(&case.request),
            outcome,
            any(case.old_ms),
            any(case.new_ms),
            any(troubles.first().and_then(|one| one.details.first())),
        ]
    });
    sheet(
        [
            "uuid", "type", "request", "outcome", "old_ms", "new_ms", "detail",
        ],
        rows,
    )
}

fn tests(results: &Results) -> io::Result<Vec<u8>> {
    let rows = results.tests().iter().map(|test| {
        [
            text(&test.id),
            text(&test.environment),
            test.outcome.to_string().replace(' ', "_"),
            any(test.diagnosis),
            any(test.agent.as_ref()),
            text(test.seconds),
            text(test.attempts),
            text(&test.message),
        ]
    });
    sheet(
        [
            "id",
            "environment",
            "outcome",
            "diagnosis",
            "agent",
            "seconds",
            "attempts",
            "message",
        ],
        rows,
    )
}

/// A row for each second of a load.
pub(crate) fn seconds(results: &Results) -> io::Result<Vec<u8>> {
    let points = results.run.load.iter().flat_map(|load| &load.timeline);
    let rows = points.map(|one| {
        [
            text(one.second),
            text(one.requests),
            text(one.failed),
            format!("{:.1}", one.users),
            any(one.p50),
            any(one.p95),
            any(one.p99),
        ]
    });
    sheet(
        [
            "second", "requests", "failed", "users", "p50_ms", "p95_ms", "p99_ms",
        ],
        rows,
    )
}
