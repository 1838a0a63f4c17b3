//! What a load adds to the panels that all kinds share.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use testrig_protocol::units;
use testrig_protocol::view::{AgentView, LoadView, RunAgent, RunView};

use super::charts::{Chart, Charts};
use crate::app::App;
use crate::tab::KindView;
use crate::theme;
use crate::views::run_panel::figure;
use crate::views::side_by_side;
use crate::widgets::flow;

impl KindView for LoadView {
    fn subject_line(&self, run: &RunView) -> Option<String> {
        (!run.name.ends_with(&self.request)).then(|| self.request.clone())
    }

    fn figures(&self, run: &RunView, users: u64, width: usize) -> Vec<Line<'static>> {
        let first = flow(load_figures(run, self, users), 3, width)
            .into_iter()
            .take(1);
        first.chain(flow(thresholds(run, self), 3, width)).collect()
    }

    fn summary(&self, run: &RunView, _: usize) -> (String, Vec<Line<'static>>) {
        let requests = units::counted(self.requests, "request");
        let counts = format!("{requests}, {} failed", units::count(self.failed));
        let p95 = units::latency(self.latency_ms.p95);
        let pace = format!("{}, p95 {p95}", units::rate(run.rate()));
        (self.progress_in_words(), vec![counts.into(), pace.into()])
    }

    fn activity(&self, agent: &AgentView, part: &RunAgent) -> String {
        let users = units::counted(agent.users, "user");
        format!("{}, {users}", units::rate(part.rate))
    }

    fn failing(&self) -> Option<String> {
        let mut judged = self.thresholds.iter().filter(|one| one.value.is_some());
        let breached = judged
            .find(|one| !one.passed)
            .map(|one| one.expression.clone());
        breached.or((self.failed > 0).then(|| format!("{} failed", units::count(self.failed))))
    }

    fn draw_overview(&self, app: &App, run: &RunView, area: Rect, buffer: &mut Buffer) {
        if self.series_of_long_streams().is_some() {
            return super::panels::streams(self, area, buffer);
        }
        let charts = Charts::new(app, run, self);
        let shown = [Chart::Rate, Chart::Latency, Chart::Errors];
        for (chart, area) in shown.into_iter().zip(side_by_side::<3>(area)) {
            charts.draw(chart, area, buffer);
        }
    }
}

fn load_figures(run: &RunView, load: &LoadView, users: u64) -> Vec<Line<'static>> {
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
    // Some scenarios have users, and others a rate.
    let at_work =
        (load.asked.mixed && run.verdict.is_none()).then(|| plain(units::count(users), "users"));
    // A narrow screen cuts the last figures, so streams go before the latency only if that says nothing.
    let streams = (load.stream_figures().into_iter()).map(|(value, name)| plain(value, name));
    let (first, later): (Vec<_>, Vec<_>) =
        streams.partition(|_| load.series_of_long_streams().is_some());
    at_work
        .into_iter()
        .chain([
            level,
            plain(units::count(load.requests), "requests"),
            plain(
                units::rate(run.rate()),
                if run.verdict.is_some() { "mean" } else { "now" },
            ),
            figure(units::count(load.failed), alarm, "failed"),
        ])
        .chain(first)
        .chain([
            plain(units::latency(load.latency_ms.p50), "p50"),
            plain(units::latency(load.latency_ms.p95), "p95"),
            plain(units::latency(load.latency_ms.p99), "p99"),
        ])
        .chain(later)
        .chain([
            plain(units::latency(load.latency_ms.max), "max"),
            plain(units::bytes(load.bytes_received), "received"),
        ])
        .collect()
}

fn thresholds(run: &RunView, load: &LoadView) -> Vec<Line<'static>> {
    // Those that do not hold come first, since a small screen may cut the rest.
    let mut all = Vec::from_iter(&load.thresholds);
    all.sort_by_key(|threshold| threshold.passed || threshold.value.is_none());
    let thresholds = all.into_iter().map(|threshold| {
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
