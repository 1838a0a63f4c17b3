//! From a script to XML that people can read and edit.

use std::fmt::{self, Display};

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{Body, Case, Control, Headers, Script};
use crate::placeholders;
use crate::rules::{Link, Rule};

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
    let start = tag("header", [given("name", Some(name))]);
    format!("{start}>{}</header>", escaped(value))
}

pub(super) fn body(body: &Body) -> Option<String> {
    let partial = given("partial", matches!(body, Body::Start(_)).then_some(true));
    let start = tag("body", [partial.clone()]);
    let bytes = match body {
        Body::Unknown => return None,
        Body::Hash(hash) => return Some(tag("body", [given("blake3", Some(hash))]) + "/>"),
        Body::Bytes(bytes) | Body::Start(bytes) => bytes,
    };
    let text = str::from_utf8(bytes).ok();
    Some(match text.filter(|text| text.chars().all(is_allowed)) {
        Some(text)
            if text.contains(['<', '&']) && !text.contains('\r') && !text.contains("]]>") =>
        {
            format!("{start}><![CDATA[{text}]]></body>")
        }
        Some(text) => format!("{start}>{}</body>", escaped(text)),
        None => {
            let encoding = given("encoding", Some("base64"));
            let has_placeholders = placeholders::find(bytes).next().map(|_| true);
            let attributes = [encoding, given("placeholders", has_placeholders), partial];
            let start = tag("body", attributes);
            format!("{start}>{}</body>", BASE64_STANDARD.encode(bytes))
        }
    })
}

fn message(name: &str, start: String, headers: &Headers, content: &Body) -> String {
    let lines = Vec::from_iter(headers.iter().map(header).chain(body(content)));
    match lines.join("\n      ") {
        lines if lines.is_empty() => format!("    {start}/>"),
        lines => format!("    {start}>\n      {lines}\n    </{name}>"),
    }
}

impl Display for Script {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
        writeln!(f, "<script version=\"1\">\n  {}", self.control)?;
        for rule in &self.rules {
            writeln!(f, "  {rule}")?;
        }
        self.cases.iter().try_for_each(|case| case.fmt(f))?;
        writeln!(f, "</script>")
    }
}

impl Display for Control {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let configfile = self.keys.configfile.as_ref().map(|path| path.display());
        let secrets = Some(self.secrets.join(" ")).filter(|names| !names.is_empty());
        let attributes = [
            given("testname", self.keys.testname.as_ref()),
            given("testnumber", self.keys.testnumber.as_ref()),
            given("configfile", configfile),
            given("ignorecontent", self.keys.ignorecontent),
            given("numthreads", self.keys.numthreads),
            given("numiterations", self.keys.numiterations),
            given("author", self.author.as_ref()),
            given("created", self.created.as_ref()),
            given("purpose", self.purpose.as_ref()),
            given("cookies", self.lists_cookies.then_some("listed")),
            given("secrets", secrets),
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
        let method = given("method", Some(&request.method));
        let start = tag("request", [method, given("path", Some(&request.path))]);
        let sent = match &request.body[..] {
            [] => Body::Unknown,
            bytes => Body::Bytes(bytes.to_vec()),
        };
        writeln!(f, "{}", message("request", start, &request.headers, &sent))?;
        let start = tag("response", [given("status", Some(response.status))]);
        let answer = message("response", start, &response.headers, &response.body);
        writeln!(f, "{answer}")?;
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
        let text = given("text", self.quoted_text().map(pictured));
        let kind = given("type", self.kind.as_ref());
        let mut attributes = vec![kind, self.part.attribute(), text];
        attributes.extend(self.demand.attributes().into_iter().map(|(name, value)| {
            let is_quote = ["line", "after", "before"].contains(&name);
            Some((name, if is_quote { pictured(&value) } else { value }))
        }));
        attributes.push(given("least", self.bounds.least));
        attributes.push(given("most", self.bounds.most));
        write!(f, "{}/>", tag("rule", attributes))
    }
}

impl Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut attributes = vec![given("name", Some(&self.name))];
        attributes.extend(self.attributes().into_iter().map(Some));
        write!(f, "{}/>", tag("link", attributes))
    }
}
