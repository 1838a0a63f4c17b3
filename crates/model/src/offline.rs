//! One walk, with no executor.

use std::rc::Rc;
use std::time::Instant;

use testrig_plan::Model;
use testrig_protocol::model::{ElementId, ModelProgress};

use crate::Graph;
use crate::guide::{Guide, Move};
use crate::script::Fault;
use crate::walk::{Route, UnnamedCount};

/// Makes a walk in which every step passes, and gives their names to `step` while that returns true.
/// An empty name comes before a walk from another model's start.
pub fn walk(graph: Graph, model: &Model, mut step: impl FnMut(&str) -> bool) -> Result<(), Fault> {
    let (graph, began) = (Rc::new(graph), Instant::now());
    let mut guide = Guide::new(graph.clone(), model, &ModelProgress::default())?;
    let (mut walk, mut silence) = (guide.begin(1, Route::default())?, UnnamedCount::default());
    loop {
        let next = guide.next(&mut walk, &[])?;
        let is_unvisited = |id: &ElementId| guide.visits.counts[id.index()] == 0;
        match (next, walk.at) {
            (Move::To(id), _) => {
                walk.enter(id)?;
                guide.goals.extent.1 = began.elapsed().as_secs_f64();
                guide.confirm(&walk);
                if silence.is_broken_by(&graph, id)? && !step(graph[id].name()) {
                    return Ok(());
                }
            }
            (Move::Anew(route), _) if route.ahead.front().is_some_and(is_unvisited) => {
                step("");
                walk = guide.begin(walk.number + 1, route)?;
            }
            (Move::Anew(route), Some(at)) => {
                let goal = route.ahead.back().map(|&id| graph.label(id));
                let lack = goal.map_or(String::new(), |goal| format!(" to {goal}"));
                return Err(format!(
                    "the goal cannot be reached in this walk: there is no way on from {}{lack}; an execution would start another walk there",
                    graph.label(at)
                ));
            }
            _ => return Ok(()),
        }
    }
}
