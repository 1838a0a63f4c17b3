//! Lays the sources of a plan over each other, and checks the whole.

use std::collections::BTreeSet;
use std::num::{NonZeroU32, NonZeroU64};
use std::path::{Path, PathBuf};

use toml::Spanned;

use crate::attachment::Attachments;
use crate::http::OpenHttp;
use crate::layer::Layer;
use crate::model::OpenModel;
use crate::open_load::OpenLoad;
use crate::replay::OpenReplay;
use crate::scenario::Setting;
use crate::source::{Source, read_certificates, read_identity};
use crate::step::{OpenStep, variables};
use crate::{
    Agents, Attribute, Attributes, Deploy, Invalid, Link, Method, ModelFacts, ModelFlags, Origin,
    Period, Plan, PlanError, Rate, ReplayKeys, Request, Scalar, ScriptFacts, Sources, Supplied,
    Target, TestFlags, Think, Threshold, Timeouts, Tls, Users, Version, Words, Work,
};

const MOST_PROCESSES: usize = 16;
const LONGEST_NAME: usize = 100;

/// What the command line sets. It is the top layer.
#[derive(Debug, Default)]
pub struct Flags {
    pub name: Option<String>,
    pub target: Option<Target>,
    pub select: Vec<Attribute>,
    pub labels: Vec<Attribute>,
    pub insecure: bool,
    pub cacert: Option<PathBuf>,
    /// A client's certificate, and its key if that is in another file.
    pub identity: Option<(PathBuf, Option<PathBuf>)>,
    pub version: Option<Version>,
    pub new_connections: bool,
    pub timeout: Option<Period>,
    pub users: Option<Users>,
    pub rate: Option<Rate>,
    pub poisson: bool,
    pub max_users: Option<Users>,
    pub warmup: Option<Period>,
    pub find_capacity: bool,
    pub seed: Option<u64>,
    pub duration: Option<Period>,
    pub iterations: Option<NonZeroU64>,
    pub think: Option<Think>,
    /// Added to those of the layers below.
    pub thresholds: Vec<Threshold>,
    pub tests: TestFlags,
    pub replay: ReplayKeys,
    pub secondary: Option<Target>,
    pub supplied: Vec<Supplied>,
    pub model: ModelFlags,
}

impl Flags {
    fn shapes_a_load(&self) -> bool {
        let levels = self.users.is_some() || self.rate.is_some() || self.max_users.is_some();
        let times = self.duration.is_some() || self.warmup.is_some() || self.seed.is_some();
        levels || times || self.poisson || self.find_capacity || !self.thresholds.is_empty()
    }
}

/// A plan in the making. Add its layers lowest first, then [`finish`](Self::finish) it.
pub struct Draft {
    name: Option<String>,
    /// What the run is called if no layer names it.
    fallback_name: String,
    labels: Attributes,
    hub: Option<String>,
    target: Option<Target>,
    secondary: Option<Target>,
    agents: Agents,
    timeouts: Timeouts,
    tls: Tls,
    deploy: Deploy,
    sources: Sources,
    http: OpenHttp,
    variables: Vec<(String, Scalar)>,
    files: Attachments,
    work: OpenWork,
}

#[derive(Debug)]
enum OpenWork {
    Load(Box<OpenLoad>),
    Tests(Box<TestFlags>),
    Replay(Box<OpenReplay>),
    Model(Box<OpenModel>),
}

impl OpenWork {
    fn noun(&self) -> &'static str {
        match self {
            Self::Load(_) => "load",
            Self::Tests(_) => "suite",
            Self::Replay(_) => "replay",
            Self::Model(_) => "model",
        }
    }
}

impl Default for Agents {
    fn default() -> Self {
        Self {
            select: Attributes::default(),
            min: NonZeroU32::MIN,
            max: None,
            wait: Period::seconds(600),
            matrix: Vec::new(),
            monitor: None,
            processes: Vec::new(),
        }
    }
}

