//! The `[load]` table, in the making.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use testrig_plan::{
    Extent, Invalid, Load, LoadSchedule, LoadScript, Outline, Period, Quota, Rate, Scalar, Shape,
    Spacing, Think, Threshold, Users,
};

use crate::attachment::Attachments;
use crate::draft::replace;
use crate::keys::{OneOrMany, Spanned};
use crate::load_script::{self, OpenScript};
use crate::scenario::{self, OpenScenario, ScenarioKeys, Setting};
use crate::schedule::{Length, OpenSchedule, StageKeys, schedule_keys};
use crate::source::Source;
use crate::step::OpenStep;
use crate::{Flags, PlanError, Protos};

/// Where a load with neither users nor a rate starts, and how long it lasts.
const USUAL_LEVEL: f64 = 10.0;
const USUAL_DURATION: Period = Period::seconds(10);

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table, which starts with [load]")]
#[schemars(inline)]
pub(crate) struct LoadKeys {
    /// How many users there are on all agents together. Each starts an iteration when its last one
    /// has ended. Default: 10.
    users: Option<Spanned<Users>>,
    /// Iterations to start each second, however slow the target is. It replaces `users`.
    rate: Option<Spanned<Rate>>,
    /// Ramps, in place of a level and a duration. The first starts from 0. `--duration` cuts them
    /// short, or holds the last level.
    stages: Option<Spanned<Vec<Spanned<StageKeys>>>>,
    /// How long the load lasts. Default: 10s, or until the last scenario with its own length ends.
    duration: Option<Spanned<Period>>,
    /// How many iterations to run in all, in place of a duration.
    iterations: Option<Spanned<NonZeroU64>>,
    /// At a rate, iterations start evenly spaced, or at random times. Default: `"fixed"`.
    arrivals: Option<Spacing>,
    /// At a rate, the most iterations under way. Further ones are dropped. Default: 10,000, or five
    /// seconds' worth.
    max_users: Option<Users>,
    /// Whole seconds at the start that are charted, but not judged. Default: none.
    warmup: Option<Length>,
    /// Search for the highest rate at which the thresholds hold. No scenario may have its own
    /// level. Default: false.
    find_capacity: Option<bool>,
    /// The same seed gives the same random values. The result names it. Default: a new one.
    seed: Option<u64>,
    /// The pause after each step, such as `"1s"`, or a range to draw from, such as `"1s..3s"`.
    /// Default: none.
    think: Option<Think>,
    /// What must hold for the run to pass, such as `"p95 < 300ms"`. `--threshold` adds to these.
    /// Default: `failed < 1%`, and at a rate `dropped < 1%`.
    thresholds: Option<Vec<Threshold>>,
    /// A k6 script for the users to run, in place of scenarios.
    script: Option<PathBuf>,
    /// What the script finds in `__ENV`.
    #[serde(default)]
    env: BTreeMap<String, Scalar>,
    /// `.proto` files or descriptor sets, for gRPC steps. Default: the server's reflection.
    proto: Option<OneOrMany<PathBuf>>,
    /// Folders in which the imports of `.proto` files are sought, before the file's own folder and
    /// those above it.
    import_paths: Option<OneOrMany<PathBuf>>,
    /// What one kind of user does.
    #[serde(default)]
    scenario: Vec<Spanned<ScenarioKeys>>,
}

#[derive(Debug, Default)]
pub(crate) struct OpenLoad {
    pub schedule: OpenSchedule,
    pub script: OpenScript,
    pub protos: Protos,
    warmup: Duration,
    finds_capacity: bool,
    seed: Option<u64>,
    think: Think,
    thresholds: Vec<Threshold>,
    scenarios: Vec<OpenScenario>,
    /// The text that has the scenarios.
    pub source: Option<Source>,
}

impl OpenLoad {
    pub fn new(step: OpenStep) -> Self {
        Self {
            scenarios: vec![OpenScenario::of_step(step)],
            ..Self::default()
        }
    }

    pub fn of_script(path: &Path) -> Self {
        let mut load = Self::default();
        load.script.path = Some(path.to_owned());
        load
    }

    /// The scenarios that are neither a setup nor a teardown.
    fn measured(&self) -> impl Iterator<Item = &OpenScenario> {
        self.scenarios.iter().filter(|one| one.role.is_none())
    }

    /// The name of the only scenario, or of that one's only step.
    pub fn name(&self) -> Option<String> {
        let [scenario] = Vec::from_iter(self.measured())[..] else {
            return None;
        };
        scenario.name.clone().or(match &scenario.steps[..] {
            [only] => Some(only.step.name.clone()).filter(|name| !name.is_empty()),
            _ => None,
        })
    }

