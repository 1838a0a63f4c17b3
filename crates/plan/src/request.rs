//! The parts of an HTTP request, each checked so that it cannot break out of its place.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use url::{Position, Url};

use crate::{Invalid, Part, Template, written_as_text};

/// An `http` or `https` URL.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target(Url);

impl Target {
    pub fn url(&self) -> &Url {
        &self.0
    }

    /// What a path is added to: all of it but its query and its last slash.
    pub fn base(&self) -> &str {
        self.0[..Position::AfterPath].trim_end_matches('/')
    }

    /// Its scheme, host and port alone.
    pub fn server(&self) -> Self {
        let mut url = self.0.clone();
        url.set_path("/");
        url.set_query(None);
        Self(url)
    }

    /// `path` added to its own. An empty one gives its own with its query, and a link stays as it is.
    pub(crate) fn join(&self, path: &Template) -> Result<Template, Invalid> {
        match path.parts().first() {
            None => self.0[Position::BeforePath..]
                .replace("{{", "%7B%7B")
                .parse(),
            Some(Part::Text(_)) => format!("{}{path}", self.0.path().trim_end_matches('/')).parse(),
            Some(Part::Placeholder(..)) => Ok(path.clone()),
        }
    }
}

/// A URL whose path and query may have placeholders.
#[derive(Clone, Debug, Default)]
pub struct Link {
    pub(crate) server: Option<Target>,
    pub(crate) path: Template,
}

impl Link {
    pub(crate) fn add_query(&mut self, fields: Vec<(String, Template)>) -> Result<(), Invalid> {
        let encode =
            |text: &str| String::from_iter(url::form_urlencoded::byte_serialize(text.as_bytes()));
        let mut path = self.path.to_string();
        for (name, value) in fields {
            path += &format!(
                "{}{}=",
                if path.contains('?') { '&' } else { '?' },
                encode(&name)
            );
            path += &value.with_text(encode);
        }
        self.path = path.parse()?;
        Ok(())
    }
}

impl FromStr for Link {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let text = text.trim();
        let host = text.find("://").map_or(text.len(), |at| at + 3);
        let end = text[host..]
            .find(['/', '?', '#'])
            .map_or(text.len(), |at| host + at);
        let (server, path) = text.split_at(end);
        Ok(Self {
            server: Some(server.parse()?),
            path: format!("{}{path}", if path.starts_with('/') { "" } else { "/" }).parse()?,
        })
    }
}

impl FromStr for Target {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let text = text.trim();
        let bad = |why: &str, advice: &str| {
            Invalid::new(format!("`{text}` is not a usable URL: {why}"), advice)
        };
        if text.contains("{{") {
            return Err(bad(
                "a server cannot have a placeholder",
                "name it with --target, or in a run configuration",
            ));
        }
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
                "send an Authorization header instead, or use `auth` in a plan",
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

    /// Whether it only reads.
    pub fn is_safe(&self) -> bool {
        self.0.is_safe()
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
                format!("`{text}` is not a method that testrig can send"),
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
#[derive(Clone, Debug, PartialEq)]
pub struct Header {
    name: String,
    value: Template,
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
            value: value.parse()?,
        })
    }

    pub fn is(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name)
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn value(&self) -> &Template {
        &self.value
    }

    /// The `upper` ones, after those `lower` ones that they do not replace.
    pub(crate) fn overlay(lower: &[Self], upper: Vec<Self>) -> Vec<Self> {
        let kept = lower
            .iter()
            .filter(|low| !upper.iter().any(|up| up.is(&low.name)));
        [kept.cloned().collect(), upper].concat()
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

    pub fn listed(&self) -> &[u16] {
        &self.0
    }

    #[inline]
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
    fn a_path_is_added_to_the_targets_own() {
        let target: Target = "http://h/api/?key=1".parse().unwrap();
        let joined = |path: &str| target.join(&path.parse().unwrap()).unwrap().to_string();
        assert_eq!(
            ["/a?q=1", "", "{{ next }}"].map(joined),
            ["/api/a?q=1", "/api/?key=1", "{{ next }}"]
        );
    }
}
