//! The models of a document, joined into one graph whose nodes are their vertices and edges alike.

mod build;

use std::ops::{Index, Range};

use testrig_protocol::model::{ElementId, ElementView, ModelView, StepKind};
use testrig_protocol::units;

use crate::declarations::Rewritten;
use crate::document::Item;

#[derive(Debug, Default)]
pub struct Graph {
    pub(crate) models: Vec<Part>,
    elements: Vec<Element>,
    /// Each model's start element, if it has one.
    pub(crate) starts: Vec<ElementId>,
    /// The vertices that have one shared state.
    groups: Vec<Vec<ElementId>>,
    /// The elements of each component, in order.
    pub(crate) components: Vec<Vec<ElementId>>,
    /// A script may use `Math.random`, or the clock.
    pub(crate) is_random: bool,
    pub(crate) rewritten: Rewritten,
    /// What GraphWalker reads, but no walk can use.
    pub(crate) flaws: Vec<String>,
    /// What GraphWalker reads, and may not be meant.
    pub(crate) oddities: Vec<String>,
}

/// One model.
#[derive(Debug)]
pub(crate) struct Part {
    pub name: String,
    pub generator: String,
    pub actions: Vec<String>,
    pub path: Vec<ElementId>,
    pub elements: Range<u32>,
}

#[derive(Debug)]
pub struct Element {
    pub(crate) item: Item,
    pub(crate) model: usize,
    /// An edge's source, if it has one, and its target. One without a target names itself, and is out of reach.
    pub(crate) ends: Option<(Option<ElementId>, ElementId)>,
    /// A vertex's edges that are not blocked, or an edge's target.
    pub(crate) next: Vec<ElementId>,
    pub(crate) group: Option<usize>,
    /// One of this vertex's edges has a weight.
    pub(crate) has_weights: bool,
    /// Walks can go to and fro between the elements that have the same.
    pub(crate) component: usize,
    /// Whether a walk from a start can reach the element, if every guard holds.
    pub(crate) is_reachable: bool,
    /// The source of a start edge, if nothing leads there. Passing the edge covers it.
    pub(crate) origin: Option<ElementId>,
}

/// A vertex and the edges that leave it, each with its name.
pub struct Place {
    pub vertex: (ElementId, String),
    pub edges: Vec<(ElementId, String)>,
}

impl Element {
    pub(crate) fn is_edge(&self) -> bool {
        self.ends.is_some()
    }

    pub(crate) fn kind(&self) -> StepKind {
        if self.is_edge() {
            StepKind::Edge
        } else {
            StepKind::Vertex
        }
    }

    /// The name is empty for an element that is no step.
    pub fn name(&self) -> &str {
        &self.item.name
    }

    pub(crate) fn name_or_id(&self) -> &str {
        if self.item.name.is_empty() {
            &self.item.id
        } else {
            &self.item.name
        }
    }
}

impl Index<ElementId> for Graph {
    type Output = Element;

    fn index(&self, id: ElementId) -> &Element {
        &self.elements[id.index()]
    }
}

impl Graph {
    /// Enough of the moves that a walk can make to go wherever it can. A shared state has two for each vertex, not for each pair.
    pub(crate) fn links(&self) -> impl Iterator<Item = (ElementId, ElementId)> {
        let crossings = self.groups.iter().flat_map(move |group| {
            let is_foreign = move |id: &&ElementId| self[**id].model != self[group[0]].model;
            let foreign = *group.iter().find(is_foreign).expect("a group spans models");
            group[1..].iter().flat_map(move |id| {
                let centre = if is_foreign(&id) { group[0] } else { foreign };
                [(*id, centre), (centre, *id)]
            })
        });
        let own = self
            .ids()
            .flat_map(|id| self[id].next.iter().map(move |&next| (id, next)));
        own.chain(crossings)
    }

    pub(crate) fn len(&self) -> usize {
        self.elements.len()
    }

    /// The ids of the elements that are not blocked.
    pub(crate) fn ids(&self) -> impl Iterator<Item = ElementId> + Clone {
        (0..self.len() as u32)
            .map(ElementId)
            .filter(|&id| !self[id].item.blocked)
    }

    pub(crate) fn ids_of_kind(&self, is_edge: bool) -> impl Iterator<Item = ElementId> {
        self.ids().filter(move |&id| self[id].is_edge() == is_edge)
    }

