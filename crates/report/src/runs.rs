//! Runs, each in one line.

use testrig_protocol::units::{self, NONE};
use testrig_protocol::view::{RunSummary, RunView};

use crate::table::Column::{Number, Text};
use crate::table::table;

pub fn run_list(runs: &[RunSummary]) -> String {
    let columns = [
        Number("id"),
        Text("name"),
        Text("kind"),
        Text("submitted"),
        Text("state"),
        Text("verdict"),
    ];
    let row = |run: &RunSummary| {
        [
            run.id.to_string(),
            run.name.clone(),
            run.kind.to_string(),
            run.submitted_at.to_the_second(),
            run.state.to_string(),
            match (run.verdict, &run.waiting) {
                (Some(verdict), _) => verdict.to_string(),
                (_, Some(why)) => format!("{NONE} (waiting: {why})"),
                _ => NONE.to_owned(),
            },
        ]
    };
    table(columns, runs.iter().map(row))
}

/// How far a run that has not finished has got.
pub fn progress(run: &RunView) -> String {
    let load = &run.load;
    if let Some(why) = &run.waiting {
        return format!("waiting: {}", units::printable(why));
    }
    if run.started_at.is_none() {
        return run.phase();
    }
    let mut figures = vec![load.progress_in_words()];
    if load.asked.requests.is_none() {
        figures.push(units::counted(load.requests, "request"));
    }
    figures.push(units::rate(run.rate()));
    figures.push(format!("p95 {}", units::latency(load.latency_ms.p95)));
    figures.push(match load.errors.first() {
        Some(error) => format!("{} failed ({})", units::count(load.failed), error.cause),
        None => "0 failed".to_owned(),
    });
    format!("{}: {}", run.phase(), figures.join(", "))
}