impl Draft {
    fn new(fallback_name: String, work: OpenWork) -> Self {
        Self {
            name: None,
            fallback_name,
            labels: Attributes::default(),
            hub: None,
            target: None,
            secondary: None,
            agents: Agents::default(),
            timeouts: Timeouts::default(),
            tls: Tls::default(),
            deploy: Deploy::default(),
            sources: Sources::default(),
            http: OpenHttp::of_journeys(),
            variables: Vec::new(),
            files: Attachments::default(),
            work,
        }
    }

    /// Starts from one request. A target set later replaces the URL's server, and keeps its path.
    pub fn from_request(request: Request) -> Result<Self, Invalid> {
        let (target, mut files) = (request.link.server.clone(), Attachments::default());
        let host = target
            .as_ref()
            .map_or("", |target| target.url().authority());
        let path = request
            .link
            .path
            .as_str()
            .split('?')
            .next()
            .unwrap_or_default();
        let name = format!("{host}{}", path.trim_end_matches('/'));
        let load = OpenLoad::new(OpenStep::of_request(request, &mut files)?);
        Ok(Self {
            target,
            files,
            http: OpenHttp::default(),
            ..Self::new(name, OpenWork::Load(load.into()))
        })
    }

    /// Starts from a command that runs a suite in the current folder.
    pub fn from_command(command: Words) -> Self {
        // Many projects have the same command.
        let folder = std::env::current_dir().unwrap_or_default();
        let name = format!(
            "{}: {command}",
            folder.file_name().unwrap_or_default().display()
        );
        let tests = TestFlags {
            command: Some(command),
            ..TestFlags::default()
        };
        Self::new(name, OpenWork::Tests(tests.into()))
    }

    /// Starts from a script, which is yet to be [adopted](Self::adopt).
    pub fn from_script(path: &Path) -> Self {
        let mut replay = OpenReplay::default();
        replay.keys.script = Some(path.to_owned());
        Self::new(String::new(), OpenWork::Replay(replay.into()))
    }

    /// The script that a replay has so far.
    pub fn script(&self) -> Option<&Path> {
        match &self.work {
            OpenWork::Replay(replay) => replay.keys.script.as_deref(),
            _ => None,
        }
    }

    /// Takes what has been read from that script, and lays its run configuration: `configfile`, or
    /// else its own. The servers that are named so far stay.
    pub fn adopt(
        &mut self,
        facts: ScriptFacts,
        configfile: Option<&Path>,
    ) -> Result<(), PlanError> {
        let OpenWork::Replay(replay) = &mut self.work else {
            return Ok(());
        };
        let named = replay
            .keys
            .configfile
            .as_ref()
            .or(facts.control.configfile.as_ref());
        let path = configfile.map(Path::to_owned).or(named.cloned());
        replay.facts = facts;
        let (target, secondary) = (self.target.take(), self.secondary.take());
        path.map_or(Ok(()), |path| self.configure(&path))?;
        self.target = target.or(self.target.take());
        self.secondary = secondary.or(self.secondary.take());
        Ok(())
    }

    /// Starts from a model that has been read.
    pub fn from_model(facts: ModelFacts) -> Self {
        let mut draft = Self::new(facts.names.name.clone(), OpenWork::Model(Box::default()));
        draft.adopt_model(facts);
        draft
    }

    /// Those that a `[model]` names, which are yet to be [adopted](Self::adopt_model).
    pub fn model_files(&self) -> &[PathBuf] {
        match &self.work {
            OpenWork::Model(model) => &model.files,
            _ => &[],
        }
    }

    pub fn adopt_model(&mut self, facts: ModelFacts) {
        if let OpenWork::Model(model) = &mut self.work {
            model.facts = facts;
        }
    }

    /// Starts from a plan file.
    pub fn from_file(path: &Path) -> Result<Self, PlanError> {
        Self::from_source(&Source::read(path)?)
    }

