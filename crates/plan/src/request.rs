//! The parts of an HTTP request, each checked so that it cannot break out of its place.

use std::fmt;
use std::io::Read;
use std::path::Path;
use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use url::Url;

use crate::Invalid;
use crate::written_as_text;

/// An `http` or `https` URL.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target(Url);

impl Target {
    pub fn url(&self) -> &Url {
        &self.0
    }

    /// This URL with `path` added to its own.
    pub(crate) fn join(&self, path: &str) -> Result<Self, Invalid> {
        let base = self.0[..url::Position::AfterPath].trim_end_matches('/');
        format!("{base}{path}").parse()
    }
}

impl FromStr for Target {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let text = text.trim();
        let bad = |why: &str, advice: &str| {
            Invalid::new(format!("`{text}` is not a usable URL: {why}"), advice)
        };
        if !text.contains("://") && text.ends_with(".toml") {
            return Err(bad("it looks like a plan", "run a plan with `testrig run`"));
        }
        if !text.contains("://") {
            return Err(bad("it has no scheme", "start it with http:// or https://"));
        }
        let example = "write it like http://127.0.0.1:8080/path";
        let mut url = Url::parse(text).map_err(|error| bad(&error.to_string(), example))?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err(bad("only HTTP is spoken", "use http:// or https://"));
        }
        if !url.username().is_empty() || url.password().is_some() {
            return Err(Invalid::new(
                "the URL holds a user name or password, which results would show",
                "send an Authorization header instead",
            ));
        }
        url.set_fragment(None);
        Ok(Self(url))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

written_as_text!(Target, "a URL in quotes, such as \"http://127.0.0.1:8080\"");

/// A request method, in capitals.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Method(http::Method);

impl Method {
    pub const GET: Self = Self(http::Method::GET);
    pub const POST: Self = Self(http::Method::POST);

    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }

    /// Whether sending it twice does no more than sending it once.
    pub fn is_idempotent(&self) -> bool {
        self.0.is_idempotent()
    }
}

impl FromStr for Method {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        match text.to_ascii_uppercase().parse() {
            Ok(method) if method != http::Method::CONNECT => Ok(Self(method)),
            _ => Err(Invalid::new(
                format!("`{text}` is not a method that a load can use"),
                "use one such as GET, POST, PUT or DELETE",
            )),
        }
    }
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

written_as_text!(Method, "a method in quotes, such as \"GET\"");

/// A request header.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Header {
    name: String,
    value: String,
}

impl Header {
    pub fn new(name: &str, value: &str) -> Result<Self, Invalid> {
        let (name, value) = (name.trim(), value.trim_matches([' ', '\t']));
        let known = http::HeaderName::from_str(name).map_err(|_| {
            Invalid::new(
                format!("{name:?} is not a header name"),
                "use letters, digits and dashes, as in Content-Type",
            )
        })?;
        if known == http::header::CONTENT_LENGTH || known == http::header::TRANSFER_ENCODING {
            return Err(Invalid::new(
                format!("the header {name} cannot be set"),
                "leave it out: it follows from the body",
            ));
        }
        if http::HeaderValue::from_str(value).is_err() {
            return Err(Invalid::new(
                format!("the value of {name} holds a line break or a control character"),
                "keep each header on one line",
            ));
        }
        Ok(Self {
            name: name.to_owned(),
            value: value.to_owned(),
        })
    }

    pub fn is(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name)
    }

    pub fn value(&self) -> &str {
        &self.value
    }
}

impl FromStr for Header {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let (name, value) = text
            .split_once(':')
            .ok_or_else(|| Invalid::new(format!("`{text}` has no colon"), "write 'Name: value'"))?;
        Self::new(name, value)
    }
}

impl fmt::Display for Header {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.name, self.value)
    }
}

written_as_text!(Header, "a header in quotes, such as \"Accept: */*\"");

/// The bytes of a request body. They travel inside the plan, so their size is bounded.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Body(Vec<u8>);

impl Body {
    const LARGEST: u64 = 4 << 20;

    pub fn new(bytes: Vec<u8>) -> Result<Self, Invalid> {
        if bytes.len() as u64 > Self::LARGEST {
            return Err(Invalid::new(
                "the request body is too large",
                "keep it to 4 MiB or less",
            ));
        }
        Ok(Self(bytes))
    }

    pub fn read(path: &Path) -> Result<Self, Invalid> {
        let mut bytes = Vec::new();
        std::fs::File::open(path)
            .and_then(|file| file.take(Self::LARGEST + 1).read_to_end(&mut bytes))
            .map_err(|error| crate::source::unreadable(path, &error))?;
        Self::new(bytes)
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }
}

impl From<Body> for String {
    fn from(body: Body) -> Self {
        BASE64_STANDARD.encode(body.0)
    }
}

impl TryFrom<String> for Body {
    type Error = Invalid;

    fn try_from(text: String) -> Result<Self, Invalid> {
        let bytes = BASE64_STANDARD.decode(text);
        Self::new(bytes.map_err(|error| Invalid::new(error.to_string(), "send it as base64"))?)
    }
}

/// The statuses that count as success. With none listed, every status below 400 does.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StatusCheck(Vec<u16>);

impl StatusCheck {
    pub fn new(statuses: &[i64]) -> Result<Self, Invalid> {
        let checked = statuses.iter().map(|&status| match u16::try_from(status) {
            Ok(status @ 200..=599) => Ok(status),
            _ => Err(Invalid::new(
                format!("{status} is not the status of a response"),
                "use one from 200 to 599",
            )),
        });
        checked.collect::<Result<_, _>>().map(Self)
    }

    pub fn accepts(&self, status: u16) -> bool {
        if self.0.is_empty() {
            status < 400
        } else {
            self.0.contains(&status)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_header_cannot_smuggle_a_second_one() {
        assert!("A: b\r\nC: d".parse::<Header>().is_err());
        assert!("A\r\nC: d".parse::<Header>().is_err());
        assert!("Content-Length: 3".parse::<Header>().is_err());
    }

    #[test]
    fn a_path_is_added_to_the_targets_own_and_cannot_change_the_host() {
        let joined = |base: &str, path| base.parse::<Target>().unwrap().join(path).unwrap();
        let api = joined("http://h/api/", "/a b?q=1");
        assert_eq!(api.to_string(), "http://h/api/a%20b?q=1");
        assert_eq!(joined("http://h", "//other/x").url().host_str(), Some("h"));
    }
}
