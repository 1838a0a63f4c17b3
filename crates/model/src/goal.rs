//! What an execution is after, and how far it has got.
//!
//! Each model's generators are a goal over that model's elements. One that is given in their place
//! is a single goal over all. The execution is done when every goal is met.

use testrig_plan::Invalid;
use testrig_protocol::model::{ElementId, Leg};
use testrig_protocol::units;

use crate::condition::{Condition, Extent, Quota, Standing};
use crate::generator::{self, Manner};
use crate::{Graph, path};

const USUAL: &str = "quick_random(edge_coverage(100))";

#[derive(Debug)]
struct Goal {
    model: Option<usize>,
    text: String,
    generators: Vec<(Manner, Condition)>,
    /// Its predefined path, with every element.
    path: Vec<ElementId>,
    leg: Leg,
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
            leg: Leg::default(),
        };
        for (manner, stop) in generator::parse(text)? {
            let (condition, has_path) = (
                Condition::new(&stop, graph, model)?,
                manner == Manner::Predefined,
            );
            if !condition.can_hold(|_| usize::MAX, has_path) {
                return Err(Invalid::new(
                    "only predefined_path can stop at the end of a path",
                    "write predefined_path(predefined_path)",
                ));
            }
            if !condition.can_hold(|quota| quota.possible, has_path) {
                let at = Standing {
                    leg: &goal.leg,
                    extent: (0, 0.0),
                };
                let lost = graph.ids().filter(|&id| {
                    !graph[id].is_reachable && condition.lacks(at, &|quota| quota.wants(id))
                });
                return Err(Invalid::new(
                    format!(
                        "it cannot end, because no walk leads to {}",
                        graph.labels(lost)
                    ),
                    graph
                        .lone_states()
                        .unwrap_or("connect or block that, or ask for less".to_owned()),
                ));
            }
            if has_path {
                goal.path = match words.is_empty() {
                    true => path::predefined(graph, model)?,
                    false => path::read(graph, words)?,
                };
            }
            goal.generators.push((manner, condition));
        }
        Ok(goal)
    }

    fn current(&self) -> Option<&(Manner, Condition)> {
        self.generators.get(self.leg.done)
    }
}

#[derive(Debug)]
pub(crate) struct Goals {
    all: Vec<Goal>,
    pub extent: Extent,
}

impl Goals {
    /// `words` are a path, which is then the only goal.
    pub fn new(graph: &Graph, generator: Option<&str>, words: &[String]) -> Result<Self, Invalid> {
        if graph.starts.is_empty() {
            return Err(Invalid::new(
                "no model has a start element",
                "give one a startElementId, or add the file that has it",
            ));
        }
        let own = graph
            .models
            .iter()
            .enumerate()
            .filter(|(_, model)| !model.generator.is_empty());
        let mut texts =
            Vec::from_iter(own.map(|(number, model)| (Some(number), model.generator.as_str())));
        match generator {
            _ if !words.is_empty() => texts = vec![(None, "predefined_path")],
            Some(text) => texts = vec![(None, text)],
            None => texts.extend(texts.is_empty().then_some((None, USUAL))),
        }
        let goal = |(model, text): (Option<usize>, &str)| {
            Goal::new(graph, model, text, words).map_err(|why| {
                let model = String::from_iter(
                    model.map(|model| format!("model {}: ", graph.models[model].name)),
                );
                let subject = match text.trim() {
                    _ if !words.is_empty() => "the path",
                    "" => "the generator",
                    text => text,
                };
                Invalid::new(
                    format!("{model}{subject:.100}: {}", why.problem),
                    why.advice,
                )
            })
        };
        Ok(Self {
            all: texts.into_iter().map(goal).collect::<Result<_, _>>()?,
            extent: (0, 0.0),
        })
    }

