//! The tables and figures of an execution, and its elements as tests.

use testrig_protocol::model::{Failure, ModelView, StoredModel};
use testrig_protocol::suite::{Outcome, TestResult};
use testrig_protocol::units::{self, printable};

use crate::table::Column::{Number, Text};
use crate::table::{BOLD, Fact, Table, fact, labelled, quoted, table};

const MOST_UNCOVERED: usize = 10;
const MOST_STEPS: usize = 40;

pub fn model_list(models: &[StoredModel]) -> String {
    let columns = [
        Text("name"),
        Number("vertices"),
        Number("edges"),
        Text("owner"),
        Text("added"),
    ];
    let row = |model: &StoredModel| {
        let [vertices, edges] =
            [model.vertices, model.edges].map(|count| units::count(count as u64));
        [
            model.names.name.clone(),
            vertices,
            edges,
            model.owner.clone(),
            model.added_at.to_the_second(),
        ]
    };
    table(columns, models.iter().map(row)).to_string()
}

pub(super) fn progress(model: &ModelView) -> String {
    match model.executors.is_empty() {
        true => format!("no executor has attached to {} yet", printable(&model.name)),
        false => format!(
            "{}; {}",
            model.progress_in_words(),
            model.coverage.in_words()
        ),
    }
}

pub(super) fn executors(model: &ModelView) -> Table {
    let rows = model.executors.iter().map(|one| {
        let place = String::from_iter(one.step.iter().map(|step| format!(" at {step}")));
        [
            one.name.clone(),
            units::count(one.steps),
            format!("{}{place}", one.state),
        ]
    });
    table([Text("executor"), Number("steps"), Text("state")], rows)
}

pub(super) fn figures(model: &ModelView) -> [Fact; 3] {
    let steps = format!(
        "{} in {}, {}",
        units::count(model.steps),
        units::counted(model.walks, "walk"),
        units::seconds(model.seconds)
    );
    let covered = model.coverage.parts().map(|(noun, covered, all)| {
        format!(
            "{} of {} {noun} ({})",
            units::count(covered.into()),
            units::count(all.into()),
            units::share(covered.into(), all.into())
        )
    });
    let more = (model.coverage.uncovered() as usize)
        .checked_sub(MOST_UNCOVERED)
        .filter(|&more| more > 0);
    let uncovered = model.uncovered.iter().take(MOST_UNCOVERED).cloned();
    [
        fact("steps", [steps]),
        fact("covered", covered),
        fact(
            "uncovered",
            uncovered.chain(more.map(|more| format!("and {} more", units::count(more as u64)))),
        ),
    ]
}

/// The end of the shortest walk, numbered.
pub(super) fn walk(failure: &Failure, most: usize) -> Vec<String> {
    let shown = &failure.shrunk[failure.shrunk.len().saturating_sub(most)..];
    let skipped = failure.shrunk_steps.saturating_sub(shown.len());
    let width = failure.shrunk_steps.to_string().len();
    let steps = (skipped + 1..)
        .zip(shown)
        .map(|(number, name)| format!("{number:>width$} {name}"));
    (skipped > 0)
        .then(|| format!("[{skipped} steps before these]"))
        .into_iter()
        .chain(steps)
        .collect()
}

pub(super) fn failure(model: &ModelView) -> String {
    let Some(failure) = &model.failure else {
        return String::new();
    };
    [
        format!(
            "{BOLD}{} failed on {}{BOLD:#}\n",
            printable(&failure.step),
            printable(&failure.executor)
        ),
        quoted(
            [failure.result.trim_end(), &failure.output]
                .join("\n")
                .trim_end(),
        ),
        labelled(
            "walk",
            [failure.shrinking_in_words()]
                .into_iter()
                .chain(walk(failure, MOST_STEPS)),
        ),
        labelled(
            "replay",
            Some(failure.replay.clone()).filter(|replay| !replay.is_empty()),
        ),
    ]
    .concat()
}

/// Makes a test of each named element. An element that no walk came to is skipped.
pub(super) fn as_tests(model: &ModelView) -> Vec<TestResult> {
    let failed = |id: String, failure: &Failure| TestResult {
        outcome: Outcome::Failed,
        message: failure.headline(),
        output: [
            failure.shrinking_in_words(),
            walk(failure, MOST_STEPS).join("\n"),
            failure.replay.clone(),
            failure.result.clone(),
            failure.output.clone(),
        ]
        .join("\n\n")
        .trim_end()
        .to_owned(),
        ..TestResult::not_executed(id)
    };
    let named = model
        .elements
        .iter()
        .filter(|one| !one.name.is_empty())
        .map(|one| {
            let id = format!("{}::{}[{}]", one.model, one.name, one.id);
            match (&model.failure, one.visits) {
                (Some(failure), _) if one.failed => failed(id, failure),
                (_, 0) => TestResult {
                    outcome: Outcome::Skipped,
                    message: "no walk came to it".to_owned(),
                    ..TestResult::not_executed(id)
                },
                _ => TestResult {
                    outcome: Outcome::Passed,
                    ..TestResult::not_executed(id)
                },
            }
        });
    let outside = model
        .failure
        .iter()
        .filter(|_| model.elements.iter().all(|one| !one.failed));
    named
        .chain(outside.map(|failure| failed(format!("{}::{}", model.name, failure.step), failure)))
        .collect()
}
