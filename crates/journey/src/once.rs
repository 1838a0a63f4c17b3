//! A load's setup and teardown. One user goes through them, and nothing is measured.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use testrig_http::{Driver, Ending, Record, SharedVariables, Start};
use testrig_load::{UserId, Workload};
use testrig_plan::{Once, Period, Scenario};
use testrig_protocol::measures::Sample;
use testrig_protocol::units;
use testrig_protocol::worker::OnceResult;

use crate::context::Context;
use crate::journeys::Journeys;

/// Every order of a load carries the variables of its setup.
const MOST_BYTES: usize = 256_000;

#[derive(Debug, thiserror::Error)]
#[error("the hub has lost the key to the variables of the setup; submit the run again")]
pub struct VariablesError;

/// Keeps the first failure of a scenario.
struct FailureKeeper<'a> {
    context: &'a Context,
    scenario: &'a Scenario,
    step: usize,
    failure: &'a mut Option<Sample>,
}

impl Driver for FailureKeeper<'_> {
    async fn admit(&mut self, step: usize) -> Option<Start> {
        self.step = step;
        Some(Start::now())
    }

    fn record(&mut self, mut record: Record<'_>) {
        if record.exchange.outcome.is_failure() && self.failure.is_none() {
            let (name, step) = (&self.scenario.name, self.scenario.step(self.step));
            let failure = record.failure(step, &self.context.load.http, &self.context.mask);
            *self.failure = Some(failure.to_sample([name, step.map_or(name, |step| &step.name)]));
        }
    }

    async fn pause(&mut self, time: Duration) -> bool {
        tokio::time::sleep(time).await;
        true
    }
}

impl Journeys {
    /// A setup ends at its first failure. Each scenario of a teardown runs, whatever came of the others.
    pub async fn run_once(&self, role: Once, limit: Period) -> Result<OnceResult, VariablesError> {
        let (context, mut failure) = (&*self.context, None);
        let id = UserId {
            source: self.sources.first().copied(),
            ..UserId::default()
        };
        let mut user = None;
        let all = async {
            for journey in self.journeys(|load| load.once(role)) {
                let scenario = &journey.scenario;
                let user = user.get_or_insert_with(|| journey.user(id));
                let keeper = FailureKeeper {
                    context,
                    scenario,
                    step: 0,
                    failure: &mut failure,
                };
                if journey.go_through(user, 0, keeper).await != Ending::Passed
                    && role == Once::Setup
                {
                    break;
                }
            }
        };
        // The teardown needs the variables of a setup that ran out of time, too.
        if tokio::time::timeout(limit.get(), all).await.is_err() {
            let summary = format!("it was still running after timeouts.setup, which is {limit}");
            let (step, cause) = (format!("the {role}"), "timed out".to_owned());
            failure = Some(Sample {
                step,
                cause,
                summary,
                ..Sample::default()
            });
        }
        let Some(user) = user.filter(|_| role == Once::Setup) else {
            return Ok(OnceResult {
                variables: None,
                failure,
            });
        };
        let shared = user.session.scope.to_shared(context.load.setup_variables());
        let json = serde_json::to_vec(&shared).unwrap_or_default();
        if json.len() > MOST_BYTES {
            let failure = failure.or(Some(too_large(&context.load.setup[0], json.len())));
            return Ok(OnceResult {
                variables: None,
                failure,
            });
        }
        let key = context
            .facts
            .secrets
            .variables_key()
            .ok_or(VariablesError)?;
        Ok(OnceResult {
            variables: Some(BASE64_STANDARD.encode(key.encrypt(json))),
            failure,
        })
    }

    /// Gives all users the variables that the setup has left, on whichever agent it ran.
    pub fn share(&self, variables: &str) -> Result<(), VariablesError> {
        let facts = &self.context.facts;
        let read = || -> Option<SharedVariables> {
            let bytes = BASE64_STANDARD.decode(variables).ok()?;
            serde_json::from_slice(&facts.secrets.variables_key()?.decrypt(bytes)?).ok()
        };
        if facts.shared.get().is_none() {
            let _ = facts.shared.set(read().ok_or(VariablesError)?);
        }
        Ok(())
    }
}

fn too_large(scenario: &Scenario, bytes: usize) -> Sample {
    let [size, most] = [bytes, MOST_BYTES].map(|bytes| units::bytes(bytes as u64));
    Sample {
        scenario: scenario.name.clone(),
        step: scenario.name.clone(),
        cause: "variables too large".to_owned(),
        summary: format!(
            "its variables have {size}, and may have {most}; extract less, or use a data file"
        ),
        ..Sample::default()
    }
}
