//! Checked scenarios and their steps.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;
use testrig_metrics::{Tags, names};

use crate::{
    Condition, Expect, Extract, Header, Method, Period, Protocol, Scalar, StreamRules, Target,
    Template, Term, Think, Words,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Scenario {
    pub name: String,
    pub weight: u32,
    /// The number of the scenario's schedule among the load's.
    pub schedule: usize,
    /// The least time from the start of one of a user's iterations to that of the next.
    pub pace: Option<Period>,
    pub data: Option<Data>,
    pub steps: Vec<Step>,
    /// A command in place of steps. Its words are templates.
    pub command: Option<Words>,
    /// The command's last word was written as text, and the agent chooses its shell.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_line: bool,
    /// The think time after the command. Steps have their own.
    pub think: Think,
    /// The number of the scenario's first step, counted over all scenarios. A command counts as one.
    pub first_step: usize,
    /// The quota from which each turn takes its number in the scenario, if a script reads that.
    pub numbering: Option<usize>,
}

impl Scenario {
    /// The quota from which the scenario takes a number so often.
    pub fn quota(&self, per: Per) -> Option<usize> {
        let rows = self.data.filter(|data| data.per == per);
        (rows.and_then(|data| data.quota)).or(self.numbering.filter(|_| per == Per::Iteration))
    }

    pub fn tags(&self) -> Tags {
        Tags::default().with(names::SCENARIO, &*self.name)
    }

    /// The step with this number among the load's. A command has none.
    pub fn step(&self, number: usize) -> Option<&Step> {
        self.steps.get(number.checked_sub(self.first_step)?)
    }

    pub fn step_numbers(&self) -> std::ops::Range<usize> {
        self.first_step..self.first_step + self.steps.len().max(1)
    }
}

/// How a scenario takes rows.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Data {
    /// The index among the load's tables.
    pub table: usize,
    pub order: RowOrder,
    pub per: Per,
    /// The index among the load's quotas, if the hub hands its rows out.
    pub quota: Option<usize>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
pub enum RowOrder {
    #[default]
    Cycle,
    Random,
    Unique,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
pub enum Per {
    #[default]
    User,
    Iteration,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub name: String,
    pub transaction: Option<String>,
    pub method: Method,
    /// The index among [`Http::servers`].
    pub server: usize,
    /// The path with its query. If it starts with a placeholder, it is a link, which may name a server.
    pub path: Template,
    pub headers: Vec<Header>,
    /// The step's Cookie header is its own, and so beats the user's jar. The jar beats one from `[http]`.
    pub has_own_cookies: bool,
    pub auth: Option<Auth>,
    pub payload: Payload,
    /// The most redirects that the step follows.
    pub redirects: u8,
    pub expect: Expect,
    pub extract: Vec<(String, Extract)>,
    /// Variables that are set before its request is made.
    pub set: Vec<(String, Scalar)>,
    /// The think time after each of the step's repeats.
    pub think: Think,
    /// Each user passes the step only once.
    pub once: bool,
    /// All conditions must hold, or the step is skipped.
    pub conditions: Vec<Condition>,
    /// How often the step is sent or, with `until`, may be.
    pub repeat: u32,
    pub until: Option<Expect>,
    /// With these, the answer must be a stream.
    pub stream: Option<Box<StreamRules>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(
    rename_all = "snake_case",
    deny_unknown_fields,
    expecting = "{ bearer = \"TOKEN\" } or { basic = { user = \"NAME\", password = \"TEXT\" } }"
)]
pub enum Auth {
    /// A token, sent as `Authorization: Bearer TOKEN`.
    Bearer(Template),
    /// Basic authentication.
    Basic(Credentials),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "{ user = \"NAME\", password = \"TEXT\" }"
)]
#[schemars(inline)]
pub struct Credentials {
    /// The user's name.
    pub user: Template,
    /// The password.
    pub password: Template,
}

/// A request's body. Files are among the plan's attachments.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Payload {
    #[default]
    None,
    Text(Template),
    Json(Json),
    Form(Vec<(String, Template)>),
    Multipart(Vec<(String, Template)>, Vec<Upload>),
    File(usize),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Json {
    Scalar(Scalar),
    List(Vec<Json>),
    Object(Vec<(Template, Json)>),
}

/// A file in a multipart body.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Upload {
    pub field: String,
    /// The number of the plain field that follows it.
    pub before: Option<usize>,
    pub filename: Template,
    pub content_type: String,
    pub attachment: usize,
}

