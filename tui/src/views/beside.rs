//! The runs of other kinds on Overview, each in a small panel.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Padding, Paragraph, Widget};
use testrig_protocol::replay::ReplayView;
use testrig_protocol::units;
use testrig_protocol::view::{RunView, WorkView};

use super::{figures, pager, run_panel, suite_panels};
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
        if let Some(note) = run_panel::expected(app, run) {
            block =
                block.title_bottom(Line::styled(format!(" {note} "), theme::QUIET).right_aligned());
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
    let Some(work) = run.work() else {
        return Vec::new();
    };
    let (part, words) = work.progress();
    let first = |figures| widgets::flow(figures, 2, width).into_iter().take(1);
    let (words, rest): (_, Vec<_>) = match work {
        WorkView::Load(load) => {
            let requests = units::counted(load.requests, "request");
            let counts = format!("{requests}, {} failed", units::count(load.failed));
            let p95 = units::latency(load.latency_ms.p95);
            let pace = format!("{}, p95 {p95}", units::rate(run.rate()));
            (words, vec![counts.into(), pace.into()])
        }
        WorkView::Tests(suite) => (
            suite_panels::fraction(suite.listed - suite.left, suite.listed),
            first(figures::suite_figures(suite))
                .chain(suite_panels::bucket_bars(run, width))
                .collect(),
        ),
        WorkView::Replay(replay) => {
            let [done, all] = [replay.counts.cases, replay.asked].map(units::count);
            let counts = first(figures::replay_counts(replay));
            (
                format!("{done}/{all}"),
                counts.chain(causes(replay)).collect(),
            )
        }
        WorkView::Model(model) => {
            let failure = model.failure.iter().flat_map(|failure| {
                [
                    Line::styled(format!("✗ {}", failure.step), theme::BAD),
                    failure.shrinking_in_words().into(),
                ]
            });
            let figures = first(figures::model_figures(model));
            (
                units::counted(model.steps, "step"),
                figures.chain(failure).collect(),
            )
        }
    };
    [vec![run_panel::progress(run, part, words, width)], rest].concat()
}

fn causes(replay: &ReplayView) -> impl Iterator<Item = Line<'static>> {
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
