//! What an execution is after, and how far it has got.
//!
//! Each model's generators are a goal over that model's elements. One that is given in their place
//! is a single goal over all. The execution is done when every goal is met.

use std::collections::BTreeSet;

use testrig_plan::Invalid;
use testrig_protocol::model::{ElementId, GoalProgress};
use testrig_protocol::units;

use crate::condition::{Condition, CoverageTarget, Extent, GoalState};
use crate::generator::{self, Strategy};
use crate::{Graph, path};

const USUAL: &str = "quick_random(edge_coverage(100))";

#[derive(Debug)]
struct Goal {
    model: Option<usize>,
    text: String,
    generators: Vec<(Strategy, Condition)>,
    /// The goal's predefined path, with every element.
    path: Vec<ElementId>,
    progress: GoalProgress,
}

impl Goal {
    fn new(
        graph: &Graph,
        model: Option<usize>,
        text: &str,
        words: &[String],
    ) -> Result<Self, Invalid> {
        let mut goal = Self {
            model,
            text: text.to_owned(),
            generators: Vec::new(),
            path: Vec::new(),
            progress: GoalProgress::default(),
        };
        for (strategy, stop) in generator::parse(text)? {
            let condition = Condition::new(&stop, graph, model)?;
            let has_path = strategy == Strategy::Predefined;
            if !condition.can_hold(|_| usize::MAX, has_path) {
                return Err(Invalid::new(
                    "only predefined_path can stop at the end of a path",
                    "write predefined_path(predefined_path)",
                ));
            }
            if !condition.can_hold(|target| target.possible, has_path) {
                let at = goal.state((0, 0.0));
                let lost = graph.ids().filter(|&id| {
                    !graph[id].is_reachable && condition.lacks(at, &|target| target.wants(id))
                });
                let lost = graph.labels(lost);
                return Err(Invalid::new(
                    format!("it cannot end, because no walk leads to {lost}"),
                    (graph.flaws.first().cloned())
                        .or_else(|| graph.lone_states())
                        .unwrap_or("connect or block that, or ask for less".to_owned()),
                ));
            }
            if has_path {
                goal.path = match words.is_empty() {
                    true => path::predefined(graph, model)?,
                    false => path::read(graph, words)?,
                };
            }
            goal.generators.push((strategy, condition));
        }
        Ok(goal)
    }

    fn state(&self, extent: Extent) -> GoalState<'_> {
        let progress = &self.progress;
        GoalState { progress, extent }
    }

    fn current(&self) -> Option<&(Strategy, Condition)> {
        self.generators.get(self.progress.done)
    }
}

#[derive(Debug)]
pub(crate) struct Goals {
    all: Vec<Goal>,
    /// The goals of each element, as places in `all`, so that a step need not look at every goal.
    concerned: Vec<Vec<usize>>,
    unmet: BTreeSet<usize>,
    /// The goals whose generator may have stopped.
    stirred: BTreeSet<usize>,
    /// How often a generator has followed another. In between, nothing comes to be wanted.
    pub renewals: usize,
    pub extent: Extent,
}

impl Goals {
    /// `words` are a path, which is then the only goal.
    pub fn new(graph: &Graph, generator: Option<&str>, words: &[String]) -> Result<Self, Invalid> {
        if graph.starts.is_empty() {
            return Err(Invalid::new(
                "no model has a start element",
                (graph.flaws.first().map(String::as_str)).unwrap_or(
                    "give one a startElementId, or in yEd a vertex named Start, or add the file that has it"),
            ));
        }
        let numbered = graph.models.iter().enumerate();
        let own = numbered.filter(|(_, model)| !model.generator.is_empty());
        let mut texts =
            Vec::from_iter(own.map(|(number, model)| (Some(number), model.generator.as_str())));
        match generator {
            _ if !words.is_empty() => texts = vec![(None, "predefined_path")],
            Some(text) => texts = vec![(None, text)],
            None => texts.extend(texts.is_empty().then_some((None, USUAL))),
        }
        let goal = |(model, text): (Option<usize>, &str)| {
            Goal::new(graph, model, text, words).map_err(|why| {
                let model = model.map(|model| format!("model {}: ", graph.models[model].name));
                let model = model.unwrap_or_default();
                let subject = match text.trim() {
                    _ if !words.is_empty() => "the path",
                    "" => "the generator",
                    text => text,
                };
                let problem = format!("{model}{subject:.100}: {}", why.problem);
                Invalid::new(problem, why.advice)
            })
        };
        let all: Vec<_> = texts.into_iter().map(goal).collect::<Result<_, _>>()?;
        let mut concerned = vec![Vec::new(); graph.len()];
        for (number, goal) in all.iter().enumerate() {
            let mut elements = Vec::new();
            (goal.generators.iter()).for_each(|(_, stop)| stop.list_elements(&mut elements));
            (BTreeSet::from_iter(elements).iter())
                .for_each(|id| concerned[id.index()].push(number));
        }
        Ok(Self {
            concerned,
            unmet: (0..all.len()).collect(),
            stirred: (0..all.len()).collect(),
            all,
            renewals: 0,
            extent: (0, 0.0),
        })
    }

