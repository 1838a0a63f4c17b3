//! A load whose users run a script, in the making.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use testrig_plan::{
    Extent, Invalid, IterationRules, Load, LoadSchedule, Once, Outline, Per, Quota, Scenario,
    ScriptRequest, Secrets, Threshold,
};

use crate::schedule::OpenSchedule;

/// Where the plan sets the load, so many users at most are made beforehand for a rate.
const MOST_PREPARED: u32 = 100;
const USUAL_GRACE: Duration = Duration::from_secs(30);
const LONGEST_COUNT: Duration = Duration::from_secs(24 * 3600);

#[derive(Debug, Default)]
pub(crate) struct OpenScript {
    pub path: Option<PathBuf>,
    /// The plan's values may have placeholders for secrets.
    pub env: BTreeMap<String, String>,
    /// The values from the command line, which are taken as they are.
    pub given_env: BTreeMap<String, String>,
    pub tags: Vec<(String, String)>,
    pub stages: Vec<(Duration, u32)>,
    pub outline: Option<Outline>,
}

/// Whether a schedule has more than a number of users, which is all that a script's options can take.
pub(crate) fn replaces_scenarios(schedule: &OpenSchedule) -> bool {
    (schedule.shape.as_ref()).is_some_and(|(shape, of_rates)| *of_rates || shape.points() > 1)
}

impl OpenScript {
    pub fn request(&self, schedule: &OpenSchedule) -> Result<Option<ScriptRequest>, Invalid> {
        let Some(path) = self.path.clone() else {
            return match self.env.is_empty() && self.given_env.is_empty() && self.tags.is_empty() {
                true => Ok(None),
                false => Err(Invalid::new(
                    "variables and tags are for a script, and this load has none",
                    "leave out -e, --tag and load.env",
                )),
            };
        };
        let mut secrets = Secrets::default();
        for name in self.env.values().flat_map(|text| Secrets::names_in(text)) {
            let value = std::env::var(name).map_err(|why| {
                let problem = format!("the plan uses {{{{ env.{name} }}}}: {why}");
                Invalid::new(problem, format!("set {name} where you start the run"))
            })?;
            secrets.0.insert(name.to_owned(), value);
        }
        let env = self
            .env
            .iter()
            .map(|(name, text)| (name.clone(), secrets.fill(text)));
        let own = Some(schedule).filter(|schedule| !replaces_scenarios(schedule));
        let extent = own.and_then(|own| own.extent);
        Ok(Some(ScriptRequest {
            path,
            env: env.chain(self.given_env.clone()).collect(),
            secrets: secrets.0,
            users: own.and_then(|own| Some(own.shape.as_ref()?.0.peak() as u32)),
            duration: extent
                .and_then(Extent::duration)
                .or(own.and_then(|own| own.cap)),
            iterations: extent.and_then(Extent::iterations),
            stages: self.stages.clone(),
            tags: self.tags.clone(),
            ..ScriptRequest::default()
        }))
    }
}

/// The plan's own schedule, with the rules that the iterations of a script need.
pub(crate) fn with_rules(schedule: LoadSchedule, own: Option<IterationRules>) -> LoadSchedule {
    let graceful_stop = own.map_or(USUAL_GRACE, |own| own.graceful_stop);
    let users = schedule.most_users(&schedule.shape);
    let rules = IterationRules {
        graceful_stop,
        graceful_ramp_down: own.map_or(USUAL_GRACE, |own| own.graceful_ramp_down),
        max_duration: schedule.extent.iterations().map(|_| LONGEST_COUNT),
        per_user: None,
        prepared_users: schedule
            .arrivals
            .map_or(users, |_| users.min(MOST_PREPARED)),
    };
    LoadSchedule {
        rules: Some(rules),
        ..schedule
    }
}

/// Adds the scenarios of an outline to a load that has their schedules.
pub(crate) fn add_scenarios(outline: &Outline, load: &mut Load) {
    load.quotas = vec![Quota::of_user_ids(outline.scenarios.len())];
    for (number, outlined) in outline.scenarios.iter().enumerate() {
        let numbering = outlined.reads_numbers.then_some(load.quotas.len());
        load.quotas.extend(numbering.map(|_| Quota {
            table: None,
            size: load.schedules[number].turns(),
            takers: vec![(number, Per::Iteration)],
        }));
        load.scenarios.push(Scenario {
            name: outlined.name.clone(),
            weight: 1,
            schedule: number,
            first_step: number,
            numbering,
            ..Scenario::default()
        });
    }
    let once = |role: Once| Scenario {
        name: role.to_string(),
        ..Scenario::default()
    };
    load.setup.extend(outline.setup.map(|_| once(Once::Setup)));
    load.teardown
        .extend(outline.teardown.map(|_| once(Once::Teardown)));
    load.has_own_thresholds |= outline
        .script
        .metrics
        .iter()
        .any(|one| !one.thresholds.is_empty());
}

/// The thresholds that hold where neither the script nor the plan has one.
pub(crate) fn usual_thresholds(outline: &Outline, load: &Load) -> Result<Vec<Threshold>, Invalid> {
    let drops: Threshold = "dropped < 1%".parse()?;
    let rates = Vec::from_iter(
        load.rate_schedules()
            .map(|number| &outline.scenarios[number]),
    );
    let mut usual = outline.usual_thresholds.clone();
    match rates.iter().any(|one| one.limits_drops) {
        true => usual.extend(
            rates
                .iter()
                .filter(|one| !one.limits_drops)
                .map(|one| drops.about(&one.name)),
        ),
        false => usual.extend(rates.first().map(|_| drops)),
    }
    let whole_run = || load.thresholds.iter().filter(|one| one.scope().is_none());
    usual.retain(|usual| !whole_run().any(|one| one.limits(usual.figure().series)));
    Ok(usual)
}
