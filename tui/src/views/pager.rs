//! A text that fills the screen, and scrolls.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Padding, Paragraph, Widget};

use crate::app::App;
use crate::{theme, widgets};

pub(crate) fn draw(
    app: &App,
    title: &str,
    lines: impl Iterator<Item = (String, Style)>,
    area: Rect,
    buffer: &mut Buffer,
) {
    let lines = lines.flat_map(|(text, style)| fold(&text, style, width(area)));
    scroll(app, title, lines.collect(), area, buffer);
}

/// The width of the text in a pager.
pub(crate) fn width(area: Rect) -> usize {
    usize::from(area.width).saturating_sub(4)
}

/// Draws lines that already fit the pager's width.
pub(crate) fn scroll(
    app: &App,
    title: &str,
    lines: Vec<Line<'_>>,
    area: Rect,
    buffer: &mut Buffer,
) {
    let mut block = theme::panel(widgets::tail(title, width(area))).padding(Padding::horizontal(1));
    let room = usize::from(block.inner(area).height);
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
pub(crate) fn fold(text: &str, style: Style, width: usize) -> Vec<Line<'static>> {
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

/// The printable lines of a text, for [`draw`].
pub(crate) fn lines(text: &str, style: Style) -> impl Iterator<Item = (String, Style)> + use<> {
    let lines = testrig_protocol::units::printable_lines(text);
    lines.into_iter().map(move |line| (line, style))
}
