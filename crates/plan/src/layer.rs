//! The keys of a plan file, as they are written. Every key is optional in any one layer.

use std::collections::BTreeMap;
use std::fmt;
use std::num::{NonZeroU32, NonZeroU64};
use std::path::PathBuf;

use serde::Deserialize;
use serde::de::{Deserializer, Error, SeqAccess, Visitor};
use toml::Spanned;

use crate::deploy::DeployKeys;
use crate::{Attributes, Period, StatusCheck, Target, TestFlags, Think, Threshold, Users};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Layer {
    pub name: Option<String>,
    pub target: Option<Target>,
    pub hub: Option<Spanned<String>>,
    #[serde(default)]
    pub agents: AgentKeys,
    #[serde(default)]
    pub timeouts: TimeoutKeys,
    #[serde(default)]
    pub tls: TlsKeys,
    pub deploy: Option<DeployKeys>,
    pub load: Option<LoadKeys>,
    pub tests: Option<TestFlags>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table, which starts with [agents]")]
pub(crate) struct AgentKeys {
    #[serde(default)]
    pub select: Attributes,
    pub min: Option<NonZeroU32>,
    pub wait: Option<Period>,
    pub matrix: Option<Vec<String>>,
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
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table, which starts with [load]")]
pub(crate) struct LoadKeys {
    pub users: Option<Users>,
    pub duration: Option<Period>,
    pub iterations: Option<Spanned<NonZeroU64>>,
    pub think: Option<Think>,
    pub thresholds: Option<Vec<Threshold>>,
    #[serde(default)]
    pub scenario: Vec<Spanned<ScenarioKeys>>,
}

#[derive(Debug, Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "a table, which starts with [[load.scenario]]"
)]
pub(crate) struct ScenarioKeys {
    pub name: Option<String>,
    pub think: Option<Think>,
    #[serde(default)]
    pub step: Vec<Spanned<StepKeys>>,
}

#[derive(Debug, Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "a table, which starts with [[load.scenario.step]]"
)]
pub(crate) struct StepKeys {
    pub name: Option<String>,
    pub request: Spanned<String>,
    #[serde(default)]
    pub headers: BTreeMap<String, Spanned<String>>,
    pub body: Option<Spanned<String>>,
    #[serde(default)]
    pub expect: ExpectKeys,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table, such as { status = 200 }")]
pub(crate) struct ExpectKeys {
    #[serde(default, deserialize_with = "one_status_or_several")]
    pub status: StatusCheck,
}

fn one_status_or_several<'de, D: Deserializer<'de>>(from: D) -> Result<StatusCheck, D::Error> {
    struct Statuses;

    impl<'de> Visitor<'de> for Statuses {
        type Value = StatusCheck;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a status such as 200, or a list such as [200, 404]")
        }

        fn visit_i64<E: Error>(self, status: i64) -> Result<StatusCheck, E> {
            StatusCheck::new(&[status]).map_err(E::custom)
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<StatusCheck, A::Error> {
            let mut statuses = Vec::new();
            while let Some(status) = list.next_element()? {
                statuses.push(status);
            }
            if statuses.is_empty() {
                return Err(A::Error::custom(
                    "no status is listed\nlist one, such as 200",
                ));
            }
            StatusCheck::new(&statuses).map_err(A::Error::custom)
        }
    }

    from.deserialize_any(Statuses)
}
