//! Runs scripts for the tests of this crate.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use bytes::Bytes;
use regex::Regex;
use testrig_load::{Measurements, Meter, Trace, UserId};
use testrig_metrics::Metrics;
use url::Url;

use crate::{
    Exception, IterationFacts, Location, Module, ModuleKind, ScenarioFacts, Script, Settings,
    Sources, Vm,
};

/// Files by their paths or URLs. The script is `/main.js`, and other paths are also looked for in `tests/scripts`.
#[derive(Default)]
pub struct Files(BTreeMap<String, String>);

fn scripts_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/scripts")
}

impl Files {
    pub fn new(script: &str) -> Self {
        Self::default().with("/main.js", script)
    }

    pub fn with(mut self, id: &str, content: &str) -> Self {
        self.0.insert(id.to_owned(), content.to_owned());
        self
    }

    fn read(&self, id: &str) -> Result<Vec<u8>, String> {
        let given = self.0.get(id).map(|content| content.clone().into_bytes());
        (given.or_else(|| std::fs::read(scripts_folder().join(&id[1..])).ok()))
            .ok_or_else(|| format!("there is no file {id}"))
    }
}

impl Sources for Files {
    fn entry(&self) -> String {
        "/main.js".to_owned()
    }

    fn resolve(&self, specifier: &str, importer: &str) -> Result<String, String> {
        let url = Url::parse("file:///").and_then(|root| root.join(importer)?.join(specifier));
        Ok(url
            .unwrap()
            .as_str()
            .trim_start_matches("file://")
            .to_owned())
    }

    fn module(&self, id: &str) -> Result<Arc<Module>, String> {
        thread_local! {
            static ES: Regex = Regex::new(r"(?m)(^|[;}]) *(import|export)[ {*]").unwrap();
        }
        let code = String::from_utf8(self.read(id)?).unwrap();
        let kind = match ES.with(|es| es.is_match(&code)) {
            _ if id.ends_with(".json") => ModuleKind::Json,
            true => ModuleKind::Es,
            false => ModuleKind::CommonJs,
        };
        Ok(Arc::new(Module { code, kind }))
    }

    fn open(&self, path: &str, importer: &str) -> Result<Bytes, String> {
        self.read(&self.resolve(path, importer)?).map(Bytes::from)
    }

    fn locate(&self, id: &str, line: u32, column: u32) -> Option<Location> {
        let code = String::from_utf8(self.read(id).ok()?).ok()?;
        let text = code.lines().nth(line.checked_sub(1)? as usize)?.to_owned();
        let file = id.trim_start_matches('/').to_owned();
        Some(Location {
            file,
            line,
            column,
            text,
        })
    }
}

/// What a script has done.
pub struct Run {
    /// The lines of its console.
    pub lines: Vec<String>,
    pub exceptions: Vec<Exception>,
    /// The totals of its series.
    pub series: Metrics,
    pub measurements: Measurements,
}

/// Runs a future on a runtime like that of a worker's thread.
pub fn block<F: Future>(future: F) -> F::Output {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build();
    tokio::task::LocalSet::new().block_on(&runtime.unwrap(), future)
}

pub fn user_id(number: u64) -> UserId {
    UserId {
        number,
        row: 0,
        source: None,
    }
}

pub fn default_scenario() -> Arc<ScenarioFacts> {
    Arc::new(ScenarioFacts {
        name: "default".to_owned(),
        executor: "per-vu-iterations".to_owned(),
        exec: "default".to_owned(),
        ..ScenarioFacts::default()
    })
}

/// A meter that keeps every line of the console.
pub fn listening_meter() -> (Meter, Rc<RefCell<Vec<String>>>) {
    let lines = Rc::new(RefCell::new(Vec::new()));
    let printed = lines.clone();
    let tracer = move |event| {
        if let Trace::Line(_, line) = event {
            printed.borrow_mut().push(line);
        }
    };
    (Meter::traced("default", Rc::new(tracer)), lines)
}

/// Runs a script with one user and the default settings.
pub fn run(script: &str) -> Run {
    block(run_with(Files::new(script), Settings::default()))
}

/// Runs `setup`, as many iterations of one user as the option `iterations` asks for, and `teardown`.
/// Only the user that iterates prints in its init code.
pub async fn run_with(files: Files, settings: Settings) -> Run {
    let script = Script::new(Arc::new(files), settings).unwrap();
    let ((meter, lines), mut exceptions) = (listening_meter(), Vec::new());
    let ended = async {
        let mut first = Vm::start(&script, user_id(0), &Meter::alone("")).await?;
        let options = first.inspect().await?.options;
        let mut vm = Vm::start(&script, user_id(1), &meter).await?;
        let data = (first.setup(&meter).await?).map(|data| script.receive_setup(&data));
        for number in 0..options["iterations"].as_u64().unwrap_or(1) {
            let facts = IterationFacts {
                in_test: number,
                in_instance: number,
                active_users: 1,
                ..IterationFacts::default()
            };
            exceptions.extend(
                vm.iterate(&default_scenario(), facts, data.as_ref(), &meter)
                    .await
                    .err(),
            );
        }
        first.teardown(data.as_deref(), &meter).await
    };
    let ended = ended.await;
    exceptions.extend(ended.err());
    let (measurements, mut series) = (meter.take(), Metrics::default());
    (measurements.seconds.values()).for_each(|second| series.merge(&second.series));
    Run {
        lines: lines.take(),
        exceptions,
        series,
        measurements,
    }
}

/// Runs `tests/scripts/NAME.js`, whose console must be what k6 has printed in `NAME.out`.
#[track_caller]
pub fn assert_prints_as_k6(name: &str) {
    assert_prints_as_k6_with(name, Settings::default());
}

#[track_caller]
pub fn assert_prints_as_k6_with(name: &str, settings: Settings) {
    let read = |extension| {
        std::fs::read_to_string(scripts_folder().join(format!("{name}.{extension}"))).unwrap()
    };
    let ran = block(run_with(Files::new(&read("js")), settings));
    assert_eq!(ran.exceptions, []);
    let (ours, theirs) = (ran.lines.join("\n"), read("out"));
    let pairs = ours.lines().zip(theirs.lines());
    let different = Vec::from_iter(pairs.filter(|pair| pair.0 != pair.1));
    assert!(different.is_empty(), "ours and k6's: {different:#?}");
    assert_eq!(ours.lines().count(), theirs.lines().count(), "{ours}");
}
