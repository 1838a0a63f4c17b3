//! The ways in which an executor carries a step out, behind one type.

use std::rc::Rc;
use std::sync::Arc;

use testrig_http::Facts;
use testrig_os::guard::Program;
use testrig_plan::{Dialect, Plan};
use testrig_protocol::model::{Step, StepResult};
use testrig_secrets::Mask;

use crate::bridge::Bridge;
use crate::child::Log;
use crate::lines::Lines;
use crate::requests::{Requests, Script};
use crate::{Fault, Timer};

/// How steps are carried out.
pub enum Method {
    Command {
        program: Program,
        dialect: Dialect,
        model: String,
        /// A function that is given all that the command logs.
        log: fn(&str),
    },
    /// Steps are carried out as the plan's HTTP requests, with the contents of its attachments.
    Requests(Arc<Plan>, Facts, Vec<Vec<u8>>),
}

impl Method {
    /// Prepares `count` executors. `mask` hides secrets in what their commands log.
    pub async fn step_runners(self, count: u32, mask: &Mask) -> Result<Vec<StepRunner>, Fault> {
        let mut step_runners = Vec::new();
        match self {
            Self::Requests(plan, facts, attachments) => {
                let script = Rc::new(Script::prepare(&plan, facts, attachments).await?);
                step_runners.extend(
                    (0..count).map(|_| StepRunner::Requests(Requests::new(script.clone()).into())),
                );
            }
            Self::Command {
                program,
                dialect,
                model,
                log,
            } => {
                for number in 1..=count {
                    let mut program = program.clone();
                    let log = Log {
                        tell: log,
                        mask: mask.clone(),
                    };
                    program.set("TESTRIG_EXECUTOR", number.to_string());
                    // Otherwise Python's answers would wait in a buffer.
                    program.set("PYTHONUNBUFFERED", "1");
                    step_runners.push(match dialect {
                        Dialect::Json => StepRunner::Lines(Lines::new(program, log).into()),
                        Dialect::Mbt => {
                            StepRunner::Bridge(Bridge::open(program, &model, log).await?.into())
                        }
                    });
                }
            }
        }
        Ok(step_runners)
    }
}

/// One executor's means of carrying steps out.
pub enum StepRunner {
    Lines(Box<Lines>),
    Bridge(Box<Bridge>),
    Requests(Box<Requests>),
}

impl StepRunner {
    pub async fn perform(
        &mut self,
        step: &Step,
        walk: u32,
        timer: &mut Timer,
    ) -> Result<StepResult, Fault> {
        match self {
            Self::Lines(lines) => lines.perform(step, timer).await,
            Self::Bridge(bridge) => bridge.perform(step, timer).await,
            Self::Requests(requests) => {
                let answer = timer.run(requests.perform(step, walk)).await;
                Ok(answer.unwrap_or_else(|silence| silence))
            }
        }
    }

    /// Whether the runner can take no further walk.
    pub fn has_ended(&self) -> bool {
        matches!(self, Self::Bridge(bridge) if bridge.has_ended())
    }

    /// Gives a command a moment to exit by itself.
    pub async fn finish(self) {
        match self {
            Self::Lines(lines) => lines.finish().await,
            Self::Bridge(bridge) => bridge.finish().await,
            Self::Requests(_) => {}
        }
    }
}
