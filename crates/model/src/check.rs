//! What is wrong with a model, found without an executor.

use std::rc::Rc;

use testrig_plan::{Executors, Invalid, Model};
use testrig_protocol::units;

use crate::Graph;
use crate::goal::Goals;
use crate::scout::{Scout, Search};
use crate::script::Variables;

#[derive(Debug, Default)]
pub struct Findings {
    pub faults: Vec<String>,
    /// What may be meant.
    pub notes: Vec<String>,
    /// A guard may never hold.
    pub is_doubtful: bool,
}

pub fn check(graph: &Rc<Graph>, generator: Option<&str>) -> Findings {
    let mut found = Findings {
        faults: Variables::blank(graph, 0).syntax_faults(),
        ..Findings::default()
    };
    let blocked = graph.len() - graph.ids().count();
    found.notes.extend((blocked > 0).then(|| {
        format!(
            "blocked, and left out of walks and coverage: {}",
            units::counted(blocked as u64, "element")
        )
    }));
    found.notes.extend(graph.lone_states());
    found
        .faults
        .extend(namelessness(graph).map(|why| why.sentence()));
    let is_whole = !graph.starts.is_empty();
    for id in graph
        .ids()
        .filter(|&id| graph[id].is_reachable || !is_whole)
    {
        if graph.after(Some(id)).next().is_none()
            && (is_whole || graph[id].item.shared_state.is_empty())
        {
            found.faults.push(format!(
                "{} is a dead end: no edge leaves it",
                graph.label(id)
            ));
        }
    }
    if !is_whole {
        found.notes.push(
            "no model has a start element, so this can be walked only beside a file that has one"
                .to_owned(),
        );
        return found;
    }
    let lost = Vec::from_iter(graph.ids().filter(|&id| !graph[id].is_reachable));
    found.faults.extend(lost.iter().map(|&id| {
        format!(
            "{} is unreachable: no walk from the start leads to it",
            graph.label(id)
        )
    }));
    let goals = Goals::new(graph, generator, &[]);
    found.faults.extend(goals.err().map(|why| why.sentence()));
    let mut scout = match Scout::new(graph, 0) {
        Ok(scout) => scout,
        Err(fault) => {
            found.add(fault);
            return found;
        }
    };
    if let Err(survey) = scout.find_shortest(&mut Search::new(scout.start.clone(), &|_| false)) {
        let is_shut = |id: &_| {
            !survey.reached.contains(id)
                && !scout.faults.contains_key(id)
                && graph[*id]
                    .ends
                    .and_then(|ends| ends.0)
                    .is_some_and(|source| survey.reached.contains(&source))
        };
        for id in graph.ids().filter(is_shut) {
            let (guard, label) = (&graph[id].item.guard, graph.label(id));
            found.is_doubtful = true;
            match survey.is_complete && !graph.is_random { true => found.faults.push(format!("{label} is unreachable: its guard `{guard:.80}` never holds, unless an executor sets its variables")),
                false => found.notes.push(format!("no walk was found in which the guard `{guard:.80}` of {label} holds")),
            }
        }
    }
    scout
        .faults
        .into_values()
        .for_each(|fault| found.add(fault));
    found
}

fn namelessness(graph: &Graph) -> Option<Invalid> {
    graph.ids().all(|id| graph[id].name().is_empty()).then(|| {
        Invalid::new(
            "no element has a name, so there is no step to execute",
            "give vertices and edges a `name`",
        )
    })
}

impl Findings {
    /// A script that cannot be compiled cannot be run either, which needs no second line.
    fn add(&mut self, fault: String) {
        let subject = |fault: &str| fault.split(" is faulty").next().map(str::to_owned);
        if self
            .faults
            .iter()
            .all(|known| subject(known) != subject(&fault))
        {
            self.faults.push(fault);
        }
    }
}

/// Refuses a plan that is certain not to reach its goal, and returns what it should be warned of.
/// It runs no script.
pub fn vet(graph: &Rc<Graph>, model: &Model) -> Result<Option<String>, Invalid> {
    Goals::new(graph, model.generator.as_deref(), &model.path)?;
    if let Some(fault) = Variables::blank(graph, 0)
        .syntax_faults()
        .into_iter()
        .next()
    {
        return Err(Invalid::new(fault, "guards and actions are JavaScript"));
    }
    namelessness(graph).map_or(Ok(()), Err)?;
    let Executors::Steps(http) = &model.executors else {
        return Ok(None);
    };
    let mut idle = std::collections::BTreeSet::from_iter(
        graph
            .ids()
            .filter(|&id| graph[id].is_edge())
            .map(|id| graph[id].name()),
    );
    for name in http.steps.iter().map(|step| step.name.as_str()).chain([""]) {
        idle.remove(name);
    }
    Ok((!idle.is_empty()).then(|| {
        format!(
            "these edges have no step, and pass without a request: {}",
            units::list(idle.into_iter().map(str::to_owned), 8)
        )
    }))
}
