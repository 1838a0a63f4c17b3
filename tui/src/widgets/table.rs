//! A table that drops its least important columns to fit, and scrolls to its selected row.

use ratatui::buffer::Buffer;
use ratatui::layout::{HorizontalAlignment, Rect};
use ratatui::text::Line;
use ratatui::widgets::{Block, HighlightSpacing, Row, StatefulWidget, Table, TableState};

use super::shortened;
use crate::theme;

pub(crate) const POINTER: &str = "▶ ";
const GAP: u16 = 2;
/// The two borders and the titles.
pub(crate) const FRAME_HEIGHT: u16 = 3;

pub(crate) struct Column<'a> {
    pub title: String,
    pub alignment: HorizontalAlignment,
    /// The column is widened to this, so that the table stays still while its figures change.
    pub least_width: u16,
    /// The wide columns share the room that is left.
    pub is_wide: bool,
    /// Where room is short, the column with the highest number is dropped first.
    pub spare: u8,
    /// The column has one cell for each row on show.
    pub cells: Vec<Line<'a>>,
}

impl<'a> Column<'a> {
    /// A column of words, which takes the room that is left.
    pub fn wide(title: &str, cells: impl Iterator<Item = Line<'a>>) -> Self {
        Self {
            title: title.to_owned(),
            alignment: HorizontalAlignment::Left,
            least_width: 12,
            is_wide: true,
            spare: 0,
            cells: cells.collect(),
        }
    }

    pub fn figures(title: &str, spare: u8, cells: impl Iterator<Item = Line<'a>>) -> Self {
        Self {
            alignment: HorizontalAlignment::Right,
            least_width: 0,
            is_wide: false,
            spare,
            ..Self::wide(title, cells)
        }
    }

    fn width(&self, most: u16) -> u16 {
        if self.is_wide {
            return self.least_width;
        }
        let widths = self.cells.iter().map(Line::width);
        let widest = widths.fold(Line::raw(&self.title).width(), usize::max);
        (widest.min(most.into()) as u16).max(self.least_width)
    }
}

/// Which of `count` rows fit into `area`, with the selected one in the middle if it can be.
pub(crate) fn window(count: usize, selected: usize, area: Rect) -> std::ops::Range<usize> {
    let room = usize::from(area.height.saturating_sub(FRAME_HEIGHT));
    let start = selected
        .saturating_sub(room / 2)
        .min(count.saturating_sub(room));
    start..count.min(start + room)
}

pub(crate) fn draw(
    block: Block<'_>,
    mut columns: Vec<Column<'_>>,
    selected: Option<usize>,
    area: Rect,
    buffer: &mut Buffer,
) {
    let room = block
        .inner(area)
        .width
        .saturating_sub(Line::raw(POINTER).width() as u16 + 1);
    let width = |column: &Column<'_>| column.width(room / 2);
    let rest = |columns: &[Column<'_>]| {
        let mut widths = columns.iter().map(|column| width(column) + GAP);
        widths.try_fold(room + GAP, u16::checked_sub)
    };
    while rest(&columns).is_none()
        && let Some(spare) = (1..columns.len()).max_by_key(|&index| columns[index].spare)
    {
        columns.remove(spare);
    }
    let wide = columns.iter().filter(|column| column.is_wide).count();
    let rest = rest(&columns).unwrap_or(0) / wide.max(1) as u16;
    let width = |column: &Column<'_>| width(column) + if column.is_wide { rest } else { 0 };
    let titles = columns
        .iter()
        .map(|c| Line::raw(&c.title).alignment(c.alignment));
    let rows = (0..columns[0].cells.len()).map(|index| {
        let cell =
            |c: &Column<'_>| shortened(&c.cells[index], width(c).into()).alignment(c.alignment);
        Row::new(columns.iter().map(cell))
    });
    let widths = columns.iter().map(width);
    Table::new(rows, widths)
        .block(block)
        .header(Row::new(titles).style(theme::QUIET))
        .column_spacing(GAP)
        .highlight_symbol(Line::styled(POINTER, theme::ACCENT))
        .highlight_spacing(HighlightSpacing::Always)
        .row_highlight_style(theme::STRONG)
        .render(area, buffer, &mut TableState::new().with_selected(selected));
}
