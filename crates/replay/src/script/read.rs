//! From XML to a script, with the place of each fault.

use std::collections::HashSet;
use std::ops::Range;

use base64::prelude::{BASE64_STANDARD, Engine};
use testrig_plan::{Invalid, Method};
use testrig_planfile::ReplayKeys;

use super::read_rules::{link, rule};
use super::xml::{Element, Elements, Fault};
use super::{Body, Case, Control, Headers, Request, Response, Script};
use crate::placeholders;

const MOST_CASES: usize = 1_000_000;
pub(crate) const MOST_RULES: usize = 10_000;
const LONGEST_LABEL: usize = 200;

type Spans = Vec<Range<usize>>;

/// Returns where each case is too, and each rule outside them.
pub(super) fn script(text: &str) -> Result<(Script, [Spans; 2]), Fault> {
    let (mut elements, mut script) = (Elements::new(text), Script::default());
    let nothing = |span| {
        (
            span,
            Invalid::new(
                "this script has no cases",
                "record some with `testrig script capture` or `import`",
            ),
        )
    };
    let (mut root, has_content) = elements.open(None)?.ok_or(nothing(0..0))?;
    if root.name != "script" {
        return Err(root.fault(Invalid::new(
            "this is not a script",
            "a script starts with <script version=\"1\">",
        )));
    }
    root.parse("version", "1, or use a newer testrig", |text| {
        (text.parse() == Ok(1.0)).then_some(())
    })?;
    let (mut spans, mut uuids, mut controls) = (Vec::new(), HashSet::new(), 0);
    let mut rule_spans = Vec::new();
    while has_content && let Some((mut element, has_content)) = elements.open(Some(&root))? {
        element.must_be(&["control", "rule", "case"], "script")?;
        if has_content {
            elements.fill(&mut element, 2)?;
        }
        match element.name.as_str() {
            "control" => (script.control, controls) = (control(&mut element)?, controls + 1),
            "rule" => {
                script.rules.push(rule(&mut element)?);
                rule_spans.push(element.span.clone());
            }
            _ => {
                let case = case(&mut element)?;
                if !uuids.insert(case.uuid.clone()) {
                    let problem = format!("an earlier case has the uuid {} too", case.uuid);
                    return Err(element.fault(Invalid::new(problem, "give each its own")));
                }
                script.cases.push(case);
                spans.push(element.span.clone());
            }
        }
        if controls > 1 || spans.len() > MOST_CASES || script.rules.len() > MOST_RULES {
            let advice = "a script has up to one <control>, 10,000 rules and 1,000,000 cases";
            return Err(element.fault(Invalid::new(
                format!("this <{}> is one too many", element.name),
                advice,
            )));
        }
    }
    if let Some((element, _)) = elements.open(None)? {
        return Err(element.fault(Invalid::new(
            "this comes after the end of the script",
            "move it within <script>",
        )));
    }
    match spans.is_empty() {
        true => Err(nothing(root.tag)),
        false => Ok((script, [spans, rule_spans])),
    }
}

fn truth(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "yes" | "1" => Some(true),
        "false" | "no" | "0" => Some(false),
        _ => None,
    }
}

fn control(element: &mut Element) -> Result<Control, Fault> {
    #[rustfmt::skip]
    element.allow(&["testname", "testnumber", "configfile", "ignorecontent", "numthreads", "numiterations",
        "author", "created", "purpose", "cookies", "secrets", "recorded-on", "recorded-over-tls"], &[])?;
    let count = "a whole number of 1 or more";
    let cookies = |text: &str| {
        ["all", "listed"]
            .iter()
            .position(|word| word.eq_ignore_ascii_case(text))
    };
    Ok(Control {
        keys: ReplayKeys {
            script: None,
            configfile: element.parse("configfile", "a path", |text| Some(text.into()))?,
            testname: element.take("testname"),
            testnumber: element.take("testnumber").filter(|text| !text.is_empty()),
            ignorecontent: element.parse("ignorecontent", "true or false", truth)?,
            numthreads: element.parse("numthreads", count, |text| text.parse().ok())?,
            numiterations: element.parse("numiterations", count, |text| text.parse().ok())?,
        },
        author: element.take("author"),
        created: element.take("created"),
        purpose: element.take("purpose"),
        recorded_on: element.take("recorded-on"),
        is_over_tls: element.parse("recorded-over-tls", "true or false", truth)? == Some(true),
        lists_cookies: element.parse("cookies", "all or listed", cookies)? == Some(1),
        secrets: (element
            .take("secrets")
            .unwrap_or_default()
            .split_whitespace()
            .map(str::to_owned))
        .collect(),
    })
}

