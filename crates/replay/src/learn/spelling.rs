//! The strictest pattern for words that a server makes up, from how the ones that were seen are spelled.

use std::collections::BTreeSet;

use crate::rules::Pattern;

/// The number of words of one length that show that all have it.
const ENOUGH: usize = 4;

/// The kind of a character, as it stands in a class.
fn class(letter: char) -> String {
    match letter {
        'a'..='z' => "a-z".to_owned(),
        'A'..='Z' => "A-Z".to_owned(),
        '0'..='9' => "0-9".to_owned(),
        _ if letter.is_alphabetic() => r"\pL".to_owned(),
        _ if letter.is_control() => r"\pC".to_owned(),
        _ => regex::escape(letter.encode_utf8(&mut [0; 4])),
    }
}

/// A pattern with about as many words as the `values`, spelled as theirs are.
pub(super) fn pattern(values: &[&str]) -> Option<Pattern> {
    let word = for_words(values.iter().flat_map(|value| value.split(' ')).collect())?;
    let spaces = values.iter().map(|value| value.matches(' ').count());
    let written = match (spaces.clone().min()?, spaces.max()?) {
        (_, 0) => word,
        (least, most) if least == most => format!("{word}( {word}){{{least}}}"),
        (least, most) => format!("{word}( {word}){{{least},{}}}", most + 1),
    };
    Pattern::whole(&written).ok()
}

/// A pattern with the kinds of character that were seen, at the start and after it, and about their length.
fn for_words(values: BTreeSet<&str>) -> Option<String> {
    let lengths = values.iter().map(|value| value.chars().count());
    let (least, most) = match (lengths.clone().min()?, lengths.max()?) {
        (0, _) => return None,
        (least, most) if least == most && values.len() >= ENOUGH => (least, most),
        (least, most) => (least.div_ceil(2), most * 2),
    };
    let classes = |skipped: usize, taken: usize| {
        let letters = values
            .iter()
            .flat_map(|value| value.chars().skip(skipped).take(taken));
        String::from_iter(BTreeSet::from_iter(letters.map(class)))
    };
    let count = |less: usize| match least == most {
        true => format!("{{{}}}", least - less),
        false => format!("{{{},{}}}", least - less, most - less),
    };
    let (first, rest) = (classes(0, 1), classes(1, usize::MAX));
    // A few random words do not show each kind at their start. Names show a capital there.
    let is_name = first.contains("A-Z") && !first.contains("a-z") && rest.contains("a-z");
    Some(match is_name {
        true => format!("[{first}][{rest}]{}", count(1)),
        false => format!("[{}]{}", classes(0, usize::MAX), count(0)),
    })
}

/// Whether a value is written as a message is, so that no pattern could tell the two apart.
pub(super) fn is_sentence(value: &str) -> bool {
    let mut words = value
        .split(' ')
        .filter(|word| word.starts_with(char::is_alphabetic));
    let is_small = |word: &str| word.starts_with(char::is_lowercase);
    words.next().is_some_and(|first| !is_small(first)) && words.any(is_small)
}
