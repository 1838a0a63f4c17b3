//! Runs of a model: the real execution, hosted as a hub does, and executors that are models.
//!
//! An executor's connection shares the fate of its worker's.

use std::collections::{BTreeMap, BTreeSet};

use rand::RngExt;
use testrig_controller::{Connection, ExecutionOrder, Input, RequestId};
use testrig_model::{Execution, ExecutorId};
use testrig_protocol::model::{ExecutorHello, Status, StepResult, ToExecutor};
use testrig_protocol::worker::Instance;
use testrig_protocol::{LeaseId, RunId, Time};

use crate::world::{STEP, World};

pub const GRAPH: &str = r#"{"models": [{"name": "ring", "startElementId": "a",
    "vertices": [{"id": "a", "name": "v_a"}, {"id": "b", "name": "v_b"}, {"id": "c", "name": "v_c"}],
    "edges": [{"id": "ab", "name": "e_ab", "sourceVertexId": "a", "targetVertexId": "b"}, {"id": "bc", "name": "e_bc", "sourceVertexId": "b", "targetVertexId": "c"},
              {"id": "ca", "name": "e_ca", "sourceVertexId": "c", "targetVertexId": "a"}, {"id": "ba", "name": "e_ba", "sourceVertexId": "b", "targetVertexId": "a"}]}]}"#;
pub const EDGES: [&str; 4] = ["e_ab", "e_bc", "e_ca", "e_ba"];

/// It dies with its hub.
pub struct Host {
    execution: Execution,
    began: Time,
    guests: BTreeMap<ExecutorId, (usize, Connection, LeaseId)>,
    /// They go out once the progress that they depend on are stored.
    messages: Vec<(ExecutorId, ToExecutor)>,
    storing: Option<RequestId>,
    next_model_report: Time,
    is_final: bool,
}

/// One that a job has started.
#[derive(Default)]
pub struct Executor {
    key: Option<Instance>,
    position: Option<(ExecutorId, Connection)>,
    /// With when it ends.
    step: Option<(String, Time)>,
    unheard: Option<(String, StepResult)>,
    pub is_done: bool,
}

impl Executor {
    /// The next under the same lease has its key, and any failure that it could not tell of.
    pub fn end(&mut self) {
        (self.position, self.step) = (None, None);
    }
}

/// What really happened in a run.
#[derive(Default)]
pub struct Truth {
    pub passed: BTreeSet<String>,
    pub has_failed: bool,
    /// An executor was told to go on after a failure, and so has forgotten it.
    pub failure_was_taken: bool,
}

impl World {
    pub fn assign(&mut self, assignment: ExecutionOrder) {
        let ExecutionOrder {
            run,
            plan,
            progress,
            leases,
            is_halted,
        } = assignment;
        let host = self.hosts.entry(run).or_insert_with(|| Host {
            execution: Execution::new(
                &plan,
                plan.work.model().unwrap(),
                progress.map(|progress| *progress),
            )
            .unwrap(),
            began: self.now,
            guests: BTreeMap::new(),
            messages: Vec::new(),
            storing: None,
            next_model_report: self.now,
            is_final: false,
        });
        host.execution.keep_leases(&leases);
        if is_halted {
            host.execution.halt();
        }
    }

    pub fn step_executions(&mut self) {
        for (run, mut host) in std::mem::take(&mut self.hosts) {
            if host
                .storing
                .is_none_or(|request_id| self.answers.contains_key(&request_id))
            {
                self.tell_executors(run, &mut host);
                host.execution.set_time(self.now.since(host.began));
                (0..self.machines.len())
                    .for_each(|index| self.hear_executor(run, index, &mut host));
                host.messages = host.execution.poll();
                self.send_model_report(run, &mut host);
            }
            self.hosts.insert(run, host);
        }
        self.hosts
            .retain(|_, host| !host.execution.is_over() || !host.messages.is_empty());
    }

    fn executor(&mut self, index: usize, lease: LeaseId) -> Option<&mut Executor> {
        self.machines[index]
            .worker
            .as_mut()?
            .executor(lease.run)
            .filter(|own| own.0 == lease)
            .map(|own| own.1)
    }

