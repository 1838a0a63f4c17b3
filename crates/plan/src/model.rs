//! A checked execution of a model.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Http, Period, Scalar, Step, Words, variable_name};

/// The first step of every walk.
pub const LAUNCH: &str = "launchApplication";
/// The last step of an executor.
pub const ABORT: &str = "abortAUT";
/// The most executors that one execution has at once.
pub const MOST_EXECUTORS: u32 = 256;

/// What a model is called.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Names {
    pub name: String,
    /// Other names, such as that of the model's file.
    pub aliases: Vec<String>,
}

impl Names {
    /// The first of `all` that has this name or, failing that, is also known by it.
    pub fn find<T>(
        all: impl IntoIterator<Item = T>,
        names: impl Fn(&T) -> &Self,
        wanted: &str,
    ) -> Option<T> {
        let distance = |one: &T| {
            let Self { name, aliases } = names(one);
            let mut all = [name].into_iter().chain(aliases);
            all.position(|name| name.to_lowercase() == wanted.trim().to_lowercase())
                .map(|at| (at > 0, name != wanted))
        };
        let known = all
            .into_iter()
            .filter_map(|one| Some((distance(&one)?, one)));
        known
            .min_by_key(|(distance, _)| *distance)
            .map(|(_, one)| one)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Model {
    pub names: Names,
    /// All the model's files as one, in GraphWalker's JSON.
    pub graph: String,
    /// A generator in place of each model's own.
    pub generator: Option<String>,
    /// A path that, if there is one, is the only walk.
    pub path: Vec<String>,
    pub seed: u64,
    /// The budget for shrinking a failure.
    pub shrink_walks: u32,
    pub shrink_time: Period,
    pub executors: Executors,
    /// How many executors each agent starts.
    pub per_agent: u32,
    /// The command that starts the model again, before and after where `--path` goes.
    pub again: [Vec<String>; 2],
}

/// Who carries the steps out. Others may attach beside them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Executors {
    Attached,
    /// The command that submitted the model executes it.
    Driven,
    /// A command that agents start.
    Command(Words, Dialect),
    Steps(Box<HttpSteps>),
}

/// What a command speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
pub enum Dialect {
    Json,
    /// TestOptimal's agent protocol, to a bridge on loopback.
    Mbt,
}

impl Dialect {
    /// What a command that speaks to a bridge is told.
    pub const PARAMETERS: [&str; 3] = ["{server}", "{port}", "{model}"];

    pub fn of(command: &Words) -> Self {
        if command.mentions("{port}") {
            Self::Mbt
        } else {
            Self::Json
        }
    }
}

/// Each step has the name of the elements that it is for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HttpSteps {
    pub http: Http,
    pub variables: Vec<(String, Scalar)>,
    pub steps: Vec<Step>,
}

impl Model {
    pub fn needs_agents(&self) -> bool {
        matches!(self.executors, Executors::Command(..) | Executors::Steps(_))
    }
}

/// What a step calls one of a model's variables.
pub fn placeholder_of(variable: &str) -> String {
    variable_name(&variable.replace('.', "_"))
}
