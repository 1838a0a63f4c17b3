//! From a document's models to one graph: ends, starts, shared states, and what a walk can reach.

use std::collections::{BTreeMap, HashMap, HashSet};

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;
use testrig_plan::{Invalid, Model};
use testrig_planfile::PlanError;
use testrig_protocol::model::ElementId;
use testrig_protocol::units;

use super::{Element, Graph, Part};
use crate::declarations::Rewritten;
use crate::document::{Document, Item, Written};

/// What a script does with these may differ from walk to walk, or not show in its variables.
const UNFORESEEABLE: [&str; 4] = ["random", "Date", "performance", "Proxy"];

impl Graph {
    pub fn new(document: Document) -> Result<Self, Invalid> {
        let items = || document.models.iter().flat_map(Written::items);
        let scripts = || {
            let own = items().flat_map(|item| item.actions.iter().chain([&item.guard]));
            own.chain(document.models.iter().flat_map(|model| &model.actions))
        };
        // GraphWalker Studio writes the one start of a file into each of its models.
        let ids = HashSet::<_>::from_iter(items().map(|item| &item.id));
        let mut lost_starts = Vec::new();
        for model in &document.models {
            let (name, id) = (&model.name, &model.start_element_id);
            if !id.is_empty() && !ids.contains(id) {
                lost_starts.push(format!(
                    "model {name}: its startElementId is {id}, and there is no such element"
                ));
            }
        }
        let mut graph = Self {
            is_random: scripts()
                .flat_map(|script| script.split(|sign: char| !sign.is_alphanumeric()))
                .any(|word| UNFORESEEABLE.contains(&word)),
            rewritten: Rewritten::of(scripts())?,
            oddities: document.omissions,
            ..Self::default()
        };
        for model in document.models {
            let name = model.name.clone();
            graph.add(model).map_err(|why| {
                Invalid::new(format!("model {name}: {}", why.problem), why.advice)
            })?;
        }
        match graph.starts.is_empty() {
            true => graph.flaws.extend(lost_starts),
            false => graph.oddities.extend(lost_starts),
        }
        graph.join();
        graph.survey();
        Ok(graph)
    }

    /// Builds the graph of a plan's model.
    pub fn of(model: &Model) -> Result<Self, PlanError> {
        Ok(Self::new(Document::stored(&model.names, &model.graph)?)?)
    }

    fn push(&mut self, item: Item, ends: Option<(Option<ElementId>, ElementId)>) -> ElementId {
        self.elements.push(Element {
            item,
            model: self.models.len(),
            ends,
            next: Vec::new(),
            group: None,
            has_weights: false,
            component: 0,
            is_reachable: false,
            origin: None,
        });
        ElementId(self.len() as u32 - 1)
    }

    /// Adds an edge, and returns whether a walk can take it. As in GraphWalker, an end that names no vertex is no end.
    fn add_edge(
        &mut self,
        mut item: Item,
        vertices: &HashMap<String, ElementId>,
        model: &Written,
    ) -> bool {
        let id = ElementId(self.len() as u32);
        let [source, target] =
            [&item.source_vertex_id, &item.target_vertex_id].map(|id| vertices.get(id).copied());
        let is_blocked = |end: ElementId| self[end].item.blocked;
        item.blocked |= source.is_some_and(is_blocked) || target.is_some_and(is_blocked);
        let is_start = item.source_vertex_id.is_empty() || item.id == model.start_element_id;
        let lack = match (source, target) {
            _ if item.blocked => None,
            (_, None) => Some(("targetVertexId", &item.target_vertex_id)),
            (None, _) if !is_start => Some(("sourceVertexId", &item.source_vertex_id)),
            _ => None,
        };
        self.flaws.extend(lack.map(|(key, end)| {
            let (name, id) = (&model.name, &item.id);
            match end.is_empty() {
                true => format!("model {name}: the edge {id} has no {key}"),
                false => format!(
                    "model {name}: the {key} of the edge {id} is {end}, and there is no such vertex"
                ),
            }
        }));
        let is_usable = !item.blocked && target.is_some();
        if let Some(source) = source.filter(|_| is_usable) {
            self.elements[source.index()].next.push(id);
            self.elements[source.index()].has_weights |= item.weight > 0.0;
        }
        self.push(item, Some((source, target.unwrap_or(id))));
        self.elements[id.index()].next.extend(target);
        is_usable
    }

