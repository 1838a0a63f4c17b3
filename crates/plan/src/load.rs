//! The `[load]` table, in the making.

use toml::Spanned;

use crate::draft::replace;
use crate::layer::LoadKeys;
use crate::source::Source;
use crate::step::OpenStep;
use crate::{Extent, Flags, Invalid, Load, Period, PlanError, Target, Think, Threshold, Users};

#[derive(Debug)]
pub(crate) struct OpenLoad {
    /// Of its scenario or step.
    pub name: Option<String>,
    users: Users,
    extent: Extent,
    think: Think,
    thresholds: Vec<Threshold>,
    step: OpenStep,
}

impl OpenLoad {
    pub fn new(step: OpenStep) -> Self {
        Self {
            name: None,
            users: Users::DEFAULT,
            extent: Extent::Duration(Period::seconds(10)),
            think: Think::default(),
            thresholds: Vec::new(),
            step,
        }
    }

    pub fn apply(&mut self, flags: &Flags) {
        replace(&mut self.users, flags.users);
        replace(&mut self.extent, flags.duration.map(Extent::Duration));
        replace(&mut self.extent, flags.iterations.map(Extent::Iterations));
        replace(&mut self.think, flags.think);
        self.thresholds.extend(flags.thresholds.iter().cloned());
    }

    pub fn finish(mut self, target: Option<Target>) -> Result<Load, PlanError> {
        if !self.thresholds.iter().any(Threshold::is_on_failures) {
            self.thresholds.push("failed < 1%".parse()?);
        }
        Ok(Load {
            users: self.users,
            extent: self.extent,
            think: self.think,
            step: self.step.close(target)?,
            thresholds: self.thresholds,
        })
    }

    pub fn lay(&mut self, source: &Source, load: LoadKeys) -> Result<(), PlanError> {
        if let (Some(_), Some(iterations)) = (load.duration, &load.iterations) {
            let problem = "this load has both a duration and a number of iterations";
            let invalid = Invalid::new(problem, "keep one of them");
            return Err(source.fault(iterations.span(), invalid));
        }
        replace(&mut self.users, load.users);
        replace(&mut self.extent, load.duration.map(Extent::Duration));
        let iterations = load.iterations.map(Spanned::into_inner);
        replace(&mut self.extent, iterations.map(Extent::Iterations));
        replace(&mut self.think, load.think);
        replace(&mut self.thresholds, load.thresholds);

        let Some(scenario) = only(source, load.scenario, "scenario")? else {
            return Ok(());
        };
        let (span, scenario) = (scenario.span(), scenario.into_inner());
        replace(&mut self.think, scenario.think);
        let step = only(source, scenario.step, "step")?.ok_or_else(|| {
            let advice = "add [[load.scenario.step]] with request = \"GET /\"";
            source.fault(span, Invalid::new("this scenario has no step", advice))
        })?;
        let mut step = step.into_inner();
        self.name = scenario.name.or(step.name.take());
        self.step = OpenStep::read(source, step)?;
        Ok(())
    }
}

fn only<T>(
    source: &Source,
    mut tables: Vec<Spanned<T>>,
    what: &str,
) -> Result<Option<Spanned<T>>, PlanError> {
    if let Some(second) = tables.get(1) {
        let problem = format!("a load has one {what}, and this is a second");
        let invalid = Invalid::new(problem, "move it to a plan of its own");
        return Err(source.fault(second.span(), invalid));
    }
    Ok(tables.pop())
}
