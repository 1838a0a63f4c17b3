//! One module: the code that runs, and the way back to the text that its author wrote.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use testrig_k6::{Location, Module, ModuleKind};

/// A longer line, such as a minified library's, is shown only around the column.
const LONGEST_LINE: usize = 200;

/// A line and a column, both counted from 0.
pub(crate) type Position = (u32, u32);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Source {
    #[serde(with = "shipped")]
    pub module: Arc<Module>,
    /// Only TypeScript has a text other than its code.
    pub original: Option<Original>,
    /// The bytes of the author's text that are comments, in order.
    pub comments: Vec<Range<usize>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Original {
    pub text: String,
    /// Positions in the code, in order, each with its position in the text.
    pub map: Vec<(Position, Position)>,
}

impl Source {
    fn text(&self) -> &str {
        let original = self.original.as_ref();
        original.map_or(&self.module.code, |original| &original.text)
    }

    /// `line` and `column` are in the code, and count from 1.
    pub fn locate(&self, id: &str, line: u32, column: u32) -> Option<Location> {
        let mut position = (line.checked_sub(1)?, column.saturating_sub(1));
        if let Some(Original { map, .. }) = &self.original {
            let after = map.partition_point(|(code, _)| *code <= position);
            let around = &map[after.saturating_sub(1)..map.len().min(after + 1)];
            let on_line = around.iter().find(|(code, _)| code.0 == position.0);
            position = on_line.or(around.first())?.1;
        }
        location(id, self.text(), position)
    }

    /// Each text in quotes that begins as a URL does, up to any placeholder, outside of comments.
    pub fn urls(&self) -> impl Iterator<Item = &str> {
        const QUOTES: [char; 3] = ['"', '\'', '`'];
        let text = self.text();
        let is_code =
            |(at, _): &(usize, _)| !self.comments.iter().any(|comment| comment.contains(at));
        text.match_indices("://")
            .filter(is_code)
            .filter_map(move |(at, _)| {
                let before =
                    text[..at].trim_end_matches(|letter: char| letter.is_ascii_lowercase());
                let url = text[before.len()..]
                    .split(|one| QUOTES.contains(&one) || one == '$')
                    .next();
                url.filter(|_| before.ends_with(QUOTES))
            })
    }

    /// The first place outside of comments that has `word`.
    pub fn find(&self, id: &str, word: &str) -> Option<Location> {
        find_word(id, self.text(), word, &self.comments)
    }
}

pub(crate) fn find_word(
    id: &str,
    text: &str,
    word: &str,
    comments: &[Range<usize>],
) -> Option<Location> {
    let is_letter = |letter: char| letter.is_alphanumeric() || matches!(letter, '_' | '$');
    let offset = text.match_indices(word).map(|(at, _)| at).find(|&at| {
        !text[..at].ends_with(is_letter)
            && !text[at + word.len()..].starts_with(is_letter)
            && !comments.iter().any(|comment| comment.contains(&at))
    })?;
    location(id, text, position_at(text, offset))
}

pub(crate) fn position_at(text: &str, offset: usize) -> Position {
    let before = &text[..text.floor_char_boundary(offset)];
    let own_line = before.rsplit('\n').next().unwrap_or_default();
    let line = before.matches('\n').count();
    (line as u32, own_line.chars().count() as u32)
}

pub(crate) fn location(id: &str, text: &str, (line, column): Position) -> Option<Location> {
    let whole = text.split('\n').nth(line as usize)?.trim_end();
    let text = match whole.chars().count() {
        ..=LONGEST_LINE => whole.to_owned(),
        length => {
            let first = (column as usize).saturating_sub(LONGEST_LINE / 2);
            let first = first.min(length - LONGEST_LINE);
            let part = String::from_iter(whole.chars().skip(first).take(LONGEST_LINE));
            let mark = |is_cut| if is_cut { "…" } else { "" };
            let (start, end) = (mark(first > 0), mark(first + LONGEST_LINE < length));
            format!("{start}{part}{end}")
        }
    };
    Some(Location {
        file: id.to_owned(),
        line: line + 1,
        column: column + 1,
        text,
    })
}

/// How a module is written in a bundle.
mod shipped {
    use serde::{Deserializer, Serializer};

    use super::*;

    #[derive(Serialize, Deserialize)]
    #[serde(remote = "ModuleKind", rename_all = "snake_case")]
    enum Kind {
        Es,
        CommonJs,
        Json,
    }

    #[derive(Serialize, Deserialize)]
    #[serde(remote = "Module")]
    struct Fields {
        code: String,
        #[serde(with = "Kind")]
        kind: ModuleKind,
    }

    pub fn serialize<S: Serializer>(module: &Module, to: S) -> Result<S::Ok, S::Error> {
        Fields::serialize(module, to)
    }

    pub fn deserialize<'a, D: Deserializer<'a>>(from: D) -> Result<Arc<Module>, D::Error> {
        Fields::deserialize(from).map(Arc::new)
    }
}
