//! A choice by weight among the edges of a wide vertex, which asks only the guards of those that it draws.

use std::collections::HashMap;

use rand::RngExt;
use rand::seq::IndexedRandom;
use testrig_protocol::model::ElementId;

use super::choices::MOST_ASKED;
use crate::Graph;
use crate::script::Fault;
use crate::walk::Walk;

/// Weights that are meant to add up to 1 may pass it by so much.
const ROUNDING: f64 = 1e-6;

/// The choice of each vertex.
#[derive(Default)]
pub(super) struct WeightedChoices(HashMap<ElementId, WeightedChoice>);

#[derive(Default)]
struct WeightedChoice {
    /// The edges, each with the sum of its weight and those before it.
    weighted: Vec<(ElementId, f64)>,
    total: f64,
    unweighted: Vec<ElementId>,
}

impl WeightedChoice {
    fn new(graph: &Graph, vertex: ElementId) -> Self {
        let mut choice = Self::default();
        for &id in &graph[vertex].next {
            if graph[id].item.weight > 0.0 {
                choice.total += graph[id].item.weight.min(1e9);
                choice.weighted.push((id, choice.total));
            } else {
                choice.unweighted.push(id);
            }
        }
        choice
    }

    fn open_unweighted(&self, walk: &mut Walk) -> Result<Option<ElementId>, Fault> {
        for _ in 0..MOST_ASKED {
            match self.unweighted.choose(&mut walk.random) {
                Some(&id) if !walk.variables.allow(id)? => {}
                drawn => return Ok(drawn.copied()),
            }
        }
        Ok(None)
    }
}

impl WeightedChoices {
    /// An open edge, unless many draws in a row have met a guard that does not hold.
    pub fn draw(
        &mut self,
        graph: &Graph,
        vertex: ElementId,
        walk: &mut Walk,
    ) -> Result<Option<ElementId>, Fault> {
        let choice = (self.0.entry(vertex)).or_insert_with(|| WeightedChoice::new(graph, vertex));
        // Edges without a weight share what is left of 1, and that includes the weight of a shut edge.
        let mut shares_rest = choice.total <= 1.0 + ROUNDING;
        for _ in 0..MOST_ASKED {
            let point = walk.random.random::<f64>() * if shares_rest { 1.0 } else { choice.total };
            let place = choice.weighted.partition_point(|&(_, sum)| sum <= point);
            if let Some(&(id, _)) = choice.weighted.get(place)
                && walk.variables.allow(id)?
            {
                return Ok(Some(id));
            }
            if std::mem::take(&mut shares_rest)
                && let Some(id) = choice.open_unweighted(walk)?
            {
                return Ok(Some(id));
            }
        }
        Ok(None)
    }
}
