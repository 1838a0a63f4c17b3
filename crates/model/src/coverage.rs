//! How often each element has been passed, by all walks together.

use std::collections::BTreeMap;

use testrig_protocol::model::{Coverage, ElementId, Moment};

use crate::Graph;

const MOST_MOMENTS: usize = 200;
const MOST_LISTED: usize = 100;

pub(crate) struct Visits {
    pub counts: Vec<u32>,
    pub coverage: Coverage,
    /// Each requirement, with whether it is covered.
    requirements: BTreeMap<String, bool>,
}

impl Visits {
    pub fn new(graph: &Graph, earlier: &[u32]) -> Self {
        let named = graph.ids().flat_map(|id| &graph[id].item.requirements);
        let requirements = BTreeMap::from_iter(named.map(|name| (name.clone(), false)));
        let count = |is_edge| graph.ids_of_kind(is_edge).count() as u32;
        let coverage = Coverage {
            edges: count(true),
            vertices: count(false),
            requirements: requirements.len() as u32,
            ..Coverage::default()
        };
        let mut visits = Self {
            counts: vec![0; graph.len()],
            coverage,
            requirements,
        };
        for id in graph.ids() {
            visits.add(graph, id, earlier.get(id.index()).copied().unwrap_or(0));
        }
        visits
    }

    pub fn add(&mut self, graph: &Graph, id: ElementId, times: u32) {
        let count = &mut self.counts[id.index()];
        if std::mem::replace(count, count.saturating_add(times)) > 0 || times == 0 {
            return;
        }
        match graph[id].is_edge() {
            true => self.coverage.edges_covered += 1,
            false => self.coverage.vertices_covered += 1,
        }
        for name in &graph[id].item.requirements {
            self.coverage.requirements_covered +=
                u32::from(self.requirements.insert(name.clone(), true) == Some(false));
        }
    }

    pub fn uncovered(&self, graph: &Graph) -> Vec<String> {
        let elements = graph.ids_of_kind(true).chain(graph.ids_of_kind(false));
        let elements = elements.filter(|id| self.counts[id.index()] == 0);
        let elements = elements.map(|id| graph.label(id));
        let requirements = self.requirements.iter().filter(|(_, covered)| !**covered);
        elements
            .chain(requirements.map(|(name, _)| format!("requirement {name:.200}")))
            .take(MOST_LISTED)
            .collect()
    }

    /// Adds this moment to a timeline, which keeps an even spread of them.
    pub fn mark(&self, timeline: &mut Vec<Moment>, seconds: f64) {
        if let [.., before, _] = timeline[..]
            && seconds - before.seconds < 2.0 * seconds / MOST_MOMENTS as f64
        {
            timeline.pop();
        }
        if timeline.len() == MOST_MOMENTS {
            *timeline = timeline.iter().copied().step_by(2).collect();
        }
        timeline.push(Moment {
            seconds: (seconds * 1e3).round() / 1e3,
            edges: self.coverage.edges_covered,
            vertices: self.coverage.vertices_covered,
            requirements: self.coverage.requirements_covered,
        });
    }
}
