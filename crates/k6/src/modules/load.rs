//! Loads modules into one user's runtime.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use rquickjs::function::{Opt, This};
use rquickjs::{Ctx, Error, Function, Module, Object, Promise, Result, Value};

use super::builtins::{self, is_builtin};
use super::compile::{Compiled, Import};
use super::meta::set_resolve;
use crate::ModuleKind;
use crate::event_loop::forget_rejections;
use crate::quickjs::js_lifetime;
use crate::supervisor::throw_stop;
use crate::user::{held, user};
use crate::values::{caught, given_text, throw};

/// How many calls deep init code is searched for the modules that are running.
const DEEPEST_CALL: isize = 256;

#[derive(Default)]
struct Loaded<'js> {
    es: RefCell<HashMap<String, Module<'js>>>,
    /// The object `module` of each module of another kind.
    others: RefCell<HashMap<String, Object<'js>>>,
    /// The modules whose `require` has not returned, from the outermost.
    requiring: RefCell<Vec<String>>,
    /// Whether bytecode is being read. At other times, only `import()` asks for a module.
    is_reading: Cell<bool>,
}

js_lifetime!(Loaded<'js>);

/// Gives the script's exports. An ES module also has a promise, which top-level `await` leaves pending.
pub fn evaluate_entry<'js>(ctx: &Ctx<'js>, id: &str) -> Result<(Value<'js>, Option<Promise<'js>>)> {
    match compiled(ctx, id)?.kind {
        ModuleKind::Es => {
            evaluate_es(ctx, id).map(|(exports, promise)| (exports.into_value(), promise))
        }
        _ => Ok((exports_of(ctx, id)?, None)),
    }
}

pub fn require<'js>(ctx: Ctx<'js>, specifier: Opt<Value<'js>>) -> Result<Value<'js>> {
    let (user, specifier) = (user(&ctx), given_text(specifier)?);
    user.require_init(
        &ctx,
        "the \"require\" function is only available in the init stage (i.e. the global scope)",
    )?;
    if specifier.is_empty() {
        return Err(throw(
            &ctx,
            "require() can't be used with an empty specifier",
        ));
    }
    if is_builtin(&specifier) {
        builtins::find(&specifier).map_err(|error| throw(&ctx, error))?;
        return exports_of(&ctx, &specifier);
    }
    let sources = &user.script.sources;
    let caller = running_modules(&ctx)
        .next()
        .unwrap_or_else(|| sources.entry());
    let id = on_thread_stack(&ctx, || sources.resolve(&specifier, &caller))?;
    let id = id.map_err(|error| throw(&ctx, error))?;
    if compiled(&ctx, &id)?.kind != ModuleKind::Es {
        return exports_of(&ctx, &id);
    }
    let (exports, promise) = while_requiring(&ctx, &id, || evaluate_es(&ctx, &id))?;
    match promise.map(|promise| promise.result::<Value>()) {
        None | Some(Some(Ok(_))) => Ok(exports.into_value()),
        Some(Some(Err(error))) => Err(rethrow(&ctx, error)),
        Some(None) => Err(throw(
            &ctx,
            format!("`{specifier}` awaits at its top level, so it needs `import`, not require()"),
        )),
    }
}

/// The module whose top level is running. k6 opens files from there, wherever the call of `open` stands.
pub fn evaluating_module(ctx: &Ctx) -> String {
    let required = held::<Loaded>(ctx).requiring.borrow().last().cloned();
    let id = required.or_else(|| running_modules(ctx).last());
    id.unwrap_or_else(|| user(ctx).script.sources.entry())
}

/// The module of each call on the stack, from the innermost.
fn running_modules(ctx: &Ctx) -> impl Iterator<Item = String> {
    let names = (0..DEEPEST_CALL).filter_map(|level| ctx.script_or_module_name(level));
    (names.filter_map(|name| name.to_string().ok())).filter(|name| !name.starts_with('<'))
}

fn while_requiring<T>(ctx: &Ctx, id: &str, work: impl FnOnce() -> T) -> T {
    let loaded = held::<Loaded>(ctx);
    loaded.requiring.borrow_mut().push(id.to_owned());
    let result = work();
    loaded.requiring.borrow_mut().pop();
    result
}

/// Throws what a module's promise was rejected with, which the script may now catch.
fn rethrow(ctx: &Ctx, error: Error) -> Error {
    let reason = caught(ctx, error);
    forget_rejections(ctx, &reason);
    ctx.throw(reason)
}

/// Does work that needs much stack, which would stay in memory if it were the user's.
pub fn on_thread_stack<T>(ctx: &Ctx, work: impl FnOnce() -> T) -> Result<T> {
    (user(ctx).supervisor.wait(async { work() })).ok_or_else(|| throw_stop(ctx))
}

pub fn compiled(ctx: &Ctx, id: &str) -> Result<Arc<Compiled>> {
    on_thread_stack(ctx, || user(ctx).script.compile(id))?.map_err(|error| error.throw(ctx))
}

