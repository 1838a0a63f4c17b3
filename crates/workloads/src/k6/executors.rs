//! The scenarios of a script, each with the schedule that its executor stands for.

use std::num::NonZeroU64;
use std::time::Duration;

use serde_json::{Map, Value, json};
use testrig_k6::ScenarioFacts;
use testrig_plan::{
    Arrivals, Extent, IterationRules, LoadSchedule, Period, Rate, Shape, Spacing, Users, suggest,
};

use super::keys::{Fault, Keys};

const USUAL_GRACE: Duration = Duration::from_secs(30);
const USUAL_MAX_DURATION: Duration = Duration::from_secs(600);
const MOST_SCENARIOS: usize = 200;
const EXECUTORS: [&str; 6] = [
    "shared-iterations",
    "per-vu-iterations",
    "constant-vus",
    "ramping-vus",
    "constant-arrival-rate",
    "ramping-arrival-rate",
];
const KEYS: [&str; 20] = [
    "executor",
    "exec",
    "env",
    "tags",
    "startTime",
    "gracefulStop",
    "gracefulRampDown",
    "options",
    "vus",
    "iterations",
    "duration",
    "maxDuration",
    "startVUs",
    "stages",
    "rate",
    "startRate",
    "timeUnit",
    "preAllocatedVUs",
    "maxVUs",
    "target",
];

/// Replaces `vus`, `duration`, `iterations` and `stages` by the scenario that they stand for.
pub fn expand_shortcuts(Keys(all): &mut Keys, warnings: &mut Vec<String>) -> Result<(), Fault> {
    all.retain(|key, value| key != "stages" || *value != json!([]));
    let has_scenarios = all.get("scenarios").is_some_and(|all| *all != json!({}));
    let [vus, duration, iterations, stages] =
        ["vus", "duration", "iterations", "stages"].map(|key| all.remove(key));
    let clash = |a: &str, b: &str| {
        Err(Fault::new(
            b,
            format!("the options have both `{a}` and `{b}`"),
            "keep one of them",
        ))
    };
    let scenario = match (iterations, duration, stages) {
        (Some(_), _, Some(_)) => return clash("iterations", "stages"),
        (_, Some(_), Some(_)) => return clash("duration", "stages"),
        (Some(_), ..) if has_scenarios => return clash("scenarios", "iterations"),
        (_, Some(_), _) if has_scenarios => return clash("scenarios", "duration"),
        (.., Some(_)) if has_scenarios => return clash("scenarios", "stages"),
        (Some(count), time, _) => {
            json!({ "executor": "shared-iterations", "vus": vus, "iterations": count, "maxDuration": time })
        }
        (_, Some(time), _) => json!({ "executor": "constant-vus", "vus": vus, "duration": time }),
        (.., Some(stages)) => {
            json!({ "executor": "ramping-vus", "startVUs": vus, "stages": stages })
        }
        _ => {
            if let Some(vus) = vus.filter(|vus| has_scenarios || *vus != 1) {
                warnings.push(format!("as in k6, {vus} users have no effect without a duration, iterations or stages beside them"));
            }
            if has_scenarios {
                return Ok(());
            }
            json!({ "executor": "per-vu-iterations" })
        }
    };
    all.insert("scenarios".to_owned(), json!({ "default": scenario }));
    Ok(())
}

pub fn take_scenarios(keys: &mut Keys) -> Result<Vec<(ScenarioFacts, LoadSchedule)>, Fault> {
    let all: Map<String, Value> = keys
        .take("scenarios", "an object, with a scenario for each name")?
        .unwrap_or_default();
    if all.len() > MOST_SCENARIOS {
        return Err(Fault::new(
            "scenarios",
            format!("the script has over {MOST_SCENARIOS} scenarios"),
            "split it",
        ));
    }
    let read = |(name, keys): (String, Value)| {
        scenario(&name, keys).map_err(|Fault(mut words, mut why)| {
            why.problem = format!("in the scenario {name}, {}", why.problem);
            words.push(name);
            Fault(words, why)
        })
    };
    all.into_iter().map(read).collect()
}

fn scenario(name: &str, keys: Value) -> Result<(ScenarioFacts, LoadSchedule), Fault> {
    if name.is_empty()
        || name.len() > 100
        || !name
            .chars()
            .all(|one| one.is_ascii_alphanumeric() || "_-".contains(one))
    {
        return Err(Fault::new(
            name,
            "that name is not allowed",
            "use up to 100 letters, digits, `_` and `-`",
        ));
    }
    let keys = &mut Keys::new(keys, KEYS.into_iter(), name)?;
    if keys
        .0
        .remove("options")
        .is_some_and(|options| options != json!({}))
    {
        return Err(Fault::new(
            "browser",
            "a browser is asked for, which is not supported",
            "test its requests with k6/http",
        ));
    }
    let facts = ScenarioFacts {
        name: name.to_owned(),
        executor: keys
            .take("executor", "its name in quotes")?
            .unwrap_or_default(),
        exec: keys
            .take("exec", "a function's name in quotes")?
            .unwrap_or("default".to_owned()),
        env: keys.texts("env")?,
        tags: keys.texts("tags")?,
    };
    let schedule = schedule(&facts.executor, keys)?;
    match keys.0.keys().next() {
        Some(key) => Err(Fault::new(
            key,
            format!("`{key}` is no key of the executor {}", facts.executor),
            "leave it out, or check its spelling",
        )),
        None => Ok((facts, schedule)),
    }
}

