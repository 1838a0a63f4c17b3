//! The map: a cell for each test, or for each group of neighbours, in the order of the listing.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Padding, Paragraph, Widget};
use testrig_protocol::suite::{MapCell, TestNumber};
use testrig_protocol::units;

use super::state::Selection;
use crate::app::App;
use crate::{theme, widgets};

/// The borders and the padding, across and down.
const FRAME: (u16, u16) = (4, 2);

/// The mark, the style and the name of a cell.
fn look(cell: MapCell) -> (&'static str, Style, &'static str) {
    match cell {
        MapCell::Skipped => ("-", Style::new(), "skipped"),
        MapCell::Passed => ("■", theme::GOOD, "passed"),
        MapCell::Waiting => ("·", theme::QUIET, "waiting"),
        MapCell::Begun => ("□", theme::ACCENT, "in hand"),
        MapCell::Running => ("●", theme::SECOND.bold(), "running"),
        MapCell::Flaky => ("~", theme::NOTABLE.bold(), "flaky"),
        MapCell::Quarantined => ("q", theme::NOTABLE, "quarantined"),
        MapCell::NotExecuted => ("?", theme::NOTABLE, "not executed"),
        MapCell::Failed => ("✗", theme::BAD.bold(), "failed"),
    }
}

/// The height in which each of the hub's cells has `pitch` columns.
pub(super) fn height(app: &App, width: u16, pitch: u16) -> u16 {
    let cells = app.tests().charts.as_ref().map_or(0, |all| all.cells.len());
    let across = (width.saturating_sub(FRAME.0) / pitch).max(1);
    cells.div_ceil(across.into()).max(1) as u16 + FRAME.1
}

fn selected_tests(app: &App) -> Vec<TestNumber> {
    match &app.tests().selection {
        Some(Selection::Running(test)) => vec![test.number],
        Some(Selection::Row(row, _)) => {
            Vec::from_iter(app.tests().list.members(*row).map(|one| one.number))
        }
        None => Vec::new(),
    }
}

pub(super) fn draw(app: &App, area: Rect, buffer: &mut Buffer) {
    let block = theme::panel("map").padding(Padding::horizontal(1));
    let Some(charts) = app
        .tests()
        .charts
        .as_ref()
        .filter(|all| !all.cells.is_empty())
    else {
        return widgets::empty(block, "Fills once the tests are listed.", area, buffer);
    };
    let inner = block.inner(area);
    let pitch = if height(app, area.width, 2) <= area.height {
        2
    } else {
        1
    };
    let across = usize::from(inner.width / pitch).max(1);
    let merged = (charts.cells.len()).div_ceil(across * usize::from(inner.height.max(1)));
    let groups = charts.cells.chunks(merged);
    let cells =
        Vec::from_iter(groups.filter_map(|group| group.iter().copied().reduce(MapCell::merge)));
    let per_cell = merged * charts.tests_per_cell.max(1) as usize;

    let span = |&cell: &MapCell| Span::styled(look(cell).0, look(cell).1);
    let mut spans = Vec::from_iter(cells.iter().map(span));
    for test in selected_tests(app) {
        if let Some(span) = spans.get_mut(test.0 as usize / per_cell) {
            span.style = span.style.reversed();
        }
    }
    let gap = Span::raw(if pitch == 2 { " " } else { "" });
    let line = |row: &[Span<'static>]| {
        Line::from_iter(row.iter().flat_map(|one| [one.clone(), gap.clone()]))
    };
    let lines = Vec::from_iter(spans.chunks(across).map(line));

    let mut present = cells;
    present.sort();
    present.dedup();
    let legend = present.iter().flat_map(|cell| {
        [
            " ".into(),
            span(cell),
            format!(" {} ", look(*cell).2).into(),
        ]
    });
    let scale = format!(" {} a cell ", units::counted(per_cell as u64, "test"));
    let block = block
        .title(Line::raw(scale).right_aligned())
        .title_bottom(Line::from_iter(legend).right_aligned());
    Paragraph::new(lines).block(block).render(area, buffer);
}
