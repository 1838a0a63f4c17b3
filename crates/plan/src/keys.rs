//! Values that a plan may write in more than one way.

use std::fmt;
use std::marker::PhantomData;

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{Deserializer, Error, IntoDeserializer, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Serialize};

use crate::{Invalid, Template};

/// A list that is not empty, or its only item.
#[derive(Debug)]
pub(crate) struct OneOrMany<T>(pub Vec<T>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for OneOrMany<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        struct Items<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for Items<T> {
            type Value = Vec<T>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("one value, or a list of them")
            }

            fn visit_i64<E: Error>(self, number: i64) -> Result<Vec<T>, E> {
                Ok(vec![T::deserialize(number.into_deserializer())?])
            }

            fn visit_f64<E: Error>(self, number: f64) -> Result<Vec<T>, E> {
                Ok(vec![T::deserialize(number.into_deserializer())?])
            }

            fn visit_bool<E: Error>(self, truth: bool) -> Result<Vec<T>, E> {
                Ok(vec![T::deserialize(truth.into_deserializer())?])
            }

            fn visit_str<E: Error>(self, text: &str) -> Result<Vec<T>, E> {
                Ok(vec![T::deserialize(text.into_deserializer())?])
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Vec<T>, A::Error> {
                Ok(vec![T::deserialize(MapAccessDeserializer::new(map))?])
            }

            fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Vec<T>, A::Error> {
                Vec::deserialize(SeqAccessDeserializer::new(list))
            }
        }

        match from.deserialize_any(Items(PhantomData))? {
            items if items.is_empty() => Err(D::Error::custom(
                "this list is empty\nadd to it, or leave the key out",
            )),
            items => Ok(Self(items)),
        }
    }
}

/// A template, or a number or truth value that stays one in JSON.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "serde_json::Value", into = "serde_json::Value")]
pub struct Scalar {
    pub template: Template,
    pub is_json: bool,
}

impl TryFrom<serde_json::Value> for Scalar {
    type Error = Invalid;

    fn try_from(value: serde_json::Value) -> Result<Self, Invalid> {
        use serde_json::Value::{Bool, Number, String};
        let (template, is_json) = match value {
            String(text) => (text.parse()?, false),
            Number(_) | Bool(_) => (value.to_string().parse()?, true),
            _ => {
                let advice = "write text in quotes, a number, true or false";
                return Err(Invalid::new("this is not a single value", advice));
            }
        };
        Ok(Self { template, is_json })
    }
}

impl From<Scalar> for serde_json::Value {
    fn from(scalar: Scalar) -> Self {
        let text = scalar.template.as_str();
        let json = text.parse().ok().filter(|_| scalar.is_json);
        json.unwrap_or_else(|| text.into())
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.is_json {
            true => self.template.fmt(f),
            false => write!(f, "'{}'", self.template),
        }
    }
}
