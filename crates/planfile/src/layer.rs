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
    /// The run's name.
    pub name: Option<String>,
    /// The server to test.
    pub target: Option<Target>,
    /// The server that a replay turns to if it cannot reach the target.
    pub secondary: Option<Target>,
    /// The hub to use. Only in a run configuration.
    pub hub: Option<Spanned<String>>,
    /// Names and values to find the run by, such as a work item.
    #[serde(default)]
    pub labels: Attributes,
    /// Which agents take part.
    #[serde(default)]
    pub agents: AgentKeys,
    /// Time limits.
    #[serde(default)]
    pub timeouts: TimeoutKeys,
    /// Certificates.
    #[serde(default)]
    pub tls: TlsKeys,
    /// What holds for every request.
    #[serde(default)]
    pub http: HttpKeys,
    /// Values for templates, filled in once for each user.
    #[serde(default)]
    pub variables: IndexMap<Spanned<String>, Scalar>,
    /// What is shipped to agents, and run there first and last.
    pub deploy: Option<DeployKeys>,
    /// A load test.
    pub load: Option<LoadKeys>,
    /// A test suite.
    pub tests: Option<TestFlags>,
    /// A replay of a script. These keys win over its `<control>`.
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
    /// Attributes that an agent must all have.
    #[serde(default)]
    pub select: Attributes,
    /// Start once this many are free.
    pub min: Option<NonZeroU32>,
    /// Take no more than this many.
    pub max: Option<NonZeroU32>,
    /// How long to wait for agents. Default: 10m.
    pub wait: Option<Period>,
    /// Run a suite once for each value of these attributes.
    pub matrix: Option<Vec<String>>,
    /// Attributes of the agents that only report counters.
    pub monitor: Option<Attributes>,
    /// Programs on those machines whose counters are reported too.
    pub processes: Option<Vec<String>>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "a table, which starts with [timeouts]"
)]
#[schemars(inline)]
pub(crate) struct TimeoutKeys {
    /// For the whole run, unless it is a timed load.
    pub run: Option<Period>,
    /// For a request. Default: 30s.
    pub request: Option<Period>,
    /// For requests that are in flight when a load ends.
    pub drain: Option<Period>,
    /// For a test, a model's step, or a scenario's command. Default: 5m.
    pub test: Option<Period>,
    /// For setup, and for cleanup.
    pub setup: Option<Period>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table, which starts with [tls]")]
#[schemars(inline)]
pub(crate) struct TlsKeys {
    /// Accept any certificate.
    pub insecure: Option<bool>,
    /// A PEM file of authorities to trust.
    pub cacert: Option<Spanned<PathBuf>>,
    /// A PEM file with the client's certificate.
    pub cert: Option<Spanned<PathBuf>>,
    /// A PEM file with the client's key, if that is not in `cert`.
    pub key: Option<Spanned<PathBuf>>,
}
