//! Reading a slot's processes, so that people can follow a test's output and end the test.

use std::collections::BTreeMap;
use std::time::Duration;

use testrig_os::guard::{Event, Excerpt, Finished, GuardPool, Mode, Process, Program};
use testrig_protocol::suite::{Case, Outcome};
use tokio::sync::watch;
use tokio::time::Instant;

use crate::framework::Key;
use crate::live::LiveOutput;

/// The tests that people want ended, each with the name of who does.
pub(crate) type EndRequests = BTreeMap<Key, String>;

/// A request to end a test acts as its time limit would, so every runner goes on as after a timeout.
#[derive(Clone, Debug)]
pub(crate) struct Supervisor {
    pub output: LiveOutput,
    pub requests: watch::Receiver<EndRequests>,
    pub guards: GuardPool,
}

impl Supervisor {
    pub fn is_to_end(&self, key: Key) -> bool {
        self.requests.borrow().contains_key(&key)
    }

    /// The next event. It is `None` at the deadline, and once a test that `is_running` is to end.
    pub async fn next(
        &self,
        process: &mut Process,
        deadline: Instant,
        is_running: impl Fn(Key) -> bool,
    ) -> Option<Event> {
        let mut requests = self.requests.clone();
        let requested = async {
            let is_due = |all: &EndRequests| all.keys().any(|&key| is_running(key));
            requests.wait_for(is_due).await.is_ok()
        };
        tokio::select! {
            biased;
            true = requested => None,
            event = process.next_before(deadline) => event,
        }
    }

    /// Runs a program for the tests with these `keys`. `read` sees all of its output.
    pub async fn run(
        &self,
        (program, mode): (&Program, Mode),
        (keys, limit): (&[Key], Duration),
        mut read: impl FnMut(&[u8]),
    ) -> Finished {
        self.output.restart(&[], None);
        let mut process = match program.start_from(&self.guards, mode) {
            Ok(process) => process,
            Err(error) => return program.unstarted(&error),
        };
        let (mut output, mut aside) = (Excerpt::default(), Excerpt::default());
        let mut keep = |bytes: &[u8]| {
            read(bytes);
            output.push(bytes);
            self.output.push(false, bytes);
        };
        let deadline = Instant::now() + limit;
        let exit = loop {
            match self
                .next(&mut process, deadline, |key| keys.contains(&key))
                .await
            {
                Some(Event::Output(bytes)) => keep(&bytes),
                Some(Event::Aside(bytes)) => {
                    aside.push(&bytes);
                    self.output.push(true, &bytes);
                }
                Some(Event::Exit(exit)) => break Some(exit),
                None => {
                    aside.push(process.finish(Duration::ZERO, keep).await.aside.as_bytes());
                    break None;
                }
            }
        };
        Finished {
            exit,
            output: output.to_string(),
            aside: aside.to_string(),
        }
    }

    /// Says who has ended the test, in place of a timeout. A framework can excuse no crash.
    pub fn name_who_ended(&self, key: Key, case: &mut Case) {
        if case.outcome == Outcome::TimedOut
            && let Some(name) = self.requests.borrow().get(&key)
        {
            let ended = Case::ended_by(name);
            (case.outcome, case.message) = (ended.outcome, ended.message);
        }
    }
}
