//! Conditions on a load's figures, such as `p95 < 300ms`.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::error::suggest;
use crate::time::parse_duration;
use crate::written_as_text;
use crate::{Comparison, Invalid};

/// What a threshold looks at.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Figure {
    /// A latency percentile, from 0 to 100. `min` and `max` are its ends.
    Percentile(f64),
    Mean,
    FailedPercent,
    FailedCount,
    DroppedPercent,
    DroppedCount,
    Rate,
    Requests,
    Iterations,
}

/// What a figure is measured in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    Ms,
    Percent,
    PerSecond,
    Count,
}

impl Figure {
    pub fn unit(self) -> Unit {
        match self {
            Self::Percentile(_) | Self::Mean => Unit::Ms,
            Self::FailedPercent | Self::DroppedPercent => Unit::Percent,
            Self::Rate => Unit::PerSecond,
            Self::FailedCount | Self::DroppedCount | Self::Requests | Self::Iterations => {
                Unit::Count
            }
        }
    }

    pub fn is_on_failures(self) -> bool {
        matches!(self, Self::FailedPercent | Self::FailedCount)
    }

    pub fn is_on_drops(self) -> bool {
        matches!(self, Self::DroppedPercent | Self::DroppedCount)
    }
}

/// A figure, a comparison and a limit.
#[derive(Clone, Debug, PartialEq)]
pub struct Threshold {
    expression: String,
    scope: Option<String>,
    figure: Figure,
    comparison: Comparison,
    limit: f64,
    aborts_after: Option<Duration>,
}

impl Threshold {
    pub fn figure(&self) -> Figure {
        self.figure
    }

    /// The scenario or step that it is about, unless that is the whole run.
    pub fn scope(&self) -> Option<&str> {
        self.scope.as_deref()
    }

    /// The same about another scenario or step. It never ends a run.
    pub fn about(&self, scope: &str) -> Self {
        let own = self.expression.rsplit(':').next().unwrap_or_default();
        let end = own.to_ascii_lowercase().find("abort").unwrap_or(own.len());
        Self {
            expression: format!("{scope}: {}", own[..end].trim_matches([' ', ','])),
            scope: Some(scope.to_owned()),
            aborts_after: None,
            ..*self
        }
    }

    pub(crate) fn rename_scope(&mut self, rename: impl Fn(&str) -> String) {
        if let Some(scope) = &mut self.scope {
            let newer = rename(scope);
            self.expression = self.expression.replacen(&*scope, &newer, 1);
            *scope = newer;
        }
    }

    /// Whether it keeps its figure low.
    pub fn is_ceiling(&self) -> bool {
        matches!(self.comparison, Comparison::Below | Comparison::AtMost)
            || self.comparison == Comparison::Equal && self.limit == 0.0
    }

    /// With this much measured, it ends the run as soon as it does not hold.
    pub fn aborts_after(&self) -> Option<Duration> {
        self.aborts_after
    }

    /// Whether `value`, in the figure's unit, satisfies it.
    pub fn holds(&self, value: f64) -> bool {
        self.comparison.of_numbers(value, self.limit)
    }
}

impl FromStr for Threshold {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let expression = text.split_whitespace().collect::<Vec<_>>().join(" ");
        let (scope, rest) = match expression.rsplit_once(':') {
            Some((scope, rest)) => (Some(scope.trim().to_owned()), rest),
            None => (None, &*expression),
        };
        let lower = rest.to_lowercase();
        let (lower, aborts_after) = match lower.split_once("abort") {
            None => (&*lower, None),
            Some((before, "")) => (before, Some(Duration::from_secs(1))),
            Some((before, after)) => (
                before,
                Some(parse_duration(after.trim_start_matches(" after"))?),
            ),
        };
        let lower = lower.trim_end_matches([' ', ',']);
        let ((name, limit), comparison) = Comparison::SIGNS
            .into_iter()
            .find_map(|(sign, comparison)| Some((lower.split_once(sign)?, comparison)))
            .ok_or_else(|| {
                Invalid::new(
                    format!("the threshold `{expression}` compares nothing"),
                    "use <, <=, ==, >= or >, as in \"p95 < 300ms\"",
                )
            })?;
        let (figure, limit) = figure_and_limit(name.trim(), limit.trim())?;
        let is_floor = matches!(comparison, Comparison::AtLeast | Comparison::Above)
            || comparison == Comparison::Equal && limit > 0.0;
        if aborts_after.is_some() && figure.unit() == Unit::Count && is_floor {
            let problem = format!("`{expression}` cannot end a run early: a count starts at 0");
            return Err(Invalid::new(problem, "leave out `abort`"));
        }
        Ok(Self {
            expression,
            scope,
            figure,
            comparison,
            limit,
            aborts_after,
        })
    }
}

