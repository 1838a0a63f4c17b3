//! A request's URL, read as k6 reads it.
//!
//! A browser's parser would send other bytes: it removes dot segments, escapes the query, and drops
//! a default port from the Host header.

use std::borrow::Cow;
use std::ops::Range;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};
use url::Url;

const ESCAPED_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~')
    .remove(b'$')
    .remove(b'&')
    .remove(b'+')
    .remove(b',')
    .remove(b'/')
    .remove(b':')
    .remove(b';')
    .remove(b'=')
    .remove(b'@');

/// A URL with the places of its parts. It may lack a scheme or a host, which shows when it is sent.
#[derive(Clone, Debug, Default)]
pub(super) struct Address {
    text: String,
    scheme_end: usize,
    /// The credentials with their `@`.
    login: Range<usize>,
    path: Range<usize>,
    query_end: usize,
}

impl Address {
    /// The error has k6's words.
    pub fn parse(text: String) -> Result<Self, String> {
        Self::split(text).map_err(|(text, why)| format!("parse {text:?}: {why}"))
    }

    fn split(mut text: String) -> Result<Self, (String, String)> {
        let mut address = match Self::locate(&text) {
            Ok(address) => address,
            Err(why) => return Err((text, why)),
        };
        text[..address.scheme_end].make_ascii_lowercase();
        let is_kept =
            |byte: u8| byte.is_ascii_alphanumeric() || b"/-_.~!$&'()*+,;=:@[]%".contains(&byte);
        let path = &text[address.path.clone()];
        if !path.bytes().all(is_kept) {
            let plain = Vec::from_iter(percent_decode_str(path));
            let escaped = percent_encode(&plain, ESCAPED_IN_PATH).to_string();
            text.replace_range(address.path, &escaped);
            return Self::split(text);
        }
        address.text = text;
        Ok(address)
    }

    fn locate(text: &str) -> Result<Self, String> {
        let end_at = |within: Range<usize>, byte| {
            let found = memchr::memchr(byte, &text.as_bytes()[within.clone()]);
            found.map_or(within.end, |at| within.start + at)
        };
        let query_end = end_at(0..text.len(), b'#');
        let path_end = end_at(0..query_end, b'?');
        if text[..query_end]
            .bytes()
            .any(|byte| byte.is_ascii_control())
        {
            return Err("net/url: invalid control character in URL".into());
        }
        let first = &text[..end_at(0..path_end, b'/')];
        let is_scheme = |name: &str| {
            name.starts_with(|one: char| one.is_ascii_alphabetic())
                && (name.bytes()).all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte))
        };
        let (scheme_end, rest) = match first.split_once(':') {
            None => (0, 0),
            Some(("", _)) => return Err("missing protocol scheme".into()),
            Some((scheme, _)) if is_scheme(scheme) => (scheme.len(), scheme.len() + 1),
            Some(_) => return Err("first path segment in URL cannot contain colon".into()),
        };
        let authority = match text[rest..path_end].starts_with("//") {
            true => rest + 2..end_at(rest + 2..path_end, b'/'),
            false => rest..rest,
        };
        let at = memchr::memrchr(b'@', text[authority.clone()].as_bytes());
        let host_start = authority.start + at.map_or(0, |at| at + 1);
        check_host(&text[host_start..authority.end])?;
        check_escapes(&text[authority.start..path_end])?;
        Ok(Self {
            text: String::new(),
            scheme_end,
            login: authority.start..host_start,
            path: authority.end..path_end,
            query_end,
        })
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn scheme(&self) -> &str {
        &self.text[..self.scheme_end]
    }

    pub fn is_secure(&self) -> bool {
        self.scheme() == "https"
    }

    /// The host and the port, as they were written.
    pub fn authority(&self) -> &str {
        &self.text[self.login.end..self.path.start]
    }

    /// An IPv6 address has its brackets.
    pub fn host(&self) -> &str {
        split_port(self.authority()).0
    }

    /// The error is a number that is too high for a port.
    pub fn port(&self) -> Result<u16, &str> {
        match split_port(self.authority()).1 {
            "" if self.is_secure() => Ok(443),
            "" => Ok(80),
            digits => digits.parse().map_err(|_| digits),
        }
    }

    pub fn path(&self) -> &str {
        match &self.text[self.path.clone()] {
            "" => "/",
            path => path,
        }
    }

    /// The query with its `?`, or nothing.
    pub fn query(&self) -> &str {
        &self.text[self.path.end..self.query_end]
    }

    /// The user and the password, without their escapes.
    pub fn credentials(&self) -> Option<[Vec<u8>; 2]> {
        let login = self.text[self.login.clone()].strip_suffix('@')?;
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        Some([user, password].map(|part| percent_decode_str(part).collect()))
    }

    /// The URL as a tag has it, with stars for its credentials.
    pub fn clean(&self) -> Cow<'_, str> {
        match &self.text[self.login.clone()] {
            "" => self.as_str().into(),
            login if login.contains(':') => self.with_login("****:****@").into(),
            _ => self.with_login("****@").into(),
        }
    }

    pub fn with_login(&self, login: &str) -> String {
        [
            &self.text[..self.login.start],
            login,
            &self.text[self.login.end..],
        ]
        .concat()
    }

    pub fn with_query(&self, query: &str) -> String {
        let mark = if query.is_empty() { "" } else { "?" };
        [
            &self.text[..self.path.end],
            mark,
            query,
            &self.text[self.query_end..],
        ]
        .concat()
    }

    /// Where a link on this page leads.
    pub fn join(&self, link: &str) -> Result<Self, String> {
        let link = Self::parse(link.to_owned())?;
        if !link.scheme().is_empty() {
            return Ok(link);
        }
        if link.text.starts_with("//") {
            return Self::parse(format!("{}:{}", self.scheme(), link.text));
        }
        let (own, fragment) = (&link.text[link.path.clone()], &link.text[link.query_end..]);
        let query = match (own, link.query()) {
            ("", "") => self.query(),
            (_, query) => query,
        };
        let page = Url::parse(&format!("http://host{}", self.path()));
        let joined = page.and_then(|page| page.join(own));
        let joined = joined.map_err(|why| format!("parse {:?}: {why}", link.text))?;
        Self::parse(
            [
                &self.text[..self.path.start],
                joined.path(),
                query,
                fragment,
            ]
            .concat(),
        )
    }
}

