//! Looks ahead through guards and actions, on a copy of a walk's variables.
//!
//! What it finds is advice. It cannot copy a closure, and takes an executor to answer as it
//! last did, so a walk still asks each guard itself.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;
use std::time::{Duration, Instant};

use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use testrig_protocol::model::{Data, ElementId};

use crate::Graph;
use crate::script::{Fault, TOO_SLOW, Variables};

/// A wide search looks at about so many pairs of an element and a state.
const WIDE: usize = 30_000;
const MOST_BYTES: usize = 32 << 20;
/// Only slow scripts take this long.
const LONGEST_SEARCH: Duration = Duration::from_secs(5);

/// The values of all variables.
pub(crate) type State = Rc<str>;

/// Where a walk is. With no element, it is before its start.
pub(crate) type Position = (Option<ElementId>, State);

pub(crate) struct Scout {
    graph: Rc<Graph>,
    variables: Variables,
    /// The state that they are known to be in.
    loaded: Option<State>,
    pub start: Position,
    /// What entering an element in a state leads to, and about how much memory that takes.
    moves: HashMap<(ElementId, State), Option<State>>,
    bytes: usize,
    answers: HashMap<ElementId, Data>,
    pub faults: BTreeMap<ElementId, Fault>,
    /// It takes every guard to hold.
    is_blind: bool,
    /// It looks out for guards that change variables, and notes here whether one has.
    has_changing_guard: Option<bool>,
    /// How many elements its searches have looked at.
    pub effort: usize,
    /// One for each element. They are kept between searches, so that a short one costs little.
    marks: Vec<Mark>,
    searches: u64,
}

/// What a search has seen of an element.
#[derive(Clone, Default)]
struct Mark {
    search: u64,
    /// The place of its first state among that search's nodes.
    first: usize,
    states: usize,
}

/// What a search is for.
pub(crate) struct Search<'a> {
    pub from: Position,
    pub is_goal: &'a dyn Fn(ElementId) -> bool,
    /// It keeps to one component of the graph.
    pub within: Option<usize>,
    /// It chooses among ways that are equally short.
    pub random: Option<&'a mut ChaCha8Rng>,
    /// It gives up before the scout's effort passes this.
    pub most_effort: usize,
}

impl<'a> Search<'a> {
    pub fn new(from: Position, is_goal: &'a dyn Fn(ElementId) -> bool) -> Self {
        Self {
            from,
            is_goal,
            within: None,
            random: None,
            most_effort: usize::MAX,
        }
    }
}

/// What a search that found no way has seen.
pub(crate) struct Survey {
    /// Once for each state.
    pub reached: Vec<ElementId>,
    /// No state was left out.
    pub is_complete: bool,
}

impl Scout {
    pub fn new(graph: &Rc<Graph>, seed: u64) -> Result<Self, Fault> {
        Self::with(graph, Variables::new(graph, seed)?)
    }

    /// A slower one, which can tell whether it [`is_lossy`](Self::is_lossy).
    pub fn careful(graph: &Rc<Graph>) -> Result<Self, Fault> {
        Ok(Self {
            has_changing_guard: Some(false),
            ..Self::with(graph, Variables::careful(graph)?)?
        })
    }

    /// Whether a walk could have been in a state that it has not seen, or the other way round.
    pub fn is_lossy(&mut self) -> bool {
        self.has_changing_guard == Some(true) || self.variables.is_lossy()
    }

    fn with(graph: &Rc<Graph>, mut variables: Variables) -> Result<Self, Fault> {
        Ok(Self {
            graph: graph.clone(),
            start: (None, variables.save()?.into()),
            variables,
            loaded: None,
            moves: HashMap::new(),
            bytes: 0,
            answers: HashMap::new(),
            faults: BTreeMap::new(),
            is_blind: false,
            has_changing_guard: None,
            effort: 0,
            marks: vec![Mark::default(); graph.len()],
            searches: 0,
        })
    }

    /// Notes the variables that an executor set at an element.
    pub fn learn(&mut self, id: ElementId, data: &Data) {
        if self.answers.get(&id) != Some(data)
            && (!data.is_empty() || self.answers.contains_key(&id))
        {
            self.answers.insert(id, data.clone());
            (self.moves, self.bytes) = Default::default();
        }
    }

    /// Whether guards may depend on what it cannot foresee.
    pub fn is_unsure(&self) -> bool {
        self.graph.is_random || !self.answers.is_empty()
    }

