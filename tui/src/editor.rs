//! A text that is being typed, with its cursor.

use crossterm::event::KeyCode;

const LONGEST: usize = 64 << 10;

#[derive(Clone, Debug, Default)]
pub(crate) struct Editor {
    text: String,
    cursor: usize,
}

impl Editor {
    pub fn of(text: &str) -> Self {
        Self {
            text: text.to_owned(),
            cursor: text.len(),
        }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// What is before the cursor, and what is after it.
    pub fn halves(&self) -> (&str, &str) {
        self.text.split_at(self.cursor)
    }

    pub fn press(&mut self, key: KeyCode) {
        let (before, after) = self.halves();
        let left = self.cursor - before.chars().next_back().map_or(0, char::len_utf8);
        let right = self.cursor + after.chars().next().map_or(0, char::len_utf8);
        let start = before.rfind('\n').map_or(0, |at| at + 1);
        let end = self.cursor + after.find('\n').unwrap_or(after.len());
        self.cursor = match key {
            KeyCode::Left => left,
            KeyCode::Right => right,
            KeyCode::Home => start,
            KeyCode::End => end,
            KeyCode::Up => start.saturating_sub(1),
            KeyCode::Down => (end + 1).min(self.text.len()),
            KeyCode::Backspace => self.replace(left..self.cursor, ""),
            KeyCode::Delete => self.replace(self.cursor..right, ""),
            crate::keymap::CTRL_U => self.replace(start..self.cursor, ""),
            KeyCode::Char(letter) if self.text.len() < LONGEST => {
                self.replace(self.cursor..self.cursor, &letter.to_string())
            }
            _ => self.cursor,
        };
    }

    fn replace(&mut self, span: std::ops::Range<usize>, text: &str) -> usize {
        let end = span.start + text.len();
        self.text.replace_range(span, text);
        end
    }
}
