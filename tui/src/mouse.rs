//! The mouse. Each frame says what a click, a drag or the wheel does on each part of it.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;

use crossterm::event::{KeyCode, MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::{Margin, Position, Rect};

use crate::app::App;
use crate::{Exit, keymap};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Gesture {
    Click(Position),
    /// The button is down, and has moved from the first position to the second.
    Drag(Position, Position),
    /// The wheel has turned up (-1) or down (1).
    Wheel(Position, isize),
}

/// A handler returns `None` for a gesture that it leaves to what lies beneath it.
type Handler = Arc<dyn Fn(&mut App, Gesture) -> Option<Option<Exit>> + Send + Sync>;

/// The parts of the latest frame that the mouse can act on. A later one lies over an earlier one.
#[derive(Default)]
pub(crate) struct Targets {
    handlers: RefCell<Vec<(Rect, Handler)>>,
    panels: RefCell<Vec<(Rect, usize)>>,
    /// Where the button went down, and what was there. That takes the drag, even if it has moved since.
    pressed: (Position, Vec<Handler>),
}

impl Targets {
    /// A new frame, or a popup, covers all that was there.
    pub fn clear(&self) {
        self.handlers.borrow_mut().clear();
        self.panels.borrow_mut().clear();
    }

    pub fn panel(&self, area: Rect, number: usize) {
        self.panels.borrow_mut().push((area, number));
    }
}

impl App {
    /// `handle` says whether it has taken the gesture.
    pub fn on_gesture(
        &self,
        area: Rect,
        handle: impl Fn(&mut App, Gesture) -> bool + Send + Sync + 'static,
    ) {
        let handler = Arc::new(move |app: &mut App, gesture| handle(app, gesture).then_some(None));
        self.targets.handlers.borrow_mut().push((area, handler));
    }

    pub fn on_click(
        &self,
        area: Rect,
        act: impl Fn(&mut App, Position) -> Option<Exit> + Send + Sync + 'static,
    ) {
        let handler = Arc::new(move |app: &mut App, gesture| match gesture {
            Gesture::Click(at) => Some(act(app, at)),
            _ => None,
        });
        self.targets.handlers.borrow_mut().push((area, handler));
    }

    /// A click on a row of the table in `area` selects its item, and a second click opens it. The
    /// table has a frame and titles, and shows these `rows` of the tab's items.
    pub fn on_rows(&self, area: Rect, rows: Range<usize>, selected: usize) {
        let inner = area.inner(Margin::new(1, 1));
        self.on_click(inner, move |app, at| {
            let row = rows.start + usize::from((at.y - inner.y).checked_sub(1)?);
            if row == selected {
                return keymap::handle(app, KeyCode::Enter);
            } else if rows.contains(&row) {
                (app.tab.move_selection)(app, row as isize - selected as isize);
            }
            None
        });
    }
}

pub(crate) fn handle(app: &mut App, event: MouseEvent) -> Option<Exit> {
    let at = Position::new(event.column, event.row);
    let under = app.targets.handlers.get_mut().iter().rev();
    let under = under.filter(|(area, _)| area.contains(at));
    let under = Vec::from_iter(under.map(|(_, handler)| handler.clone()));
    let (gesture, handlers) = match event.kind {
        MouseEventKind::Down(MouseButton::Left) => {
            app.targets.pressed = (at, under.clone());
            app.dismiss_notice();
            let mut panels = app.targets.panels.get_mut().iter();
            if let Some(&(_, number)) = panels.find(|(area, _)| area.contains(at)) {
                app.panels.chosen = number;
            }
            (Gesture::Click(at), under)
        }
        MouseEventKind::Drag(MouseButton::Left) => {
            let (start, handlers) = app.targets.pressed.clone();
            (Gesture::Drag(start, at), handlers)
        }
        MouseEventKind::ScrollUp => (Gesture::Wheel(at, -1), under),
        MouseEventKind::ScrollDown => (Gesture::Wheel(at, 1), under),
        _ => return None,
    };
    let taken = handlers.iter().find_map(|handler| handler(app, gesture));
    let exit = taken.unwrap_or_else(|| match gesture {
        Gesture::Wheel(_, ..0) => keymap::handle(app, KeyCode::Up),
        Gesture::Wheel(..) => keymap::handle(app, KeyCode::Down),
        _ => None,
    });
    app.fix_selection();
    exit
}
