//! What a terminal shows of a run. The verdict comes last, where the eye rests.

use testrig_protocol::units::{self, printable};
use testrig_protocol::view::{RunView, WorkView};

use crate::table::{BOLD, labelled, quoted, style_of, text};
use crate::{Results, load, model, replay, suite};

pub fn summary(results: &Results) -> String {
    let run = &results.run;
    let mut parts = vec![heading(run)];
    for one in &run.outputs {
        let agents = units::list(one.agents.iter().map(ToString::to_string), 8);
        parts.push(format!(
            "{BOLD}output of {agents}{BOLD:#}\n{}",
            quoted(&one.output)
        ));
    }
    parts.extend(
        run.work()
            .into_iter()
            .flat_map(|work| of_work(results, work)),
    );
    let comparison = run.comparison.iter();
    parts.extend(comparison.map(|one| crate::comparison::in_a_summary(one, &run.warnings)));
    parts.push(labelled("warning", run.warnings.iter().cloned()));
    parts.push(conclusion(run));
    parts.retain(|part| !part.is_empty());
    parts.join("\n")
}

/// Nothing, for work that has not begun.
fn of_work(results: &Results, work: WorkView<'_>) -> Vec<String> {
    let (run, mut parts) = (&results.run, Vec::new());
    match work {
        WorkView::Load(_) if run.agents.is_empty() => {}
        WorkView::Load(load) => {
            parts.extend(load::samples(run, load));
            parts.extend([
                text([load::agents(run, load)]),
                text(load::steps(load)),
                text(load::monitors(load)),
                text(load::figures(load)),
            ]);
            parts.extend(load::capacity(load).map(|(trials, found)| format!("{trials}\n{found}")));
        }
        WorkView::Tests(view) if view.listed == 0 => parts.push(suite::summary(view)),
        WorkView::Tests(view) => {
            parts.extend(suite::failures(results.tests()));
            parts.extend([
                suite::summary(view),
                text(suite::grid(view, results.tests())),
                text([suite::agents(run)]),
                text(
                    [suite::figures(view)]
                        .into_iter()
                        .chain(suite::long_unit(view)),
                ),
            ]);
        }
        WorkView::Replay(view) if view.counts.cases == 0 => {}
        WorkView::Replay(view) => parts.extend([
            replay::examples(view),
            text(replay::agents(run)),
            text([replay::types(view, replay::MOST_TYPES)]),
            text(replay::causes(view)),
            text([replay::figures(view)]),
        ]),
        WorkView::Model(view) if view.executors.is_empty() => {}
        WorkView::Model(view) => parts.extend([
            text([model::executors(view)]),
            text(model::figures(view)),
            model::failure(view),
        ]),
    }
    parts
}

/// What it does, a line each.
pub(crate) fn subject(run: &RunView) -> Vec<String> {
    let own = run.work().and_then(|work| match work {
        WorkView::Load(load) => Some(format!("{}, {}", load.request, load.asked)),
        WorkView::Tests(suite) => {
            Some(suite.command.clone()).filter(|command| !run.name.ends_with(command))
        }
        WorkView::Replay(replay) => Some(replay::subject(replay)),
        WorkView::Model(model) => Some(model.subject()),
    });
    let proxies = run
        .proxies
        .iter()
        .map(|proxy| format!("through the proxy {proxy}"));
    own.into_iter()
        .chain(proxies)
        .chain(Some(run.description.clone()).filter(|text| !text.is_empty()))
        .map(|line| printable(&line))
        .collect()
}

fn heading(run: &RunView) -> String {
    let subject = String::from_iter(subject(run).into_iter().map(|line| line + "\n"))
        + &text(crate::runs::origin(run));
    format!(
        "{BOLD}run {}: {}{BOLD:#}\n{subject}",
        run.id,
        printable(&run.name)
    )
}

fn conclusion(run: &RunView) -> String {
    let Some(verdict) = run.verdict else {
        return crate::progress(run) + "\n";
    };
    let style = style_of(&verdict.to_string()).bold();
    let reasons = run.reasons.iter().map(|reason| printable(reason));
    let reasons: String = match run.reasons.len() {
        0 | 1 => reasons.map(|reason| format!(": {reason}")).collect(),
        _ => reasons.map(|reason| format!("\n  - {reason}")).collect(),
    };
    format!("{style}{verdict}{style:#}{reasons}\n")
}
