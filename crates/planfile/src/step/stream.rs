//! How a step reads a stream, from its keys, and what goes with each protocol.

use std::num::NonZeroU32;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use testrig_plan::{
    Comparison, Expect, Header, Invalid, Method, Payload, Period, Protocol, StatusCheck, Step,
    StreamRules, Subject, Target,
};

use super::reading::Wanted;
use crate::keys::OneOrMany;

/// When to stop reading events or messages, and what each must have.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table, such as { count = 10 }")]
#[schemars(rename = "Stream")]
pub(crate) struct StreamKeys {
    /// Stop after so many events or messages. All of them must come.
    count: Option<NonZeroU32>,
    /// Stop after this time.
    time: Option<Period>,
    /// Stop at the first event that passes these checks. One must come.
    until: Option<EventKeys>,
    /// Checks for every event before the one that meets `until`.
    each: Option<EventKeys>,
    /// The fewest events with which the step passes. Default: 1, or 0 for gRPC and for a socket
    /// that only listens.
    least: Option<u32>,
}

/// Checks on one event or message.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "a table, such as { data = \"[DONE]\" }"
)]
#[schemars(rename = "Event")]
struct EventKeys {
    /// The name of a server-sent event. A plain value must be equal.
    event: Option<Wanted>,
    /// A plain value is text that the data contains.
    data: Option<OneOrMany<Wanted>>,
    /// Checks by JSONPath, which is written in quotes. A plain value must be equal.
    #[serde(default)]
    json: IndexMap<String, Wanted>,
}

impl TryFrom<EventKeys> for Expect {
    type Error = Invalid;

    fn try_from(keys: EventKeys) -> Result<Self, Invalid> {
        let mut expect = Self::default();
        if let Some(wanted) = keys.event {
            let name = Subject::Header(StreamRules::EVENT_HEADER.to_owned());
            wanted.add_to(&mut expect.checks, name, Comparison::Equal);
        }
        for wanted in keys.data.into_iter().flat_map(|all| all.0) {
            wanted.add_to(&mut expect.checks, Subject::Body, Comparison::Contains);
        }
        for (path, wanted) in keys.json {
            wanted.add_to(
                &mut expect.checks,
                Subject::Json(path.parse()?),
                Comparison::Equal,
            );
        }
        match expect.checks.is_empty() {
            true => Err(Invalid::new(
                "this asks nothing of an event",
                "give it `event`, `data` or `json`",
            )),
            false => Ok(expect),
        }
    }
}

impl TryFrom<StreamKeys> for StreamRules {
    type Error = Invalid;

    fn try_from(keys: StreamKeys) -> Result<Self, Invalid> {
        if keys
            .least
            .zip(keys.count)
            .is_some_and(|(least, most)| least > most.get())
        {
            let problem = "reading would stop before `least` events have come";
            return Err(Invalid::new(problem, "raise `count`, or lower `least`"));
        }
        Ok(Self {
            count: keys.count,
            time: keys.time,
            until: keys.until.map(Expect::try_from).transpose()?,
            each: keys
                .each
                .map(Expect::try_from)
                .transpose()?
                .unwrap_or_default(),
            least: keys.least,
        })
    }
}

/// A step speaks the protocol of its server, unless its method names another.
pub(super) fn choose_protocol(step: &mut Step, server: &Target) -> Result<Protocol, Invalid> {
    match (step.protocol(), server.protocol().method()) {
        (Protocol::Http, Some(own)) if step.method == Method::GET => step.method = own,
        (Protocol::Http, Some(own)) => {
            return Err(Invalid::new(
                format!("{} cannot be sent to {}", step.method, server.server()),
                format!(
                    "leave the method out, or give the plan an http:// target and write {own} in the other steps"
                ),
            ));
        }
        _ => {}
    }
    Ok(step.protocol())
}

/// Refuses the keys that a step's protocol has no use for.
pub(super) fn vet(step: &Step) -> Result<(), Invalid> {
    let (protocol, listed) = (step.protocol(), step.expect.status.listed());
    let is_a_code = |status: &u16| StatusCheck::OF_GRPC.contains(status);
    let polled = step.until.iter().flat_map(|until| until.status.listed());
    let stops_early = (step.stream.iter())
        .any(|own| own.count.is_some() || own.time.is_some() || own.until.is_some());
    let (problem, advice) = match protocol {
        Protocol::Http
            if let Some(code) = listed.iter().chain(polled).find(|one| is_a_code(one)) =>
        {
            (
                format!("{code} is not the status of a response"),
                "use one from 200 to 599",
            )
        }
        _ if step.until.is_some() && (step.stream.is_some() || protocol != Protocol::Http) => (
            "only a plain request can be repeated with `until`".to_owned(),
            "to wait for a message, write stream = { until = { data = \"done\" } }",
        ),
        Protocol::Http => return Ok(()),
        _ if matches!(step.payload, Payload::Form(_) | Payload::Multipart(..)) => (
            format!("a {} step cannot send a form", step.method),
            "give it `body`, `json` or `file`",
        ),
        Protocol::WebSocket if !listed.is_empty() => (
            "a WebSocket's message has no status".to_owned(),
            "leave the status out",
        ),
        Protocol::Grpc if !listed.iter().all(is_a_code) => (
            "the status of a gRPC call is a number from 0 to 16".to_owned(),
            "use 0 for OK, 5 for NOT_FOUND, and so on",
        ),
        Protocol::Grpc if stops_early && !step.expect.status.accepts(0) => (
            "a call that is left early has no status".to_owned(),
            "leave the status out, or read the call to its end",
        ),
        Protocol::Grpc if step.headers.iter().any(is_unknown_coding) => (
            "this grpc-encoding is not known".to_owned(),
            "use gzip, deflate or identity",
        ),
        Protocol::Grpc if !is_a_method(step) => (
            format!("`{}` is not the path of a gRPC method", step.path),
            "write it like /package.Service/Method",
        ),
        _ => return Ok(()),
    };
    Err(Invalid::new(problem, advice))
}

fn is_unknown_coding(header: &Header) -> bool {
    header.is("grpc-encoding")
        && header.value().terms().next().is_none()
        && !["gzip", "deflate", "identity"].contains(&header.value().as_str())
}

fn is_a_method(step: &Step) -> bool {
    let is_name = |name: &str| {
        !name.is_empty()
            && name
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"_.".contains(&byte))
    };
    let parts = step
        .path
        .as_str()
        .strip_prefix('/')
        .and_then(|rest| rest.split_once('/'));
    parts.is_some_and(|(service, method)| is_name(service) && is_name(method))
}
