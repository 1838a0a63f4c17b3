//! What is certain never to run, so that a plan can be refused before it starts.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::{Extent, Invalid, Load, Per, Scenario, Shape, Step, Term, apportion};

/// The first step that needs a variable which has no value by then, with that variable.
pub fn first_unset(steps: &[Step], mut known: BTreeSet<String>) -> Option<(usize, &String)> {
    fn unset<'t>(
        mut terms: impl Iterator<Item = &'t Term>,
        known: &BTreeSet<String>,
    ) -> Option<&'t String> {
        terms.find_map(|term| match term {
            Term::Variable(name) if !known.contains(name) => Some(name),
            _ => None,
        })
    }
    steps.iter().enumerate().find_map(|(number, step)| {
        let mut missing = None;
        for (name, value) in &step.set {
            missing = missing.or(unset(value.template.terms(), &known));
            known.insert(name.clone());
        }
        missing = missing.or(unset(step.needs(), &known));
        known.extend(step.variables().cloned());
        // A step with an `if` may wait for a later iteration.
        Some((number, missing.filter(|_| step.conditions.is_empty())?))
    })
}

impl Load {
    /// Refuses a load that is certain to leave a scenario or a step out, or to run out of rows.
    pub fn vet_reach(&self) -> Result<(), Invalid> {
        if let Some(lack) = self.lack_of_rows(&None) {
            let advice = "add rows, ask for less, or take them with order = \"cycle\"";
            return Err(Invalid::new(lack, advice));
        }
        if self.finds_capacity {
            return Ok(());
        }
        let (schedule, weights) = (&self.schedules[0], self.weights(0));
        let sharers = weights.iter().filter(|&&weight| weight > 0).count() as u64;
        let (all, noun) = match (schedule.arrivals, schedule.extent) {
            (None, Extent::Iterations(all)) if all.get() < sharers => (all.get(), "iterations"),
            (None, _) => (schedule.shape.peak() as u64, "users"),
            (_, Extent::Iterations(all)) => (all.get(), "iterations"),
            (_, Extent::Duration(time)) => (
                schedule.shape.area(0.0, time.get().as_secs_f64()).ceil() as u64,
                "iterations",
            ),
        };
        for (scenario, share) in self.scenarios.iter().zip(apportion(all, &weights)) {
            if share == 0 && scenario.schedule == 0 && sharers > 1 {
                return Err(Invalid::new(
                    format!(
                        "the scenario {} would never run: its weight gives it none of the {noun}, of which there are {all}",
                        scenario.name
                    ),
                    format!("ask for more {noun}, or raise its weight"),
                ));
            }
            let duration = self.schedules[scenario.schedule].extent.duration();
            duration.map_or(Ok(()), |duration| fits(scenario, duration))?;
        }
        Ok(())
    }

    /// Says which table is certain to run out of unique rows. `changed` replaces the shape of the first schedule.
    pub fn lack_of_rows(&self, changed: &Option<Shape>) -> Option<String> {
        let needs = Vec::from_iter(self.schedules.iter().enumerate().map(|(number, schedule)| {
            let shape = self.shape_of(number, changed);
            let (users, iterations) = match (schedule.arrivals, schedule.extent) {
                (None, Extent::Duration(_)) => (shape.peak(), shape.peak()),
                (None, Extent::Iterations(all)) => (shape.peak(), all.get() as f64),
                (Some(_), Extent::Duration(time)) => {
                    (1.0, shape.area(0.0, time.get().as_secs_f64()))
                }
                (Some(_), Extent::Iterations(all)) => (1.0, all.get() as f64),
            };
            [users, iterations].map(|all| apportion(all as u64, &self.weights(number)))
        }));
        self.quotas.iter().find_map(|quota| {
            let needs = quota.takers.iter().map(|&(scenario, per)| {
                needs[self.scenarios[scenario].schedule][usize::from(per == Per::Iteration)][scenario]
            });
            let (needed, size, name) = (needs.sum::<u64>(), quota.size?, &self.tables[quota.table?].name);
            (needed > size).then(|| format!("{name} has too few rows: this load takes at least {needed} unique ones, and it has {size}"))
        })
    }
}

fn fits(scenario: &Scenario, duration: Duration) -> Result<(), Invalid> {
    let mut thought = Duration::ZERO;
    for step in &scenario.steps {
        if thought >= duration {
            let [thought, duration] = [thought, duration].map(humantime::format_duration);
            return Err(Invalid::new(
                format!(
                    "no user would reach the step {}: users think for at least {thought} before it, and the load lasts {duration}",
                    step.name
                ),
                "make the load longer, or the thinking shorter",
            ));
        }
        let rounds = match &step.until {
            _ if !step.conditions.is_empty() => 0,
            Some(_) => 1,
            None => step.repeat,
        };
        thought = thought.saturating_add(step.think.range().start().saturating_mul(rounds));
    }
    Ok(())
}
