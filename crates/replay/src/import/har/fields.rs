//! The fields of a HAR file that are read. Tools leave any of them out, or write `null` or another type.

use std::ops::Deref;

use serde::Deserialize;
use serde_json::Value;

use crate::import::json;

#[derive(Deserialize)]
pub(super) struct File {
    pub log: Log,
}

#[derive(Deserialize)]
pub(super) struct Log {
    #[serde(default)]
    pub creator: Value,
    pub entries: Vec<Option<Item>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Item {
    pub started_date_time: Text,
    pub time: Number,
    pub request: Option<Sent>,
    pub response: Option<Received>,
    #[serde(rename = "serverIPAddress")]
    pub server_address: Text,
    /// A field of Chrome's.
    #[serde(rename = "_fromCache")]
    pub from_cache: Value,
    /// A field of Safari's.
    #[serde(rename = "_fetchType")]
    pub fetch_type: Text,
    /// A field of Playwright's.
    #[serde(rename = "_wasFulfilled")]
    pub was_fulfilled: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Sent {
    pub method: Text,
    pub url: Text,
    pub headers: Pairs,
    pub cookies: Pairs,
    pub query_string: Pairs,
    pub post_data: Option<Content>,
    pub body_size: Number,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Received {
    pub status: Number,
    pub headers: Pairs,
    pub headers_size: Number,
    pub cookies: Pairs,
    pub content: Option<Content>,
    #[serde(rename = "redirectURL")]
    pub redirect: Text,
    /// A field of Browsertime's.
    pub from_disk_cache: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Content {
    pub mime_type: Text,
    pub text: Option<Text>,
    pub encoding: Text,
    /// The format has no `encoding` for a request.
    #[serde(rename = "_encoding")]
    pub own_encoding: Text,
    pub size: Number,
    pub comment: Text,
    pub params: Pairs,
    /// Playwright's name of the file that has the body, and its older one.
    #[serde(rename = "_file")]
    pub file: Text,
    #[serde(rename = "_sha1")]
    pub sha1: Text,
}

/// A header, a parameter or a cookie.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Pair {
    pub name: Text,
    pub value: Text,
    pub file_name: Option<Text>,
    pub content_type: Text,
    /// Few pairs have attributes.
    #[serde(flatten)]
    attributes: serde_json::Map<String, Value>,
}

impl Pair {
    pub fn as_set_cookie(&self) -> String {
        let mut line = format!("{}={}", *self.name, *self.value);
        for name in ["path", "domain", "sameSite", "secure", "httpOnly"] {
            match self.attributes.get(name) {
                Some(Value::Bool(true)) => line += &format!("; {name}"),
                Some(Value::String(value)) if !value.is_empty() => {
                    line += &format!("; {name}={value}")
                }
                _ => {}
            }
        }
        line.replace(['\r', '\n'], "")
    }
}

#[derive(Default, Deserialize)]
#[serde(from = "Option<Vec<Option<Pair>>>")]
pub(super) struct Pairs(Vec<Pair>);

impl From<Option<Vec<Option<Pair>>>> for Pairs {
    fn from(pairs: Option<Vec<Option<Pair>>>) -> Self {
        let pairs = pairs.into_iter().flatten().flatten();
        let is_something = |pair: &Pair| !pair.name.is_empty() || !pair.value.is_empty();
        Self(pairs.filter(is_something).collect())
    }
}

impl Deref for Pairs {
    type Target = [Pair];

    fn deref(&self) -> &[Pair] {
        &self.0
    }
}

#[derive(Default, Deserialize)]
#[serde(from = "Value")]
pub(super) struct Text(pub String);

impl From<Value> for Text {
    fn from(value: Value) -> Self {
        match value {
            Value::String(text) => Self(text),
            other => Self(json::text(&other)),
        }
    }
}

impl Deref for Text {
    type Target = String;

    fn deref(&self) -> &String {
        &self.0
    }
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(from = "Value")]
pub(super) struct Number(pub Option<f64>);

impl From<Value> for Number {
    fn from(value: Value) -> Self {
        Self(json::number(&value))
    }
}

impl Number {
    /// A tool that does not know one writes -1.
    pub fn size(self) -> Option<usize> {
        self.0.filter(|size| *size >= 0.0).map(|size| size as usize)
    }
}