    /// Starts from the text of a plan. Errors call it `name`.
    pub fn from_text(name: &str, text: &str) -> Result<Self, PlanError> {
        Self::from_source(&Source {
            name: name.to_owned(),
            text: text.to_owned(),
            folder: PathBuf::new(),
        })
    }

    fn from_source(source: &Source) -> Result<Self, PlanError> {
        let layer = source.parse()?;
        let work = match layer.kinds()[..] {
            ["load"] => {
                let mut step = OpenStep::new(Method::GET, Link::default());
                step.span = source.line_with("[load]");
                let mut load = OpenLoad::new(step);
                load.source = Some(source.clone());
                OpenWork::Load(load.into())
            }
            ["tests"] => OpenWork::Tests(Box::default()),
            ["model"] => OpenWork::Model(Box::default()),
            [_] => OpenWork::Replay(Box::default()),
            [] => {
                let problem = format!("{} does not say what to run", source.name);
                return Err(Invalid::new(
                    problem,
                    "add a [load], a [tests], a [replay] or a [model] table",
                )
                .into());
            }
            [first, second, ..] => {
                let problem = format!("this plan has both [{first}] and [{second}]");
                let invalid = Invalid::new(problem, "make a plan for each");
                return Err(source.fault(source.line_with(&format!("[{second}")), invalid));
            }
        };
        if let Some(hub) = &layer.hub {
            let advice = "name it with --hub, or in a run configuration";
            return Err(source.fault(hub.span(), Invalid::new("a plan cannot name a hub", advice)));
        }
        let stem = Path::new(&source.name).file_stem().unwrap_or_default();
        let mut draft = Self::new(stem.to_string_lossy().into_owned(), work);
        draft.sources.folder = source.folder.clone();
        draft.lay(source, layer)?;
        Ok(draft)
    }

    /// Lays a run configuration over the plan.
    pub fn configure(&mut self, path: &Path) -> Result<(), PlanError> {
        let source = Source::read(path)?;
        let layer = source.parse()?;
        if let Some(kind) = layer.kinds().first() {
            let invalid = Invalid::new(
                format!("a run configuration must fit any plan, so it has no [{kind}]"),
                format!("move these keys to the plan, or use --set {kind}.KEY=VALUE"),
            );
            return Err(source.fault(source.line_with(&format!("[{kind}")), invalid));
        }
        self.lay(&source, layer)
    }

    /// Sets one key, given as `KEY=VALUE`. Text needs no quotes.
    pub fn set(&mut self, assignment: &str) -> Result<(), PlanError> {
        let (key, value) = assignment.split_once('=').ok_or_else(|| {
            let problem = format!("--set {assignment} gives no value");
            Invalid::new(problem, "write it like --set load.users=50")
        })?;
        let source = |value: &str| Source {
            name: "--set".to_owned(),
            text: format!("{} = {value}", key.trim()),
            folder: PathBuf::new(),
        };
        let (plain, quoted) = (source(value), source(&toml::Value::from(value).to_string()));
        match (plain.parse(), quoted.parse()) {
            (Ok(layer), _) => self.lay(&plain, layer),
            (_, Ok(layer)) => self.lay(&quoted, layer),
            _ if let Some(table) = crate::source::table_of(key.trim()) => {
                let problem = format!("--set {} names no table", key.trim());
                Err(Invalid::new(
                    problem,
                    format!("write --set {table}.{}", assignment.trim()),
                )
                .into())
            }
            (Err(error), _) if plain.text.parse::<toml::Table>().is_ok() => Err(error),
            (_, Err(error)) => Err(error),
        }
    }

