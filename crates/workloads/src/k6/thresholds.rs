//! The metrics of a script, with its thresholds on them and on their tagged parts.

use serde_json::{Map, Value};
use testrig_k6::{Declared, Submetric};
use testrig_metrics::names;
use testrig_plan::{Invalid, Metric, MetricLimit, MetricSource, MetricThreshold, Unit, suggest};

use super::keys::{Fault, Keys};

/// k6 shows this part of a metric in every summary.
const EXPECTED: &str = "http_req_duration{expected_response:true}";
const MOST_PARTS: usize = 1_000;

type TagPairs = Vec<(String, String)>;

/// The metric and the tags in a name such as `http_req_duration{status:200, name:"login"}`.
fn split(name: &str) -> Result<(&str, TagPairs), Invalid> {
    let Some((metric, tags)) = name.split_once('{') else {
        return Ok((name, Vec::new()));
    };
    let bare = |text: &str| text.trim().trim_matches(['"', '\'']).to_owned();
    let pair = |text: &str| {
        text.split_once(':')
            .map(|(tag, value)| (bare(tag), bare(value)))
    };
    let tags = tags.strip_suffix('}').and_then(|all| {
        all.split(',')
            .filter(|one| !one.is_empty())
            .map(pair)
            .collect::<Option<Vec<_>>>()
    });
    let fault = || {
        Invalid::new(
            format!("the tags in `{name}` cannot be read"),
            "write them like {status:200,method:GET}",
        )
    };
    Ok((
        metric,
        tags.filter(|tags| !tags.is_empty()).ok_or_else(fault)?,
    ))
}

/// What a worker must record beside the whole metrics.
/// Beside streams, `failed` keeps its limit. So it must leave out what a threshold on all of `http_req_failed` judges.
pub fn submetrics(metrics: &[Metric], has_streams: bool) -> Vec<Submetric> {
    let submetric = |one: &Metric| {
        let is_apart = has_streams && one.name == "http_req_failed";
        let (metric, tags) = split(&one.name)
            .ok()
            .filter(|parts| is_apart || !parts.1.is_empty())?;
        Some(Submetric {
            metric: metric.to_owned(),
            tags,
            series: one.series(),
            has_threshold: !one.thresholds.is_empty(),
        })
    };
    metrics.iter().filter_map(submetric).collect()
}

fn whole(declared: &Declared) -> Metric {
    Metric {
        name: declared.name.clone(),
        kind: declared.kind,
        unit: match &*declared.name {
            "data_sent" | "data_received" => Unit::Bytes,
            _ if declared.is_time => Unit::Ms,
            _ => Unit::Number,
        },
        source: match &*declared.name {
            "vus" => MetricSource::Users,
            "vus_max" => MetricSource::MostUsers,
            "dropped_iterations" => MetricSource::Dropped(None),
            _ => MetricSource::Series,
        },
        thresholds: Vec::new(),
    }
}

/// The metric with a name, which may have tags.
fn named(name: &str, wholes: &[Metric]) -> Result<Metric, Invalid> {
    let (metric, tags) = split(name)?;
    let whole = wholes
        .iter()
        .find(|one| one.name == metric)
        .ok_or_else(|| {
            let known = Vec::from_iter(wholes.iter().map(|one| &*one.name));
            Invalid::new(
                format!("a threshold is about `{metric}`, which is no metric"),
                suggest(metric, &known),
            )
        })?;
    let source = match (&whole.source, &tags[..]) {
        (source, []) | (source @ MetricSource::Series, _) => source.clone(),
        (MetricSource::Dropped(_), [(tag, scenario)]) if tag == names::SCENARIO => {
            MetricSource::Dropped(Some(scenario.clone()))
        }
        _ => {
            return Err(Invalid::new(
                format!("`{metric}` does not have these tags"),
                "leave them out",
            ));
        }
    };
    let name = match name.split_once('{') {
        Some((metric, tags)) => format!("{metric}{{{}}}", tags[..tags.len() - 1].trim()),
        None => name.to_owned(),
    };
    Ok(Metric {
        name,
        source,
        thresholds: Vec::new(),
        ..whole.clone()
    })
}

