//! What the users of one worker share.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use indexmap::IndexMap;
use testrig_metrics::ValueKind;
use testrig_secrets::Mask;

use crate::api::SharedArrays;
use crate::http::Network;
use crate::memory::TotalMemory;
use crate::modules::{CompileError, Compiled};
use crate::recorder::{BUILTIN_METRICS, Metric};
use crate::{Settings, Sources};

const MOST_METRICS: usize = 10_000;

/// A metric: one of k6's own, or one that the script has made.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Declared {
    pub name: String,
    pub kind: ValueKind,
    /// Whether its values are milliseconds.
    pub is_time: bool,
}

/// The counts behind `k6/execution`.
#[derive(Default)]
pub(crate) struct Counts {
    pub users: AtomicU64,
    pub completed: AtomicU64,
    pub interrupted: AtomicU64,
}

pub struct Script {
    pub(crate) sources: Arc<dyn Sources>,
    pub(crate) settings: Settings,
    /// Masks the names of checks, groups and steps.
    pub(crate) name_mask: Mask,
    /// Masks only values that are known to be secret. What else a script prints is meant to be read.
    pub(crate) console_mask: Mask,
    /// The credentials that `setup` has met and returned.
    pub(crate) setup_credentials: OnceLock<Vec<String>>,
    pub(crate) memory: Arc<TotalMemory>,
    pub(crate) arrays: SharedArrays,
    pub(crate) network: Network,
    pub(crate) counts: Counts,
    /// Whether a module for WebSockets, events or gRPC has been loaded.
    pub(crate) has_streams: AtomicBool,
    compiled: Mutex<HashMap<String, Arc<Compiled>>>,
    /// A `Metric` is a position in this map.
    metrics: Mutex<IndexMap<String, Declared>>,
}

impl Script {
    /// Nothing is read or compiled before the first user starts.
    pub fn new(sources: Arc<dyn Sources>, settings: Settings) -> Result<Arc<Self>, String> {
        let metrics = BUILTIN_METRICS.iter().map(|&(name, kind, is_time)| {
            let name = name.to_owned();
            (
                name.clone(),
                Declared {
                    name,
                    kind,
                    is_time,
                },
            )
        });
        Ok(Arc::new(Self {
            sources,
            name_mask: settings.mask.for_names(),
            console_mask: settings.mask.for_ids(),
            setup_credentials: OnceLock::new(),
            memory: TotalMemory::new(settings.limits.total_memory),
            arrays: SharedArrays::default(),
            network: Network::new(settings.http.clone()),
            counts: Counts::default(),
            has_streams: false.into(),
            compiled: Mutex::default(),
            metrics: Mutex::new(metrics.collect()),
            settings,
        }))
    }

    /// Takes what `Vm::setup` gave on any worker: a line of JSON, which it returns, and one for each credential in that.
    pub fn receive_setup(&self, returned: &str) -> Arc<str> {
        let mut lines = returned.split('\n');
        let json = lines.next().unwrap_or_default();
        (self.setup_credentials).get_or_init(|| lines.map(str::to_owned).collect());
        json.into()
    }

    /// Compiles a module, unless that has been done.
    pub(crate) fn compile(&self, id: &str) -> Result<Arc<Compiled>, CompileError> {
        let mut all = lock(&self.compiled);
        if let Some(compiled) = all.get(id) {
            return Ok(compiled.clone());
        }
        let compiled = Arc::new(Compiled::new(&*self.sources, id)?);
        all.insert(id.to_owned(), compiled.clone());
        Ok(compiled)
    }

    pub(crate) fn declare(&self, new: Declared) -> Result<Metric, String> {
        let mut metrics = lock(&self.metrics);
        let Some((index, name, old)) = metrics.get_full(&new.name) else {
            if metrics.len() >= MOST_METRICS {
                return Err(format!("a script can have at most {MOST_METRICS} metrics"));
            }
            return Ok(Metric(metrics.insert_full(new.name.clone(), new).0));
        };
        let (what, [old, new]) = if old.kind != new.kind {
            ("type", [old.kind, new.kind].map(type_name))
        } else if old.is_time != new.is_time {
            let word = |is_time| if is_time { "time" } else { "default" };
            ("a value type", [old.is_time, new.is_time].map(word))
        } else {
            return Ok(Metric(index));
        };
        Err(format!(
            "metric '{name}' already exists but with {what} {old}, instead of {new}"
        ))
    }

    pub(crate) fn metric(&self, metric: Metric) -> Declared {
        lock(&self.metrics)[metric.0].clone()
    }

    pub(crate) fn metrics(&self) -> Vec<Declared> {
        lock(&self.metrics).values().cloned().collect()
    }
}

fn type_name(kind: ValueKind) -> &'static str {
    match kind {
        ValueKind::Counter => "counter",
        ValueKind::Gauge => "gauge",
        ValueKind::Rate => "rate",
        ValueKind::Trend | ValueKind::Distribution => "trend",
    }
}

/// Each of these maps is whole between two statements, so a panic leaves it usable.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
