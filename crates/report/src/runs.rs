//! Runs, each in one line.

use testrig_protocol::units::{self, NONE};
use testrig_protocol::view::{RunSummary, RunView};

use crate::kinds;
use crate::table::Column::{Number, Text};
use crate::table::{Fact, fact, table};

pub fn run_list(runs: &[RunSummary]) -> String {
    let columns = [
        Number("id"),
        Text("name"),
        Text("kind"),
        Text("owner"),
        Text("submitted"),
        Number("agents"),
        Number("time"),
        Text("state"),
        Text("verdict"),
        Text("origin"),
    ];
    let row = |run: &RunSummary| {
        [
            run.id.to_string(),
            run.title(),
            run.kind.to_string(),
            run.owner.clone(),
            run.submitted_at.to_the_second(),
            run.agent_count().to_string(),
            run.seconds.map_or(NONE.to_owned(), units::seconds),
            run.place.map_or(run.state.to_string(), |place| {
                format!("{}, place {place}", run.state)
            }),
            match (run.verdict, &run.waiting) {
                (Some(verdict), _) => verdict.to_string(),
                (_, Some(why)) => format!("{NONE} (waiting: {why})"),
                _ => NONE.to_owned(),
            },
            run.origin.in_brief(),
        ]
    };
    table(columns, runs.iter().map(row))
        .without_blanks()
        .to_string()
}

/// How far a run that has not finished has got.
pub fn progress(run: &RunView) -> String {
    if let Some(why) = &run.waiting {
        return format!("waiting: {}", units::printable(why));
    }
    let stages = run
        .agents
        .iter()
        .filter_map(|agent| Some(format!("{} is {}", agent.name, agent.stage?)));
    let details = match run.started_at {
        None => units::list(stages, 3),
        Some(_) => String::from_iter(kinds::of(run).map(|kind| kind.progress_line(run))),
    };
    match details.is_empty() {
        true => run.phase(),
        false => format!("{}: {details}", run.phase()),
    }
}

/// Where a run came from.
pub(crate) fn origin(run: &RunView) -> Vec<Fact> {
    let origin = &run.origin;
    let commit = origin.git.iter().map(|git| {
        let branch = String::from_iter(git.branch.iter().map(|branch| format!(" on {branch}")));
        format!(
            "{:.12}{branch}{}",
            git.commit,
            if git.dirty { ", with changes" } else { "" }
        )
    });
    vec![
        fact("commit", commit),
        fact("build", origin.build_url.clone()),
        fact(
            "labels",
            (!origin.labels.is_empty()).then(|| origin.labels.to_string()),
        ),
    ]
}
