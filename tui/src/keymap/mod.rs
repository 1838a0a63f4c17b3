//! The tables of keys. They drive what the keys do, the footer and the help.

mod general;
#[cfg(test)]
mod page;
mod prompts;

use crossterm::event::KeyCode::{
    self, BackTab, Backspace, Char, End, Home, Left, PageDown, PageUp, Up,
};
use crossterm::event::{KeyEvent, KeyModifiers};
use testrig_protocol::token::Principal;

use crate::app::{App, Focus};
use crate::tab::Tab;
use crate::tabs::TABS;
use crate::{Exit, menu};

pub(crate) const CTRL_C: KeyCode = Char('\u{3}');
pub(crate) const CTRL_U: KeyCode = Char('\u{15}');
pub(crate) const PAGE: isize = 10;
const LONGEST_FILTER: usize = 100;

pub(crate) struct Binding {
    /// The footer names the first of these.
    pub keys: &'static [KeyCode],
    /// A prompt's own keys need no help.
    pub help: Option<Help>,
    /// The footer's word for what the key does now. Without a word, the key does nothing.
    pub word: fn(&App) -> Option<&'static str>,
    pub act: fn(&mut App, KeyCode) -> Option<Exit>,
}

impl Binding {
    /// The keys as the footer writes them.
    pub fn label(&self) -> String {
        match self.keys[0] {
            Up => "↑↓".to_owned(),
            Left => "←→".to_owned(),
            Char(first)
                if let [_, Char(second), ..] = self.keys
                    && self.help.is_some_and(|help| help.meanings().count() > 1) =>
            {
                format!("{first}{second}")
            }
            CTRL_U => "^U".to_owned(),
            key => key.to_string(),
        }
    }
}

/// A line of the help.
#[derive(Clone, Copy)]
pub(crate) struct Help {
    /// `{tabs}` stands for the number of tabs.
    pub keys: &'static str,
    /// If the keys of a binding do different things, it has a part for each, with `; ` between them.
    pub meaning: &'static str,
    /// The palette carries the action out from another tab too.
    pub needs_no_selection: bool,
    needs: Option<fn(&Principal) -> bool>,
}

impl Help {
    pub const fn of(keys: &'static str, meaning: &'static str) -> Option<Self> {
        Some(Self {
            keys,
            meaning,
            needs_no_selection: false,
            needs: None,
        })
    }

    pub const fn only_if(
        needs: fn(&Principal) -> bool,
        keys: &'static str,
        meaning: &'static str,
    ) -> Option<Self> {
        Some(Self {
            keys,
            meaning,
            needs_no_selection: false,
            needs: Some(needs),
        })
    }

    pub const fn anywhere(mut help: Option<Self>) -> Option<Self> {
        if let Some(help) = &mut help {
            help.needs_no_selection = true;
        }
        help
    }

    pub fn meanings(self) -> impl Iterator<Item = &'static str> {
        self.meaning.split("; ")
    }

    pub fn is_for(&self, principal: Option<&Principal>) -> bool {
        self.needs.is_none_or(|needs| principal.is_some_and(needs))
    }
}

/// The keys of a tab. The first that applies wins, and the footer has them in this order, as far as it has room.
pub(crate) fn bindings(tab: &Tab) -> impl Iterator<Item = &'static Binding> {
    let global = TABS.iter().map(|tab| tab.global_keys);
    [prompts::KEYS, tab.keys]
        .into_iter()
        .chain(global)
        .chain([general::KEYS])
        .flatten()
}

pub(crate) fn press(app: &mut App, key: KeyEvent) -> Option<Exit> {
    let key = match (key.code, key.modifiers - KeyModifiers::SHIFT) {
        (Char('c'), KeyModifiers::CONTROL) => CTRL_C,
        (Char('u'), KeyModifiers::CONTROL) => CTRL_U,
        (code, KeyModifiers::NONE) => code,
        // Windows reports AltGr so, which many keyboards need for `@`, `|` or `/`.
        (Char(typed), held)
            if held == KeyModifiers::CONTROL | KeyModifiers::ALT
                && !typed.is_ascii_alphanumeric() =>
        {
            Char(typed)
        }
        _ => return None,
    };
    app.dismiss_notice();
    let exit = handle(app, key);
    app.fix_selection();
    exit
}

/// Does what a key does now. The mouse and the palette press keys through this too.
pub(crate) fn handle(app: &mut App, key: KeyCode) -> Option<Exit> {
    if app.menu.is_some() {
        return menu::press(app, key);
    } else if app.pager.is_typing {
        return edit_search(app, key);
    }
    let applies = |binding: &&Binding| binding.keys.contains(&key) && (binding.word)(app).is_some();
    match bindings(app.tab).find(applies) {
        Some(binding) => (binding.act)(app, key),
        None if app.focus == Focus::Filter && key == CTRL_C => app.leave(),
        None if app.focus == Focus::Filter => {
            edit_line(&mut app.filter, key);
            None
        }
        None if matches!(app.focus, Focus::Editing | Focus::Form) => edit_field(app, key),
        None => None,
    }
}

pub(crate) fn edit_line(line: &mut String, key: KeyCode) {
    match key {
        CTRL_U => line.clear(),
        Char(letter) if line.len() < LONGEST_FILTER => line.push(letter),
        Backspace => _ = line.pop(),
        _ => {}
    }
}

fn edit_search(app: &mut App, key: KeyCode) -> Option<Exit> {
    let pager = &mut app.pager;
    pager.is_typing = !matches!(key, KeyCode::Enter | KeyCode::Esc | CTRL_C);
    if pager.is_typing {
        edit_line(&mut pager.query, key);
        pager.query_changed();
    } else if key != KeyCode::Enter {
        pager.query.clear();
        pager.scrolled();
    }
    None
}

pub(crate) fn is_reading(app: &App) -> bool {
    matches!(app.focus, Focus::Output | Focus::Text)
}

pub(crate) fn is_browsing(app: &App) -> bool {
    matches!(
        app.focus,
        Focus::Tab | Focus::Detail | Focus::Output | Focus::Text
    )
}

fn edit_field(app: &mut App, key: KeyCode) -> Option<Exit> {
    if key == CTRL_C {
        return app.leave();
    }
    match app.form.as_mut().filter(|_| app.focus == Focus::Form) {
        Some(form) => form.press(key),
        None => (app.tab.type_key)(app, key),
    }
    None
}

pub(crate) fn sideways(key: KeyCode) -> isize {
    if matches!(key, Left | Char('h') | BackTab) {
        -1
    } else {
        1
    }
}

pub(crate) fn distance(key: KeyCode) -> isize {
    match key {
        Home | Char('g') => isize::MIN,
        PageUp => -PAGE,
        Up | Char('k') => -1,
        PageDown => PAGE,
        End | Char('G') => isize::MAX,
        _ => 1,
    }
}