    /// Lays the command line's flags over everything else.
    pub fn apply(&mut self, mut flags: Flags) -> Result<(), PlanError> {
        if matches!(self.work, OpenWork::Model(_)) {
            flags.model.seed = flags.seed.take().or(flags.model.seed);
        }
        let is_replays = flags.replay != ReplayKeys::default()
            || flags.secondary.is_some()
            || !flags.supplied.is_empty();
        let given = [
            (flags.shapes_a_load(), "load", "loads"),
            (flags.tests != TestFlags::default(), "suite", "tests"),
            (is_replays, "replay", "replays"),
            (flags.model != ModelFlags::default(), "model", "models"),
        ];
        let own = self.work.noun();
        if let Some((.., others)) = given.iter().find(|(any, noun, _)| *any && *noun != own) {
            let advice = format!("leave out the flags for {others}");
            return Err(Invalid::new(format!("this plan is a {own}"), advice).into());
        }
        match &mut self.work {
            OpenWork::Load(load) => load.apply(&flags),
            OpenWork::Tests(tests) => tests.lay(flags.tests),
            OpenWork::Model(model) => model.apply(flags.model),
            OpenWork::Replay(replay) => {
                replay.keys = flags.replay.over(std::mem::take(&mut replay.keys));
                replay.supplied = flags.supplied;
            }
        }
        self.secondary = flags.secondary.or(self.secondary.take());
        self.name = flags.name.or(self.name.take());
        self.target = flags.target.or(self.target.take());
        let select: Attributes = flags.select.iter().cloned().collect();
        for one in flags.select {
            if let Some((name, _)) = select.lacks(&Attributes::from_iter([one])) {
                let problem = format!("no agent can have two values of {name}");
                return Err(Invalid::new(problem, "keep one --select for it").into());
            }
        }
        self.agents.select.overlay(&select);
        self.labels.overlay(&flags.labels.into_iter().collect());
        self.tls.insecure |= flags.insecure;
        if let Some(path) = flags.cacert {
            self.tls.certificates = Some(read_certificates(&path)?);
        }
        if let Some((chain, key)) = flags.identity {
            self.identify(&chain, key.as_deref())?;
        }
        replace(&mut self.http.http.version, flags.version);
        self.http.http.new_connections |= flags.new_connections;
        replace(&mut self.timeouts.request, flags.timeout);
        Ok(())
    }

    fn identify(&mut self, chain: &Path, key: Option<&Path>) -> Result<(), Invalid> {
        (self.tls.client, self.sources.client_key) = Some(read_identity(chain, key)?).unzip();
        Ok(())
    }

    /// The hub that a layer names.
    pub fn hub(&self) -> Option<&str> {
        self.hub.as_deref()
    }

    /// Whether a layer says anything about agents.
    pub fn chooses_agents(&self) -> bool {
        self.agents != Agents::default()
    }

    /// What is to be shipped with the plan.
    pub fn sources(&self) -> Result<Sources, PlanError> {
        Ok(Sources {
            folder: crate::source::whole(&self.sources.folder)?,
            values: match &self.work {
                OpenWork::Replay(replay) => replay.values(&self.variables)?,
                _ => Default::default(),
            },
            ..self.sources.clone()
        })
    }