    pub fn restore(&mut self, saved: &[GoalProgress], covered: impl Iterator<Item = ElementId>) {
        for id in covered {
            for &goal in &self.concerned[id.index()] {
                let generators = self.all[goal].generators.iter_mut();
                generators.for_each(|(_, condition)| _ = condition.cover(id, None));
            }
        }
        for (goal, progress) in self.all.iter_mut().zip(saved) {
            goal.progress = progress.clone();
            if let Some((_, condition)) = goal.generators.get_mut(progress.done) {
                (progress.reached.iter())
                    .for_each(|&id| _ = condition.cover(id, Some(&mut goal.progress)));
            }
        }
        self.unmet
            .retain(|&goal| self.all[goal].current().is_some());
    }

    pub fn saved(&self) -> Vec<GoalProgress> {
        self.all.iter().map(|goal| goal.progress.clone()).collect()
    }

    pub fn in_words(&self) -> String {
        let texts = BTreeSet::from_iter(self.all.iter().map(|goal| format!("{:.200}", goal.text)));
        units::list(texts, 3)
    }

    /// Returns whether that brought a goal nearer.
    pub fn cover(&mut self, id: ElementId) -> bool {
        let mut news = false;
        for &goal in &self.concerned[id.index()] {
            self.stirred.insert(goal);
            let goal = &mut self.all[goal];
            let (generators, progress) = (&mut goal.generators, &mut goal.progress);
            for (later, (_, condition)) in generators.iter_mut().skip(progress.done).enumerate() {
                news |= condition.cover(id, (later == 0).then_some(progress));
            }
        }
        news
    }

    /// Moves each goal past the generators that have stopped, and returns whether any had.
    pub fn advance(&mut self) -> bool {
        let (extent, mut moved) = (self.extent, false);
        self.stirred.retain(|&number| {
            let goal = &mut self.all[number];
            while let Some((_, stop)) = goal.current()
                && stop.progress(goal.state(extent)) >= 1.0
            {
                goal.progress = GoalProgress {
                    done: goal.progress.done + 1,
                    since: extent,
                    ..GoalProgress::default()
                };
                moved = true;
                match goal.current() {
                    Some(_) => self.renewals += 1,
                    None => _ = self.unmet.remove(&number),
                }
            }
            goal.current().is_some_and(|(_, stop)| stop.is_timed())
        });
        moved
    }

    pub fn are_met(&self) -> bool {
        self.unmet.is_empty()
    }

    pub fn progress(&self) -> f64 {
        let each = self.all.iter().map(|goal| {
            let at = goal.state(self.extent);
            (goal.progress.done as f64 + goal.current().map_or(0.0, |(_, stop)| stop.progress(at)))
                / goal.generators.len() as f64
        });
        each.sum::<f64>() / self.all.len() as f64
    }

    /// The goal that leads a walk in this model: its own or, once that is met, another.
    pub fn leading(&self, model: usize) -> Option<(usize, Strategy)> {
        let own = self.all.binary_search_by_key(&Some(model), |one| one.model);
        let mut choices = own.into_iter().chain(self.unmet.first().copied());
        choices.find_map(|goal| Some((goal, self.all[goal].current()?.0)))
    }

    /// A goal's predefined path, unless a walk has gone it.
    pub fn path(&self, goal: usize) -> Option<&[ElementId]> {
        Some(&self.all[goal])
            .filter(|goal| !goal.progress.has_path)
            .map(|goal| goal.path.as_slice())
    }

    pub fn end_path(&mut self, goal: usize) {
        self.all[goal].progress.has_path = true;
        self.stirred.insert(goal);
    }

    fn lack<'a>(
        &self,
        mut among: impl Iterator<Item = &'a usize>,
        test: impl Fn(&CoverageTarget) -> bool,
    ) -> bool {
        let lacks = |goal: &Goal| {
            let at = goal.state(self.extent);
            goal.current()
                .is_some_and(|(_, stop)| stop.lacks(at, &test))
        };
        among.any(|&goal| lacks(&self.all[goal]))
    }

    pub fn want(&self, id: ElementId) -> bool {
        self.lack(self.concerned[id.index()].iter(), |target| target.wants(id))
    }

    /// Passing a start edge covers its source too.
    pub fn want_with_origin(&self, graph: &Graph, id: ElementId) -> bool {
        self.want(id) || graph[id].origin.is_some_and(|origin| self.want(origin))
    }

    pub fn want_any(&self) -> bool {
        self.lack(self.unmet.iter(), |target| target.have < target.possible)
    }

    /// Whether time and length alone can stop the generators that are at work.
    pub fn can_do_without(&self) -> bool {
        let mut current = self.all.iter().filter_map(Goal::current);
        current.all(|(strategy, stop)| {
            stop.can_hold(|target| target.have, *strategy == Strategy::Predefined)
        })
    }
}
