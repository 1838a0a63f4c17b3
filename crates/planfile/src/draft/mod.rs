//! A plan in the making, and the sources that it can start from.

mod finish;
mod flags;
mod lay;

use std::path::{Path, PathBuf};
use std::time::Duration;

use testrig_plan::{
    Agents, Attributes, Deploy, Invalid, Kind, Method, Outline, Period, Scalar, ScriptRequest,
    Target, Timeouts, Tls, Words,
};

pub use self::flags::Flags;
use crate::attachment::Attachments;
use crate::certificates::read_identity;
use crate::http::{FindProxy, OpenHttp};
use crate::model::OpenModel;
use crate::open_load::OpenLoad;
use crate::replay::OpenReplay;
use crate::source::Source;
use crate::step::OpenStep;
use crate::{Link, ModelFacts, PlanError, Request, ScriptFacts, Sources, TestFlags};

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
    pub fn from_request(mut request: Request) -> Result<Self, Invalid> {
        let (target, mut files) = (request.link.server.clone(), Attachments::default());
        let host = target.as_ref().map_or("", |one| one.url().authority());
        let link = request.link.path.as_str();
        let path = link.split('?').next().unwrap_or_default();
        let name = format!("{host}{}", path.trim_end_matches('/'));
        let protos = std::mem::take(&mut request.protos);
        let mut load = OpenLoad::new(OpenStep::of_request(request, &mut files)?);
        load.protos = protos;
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
        let folder = folder.file_name().unwrap_or_default().display();
        let name = format!("{folder}: {command}");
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
        let named = replay.keys.configfile.clone();
        let named = named.or(facts.control.configfile.clone());
        let path = configfile.map(Path::to_owned).or(named);
        replay.facts = facts;
        let (target, secondary) = (self.target.take(), self.secondary.take());
        path.map_or(Ok(()), |path| self.configure(&path))?;
        self.target = target.or(self.target.take());
        self.secondary = secondary.or(self.secondary.take());
        Ok(())
    }

    /// Starts from a script for a load's users, which is yet to be [outlined](Self::adopt_outline).
    pub fn from_load_script(path: &Path) -> Self {
        let stem = path.file_stem().unwrap_or_default().display().to_string();
        let mut draft = Self::new(stem, OpenWork::Load(OpenLoad::of_script(path).into()));
        draft.sources.folder = path.parent().unwrap_or(Path::new("")).to_owned();
        draft
    }

    /// What the layers ask of a load's script, if it has one. They must ask for nothing that it would ignore.
    pub fn script_request(&self) -> Result<Option<ScriptRequest>, Invalid> {
        let OpenWork::Load(load) = &self.work else {
            return Ok(None);
        };
        let Some(request) = load.script.request(&load.schedule)? else {
            return Ok(None);
        };
        let refusal = match () {
            () if self.target.is_some() => Some((
                "a target",
                "give it the server with -e, as in -e BASE_URL=http://shop:8080",
            )),
            () if !self.variables.is_empty() => Some((
                "[variables]",
                "give it values with -e, or with `env` under [load]",
            )),
            () if self.http.shapes_requests() => Some((
                "these keys of [http]",
                "only version, new_connections, resolve and proxy apply; set the rest in the script",
            )),
            () => None,
        };
        if let Some((what, advice)) = refusal {
            return Err(Invalid::new(
                format!("a script has no use for {what}"),
                advice,
            ));
        }
        let timeout = self.timeouts.request;
        Ok(Some(ScriptRequest {
            new_connections: self.http.http.new_connections,
            proxy: self.http.proxy.clone(),
            timeout: (timeout != Timeouts::default().request).then(|| timeout.get()),
            ..request
        }))
    }

    pub fn adopt_outline(&mut self, outline: Outline) {
        if let OpenWork::Load(load) = &mut self.work {
            // The script's own limits on its setup and its teardown must come first.
            let longest =
                outline.setup.max(outline.teardown).unwrap_or_default() + Duration::from_secs(60);
            if let Ok(longest) = longest.try_into()
                && self.timeouts.setup.get() < Period::get(longest)
            {
                self.timeouts.setup = longest;
            }
            load.script.outline = Some(outline);
        }
    }

    /// Starts from a model that has been read.
    pub fn from_model(facts: ModelFacts) -> Self {
        let mut draft = Self::new(facts.names.name.clone(), OpenWork::Model(Box::default()));
        draft.adopt_model(facts);
        draft
    }

    /// The files that a `[model]` names, which are yet to be [adopted](Self::adopt_model).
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
        let mut draft = Self::from_source(&Source::read(path)?)?;
        draft.sources.layers.push(path.to_owned());
        Ok(draft)
    }

    /// Starts from the text of a plan. Errors call it `name`.
    pub fn from_text(name: &str, text: &str) -> Result<Self, PlanError> {
        Self::from_source(&Source::typed(name, text.to_owned()))
    }

    fn from_source(source: &Source) -> Result<Self, PlanError> {
        let layer = source.parse()?;
        let work = match layer.kinds()[..] {
            [Kind::Load] => {
                let mut step = OpenStep::new(Method::GET, Link::default());
                step.span = source.line_with("[load]");
                let mut load = OpenLoad::new(step);
                load.source = Some(source.clone());
                OpenWork::Load(load.into())
            }
            [Kind::Tests] => OpenWork::Tests(Box::default()),
            [Kind::Model] => OpenWork::Model(Box::default()),
            [Kind::Replay] => OpenWork::Replay(Box::default()),
            [] => {
                let problem = format!("{} does not say what to run", source.name);
                let advice = "add a [load], a [tests], a [replay] or a [model] table";
                return Err(Invalid::new(problem, advice).into());
            }
            [first, second, ..] => {
                let problem = format!("this plan has both [{first}] and [{second}]");
                let invalid = Invalid::new(problem, "make a plan for each");
                return Err(source.fault(source.line_with(&format!("[{second}")), invalid));
            }
        };
        if let Some(hub) = &layer.hub {
            let advice = "name it with --hub, or in a run configuration";
            return Err(source.refusal(hub.span(), "a plan cannot name a hub", advice));
        }
        let stem = Path::new(&source.name).file_stem().unwrap_or_default();
        let mut draft = Self::new(stem.to_string_lossy().into_owned(), work);
        draft.sources.folder = source.folder.clone();
        draft.lay(source, layer)?;
        Ok(draft)
    }

    fn identify(&mut self, chain: &Path, key: Option<&Path>) -> Result<(), Invalid> {
        (self.tls.client, self.sources.client_key) = Some(read_identity(chain, key)?).unzip();
        let key_file = key.unwrap_or(chain).to_owned();
        self.sources.secret_files.insert(key_file);
        Ok(())
    }

    /// If no layer names a proxy, `find` does so for each server.
    pub fn find_proxies_by(&mut self, find: FindProxy) {
        self.http.find_proxy = Some(find);
    }

    /// The hub that a layer names.
    pub fn hub(&self) -> Option<&str> {
        self.hub.as_deref()
    }

    /// Whether a layer says anything about agents.
    pub fn chooses_agents(&self) -> bool {
        self.agents != Agents::default()
    }

    fn sources(&self) -> Result<Sources, PlanError> {
        Ok(Sources {
            folder: crate::source::whole(&self.sources.folder)?,
            values: match &self.work {
                OpenWork::Replay(replay) => replay.values(&self.variables)?,
                _ => Default::default(),
            },
            ..self.sources.clone()
        })
    }
}

pub(crate) fn replace<T>(value: &mut T, newer: Option<T>) {
    if let Some(newer) = newer {
        *value = newer;
    }
}
