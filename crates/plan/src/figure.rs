//! What a threshold looks at: a statistic of a series, such as `first_byte p95`.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use testrig_metrics::{Metrics, Selection, Statistic, Value, ValueKind, names};

use crate::{Invalid, StatusCheck, parse_duration, suggest};

#[derive(Clone, Debug, PartialEq)]
pub struct Figure {
    pub series: &'static str,
    pub statistic: Statistic,
    /// A tag, and the values of it that count. An `x` in a status stands for any digit.
    filter: Option<(&'static str, Vec<String>)>,
    /// The figure was written without a statistic or without a series, as `failed` or `p95` is.
    is_short: bool,
}

/// What a figure is measured in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    Ms,
    Percent,
    PerSecond,
    Count,
    /// The metrics of a script also have bytes, and numbers without a unit.
    Bytes,
    Number,
}

impl Figure {
    /// `name` is all before the comparison, in lower case. Returns the figure with its limit.
    pub(crate) fn read(name: &str, limit: &str, is_ceiling: bool) -> Result<(Self, f64), Invalid> {
        let filtered = name
            .split_once('{')
            .and_then(|(a, b)| Some((a, b.split_once('}')?)));
        let (series, filter, statistic) = match (filtered, name.split_once(' ')) {
            (Some((series, (filter, rest))), _) => (series.trim(), Some(filter), rest.trim()),
            (None, Some((series, rest))) => (series, None, rest),
            (None, None) => (name, None, ""),
        };
        let is_short = filter.is_none() && statistic.is_empty();
        let known = names::ALL.into_iter().find(|one| one.0 == series);
        let ((series, kind), statistic) = match known {
            Some(known) => (known, statistic),
            None if is_short && series == "rate" => {
                ((names::REQUESTS_IN_TIME, ValueKind::Counter), series)
            }
            None if is_short => ((names::LATENCY, ValueKind::Trend), series),
            None => {
                let advice = suggest(series, &names::ALL.map(|one| one.0));
                let problem = format!("`{series}` is not a series of a load");
                return Err(Invalid::new(problem, advice));
            }
        };
        let statistic = match statistic {
            "" if kind == ValueKind::Trend => {
                let problem = format!("`{series}` is a series of times, and needs a figure");
                let advice = format!("write it like \"{series} p95 < 300ms\"");
                return Err(Invalid::new(problem, advice));
            }
            "" if kind == ValueKind::Rate && limit.ends_with('%') => Statistic::Share,
            "" => Statistic::Count,
            word => statistic_named(word)?,
        };
        if !statistic.fits(kind) {
            let advice = format!("write it like \"{series} < 10\" or \"{series} rate < 10\"");
            let problem = format!("`{series}` is not a series of times");
            return Err(Invalid::new(problem, advice));
        }
        let results = &names::RESULTS[..if is_ceiling { 2 } else { 1 }];
        let results = || results.iter().map(|&one| one.into()).collect();
        let filter = match filter {
            Some(filter) => Some(read_filter(series, filter)?),
            None => (series == names::ITERATIONS).then(|| (names::RESULT, results())),
        };
        let figure = Self {
            series,
            statistic,
            filter,
            is_short,
        };
        Ok((figure, read_limit(name, limit, (statistic, kind))?))
    }

    pub fn unit(&self) -> Unit {
        match self.statistic {
            Statistic::Percentile(_) | Statistic::Mean => Unit::Ms,
            Statistic::Share => Unit::Percent,
            Statistic::PerSecond => Unit::PerSecond,
            Statistic::Count => Unit::Count,
        }
    }

    pub fn is_on_failures(&self) -> bool {
        [names::FAILED, names::TRANSACTION_FAILED].contains(&self.series)
    }

    /// Whether the figure counts mishaps, of which there are none if nothing was tried.
    pub fn is_on_mishaps(&self) -> bool {
        use names::{DROPPED, EXCEPTIONS, FAILED, FAILED_CHECKS};
        [FAILED, DROPPED, EXCEPTIONS, FAILED_CHECKS].contains(&self.series)
    }

    pub fn is_of_streams(&self) -> bool {
        names::OF_STREAMS.contains(&self.series)
    }

    pub fn is_on_drops(&self) -> bool {
        self.series == names::DROPPED
    }

    pub(crate) fn is_of_transactions(&self) -> bool {
        [names::TRANSACTION_TIME, names::TRANSACTION_FAILED].contains(&self.series)
    }

    /// What a short figure means on a transaction, if that is something else.
    pub(crate) fn for_a_transaction(&self) -> Option<Self> {
        let series = match self.series {
            names::LATENCY if self.is_short => names::TRANSACTION_TIME,
            names::FAILED if self.is_short => names::TRANSACTION_FAILED,
            _ => return None,
        };
        Some(Self {
            series,
            ..self.clone()
        })
    }

