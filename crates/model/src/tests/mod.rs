//! Executions with executors that are functions, on a clock that the test sets.

mod departures;
mod executions;
mod properties;
mod reading;
mod scripts;
mod shrinking;
mod steering;
mod walks;

use std::rc::Rc;
use std::time::Duration;

use serde_json::{Value, json};
use testrig_plan::{Names, Plan};
use testrig_planfile::{Draft, Flags, ModelFlags};
use testrig_protocol::model::{
    ABORT, ElementId, Ending, ExecutorHello, LAUNCH, ModelProgress, Step, StepResult, ToExecutor,
};
use testrig_protocol::worker::Instance;

use crate::{Document, Execution, ExecutorId, Graph, check, path};

thread_local! {
    /// The guards that have been asked, and the elements of the routes that have been tried.
    static WORK: std::cell::Cell<usize> = const { std::cell::Cell::new(0) };
}

pub(crate) fn count_work(more: usize) {
    WORK.set(WORK.get() + more);
}

/// Edges are `name from>to [guard] /action`, one a line. The first starts the walk.
fn model(name: &str, edges: &str) -> Value {
    let mut vertices = std::collections::BTreeSet::new();
    let edges = edges.lines().map(str::trim).filter(|line| !line.is_empty()).enumerate().map(|(number, line)| {
        let (line, action) = line.split_once(" /").unwrap_or((line, ""));
        let (line, guard) = line.split_once(" [").unwrap_or((line, "]"));
        let (name, ends) = line.split_once(' ').unwrap();
        let (from, to) = ends.split_once('>').unwrap();
        vertices.extend([from, to].into_iter().filter(|end| !end.is_empty()));
        json!({ "id": format!("e{number}"), "name": name, "sourceVertexId": from, "targetVertexId": to, "guard": guard.strip_suffix(']'), "actions": action })
    });
    let edges = Vec::from_iter(edges);
    let vertex =
        |name: &&str| json!({ "id": name, "name": name, "sharedState": name.strip_prefix('$') });
    json!({ "name": name, "edges": edges, "vertices": Vec::from_iter(vertices.iter().map(vertex)) })
}

fn document(models: &[Value]) -> Document {
    Document::stored(&Names::default(), &json!({ "models": models }).to_string()).unwrap()
}

fn plan(models: &[Value], generator: &str, seed: u64) -> Plan {
    let mut draft = Draft::from_model(document(models).facts());
    let model = ModelFlags {
        generator: Some(generator.to_owned()).filter(|text| !text.is_empty()),
        seed: Some(seed),
        ..ModelFlags::default()
    };
    draft
        .apply(Flags {
            model,
            ..Flags::default()
        })
        .unwrap();
    draft.finish().unwrap()
}

fn walk_of(models: &[Value], generator: &str, seed: u64) -> Result<Vec<String>, String> {
    let (plan, mut names) = (plan(models, generator, seed), Vec::new());
    let model = plan.work.model().unwrap();
    let step = |name: &str| {
        names.push(name.to_owned());
        true
    };
    crate::walk(Graph::of(model).unwrap(), model, step).map(|()| names)
}

fn walk(edges: &str, generator: &str) -> String {
    walk_of(&[model("m", edges)], generator, 1).map_or_else(|why| why, |names| names.join(" "))
}

fn known(key: u64) -> ExecutorHello {
    ExecutorHello {
        lease: None,
        name: "x".to_owned(),
        key: Some(Instance(key)),
        unheard: None,
        is_polling: false,
    }
}

fn start(plan: &Plan, earlier: Option<ModelProgress>, executors: u64) -> Execution {
    let mut execution = Execution::new(plan, plan.work.model().unwrap(), earlier).unwrap();
    (0..executors).for_each(|id| execution.attach(ExecutorId(id), known(id)));
    execution
}

/// Each round gives every executor a step. `perform` sees its walk so far.
fn finish(
    mut execution: Execution,
    mut perform: impl FnMut(&[Step]) -> StepResult,
) -> (ModelProgress, u64) {
    let (mut walks, mut rounds) = (std::collections::BTreeMap::<_, Vec<_>>::new(), 0);
    while !execution.is_over() {
        rounds += 1;
        assert!(rounds < 200_000, "it does not end");
        execution.set_time(Duration::from_millis(rounds));
        for (id, message) in execution.poll() {
            if let ToExecutor::Step(step, _) = message {
                let walk = walks.entry(id).or_default();
                walk.retain(|_| !step.is(LAUNCH));
                walk.push(step);
                execution.answer(id, &perform(walk), false);
            }
        }
    }
    (execution.report().progress, rounds)
}

fn passes(_: &[Step]) -> StepResult {
    StepResult::default()
}

const RING: &str = "in >a\n ab a>b\n bc b>c\n ca c>a\n ba b>a";

const TOYS: &str = "in >a /n = 0\n x a>a\n y a>a\n z a>b\n up b>b [n < 3] /n++\n down b>b [n > 0] /n--\n back b>a\n look b>c\n on c>a";

/// Whether these names come in this order.
fn has(walk: &[Step], names: &[&str]) -> bool {
    let mut steps = walk.iter();
    names
        .iter()
        .all(|name| steps.any(|step| step.name == *name))
        && walk[walk.len() - 1].name == names[names.len() - 1]
}
