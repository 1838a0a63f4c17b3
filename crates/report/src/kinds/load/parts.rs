//! The charts of each scenario, transaction and step, and the heat map of latencies.

use testrig_metrics::names;
use testrig_protocol::view::{IntervalView, LoadView};

use crate::page::charts::{Chart, Charts, Choice, HeatCell, Series};

/// A reader chooses one part at a time. A load of one step has no choice.
pub(super) fn charts(load: &LoadView) -> Option<Charts> {
    let scenarios = load.scenarios.iter().filter(|_| load.scenarios.len() > 1);
    let scenarios = scenarios.map(|one| (format!("scenario {}", one.name), &one.timeline));
    let transactions = load.transactions.iter();
    let transactions = transactions.map(|one| {
        (
            format!("transaction {}", load.label(&one.scenario, &one.name)),
            &one.timeline,
        )
    });
    let steps = load.steps.iter().filter(|_| load.steps.len() > 1);
    let steps = steps.map(|one| {
        (
            format!("step {}", load.label(&one.scenario, &one.name)),
            &one.timeline,
        )
    });
    let streams = load.streams.iter().map(|one| (one.label(), &one.timeline));
    let parts = streams
        .chain(scenarios)
        .chain(transactions)
        .chain(steps)
        .filter(|(_, timeline)| !timeline.is_empty());
    let choices = Vec::from_iter(parts.map(|(label, timeline)| choice(&label, timeline, load)));
    (!choices.is_empty() && load.seconds >= 2.0).then(|| Charts::of_choices(choices, load.seconds))
}

fn choice(label: &str, timeline: &[IntervalView], load: &LoadView) -> Choice {
    // A part has no interval where it did nothing, and a last second that is cut short would look like a collapse.
    let end = load.seconds as u32;
    let spans = Vec::from_iter(
        load.latency_timeline
            .iter()
            .map(|one| one.span)
            .filter(|span| span.second < end),
    );
    let own = Vec::from_iter(spans.iter().map(|span| {
        let found = timeline.binary_search_by_key(&span.second, |one| one.span.second);
        (
            found.ok().map(|index| &timeline[index]),
            f64::from(span.end().min(end) - span.second),
        )
    }));
    let per_second = |label, count: fn(&IntervalView) -> u64| {
        Series::new(
            label,
            own.iter()
                .map(|(one, seconds)| Some(one.map_or(0, count) as f64 / seconds)),
        )
    };
    let latency = |label, ms: fn(&IntervalView) -> Option<f64>| {
        Series::new(label, own.iter().map(|(one, _)| ms((*one)?)))
    };
    let chart = |title, unit, series| Chart {
        title,
        unit,
        series,
    };
    let mut counts = vec![per_second("all", |one| one.count)];
    let is_a_series = names::OF_STREAMS.iter().any(|name| label.starts_with(name));
    counts.extend((!is_a_series).then(|| per_second("failed", |one| one.failed)));
    let title = match label {
        names::OPEN_SOCKETS => "Open sockets",
        _ if is_a_series => "Count a second",
        _ => "Ended a second",
    };
    let times = vec![
        latency("p50", |one| one.p50),
        latency("p95", |one| one.p95),
        latency("p99", |one| one.p99),
    ];
    let mut charts = vec![chart(title, "count", counts)];
    if timeline.iter().any(|one| one.p50.is_some()) {
        charts.insert(usize::from(!is_a_series), chart("Latency", "ms", times));
    }
    let middles = spans
        .iter()
        .zip(&own)
        .map(|(span, (_, seconds))| f64::from(span.second) + seconds / 2.0);
    Choice::new(label, middles.collect(), charts)
}

/// Each cell is shaded by its share of the fullest band of its interval.
pub(super) fn heat_map(load: &LoadView) -> Vec<HeatCell> {
    let cells = load.latency_timeline.iter().flat_map(|one| {
        let most = one.bands.iter().map(|band| band.1).max().unwrap_or(1) as f64;
        let shade = move |count: u64| (100.0 * (count as f64 / most).sqrt()).ceil() / 100.0;
        (one.bands.iter())
            .map(move |&(ms, count)| HeatCell(one.span.second, one.span.end(), ms, shade(count)))
    });
    cells.collect()
}
