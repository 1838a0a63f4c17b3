//! A pool of executors on a thread of their own. Each takes a model's steps from a hub.

mod link;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use futures_util::future::join_all;
use testrig_client::Access;
use testrig_executor::{Fault, Method};
use testrig_protocol::RunId;
use testrig_protocol::model::{ExecutorHello, WantedExecution};
use testrig_protocol::worker::Instance;
use testrig_secrets::Mask;
use tokio::sync::watch;

use self::link::{LAST_LOOK, Link};

pub struct PoolSpec {
    pub access: Access,
    pub wanted: WantedExecution,
    pub name: String,
    pub count: u32,
    pub method: Method,
    pub mask: Mask,
    pub memory: Memory,
}

/// What executors know of themselves, by their numbers. A pool that follows another under one
/// lease goes on from it, so that the hub knows them again and no failure is forgotten.
#[derive(Clone, Default)]
pub struct Memory(Arc<Mutex<BTreeMap<u32, ExecutorHello>>>);

impl Memory {
    fn lock(&self) -> MutexGuard<'_, BTreeMap<u32, ExecutorHello>> {
        self.0.lock().expect("no holder panics")
    }

    /// A failure that the hub has not been told of.
    pub fn unreported(&self) -> Option<Fault> {
        self.lock().values().find_map(link::unreported)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Order {
    Work,
    /// Leave after the step in hand, and the last step.
    Leave,
    End,
}

/// A pool of executors, which end when it is dropped.
pub struct ExecutorPool {
    order: watch::Sender<Order>,
    run: watch::Receiver<Option<RunId>>,
    outcome: watch::Receiver<Option<Result<(), Fault>>>,
}

impl ExecutorPool {
    pub fn start(spec: PoolSpec) -> std::io::Result<Self> {
        let (order, orders) = watch::channel(Order::Work);
        let ((joined, run), (ended, outcome)) = (watch::channel(None), watch::channel(None));
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        std::thread::Builder::new()
            .name("executors".to_owned())
            .spawn(move || {
                let program = match &spec.method {
                    Method::Command { program, .. } => Some(program.clone()),
                    Method::Requests(..) => None,
                };
                runtime.block_on(async {
                    let (last, memory) = (orders.clone(), spec.memory.clone());
                    let outcome = until_ended(work(spec, orders, &joined), last, &memory).await;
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

    /// The run that the executors have attached to. `None` if they have ended without one.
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

    /// Ends the executors where they are.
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

/// The work fails only if all executors do: the hub tells of each that it drops.
async fn work(
    spec: PoolSpec,
    orders: watch::Receiver<Order>,
    joined: &watch::Sender<Option<RunId>>,
) -> Result<(), Fault> {
    testrig_os::process::crash_point("model");
    let step_runners = spec.method.step_runners(spec.count, &spec.mask).await?;
    let each = (1..)
        .zip(step_runners)
        .map(|(number, step_runner): (u32, _)| {
            let name = if spec.count == 1 {
                spec.name.clone()
            } else {
                format!("{}/{number}", spec.name)
            };
            let link = Link {
                access: &spec.access,
                wanted: spec.wanted.clone(),
                memory: (&spec.memory, number),
                hello: spec
                    .memory
                    .lock()
                    .remove(&number)
                    .unwrap_or_else(|| ExecutorHello {
                        name,
                        key: Some(Instance(rand::random())),
                        ..ExecutorHello::default()
                    }),
                mask: &spec.mask,
                orders: orders.clone(),
                joined,
            };
            link.serve(step_runner)
        });
    let outcomes = join_all(each).await;
    outcomes.into_iter().reduce(Result::or).unwrap_or(Ok(()))
}

#[cfg(test)]
mod tests {
    use testrig_protocol::model::StepResult;

    use super::*;

    #[tokio::test]
    async fn a_failure_that_is_read_just_after_the_order_to_end_is_the_outcome() {
        let (memory, (_order, orders)) = (Memory::default(), watch::channel(Order::End));
        let work = async {
            // As after a freeze, the order is seen before the pipe.
            tokio::task::yield_now().await;
            let unheard = Some(("e_Open".to_owned(), StepResult::failure("it is jammed")));
            memory.lock().entry(1).or_default().unheard = unheard;
            std::future::pending().await
        };
        let fault = until_ended(work, orders, &memory).await.unwrap_err();
        assert_eq!(fault.late_failure.unwrap().result, "it is jammed");
    }
}
