//! Modules: k6's own, ES modules, CommonJS and JSON.
//!
//! A module is compiled once for a worker, and each user reads the bytecode. CommonJS is compiled as an
//! ES module that exports one function. QuickJS links an `import` only to an ES module, and needs its
//! names before anything runs. So an import of any other kind gets a facade, which exports the names
//! that the importer asks for. As in k6, one that turns out not to exist is `undefined`.

mod builtins;
mod compile;
mod imports;
mod load;
mod meta;

pub use compile::{COMMONJS_PREFIX, CompileError, Compiled};
pub use imports::Imports;
pub use load::{evaluate_entry, evaluating_module, on_thread_stack, require};
