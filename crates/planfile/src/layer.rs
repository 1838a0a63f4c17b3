//! The keys of a plan file, as they are written. Every key is optional in any one layer.

use std::num::NonZeroU32;
use std::path::PathBuf;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use testrig_plan::{Attributes, Kind, Period, Scalar, Target};

use crate::deploy::DeployKeys;
use crate::http::HttpKeys;
use crate::keys::Spanned;
use crate::model::ModelKeys;
use crate::open_load::LoadKeys;
use crate::{ReplayKeys, TestFlags};

/// A plan has one of `[load]`, `[tests]`, `[replay]` and `[model]`. A run configuration has none.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "testrig plan")]
pub(crate) struct Layer {
    /// The run's name, by which its history and its baselines are found. Default: the only
    /// scenario's or step's name, or the file's.
    pub name: Option<String>,
    /// The server to test. A step's path is added to this URL's path. Tests and executors get the
    /// URL as `$TESTRIG_TARGET`.
    pub target: Option<Target>,
    /// The server that a replay turns to if it cannot reach the target.
    pub secondary: Option<Target>,
    /// The hub to use. Only a run configuration may have this key.
    pub hub: Option<Spanned<String>>,
    /// Names and values to find the run by, such as `{ ticket = "1234" }`.
    #[serde(default)]
    pub labels: Attributes,
    /// Which agents take part.
    #[serde(default)]
    pub agents: AgentKeys,
    /// Time limits.
    #[serde(default)]
    pub timeouts: TimeoutKeys,
    /// Certificates for the target.
    #[serde(default)]
    pub tls: TlsKeys,
    /// Settings for every request.
    #[serde(default)]
    pub http: HttpKeys,
    /// Values for placeholders. They are filled in once for each user, in order, so each can use
    /// those above it. A suite has `deploy.env` instead.
    #[serde(default)]
    pub variables: IndexMap<Spanned<String>, Scalar>,
    /// Files to send to the agents, and commands to run there before and after the work.
    pub deploy: Option<DeployKeys>,
    /// A load test.
    pub load: Option<LoadKeys>,
    /// A test suite.
    pub tests: Option<TestFlags>,
    /// A replay of a script. These keys beat the attributes of its `<control>`, and flags beat
    /// these keys.
    pub replay: Option<ReplayKeys>,
    /// A model-based test.
    pub model: Option<ModelKeys>,
}

impl Layer {
    /// The kinds of the layer's tables that say what to run.
    pub fn kinds(&self) -> Vec<Kind> {
        let kinds = [
            self.load.as_ref().map(|_| Kind::Load),
            self.tests.as_ref().map(|_| Kind::Tests),
            self.replay.as_ref().map(|_| Kind::Replay),
            self.model.as_ref().map(|_| Kind::Model),
        ];
        kinds.into_iter().flatten().collect()
    }
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table, which starts with [agents]")]
#[schemars(inline)]
pub(crate) struct AgentKeys {
    /// Attributes that an agent must all have, such as `{ os = "linux" }`. Default: any agent.
    #[serde(default)]
    pub select: Attributes,
    /// The run starts once this many agents are free. A suite gives the others 30 more seconds to
    /// get ready. Default: 1.
    pub min: Option<NonZeroU32>,
    /// The most agents that the run has at once. Default: all.
    pub max: Option<NonZeroU32>,
    /// How long the run may be without agents. Default: 10m.
    pub wait: Option<Period>,
    /// Names of attributes, such as `["os"]`. A suite runs once for each combination of their
    /// values. Busy and disconnected agents count too, so take one offline to leave it out.
    pub matrix: Option<Vec<String>>,
    /// Attributes of the machines under test. Their agents report CPU, memory, network and disk,
    /// and make no load.
    pub monitor: Option<Attributes>,
    /// Up to 16 programs on those machines, whose counters are reported too. Processes with one
    /// name are summed.
    pub processes: Option<Vec<String>>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "a table, which starts with [timeouts]"
)]
#[schemars(inline)]
pub(crate) struct TimeoutKeys {
    /// For the whole run, unless it is a timed load. Time in the queue does not count. Tests that
    /// are left are `not_executed`. Default: none.
    pub run: Option<Period>,
    /// For one request, including its connection. In a stream, this is the longest silence.
    /// Default: 30s.
    pub request: Option<Period>,
    /// For the requests in flight when a timed load ends or a run is stopped. Those that take
    /// longer fail. Default: 5s.
    pub drain: Option<Period>,
    /// For one attempt at a test, one step of a model, or one command of a load. Default: 5m, or
    /// the test command's own timeout if that is longer.
    pub test: Option<Period>,
    /// For all that an agent does before its work, and again for all that it does after. Default:
    /// 30m.
    pub setup: Option<Period>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table, which starts with [tls]")]
#[schemars(inline)]
pub(crate) struct TlsKeys {
    /// Accept any certificate. Default: false.
    pub insecure: Option<bool>,
    /// A PEM file of authorities to trust, beside each worker's system roots.
    pub cacert: Option<Spanned<PathBuf>>,
    /// A PEM file with the client's certificate.
    pub cert: Option<Spanned<PathBuf>>,
    /// A PEM file with the client's key. Default: the file in `cert`.
    pub key: Option<Spanned<PathBuf>>,
}
