//! An execution's failure, and the trials that shrink it.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use testrig_plan::quote_words;
use testrig_protocol::model::{ElementId, Ending, Failure, Step, StepResult};

use super::{Execution, Executor, ExecutorId};
use crate::script::Fault;
use crate::shrink::{ShrinkStep, Shrinker};
use crate::walk::Route;
use crate::{Graph, path};

/// How long the next trial is sought before other things get their turn.
const LONGEST_THOUGHT: Duration = Duration::from_millis(50);
/// The most bytes of a typed path. A longer one would not fit one argument.
const LONGEST_TYPED: usize = 120 << 10;
/// The most elements that a result names. Of a longer walk, it names the last.
const MOST_NAMES: usize = 10_000;

pub(super) struct Shrinking {
    /// A failure may depend on its machine.
    pub executor: ExecutorId,
    shrinker: Shrinker,
    until: Duration,
}

/// The names of a walk's last elements, and how many there are in all.
fn last_names(graph: &Graph, walk: &[ElementId]) -> (Vec<String>, usize) {
    let names = walk.iter().map(|&id| graph[id].name());
    let steps = Vec::from_iter(names.filter(|name| !name.is_empty()));
    let last = steps[steps.len().saturating_sub(MOST_NAMES)..].iter();
    (last.map(|&name| name.to_owned()).collect(), steps.len())
}

impl Execution {
    /// Records a failure, and returns whether it is the first.
    fn record_failure(&mut self, failure: Failure) -> bool {
        let is_first = self.progress.view.failure.is_none() && self.progress.ending.is_none();
        let also = if is_first { "" } else { "also, " };
        self.note(!is_first, format!("{also}{}", failure.headline()));
        if is_first {
            (self.progress.view.failure, self.is_urgent) = (Some(failure), true);
            self.close(Ending::Complete);
        }
        is_first
    }

    /// Fails at a step that is no element, after any `walk`.
    pub(super) fn fail_outside_a_walk(
        &mut self,
        walk: &[ElementId],
        step: &str,
        executor: &str,
        answer: &StepResult,
    ) {
        let failure = Failure::at(step, executor, answer);
        let (mut path, steps) = last_names(&self.guide.graph, walk);
        path.push(failure.step.clone());
        self.record_failure(Failure {
            shrunk: path.clone(),
            shrunk_steps: steps + 1,
            path,
            path_steps: steps + 1,
            replay: self.replay_of(walk),
            ..failure
        });
    }

    pub(super) fn fail(&mut self, id: ExecutorId, executor: &Executor, answer: &StepResult) {
        let (path, path_steps) = last_names(&self.guide.graph, &executor.trail);
        let step = path.last().map_or("", String::as_str);
        let failure = Failure::at(step, &executor.name, answer);
        let shrinking = self.model.shrink_walks > 0;
        if self.record_failure(Failure {
            path_steps,
            path,
            shrinking,
            ..failure
        }) {
            self.show_shortest(&executor.trail, answer);
            self.shrinking = shrinking.then(|| Shrinking {
                executor: id,
                shrinker: Shrinker::new(self.guide.graph.clone(), executor.trail.clone(), answer),
                until: self.now + self.model.shrink_time.get(),
            });
        }
    }

    /// The command that makes a walk again, if there is one.
    fn replay_of(&self, walk: &[ElementId]) -> String {
        let path = path::write(&self.guide.graph, walk).join(",");
        let [before, after] = &self.model.again;
        if !(1..=LONGEST_TYPED).contains(&path.len()) {
            return String::new();
        }
        let seed = self.model.seed.to_string();
        let own = ["--path", &path, "--seed", &seed].map(str::to_owned);
        quote_words(&[&before[..], &own, after].concat())
    }

    fn show_shortest(&mut self, walk: &[ElementId], answer: &StepResult) {
        let (graph, replay) = (&self.guide.graph, self.replay_of(walk));
        if let Some(failure) = &mut self.progress.view.failure {
            let Failure { result, output, .. } = Failure::at("", "", answer);
            (failure.result, failure.output) = (result, output);
            (failure.shrunk, failure.shrunk_steps) = last_names(graph, walk);
            let passed = BTreeSet::from_iter(walk).into_iter();
            failure.trail = passed.chain(walk.last()).copied().collect();
            failure.replay = replay;
        }
    }

    pub(super) fn is_shrinking_on(&self, id: ExecutorId) -> bool {
        self.shrinking.as_ref().map(|one| one.executor) == Some(id)
    }

    pub(super) fn stop_shrinking_on(&mut self, id: ExecutorId) {
        if let Some(shrinking) = self.shrinking.take_if(|shrinking| shrinking.executor == id) {
            self.conclude(&shrinking);
        }
    }

    pub(super) fn conclude(&mut self, Shrinking { shrinker, .. }: &Shrinking) {
        if let Some(failure) = &mut self.progress.view.failure {
            (failure.shrinking, failure.minimal, failure.reproduced) =
                (false, shrinker.is_minimal(), shrinker.reproduced);
        }
    }

    /// The next step of a trial, or `None` if there is none yet.
    pub(super) fn next_of_trial(&mut self, executor: &mut Executor) -> Result<Option<Step>, Fault> {
        let began = Instant::now();
        while let (Some(shrinking), Some(failure)) =
            (&mut self.shrinking, &mut self.progress.view.failure)
            && began.elapsed() < LONGEST_THOUGHT
        {
            let id = shrinking.executor;
            let is_out_of_time = executor.is_leaving || self.now >= shrinking.until;
            let Some(walk) = executor.walk.as_mut().filter(|_| !is_out_of_time) else {
                let is_spent = is_out_of_time || failure.trials >= self.model.shrink_walks;
                match if is_spent {
                    ShrinkStep::Done
                } else {
                    shrinking.shrinker.advise(&mut self.guide.lookahead)
                } {
                    ShrinkStep::Pass => {}
                    ShrinkStep::Done => self.stop_shrinking_on(id),
                    ShrinkStep::Try(walk) => {
                        failure.trials += 1;
                        let route = Route {
                            ahead: walk.into(),
                            ..Route::default()
                        };
                        return self.launch(executor, route).map(Some);
                    }
                }
                continue;
            };
            // The lookahead can be wrong, and a walk that breaks a guard proves nothing.
            match walk.route.ahead.front().copied() {
                Some(next)
                    if walk.variables.allow(next) == Ok(true) && walk.enter(next).is_ok() =>
                {
                    if !self.guide.graph[next].name().is_empty() {
                        return self.step_of(executor).map(Some);
                    }
                    self.pass(executor, true);
                }
                _ => self.end_trial(executor, None),
            }
        }
        Ok(None)
    }

    pub(super) fn end_trial(&mut self, executor: &mut Executor, failure: Option<&StepResult>) {
        executor.walk = None;
        let shrinking = self.shrinking.as_mut();
        let is_same = shrinking.is_some_and(|one| one.shrinker.hear(&executor.trail, failure));
        if let Some(answer) = failure.filter(|_| is_same) {
            self.show_shortest(&executor.trail, answer);
        }
    }
}
