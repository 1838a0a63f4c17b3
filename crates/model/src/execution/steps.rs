//! Giving an executor its next step, and taking its answer.

use testrig_protocol::model::{
    ABORT, Data, Ending, LAUNCH, Status, Step, StepResult, ToExecutor, WalkSegment,
};

use super::{Execution, Executor, ExecutorId};
use crate::guide::Move;
use crate::script::Fault;
use crate::walk::{Route, UnnamedCount};

/// A walk is kept in memory in case it fails. After so many elements, a new one begins.
const LONGEST_WALK: usize = 100_000;

impl Execution {
    /// Works on an executor apart from the others.
    fn with_executor(
        &mut self,
        id: ExecutorId,
        work: impl FnOnce(&mut Self, &mut Executor) -> Result<(), Fault>,
    ) {
        let Some(mut executor) = self.executors.remove(&id) else {
            return;
        };
        if let Err(fault) = work(self, &mut executor) {
            self.close(Ending::GivenUp(fault));
            self.stop_shrinking_on(id);
            executor.is_leaving = true;
        }
        self.executors.insert(id, executor);
    }

    pub(super) fn take_turn(&mut self, id: ExecutorId) {
        self.with_executor(id, |execution, executor| {
            let step = match execution.is_shrinking_on(id) {
                true => execution.next_of_trial(executor)?,
                false => Some(execution.next_of_walk(executor)?),
            };
            if let Some(step) = step {
                executor.has_last_step = step.is(ABORT);
                (executor.owes, executor.due) = (Some(step.name.clone()), None);
                let walk = executor.walk.as_ref().map_or(0, |walk| walk.number);
                execution.messages.push((id, ToExecutor::Step(step, walk)));
            }
            Ok(())
        });
    }

    fn next_of_walk(&mut self, executor: &mut Executor) -> Result<Step, Fault> {
        let (graph, mut silence) = (self.guide.graph.clone(), UnnamedCount::default());
        loop {
            // What an edge has done is checked at the vertex after it, even once the goal is met.
            let at = executor.walk.as_ref().and_then(|walk| walk.at);
            let is_on_edge = at.is_some_and(|id| graph[id].is_edge());
            let is_checking = is_on_edge
                && self.closing == Some(Ending::Complete)
                && self.progress.view.failure.is_none();
            if executor.is_leaving || self.closing.is_some() && !is_checking {
                return Ok(Step::control(&self.model.names.name, ABORT));
            }
            let Some(walk) = executor.walk.as_mut().filter(|walk| {
                is_on_edge || executor.trail.len() < LONGEST_WALK || !walk.route.ahead.is_empty()
            }) else {
                return self.launch(executor, Route::default());
            };
            let others = self.executors.values().filter(|one| !one.has_last_step);
            let others = Vec::from_iter(others.filter_map(|other| other.walk.as_ref()));
            match self.guide.next(walk, &others)? {
                Move::End => self.close(Ending::Complete),
                Move::Anew(route) => return self.launch(executor, route),
                Move::To(id) => {
                    walk.enter(id)?;
                    if silence.is_broken_by(&graph, id)? {
                        return self.step_of(executor);
                    }
                    self.pass(executor, false);
                }
            }
        }
    }

    pub(super) fn launch(&mut self, executor: &mut Executor, route: Route) -> Result<Step, Fault> {
        let view = &mut self.progress.view;
        let trials = view.failure.as_ref().map(|failure| failure.trials);
        view.walks += u32::from(trials.is_none());
        executor.walk = Some(self.guide.begin(view.walks + trials.unwrap_or(0), route)?);
        executor.trail.clear();
        Ok(Step::control(&self.model.names.name, LAUNCH))
    }

    /// The step for the element that an executor's walk is on.
    pub(super) fn step_of(&self, executor: &mut Executor) -> Result<Step, Fault> {
        let walk = executor.walk.as_mut().expect("a step is part of a walk");
        let element = &self.guide.graph[walk.at.expect("the walk has begun")];
        Ok(Step {
            model: self.guide.graph.models[element.model].name.clone(),
            id: element.item.id.clone(),
            name: element.item.name.clone(),
            kind: element.kind(),
            data: walk.variables.data(element.model)?,
        })
    }

    /// Adds the element that an executor's walk is on to the record.
    fn record(&mut self, executor: &mut Executor, is_trial: bool) {
        if let Some(walk) = &executor.walk
            && let Some(id) = walk.at
        {
            executor.trail.push(id);
            let new = || WalkSegment {
                walk: walk.number,
                executor: executor.name.clone(),
                is_trial,
                elements: Vec::new(),
            };
            let segment = self.segments.entry(walk.number).or_insert_with(new);
            segment.elements.push(id);
        }
    }

    /// A trial covers nothing.
    pub(super) fn pass(&mut self, executor: &mut Executor, is_trial: bool) {
        self.record(executor, is_trial);
        if let Some(walk) = executor.walk.as_ref().filter(|_| !is_trial) {
            self.guide.confirm(walk);
            if self.guide.goals.are_met() {
                self.close(Ending::Complete);
            }
        }
    }

    /// Takes the result of an executor's step. With `is_leaving`, its next step is its last.
    pub fn answer(&mut self, id: ExecutorId, answer: &StepResult, is_leaving: bool) {
        let executor = self.executors.get_mut(&id);
        let Some(step) = executor.and_then(|executor| executor.owes.take()) else {
            return;
        };
        if self.executors[&id].has_last_step
            && let Some(executor) = self.executors.remove(&id)
        {
            if answer.status == Status::Fail {
                self.fail_outside_a_walk(&executor.trail, &step, &executor.name, answer);
            }
            return self.release(id, executor);
        }
        self.with_executor(id, |execution, executor| {
            let is_trial = execution.is_shrinking_on(id);
            let is_element = executor.walk.as_ref().is_some_and(|walk| walk.at.is_some());
            executor.is_leaving |= is_leaving;
            if execution.progress.ending.is_some() {
                return Ok(());
            }
            if is_element && !is_trial {
                executor.steps += 1;
                execution.progress.view.steps += 1;
            }
            if answer.status == Status::Pass {
                execution.pass(executor, is_trial);
                return execution.hear(executor, &answer.data);
            }
            execution.record(executor, is_trial);
            match (is_trial, is_element) {
                (true, _) => execution.end_trial(executor, Some(answer)),
                (false, true) => {
                    if let Some(walk) = &executor.walk {
                        execution.guide.count_checked_edge(walk);
                    }
                    execution.fail(id, executor, answer);
                }
                (false, false) => execution.fail_outside_a_walk(&[], &step, &executor.name, answer),
            }
            executor.walk = None;
            Ok(())
        });
    }

    fn hear(&mut self, executor: &mut Executor, data: &Data) -> Result<(), Fault> {
        let walk = executor.walk.as_mut();
        walk.map_or(Ok(()), |walk| self.guide.hear(walk, data))
    }
}
