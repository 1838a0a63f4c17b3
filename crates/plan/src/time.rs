//! Lengths of time, as people write them.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use crate::{Invalid, written_as_text};

/// Long enough for any test, and short enough that no sum of times overflows.
pub(crate) const LONGEST: Duration = Duration::from_secs(366 * 24 * 3600);

pub fn parse_duration(text: &str) -> Result<Duration, Invalid> {
    let text = text.trim();
    // humantime reads `M` as months, which nobody means here.
    let duration = humantime::parse_duration(&text.to_lowercase()).map_err(|_| {
        let advice = match text.parse::<f64>() {
            Ok(number) if number > 0.0 => format!("add a unit, as in \"{text}s\" or \"{text}ms\""),
            _ => "write it like \"500ms\", \"30s\" or \"1h 30m\"".to_owned(),
        };
        Invalid::new(format!("`{text}` is not a length of time"), advice)
    })?;
    if duration > LONGEST {
        let problem = format!("`{text}` is too long");
        return Err(Invalid::new(problem, "use a year or less"));
    }
    Ok(duration)
}

/// A length of time of at least a millisecond.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Period(Duration);

impl Period {
    pub const fn seconds(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds))
    }

    pub fn get(self) -> Duration {
        self.0
    }
}

impl TryFrom<Duration> for Period {
    type Error = Invalid;

    fn try_from(duration: Duration) -> Result<Self, Invalid> {
        humantime::format_duration(duration).to_string().parse()
    }
}

impl FromStr for Period {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        match parse_duration(text)? {
            duration if duration >= Duration::from_millis(1) => Ok(Self(duration)),
            _ => Err(Invalid::new(
                format!("`{text}` is too short"),
                "use \"1ms\" or more",
            )),
        }
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_duration(self.0).fmt(f)
    }
}

written_as_text!(Period, "a length of time in quotes, such as \"30s\"");

/// How long a user pauses after a request: a fixed time, or any time in a range.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Think {
    shortest: Duration,
    longest: Duration,
}

impl Think {
    pub fn range(self) -> std::ops::RangeInclusive<Duration> {
        self.shortest..=self.longest
    }

    pub fn is_none(self) -> bool {
        self.longest.is_zero()
    }
}

impl FromStr for Think {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let (first, second) = text.split_once("..").unwrap_or((text, text));
        let (shortest, longest) = (parse_duration(first)?, parse_duration(second)?);
        if shortest > longest {
            return Err(Invalid::new(
                format!("the range `{text}` runs backwards"),
                format!("write \"{}..{}\"", second.trim(), first.trim()),
            ));
        }
        Ok(Self { shortest, longest })
    }
}

impl fmt::Display for Think {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", humantime::format_duration(self.shortest))?;
        if self.longest > self.shortest {
            write!(f, "..{}", humantime::format_duration(self.longest))?;
        }
        Ok(())
    }
}

written_as_text!(Think, "a time or a range in quotes, such as \"1s..3s\"");
