//! What an execution is after, and how far it has got.
//!
//! Each model's generators are a goal over that model's elements. One that is given in their place
//! is a single goal over all. The execution is done when every goal is met.

use std::collections::{BTreeMap, HashMap};

use testrig_plan::{Invalid, suggest};
use testrig_protocol::model::{ElementId, Leg};
use testrig_protocol::units;

use crate::generator::{self, Manner, Stop};
use crate::graph::Element;
use crate::{Graph, path};

const USUAL: &str = "quick_random(edge_coverage(100))";

/// The length of all walks so far, and their seconds.
pub(crate) type Extent = (u64, f64);

/// So many of a set of things must be done, and an element does some of them.
#[derive(Debug)]
struct Quota {
    things_of: HashMap<ElementId, Vec<usize>>,
    done: Vec<bool>,
    have: usize,
    need: usize,
    /// How many a walk can do, if every guard holds.
    possible: usize,
    /// What was covered before its generator began does not count.
    is_arrival: bool,
}

impl Quota {
    fn new<K: Ord>(
        graph: &Graph,
        things: impl Iterator<Item = (ElementId, K)>,
        percent: f64,
    ) -> Self {
        let (mut numbers, mut things_of, mut reachable) =
            (BTreeMap::new(), HashMap::<_, Vec<_>>::new(), Vec::new());
        for (id, key) in things {
            let next = numbers.len();
            let number = *numbers.entry(key).or_insert(next);
            reachable.resize(numbers.len(), false);
            reachable[number] |= graph[id].is_reachable;
            things_of.entry(id).or_default().push(number);
        }
        Self {
            things_of,
            done: vec![false; numbers.len()],
            have: 0,
            need: (numbers.len() as f64 * percent / 100.0 - 1e-9).ceil() as usize,
            possible: reachable.into_iter().filter(|&is| is).count(),
            is_arrival: false,
        }
    }

    fn wants(&self, id: ElementId) -> bool {
        self.things_of
            .get(&id)
            .is_some_and(|things| things.iter().any(|&thing| !self.done[thing]))
    }
}

#[derive(Debug)]
enum Condition {
    Quota(Quota),
    Seconds(f64),
    Length(u64),
    Never,
    EndOfPath,
    All(Vec<Condition>),
    Any(Vec<Condition>),
}

/// Where a goal stands.
#[derive(Clone, Copy)]
struct Standing<'a> {
    leg: &'a Leg,
    extent: Extent,
}

impl Condition {
    fn new(stop: &Stop, graph: &Graph, model: Option<usize>) -> Result<Self, Invalid> {
        let scope = || {
            graph
                .ids()
                .filter(|&id| model.is_none_or(|model| graph[id].model == model))
        };
        let each = |fits: &dyn Fn(&Element) -> bool, percent| {
            Quota::new(
                graph,
                scope().filter(|&id| fits(&graph[id])).map(|id| (id, id)),
                percent,
            )
        };
        let some = |quota: Quota, what: &str| match quota.done.is_empty() {
            true => Err(Invalid::new(
                format!("no element has {what}"),
                "add that, or choose another stop condition",
            )),
            false => Ok(quota),
        };
        let arrival = |noun: &str, wanted: &String, names: fn(&Element) -> Option<[&str; 2]>| {
            // A model may wait for an element of another, but its own come first.
            let is_it = |id: &ElementId| {
                !wanted.is_empty()
                    && names(&graph[*id]).is_some_and(|own| own.contains(&wanted.as_str()))
            };
            let own = Some(Vec::from_iter(scope().filter(is_it))).filter(|own| !own.is_empty());
            let found = own.unwrap_or_else(|| graph.ids().filter(is_it).collect());
            if found.is_empty() {
                let known =
                    Vec::from_iter(graph.ids().filter_map(|id| {
                        Some(names(&graph[id])?[0]).filter(|name| !name.is_empty())
                    }));
                return Err(Invalid::new(
                    format!("no unblocked {noun} is named `{wanted}`"),
                    format!("{:.300}", suggest(wanted, &known)),
                ));
            }
            Ok(Quota {
                is_arrival: true,
                ..Quota::new(graph, found.into_iter().map(|id| (id, ())), 100.0)
            })
        };
        let all = |stops: &[Stop]| {
            stops
                .iter()
                .map(|stop| Self::new(stop, graph, model))
                .collect::<Result<_, _>>()
        };
        Ok(Self::Quota(match stop {
            Stop::Edges(percent) => each(&Element::is_edge, *percent),
            Stop::Vertices(percent) => each(&|one| !one.is_edge(), *percent),
            Stop::Requirements(percent) => {
                let named = scope().flat_map(|id| {
                    graph[id]
                        .item
                        .requirements
                        .iter()
                        .map(move |name| (id, name))
                });
                some(Quota::new(graph, named, *percent), "a requirement")?
            }
            Stop::Dependency(least) => some(
                each(&|one| one.is_edge() && one.item.dependency >= *least, 100.0),
                &format!("a dependency of {least} or more"),
            )?,
            Stop::Vertex(name) => arrival("vertex", name, |one| {
                (!one.is_edge()).then_some([&one.item.name, &one.item.id])
            })?,
            Stop::Edge(name) => arrival("edge", name, |one| {
                one.is_edge().then_some([&one.item.name, &one.item.id])
            })?,
            Stop::SharedState(name) => arrival("shared state", name, |one| {
                Some([&one.item.shared_state; 2])
            })?,
            Stop::Time(time) => return Ok(Self::Seconds(time.as_secs_f64())),
            Stop::Length(length) => return Ok(Self::Length(*length)),
            Stop::Never => return Ok(Self::Never),
            Stop::EndOfPath => return Ok(Self::EndOfPath),
            Stop::All(stops) => return all(stops).map(Self::All),
            Stop::Any(stops) => return all(stops).map(Self::Any),
        }))
    }

