//! What a terminal shows of a load.

use testrig_protocol::units;
use testrig_protocol::view::{Latency, LoadView, RunView};

use crate::table::Column::{Number, Text};
use crate::table::{labelled, table};

pub(crate) fn agents(run: &RunView, load: &LoadView) -> String {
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

pub(crate) fn figures(load: &LoadView) -> String {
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

pub(crate) fn progress(run: &RunView, load: &LoadView) -> String {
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
    figures.join(", ")
}
