//! The models of a document, joined into one graph whose nodes are their vertices and edges alike.

use std::collections::{BTreeMap, HashMap};
use std::ops::Index;

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;
use testrig_plan::{Invalid, Model, PlanError};
use testrig_protocol::model::{ElementId, ElementView, ModelView, StepKind};
use testrig_protocol::units;

use crate::document::{Document, Item, Written};

#[derive(Debug)]
pub struct Graph {
    pub(crate) models: Vec<Part>,
    elements: Vec<Element>,
    /// Each model's start element, if it has one.
    pub(crate) starts: Vec<ElementId>,
    /// The vertices that have one shared state.
    groups: Vec<Vec<ElementId>>,
    /// A script may use `Math.random`.
    pub(crate) is_random: bool,
}

/// One model.
#[derive(Debug)]
pub(crate) struct Part {
    pub name: String,
    pub generator: String,
    pub actions: Vec<String>,
    pub path: Vec<ElementId>,
}

#[derive(Debug)]
pub struct Element {
    pub(crate) item: Item,
    pub(crate) model: usize,
    /// An edge's source, if it has one, and its target.
    pub(crate) ends: Option<(Option<ElementId>, ElementId)>,
    /// A vertex's edges that are not blocked, or an edge's target.
    pub(crate) next: Vec<ElementId>,
    pub(crate) group: Option<usize>,
    /// Walks can go to and fro between the elements that have the same.
    pub(crate) component: usize,
    /// From a start, if every guard holds.
    pub(crate) is_reachable: bool,
    /// Of a start edge: its source, if nothing leads there. Passing the edge covers it.
    pub(crate) origin: Option<ElementId>,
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

    /// It is empty for one that is no step.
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
    pub fn new(document: Document) -> Result<Self, Invalid> {
        let (models, elements, starts, groups) = Default::default();
        let mut graph = Self {
            models,
            elements,
            starts,
            groups,
            is_random: false,
        };
        for model in document.models {
            let items = model.vertices.iter().chain(&model.edges);
            let scripts = items
                .flat_map(|item| item.actions.iter().chain([&item.guard]))
                .chain(&model.actions);
            graph.is_random |= scripts.into_iter().any(|script| script.contains("random"));
            let name = model.name.clone();
            graph.add(model).map_err(|why| {
                Invalid::new(format!("model {name}: {}", why.problem), why.advice)
            })?;
        }
        graph.join();
        graph.survey();
        Ok(graph)
    }

    /// That of a plan.
    pub fn of(model: &Model) -> Result<Self, PlanError> {
        Ok(Self::new(Document::stored(&model.names, &model.graph)?)?)
    }

    fn push(
        &mut self,
        item: Item,
        ends: Option<(Option<ElementId>, ElementId)>,
        known: &mut HashMap<String, ElementId>,
    ) -> Result<ElementId, Invalid> {
        let id = ElementId(self.elements.len() as u32);
        if known.insert(item.id.clone(), id).is_some() {
            return Err(Invalid::new(
                format!("two elements have the id {}", item.id),
                "change one",
            ));
        }
        self.elements.push(Element {
            item,
            model: self.models.len(),
            ends,
            next: Vec::new(),
            group: None,
            component: 0,
            is_reachable: false,
            origin: None,
        });
        Ok(id)
    }

    fn add(&mut self, model: Written) -> Result<(), Invalid> {
        let (mut vertices, mut edges, mut sourceless) =
            (HashMap::new(), HashMap::new(), Vec::new());
        for item in model.vertices {
            self.push(item, None, &mut vertices)?;
        }
        for mut item in model.edges {
            let end = |key: &str, id: &String| {
                let problem = || match id.is_empty() {
                    true => format!("the edge {} has no {key}", item.id),
                    false => format!(
                        "the {key} of the edge {} is {id}, and there is no such vertex",
                        item.id
                    ),
                };
                vertices.get(id).copied().ok_or_else(|| {
                    Invalid::new(problem(), "give the id of a vertex in the same model")
                })
            };
            let source = Some(&item.source_vertex_id).filter(|id| !id.is_empty());
            let source = source.map(|id| end("sourceVertexId", id)).transpose()?;
            let target = end("targetVertexId", &item.target_vertex_id)?;
            item.blocked |= source
                .into_iter()
                .chain([target])
                .any(|end| self[end].item.blocked);
            let id = self.push(item, Some((source, target)), &mut edges)?;
            self.elements[id.index()].next.push(target);
            match source {
                _ if self[id].item.blocked => {}
                Some(source) => self.elements[source.index()].next.push(id),
                None => sourceless.push(id),
            }
        }
        let start = match model.start_element_id.as_str() {
            "" => sourceless
                .first()
                .copied()
                .filter(|_| sourceless.len() == 1),
            id => {
                let start = edges
                    .get(id)
                    .or(vertices.get(id))
                    .filter(|&&start| !self[start].item.blocked);
                let problem = format!(
                    "its startElementId is {id}, and no such element is there and unblocked"
                );
                Some(*start.ok_or(Invalid::new(problem, "give the id of a vertex or an edge"))?)
            }
        };
        self.starts.extend(start);
        let path = model.predefined_path_edge_ids.iter().map(|id| {
            edges.get(id).copied().ok_or_else(|| {
                Invalid::new(
                    format!("its predefined path has {id:.200}, and there is no such edge"),
                    "list the ids of edges",
                )
            })
        });
        let path = path.collect::<Result<_, _>>()?;
        self.models.push(Part {
            name: model.name,
            generator: model.generator,
            actions: model.actions,
            path,
        });
        Ok(())
    }