    /// Does some work as if every guard held.
    pub fn blindly<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        self.is_blind = true;
        let outcome = work(self);
        self.is_blind = false;
        outcome
    }

    /// The state after an element, unless its guard does not hold.
    pub fn enter(&mut self, id: ElementId, state: &State) -> Option<State> {
        let item = &self.graph[id].item;
        if self.is_blind
            || item.guard.is_empty() && item.actions.is_empty() && !self.answers.contains_key(&id)
        {
            return Some(state.clone());
        }
        let key = (id, state.clone());
        if let Some(known) = self.moves.get(&key) {
            return known.clone();
        }
        // One that loops would cost a second in every state.
        if self
            .faults
            .get(&id)
            .is_some_and(|fault| fault.ends_with(TOO_SLOW))
        {
            return None;
        }
        let after = self.try_to_enter(id, state).unwrap_or_else(|fault| {
            self.faults.insert(id, fault);
            None
        });
        self.bytes += 100 + 2 * state.len();
        if self.bytes > MOST_BYTES {
            (self.moves, self.bytes) = Default::default();
        }
        self.moves.insert(key, after.clone());
        after
    }

    fn try_to_enter(&mut self, id: ElementId, state: &State) -> Result<Option<State>, Fault> {
        if self.loaded.take().is_none_or(|loaded| loaded != *state) {
            self.variables.load(state)?;
        }
        // A walk asks every guard at a vertex, and the scout only that of the edge that it takes.
        let is_watched =
            self.has_changing_guard == Some(false) && !self.graph[id].item.guard.is_empty();
        let before = is_watched.then(|| self.variables.save()).transpose()?;
        let holds = self.variables.allow(id)?;
        if let Some(before) = before {
            self.has_changing_guard = Some(self.variables.save()? != before);
        }
        if !holds || self.graph[id].item.actions.is_empty() && !self.answers.contains_key(&id) {
            self.loaded = Some(state.clone());
            return Ok(holds.then(|| state.clone()));
        }
        self.variables.enter(id)?;
        if let Some(data) = self.answers.get(&id) {
            self.variables.assign(self.graph[id].model, data)?;
        }
        self.loaded = Some(self.variables.save()?.into());
        Ok(self.loaded.clone())
    }

    /// A short way, found quickly: other states are tried only if the first at each element fails.
    pub fn find(&mut self, search: &mut Search<'_>) -> Option<Vec<ElementId>> {
        match self.glance(search) {
            Ok(way) => Some(way),
            Err(survey) if survey.is_complete => None,
            Err(_) => self.find_shortest(search).ok(),
        }
    }

    /// It looks at each element in one state only.
    pub fn glance(&mut self, search: &mut Search<'_>) -> Result<Vec<ElementId>, Survey> {
        self.spread(search, 1)
    }

    pub fn find_shortest(&mut self, search: &mut Search<'_>) -> Result<Vec<ElementId>, Survey> {
        self.spread(search, (WIDE / self.graph.len().max(1)).max(4))
    }

    /// Breadth first, through each element in at most `width` states.
    fn spread(&mut self, search: &mut Search<'_>, width: usize) -> Result<Vec<ElementId>, Survey> {
        let (graph, began) = (self.graph.clone(), Instant::now());
        let (mut nodes, mut bytes) = (vec![(search.from.clone(), 0)], 0);
        // Most elements are met in one state only, which needs no hashing.
        let (mut later, mut is_complete) = (HashSet::new(), true);
        self.searches += 1;
        for index in 0.. {
            let Some(((at, state), _)) = nodes.get(index).cloned() else {
                break;
            };
            let effort = self.effort + graph.degree(at);
            if effort > search.most_effort || bytes > MOST_BYTES || began.elapsed() > LONGEST_SEARCH
            {
                is_complete = false;
                break;
            }
            self.effort = effort;
            let mut next = Vec::from_iter(
                graph
                    .after(at)
                    .filter(|&id| search.within.is_none_or(|own| graph[id].component == own)),
            );
            if let Some(random) = search.random.as_mut().filter(|_| at.is_some()) {
                next.shuffle(random);
            }
            for id in next {
                let Some(after) = self.enter(id, &state) else {
                    continue;
                };
                if (search.is_goal)(id) {
                    let back = std::iter::successors(Some(index), |&index| {
                        (index > 0).then(|| nodes[index].1)
                    });
                    let mut way = Vec::from_iter(
                        back.filter(|&index| index > 0)
                            .filter_map(|index| nodes[index].0.0),
                    );
                    way.reverse();
                    way.push(id);
                    return Ok(way);
                }
                let mark = &mut self.marks[id.index()];
                if mark.search != self.searches {
                    *mark = Mark {
                        search: self.searches,
                        first: nodes.len(),
                        states: 0,
                    };
                }
                if mark.states > 0 && nodes[mark.first].0.1 == after {
                    continue;
                }
                if mark.states == width {
                    is_complete = is_complete && later.contains(&(id, after));
                } else if mark.states == 0 || later.insert((id, after.clone())) {
                    mark.states += 1;
                    bytes += if Rc::ptr_eq(&after, &state) {
                        0
                    } else {
                        after.len()
                    };
                    nodes.push(((Some(id), after), index));
                }
            }
        }
        Err(Survey {
            reached: nodes[1..].iter().filter_map(|((at, _), _)| *at).collect(),
            is_complete,
        })
    }
}
