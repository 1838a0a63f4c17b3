//! A load whose users run a script, with the metrics that the script declares and its limits on them.

use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use testrig_metrics::{Value, ValueKind, names};

use crate::{Comparison, Invalid, Unit, written_as_text};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LoadScript {
    /// The name of the kind of script, such as `k6`.
    pub kind: String,
    /// The script's file, without its folder.
    pub file: String,
    /// The attachment with all that a worker needs. Only the kind's own code reads it.
    pub attachment: usize,
    /// The servers that the script was told to test, if that is known. Other runs compare only if they match.
    pub target: Option<String>,
    /// The submitter has the script write a summary, for which it needs the data of the setup.
    pub has_summary: bool,
    pub metrics: Vec<Metric>,
    /// What a result says of each trend.
    pub trend_figures: Vec<Aggregation>,
}

/// A metric of a script, or the part of one that has certain tags.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Metric {
    /// The name, as in `checks` or `http_req_duration{status:200}`.
    pub name: String,
    pub kind: ValueKind,
    pub unit: Unit,
    pub source: MetricSource,
    pub thresholds: Vec<MetricThreshold>,
}

/// Where a metric's samples come from. Only the hub knows those that are about the whole rig.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MetricSource {
    /// The workload records them.
    Series,
    /// The users at work in each second.
    Users,
    /// The users that have been made.
    MostUsers,
    /// The iterations that were never started, of one scenario or of all.
    Dropped(Option<String>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MetricThreshold {
    pub limit: MetricLimit,
    /// The time into the run, after which the threshold ends it as soon as it does not hold.
    pub aborts_after: Option<Duration>,
}

/// A condition such as `p(95)<500`.
#[derive(Clone, Debug, PartialEq)]
pub struct MetricLimit {
    expression: String,
    pub aggregation: Aggregation,
    comparison: Comparison,
    pub limit: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Aggregation {
    Count,
    /// A counter's sum for each second, or a rate's share of hits from 0 to 1.
    Rate,
    /// A gauge's latest value.
    Value,
    Mean,
    Least,
    Median,
    Greatest,
    Percentile(f64),
}

impl Metric {
    pub fn series(&self) -> String {
        names::of_script(&self.name)
    }

    /// The unit of one of the metric's figures.
    pub fn unit_of(&self, aggregation: Aggregation) -> Unit {
        match (aggregation, self.kind) {
            (Aggregation::Rate, ValueKind::Counter) => Unit::PerSecond,
            (Aggregation::Count, ValueKind::Distribution) | (_, ValueKind::Rate) => Unit::Number,
            _ => self.unit,
        }
    }

    /// Refuses a limit that this kind of metric has no figure for.
    pub fn vet(&self, limit: &MetricLimit) -> Result<(), Invalid> {
        use Aggregation::{Count, Rate, Value};
        let (fits, advice) = match (self.kind, limit.aggregation) {
            (ValueKind::Counter, own) => (matches!(own, Count | Rate), "use count or rate"),
            (ValueKind::Rate, own) => (own == Rate, "use rate"),
            (ValueKind::Gauge, own) => (own == Value, "use value"),
            (_, own) => (
                !matches!(own, Count | Rate | Value),
                "use avg, min, med, max or p(N)",
            ),
        };
        let problem = format!("{} has no figure for `{limit}`", self.name);
        fits.then_some(()).ok_or(Invalid::new(problem, advice))
    }
}

impl MetricLimit {
    /// A rate without samples has no value, and breaks no limit.
    pub fn holds(&self, value: Option<f64>) -> bool {
        value.is_none_or(|value| self.comparison.of_numbers(value, self.limit))
    }

    pub fn is_ceiling(&self) -> bool {
        matches!(self.comparison, Comparison::Below | Comparison::AtMost)
    }
}

impl Aggregation {
    const NAMED: [(&str, Self); 7] = [
        ("count", Self::Count),
        ("rate", Self::Rate),
        ("value", Self::Value),
        ("avg", Self::Mean),
        ("min", Self::Least),
        ("med", Self::Median),
        ("max", Self::Greatest),
    ];

    /// The percentile that this is of a trend.
    pub fn percent(self) -> Option<f64> {
        match self {
            Self::Least => Some(0.0),
            Self::Median => Some(50.0),
            Self::Greatest => Some(100.0),
            Self::Percentile(percent) => Some(percent),
            _ => None,
        }
    }

    /// The figure of a value that was measured for `time`. Without samples it is 0, but for a rate.
    pub fn of(self, kind: ValueKind, value: Option<&Value>, time: Duration) -> Option<f64> {
        let figure = match (self, value) {
            (_, Some(&Value::Rate { hits, all })) if all > 0 => Some(hits as f64 / all as f64),
            _ if kind == ValueKind::Rate => return None,
            (Self::Rate, Some(sum)) if !time.is_zero() => Some(sum.count() / time.as_secs_f64()),
            (Self::Count, Some(value)) => Some(value.count()),
            (Self::Least, Some(Value::Gauge(gauge))) => Some(gauge.min),
            (Self::Greatest, Some(Value::Gauge(gauge))) => Some(gauge.max),
            (_, Some(Value::Gauge(gauge))) => Some(gauge.latest),
            (Self::Mean, Some(Value::Distribution(all))) => all.mean(),
            (_, Some(Value::Distribution(all))) => self.percent().and_then(|at| all.percentile(at)),
            _ => None,
        };
        Some(figure.unwrap_or(0.0))
    }
}

impl FromStr for Aggregation {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let percent = || text.strip_prefix("p(")?.strip_suffix(')')?.parse().ok();
        match (Self::NAMED.iter().find(|one| one.0 == text), percent()) {
            (Some(named), _) => Ok(named.1),
            (_, Some(percent @ 0.0..=100.0)) => Ok(Self::Percentile(percent)),
            _ => Err(Invalid::new(
                format!("`{text}` is not a figure of a metric"),
                "use count, rate, value, avg, min, med, max, or p(0) to p(100)",
            )),
        }
    }
}

impl std::fmt::Display for Aggregation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match Self::NAMED.iter().find(|one| one.1 == *self) {
            Some(named) => f.write_str(named.0),
            None => write!(f, "p({})", self.percent().unwrap_or_default()),
        }
    }
}

