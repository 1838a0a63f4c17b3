//! Finds what a JSONPath selects. A path of plain names and indexes builds no tree.

use std::fmt;

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use testrig_plan::{JsonPath, Segment};

use crate::Value;

/// Selects values by a path, or gives `None` if the text is not JSON.
pub(crate) fn select<'a>(path: &JsonPath, text: &'a str) -> Option<Vec<Value<'a>>> {
    let text = text.trim_start_matches('\u{feff}');
    let Some(plain) = &path.plain else {
        let document = serde_json::from_str(text).ok()?;
        let nodes = path.query.query(&document).into_iter();
        return Some(
            nodes
                .map(|node| Value::read(&node.to_string()).into_owned())
                .collect(),
        );
    };
    let mut reader = serde_json::Deserializer::from_str(text);
    let found = PathSeed(&plain.0).deserialize(&mut reader).ok()?;
    reader.end().ok()?;
    Some(Vec::from_iter(found.map(|raw| Value::read(raw.get()))))
}

struct PathSeed<'p>(&'p [Segment<'static>]);

impl<'de> DeserializeSeed<'de> for PathSeed<'_> {
    type Value = Option<&'de RawValue>;

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<Self::Value, D::Error> {
        match self.0 {
            [] => <&RawValue>::deserialize(from).map(Some),
            _ => from.deserialize_any(self),
        }
    }
}

/// Within a value of these types there is nothing to find.
macro_rules! leaves {
    ($($visit:ident($($type:ty)?)),*) => {
        $(fn $visit<E>(self $(, _: $type)?) -> Result<Self::Value, E> { Ok(None) })*
    };
}

impl<'de> Visitor<'de> for PathSeed<'_> {
    type Value = Option<&'de RawValue>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    leaves!(
        visit_unit(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Self::Value, A::Error> {
        let mut found = None;
        while let Some(key) = members.next_key::<&RawValue>()? {
            match &self.0[0] {
                Segment::Key(name) if Value::read(key.get()).text == *name => {
                    found = members.next_value_seed(PathSeed(&self.0[1..]))?;
                }
                _ => _ = members.next_value::<IgnoredAny>()?,
            }
        }
        Ok(found)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        let mut found = None;
        if let Segment::Index(index) = self.0[0] {
            for _ in 0..index {
                if items.next_element::<IgnoredAny>()?.is_none() {
                    return Ok(None);
                }
            }
            match items.next_element_seed(PathSeed(&self.0[1..]))? {
                Some(within) => found = within,
                None => return Ok(None),
            }
        }
        while items.next_element::<IgnoredAny>()?.is_some() {}
        Ok(found)
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::{btree_map, vec};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::Value as Json;

    use super::*;

    fn documents() -> impl Strategy<Value = Json> {
        let leaf = prop_oneof![
            Just(Json::Null),
            any::<bool>().prop_map(Json::from),
            any::<i32>().prop_map(Json::from),
            "[a\"\\\\é\n]{0,3}".prop_map(Json::from),
        ];
        leaf.prop_recursive(4, 40, 4, |inner| {
            prop_oneof![
                vec(inner.clone(), 0..4).prop_map(Json::from),
                btree_map("[ab]", inner, 0..3).prop_map(Json::from_iter),
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_plain_path_finds_what_the_library_does(document in documents(), path in r"\$(\.a|\.b|\[0\]|\[2\]){0,3}") {
            let (mut path, text): (JsonPath, _) = (path.parse().unwrap(), document.to_string());
            let streamed = select(&path, &text);
            prop_assert!(path.plain.take().is_some());
            prop_assert_eq!(streamed, select(&path, &text));
        }
    }
}
