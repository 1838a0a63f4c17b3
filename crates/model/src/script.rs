//! One walk's JavaScript. Each model has its own variables, and all share those in `global`.
//!
//! Scripts are not strict, reach nothing outside, and are limited in time and memory.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rquickjs::context::EvalOptions;
use rquickjs::function::IntoArgs;
use rquickjs::{Coerced, Context, Ctx, FromJs, Function, Object, Persistent, Runtime, Value};
use testrig_protocol::model::{Data, ElementId};

use crate::{Graph, watchdog};

const LONGEST_SCRIPT: Duration = Duration::from_secs(1);
pub(crate) const TOO_SLOW: &str = "it was still running after 1s";
const MOST_MEMORY: usize = 32 << 20;
/// The most bytes of a walk's variables, which go with every step.
const LARGEST_VARIABLES: usize = 1 << 20;
/// A snapshot spells out more than JSON does.
const LARGEST_SNAPSHOT: usize = 8 * LARGEST_VARIABLES;
const SHARED: &str = "global.";
const COPYING: &str = "JSON.stringify(variables)";
const NONE: &str = "{}";

/// A script went wrong, as this says.
pub(crate) type Fault = String;

/// The fields are dropped in this order, which the engine needs.
struct JsContext {
    tools: Persistent<Object<'static>>,
    /// What all the realms of a walk have in common.
    common: Persistent<Object<'static>>,
    context: Context,
}

/// A graph with no scripts never starts an engine.
pub(crate) struct Variables {
    graph: Rc<Graph>,
    seed: u64,
    /// How many elements have been entered.
    entered: u64,
    js_contexts: BTreeMap<usize, JsContext>,
    deadline: Rc<Cell<Instant>>,
    /// Whether time is taken to notice all that a snapshot misses.
    is_careful: bool,
}

fn eval<'js, T: FromJs<'js>>(ctx: &Ctx<'js>, source: &str) -> rquickjs::Result<T> {
    let mut options = EvalOptions::default();
    options.strict = false;
    ctx.eval_with_options(source, options)
}

fn call<'js, T: FromJs<'js>>(
    tools: &Object<'js>,
    name: &str,
    arguments: impl IntoArgs<'js>,
) -> rquickjs::Result<T> {
    tools.get::<_, Function>(name)?.call(arguments)
}

impl Variables {
    fn blank(graph: &Rc<Graph>, seed: u64, is_careful: bool) -> Self {
        Self {
            graph: graph.clone(),
            seed,
            entered: 0,
            js_contexts: BTreeMap::new(),
            deadline: Rc::new(Cell::new(Instant::now())),
            is_careful,
        }
    }

    /// Makes the variables as they are after every model's own actions.
    pub fn new(graph: &Rc<Graph>, seed: u64) -> Result<Self, Fault> {
        Self::blank(graph, seed, false).begin()
    }

    /// Variables that can be asked whether a snapshot [`is_lossy`](Self::is_lossy).
    pub fn careful(graph: &Rc<Graph>) -> Result<Self, Fault> {
        Self::blank(graph, 0, true).begin()
    }

    fn begin(mut self) -> Result<Self, Fault> {
        let graph = self.graph.clone();
        for (number, model) in graph.models.iter().enumerate() {
            self.reseed(number, [u64::MAX, number as u64])?;
            self.run(number, &model.actions, || format!("model {}", model.name))?;
        }
        Ok(self)
    }

    fn js_context(&self) -> rquickjs::Result<JsContext> {
        let first = self.js_contexts.values().next();
        let runtime = first.map_or_else(Runtime::new, |js_context| {
            Ok(js_context.context.runtime().clone())
        })?;
        let deadline = self.deadline.clone();
        runtime.set_interrupt_handler(Some(Box::new(move || Instant::now() > deadline.get())));
        runtime.set_memory_limit(MOST_MEMORY + self.js_contexts.len() * (256 << 10));
        let context = Context::full(&runtime)?;
        let (tools, common) = context.with(|ctx| {
            let common = first.map_or_else(
                || Object::new(ctx.clone()),
                |js_context| js_context.common.clone().restore(&ctx),
            )?;
            common.set("isCareful", self.is_careful)?;
            let tools: Object =
                eval::<Function>(&ctx, include_str!("prelude.js"))?.call((common.clone(),))?;
            let save = |object| Persistent::save(&ctx, object);
            rquickjs::Result::Ok((save(tools), save(common)))
        })?;
        Ok(JsContext {
            tools,
            common,
            context,
        })
    }