    pub fn restore(&mut self, legs: &[Leg], covered: impl Iterator<Item = ElementId> + Clone) {
        for (goal, leg) in self.all.iter_mut().zip(legs) {
            goal.leg = leg.clone();
            for (number, (_, condition)) in goal.generators.iter_mut().enumerate() {
                covered.clone().for_each(|id| _ = condition.cover(id, None));
                for &id in leg.reached.iter().filter(|_| number == leg.done) {
                    condition.cover(id, Some(&mut goal.leg));
                }
            }
        }
    }

    pub fn legs(&self) -> Vec<Leg> {
        self.all.iter().map(|goal| goal.leg.clone()).collect()
    }

    pub fn in_words(&self) -> String {
        let texts = std::collections::BTreeSet::from_iter(
            self.all.iter().map(|goal| format!("{:.200}", goal.text)),
        );
        units::list(texts, 3)
    }

    /// Returns whether that brought a goal nearer.
    pub fn cover(&mut self, id: ElementId) -> bool {
        let mut news = false;
        for Goal {
            generators, leg, ..
        } in &mut self.all
        {
            for (later, (_, condition)) in generators.iter_mut().skip(leg.done).enumerate() {
                news |= condition.cover(id, (later == 0).then_some(leg));
            }
        }
        news
    }

    /// Moves each goal past the generators that have stopped, and returns whether any had.
    pub fn advance(&mut self) -> bool {
        let (extent, mut moved) = (self.extent, false);
        for goal in &mut self.all {
            while goal.current().is_some_and(|(_, stop)| {
                stop.progress(Standing {
                    leg: &goal.leg,
                    extent,
                }) >= 1.0
            }) {
                goal.leg = Leg {
                    done: goal.leg.done + 1,
                    since: extent,
                    ..Leg::default()
                };
                moved = true;
            }
        }
        moved
    }

    pub fn are_met(&self) -> bool {
        self.all.iter().all(|goal| goal.current().is_none())
    }

    pub fn progress(&self) -> f64 {
        let each = self.all.iter().map(|goal| {
            let at = Standing {
                leg: &goal.leg,
                extent: self.extent,
            };
            (goal.leg.done as f64 + goal.current().map_or(0.0, |(_, stop)| stop.progress(at)))
                / goal.generators.len() as f64
        });
        each.sum::<f64>() / self.all.len() as f64
    }

    /// The goal that leads a walk in this model: its own or, once that is met, another.
    pub fn leading(&self, model: usize) -> Option<(usize, Manner)> {
        let open = self
            .all
            .iter()
            .enumerate()
            .filter_map(|(number, goal)| Some((number, goal.model, goal.current()?.0)));
        open.min_by_key(|(_, own, _)| *own != Some(model))
            .map(|(number, _, manner)| (number, manner))
    }

    /// A goal's predefined path, unless a walk has gone it.
    pub fn path(&self, goal: usize) -> Option<&[ElementId]> {
        Some(&self.all[goal])
            .filter(|goal| !goal.leg.has_path)
            .map(|goal| goal.path.as_slice())
    }

    pub fn end_path(&mut self, goal: usize) {
        self.all[goal].leg.has_path = true;
    }

    fn lack(&self, test: impl Fn(&Quota) -> bool) -> bool {
        let lacks = |goal: &Goal| {
            goal.current().is_some_and(|(_, stop)| {
                stop.lacks(
                    Standing {
                        leg: &goal.leg,
                        extent: self.extent,
                    },
                    &test,
                )
            })
        };
        self.all.iter().any(lacks)
    }

    pub fn want(&self, id: ElementId) -> bool {
        self.lack(|quota| quota.wants(id))
    }

    pub fn want_any(&self) -> bool {
        self.lack(|quota| quota.have < quota.possible)
    }

    /// Whether time and length alone can stop the generators that are at work.
    pub fn can_do_without(&self) -> bool {
        let mut current = self.all.iter().filter_map(Goal::current);
        current
            .all(|(manner, stop)| stop.can_hold(|quota| quota.have, *manner == Manner::Predefined))
    }
}
