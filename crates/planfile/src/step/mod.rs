//! A step between its keys and the checked plan.

mod payload;
mod reading;
mod stream;

use std::num::NonZeroU32;
use std::path::PathBuf;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use testrig_plan::{
    Auth, Condition, Expect, Extract, Header, Invalid, Method, Payload, Protocol, Scalar,
    StatusCheck, Step, StreamRules, Target, Template, Term, Think,
};

use self::payload::{Fields, Part, fields, payload};
use self::reading::{ExpectKeys, ExtractKeys};
use self::stream::StreamKeys;
use crate::attachment::Attachments;
use crate::http::OpenHttp;
use crate::keys::{OneOrMany, Spanned};
use crate::source::Source;
use crate::{Link, PlanError, Protos};

/// How often a step with `until` is tried, unless it has a `repeat`.
const TRIES: u32 = 10;
const MOST_CHECKS: usize = 1000;

/// One request, and what is done with its response.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "a table, which starts with [[load.scenario.step]] or [[model.step]]"
)]
#[schemars(rename = "Step")]
pub(crate) struct StepKeys {
    /// The step's name in figures and thresholds. Default: the request as it is written.
    name: Option<String>,
    /// Neighbouring steps with the same name here are also timed together, without think time. A
    /// threshold can name the transaction.
    transaction: Option<String>,
    /// A method, and then a path, a whole URL or a placeholder that holds a link. The method is
    /// `WS` for a WebSocket, and `GRPC` for a call.
    #[schemars(example = &"GET /items/{{ item }}")]
    request: Spanned<String>,
    /// Fields to add to the URL, in this order.
    #[serde(default)]
    query: Fields,
    /// Headers that add to those of `[http]`, or replace them.
    #[serde(default)]
    headers: IndexMap<String, Spanned<Scalar>>,
    /// Credentials, in place of those of `[http]`.
    auth: Option<Auth>,
    /// A body of text, with placeholders.
    body: Option<Template>,
    /// A JSON body. A placeholder that stands alone keeps its value's type.
    #[schemars(with = "Option<serde_json::Value>")]
    json: Option<Spanned<toml::Value>>,
    /// A URL-encoded form.
    form: Option<Fields>,
    /// A multipart form, with fields and files.
    #[schemars(with = "Option<IndexMap<String, OneOrMany<Part>>>")]
    multipart: Option<IndexMap<String, Spanned<OneOrMany<toml::Value>>>>,
    /// A file that is sent as the body, unchanged.
    file: Option<Spanned<PathBuf>>,
    /// The most redirects to follow. Default: `http.redirects`.
    redirects: Option<u8>,
    /// Checks on the response.
    expect: Option<Spanned<ExpectKeys>>,
    /// Variables to take from the response, by name. They last as long as their user.
    #[serde(default)]
    extract: IndexMap<Spanned<String>, ExtractKeys>,
    /// Variables to set before the request.
    #[serde(default)]
    set: IndexMap<Spanned<String>, Scalar>,
    /// The pause after the step. Default: the scenario's.
    think: Option<Think>,
    /// Each user passes the step only once, as for logging in.
    #[serde(default)]
    once: bool,
    /// The step is skipped unless each condition holds, as in `"role == 'admin'"`. The operators
    /// are `==`, `!=`, `<`, `<=`, `>`, `>=`, `contains` and `not`. A value alone holds unless it is
    /// missing, empty, 0 or false.
    #[serde(rename = "if")]
    conditions: Option<OneOrMany<Condition>>,
    /// How often the request is sent. With `until`, this is the most. Default: 1, or 10 with
    /// `until`.
    repeat: Option<NonZeroU32>,
    /// The request is repeated until these checks hold. If they never do, the step fails.
    until: Option<Spanned<ExpectKeys>>,
    /// When to stop reading events or messages.
    stream: Option<Spanned<StreamKeys>>,
}

/// One request, as flags give it.
#[derive(Debug)]
pub struct Request {
    /// The usual one is GET, or POST with a body.
    pub method: Option<Method>,
    pub link: Link,
    pub headers: Vec<Header>,
    /// A template, or `@` and a file.
    pub body: Option<String>,
    pub status: StatusCheck,
    pub stream: Option<StreamRules>,
    pub protos: Protos,
}

