//! Executors that leave, fall silent or are cut off.
//!
//! Only the step of a worker that is lost is walked again. Any other that is not answered keeps its run from passing.

use std::time::Duration;

use testrig_plan::Executors;
use testrig_protocol::model::{
    Ending, ExecutorState, ExecutorView, LAUNCH, StepResult, ToExecutor,
};
use testrig_protocol::worker::Instance;

use super::{Execution, Executor, ExecutorId, MOST_EXECUTORS};

/// How long an agent that polls has to answer its last step. Many just stop asking.
const LAST_ANSWER: Duration = Duration::from_secs(5);
/// How long an executor whose connection broke tries to come back.
const RECONNECTION: Duration = Duration::from_secs(60);
/// The time for a connection to be made, or an answer to travel once a command has had its time to exit.
const MARGIN: Duration = Duration::from_secs(10);
const MOST_DEPARTED: usize = 50;

/// Who times an executor's steps. The hub's own limit is a backstop for the first two.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Timing {
    Worker,
    /// The `drive` or `attach` that has started it.
    Command,
    Hub,
}

/// A worker's lease should be seen to end first.
pub(super) fn time_to_return(has_lease: bool) -> Duration {
    if has_lease {
        RECONNECTION + MARGIN
    } else {
        MARGIN
    }
}

impl Executor {
    pub(super) fn may_stay_silent(&self) -> bool {
        self.has_last_step && self.timing == Timing::Hub
    }

    /// The time limit for the step that it has in hand.
    pub(super) fn limit(&self, step_limit: Duration) -> Duration {
        match self.timing {
            _ if self.may_stay_silent() => step_limit.min(LAST_ANSWER),
            Timing::Hub => step_limit,
            timing => step_limit + time_to_return(timing == Timing::Worker),
        }
    }
}

impl Execution {
    /// Takes out the executors of all other leases, and waits for them no more.
    pub fn keep_leases(&mut self, live: &[u32]) {
        let ended = (self.progress.leases).extract_if(.., |(_, lease)| !live.contains(lease));
        for (key, _) in Vec::from_iter(ended) {
            self.unseat(key, "its agent was lost");
        }
    }

    pub(super) fn unseat(&mut self, key: Instance, why: &str) {
        self.awaited.retain(|(own, _)| *own != key);
        let seated = (self.executors.iter()).find(|(_, executor)| executor.key == Some(key));
        if let Some((&id, _)) = seated {
            self.drop_executor(id, why, true);
        }
    }

    /// An executor's connection has closed. It may come back, and say that its step has failed.
    pub fn disconnect(&mut self, id: ExecutorId) {
        let Some(executor) = self.executors.get(&id) else {
            return;
        };
        let patience = time_to_return(executor.timing == Timing::Worker);
        self.await_return(id, "its connection closed", patience);
    }

    fn await_return(&mut self, id: ExecutorId, why: &str, patience: Duration) {
        let executor = &self.executors[&id];
        if executor.owes.is_some() && !executor.may_stay_silent() {
            // An executor without a key cannot be known again.
            let key = executor.key.unwrap_or(Instance(id.0));
            self.awaited.push((key, self.now + patience));
        }
        self.drop_executor(id, why, true);
    }

    /// An executor's command cannot be started. That shows nothing about the application, unless its walk has begun.
    pub fn give_up(&mut self, id: ExecutorId, why: &str) {
        let step = self.executors.get(&id).and_then(|one| one.owes.as_deref());
        if step.is_some_and(|step| step != LAUNCH) {
            self.answer(id, &StepResult::failure(why), true);
        }
        self.drop_executor(id, why, false);
    }

    /// An executor's answer is overdue.
    pub(super) fn time_out(&mut self, id: ExecutorId) {
        let executor = &self.executors[&id];
        match executor.timing {
            _ if executor.may_stay_silent() => self.drop_executor(id, "", false),
            // The executor's worker would have told of a step that hangs.
            Timing::Worker => self.await_return(id, "its agent has not answered", Duration::ZERO),
            timing => {
                // A command may yet have a failure to print, which this tells it to do.
                if timing == Timing::Command {
                    self.messages.push((id, ToExecutor::TooLate));
                }
                let answer = StepResult::of_silence(self.step_limit);
                self.answer(id, &answer, true);
                self.drop_executor(id, &answer.result, false);
            }
        }
    }

    /// Whether an execution that could pass must wait for one that was cut off. In the end it is given up.
    pub(super) fn waits_for_the_absent(&mut self) -> bool {
        if self.awaited.is_empty()
            || self.closing != Some(Ending::Complete)
            || self.progress.view.failure.is_some()
        {
            return false;
        }
        let has_hope = self.awaited.iter().all(|(_, until)| self.now < *until);
        if !has_hope {
            let why = "an executor was cut off with a step in hand, and has not come back to say how that went";
            self.close(Ending::GivenUp(why.to_owned()));
        }
        has_hope
    }

    /// Takes an executor out. Its step in hand is not covered.
    fn drop_executor(&mut self, id: ExecutorId, why: &str, may_return: bool) {
        let Some(executor) = self.executors.remove(&id) else {
            return;
        };
        if executor.may_stay_silent() {
            return self.release(id, executor);
        }
        let step = executor.owes;
        let place = String::from_iter(step.iter().map(|step| format!(" at {step}")));
        let text = format!("executor {} was dropped{place}: {why:.300}", executor.name);
        self.messages
            .push((id, ToExecutor::Dismissed(text.clone())));
        self.note(true, text.clone());
        let view = ExecutorView {
            name: executor.name,
            steps: executor.steps,
            step,
            state: ExecutorState::Dropped,
        };
        self.depart(view, text, may_return);
        self.stop_shrinking_on(id);
    }

    pub(super) fn release(&mut self, id: ExecutorId, executor: Executor) {
        self.messages.push((id, ToExecutor::Done));
        let text = format!("executor {} left before the goal was met", executor.name);
        let view = ExecutorView {
            name: executor.name,
            steps: executor.steps,
            step: None,
            state: ExecutorState::Done,
        };
        self.depart(view, text, false);
    }

    fn depart(&mut self, view: ExecutorView, text: String, may_return: bool) {
        // A restarted hub must not wait for it.
        self.is_urgent |= !may_return;
        if self.departed.len() >= MOST_DEPARTED + MOST_EXECUTORS as usize {
            self.departed.remove(0);
        }
        self.departed.push(view);
        let patience = match self.model.executors {
            Executors::Driven if may_return => RECONNECTION.min(self.longest_wait),
            Executors::Driven => Duration::ZERO,
            _ => self.longest_wait,
        };
        self.deserted = (self.now + patience, text);
    }
}
