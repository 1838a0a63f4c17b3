//! One executor's connection to its hub. If it breaks, the executor attaches again and starts a new walk.

use std::pin::pin;
use std::time::Duration;

use testrig_client::{Access, Backoff, Error, Socket};
use testrig_protocol::RunId;
use testrig_protocol::handshake::Door;
use testrig_protocol::model::{
    Answer, Attach, Failure, FromExecutor, Introduction, Sought, Status, Turn,
};
use testrig_secrets::Mask;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use crate::Fault;
use crate::crew::{Memory, Order, Performer};
use crate::timer::Timer;

/// How long a hub may be away, or think about the next step.
const PATIENCE: Duration = Duration::from_secs(60);
/// A process that wakes from a freeze may hear of its end before it has read an answer that was long there. That may
/// be a failure, so a step in hand gets this much more time.
pub(crate) const LAST_LOOK: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_secs(2);

pub(crate) struct Link<'a> {
    pub access: &'a Access,
    pub sought: Sought,
    pub mask: &'a Mask,
    pub orders: watch::Receiver<Order>,
    pub joined: &'a watch::Sender<Option<RunId>>,
    /// The hub stores a failure before it says anything more, so until then it may be lost.
    pub introduction: Introduction,
    /// Where that goes in the end, and under which number.
    pub memory: (&'a Memory, u32),
}

impl Drop for Link<'_> {
    fn drop(&mut self) {
        self.memory
            .0
            .lock()
            .insert(self.memory.1, std::mem::take(&mut self.introduction));
    }
}

pub(crate) fn unreported(introduction: &Introduction) -> Option<Fault> {
    let (step, answer) = introduction.unheard.as_ref()?;
    let why = format!(
        "{step} failed here ({:.200}), but its hub could not be told in time",
        answer.result
    );
    Some(Fault {
        late_failure: Some(Failure::at(step, &introduction.name, answer).into()),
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

async fn hear(socket: &mut Socket, patience: Duration) -> Result<Turn, Error> {
    let turn = timeout(patience, socket.receive()).await;
    turn.map_err(|_| socket.lost("it fell silent"))?
}

impl Link<'_> {
    pub async fn serve(mut self, mut performer: Performer) -> Result<(), Fault> {
        let (mut backoff, mut heard) = (Backoff::default(), Instant::now());
        loop {
            match self.converse(&mut performer, &mut heard).await {
                Ok(()) => break,
                Err(Break::Own(fault)) => return Err(fault),
                Err(Break::Hub(_))
                    if *self.orders.borrow() != Order::Work
                        && self.introduction.unheard.is_none() =>
                {
                    break;
                }
                Err(Break::Hub(error)) if !error.may_pass() || heard.elapsed() > PATIENCE => {
                    return Err(error.into());
                }
                Err(Break::Hub(_)) => sleep(backoff.next(LONGEST_BACKOFF)).await,
            }
        }
        performer.finish().await;
        Ok(())
    }

    /// Masks an answer, and remembers it until the hub has heard it if it is a failure.
    fn keep(&mut self, step: String, mut answer: Answer) -> Answer {
        for text in [&mut answer.result, &mut answer.cause, &mut answer.output] {
            self.mask.apply(text);
        }
        self.introduction.unheard = (answer.status == Status::Fail).then(|| (step, answer.clone()));
        answer
    }

    async fn converse(
        &mut self,
        performer: &mut Performer,
        heard: &mut Instant,
    ) -> Result<(), Break> {
        let mut socket = Socket::dial(self.access, Door::Executor).await?;
        socket
            .send(&Attach {
                sought: self.sought.clone(),
                introduction: self.introduction.clone(),
            })
            .await?;
        let (mut step_limit, mut patience) = (Duration::ZERO, PATIENCE);
        if let Sought::Model(_, wait) = self.sought {
            patience += wait;
        }
        loop {
            let (step, walk) = match hear(&mut socket, patience).await? {
                Turn::Step(step, walk) => (step, walk),
                Turn::Done => {
                    self.introduction.unheard = None;
                    return Ok(());
                }
                Turn::TooLate => return Ok(()),
                Turn::Dismissed(why) => return Err(Break::Own(Fault::new(why))),
                Turn::Welcome(run, limit) => {
                    if let Sought::Model(..) = self.sought {
                        self.sought = Sought::Run(run);
                    }
                    self.joined.send_replace(Some(run));
                    (step_limit, patience) = (limit, PATIENCE);
                    continue;
                }
            };
            self.introduction.unheard = None;
            let mut timer = Timer::new(step_limit);
            let outcome = {
                let mut work = pin!(performer.perform(&step, walk, &mut timer));
                tokio::select! {
                    biased;
                    outcome = &mut work => outcome,
                    turn = socket.receive() => match turn {
                        Ok(turn @ (Turn::Dismissed(_) | Turn::Done | Turn::TooLate)) => {
                            if let Ok(Ok(answer)) = timeout(LAST_LOOK, work).await {
                                self.keep(step.name.clone(), answer);
                            }
                            return match turn {
                                Turn::Dismissed(why) => Err(Break::Own(Fault::new(why))),
                                _ => Ok(()),
                            };
                        }
                        // A step is not cut short for a broken connection.
                        _ => work.await,
                    },
                }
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
                || performer.has_ended();
            socket
                .send(&FromExecutor::Answer(answer, is_leaving))
                .await?;
        }
    }
}
