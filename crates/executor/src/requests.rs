//! A plan's HTTP steps as an executor. Each walk is a new user, with its own cookies and variables.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use testrig_http::{Action, Driver, Ending, Facts, Record, Scope, Session, Start, Value, Web};
use testrig_plan::{Executors, Plan, Scalar, placeholder_of};
use testrig_protocol::model::{LAUNCH, Status, Step, StepResult};
use testrig_secrets::Mask;

use crate::Fault;

const LONGEST_TEXT: usize = 3000;

/// What the executors of one pool share.
pub(crate) struct Script {
    web: Web,
    actions: Vec<Action>,
    variables: Vec<(String, Scalar)>,
    facts: Arc<Facts>,
    mask: Mask,
}

impl Script {
    pub async fn prepare(
        plan: &Plan,
        facts: Facts,
        attachments: Vec<Vec<u8>>,
    ) -> Result<Self, Fault> {
        let Some(Executors::Steps(steps)) = plan.work.model().map(|model| &model.executors) else {
            return Err(Fault::new("the plan has no steps"));
        };
        let web = Web::prepare(plan, &steps.http, &facts.secrets).await?;
        let attachments = Vec::from_iter(attachments.into_iter().map(Bytes::from));
        Ok(Self {
            actions: Action::in_any_order(&steps.steps, &web, &attachments),
            web,
            variables: steps.variables.clone(),
            mask: facts.secrets.mask_with(plan, &attachments),
            facts: facts.into(),
        })
    }

    fn session(&self, walk: u32) -> Session {
        let mut scope = Scope::new(self.facts.clone(), walk.into());
        // A variable that cannot be filled in has no value, which fails the step that needs it.
        self.variables
            .chunks(1)
            .for_each(|variable| _ = scope.assign(variable));
        Session::new(scope, None)
    }
}

pub struct Requests {
    script: Rc<Script>,
    session: Session,
    /// The numbers of the steps with `once` that this walk has passed.
    passed: Vec<usize>,
}

/// Keeps the failure of a step.
struct FailureRecorder<'a> {
    action: &'a Action,
    mask: &'a Mask,
    answer: StepResult,
}

impl Driver for FailureRecorder<'_> {
    async fn admit(&mut self, _: usize) -> Option<Start> {
        Some(Start::now())
    }

    fn record(&mut self, mut record: Record<'_>) {
        let (outcome, step) = (record.exchange.outcome, Some(&self.action.step));
        if outcome.is_failure() {
            let texts = record.texts(self.mask, LONGEST_TEXT);
            self.answer.output = texts.map(|text| text.trim_end().to_owned()).join("\n\n");
            let cause = self.mask.applied(&outcome.cause(step));
            self.answer.result = [cause.clone(), record.detail(step)]
                .join("; ")
                .trim_end_matches("; ")
                .to_owned();
            self.answer.cause = format!("{} {cause}", self.action.number);
        }
    }

    async fn pause(&mut self, time: Duration) -> bool {
        tokio::time::sleep(time).await;
        true
    }
}

/// A check names the model's variables, and a person needs their values too.
fn explained(mut answer: StepResult, step: &Step, mask: &Mask) -> StepResult {
    let named = answer.result.replace(' ', "");
    let used = step.data.iter().filter(|(name, _)| {
        named.contains(&format!("{{{{{name}}}}}"))
            || named.contains(&format!("{{{{{}}}}}", placeholder_of(name)))
    });
    for (name, value) in used {
        answer.result += &format!("; {name} is {}", mask.excerpt(&value.to_string(), 100));
    }
    StepResult {
        status: Status::Fail,
        ..answer
    }
}

impl Requests {
    pub(crate) fn new(script: Rc<Script>) -> Self {
        Self {
            session: script.session(0),
            script,
            passed: Vec::new(),
        }
    }

    pub(crate) async fn perform(&mut self, step: &Step, walk: u32) -> StepResult {
        let (script, mut answer) = (&*self.script, StepResult::default());
        if step.is(LAUNCH) {
            (self.session, self.passed) = (script.session(walk), Vec::new());
        }
        self.session.scope.iteration += 1;
        for (name, value) in &step.data {
            let value = Value::read(&value.to_string()).into_owned();
            self.session.scope.set(&placeholder_of(name), Some(value));
        }
        for action in &script.actions {
            if action.step.name != step.name || self.passed.contains(&action.number) {
                continue;
            }
            let mut recorder = FailureRecorder {
                action,
                mask: &script.mask,
                answer: StepResult::default(),
            };
            let performed = self.session.perform(&script.web, action, &mut recorder);
            match performed.await {
                None => continue,
                Some(Ending::Passed) if action.step.once => self.passed.push(action.number),
                Some(Ending::Passed) => {}
                Some(_) => return explained(recorder.answer, step, &script.mask),
            }
            // What is extracted into one of the model's own variables goes back to it.
            for name in step.data.keys() {
                let own = placeholder_of(name);
                if action.step.extract.iter().any(|(other, _)| *other == own)
                    && let Some(value) = self.session.scope.json_of(&own)
                {
                    answer.data.insert(name.clone(), value);
                }
            }
        }
        answer
    }
}
