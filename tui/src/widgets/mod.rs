//! Parts that views are made of. They know nothing of the rig.

pub mod axes;
pub mod chart;
pub mod table;

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Paragraph, Widget, Wrap};

use crate::theme;

/// An empty panel, which says how to fill it.
pub(crate) fn empty(block: Block<'_>, advice: &str, area: Rect, buffer: &mut Buffer) {
    let inner = block.inner(area);
    block.render(area, buffer);
    let lines = advice.len().div_ceil(usize::from(inner.width) * 4 / 5 + 1);
    let text = Paragraph::new(advice).style(theme::QUIET).centered();
    let place = inner.centered_vertically(Constraint::Length(lines as u16));
    text.wrap(Wrap { trim: true }).render(place, buffer);
}

/// A bar that is filled to `part`, from 0 to 1.
pub(crate) fn bar(part: f64, width: usize, style: Style) -> [Span<'static>; 2] {
    let filled = ((part * width as f64).round() as usize).min(width);
    [
        Span::styled("━".repeat(filled), style),
        Span::styled("─".repeat(width - filled), theme::FAINT),
    ]
}

/// Where each span of a line lies, if the line starts at the left of `area`.
pub(crate) fn places(line: &Line<'_>, area: Rect) -> impl Iterator<Item = Rect> {
    line.spans.iter().scan(area.x, move |x, span| {
        let place = Rect::new(*x, area.y, span.width().min(area.width.into()) as u16, 1);
        *x = place.right();
        Some(place.intersection(area))
    })
}

/// Says on a panel's edge how many of its `lines` do not fit.
pub(crate) fn note_overflow(block: Block<'_>, lines: usize, area: Rect) -> Block<'_> {
    match lines.saturating_sub(block.inner(area).height.into()) {
        0 => block,
        hidden => block.title_bottom(Line::raw(format!(" {hidden} more ")).right_aligned()),
    }
}

/// `line`, cut off with an ellipsis if it is wider than `width`.
pub(crate) fn shortened(line: &Line<'_>, width: usize) -> Line<'static> {
    let cut = line.width() > width;
    let mut room = width.saturating_sub(cut.into());
    let kept = line.styled_graphemes(Style::new()).map_while(|letter| {
        let letter = Span::styled(letter.symbol.to_owned(), letter.style);
        room = room.checked_sub(letter.width())?;
        Some(letter)
    });
    kept.chain(cut.then_some("…".into())).collect()
}

/// The end of `text`, behind an ellipsis if it is wider than `width`. A test's name comes last in its id.
pub(crate) fn tail(text: &str, width: usize) -> Span<'static> {
    let whole = Span::raw(text);
    let cut = whole.width() > width;
    let mut room = width.saturating_sub(cut.into());
    let letters: Vec<_> = whole
        .styled_graphemes(Style::new())
        .map(|letter| letter.symbol)
        .collect();
    let fitting = letters.iter().rev().map_while(|letter| {
        room = room.checked_sub(Span::raw(*letter).width())?;
        Some(())
    });
    let kept = &letters[letters.len() - fitting.count()..];
    Span::raw(if cut && width > 0 { "…" } else { "" }.to_owned() + &kept.concat())
}

/// Puts as many items on each line as fit, `gap` apart.
pub(crate) fn flow(items: Vec<Line<'static>>, gap: usize, width: usize) -> Vec<Line<'static>> {
    let mut lines: Vec<Line<'static>> = Vec::new();
    for item in items {
        match lines.last_mut() {
            Some(line) if line.width() + gap + item.width() <= width => {
                line.push_span(" ".repeat(gap));
                line.extend(item);
            }
            _ => lines.push(item),
        }
    }
    lines
}

/// Breaks a text between its words.
pub(crate) fn wrapped(text: &str, style: Style, width: usize) -> Vec<Line<'static>> {
    let word = |word: &str| Span::styled(word.to_owned(), style).into();
    flow(text.split(' ').map(word).collect(), 1, width)
}
