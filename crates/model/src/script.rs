//! One walk's JavaScript. Each model has its own variables, and all share those in `global`.
//!
//! Scripts are not strict, reach nothing outside, and are limited in time and memory.

use std::borrow::Cow;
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
/// They go with every step.
const LARGEST_VARIABLES: usize = 1 << 20;
const SHARED: &str = "global.";
const NONE: &str = "{}";

/// A script went wrong, as this says.
pub(crate) type Fault = String;

/// Its fields are dropped in this order, which the engine needs.
struct Realm {
    tools: Persistent<Object<'static>>,
    shared: Persistent<Object<'static>>,
    context: Context,
}

/// A graph with no scripts never starts an engine.
pub(crate) struct Variables {
    graph: Rc<Graph>,
    seed: u64,
    /// How many elements have been entered.
    entered: u64,
    realms: BTreeMap<usize, Realm>,
    deadline: Rc<Cell<Instant>>,
}

fn eval<'js, T: FromJs<'js>>(ctx: &Ctx<'js>, source: &str) -> rquickjs::Result<T> {
    let mut options = EvalOptions::default();
    options.strict = false;
    watchdog::note(Some(source));
    let outcome = ctx.eval_with_options(source, options);
    watchdog::note(None);
    outcome
}

fn call<'js, T: FromJs<'js>>(
    tools: &Object<'js>,
    name: &str,
    arguments: impl IntoArgs<'js>,
) -> rquickjs::Result<T> {
    let tool: Function = tools.get(name)?;
    watchdog::note(Some("JSON.stringify(variables)"));
    let outcome = tool.call(arguments);
    watchdog::note(None);
    outcome
}

/// An action runs many times, and only `var` may be declared twice or be seen from outside.
fn redeclarable(action: &str) -> Cow<'_, str> {
    let rest = action
        .strip_prefix("let ")
        .or(action.strip_prefix("const "));
    rest.map_or(action.into(), |rest| format!("var {rest}").into())
}

impl Variables {
    /// With no variable set.
    pub fn blank(graph: &Rc<Graph>, seed: u64) -> Self {
        Self {
            graph: graph.clone(),
            seed,
            entered: 0,
            realms: BTreeMap::new(),
            deadline: Rc::new(Cell::new(Instant::now())),
        }
    }

    /// After every model's own actions.
    pub fn new(graph: &Rc<Graph>, seed: u64) -> Result<Self, Fault> {
        let mut variables = Self::blank(graph, seed);
        for (number, model) in graph.models.iter().enumerate() {
            variables.reseed(number, [u64::MAX, number as u64])?;
            variables.run(number, &model.actions, || format!("model {}", model.name))?;
        }
        Ok(variables)
    }

    fn realm(&self) -> rquickjs::Result<Realm> {
        let first = self.realms.values().next();
        let runtime =
            first.map_or_else(Runtime::new, |realm| Ok(realm.context.runtime().clone()))?;
        let deadline = self.deadline.clone();
        runtime.set_interrupt_handler(Some(Box::new(move || Instant::now() > deadline.get())));
        runtime.set_memory_limit(MOST_MEMORY + self.realms.len() * (256 << 10));
        let context = Context::full(&runtime)?;
        let (tools, shared) = context.with(|ctx| {
            let shared = first.map_or_else(
                || Object::new(ctx.clone()),
                |realm| realm.shared.clone().restore(&ctx),
            )?;
            let tools: Object =
                eval::<Function>(&ctx, include_str!("prelude.js"))?.call((shared.clone(),))?;
            rquickjs::Result::Ok((
                Persistent::save(&ctx, tools),
                Persistent::save(&ctx, shared),
            ))
        })?;
        Ok(Realm {
            tools,
            shared,
            context,
        })
    }

