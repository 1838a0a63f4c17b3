//! Compiles a module, and finds out what it imports.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::LazyLock;

use regex::Regex;
use rquickjs::loader::{ImportAttributes, Loader, Resolver};
use rquickjs::module::ModuleDef;
use rquickjs::{CaughtError, Context, Ctx, Error, Runtime};

use super::builtins::{self, is_builtin};
use crate::quickjs::Bytecode;
use crate::sources::is_library;
use crate::values::{NATIVE_ERROR, new_error};
use crate::{Module, ModuleKind, Sources, intrinsics};

/// This shares the first line with the code, so that the lines keep their numbers.
pub const COMMONJS_PREFIX: &str = "export default (0, function (module, exports) {";

/// Each user would hold a copy of each function's source. So only a small module keeps it, and only if
/// it might ask for it.
const LARGEST_WITH_SOURCE: usize = 32 << 10;

/// The part of an `import` or an `export` that says what is taken, and the specifier after it.
static CLAUSE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?:\{((?:[^{}/]|//[^\n]*\n|/\*(?s:.)*?\*/)*)\}|\*\s*(?:as\s+[^\s"']+\s+)?)\s*from\s*["']([^"'\n]+)["']"#;
    Regex::new(pattern).expect("the pattern is valid")
});

static COMMENT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"//[^\n]*|/\*(?s:.)*?\*/").expect("the pattern is valid"));

pub struct Compiled {
    pub kind: ModuleKind,
    /// JSON has none.
    bytecode: Option<Bytecode>,
    pub imports: Vec<Import>,
    pub uses_import_meta: bool,
    intrinsics: Vec<intrinsics::Group>,
}

/// All that a module imports by one specifier.
pub struct Import {
    pub specifier: String,
    /// The name of one of k6's modules, or else an id.
    pub id: String,
    /// Whether the imported module is an ES module, and so needs no facade.
    pub is_es: bool,
    pub names: BTreeSet<String>,
    /// Whether `*` takes every name.
    pub takes_all: bool,
    /// Where the specifier stands, as a line of a stack.
    pub place: String,
}

pub struct CompileError {
    name: &'static str,
    message: String,
    stack: String,
}

impl CompileError {
    fn new(message: impl ToString, stack: impl ToString) -> Self {
        let (message, stack) = (message.to_string(), stack.to_string());
        Self {
            name: NATIVE_ERROR,
            message,
            stack,
        }
    }

    pub fn throw(&self, ctx: &Ctx) -> Error {
        let error = new_error(ctx, self.name, &self.message).and_then(|error| {
            error.set(
                "stack",
                self.stack.clone() + &error.stack().unwrap_or_default(),
            )?;
            Ok(error.throw())
        });
        error.unwrap_or_else(|error| error)
    }
}

impl Compiled {
    /// This needs up to a megabyte of stack.
    pub fn new(sources: &dyn Sources, id: &str) -> Result<Self, CompileError> {
        let module = sources
            .module(id)
            .map_err(|error| CompileError::new(error, ""))?;
        let (bytecode, specifiers) = match module.kind {
            ModuleKind::Json => (None, Vec::new()),
            _ => compile(id, &module).map(|(bytecode, specifiers)| (Some(bytecode), specifiers))?,
        };
        let imports = specifiers
            .into_iter()
            .map(|one| Import::new(sources, id, &module.code, one));
        let mut imports = imports.collect::<Result<Vec<_>, _>>()?;
        if !imports.is_empty() {
            find_names(&module.code, &mut imports);
        }
        Ok(Self {
            kind: module.kind,
            bytecode,
            imports,
            uses_import_meta: module.code.contains("import.meta"),
            intrinsics: intrinsics::reachable_from(&module.code),
        })
    }

    /// Reads the bytecode into a user's runtime.
    pub fn load<'js>(&self, ctx: &Ctx<'js>) -> rquickjs::Result<rquickjs::Module<'js>> {
        for &group in &self.intrinsics {
            intrinsics::provide(ctx, group)?;
        }
        self.bytecode.as_ref().ok_or(Error::Unknown)?.load(ctx)
    }
}

