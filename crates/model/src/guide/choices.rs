//! Where a walk's guards let it go next, and the choice among that by chance.

use rand::RngExt;
use rand::seq::IndexedRandom;
use testrig_protocol::model::ElementId;

use super::Guide;
use crate::Graph;
use crate::generator::Manner;
use crate::script::Fault;
use crate::walk::Walk;

/// Of a vertex with more edges or partners, a step looks at a run of so many, so that its cost does not grow with the model.
const MOST_ASKED: usize = 64;

pub(super) struct Choices {
    /// It is empty only if there is no way on.
    pub ids: Vec<ElementId>,
    is_sample: bool,
}

impl Choices {
    pub fn of(graph: &Graph, walk: &mut Walk, manner: Manner) -> Result<Self, Fault> {
        let is_wide = |&at: &ElementId| {
            graph.degree(Some(at)) > MOST_ASKED
                && !(manner == Manner::Weighted && graph[at].has_weights)
        };
        if let Some(at) = walk.at.filter(is_wide) {
            let mut run = |all: &[ElementId]| {
                let first = walk.random.random_range(0..all.len().max(1));
                Vec::from_iter(
                    all[first..]
                        .iter()
                        .chain(&all[..first])
                        .take(MOST_ASKED)
                        .copied(),
                )
            };
            let (edges, mut partners) = (run(&graph[at].next), run(graph.group(at)));
            partners.retain(|&id| graph[id].model != graph[at].model);
            let ids = allowed(walk, edges.into_iter().chain(partners))?;
            if !ids.is_empty() {
                return Ok(Self {
                    ids,
                    is_sample: true,
                });
            }
        }
        let ids = allowed(walk, graph.after(walk.at))?;
        Ok(Self {
            ids,
            is_sample: false,
        })
    }

    /// Whether the guard of an element that can follow holds.
    pub fn has(&self, id: ElementId, walk: &mut Walk) -> Result<bool, Fault> {
        Ok(self.ids.contains(&id) || self.is_sample && walk.variables.allow(id)?)
    }
}

fn allowed(walk: &mut Walk, all: impl Iterator<Item = ElementId>) -> Result<Vec<ElementId>, Fault> {
    let mut open = Vec::new();
    for id in all {
        open.extend(walk.variables.allow(id)?.then_some(id));
    }
    Ok(open)
}

impl Guide {
    /// By chance. A shared state is left for each other model as often as by its own edges.
    pub(super) fn pick(
        &self,
        walk: &mut Walk,
        manner: Manner,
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
        let sides = Vec::from_iter(
            partners
                .into_iter()
                .map(Some)
                .chain(edges.first().map(|_| None)),
        );
        if let Some(partner) = *sides.choose(&mut walk.random)? {
            return Some(partner);
        }
        // Weights are chances, and the edges that have none share what is left.
        let weights = || edges.iter().map(|&id| graph[id].item.weight);
        let rest = (1.0 - weights().sum::<f64>()).max(0.0)
            / weights().filter(|&weight| weight == 0.0).count() as f64;
        let fewest = edges
            .iter()
            .map(|id| self.visits.counts[id.index()])
            .min()?;
        let chance = |id: &ElementId| match (manner, graph[*id].item.weight) {
            (Manner::Random, _) => 1.0,
            (Manner::Weighted, 0.0) => rest,
            (Manner::Weighted, weight) => weight.min(1e9),
            _ => f64::from(self.visits.counts[id.index()] == fewest),
        };
        edges
            .choose_weighted(&mut walk.random, chance)
            .ok()
            .copied()
    }
}
