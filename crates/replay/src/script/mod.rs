//! A script, as plain data. Its texts may have placeholders.

mod document;
mod read;
mod read_rules;
mod write;
mod xml;

use std::collections::BTreeSet;

use testrig_http::Escape;
use testrig_plan::Method;
use testrig_planfile::ReplayKeys;

pub use self::document::{Document, save};
pub(crate) use self::read::MOST_RULES;
use crate::placeholders::{self, HOST, ORIGIN};
use crate::rules::{Link, Rule};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Script {
    pub control: Control,
    /// The rules that are not within a case.
    pub(crate) rules: Vec<Rule>,
    pub cases: Vec<Case>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Control {
    pub keys: ReplayKeys,
    pub author: Option<String>,
    pub created: Option<String>,
    pub purpose: Option<String>,
    /// A hash of the recorded origin, which tells it without naming it.
    pub(crate) recorded_on: Option<String>,
    /// The recorded server had TLS.
    pub(crate) is_over_tls: bool,
    /// A case sends only the cookies in its own header, and not all that the client has been given.
    pub(crate) lists_cookies: bool,
    /// Variables that are secret whatever they look like, and needed even if only responses have them.
    pub secrets: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Case {
    pub uuid: String,
    pub kind: String,
    pub elapsed_ms: Option<f64>,
    pub request: Request,
    pub response: Response,
    pub(crate) links: Vec<Link>,
    pub(crate) rules: Vec<Rule>,
}

/// Where a rule stands: in a case or outside them all, and after how many others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct RulePlace {
    pub case: Option<usize>,
    pub index: usize,
}

/// The names and values of headers.
pub(crate) type Headers = Vec<(String, String)>;

#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    pub method: Method,
    /// The path with its query.
    pub path: String,
    pub headers: Headers,
    pub body: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Response {
    pub status: u16,
    pub headers: Headers,
    pub(crate) body: Body,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Body {
    /// The body is not compared.
    Unknown,
    /// Text is in UTF-8.
    Bytes(Vec<u8>),
    /// How the body starts. A tool has cut off the rest, which is not compared.
    Start(Vec<u8>),
    /// The body's hash in BLAKE3.
    Hash(String),
}

pub(crate) fn header<'a>(headers: &'a Headers, name: &str) -> Option<&'a str> {
    let found = headers
        .iter()
        .find(|(own, _)| own.eq_ignore_ascii_case(name));
    found.map(|(_, value)| value.as_str())
}

/// The value on each line of a header.
pub(crate) fn header_lines<'a>(headers: &'a Headers, name: &str) -> impl Iterator<Item = &'a str> {
    let own = headers
        .iter()
        .filter(move |(own, _)| own.eq_ignore_ascii_case(name));
    own.map(|(_, value)| value.as_str())
}

/// The value of `Content-Type`, which is empty if there is none.
pub(crate) fn content_type(headers: &Headers) -> &str {
    header(headers, "content-type").unwrap_or_default()
}

pub(crate) fn remove_header(headers: &mut Headers, name: &str) {
    headers.retain(|(own, _)| !own.eq_ignore_ascii_case(name));
}

/// How values are written in a body: by its type or, with none, by how it starts.
pub(crate) fn escape_in(headers: &Headers, body: &[u8]) -> Escape {
    let kind = content_type(headers).to_ascii_lowercase();
    match body.trim_ascii_start() {
        _ if kind.contains("json") => Escape::Json,
        [b'{' | b'[', b'"' | b' ' | b'\n' | b'\r', ..] | [b'[', b'{', ..] => Escape::Json,
        _ if kind.contains("urlencoded") => Escape::Component,
        _ if kind.contains("xml") || kind.contains("html") => Escape::Xml,
        _ => Escape::None,
    }
}

impl Request {
    /// The request's method and path, for people.
    pub fn line(&self) -> String {
        let path = crate::record::masked_field("", &self.path);
        format!("{} {path:.200}", self.method)
    }

