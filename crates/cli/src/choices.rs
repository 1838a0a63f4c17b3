//! Parsers for flags whose values are the words of another crate's enum.

use std::fmt::Display;

use clap::builder::{PossibleValuesParser, TypedValueParser};

/// The flag needs `ignore_case`.
pub fn one_of<T: Copy + Display + Send + Sync + 'static, const N: usize>(
    all: [T; N],
) -> impl TypedValueParser<Value = T> {
    let words = all.map(|one| &*one.to_string().leak());
    PossibleValuesParser::new(words).map(move |word| {
        let place = words.iter().position(|own| own.eq_ignore_ascii_case(&word));
        all[place.expect("clap has checked it")]
    })
}
