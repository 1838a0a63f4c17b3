//! Looks ahead through guards and actions, on a copy of a walk's variables.
//!
//! What it finds is advice. It sees only what JSON can hold, and takes an executor to answer as it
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
    pub start: Position,
    /// What entering an element in a state leads to, and about how much memory that takes.
    moves: HashMap<(ElementId, State), Option<State>>,
    bytes: usize,
    answers: HashMap<ElementId, Data>,
    pub faults: BTreeMap<ElementId, Fault>,
    /// It takes every guard to hold.
    is_blind: bool,
}

/// What a search is for.
pub(crate) struct Search<'a> {
    pub from: Position,
    pub is_goal: &'a dyn Fn(ElementId) -> bool,
    /// It keeps to one component of the graph.
    pub within: Option<usize>,
    /// It chooses among ways that are equally short.
    pub random: Option<&'a mut ChaCha8Rng>,
}

impl<'a> Search<'a> {
    pub fn new(from: Position, is_goal: &'a dyn Fn(ElementId) -> bool) -> Self {
        Self {
            from,
            is_goal,
            within: None,
            random: None,
        }
    }
}

/// What a search that found no way has seen.
pub(crate) struct Survey {
    pub reached: HashSet<ElementId>,
    /// No state was left out.
    pub is_complete: bool,
}

impl Scout {
    pub fn new(graph: &Rc<Graph>, seed: u64) -> Result<Self, Fault> {
        let mut variables = Variables::new(graph, seed)?;
        Ok(Self {
            graph: graph.clone(),
            start: (None, variables.save()?.into()),
            variables,
            moves: HashMap::new(),
            bytes: 0,
            answers: HashMap::new(),
            faults: BTreeMap::new(),
            is_blind: false,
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
        self.variables.load(state)?;
        if !self.variables.allow(id)? {
            return Ok(None);
        }
        self.variables.enter(id)?;
        if let Some(data) = self.answers.get(&id) {
            self.variables.assign(self.graph[id].model, data)?;
        }
        Ok(Some(self.variables.save()?.into()))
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
        let (mut seen, mut counts, mut is_complete) =
            (HashSet::new(), HashMap::<_, usize>::new(), true);
        for index in 0.. {
            let Some(((at, state), _)) = nodes.get(index).cloned() else {
                break;
            };
            if bytes > MOST_BYTES || began.elapsed() > LONGEST_SEARCH {
                is_complete = false;
                break;
            }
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
                let count = counts.entry(id).or_default();
                if *count == width {
                    is_complete &= seen.contains(&(id, after));
                } else if seen.insert((id, after.clone())) {
                    *count += 1;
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
            reached: counts.into_keys().collect(),
            is_complete,
        })
    }
}