impl FromStr for MetricLimit {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let mut signs = [("===", Comparison::Equal)]
            .into_iter()
            .chain(Comparison::SIGNS);
        let found = signs.find_map(|(sign, comparison)| {
            let (figure, limit) = text.split_once(sign)?;
            let limit = limit
                .trim()
                .parse()
                .ok()
                .filter(|one: &f64| one.is_finite());
            Some((figure, comparison, limit?))
        });
        let (figure, comparison, limit) = found.ok_or_else(|| {
            let problem = format!("the threshold `{text}` does not compare a figure with a number");
            Invalid::new(problem, "write it like \"p(95)<500\" or \"rate<0.01\"")
        })?;
        Ok(Self {
            expression: text.to_owned(),
            aggregation: figure.trim().parse()?,
            comparison,
            limit,
        })
    }
}

written_as_text!(Aggregation, "a figure in quotes, such as \"p(95)\"");
written_as_text!(
    MetricLimit.expression,
    "a threshold in quotes, such as \"p(95)<500\""
);

#[cfg(test)]
mod tests {
    use super::*;

    fn holds(text: &str, kind: ValueKind, value: Option<Value>) -> bool {
        let limit: MetricLimit = text.parse().unwrap();
        let time = Duration::from_secs(4);
        limit.holds(limit.aggregation.of(kind, value.as_ref(), time))
    }

    #[test]
    fn a_limit_is_held_against_its_figure() {
        let rate = || Some(Value::Rate { hits: 1, all: 100 });
        assert!(!holds("rate<0.01", ValueKind::Rate, rate()));
        assert!(holds(" rate <= 0.01 ", ValueKind::Rate, rate()));
        assert!(holds(
            "rate===2.5",
            ValueKind::Counter,
            Some(Value::Counter(10.0))
        ));
        let trend = || Some(Value::Distribution([-4.0, 2.0].into_iter().collect()));
        assert!(holds("med==-1", ValueKind::Distribution, trend()));
        assert!(!holds("p(99.9)<1.99", ValueKind::Distribution, trend()));
    }

    #[test]
    fn without_samples_every_figure_is_zero_but_a_rate_breaks_no_limit() {
        assert!(holds("p(95)<5", ValueKind::Distribution, None));
        assert!(!holds("avg>1", ValueKind::Distribution, None));
        assert!(!holds("count>0", ValueKind::Counter, None));
        assert!(holds("rate>0.9", ValueKind::Rate, None));
    }

    #[test]
    fn a_limit_that_means_nothing_is_refused() {
        for text in ["p95<5", "p(101)<5", "avg<5ms", "avg", "rate<nan", "<5"] {
            assert!(text.parse::<MetricLimit>().is_err(), "{text}");
        }
    }
}
