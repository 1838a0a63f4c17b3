//! Reads JSON where it stands: what a JSONPath selects, and where two objects differ.

mod scanner;

use testrig_plan::{JsonPath, Segment};

use self::scanner::Scanner;
use crate::Value;

/// Selects values by a path, or gives `None` if the text is not JSON. A path of plain names and
/// indexes builds no tree.
pub(crate) fn select<'a>(path: &JsonPath, text: &'a str) -> Option<Vec<Value<'a>>> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    let Some(plain) = &path.plain else {
        let document = serde_json::from_str(text).ok()?;
        let nodes = path.query.query(&document).into_iter();
        return Some(
            nodes
                .map(|node| Value::read(&node.to_string()).into_owned())
                .collect(),
        );
    };
    let mut scanner = Scanner::new(text);
    let found = find(&plain.0, &mut scanner)?;
    (scanner.peek().is_none()).then(|| found.map_or_else(Vec::new, |raw| vec![Value::read(raw)]))
}

/// Passes one value, and gives what the path leads to in it. Of two members with one key, the last counts.
fn find<'a>(path: &[Segment<'_>], scanner: &mut Scanner<'a>) -> Option<Option<&'a str>> {
    let (mut found, mut number) = (None, 0);
    let end = match path {
        [] => return scanner.value().map(Some),
        [Segment::Key(_), ..] if scanner.skips(b'{') => b'}',
        [Segment::Index(_), ..] if scanner.skips(b'[') => b']',
        _ => return scanner.skip_value().map(|_| None),
    };
    let mut goes_on = !scanner.skips(end);
    while goes_on {
        let is_wanted = match &path[0] {
            Segment::Key(name) => is_key(scanner.key()?, name),
            step => matches!(step, Segment::Index(index) if *index == number),
        };
        match is_wanted {
            true => found = find(&path[1..], scanner)?,
            false => _ = scanner.skip_value()?,
        }
        (goes_on, number) = (scanner.goes_on(end)?, number + 1);
    }
    Some(found)
}

#[inline]
fn is_key(written: &[u8], name: &str) -> bool {
    let inner = &written[1..written.len() - 1];
    match inner
        .iter()
        .zip(name.bytes())
        .find(|&(&own, wanted)| own != wanted || own == b'\\')
    {
        Some((b'\\', _)) => str::from_utf8(written).is_ok_and(|key| Value::read(key).text == name),
        Some(_) => false,
        None => inner.len() == name.len(),
    }
}

/// Whether two texts are objects with the same keys in the same order, and `agree` accepts each pair
/// of their values that is not written alike. It is given their key, with its quotes.
pub fn members_agree<'a>(
    [old, new]: [&'a str; 2],
    agree: &mut dyn FnMut(&'a str, [&'a str; 2]) -> bool,
) -> bool {
    let (mut old, mut new) = (Scanner::new(old), Scanner::new(new));
    let mut compare = || {
        let mut goes_on = old.skips(b'{') && new.skips(b'{');
        goes_on.then_some(())?;
        while goes_on {
            let key = old.key()?;
            new.skips_text(key).then_some(())?;
            new.skips(b':').then_some(())?;
            let value = old.value()?;
            if !new.skips_text(value.as_bytes()) {
                agree(str::from_utf8(key).ok()?, [value, new.value()?]).then_some(())?;
            }
            goes_on = old.goes_on(b'}')?;
            (new.goes_on(b'}')? == goes_on).then_some(())?;
        }
        Some(old.peek().is_none() && new.peek().is_none())
    };
    compare().unwrap_or(false)
}

#[cfg(test)]
mod tests {
    use proptest::collection::{btree_map, vec};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::Value as Json;
    use serde_json::value::RawValue;

    use super::*;

    fn documents() -> impl Strategy<Value = Json> {
        let leaf = prop_oneof![
            Just(Json::Null),
            any::<bool>().prop_map(Json::from),
            any::<i32>().prop_map(Json::from),
            "[a\"\\\\é\n\u{1}]{0,12}".prop_map(Json::from),
        ];
        leaf.prop_recursive(4, 40, 4, |inner| {
            prop_oneof![
                vec(inner.clone(), 0..4).prop_map(Json::from),
                btree_map("[ab]", inner, 0..3).prop_map(Json::from_iter),
            ]
        })
    }

    /// JSON with a few characters put in, or in place of others.
    fn damaged() -> impl Strategy<Value = String> {
        let edit = (
            any::<usize>(),
            0..2_usize,
            r#"[\]\[{}:,"\\u0a1.eE+ \n-]{0,2}"#,
        );
        (documents(), vec(edit, 0..3)).prop_map(|(document, edits)| {
            let mut text = document.to_string();
            for (at, length, put) in edits {
                let start = text.floor_char_boundary(at % (text.len() + 1));
                text.replace_range(start..text.ceil_char_boundary(start + length), &put);
            }
            text
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_plain_path_finds_what_the_library_does(document in documents(), path in r"\$(\.a|\.b|\[0\]|\[2\]){0,3}") {
            let (mut path, text): (JsonPath, _) = (path.parse().unwrap(), document.to_string());
            let streamed = select(&path, &text);
            let escaped = text.replace(r#""a":"#, r#" "\u0061" : "#);
            prop_assert_eq!(select(&path, &escaped).map(|all| all.len()), streamed.as_ref().map(Vec::len));
            prop_assert!(path.plain.take().is_some());
            prop_assert_eq!(streamed, select(&path, &text));
        }

        #[test]
        fn json_is_what_the_library_takes_for_it(text in damaged(), path in r"\$(\.a|\[1\]){0,2}") {
            let is_json = serde_json::from_str::<&RawValue>(&text).is_ok();
            prop_assert_eq!(select(&path.parse().unwrap(), &text).is_some(), is_json);
            let has_members = is_json && text.trim().starts_with('{') && text.contains(':');
            prop_assert_eq!(members_agree([&text, &text], &mut |_, _| false), has_members);
        }
    }
}