/// A host, and the digits of its port if it has one.
pub(super) fn split_port(authority: &str) -> (&str, &str) {
    match authority.rsplit_once(':') {
        Some(parts) if !authority.ends_with(']') => parts,
        _ => (authority, ""),
    }
}

fn check_host(authority: &str) -> Result<(), String> {
    let (host, port) = split_port(authority);
    if !port.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(format!("invalid port \":{port}\" after host"));
    }
    match host.find([' ', '\\', '^', '`', '{', '|', '}']) {
        Some(at) => Err(format!(
            "invalid character {:?} in host name",
            &host[at..=at]
        )),
        None => Ok(()),
    }
}

fn check_escapes(text: &str) -> Result<(), String> {
    for at in memchr::memchr_iter(b'%', text.as_bytes()) {
        let escape = &text.as_bytes()[at..text.len().min(at + 3)];
        if escape.len() < 3 || !escape[1..].iter().all(u8::is_ascii_hexdigit) {
            return Err(format!(
                "invalid URL escape {:?}",
                String::from_utf8_lossy(escape)
            ));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_leads_where_it_does_in_k6() {
        let page = Address::parse("HTTP://u:p@Shop:80/a/b?old#top".into()).unwrap();
        for (link, expected) in [
            ("../c d/é?x='1'", "http://u:p@Shop:80/c%20d/%C3%A9?x='1'"),
            ("c#end", "http://u:p@Shop:80/a/c#end"),
            ("?new", "http://u:p@Shop:80/a/b?new"),
            ("", "http://u:p@Shop:80/a/b?old"),
            ("//other", "http://other"),
            ("https://[::1]:8443/", "https://[::1]:8443/"),
        ] {
            assert_eq!(page.join(link).unwrap().as_str(), expected);
        }
    }

    proptest::proptest! {
        #[test]
        fn no_text_makes_it_panic(text in "(https?:)?(//)?[a-c1:@/?#%é \\[\\].]{0,12}") {
            if let Ok(address) = Address::parse(text.clone()) {
                let _ = (address.port(), address.credentials(), address.clean(), address.join(&text));
                assert!(!address.path().contains(' '));
            }
        }
    }
}
