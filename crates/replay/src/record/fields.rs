//! Finds the named values in a request or a response: segments, parameters, members, inputs.

use std::borrow::Cow;
use std::ops::Range;

use regex::regex;
use testrig_http::Escape;
use testrig_plan::{Filter, Segment};

use super::names::singular;
use super::token_keys;
use crate::json::{self, DEEPEST, Kind};
use crate::rules::Coding;
use crate::script::escape_in;
use crate::{Request, Response, placeholders, shapes};

/// Keys that say nothing of what is in them.
const WRAPPERS: [&str; 5] = ["data", "result", "results", "content", "value"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Place<'a> {
    Path,
    Header(&'a str),
    Body(Escape),
}

impl Place<'_> {
    pub fn body_of(response: &Response) -> Self {
        Self::Body(escape_in(&response.headers, response.bytes()))
    }

    pub fn request_body(request: &Request) -> Self {
        Self::Body(escape_in(&request.headers, &request.body))
    }

    pub fn escape(self) -> Escape {
        match self {
            Self::Path => Escape::Component,
            Self::Header(_) => Escape::Header,
            Self::Body(escape) => escape,
        }
    }
}

/// The request with each of its texts changed.
pub(super) fn map_request(
    request: &Request,
    change: impl Fn(&[u8], Place<'_>) -> Vec<u8>,
) -> Request {
    let text = |text: &str, place: Place<'_>| placeholders::string(change(text.as_bytes(), place));
    let header =
        |(name, value): &(String, String)| (name.clone(), text(value, Place::Header(name)));
    Request {
        method: request.method.clone(),
        path: text(&request.path, Place::Path),
        headers: request.headers.iter().map(header).collect(),
        body: change(&request.body, Place::request_body(request)),
    }
}

#[derive(Default)]
pub(super) struct Field<'a> {
    /// The span of the field's value, as that is written.
    pub span: Range<usize>,
    pub value: Cow<'a, str>,
    pub label: Cow<'a, str>,
    pub filter: Filter,
    pub cookie: Option<&'a str>,
    /// The value is known to be a secret, whatever its label.
    pub is_secret: bool,
    /// The value is a number in JSON.
    pub is_number: bool,
    /// The way to the field in JSON, and whether a list of several items is on that.
    pub trail: Option<(&'a [Segment<'a>], bool)>,
    pub delimiters: Option<Delimiters<'a>>,
}

/// How a value is found within its text: by what comes before it and what ends it.
#[derive(Clone, Copy)]
pub(super) struct Delimiters<'a> {
    pub before: &'a str,
    /// Other attributes of a tag may follow `before`, and then this one has the value.
    pub attribute: Option<&'a str>,
    pub ends: &'static str,
    pub coding: Option<Coding>,
}

impl<'a> Delimiters<'a> {
    fn new(before: &'a str, ends: &'static str, coding: Option<Coding>) -> Self {
        Self {
            before,
            attribute: None,
            ends,
            coding,
        }
    }
    pub fn pattern(&self) -> String {
        let skip_to = |name| format!("[^>]*?{}", regex::escape(name));
        let attribute = self.attribute.map(skip_to).unwrap_or_default();
        let start = if self.before.is_empty() { "^" } else { "" };
        let before = regex::escape(&self.before.replace(r"\/", "/"));
        format!("{start}{before}{attribute}([^{}]+)", self.ends)
    }
}

/// What a request is about: the last word of its path.
pub(crate) fn subject(path: &str) -> String {
    let mut segments = path.split('?').next().unwrap_or_default().split('/');
    let word = segments.rfind(|one| !one.is_empty() && !one.contains("{{") && !shapes::is_id(one));
    singular(word.unwrap_or_default())
}

struct Scan<'t, 'v> {
    text: &'t str,
    subject: &'t str,
    visit: &'v mut dyn FnMut(Field<'_>),
}

