//! A list to choose from, which typing narrows down.

use crossterm::event::KeyCode;

use crate::Exit;
use crate::app::{App, has_words, moved};
use crate::keymap::{CTRL_C, distance, edit_line};

type Act = Box<dyn FnOnce(&mut App) -> Option<Exit> + Send>;

pub(crate) struct Item {
    pub label: String,
    /// Stands at the right, and is not searched. It is a key, or a preview.
    pub hint: String,
    act: Act,
}

impl Item {
    pub fn new(
        label: impl Into<String>,
        hint: impl Into<String>,
        act: impl FnOnce(&mut App) -> Option<Exit> + Send + 'static,
    ) -> Self {
        Self {
            label: label.into(),
            hint: hint.into(),
            act: Box::new(act),
        }
    }
}

pub(crate) struct Menu {
    pub title: &'static str,
    pub query: String,
    /// An index into the items that match.
    pub selected: usize,
    items: Vec<Item>,
}

impl Menu {
    /// The items that have every word of the query, each with its place among all.
    pub fn matching(&self) -> Vec<(usize, &Item)> {
        let (query, all) = (self.query.to_lowercase(), self.items.iter().enumerate());
        all.filter(|(_, item)| has_words(&item.label, &query))
            .collect()
    }
}

impl App {
    pub fn open_menu(&mut self, title: &'static str, items: Vec<Item>) -> Option<Exit> {
        self.menu = Some(Menu {
            title,
            query: String::new(),
            selected: 0,
            items,
        });
        None
    }

    /// Closes the menu, and carries out the item with this index among those that match.
    pub fn choose_from_menu(&mut self, index: usize) -> Option<Exit> {
        let (place, _) = *self.menu.as_ref()?.matching().get(index)?;
        let item = self.menu.take()?.items.swap_remove(place);
        (item.act)(self)
    }
}

/// An open menu takes every key.
pub(crate) fn press(app: &mut App, key: KeyCode) -> Option<Exit> {
    let menu = app.menu.as_mut()?;
    match key {
        KeyCode::Enter => {
            let selected = menu.selected;
            return app.choose_from_menu(selected);
        }
        KeyCode::Esc | CTRL_C => app.menu = None,
        KeyCode::Up | KeyCode::Down | KeyCode::PageUp | KeyCode::PageDown => {
            menu.selected = moved(menu.selected, distance(key), menu.matching().len());
        }
        _ => {
            edit_line(&mut menu.query, key);
            menu.selected = 0;
        }
    }
    None
}
