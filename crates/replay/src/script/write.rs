//! From a script to XML that people can read and edit.

use std::fmt::{self, Display};

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{Body, Case, Control, Headers, Script};
use crate::placeholders;
use crate::rules::{Coding, Link, Pick, Rule, Source};

/// Whether XML can hold a character.
fn is_allowed(letter: char) -> bool {
    matches!(letter, '\t' | '\n' | '\r' | ' '..='\u{fffd}' | '\u{10000}'..)
}

/// Unicode has a picture for each control character, from this one on.
const PICTURES: u32 = 0x2400;

/// A rule must quote its text exactly, so it has `␛` for a character that XML cannot hold.
fn pictured(text: &str) -> String {
    let picture = |letter: char| {
        char::from_u32(PICTURES + u32::from(letter)).filter(|_| letter < ' ' && !is_allowed(letter))
    };
    text.chars()
        .map(|letter| picture(letter).unwrap_or(letter))
        .collect()
}

/// Undoes [`pictured`].
pub(super) fn unpictured(text: String) -> String {
    let control = |letter: char| {
        char::from_u32(u32::from(letter).checked_sub(PICTURES)?)
            .filter(|own| *own < ' ' && !is_allowed(*own))
    };
    text.chars()
        .map(|letter| control(letter).unwrap_or(letter))
        .collect()
}

fn escaped(text: &str) -> String {
    let text = quick_xml::escape::partial_escape(text).replace('\r', "&#13;");
    text.replace(|letter| !is_allowed(letter), "\u{fffd}")
}

/// The start of a tag, up to its `>` or `/>`.
fn tag<'a>(name: &str, attributes: impl IntoIterator<Item = Option<(&'a str, String)>>) -> String {
    let written = attributes.into_iter().flatten().map(|(name, value)| {
        let value = escaped(&value).replace('\n', "&#10;").replace('\t', "&#9;");
        match value.matches('"').count() > value.matches('\'').count() {
            true => format!(" {name}='{}'", value.replace('\'', "&apos;")),
            false => format!(" {name}=\"{}\"", value.replace('"', "&quot;")),
        }
    });
    format!("<{name}{}", String::from_iter(written))
}

fn given(name: &'static str, value: Option<impl Display>) -> Option<(&'static str, String)> {
    Some((name, value?.to_string()))
}

pub(super) fn header((name, value): &(String, String)) -> String {
    format!(
        "{}>{}</header>",
        tag("header", [given("name", Some(name))]),
        escaped(value)
    )
}

pub(super) fn body(body: &Body) -> Option<String> {
    let partial = given("partial", matches!(body, Body::Start(_)).then_some(true));
    let start = tag("body", [partial.clone()]);
    let bytes = match body {
        Body::Unknown => return None,
        Body::Hash(hash) => return Some(tag("body", [given("blake3", Some(hash))]) + "/>"),
        Body::Bytes(bytes) | Body::Start(bytes) => bytes,
    };
    Some(
        match str::from_utf8(bytes)
            .ok()
            .filter(|text| text.chars().all(is_allowed))
        {
            Some(text)
                if text.contains(['<', '&']) && !text.contains('\r') && !text.contains("]]>") =>
            {
                format!("{start}><![CDATA[{text}]]></body>")
            }
            Some(text) => format!("{start}>{}</body>", escaped(text)),
            None => {
                let placeholders = given(
                    "placeholders",
                    placeholders::find(bytes).next().map(|_| true),
                );
                let start = tag(
                    "body",
                    [given("encoding", Some("base64")), placeholders, partial],
                );
                format!("{start}>{}</body>", BASE64_STANDARD.encode(bytes))
            }
        },
    )
}

fn message(
    f: &mut fmt::Formatter<'_>,
    name: &str,
    start: String,
    headers: &Headers,
    content: &Body,
) -> fmt::Result {
    let lines = Vec::from_iter(headers.iter().map(header).chain(body(content)));
    match lines.is_empty() {
        true => writeln!(f, "    {start}/>"),
        false => writeln!(
            f,
            "    {start}>\n      {}\n    </{name}>",
            lines.join("\n      ")
        ),
    }
}

impl Display for Script {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<script version=\"1\">\n  {}",
            self.control
        )?;
        self.rules
            .iter()
            .try_for_each(|rule| writeln!(f, "  {rule}"))?;
        self.cases.iter().try_for_each(|case| case.fmt(f))?;
        writeln!(f, "</script>")
    }
}

impl Display for Control {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let attributes = [
            given("testname", self.keys.testname.as_ref()),
            given("testnumber", self.keys.testnumber.as_ref()),
            given(
                "configfile",
                self.keys.configfile.as_ref().map(|path| path.display()),
            ),
            given("ignorecontent", self.keys.ignorecontent),
            given("numthreads", self.keys.numthreads),
            given("numiterations", self.keys.numiterations),
            given("author", self.author.as_ref()),
            given("created", self.created.as_ref()),
            given("purpose", self.purpose.as_ref()),
            given("cookies", self.lists_cookies.then_some("listed")),
            given(
                "secrets",
                Some(self.secrets.join(" ")).filter(|names| !names.is_empty()),
            ),
            given("recorded-on", self.recorded_on.as_ref()),
            given("recorded-over-tls", self.is_over_tls.then_some(true)),
        ];
        write!(f, "{}/>", tag("control", attributes))
    }
}

impl Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (request, response) = (&self.request, &self.response);
        let time = self.elapsed_ms.map(|ms| (ms * 1e3).round() / 1e3);
        let attributes = [
            given("uuid", Some(&self.uuid)),
            given("type", Some(&self.kind)),
            given("elapsed-ms", time),
        ];
        writeln!(f, "  {}>", tag("case", attributes))?;
        let start = tag(
            "request",
            [
                given("method", Some(&request.method)),
                given("path", Some(&request.path)),
            ],
        );
        let sent = if request.body.is_empty() {
            Body::Unknown
        } else {
            Body::Bytes(request.body.clone())
        };
        message(f, "request", start, &request.headers, &sent)?;
        message(
            f,
            "response",
            tag("response", [given("status", Some(response.status))]),
            &response.headers,
            &response.body,
        )?;
        self.links
            .iter()
            .try_for_each(|link| writeln!(f, "    {link}"))?;
        self.rules
            .iter()
            .try_for_each(|rule| writeln!(f, "    {rule}"))?;
        writeln!(f, "  </case>")
    }
}

impl Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = given("text", self.text.as_ref().map(|(text, _)| pictured(text)));
        let mut attributes = vec![
            given("type", self.kind.as_ref()),
            self.part.attribute(),
            text,
        ];
        attributes.extend(self.demand.attributes().into_iter().map(|(name, value)| {
            let is_quote = ["line", "after", "before"].contains(&name);
            Some((name, if is_quote { pictured(&value) } else { value }))
        }));
        attributes.extend([
            given("least", self.bounds.least),
            given("most", self.bounds.most),
        ]);
        write!(f, "{}/>", tag("rule", attributes))
    }
}

impl Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut attributes = vec![given("name", Some(&self.name))];
        match &self.source {
            Source::Cookie(name) => attributes.push(given("cookie", Some(name))),
            Source::Part(part, pattern, coding) => attributes.extend([
                part.attribute(),
                given("regex", pattern.as_ref().map(|pattern| &pattern.written)),
                given(
                    "decode",
                    coding.map(|coding| if coding == Coding::Url { "url" } else { "html" }),
                ),
            ]),
        }
        attributes.push(given("pick", self.pick.map(Pick::name)));
        write!(f, "{}/>", tag("link", attributes))
    }
}
