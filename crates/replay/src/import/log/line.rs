//! One line of an access log: in the common or combined form, or in JSON under any of the usual names.

use std::collections::HashMap;

use jiff::Timestamp;
use regex::bytes::{Captures, regex};
use serde_json::Value;

use crate::import::json;

#[derive(Debug, Default, PartialEq)]
pub(super) struct Logged {
    pub host: String,
    pub method: String,
    /// A path with its query, or a whole URL.
    pub target: String,
    pub status: u16,
    pub agent: String,
    /// The time in seconds since 1970.
    pub time: Option<i64>,
}

// Each name is in small letters, and without what separates its words and the objects that it is in.
#[rustfmt::skip]
const METHODS: [&str; 7] = ["requestmethod", "method", "httpmethod", "httprequestmethod", "httprequestrequestmethod", "reqmethod", "verb"];
#[rustfmt::skip]
const TARGETS: [&str; 12] = [
    "requesturi", "requestpath", "urloriginal", "httprequestrequesturl", "requesturl", "requrl", "uri", "url", "path",
    "urlpath", "httpurl", "request",
];
const QUERIES: [&str; 5] = ["args", "querystring", "query", "urlquery", "requestquery"];
const REQUEST_LINES: [&str; 3] = ["request", "requestline", "httprequest"];
#[rustfmt::skip]
const STATUSES: [&str; 10] = [
    "status", "downstreamstatus", "statuscode", "responsestatus", "responsecode", "httpstatus", "httpresponsestatuscode",
    "httprequeststatus", "resstatuscode", "response",
];
const HOSTS: [&str; 6] = [
    "requesthost",
    "httphost",
    "host",
    "vhost",
    "urldomain",
    "servername",
];
#[rustfmt::skip]
const AGENTS: [&str; 6] = ["httpuseragent", "useragent", "requestheadersuseragent", "requestuseragent", "httprequestuseragent", "agent"];
const TIMES: [&str; 8] = [
    "ts",
    "startutc",
    "timeiso8601",
    "timestamp",
    "time",
    "timelocal",
    "msec",
    "starttime",
];

pub(super) fn read(line: &[u8]) -> Option<Logged> {
    match line.starts_with(b"{") {
        true => of_json(line),
        false => of_text(line),
    }
}

/// Bytes that a URL cannot have as they are become percent escapes.
fn escaped(bytes: &[u8]) -> String {
    percent_encoding::percent_encode(bytes, percent_encoding::CONTROLS).to_string()
}

/// nginx writes a quote as `\x22`, and Apache as `\"`.
fn unescaped(field: &[u8]) -> String {
    if !field.contains(&b'\\') {
        return escaped(field);
    }
    let escape = regex!(r#"\\(?:x([0-9a-fA-F]{2})|(["\\]))"#);
    let undo = |found: &Captures<'_>| match found.get(1) {
        Some(digits) => hex::decode(digits.as_bytes()).unwrap_or_default(),
        None => found[2].to_vec(),
    };
    escaped(&escape.replace_all(field, undo))
}

/// What is before the closing quote, and what is after it.
fn quoted(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let mut at = 0;
    loop {
        at += memchr::memchr2(b'"', b'\\', text.get(at..)?)?;
        match text[at] {
            b'"' => return Some((&text[..at], &text[at + 1..])),
            _ => at += 2,
        }
    }
}

/// The method and the target. What a scanner or a TLS client sent has neither.
fn of_request_line(line: &str) -> (String, String) {
    let (method, rest) = line.split_once(' ').unwrap_or_default();
    let target = rest
        .rsplit_once(" HTTP/")
        .map_or(rest, |(target, _)| target);
    (method.to_owned(), target.to_owned())
}

fn time_of(text: &str) -> Option<i64> {
    let text = text.trim_matches(['[', ']']);
    let time = Timestamp::strptime("%d/%b/%Y:%H:%M:%S %z", text).or_else(|_| text.parse());
    time.ok().map(Timestamp::as_second).or_else(|| {
        let number: f64 = text.parse().ok()?;
        (1e8..1e14).contains(&number).then_some(())?;
        Some(if number > 1e11 { number / 1e3 } else { number } as i64)
    })
}

fn of_text(line: &[u8]) -> Option<Logged> {
    let end = memchr::memmem::find(line, b"] \"")?;
    let start = memchr::memrchr(b'[', &line[..end])?;
    let (request, rest) = quoted(&line[end + 3..])?;
    let status = str::from_utf8(rest.split(|&byte| byte == b' ').nth(1)?).ok()?;
    let mut after = rest.splitn(2, |&byte| byte == b'"').skip(1);
    let agent = after
        .next()
        .and_then(|rest| quoted(quoted(rest)?.1.strip_prefix(b" \"")?));
    // Apache's `vhost_combined` starts with the server and its port, before the client's address.
    let before = String::from_utf8_lossy(&line[..start]);
    let host = match Vec::from_iter(before.split_whitespace())[..] {
        [server, client, _, _]
            if client.parse::<std::net::IpAddr>().is_ok() && !server.ends_with(',') =>
        {
            server
        }
        _ => "",
    };
    let (method, target) = of_request_line(&unescaped(request));
    let host = host.trim_end_matches(":80").trim_end_matches(":443");
    Some(Logged {
        host: host.to_owned(),
        method,
        target,
        // Traefik writes a dash if there was none.
        status: if status == "-" { "0" } else { status }.parse().ok()?,
        agent: unescaped(agent.unwrap_or_default().0),
        time: time_of(&String::from_utf8_lossy(&line[start + 1..end])),
    })
}

fn flatten<'a>(prefix: &str, object: &'a Value, fields: &mut HashMap<String, &'a Value>) {
    for (key, value) in object.as_object().into_iter().flatten() {
        let letters = key.chars().filter(char::is_ascii_alphanumeric).take(40);
        let key = prefix.to_owned() + &String::from_iter(letters).to_ascii_lowercase();
        match value {
            Value::Object(_) if key.len() < 40 => flatten(&key, value, fields),
            Value::Array(all) => fields.extend(all.first().map(|first| (key, first))),
            _ => _ = fields.insert(key, value),
        }
    }
}

fn of_json(line: &[u8]) -> Option<Logged> {
    // nginx writes the bytes of a URL as they came.
    let object: Value = serde_json::from_str(&escaped(line)).ok()?;
    // This is how Docker keeps what a container prints.
    if let (Some(inner), true) = (object["log"].as_str(), object["stream"].is_string()) {
        return read(inner.trim().as_bytes());
    }
    let mut fields = HashMap::new();
    flatten("", &object, &mut fields);
    let all = |names: &'static [&str]| {
        let values = names.iter().filter_map(|name| fields.get(*name));
        let values = values.map(|value| json::text(value));
        values.filter(|value| !value.is_empty() && value != "-")
    };
    let first = |names| all(names).next().unwrap_or_default();
    let line = all(&REQUEST_LINES).find(|line| line.contains(" HTTP/"));
    let (method, target) = match line {
        Some(line) => of_request_line(&line),
        None => {
            let (method, target) = (all(&METHODS).next()?, all(&TARGETS).next()?);
            match first(&QUERIES).trim_start_matches('?') {
                query if query.is_empty() || target.contains('?') => (method, target),
                query => (method, format!("{target}?{query}")),
            }
        }
    };
    Some(Logged {
        host: first(&HOSTS),
        method,
        target: escaped(target.as_bytes()),
        status: all(&STATUSES).find_map(|status| status.parse().ok())?,
        agent: escaped(first(&AGENTS).as_bytes()),
        time: all(&TIMES).find_map(|time| time_of(&time)),
    })
}