    /// The ids of one model's elements, or else of all.
    pub(crate) fn ids_in(&self, model: Option<usize>) -> impl Iterator<Item = ElementId> {
        let range = model.map_or(0..self.len() as u32, |model| {
            self.models[model].elements.clone()
        });
        range.map(ElementId).filter(|&id| !self[id].item.blocked)
    }

    pub fn has(&self, id: ElementId) -> bool {
        id.index() < self.len()
    }

    /// The vertices that have the shared state of this one, itself too.
    pub(crate) fn group(&self, id: ElementId) -> &[ElementId] {
        self[id].group.map_or(&[], |group| &self.groups[group])
    }

    /// The vertices in other models that share this one's state.
    pub(crate) fn partners(&self, id: ElementId) -> impl Iterator<Item = ElementId> {
        let group = self.group(id).iter().copied();
        group.filter(move |&other| self[other].model != self[id].model)
    }

    /// An upper bound on the number of elements that [`after`](Self::after) gives.
    pub(crate) fn degree(&self, at: Option<ElementId>) -> usize {
        at.map_or(self.starts.len(), |id| {
            self[id].next.len() + self.group(id).len()
        })
    }

    /// Names the shared states that lead nowhere, if there are models to lead to. One may be misspelt.
    pub(crate) fn lone_states(&self) -> Option<String> {
        let lone = self.ids().filter(|&id| {
            self.models.len() > 1
                && self[id].group.is_none()
                && !self[id].item.shared_state.is_empty()
        });
        let states = lone.map(|id| format!("`{}`", self[id].item.shared_state));
        let states = units::list(states, 8);
        (!states.is_empty())
            .then(|| format!("no second model has the shared state {states}, spelt just so"))
    }

    /// Where a walk can go next if every guard holds. `None` is before its start.
    pub(crate) fn after(&self, at: Option<ElementId>) -> impl Iterator<Item = ElementId> {
        let own = at.map_or(&self.starts, |id| &self[id].next);
        let partners = at.into_iter().flat_map(|id| self.partners(id));
        own.iter().copied().chain(partners)
    }

    /// An element's name, and what tells it from others of that name.
    pub(crate) fn label(&self, id: ElementId) -> String {
        let element = &self[id];
        let mut label = element.name_or_id().to_owned();
        if self.models.len() > 1 {
            label = format!("{}: {label}", self.models[element.model].name);
        }
        if let Some((Some(source), _)) = element.ends {
            label += &format!(" from {}", self[source].name_or_id());
        }
        label
    }

    pub(crate) fn labels(&self, ids: impl IntoIterator<Item = ElementId>) -> String {
        units::list(ids.into_iter().map(|id| self.label(id)), 8)
    }

    pub fn describe(&self, id: ElementId, view: &ModelView) -> ElementView {
        let (element, failure) = (&self[id], view.failure.as_ref());
        ElementView {
            model: self.models[element.model].name.clone(),
            id: element.item.id.clone(),
            name: element.item.name.clone(),
            kind: element.kind(),
            visits: view.visits.get(id.index()).copied().unwrap_or_default(),
            requirements: element.item.requirements.clone(),
            failed: failure.is_some_and(|failure| failure.trail.last() == Some(&id)),
        }
    }

    /// Each vertex that is not blocked, with the edges that leave it. A start edge goes with its target.
    pub fn places(&self) -> Vec<Place> {
        let named = |id: ElementId| (id, self[id].name_or_id().to_owned());
        let place = |id| {
            (
                id,
                Place {
                    vertex: named(id),
                    edges: Vec::new(),
                },
            )
        };
        let vertices = self.ids().filter(|&id| !self[id].is_edge());
        let mut places = std::collections::BTreeMap::from_iter(vertices.map(place));
        for id in self.ids() {
            let vertex = self[id]
                .ends
                .map(|(source, target)| source.unwrap_or(target));
            if let Some(place) = vertex.and_then(|vertex| places.get_mut(&vertex)) {
                place.edges.push(named(id));
            }
        }
        places.into_values().collect()
    }

    /// All that is not blocked, as an execution has left it.
    pub fn describe_all(&self, view: &ModelView) -> Vec<ElementView> {
        self.ids().map(|id| self.describe(id, view)).collect()
    }
}
