//! The pytest process of one slot.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use testrig_os::guard::{Exit, Finished};
use testrig_protocol::suite::{Case, Outcome};

use super::processes::{Process, await_collection};
use super::{NAME, NO_TESTS, Shared, Starting};
use crate::framework::{Key, Runner, Slot};
use crate::plugin::{LEAST_TEARDOWN, Message, Order, RunOptions, record_failure};
use crate::results::Results;
use crate::{Fault, cases};

pub(super) struct PytestRunner {
    shared: Arc<Shared>,
    slot: Slot,
    starting: Option<Starting>,
    /// The process, or why it could not start.
    process: Option<Result<Process, Fault>>,
    /// What the process ran last.
    last: Option<Key>,
    /// The next test needs a worker, even if the controller runs the others.
    is_apart: bool,
}

impl PytestRunner {
    pub fn new(shared: Arc<Shared>, slot: Slot) -> Self {
        let is_first =
            slot.number == shared.processes.setting.position.first_slot && !slot.is_trial;
        let first = shared
            .first
            .lock()
            .expect("no holder panics")
            .take_if(|_| is_first);
        let starting = match slot.is_trial {
            true => None,
            false => shared
                .starting
                .lock()
                .expect("no holder panics")
                .remove(&slot.number),
        };
        Self {
            process: first.map(Ok),
            starting,
            last: None,
            is_apart: slot.is_trial,
            shared,
            slot,
        }
    }

    async fn start(&mut self) -> Result<Process, Fault> {
        let processes = &self.shared.processes;
        if self.is_apart || !self.shared.is_plain {
            return processes
                .worker_from(self.starting.take(), &self.slot)
                .await;
        }
        if let Some(session) = self.shared.take_controller().await {
            return Ok(Process {
                session,
                run_options: RunOptions::default(),
                is_controller: true,
                records: PathBuf::new(),
            });
        }
        let mut controller = processes.controller().await?.collecting(true).await;
        await_collection(&mut controller.session).await?;
        Ok(controller)
    }

    fn blame_last(&self, late: Option<Case>, results: &mut Results) {
        if let (Some(key), Some(late)) = (self.last, late) {
            results.give(key, Duration::ZERO, vec![late]);
        }
    }

    async fn run_one(&mut self, key: Key, next: Option<Key>, results: &mut Results) {
        let shared = self.shared.clone();
        let (id, counts) = (&shared.names[key], results.wants(key));
        let (time, mut case, has_died) = loop {
            self.warm().await;
            let mut process = match self.process.take().expect("it is warm") {
                Ok(process) => process,
                Err(fault) => {
                    break (
                        Duration::ZERO,
                        Case {
                            outcome: Outcome::Crashed,
                            ..cases::failed(fault)
                        },
                        true,
                    );
                }
            };
            if self.last.is_none() {
                results.new_process();
            }
            results.began(key);
            results.execute(&[key]);
            let (began, next) = (Instant::now(), next.map(|next| shared.names[next].as_str()));
            let reply = process
                .session
                .run(Order::Run { id, next, counts }, key, &self.slot)
                .await;
            self.process = (!reply.has_died).then_some(Ok(process));
            self.blame_last(reply.late, results);
            reply.halt.into_iter().for_each(|why| results.halt(why));
            if reply.has_died && shared.processes.setting.tests.coverage && !self.slot.is_trial {
                results.warn(
                    "a test process ended early, so coverage may lack what it had run".to_owned(),
                );
            }
            match reply.case {
                None => return,
                Some(case)
                    if reply.began
                        || self.last.is_none()
                        || self.slot.supervisor.is_to_end(key) =>
                {
                    break (began.elapsed(), case, reply.has_died);
                }
                // A process that died before this test began is not this test's doing.
                case => self.blame_last(case, results),
            }
        };
        self.last = Some(key);
        self.slot.supervisor.name_who_ended(key, &mut case);
        if has_died && counts && !self.slot.is_trial {
            let (source, error) = (
                self.slot.number.to_string(),
                format!("{}\n{}", case.message, case.output),
            );
            if let Err(error) = record_failure(&shared.processes.setting, &source, (id, id), &error)
            {
                results.warn(format!("pytest's reports lack {id}: {error}"));
            }
        }
        if counts {
            results.give(key, time, vec![case]);
        }
    }

    /// Whether a new worker that only reads this one's reports fails too. Then a finish hook has
    /// judged a part of the suite as if it were the whole, which is for the controller to do.
    /// Otherwise the hook has seen something in the memory of the process that ran the tests.
    async fn fails_by_its_reports(&self, records: PathBuf) -> bool {
        let slot = Slot {
            is_trial: true,
            ..self.slot.clone()
        };
        match self.shared.processes.worker(&slot).await {
            Ok(worker) => !is_usual(
                &worker
                    .session
                    .finish(&[records], self.longest_teardown())
                    .await
                    .finished,
            ),
            Err(_) => false,
        }
    }

    fn longest_teardown(&self) -> Duration {
        self.slot.limit.max(LEAST_TEARDOWN)
    }
}

/// The plugin hides failed tests from a worker's exit code.
fn is_usual(finished: &Finished) -> bool {
    matches!(finished.exit, Some(Exit::Code(0 | NO_TESTS)))
}

#[async_trait]
impl Runner for PytestRunner {
    fn is_warm(&self) -> bool {
        self.process.is_some()
    }

    async fn warm(&mut self) {
        if !self.is_warm() {
            self.last = None;
            self.process = Some(self.start().await);
        }
    }

    async fn run(&mut self, keys: &[Key], next: Option<Key>, results: &mut Results) {
        for (place, &key) in keys.iter().enumerate() {
            if !results.is_halted() {
                self.run_one(key, keys.get(place + 1).copied().or(next), results)
                    .await;
            }
        }
        if std::mem::replace(&mut self.is_apart, self.slot.is_trial) && self.shared.is_plain {
            self.close(results).await;
        }
    }

    async fn refresh(&mut self, results: &mut Results) {
        if self.last.is_some() || self.shared.is_plain {
            self.close(results).await;
        }
        self.is_apart = true;
    }

    async fn close(&mut self, results: &mut Results) {
        let (Some(Ok(mut process)), limit) = (self.process.take(), self.longest_teardown()) else {
            return;
        };
        if process.is_controller {
            let mut late = None;
            let is_idle = |message| match message {
                Message::Late(verdict) => late.replace(verdict.into()).and(None),
                message => matches!(message, Message::Idle(())).then_some(()),
            };
            match process
                .session
                .ask(NAME, (Some(Order::Rest(())), limit), is_idle)
                .await
            {
                Ok(()) => {
                    *self.shared.controller.lock().expect("no holder panics") =
                        Some(process.session.park())
                }
                Err(fault) => late = Some(cases::failed(fault)),
            }
            return self.blame_last(late, results);
        }
        let ending = process.session.finish(&[], limit).await;
        self.blame_last(ending.late, results);
        // A code that pytest has not chosen comes from an exit handler, which the controller may lack.
        let is_its_own = |code| ending.expected.is_none_or(|own| own == code);
        let has_code = matches!(ending.finished.exit, Some(Exit::Code(code)) if is_its_own(code));
        if self.last.is_some()
            && !is_usual(&ending.finished)
            && !(has_code && self.fails_by_its_reports(process.records).await)
        {
            let fault = Fault::of("after this test, pytest", ending.finished);
            self.blame_last(Some(cases::failed(fault)), results);
        }
    }
}