fn case(element: &mut Element) -> Result<Case, Fault> {
    element.allow(
        &["uuid", "type", "elapsed-ms"],
        &["request", "response", "link", "rule"],
    )?;
    let (mut requests, mut responses, mut links, mut rules) =
        <(Vec<_>, Vec<_>, Vec<_>, Vec<_>)>::default();
    for child in &mut element.children {
        match child.name.as_str() {
            "request" => requests.push(request(child)?),
            "response" => responses.push(response(child)?),
            "link" => links.push(link(child)?),
            _ => rules.push(rule(child)?),
        }
    }
    let (Ok([request]), Ok([response])) = (
        <[Request; 1]>::try_from(requests),
        <[Response; 1]>::try_from(responses),
    ) else {
        return Err(element.fault(Invalid::new(
            "a case has one <request> and one <response>",
            "give this one both, once",
        )));
    };
    let label = |text: String| text.trim().chars().take(LONGEST_LABEL).collect::<String>();
    let time = |text: &str| {
        text.replace(',', ".")
            .parse()
            .ok()
            .filter(|ms| (0.0..1e12).contains(ms))
    };
    Ok(Case {
        uuid: label(element.need("uuid", "7d9f3c1e-5b0a-4c53-9a55-0d6f1b2c3e4f")?),
        kind: label(
            element
                .take("type")
                .unwrap_or_else(|| crate::record::kind_of(&request)),
        ),
        elapsed_ms: element.parse("elapsed-ms", "a number of milliseconds, as in 12.3", time)?,
        request,
        response,
        links,
        rules,
    })
}

fn request(element: &mut Element) -> Result<Request, Fault> {
    element.allow(&["method", "path"], &["header", "body"])?;
    let method = element
        .take("method")
        .map_or(Ok(Method::GET), |text| text.trim().parse());
    let path = element.need("path", "/items")?.trim().to_owned();
    if !path.starts_with('/') {
        let advice = "start it with a slash; the server is named by --target";
        return Err(element.fault(Invalid::new(format!("`{path:.80}` is not a path"), advice)));
    }
    let (headers, body) = match content(element)? {
        (headers, Body::Bytes(bytes)) => (headers, bytes),
        (headers, Body::Unknown) => (headers, Vec::new()),
        _ => {
            return Err(element.fault(Invalid::new(
                "a hash or a part of a body cannot be sent",
                "give the request its body",
            )));
        }
    };
    Ok(Request {
        method: method.map_err(|why| element.fault(why))?,
        path,
        headers,
        body,
    })
}

fn response(element: &mut Element) -> Result<Response, Fault> {
    element.allow(&["status"], &["header", "body"])?;
    let status = |text: &str| {
        text.parse()
            .ok()
            .filter(|status| (100..1000).contains(status))
    };
    let status = element.parse("status", "three digits, as in 200", status)?;
    let status = status.ok_or_else(|| {
        element.fault(Invalid::new(
            "this <response> has no status",
            "add one, as in status=\"200\"",
        ))
    })?;
    let (headers, body) = content(element)?;
    Ok(Response {
        status,
        headers,
        body,
    })
}

fn content(element: &mut Element) -> Result<(Headers, Body), Fault> {
    let (mut headers, mut whole) = (Vec::new(), Body::Unknown);
    for child in &mut element.children {
        if child.name == "body" {
            if std::mem::replace(&mut whole, body(child)?) != Body::Unknown {
                return Err(child.fault(Invalid::new("this is a second <body>", "keep one")));
            }
            continue;
        }
        child.allow(&["name"], &["#text"])?;
        let (name, value) = (
            child.need("name", "Accept")?.trim().to_owned(),
            child.text.trim(),
        );
        crate::wire::check_header(&name, value).map_err(|why| child.fault(why))?;
        headers.push((name, value.to_owned()));
    }
    Ok((headers, whole))
}

fn body(element: &mut Element) -> Result<Body, Fault> {
    element.allow(
        &["encoding", "placeholders", "partial", "blake3"],
        &["#text"],
    )?;
    if let Some(hash) = element.take("blake3") {
        return Ok(Body::Hash(hash.trim().to_ascii_lowercase()));
    }
    let body = match element.parse("partial", "true or false", truth)? {
        Some(true) => Body::Start,
        _ => Body::Bytes,
    };
    let is_base64 = |text: &str| text.eq_ignore_ascii_case("base64").then_some(());
    if element
        .parse("encoding", "base64, or leave it out", is_base64)?
        .is_none()
    {
        return Ok(body(std::mem::take(&mut element.text).into()));
    }
    element.text.retain(|letter| !letter.is_whitespace());
    let bytes = BASE64_STANDARD.decode(&element.text).map_err(|error| {
        element.fault(Invalid::new(
            format!("this body is not base64: {error}"),
            "correct it, or leave `encoding` out",
        ))
    })?;
    Ok(body(
        match element.parse("placeholders", "true or false", truth)? {
            Some(true) => bytes,
            _ => placeholders::literal(&bytes),
        },
    ))
}
