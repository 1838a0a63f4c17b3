//! One executor's connection to its hub. If it breaks, the executor attaches again and starts a new walk.

use std::ops::ControlFlow;
use std::pin::pin;
use std::time::Duration;

use testrig_client::{Access, Backoff, Error, Socket};
use testrig_executor::{Fault, StepRunner, Timer};
use testrig_protocol::RunId;
use testrig_protocol::handshake::Endpoint;
use testrig_protocol::model::{
    Attach, ExecutorHello, Failure, FromExecutor, Status, StepResult, ToExecutor, WantedExecution,
};
use testrig_secrets::Mask;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use super::{Memory, Order};

/// How long a hub may be away, or think about the next step.
const PATIENCE: Duration = Duration::from_secs(60);
/// A process that wakes from a freeze may hear of its end before it has read an answer that was long there. That may
/// be a failure, so a step in hand gets this much more time.
pub(super) const LAST_LOOK: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_secs(2);

pub(super) struct Link<'a> {
    pub access: &'a Access,
    pub wanted: WantedExecution,
    pub mask: &'a Mask,
    pub orders: watch::Receiver<Order>,
    pub joined: &'a watch::Sender<Option<RunId>>,
    /// The hub stores a failure before it says anything more, so until then it may be lost.
    pub hello: ExecutorHello,
    /// Where that goes in the end, and under which number.
    pub memory: (&'a Memory, u32),
}

impl Drop for Link<'_> {
    fn drop(&mut self) {
        self.memory
            .0
            .lock()
            .insert(self.memory.1, std::mem::take(&mut self.hello));
    }
}

pub(super) fn unreported(hello: &ExecutorHello) -> Option<Fault> {
    let (step, answer) = hello.unheard.as_ref()?;
    let why = format!(
        "{step} failed here ({:.200}), but its hub could not be told in time",
        answer.result
    );
    Some(Fault {
        late_failure: Some(Failure::at(step, &hello.name, answer).into()),
        ..Fault::new(why)
    })
}

enum Break {
    Hub(Error),
    Own(Fault),
}

impl From<Error> for Break {
    fn from(error: Error) -> Self {
        Self::Hub(error)
    }
}

async fn hear(socket: &mut Socket, patience: Duration) -> Result<ToExecutor, Error> {
    let message = timeout(patience, socket.receive()).await;
    message.map_err(|_| socket.lost("it fell silent"))?
}

