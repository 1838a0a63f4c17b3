//! One execution of a model: its executors, their walks, and its books.
//!
//! Tell it what executors do, and [`poll`](Execution::poll) it for what to tell them. The first
//! failure ends every other walk, and the executor that met it shrinks it.

mod failure;
mod turns;

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use testrig_plan::{Executors, MOST_EXECUTORS, Model, Plan};
use testrig_protocol::model::{
    ABORT, Books, Bulletin, ElementId, Ending, ExecutorState, ExecutorView, Introduction,
    ModelView, Stretch, Turn,
};
use testrig_protocol::units;
use testrig_protocol::worker::Instance;

use self::failure::Shrinking;
use crate::Graph;
use crate::guide::Guide;
use crate::walk::Walk;

/// How long an agent with no connection has to answer its last step. Many just stop asking.
const LAST_ANSWER: Duration = Duration::from_secs(5);
/// How long a driver whose connection broke has to come back.
const RECONNECTION: Duration = Duration::from_secs(60);
/// How long the end waits for one whose connection closed while the hub was up. Most likely it has died.
const SHORT_ABSENCE: Duration = Duration::from_secs(10);
const MOST_DEPARTED: usize = 50;
const MOST_EVENTS: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ExecutorId(pub u64);

struct Executor {
    name: String,
    key: Option<Instance>,
    steps: u64,
    walk: Option<Walk>,
    /// The elements of its walk that it has answered for.
    trail: Vec<ElementId>,
    /// The name of the step that it has been given.
    owes: Option<String>,
    /// When its answer is due. That is set once the step has gone out.
    due: Option<Duration>,
    /// It gets, or has got, its last step.
    is_leaving: bool,
    has_last_step: bool,
}

pub struct Execution {
    model: Model,
    guide: Guide,
    /// For a step, and for being without executors.
    step_limit: Duration,
    longest_wait: Duration,
    /// The time, as the latest call gave it.
    now: Duration,
    executors: BTreeMap<ExecutorId, Executor>,
    departed: Vec<ExecutorView>,
    /// Those that were cut off with a step in hand, and until when the end waits for each.
    awaited: Vec<(Instance, Duration)>,
    /// When it is to be given up for want of an executor, and why.
    deserted: (Duration, String),
    /// No walk goes on, but some executors may still have steps in hand.
    closing: Option<Ending>,
    shrinking: Option<Shrinking>,
    books: Books,
    /// These three wait to be taken. A stretch is found by its walk.
    stretches: BTreeMap<u32, Stretch>,
    events: Vec<(bool, String)>,
    turns: Vec<(ExecutorId, Turn)>,
    /// The books have news that must be stored before any executor goes on.
    pub is_urgent: bool,
}

impl Execution {
    /// Goes on from its `earlier` books, if it has any. Times are counted from this call.
    pub fn new(plan: &Plan, model: &Model, earlier: Option<Books>) -> Result<Self, String> {
        let graph = Rc::new(Graph::of(model).map_err(|why| why.sentence())?);
        let warning = crate::vet(&graph, model).map_err(|why| why.sentence())?;
        let mut books = earlier.unwrap_or_else(|| Books {
            view: ModelView::of(model),
            ..Books::default()
        });
        let guide = Guide::new(graph, model, &books)?;
        books.view.generator = guide.goals.in_words();
        books.view.settle();
        let departed = std::mem::take(&mut books.view.executors);
        let wait = plan.agents.wait;
        Ok(Self {
            model: model.clone(),
            closing: (books.view.failure.is_some() || guide.goals.are_met())
                .then_some(Ending::Complete),
            guide,
            step_limit: plan.timeouts.test.get(),
            longest_wait: wait.get(),
            now: Duration::ZERO,
            executors: BTreeMap::new(),
            departed,
            awaited: books
                .awaited
                .iter()
                .map(|&key| (key, plan.timeouts.test.get() + SHORT_ABSENCE))
                .collect(),
            deserted: (wait.get(), format!("no executor attached within {wait}")),
            shrinking: None,
            books,
            stretches: BTreeMap::new(),
            events: Vec::from_iter(warning.map(|text| (true, text))),
            turns: Vec::new(),
            is_urgent: false,
        })
    }

