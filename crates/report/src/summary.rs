//! What a terminal shows of a run. The verdict comes last, where the eye rests.

use anstyle::AnsiColor;
use testrig_protocol::Verdict;
use testrig_protocol::model::ModelView;
use testrig_protocol::units::{self, printable};
use testrig_protocol::view::RunView;

use crate::table::{BOLD, labelled, quoted};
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
    if let Some(load) = run.load.as_ref().filter(|_| !run.agents.is_empty()) {
        parts.extend(load::samples(run, load));
        parts.extend([
            load::agents(run, load),
            load::steps(load),
            load::monitors(load),
        ]);
        parts.extend([load::figures(load), load::capacity(load)]);
    }
    if let Some(view) = run.suite.as_ref().filter(|view| view.listed > 0) {
        parts.extend(suite::failures(results.tests()));
        parts.extend([suite::grid(view, results.tests()), suite::agents(run, view)]);
    }
    if let Some(view) = run.replay.as_ref().filter(|view| view.counts.cases > 0) {
        parts.extend([
            replay::examples(view),
            replay::agents(run),
            replay::types(view),
            replay::causes(view),
            replay::figures(view),
        ]);
    }
    if let Some(view) = run.model.as_ref().filter(|view| !view.executors.is_empty()) {
        parts.extend([
            model::executors(view),
            model::figures(view),
            model::failure(view),
        ]);
    }
    parts.push(labelled("warning", run.warnings.iter().cloned()));
    parts.push(conclusion(run));
    parts.retain(|part| !part.is_empty());
    parts.join("\n")
}

fn heading(run: &RunView) -> String {
    let load = run
        .load
        .iter()
        .map(|load| format!("{}, {}", load.request, load.asked));
    let suite = run
        .suite
        .iter()
        .filter(|suite| !run.name.ends_with(&suite.command))
        .map(|suite| suite.command.clone());
    let subject: String = load
        .chain(suite)
        .chain(run.replay.iter().map(replay::subject))
        .chain(run.model.iter().map(ModelView::subject))
        .chain(Some(run.description.clone()).filter(|text| !text.is_empty()))
        .map(|line| printable(&line) + "\n")
        .collect();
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
    let colour = match verdict {
        Verdict::Passed => AnsiColor::Green,
        Verdict::Stopped => AnsiColor::Magenta,
        _ => AnsiColor::Red,
    };
    let style = colour.on_default().bold();
    let reasons = run.reasons.iter().map(|reason| printable(reason));
    let reasons: String = match run.reasons.len() {
        0 | 1 => reasons.map(|reason| format!(": {reason}")).collect(),
        _ => reasons.map(|reason| format!("\n  - {reason}")).collect(),
    };
    format!("{style}{verdict}{style:#}{reasons}\n")
}
