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
use crate::tabs::TABS;
use crate::{theme, widgets};

/// The keys of this tab, without those that the person's token does not allow.
pub(super) fn help(app: &App, area: Rect, buffer: &mut Buffer) {
    let principal = app.state.principal.as_ref();
    let entries = || {
        bindings(app.tab)
            .filter_map(|binding| binding.help)
            .filter(|help| help.is_for(principal))
    };
    let keys = |help: &Help| help.keys.replace("{tabs}", &TABS.len().to_string());
    let width = entries()
        .map(|help| keys(&help).chars().count())
        .max()
        .unwrap_or(0);
    let lines = entries().map(|help| {
        let keys = Span::styled(format!("{:>width$}  ", keys(&help)), theme::ACCENT.bold());
        Line::from_iter([keys, help.meaning.into()])
    });
    popup("keys", lines.collect(), area, buffer);
}

pub(super) fn question(question: &Question, chosen: Choice, area: Rect, buffer: &mut Buffer) {
    let room = usize::from(area.width).saturating_sub(6);
    let mut text = Text::from_iter(question.lines.iter().map(|line| widgets::tail(line, room)));
    let buttons = question.choices.iter().flat_map(|&choice| {
        let button = match choice == chosen {
            true => Span::styled(format!("[ {choice:?} ]"), theme::CHOSEN),
            false => Span::raw(format!("  {choice:?}  ")),
        };
        [" ".into(), button, " ".into()]
    });
    text.extend([Line::default(), Line::from_iter(buttons).centered()]);
    popup(question.title, text, area, buffer);
}

pub(super) fn form(form: &Form, area: Rect, buffer: &mut Buffer) {
    const LABEL: usize = 13;
    let width = usize::from(area.width).saturating_sub(6).min(64);
    let lines = form.fields.iter().enumerate().map(|(at, field)| {
        let ((before, after), is_current) = (field.editor.halves(), at == form.at);
        let (pointer, style) = match is_current {
            true => ('▶', theme::ACCENT.bold()),
            false => (' ', theme::STRONG),
        };
        let label = format!("{:LABEL$}", format!("{pointer} {}", field.label));
        let room = width.saturating_sub(LABEL + 2);
        let value = match is_current {
            _ if !field.choices.is_empty() => format!("‹ {before} ›"),
            true => format!("{}▏{after}", widgets::tail(&before, room)),
            false => field.editor.text(),
        };
        let mut line = Line::from_iter([Span::styled(label, style), value.into()]);
        if field.editor.text().is_empty() {
            line.push_span(Span::styled(field.hint.as_str(), theme::QUIET));
        }
        widgets::shortened(&line, width)
    });
    let mut text = Text::from_iter(lines.chain([Line::raw(" ".repeat(width))]));
    if let Some(fault) = &form.fault {
        text.extend(widgets::wrapped(&format!("✗ {fault}"), theme::BAD, width));
    }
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
