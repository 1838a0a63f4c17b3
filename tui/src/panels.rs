//! The panels of the tab on show, of which `z` enlarges one.

use std::cell::Cell;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use crate::app::App;

#[derive(Default)]
pub(crate) struct Panels {
    /// The room for a tab in the latest frame.
    body: Cell<Rect>,
    /// How many panels that frame has had so far.
    count: Cell<usize>,
    /// The panel that `z` enlarges first, which is the one that was clicked last.
    pub chosen: usize,
    pub is_enlarged: bool,
}

impl Panels {
    pub fn begin_frame(&self, body: Rect) {
        self.body.set(body);
        self.count.set(0);
    }

    pub fn count(&self) -> usize {
        self.count.get()
    }

    /// Enlarges the chosen panel or, if it is enlarged already, the one `by` places after it.
    pub fn enlarge(&mut self, by: isize) {
        if std::mem::replace(&mut self.is_enlarged, true) {
            let count = self.count().max(1) as isize;
            self.chosen = (self.chosen as isize + by).rem_euclid(count) as usize;
        }
    }

    /// Whether a panel is enlarged. A tab may have lost the panel meanwhile.
    pub fn hides_the_rest(&self) -> bool {
        self.is_enlarged && self.chosen < self.count()
    }
}

impl App {
    /// Draws one panel of a tab. A panel that has no room on this screen is still passed here, with
    /// an empty `area`, so that `z` can show it.
    pub fn panel(&self, area: Rect, buffer: &mut Buffer, draw: impl FnOnce(Rect, &mut Buffer)) {
        let panels = &self.panels;
        let number = panels.count.replace(panels.count() + 1);
        if panels.is_enlarged {
            if panels.chosen == number {
                draw(panels.body.get(), buffer);
            }
        } else if !area.is_empty() {
            self.targets.panel(area, number);
            draw(area, buffer);
        }
    }
}
