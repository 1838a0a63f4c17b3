//! The target and the level of a run. Two runs must share them for their figures to be alike.
//!
//! The store finds a plan's baseline by these words. A change of their form leaves plans without one.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};
use testrig_plan::{Load, LoadSchedule, Plan, Spacing, Work};

use crate::units;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Conditions {
    /// A URL without its query. `None` if the plan names no server.
    pub target: Option<String>,
    /// A load's users, rate or stages, and its pauses. Its length is no part of that.
    pub level: Option<String>,
    /// A person changed the level while the load ran.
    pub scaled: bool,
}

impl Conditions {
    pub fn of(plan: &Plan, scaled: bool) -> Self {
        let for_commands = plan.deploy.env.get("TESTRIG_TARGET").cloned();
        let (target, level) = match &plan.work {
            Work::Load(load) => (target(load).or(for_commands), Some(level(load))),
            Work::Replay(replay) => (Some(replay.target.base().to_owned()), None),
            Work::Tests(_) | Work::Model(_) => (for_commands, None),
        };
        Self {
            target: target.map(|url| without_query(&url).to_owned()),
            level,
            scaled,
        }
    }
}

/// Prints words such as ` against http://shop with 10 users`, to follow a verb.
impl fmt::Display for Conditions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(target) = &self.target {
            write!(f, " against {target}")?;
        }
        self.level
            .iter()
            .try_for_each(|level| write!(f, " with {level}"))
    }
}

/// The SHA-256 of a value's JSON, in hexadecimal.
pub fn digest(value: &impl Serialize) -> String {
    let json = serde_json::to_vec(value).unwrap_or_default();
    hex::encode(ring::digest::digest(&ring::digest::SHA256, &json))
}

fn without_query(url: &str) -> &str {
    let path = url.split_once('?').map_or(url, |(path, _)| path);
    path.trim_end_matches('/')
}

fn target(load: &Load) -> Option<String> {
    if let Some(script) = &load.script {
        return script.target.clone();
    }
    let server = load.http.servers.first()?;
    let path = match (load.only_request(), &load.http.base_path) {
        // One request outside a session is a load on a URL, and all of that URL is its target.
        (Some(step), _) if !load.http.cookies => step.path.as_str(),
        (_, Some(path)) => path,
        (_, None) => base_path_of_steps(load).unwrap_or_default(),
    };
    let host = server.url().host_str().unwrap_or_default();
    let addresses = BTreeSet::from_iter(load.http.resolve.get(host).into_iter().flatten());
    let url = format!("{}{}", server.base(), without_query(path));
    Some(match addresses.is_empty() {
        true => url,
        false => format!("{url} at {}", joined(addresses)),
    })
}

/// The base path for a stored plan that does not state it. A step's usual name has its path without the base.
fn base_path_of_steps(load: &Load) -> Option<&str> {
    load.steps().find_map(|(_, step)| {
        let step = step.filter(|step| step.server == 0)?;
        let written = step.name.strip_prefix(step.method.as_str())?;
        step.path.as_str().strip_suffix(written.strip_prefix(' ')?)
    })
}

fn joined(items: impl IntoIterator<Item = impl ToString>) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(" and ")
}

fn level_of(schedule: &LoadSchedule) -> String {
    let shape = &schedule.shape;
    let peak = match schedule.arrivals {
        Some(_) => units::exact_rate(shape.peak()),
        None => units::counted(shape.peak() as u64, "user"),
    };
    match shape.points() {
        1 => peak,
        _ => format!(
            "up to {peak} over {} (stages {:.8})",
            units::seconds(shape.end()),
            digest(shape)
        ),
    }
}

