//! Where a script's modules and files come from.

use std::sync::Arc;

use bytes::Bytes;

/// A script with all that it imports and opens. A module's id is its URL, or else its path.
pub trait Sources: Send + Sync {
    /// The id of the script itself.
    fn entry(&self) -> String;

    /// The id of the module that `importer` means. This is never asked about k6's own modules.
    fn resolve(&self, specifier: &str, importer: &str) -> Result<String, String>;

    fn module(&self, id: &str) -> Result<Arc<Module>, String>;

    /// The content of a file. `path` may be a `file:` URL, where `file://./` is the script's folder.
    fn open(&self, path: &str, importer: &str) -> Result<Bytes, String>;

    /// Finds a place of a module's code in the source that the user wrote. Both numbers count from 1.
    fn locate(&self, id: &str, line: u32, column: u32) -> Option<Location>;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Module {
    /// Plain JavaScript, or JSON.
    pub code: String,
    pub kind: ModuleKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ModuleKind {
    Es,
    CommonJs,
    Json,
}

/// A place in the user's source. The line and the column count from 1.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    pub file: String,
    pub line: u32,
    pub column: u32,
    /// The text of the line.
    pub text: String,
}

/// Whether a module is somebody else's code.
pub(crate) fn is_library(id: &str) -> bool {
    id.starts_with("https://") || id.starts_with("http://") || id.contains("node_modules/")
}
