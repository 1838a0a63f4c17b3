//! What a submitter asks of a script, and the load that the script answers with.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use crate::{LoadSchedule, LoadScript, Target, Threshold};

/// A script, with all that a plan and the flags lay over its own options.
#[derive(Clone, Debug, Default)]
pub struct ScriptRequest {
    pub path: PathBuf,
    pub env: BTreeMap<String, String>,
    /// The submitter's variables that the plan has put into `env`.
    pub secrets: BTreeMap<String, String>,
    /// A local run also has the submitter's own environment.
    pub is_local: bool,
    pub users: Option<u32>,
    pub duration: Option<Duration>,
    pub iterations: Option<u64>,
    /// The length of each stage, and the users at its end.
    pub stages: Vec<(Duration, u32)>,
    pub tags: Vec<(String, String)>,
    pub new_connections: bool,
    pub proxy: Option<Target>,
    /// The time for a request, if the plan sets one.
    pub timeout: Option<Duration>,
}

/// The load that a script asks for.
#[derive(Clone, Debug, Default)]
pub struct Outline {
    pub script: LoadScript,
    /// All that a worker needs. It travels encrypted, and is deleted after the run.
    pub contents: Vec<u8>,
    pub scenarios: Vec<OutlinedScenario>,
    /// How long the setup may take, if there is one.
    pub setup: Option<Duration>,
    pub teardown: Option<Duration>,
    /// Each of these holds unless the plan limits the same series.
    pub usual_thresholds: Vec<Threshold>,
    /// The values to mask, by their names.
    pub secrets: BTreeMap<String, String>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct OutlinedScenario {
    pub name: String,
    /// Without a schedule of its own, the only scenario has that of the plan and the flags.
    pub schedule: Option<LoadSchedule>,
    /// Whether the script reads the number of each iteration, which is then unique over the rig.
    pub reads_numbers: bool,
    /// Whether the script has its own threshold on the scenario's dropped iterations.
    pub limits_drops: bool,
}

impl Outline {
    /// The outline of a script that says nothing about its load.
    pub fn of_one_scenario(contents: Vec<u8>) -> Self {
        Self {
            contents,
            scenarios: vec![OutlinedScenario {
                name: "default".to_owned(),
                ..OutlinedScenario::default()
            }],
            usual_thresholds: Vec::from_iter("failed < 1%".parse()),
            ..Self::default()
        }
    }
}
