//! A run's main figures, as short lines.

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use testrig_protocol::model::ModelView;
use testrig_protocol::replay::ReplayView;
use testrig_protocol::suite::SuiteView;
use testrig_protocol::units;
use testrig_protocol::view::{LoadView, RunView};

use crate::theme;

fn figure(value: String, style: Style, name: &str) -> Line<'static> {
    Line::from_iter([
        Span::styled(value, style.bold()),
        Span::styled(format!(" {name}"), theme::QUIET),
    ])
}

pub(super) fn replay_counts(replay: &ReplayView) -> Vec<Line<'static>> {
    let counts = replay.counts;
    let all = [
        (counts.matched, theme::GOOD, "matched"),
        (counts.mismatched, theme::BAD, "mismatched"),
        (counts.errors, theme::BAD, "errors"),
        (counts.blocked, theme::NOTABLE, "blocked"),
    ];
    all.map(|(count, style, name)| {
        figure(
            units::count(count),
            if count > 0 { style } else { Style::new() },
            name,
        )
    })
    .into()
}

pub(super) fn replay_figures(replay: &ReplayView) -> [Line<'static>; 4] {
    let reasons = replay.counts.by_reason;
    [
        (units::count(reasons.result), "by result"),
        (units::count(reasons.content), "by content"),
        (units::latency(replay.old_ms), "old mean"),
        (units::latency(replay.new_ms), "new mean"),
    ]
    .map(|(value, name)| figure(value, Style::new(), name))
}

pub(super) fn model_figures(model: &ModelView) -> Vec<Line<'static>> {
    let covered = model.coverage.parts().map(|(noun, covered, all)| {
        figure(
            format!(
                "{}/{}",
                units::count(covered.into()),
                units::count(all.into())
            ),
            if covered == all {
                theme::GOOD
            } else {
                Style::new()
            },
            noun,
        )
    });
    covered
        .chain([figure(
            units::seconds(model.seconds),
            Style::new(),
            "elapsed",
        )])
        .collect()
}

pub(super) fn suite_figures(suite: &SuiteView) -> Vec<Line<'static>> {
    let counts = suite.counts.present();
    let counts = counts.map(|(outcome, count)| {
        figure(
            units::count(count.into()),
            theme::of_outcome(outcome).1,
            &outcome.to_string(),
        )
    });
    counts
        .chain([figure(
            units::seconds(suite.seconds),
            Style::new(),
            "elapsed",
        )])
        .collect()
}

pub(super) fn load_figures(run: &RunView, load: &LoadView, users: u64) -> Vec<Line<'static>> {
    let plain = |value, name| figure(value, Style::new(), name);
    let asked = if run.verdict.is_some() {
        load.asked.users.into()
    } else {
        load.asked.now as u64
    };
    let level = match load.asked.rate {
        Some(peak) => plain(
            units::exact_rate(if run.verdict.is_some() {
                peak
            } else {
                load.asked.now
            }),
            "asked",
        ),
        None if run.verdict.is_some() || users == asked => plain(units::count(asked), "users"),
        None => plain(
            format!("{} of {}", units::count(users), units::count(asked)),
            "users",
        ),
    };
    let alarm = if load.failed > 0 {
        theme::BAD
    } else {
        Style::new()
    };
    vec![
        level,
        plain(units::count(load.requests), "requests"),
        plain(
            units::rate(run.rate()),
            if run.verdict.is_some() { "mean" } else { "now" },
        ),
        figure(units::count(load.failed), alarm, "failed"),
        plain(units::latency(load.latency_ms.p50), "p50"),
        plain(units::latency(load.latency_ms.p95), "p95"),
        plain(units::latency(load.latency_ms.p99), "p99"),
        plain(units::latency(load.latency_ms.max), "max"),
        plain(units::bytes(load.bytes_received), "received"),
    ]
}

pub(super) fn thresholds(run: &RunView, load: &LoadView) -> Vec<Line<'static>> {
    let thresholds = load.thresholds.iter().map(|threshold| {
        let (mark, style) = match (threshold.value, run.verdict) {
            (None, verdict) if verdict.is_none() || run.agents.is_empty() => ('·', Style::new()),
            _ if threshold.passed => (threshold.mark(), theme::GOOD),
            _ => (threshold.mark(), theme::BAD),
        };
        Line::from_iter([
            Span::styled(format!("{mark} {}", threshold.expression), style),
            Span::raw(format!(" ({})", threshold.value_in_words())),
        ])
    });
    thresholds.collect()
}
