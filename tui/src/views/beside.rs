//! The runs of other kinds on Overview, each in a small panel.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Padding, Paragraph, Widget};
use testrig_protocol::units;
use testrig_protocol::view::RunView;

use super::{pager, run_panel, suite_panels};
use crate::app::App;
use crate::{Tie, theme, widgets};

const LEAST_WIDTH: u16 = 38;

/// Those that are going on, as far as there is room.
pub(super) fn shown(app: &App, area: Rect) -> Vec<&RunView> {
    let is_shown = |run: &&RunView| run.verdict.is_none() || app.tie == Tie::Demo;
    app.state
        .runs
        .iter()
        .skip(1)
        .filter(is_shown)
        .take((area.width / LEAST_WIDTH).max(1).into())
        .collect()
}

/// Takes the top of `area` for them, and returns the rest.
pub(super) fn draw(app: &App, area: Rect, buffer: &mut Buffer) -> Rect {
    let runs = shown(app, area);
    let height = if runs.is_empty() {
        0
    } else {
        (area.height * 2 / 7).min(9)
    };
    let [top, rest] = area.layout(&Layout::vertical([Length(height), Fill(1)]));
    for (run, &area) in runs
        .iter()
        .zip(&*Layout::horizontal(vec![Fill(1); runs.len()]).split(top))
    {
        let mut block =
            theme::panel(format!("run {}: {}", run.id, run.name)).padding(Padding::horizontal(1));
        let expected = run
            .replay
            .as_ref()
            .map(|_| " these mismatches are expected ")
            .or(run.model.as_ref().map(|_| " its failure is expected "));
        if let Some(note) = expected.filter(|_| app.tie == Tie::Demo) {
            block = block.title_bottom(Line::styled(note, theme::QUIET).right_aligned());
        }
        let width = pager::width(area);
        let lines = lines(run, width)
            .into_iter()
            .map(|line| widgets::shortened(&line, width));
        Paragraph::new(Vec::from_iter(lines))
            .block(block)
            .render(area, buffer);
    }
    rest
}

fn lines(run: &RunView, width: usize) -> Vec<Line<'static>> {
    let mut lines = Vec::new();
    if let Some(load) = &run.load {
        lines.push(run_panel::progress(
            run,
            load.progress(),
            load.progress_in_words(),
            width,
        ));
        lines.push(
            format!(
                "{}, {} failed",
                units::counted(load.requests, "request"),
                units::count(load.failed)
            )
            .into(),
        );
        lines.push(
            format!(
                "{}, p95 {}",
                units::rate(run.rate()),
                units::latency(load.latency_ms.p95)
            )
            .into(),
        );
    }
    if let Some(suite) = &run.suite {
        lines.push(run_panel::progress(
            run,
            suite.progress(),
            suite_panels::fraction(suite.listed - suite.left, suite.listed),
            width,
        ));
        lines.extend(
            run_panel::flow(run_panel::suite_figures(suite), 2, width)
                .into_iter()
                .take(1),
        );
        lines.extend(suite_panels::bucket_bars(run, width));
    }
    if let Some(model) = &run.model {
        lines.push(run_panel::progress(
            run,
            model.progress,
            units::counted(model.steps, "step"),
            width,
        ));
        lines.extend(
            run_panel::flow(run_panel::model_figures(model), 2, width)
                .into_iter()
                .take(1),
        );
        for failure in model.failure.iter() {
            lines.extend([
                Line::styled(format!("✗ {}", failure.step), theme::BAD),
                failure.shrinking_in_words().into(),
            ]);
        }
    }
    if let Some(replay) = &run.replay {
        let words = format!(
            "{}/{}",
            units::count(replay.counts.cases),
            units::count(replay.asked)
        );
        lines.push(run_panel::progress(run, replay.progress(), words, width));
        lines.extend(
            run_panel::flow(run_panel::replay_counts(replay), 2, width)
                .into_iter()
                .take(1),
        );
        let widest = replay
            .causes
            .iter()
            .map(|one| units::count(one.count).len())
            .max()
            .unwrap_or(0);
        lines.extend(replay.causes.iter().map(|one| {
            let count = Span::styled(
                format!("{:>widest$} ", units::count(one.count)),
                theme::of_reason(Some(one.reason)).1,
            );
            Line::from_iter([count, one.cause.clone().into()])
        }));
    }
    lines
}
