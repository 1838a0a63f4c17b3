//! Hides secrets in text that people will see.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::escapes::{Layer, layers_of_output};
use crate::find::{in_layers, is_session};
use crate::known::{Known, plainest, without_plus};
use crate::{Found, Secrecy, find, find_in_field};

/// What stands for a secret. A salted mask adds a tag.
pub const HIDDEN: &str = "***";
const TAG_LENGTH: usize = 4;
/// A shorter value turns up by chance.
const SHORTEST_ECHO: usize = 4;
/// In a name, a value that is shorter than this turns up by chance.
const SHORTEST_IN_NAME: usize = 8;
/// Letters alone are an ordinary word below this length, as the password `postgres` is.
const SHORTEST_NON_WORD: usize = 12;
/// The most secrets of one text that are looked for in the rest of it. Further ones are masked where they are named.
const MOST_LEARNED: usize = 200;

/// Masks the values that it has been told of, and those that [`find()`] finds.
#[derive(Clone, Default)]
pub struct Mask {
    salt: Option<[u8; 32]>,
    known: Vec<Arc<Known>>,
    /// Whether the mask leaves alone what is only secret by its name or shape.
    only_known: bool,
}

/// A text in which each secret has become as many stars, so that all else keeps its place.
pub fn blot(text: &str) -> String {
    let mut blotted = text.to_owned();
    for Found { range, .. } in find(text) {
        let stars = text[range.clone()]
            .bytes()
            .map(|byte| if byte == b'\n' { '\n' } else { '*' });
        blotted.replace_range(range, &String::from_iter(stars));
    }
    blotted
}

/// Whether a credential is unlike anything that would turn up by chance.
pub fn is_distinct(value: &str) -> bool {
    match value.bytes().all(|byte| byte.is_ascii_alphabetic()) {
        true => value.len() >= SHORTEST_NON_WORD,
        false => value.len() >= SHORTEST_IN_NAME,
    }
}

impl Mask {
    /// A mask that shows equal values with equal tags. Without the salt, a tag says nothing of its value.
    pub fn salted(salt: &str) -> Self {
        let key = blake3::derive_key("testrig tags of secrets", salt.as_bytes());
        Self {
            salt: Some(key),
            ..Self::default()
        }
    }

    fn know(&mut self, value: &str, is_word: bool) {
        let plain = plainest(value);
        let covers =
            |one: &Arc<Known>| one.plainest == plain && one.is_word <= is_word && !one.is_setting;
        if !self.known.iter().any(covers) {
            self.known.push(Known::new(value, is_word).into());
        }
    }

    /// Adds a value that was given as a secret, whatever it looks like.
    pub fn add(&mut self, value: &str) {
        self.know(value, value.len() < SHORTEST_ECHO);
        // A URL has a password, and a header a token.
        self.learn(value);
    }

    /// Adds the value of a variable that has this `name`.
    pub fn add_variable(&mut self, name: &str, value: &str) {
        let is_plain = value.len() < SHORTEST_ECHO
            || value.len() < SHORTEST_IN_NAME && value.parse::<f64>().is_ok()
            || value.to_ascii_lowercase().parse::<bool>().is_ok();
        if !is_plain || Secrecy::of(name) > Secrecy::None {
            return self.add(value);
        }
        self.known.push(Arc::new(Known {
            is_setting: true,
            ..Known::new(value, value.len() < SHORTEST_ECHO)
        }));
    }

    /// Adds a value that stood where a credential does.
    pub fn add_credential(&mut self, value: &str) {
        if value.len() >= SHORTEST_ECHO {
            self.know(value, !is_distinct(value));
        }
        // The value may be that of basic authentication.
        let pair = BASE64_STANDARD.decode(value).map(String::from_utf8);
        if let Ok(Ok(pair)) = pair
            && let Some((user, password)) = pair.split_once(':')
        {
            self.add_credential(if password.is_empty() { user } else { password });
        }
    }

    /// Adds a cookie that a server has set.
    pub fn add_cookie(&mut self, name: &str, value: &str) {
        let value = value.trim_matches('"');
        if is_session(name, value.as_bytes()) {
            self.add_credential(value);
        }
    }

    /// Adds what is secret in a field or a variable.
    pub fn add_field(&mut self, name: &str, value: &str) {
        self.add_found(value, &find_in_field(name, value));
    }

    /// Adds the secrets in `text`, to mask them where they come without their names.
    pub fn learn(&mut self, text: &str) {
        self.add_found(text, &find(text));
    }

    fn add_found(&mut self, text: &str, found: &[Found]) {
        let credentials = found.iter().filter(|one| one.is_credential);
        for one in credentials.take(MOST_LEARNED) {
            self.add_credential(&text[one.range.clone()]);
        }
    }