    /// `script` is what is blamed if the work gets stuck.
    fn within<T>(
        &mut self,
        model: usize,
        script: &str,
        work: impl for<'js> FnOnce(&Ctx<'js>, &Object<'js>) -> rquickjs::Result<T>,
    ) -> Result<T, Fault> {
        self.deadline.set(Instant::now() + LONGEST_SCRIPT);
        if !self.js_contexts.contains_key(&model) {
            let js_context = self.js_context().map_err(|error| error.to_string())?;
            self.js_contexts.insert(model, js_context);
        }
        let js_context = &self.js_contexts[&model];
        let _running = watchdog::note(script);
        js_context.context.with(|ctx| {
            let tools = js_context.tools.clone().restore(&ctx);
            let outcome = tools.and_then(|tools| work(&ctx, &tools));
            outcome.map_err(|error| {
                let thrown = error.is_exception().then(|| ctx.catch());
                let thrown = thrown.and_then(|value: Value| value.get::<Coerced<String>>().ok());
                match thrown.map(|text| text.0) {
                    _ if Instant::now() > self.deadline.get() => TOO_SLOW.to_owned(),
                    Some(text) if text == "null" => "it ran out of memory".to_owned(),
                    thrown => format!("{:.200}", thrown.unwrap_or(error.to_string())),
                }
            })
        })
    }

    /// What a script draws depends only on the seed and on where in its walk it is, so a walk can
    /// be made again whichever other guards were asked on the way.
    fn reseed(&mut self, model: usize, place: [u64; 2]) -> Result<(), Fault> {
        if !self.graph.is_random {
            return Ok(());
        }
        let mut key = [0; 32];
        let numbers = [self.seed, self.entered, place[0], place[1]];
        key.chunks_mut(8)
            .zip(numbers)
            .for_each(|(part, number)| part.copy_from_slice(&number.to_le_bytes()));
        let seed: u32 = ChaCha8Rng::from_seed(key).random();
        self.within(model, "Math.random", |_, tools| {
            call(tools, "reseed", (seed,))
        })
    }

    fn run(
        &mut self,
        model: usize,
        actions: &[String],
        owner: impl Fn() -> String,
    ) -> Result<(), Fault> {
        let graph = self.graph.clone();
        actions.iter().try_for_each(|action| {
            let ran = self.within(model, action, |ctx, _| {
                eval::<()>(ctx, graph.rewritten.get(action))
            });
            ran.map_err(|why| blame("action", action, &owner(), &why))
        })
    }

    /// Whether an element's guard holds.
    pub fn allow(&mut self, id: ElementId) -> Result<bool, Fault> {
        #[cfg(test)]
        crate::tests::count_work(1);
        let graph = self.graph.clone();
        let guard = &graph[id].item.guard;
        if guard.is_empty() {
            return Ok(true);
        }
        self.reseed(graph[id].model, [id.0.into(), 0])?;
        let held = self.within(graph[id].model, guard, |ctx, _| {
            eval::<Coerced<bool>>(ctx, graph.rewritten.get(guard))
        });
        held.map(|held| held.0)
            .map_err(|why| blame("guard", guard, &graph.label(id), &why))
    }

    pub fn enter(&mut self, id: ElementId) -> Result<(), Fault> {
        let graph = self.graph.clone();
        self.entered += 1;
        self.reseed(graph[id].model, [id.0.into(), 1])?;
        self.run(graph[id].model, &graph[id].item.actions, || graph.label(id))
    }

    /// The variables of a model or, with none, the shared ones, as a tool writes them.
    fn read(&mut self, model: Option<usize>, tool: &str, most: usize) -> Result<String, Fault> {
        let js_context = model.or(self.js_contexts.keys().next().copied());
        let Some(js_context) = js_context.filter(|own| self.js_contexts.contains_key(own)) else {
            return Ok(NONE.to_owned());
        };
        match self.within(js_context, COPYING, |_, tools| {
            call::<String>(tools, tool, (model.is_none(),))
        }) {
            Ok(json) if json.len() > most => Err(
                "the walk's variables are over 1 MiB; have the model's actions keep less"
                    .to_owned(),
            ),
            read => read.map_err(|why| format!("the walk's variables cannot be read: {why}")),
        }
    }

