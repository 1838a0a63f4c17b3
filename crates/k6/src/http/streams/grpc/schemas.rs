//! The schemas that a script has loaded. The users of a worker share each.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use testrig_protobuf::Schema;

use crate::Sources;
use crate::script::lock;

const MOST_SCHEMAS: usize = 256;

/// By what each was made from.
#[derive(Default)]
pub(in crate::http) struct Schemas(Mutex<HashMap<String, Schema>>);

impl Schemas {
    pub(super) fn get(&self, key: &str) -> Option<Schema> {
        lock(&self.0).get(key).cloned()
    }

    /// Gives the schema that came first.
    pub(super) fn keep(&self, key: String, schema: Schema) -> Schema {
        let mut all = lock(&self.0);
        match all.len() < MOST_SCHEMAS {
            true => all.entry(key).or_insert(schema).clone(),
            false => schema,
        }
    }
}

/// Compiles `.proto` files. Without import paths, they are found beside the `importer`.
pub(super) fn compile(
    sources: Arc<dyn Sources>,
    importer: String,
    mut folders: Vec<String>,
    files: &[String],
) -> Result<Schema, String> {
    if folders.is_empty() {
        folders.push(String::new());
    }
    // The compiler takes only names that an `import` could have.
    let plain = |file: &String| {
        file.trim_start_matches("./")
            .trim_start_matches('/')
            .replace("..", "__")
            .replace(':', "_")
    };
    let names = Vec::from_iter(files.iter().map(plain));
    let written = HashMap::<_, _>::from_iter(names.iter().cloned().zip(files.iter().cloned()));
    let read = move |name: &str| {
        let name = written.get(name).map_or(name, String::as_str);
        let content = folders.iter().find_map(|folder| {
            let slash = if folder.is_empty() || folder.ends_with('/') {
                ""
            } else {
                "/"
            };
            sources
                .open(&format!("{folder}{slash}{name}"), &importer)
                .ok()
        });
        content.map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
    };
    if let Some((_, missing)) = names
        .iter()
        .zip(files)
        .find(|(name, _)| read(name).is_none())
    {
        return Err(format!(
            "{missing} cannot be read; name its folder among the import paths, the first argument"
        ));
    }
    Schema::compile(&names, read)
}
