//! What opens over a tab: the help, and the question on leaving.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::Length;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span, Text};
use ratatui::widgets::{Clear, Padding, Paragraph, Widget};

use crate::app::{App, Choice};
use crate::keymap::BINDINGS;
use crate::theme;

pub(super) fn help(area: Rect, buffer: &mut Buffer) {
    let entries = || BINDINGS.iter().filter_map(|binding| binding.help);
    let width = entries()
        .map(|(keys, _)| keys.chars().count())
        .max()
        .unwrap_or(0);
    let lines = entries().map(|(keys, meaning)| {
        let keys = Span::styled(format!("{keys:>width$}  "), theme::ACCENT.bold());
        Line::from_iter([keys, meaning.into()])
    });
    popup("keys", lines.collect(), area, buffer);
}

pub(super) fn leaving(app: &App, chosen: Choice, area: Rect, buffer: &mut Buffer) {
    let mut text = Text::raw("Stop: end the run now, and keep its results so far.");
    if app.choices().contains(&Choice::Detach) {
        text.push_line("Detach: leave it running on the hub.");
    }
    let buttons = app.choices().iter().flat_map(|&choice| {
        let button = match choice == chosen {
            true => Span::styled(format!("[ {choice:?} ]"), theme::CHOSEN),
            false => Span::raw(format!("  {choice:?}  ")),
        };
        [" ".into(), button, " ".into()]
    });
    text.extend([Line::default(), Line::from_iter(buttons).centered()]);
    popup("the run is still going", text, area, buffer);
}

fn popup(title: &str, text: Text<'_>, area: Rect, buffer: &mut Buffer) {
    let area = area.centered(
        Length(text.width() as u16 + 6),
        Length(text.height() as u16 + 4),
    );
    let block = theme::panel(title)
        .border_style(theme::ACCENT)
        .padding(Padding::symmetric(2, 1));
    Clear.render(area, buffer);
    Paragraph::new(text).block(block).render(area, buffer);
}