/// A step that waits for every layer to have its say on the target, on `[http]` and on thinking.
#[derive(Debug, Default)]
pub(crate) struct OpenStep {
    pub step: Step,
    link: Link,
    redirects: Option<u8>,
    think: Option<Think>,
    /// The content type, unless a header gives another.
    content_type: Option<&'static str>,
    /// Where the step's request is, in the plan.
    pub span: std::ops::Range<usize>,
}

impl OpenStep {
    /// A step with an empty link goes to the target as that is written.
    pub fn new(method: Method, link: Link) -> Self {
        let mut open = Self {
            link,
            ..Self::default()
        };
        (open.step.method, open.step.repeat) = (method, 1);
        open
    }

    pub fn of_request(request: Request, files: &mut Attachments) -> Result<Self, Invalid> {
        let is_http = request
            .link
            .server
            .iter()
            .all(|one| one.protocol() == Protocol::Http);
        let usual = match request.body {
            Some(_) if is_http => Method::POST,
            _ => Method::GET,
        };
        let path = Link {
            server: None,
            ..request.link
        };
        let mut open = Self::new(request.method.unwrap_or(usual), path);
        open.step.stream = request.stream.map(Box::new);
        (open.step.headers, open.step.expect.status) = (request.headers, request.status);
        open.step.payload = match &request.body {
            None => Payload::None,
            Some(text) => match text.strip_prefix('@') {
                Some(path) => Payload::File(files.add_body(path.as_ref())?),
                None => Payload::Text(text.parse()?),
            },
        };
        Ok(open)
    }

    pub fn read(
        source: &Source,
        mut keys: StepKeys,
        files: &mut Attachments,
    ) -> Result<Self, PlanError> {
        let span = keys.request.span();
        let here = |invalid| source.fault(span.clone(), invalid);
        let (method, link) = request_line(keys.request.get_ref()).map_err(here)?;
        let mut open = Self::new(method, link);
        (open.step.payload, open.content_type) = payload(source, &mut keys, files)?;
        (open.redirects, open.think, open.span) = (keys.redirects, keys.think, span.clone());
        let step = &mut open.step;
        step.name = keys.name.unwrap_or_else(|| match keys.query.is_empty() {
            true => String::new(),
            false => format!("{} {}", step.method, open.link.path),
        });
        open.link.add_query(fields(keys.query)).map_err(here)?;
        let expect = |keys: Spanned<ExpectKeys>| {
            let span = keys.span();
            Expect::try_from(keys.into_inner()).map_err(|why| source.fault(span, why))
        };
        step.headers = headers(source, keys.headers)?;
        step.expect = keys.expect.map(expect).transpose()?.unwrap_or_default();
        step.until = keys.until.map(expect).transpose()?;
        if let Some(keys) = keys.stream {
            let span = keys.span();
            let rules = StreamRules::try_from(keys.into_inner());
            step.stream = Some(rules.map_err(|why| source.fault(span, why))?.into());
        }
        for (name, how) in keys.extract {
            let how = Extract::try_from(how).map_err(|why| source.fault(name.span(), why))?;
            step.extract.push((variable(source, &name)?, how));
        }
        if step.expect.checks.len() + step.extract.len() > MOST_CHECKS {
            let advice = format!("keep to {MOST_CHECKS} checks and extractions");
            return Err(here(Invalid::new("this step reads too much", advice)));
        }
        step.set = variables(source, keys.set)?;
        (step.auth, step.once, step.transaction) = (keys.auth, keys.once, keys.transaction);
        step.conditions = keys.conditions.map(|all| all.0).unwrap_or_default();
        let usual = if step.until.is_some() { TRIES } else { 1 };
        step.repeat = keys.repeat.map_or(usual, NonZeroU32::get);
        Ok(open)
    }