fn needed<T>(value: Option<T>, key: &str) -> Result<T, Fault> {
    value.ok_or_else(|| {
        Fault::new(
            key,
            format!("`{key}` is missing or 0"),
            "give it a value above 0",
        )
    })
}

fn about<T>(key: &str, checked: Result<T, testrig_plan::Invalid>) -> Result<T, Fault> {
    checked.map_err(|why| Fault(vec![key.to_owned()], why))
}

fn users(keys: &mut Keys, key: &str, usual: Option<u32>) -> Result<u32, Fault> {
    let count = needed(keys.number(key)?.or(usual), key)?;
    about(key, Users::try_from(i64::from(count))).map(Users::get)
}

fn period(time: Option<Duration>, key: &str) -> Result<Extent, Fault> {
    about(key, Period::try_from(needed(time, key)?)).map(Extent::Duration)
}

/// `scale` turns a stage's target into a level.
fn stages(keys: &mut Keys, start: u32, scale: f64) -> Result<(Shape, Extent), Fault> {
    let all: Vec<Value> = needed(
        keys.take(
            "stages",
            "a list such as [{ duration: \"30s\", target: 20 }]",
        )?,
        "stages",
    )?;
    let (mut shape, mut length) = (Shape::flat(f64::from(start) * scale), Duration::ZERO);
    for stage in all {
        let mut stage = Keys::new(stage, KEYS.into_iter(), "stages")?;
        let (Some(time), Some(target)) = (stage.time("duration")?, stage.number("target")?) else {
            return Err(Fault::new(
                "stages",
                "a stage lacks its duration or its target",
                "give each stage both",
            ));
        };
        shape.ramp(f64::from(target) * scale, time);
        length = length.saturating_add(time);
    }
    match shape.area(0.0, shape.end()) > 0.0 {
        true => Ok((shape, period(Some(length), "stages")?)),
        false => Err(Fault::new(
            "stages",
            "these stages make no load",
            "give one a target and a duration above 0",
        )),
    }
}