    fn join(&mut self) {
        let mut by_state: BTreeMap<&str, Vec<ElementId>> = BTreeMap::new();
        for id in self
            .ids()
            .filter(|&id| !self[id].is_edge() && !self[id].item.shared_state.is_empty())
        {
            by_state
                .entry(&self[id].item.shared_state)
                .or_default()
                .push(id);
        }
        let spans_models = |group: &Vec<ElementId>| {
            group
                .iter()
                .any(|&id| self[id].model != self[group[0]].model)
        };
        self.groups = by_state.into_values().filter(spans_models).collect();
        for (number, group) in self.groups.iter().enumerate() {
            group
                .iter()
                .for_each(|id| self.elements[id.index()].group = Some(number));
        }
    }

    fn survey(&mut self) {
        // A ring joins a group as well as all its pairs would.
        let rings = self.groups.iter().flat_map(|group| {
            group
                .iter()
                .copied()
                .zip(group.iter().copied().cycle().skip(1))
        });
        let links = self
            .ids()
            .flat_map(|id| self[id].next.iter().map(move |&next| (id, next)));
        let mut plain = DiGraph::<(), ()>::new();
        self.elements.iter().for_each(|_| _ = plain.add_node(()));
        plain.extend_with_edges(links.chain(rings).map(|(from, to)| (from.0, to.0)));
        for (number, component) in kosaraju_scc(&plain).into_iter().enumerate() {
            component
                .iter()
                .for_each(|node| self.elements[node.index()].component = number);
        }
        let mut waiting = self.starts.clone();
        while let Some(id) = waiting.pop() {
            if !std::mem::replace(&mut self.elements[id.index()].is_reachable, true) {
                waiting.extend(
                    plain
                        .neighbors(id.0.into())
                        .map(|node| ElementId(node.index() as u32)),
                );
            }
        }
        for start in self.starts.clone() {
            if let Some((Some(source), _)) = self[start].ends
                && !self[source].is_reachable
            {
                self.elements[source.index()].is_reachable = true;
                self.elements[start.index()].origin = Some(source);
            }
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.elements.len()
    }

    /// Of the elements that are not blocked.
    pub(crate) fn ids(&self) -> impl Iterator<Item = ElementId> + Clone {
        (0..self.len() as u32)
            .map(ElementId)
            .filter(|&id| !self[id].item.blocked)
    }

    pub fn has(&self, id: ElementId) -> bool {
        id.index() < self.len()
    }

    /// The vertices of other models that share a state with this one.
    pub(crate) fn partners(&self, id: ElementId) -> impl Iterator<Item = ElementId> {
        let group = self[id].group.iter().flat_map(|&group| &self.groups[group]);
        group
            .copied()
            .filter(move |&other| self[other].model != self[id].model)
    }

    /// Names the shared states that lead nowhere, if there are models to lead to. One may be misspelt.
    pub(crate) fn lone_states(&self) -> Option<String> {
        let lone = self.ids().filter(|&id| {
            self.models.len() > 1
                && self[id].group.is_none()
                && !self[id].item.shared_state.is_empty()
        });
        let states = units::list(
            lone.map(|id| format!("`{}`", self[id].item.shared_state)),
            8,
        );
        (!states.is_empty())
            .then(|| format!("no second model has the shared state {states}, spelt just so"))
    }

    /// Where a walk can go next if every guard holds. `None` is before its start.
    pub(crate) fn after(&self, at: Option<ElementId>) -> impl Iterator<Item = ElementId> {
        let own = at.map_or(&self.starts, |id| &self[id].next);
        own.iter()
            .copied()
            .chain(at.into_iter().flat_map(|id| self.partners(id)))
    }

    /// Its name, and what tells it from others of that name.
    pub(crate) fn label(&self, id: ElementId) -> String {
        let element = &self[id];
        let model =
            (self.models.len() > 1).then(|| format!("{}: ", self.models[element.model].name));
        let source = element
            .ends
            .and_then(|ends| ends.0)
            .map(|source| format!(" from {}", self[source].name_or_id()));
        format!(
            "{}{}{}",
            String::from_iter(model),
            element.name_or_id(),
            String::from_iter(source)
        )
    }

    pub(crate) fn labels(&self, ids: impl IntoIterator<Item = ElementId>) -> String {
        units::list(ids.into_iter().map(|id| self.label(id)), 8)
    }

    pub fn describe(&self, id: ElementId, view: &ModelView) -> ElementView {
        let element = &self[id];
        ElementView {
            model: self.models[element.model].name.clone(),
            id: element.item.id.clone(),
            name: element.item.name.clone(),
            kind: element.kind(),
            visits: view.visits.get(id.index()).copied().unwrap_or_default(),
            requirements: element.item.requirements.clone(),
            failed: view
                .failure
                .as_ref()
                .is_some_and(|failure| failure.trail.last() == Some(&id)),
        }
    }

    /// All that is not blocked, as an execution has left it.
    pub fn describe_all(&self, view: &ModelView) -> Vec<ElementView> {
        self.ids().map(|id| self.describe(id, view)).collect()
    }
}