    /// Only time with an executor counts towards a goal.
    pub fn set_time(&mut self, now: Duration) {
        if !self.executors.is_empty() && self.books.ending.is_none() && self.closing.is_none() {
            self.guide.goals.extent.1 += now.saturating_sub(self.now).as_secs_f64();
        }
        self.now = now;
        for executor in self
            .executors
            .values_mut()
            .filter(|executor| executor.owes.is_some())
        {
            let limit = if executor.has_last_step && executor.key.is_none() {
                self.step_limit.min(LAST_ANSWER)
            } else {
                self.step_limit
            };
            executor.due.get_or_insert(now + limit);
        }
    }

    fn note(&mut self, is_warning: bool, text: String) {
        if self.events.len() < MOST_EVENTS {
            self.events.push((is_warning, text));
        }
    }

    pub fn attach(
        &mut self,
        id: ExecutorId,
        Introduction {
            name,
            key,
            unheard,
            lease,
        }: Introduction,
    ) {
        self.books.leases.retain(|(own, _)| Some(*own) != key);
        self.books.leases.extend(key.zip(lease));
        self.awaited.retain(|(own, _)| Some(*own) != key);
        match unheard {
            Some(_) if self.books.ending.is_some() => return self.turns.push((id, Turn::TooLate)),
            Some((step, answer)) => {
                self.fail_outside_a_walk(&[], &step, &format!("{name:.80}"), &answer)
            }
            None => {}
        }
        if self.closing.is_some() {
            return self.turns.push((id, Turn::Done));
        }
        if self.executors.len() >= MOST_EXECUTORS as usize {
            return self.turns.push((
                id,
                Turn::Dismissed(format!(
                    "the execution has {MOST_EXECUTORS} executors, and takes no more"
                )),
            ));
        }
        let base = format!("{name:.80}");
        let mut names = [base.clone()]
            .into_iter()
            .chain((2..).map(|number| format!("{base}#{number}")));
        let name = names
            .find(|name| self.executors.values().all(|other| other.name != *name))
            .unwrap_or_default();
        self.note(false, format!("executor {name} attached"));
        // A restarted hub must know whom to wait for.
        self.is_urgent = true;
        self.executors.insert(
            id,
            Executor {
                name,
                key,
                due: None,
                steps: 0,
                walk: None,
                trail: Vec::new(),
                owes: None,
                is_leaving: false,
                has_last_step: false,
            },
        );
    }

    /// Takes out the executors of all other leases, and waits for them no more.
    pub fn keep_leases(&mut self, live: &[u32]) {
        for (key, _) in Vec::from_iter(
            self.books
                .leases
                .extract_if(.., |(_, lease)| !live.contains(lease)),
        ) {
            self.awaited.retain(|(own, _)| *own != key);
            let seated = self
                .executors
                .iter()
                .filter(|(_, executor)| executor.key == Some(key));
            for id in Vec::from_iter(seated.map(|(&id, _)| id)) {
                self.drop_executor(id, "its agent was lost", false);
            }
        }
    }

    /// Takes an executor out. Its step in hand does not count. One that `may_return` lost only its connection.
    pub fn drop_executor(&mut self, id: ExecutorId, why: &str, may_return: bool) {
        let Some(executor) = self.executors.remove(&id) else {
            return;
        };
        if executor.has_last_step {
            if executor.key.is_some() {
                self.note(
                    true,
                    format!(
                        "executor {} did not answer {ABORT}: {why:.300}",
                        executor.name
                    ),
                );
            }
            return self.release(id, executor);
        }
        let until = self.now + SHORT_ABSENCE.min(self.step_limit);
        self.awaited.extend(
            executor
                .key
                .filter(|_| may_return && executor.owes.is_some())
                .map(|key| (key, until)),
        );
        let step = executor.owes;
        let place = String::from_iter(step.iter().map(|step| format!(" at {step}")));
        let text = format!("executor {} was dropped{place}: {why:.300}", executor.name);
        self.turns.push((id, Turn::Dismissed(text.clone())));
        self.note(true, text.clone());
        self.depart(
            ExecutorView {
                name: executor.name,
                steps: executor.steps,
                step,
                state: ExecutorState::Dropped,
            },
            text,
            may_return,
        );
        self.stop_shrinking_on(id);
    }

