//! A text that fills the screen, and scrolls.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Padding, Paragraph, Widget};

use crate::app::App;
use crate::{theme, widgets};

pub(super) fn draw(
    app: &App,
    title: &str,
    lines: impl Iterator<Item = (String, Style)>,
    area: Rect,
    buffer: &mut Buffer,
) {
    let title = widgets::tail(title, usize::from(area.width).saturating_sub(4));
    let mut block = theme::panel(title).padding(Padding::horizontal(1));
    let inner = block.inner(area);
    let lines: Vec<_> = lines
        .flat_map(|(text, style)| fold(&text, style, inner.width.into()))
        .collect();
    let room = usize::from(inner.height);
    let first = app.scroll.get().min(lines.len().saturating_sub(room));
    app.scroll.set(first);
    if lines.len() > room {
        let place = format!(
            " lines {} to {} of {} ",
            first + 1,
            first + room,
            lines.len()
        );
        block = block.title_bottom(Line::raw(place).right_aligned());
    }
    Paragraph::new(Vec::from_iter(lines.into_iter().skip(first).take(room)))
        .block(block)
        .render(area, buffer);
}

/// Breaks at the edge, not between words: output is laid out by columns.
fn fold(text: &str, style: Style, width: usize) -> Vec<Line<'static>> {
    let (mut lines, mut line, mut used) = (Vec::new(), String::new(), 0);
    for letter in Span::raw(text).styled_graphemes(style) {
        let needed = Span::raw(letter.symbol).width();
        if used + needed > width {
            lines.push(Line::styled(std::mem::take(&mut line), style));
            used = 0;
        }
        line += letter.symbol;
        used += needed;
    }
    lines.push(Line::styled(line, style));
    lines
}
