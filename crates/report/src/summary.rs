//! What a terminal shows of a run. The verdict comes last, where the eye rests.

use testrig_protocol::units::{self, printable};
use testrig_protocol::view::RunView;

use crate::table::{BOLD, labelled, quoted, style_of, text};
use crate::{Results, kinds};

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
    if let Some(kind) = kinds::of(run) {
        parts.extend(kind.summary(results));
    }
    let comparison = run.comparison.iter();
    parts.extend(comparison.map(|one| crate::comparison::in_a_summary(one, &run.warnings)));
    parts.push(labelled("warning", run.warnings.iter().cloned()));
    parts.push(conclusion(run));
    parts.retain(|part| !part.is_empty());
    parts.join("\n")
}

/// The lines that say what a run does.
pub(crate) fn subject(run: &RunView) -> Vec<String> {
    let own = kinds::of(run).and_then(|kind| kind.subject_line(run));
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
