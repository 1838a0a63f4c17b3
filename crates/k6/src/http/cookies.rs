//! Cookies by k6's rules: reading a Set-Cookie header, keeping it in a jar, and writing a Cookie header.

use std::cmp::Reverse;
use std::fmt::Write;

use cookie_store::{CookieStore, RawCookie};
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use url::Url;

use super::address::Address;
use super::headers::is_token;

#[derive(Debug, Default)]
pub(super) struct Cookie {
    pub name: String,
    pub value: String,
    pub domain: String,
    pub path: String,
    pub http_only: bool,
    pub secure: bool,
    /// Seconds to live. It is 0 if none are given, and negative if the cookie is to be deleted.
    pub max_age: i64,
    pub expires: Option<Timestamp>,
}

#[derive(Debug, Default)]
pub(super) struct Jar(Option<Box<CookieStore>>);

fn is_allowed_in_value(letter: char) -> bool {
    matches!(letter, ' '..='~') && !matches!(letter, '"' | ';' | '\\')
}

/// A name and a value without its quotes, unless either has a letter that it must not have.
pub(super) fn parse_pair(pair: &str) -> Option<(&str, &str)> {
    let (name, value) = pair.trim().split_once('=')?;
    let quoted = value
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'));
    let (name, value) = (name.trim(), quoted.unwrap_or(value));
    (is_token(name) && value.chars().all(is_allowed_in_value)).then_some((name, value))
}

/// A date such as `Mon, 02 Jan 2006 15:04:05 GMT`, or the same with dashes.
pub(super) fn parse_date(text: &str) -> Option<Timestamp> {
    let (moment, _zone) = text.split_once(", ")?.1.rsplit_once(' ')?;
    let moment = DateTime::strptime("%d %b %Y %H:%M:%S", moment.replace('-', " ")).ok()?;
    Some(TimeZone::UTC.to_timestamp(moment).unwrap_or(Timestamp::MAX))
}

/// Adds a cookie to the value of a Cookie header.
pub(super) fn append(header: &mut String, name: &str, value: &str) {
    let separator = if header.is_empty() { "" } else { "; " };
    let quote = if value.contains([' ', ',']) { "\"" } else { "" };
    header.extend([separator, name, "=", quote]);
    header.extend(value.chars().filter(|&letter| is_allowed_in_value(letter)));
    header.push_str(quote);
}

impl Cookie {
    /// Reads the value of a Set-Cookie header.
    pub fn parse(line: &str) -> Option<Self> {
        let mut parts = line.split(';');
        let (name, value) = parse_pair(parts.next()?)?;
        let mut cookie = Self {
            name: name.into(),
            value: value.into(),
            ..Self::default()
        };
        for part in parts.map(str::trim) {
            let (key, value) = part.split_once('=').unwrap_or((part, ""));
            match &*key.to_ascii_lowercase() {
                "domain" => cookie.domain = value.into(),
                "path" => cookie.path = value.into(),
                "httponly" => cookie.http_only = true,
                "secure" => cookie.secure = true,
                "max-age" if let Ok(seconds) = value.parse::<i64>() => {
                    cookie.max_age = if seconds > 0 { seconds } else { -1 }
                }
                "expires" => cookie.expires = parse_date(value),
                _ => {}
            }
        }
        Some(cookie)
    }

    fn seconds_left(&self) -> Option<i64> {
        let until = |moment: Timestamp| moment.as_second() - Timestamp::now().as_second();
        match self.max_age {
            0 => self.expires.map(until),
            seconds => Some(seconds),
        }
    }
}

fn url_of(address: &Address) -> Option<Url> {
    let is_web = matches!(address.scheme(), "http" | "https");
    is_web.then(|| address.as_str().parse().ok())?
}

impl Jar {
    /// Keeps a cookie that came from `address`, unless that may not set it.
    pub fn set(&mut self, address: &Address, cookie: Cookie) {
        let mut line = format!("a=b; Path={}", cookie.path);
        if !cookie.domain.is_empty() {
            line.extend(["; Domain=", &cookie.domain]);
        }
        if let Some(seconds) = cookie.seconds_left() {
            let _ = write!(line, "; Max-Age={}", seconds.clamp(0, i32::MAX.into()));
        }
        if let (Ok(mut raw), Some(url)) = (RawCookie::parse(line), url_of(address)) {
            raw.set_name(cookie.name);
            raw.set_value(cookie.value);
            raw.set_secure(cookie.secure);
            let _ = self.0.get_or_insert_default().insert_raw(&raw, &url);
        }
    }

    /// Deletes the cookie that `address` would set if it named no path.
    pub fn delete(&mut self, address: &Address, name: String) {
        self.set(
            address,
            Cookie {
                name,
                max_age: -1,
                ..Cookie::default()
            },
        );
    }

    /// The names and values that go to `address`, the one with the longest path first.
    pub fn sent_to(&self, address: &Address) -> Vec<(&str, &str)> {
        let found = (self.0.as_ref()).and_then(|store| Some(store.matches(&url_of(address)?)));
        let mut found = found.unwrap_or_default();
        // The store takes loopback for secure, and k6 does not.
        found.retain(|cookie| address.is_secure() || cookie.secure() != Some(true));
        found.sort_by_key(|cookie| Reverse(cookie.path.len()));
        found
            .into_iter()
            .map(|cookie| cookie.name_value())
            .collect()
    }
}
