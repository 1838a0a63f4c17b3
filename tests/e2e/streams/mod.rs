//! Loads of WebSockets, server-sent events and gRPC, against servers of other people's making.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::harness::{Process, until};

pub const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/streams");

/// Running servers, which end when this is dropped.
pub struct Servers {
    /// `WS`, `WSS` and `SSE` are URLs. `GRPC`, `GRPCS` and `GZIP` are addresses without a scheme.
    pub urls: BTreeMap<String, String>,
    _process: Process,
    /// It has `authority.pem`, which signed for 127.0.0.1 and `shop.test`, and `shop.protoset`.
    pub folder: TempDir,
}

impl Servers {
    /// Starts those of `servers.py`.
    pub fn start() -> Self {
        Self::of("python", "servers.py")
    }

    fn of(program: &str, script: &str) -> Self {
        let (folder, mut command) = (tempfile::tempdir().unwrap(), Command::new(program));
        command.args([&Path::new(FIXTURES).join(script), folder.path()]);
        let mut process = Process::start(&mut command);
        let written = || fs::read_to_string(folder.path().join("urls.json")).ok();
        until(|| written().is_some() || !process.is_running(), |&is| is);
        let Some(urls) = written() else {
            panic!("{script} has ended: {}", process.finish().both())
        };
        Self {
            urls: serde_json::from_str(&urls).unwrap(),
            _process: process,
            folder,
        }
    }
}
