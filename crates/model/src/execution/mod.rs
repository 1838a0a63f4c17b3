//! One execution of a model: its executors, their walks, and its progress.
//!
//! Tell it what executors do, and [`poll`](Execution::poll) it for what to tell them. The first
//! failure ends every other walk, and the executor that met it shrinks it.

mod departures;
mod failure;
mod steps;

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use testrig_plan::{MOST_EXECUTORS, Model, Plan};
use testrig_protocol::model::{
    ElementId, Ending, ExecutorHello, ExecutorState, ExecutorView, ModelProgress, ModelReport,
    ModelView, ToExecutor, WalkSegment,
};
use testrig_protocol::worker::Instance;

use self::departures::{Timing, time_to_return};
use self::failure::Shrinking;
use crate::Graph;
use crate::guide::Guide;
use crate::walk::Walk;

const MOST_EVENTS: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ExecutorId(pub u64);

struct Executor {
    name: String,
    key: Option<Instance>,
    timing: Timing,
    steps: u64,
    walk: Option<Walk>,
    /// The elements of the walk that the executor has answered for.
    trail: Vec<ElementId>,
    /// The name of the step that it has been given.
    owes: Option<String>,
    /// When the executor's answer is due. That is set once the step has gone out.
    due: Option<Duration>,
    /// The executor gets, or has got, its last step.
    is_leaving: bool,
    has_last_step: bool,
}

pub struct Execution {
    model: Model,
    guide: Guide,
    /// The time limit for a step, and for being without executors.
    step_limit: Duration,
    longest_wait: Duration,
    /// The time, as the latest call gave it.
    now: Duration,
    executors: BTreeMap<ExecutorId, Executor>,
    departed: Vec<ExecutorView>,
    /// The executors that were cut off with a step in hand, and until when the end waits for each.
    awaited: Vec<(Instance, Duration)>,
    /// When the execution is to be given up for want of an executor, and why.
    deserted: (Duration, String),
    /// No walk goes on, but some executors may still have steps in hand.
    closing: Option<Ending>,
    shrinking: Option<Shrinking>,
    progress: ModelProgress,
    /// Segments, events and messages wait here to be taken. A segment is found by its walk.
    segments: BTreeMap<u32, WalkSegment>,
    events: Vec<(bool, String)>,
    messages: Vec<(ExecutorId, ToExecutor)>,
    /// The progress has a change that must be stored before any executor goes on.
    pub is_urgent: bool,
}

impl Execution {
    /// Goes on from the `earlier` progress, if there is any. Times are counted from this call.
    pub fn new(plan: &Plan, model: &Model, earlier: Option<ModelProgress>) -> Result<Self, String> {
        let graph = Rc::new(Graph::of(model).map_err(|why| why.sentence())?);
        let warnings = crate::vet(&graph, model).map_err(|why| why.sentence())?;
        let mut progress = earlier.unwrap_or_else(|| ModelProgress {
            view: ModelView::of(model),
            ..ModelProgress::default()
        });
        let guide = Guide::new(graph, model, &progress)?;
        progress.view.generator = guide.goals.in_words();
        progress.view.settle();
        let departed = std::mem::take(&mut progress.view.executors);
        let (wait, step_limit) = (plan.agents.wait, plan.timeouts.test.get());
        let awaited = progress.awaited.iter().map(|&key| {
            let has_lease = progress.leases.iter().any(|(own, _)| *own == key);
            (key, step_limit + time_to_return(has_lease))
        });
        Ok(Self {
            model: model.clone(),
            closing: (progress.view.failure.is_some() || guide.goals.are_met())
                .then_some(Ending::Complete),
            guide,
            step_limit,
            longest_wait: wait.get(),
            now: Duration::ZERO,
            executors: BTreeMap::new(),
            departed,
            awaited: awaited.collect(),
            deserted: (wait.get(), format!("no executor attached within {wait}")),
            shrinking: None,
            progress,
            segments: BTreeMap::new(),
            events: Vec::from_iter(warnings.into_iter().map(|text| (true, text))),
            messages: Vec::new(),
            is_urgent: false,
        })
    }

    /// Only time with an executor counts towards a goal.
    pub fn set_time(&mut self, now: Duration) {
        if !self.executors.is_empty() && self.progress.ending.is_none() && self.closing.is_none() {
            self.guide.goals.extent.1 += now.saturating_sub(self.now).as_secs_f64();
        }
        self.now = now;
        for executor in self.executors.values_mut().filter(|one| one.owes.is_some()) {
            let limit = executor.limit(self.step_limit);
            executor.due.get_or_insert(now + limit);
        }
    }

    fn note(&mut self, is_warning: bool, text: String) {
        if self.events.len() < MOST_EVENTS {
            self.events.push((is_warning, text));
        }
    }

