//! The frame and the labelled axes of a chart, and what is marked on an axis of time.

use std::ops::Range;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Line;
use ratatui::widgets::{Block, Widget};

use crate::theme;

/// Any label fits this width, so that the plot does not shift as its scale changes.
const LABEL_WIDTH: u16 = 5;

/// The room for the plot of a chart in `area`.
pub(crate) fn plot_of(area: Rect) -> Rect {
    let plot = Rect {
        x: area.x + LABEL_WIDTH + 2,
        y: area.y + 1,
        width: area.width.saturating_sub(LABEL_WIDTH + 3),
        height: area.height.saturating_sub(3),
    };
    if plot.is_empty() { Rect::ZERO } else { plot }
}

/// Draws all of a chart but its plot. Each axis gives the label of a share of its length.
pub(crate) fn draw(
    block: Block<'_>,
    across: impl Fn(f64) -> String,
    up: impl Fn(f64) -> String,
    area: Rect,
    buffer: &mut Buffer,
) {
    block.render(area, buffer);
    let plot = plot_of(area);
    if plot.is_empty() {
        return;
    }
    for y in plot.top()..plot.bottom() {
        buffer.set_string(plot.x - 1, y, "│", theme::FAINT);
    }
    let has_middle = plot.height >= 6;
    for share in [0.0, 0.5, 1.0] {
        if share != 0.5 || has_middle {
            let place = Rect::new(area.x + 1, row_of(share, plot), LABEL_WIDTH, 1);
            let label = Line::styled(up(share), theme::QUIET);
            label.right_aligned().render(place, buffer);
        }
    }
    let line = "└".to_owned() + &"─".repeat(plot.width.into());
    buffer.set_string(plot.x - 1, plot.bottom(), line, theme::FAINT);
    let axis = Rect::new(plot.x, plot.bottom(), plot.width, 1);
    let label = |share| Line::styled(across(share), theme::QUIET.fg(ratatui::style::Color::Reset));
    let labels = [
        Some(label(0.0)),
        (plot.width >= 28).then(|| label(0.5).centered()),
        Some(label(1.0).right_aligned()),
    ];
    for mut label in labels.into_iter().flatten() {
        // A line's own style would cover the whole axis.
        let style = std::mem::take(&mut label.style);
        label.spans.iter_mut().for_each(|span| span.style = style);
        label.render(axis, buffer);
    }
}

pub(crate) fn row_of(share: f64, plot: Rect) -> u16 {
    let rows = (share * f64::from(plot.height)) as u16;
    (plot.bottom().saturating_sub(1 + rows)).max(plot.y)
}

pub(crate) fn column_of(share: f64, plot: Rect) -> u16 {
    plot.x + ((share * f64::from(plot.width)) as u16).min(plot.width.saturating_sub(1))
}

/// Puts a symbol where the plot has none.
pub(crate) fn underlay(at: (u16, u16), symbol: char, style: Style, buffer: &mut Buffer) {
    if let Some(cell) = buffer.cell_mut(at).filter(|cell| cell.symbol() == " ") {
        cell.set_char(symbol).set_style(style);
    }
}

/// What all charts on one axis of time show. Its places are shares of that axis.
#[derive(Clone, Default)]
pub(crate) struct TimeMarks {
    pub cursor: Option<Range<f64>>,
    /// Each event's place, and whether it is a warning.
    pub events: Vec<(f64, bool)>,
}

impl TimeMarks {
    pub fn draw(&self, plot: Rect, buffer: &mut Buffer) {
        if plot.is_empty() {
            return;
        }
        let ends = (self.cursor.as_ref())
            .map(|cursor| [cursor.start, cursor.end - 1e-9].map(|end| column_of(end, plot)));
        for x in ends.into_iter().flatten() {
            for y in plot.top()..plot.bottom() {
                // A filled area has no gap for the line.
                if buffer[(x, y)].symbol() == "⣿" {
                    buffer[(x, y)].reset();
                }
                underlay((x, y), '│', theme::STRONG, buffer);
            }
        }
        for &(at, is_warning) in &self.events {
            let x = column_of(at, plot);
            (plot.top()..plot.bottom()).for_each(|y| underlay((x, y), '┊', theme::FAINT, buffer));
            let (mark, style) = match is_warning {
                true => ("!", theme::BAD.bold()),
                false => ("▲", theme::SECOND),
            };
            // A label of the axis stays whole, and the mark goes above it.
            let is_free = ["─", "▲", "!"].contains(&buffer[(x, plot.bottom())].symbol());
            let y = plot.bottom() - u16::from(!is_free);
            buffer[(x, y)].reset();
            buffer.set_string(x, y, mark, style);
        }
        if let Some([first, last]) = ends {
            let width = last.saturating_sub(first) + 1;
            buffer.set_style(Rect::new(first, plot.bottom(), width, 1), theme::CHOSEN);
        }
    }
}

/// The next round number above `value` whose half is round too.
pub(crate) fn round_up(value: f64) -> f64 {
    let value = if value > 0.0 { value * 1.02 } else { 2.0 };
    let magnitude = 10f64.powf(value.log10().floor());
    let steps = [1.0, 1.2, 1.6, 2.0, 3.0, 4.0, 5.0, 6.0, 8.0];
    let fitting = steps.into_iter().find(|step| step * magnitude >= value);
    fitting.unwrap_or(10.0) * magnitude
}
