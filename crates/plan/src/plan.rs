//! A checked plan: what a client submits, a hub stores and a worker carries out.

use std::num::{NonZeroU32, NonZeroU64};
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{
    Attributes, Body, Deploy, Header, Invalid, Method, Period, StatusCheck, Target, Tests, Think,
    Threshold,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub name: String,
    pub agents: Agents,
    pub timeouts: Timeouts,
    pub tls: Tls,
    #[serde(default)]
    pub deploy: Deploy,
    pub work: Work,
}

impl Plan {
    /// Whether its agents need a folder, and so may take long to get ready and to finish.
    pub fn deploys(&self) -> bool {
        self.work.tests().is_some() || self.deploy != Deploy::default()
    }

    /// How long work in hand may take when its run goes on without the agent.
    pub fn grace_to_hand_over(&self) -> Duration {
        match self.work {
            Work::Load(_) => self.timeouts.for_last_request(),
            // The timeouts of a test and of its teardown must come first, and give it an outcome.
            Work::Tests(_) => self.timeouts.test.get() + Duration::from_secs(40),
        }
    }

    /// How long work in hand may take when its run has been cut short.
    pub fn grace_to_stop(&self) -> Duration {
        match self.work {
            Work::Load(_) => self.timeouts.drain.get(),
            Work::Tests(_) => Duration::ZERO,
        }
    }
}

/// Which agents a run may use.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Agents {
    pub select: Attributes,
    /// The run starts once this many are free.
    pub min: NonZeroU32,
    /// How long the run may be without them.
    pub wait: Period,
    /// A suite runs once for each combination of values that agents have for these attributes.
    #[serde(default)]
    pub matrix: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Timeouts {
    pub run: Option<Period>,
    pub request: Period,
    /// How long work in hand may take once its run has ended.
    pub drain: Period,
    pub test: Period,
    /// For all that an agent does before its work, and again for all that it does after.
    pub setup: Period,
}

impl Default for Timeouts {
    fn default() -> Self {
        Self {
            run: None,
            request: Period::seconds(30),
            drain: Period::seconds(5),
            test: Period::seconds(300),
            setup: Period::seconds(1800),
        }
    }
}

impl Timeouts {
    /// A grace that cuts no request off before its own timeout. It is for when the run goes on, or
    /// needs every request: the target would be blamed for what the rig gave up on.
    pub fn for_last_request(&self) -> Duration {
        self.request.get() + Duration::from_secs(1)
    }
}

/// Which targets to trust over HTTPS.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tls {
    pub insecure: bool,
    /// Certificates in PEM, trusted beside the platform's.
    pub certificates: Option<String>,
}

/// The kind of run, and what is particular to it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Work {
    Load(Load),
    Tests(Tests),
}

impl Work {
    pub fn load(&self) -> Option<&Load> {
        match self {
            Self::Load(load) => Some(load),
            Self::Tests(_) => None,
        }
    }

    pub fn tests(&self) -> Option<&Tests> {
        match self {
            Self::Tests(tests) => Some(tests),
            Self::Load(_) => None,
        }
    }
}

/// Users who each repeat one request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Load {
    pub users: Users,
    pub extent: Extent,
    pub think: Think,
    pub step: Step,
    pub thresholds: Vec<Threshold>,
}

/// When a load is over.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Extent {
    Duration(Period),
    Iterations(NonZeroU64),
}

impl Extent {
    pub fn duration(self) -> Option<Duration> {
        match self {
            Self::Duration(period) => Some(period.get()),
            Self::Iterations(_) => None,
        }
    }

    pub fn iterations(self) -> Option<u64> {
        match self {
            Self::Duration(_) => None,
            Self::Iterations(count) => Some(count.get()),
        }
    }
}

/// A request, and the check on its response.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub method: Method,
    pub url: Target,
    pub headers: Vec<Header>,
    pub body: Body,
    pub status: StatusCheck,
}

/// The number of users of a load.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "i64")]
pub struct Users(u32);

impl Users {
    pub(crate) const DEFAULT: Self = Self(10);

    pub fn get(self) -> u32 {
        self.0
    }

    fn refusal(given: impl std::fmt::Display) -> Invalid {
        Invalid::new(
            format!("a load cannot have {given} users"),
            "use a whole number from 1 to 10000000",
        )
    }
}

impl TryFrom<i64> for Users {
    type Error = Invalid;

    fn try_from(number: i64) -> Result<Self, Invalid> {
        match u32::try_from(number) {
            Ok(users @ 1..=10_000_000) => Ok(Self(users)),
            _ => Err(Self::refusal(number)),
        }
    }
}

impl FromStr for Users {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let number: i64 = text
            .parse()
            .map_err(|_| Self::refusal(format!("`{text}`")))?;
        number.try_into()
    }
}
