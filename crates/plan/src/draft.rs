//! Lays the sources of a plan over each other, and checks the whole.

use std::num::{NonZeroU32, NonZeroU64};
use std::path::{Path, PathBuf};

use toml::Spanned;

use crate::layer::{Layer, LoadKeys};
use crate::source::{Source, read_certificates};
use crate::step::OpenStep;
use crate::{
    Agents, Attribute, Attributes, Extent, Invalid, Load, Period, Plan, PlanError, Step, Target,
    Think, Threshold, Timeouts, Tls, Users, Work,
};

const LONGEST_NAME: usize = 100;

/// What the command line sets. It is the top layer.
#[derive(Debug, Default)]
pub struct Flags {
    pub name: Option<String>,
    pub target: Option<Target>,
    pub select: Vec<Attribute>,
    pub insecure: bool,
    pub cacert: Option<PathBuf>,
    pub timeout: Option<Period>,
    pub users: Option<Users>,
    pub duration: Option<Period>,
    pub iterations: Option<NonZeroU64>,
    pub think: Option<Think>,
    /// Added to those of the layers below.
    pub thresholds: Vec<Threshold>,
}

/// A plan in the making. Add its layers lowest first, then [`finish`](Self::finish) it.
#[derive(Debug)]
pub struct Draft {
    name: Option<String>,
    /// What the run is called if no layer names it.
    fallback_name: String,
    hub: Option<String>,
    target: Option<Target>,
    agents: Agents,
    timeouts: Timeouts,
    tls: Tls,
    users: Users,
    extent: Extent,
    think: Think,
    thresholds: Vec<Threshold>,
    step: OpenStep,
}

impl Default for Draft {
    fn default() -> Self {
        Self {
            name: None,
            fallback_name: "load".to_owned(),
            hub: None,
            target: None,
            agents: Agents {
                select: Attributes::default(),
                min: NonZeroU32::MIN,
                wait: Period::seconds(600),
            },
            timeouts: Timeouts {
                run: None,
                request: Period::seconds(30),
                drain: Period::seconds(5),
            },
            tls: Tls::default(),
            users: Users::DEFAULT,
            extent: Extent::Duration(Period::seconds(10)),
            think: Think::default(),
            thresholds: Vec::new(),
            step: OpenStep::default(),
        }
    }
}

