//! A text field. ratatui-textarea edits it, and the views draw it.

use crossterm::event::KeyCode;
use ratatui_textarea::CursorMove::{Back, Bottom, End, Forward, Head};
use ratatui_textarea::{DataCursor, TextArea};

const LONGEST: usize = 64 << 10;

#[derive(Debug)]
pub(crate) struct Editor(TextArea<'static>);

impl Editor {
    pub fn of(text: &str) -> Self {
        let mut area = TextArea::from(text.split('\n'));
        area.move_cursor(Bottom);
        area.move_cursor(End);
        Self(area)
    }

    pub fn text(&self) -> String {
        self.0.lines().join("\n")
    }

    /// The text before the cursor, and the text after it.
    pub fn halves(&self) -> (String, String) {
        let (DataCursor(row, column), text) = (self.0.cursor(), self.text());
        let above = self.0.lines()[..row]
            .iter()
            .map(|line| line.chars().count() + 1);
        let mut letters = text.chars();
        let before = letters
            .by_ref()
            .take(above.sum::<usize>() + column)
            .collect();
        (before, letters.collect())
    }

    pub fn press(&mut self, key: KeyCode) {
        let (size, area) = (self.text().len(), &mut self.0);
        match key {
            KeyCode::Left => area.move_cursor(Back),
            KeyCode::Right => area.move_cursor(Forward),
            KeyCode::Home => area.move_cursor(Head),
            KeyCode::End => area.move_cursor(End),
            KeyCode::Up => [Head, Back].into_iter().for_each(|to| area.move_cursor(to)),
            KeyCode::Down => [End, Forward]
                .into_iter()
                .for_each(|to| area.move_cursor(to)),
            KeyCode::Backspace => _ = area.delete_char(),
            KeyCode::Delete => _ = area.delete_next_char(),
            // At the start of a line, the library would join it to the one above.
            crate::keymap::CTRL_U => _ = area.cursor().1 > 0 && area.delete_line_by_head(),
            KeyCode::Char(letter) if size < LONGEST => area.insert_char(letter),
            _ => {}
        }
    }
}
