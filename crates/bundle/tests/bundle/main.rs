//! Scripts are collected from real folders and servers, and then run from their bundles alone.

#![allow(clippy::unwrap_used)]

mod files;
mod urls;

use std::fs;
use std::sync::Arc;

use serde_json::Value;
use tempfile::TempDir;
use testrig_bundle::{Bundle, Collector};
use testrig_k6::{Exception, Script, Settings, Sources, Vm};
use testrig_load::{Meter, UserId};

/// A folder with these files. `{root}` in one stands for the folder's path.
fn folder(files: &[(&str, &str)]) -> TempDir {
    let root = TempDir::new().unwrap();
    for (name, text) in files {
        let path = root.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text.replace("{root}", root.path().to_str().unwrap())).unwrap();
    }
    root
}

fn collector(root: &TempDir, entry: &str) -> Arc<Collector> {
    let [entry, cache] = [entry, "cache"].map(|name| root.path().join(name));
    Arc::new(Collector::new(&entry, &cache))
}

/// The `options` that the script exports for the user with this number.
fn options(sources: Arc<dyn Sources>, number: u64) -> Result<Value, Exception> {
    let script = Script::new(sources, Settings::default()).unwrap();
    let id = UserId {
        number,
        row: 0,
        source: None,
    };
    let inspect = async {
        let mut vm = Vm::start(&script, id, &Meter::alone("")).await?;
        Ok(vm.inspect().await?.options)
    };
    let mut builder = tokio::runtime::Builder::new_current_thread();
    tokio::task::LocalSet::new().block_on(&builder.enable_all().build().unwrap(), inspect)
}

/// The bundle as a worker has it, after the script has run on the submitter.
fn shipped(root: &TempDir, entry: &str) -> Arc<Bundle> {
    let collector = collector(root, entry);
    options(collector.clone(), 0).unwrap();
    Arc::new(Bundle::from_bytes(collector.bundle().to_bytes()).unwrap())
}
