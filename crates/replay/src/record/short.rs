//! Declared secrets that are too short to be looked for within other text. They are found as whole words.

use std::ops::Range;

use testrig_plan::Filter;

use crate::placeholders::{self, places};

/// Lengths of secrets. A longer one is found anywhere, and a shorter one would be by chance.
pub(crate) const SHORT: Range<usize> = 4..6;

/// Where `value` is neither a part of a longer word nor of a placeholder.
pub(crate) fn words(text: &[u8], value: &str) -> Vec<Range<usize>> {
    let marks = Vec::from_iter(placeholders::find(text).map(|blank| blank.span));
    let is_free = |place: &Range<usize>| {
        let around = [place.start.checked_sub(1), Some(place.end)];
        let mark = marks.get(marks.partition_point(|mark| mark.end <= place.start));
        let is_letter = |&at: &usize| text.get(at).is_some_and(u8::is_ascii_alphanumeric);
        !around.iter().flatten().any(is_letter) && mark.is_none_or(|mark| mark.start >= place.end)
    };
    places(text, value).filter(is_free).collect()
}

/// The names and values of short secrets.
#[derive(Default)]
pub(crate) struct ShortSecrets(Vec<(String, String)>);

impl ShortSecrets {
    /// Adds a short secret, and passes over a value of another length.
    pub fn add(&mut self, name: &str, value: &str) {
        if SHORT.contains(&value.len()) {
            self.0.push((name.to_owned(), value.to_owned()));
        }
    }

    /// Adds a placeholder for each that is in `text`.
    pub fn find(&self, text: &[u8], edits: &mut Vec<(Range<usize>, String)>) {
        for (name, value) in &self.0 {
            let places = words(text, value).into_iter();
            edits.extend(places.map(|place| (place, Filter::None.placeholder(name))));
        }
    }
}
