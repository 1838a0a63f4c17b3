//! What is wrong with a model, found without an executor.

use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;
use std::time::{Duration, Instant};

use rand::SeedableRng;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;
use testrig_plan::{Executors, Invalid, Model};
use testrig_protocol::model::ElementId;
use testrig_protocol::units;

use crate::Graph;
use crate::declarations::Parser;
use crate::goal::Goals;
use crate::lookahead::{Lookahead, Search};
use crate::script::{Fault, Variables, blame};

/// Real walks try what the lookahead cannot be trusted with: so many, so long, and for no longer in all.
const WALKS: u64 = 20;
const WALK_LENGTH: usize = 500;
const LONGEST_WALKING: Duration = Duration::from_secs(3);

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
        faults: [syntax_faults(graph), graph.flaws.clone()].concat(),
        notes: graph.oddities.clone(),
        ..Findings::default()
    };
    let blocked = graph.len() - graph.ids().count();
    if blocked > 0 {
        let count = units::counted(blocked as u64, "element");
        let note = format!("blocked, and left out of walks and coverage: {count}");
        found.notes.push(note);
    }
    found.notes.extend(graph.lone_states());
    found
        .faults
        .extend(namelessness(graph).map(|why| why.sentence()));
    let is_whole = !graph.starts.is_empty();
    for id in graph.ids_of_kind(false) {
        let must_go_on = match is_whole {
            true => graph[id].is_reachable,
            false => graph[id].item.shared_state.is_empty(),
        };
        if must_go_on && graph.after(Some(id)).next().is_none() {
            let fault = format!("{} is a dead end: no edge leaves it", graph.label(id));
            found.faults.push(fault);
        }
    }
    if !is_whole {
        let note =
            "no model has a start element, so this can be walked only beside a file that has one";
        found.notes.push(note.to_owned());
        return found;
    }
    for id in graph.ids().filter(|&id| !graph[id].is_reachable) {
        let label = graph.label(id);
        let fault = format!("{label} is unreachable: no walk from the start leads to it");
        found.faults.push(fault);
    }
    let goals = Goals::new(graph, generator, &[]);
    found.faults.extend(goals.err().map(|why| why.sentence()));
    if let Err(fault) = found.try_scripts(graph) {
        found.add(fault);
    }
    found
}

/// The scripts that are not JavaScript. None of them is run.
fn syntax_faults(graph: &Graph) -> Vec<Fault> {
    let (mut parser, mut faults) = (None, Vec::new());
    let mut parse = |noun, script: &String, owner: &dyn Fn() -> String| {
        if !script.is_empty() {
            let why = match parser.get_or_insert_with(Parser::new) {
                Ok(parser) => parser.fault(graph.rewritten.get(script)),
                Err(why) => Some(why.sentence()),
            };
            faults.extend(why.map(|why| blame(noun, script, &owner(), &why)));
        }
    };
    for model in &graph.models {
        (model.actions.iter())
            .for_each(|action| parse("action", action, &|| format!("model {}", model.name)));
    }
    for id in graph.ids() {
        let item = &graph[id].item;
        parse("guard", &item.guard, &|| graph.label(id));
        (item.actions.iter()).for_each(|action| parse("action", action, &|| graph.label(id)));
    }
    faults
}

/// Makes real walks at random. It adds what they enter to `reached`, and returns the faults that they meet.
fn wander(
    graph: &Rc<Graph>,
    reached: &mut HashSet<ElementId>,
) -> Result<BTreeMap<ElementId, Fault>, Fault> {
    let (began, mut faults) = (Instant::now(), BTreeMap::new());
    for seed in 0..WALKS {
        let mut variables = Variables::new(graph, seed)?;
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let mut at = None;
        for _ in (0..WALK_LENGTH).take_while(|_| began.elapsed() < LONGEST_WALKING) {
            let mut open = Vec::new();
            for id in graph.after(at) {
                match (!faults.contains_key(&id)).then(|| variables.allow(id)) {
                    Some(Ok(true)) => open.push(id),
                    Some(Err(fault)) => _ = faults.insert(id, fault),
                    _ => {}
                }
            }
            reached.extend(&open);
            let Some(&id) = open.choose(&mut random) else {
                break;
            };
            if let Err(fault) = variables.enter(id) {
                faults.insert(id, fault);
                break;
            }
            at = Some(id);
        }
    }
    Ok(faults)
}

fn namelessness(graph: &Graph) -> Option<Invalid> {
    graph.ids().all(|id| graph[id].name().is_empty()).then(|| {
        Invalid::new(
            "no element has a name, so there is no step to execute",
            "give vertices and edges a `name`",
        )
    })
}

