//! What a terminal shows of a run. The verdict comes last, where the eye rests.

use anstyle::AnsiColor;
use testrig_protocol::Verdict;
use testrig_protocol::units::{self, printable};
use testrig_protocol::view::{Latency, LoadView, RunView};

use crate::table::Column::{Number, Text};
use crate::table::{BOLD, labelled, table};

pub fn summary(run: &RunView) -> String {
    let mut parts = vec![heading(run)];
    if !run.agents.is_empty() {
        parts.extend([agents(run), figures(&run.load)]);
    }
    parts.push(labelled("warning", run.warnings.iter().cloned()));
    parts.push(conclusion(run));
    parts.retain(|part| !part.is_empty());
    parts.join("\n")
}

fn heading(run: &RunView) -> String {
    format!(
        "{BOLD}run {}: {}{BOLD:#}\n{}, {}\n",
        run.id,
        printable(&run.name),
        printable(&run.load.request),
        run.load.asked
    )
}

fn agents(run: &RunView) -> String {
    let columns = [
        Text("agent"),
        Number("weight"),
        Number("users"),
        Number("requests"),
        Number("failed"),
        Number("rate"),
        Number("p50"),
        Number("p95"),
        Number("p99"),
    ];
    let row = |name, weight, users: u32, [requests, failed]: [u64; 2], rate, ms: Latency| {
        [
            name,
            weight,
            units::count(users.into()),
            units::count(requests),
            units::count(failed),
            units::rate(rate),
            units::latency(ms.p50),
            units::latency(ms.p95),
            units::latency(ms.p99),
        ]
    };
    let agents = run.agents.iter().map(|agent| {
        row(
            format!("{}{}", agent.name, if agent.lost { " (lost)" } else { "" }),
            agent.weight.to_string(),
            agent.users,
            [agent.requests, agent.failed],
            agent.rate,
            agent.latency_ms,
        )
    });
    let load = &run.load;
    // Each agent's figure is its peak, and the peaks need not have been at the same time.
    let peaks = run.agents.iter().map(|agent| agent.users);
    let total = row(
        "total".to_owned(),
        String::new(),
        peaks.fold(0, u32::saturating_add).min(load.asked.users),
        [load.requests, load.failed],
        run.rate(),
        load.latency_ms,
    );
    table(columns, agents.chain([total]))
}

fn figures(load: &LoadView) -> String {
    let [min, mean, p50, p90, p95, p99, max] = load
        .latency_ms
        .named()
        .map(|(name, ms)| format!("{name} {}", units::latency(ms)));
    let transfer = format!(
        "{} sent and {} received in {}",
        units::bytes(load.bytes_sent),
        units::bytes(load.bytes_received),
        units::seconds(load.seconds)
    );
    let part = |count| {
        format!(
            "{} ({})",
            units::count(count),
            units::share(count, load.requests)
        )
    };
    let statuses = load.statuses.iter();
    let statuses = statuses.map(|(status, &count)| format!("{status}: {}", part(count)));
    let errors = load.errors.iter();
    let errors = errors.map(|error| format!("{}: {}", error.cause, part(error.count)));
    let thresholds = load.thresholds.iter().map(|threshold| {
        let (mark, value) = (threshold.mark(), threshold.value_in_words());
        format!("{mark} {} ({value})", threshold.expression)
    });
    [
        labelled(
            "latency",
            [[p50, p90, p95, p99].join("  "), [min, mean, max].join("  ")],
        ),
        labelled("transfer", [transfer]),
        labelled("statuses", statuses),
        labelled("errors", errors),
        labelled("thresholds", thresholds),
    ]
    .concat()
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