    pub fn apply(&mut self, flags: &Flags) -> Result<(), Invalid> {
        self.schedule.set_level(flags.users, flags.rate);
        self.schedule.set_extent(flags.duration, flags.iterations);
        replace(&mut self.think, flags.think);
        replace(&mut self.warmup, flags.warmup.map(Period::get));
        if flags.poisson {
            self.schedule.spacing = Some(Spacing::Poisson);
        }
        self.schedule.most_users = flags.max_users.or(self.schedule.most_users);
        self.seed = flags.seed.or(self.seed);
        self.finds_capacity |= flags.find_capacity;
        self.thresholds.extend(flags.thresholds.iter().cloned());
        self.script.given_env.extend(flags.env.iter().cloned());
        self.script.tags.extend(flags.tags.iter().cloned());
        match &flags.stages[..] {
            [] => {}
            stages if self.script.path.is_some() => {
                self.schedule.shape.take_if(|_| flags.users.is_none());
                (self.schedule.extent, self.script.stages) = (None, stages.to_vec());
            }
            stages => {
                let mut shape = Shape::flat(flags.users.map_or(0, Users::get).into());
                stages
                    .iter()
                    .for_each(|&(over, users)| shape.ramp(users.into(), over));
                self.schedule
                    .set_stages((shape, false), stages.iter().map(|one| one.0).sum())?;
            }
        }
        match self.schedule.cap.filter(|_| self.script.path.is_none()) {
            Some(_) => Err(Invalid::new(
                "this load has both a duration and a number of iterations",
                "keep one of them",
            )),
            None => Ok(()),
        }
    }

    pub fn lay(
        &mut self,
        source: &Source,
        keys: LoadKeys,
        files: &mut Attachments,
    ) -> Result<(), PlanError> {
        self.schedule.lay(source, schedule_keys!(keys), "load")?;
        replace(&mut self.warmup, keys.warmup.map(|length| length.0));
        replace(&mut self.finds_capacity, keys.find_capacity);
        replace(&mut self.think, keys.think);
        replace(&mut self.thresholds, keys.thresholds);
        self.seed = keys.seed.or(self.seed);
        let paths =
            |all: OneOrMany<PathBuf>| all.0.iter().map(|one| source.folder.join(one)).collect();
        replace(&mut self.protos.files, keys.proto.map(paths));
        replace(&mut self.protos.import_paths, keys.import_paths.map(paths));
        let env = keys.env.into_iter();
        (self.script.env)
            .extend(env.map(|(name, value)| (name, value.template.as_str().to_owned())));
        if let Some(path) = keys.script {
            if !keys.scenario.is_empty() {
                let invalid = Invalid::new(
                    "this load has both a script and scenarios",
                    "make a plan for each",
                );
                return Err(source.fault(source.line_with("script"), invalid));
            }
            (self.script.path, self.scenarios) = (Some(source.folder.join(path)), Vec::new());
        } else if !keys.scenario.is_empty() {
            self.script.path = None;
            let read = |keys| OpenScenario::read(source, keys, files);
            let all = keys.scenario.into_iter().map(read);
            self.scenarios = all.collect::<Result<_, _>>()?;
            self.source = Some(source.clone());
        }
        Ok(())
    }

    /// The schedule that the scenarios without one of their own share.
    fn shared_schedule(&self, extent: Extent) -> LoadSchedule {
        let usual = (Shape::flat(USUAL_LEVEL), self.finds_capacity);
        let level = match self.schedule.shape.clone().unwrap_or(usual) {
            (shape, true) if self.finds_capacity => (Shape::flat(shape.peak()), true),
            _ if self.finds_capacity => (Shape::flat(USUAL_LEVEL), true),
            given => given,
        };
        LoadSchedule {
            is_shared: true,
            ..self.schedule.close(level, extent, &self.schedule)
        }
    }

    /// Makes the schedules, and gives each scenario the number of its own.
    fn schedules(&mut self, setting: &Setting) -> Result<Vec<LoadSchedule>, PlanError> {
        let scenarios = || self.measured();
        let is_shared = scenarios().any(|one| one.schedule.shape.is_none());
        let ends = scenarios()
            .filter_map(|one| Some(one.schedule.start_after + one.schedule.extent?.duration()?));
        let usual = Period::try_from(ends.fold(USUAL_DURATION.get(), Duration::max))?;
        let extent = self.schedule.extent.unwrap_or(Extent::Duration(usual));
        let unused = match &self.schedule {
            _ if scenarios().next().is_none() => Some((
                "this load has only a setup or a teardown",
                "add a scenario that is neither",
            )),
            OpenSchedule { shape: Some(_), .. } if !is_shared => Some((
                "each scenario has its own users or rate, so none would take the load's",
                "change those of a scenario, and give the load none",
            )),
            OpenSchedule {
                extent: Some(_), ..
            } if scenarios().all(|one| one.schedule.extent.is_some()) => Some((
                "each scenario has its own length, so none would take the load's",
                "change that of a scenario, and give the load none",
            )),
            _ if self.finds_capacity && scenarios().any(|one| one.schedule.shape.is_some()) => {
                Some((
                    "a search for capacity sets the rate of all scenarios, and one has its own users or rate",
                    "give the scenarios weights, and nothing else",
                ))
            }
            _ if self.finds_capacity && extent.duration().is_none() => Some((
                "a search for capacity times its trials, and this load counts iterations",
                "give the length of a trial with --duration",
            )),
            _ => None,
        };
        if let Some((problem, advice)) = unused {
            return Err(Invalid::new(problem, advice).into());
        }
        let mut all = Vec::from_iter(is_shared.then(|| self.shared_schedule(extent)));
        for scenario in &mut self.scenarios {
            if let Some(level) = scenario.schedule.shape.clone() {
                let own = scenario.extent_within(extent, setting)?;
                scenario.schedule_number = all.len();
                all.push(scenario.schedule.close(level, own, &self.schedule));
            }
        }
        if all.iter().all(|one| one.arrivals.is_none()) {
            self.schedule.vet_without_a_rate()?;
        }
        Ok(all)
    }

