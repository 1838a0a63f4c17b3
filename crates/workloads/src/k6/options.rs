//! A script's options, under its `K6_` variables and its flags.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde_json::{Map, Value, json};
use testrig_plan::{Aggregation, ScriptRequest, suggest};

use super::environment::Env;
use super::keys::{Fault, Keys};

/// The options that say how much load there is. One of them in a layer replaces all in those below.
const EXTENTS: [&str; 4] = ["duration", "iterations", "stages", "scenarios"];
/// These options have a `K6_` variable, whose text is read as JSON if it can be.
const SIMPLE: [&str; 19] = [
    "vus",
    "duration",
    "iterations",
    "batch",
    "batchPerHost",
    "discardResponseBodies",
    "httpDebug",
    "insecureSkipTLSVerify",
    "maxRedirects",
    "minIterationDuration",
    "noConnectionReuse",
    "noCookiesReset",
    "noSetup",
    "noTeardown",
    "noVUConnectionReuse",
    "rps",
    "setupTimeout",
    "teardownTimeout",
    "throw",
];
const OTHERS: [&str; 18] = [
    "stages",
    "scenarios",
    "thresholds",
    "tags",
    "systemTags",
    "summaryTrendStats",
    "summaryTimeUnit",
    "userAgent",
    "blacklistIPs",
    "blockHostnames",
    "dns",
    "hosts",
    "localIPs",
    "tlsAuth",
    "tlsCipherSuites",
    "tlsVersion",
    "cloud",
    "ext",
];
/// These options would change what a run means.
const REFUSED: [(&str, &str); 3] = [
    (
        "paused",
        "a run starts when its agents are ready; leave it out",
    ),
    (
        "executionSegment",
        "testrig divides the load among its agents by itself; leave it out",
    ),
    (
        "executionSegmentSequence",
        "testrig divides the load among its agents by itself; leave it out",
    ),
];
/// These options are about k6's own process, and have nothing to act on here.
const WITHOUT_EFFECT: [&str; 5] = [
    "consoleOutput",
    "linger",
    "metricSamplesBufferSize",
    "noColor",
    "noUsageReport",
];

/// `K6_NO_VU_CONNECTION_REUSE` for `noVUConnectionReuse`, but for its underscores.
fn is_variable_of(variable: &str, option: &str) -> bool {
    variable
        .strip_prefix("K6_")
        .is_some_and(|rest| rest.replace('_', "").eq_ignore_ascii_case(option))
}

fn stages_of(text: &str) -> Value {
    let stage = |text: &str| {
        let (duration, target) = text.trim().split_once(':').unzip();
        json!({ "duration": duration.unwrap_or(text), "target": target })
    };
    text.split(',').map(stage).collect()
}

fn layer_of_variables(env: &Env, warnings: &mut Vec<String>) -> Map<String, Value> {
    let mut layer = Map::new();
    for (name, text) in env
        .iter()
        .filter(|one| one.0.starts_with("K6_") && !one.1.is_empty())
    {
        let among = |options: &[&'static str]| {
            options
                .iter()
                .copied()
                .find(|one| is_variable_of(name, one))
        };
        let list = || text.split(',').map(str::trim).collect();
        let entry = match () {
            () if let Some(key) = among(&SIMPLE) => {
                (key, serde_json::from_str(text).unwrap_or(json!(text)))
            }
            () if let Some(key) = among(&["userAgent", "summaryTimeUnit"]) => (key, json!(text)),
            () if let Some(key) = among(&[
                "summaryTrendStats",
                "systemTags",
                "blacklistIPs",
                "blockHostnames",
            ]) =>
            {
                (key, list())
            }
            () if name == "K6_STAGES" => ("stages", stages_of(text)),
            () if among(&WITHOUT_EFFECT).is_some() => continue,
            () => {
                warnings.push(format!("testrig does not read the variable {name}"));
                continue;
            }
        };
        layer.insert(entry.0.to_owned(), entry.1);
    }
    layer
}

fn layer_of_flags(request: &ScriptRequest) -> Map<String, Value> {
    let millis = |time: Duration| time.as_secs_f64() * 1e3;
    let stage =
        |&(time, users): &(Duration, u32)| json!({ "duration": millis(time), "target": users });
    let stages = Vec::from_iter(request.stages.iter().map(stage));
    let flags = [
        ("vus", json!(request.users)),
        ("duration", json!(request.duration.map(millis))),
        ("iterations", json!(request.iterations)),
        ("stages", json!((!stages.is_empty()).then_some(stages))),
        (
            "noVUConnectionReuse",
            json!(request.new_connections.then_some(true)),
        ),
    ];
    let given = flags.into_iter().filter(|one| !one.1.is_null());
    given.map(|(key, value)| (key.to_owned(), value)).collect()
}

