//! What opens over a tab: the help, questions and forms.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::Length;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span, Text};
use ratatui::widgets::{Clear, Padding, Paragraph, Widget};

use crate::app::App;
use crate::form::Form;
use crate::keymap::{Help, bindings};
use crate::questions::{Choice, Question};
use crate::theme;

/// The keys of this tab, without those that the person's token does not allow.
pub(super) fn help(app: &App, area: Rect, buffer: &mut Buffer) {
    let pass = app.state.pass.as_ref();
    let entries = || {
        bindings(app.tab)
            .filter_map(|binding| binding.help)
            .filter(|help| help.is_for(pass))
    };
    let width = entries()
        .map(|help| help.keys.chars().count())
        .max()
        .unwrap_or(0);
    let lines = entries().map(|Help { keys, meaning, .. }| {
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

pub(super) fn form(form: &Form, area: Rect, buffer: &mut Buffer) {
    const LABEL: usize = 13;
    let width = usize::from(area.width).saturating_sub(6).min(64);
    let lines = form.fields.iter().enumerate().map(|(at, field)| {
        let ((before, after), is_current) = (field.editor.halves(), at == form.at);
        let label = format!(
            "{:LABEL$}",
            format!("{} {}", if is_current { '▶' } else { ' ' }, field.label)
        );
        let value = match is_current {
            _ if !field.choices.is_empty() => format!("‹ {before} ›"),
            true => format!(
                "{}▏{after}",
                crate::widgets::tail(before, width.saturating_sub(LABEL + 2))
            ),
            false => field.editor.text().to_owned(),
        };
        let hint = Span::styled(
            if field.editor.text().is_empty() {
                field.hint.as_str()
            } else {
                ""
            },
            theme::QUIET,
        );
        let label = Span::styled(
            label,
            if is_current {
                theme::ACCENT.bold()
            } else {
                theme::STRONG
            },
        );
        crate::widgets::shortened(&Line::from_iter([label, value.into(), hint]), width)
    });
    let mut text = Text::from_iter(lines.chain([Line::raw(" ".repeat(width))]));
    let fault = form
        .fault
        .iter()
        .flat_map(|fault| ["✗"].into_iter().chain(fault.split(' ')));
    text.extend(crate::widgets::flow(
        fault
            .map(|word| Span::styled(word.to_owned(), theme::BAD).into())
            .collect(),
        1,
        width,
    ));
    popup(&form.title, text, area, buffer);
}

fn popup(title: &str, text: Text<'_>, area: Rect, buffer: &mut Buffer) {
    let area = area.centered(
        Length(text.width().max(title.len()) as u16 + 6),
        Length(text.height() as u16 + 4),
    );
    let block = theme::panel(title)
        .border_style(theme::ACCENT)
        .padding(Padding::symmetric(
            2,
            (usize::from(area.height) >= text.height() + 4).into(),
        ));
    Clear.render(area, buffer);
    Paragraph::new(text).block(block).render(area, buffer);
}
