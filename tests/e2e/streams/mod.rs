//! Loads of WebSockets, server-sent events and gRPC, against servers of other people's making.

mod events;
mod grpc;
mod rig;
mod sockets;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::harness::{Lab, Process, until};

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

    pub fn of(program: &str, script: &str) -> Self {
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

    /// Replaces `$WS` and the other keys, `$FOLDER` and `$PROTO`.
    pub fn fill(&self, text: &str) -> String {
        let text = text.replace("$FOLDER", &self.folder.path().to_string_lossy());
        let text = text.replace("$PROTO", &format!("{FIXTURES}/proto"));
        // `WSS` must come before `WS`.
        let urls = self.urls.iter().rev();
        urls.fold(text, |text, (key, url)| {
            text.replace(&format!("${key}"), url)
        })
    }

    /// Runs a load of one user, and returns the `load` of its result.
    #[track_caller]
    fn load(&self, arguments: &str, code: i32) -> Value {
        let lab = Lab::without_hub();
        lab.run(&self.fill(&format!("load -u 1 --out out {arguments}")))
            .exits(code);
        lab.result()["load"].take()
    }

    #[track_caller]
    fn fails(&self, arguments: &str, cause: &str) {
        assert_eq!(
            self.load(arguments, 1)["errors"][0]["cause"],
            cause,
            "{arguments}"
        );
    }

    /// A lab with a plan in which one user takes these steps once.
    fn lab(&self, target: &str, top: &str, steps: &str) -> Lab {
        let lab = Lab::without_hub();
        lab.steps(&self.fill(target), &self.fill(top), &self.fill(steps));
        lab
    }
}

/// The counts of some series of streams. A name may end in a close code, as in `closes 1000`.
fn counts<const N: usize>(load: &Value, names: [&str; N]) -> [f64; N] {
    names.map(|name| {
        let (name, code) = name
            .split_once(' ')
            .map_or((name, None), |(name, code)| (name, Some(code)));
        let all = load["streams"].as_array().into_iter().flatten();
        let own = all.filter(|one| one["name"] == name && one["tags"]["code"].as_str() == code);
        own.map(|one| one["count"].as_f64().unwrap()).sum()
    })
}