    /// A mask for names, which must be the same in every run, and in which a short secret would turn up by chance.
    pub fn for_names(&self) -> Self {
        let stands_out = |one: &&Arc<Known>| !one.is_word && one.plainest.len() >= SHORTEST_IN_NAME;
        Self {
            salt: None,
            known: self.known.iter().filter(stands_out).cloned().collect(),
            only_known: true,
        }
    }

    /// A mask for the ids of tests, and for reports that other programs read. It masks only what it has
    /// been told of, and a short word or number only where that stands alone.
    pub fn for_ids(&self) -> Self {
        let secrets = self.known.iter().filter(|one| !one.is_setting);
        let known = secrets.map(|one| {
            let all = |class: fn(&u8) -> bool| one.plainest.iter().all(class);
            let is_plain = all(u8::is_ascii_alphabetic) || all(u8::is_ascii_digit);
            Arc::new(Known {
                is_word: one.is_word || is_plain && one.plainest.len() < SHORTEST_IN_NAME,
                ..Known::clone(one)
            })
        });
        Self {
            salt: None,
            known: known.collect(),
            only_known: true,
        }
    }

    pub fn apply(&self, text: &mut String) {
        if text.is_empty() || self.only_known && self.known.is_empty() {
            return;
        }
        let (mut masked, mut done) = (String::new(), 0);
        for (range, value) in self.places(text) {
            if range.start >= done {
                masked.extend([&text[done..range.start], &self.stars(&value)]);
            }
            done = done.max(range.end);
        }
        if done > 0 {
            *text = masked + &text[done..];
        }
    }

    /// What the mask would put in the place of `value`.
    pub fn in_place_of(&self, value: &str) -> String {
        self.stars(&plainest(value))
    }

    fn stars(&self, plainest: &[u8]) -> String {
        let tag = self
            .salt
            .map(|salt| blake3::keyed_hash(&salt, plainest).to_hex());
        [HIDDEN, tag.as_ref().map_or("", |tag| &tag[..TAG_LENGTH])].concat()
    }

    /// Each secret's place and plainest spelling, in order. Of two that start together, the longer is first.
    fn places(&self, text: &str) -> Vec<(Range<usize>, Vec<u8>)> {
        let (layers, mut all) = (layers_of_output(text.as_bytes()), self.clone());
        let found = if self.only_known {
            Vec::new()
        } else {
            in_layers(text, &layers)
        };
        all.add_found(text, &found);
        let mut places = Vec::from_iter(layers.iter().flat_map(|layer| all.known_in(layer)));
        for (range, _) in &mut places {
            *range = text.floor_char_boundary(range.start)..text.ceil_char_boundary(range.end);
        }
        // Some text is masked twice on its way, and a tag is no secret.
        places.retain(|(range, _)| {
            range.len() > TAG_LENGTH || !text[..range.start].ends_with(HIDDEN)
        });
        let named = found.into_iter().map(|one| one.range);
        places.extend(named.map(|range| (range.clone(), plainest(&text[range]))));
        places.sort_by_key(|(range, _)| (range.start, Reverse(range.end)));
        places
    }

    fn known_in(&self, layer: &Layer) -> Vec<(Range<usize>, Vec<u8>)> {
        let text = without_plus(&layer.text);
        let places = self.known.iter().flat_map(|one| {
            (one.places(&text)).map(|place| (layer.trace(place), one.plainest.clone()))
        });
        places.collect()
    }

    pub fn applied(&self, text: &str) -> String {
        let mut text = text.to_owned();
        self.apply(&mut text);
        text
    }

    /// The part of a text that is still being written, up to where a secret may have begun and not ended.
    pub fn settled_part<'a>(&self, text: &'a str) -> &'a str {
        let line = text.rfind('\n').map_or(0, |end| end + 1);
        // A quoted or escaped value is only recognised when it is whole.
        let opening = text[line..].find(['"', '\'', '<', '&', '%', '\\']);
        let mut end = opening.map_or(text.len(), |at| line + at);
        let spellings = self.known.iter().flat_map(|one| &one.spellings);
        let starts = spellings.flat_map(|one| (1..one.len()).map(|length| &one[..length]));
        let starts =
            Vec::from_iter(starts.filter(|start| start[start.len() - 1].is_ascii_whitespace()));
        let plain = without_plus(text.as_bytes());
        loop {
            let space = text.as_bytes()[..end]
                .iter()
                .rposition(u8::is_ascii_whitespace);
            end = space.map_or(0, |at| at + 1);
            let begun = starts.iter().filter(|start| plain[..end].ends_with(start));
            match begun.map(|start| start.len()).max() {
                Some(length) => end -= length,
                None => return &text[..end],
            }
        }
    }

    /// The first `most` bytes, masked before they are cut so that no part of a secret is left.
    pub fn excerpt(&self, text: &str, most: usize) -> String {
        let mut text = self.applied(text);
        if text.len() > most {
            text.truncate(text.floor_char_boundary(most));
            text += " […]";
        }
        text
    }
}
