//! The keys of a plan file, as they are written. Every key is optional in any one layer.

use std::num::NonZeroU32;
use std::path::PathBuf;

use indexmap::IndexMap;
use serde::Deserialize;
use toml::Spanned;

use crate::deploy::DeployKeys;
use crate::http::HttpKeys;
use crate::model::ModelKeys;
use crate::open_load::LoadKeys;
use crate::{Attributes, Kind, Period, ReplayKeys, Scalar, Target, TestFlags};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Layer {
    pub name: Option<String>,
    pub target: Option<Target>,
    pub secondary: Option<Target>,
    pub hub: Option<Spanned<String>>,
    #[serde(default)]
    pub labels: Attributes,
    #[serde(default)]
    pub agents: AgentKeys,
    #[serde(default)]
    pub timeouts: TimeoutKeys,
    #[serde(default)]
    pub tls: TlsKeys,
    #[serde(default)]
    pub http: HttpKeys,
    #[serde(default)]
    pub variables: IndexMap<Spanned<String>, Scalar>,
    pub deploy: Option<DeployKeys>,
    pub load: Option<LoadKeys>,
    pub tests: Option<TestFlags>,
    pub replay: Option<ReplayKeys>,
    pub model: Option<ModelKeys>,
}

impl Layer {
    /// Its tables that say what to run.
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

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table, which starts with [agents]")]
pub(crate) struct AgentKeys {
    #[serde(default)]
    pub select: Attributes,
    pub min: Option<NonZeroU32>,
    pub max: Option<NonZeroU32>,
    pub wait: Option<Period>,
    pub matrix: Option<Vec<String>>,
    pub monitor: Option<Attributes>,
    pub processes: Option<Vec<String>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "a table, which starts with [timeouts]"
)]
pub(crate) struct TimeoutKeys {
    pub run: Option<Period>,
    pub request: Option<Period>,
    pub drain: Option<Period>,
    pub test: Option<Period>,
    pub setup: Option<Period>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table, which starts with [tls]")]
pub(crate) struct TlsKeys {
    pub insecure: Option<bool>,
    pub cacert: Option<Spanned<PathBuf>>,
    pub cert: Option<Spanned<PathBuf>>,
    pub key: Option<Spanned<PathBuf>>,
}
