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
    let advice = "record some with `testrig script capture` or `import`";
    let nothing = |span| (span, Invalid::new("this script has no cases", advice));
    let (mut root, has_content) = elements.open(None)?.ok_or(nothing(0..0))?;
    if root.name != "script" {
        let advice = "a script starts with <script version=\"1\">";
        return Err(root.refusal("this is not a script", advice));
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
                    return Err(element.refusal(problem, "give each its own"));
                }
                script.cases.push(case);
                spans.push(element.span.clone());
            }
        }
        if controls > 1 || spans.len() > MOST_CASES || script.rules.len() > MOST_RULES {
            let advice = "a script has up to one <control>, 10,000 rules and 1,000,000 cases";
            let problem = format!("this <{}> is one too many", element.name);
            return Err(element.refusal(problem, advice));
        }
    }
    if let Some((element, _)) = elements.open(None)? {
        let problem = "this comes after the end of the script";
        return Err(element.refusal(problem, "move it within <script>"));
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
    let lists_cookies = |text: &str| match text.to_ascii_lowercase().as_str() {
        "all" => Some(false),
        "listed" => Some(true),
        _ => None,
    };
    let secrets = element.take("secrets").unwrap_or_default();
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
        lists_cookies: element.parse("cookies", "all or listed", lists_cookies)? == Some(true),
        secrets: secrets.split_whitespace().map(str::to_owned).collect(),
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
    let (Ok([request]), Ok([response])) =
        (<[_; 1]>::try_from(requests), <[_; 1]>::try_from(responses))
    else {
        let problem = "a case has one <request> and one <response>";
        return Err(element.refusal(problem, "give this one both, once"));
    };
    let label = |text: String| text.trim().chars().take(LONGEST_LABEL).collect::<String>();
    let time = |text: &str| {
        let ms = text.replace(',', ".").parse().ok();
        ms.filter(|ms| (0.0..1e12).contains(ms))
    };
    let kind = element.take("type");
    Ok(Case {
        uuid: label(element.need("uuid", "7d9f3c1e-5b0a-4c53-9a55-0d6f1b2c3e4f")?),
        kind: label(kind.unwrap_or_else(|| crate::record::kind_of(&request))),
        elapsed_ms: element.parse("elapsed-ms", "a number of milliseconds, as in 12.3", time)?,
        request,
        response,
        links,
        rules,
    })
}

fn request(element: &mut Element) -> Result<Request, Fault> {
    element.allow(&["method", "path"], &["header", "body"])?;
    let method = element.take("method");
    let method = method.map_or(Ok(Method::GET), |text| text.trim().parse());
    let path = element.need("path", "/items")?.trim().to_owned();
    if !path.starts_with('/') {
        let advice = "start it with a slash; the server is named by --target";
        return Err(element.refusal(format!("`{path:.80}` is not a path"), advice));
    }
    let (headers, body) = match content(element)? {
        (headers, Body::Bytes(bytes)) => (headers, bytes),
        (headers, Body::Unknown) => (headers, Vec::new()),
        _ => {
            let problem = "a hash or a part of a body cannot be sent";
            return Err(element.refusal(problem, "give the request its body"));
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
    let status = |text: &str| text.parse().ok().filter(|own| (100..1000).contains(own));
    let Some(status) = element.parse("status", "three digits, as in 200", status)? else {
        let advice = "add one, as in status=\"200\"";
        return Err(element.refusal("this <response> has no status", advice));
    };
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
                return Err(child.refusal("this is a second <body>", "keep one"));
            }
            continue;
        }
        child.allow(&["name"], &["#text"])?;
        let name = child.need("name", "Accept")?.trim().to_owned();
        let value = child.text.trim();
        crate::wire::check_header(&name, value).map_err(|why| child.fault(why))?;
        headers.push((name, value.to_owned()));
    }
    Ok((headers, whole))
}

fn body(element: &mut Element) -> Result<Body, Fault> {
    let attributes = ["encoding", "placeholders", "partial", "blake3"];
    element.allow(&attributes, &["#text"])?;
    if let Some(hash) = element.take("blake3") {
        return Ok(Body::Hash(hash.trim().to_ascii_lowercase()));
    }
    let body = match element.parse("partial", "true or false", truth)? {
        Some(true) => Body::Start,
        _ => Body::Bytes,
    };
    let is_base64 = |text: &str| text.eq_ignore_ascii_case("base64").then_some(());
    let encoding = element.parse("encoding", "base64, or leave it out", is_base64)?;
    if encoding.is_none() {
        return Ok(body(std::mem::take(&mut element.text).into()));
    }
    element.text.retain(|letter| !letter.is_whitespace());
    let bytes = BASE64_STANDARD.decode(&element.text).map_err(|error| {
        let problem = format!("this body is not base64: {error}");
        element.refusal(problem, "correct it, or leave `encoding` out")
    })?;
    match element.parse("placeholders", "true or false", truth)? {
        Some(true) => Ok(body(bytes)),
        _ => Ok(body(placeholders::literal(&bytes))),
    }
}