pub(super) fn visit(text: &str, place: Place<'_>, subject: &str, visit: &mut dyn FnMut(Field<'_>)) {
    let mut scan = Scan {
        text,
        subject,
        visit,
    };
    let is = |names: &[&str]| matches!(place, Place::Header(name) if names.iter().any(|one| one.eq_ignore_ascii_case(name)));
    match place {
        Place::Path => scan.url(text, Filter::None, None),
        _ if is(&["location", "referer", "content-location"]) => {
            scan.url(text, Filter::Url(1), None)
        }
        _ if is(&["cookie", "set-cookie"]) => {
            for (name, value) in
                crate::wire::cookies(text).take(if is(&["cookie"]) { usize::MAX } else { 1 })
            {
                scan.tell(Field {
                    cookie: Some(name),
                    ..scan.field(value, format!("cookie_{name}"))
                });
            }
        }
        _ if is(&["authorization"]) => scan.tell(match text.split_once(' ') {
            Some((scheme, value)) if scheme.eq_ignore_ascii_case("bearer") => {
                scan.field(value.trim(), "token")
            }
            Some((scheme, value)) => scan.field(value.trim(), format!("{scheme}_auth")),
            None => scan.field(text, "authorization"),
        }),
        _ if is(&["if-match", "if-range"]) => scan.tell(scan.field(text, "etag")),
        Place::Header(name) => scan.tell(scan.field(text, name.to_owned())),
        Place::Body(Escape::Json) if let Some(root) = json::root(text) => {
            scan.json(root, &mut Vec::new(), false)
        }
        Place::Body(Escape::Component) => scan.query(text, subject, Filter::None, None),
        // A form that does not say that it is one.
        Place::Body(Escape::None)
            if text.trim_end_matches('=').contains('=')
                && !text.trim_end().contains(char::is_whitespace) =>
        {
            scan.query(text.trim_end(), subject, Filter::Url(1), None)
        }
        Place::Body(escape) => {
            scan.prose(escape == Escape::Xml || text.trim_start().starts_with('<'))
        }
    }
}