    /// From 0, and exactly 1 once it is met.
    fn progress(&self, at: Standing<'_>) -> f64 {
        let part = |have: f64, need: f64| if have >= need { 1.0 } else { have / need };
        match self {
            Self::Quota(quota) => part(quota.have as f64, quota.need as f64),
            Self::Seconds(seconds) => part(at.extent.1 - at.leg.since.1, *seconds),
            Self::Length(length) => part((at.extent.0 - at.leg.since.0) as f64, *length as f64),
            Self::Never => 0.0,
            Self::EndOfPath => f64::from(at.leg.has_path),
            Self::All(all) => all.iter().map(|one| one.progress(at)).fold(1.0, f64::min),
            Self::Any(all) => all.iter().map(|one| one.progress(at)).fold(0.0, f64::max),
        }
    }

    /// Whether `test` holds for a quota that would bring it nearer.
    fn lacks(&self, at: Standing<'_>, test: &impl Fn(&Quota) -> bool) -> bool {
        match self {
            Self::Quota(quota) => quota.have < quota.need && test(quota),
            Self::All(all) => all.iter().any(|one| one.lacks(at, test)),
            Self::Any(all) => all.iter().any(|one| one.lacks(at, test)) && self.progress(at) < 1.0,
            _ => false,
        }
    }

    /// Whether it can come true, if each quota can reach `most`. Only a person ends `never`.
    fn can_hold(&self, most: fn(&Quota) -> usize, has_path: bool) -> bool {
        match self {
            Self::Quota(quota) => most(quota) >= quota.need,
            Self::EndOfPath => has_path,
            Self::All(all) => all.iter().all(|one| one.can_hold(most, has_path)),
            Self::Any(all) => all.iter().any(|one| one.can_hold(most, has_path)),
            _ => true,
        }
    }

    /// Returns whether that was news.
    fn cover(&mut self, id: ElementId, mut reached: Option<&mut Leg>) -> bool {
        match self {
            Self::Quota(quota) if !quota.is_arrival || reached.is_some() => {
                let before = quota.have;
                for &thing in quota.things_of.get(&id).into_iter().flatten() {
                    quota.have += usize::from(!std::mem::replace(&mut quota.done[thing], true));
                }
                if let Some(leg) = reached.filter(|_| quota.is_arrival && quota.have > before) {
                    leg.reached.insert(id);
                }
                quota.have > before
            }
            Self::All(all) | Self::Any(all) => all.iter_mut().fold(false, |news, one| {
                one.cover(id, reached.as_deref_mut()) | news
            }),
            _ => false,
        }
    }
}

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
