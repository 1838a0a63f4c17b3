//! The runs of other kinds on Overview, each in a small panel.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::Line;
use ratatui::widgets::{Padding, Paragraph, Widget};
use testrig_protocol::view::RunView;

use crate::app::App;
use crate::tabs::kind_of;
use crate::views::{pager, run_panel};
use crate::{theme, widgets};

/// Takes the top of `area` for them, and returns the rest.
pub(super) fn draw(app: &App, area: Rect, buffer: &mut Buffer) -> Rect {
    let runs = run_panel::runs_beside(app, area);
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
        if let Some(note) = run_panel::demo_note(app, run) {
            block =
                block.title_bottom(Line::styled(format!(" {note} "), theme::QUIET).right_aligned());
        }
        let width = pager::width(area);
        let lines = lines(run, width)
            .into_iter()
            .map(|line| widgets::shortened(&line, width));
        if !app.panels.is_enlarged {
            let (id, kind) = (run.id, run.kind);
            app.on_click(area, move |app, _| app.open_run(id, kind));
            Paragraph::new(Vec::from_iter(lines))
                .block(block)
                .render(area, buffer);
        }
    }
    rest
}

fn lines(run: &RunView, width: usize) -> Vec<Line<'static>> {
    let Some((work, kind)) = run.work().zip(kind_of(run)) else {
        return Vec::new();
    };
    let (words, rest) = kind.summary(run, width);
    [
        vec![run_panel::progress(run, work.progress().0, words, width)],
        rest,
    ]
    .concat()
}