    /// Where ids repeat, an edge has the last such vertex, and a start or a path the first such element.
    fn add(&mut self, mut model: Written) -> Result<(), Invalid> {
        let (first, mut repeats) = (self.len() as u32, Vec::new());
        let (mut vertices, mut edges, mut sourceless) =
            (HashMap::new(), HashMap::new(), Vec::new());
        for item in std::mem::take(&mut model.vertices) {
            let name = item.id.clone();
            repeats.extend(vertices.insert(name, self.push(item, None)));
        }
        for item in std::mem::take(&mut model.edges) {
            let id = ElementId(self.len() as u32);
            let has_source = !item.source_vertex_id.is_empty();
            repeats
                .extend(Some(*edges.entry(item.id.clone()).or_insert(id)).filter(|&own| own != id));
            sourceless
                .extend((self.add_edge(item, &vertices, &model) && !has_source).then_some(id));
        }
        let (elements, name) = (first..self.len() as u32, &model.name);
        if !repeats.is_empty() {
            let ids = units::list(repeats.iter().map(|&id| self[id].item.id.clone()), 8);
            self.oddities
                .push(format!("model {name}: several elements have the id {ids}"));
        }
        let start = match (model.start_element_id.as_str(), &sourceless[..]) {
            ("", &[only]) => Some(only),
            (wanted, _) => (elements.clone().map(ElementId)).find(|&id| self[id].item.id == wanted),
        };
        match start.map(|id| (id, &self[id])) {
            Some((_, start)) if start.item.blocked => {
                let start = start.name_or_id();
                let text = format!("model {name}: its start element, {start}, is blocked");
                self.oddities.push(text);
            }
            Some((id, start)) if !start.is_edge() || !start.next.is_empty() => self.starts.push(id),
            _ => {}
        }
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
            elements,
        });
        Ok(())
    }

    fn join(&mut self) {
        let mut by_state: BTreeMap<&str, Vec<ElementId>> = BTreeMap::new();
        for id in self.ids_of_kind(false) {
            by_state
                .entry(&self[id].item.shared_state)
                .or_default()
                .push(id);
        }
        by_state.remove("");
        let spans_models = |group: &Vec<ElementId>| {
            let first = self[group[0]].model;
            group.iter().any(|&id| self[id].model != first)
        };
        self.groups = by_state.into_values().filter(spans_models).collect();
        for (number, group) in self.groups.iter().enumerate() {
            group
                .iter()
                .for_each(|id| self.elements[id.index()].group = Some(number));
        }
    }

    fn survey(&mut self) {
        let mut plain = DiGraph::<(), ()>::new();
        self.elements.iter().for_each(|_| _ = plain.add_node(()));
        plain.extend_with_edges(self.links().map(|(from, to)| (from.0, to.0)));
        for (number, component) in kosaraju_scc(&plain).into_iter().enumerate() {
            let mut members =
                Vec::from_iter(component.iter().map(|node| ElementId(node.index() as u32)));
            members.sort();
            members
                .iter()
                .for_each(|id| self.elements[id.index()].component = number);
            self.components.push(members);
        }
        let mut waiting = self.starts.clone();
        while let Some(id) = waiting.pop() {
            if !std::mem::replace(&mut self.elements[id.index()].is_reachable, true) {
                let neighbours = plain.neighbors(id.0.into());
                waiting.extend(neighbours.map(|node| ElementId(node.index() as u32)));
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
}
