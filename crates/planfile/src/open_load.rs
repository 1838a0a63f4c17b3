//! The `[load]` table, in the making.

use std::num::NonZeroU64;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use testrig_plan::{
    Arrivals, Extent, Http, Invalid, Load, Per, Period, Rate, Scalar, Shape, Spacing, Stock, Think,
    Threshold, Users, parse_duration, suggest,
};

use crate::attachment::Attachments;
use crate::draft::replace;
use crate::keys::Spanned;
use crate::scenario::{self, OpenScenario, ScenarioKeys, Setting};
use crate::source::Source;
use crate::step::OpenStep;
use crate::{Flags, PlanError};

/// Where a load with neither users nor a rate starts, and how long it lasts.
const USUAL_LEVEL: f64 = 10.0;
const USUAL_DURATION: Period = Period::seconds(10);
/// At a rate there may be users for this many seconds of arrivals, and never fewer than this.
const USUAL_BACKLOG: (f64, f64) = (5.0, 10_000.0);

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table, which starts with [load]")]
#[schemars(inline)]
pub(crate) struct LoadKeys {
    /// Users who repeat their scenarios. Default: 10.
    users: Option<Spanned<Users>>,
    /// Iterations to start each second, in place of users.
    rate: Option<Spanned<Rate>>,
    /// Ramps, in place of a level and a duration.
    stages: Option<Spanned<Vec<Spanned<StageKeys>>>>,
    /// How long the load lasts. Default: 10s.
    duration: Option<Spanned<Period>>,
    /// How many to run in all, in place of a duration.
    iterations: Option<Spanned<NonZeroU64>>,
    /// How iterations are spaced, at a rate.
    arrivals: Option<Spacing>,
    /// The most users at a rate. An iteration that finds none is dropped.
    max_users: Option<Users>,
    /// The first part of the run, which is in no figure.
    warmup: Option<Length>,
    /// Search for the highest rate at which the thresholds hold.
    find_capacity: Option<bool>,
    /// Makes random values repeat.
    seed: Option<u64>,
    /// The pause after each step.
    think: Option<Think>,
    /// Conditions for passing.
    thresholds: Option<Vec<Threshold>>,
    /// What users do.
    #[serde(default)]
    scenario: Vec<Spanned<ScenarioKeys>>,
}

/// A straight line from the level before.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "a table, such as { users = 200, over = \"30s\" }"
)]
#[schemars(inline)]
struct StageKeys {
    /// The users at its end.
    users: Option<u32>,
    /// The rate at its end.
    #[schemars(range(min = 0))]
    rate: Option<f64>,
    /// Its length.
    over: Length,
}

/// A length of time that may be none.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline, extend("examples" = ["500ms", "30s", "5m"]))]
struct Length(Duration);

impl TryFrom<String> for Length {
    type Error = Invalid;

    fn try_from(text: String) -> Result<Self, Invalid> {
        parse_duration(&text).map(Self)
    }
}

