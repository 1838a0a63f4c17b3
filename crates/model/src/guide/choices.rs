//! Where a walk's guards let it go next, and the choice among that by chance.

use rand::RngExt;
use rand::seq::IndexedRandom;
use testrig_protocol::model::ElementId;

use super::Guide;
use super::weighted_choices::WeightedChoices;
use crate::Graph;
use crate::generator::Strategy;
use crate::script::Fault;
use crate::walk::Walk;

/// The most edges or partners of a vertex that a step looks at, so that its cost does not grow with the model.
pub(super) const MOST_ASKED: usize = 64;

pub(super) struct Choices {
    ids: Vec<ElementId>,
    is_sample: bool,
}

impl Choices {
    /// At a wide vertex no guard is asked yet, since a walk with a route needs only one.
    pub fn of(graph: &Graph, walk: &mut Walk) -> Result<Self, Fault> {
        let is_sample = walk.at.is_some() && graph.degree(walk.at) > MOST_ASKED;
        let ids = match is_sample {
            true => Vec::new(),
            false => allowed(walk, graph.after(walk.at))?,
        };
        Ok(Self { ids, is_sample })
    }

    /// Some choices that are open, unless there is no way on. With `weighted_choices`, a sample keeps to the weights.
    pub fn open(
        &mut self,
        graph: &Graph,
        walk: &mut Walk,
        weighted_choices: Option<&mut WeightedChoices>,
    ) -> Result<&[ElementId], Fault> {
        let Some(at) = walk.at.filter(|_| self.is_sample && self.ids.is_empty()) else {
            return Ok(&self.ids);
        };
        self.ids = match weighted_choices.filter(|_| graph[at].has_weights) {
            Some(weighted_choices) => Vec::from_iter(weighted_choices.draw(graph, at, walk)?),
            None => open_in_run(&graph[at].next, MOST_ASKED, walk)?,
        };
        let partners = open_in_run(graph.group(at), MOST_ASKED, walk)?.into_iter();
        (self.ids).extend(partners.filter(|&id| graph[id].model != graph[at].model));
        let mut length = MOST_ASKED;
        while self.is_sample && self.ids.is_empty() {
            length *= 2;
            self.is_sample = length < graph[at].next.len();
            self.ids = match self.is_sample {
                true => open_in_run(&graph[at].next, length, walk)?,
                false => allowed(walk, graph.after(walk.at))?,
            };
        }
        Ok(&self.ids)
    }

    /// Whether the guard of an element that can follow holds.
    pub fn has(&self, id: ElementId, walk: &mut Walk) -> Result<bool, Fault> {
        Ok(self.ids.contains(&id) || self.is_sample && walk.variables.allow(id)?)
    }
}

/// Finds open choices among `length` neighbours, from a place that is chosen by chance.
fn open_in_run(all: &[ElementId], length: usize, walk: &mut Walk) -> Result<Vec<ElementId>, Fault> {
    let (before, after) = all.split_at(walk.random.random_range(0..all.len().max(1)));
    allowed(walk, after.iter().chain(before).take(length).copied())
}

fn allowed(walk: &mut Walk, all: impl Iterator<Item = ElementId>) -> Result<Vec<ElementId>, Fault> {
    let mut open = Vec::new();
    for id in all {
        open.extend(walk.variables.allow(id)?.then_some(id));
    }
    Ok(open)
}

impl Guide {
    /// Picks by chance. A shared state is left for each other model as often as by its own edges.
    pub(super) fn pick(
        &self,
        walk: &mut Walk,
        strategy: Strategy,
        open: &[ElementId],
    ) -> Option<ElementId> {
        let graph = &self.graph;
        if walk.at.is_none() {
            return open.first().copied();
        }
        let (edges, mut partners): (Vec<_>, Vec<_>) =
            open.iter().copied().partition(|&id| graph[id].is_edge());
        let has_crossed = walk.before.is_some_and(|id| !graph[id].is_edge());
        if has_crossed && !edges.is_empty() {
            partners.clear();
        }
        let mut sides = Vec::from_iter(partners.into_iter().map(Some));
        sides.extend(edges.first().map(|_| None));
        if let Some(partner) = *sides.choose(&mut walk.random)? {
            return Some(partner);
        }
        // Weights are chances, and the edges that have none share what is left.
        let weights = || edges.iter().map(|&id| graph[id].item.weight);
        let rest = (1.0 - weights().sum::<f64>()).max(0.0)
            / weights().filter(|&weight| weight == 0.0).count() as f64;
        let visits = |id: &ElementId| self.visits.counts[id.index()];
        let fewest = edges.iter().map(visits).min()?;
        let chance = |id: &ElementId| match (strategy, graph[*id].item.weight) {
            (Strategy::Random, _) => 1.0,
            (Strategy::Weighted, 0.0) => rest,
            (Strategy::Weighted, weight) => weight.min(1e9),
            _ => f64::from(visits(id) == fewest),
        };
        Some(*edges.choose_weighted(&mut walk.random, chance).ok()?)
    }
}
