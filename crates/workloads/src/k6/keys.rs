//! Reads the values of an object of options, as k6 takes them.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use testrig_plan::{Invalid, parse_duration};

/// What is wrong with an option, and the words by which its line can be found, the best first.
#[derive(Debug)]
pub struct Fault(pub Vec<String>, pub Invalid);

impl Fault {
    pub fn new(word: &str, problem: impl Into<String>, advice: impl Into<String>) -> Self {
        Self(vec![word.to_owned()], Invalid::new(problem, advice))
    }
}

/// An object of options, from which each is taken as it is read. A `null` is no value.
#[derive(Clone, Debug, Default)]
pub struct Keys(pub Map<String, Value>);

impl Keys {
    /// k6 reads a key in any letter case.
    pub fn new<'a>(
        value: Value,
        known: impl Iterator<Item = &'a str> + Clone,
        name: &str,
    ) -> Result<Self, Fault> {
        let spelled = |(key, value): (String, Value)| {
            let known = known.clone().find(|known| known.eq_ignore_ascii_case(&key));
            (!value.is_null()).then(|| (known.map_or(key, str::to_owned), value))
        };
        match value {
            Value::Null => Ok(Self::default()),
            Value::Object(all) => Ok(Self(all.into_iter().filter_map(spelled).collect())),
            _ => Err(Fault::new(
                name,
                format!("`{name}` is not an object"),
                "write it as { key: value }",
            )),
        }
    }

    pub fn take<T: DeserializeOwned>(
        &mut self,
        key: &str,
        example: &str,
    ) -> Result<Option<T>, Fault> {
        let read = |value: Value| {
            T::deserialize(&value).map_err(|_| {
                Fault::new(
                    key,
                    format!("`{key}` cannot be {value}"),
                    format!("write {example}"),
                )
            })
        };
        self.0.remove(key).map(read).transpose()
    }

    pub fn flag(&mut self, key: &str) -> Result<bool, Fault> {
        Ok(self.take(key, "true or false")?.unwrap_or(false))
    }

    /// A value from `__ENV` is text, and k6 takes that for a number.
    pub fn number(&mut self, key: &str) -> Result<Option<u32>, Fault> {
        if let Some(value) = self.0.get_mut(key)
            && let Some(number) = value.as_str().and_then(|text| text.parse::<u32>().ok())
        {
            *value = number.into();
        }
        self.take(key, "a whole number that is not negative")
    }

    /// A number without a unit is milliseconds.
    pub fn time(&mut self, key: &str) -> Result<Option<Duration>, Fault> {
        let read = |value: Value| {
            let text = value
                .as_str()
                .map_or_else(|| value.to_string(), str::to_owned);
            let millis = text.parse::<f64>().ok().filter(|millis| *millis >= 0.0);
            parse_duration(&millis.map_or(text, |millis| format!("{:.0}us", millis * 1e3)))
                .map_err(|why| Fault::new(key, format!("`{key}`: {}", why.problem), why.advice))
        };
        self.0.remove(key).map(read).transpose()
    }

    /// Names with texts, such as tags. A number or a truth value stands for its text.
    pub fn texts(&mut self, key: &str) -> Result<BTreeMap<String, String>, Fault> {
        let all: Option<Map<String, Value>> =
            self.take(key, "an object, such as { name: \"text\" }")?;
        let text = |(name, value): (String, Value)| match value {
            Value::Null => None,
            Value::String(text) => Some((name, text)),
            other => Some((name, other.to_string())),
        };
        Ok(all.into_iter().flatten().filter_map(text).collect())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_time_is_read_as_k6_writes_it() {
        let times = [
            json!(1500),
            json!("1500"),
            json!("1.5s"),
            json!("0m1s500ms"),
        ];
        for time in times {
            let read = Keys(Map::from_iter([("duration".to_owned(), time)])).time("duration");
            assert_eq!(read.unwrap(), Some(Duration::from_millis(1500)));
        }
    }
}
