//! One user goes through each scenario once, and all that happens is told.

use std::time::{Duration, Instant};

use testrig_http::{Action, Driver, Ending, Record, Start};
use testrig_plan::{Load, Plan};
use testrig_protocol::tally::RequestKind;

use crate::journey::{Journeys, Traveller};
use crate::{Error, Inputs};

const LONGEST_TEXT: usize = 6000;

/// Secrets are masked in it.
#[derive(Debug)]
pub enum Scene<'a> {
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

struct Narrator<'a, F> {
    journeys: &'a Journeys,
    tell: F,
    step: usize,
    /// The step is being sent again, to see whether its `until` holds now.
    polling: bool,
}

impl<F: FnMut(Scene<'_>)> Driver for Narrator<'_, F> {
    const TRACES: bool = true;

    async fn admit(&mut self, step: usize) -> Option<Start> {
        self.step = step;
        let now = Instant::now();
        Some(Start {
            planned: now,
            actual: now,
        })
    }

    fn record(&mut self, mut record: Record<'_>) {
        let Some((scenario, step)) = self.journeys.load.steps().nth(self.step) else {
            return;
        };
        let [request, response] = record.texts(&self.journeys.mask, LONGEST_TEXT);
        let exchange = record.exchange;
        self.polling = exchange.kind == RequestKind::Poll;
        if exchange.outcome.is_failure() {
            let (cause, detail) = (exchange.outcome.cause(step), record.detail(step));
            record.notes.push((
                Some(false),
                [cause, detail].join("; ").trim_end_matches("; ").to_owned(),
            ));
        }
        (self.tell)(Scene::Exchange {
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
            .map(|one| self.journeys.mask.applied(&one.to_string()))
            .collect();
        (self.tell)(Scene::Skipped {
            step: &action.step.name,
            conditions,
        });
    }
}

/// Returns whether every step passed.
pub async fn rehearse(
    plan: &Plan,
    load: &Load,
    inputs: Inputs,
    tell: impl FnMut(Scene<'_>),
) -> Result<bool, Error> {
    let journeys = &Journeys::prepare(plan, load, inputs).await?;
    let mut narrator = Narrator {
        journeys,
        tell,
        step: 0,
        polling: false,
    };
    let (mut taken, mut passed) = (vec![0; load.stocks.len()], true);
    for (index, scenario) in load.scenarios.iter().enumerate() {
        (narrator.tell)(Scene::Scenario(&scenario.name));
        let mut row = 0;
        if let Some(stock) = scenario.data.and_then(|data| data.stock) {
            row = taken[stock];
            taken[stock] += 1;
        }
        let mut user = Traveller::new(journeys, index, index as u64, row);
        passed &= user.iterate(journeys, row, &mut narrator).await == Ending::Passed;
    }
    Ok(passed)
}
