//! Executors that are started and ended together.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::{Arc, Mutex, MutexGuard};

use futures_util::future::join_all;
use testrig_client::Access;
use testrig_http::Facts;
use testrig_os::guard::Program;
use testrig_plan::{Dialect, Plan};
use testrig_protocol::RunId;
use testrig_protocol::model::{Answer, Introduction, Sought, Step};
use testrig_protocol::worker::Instance;
use testrig_secrets::Mask;
use tokio::sync::watch;

use crate::Fault;
use crate::bridge::Bridge;
use crate::child::Log;
use crate::lines::Lines;
use crate::link::{LAST_LOOK, Link};
use crate::requests::{Requests, Script};
use crate::timer::Timer;

/// How steps are carried out.
pub enum Method {
    Command {
        program: Program,
        dialect: Dialect,
        model: String,
        /// It hears all that the command logs.
        log: fn(&str),
    },
    /// By the plan's steps, with the contents of its attachments.
    Requests(Arc<Plan>, Facts, Vec<Vec<u8>>),
}

pub struct Brief {
    pub access: Access,
    pub sought: Sought,
    pub name: String,
    pub count: u32,
    pub method: Method,
    pub mask: Mask,
    pub memory: Memory,
}

/// What executors know of themselves, by their numbers. A crew that follows another under one
/// lease goes on from it, so that the hub knows them again and no failure is forgotten.
#[derive(Clone, Default)]
pub struct Memory(Arc<Mutex<BTreeMap<u32, Introduction>>>);

impl Memory {
    pub(crate) fn lock(&self) -> MutexGuard<'_, BTreeMap<u32, Introduction>> {
        self.0.lock().expect("no holder panics")
    }

    /// A failure that the hub has not been told of.
    pub fn unreported(&self) -> Option<Fault> {
        self.lock().values().find_map(crate::link::unreported)
    }
}

pub(crate) enum Performer {
    Lines(Box<Lines>),
    Bridge(Box<Bridge>),
    Requests(Box<Requests>),
}

impl Performer {
    pub async fn perform(
        &mut self,
        step: &Step,
        walk: u32,
        timer: &mut Timer,
    ) -> Result<Answer, Fault> {
        match self {
            Self::Lines(lines) => lines.perform(step, timer).await,
            Self::Bridge(bridge) => bridge.perform(step, timer).await,
            Self::Requests(requests) => {
                let answer = timer.run(requests.perform(step, walk)).await;
                Ok(answer.unwrap_or_else(|silence| silence))
            }
        }
    }

    /// Whether it can take no further walk.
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

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Order {
    Work,
    /// After the step in hand, and the last.
    Leave,
    End,
}

/// Dropping it ends its executors.
pub struct Crew {
    order: watch::Sender<Order>,
    run: watch::Receiver<Option<RunId>>,
    outcome: watch::Receiver<Option<Result<(), Fault>>>,
}

impl Crew {
    pub fn start(brief: Brief) -> std::io::Result<Self> {
        let (order, orders) = watch::channel(Order::Work);
        let ((joined, run), (ended, outcome)) = (watch::channel(None), watch::channel(None));
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        std::thread::Builder::new()
            .name("executors".to_owned())
            .spawn(move || {
                let program = match &brief.method {
                    Method::Command { program, .. } => Some(program.clone()),
                    Method::Requests(..) => None,
                };
                runtime.block_on(async {
                    let (last, memory) = (orders.clone(), brief.memory.clone());
                    let outcome = until_ended(work(brief, orders, &joined), last, &memory).await;
                    if let Some(program) = program {
                        program.all_ended().await;
                    }
                    ended.send_replace(Some(outcome));
                });
            })?;
        Ok(Self {
            order,
            run,
            outcome,
        })
    }

    /// The run that they have attached to. `None` if they have ended without one.
    pub async fn run(&mut self) -> Option<RunId> {
        *self.run.wait_for(Option::is_some).await.ok()?
    }