    fn release(&mut self, id: ExecutorId, executor: Executor) {
        // A restarted hub must not wait for it.
        self.is_urgent = true;
        self.turns.push((id, Turn::Done));
        let text = format!("executor {} left before the goal was met", executor.name);
        self.depart(
            ExecutorView {
                name: executor.name,
                steps: executor.steps,
                step: None,
                state: ExecutorState::Done,
            },
            text,
            false,
        );
    }

    fn depart(&mut self, view: ExecutorView, text: String, may_return: bool) {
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

    /// Its run has been closed. Its books are final at once, and its executors still get their last step.
    pub fn halt(&mut self) {
        self.closing.get_or_insert(Ending::Halted);
        self.shrinking
            .take()
            .into_iter()
            .for_each(|shrinking| self.conclude(&shrinking));
        self.end();
    }

    fn close(&mut self, ending: Ending) {
        // A fault after the goal is met must not pass unseen.
        if self.closing.is_none()
            || self.closing == Some(Ending::Complete) && self.books.view.failure.is_none()
        {
            self.closing = Some(ending);
        }
    }

    fn end(&mut self) {
        if self.books.ending.is_none() {
            (self.books.ending, self.is_urgent) = (self.closing.clone(), true);
        }
    }

    /// What to tell executors now. It is to be called again soon while [`is_thinking`](Self::is_thinking).
    pub fn poll(&mut self) -> Vec<(ExecutorId, Turn)> {
        for id in Vec::from_iter(self.executors.keys().copied()) {
            let Executor { owes, due, .. } = &self.executors[&id];
            match owes {
                Some(_) if due.is_some_and(|due| self.now >= due) => {
                    let why = format!(
                        "it was silent past timeouts.test, which is {}",
                        units::duration(self.step_limit)
                    );
                    self.drop_executor(id, &why, false);
                }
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
        let could_pass =
            self.closing == Some(Ending::Complete) && self.books.view.failure.is_none();
        self.awaited.retain(|(_, until)| self.now < *until);
        if self.executors.is_empty()
            && self.closing.is_some()
            && (self.awaited.is_empty() || !could_pass)
        {
            self.end();
        }
        std::mem::take(&mut self.turns)
    }

    /// An executor is waiting while the next walk for it is sought.
    pub fn is_thinking(&self) -> bool {
        self.executors
            .values()
            .any(|executor| executor.owes.is_none())
    }

    /// Whether it has more to do than to end its walks.
    pub fn is_walking(&self) -> bool {
        self.closing.is_none() || self.shrinking.is_some()
    }

    pub fn is_over(&self) -> bool {
        self.books.ending.is_some() && self.executors.is_empty()
    }

    pub fn bulletin(&mut self) -> Bulletin {
        let Guide {
            goals,
            visits,
            graph,
            ..
        } = &self.guide;
        let view = &mut self.books.view;
        if view.seconds < goals.extent.1 || view.timeline.is_empty() {
            visits.mark(&mut view.timeline, goals.extent.1);
        }
        (view.length, view.seconds) = goals.extent;
        (view.progress, view.coverage, view.uncovered) =
            (goals.progress(), visits.coverage, visits.uncovered(graph));
        view.visits.clone_from(&visits.counts);
        let is_over = self.books.ending.is_some();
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
        self.books.awaited = self
            .executors
            .values()
            .filter_map(|executor| executor.key)
            .chain(self.awaited.iter().map(|(key, _)| *key))
            .collect();
        (self.books.legs, self.is_urgent) = (goals.legs(), false);
        Bulletin {
            books: self.books.clone(),
            stretches: std::mem::take(&mut self.stretches).into_values().collect(),
            events: std::mem::take(&mut self.events),
        }
    }
}