fn threshold(written: Value, metric: &Metric) -> Result<MetricThreshold, Fault> {
    let mut keys = match written {
        Value::String(_) => Keys(Map::from_iter([("threshold".to_owned(), written)])),
        _ => Keys::new(
            written,
            ["threshold", "abortOnFail", "delayAbortEval"].into_iter(),
            "thresholds",
        )?,
    };
    let text: String = keys
        .take("threshold", "a condition in quotes")?
        .unwrap_or_default();
    let limit = text
        .parse::<MetricLimit>()
        .and_then(|limit| metric.vet(&limit).map(|()| limit));
    let delay = keys.time("delayAbortEval")?.unwrap_or_default();
    let aborts_after = keys.flag("abortOnFail")?.then_some(delay);
    if let Some(key) = keys.0.keys().next() {
        return Err(Fault::new(
            key,
            format!("`{key}` is no key of a threshold"),
            "use threshold, abortOnFail and delayAbortEval",
        ));
    }
    Ok(MetricThreshold {
        limit: limit.map_err(|why| Fault(vec![text], why))?,
        aborts_after,
    })
}

/// The metrics in the order of their names, each before its parts.
pub fn take_metrics(keys: &mut Keys, declared: &[Declared]) -> Result<Vec<Metric>, Fault> {
    let wholes = Vec::from_iter(declared.iter().map(whole));
    let mut written: Map<String, Value> = keys
        .take("thresholds", "an object, with a list for each metric")?
        .unwrap_or_default();
    if written.len() > MOST_PARTS {
        return Err(Fault::new(
            "thresholds",
            format!("over {MOST_PARTS} metrics have thresholds"),
            "use fewer",
        ));
    }
    written.entry(EXPECTED).or_insert(Value::Null);
    let mut all = wholes.clone();
    for (name, list) in written {
        let words = || {
            vec![
                name.clone(),
                name.split('{').next().unwrap_or_default().to_owned(),
            ]
        };
        let metric = named(&name, &wholes).map_err(|why| Fault(words(), why))?;
        let list = match list {
            Value::Array(list) => list,
            Value::Null => Vec::new(),
            _ => {
                return Err(Fault(
                    words(),
                    Invalid::new(
                        format!("the thresholds of `{name}` are not a list"),
                        "write them like [\"p(95)<500\"]",
                    ),
                ));
            }
        };
        let list = list.into_iter().map(|one| threshold(one, &metric));
        let thresholds = Result::<Vec<_>, _>::from_iter(list)
            .map_err(|Fault(own, why)| Fault([own, words()].concat(), why))?;
        match all.iter_mut().find(|one| one.name == metric.name) {
            Some(known) => known.thresholds.extend(thresholds),
            None => all.push(Metric {
                thresholds,
                ..metric
            }),
        }
    }
    all.sort_by_cached_key(|one| one.name.replace('{', " "));
    Ok(all)
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use testrig_metrics::ValueKind;

    use super::*;

    fn read(thresholds: Value) -> Result<Vec<Metric>, String> {
        let declared = [
            ("http_req_duration", ValueKind::Distribution),
            ("checks", ValueKind::Rate),
            ("vus", ValueKind::Gauge),
        ];
        let declared = declared.map(|(name, kind)| Declared {
            name: name.to_owned(),
            kind,
            is_time: kind == ValueKind::Distribution,
        });
        let mut keys = Keys(Map::from_iter([("thresholds".to_owned(), thresholds)]));
        take_metrics(&mut keys, &declared).map_err(|fault| fault.1.problem)
    }

    #[test]
    fn a_threshold_with_tags_makes_a_part_of_its_metric() {
        let limit = json!({ "threshold": "rate>0.9", "abortOnFail": true, "delayAbortEval": "5s" });
        let metrics = read(json!({ "checks{ group:::a::b , kind: \"x\" }": [limit] })).unwrap();
        assert_eq!(metrics[1].thresholds[0].aborts_after.unwrap().as_secs(), 5);
        let [own, expected] = &submetrics(&metrics, false)[..] else {
            panic!("{metrics:?}");
        };
        let tags = [("group", "::a::b"), ("kind", "x")]
            .map(|(tag, value)| (tag.to_owned(), value.to_owned()));
        assert_eq!((&own.tags[..], own.has_threshold), (&tags[..], true));
        assert_eq!(
            (&*expected.series, expected.has_threshold),
            (EXPECTED, false)
        );
    }

    #[test]
    fn a_threshold_that_could_never_be_judged_is_refused() {
        for thresholds in [
            json!({ "check": ["rate>0.9"] }),
            json!({ "checks": ["count<1"] }),
            json!({ "checks": "rate<1" }),
            json!({ "checks{a}": ["rate<1"] }),
            json!({ "checks{a:b": ["rate<1"] }),
            json!({ "vus{a:b}": ["value<1"] }),
            json!({ "checks": [{ "threshold": "rate<1", "abortOnFial": true }] }),
        ] {
            assert!(read(thresholds.clone()).is_err(), "{thresholds}");
        }
    }
}
