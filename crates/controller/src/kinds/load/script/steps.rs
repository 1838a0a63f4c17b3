//! The steps of a script, which are the names of its requests.

use testrig_metrics::{Metrics, Tags, names};
use testrig_plan::{Load, Step};

use crate::kinds::load::state::LoadBody;

impl LoadBody {
    /// Adds the steps of these series to the load. Beyond the limit, they become the step `other`.
    pub(crate) fn learn_steps(&mut self, series: &mut Metrics) {
        if self.load.script.is_none() {
            return;
        }
        let scenarios = &mut self.load.scenarios;
        let before: usize = scenarios.iter().map(|one| one.steps.len()).sum();
        let mut count = before;
        series.retag(|tags: &Tags| {
            let (name, owner) = (tags.get(names::STEP)?, tags.get(names::SCENARIO)?);
            let steps = &mut scenarios.iter_mut().find(|one| one.name == owner)?.steps;
            let is_known = |steps: &[Step], name: &str| steps.iter().any(|one| one.name == name);
            let fits = count < Load::MOST_STEPS || is_known(steps, name);
            let name = if fits { name } else { Metrics::OTHER };
            if !is_known(steps, name) {
                count += 1;
                steps.push(Step {
                    name: name.to_owned(),
                    ..Step::default()
                });
            }
            (!fits).then(|| tags.clone().with(names::STEP, name))
        });
        if count > before {
            scenarios.iter_mut().fold(0, |first, scenario| {
                scenario.first_step = first;
                scenario.step_numbers().end
            });
            self.index_steps();
        }
    }
}
