//! Looks ahead through guards and actions, on a copy of a walk's variables.
//!
//! What it finds is advice. It cannot copy a closure, and takes an executor to answer as it
//! last did, so a walk still asks each guard itself.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::rc::Rc;
use std::time::{Duration, Instant};

use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use testrig_protocol::model::{Data, ElementId};

use crate::Graph;
use crate::script::{Fault, TOO_SLOW, Variables};

/// A wide search looks at about so many pairs of an element and a state.
const WIDE: usize = 30_000;
/// A search for many goals takes so many times the effort of its first.
const FURTHER: usize = 4;
const MOST_BYTES: usize = 32 << 20;
/// Only slow scripts take this long.
const LONGEST_SEARCH: Duration = Duration::from_secs(5);

/// The values of all variables.
pub(crate) type State = Rc<str>;

/// Where a walk is. With no element, it is before its start.
pub(crate) type Position = (Option<ElementId>, State);

pub(crate) struct Lookahead {
    graph: Rc<Graph>,
    variables: Variables,
    /// The state that the variables are known to be in.
    loaded: Option<State>,
    pub start: Position,
    /// What entering an element in a state leads to, and about how much memory that takes.
    moves: HashMap<(ElementId, State), Option<State>>,
    bytes: usize,
    answers: HashMap<ElementId, Data>,
    pub faults: BTreeMap<ElementId, Fault>,
    /// The lookahead takes every guard to hold.
    is_blind: bool,
    /// If set, whether a guard has changed a variable. If not, the lookahead does not watch for that.
    has_changing_guard: Option<bool>,
    /// How many elements the searches have looked at.
    pub effort: usize,
    /// A mark for each element. Marks are kept between searches, so that a short one costs little.
    marks: Vec<Mark>,
    searches: u64,
}

/// What a search has seen of an element.
#[derive(Clone, Default)]
struct Mark {
    search: u64,
    /// The place of the element's first state among that search's nodes.
    first: usize,
    states: usize,
}

/// What a search is for.
pub(crate) struct Search<'a> {
    pub from: Position,
    pub is_goal: &'a dyn Fn(ElementId) -> bool,
    /// The search keeps to one component of the graph.
    pub within: Option<usize>,
    /// The source of choices among ways that are equally short.
    pub random: Option<&'a mut ChaCha8Rng>,
    /// The search gives up before the lookahead's effort passes this.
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

/// What a search has reached, as a tree. The first node is where it began, and each other has the place of the one before it.
pub(crate) struct Tree {
    nodes: Vec<(Option<ElementId>, usize)>,
    /// The places of the goals, the nearest first.
    pub goals: VecDeque<usize>,
}

impl Tree {
    pub fn root(&self) -> Option<ElementId> {
        self.nodes[0].0
    }

    pub fn element(&self, place: usize) -> Option<ElementId> {
        self.nodes[place].0
    }

    /// The way to a node, without the root.
    pub fn way_to(&self, place: usize) -> Vec<ElementId> {
        let back = std::iter::successors(Some(place), |&place| Some(self.nodes[place].1));
        let back = back.take_while(|&place| place > 0);
        let mut way = Vec::from_iter(back.filter_map(|place| self.element(place)));
        way.reverse();
        way
    }

    fn nearest(self) -> Vec<ElementId> {
        self.way_to(self.goals[0])
    }
}

/// What a search that found no way has seen.
pub(crate) struct FailedSearch {
    /// The elements that were reached, once for each state.
    pub reached: Vec<ElementId>,
    /// No state was left out.
    pub is_complete: bool,
}

impl Lookahead {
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
        // A script that loops would cost a second in every state.
        let fault = self.faults.get(&id);
        if fault.is_some_and(|fault| fault.ends_with(TOO_SLOW)) {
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
        // A walk asks every guard at a vertex, and the lookahead only that of the edge that it takes.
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

    /// A quick search, which looks at each element in one state only.
    pub fn glance(&mut self, search: &mut Search<'_>) -> Result<Vec<ElementId>, FailedSearch> {
        self.spread(search, 1, false).map(Tree::nearest)
    }

    pub fn find_shortest(
        &mut self,
        search: &mut Search<'_>,
    ) -> Result<Vec<ElementId>, FailedSearch> {
        self.spread(search, self.width(), false).map(Tree::nearest)
    }

    /// Ways to many goals, for a few times the effort of the first.
    pub fn find_many(&mut self, search: &mut Search<'_>) -> Option<Tree> {
        match self.spread(search, 1, true) {
            Err(survey) if !survey.is_complete => self.spread(search, self.width(), true).ok(),
            found => found.ok(),
        }
    }

    fn width(&self) -> usize {
        (WIDE / self.graph.len().max(1)).max(4)
    }

    /// Breadth first, through each element in at most `width` states. It ends at the first goal unless it `goes_on`.
    fn spread(
        &mut self,
        search: &mut Search<'_>,
        width: usize,
        goes_on: bool,
    ) -> Result<Tree, FailedSearch> {
        let (earlier, mut most_effort, mut goals) =
            (self.effort, search.most_effort, VecDeque::new());
        let (graph, began) = (self.graph.clone(), Instant::now());
        let (mut nodes, mut bytes) = (vec![(search.from.clone(), 0)], 0);
        // Most elements are met in one state only, which needs no hashing.
        let (mut later, mut is_complete) = (HashSet::new(), true);
        self.searches += 1;
        'search: for index in 0.. {
            let Some(((at, state), _)) = nodes.get(index).cloned() else {
                break;
            };
            let effort = self.effort + graph.degree(at);
            if effort > most_effort || bytes > MOST_BYTES || began.elapsed() > LONGEST_SEARCH {
                is_complete = false;
                break;
            }
            self.effort = effort;
            let mut next = Vec::from_iter(graph.after(at));
            next.retain(|&id| search.within.is_none_or(|own| graph[id].component == own));
            if let Some(random) = search.random.as_mut().filter(|_| at.is_some()) {
                next.shuffle(random);
            }
            for id in next {
                let Some(after) = self.enter(id, &state) else {
                    continue;
                };
                let mark = &mut self.marks[id.index()];
                if mark.search != self.searches {
                    *mark = Mark {
                        search: self.searches,
                        first: nodes.len(),
                        states: 0,
                    };
                    if (search.is_goal)(id) {
                        most_effort = most_effort.min(earlier + FURTHER * (effort - earlier));
                        goals.push_back(nodes.len());
                    }
                }
                if mark.states > 0 && nodes[mark.first].0.1 == after {
                    continue;
                }
                if mark.states == width {
                    is_complete = is_complete && later.contains(&(id, after));
                } else if mark.states == 0 || later.insert((id, after.clone())) {
                    mark.states += 1;
                    if !Rc::ptr_eq(&after, &state) {
                        bytes += after.len();
                    }
                    nodes.push(((Some(id), after), index));
                }
                if !goes_on && !goals.is_empty() {
                    break 'search;
                }
            }
        }
        if !goals.is_empty() {
            let nodes = Vec::from_iter(nodes.into_iter().map(|((at, _), before)| (at, before)));
            return Ok(Tree { nodes, goals });
        }
        Err(FailedSearch {
            reached: nodes[1..].iter().filter_map(|((at, _), _)| *at).collect(),
            is_complete,
        })
    }
}