fn schedule(executor: &str, keys: &mut Keys) -> Result<LoadSchedule, Fault> {
    let graceful_stop = keys.time("gracefulStop")?.unwrap_or(USUAL_GRACE);
    let mut rules = IterationRules {
        graceful_stop,
        graceful_ramp_down: graceful_stop,
        ..IterationRules::default()
    };
    let mut arrivals = None;
    let (shape, extent) = match executor {
        "shared-iterations" | "per-vu-iterations" => {
            let users = users(keys, "vus", Some(1))?;
            let count = needed(
                NonZeroU64::new(keys.number("iterations")?.unwrap_or(1).into()),
                "iterations",
            )?;
            rules.max_duration = period(
                keys.time("maxDuration")?.or(Some(USUAL_MAX_DURATION)),
                "maxDuration",
            )?
            .duration();
            rules.per_user = (executor == "per-vu-iterations").then_some(count);
            let all = rules
                .per_user
                .map_or(count.get(), |each| each.get() * u64::from(users));
            if all < users.into() {
                return Err(Fault::new(
                    "iterations",
                    format!("{users} users cannot share {all} iterations"),
                    "ask for at least one for each",
                ));
            }
            (
                Shape::flat(users.into()),
                Extent::Iterations(needed(NonZeroU64::new(all), "iterations")?),
            )
        }
        "constant-vus" => (
            Shape::flat(users(keys, "vus", Some(1))?.into()),
            period(keys.time("duration")?, "duration")?,
        ),
        "ramping-vus" => {
            rules.graceful_ramp_down = keys.time("gracefulRampDown")?.unwrap_or(USUAL_GRACE);
            let start = keys.number("startVUs")?.unwrap_or(1);
            let (shape, extent) = stages(keys, start, 1.0)?;
            about("stages", Users::try_from(shape.peak() as i64))?;
            (shape, extent)
        }
        "constant-arrival-rate" | "ramping-arrival-rate" => {
            let unit = period(
                keys.time("timeUnit")?.or(Some(Duration::from_secs(1))),
                "timeUnit",
            )?;
            let scale = 1.0 / unit.duration().unwrap_or_default().as_secs_f64();
            rules.prepared_users = needed(keys.number("preAllocatedVUs")?, "preAllocatedVUs")?;
            let most_users = users(keys, "maxVUs", Some(rules.prepared_users))?;
            if most_users < rules.prepared_users {
                return Err(Fault::new(
                    "maxVUs",
                    "maxVUs is less than preAllocatedVUs",
                    "raise it, or leave it out",
                ));
            }
            arrivals = Some(Arrivals {
                spacing: Spacing::Fixed,
                most_users,
            });
            let (shape, extent) = if executor == "constant-arrival-rate" {
                let rate = needed(keys.number("rate")?.filter(|&rate| rate > 0), "rate")?;
                (
                    Shape::flat(f64::from(rate) * scale),
                    period(keys.time("duration")?, "duration")?,
                )
            } else {
                let start = keys.number("startRate")?.unwrap_or(0);
                stages(keys, start, scale)?
            };
            about("rate", Rate::try_from(shape.peak().max(Rate::LEAST)))?;
            (shape, extent)
        }
        "externally-controlled" => {
            let advice =
                "use constant-vus, and change the users with + and - or `testrig runs scale`";
            return Err(Fault::new(
                executor,
                format!("the executor {executor} is not supported"),
                advice,
            ));
        }
        _ => {
            return Err(Fault(
                vec![executor.to_owned(), "executor".to_owned()],
                testrig_plan::Invalid::new(
                    format!("`{executor}` is not an executor"),
                    suggest(executor, &EXECUTORS),
                ),
            ));
        }
    };
    if arrivals.is_none() {
        rules.prepared_users = shape.peak() as u32;
    }
    Ok(LoadSchedule {
        shape,
        arrivals,
        extent,
        start_after: keys.time("startTime")?.unwrap_or_default(),
        is_shared: false,
        rules: Some(rules),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(options: Value) -> Result<LoadSchedule, String> {
        let mut keys = Keys::new(options, [].into_iter(), "options").unwrap();
        let all =
            expand_shortcuts(&mut keys, &mut Vec::new()).and_then(|()| take_scenarios(&mut keys));
        all.map(|mut all| all.remove(0).1)
            .map_err(|fault| fault.1.problem)
    }

    fn of(scenario: Value) -> Result<LoadSchedule, String> {
        read(json!({ "scenarios": { "one": scenario } }))
    }

    #[test]
    fn each_shortcut_stands_for_its_executor() {
        let alone = read(json!({ "vus": 3 })).unwrap();
        assert_eq!(
            (alone.shape.peak(), alone.extent.iterations()),
            (1.0, Some(1))
        );
        let capped = read(json!({ "vus": "2", "iterations": 9, "duration": "5s" })).unwrap();
        assert_eq!(
            (capped.turns(), capped.deadline()),
            (Some(9), Some(Duration::from_secs(5)))
        );
        let ramp = read(json!({ "stages": [{ "duration": "10s", "target": 11 }] })).unwrap();
        assert_eq!([0.0, 5.0].map(|at| ramp.shape.level(at)), [1.0, 6.0]);
    }

    #[test]
    fn a_user_with_its_own_iterations_takes_one_turn() {
        let own =
            of(json!({ "executor": "per-vu-iterations", "vus": 4, "iterations": 25 })).unwrap();
        assert_eq!((own.extent.iterations(), own.turns()), (Some(100), Some(4)));
    }

    #[test]
    fn a_rate_is_counted_by_the_second_and_has_only_its_prepared_users() {
        let keys = json!({ "executor": "constant-arrival-rate", "rate": 90, "timeUnit": "1m", "duration": "1h", "preAllocatedVUs": 7 });
        let schedule = of(keys).unwrap();
        assert_eq!(
            (schedule.shape.peak(), schedule.most_users(&schedule.shape)),
            (1.5, 7)
        );
    }

    #[test]
    fn what_k6_refuses_is_refused() {
        for (found, words) in [
            (read(json!({ "vus": 5, "iterations": 2 })), "cannot share"),
            (read(json!({ "duration": "1s", "stages": [{}] })), "both"),
            (read(json!({ "duration": "0s" })), "too short"),
            (read(json!({ "stages": [{ "duration": "1s" }] })), "lacks"),
            (
                of(json!({ "executor": "constant-vus", "duration": "1s", "rate": 5 })),
                "no key",
            ),
            (
                of(json!({ "executor": "constant-vus", "duration": "1s", "vus": -1 })),
                "cannot be -1",
            ),
            (
                of(json!({ "executor": "externally-controlled" })),
                "not supported",
            ),
            (
                of(json!({ "executor": "shared-iterations", "options": { "browser": {} } })),
                "browser",
            ),
        ] {
            assert!(
                found.as_ref().is_err_and(|why| why.contains(words)),
                "{found:?}"
            );
        }
    }
}