    pub(crate) fn texts(&self) -> impl Iterator<Item = &[u8]> {
        let headers = self.headers.iter().map(|(_, value)| value.as_bytes());
        [self.path.as_bytes(), &self.body]
            .into_iter()
            .chain(headers)
    }
}

impl Response {
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        header(&self.headers, name)
    }

    pub(crate) fn lines(&self, name: &str) -> impl Iterator<Item = &str> {
        header_lines(&self.headers, name)
    }

    pub(crate) fn content_type(&self) -> &str {
        content_type(&self.headers)
    }

    /// All values of a header, joined as one.
    pub(crate) fn joined(&self, name: &str) -> Option<String> {
        self.header(name)
            .map(|_| Vec::from_iter(self.lines(name)).join(", "))
    }

    pub fn bytes(&self) -> &[u8] {
        match &self.body {
            Body::Bytes(bytes) | Body::Start(bytes) => bytes,
            _ => &[],
        }
    }

    /// The body, if that is text.
    pub fn text(&self) -> Option<&str> {
        let (Body::Bytes(bytes) | Body::Start(bytes)) = &self.body else {
            return None;
        };
        str::from_utf8(bytes)
            .ok()
            .filter(|_| memchr::memchr(0, bytes).is_none())
    }

    pub(crate) fn texts(&self) -> impl Iterator<Item = &[u8]> {
        let headers = self.headers.iter().map(|(_, value)| value.as_bytes());
        headers.chain([self.bytes()])
    }

    /// The response with each of its texts changed. `change` is told the name of a header.
    pub(crate) fn map(&self, mut change: impl FnMut(Option<&str>, &[u8]) -> Vec<u8>) -> Self {
        let headers = self.headers.iter().map(|(name, value)| {
            let value = placeholders::string(change(Some(name), value.as_bytes()));
            (name.clone(), value)
        });
        Self {
            status: self.status,
            headers: headers.collect(),
            body: match &self.body {
                Body::Bytes(bytes) => Body::Bytes(change(None, bytes)),
                Body::Start(bytes) => Body::Start(change(None, bytes)),
                other => other.clone(),
            },
        }
    }
}

impl Script {
    /// The names that requests use before any link gives them a value.
    pub fn variables(&self) -> Vec<String> {
        let mut known = BTreeSet::from([ORIGIN, HOST]);
        let secrets = self.control.secrets.iter();
        let mut supplied = Vec::from_iter(secrets.filter(|name| known.insert(name)).cloned());
        for case in &self.cases {
            let used = case.request.texts().flat_map(placeholders::names);
            supplied.extend(used.filter(|name| known.insert(name)).map(str::to_owned));
            known.extend(case.links.iter().map(|link| link.name.as_str()));
        }
        supplied
    }

    /// The names that the script's requests use.
    pub(crate) fn used(&self) -> BTreeSet<&str> {
        let texts = self.cases.iter().flat_map(|case| case.request.texts());
        texts.flat_map(placeholders::names).collect()
    }

    /// The rules that hold for a case. Where two are for the same part, the later one counts.
    pub(crate) fn placed_rules(&self, case: usize) -> impl Iterator<Item = (RulePlace, &Rule)> {
        let Case { kind, rules, .. } = &self.cases[case];
        let placed = |case, (index, rule)| (RulePlace { case, index }, rule);
        let shared = self.rules.iter().enumerate();
        let shared =
            shared.filter(move |(_, rule)| rule.kind.as_ref().is_none_or(|own| own == kind));
        let own = rules.iter().enumerate();
        let own = own.map(move |one| placed(Some(case), one));
        shared.map(move |one| placed(None, one)).chain(own)
    }

    pub(crate) fn links(&self) -> impl Iterator<Item = &Link> {
        self.cases.iter().flat_map(|case| &case.links)
    }

    pub(crate) fn rule_at(&self, RulePlace { case, index }: RulePlace) -> &Rule {
        &case.map_or(&self.rules, |case| &self.cases[case].rules)[index]
    }

    pub fn count_rules(&self) -> usize {
        let own: usize = self.cases.iter().map(|case| case.rules.len()).sum();
        self.rules.len() + own
    }
}