    fn write(&mut self, model: Option<usize>, tool: &str, json: &str) -> Result<(), Fault> {
        let first = self.js_contexts.keys().next().copied();
        let js_context = model.or(first).unwrap_or(0);
        if json == NONE && !self.js_contexts.contains_key(&js_context) {
            return Ok(());
        }
        let written = self.within(js_context, COPYING, |_, tools| {
            call::<()>(tools, tool, (model.is_none(), json))
        });
        written.map_err(|why| format!("the walk's variables cannot be set: {why}"))
    }

    /// What a step in this model is told.
    pub fn data(&mut self, model: usize) -> Result<Data, Fault> {
        let parse = |json: String| {
            serde_json::from_str::<Data>(&json)
                .map_err(|error| format!("the walk's variables cannot be read: {error}"))
        };
        let mut data = parse(self.read(Some(model), "data", LARGEST_VARIABLES)?)?;
        for (name, value) in parse(self.read(None, "data", LARGEST_VARIABLES)?)? {
            data.insert(format!("{SHARED}{name}"), value);
        }
        Ok(data)
    }

    pub fn assign(&mut self, model: usize, data: &Data) -> Result<(), Fault> {
        let (mut own, mut shared) = (Data::new(), Data::new());
        for (name, value) in data {
            match name.strip_prefix(SHARED) {
                Some(name) => shared.insert(name.to_owned(), value.clone()),
                None => own.insert(name.clone(), value.clone()),
            };
        }
        [(Some(model), own), (None, shared)]
            .into_iter()
            .filter(|(_, data)| !data.is_empty())
            .try_for_each(|(model, data)| {
                self.write(model, "assign", &serde_json::Value::from(data).to_string())
            })
    }

    /// A snapshot: a line for each model that has any, and for `global`.
    pub fn save(&mut self) -> Result<String, Fault> {
        let mut text = String::new();
        for model in Vec::from_iter(self.js_contexts.keys().copied().map(Some).chain([None])) {
            let json = self.read(model, "snapshot", LARGEST_SNAPSHOT)?;
            if json != NONE {
                let owner = model.map_or("global".to_owned(), |model| model.to_string());
                text += &format!("{owner} {json}\n");
            }
        }
        Ok(text)
    }

    pub fn load(&mut self, saved: &str) -> Result<(), Fault> {
        let owners = self.js_contexts.keys().copied().map(Some).chain([None]);
        let mut all = BTreeMap::from_iter(owners.map(|model| (model, NONE)));
        for (model, json) in saved.lines().filter_map(|line| line.split_once(' ')) {
            all.insert(model.parse().ok(), json);
        }
        all.into_iter()
            .try_for_each(|(model, json)| self.write(model, "restore", json))
    }

    /// Whether the scripts have kept anything that the snapshots have missed, such as a closure.
    pub fn is_lossy(&mut self) -> bool {
        let fingerprint = |variables: &mut Self, model| {
            variables.within(model, COPYING, |_, tools| {
                call::<String>(tools, "fingerprint", ())
            })
        };
        let models = Vec::from_iter(self.js_contexts.keys().copied());
        let has_missed = self.js_contexts.values().next().is_some_and(|js_context| {
            js_context.context.with(|ctx| {
                let common = js_context.common.clone().restore(&ctx);
                common
                    .and_then(|common| common.get("isLossy"))
                    .is_ok_and(|is: Coerced<bool>| is.0)
            })
        });
        let new = fingerprint(&mut Self::blank(&self.graph, 0, false), 0);
        has_missed || models.iter().any(|&model| fingerprint(self, model) != new)
    }
}

pub(crate) fn blame(noun: &str, script: &str, owner: &str, why: &str) -> Fault {
    let script = script.replace('\n', " ");
    format!("the {noun} `{script:.80}` of {owner} is faulty: {why}")
}