impl Import {
    fn new(
        sources: &dyn Sources,
        importer: &str,
        code: &str,
        specifier: String,
    ) -> Result<Self, CompileError> {
        let place = place_of(importer, code, &specifier);
        let found = match is_builtin(&specifier) {
            true => builtins::find(&specifier).map(|_| (specifier.clone(), false)),
            false => sources.resolve(&specifier, importer).and_then(|id| {
                let is_es = sources.module(&id)?.kind == ModuleKind::Es;
                Ok((id, is_es))
            }),
        };
        let (id, is_es) = found.map_err(|error| CompileError::new(error, &place))?;
        Ok(Self {
            specifier,
            id,
            is_es,
            names: BTreeSet::new(),
            takes_all: false,
            place,
        })
    }
}

/// QuickJS keeps no place for an import, so this looks for the specifier in quotes, outside of comments if it can.
fn place_of(id: &str, code: &str, specifier: &str) -> String {
    let quoted = code.match_indices(specifier).filter_map(|(start, _)| {
        let before = code[..start].strip_suffix(['"', '\''])?;
        let line = &before[before.rfind('\n').map_or(0, |end| end + 1)..];
        let is_comment = ["//", "/*", "*"]
            .iter()
            .any(|start| line.trim_start().starts_with(start));
        (code[start + specifier.len()..].starts_with(['"', '\'']))
            .then_some((is_comment, before, line))
    });
    let (_, before, line) = quoted.min_by_key(|found| found.0).unwrap_or_default();
    let (line, column) = (before.matches('\n').count() + 1, line.chars().count() + 1);
    format!("    at {id}:{line}:{column}\n")
}

/// A match inside a string or a comment does no harm, because it only adds names to a facade.
fn find_names(code: &str, imports: &mut [Import]) {
    for clause in CLAUSE.captures_iter(code) {
        let Some(import) = imports.iter_mut().find(|one| one.specifier == clause[2]) else {
            continue;
        };
        let Some(list) = clause.get(1) else {
            import.takes_all = true;
            continue;
        };
        let list = COMMENT.replace_all(list.as_str(), " ");
        let names = list
            .split(',')
            .filter_map(|one| one.split_whitespace().next());
        (import.names).extend(names.map(|name| name.trim_matches(['"', '\'']).to_owned()));
    }
}

/// Gives the bytecode and the specifiers. The parser's garbage stays in a runtime of its own.
fn compile(id: &str, module: &Module) -> Result<(Bytecode, Vec<String>), CompileError> {
    let code = match (module.kind, module.code.strip_prefix("#!")) {
        (ModuleKind::CommonJs, Some(rest)) => format!("{COMMONJS_PREFIX}//{rest}\n}})"),
        (ModuleKind::CommonJs, None) => format!("{COMMONJS_PREFIX}{}\n}})", module.code),
        _ => module.code.clone(),
    };
    let keeps_source =
        !is_library(id) && code.len() <= LARGEST_WITH_SOURCE && code.contains("toString()");
    let failed = |error: Error| CompileError::new(error, "");
    let (runtime, specifiers) = (Runtime::new().map_err(failed)?, Specifiers::default());
    runtime.set_loader(specifiers.clone(), specifiers.clone());
    let bytecode = Context::full(&runtime).map_err(failed)?.with(|ctx| {
        let declared = rquickjs::Module::declare(ctx.clone(), id, code);
        let bytecode = declared.and_then(|declared| Bytecode::of(&declared, keeps_source));
        bytecode.map_err(|error| match CaughtError::from_error(&ctx, error) {
            CaughtError::Exception(error) => CompileError {
                name: "SyntaxError",
                message: error.message().unwrap_or_default(),
                stack: error.stack().unwrap_or_default(),
            },
            other => CompileError::new(other, ""),
        })
    })?;
    Ok((bytecode, specifiers.0.take()))
}

/// Notes each specifier, and answers it with an empty module.
#[derive(Clone, Default)]
struct Specifiers(Rc<RefCell<Vec<String>>>);

impl ModuleDef for Specifiers {}

impl Resolver for Specifiers {
    fn resolve<'js>(
        &mut self,
        _: &Ctx<'js>,
        _: &str,
        specifier: &str,
        _: Option<ImportAttributes<'js>>,
    ) -> rquickjs::Result<String> {
        let mut all = self.0.borrow_mut();
        if !all.iter().any(|one| one == specifier) {
            all.push(specifier.to_owned());
        }
        Ok("<empty>".to_owned())
    }
}

impl Loader for Specifiers {
    fn load<'js>(
        &mut self,
        ctx: &Ctx<'js>,
        name: &str,
        _: Option<ImportAttributes<'js>>,
    ) -> rquickjs::Result<rquickjs::Module<'js>> {
        rquickjs::Module::declare_def::<Self, _>(ctx.clone(), name)
    }
}
