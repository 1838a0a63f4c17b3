//! The tables of keys. They drive what the keys do, the footer and the help.

mod agents;
mod console;
mod general;
mod model;
mod prompts;
mod replay;
mod runs;

use crossterm::event::KeyCode::{
    self, BackTab, Backspace, Char, End, Home, Left, PageDown, PageUp, Up,
};
use crossterm::event::{KeyEvent, KeyModifiers};
use testrig_protocol::token::Pass;

use crate::Exit;
use crate::app::{App, Focus, Tab};
use crate::questions::Choice;

const CTRL_C: KeyCode = Char('\u{3}');
pub(crate) const CTRL_U: KeyCode = Char('\u{15}');
const PAGE: isize = 10;
const LONGEST_FILTER: usize = 100;

pub(crate) struct Binding {
    keys: &'static [KeyCode],
    /// The keys as the footer writes them.
    pub short: &'static str,
    /// A prompt's own keys need none.
    pub help: Option<Help>,
    /// The footer's word for what it does now. With none, it does nothing.
    pub word: fn(&App) -> Option<&'static str>,
    act: fn(&mut App, KeyCode) -> Option<Exit>,
}

/// A line of the help.
#[derive(Clone, Copy)]
pub(crate) struct Help {
    pub keys: &'static str,
    pub meaning: &'static str,
    needs: Option<fn(&Pass) -> bool>,
}

impl Help {
    const fn of(keys: &'static str, meaning: &'static str) -> Option<Self> {
        Some(Self {
            keys,
            meaning,
            needs: None,
        })
    }

    const fn only_if(
        needs: fn(&Pass) -> bool,
        keys: &'static str,
        meaning: &'static str,
    ) -> Option<Self> {
        Some(Self {
            keys,
            meaning,
            needs: Some(needs),
        })
    }

    pub fn is_for(&self, pass: Option<&Pass>) -> bool {
        self.needs.is_none_or(|needs| pass.is_some_and(needs))
    }
}

/// Those of a tab. The first that applies wins, and the footer has them in this order, as far as it has room.
pub(crate) fn bindings(tab: Tab) -> impl Iterator<Item = &'static Binding> + Clone {
    let own = match tab {
        Tab::Agents => agents::KEYS,
        Tab::Replay => replay::KEYS,
        Tab::Model => model::KEYS,
        Tab::Runs => runs::KEYS,
        Tab::Console => console::KEYS,
        Tab::Overview | Tab::Load | Tab::Tests => &[],
    };
    [prompts::KEYS, own, general::KEYS].into_iter().flatten()
}

pub(crate) fn press(app: &mut App, key: KeyEvent) -> Option<Exit> {
    let key = match (key.code, key.modifiers - KeyModifiers::SHIFT) {
        (Char('c'), KeyModifiers::CONTROL) => CTRL_C,
        (Char('u'), KeyModifiers::CONTROL) => CTRL_U,
        (code, KeyModifiers::NONE) => code,
        _ => return None,
    };
    app.state.outcome = None;
    // What led to a question is still to be read after it.
    app.told
        .take_if(|_| !matches!(app.focus, Focus::Asking(..)));
    let applies = |binding: &&Binding| binding.keys.contains(&key) && (binding.word)(app).is_some();
    let exit = match bindings(app.tab).find(applies) {
        Some(binding) => (binding.act)(app, key),
        None if app.focus == Focus::Filter => edit_filter(app, key),
        None if matches!(app.focus, Focus::Editing | Focus::Form) => edit_field(app, key),
        None => None,
    };
    app.settle();
    exit
}

fn edit_filter(app: &mut App, key: KeyCode) -> Option<Exit> {
    match key {
        CTRL_C => return app.leave(),
        CTRL_U => app.filter.clear(),
        Char(letter) if app.filter.len() < LONGEST_FILTER => app.filter.push(letter),
        Backspace => _ = app.filter.pop(),
        _ => {}
    }
    None
}

fn is_browsing(app: &App) -> bool {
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
        None => app.console.fields[app.console.field as usize].press(key),
    }
    None
}

fn in_console(app: &App) -> bool {
    app.focus == Focus::Tab && app.tab == Tab::Console
}

fn has_filter(app: &App) -> bool {
    matches!(
        app.tab,
        Tab::Overview | Tab::Agents | Tab::Tests | Tab::Runs
    )
}

fn offers(app: &App, choice: Choice) -> bool {
    matches!(app.focus, Focus::Asking(question, _) if app.choices(question).contains(&choice))
}

fn choose(app: &mut App, choice: Choice) -> Option<Exit> {
    match app.focus {
        Focus::Asking(question, _) => app.answer(question, choice),
        _ => None,
    }
}

fn focus(app: &mut App, focus: Focus) -> Option<Exit> {
    if std::mem::replace(&mut app.focus, focus) == Focus::Editing {
        app.console.settle();
    }
    None
}

fn sideways(key: KeyCode) -> isize {
    if matches!(key, Left | Char('h') | BackTab) {
        -1
    } else {
        1
    }
}

fn distance(key: KeyCode) -> isize {
    match key {
        Home | Char('g') => isize::MIN,
        PageUp => -PAGE,
        Up | Char('k') => -1,
        PageDown => PAGE,
        End | Char('G') => isize::MAX,
        _ => 1,
    }
}
