//! Scripts of k6. `testrig-k6` runs their code. This module turns their options into a load, and
//! the load's result into what `handleSummary` expects.

mod environment;
mod executors;
mod keys;
mod network;
mod options;
mod read;
mod summary;
mod thresholds;
mod users;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::{Buf, Bytes};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use testrig_bundle::Bundle;
use testrig_plan::{Invalid, Outline, ScriptRequest};

use crate::{Inputs, Prepared, ScriptKind};

pub struct K6;

#[async_trait(?Send)]
impl ScriptKind for K6 {
    fn name(&self) -> &'static str {
        "k6"
    }

    fn endings(&self) -> &'static [&'static str] {
        &["js", "mjs", "cjs", "ts", "mts", "cts"]
    }

    async fn read(
        &self,
        request: &ScriptRequest,
        tell: &(dyn Fn(String) + Sync),
    ) -> Result<Outline, Invalid> {
        read::read(request, tell).await
    }

    fn prepare(&self, inputs: Inputs<'_>) -> Result<Arc<dyn Prepared>, String> {
        Ok(Arc::new(users::K6Load::new(inputs)?))
    }
}

/// All that a worker needs beside the script's files.
#[derive(Debug, Serialize, Deserialize)]
struct Shipped {
    env: BTreeMap<String, String>,
    /// The script's options, under the variables and the flags.
    options: Map<String, Value>,
    /// The proxy's URL, with any credentials.
    proxy: Option<String>,
    /// In a local run, the proxy may also come from the environment.
    is_local: bool,
    timeout: Option<Duration>,
    has_streams: bool,
}

impl Shipped {
    fn to_bytes(&self, bundle: &Bundle) -> Vec<u8> {
        let json = serde_json::to_vec(self).unwrap_or_default();
        [
            &(json.len() as u64).to_be_bytes()[..],
            &json,
            &bundle.to_bytes(),
        ]
        .concat()
    }

    fn from_bytes(mut bytes: Bytes) -> Option<(Self, Bundle)> {
        let length = usize::try_from(bytes.try_get_u64().ok()?).ok()?;
        let shipped = serde_json::from_slice(bytes.get(..length)?).ok()?;
        Some((shipped, Bundle::from_bytes(bytes.split_off(length)).ok()?))
    }
}
