//! Laying the keys of a file, or of `--set`, over a draft.

use std::path::{Path, PathBuf};

use testrig_plan::Invalid;

use super::{Draft, OpenWork, replace};
use crate::PlanError;
use crate::certificates::read_certificates;
use crate::keys::Spanned;
use crate::layer::Layer;
use crate::source::Source;
use crate::step::variables;

impl Draft {
    /// Lays a run configuration over the plan.
    pub fn configure(&mut self, path: &Path) -> Result<(), PlanError> {
        let source = Source::read(path)?;
        let mut layer = source.parse()?;
        self.sources.layers.push(path.to_owned());
        if let Some(kind) = layer.kinds().first() {
            let invalid = Invalid::new(
                format!("a run configuration must fit any plan, so it has no [{kind}]"),
                format!("move these keys to the plan, or use --set {kind}.KEY=VALUE"),
            );
            return Err(source.fault(source.line_with(&format!("[{kind}")), invalid));
        }
        // A run configuration fits any plan, so it may have variables that this one has no use for.
        if matches!(self.work, OpenWork::Tests(_)) {
            layer.variables.clear();
        }
        self.lay(&source, layer)
    }

    /// Sets one key, given as `KEY=VALUE`. Text needs no quotes.
    pub fn set(&mut self, assignment: &str) -> Result<(), PlanError> {
        let (key, value) = assignment.split_once('=').ok_or_else(|| {
            let problem = format!("--set {assignment} gives no value");
            Invalid::new(problem, "write it like --set load.users=50")
        })?;
        let source = |value: &str| Source::typed("--set", format!("{} = {value}", key.trim()));
        let (plain, quoted) = (source(value), source(&toml::Value::from(value).to_string()));
        match (plain.parse(), quoted.parse()) {
            (Ok(layer), _) => self.lay(&plain, layer),
            (_, Ok(layer)) => self.lay(&quoted, layer),
            _ if let Some(table) = crate::wording::table_of(key.trim()) => {
                let problem = format!("--set {} names no table", key.trim());
                let advice = format!("write --set {table}.{}", assignment.trim());
                Err(Invalid::new(problem, advice).into())
            }
            (Err(error), _) if plain.text.parse::<toml::Table>().is_ok() => Err(error),
            (_, Err(error)) => Err(error),
        }
    }

    pub(super) fn lay(&mut self, source: &Source, layer: Layer) -> Result<(), PlanError> {
        self.name = layer.name.or(self.name.take());
        self.target = layer.target.or(self.target.take());
        self.secondary = layer.secondary.or(self.secondary.take());
        self.hub = layer.hub.map(Spanned::into_inner).or(self.hub.take());
        self.labels.overlay(&layer.labels);
        self.agents.select.overlay(&layer.agents.select);
        replace(&mut self.agents.min, layer.agents.min);
        self.agents.max = layer.agents.max.or(self.agents.max);
        replace(&mut self.agents.wait, layer.agents.wait);
        replace(&mut self.agents.matrix, layer.agents.matrix);
        replace(&mut self.agents.processes, layer.agents.processes);
        self.agents.monitor = layer.agents.monitor.or(self.agents.monitor.take());
        replace(&mut self.timeouts.test, layer.timeouts.test);
        replace(&mut self.timeouts.setup, layer.timeouts.setup);
        self.timeouts.run = layer.timeouts.run.or(self.timeouts.run);
        replace(&mut self.timeouts.request, layer.timeouts.request);
        replace(&mut self.timeouts.drain, layer.timeouts.drain);
        replace(&mut self.tls.insecure, layer.tls.insecure);
        if let Some(path) = layer.tls.cacert {
            let read = read_certificates(&source.folder.join(path.get_ref()));
            self.tls.certificates = Some(read.map_err(|why| source.fault(path.span(), why))?);
        }
        let within = |path: &Spanned<PathBuf>| source.folder.join(path.get_ref());
        match (&layer.tls.cert, &layer.tls.key) {
            (Some(chain), key) => self
                .identify(&within(chain), key.as_ref().map(within).as_deref())
                .map_err(|why| source.fault(chain.span(), why))?,
            (None, Some(key)) => {
                let advice = "name it as `cert`, beside it";
                return Err(source.refusal(key.span(), "this key has no certificate", advice));
            }
            (None, None) => {}
        }
        self.http.lay(source, layer.http)?;
        if let (OpenWork::Tests(_), Some(name)) = (&self.work, layer.variables.keys().next()) {
            let advice = "move this under [deploy.env], which gives the tests a variable of their environment";
            return Err(source.refusal(name.span(), "a suite has no use for [variables]", advice));
        }
        for (name, value) in variables(source, layer.variables)? {
            match self.variables.iter_mut().find(|(known, _)| *known == name) {
                Some(known) => known.1 = value,
                None => self.variables.push((name, value)),
            }
        }
        if let Some(keys) = layer.deploy {
            keys.lay(source, &mut self.deploy, &mut self.sources)?;
        }
        let tables = (layer.load, layer.tests, layer.replay, layer.model);
        match (&mut self.work, tables) {
            (_, (None, None, None, None)) => {}
            (OpenWork::Load(load), (Some(keys), ..)) => load.lay(source, keys, &mut self.files)?,
            (OpenWork::Tests(tests), (_, Some(keys), ..)) => tests.lay(keys.within(&source.folder)),
            (OpenWork::Replay(replay), (.., Some(keys), _)) => {
                let lower = std::mem::take(&mut replay.keys);
                replay.keys = keys.within(&source.folder).over(lower);
            }
            (OpenWork::Model(model), (.., Some(keys))) => {
                model.lay(source, keys, &mut self.files)?
            }
            _ => {
                let invalid = Invalid::new("this key is for another kind of run", "leave it out");
                return Err(source.fault(0..source.text.len(), invalid));
            }
        }
        Ok(())
    }
}
