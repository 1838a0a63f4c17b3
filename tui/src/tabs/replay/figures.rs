//! What a replay adds to the panels that all kinds share.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use testrig_protocol::replay::ReplayView;
use testrig_protocol::units;
use testrig_protocol::view::{AgentView, RunAgent, RunView};

use super::panels;
use crate::app::App;
use crate::tab::KindView;
use crate::theme;
use crate::views::halves_if_tall;
use crate::views::run_panel::figure;
use crate::widgets::flow;

impl KindView for ReplayView {
    fn subject_line(&self, _: &RunView) -> Option<String> {
        Some(self.subject())
    }

    fn figures(&self, _: &RunView, _: u64, width: usize) -> Vec<Line<'static>> {
        let groups = [replay_counts(self), replay_figures(self).into()];
        flow(groups.map(|group| flow(group, 3, width)).concat(), 6, width)
    }

    fn summary(&self, _: &RunView, width: usize) -> (String, Vec<Line<'static>>) {
        let [done, all] = [self.counts.cases, self.asked].map(units::count);
        let first = flow(replay_counts(self), 2, width).into_iter().take(1);
        (
            format!("{done}/{all}"),
            first.chain(cause_lines(self)).collect(),
        )
    }

    fn activity(&self, _: &AgentView, part: &RunAgent) -> String {
        part.replay.unwrap_or_default().in_words()
    }

    fn failing(&self) -> Option<String> {
        let counts = [
            (self.counts.mismatched, "mismatched"),
            (self.counts.errors, "without an answer"),
        ];
        let (count, words) = counts.into_iter().find(|one| one.0 > 0)?;
        Some(format!("{} {words}", units::count(count)))
    }

    fn draw_overview(&self, app: &App, _: &RunView, area: Rect, buffer: &mut Buffer) {
        let [upper, lower] = halves_if_tall(area);
        app.panel(upper, buffer, |area, buffer| {
            panels::causes(app, self, area, buffer)
        });
        app.panel(lower, buffer, |area, buffer| {
            panels::types(app, self, area, buffer)
        });
    }

    fn demo_note(&self) -> Option<&'static str> {
        Some("these mismatches are expected")
    }

    fn explains_failure(&self) -> bool {
        true
    }
}

fn replay_counts(replay: &ReplayView) -> Vec<Line<'static>> {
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

fn replay_figures(replay: &ReplayView) -> [Line<'static>; 4] {
    let reasons = replay.counts.by_reason;
    [
        (units::count(reasons.result), "by result"),
        (units::count(reasons.content), "by content"),
        (units::latency(replay.old_ms), "old mean"),
        (units::latency(replay.new_ms), "new mean"),
    ]
    .map(|(value, name)| figure(value, Style::new(), name))
}

fn cause_lines(replay: &ReplayView) -> impl Iterator<Item = Line<'static>> {
    let counts = replay
        .causes
        .iter()
        .map(|one| units::count(one.count).len());
    let widest = counts.max().unwrap_or(0);
    replay.causes.iter().map(move |one| {
        let count = Span::styled(
            format!("{:>widest$} ", units::count(one.count)),
            theme::of_reason(Some(one.reason)).1,
        );
        Line::from_iter([count, one.cause.clone().into()])
    })
}
