//! Routes through guards that block those of the [`RouteMap`].
//!
//! Only a search finds them, and it may look at the whole graph. So it goes on to many targets, and later routes
//! join the ways that it has found.

use std::collections::HashMap;

use testrig_protocol::model::ElementId;

use super::route_map::RouteMap;
use super::steering::{MOST_TRIES, is_passable};
use crate::Graph;
use crate::lookahead::{Lookahead, Search, Tree};

#[derive(Default)]
pub(super) struct GuardedRoutes {
    /// What the latest search found from a walk's place, and from the start.
    trees: [Option<Tree>; 2],
}

impl GuardedRoutes {
    /// A way along what an earlier search has found.
    pub fn recall(
        &mut self,
        (graph, route_map): (&Graph, &RouteMap),
        lookahead: &mut Lookahead,
        search: &Search<'_>,
    ) -> Option<Vec<ElementId>> {
        let tree = self.trees[usize::from(search.from.0.is_none())].as_mut()?;
        for _ in 0..MOST_TRIES {
            let (place, target) = loop {
                let place = *tree.goals.front()?;
                match tree.element(place).filter(|&id| (search.is_goal)(id)) {
                    Some(target) => break (place, target),
                    None => tree.goals.pop_front(),
                };
            };
            if search
                .within
                .is_some_and(|own| graph[target].component != own)
            {
                return None;
            }
            tree.goals.pop_front();
            let known = Vec::from_iter(tree.root().into_iter().chain(tree.way_to(place)));
            let ways = match search.from.0 {
                Some(at) => joined(graph, route_map, at, &known),
                None => vec![known],
            };
            let mut ways = ways.into_iter();
            if let Some(way) = ways.find(|way| is_passable(lookahead, &search.from, way)) {
                return Some(way);
            }
        }
        None
    }

    /// The way to the nearest goal. Those to others are kept.
    pub fn search(
        &mut self,
        lookahead: &mut Lookahead,
        search: &mut Search<'_>,
    ) -> Option<Vec<ElementId>> {
        let tree = lookahead.find_many(search)?;
        let way = tree.way_to(tree.goals[0]);
        self.trees[usize::from(search.from.0.is_none())] = Some(tree);
        Some(way)
    }
}

/// Ways from `at` that go on as `known` does, the shorter first. An earlier part of it may be what opens a later guard.
fn joined(
    graph: &Graph,
    route_map: &RouteMap,
    at: ElementId,
    known: &[ElementId],
) -> Vec<Vec<ElementId>> {
    let Some(&first) = (known.iter()).find(|&&id| graph[id].component == graph[at].component)
    else {
        return Vec::new();
    };
    let mut approach = vec![at];
    route_map.connect(at, first, &mut approach);
    let steps = HashMap::<_, _>::from_iter(approach.iter().zip(0..));
    // Each join is a number of steps of the approach, and the place in `known` after them.
    let joins = (known.iter().zip(1..)).filter_map(|(id, place)| Some((*steps.get(id)?, place)));
    let mut joins = Vec::<(usize, usize)>::from_iter(joins);
    joins.sort_by_key(|&(steps, place)| steps + known.len() - place);
    // In a long list, the few that are tried are spread from the shortest to the longest.
    let tried = joins
        .iter()
        .step_by(joins.len().div_ceil(MOST_TRIES).max(1));
    let way =
        |&(steps, place): &(usize, usize)| [&approach[1..steps + 1], &known[place..]].concat();
    tried.map(way).collect()
}
