//! What opens over a tab: the help, and questions.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::Length;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span, Text};
use ratatui::widgets::{Clear, Padding, Paragraph, Widget};

use crate::app::App;
use crate::keymap::BINDINGS;
use crate::questions::{Choice, Question};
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

pub(super) fn question(
    app: &App,
    question: Question,
    chosen: Choice,
    area: Rect,
    buffer: &mut Buffer,
) {
    let ((title, lines), room) = (
        app.wording(question),
        usize::from(area.width).saturating_sub(6),
    );
    let mut text = Text::from_iter(lines.iter().map(|line| crate::widgets::tail(line, room)));
    let buttons = app.choices(question).iter().flat_map(|&choice| {
        let button = match choice == chosen {
            true => Span::styled(format!("[ {choice:?} ]"), theme::CHOSEN),
            false => Span::raw(format!("  {choice:?}  ")),
        };
        [" ".into(), button, " ".into()]
    });
    text.extend([Line::default(), Line::from_iter(buttons).centered()]);
    popup(title, text, area, buffer);
}

fn popup(title: &str, text: Text<'_>, area: Rect, buffer: &mut Buffer) {
    let area = area.centered(
        Length(text.width().max(title.len()) as u16 + 6),
        Length(text.height() as u16 + 4),
    );
    let block = theme::panel(title)
        .border_style(theme::ACCENT)
        .padding(Padding::symmetric(2, 1));
    Clear.render(area, buffer);
    Paragraph::new(text).block(block).render(area, buffer);
}
