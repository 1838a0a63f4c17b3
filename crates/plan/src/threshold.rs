//! Conditions on a load's figures, such as `p95 < 300ms`.

use std::str::FromStr;
use std::time::Duration;

use testrig_metrics::{Statistic, names};

use crate::{Comparison, Figure, Invalid, Unit, parse_duration, written_as_text};

const LONGEST_WINDOW: Duration = Duration::from_secs(3600);

/// A figure, a comparison and a limit.
#[derive(Clone, Debug, PartialEq)]
pub struct Threshold {
    expression: String,
    scope: Option<String>,
    figure: Figure,
    comparison: Comparison,
    limit: f64,
    /// The length of the window of `for`, in seconds.
    window: Option<u32>,
    aborts_after: Option<Duration>,
}

impl Threshold {
    pub fn figure(&self) -> &Figure {
        &self.figure
    }

    /// The limit, in the figure's unit.
    pub fn limit(&self) -> f64 {
        self.limit
    }

    /// The seconds in the windows of which it judges the worst, unless it judges the whole run.
    pub fn window(&self) -> Option<u32> {
        self.window
    }

    /// Whether the threshold limits the share or the count of a series over the whole time.
    pub fn limits(&self, series: &str) -> bool {
        self.figure.series == series
            && self.window.is_none()
            && self.figure.statistic != Statistic::PerSecond
    }

    pub fn limits_failures(&self) -> bool {
        self.limits(names::FAILED)
    }

    /// Whether the figure `a` is further from holding than `b`.
    pub fn is_worse(&self, a: f64, b: f64) -> bool {
        match (self.holds(a), self.holds(b)) {
            (false, true) => true,
            (true, false) => false,
            _ if self.is_ceiling() => a > b,
            _ => a < b,
        }
    }

    /// The scenario or step that it is about, unless that is the whole run.
    pub fn scope(&self) -> Option<&str> {
        self.scope.as_deref()
    }

    /// A copy of the threshold about another scenario or step. The copy never ends a run.
    pub fn about(&self, scope: &str) -> Self {
        let own = self.expression.rsplit(':').next().unwrap_or_default();
        let end = own.to_ascii_lowercase().find("abort").unwrap_or(own.len());
        Self {
            expression: format!("{scope}: {}", own[..end].trim_matches([' ', ','])),
            scope: Some(scope.to_owned()),
            aborts_after: None,
            ..self.clone()
        }
    }

    pub(crate) fn rename_scope(&mut self, rename: impl Fn(&str) -> String) {
        if let Some(scope) = &mut self.scope {
            let newer = rename(scope);
            self.expression = self.expression.replacen(&*scope, &newer, 1);
            *scope = newer;
        }
    }

    /// Whether the threshold keeps its figure low.
    pub fn is_ceiling(&self) -> bool {
        matches!(self.comparison, Comparison::Below | Comparison::AtMost)
            || self.comparison == Comparison::Equal && self.limit == 0.0
    }

    /// The time to measure, after which the threshold ends the run as soon as it does not hold.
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
        let mut signs = Comparison::SIGNS.into_iter();
        let found = signs.find_map(|(sign, how)| Some((lower.split_once(sign)?, how)));
        let Some(((name, limit), comparison)) = found else {
            let problem = format!("the threshold `{expression}` compares nothing");
            let advice = "use <, <=, ==, >= or >, as in \"p95 < 300ms\"";
            return Err(Invalid::new(problem, advice));
        };
        let (limit, window) = match limit.split_once(" for ") {
            Some((limit, length)) => (limit.trim_end_matches(','), Some(window_of(length)?)),
            None => (limit, None),
        };
        let is_ceiling = matches!(comparison, Comparison::Below | Comparison::AtMost)
            || comparison == Comparison::Equal && limit.trim().parse() == Ok(0.0);
        let (figure, limit) = Figure::read(name.trim(), limit.trim(), is_ceiling)?;
        let is_floor = matches!(comparison, Comparison::AtLeast | Comparison::Above)
            || comparison == Comparison::Equal && limit > 0.0;
        if aborts_after.is_some() && figure.unit() == Unit::Count && is_floor && window.is_none() {
            let problem = format!("`{expression}` cannot end a run early: a count starts at 0");
            return Err(Invalid::new(problem, "leave out `abort`"));
        }
        Ok(Self {
            expression,
            scope,
            figure,
            comparison,
            limit,
            window,
            aborts_after,
        })
    }
}

fn window_of(text: &str) -> Result<u32, Invalid> {
    match parse_duration(text)? {
        length if length.subsec_nanos() == 0 && !length.is_zero() && length <= LONGEST_WINDOW => {
            Ok(length.as_secs() as u32)
        }
        _ => Err(Invalid::new(
            format!("a window cannot last {text}"),
            "use whole seconds, from \"1s\" to \"1h\"",
        )),
    }
}

written_as_text!(
    Threshold.expression,
    "a threshold in quotes, such as \"p95 < 300ms\""
);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_gives_its_figure_and_limit() {
        use Statistic::{Count, Mean, PerSecond, Percentile, Share};
        for (text, series, statistic, limit) in [
            ("p95 < 300ms", "latency", Percentile(95.0), 300.0),
            ("P(99.9)<=1.5S", "latency", Percentile(99.9), 1500.0),
            ("avg < 250us", "latency", Mean, 0.25),
            ("max < 1m", "latency", Percentile(100.0), 60_000.0),
            ("failed < 0.5 %", "failed", Share, 0.5),
            ("failed == 0", "failed", Count, 0.0),
            ("rate > 500/s", "requests_in_time", PerSecond, 500.0),
            ("requests >= 10", "requests", Count, 10.0),
            (
                "GET /a:b: dropped < 1%, abort after 5s",
                "dropped",
                Share,
                1.0,
            ),
            (
                "First_Byte p99 < 1s for 30s, abort",
                "first_byte",
                Percentile(99.0),
                1000.0,
            ),
            (
                "pay: responses{status = 429|5xx} == 0",
                "responses",
                Count,
                0.0,
            ),
            (
                "bytes_received rate > 1000",
                "bytes_received",
                PerSecond,
                1000.0,
            ),
        ] {
            let Threshold {
                figure,
                limit: read,
                ..
            } = text.parse().unwrap();
            assert_eq!(
                (figure.series, figure.statistic, read),
                (series, statistic, limit),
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
            "first_byte < 1s",
            "frist_byte p95 < 1s",
            "requests p95 < 1s",
            "requests < 5%",
            "responses{stats=500} == 0",
            "responses{status=50} == 0",
            "p95 < 1s for 1500ms",
            "p95 < 1s for 2h",
        ] {
            assert!(text.parse::<Threshold>().is_err(), "{text}");
        }
    }
}