    pub fn leave(&self) {
        self.order.send_replace(Order::Leave);
    }

    /// Waits until no process of theirs is left. It is safe to cancel, and to call again.
    pub async fn outcome(&mut self) -> Result<(), Fault> {
        let outcome = self
            .outcome
            .wait_for(Option::is_some)
            .await
            .ok()
            .and_then(|outcome| outcome.clone());
        outcome.unwrap_or_else(|| {
            Err(Fault::new(
                "the executors crashed; this is a bug in testrig",
            ))
        })
    }

    /// Ends them where they are.
    pub async fn end(&mut self) -> Result<(), Fault> {
        self.order.send_replace(Order::End);
        self.outcome().await
    }
}

/// Does the `work` until the order to end. A failure that the hub has not heard of comes before any other outcome.
async fn until_ended(
    work: impl Future<Output = Result<(), Fault>>,
    mut orders: watch::Receiver<Order>,
    memory: &Memory,
) -> Result<(), Fault> {
    let end = async {
        let _ = orders.wait_for(|order| *order == Order::End).await;
        tokio::time::sleep(LAST_LOOK).await;
    };
    let outcome = tokio::select! {
        biased;
        outcome = work => outcome,
        () = end => Ok(()),
    };
    memory.unreported().map_or(outcome, Err)
}

/// It fails only if they all do: the hub tells of each that it drops.
async fn work(
    brief: Brief,
    orders: watch::Receiver<Order>,
    joined: &watch::Sender<Option<RunId>>,
) -> Result<(), Fault> {
    testrig_os::process::crash_point("model");
    let mut performers = Vec::new();
    match brief.method {
        Method::Requests(plan, facts, attachments) => {
            let script = Rc::new(Script::prepare(&plan, facts, attachments).await?);
            performers.extend(
                (0..brief.count).map(|_| Performer::Requests(Requests::new(script.clone()).into())),
            );
        }
        Method::Command {
            program,
            dialect,
            model,
            log,
        } => {
            for number in 1..=brief.count {
                let (mut program, log) = (
                    program.clone(),
                    Log {
                        tell: log,
                        mask: brief.mask.clone(),
                    },
                );
                program.set("TESTRIG_EXECUTOR", number.to_string());
                // Otherwise its answers would wait in a buffer.
                program.set("PYTHONUNBUFFERED", "1");
                performers.push(match dialect {
                    Dialect::Json => Performer::Lines(Lines::new(program, log).into()),
                    Dialect::Mbt => {
                        Performer::Bridge(Bridge::open(program, &model, log).await?.into())
                    }
                });
            }
        }
    }
    let each = (1..).zip(performers).map(|(number, performer): (u32, _)| {
        let name = if brief.count == 1 {
            brief.name.clone()
        } else {
            format!("{}/{number}", brief.name)
        };
        let link = Link {
            access: &brief.access,
            sought: brief.sought.clone(),
            memory: (&brief.memory, number),
            introduction: brief
                .memory
                .lock()
                .remove(&number)
                .unwrap_or_else(|| Introduction {
                    name,
                    key: Some(Instance(rand::random())),
                    ..Introduction::default()
                }),
            mask: &brief.mask,
            orders: orders.clone(),
            joined,
        };
        link.serve(performer)
    });
    let outcomes = join_all(each).await;
    outcomes.into_iter().reduce(Result::or).unwrap_or(Ok(()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_failure_that_is_read_just_after_the_order_to_end_is_the_outcome() {
        let (memory, (_order, orders)) = (Memory::default(), watch::channel(Order::End));
        let work = async {
            // As after a freeze, the order is seen before the pipe.
            tokio::task::yield_now().await;
            let unheard = Some(("e_Open".to_owned(), Answer::failure("it is jammed")));
            memory.lock().entry(1).or_default().unheard = unheard;
            std::future::pending().await
        };
        let fault = until_ended(work, orders, &memory).await.unwrap_err();
        assert_eq!(fault.late_failure.unwrap().result, "it is jammed");
    }
}
