//! The tables and figures of a replay, and its cases as tests.

use testrig_protocol::replay::{Counts, Reason, ReplayResults, ReplayView};
use testrig_protocol::suite::{Outcome, TestResult};
use testrig_protocol::units::{self, printable};
use testrig_protocol::view::RunView;

use crate::table::Column::{Number, Text};
use crate::table::{BOLD, Fact, Table, fact, quoted, table};

pub(super) const MOST_TYPES: usize = 15;
const MOST_EXAMPLES: usize = 5;

pub(super) fn subject(replay: &ReplayView) -> String {
    match (replay.numthreads, replay.numiterations) {
        (1, 1) => replay.subject(),
        (threads, iterations) => format!(
            "{}, {} with {} each",
            replay.subject(),
            units::counted(threads, "thread"),
            units::counted(iterations, "iteration")
        ),
    }
}

/// The first case of each of the main causes.
pub(super) fn examples(replay: &ReplayView) -> String {
    let mut shown = Vec::new();
    for example in replay
        .causes
        .iter()
        .filter(|one| one.reason != Reason::Blocked)
        .flat_map(|one| &one.example)
    {
        let text = format!(
            "{BOLD}{}{BOLD:#} ({})\n{}",
            printable(&example.request),
            printable(&example.uuid),
            quoted(&example.details.join("\n"))
        );
        shown.extend((!shown.contains(&text)).then_some(text));
    }
    shown.truncate(MOST_EXAMPLES);
    shown.concat()
}

fn counts(counts: Counts) -> [String; 4] {
    [
        counts.cases,
        counts.mismatched,
        counts.errors,
        counts.blocked,
    ]
    .map(units::count)
}

pub(super) fn types(replay: &ReplayView, most: usize) -> Table {
    let columns = [
        Text("type"),
        Number("cases"),
        Number("mismatched"),
        Number("errors"),
        Number("blocked"),
        Number("old"),
        Number("new"),
    ];
    let row = |name: String, all, old, new| {
        let [cases, mismatched, errors, blocked] = counts(all);
        [
            name,
            cases,
            mismatched,
            errors,
            blocked,
            units::latency(old),
            units::latency(new),
        ]
    };
    let rows = replay.types.iter().take(most).map(|one| {
        row(
            format!("{:.50}", one.kind),
            one.counts,
            one.old_ms,
            one.new_ms,
        )
    });
    let total = match replay.types.len() {
        all if all <= most => "total".to_owned(),
        all => format!("total of {all} types"),
    };
    table(
        columns,
        rows.chain([row(total, replay.counts, replay.old_ms, replay.new_ms)]),
    )
}

/// A replay on one agent has no table of agents.
pub(super) fn agents(run: &RunView) -> Option<Table> {
    let columns = [
        Text("agent"),
        Number("threads"),
        Number("cases"),
        Number("mismatched"),
        Number("errors"),
        Number("blocked"),
        Number("p95"),
    ];
    let rows = run.agents.iter().map(|agent| {
        let [cases, mismatched, errors, blocked] = counts(agent.replay.unwrap_or_default());
        let name = format!("{}{}", agent.name, if agent.lost { " (lost)" } else { "" });
        [
            name,
            units::count(agent.users.into()),
            cases,
            mismatched,
            errors,
            blocked,
            units::latency(agent.latency_ms.p95),
        ]
    });
    (run.agents.len() > 1).then(|| table(columns, rows))
}

pub(super) fn causes(replay: &ReplayView) -> Option<Table> {
    let rows = replay.causes.iter().map(|one| {
        [
            units::count(one.count),
            one.reason.to_string(),
            one.cause.clone(),
        ]
    });
    (!replay.causes.is_empty())
        .then(|| table([Number("cases"), Text("reason"), Text("cause")], rows))
}

pub(super) fn figures(replay: &ReplayView) -> Fact {
    fact(
        "cases",
        [format!(
            "{}, in {}",
            replay.counts.in_words(),
            units::seconds(replay.seconds)
        )],
    )
}

/// Makes a test of each case of the script, however often it was played.
pub(super) fn as_tests(replay_results: &ReplayResults) -> Vec<TestResult> {
    let tests = replay_results.by_case().map(|(case, troubles)| {
        let details = troubles.iter().flat_map(|one| {
            one.details
                .iter()
                .map(move |detail| format!("{}: {detail}", one.reason))
        });
        let details = Vec::from_iter(details);
        TestResult {
            outcome: match troubles.first().map(|one| one.reason) {
                Some(Reason::Result | Reason::Content) => Outcome::Failed,
                Some(Reason::Error) => Outcome::Crashed,
                None if case.is_played => Outcome::Passed,
                _ => Outcome::NotExecuted,
            },
            seconds: case.new_ms.unwrap_or_default() / 1e3,
            message: details.first().cloned().unwrap_or_default(),
            output: details.join("\n"),
            ..TestResult::not_executed(format!(
                "{}::{} [{}]",
                case.kind.replace('[', "("),
                case.request.replace("::", ":%3A"),
                case.uuid
            ))
        }
    });
    tests.collect()
}