/// Whether a guard may read a variable. An executor's `data` can set any, even before the first element.
fn has_a_name(guard: &str) -> bool {
    let is_apart = |letter: char| !letter.is_alphanumeric() && !['_', '$'].contains(&letter);
    guard.split(is_apart).any(|word| {
        word.starts_with(|first: char| !first.is_ascii_digit())
            && !["true", "false", "null", "undefined"].contains(&word)
    })
}

/// Whether `fault` is that of a guard which other values of its variables could keep from throwing. No data is a function.
fn may_lack_data(guard: &str, fault: &str) -> bool {
    let Some((_, why)) = fault.rsplit_once(" is faulty: ") else {
        return false;
    };
    let unknown = (why.strip_prefix("ReferenceError: "))
        .and_then(|rest| rest.strip_suffix(" is not defined"));
    fault.starts_with("the guard ")
        && has_a_name(guard)
        && match unknown {
            Some(name) => !guard.contains(&format!("{name}(")),
            None => why.starts_with("TypeError"),
        }
}

impl Findings {
    /// A guard is faulted only if no executor could open it.
    fn try_scripts(&mut self, graph: &Rc<Graph>) -> Result<(), Fault> {
        let mut lookahead = Lookahead::careful(graph)?;
        let Err(survey) =
            lookahead.find_shortest(&mut Search::new(lookahead.start.clone(), &|_| false))
        else {
            return Ok(());
        };
        let (mut reached, is_lossy) = (HashSet::from_iter(survey.reached), lookahead.is_lossy());
        let faults = match is_lossy {
            true => wander(graph, &mut reached)?,
            false => lookahead.faults,
        };
        let is_shut = |id: &_| {
            !reached.contains(id)
                && !faults.contains_key(id)
                && (graph[*id].ends.and_then(|ends| ends.0))
                    .is_some_and(|source| reached.contains(&source))
        };
        let is_guarded =
            |&id: &ElementId| graph[id].is_reachable && !graph[id].item.guard.is_empty();
        for id in graph.ids().filter(is_guarded).filter(is_shut) {
            let (guard, label) = (&graph[id].item.guard, graph.label(id));
            self.is_doubtful = true;
            if !has_a_name(guard) {
                self.faults.push(format!(
                    "{label} is unreachable: its guard `{guard:.80}` never holds"
                ));
            } else if survey.is_complete && !graph.is_random && !is_lossy {
                self.notes.push(format!(
                    "the guard `{guard:.80}` of {label} never holds, unless an executor's `data` changes its variables"
                ));
            } else {
                self.notes.push(format!(
                    "no walk was found in which the guard `{guard:.80}` of {label} holds"
                ));
            }
        }
        for (id, fault) in faults {
            if may_lack_data(&graph[id].item.guard, &fault) {
                self.is_doubtful = true;
                let unless = " is faulty, unless an executor's `data` sets its variables first:";
                self.notes.push(fault.replacen(" is faulty:", unless, 1));
            } else {
                self.add(fault);
            }
        }
        Ok(())
    }

    /// A script that cannot be compiled cannot be run either, which needs no second line.
    fn add(&mut self, fault: String) {
        let subject = |fault: &str| fault.split(" is faulty").next().map(str::to_owned);
        let is_another = |known: &String| subject(known) != subject(&fault);
        if self.faults.iter().all(is_another) {
            self.faults.push(fault);
        }
    }
}

/// Refuses a plan that is certain not to reach its goal, and returns what it should be warned of.
/// It runs no script.
pub fn vet(graph: &Rc<Graph>, model: &Model) -> Result<Vec<String>, Invalid> {
    Goals::new(graph, model.generator.as_deref(), &model.path)?;
    if let Some(fault) = syntax_faults(graph).into_iter().next() {
        return Err(Invalid::new(fault, "guards and actions are JavaScript"));
    }
    namelessness(graph).map_or(Ok(()), Err)?;
    let mut warnings = Vec::from_iter(graph.flaws.first().cloned());
    let Executors::Steps(http) = &model.executors else {
        return Ok(warnings);
    };
    let edges = graph.ids_of_kind(true);
    let mut idle = std::collections::BTreeSet::from_iter(edges.map(|id| graph[id].name()));
    for name in http.steps.iter().map(|step| step.name.as_str()).chain([""]) {
        idle.remove(name);
    }
    if !idle.is_empty() {
        let names = units::list(idle.into_iter().map(str::to_owned), 8);
        let problem = "these edges have no step, and pass without a request";
        warnings.push(format!("{problem}: {names}"));
    }
    Ok(warnings)
}