fn figure_and_limit(name: &str, limit: &str) -> Result<(Figure, f64), Invalid> {
    let latency = |figure| Ok((figure, parse_duration(limit)?.as_nanos() as f64 / 1e6));
    let plain = |figure, text: &str, example: &str, fits: fn(f64) -> bool| match text.trim().parse()
    {
        Ok(number) if number >= 0.0 && f64::is_finite(number) && fits(number) => {
            Ok((figure, number))
        }
        _ => Err(Invalid::new(
            format!("`{limit}` is not a limit for `{name}`"),
            format!("write it like {example}"),
        )),
    };
    let whole = |number: f64| number.fract() == 0.0;
    let share = |as_percent, as_count| {
        let example = format!("\"{name} < 1%\" or, for a count, \"{name} == 0\"");
        match limit.strip_suffix('%') {
            Some(percent) => plain(as_percent, percent, &example, |p| p <= 100.0),
            None => plain(as_count, limit, &example, whole),
        }
    };
    match name {
        "min" => latency(Figure::Percentile(0.0)),
        "max" => latency(Figure::Percentile(100.0)),
        "mean" | "avg" => latency(Figure::Mean),
        "failed" => share(Figure::FailedPercent, Figure::FailedCount),
        "dropped" => share(Figure::DroppedPercent, Figure::DroppedCount),
        "iterations" => plain(Figure::Iterations, limit, "\"iterations >= 1000\"", whole),
        "rate" => {
            let number = limit.trim_end_matches("/s");
            plain(Figure::Rate, number, "\"rate > 500\"", |_| true)
        }
        "requests" => plain(Figure::Requests, limit, "\"requests >= 1000\"", whole),
        _ => latency(Figure::Percentile(percentile(name)?)),
    }
}

fn percentile(name: &str) -> Result<f64, Invalid> {
    let number = name.strip_prefix('p');
    match number.and_then(|number| number.trim_matches(['(', ')']).parse().ok()) {
        Some(percent) if (0.0..=100.0).contains(&percent) => Ok(percent),
        Some(_) => Err(Invalid::new(
            format!("`{name}` is not a percentile"),
            "use one from p0 to p100, as in p99.9",
        )),
        None => {
            let known = [
                "p50",
                "p95",
                "p99",
                "min",
                "mean",
                "max",
                "failed",
                "dropped",
                "rate",
                "requests",
                "iterations",
            ];
            let problem = format!("`{name}` is not a figure of a load");
            Err(Invalid::new(problem, suggest(name, &known)))
        }
    }
}

impl fmt::Display for Threshold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.expression)
    }
}

written_as_text!(Threshold, "a threshold in quotes, such as \"p95 < 300ms\"");

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_gives_its_figure_and_limit() {
        for (text, figure, limit) in [
            ("p95 < 300ms", Figure::Percentile(95.0), 300.0),
            ("P(99.9)<=1.5S", Figure::Percentile(99.9), 1500.0),
            ("avg < 250us", Figure::Mean, 0.25),
            ("max < 1m", Figure::Percentile(100.0), 60_000.0),
            ("failed < 0.5 %", Figure::FailedPercent, 0.5),
            ("failed == 0", Figure::FailedCount, 0.0),
            ("rate > 500/s", Figure::Rate, 500.0),
            ("requests >= 10", Figure::Requests, 10.0),
            (
                "GET /a:b: dropped < 1%, abort after 5s",
                Figure::DroppedPercent,
                1.0,
            ),
        ] {
            let threshold: Threshold = text.parse().unwrap();
            assert_eq!(
                (threshold.figure, threshold.limit),
                (figure, limit),
                "{text}"
            );
        }
    }

    #[test]
    fn the_limit_itself_satisfies_only_the_inclusive_comparisons() {
        let at_limit = |sign| {
            let threshold: Threshold = format!("rate {sign} 5").parse().unwrap();
            threshold.holds(5.0)
        };
        let outcomes = ["<", "<=", "==", ">=", ">"].map(at_limit);
        assert_eq!(outcomes, [false, true, true, true, false]);
    }

    #[test]
    fn an_ambiguous_or_impossible_limit_is_refused() {
        for text in [
            "p95 < 300",
            "failed < 0.01",
            "failed < 101%",
            "p999 < 1s",
            "rate > nan",
            "rate > -1",
            "p95",
            "requests > 5, abort",
        ] {
            assert!(text.parse::<Threshold>().is_err(), "{text}");
        }
    }
}
