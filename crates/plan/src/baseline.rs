//! An earlier run that a new one is held against. It has all that the hub needs, so that run may be pruned.

use std::str::FromStr;

use serde::{Deserialize, Serialize};
use strum::Display;

use crate::Invalid;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Baseline {
    pub run: u32,
    /// A load's users or its rate, in words. Other kinds of run have neither this nor the fields below.
    pub level: String,
    /// The level with its stages and pauses.
    pub exact_level: Option<String>,
    pub target: Option<String>,
    pub agents: Vec<String>,
    /// Why the baseline's figures cannot be relied on.
    pub flaw: Option<String>,
    /// How many runs the noise is known from.
    pub runs: u32,
    pub tolerance: Option<Tolerance>,
    pub marks: Vec<Mark>,
    /// `None` if the run was named by its id. It then has no `previous` marks, `anchors` or `notes`.
    pub latest: Option<Latest>,
    /// The figures of the trusted run before it, which show whether it was only lucky.
    pub previous: Vec<Mark>,
    /// The figures that drift is measured from.
    pub anchors: Vec<Mark>,
    /// How the baseline was chosen.
    pub notes: Vec<String>,
    /// The run is in the history of local runs, which commands reach with `--local`.
    pub is_local: bool,
}

/// The choice of a baseline by `last` or `branch:NAME`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Latest {
    pub branch: Option<String>,
}

/// One figure of a load.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    /// The run that measured the figure.
    pub run: u32,
    /// The step's scenario and name, or `None` for all steps together.
    pub step: Option<(String, String)>,
    pub measure: Measure,
    pub value: f64,
    pub requests: u64,
    /// The times of the fastest and the slowest request, if the figure is a percentile.
    pub range: Option<(f64, f64)>,
    /// How far two runs may be apart by chance: the logarithm of a ratio or, for a share, points.
    pub noise: Option<f64>,
}

/// What runs are compared by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
pub enum Measure {
    Capacity,
    Rate,
    P50,
    P95,
    P99,
    Failed,
    Outcome,
    Seconds,
    Cases,
    Covered,
}

/// The greatest change that does not count, in percent.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tolerance(pub f64);

impl FromStr for Tolerance {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let number = text.trim().strip_suffix('%');
        match number.map(|number| number.trim().parse()) {
            Some(Ok(percent @ 0.1..=1000.0)) => Ok(Self(percent)),
            _ => Err(Invalid::new(
                format!("`{text}` is not a tolerance"),
                "write a percentage from 0.1% to 1000%, such as 15%",
            )),
        }
    }
}
