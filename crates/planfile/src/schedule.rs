//! The level and the time of a load or of a scenario, in the making.

use std::num::NonZeroU64;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use testrig_plan::{
    Arrivals, Extent, Invalid, LoadSchedule, Period, Rate, Shape, Spacing, Users, parse_duration,
};

use crate::PlanError;
use crate::keys::Spanned;
use crate::source::Source;

/// At a rate there may be users for this many seconds of arrivals, and never fewer than this.
const USUAL_BACKLOG: (f64, f64) = (5.0, 10_000.0);

/// One ramp of a load. It has either `users` or `rate`.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "a table, such as { users = 200, over = \"30s\" }"
)]
#[schemars(rename = "Stage")]
pub(crate) struct StageKeys {
    /// The users at the stage's end.
    users: Option<u32>,
    /// The rate at the stage's end.
    #[schemars(range(min = 0))]
    rate: Option<f64>,
    /// The stage's length. The level moves evenly from that of the stage before.
    over: Length,
}

/// A length of time that may be none.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline, extend("examples" = ["500ms", "30s", "5m"]))]
pub(crate) struct Length(pub Duration);

impl TryFrom<String> for Length {
    type Error = Invalid;

    fn try_from(text: String) -> Result<Self, Invalid> {
        parse_duration(&text).map(Self)
    }
}

/// The keys that `[load]` and a scenario have in common.
pub(crate) struct ScheduleKeys {
    pub users: Option<Spanned<Users>>,
    pub rate: Option<Spanned<Rate>>,
    pub stages: Option<Spanned<Vec<Spanned<StageKeys>>>>,
    pub duration: Option<Spanned<Period>>,
    pub iterations: Option<Spanned<NonZeroU64>>,
    pub arrivals: Option<Spacing>,
    pub max_users: Option<Users>,
}

/// Moves those keys out of a table's. Each table declares them itself, because its help for them is
/// its own, and serde's `flatten` would lose their spans and let unknown keys pass.
macro_rules! schedule_keys {
    ($keys:ident) => {
        $crate::schedule::ScheduleKeys {
            users: $keys.users,
            rate: $keys.rate,
            stages: $keys.stages,
            duration: $keys.duration,
            iterations: $keys.iterations,
            arrivals: $keys.arrivals,
            max_users: $keys.max_users,
        }
    };
}
pub(crate) use schedule_keys;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct OpenSchedule {
    /// The shape, and whether it is one of rates.
    pub shape: Option<(Shape, bool)>,
    pub extent: Option<Extent>,
    pub spacing: Option<Spacing>,
    pub most_users: Option<Users>,
    pub start_after: Duration,
    /// A duration that was given beside a count of iterations. Only a script can have both.
    pub cap: Option<Duration>,
}

impl OpenSchedule {
    pub fn set_level(&mut self, users: Option<Users>, rate: Option<Rate>) {
        let users = users.map(|users| (Shape::flat(users.get().into()), false));
        let rate = rate.map(|rate| (Shape::flat(rate.get()), true));
        self.shape = users.or(rate).or(self.shape.take());
    }

    pub fn set_extent(&mut self, duration: Option<Period>, iterations: Option<NonZeroU64>) {
        if duration.is_some() || iterations.is_some() {
            self.cap = duration.map(Period::get).filter(|_| iterations.is_some());
        }
        self.extent = (iterations.map(Extent::Iterations))
            .or(duration.map(Extent::Duration))
            .or(self.extent);
    }

    /// `noun` says whose keys they are.
    pub fn lay(
        &mut self,
        source: &Source,
        keys: ScheduleKeys,
        noun: &str,
    ) -> Result<(), PlanError> {
        let users = ("users", keys.users.as_ref().map(Spanned::span));
        let rate = ("a rate", keys.rate.as_ref().map(Spanned::span));
        let stages = ("stages", keys.stages.as_ref().map(Spanned::span));
        let duration = ("a duration", keys.duration.as_ref().map(Spanned::span));
        let count = keys.iterations.as_ref().map(Spanned::span);
        let lengths = [stages.clone(), duration, ("a number of iterations", count)];
        for rivals in [[users, rate, stages], lengths] {
            let mut given = rivals
                .into_iter()
                .filter_map(|(name, span)| Some((name, span?)));
            if let (Some((first, _)), Some((second, span))) = (given.next(), given.next()) {
                let problem = format!("this {noun} has both {first} and {second}");
                return Err(source.refusal(span, &problem, "keep one of them"));
            }
        }
        let rate = keys.rate.map(Spanned::into_inner);
        self.set_level(keys.users.map(Spanned::into_inner), rate);
        if let Some(stages) = keys.stages {
            self.lay_stages(source, &stages)?;
        }
        let duration = keys.duration.map(Spanned::into_inner);
        self.set_extent(duration, keys.iterations.map(Spanned::into_inner));
        self.spacing = keys.arrivals.or(self.spacing);
        self.most_users = keys.max_users.or(self.most_users);
        Ok(())
    }

    fn lay_stages(
        &mut self,
        source: &Source,
        stages: &Spanned<Vec<Spanned<StageKeys>>>,
    ) -> Result<(), PlanError> {
        let first = stages.get_ref().first();
        let of_rates = first.is_some_and(|stage| stage.get_ref().rate.is_some());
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
        (self.set_stages((shape, of_rates), length)).map_err(|why| source.fault(stages.span(), why))
    }

    pub fn set_stages(&mut self, level: (Shape, bool), length: Duration) -> Result<(), Invalid> {
        if level.0.area(0.0, level.0.end()) == 0.0 {
            let advice = "give one a level and a time above 0";
            return Err(Invalid::new("these stages make no load", advice));
        }
        (self.extent, self.shape) = (Some(Extent::Duration(length.try_into()?)), Some(level));
        Ok(())
    }

    /// `usual` is the load's, whose `arrivals` and `max_users` hold for every rate that has none of its own.
    pub fn close(
        &self,
        (shape, of_rates): (Shape, bool),
        extent: Extent,
        usual: &Self,
    ) -> LoadSchedule {
        let backlog = (shape.peak() * USUAL_BACKLOG.0).clamp(USUAL_BACKLOG.1, Users::MOST.into());
        let most_users = self.most_users.or(usual.most_users);
        LoadSchedule {
            arrivals: of_rates.then(|| Arrivals {
                spacing: self.spacing.or(usual.spacing).unwrap_or_default(),
                most_users: most_users.map_or(backlog as u32, Users::get),
            }),
            shape,
            extent,
            start_after: self.start_after,
            is_shared: false,
            rules: None,
        }
    }

    /// Refuses keys that only a rate has.
    pub fn vet_without_a_rate(&self) -> Result<(), Invalid> {
        match self.spacing.is_some() || self.most_users.is_some() {
            true => Err(Invalid::new(
                "`arrivals` and `max_users` are for a load at a rate, and this one has users",
                "give it a rate, or leave them out",
            )),
            false => Ok(()),
        }
    }
}