fn level(load: &Load) -> String {
    let mut parts = Vec::new();
    for (number, schedule) in load.schedules.iter().enumerate() {
        let owner = load.scenarios.iter().find(|one| one.schedule == number);
        parts.push(match owner.filter(|_| !schedule.is_shared) {
            _ if load.finds_capacity => "a search for capacity".to_owned(),
            Some(owner) => {
                let start = units::duration(schedule.start_after);
                format!("{} at {} after {start}", owner.name, level_of(schedule))
            }
            None => level_of(schedule),
        });
        if schedule.arrivals.map(|arrivals| arrivals.spacing) == Some(Spacing::Poisson) {
            parts.push("Poisson arrivals".to_owned());
        }
    }
    // The pauses are sets, so that one more step with the usual pause leaves the level as it was.
    let thinks = load
        .steps()
        .map(|(scenario, step)| step.map_or(scenario.think, |step| step.think))
        .filter(|think| !think.is_none());
    let thinks = BTreeSet::from_iter(thinks.map(|think| think.to_string()));
    let paces = load.scenarios.iter().filter_map(|scenario| scenario.pace);
    let paces = BTreeSet::from_iter(paces.map(|pace| pace.to_string()));
    for (key, times) in [("think", thinks), ("pace", paces)] {
        parts.extend((!times.is_empty()).then(|| format!("{key} {}", joined(times))));
    }
    parts.join(", ")
}

#[cfg(test)]
mod tests {
    use testrig_planfile::Draft;

    use super::*;

    const STEP: &str = "[[load.scenario.step]]\nrequest = 'GET /items'\n";

    fn plan(target: &str, keys: &str, steps: &str) -> Plan {
        let text = format!("target = '{target}'\n[load]\n{keys}\n[[load.scenario]]\n{steps}");
        Draft::from_text("shop", &text).unwrap().finish().unwrap()
    }

    fn of(target: &str, keys: &str, steps: &str) -> Conditions {
        Conditions::of(&plan(target, keys, steps), false)
    }

    #[test]
    fn the_words_keep_their_form() {
        let keys = "rate = 20\narrivals = 'poisson'\nthink = '1s..2s'";
        assert_eq!(
            of("http://shop/v2/?key=1", keys, STEP).to_string(),
            " against http://shop/v2 with 20/s, Poisson arrivals, think 1s..2s"
        );
    }

    #[test]
    fn whatever_changes_the_pressure_is_another_level() {
        let levels = [
            "users = 10",
            "users = 11",
            "rate = 10",
            "rate = 10\narrivals = 'poisson'",
            "users = 10\nthink = '1s'",
            "stages = [{ users = 10, over = '1s' }, { users = 10, over = '9s' }]",
            "stages = [{ users = 10, over = '9s' }, { users = 10, over = '1s' }]",
            "find_capacity = true",
        ]
        .map(|keys| of("http://shop", keys, STEP).level);
        assert_eq!(BTreeSet::from_iter(&levels).len(), levels.len());
    }

    #[test]
    fn the_length_and_one_more_step_change_nothing() {
        assert_eq!(
            of("http://shop", "think = '1s'\nduration = '5s'", STEP),
            of(
                "http://shop/",
                "think = '1s'\niterations = 9",
                &STEP.repeat(2)
            )
        );
    }

    #[test]
    fn a_port_a_base_path_or_a_pinned_address_is_another_target() {
        let named = format!("{STEP}name = 'items'\n");
        let pinned = format!("{named}[http]\nresolve = {{ shop = '127.0.0.2' }}");
        let targets = [
            ("http://shop", &named),
            ("http://shop:81", &named),
            ("http://shop/v2", &named),
            ("http://shop", &pinned),
        ]
        .map(|(target, steps)| of(target, "", steps).target);
        assert_eq!(BTreeSet::from_iter(&targets).len(), targets.len());
    }

    #[test]
    fn a_stored_plan_without_its_base_path_has_the_same_target() {
        let mut stored = plan("http://shop/v2", "", STEP);
        let Work::Load(load) = &mut stored.work else {
            panic!("it is a load")
        };
        load.http.base_path = None;
        assert_eq!(
            Conditions::of(&stored, false),
            of("http://shop/v2", "", STEP)
        );
    }
}
