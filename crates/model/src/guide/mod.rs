//! Where each walk goes next.

mod choices;
mod guarded_routes;
mod route_map;
mod steering;
mod tour;
mod weighted_choices;

use std::rc::Rc;

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use testrig_plan::Model;
use testrig_protocol::model::{Data, ElementId, ModelProgress};

use self::choices::Choices;
use self::steering::Steering;
use self::weighted_choices::WeightedChoices;
use crate::Graph;
use crate::coverage::Visits;
use crate::generator::Strategy;
use crate::goal::Goals;
use crate::lookahead::{Lookahead, Search};
use crate::script::{Fault, Variables};
use crate::walk::{Route, RoutePurpose, Walk};

/// A random walk that has met nothing wanted in so many elements is steered to the nearest that is.
const PATIENCE: u32 = 1000;
/// The lookahead cannot foresee everything, so where it finds no way a walk goes on at random for so
/// many choices. After so many misses in a row by one walk, what is wanted is given up.
const WANDERING: u32 = 30;
const MOST_MISSES: u32 = 8;

pub(crate) enum Move {
    To(ElementId),
    /// The goals are met.
    End,
    /// This walk can do no more, and a new one is to take this route.
    Anew(Route),
}

pub(crate) struct Guide {
    pub graph: Rc<Graph>,
    pub goals: Goals,
    pub lookahead: Lookahead,
    pub visits: Visits,
    steering: Steering,
    weighted_choices: WeightedChoices,
    seed: u64,
    epoch: u32,
    /// `idle` and `misses` count from when a goal last came nearer.
    idle: u32,
    misses: u32,
}

impl Guide {
    pub fn new(graph: Rc<Graph>, model: &Model, earlier: &ModelProgress) -> Result<Self, Fault> {
        let mut goals = Goals::new(&graph, model.generator.as_deref(), &model.path)
            .map_err(|why| why.sentence())?;
        let visits = Visits::new(&graph, &earlier.view.visits);
        let covered = graph.ids().filter(|id| visits.counts[id.index()] > 0);
        goals.restore(&earlier.goals, covered);
        goals.extent = (earlier.view.length, earlier.view.seconds);
        Ok(Self {
            lookahead: Lookahead::new(&graph, model.seed)?,
            graph,
            goals,
            visits,
            steering: Steering::new(earlier.view.length),
            weighted_choices: WeightedChoices::default(),
            seed: model.seed,
            epoch: 0,
            idle: 0,
            misses: 0,
        })
    }

    /// Each walk has its own stream of the seed.
    pub fn begin(&self, number: u32, route: Route) -> Result<Walk, Fault> {
        let mut random = ChaCha8Rng::seed_from_u64(self.seed);
        random.set_stream(number.into());
        let variables = Variables::new(&self.graph, self.seed)?;
        Ok(Walk {
            number,
            at: None,
            before: None,
            route,
            variables,
            random,
            wandering: 0,
            misses: self.misses,
            toured: None,
        })
    }

    /// Takes the variables that an executor has set at the element that a walk is on.
    pub fn hear(&mut self, walk: &mut Walk, data: &Data) -> Result<(), Fault> {
        let id = walk.at.unwrap_or(self.graph.starts[0]);
        walk.at
            .into_iter()
            .for_each(|id| self.lookahead.learn(id, data));
        walk.variables.assign(self.graph[id].model, data)?;
        if walk.at.is_none() && !data.is_empty() {
            self.lookahead.start.1 = walk.variables.save()?.into();
        }
        Ok(())
    }

    /// Counts the edge before a vertex that has failed.
    pub fn count_checked_edge(&mut self, walk: &Walk) {
        walk.edge_before(&self.graph)
            .for_each(|id| self.visits.add(&self.graph, id, 1));
    }

    /// Takes it that the element that a walk is on has passed. What an edge has done is checked at
    /// the vertex after it, so it is covered only with that.
    pub fn confirm(&mut self, walk: &Walk) {
        let Some(id) = walk.at else { return };
        let (mut is_nearer, graph) = (false, self.graph.clone());
        let vertex = walk.at.filter(|&id| !graph[id].is_edge());
        for id in walk.edge_before(&graph).chain(vertex) {
            self.visits.add(&graph, id, 1);
            is_nearer |= self.goals.cover(id);
        }
        self.goals.extent.0 += 1;
        if let RoutePurpose::Path(goal) = walk.route.purpose
            && walk.route.ahead.is_empty()
            && walk.route.epoch == self.epoch
        {
            self.goals.end_path(goal);
        }
        if !self.graph[id].is_edge() && self.goals.advance() {
            (is_nearer, self.epoch) = (true, self.epoch + 1);
        }
        match is_nearer {
            true => (self.idle, self.misses) = (0, 0),
            false => self.idle = self.idle.saturating_add(1),
        }
    }