/// Lays the variables of `process` and the flags over a script's own options. Returns them without
/// those that have no effect, which get a note or a warning.
pub fn consolidate(
    own: Value,
    (request, process): (&ScriptRequest, &Env),
    [notes, warnings]: [&mut Vec<String>; 2],
) -> Result<Keys, Fault> {
    let known = (SIMPLE.into_iter().chain(OTHERS))
        .chain(REFUSED.map(|one| one.0))
        .chain(WITHOUT_EFFECT);
    let Keys(mut all) = Keys::new(own, known, "options")?;
    for layer in [layer_of_variables(process, notes), layer_of_flags(request)] {
        if EXTENTS.iter().any(|&key| layer.contains_key(key)) {
            all.retain(|key, _| !EXTENTS.contains(&&**key));
        }
        all.extend(layer);
    }
    if !request.tags.is_empty()
        && let Value::Object(tags) = all.entry("tags").or_insert(json!({}))
    {
        tags.extend(
            request
                .tags
                .iter()
                .map(|(name, value)| (name.clone(), json!(value))),
        );
    }
    for (key, advice) in REFUSED {
        if all.remove(key).is_some_and(|value| value != false) {
            return Err(Fault::new(
                key,
                format!("the option `{key}` is not supported"),
                advice,
            ));
        }
    }
    let used = Vec::from_iter(SIMPLE.into_iter().chain(OTHERS));
    all.retain(|key, _| {
        match &**key {
            "cloud" | "ext" => notes.push(format!(
                "the option `{key}` is for k6's cloud, and has no effect here"
            )),
            _ if WITHOUT_EFFECT.contains(&&**key) => {
                notes.push(format!("the option `{key}` has no effect here"))
            }
            _ if used.contains(&&**key) => return true,
            _ => {
                let advice = Some(suggest(key, &used)).filter(|advice| advice.ends_with('?'));
                let advice = advice
                    .map(|advice| format!("; {advice}"))
                    .unwrap_or_default();
                warnings.push(format!(
                    "k6 has no option `{key}`, so that has no effect{advice}"
                ));
            }
        }
        false
    });
    Ok(Keys(all))
}

/// The options that are about neither the load, nor its thresholds, nor HTTP.
#[derive(Debug)]
pub struct General {
    pub tags: BTreeMap<String, String>,
    pub system_tags: Option<BTreeSet<String>>,
    pub least_iteration: Duration,
    /// How long the setup and the teardown may take, unless they are not to run.
    pub once: [Option<Duration>; 2],
    pub trend_figures: Vec<Aggregation>,
    pub time_unit: String,
}

impl General {
    pub fn take(keys: &mut Keys) -> Result<Self, Fault> {
        let mut once = |skip: &str, timeout: &str| {
            let timeout = keys.time(timeout)?.unwrap_or(Duration::from_secs(60));
            Ok((!keys.flag(skip)?).then_some(timeout))
        };
        let once = [
            once("noSetup", "setupTimeout")?,
            once("noTeardown", "teardownTimeout")?,
        ];
        let figures = keys.take(
            "summaryTrendStats",
            "a list such as [\"avg\", \"p(95)\", \"count\"]",
        )?;
        let usual = || {
            ["avg", "min", "med", "max", "p(90)", "p(95)"]
                .iter()
                .flat_map(|one| one.parse())
                .collect()
        };
        Ok(Self {
            tags: keys.texts("tags")?,
            system_tags: keys.take("systemTags", "a list of names")?,
            least_iteration: keys.time("minIterationDuration")?.unwrap_or_default(),
            once,
            trend_figures: figures.unwrap_or_else(usual),
            time_unit: keys
                .take("summaryTimeUnit", "\"s\", \"ms\" or \"us\"")?
                .unwrap_or_default(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn laid(
        own: Value,
        variables: &[(&str, &str)],
        request: &ScriptRequest,
    ) -> (Value, Vec<String>) {
        let env = Env::from_iter(
            variables
                .iter()
                .map(|&(name, value)| (name.to_owned(), value.to_owned())),
        );
        let (mut notes, mut warnings) = (Vec::new(), Vec::new());
        let keys = consolidate(own, (request, &env), [&mut notes, &mut warnings]).unwrap();
        (keys.0.into(), [notes, warnings].concat())
    }

    #[test]
    fn flags_beat_variables_and_one_extent_replaces_all_below_it() {
        let own = json!({ "VUs": 3, "scenarios": {}, "throw": null });
        let variables = [
            ("K6_VUS", "5"),
            ("K6_STAGES", "1s:2, 3s:0"),
            ("K6_NO_VU_CONNECTION_REUSE", "true"),
        ];
        let stages =
            json!([{ "duration": "1s", "target": "2" }, { "duration": "3s", "target": "0" }]);
        assert_eq!(
            laid(own.clone(), &variables, &ScriptRequest::default()).0,
            json!({ "vus": 5, "stages": stages, "noVUConnectionReuse": true })
        );
        let request = ScriptRequest {
            iterations: Some(9),
            ..ScriptRequest::default()
        };
        assert_eq!(
            laid(own, &variables[..2], &request).0,
            json!({ "vus": 5, "iterations": 9 })
        );
    }

    #[test]
    fn nothing_is_left_out_without_a_word() {
        let own = json!({ "cloud": {}, "tresholds": {}, "linger": true });
        let (kept, said) = laid(own, &[("K6_OUT", "json")], &ScriptRequest::default());
        assert_eq!((kept, said.len()), (json!({}), 4));
        assert!(said[3].ends_with("did you mean `thresholds`?"), "{said:?}");
    }
}
