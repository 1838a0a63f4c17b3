//! The first and the last line: the tabs and the hub, and the keys that work now.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;

use crate::app::{App, Focus, Tab};
use crate::keymap::BINDINGS;
use crate::{Tie, theme, widgets};

pub(super) fn header(app: &App, area: Rect, buffer: &mut Buffer) {
    let is_wide = area.width >= 110;
    let mut tabs = Line::from_iter(is_wide.then(|| Span::styled(" testrig ", theme::STRONG)));
    for (number, tab) in (1..).zip(Tab::ALL) {
        let queued =
            Some(app.console.queue.len()).filter(|&count| count > 0 && tab == Tab::Console);
        let queued = String::from_iter(queued.map(|count| format!(" ({count})")));
        let end = if is_wide || tab == app.tab { " " } else { "" };
        let name = Span::raw(format!(" {number} {tab:?}{queued}{end}"));
        tabs.extend(is_wide.then_some(" ".into()));
        tabs.push_span(if tab == app.tab {
            name.style(theme::CHOSEN)
        } else {
            name
        });
    }
    let (mark, style, words) = match (&app.state.lost, app.tie) {
        (Some(_), _) => ("✗", theme::BAD.bold(), "hub lost, retrying".to_owned()),
        (_, Tie::Local | Tie::Demo) => ("●", theme::GOOD, "on this machine".to_owned()),
        _ if app.state.may_act => ("●", theme::GOOD, app.hub.clone()),
        _ => ("●", theme::GOOD, format!("{} (view only)", app.hub)),
    };
    let room = usize::from(area.width).saturating_sub(tabs.width() + 4);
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
    let mut hints: Vec<_> = BINDINGS
        .iter()
        .filter_map(|binding| Some((binding.short, (binding.word)(app)?)))
        .enumerate()
        .collect();
    // The ways to leave and to learn the other keys are the last to give way.
    hints.sort_by_key(|(_, (key, _))| (*key != "q", *key != "?"));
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