    fn within<T>(
        &mut self,
        model: usize,
        work: impl for<'js> FnOnce(&Ctx<'js>, &Object<'js>) -> rquickjs::Result<T>,
    ) -> Result<T, Fault> {
        self.deadline.set(Instant::now() + LONGEST_SCRIPT);
        if !self.realms.contains_key(&model) {
            let realm = self.realm().map_err(|error| error.to_string())?;
            self.realms.insert(model, realm);
        }
        let realm = &self.realms[&model];
        realm.context.with(|ctx| {
            let outcome = realm
                .tools
                .clone()
                .restore(&ctx)
                .and_then(|tools| work(&ctx, &tools));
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
        self.within(model, |_, tools| call(tools, "reseed", (seed,)))
    }

    fn run(
        &mut self,
        model: usize,
        actions: &[String],
        owner: impl Fn() -> String,
    ) -> Result<(), Fault> {
        actions.iter().try_for_each(|action| {
            let ran = self.within(model, |ctx, _| eval::<()>(ctx, &redeclarable(action)));
            ran.map_err(|why| blame("action", action, &owner(), &why))
        })
    }

    /// Whether an element's guard holds.
    pub fn allow(&mut self, id: ElementId) -> Result<bool, Fault> {
        let graph = self.graph.clone();
        let guard = &graph[id].item.guard;
        if guard.is_empty() {
            return Ok(true);
        }
        self.reseed(graph[id].model, [id.0.into(), 0])?;
        let held = self.within(graph[id].model, |ctx, _| eval::<Coerced<bool>>(ctx, guard));
        held.map(|held| held.0)
            .map_err(|why| blame("guard", guard, &graph.label(id), &why))
    }

    pub fn enter(&mut self, id: ElementId) -> Result<(), Fault> {
        let graph = self.graph.clone();
        self.entered += 1;
        self.reseed(graph[id].model, [id.0.into(), 1])?;
        self.run(graph[id].model, &graph[id].item.actions, || graph.label(id))
    }

    /// The scripts that are not JavaScript. None of them is run.
    pub fn syntax_faults(&mut self) -> Vec<Fault> {
        let (graph, mut faults) = (self.graph.clone(), Vec::new());
        let mut compile = |noun, script: &String, owner: &dyn Fn() -> String| {
            let compiled = self.within(0, |_, tools| {
                call::<()>(tools, "compile", (script.as_str(),))
            });
            faults.extend(
                compiled
                    .err()
                    .map(|why| blame(noun, script, &owner(), &why)),
            );
        };
        for model in &graph.models {
            model
                .actions
                .iter()
                .for_each(|action| compile("action", action, &|| format!("model {}", model.name)));
        }
        for id in graph.ids() {
            let item = &graph[id].item;
            Some(&item.guard)
                .into_iter()
                .filter(|guard| !guard.is_empty())
                .for_each(|guard| compile("guard", guard, &|| graph.label(id)));
            item.actions
                .iter()
                .for_each(|action| compile("action", action, &|| graph.label(id)));
        }
        faults
    }

    /// Those of a model or, with none, the shared ones, as a JSON object.
    fn read(&mut self, model: Option<usize>) -> Result<String, Fault> {
        let Some(realm) = model
            .or(self.realms.keys().next().copied())
            .filter(|realm| self.realms.contains_key(realm))
        else {
            return Ok(NONE.to_owned());
        };
        match self.within(realm, |_, tools| {
            call::<String>(tools, "save", (model.is_none(),))
        }) {
            Ok(json) if json.len() > LARGEST_VARIABLES => Err(
                "the walk's variables are over 1 MiB; have the model's actions keep less"
                    .to_owned(),
            ),
            read => read.map_err(|why| format!("the walk's variables cannot be read: {why}")),
        }
    }

    fn write(&mut self, model: Option<usize>, json: &str, is_whole: bool) -> Result<(), Fault> {
        let realm = model.or(self.realms.keys().next().copied()).unwrap_or(0);
        if json == NONE && !(is_whole && self.realms.contains_key(&realm)) {
            return Ok(());
        }
        let written = self.within(realm, |_, tools| {
            call::<()>(tools, "load", (model.is_none(), json, is_whole))
        });
        written.map_err(|why| format!("the walk's variables cannot be set: {why}"))
    }

    /// What a step in this model is told.
    pub fn data(&mut self, model: usize) -> Result<Data, Fault> {
        let parse = |json: String| {
            serde_json::from_str::<Data>(&json)
                .map_err(|error| format!("the walk's variables cannot be read: {error}"))
        };
        let mut data = parse(self.read(Some(model))?)?;
        data.extend(
            parse(self.read(None)?)?
                .into_iter()
                .map(|(name, value)| (format!("{SHARED}{name}"), value)),
        );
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
            .try_for_each(|(model, data)| {
                self.write(model, &serde_json::Value::from(data).to_string(), false)
            })
    }

    /// All that JSON can hold: a line for each model that has any, and for `global`.
    pub fn save(&mut self) -> Result<String, Fault> {
        let mut text = String::new();
        for model in Vec::from_iter(self.realms.keys().copied().map(Some).chain([None])) {
            let json = self.read(model)?;
            if json != NONE {
                text += &format!(
                    "{} {json}\n",
                    model.map_or("global".to_owned(), |model| model.to_string())
                );
            }
        }
        Ok(text)
    }

    pub fn load(&mut self, saved: &str) -> Result<(), Fault> {
        let mut all = BTreeMap::from_iter(
            self.realms
                .keys()
                .map(|&model| (Some(model), NONE))
                .chain([(None, NONE)]),
        );
        all.extend(
            saved
                .lines()
                .filter_map(|line| line.split_once(' '))
                .map(|(model, json)| (model.parse().ok(), json)),
        );
        all.into_iter()
            .try_for_each(|(model, json)| self.write(model, json, true))
    }
}

fn blame(noun: &str, script: &str, owner: &str, why: &str) -> Fault {
    format!(
        "the {noun} `{:.80}` of {owner} is faulty: {why}",
        script.replace('\n', " ")
    )
}
