//! The palette: every action by its name, and every tab and agent as a place to go to.

use crossterm::event::KeyCode;

use crate::Exit;
use crate::app::{App, Focus};
use crate::keymap::{self, Binding, bindings};
use crate::menu::Item;
use crate::tab::Tab;
use crate::tabs::{self, TABS};

pub(crate) fn open(app: &mut App) -> Option<Exit> {
    let mut items = Vec::new();
    for binding in bindings(app.tab).filter(|binding| (binding.word)(app).is_some()) {
        items.extend(actions(binding).map(|(key, name)| {
            Item::new(name, key.to_string(), move |app| {
                (binding.word)(app)?;
                (binding.act)(app, key)
            })
        }));
    }
    for &tab in TABS.iter().filter(|&&tab| tab != app.tab) {
        let (label, digit) = (format!("go to {}", tab.name), tabs::number(tab));
        items.push(Item::new(label, digit.to_string(), move |app| {
            app.switch_to(tab)
        }));
    }
    for &tab in TABS.iter().filter(|&&tab| tab != app.tab) {
        items.extend(actions_on(app, tab));
    }
    for agent in app.state.snapshot.iter().flat_map(|rig| &rig.agents) {
        let name = agent.name.clone();
        items.push(Item::new(format!("agent {name}"), agent.label(), |app| {
            app.switch_to(tabs::AGENTS);
            app.filter.clear();
            app.select_by_name(name);
            app.focus_on(Focus::Detail)
        }));
    }
    app.open_menu("actions", items)
}

/// Each key of a binding that is an action, with what it does.
fn actions(binding: &'static Binding) -> impl Iterator<Item = (KeyCode, &'static str)> {
    let is_letter = |key: &KeyCode| key.as_char().is_some_and(|letter| letter != ':');
    let meanings = binding.help.into_iter().flat_map(|help| help.meanings());
    let keys = binding.keys.iter().copied();
    keys.zip(meanings).filter(move |(key, _)| is_letter(key))
}

/// The actions of another tab. One that needs a selection only leads there, since nothing is to
/// happen to an item that the person has not seen.
fn actions_on(app: &App, tab: &'static Tab) -> impl Iterator<Item = Item> {
    let principal = app.state.principal.as_ref();
    let helped = (tab.keys.iter()).filter_map(|binding| Some((binding, binding.help?)));
    let allowed = helped.filter(move |(_, help)| help.is_for(principal));
    allowed.flat_map(move |(binding, help)| {
        actions(binding).map(move |(key, name)| {
            let hint = format!("{} {key}", tabs::number(tab));
            Item::new(format!("{}: {name}", tab.name), hint, move |app| {
                app.switch_to(tab);
                if help.needs_no_selection && (binding.word)(app).is_some() {
                    return keymap::handle(app, key);
                }
                app.notice = Some(Ok(format!("here, the key {key} is to {name}")));
                None
            })
        })
    })
}