    pub fn close(
        self,
        target: Option<&Target>,
        http: &mut OpenHttp,
        think: Think,
    ) -> Result<Step, Invalid> {
        let (mut step, path) = (self.step, self.link.path);
        (step.server, step.path) = match (self.link.server, target) {
            (Some(server), _) => {
                let protocol = stream::choose_protocol(&mut step, &server)?;
                (http.number_of(server.speaking(protocol))?, path.clone())
            }
            (None, Some(target)) => {
                let protocol = stream::choose_protocol(&mut step, target)?;
                (
                    http.number_of(target.server().speaking(protocol))?,
                    target.join(&path)?,
                )
            }
            (None, None) => {
                return Err(Invalid::new(
                    "no server is named for this request",
                    "add target = \"http://HOST:PORT\" at the top of the plan, or pass --target",
                ));
            }
        };
        stream::vet(&step)?;
        let is_http = step.protocol() == Protocol::Http;
        if step.name.is_empty() {
            let shown = match path.as_str() {
                "" => &step.path,
                _ => &path,
            };
            step.name = format!("{} {shown}", step.method);
        }
        let content_type = self.content_type.filter(|_| is_http);
        let offered = (http.compression && is_http).then_some("gzip, br, zstd");
        let usual = [("Accept-Encoding", offered), ("Content-Type", content_type)];
        let usual = usual
            .into_iter()
            .filter_map(|(name, value)| Header::new(name, value?).ok());
        let mut shared = Header::overlay(&usual.collect::<Vec<_>>(), http.headers.clone());
        // What a step says of its own body and of who sends it beats what holds for all.
        if let (Payload::Json(_) | Payload::Form(_), Some(own)) = (&step.payload, content_type) {
            shared = Header::overlay(&shared, vec![Header::new("Content-Type", own)?]);
        }
        let signs = |header: &Header| header.is("Authorization");
        match (step.auth.is_some(), step.headers.iter().any(signs)) {
            (true, true) => {
                let problem = "this step has both `auth` and an Authorization header";
                return Err(Invalid::new(problem, "keep one of them"));
            }
            (false, false) => step.auth.clone_from(&http.auth),
            _ => {}
        }
        shared.retain(|header| !(step.auth.is_some() && signs(header)));
        step.has_own_cookies = step.headers.iter().any(|header| header.is("Cookie"));
        step.headers = Header::overlay(&shared, step.headers);
        step.redirects = self.redirects.unwrap_or(http.redirects);
        step.think = self.think.unwrap_or(think);
        Ok(step)
    }
}

pub(crate) fn headers(
    source: &Source,
    written: IndexMap<String, Spanned<Scalar>>,
) -> Result<Vec<Header>, PlanError> {
    let header = |(name, value): (String, Spanned<Scalar>)| {
        Header::new(&name, value.get_ref().template.as_str())
            .map_err(|why| source.fault(value.span(), why))
    };
    written.into_iter().map(header).collect()
}

/// The variables in the order in which they are written, so that one can use another.
pub(crate) fn variables(
    source: &Source,
    written: IndexMap<Spanned<String>, Scalar>,
) -> Result<Vec<(String, Scalar)>, PlanError> {
    let checked = |(name, value)| Ok((variable(source, &name)?, value));
    written.into_iter().map(checked).collect()
}

fn variable(source: &Source, name: &Spanned<String>) -> Result<String, PlanError> {
    match name.get_ref().parse() {
        Ok(Term::Variable(name)) => Ok(name),
        _ => {
            let problem = format!("`{}` cannot be the name of a variable", name.get_ref());
            let advice = "use letters, digits and underscores, as in order_id";
            Err(source.refusal(name.span(), &problem, advice))
        }
    }
}

fn request_line(text: &str) -> Result<(Method, Link), Invalid> {
    let malformed = || {
        let problem = format!("`{text}` is not a method and a path");
        Invalid::new(problem, "write it like \"GET /items\"")
    };
    let parts = text.trim().split_once(char::is_whitespace);
    let (method, rest) = parts.ok_or_else(malformed)?;
    let link = match rest.trim_start() {
        path if path.starts_with('/') || path.starts_with("{{") => Link {
            server: None,
            path: path.parse()?,
        },
        url if url.contains("://") => url.parse()?,
        _ => return Err(malformed()),
    };
    Ok((method.parse()?, link))
}