    /// The schedules of a script are its own, unless the plan asks for a rate, stages or a search.
    fn schedules_of_script(&self, outline: &Outline) -> Result<Vec<LoadSchedule>, Invalid> {
        let own =
            Option::<Vec<_>>::from_iter(outline.scenarios.iter().map(|one| one.schedule.clone()));
        let is_replaced = self.finds_capacity || load_script::replaces_scenarios(&self.schedule);
        let mut all = match (own, &outline.scenarios[..]) {
            (Some(own), _) if !is_replaced => {
                self.schedule.vet_without_a_rate()?;
                own
            }
            (_, [only]) => {
                let length = only
                    .schedule
                    .as_ref()
                    .map(|own| own.extent)
                    .filter(|own| own.duration().is_some() && !self.finds_capacity);
                let extent = self
                    .schedule
                    .extent
                    .or(length)
                    .unwrap_or(Extent::Duration(USUAL_DURATION));
                if self.finds_capacity && extent.duration().is_none() {
                    return Err(Invalid::new(
                        "a search for capacity times its trials, and this load counts iterations",
                        "give the length of a trial with --duration",
                    ));
                }
                let rules = only.schedule.as_ref().and_then(|own| own.rules);
                vec![load_script::with_rules(self.shared_schedule(extent), rules)]
            }
            _ => {
                let problem = "a rate, stages or a search can replace one scenario, and the script has several";
                return Err(Invalid::new(
                    problem,
                    "change their own options, or choose one with a variable",
                ));
            }
        };
        if let [only] = &mut all[..] {
            only.is_shared = only.start_after.is_zero();
        }
        Ok(all)
    }

    pub fn finish(
        mut self,
        variables: Vec<(String, Scalar)>,
        mut setting: Setting,
    ) -> Result<Load, PlanError> {
        let outline = self.script.outline.take();
        let schedules = match (&outline, &self.script.path) {
            (Some(_), _) if !self.think.is_none() => {
                return Err(Invalid::new(
                    "a script does its own thinking",
                    "leave `think` out, and call sleep()",
                )
                .into());
            }
            (Some(outline), _) => self.schedules_of_script(outline)?,
            (None, Some(_)) => {
                return Err(Invalid::new(
                    "a script cannot be used here",
                    "run it with `testrig run`",
                )
                .into());
            }
            (None, None) => self.schedules(&setting)?,
        };
        let ends = schedules
            .iter()
            .map(|one| Some(one.start_after + one.extent.duration()?));
        if self.warmup.subsec_nanos() > 0 || ends.flatten().any(|end| self.warmup >= end) {
            let advice = match schedules.len() {
                1 => "it is the first part of the duration: make it shorter, and whole seconds",
                _ => "each scenario must outlast it: make it shorter, and whole seconds",
            };
            let warmup = humantime::format_duration(self.warmup);
            return Err(Invalid::new(format!("the warm-up cannot last {warmup}"), advice).into());
        }
        setting.vet_variables(&variables)?;
        let mut load = Load {
            schedules,
            warmup: self.warmup.as_secs() as u32,
            finds_capacity: self.finds_capacity,
            seed: self.seed.unwrap_or_else(|| rand::random::<u32>().into()),
            variables,
            quotas: vec![Quota::of_user_ids(self.measured().count())],
            has_own_thresholds: !self.thresholds.is_empty(),
            thresholds: self.thresholds,
            ..Load::default()
        };
        setting.think = self.think;
        setting.http.aim(setting.target);
        match &outline {
            Some(outline) => load_script::add_scenarios(outline, &mut load),
            None => scenario::close(self.scenarios, &mut load, &mut setting)?,
        }
        load.http = setting.http.close()?;
        self.protos.add_to(&mut load, setting.files)?;
        for threshold in &load.thresholds {
            load.vet_threshold(threshold).map_err(|why| {
                let written = threshold.scope().unwrap_or(threshold.figure().series);
                let place = |source: &Source| Some(source.place(source.quoted(written)?));
                PlanError::at(setting.source.and_then(place), why)
            })?;
        }
        let of_a_plan = || Outline {
            scenarios: vec![Default::default(); load.schedules.len()],
            ..Outline::of_one_scenario(Vec::new())
        };
        let usual = match &outline {
            Some(outline) => load_script::usual_thresholds(outline, &load),
            None => load_script::usual_thresholds(&of_a_plan(), &load),
        };
        load.thresholds.extend(usual?);
        load.script = outline.map(|outline| LoadScript {
            attachment: setting.files.add(outline.contents),
            ..outline.script
        });
        load.limit_drops_of_each_rate();
        Ok(load)
    }
}
