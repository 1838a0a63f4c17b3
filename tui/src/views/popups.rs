//! What opens over a tab: the help, menus, questions and forms.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::Length;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span, Text};
use ratatui::widgets::{Clear, Padding, Paragraph, Widget};

use crate::app::App;
use crate::form::Form;
use crate::keymap::{Help, bindings};
use crate::menu::Menu;
use crate::questions::{Choice, Question};
use crate::tabs::TABS;
use crate::widgets::table::POINTER;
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
    let (mut text, room) = (
        Text::from_iter(lines),
        usize::from(area.height).saturating_sub(2),
    );
    let (all, hidden) = (text.height(), text.height().saturating_sub(room));
    app.scroll.update(|first| first.min(hidden));
    // A line of the full width keeps the popup still while it scrolls.
    let widest = text.width();
    text.lines.drain(..app.scroll.get());
    if let Some(first) = text.lines.first_mut() {
        first.push_span(" ".repeat(widest - first.width()));
    }
    let title = match hidden {
        0 => "keys".to_owned(),
        _ => format!(
            "keys, {} to {} of {all}",
            app.scroll.get() + 1,
            app.scroll.get() + room
        ),
    };
    popup(&title, text, area, buffer);
}

pub(super) fn menu(app: &App, menu: &Menu, area: Rect, buffer: &mut Buffer) {
    let (items, width) = (
        menu.matching(),
        usize::from(area.width).saturating_sub(6).min(72),
    );
    let room = usize::from(area.height).saturating_sub(5).min(16);
    let first = (menu.selected + 1).saturating_sub(room);
    let mut text = Text::from(Line::styled(
        format!("{:width$}", format!("> {}▏", menu.query)),
        theme::STRONG,
    ));
    for (index, (_, item)) in items.iter().enumerate().skip(first).take(room) {
        let label = match index == menu.selected {
            true => Line::styled(format!("{POINTER}{}", item.label), theme::ACCENT.bold()),
            false => Line::raw(format!("  {}", item.label)),
        };
        let mut line =
            widgets::shortened(&label, width.saturating_sub(item.hint.len().min(12) + 2));
        let rest = width.saturating_sub(line.width());
        let hint = widgets::shortened(
            &Line::styled(&item.hint, theme::QUIET),
            rest.saturating_sub(2),
        );
        line.push_span(" ".repeat(rest.saturating_sub(hint.width())));
        line.extend(hint);
        text.push_line(line);
    }
    text.extend(
        items
            .is_empty()
            .then(|| Line::styled("  Nothing has these words.", theme::QUIET)),
    );
    let title = match items.len() > room {
        true => format!("{}, {} of {}", menu.title, menu.selected + 1, items.len()),
        false => menu.title.to_owned(),
    };
    // The popup hangs from the top, so that its first line stays still while the list shrinks.
    let top = Rect {
        height: area.height.min(text.height() as u16 + 4),
        ..area
    };
    let inner = popup(&title, text, top, buffer);
    app.on_click(inner, move |app, at| {
        app.choose_from_menu(first + usize::from((at.y - inner.y).checked_sub(1)?))
    });
}

pub(super) fn question(
    app: &App,
    question: &Question,
    chosen: Choice,
    area: Rect,
    buffer: &mut Buffer,
) {
    let room = usize::from(area.width).saturating_sub(6);
    let mut text = Text::from_iter(question.lines.iter().map(|line| widgets::tail(line, room)));
    let buttons = question.choices.iter().flat_map(|&choice| {
        let button = match choice == chosen {
            true => Span::styled(format!("[ {choice:?} ]"), theme::CHOSEN),
            false => Span::raw(format!("  {choice:?}  ")),
        };
        [" ".into(), button, " ".into()]
    });
    let buttons = Line::from_iter(buttons);
    text.extend([Line::default(), buttons.clone().centered()]);
    let inner = popup(question.title, text, area, buffer);
    let mut row = inner.rows().next_back().unwrap_or_default();
    row.x += (row.width / 2).saturating_sub(buttons.width() as u16 / 2);
    let places = widgets::places(&buttons, row).skip(1).step_by(3);
    for (place, &choice) in places.zip(question.choices) {
        app.on_click(place, move |app, _| app.answer(choice));
    }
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

/// Returns where the text is.
fn popup(title: &str, text: Text<'_>, area: Rect, buffer: &mut Buffer) -> Rect {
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
    let inner = block.inner(area);
    Paragraph::new(text).block(block).render(area, buffer);
    inner
}
