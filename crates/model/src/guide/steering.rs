//! Gives a walk a route to something that is wanted.
//!
//! A search finds the nearest, but may look at the whole graph for each route. So in a large graph,
//! searches get an allowance that grows with the graph and the walks, and beyond it routes come from the [`RouteMap`].
//! Where guards block those, they come from a search close by, or else from the [`GuardedRoutes`].

use std::collections::HashSet;

use testrig_protocol::model::ElementId;

use super::choices::Choices;
use super::guarded_routes::GuardedRoutes;
use super::route_map::RouteMap;
use super::{Guide, Move, tour};
use crate::generator::Strategy;
use crate::lookahead::{Lookahead, Position, Search};
use crate::script::Fault;
use crate::walk::{RoutePurpose, Walk};

/// Up to so many elements, every search goes to its end.
const SMALL: usize = 1000;
/// The elements that searches may look at, for each element of the graph and each that is walked.
const ALLOWANCE: usize = 8;
/// The most routes of the map that are tried against the guards, before a search takes over.
pub(super) const MOST_TRIES: usize = 8;
/// Once guards have blocked a route, a search for each may look at so many elements beyond the allowance.
const CLOSE_BY: usize = 64;
/// The elements at each end of another walk's route that are left to that walk.
const MOST_TAKEN: usize = 64;
/// In the route map, the next walk is sent to a target that is this many further on.
const SPACING: usize = 256;

#[derive(Default)]
pub(super) struct Steering {
    /// The map, with the count of the goals' renewals for which it was made.
    route_map: Option<(usize, RouteMap)>,
    guarded_routes: GuardedRoutes,
    /// Guards have blocked a route of the route map.
    is_hindered: bool,
    /// The components from which a search has found nothing, each with whether it kept within.
    fruitless: HashSet<(Option<usize>, bool)>,
    /// The length of the walks before a restart, which earns nothing.
    earlier: u64,
    /// The sum of the components for which a tour has been planned.
    toured: usize,
}

impl Steering {
    pub fn new(earlier: u64) -> Self {
        Self {
            earlier,
            ..Self::default()
        }
    }
}

/// Whether the guards on a way hold, as far as the lookahead can tell.
pub(super) fn is_passable(
    lookahead: &mut Lookahead,
    (_, state): &Position,
    way: &[ElementId],
) -> bool {
    #[cfg(test)]
    crate::tests::count_work(way.len());
    let enter = |state, &id| lookahead.enter(id, &state);
    !way.is_empty() && way.iter().try_fold(state.clone(), enter).is_some()
}

impl Guide {
    fn allowance(&self) -> usize {
        let walked = (self.goals.extent.0 - self.steering.earlier) as usize;
        match self.graph.len() {
            ..=SMALL => usize::MAX,
            size => ALLOWANCE * (size * (1 + self.goals.renewals) + walked),
        }
    }

    fn is_wanted(&self, id: ElementId) -> bool {
        self.goals.want_with_origin(&self.graph, id)
    }

    /// A tour is planned once for each component that a walk comes to.
    fn tour(&mut self, walk: &mut Walk) -> Vec<ElementId> {
        let Some(at) = walk.at else { return Vec::new() };
        let place = (self.graph[at].component, self.epoch);
        if walk.toured.replace(place) == Some(place) || self.steering.toured > self.allowance() {
            return Vec::new();
        }
        self.steering.toured += self.graph.components[place.0].len();
        tour::plan(&self.graph, at, |id| self.is_wanted(id))
    }

