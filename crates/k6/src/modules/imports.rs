//! Gives QuickJS what an `import` asks for: an ES module, or a facade of any other.

use std::collections::BTreeSet;

use rquickjs::loader::{ImportAttributes, Loader, Resolver};
use rquickjs::module::{Declarations, Exports, ModuleDef};
use rquickjs::{Ctx, Error, Module, Result, Value};

use super::builtins;
use super::compile::Import;
use super::load::{compiled, exports_of, is_reading, read_es};
use crate::ModuleKind;
use crate::supervisor::throw_stop;
use crate::user::user;
use crate::values::throw;

/// The name of a facade is the specifier, this, and the importer's id.
const FACADE_SEPARATOR: char = '\n';

/// Calls `work` with one import of a module.
fn with_import<T>(
    ctx: &Ctx,
    importer: &str,
    specifier: &str,
    work: impl FnOnce(&Import) -> Result<T>,
) -> Result<T> {
    let module = compiled(ctx, importer)?;
    let import = module.imports.iter().find(|one| one.specifier == specifier);
    work(import.ok_or_else(|| Error::new_resolving(importer, specifier))?)
}

/// rquickjs lets a panic in a loader's callback reach C, which would end the process.
fn contained<T>(ctx: &Ctx, work: impl FnOnce() -> Result<T>) -> Result<T> {
    (user(ctx).supervisor.contain_panic(work)).unwrap_or_else(|| Err(throw_stop(ctx)))
}

/// Answers QuickJS while it reads the imports of a module's bytecode.
pub struct Imports;

impl Resolver for Imports {
    fn resolve<'js>(
        &mut self,
        ctx: &Ctx<'js>,
        importer: &str,
        specifier: &str,
        _: Option<ImportAttributes<'js>>,
    ) -> Result<String> {
        if !is_reading(ctx) {
            return Err(throw(
                ctx,
                "import() is not supported, as in k6: use an import statement",
            ));
        }
        with_import(ctx, importer, specifier, |import| match import.is_es {
            true => Ok(import.id.clone()),
            false => Ok(format!("{specifier}{FACADE_SEPARATOR}{importer}")),
        })
    }
}

impl Loader for Imports {
    fn load<'js>(
        &mut self,
        ctx: &Ctx<'js>,
        name: &str,
        _: Option<ImportAttributes<'js>>,
    ) -> Result<Module<'js>> {
        contained(ctx, || match name.contains(FACADE_SEPARATOR) {
            true => Module::declare_def::<Facade, _>(ctx.clone(), name),
            false => read_es(ctx, name),
        })
    }
}

struct Facade;

impl Facade {
    /// The id of the module behind a facade, and the names that the facade exports besides `default`.
    fn target(facade: &Module) -> Result<(String, BTreeSet<String>)> {
        let (ctx, name) = (facade.ctx(), facade.name::<String>()?);
        let (specifier, importer) = name.split_once(FACADE_SEPARATOR).unwrap_or_default();
        with_import(ctx, importer, specifier, |import| {
            let mut names = import.names.clone();
            if import.takes_all
                && let Some(exports) = exports_of(ctx, &import.id)?.as_object()
            {
                names.extend(exports.keys().collect::<Result<Vec<String>>>()?);
            }
            names.remove("default");
            Ok((import.id.clone(), names))
        })
    }
}

impl ModuleDef for Facade {
    fn declare<'js>(declarations: &Declarations<'js>) -> Result<()> {
        for name in Self::target(declarations.module())?.1 {
            declarations.declare(name)?;
        }
        declarations.declare("default").map(drop)
    }

    fn evaluate<'js>(ctx: &Ctx<'js>, facade: &Exports<'js>) -> Result<()> {
        contained(ctx, || {
            let (id, names) = Self::target(facade.module())?;
            let exports = exports_of(ctx, &id)?;
            let get = |name: &str| match exports.as_object() {
                Some(exports) => exports.get::<_, Value>(name),
                None => Ok(Value::new_undefined(ctx.clone())),
            };
            for name in &names {
                facade.export(&**name, get(name)?)?;
            }
            let is_json =
                builtins::get(&id).is_none() && compiled(ctx, &id)?.kind == ModuleKind::Json;
            let default =
                Some(get("default")?).filter(|default| !default.is_undefined() && !is_json);
            facade
                .export("default", default.unwrap_or(exports))
                .map(drop)
        })
    }
}