    pub fn attach(&mut self, id: ExecutorId, hello: ExecutorHello) {
        let (name, key, lease) = (hello.name, hello.key, hello.lease);
        if let Some(key) = key {
            self.unseat(key, "it has attached again");
        }
        self.progress.leases.retain(|(own, _)| Some(*own) != key);
        self.progress.leases.extend(key.zip(lease));
        match hello.unheard {
            Some(_) if self.progress.ending.is_some() => {
                return self.messages.push((id, ToExecutor::TooLate));
            }
            Some((step, answer)) => {
                self.fail_outside_a_walk(&[], &step, &format!("{name:.80}"), &answer)
            }
            None => {}
        }
        if self.closing.is_some() {
            return self.messages.push((id, ToExecutor::Done));
        }
        if self.executors.len() >= MOST_EXECUTORS as usize {
            let why = format!("the execution has {MOST_EXECUTORS} executors, and takes no more");
            return self.messages.push((id, ToExecutor::Dismissed(why)));
        }
        let base = format!("{name:.80}");
        let numbered = (2..).map(|number| format!("{base}#{number}"));
        let mut names = [base.clone()].into_iter().chain(numbered);
        let name = names
            .find(|name| self.executors.values().all(|other| other.name != *name))
            .unwrap_or_default();
        self.note(false, format!("executor {name} attached"));
        // A restarted hub must know whom to wait for.
        self.is_urgent = true;
        let executor = Executor {
            name,
            key,
            timing: match lease {
                _ if hello.is_polling => Timing::Hub,
                Some(_) => Timing::Worker,
                None => Timing::Command,
            },
            due: None,
            steps: 0,
            walk: None,
            trail: Vec::new(),
            owes: None,
            is_leaving: false,
            has_last_step: false,
        };
        self.executors.insert(id, executor);
    }

    /// Halts the execution of a closed run. Its progress is final at once, and its executors still get their last step.
    pub fn halt(&mut self) {
        self.closing.get_or_insert(Ending::Halted);
        if let Some(shrinking) = self.shrinking.take() {
            self.conclude(&shrinking);
        }
        self.end();
    }

    fn close(&mut self, ending: Ending) {
        // A fault after the goal is met must not pass unseen.
        if self.closing.is_none()
            || self.closing == Some(Ending::Complete) && self.progress.view.failure.is_none()
        {
            self.closing = Some(ending);
        }
    }

    fn end(&mut self) {
        if self.progress.ending.is_none() {
            (self.progress.ending, self.is_urgent) = (self.closing.clone(), true);
        }
    }

    /// What to tell executors now. It is to be called again soon while [`is_thinking`](Self::is_thinking).
    pub fn poll(&mut self) -> Vec<(ExecutorId, ToExecutor)> {
        for id in Vec::from_iter(self.executors.keys().copied()) {
            let Executor { owes, due, .. } = &self.executors[&id];
            match owes {
                Some(_) if due.is_some_and(|due| self.now >= due) => self.time_out(id),
                Some(_) => {}
                None => self.take_turn(id),
            }
        }
        // Agents that are lost are the queue's to replace.
        if self.executors.is_empty()
            && self.closing.is_none()
            && self.now >= self.deserted.0
            && !self.model.needs_agents()
        {
            self.close(Ending::GivenUp(self.deserted.1.clone()));
        }
        if self.executors.is_empty() && self.closing.is_some() && !self.waits_for_the_absent() {
            self.end();
        }
        std::mem::take(&mut self.messages)
    }

    /// An executor is waiting while the next walk for it is sought.
    pub fn is_thinking(&self) -> bool {
        self.executors.values().any(|one| one.owes.is_none())
    }

    /// Whether the execution has more to do than to end its walks.
    pub fn is_walking(&self) -> bool {
        self.closing.is_none() || self.shrinking.is_some()
    }

    pub fn is_over(&self) -> bool {
        self.progress.ending.is_some() && self.executors.is_empty()
    }

    pub fn report(&mut self) -> ModelReport {
        let (goals, visits, graph) = (&self.guide.goals, &self.guide.visits, &self.guide.graph);
        let view = &mut self.progress.view;
        if view.seconds < goals.extent.1 || view.timeline.is_empty() {
            visits.mark(&mut view.timeline, goals.extent.1);
        }
        (view.length, view.seconds) = goals.extent;
        (view.progress, view.coverage, view.uncovered) =
            (goals.progress(), visits.coverage, visits.uncovered(graph));
        view.visits.clone_from(&visits.counts);
        let is_over = self.progress.ending.is_some();
        let present = self.executors.iter().map(|(&id, executor)| ExecutorView {
            name: executor.name.clone(),
            steps: executor.steps,
            step: executor.owes.clone().filter(|_| !is_over),
            state: match &self.shrinking {
                _ if is_over => ExecutorState::Done,
                Some(shrinking) if shrinking.executor == id => ExecutorState::Shrinking,
                _ if executor.has_last_step => ExecutorState::Done,
                _ => ExecutorState::Walking,
            },
        });
        view.executors = present.chain(self.departed.iter().cloned()).collect();
        let awaited = self.executors.values().filter(|one| !one.may_stay_silent());
        let cut_off = self.awaited.iter().map(|(key, _)| *key);
        self.progress.awaited = awaited.filter_map(|one| one.key).chain(cut_off).collect();
        (self.progress.goals, self.is_urgent) = (goals.saved(), false);
        ModelReport {
            progress: self.progress.clone(),
            segments: std::mem::take(&mut self.segments).into_values().collect(),
            events: std::mem::take(&mut self.events),
        }
    }
}