    pub(super) fn steer(
        &mut self,
        walk: &mut Walk,
        strategy: Strategy,
        others: &[&Walk],
        open: &Choices,
    ) -> Result<Option<Move>, Fault> {
        if strategy == Strategy::Tour
            && others.is_empty()
            && let tour = self.tour(walk)
            && let Some(&first) = tour.first()
            && open.has(first, walk)?
        {
            walk.route = self.route(tour, RoutePurpose::Tour);
            return Ok(Some(Move::To(first)));
        }
        let taken = HashSet::from_iter(others.iter().flat_map(|other| {
            let ahead = || other.route.ahead.iter().copied();
            let last = ahead().rev().take(MOST_TAKEN);
            let ends = ahead().take(MOST_TAKEN).chain(last);
            ends.chain(other.at).chain(other.before)
        }));
        let here = (walk.at, walk.variables.save()?.into());
        let component = walk.at.map(|id| self.graph[id].component);
        // What cannot be come back to goes first. An executor that is on its way may never arrive,
        // so what others have taken is not left to them in the end.
        let tries = [
            (Some(&taken), component, false),
            (Some(&taken), None, false),
            (Some(&taken), None, true),
            (None, None, false),
            (None, None, true),
        ];
        for (taken, within, is_anew) in tries {
            if is_anew && walk.at.is_none() {
                continue;
            }
            let from = if is_anew {
                &self.lookahead.start
            } else {
                &here
            }
            .clone();
            match self.seek(from, within, taken, strategy, walk) {
                Some(way) if is_anew => {
                    return Ok(Some(Move::Anew(self.route(way, RoutePurpose::Arrival))));
                }
                Some(way) if open.has(way[0], walk)? => {
                    walk.route = self.route(way, RoutePurpose::Arrival);
                    return Ok(Some(Move::To(walk.route.ahead[0])));
                }
                _ => {}
            }
        }
        Ok(None)
    }

    /// A way to something that is wanted and not `taken`. Without that, it is a last try, which spares no search.
    fn seek(
        &mut self,
        from: Position,
        within: Option<usize>,
        taken: Option<&HashSet<ElementId>>,
        strategy: Strategy,
        walk: &mut Walk,
    ) -> Option<Vec<ElementId>> {
        let most_effort = self.allowance();
        let (graph, goals) = (&self.graph, &self.goals);
        let (lookahead, steering) = (&mut self.lookahead, &mut self.steering);
        let wanted = |id| goals.want_with_origin(graph, id);
        let is_goal = |id| wanted(id) && taken.is_none_or(|taken| !taken.contains(&id));
        let mut search = Search {
            from,
            is_goal: &is_goal,
            within,
            random: Some(&mut walk.random),
            most_effort,
        };
        match lookahead.glance(&mut search) {
            Ok(way) if strategy != Strategy::AStar => return Some(way),
            Ok(way) => return Some(lookahead.find_shortest(&mut search).unwrap_or(way)),
            Err(survey) if survey.is_complete => return None,
            Err(_) => {}
        }
        if graph.len() <= SMALL {
            // Trying many states is dear, so it is first asked whether that could help.
            let is_there = |id: ElementId| {
                within.is_none_or(|own| graph[id].component == own)
                    && graph[id].is_reachable
                    && is_goal(id)
            };
            let may_help = graph.ids().any(is_there);
            return may_help.then(|| lookahead.find_shortest(&mut search).ok())?;
        }
        if steering.is_hindered {
            search.most_effort = lookahead.effort + CLOSE_BY;
            match lookahead.find_shortest(&mut search) {
                Ok(way) => return Some(way),
                Err(survey) if survey.is_complete => return None,
                Err(_) => {}
            }
        }
        let stale = (steering.route_map).take_if(|(renewals, _)| *renewals != goals.renewals);
        if stale.is_some() {
            steering.fruitless.clear();
        }
        let (_, route_map) = (steering.route_map)
            .get_or_insert_with(|| (goals.renewals, RouteMap::new(graph.clone(), wanted)));
        for _ in 0..MOST_TRIES {
            let way = route_map.way(search.from.0, within.is_some(), wanted, is_goal)?;
            if is_passable(lookahead, &search.from, &way) {
                if taken.is_some_and(|taken| !taken.is_empty()) {
                    route_map.put_off(&way, SPACING);
                }
                return Some(way);
            }
            steering.is_hindered |= !way.is_empty();
            route_map.put_off(&way, 0);
        }
        let guarded = &mut steering.guarded_routes;
        if let Some(way) = guarded.recall((graph, route_map), lookahead, &search) {
            return Some(way);
        }
        // Each walk that passes a guard which stays shut would search all that lies before it again.
        let component = search.from.0.map(|id| graph[id].component);
        let place = (component, within.is_some());
        if taken.is_some() && steering.fruitless.contains(&place) {
            return None;
        }
        search.most_effort = usize::MAX;
        let way = guarded.search(lookahead, &mut search);
        steering.fruitless.extend(way.is_none().then_some(place));
        way
    }
}