    pub fn finish(mut self) -> Result<Plan, PlanError> {
        let mut name = self.name.filter(|name| !name.trim().is_empty());
        let mentions = self
            .deploy
            .env
            .values()
            .flat_map(|text| crate::secrets::placeholders(text));
        let mut secrets: BTreeSet<_> = mentions.map(|(_, name)| name.to_owned()).collect();
        let Agents {
            monitor, processes, ..
        } = &self.agents;
        if processes.len() > MOST_PROCESSES || monitor.is_none() && !processes.is_empty() {
            return Err(Invalid::new(
                format!("`processes` names up to {MOST_PROCESSES} programs on the machines that `monitor` chooses"),
                "write both, as in monitor = { role = \"server\" } and processes = [\"nginx\"]",
            ).into());
        }
        if let Some(max) = self.agents.max.filter(|&max| max < self.agents.min) {
            let problem = format!(
                "agents.min is {}, and agents.max is only {max}",
                self.agents.min
            );
            return Err(Invalid::new(problem, "lower the one, or raise the other").into());
        }
        let setting = Setting {
            source: None,
            target: self.target.as_ref(),
            think: Think::default(),
            http: &mut self.http,
            files: &mut self.files,
            secrets: &mut secrets,
        };
        let work = match self.work {
            OpenWork::Load(_) | OpenWork::Replay(_) | OpenWork::Model(_)
                if !self.agents.matrix.is_empty() =>
            {
                let problem = format!(
                    "`matrix` is for tests, and this plan is a {}",
                    self.work.noun()
                );
                return Err(
                    Invalid::new(problem, "remove it, and choose agents with `select`").into(),
                );
            }
            OpenWork::Replay(replay) => {
                secrets.extend(replay.facts.variables.iter().cloned());
                self.target
                    .iter()
                    .for_each(|target| self.deploy.aim(target));
                let (replay, script) =
                    replay.finish(self.target, self.secondary, self.http.http)?;
                self.files.add(script);
                name = name.or(Some(replay.testname.clone()));
                Work::Replay(replay.into())
            }
            OpenWork::Load(mut load) => {
                name = name.or(load.name());
                let source = load.source.take();
                let setting = Setting {
                    source: source.as_ref(),
                    ..setting
                };
                let load = load.finish(self.variables, setting)?;
                if let Some(target) = self.target.filter(|_| load.runs_commands()) {
                    self.deploy.aim(&target);
                }
                Work::Load(load.into())
            }
            OpenWork::Model(mut model) => {
                self.target
                    .iter()
                    .for_each(|target| self.deploy.aim(target));
                let source = model.source.take();
                let setting = Setting {
                    source: source.as_ref(),
                    ..setting
                };
                Work::Model(model.finish(self.variables, setting)?.into())
            }
            OpenWork::Tests(tests) => {
                self.target
                    .iter()
                    .for_each(|target| self.deploy.aim(target));
                Work::Tests(tests.finish(&self.sources.folder)?.into())
            }
        };
        let origin = Origin {
            labels: self.labels,
            ..Origin::default()
        };
        origin.check()?;
        Ok(Plan {
            name: name
                .unwrap_or(self.fallback_name)
                .chars()
                .take(LONGEST_NAME)
                .collect(),
            owner: String::new(),
            origin,
            baseline: None,
            warnings: Vec::new(),
            agents: self.agents,
            timeouts: self.timeouts,
            tls: self.tls,
            deploy: self.deploy,
            attachments: self.files.all,
            secrets,
            work,
        })
    }

    fn lay(&mut self, source: &Source, layer: Layer) -> Result<(), PlanError> {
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
                let invalid = Invalid::new(
                    "this key has no certificate",
                    "name it as `cert`, beside it",
                );
                return Err(source.fault(key.span(), invalid));
            }
            (None, None) => {}
        }
        self.http.lay(source, layer.http)?;
        for (name, value) in variables(source, layer.variables)? {
            match self.variables.iter_mut().find(|(known, _)| *known == name) {
                Some(known) => known.1 = value,
                None => self.variables.push((name, value)),
            }
        }
        if let Some(keys) = layer.deploy {
            keys.lay(source, &mut self.deploy, &mut self.sources)?;
        }
        match (
            &mut self.work,
            layer.load,
            layer.tests,
            layer.replay,
            layer.model,
        ) {
            (_, None, None, None, None) => {}
            (OpenWork::Load(load), Some(keys), ..) => load.lay(source, keys, &mut self.files)?,
            (OpenWork::Tests(tests), _, Some(keys), ..) => tests.lay(keys),
            (OpenWork::Replay(replay), .., Some(keys), _) => {
                replay.keys = keys
                    .within(&source.folder)
                    .over(std::mem::take(&mut replay.keys));
            }
            (OpenWork::Model(model), .., Some(keys)) => model.lay(source, keys, &mut self.files)?,
            _ => {
                let invalid = Invalid::new("this key is for another kind of run", "leave it out");
                return Err(source.fault(0..source.text.len(), invalid));
            }
        }
        Ok(())
    }
}

pub(crate) fn replace<T>(value: &mut T, newer: Option<T>) {
    if let Some(newer) = newer {
        *value = newer;
    }
}
