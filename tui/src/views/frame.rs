//! The first and the last line: the tabs and the hub, and the keys that work now.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;

use testrig_protocol::token::Pass;

use crate::app::{App, Focus, Tab};
use crate::keymap::bindings;
use crate::{Tie, theme, widgets};

fn tabs(app: &App, is_wide: bool, is_tight: bool) -> Line<'static> {
    let mut tabs = Line::from_iter(is_wide.then(|| Span::styled(" testrig ", theme::STRONG)));
    let gap = if is_tight { "" } else { " " };
    for tab in Tab::ALL {
        let number = tab.number();
        let queued =
            Some(app.console.queue.len()).filter(|&count| count > 0 && tab == Tab::Console);
        let (name, queued) = (
            format!("{tab:?}"),
            String::from_iter(queued.map(|count| format!(" ({count})"))),
        );
        tabs.extend(is_wide.then_some(" ".into()));
        tabs.push_span(match tab == app.tab {
            true => Span::styled(format!(" {number} {name}{queued} "), theme::CHOSEN),
            false => Span::raw(format!(
                " {number}{gap}{name}{queued}{}",
                if is_wide { " " } else { "" }
            )),
        });
    }
    tabs
}

pub(super) fn header(app: &App, area: Rect, buffer: &mut Buffer) {
    let pass = app.state.pass.as_ref();
    let (mark, style, long, short) = match (&app.state.lost, app.tie) {
        (Some(_), _) => (
            "✗",
            theme::BAD.bold(),
            "hub lost, retrying".to_owned(),
            "hub lost",
        ),
        (_, Tie::Local | Tie::Demo) => ("●", theme::GOOD, "on this machine".to_owned(), "local"),
        _ if let Some(Pass { name, .. }) = pass.filter(|pass| pass.may_submit()) => (
            "●",
            theme::GOOD,
            format!("{name} at {}", app.hub),
            name.as_str(),
        ),
        _ => (
            "●",
            theme::GOOD,
            format!("{} (view only)", app.hub),
            "view only",
        ),
    };
    let room = |tabs: &Line<'_>| usize::from(area.width).saturating_sub(tabs.width() + 4);
    // The spaces within the other tabs' labels give way before the hub's state does.
    let is_wide = area.width >= 115;
    let tabs = Some(tabs(app, is_wide, false))
        .filter(|whole| room(whole) >= short.len().min(9))
        .unwrap_or_else(|| tabs(app, is_wide, true));
    let room = room(&tabs);
    let words = if long.len() > room {
        short.to_owned()
    } else {
        long
    };
    let emphasis = if app.state.lost.is_some() {
        style
    } else {
        theme::QUIET
    };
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
        .filter_map(|binding| Some((binding.short, (binding.word)(app)?)))
        .enumerate()
        .collect();
    // The ways to leave, to go back and to learn the other keys are the last to give way.
    hints.sort_by_key(|(_, (key, _))| (*key != "q", *key != "?", !["o", "Esc"].contains(key)));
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