    /// `others` are the walks that are going on beside it. It fails if the goals cannot be met.
    pub fn next(&mut self, walk: &mut Walk, others: &[&Walk]) -> Result<Move, Fault> {
        let graph = self.graph.clone();
        if let Some((_, target)) = walk.at.and_then(|id| graph[id].ends) {
            return Ok(Move::To(target));
        }
        let model = graph[walk.at.unwrap_or(graph.starts[0])].model;
        let Some((goal, strategy)) = self.goals.leading(model) else {
            return Ok(Move::End);
        };
        let mut choices = Choices::of(&graph, walk)?;
        if let Some(id) = self.follow(walk, &choices)? {
            return Ok(Move::To(id));
        }
        walk.route = Route::default();
        if strategy == Strategy::Predefined {
            return self.take_path(walk, goal, &choices);
        }
        let is_random = matches!(strategy, Strategy::Random | Strategy::Weighted)
            && others.is_empty()
            && self.idle < PATIENCE;
        walk.wandering = walk.wandering.saturating_sub(1);
        if self.goals.want_any()
            && self.misses < MOST_MISSES
            && (!is_random && walk.wandering == 0
                || self.open(&mut choices, walk, strategy)?.is_empty())
        {
            if let Some(found) = self.steer(walk, strategy, others, &choices)? {
                return Ok(found);
            }
            self.miss(walk);
        }
        if self.misses >= MOST_MISSES && !self.goals.can_do_without() {
            return Err(self.why_not());
        }
        let open = self.open(&mut choices, walk, strategy)?;
        match (self.pick(walk, strategy, open), walk.at) {
            (Some(id), _) => Ok(Move::To(id)),
            (None, Some(_)) => Ok(Move::Anew(Route::default())),
            (None, None) => Err(format!(
                "the guard of the start element, {}, does not hold",
                graph.label(graph.starts[0])
            )),
        }
    }

    fn open<'c>(
        &mut self,
        choices: &'c mut Choices,
        walk: &mut Walk,
        strategy: Strategy,
    ) -> Result<&'c [ElementId], Fault> {
        let weights = (strategy == Strategy::Weighted).then_some(&mut self.weighted_choices);
        choices.open(&self.graph, walk, weights)
    }

    fn miss(&mut self, walk: &mut Walk) {
        (walk.misses, walk.wandering) = (walk.misses.min(self.misses) + 1, WANDERING);
        self.misses = self.misses.max(walk.misses);
    }

    /// The next element of a walk's route, if that is still good.
    fn follow(&mut self, walk: &mut Walk, open: &Choices) -> Result<Option<ElementId>, Fault> {
        let ahead = &walk.route.ahead;
        let (Some(&next), Some(&last)) = (ahead.front(), ahead.back()) else {
            return Ok(None);
        };
        let purpose = walk.route.purpose;
        match purpose {
            _ if walk.route.epoch != self.epoch => {}
            RoutePurpose::Arrival if !self.goals.want(last) => {}
            _ if open.has(next, walk)? => return Ok(Some(next)),
            RoutePurpose::Path(_) => {
                let next = self.graph.label(next);
                return Err(format!(
                    "the path goes on with {next}, whose guard does not hold"
                ));
            }
            RoutePurpose::Tour => {}
            RoutePurpose::Arrival => self.miss(walk),
        }
        Ok(None)
    }

    fn route(&self, ahead: Vec<ElementId>, purpose: RoutePurpose) -> Route {
        Route {
            ahead: ahead.into(),
            purpose,
            epoch: self.epoch,
        }
    }

    fn take_path(&mut self, walk: &mut Walk, goal: usize, open: &Choices) -> Result<Move, Fault> {
        let path = self
            .goals
            .path(goal)
            .ok_or("the predefined path has ended before its stop condition held")?;
        let here = (walk.at, walk.variables.save()?.into());
        let is_first = |id| id == path[0];
        for (from, is_anew) in [(here, false), (self.lookahead.start.clone(), true)] {
            let mut search = Search::new(from, &is_first);
            if let Ok(way) = self.lookahead.find_shortest(&mut search) {
                let route = self.route([&way, &path[1..]].concat(), RoutePurpose::Path(goal));
                if is_anew && walk.at.is_some() {
                    return Ok(Move::Anew(route));
                }
                walk.route = route;
                return Ok(self.follow(walk, open)?.map_or(Move::End, Move::To));
            }
        }
        Err(format!(
            "guards keep every walk from {}, where the path begins",
            self.graph.label(path[0])
        ))
    }

    fn why_not(&self) -> Fault {
        let mut missing = Vec::from_iter(self.graph.ids().filter(|&id| self.goals.want(id)));
        missing.sort_by_key(|&id| self.graph[id].item.guard.is_empty());
        let guard = missing.first().map(|&id| &self.graph[id].item.guard);
        let fault = missing.iter().find_map(|id| self.lookahead.faults.get(id));
        let cause = match (fault, guard.filter(|guard| !guard.is_empty())) {
            (Some(fault), _) => fault.clone(),
            (_, Some(guard)) => format!("the guard `{guard:.80}` never held"),
            _ => "guards are in the way".to_owned(),
        };
        let missing = self.graph.labels(missing);
        format!("the goal cannot be reached: no walk was found to {missing}; {cause}")
    }
}