impl Json {
    fn templates(&self) -> Vec<&Template> {
        match self {
            Self::Scalar(scalar) => vec![&scalar.template],
            Self::List(items) => items.iter().flat_map(Self::templates).collect(),
            Self::Object(members) => members
                .iter()
                .flat_map(|(key, value)| value.templates().into_iter().chain([key]))
                .collect(),
        }
    }
}

impl Step {
    pub fn protocol(&self) -> Protocol {
        match self.method.as_str() {
            "WS" => Protocol::WebSocket,
            "GRPC" => Protocol::Grpc,
            _ => Protocol::Http,
        }
    }

    /// What the step's request and its checks cannot do without.
    pub(crate) fn needs(&self) -> impl Iterator<Item = &Term> {
        let mut all = vec![&self.path];
        all.extend(self.headers.iter().map(Header::value));
        match &self.auth {
            Some(Auth::Bearer(token)) => all.push(token),
            Some(Auth::Basic(Credentials { user, password })) => all.extend([user, password]),
            None => {}
        }
        match &self.payload {
            Payload::Text(text) => all.push(text),
            Payload::Json(json) => all.extend(json.templates()),
            Payload::Form(fields) => all.extend(fields.iter().map(|field| &field.1)),
            Payload::Multipart(fields, uploads) => {
                all.extend(fields.iter().map(|field| &field.1));
                all.extend(uploads.iter().map(|upload| &upload.filename));
            }
            Payload::None | Payload::File(_) => {}
        }
        let checks = self.until.iter().chain([&self.expect]);
        let of_events = self
            .stream
            .iter()
            .flat_map(|own| own.until.iter().chain([&own.each]));
        all.extend(checks.chain(of_events).flat_map(Expect::templates));
        all.into_iter().flat_map(Template::terms)
    }

    /// All that the step fills in.
    pub fn terms(&self) -> impl Iterator<Item = &Term> {
        let defaults = self.extract.iter().flat_map(|(_, how)| &how.default);
        let values = self.set.iter().map(|(_, value)| value);
        let values = values
            .chain(defaults)
            .flat_map(|value| value.template.terms());
        let conditions = self.conditions.iter().flat_map(Condition::terms);
        self.needs().chain(values).chain(conditions)
    }

    /// The variables that the step sets.
    pub fn variables(&self) -> impl Iterator<Item = &String> {
        let set = self.set.iter().map(|(name, _)| name);
        set.chain(self.extract.iter().map(|(name, _)| name))
    }

    /// The longest that the step can take with its pauses, if every request takes `timeout`.
    pub(crate) fn longest(&self, timeout: Duration) -> Duration {
        let once = timeout * (u32::from(self.redirects) + 1) + *self.think.range().end();
        let reading = self.stream.as_ref().and_then(|own| own.time);
        (once + reading.map_or(Duration::ZERO, Period::get)).saturating_mul(self.repeat)
    }
}

/// How users speak to servers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Http {
    /// All servers that may be sent a request, the target first.
    pub servers: Vec<Target>,
    /// The target's own path, which the paths of the steps already have.
    pub base_path: Option<String>,
    /// Addresses to use for names, in place of looking them up.
    pub resolve: std::collections::BTreeMap<String, Vec<std::net::IpAddr>>,
    /// The proxies, each with the number of the server that is reached through it.
    pub proxies: Vec<(usize, Target)>,
    pub version: Version,
    pub cookies: bool,
    /// Each iteration makes its own connections.
    pub new_connections: bool,
    /// So many users of a thread share each connection in HTTP/2.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub users_per_connection: Option<std::num::NonZeroU32>,
    /// The attachment that has the schema of the gRPC steps. Without one, their servers are asked.
    pub schema: Option<usize>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display)]
pub enum Version {
    /// What the server chooses by ALPN, and HTTP/1.1 without TLS.
    #[default]
    #[strum(to_string = "auto")]
    Auto,
    #[strum(to_string = "1.1")]
    One,
    #[strum(to_string = "2")]
    Two,
}

impl std::str::FromStr for Version {
    type Err = crate::Invalid;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.to_lowercase().trim_start_matches("http/") {
            "auto" => Ok(Self::Auto),
            "1" | "1.1" => Ok(Self::One),
            "2" => Ok(Self::Two),
            _ => Err(crate::Invalid::new(
                format!("`{text}` is not a version of HTTP that a load speaks"),
                "use \"auto\", \"1.1\" or \"2\"",
            )),
        }
    }
}

crate::written_as_text!(Version, "\"auto\", \"1.1\" or \"2\", in quotes");