impl<'t> Scan<'t, '_> {
    /// `written` is a slice of the text.
    fn field<'a>(&self, written: &'a str, label: impl Into<Cow<'a, str>>) -> Field<'a> {
        Field {
            span: json::span(self.text, written),
            value: written.into(),
            label: label.into(),
            ..Field::default()
        }
    }

    fn tell(&mut self, field: Field<'_>) {
        if !field.value.is_empty() {
            (self.visit)(field);
        }
    }

    fn url(&mut self, url: &'t str, filter: Filter, trail: Option<(&[Segment<'_>], bool)>) {
        let (url, fragment) = url.split_once('#').unwrap_or((url, ""));
        let (path, query) = url.split_once('?').unwrap_or((url, &url[url.len()..]));
        let host = path.split_once("//").or(path.split_once(r"\/\/"));
        let path = host.map_or(path, |(_, rest)| {
            &rest[rest.find('/').unwrap_or(rest.len())..]
        });
        // JSON may have a backslash before each slash.
        let mut segments = path.split('/').map(|one| one.trim_end_matches('\\'));
        let mut before = segments.next().unwrap_or_default();
        for segment in segments {
            // A segment may have a parameter, as in `/cart;jsessionid=…`.
            let (segment, parameter) = segment.split_once(';').unwrap_or((segment, ""));
            self.query(parameter, "", filter, trail);
            let start = json::span(path, before).start.saturating_sub(1);
            let lead = &path[path.floor_char_boundary(start)..json::span(path, segment).start];
            let delimiters = Delimiters::new(lead, r#"/?#"'\s"#, Some(Coding::Url));
            let field = self.field(segment, format!("{}_id", singular(before)));
            // The segments under `/session/` or `/auth/` are words of the path, and no secrets.
            if segment.contains(|letter: char| letter.is_ascii_digit())
                || shapes::is_generated(segment)
            {
                self.tell(Field {
                    value: placeholders::decoded(segment),
                    filter,
                    trail,
                    delimiters: Some(delimiters),
                    ..field
                });
            }
            before = segment;
        }
        self.query(query, &subject(path), filter, trail);
        self.query(fragment, "", filter, trail);
    }

    fn query(
        &mut self,
        query: &'t str,
        subject: &str,
        filter: Filter,
        trail: Option<(&[Segment<'_>], bool)>,
    ) {
        for pair in query.split('&').flat_map(|pair| pair.split(r"\u0026")) {
            let pair = pair.strip_prefix("amp;").unwrap_or(pair);
            let parsed = url::form_urlencoded::parse(pair.as_bytes()).next();
            let Some(((written, value), (name, decoded))) = pair.split_once('=').zip(parsed) else {
                continue;
            };
            let label = if name.eq_ignore_ascii_case("id") {
                format!("{subject}_id").into()
            } else {
                name
            };
            let delimiters =
                Delimiters::new(&pair[..=written.len()], r#"&#"'\s"#, Some(Coding::Url));
            self.tell(Field {
                value: decoded,
                filter,
                trail,
                delimiters: Some(delimiters),
                ..self.field(value, label)
            });
        }
    }

    fn json(&mut self, value: &'t str, trail: &mut Vec<Segment<'t>>, is_listed: bool) {
        let children = match Kind::of(value) {
            _ if trail.len() >= DEEPEST => return,
            Kind::Object => {
                Vec::from_iter(json::pairs(value).map(|(key, own)| (Segment::Key(key), own)))
            }
            Kind::List => (0..).map(Segment::Index).zip(json::items(value)).collect(),
            Kind::String | Kind::Number => return self.leaf(value, trail, is_listed),
            _ => return,
        };
        let is_listed = is_listed || Kind::of(value) == Kind::List && children.len() > 1;
        for (step, child) in children {
            trail.push(step);
            self.json(child, trail, is_listed);
            trail.pop();
        }
    }

    fn leaf(&mut self, value: &'t str, trail: &[Segment<'t>], is_listed: bool) {
        let steps = trail.iter().enumerate().rev();
        let mut keys = steps.filter_map(|(at, step)| match step {
            // A link would be named for a token.
            Segment::Key(key) if !token_keys::ends_in_one(&trail[..=at]) => Some(&**key),
            _ => None,
        });
        let label: Cow<'_, str> = match keys.next() {
            Some(key) if !key.trim_start_matches('_').eq_ignore_ascii_case("id") => key.into(),
            _ => {
                let noun = keys.find(|key| !WRAPPERS.contains(key));
                format!("{}_id", noun.map_or(self.subject.to_owned(), singular)).into()
            }
        };
        let (is_number, trail) = (Kind::of(value) == Kind::Number, Some((trail, is_listed)));
        let written = if is_number {
            value
        } else {
            &value[1..value.len() - 1]
        };
        self.tell(Field {
            value: json::text(value),
            is_number,
            trail,
            ..self.field(written, label)
        });
        let starts_with = |start: &&str| written.starts_with(start);
        let unescaped = || written.replace(r"\/", "").replace(r"\u0026", "");
        if ["/", r"\/", "http"].iter().any(starts_with) && !unescaped().contains(['\\', ' ']) {
            self.url(written, Filter::Url(1), trail);
        }
    }

    /// Pages, XML, multipart forms and plain text.
    fn prose(&mut self, is_markup: bool) {
        let tag = regex!(r#"(?i-u:<(?:input|meta))[ \t\r\n][^>]*>"#);
        let attribute = regex!(r#"[ \t\r\n](([A-Za-z-]+)[ ]*=[ ]*["'])([^"']*)["']"#);
        let link = regex!(r#"[ \t\r\n](?:href|action|src)=["']([^"' ]+)["']"#);
        let element = regex!(r#"(<([A-Za-z0-9_:-]+)(?: [^<>]*)?>)([^<\n]{1,4096})</"#);
        let assignment = regex!(
            r#"(([A-Za-z_][A-Za-z0-9_-]*)["']?[ ]*[:=][ ]*["'])([0-9A-Za-z_+/=.~%|-]{8,})["']"#
        );
        let part = regex!(r#"(; name="([^"]+)"\r\n(?:[^\r]+\r\n)*\r\n)([^\r]*)(?:\r\n--)"#);
        let (text, coding) = (self.text, is_markup.then_some(Coding::Html));
        let tell = |scan: &mut Self, written: &'t str, label: &str, delimiters: Delimiters<'_>| {
            let value = coding.map_or(written.into(), |coding| coding.undo(written));
            scan.tell(Field {
                value,
                delimiters: Some(delimiters),
                ..scan.field(written, label)
            });
        };
        let delimiters = |before, ends| Delimiters::new(before, ends, coding);
        if text.len() < 4096 && shapes::is_generated(text.trim()) {
            return tell(self, text.trim(), self.subject, delimiters("", r"\s"));
        }
        let mut plain = vec![(part, r"\r")];
        if is_markup {
            plain.extend([(element, "<"), (assignment, r#""'"#)]);
            for tag in tag.find_iter(text) {
                let tag = tag.as_str();
                let attributes = attribute.captures_iter(tag);
                let attributes = Vec::from_iter(attributes.map(|found| found.extract::<3>()));
                let named = |names: &[&str]| {
                    attributes.iter().find(|(_, [_, name, _])| {
                        names.iter().any(|one| one.eq_ignore_ascii_case(name))
                    })
                };
                if let (Some((whole, [.., name])), Some((_, [start, _, value]))) =
                    (named(&["name"]), named(&["value", "content"]))
                {
                    let delimiters = match whole.as_ptr() < start.as_ptr() {
                        true => Delimiters {
                            attribute: Some(start),
                            ..delimiters(&whole[1..], r#""'"#)
                        },
                        false => delimiters(&tag[..json::span(tag, value).start], r#""'"#),
                    };
                    tell(self, value, name, delimiters);
                }
            }
            for (_, [url]) in link.captures_iter(text).map(|found| found.extract()) {
                self.url(url, Filter::Url(1), None);
            }
        }
        for (pattern, ends) in plain {
            for (_, [before, label, value]) in
                pattern.captures_iter(text).map(|found| found.extract())
            {
                tell(self, value, label, delimiters(before, ends));
            }
        }
    }
}