impl Link<'_> {
    pub async fn serve(mut self, mut step_runner: StepRunner) -> Result<(), Fault> {
        let (mut backoff, mut heard) = (Backoff::default(), Instant::now());
        loop {
            match self.converse(&mut step_runner, &mut heard).await {
                Ok(()) => break,
                Err(Break::Own(fault)) => return Err(fault),
                Err(Break::Hub(_))
                    if *self.orders.borrow() != Order::Work && self.hello.unheard.is_none() =>
                {
                    break;
                }
                Err(Break::Hub(error)) if !error.may_pass() || heard.elapsed() > PATIENCE => {
                    return Err(error.into());
                }
                Err(Break::Hub(_)) => sleep(backoff.next(LONGEST_BACKOFF)).await,
            }
        }
        step_runner.finish().await;
        Ok(())
    }

    /// Masks an answer, and remembers it until the hub has heard it if it is a failure.
    fn keep(&mut self, step: String, mut answer: StepResult) -> StepResult {
        for text in [&mut answer.result, &mut answer.cause, &mut answer.output] {
            self.mask.apply(text);
        }
        self.hello.unheard = (answer.status == Status::Fail).then(|| (step, answer.clone()));
        answer
    }

    /// Waits for the `work` of a step, unless the hub's next `message` ends this executor first.
    async fn see_through(
        &mut self,
        step: &str,
        work: impl Future<Output = Result<StepResult, Fault>>,
        message: impl Future<Output = Result<ToExecutor, Error>>,
    ) -> ControlFlow<Result<(), Fault>, Result<StepResult, Fault>> {
        let mut work = pin!(work);
        let end = tokio::select! {
            biased;
            outcome = &mut work => return ControlFlow::Continue(outcome),
            message = message => match message {
                Ok(ToExecutor::Dismissed(why)) => Err(Fault::new(why)),
                Ok(ToExecutor::Done | ToExecutor::TooLate) => Ok(()),
                // A step is not cut short for a broken connection.
                _ => return ControlFlow::Continue(work.await),
            },
        };
        if let Ok(Ok(answer)) = timeout(LAST_LOOK, work).await {
            self.keep(step.to_owned(), answer);
        }
        ControlFlow::Break(end)
    }

    async fn converse(
        &mut self,
        step_runner: &mut StepRunner,
        heard: &mut Instant,
    ) -> Result<(), Break> {
        let mut socket = Socket::dial(self.access, Endpoint::Executor).await?;
        socket
            .send(&Attach {
                wanted: self.wanted.clone(),
                hello: self.hello.clone(),
            })
            .await?;
        let (mut step_limit, mut patience) = (Duration::ZERO, PATIENCE);
        if let WantedExecution::Model(_, wait) = self.wanted {
            patience += wait;
        }
        loop {
            let (step, walk) = match hear(&mut socket, patience).await? {
                ToExecutor::Step(step, walk) => (step, walk),
                ToExecutor::Done => {
                    self.hello.unheard = None;
                    return Ok(());
                }
                ToExecutor::TooLate => return Ok(()),
                ToExecutor::Dismissed(why) => return Err(Break::Own(Fault::new(why))),
                ToExecutor::Welcome(run, limit) => {
                    if let WantedExecution::Model(..) = self.wanted {
                        self.wanted = WantedExecution::Run(run);
                    }
                    self.joined.send_replace(Some(run));
                    (step_limit, patience) = (limit, PATIENCE);
                    continue;
                }
            };
            self.hello.unheard = None;
            let mut timer = Timer::new(step_limit);
            let work = step_runner.perform(&step, walk, &mut timer);
            let outcome = match self.see_through(&step.name, work, socket.receive()).await {
                ControlFlow::Continue(outcome) => outcome,
                ControlFlow::Break(end) => return end.map_err(Break::Own),
            };
            *heard = Instant::now();
            let answer = match outcome {
                Ok(answer) => self.keep(step.name, answer),
                Err(mut fault) => {
                    self.mask.apply(&mut fault.why);
                    let _ = socket
                        .send(&FromExecutor::Unstarted(fault.why.clone()))
                        .await;
                    return Err(Break::Own(fault));
                }
            };
            // To shrink a step that hangs would take its whole time in each walk.
            let is_leaving = *self.orders.borrow() != Order::Work
                || timer.has_run_out()
                || step_runner.has_ended();
            socket
                .send(&FromExecutor::Answer(answer, is_leaving))
                .await?;
        }
    }
}

#[cfg(test)]
mod tests {
    use testrig_protocol::token::{Secret, Token};

    use super::*;

    #[tokio::test]
    async fn a_failure_that_is_read_just_after_the_hubs_last_word_is_kept() {
        let access = Access {
            hub: "127.0.0.1:1".parse().unwrap(),
            token: Token {
                secret: Secret::generate(),
                fingerprint: [0; 32],
            },
        };
        for last in [
            ToExecutor::Dismissed("lost".into()),
            ToExecutor::Done,
            ToExecutor::TooLate,
        ] {
            let (memory, mask) = (Memory::default(), Mask::default());
            let joined = watch::Sender::new(None);
            let mut link = Link {
                access: &access,
                wanted: WantedExecution::Model("door".into(), Duration::ZERO),
                mask: &mask,
                orders: watch::channel(Order::Work).1,
                joined: &joined,
                hello: ExecutorHello::default(),
                memory: (&memory, 1),
            };
            let (tell, told) = tokio::sync::oneshot::channel();
            let work = async {
                told.await.unwrap();
                Ok(StepResult::failure("it is jammed"))
            };
            let message = async {
                tell.send(()).unwrap();
                Ok(last)
            };
            assert!(link.see_through("e_Open", work, message).await.is_break());
            drop(link);
            let failure = memory.unreported().unwrap().late_failure.unwrap();
            assert_eq!(failure.result, "it is jammed");
        }
    }
}
