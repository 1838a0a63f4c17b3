//! One walk: where it is, and the route that it has been given.

use std::collections::VecDeque;

use rand_chacha::ChaCha8Rng;
use testrig_protocol::model::ElementId;

use crate::Graph;
use crate::script::{Fault, Variables};

/// What a route is for.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum RoutePurpose {
    /// The route is for its last element.
    #[default]
    Arrival,
    Tour,
    /// The predefined path of this goal.
    Path(usize),
}

#[derive(Debug, Default)]
pub(crate) struct Route {
    pub ahead: VecDeque<ElementId>,
    pub purpose: RoutePurpose,
    /// The route is dropped when a generator stops, which starts a new epoch.
    pub epoch: u32,
}

pub(crate) struct Walk {
    pub number: u32,
    /// The element that the walk is on, which may not be confirmed yet.
    pub at: Option<ElementId>,
    pub before: Option<ElementId>,
    pub route: Route,
    pub variables: Variables,
    pub random: ChaCha8Rng,
    pub wandering: u32,
    pub misses: u32,
    /// The component and the epoch of its latest tour. One that a guard breaks is not planned again.
    pub toured: Option<(usize, u32)>,
}

impl Walk {
    /// The edge before the walk's vertex, with the origin of a start edge.
    pub fn edge_before(&self, graph: &Graph) -> impl Iterator<Item = ElementId> + use<> {
        let edge = self.before.filter(|&id| graph[id].is_edge());
        edge.and_then(|id| graph[id].origin).into_iter().chain(edge)
    }

    pub fn enter(&mut self, id: ElementId) -> Result<(), Fault> {
        self.route.ahead.pop_front();
        self.before = self.at.replace(id);
        self.variables.enter(id)
    }
}

/// Counts unnamed elements in a row. They are no steps, so nothing else would end a ring of them.
#[derive(Default)]
pub(crate) struct UnnamedCount(usize);

impl UnnamedCount {
    pub fn is_broken_by(&mut self, graph: &Graph, id: ElementId) -> Result<bool, Fault> {
        self.0 = if graph[id].name().is_empty() {
            self.0 + 1
        } else {
            0
        };
        match self.0 > 10_000 + graph.len() {
            true => Err(format!(
                "the walk is caught among unnamed elements, such as {}",
                graph.label(id)
            )),
            false => Ok(self.0 == 0),
        }
    }
}