    fn tell_executors(&mut self, run: RunId, host: &mut Host) {
        for (id, message) in std::mem::take(&mut host.messages) {
            let Some(&(index, connection, lease)) = host.guests.get(&id) else {
                continue;
            };
            if !matches!(message, ToExecutor::Step(..)) {
                host.guests.remove(&id);
            }
            let arrives = self.machines[index].connection == Some(connection)
                && !self.wires[&connection].down.blocked;
            let ends = self.now + STEP * self.random.random_range(0..6);
            let Some(executor) = self
                .executor(index, lease)
                .filter(|one| arrives && one.position == Some((id, connection)))
            else {
                continue;
            };
            let is_taken = matches!(message, ToExecutor::Step(..) | ToExecutor::Done)
                && executor.unheard.take().is_some();
            match message {
                ToExecutor::Step(step, _) => executor.step = Some((step.name, ends)),
                _ => executor.is_done = true,
            }
            self.truths.entry(run).or_default().failure_was_taken |= is_taken;
        }
    }

    fn hear_executor(&mut self, run: RunId, index: usize, host: &mut Host) {
        let (now, serial, fails) = (self.now, self.next_serial(), self.random.random_bool(0.01));
        let machine = &mut self.machines[index];
        let connection = machine
            .connection
            .filter(|connection| !self.wires[connection].up.blocked);
        let worker = machine.worker.as_mut().map(|worker| {
            (
                worker.hello.instance,
                worker.frozen_until > now,
                worker.executor(run),
            )
        });
        let position = worker
            .as_ref()
            .and_then(|worker| worker.2.as_ref()?.1.position)
            .filter(|position| Some(position.1) == machine.connection);
        // A closed connection is noticed at once, and a cut one by the time limit of its step.
        let is_closed = |&id: &ExecutorId, guest: &mut (usize, Connection, LeaseId)| {
            guest.0 == index
                && position.is_none_or(|position| position.0 != id)
                && !self.wires[&guest.1].up.blocked
        };
        for (id, _) in host.guests.extract_if(.., is_closed) {
            host.execution.disconnect(id);
        }
        let Some((instance, false, Some((lease, executor)))) = worker else {
            return;
        };
        if let Some((name, _)) = executor.step.take_if(|(_, ends)| *ends <= now) {
            let answer = StepResult {
                status: if fails { Status::Fail } else { Status::Pass },
                ..StepResult::default()
            };
            let truth = self.truths.entry(run).or_default();
            truth.has_failed |= fails;
            truth.passed.extend((!fails).then(|| name.clone()));
            executor.unheard = fails.then(|| (name, answer.clone()));
            if let (Some((id, _)), Some(_)) = (position, connection) {
                host.execution.answer(id, &answer, false);
            }
        }
        if let (None, None, false, Some(connection)) =
            (position, &executor.step, executor.is_done, connection)
        {
            let Some(name) = self.hub.as_ref().unwrap().holder(lease, instance) else {
                return executor.is_done = true;
            };
            let (id, key) = (
                ExecutorId(serial),
                *executor.key.get_or_insert(Instance(serial)),
            );
            executor.position = Some((id, connection));
            host.guests.insert(id, (index, connection, lease));
            host.execution.attach(
                id,
                ExecutorHello {
                    name: name.to_string(),
                    key: Some(key),
                    unheard: executor.unheard.clone(),
                    lease: Some(lease.number),
                    is_polling: false,
                },
            );
        }
    }

    fn send_model_report(&mut self, run: RunId, host: &mut Host) {
        let is_urgent = host.execution.is_urgent;
        if !host.is_final && (is_urgent || self.now >= host.next_model_report) {
            let (report, request_id) = (host.execution.report(), RequestId(self.next_serial()));
            (host.is_final, host.next_model_report, host.storing) = (
                report.progress.ending.is_some(),
                self.now + STEP * 5,
                is_urgent.then_some(request_id),
            );
            self.handle(Input::ModelReport(request_id, run, report.into()));
        }
    }
}
