//! The first and the last line: the tabs and the hub, and the keys that work now.

use crossterm::event::KeyCode;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;

use testrig_protocol::token::Principal;

use crate::app::{App, Focus};
use crate::keymap::{self, bindings};
use crate::tabs::TABS;
use crate::{theme, widgets};

fn tabs(app: &App, is_wide: bool, is_tight: bool) -> Line<'static> {
    let mut tabs = Line::from_iter(is_wide.then(|| Span::styled(" testrig ", theme::STRONG)));
    let gap = if is_tight { "" } else { " " };
    for (number, &tab) in (1..).zip(TABS) {
        let count = Some((tab.badge)(app)).filter(|&count| count > 0);
        let name = tab.name;
        let badge = String::from_iter(count.map(|count| format!(" ({count})")));
        let margin = if is_wide { " " } else { "" };
        tabs.push_span(margin);
        tabs.push_span(match tab == app.tab {
            true => Span::styled(format!(" {number} {name}{badge} "), theme::CHOSEN),
            false => Span::raw(format!(" {number}{gap}{name}{badge}{margin}")),
        });
    }
    tabs
}

pub(super) fn header(app: &App, area: Rect, buffer: &mut Buffer) {
    let principal = app.state.principal.as_ref();
    let (long, short) = match principal.filter(|principal| principal.may_submit()) {
        _ if app.state.lost.is_some() => ("hub lost, retrying".to_owned(), "hub lost"),
        _ if app.is_local() => ("on this machine".to_owned(), "local"),
        Some(Principal { name, .. }) => (format!("{name} at {}", app.hub), name.as_str()),
        None => (format!("{} (view only)", app.hub), "view only"),
    };
    let (mark, style, emphasis) = match app.state.lost {
        Some(_) => ("✗", theme::BAD.bold(), theme::BAD.bold()),
        None => ("●", theme::GOOD, theme::QUIET),
    };
    let room = |tabs: &Line<'_>| usize::from(area.width).saturating_sub(tabs.width() + 4);
    // The spaces within the other tabs' labels give way before the hub's state does.
    let is_wide = area.width >= 115;
    let tabs = Some(tabs(app, is_wide, false))
        .filter(|whole| room(whole) >= short.len().min(9))
        .unwrap_or_else(|| tabs(app, is_wide, true));
    let room = room(&tabs);
    let words = if long.len() > room { short } else { &long };
    let words = widgets::shortened(&Line::styled(words, emphasis), room);
    let mark = Span::styled(format!("{mark} "), style);
    let hub = Line::from_iter([mark].into_iter().chain(words).chain([" ".into()]));
    hub.right_aligned().render(area, buffer);
    // Each tab has a margin and a label, after any name of the program.
    let places = widgets::places(&tabs, area).skip(usize::from(is_wide) + 1);
    for (place, &tab) in places.step_by(2).zip(TABS) {
        app.on_click(place, move |app, _| app.switch_to(tab));
    }
    tabs.render(area, buffer);
}

/// A key that works now, as the footer writes it, and what it does.
type Hint = (KeyCode, String, &'static str);

/// The line that is being typed, and the keys that work now.
fn hints(app: &App) -> (String, Vec<Hint>) {
    let typing = |enter| {
        let keys = [(KeyCode::Enter, enter), (KeyCode::Esc, "cancel")];
        Vec::from(keys.map(|(key, word)| (key, key.to_string(), word)))
    };
    if app.menu.is_some() {
        return (" Type to narrow the list. ".to_owned(), typing("choose"));
    } else if app.pager.is_typing {
        return (format!(" /{}▏ ", app.pager.query), typing("keep"));
    }
    let mut hints: Vec<Hint> = Vec::new();
    for binding in bindings(app.tab) {
        // The first binding of a key wins.
        let is_free = hints.iter().all(|(key, ..)| *key != binding.keys[0]);
        let word = (binding.word)(app).filter(|_| is_free);
        hints.extend(word.map(|word| (binding.keys[0], binding.label(), word)));
    }
    let filter = (app.focus == Focus::Filter).then(|| format!(" /{}▏ ", app.filter));
    (filter.unwrap_or_default(), hints)
}

pub(super) fn footer(app: &App, area: Rect, buffer: &mut Buffer) {
    let (typed, hints) = hints(app);
    let mut line = Line::from(Span::raw(typed));
    let mut hints = Vec::from_iter(hints.into_iter().enumerate());
    // The ways to leave, to go back and to learn the other keys are the last to give way.
    let is_vital = |key: &str| {
        ["q", "?", "Esc", "o", ":"]
            .iter()
            .position(|&one| one == key)
    };
    hints.sort_by_key(|(_, (_, key, _))| is_vital(key).unwrap_or(usize::MAX));
    let mut room = (usize::from(area.width) + 1).saturating_sub(line.width());
    hints.retain(|(_, (_, key, word))| {
        let left = room.checked_sub(key.chars().count() + word.len() + 3);
        room = left.unwrap_or(room);
        left.is_some()
    });
    hints.sort_by_key(|(place, _)| *place);
    for (_, (_, key, word)) in &hints {
        line.push_span(Span::styled(format!(" {key}"), theme::ACCENT.bold()));
        line.push_span(format!(" {word} "));
    }
    let keys = hints.iter().flat_map(|(_, (key, ..))| [*key; 2]);
    for (place, key) in widgets::places(&line, area).skip(1).zip(keys) {
        app.on_click(place, move |app, _| keymap::handle(app, key));
    }
    line.render(area, buffer);
}