impl Draft {
    /// Starts from one request. A target set later replaces the URL's server, and keeps its path.
    pub fn from_step(step: Step) -> Self {
        let url = step.url.url();
        Self {
            fallback_name: url[url::Position::BeforeHost..url::Position::AfterPath]
                .trim_end_matches('/')
                .to_owned(),
            target: url[..url::Position::BeforePath].parse().ok(),
            step: step.into(),
            ..Self::default()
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
        if layer.load.is_none() {
            let problem = format!("{} does not say what to run", source.name);
            return Err(Invalid::new(problem, "add a [load] table").into());
        }
        if let Some(hub) = &layer.hub {
            let advice = "name it with --hub, or in a run configuration";
            return Err(source.fault(hub.span(), Invalid::new("a plan cannot name a hub", advice)));
        }
        let mut draft = Self::default();
        if let Some(stem) = Path::new(&source.name).file_stem() {
            draft.fallback_name = stem.to_string_lossy().into_owned();
        }
        draft.step.place = Some(source.place(source.line_with("[load]")));
        draft.lay(source, layer)?;
        Ok(draft)
    }

    /// Lays a run configuration over the plan.
    pub fn configure(&mut self, path: &Path) -> Result<(), PlanError> {
        let source = Source::read(path)?;
        let layer = source.parse()?;
        if layer.load.is_some() {
            let invalid = Invalid::new(
                "a run configuration must fit any plan, so it has no [load]",
                "move these keys to the plan, or use --set load.KEY=VALUE",
            );
            return Err(source.fault(source.line_with("[load"), invalid));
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
            _ if ["users", "duration", "iterations", "think", "thresholds"]
                .contains(&key.trim()) =>
            {
                let problem = format!("--set {} names no table", key.trim());
                Err(Invalid::new(problem, format!("write --set load.{}", assignment.trim())).into())
            }
            (Err(error), _) if plain.text.parse::<toml::Table>().is_ok() => Err(error),
            (_, Err(error)) => Err(error),
        }
    }

    /// Lays the command line's flags over everything else.
    pub fn apply(&mut self, flags: Flags) -> Result<(), PlanError> {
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
        self.tls.insecure |= flags.insecure;
        if let Some(path) = flags.cacert {
            self.tls.certificates = Some(read_certificates(&path)?);
        }
        replace(&mut self.timeouts.request, flags.timeout);
        replace(&mut self.users, flags.users);
        replace(&mut self.extent, flags.duration.map(Extent::Duration));
        replace(&mut self.extent, flags.iterations.map(Extent::Iterations));
        replace(&mut self.think, flags.think);
        self.thresholds.extend(flags.thresholds);
        Ok(())
    }

    /// The hub that a layer names.
    pub fn hub(&self) -> Option<&str> {
        self.hub.as_deref()
    }

    /// Whether a layer says anything about agents.
    pub fn chooses_agents(&self) -> bool {
        self.agents != Self::default().agents
    }

    pub fn finish(mut self) -> Result<Plan, PlanError> {
        let step = self.step.close(self.target)?;
        if !self.thresholds.iter().any(Threshold::is_on_failures) {
            self.thresholds.push("failed < 1%".parse()?);
        }
        let name = self.name.filter(|name| !name.trim().is_empty());
        let name = name.unwrap_or(self.fallback_name);
        Ok(Plan {
            name: name.chars().take(LONGEST_NAME).collect(),
            agents: self.agents,
            timeouts: self.timeouts,
            tls: self.tls,
            work: Work::Load(Load {
                users: self.users,
                extent: self.extent,
                think: self.think,
                step,
                thresholds: self.thresholds,
            }),
        })
    }

    fn lay(&mut self, source: &Source, layer: Layer) -> Result<(), PlanError> {
        self.name = layer.name.or(self.name.take());
        self.target = layer.target.or(self.target.take());
        self.hub = layer.hub.map(Spanned::into_inner).or(self.hub.take());
        self.agents.select.overlay(&layer.agents.select);
        replace(&mut self.agents.min, layer.agents.min);
        replace(&mut self.agents.wait, layer.agents.wait);
        self.timeouts.run = layer.timeouts.run.or(self.timeouts.run);
        replace(&mut self.timeouts.request, layer.timeouts.request);
        replace(&mut self.timeouts.drain, layer.timeouts.drain);
        replace(&mut self.tls.insecure, layer.tls.insecure);
        if let Some(path) = layer.tls.cacert {
            let read = read_certificates(&source.folder.join(path.get_ref()));
            self.tls.certificates = Some(read.map_err(|why| source.fault(path.span(), why))?);
        }
        layer
            .load
            .map_or(Ok(()), |load| self.lay_load(source, load))
    }

    fn lay_load(&mut self, source: &Source, load: LoadKeys) -> Result<(), PlanError> {
        if let (Some(_), Some(iterations)) = (load.duration, &load.iterations) {
            let problem = "this load has both a duration and a number of iterations";
            let invalid = Invalid::new(problem, "keep one of them");
            return Err(source.fault(iterations.span(), invalid));
        }
        replace(&mut self.users, load.users);
        replace(&mut self.extent, load.duration.map(Extent::Duration));
        let iterations = load.iterations.map(Spanned::into_inner);
        replace(&mut self.extent, iterations.map(Extent::Iterations));
        replace(&mut self.think, load.think);
        replace(&mut self.thresholds, load.thresholds);

        let Some(scenario) = only(source, load.scenario, "scenario")? else {
            return Ok(());
        };
        let (span, scenario) = (scenario.span(), scenario.into_inner());
        replace(&mut self.think, scenario.think);
        let step = only(source, scenario.step, "step")?.ok_or_else(|| {
            let advice = "add [[load.scenario.step]] with request = \"GET /\"";
            source.fault(span, Invalid::new("this scenario has no step", advice))
        })?;
        let mut step = step.into_inner();
        replace(&mut self.fallback_name, scenario.name.or(step.name.take()));
        self.step = OpenStep::read(source, step)?;
        Ok(())
    }
}

fn replace<T>(value: &mut T, newer: Option<T>) {
    if let Some(newer) = newer {
        *value = newer;
    }
}

fn only<T>(
    source: &Source,
    mut tables: Vec<Spanned<T>>,
    what: &str,
) -> Result<Option<Spanned<T>>, PlanError> {
    if let Some(second) = tables.get(1) {
        let problem = format!("a load has one {what}, and this is a second");
        let invalid = Invalid::new(problem, "move it to a plan of its own");
        return Err(source.fault(second.span(), invalid));
    }
    Ok(tables.pop())
}
