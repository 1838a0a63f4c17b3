//! A stop condition over the elements of a graph, and how near it is to holding.

use std::collections::{BTreeMap, HashMap};

use testrig_plan::{Invalid, suggest};
use testrig_protocol::model::{ElementId, GoalProgress};

use crate::Graph;
use crate::generator::Stop;
use crate::graph::Element;

/// The length of all walks so far, and their seconds.
pub(crate) type Extent = (u64, f64);

/// A number of things from a set that must be covered. Each element covers some of them.
#[derive(Debug)]
pub(crate) struct CoverageTarget {
    things_of: HashMap<ElementId, Vec<usize>>,
    done: Vec<bool>,
    pub have: usize,
    need: usize,
    /// How many a walk can do, if every guard holds.
    pub possible: usize,
    /// What was covered before the generator began does not count.
    is_arrival: bool,
}

impl CoverageTarget {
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

    pub fn wants(&self, id: ElementId) -> bool {
        self.things_of
            .get(&id)
            .is_some_and(|things| things.iter().any(|&thing| !self.done[thing]))
    }
}

#[derive(Debug)]
pub(crate) enum Condition {
    CoverageTarget(CoverageTarget),
    Seconds(f64),
    Length(u64),
    Never,
    EndOfPath,
    All(Vec<Condition>),
    Any(Vec<Condition>),
}

/// Where a goal stands.
#[derive(Clone, Copy)]
pub(crate) struct GoalState<'a> {
    pub progress: &'a GoalProgress,
    pub extent: Extent,
}

impl Condition {
    pub fn new(stop: &Stop, graph: &Graph, model: Option<usize>) -> Result<Self, Invalid> {
        let scope = || graph.ids_in(model);
        let each = |fits: &dyn Fn(&Element) -> bool, percent| {
            let fitting = scope().filter(|&id| fits(&graph[id]));
            CoverageTarget::new(graph, fitting.map(|id| (id, id)), percent)
        };
        let some = |target: CoverageTarget, what: &str| match target.done.is_empty() {
            true => Err(Invalid::new(
                format!("no element has {what}"),
                "add that, or choose another stop condition",
            )),
            false => Ok(target),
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
                let known = graph.ids().filter_map(|id| Some(names(&graph[id])?[0]));
                let known = Vec::from_iter(known.filter(|name| !name.is_empty()));
                return Err(Invalid::new(
                    format!("no unblocked {noun} is named `{wanted}`"),
                    format!("{:.300}", suggest(wanted, &known)),
                ));
            }
            Ok(CoverageTarget {
                is_arrival: true,
                ..CoverageTarget::new(graph, found.into_iter().map(|id| (id, ())), 100.0)
            })
        };
        let one = |stop: &Stop| Self::new(stop, graph, model);
        let all = |stops: &[Stop]| stops.iter().map(one).collect::<Result<_, _>>();
        Ok(Self::CoverageTarget(match stop {
            Stop::Edges(percent) => each(&Element::is_edge, *percent),
            Stop::Vertices(percent) => each(&|one| !one.is_edge(), *percent),
            Stop::Requirements(percent) => {
                let required = |id: ElementId| &graph[id].item.requirements;
                let named = scope().flat_map(|id| required(id).iter().map(move |name| (id, name)));
                // As in GraphWalker, a model that has none is done. But a walk must have something to cover.
                let target = CoverageTarget::new(graph, named, *percent);
                match graph.ids().any(|id| !required(id).is_empty()) {
                    true => target,
                    false => some(target, "a requirement")?,
                }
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

    /// The progress from 0, which is exactly 1 once the condition is met.
    pub fn progress(&self, at: GoalState<'_>) -> f64 {
        let part = |have: f64, need: f64| if have >= need { 1.0 } else { have / need };
        match self {
            Self::CoverageTarget(target) => part(target.have as f64, target.need as f64),
            Self::Seconds(seconds) => part(at.extent.1 - at.progress.since.1, *seconds),
            Self::Length(length) => {
                part((at.extent.0 - at.progress.since.0) as f64, *length as f64)
            }
            Self::Never => 0.0,
            Self::EndOfPath => f64::from(at.progress.has_path),
            Self::All(all) => all.iter().map(|one| one.progress(at)).fold(1.0, f64::min),
            Self::Any(all) => all.iter().map(|one| one.progress(at)).fold(0.0, f64::max),
        }
    }

    /// Whether `test` holds for a quota that would bring it nearer.
    pub fn lacks(&self, at: GoalState<'_>, test: &impl Fn(&CoverageTarget) -> bool) -> bool {
        match self {
            Self::CoverageTarget(target) => target.have < target.need && test(target),
            Self::All(all) => all.iter().any(|one| one.lacks(at, test)),
            Self::Any(all) => all.iter().any(|one| one.lacks(at, test)) && self.progress(at) < 1.0,
            _ => false,
        }
    }

    /// Whether the condition can come true, if each target can reach `most`. Only a person ends `never`.
    pub fn can_hold(&self, most: fn(&CoverageTarget) -> usize, has_path: bool) -> bool {
        match self {
            Self::CoverageTarget(target) => most(target) >= target.need,
            Self::EndOfPath => has_path,
            Self::All(all) => all.iter().all(|one| one.can_hold(most, has_path)),
            Self::Any(all) => all.iter().any(|one| one.can_hold(most, has_path)),
            _ => true,
        }
    }

    /// Adds the elements that can bring it nearer.
    pub fn list_elements(&self, elements: &mut Vec<ElementId>) {
        match self {
            Self::CoverageTarget(target) => elements.extend(target.things_of.keys()),
            Self::All(all) | Self::Any(all) => {
                all.iter().for_each(|one| one.list_elements(elements))
            }
            _ => {}
        }
    }

    /// Whether time or length can bring it nearer.
    pub fn is_timed(&self) -> bool {
        match self {
            Self::Seconds(_) | Self::Length(_) => true,
            Self::All(all) | Self::Any(all) => all.iter().any(Self::is_timed),
            _ => false,
        }
    }

    /// Covers an element, and returns whether that was new.
    pub fn cover(&mut self, id: ElementId, mut reached: Option<&mut GoalProgress>) -> bool {
        match self {
            Self::CoverageTarget(target) if !target.is_arrival || reached.is_some() => {
                let before = target.have;
                for &thing in target.things_of.get(&id).into_iter().flatten() {
                    target.have += usize::from(!std::mem::replace(&mut target.done[thing], true));
                }
                if let Some(progress) =
                    reached.filter(|_| target.is_arrival && target.have > before)
                {
                    progress.reached.insert(id);
                }
                target.have > before
            }
            Self::All(all) | Self::Any(all) => all.iter_mut().fold(false, |news, one| {
                one.cover(id, reached.as_deref_mut()) | news
            }),
            _ => false,
        }
    }
}
