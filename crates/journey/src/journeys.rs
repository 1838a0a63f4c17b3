//! All scenarios of a load, made ready on one worker.

use std::net::Ipv4Addr;
use std::sync::Arc;

use testrig_http::PrepareError;
use testrig_load::Workloads;
use testrig_plan::{Load, Plan, Scenario};

use crate::context::{Context, Inputs};
use crate::journey::Journey;

const DESCRIPTORS_PER_COMMAND: u64 = 5;

pub struct Journeys {
    pub(crate) context: Arc<Context>,
    /// The load with its credentials.
    typed: Load,
    pub(crate) sources: Vec<Ipv4Addr>,
}

impl Journeys {
    /// Does all that can be done before the first request.
    pub async fn prepare(plan: &Plan, load: &Load, inputs: Inputs) -> Result<Self, PrepareError> {
        let typed = inputs
            .secrets
            .unseal(plan)
            .work
            .load()
            .unwrap_or(load)
            .clone();
        let sources = inputs.sources.clone();
        let context = Arc::new(Context::prepare(plan, [load, &typed], inputs).await?);
        context.web.try_sources(&sources).await?;
        Ok(Self {
            context,
            typed,
            sources,
        })
    }

    /// Chooses a workload for each scenario, in their order.
    pub fn workloads(&self) -> Workloads {
        let mut workloads = self.context.web.workloads(self.sources.clone());
        if self.typed.runs_commands() {
            workloads.descriptors_per_user =
                workloads.descriptors_per_user.max(DESCRIPTORS_PER_COMMAND);
        }
        for journey in self.journeys(|load| &load.scenarios) {
            workloads.push(journey);
        }
        workloads
    }

    pub(crate) fn journeys(
        &self,
        scenarios: impl Fn(&Load) -> &[Scenario],
    ) -> impl Iterator<Item = Journey> {
        let pairs = scenarios(&self.context.load)
            .iter()
            .zip(scenarios(&self.typed));
        pairs.map(|(sealed, typed)| Journey::new(&self.context, [sealed, typed]))
    }
}