#[derive(Debug)]
pub(crate) struct OpenLoad {
    /// With whether it is one of rates.
    shape: Option<(Shape, bool)>,
    extent: Extent,
    spacing: Option<Spacing>,
    most_users: Option<Users>,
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
            shape: None,
            extent: Extent::Duration(USUAL_DURATION),
            spacing: None,
            most_users: None,
            warmup: Duration::ZERO,
            finds_capacity: false,
            seed: None,
            think: Think::default(),
            thresholds: Vec::new(),
            scenarios: vec![OpenScenario::of_step(step)],
            source: None,
        }
    }

    /// That of its only scenario, or of that one's only step.
    pub fn name(&self) -> Option<String> {
        let [scenario] = &self.scenarios[..] else {
            return None;
        };
        scenario.name.clone().or(match &scenario.steps[..] {
            [only] => Some(only.step.name.clone()).filter(|name| !name.is_empty()),
            _ => None,
        })
    }

    fn set_level(&mut self, users: Option<Users>, rate: Option<Rate>) {
        let users = users.map(|users| (Shape::flat(users.get().into()), false));
        let rate = rate.map(|rate| (Shape::flat(rate.get()), true));
        self.shape = users.or(rate).or(self.shape.take());
    }

    pub fn apply(&mut self, flags: &Flags) {
        self.set_level(flags.users, flags.rate);
        replace(&mut self.extent, flags.duration.map(Extent::Duration));
        replace(&mut self.extent, flags.iterations.map(Extent::Iterations));
        replace(&mut self.think, flags.think);
        replace(&mut self.warmup, flags.warmup.map(Period::get));
        self.spacing = flags.poisson.then_some(Spacing::Poisson).or(self.spacing);
        self.most_users = flags.max_users.or(self.most_users);
        self.seed = flags.seed.or(self.seed);
        self.finds_capacity |= flags.find_capacity;
        self.thresholds.extend(flags.thresholds.iter().cloned());
    }

    pub fn lay(
        &mut self,
        source: &Source,
        keys: LoadKeys,
        files: &mut Attachments,
    ) -> Result<(), PlanError> {
        let users = ("users", keys.users.as_ref().map(Spanned::span));
        let rate = ("a rate", keys.rate.as_ref().map(Spanned::span));
        let stages = ("stages", keys.stages.as_ref().map(Spanned::span));
        let duration = ("a duration", keys.duration.as_ref().map(Spanned::span));
        let iterations = (
            "a number of iterations",
            keys.iterations.as_ref().map(Spanned::span),
        );
        for rivals in [
            [users, rate, stages.clone()],
            [stages, duration, iterations],
        ] {
            let mut given = rivals
                .into_iter()
                .filter_map(|(name, span)| Some((name, span?)));
            if let (Some((first, _)), Some((second, span))) = (given.next(), given.next()) {
                let problem = format!("this load has both {first} and {second}");
                return Err(source.fault(span, Invalid::new(problem, "keep one of them")));
            }
        }
        self.set_level(
            keys.users.map(Spanned::into_inner),
            keys.rate.map(Spanned::into_inner),
        );
        if let Some(stages) = keys.stages {
            self.lay_stages(source, &stages)?;
        }
        replace(
            &mut self.extent,
            keys.duration
                .map(|time| Extent::Duration(time.into_inner())),
        );
        replace(
            &mut self.extent,
            keys.iterations
                .map(|all| Extent::Iterations(all.into_inner())),
        );
        replace(&mut self.warmup, keys.warmup.map(|length| length.0));
        replace(&mut self.finds_capacity, keys.find_capacity);
        replace(&mut self.think, keys.think);
        replace(&mut self.thresholds, keys.thresholds);
        self.spacing = keys.arrivals.or(self.spacing);
        self.most_users = keys.max_users.or(self.most_users);
        self.seed = keys.seed.or(self.seed);
        if !keys.scenario.is_empty() {
            let read = |keys| OpenScenario::read(source, keys, files);
            self.scenarios = keys
                .scenario
                .into_iter()
                .map(read)
                .collect::<Result<_, _>>()?;
            self.source = Some(source.clone());
        }
        Ok(())
    }

    fn lay_stages(
        &mut self,
        source: &Source,
        stages: &Spanned<Vec<Spanned<StageKeys>>>,
    ) -> Result<(), PlanError> {
        let of_rates = stages
            .get_ref()
            .first()
            .is_some_and(|stage| stage.get_ref().rate.is_some());
        let (mut shape, mut length) = (Shape::flat(0.0), Duration::ZERO);
        for stage in stages.get_ref() {
            let level = match (stage.get_ref().users, stage.get_ref().rate, of_rates) {
                (Some(0), None, false) | (None, Some(0.0), true) => Ok(0.0),
                (Some(users), None, false) => {
                    Users::try_from(i64::from(users)).map(|_| users.into())
                }
                (None, Some(rate), true) => Rate::try_from(rate).map(Rate::get),
                _ => Err(Invalid::new(
                    "this stage does not say where it leads, in the terms of the first",
                    "give every stage `users`, or every stage `rate`",
                )),
            };
            let over = stage.get_ref().over.0;
            shape.ramp(level.map_err(|why| source.fault(stage.span(), why))?, over);
            length += over;
        }
        let empty = Invalid::new(
            "these stages make no load",
            "give one a level and a time above 0",
        );
        let length = match shape.area(0.0, shape.end()) > 0.0 {
            true => humantime::format_duration(length)
                .to_string()
                .to_lowercase()
                .parse(),
            false => Err(empty),
        };
        self.extent = Extent::Duration(length.map_err(|why| source.fault(stages.span(), why))?);
        self.shape = Some((shape, of_rates));
        Ok(())
    }

    /// The shape, and the arrivals if it is one of rates.
    fn drive(&mut self) -> Result<(Shape, Option<Arrivals>), Invalid> {
        let usual = (Shape::flat(USUAL_LEVEL), self.finds_capacity);
        let (shape, of_rates) = match self.shape.take().unwrap_or(usual) {
            (shape, true) if self.finds_capacity => (Shape::flat(shape.peak()), true),
            _ if self.finds_capacity => (Shape::flat(USUAL_LEVEL), true),
            given => given,
        };
        if !of_rates && (self.spacing.is_some() || self.most_users.is_some()) {
            return Err(Invalid::new(
                "`arrivals` and `max_users` are for a load at a rate, and this one has users",
                "give it a rate, or leave them out",
            ));
        }
        let usual = (shape.peak() * USUAL_BACKLOG.0).clamp(USUAL_BACKLOG.1, Users::MOST.into());
        let arrivals = of_rates.then(|| Arrivals {
            spacing: self.spacing.unwrap_or_default(),
            most_users: self.most_users.map_or(usual as u32, Users::get),
        });
        Ok((shape, arrivals))
    }

    pub fn finish(
        mut self,
        variables: Vec<(String, Scalar)>,
        mut setting: Setting,
    ) -> Result<Load, PlanError> {
        let (shape, arrivals) = self.drive()?;
        if self.finds_capacity && self.extent.duration().is_none() {
            let problem = "a search for capacity times its trials, and this load counts iterations";
            return Err(Invalid::new(problem, "give the length of a trial with --duration").into());
        }
        if self.warmup.subsec_nanos() > 0
            || self.extent.duration().is_some_and(|all| self.warmup >= all)
        {
            let advice = "it is the first part of the duration: make it shorter, and whole seconds";
            let warmup = humantime::format_duration(self.warmup);
            return Err(Invalid::new(format!("the warm-up cannot last {warmup}"), advice).into());
        }
        setting.vet_variables(&variables)?;
        let everyone = (0..self.scenarios.len()).map(|scenario| (scenario, Per::User));
        let mut load = Load {
            shape,
            arrivals,
            extent: self.extent,
            warmup: self.warmup.as_secs() as u32,
            finds_capacity: self.finds_capacity,
            seed: self.seed.unwrap_or_else(|| rand::random::<u32>().into()),
            http: Http::default(),
            variables,
            scenarios: Vec::new(),
            tables: Vec::new(),
            stocks: vec![Stock {
                table: None,
                size: None,
                takers: everyone.collect(),
            }],
            has_own_thresholds: !self.thresholds.is_empty(),
            thresholds: self.thresholds,
        };
        setting.think = self.think;
        setting.http.aim(setting.target);
        scenario::close(self.scenarios, &mut load, &mut setting)?;
        load.http = setting.http.close()?;
        for threshold in &load.thresholds {
            vet_threshold(threshold, &load).map_err(|why| {
                let written = threshold.scope().unwrap_or("dropped");
                let span = setting.source.and_then(|source| source.quoted(written));
                PlanError::at(
                    setting
                        .source
                        .zip(span)
                        .map(|(source, span)| source.place(span)),
                    why,
                )
            })?;
        }
        let whole_run = || load.thresholds.iter().filter(|one| one.scope().is_none());
        let lacking = [
            (!whole_run().any(|one| one.figure().is_on_failures())).then_some("failed < 1%"),
            (arrivals.is_some() && !whole_run().any(|one| one.figure().is_on_drops()))
                .then_some("dropped < 1%"),
        ];
        for usual in lacking.into_iter().flatten() {
            load.thresholds.push(usual.parse()?);
        }
        Ok(load)
    }
}

fn vet_threshold(threshold: &Threshold, load: &Load) -> Result<(), Invalid> {
    if threshold.figure().is_on_drops() && load.arrivals.is_none() {
        let problem = format!("`{threshold}` is for a load at a rate, and this one has users");
        return Err(Invalid::new(problem, "give it a rate, or leave that out"));
    }
    let Some(name) = threshold
        .scope()
        .filter(|name| load.steps_named(name).is_empty())
    else {
        return Ok(());
    };
    let scenarios = load.scenarios.iter().map(|scenario| scenario.name.as_str());
    let steps = load
        .steps()
        .filter_map(|(_, step)| Some(step?.name.as_str()));
    Err(Invalid::new(
        format!("no scenario or step is named `{name}`, which `{threshold}` is about"),
        suggest(name, &steps.chain(scenarios).collect::<Vec<_>>()),
    ))
}
