//! One user goes through each scenario once, and all that happens is told.

use std::time::Duration;

use testrig_http::{Action, Driver, Ending, PrepareError, Record, Start};
use testrig_load::{RequestKind, UserId, Workload};
use testrig_plan::{Load, Once, Plan, Scenario};
use testrig_secrets::Mask;

use crate::context::Inputs;
use crate::journey::{Journey, JourneyUser};
use crate::journeys::Journeys;

const LONGEST_TEXT: usize = 6000;

/// One thing that happens in a dry run, with secrets masked.
#[derive(Debug)]
pub enum DryRunEvent<'a> {
    Scenario(&'a str),
    /// A step whose conditions did not all hold.
    Skipped {
        step: &'a str,
        conditions: Vec<String>,
    },
    Exchange {
        step: &'a str,
        request: String,
        response: String,
        time: Duration,
        has_failed: bool,
        /// Each check with whether it held, and each value that was taken.
        notes: Vec<(Option<bool>, String)>,
    },
}

struct DryRunDriver<'a, F> {
    scenario: &'a Scenario,
    mask: &'a Mask,
    tell: &'a mut F,
    step: usize,
    /// The step is being sent again, to see whether its `until` holds now.
    polling: bool,
}

impl<F: FnMut(DryRunEvent<'_>)> Driver for DryRunDriver<'_, F> {
    const TRACES: bool = true;

    async fn admit(&mut self, step: usize) -> Option<Start> {
        self.step = step;
        Some(Start::now())
    }

    fn record(&mut self, mut record: Record<'_>) {
        let (scenario, step) = (self.scenario, self.scenario.step(self.step));
        let [request, response] = record.texts(self.mask, LONGEST_TEXT);
        let exchange = record.exchange;
        self.polling = exchange.kind == RequestKind::Poll;
        if exchange.outcome.is_failure() {
            let (cause, detail) = (exchange.outcome.cause(step), record.detail(step));
            record.notes.push((
                Some(false),
                [cause, detail].join("; ").trim_end_matches("; ").to_owned(),
            ));
        }
        (self.tell)(DryRunEvent::Exchange {
            step: step.map_or(&scenario.name, |step| &step.name),
            request,
            response,
            time: exchange.end - exchange.start.actual,
            has_failed: exchange.outcome.is_failure(),
            notes: record.notes,
        });
    }

    /// Nobody wants to wait while a user thinks, but a server may need the time between polls.
    async fn pause(&mut self, time: Duration) -> bool {
        if self.polling {
            tokio::time::sleep(time).await;
        }
        true
    }

    fn skip(&mut self, action: &Action) {
        let conditions = action
            .step
            .conditions
            .iter()
            .map(|one| self.mask.applied(&one.to_string()))
            .collect();
        (self.tell)(DryRunEvent::Skipped {
            step: &action.step.name,
            conditions,
        });
    }
}

/// Returns whether every step passed. After a setup that fails, only the teardown runs.
pub async fn dry_run(
    plan: &Plan,
    load: &Load,
    inputs: Inputs,
    mut tell: impl FnMut(DryRunEvent<'_>),
) -> Result<bool, PrepareError> {
    let journeys = Journeys::prepare(plan, load, inputs).await?;
    let context = &journeys.context;
    let mut narrate = async |journey: &Journey, user: &mut JourneyUser, row: u64| {
        let (scenario, mask) = (&journey.scenario, &context.mask);
        tell(DryRunEvent::Scenario(&scenario.name));
        let driver = DryRunDriver {
            scenario,
            mask,
            tell: &mut tell,
            step: 0,
            polling: false,
        };
        journey.go_through(user, row, driver).await == Ending::Passed
    };
    let (mut passed, mut user) = (true, None);
    for journey in journeys.journeys(|load| load.once(Once::Setup)) {
        let user = user.get_or_insert_with(|| journey.user(UserId::default()));
        passed = passed && narrate(&journey, user, 0).await;
    }
    if let Some(user) = user.take() {
        let _ = context
            .facts
            .shared
            .set(user.session.scope.to_shared(load.setup_variables()));
    }
    let (mut taken, is_set_up) = (vec![0; load.quotas.len()], passed);
    for (number, journey) in (1..)
        .zip(journeys.journeys(|load| &load.scenarios))
        .filter(|_| is_set_up)
    {
        let mut row = 0;
        if let Some(quota) = journey.scenario.data.and_then(|data| data.quota) {
            (row, taken[quota]) = (taken[quota], taken[quota] + 1);
        }
        let mut user = journey.user(UserId {
            number,
            row,
            source: None,
        });
        passed &= narrate(&journey, &mut user, row).await;
    }
    for journey in journeys.journeys(|load| load.once(Once::Teardown)) {
        let user = user.get_or_insert_with(|| journey.user(UserId::default()));
        passed &= narrate(&journey, user, 0).await;
    }
    Ok(passed)
}