/// The exports of one of k6's modules, of CommonJS or of JSON.
pub fn exports_of<'js>(ctx: &Ctx<'js>, id: &str) -> Result<Value<'js>> {
    let loaded = held::<Loaded>(ctx);
    let known = loaded.others.borrow().get(id).cloned();
    if let Some(module) = known {
        return module.get("exports");
    }
    let module = Object::new(ctx.clone())?;
    // A module that requires this one in turn sees what it has exported so far.
    loaded
        .others
        .borrow_mut()
        .insert(id.to_owned(), module.clone());
    while_requiring(ctx, id, || fill(ctx, id, &module))
        .inspect_err(|_| _ = loaded.others.borrow_mut().remove(id))?;
    module.get("exports")
}

fn fill<'js>(ctx: &Ctx<'js>, id: &str, module: &Object<'js>) -> Result<()> {
    if let Some(builtin) = builtins::get(id) {
        return module.set("exports", builtin(ctx)?);
    }
    let compiled = compiled(ctx, id)?;
    if compiled.kind == ModuleKind::Json {
        let json = user(ctx)
            .script
            .sources
            .module(id)
            .map_err(|error| throw(ctx, error))?;
        let parsed = ctx.json_parse(&*json.code).map_err(|error| {
            let reason = caught(ctx, error)
                .into_exception()
                .and_then(|error| error.message());
            throw(
                ctx,
                format!("{id} is not valid JSON: {}", reason.unwrap_or_default()),
            )
        });
        return module.set("exports", parsed?);
    }
    let (wrapper, _) = compiled.load(ctx)?.eval()?;
    let exports = Object::new(ctx.clone())?;
    module.set("exports", exports.clone())?;
    let body: Function = wrapper.get("default")?;
    body.call((This(exports.clone()), module.clone(), exports))
}

/// Gives the namespace of an ES module, and the promise of its evaluation unless that is under way.
fn evaluate_es<'js>(ctx: &Ctx<'js>, id: &str) -> Result<(Object<'js>, Option<Promise<'js>>)> {
    let (graph, loaded) = (graph_of(ctx, id)?, held::<Loaded>(ctx));
    let imports = || graph.values().flat_map(|module| &module.imports);
    let known = || loaded.es.borrow().get(id).cloned();
    // QuickJS cannot link a module to one that is running.
    let is_in_graph = |id: &String| graph.contains_key(id) || imports().any(|one| one.id == *id);
    if let Some(running) = running_modules(ctx).find(is_in_graph) {
        return match known() {
            Some(module) => Ok((module.namespace()?, None)),
            None => Err(throw(
                ctx,
                format!("{id} imports {running}, which is requiring it; use `import` in both"),
            )),
        };
    }
    // Only running CommonJS tells which names `*` stands for.
    for import in imports().filter(|one| one.takes_all && !one.is_es) {
        exports_of(ctx, &import.id)?;
    }
    let module = match known() {
        Some(module) => module,
        None => {
            // After a failure, QuickJS may have freed a module that others point to.
            if loaded.is_reading.replace(true) {
                return Err(throw(
                    ctx,
                    "no module can be loaded after one that could not be read",
                ));
            }
            let module = read_es(ctx, id)?;
            loaded.is_reading.set(false);
            module
        }
    };
    let (module, promise) = module
        .eval()
        .map_err(|error| place_link_error(ctx, error, imports()))?;
    Ok((module.namespace()?, Some(promise)))
}

/// Compiles an ES module and all ES modules that it leads to. So no fault of a script stops the reading halfway.
fn graph_of(ctx: &Ctx, root: &str) -> Result<BTreeMap<String, Arc<Compiled>>> {
    let (mut graph, mut left) = (BTreeMap::new(), vec![root.to_owned()]);
    while let Some(id) = left.pop() {
        let module = compiled(ctx, &id)?;
        let imports = module.imports.iter().filter(|one| one.is_es);
        let ids = Vec::from_iter(imports.map(|one| one.id.clone()));
        if graph.insert(id, module).is_none() {
            left.extend(ids.into_iter().rev());
        }
    }
    Ok(graph)
}

/// QuickJS names an export that is missing, but not the import that wants it.
fn place_link_error<'a>(
    ctx: &Ctx,
    error: Error,
    mut imports: impl Iterator<Item = &'a Import>,
) -> Error {
    let thrown = caught(ctx, error);
    if let Some(error) = thrown.as_exception()
        && let Some(message) = error.message()
        && let [_, name, _, module, ..] = Vec::from_iter(message.split('\''))[..]
        && let Some(import) = imports.find(|one| {
            one.id.starts_with(module) && (name == "default" || one.names.contains(name))
        })
    {
        _ = error.set(
            "message",
            format!("`{}` has no export `{name}`", import.specifier),
        );
        _ = error.set("stack", &*import.place);
    }
    ctx.throw(thrown)
}

pub fn read_es<'js>(ctx: &Ctx<'js>, id: &str) -> Result<Module<'js>> {
    let compiled = compiled(ctx, id)?;
    let module = compiled.load(ctx)?;
    if compiled.uses_import_meta {
        set_resolve(&module.meta()?, id.to_owned())?;
    }
    held::<Loaded>(ctx)
        .es
        .borrow_mut()
        .insert(id.to_owned(), module.clone());
    Ok(module)
}

pub fn is_reading(ctx: &Ctx) -> bool {
    held::<Loaded>(ctx).is_reading.get()
}
