//! The parts of an HTTP request, each checked so that it cannot break out of its place.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Invalid, Template, written_as_text};

/// A request method, in capitals.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Method(http::Method);

impl Method {
    pub const GET: Self = Self(http::Method::GET);
    pub const POST: Self = Self(http::Method::POST);

    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }

    /// Whether the method only reads.
    pub fn is_safe(&self) -> bool {
        self.0.is_safe()
    }

    /// Whether sending a request twice does no more than sending it once.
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

written_as_text!(Method.0, "a method in quotes, such as \"GET\"");

/// A request header.
#[derive(Clone, Debug, PartialEq)]
pub struct Header {
    name: String,
    value: Template,
}

impl Header {
    pub fn new(name: &str, value: &str) -> Result<Self, Invalid> {
        let (name, value) = (name.trim(), value.trim_matches([' ', '\t']));
        let known = Self::check_name(name)?;
        if known == http::header::CONTENT_LENGTH || known == http::header::TRANSFER_ENCODING {
            return Err(Invalid::new(
                format!("the header {name} cannot be set"),
                "leave it out: it follows from the body",
            ));
        }
        if http::HeaderValue::from_bytes(value.as_bytes()).is_err() {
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

    pub fn check_name(name: &str) -> Result<http::HeaderName, Invalid> {
        let advice = "use letters, digits and dashes, as in Content-Type";
        let invalid = |_| Invalid::new(format!("{name:?} is not a header name"), advice);
        name.parse().map_err(invalid)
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

    pub(crate) fn parts_mut(&mut self) -> (&str, &mut Template) {
        (&self.name, &mut self.value)
    }

    /// The `upper` ones, after those `lower` ones that they do not replace.
    pub fn overlay(lower: &[Self], upper: Vec<Self>) -> Vec<Self> {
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
    pub const OF_GRPC: std::ops::RangeInclusive<u16> = 0..=16;

    pub fn new(statuses: &[i64]) -> Result<Self, Invalid> {
        let checked = statuses.iter().map(|&status| match u16::try_from(status) {
            Ok(status) if (200..=599).contains(&status) || Self::OF_GRPC.contains(&status) => {
                Ok(status)
            }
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
        assert!("A: café".parse::<Header>().is_ok());
        assert!("Content-Length: 3".parse::<Header>().is_err());
    }
}
