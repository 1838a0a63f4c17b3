//! What the users of a script print.

use serde::{Deserialize, Serialize};
use strum::Display;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Level {
    Debug,
    Info,
    Warn,
    Error,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ConsoleLine {
    pub level: Level,
    pub text: String,
}

impl ConsoleLine {
    /// The characters of a line that are kept.
    pub const LONGEST: usize = 8_000;

    /// What a line counts for in the limits on a console.
    pub fn size(&self) -> usize {
        self.text.len() + 100
    }
}

/// The latest lines of a console.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Console {
    pub lines: Vec<ConsoleLine>,
    /// The number of the first of these lines, among all that were kept for a while.
    pub first: u64,
    /// How many lines were never kept, because they came too quickly.
    pub skipped: u64,
}

impl Console {
    /// The most that the lines of a console count for.
    pub const LARGEST: usize = 200_000;

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty() && self.skipped == 0
    }

    /// Adds newer lines. The oldest make room for them.
    pub fn append(&mut self, newer: Self) {
        self.skipped += newer.skipped + newer.first;
        self.lines.extend(newer.lines);
        let mut size = 0;
        let too_old = self.lines.iter().rposition(|line| {
            size += line.size();
            size > Self::LARGEST
        });
        let count = too_old.map_or(0, |last| last + 1);
        self.lines.drain(..count);
        self.first += count as u64;
    }

    /// The number that the next line will have.
    pub fn end(&self) -> u64 {
        self.first + self.lines.len() as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_console_forgets_its_oldest_lines_and_counts_them() {
        let mut console = Console::default();
        for number in 0..3_000 {
            let (level, text) = (Level::Info, format!("{number:100}"));
            console.append(Console {
                lines: vec![ConsoleLine { level, text }],
                ..Console::default()
            });
        }
        assert_eq!((console.first, console.end()), (2_000, 3_000));
        assert_eq!(console.lines[0].text.trim(), "2000");
    }
}
