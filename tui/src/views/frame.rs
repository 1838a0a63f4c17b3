//! The first and the last line: the tabs and the hub, and the keys that work now.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;

use testrig_protocol::token::Principal;

use crate::app::{App, Focus};
use crate::keymap::bindings;
use crate::tabs::TABS;
use crate::{WatchMode, theme, widgets};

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
    let (long, short) = match app.mode {
        _ if app.state.lost.is_some() => ("hub lost, retrying".to_owned(), "hub lost"),
        WatchMode::Local | WatchMode::Demo => ("on this machine".to_owned(), "local"),
        _ if let Some(Principal { name, .. }) =
            principal.filter(|principal| principal.may_submit()) =>
        {
            (format!("{name} at {}", app.hub), name.as_str())
        }
        _ => (format!("{} (view only)", app.hub), "view only"),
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
    tabs.render(area, buffer);
}

pub(super) fn footer(app: &App, width: usize) -> Line<'static> {
    let mut line = Line::default();
    if app.focus == Focus::Filter {
        line.push_span(format!(" /{}▏ ", app.filter));
    }
    let mut hints: Vec<_> = bindings(app.tab)
        .filter_map(|binding| Some((binding.label(), (binding.word)(app)?)))
        .enumerate()
        .collect();
    // The ways to leave, to go back and to learn the other keys are the last to give way.
    hints.sort_by_key(|(_, (key, _))| (key != "q", key != "?", key != "o" && key != "Esc"));
    let mut room = (width + 1).saturating_sub(line.width());
    hints.retain(|(_, (key, word))| {
        let left = room.checked_sub(key.chars().count() + word.len() + 3);
        room = left.unwrap_or(room);
        left.is_some()
    });
    hints.sort();
    for (_, (key, word)) in hints {
        line.push_span(Span::styled(format!(" {key}"), theme::ACCENT.bold()));
        line.push_span(format!(" {word} "));
    }
    line
}
