//! Names, numbers and times that must not be mistaken for each other.

use std::fmt;
use std::ops::Add;
use std::str::FromStr;
use std::time::{Duration, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use testrig_plan::{Invalid, written_as_text};

/// A run's number on its hub.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RunId(pub u32);

impl FromStr for RunId {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        text.parse().map(Self).map_err(|_| {
            let advice = "use a number from `testrig runs list`";
            Invalid::new(format!("`{text}` is not the id of a run"), advice)
        })
    }
}

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

written_as_text!(RunId, "a run's id, such as \"12\"");

/// One stretch of one agent's work for one run. An agent that joins a run again gets a new one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct LeaseId {
    pub run: RunId,
    pub number: u32,
}

/// An agent's name. It is safe as a file name and on a terminal.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct AgentName(String);

impl AgentName {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for AgentName {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let allowed = |c: char| c.is_alphanumeric() || "-_.".contains(c);
        if text.starts_with(char::is_alphanumeric) && text.chars().all(allowed) && text.len() <= 64
        {
            return Ok(Self(text.to_owned()));
        }
        Err(Invalid::new(
            format!("{text:?} cannot be an agent's name"),
            "use up to 64 letters, digits, dots, dashes and underscores, starting with a letter or digit",
        ))
    }
}

impl fmt::Display for AgentName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

written_as_text!(AgentName, "an agent's name");

/// How much of a run an agent takes, compared with the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "u32")]
pub struct Weight(u32);

impl Weight {
    pub fn get(self) -> u32 {
        self.0
    }

    fn refusal(given: impl fmt::Display) -> Invalid {
        Invalid::new(
            format!("`{given}` is not a weight"),
            "use a whole number from 1 to 1000000; to give an agent no work, take it offline",
        )
    }
}

impl Default for Weight {
    fn default() -> Self {
        Self(100)
    }
}

impl TryFrom<u32> for Weight {
    type Error = Invalid;

    fn try_from(weight: u32) -> Result<Self, Invalid> {
        match weight {
            1..=1_000_000 => Ok(Self(weight)),
            _ => Err(Self::refusal(weight)),
        }
    }
}

impl FromStr for Weight {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let weight: u32 = text.parse().map_err(|_| Self::refusal(text))?;
        weight.try_into()
    }
}

impl fmt::Display for Weight {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A moment on the hub's clock, in milliseconds since 1970. No other machine's clock makes one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(pub u64);

impl Time {
    /// How long after `earlier` this is; zero if it is not after it.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0))
    }

    /// The time in RFC 3339, without the fraction.
    pub fn to_the_second(self) -> String {
        humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_millis(self.0)).to_string()
    }
}

impl Add<Duration> for Time {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0 + duration.as_millis() as u64)
    }
}

impl FromStr for Time {
    type Err = humantime::TimestampError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let since_1970 = humantime::parse_rfc3339(text)?.duration_since(UNIX_EPOCH);
        Ok(Self(0) + since_1970.unwrap_or_default())
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_rfc3339_millis(UNIX_EPOCH + Duration::from_millis(self.0)).fmt(f)
    }
}

written_as_text!(Time, "a time in RFC 3339");