    /// The sum of the figure's series among these. A series whose tag was given up may be one that is asked for.
    pub fn value_in<'a>(&self, series: &Selection<'a>) -> Option<Cow<'a, Value>> {
        let Some((tag, wanted)) = &self.filter else {
            return series.value(self.series);
        };
        let fits = |value: &str, pattern: &String| {
            let mut pairs = value.chars().zip(pattern.chars());
            value.len() == pattern.len() && pairs.all(|(a, b)| a == b || b == 'x')
        };
        let is_wanted =
            |value: &str| value == Metrics::OTHER || wanted.iter().any(|one| fits(value, one));
        series
            .filter(|tags| tags.get(tag).is_some_and(is_wanted))
            .value(self.series)
    }
}

fn statistic_named(word: &str) -> Result<Statistic, Invalid> {
    let percent = word
        .strip_prefix('p')
        .and_then(|number| number.trim_matches(['(', ')']).parse().ok());
    Ok(match (word, percent) {
        ("min", _) => Statistic::Percentile(0.0),
        ("max", _) => Statistic::Percentile(100.0),
        ("mean" | "avg", _) => Statistic::Mean,
        ("count", _) => Statistic::Count,
        ("rate", _) => Statistic::PerSecond,
        (_, Some(percent @ 0.0..=100.0)) => Statistic::Percentile(percent),
        (_, Some(_)) => {
            let advice = "use one from p0 to p100, as in p99.9";
            let problem = format!("`{word}` is not a percentile");
            return Err(Invalid::new(problem, advice));
        }
        _ => {
            let times = ["p50", "p95", "p99", "min", "mean", "max"];
            let counts = ["failed", "dropped", "rate", "requests", "iterations"];
            let advice = suggest(word, &[&times[..], &counts, &[names::FIRST_BYTE]].concat());
            let problem = format!("`{word}` is not a figure of a load");
            return Err(Invalid::new(problem, advice));
        }
    })
}

/// A filter that could match nothing would always hold, so only known tags and values are taken.
fn read_filter(series: &str, text: &str) -> Result<(&'static str, Vec<String>), Invalid> {
    let (tag, values) = text.split_once('=').unwrap_or_default();
    let values = Vec::from_iter(values.split('|').map(|value| value.trim().to_owned()));
    let is_status = |value: &String| {
        matches!(
            value.as_bytes(),
            [b'1'..=b'9', b'0'..=b'9' | b'x', b'0'..=b'9' | b'x']
        ) || StatusCheck::OF_GRPC
            .into_iter()
            .any(|code| code.to_string() == *value)
    };
    let is_code = |value: &String| {
        value.len() == 4
            && value
                .bytes()
                .all(|byte| byte.is_ascii_digit() || byte == b'x')
    };
    match (series, tag.trim()) {
        (names::RESPONSES, names::STATUS) if values.iter().all(is_status) => {
            Ok((names::STATUS, values))
        }
        (names::CLOSES, names::CODE) if values.iter().all(is_code) => Ok((names::CODE, values)),
        (names::ITERATIONS, names::RESULT)
            if values.iter().all(|one| names::RESULTS.contains(&&**one)) =>
        {
            Ok((names::RESULT, values))
        }
        _ => Err(Invalid::new(
            format!("`{series}` cannot be narrowed by `{text}`"),
            "write it like \"responses{status=429|5xx} == 0\" or \"iterations{result=interrupted} < 10\"",
        )),
    }
}

fn read_limit(
    name: &str,
    limit: &str,
    (statistic, kind): (Statistic, ValueKind),
) -> Result<f64, Invalid> {
    let (text, example) = match statistic {
        Statistic::Percentile(_) | Statistic::Mean => {
            return Ok(parse_duration(limit)?.as_nanos() as f64 / 1e6);
        }
        Statistic::PerSecond => (limit.trim_end_matches("/s"), format!("\"{name} > 500\"")),
        _ if kind == ValueKind::Rate => {
            let example = format!("\"{name} < 1%\" or, for a count, \"{name} == 0\"");
            match statistic {
                Statistic::Share => (limit.trim_end_matches('%'), example),
                _ => (limit, example),
            }
        }
        _ if limit.ends_with('%') => (
            limit,
            format!("\"{name} < 10\", since it is a count and has no share"),
        ),
        _ => (limit, format!("\"{name} >= 1000\"")),
    };
    let fits = |number: &f64| match statistic {
        Statistic::Share => (0.0..=100.0).contains(number),
        Statistic::Count => *number >= 0.0 && number.fract() == 0.0,
        _ => *number >= 0.0 && number.is_finite(),
    };
    text.trim().parse().ok().filter(fits).ok_or_else(|| {
        let problem = format!("`{limit}` is not a limit for `{name}`");
        Invalid::new(problem, format!("write it like {example}"))
    })
}
