//! The `[model]` table.

use std::collections::BTreeSet;
use std::num::NonZeroU32;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;
use testrig_plan::{
    ABORT, Dialect, Executors, HttpSteps, Invalid, LAUNCH, MOST_EXECUTORS, Model, Names, Period,
    Scalar, Think, Words, placeholder_of, suggest,
};

use crate::PlanError;
use crate::attachment::Attachments;
use crate::draft::replace;
use crate::keys::OneOrMany;
use crate::scenario::Setting;
use crate::source::Source;
use crate::step::{OpenStep, StepKeys};

const SHRINK_WALKS: u32 = 1000;
const SHRINK_TIME: Period = Period::seconds(300);

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table, which starts with [model]")]
#[schemars(inline)]
pub(crate) struct ModelKeys {
    /// The model, in GraphWalker's JSON or yEd's GraphML. Several files are joined by their shared
    /// states.
    file: Option<OneOrMany<PathBuf>>,
    /// The executor, which each agent starts. The project's files are deployed with it.
    command: Option<Words>,
    /// What the command speaks: JSON lines, or TestOptimal's agent protocol. An `"mbt"` command has
    /// `{server}`, `{port}` and `{model}` filled in, or added as its last arguments. Default:
    /// `"mbt"` if the command has `{port}`, or else `"json"`.
    protocol: Option<Dialect>,
    /// How many executors each agent starts. Default: 1.
    #[schemars(range(max = MOST_EXECUTORS))]
    executors: Option<NonZeroU32>,
    /// The generator and its stop condition, for all models together. Default: each model's own, or
    /// `quick_random(edge_coverage(100))`.
    #[schemars(example = &"quick_random(edge_coverage(100))")]
    generator: Option<String>,
    /// With one executor, the same seed gives the same walk. Default: the file's, or a new one.
    seed: Option<u64>,
    /// The edges of the only walk to make, by name or id.
    path: Option<OneOrMany<String>>,
    /// The most walks for shrinking a failure. Default: 1,000.
    shrink_walks: Option<u32>,
    /// The most time for shrinking a failure. Default: 5m.
    shrink_time: Option<Period>,
    /// Requests, in place of a command. A step runs at the element that has its `name`.
    #[serde(default)]
    step: Vec<StepKeys>,
}

/// What the command line says of a model.
#[derive(Debug, Default, PartialEq)]
pub struct ModelFlags {
    pub generator: Option<String>,
    pub path: Vec<String>,
    pub seed: Option<u64>,
    pub no_shrink: bool,
    /// The executor's command, with whether it is to run where it was typed.
    pub command: Option<(Words, bool)>,
}

/// What a plan needs to know of a model's files.
#[derive(Debug, Default)]
pub struct ModelFacts {
    pub names: Names,
    pub graph: String,
    pub seed: Option<u64>,
    pub elements: BTreeSet<String>,
    /// Every word in the model's scripts that may be a variable.
    pub variables: BTreeSet<String>,
}

#[derive(Debug, Default)]
pub(crate) struct OpenModel {
    pub files: Vec<PathBuf>,
    pub facts: ModelFacts,
    flags: ModelFlags,
    dialect: Option<Dialect>,
    per_agent: Option<NonZeroU32>,
    shrink_walks: Option<u32>,
    shrink_time: Option<Period>,
    steps: Vec<OpenStep>,
    /// The text that has the steps.
    pub source: Option<Source>,
}

impl OpenModel {
    pub fn lay(
        &mut self,
        source: &Source,
        keys: ModelKeys,
        files: &mut Attachments,
    ) -> Result<(), PlanError> {
        let within = |all: OneOrMany<PathBuf>| {
            Vec::from_iter(all.0.iter().map(|path| source.folder.join(path)))
        };
        replace(&mut self.files, keys.file.map(within));
        self.apply(ModelFlags {
            generator: keys.generator,
            path: keys.path.map(|path| path.0).unwrap_or_default(),
            seed: keys.seed,
            no_shrink: false,
            command: keys.command.map(|words| (words, false)),
        });
        self.dialect = keys.protocol.or(self.dialect);
        self.per_agent = keys.executors.or(self.per_agent);
        self.shrink_walks = keys.shrink_walks.or(self.shrink_walks);
        self.shrink_time = keys.shrink_time.or(self.shrink_time);
        if !keys.step.is_empty() {
            let read = |keys| OpenStep::read(source, keys, files);
            self.steps = keys.step.into_iter().map(read).collect::<Result<_, _>>()?;
            if let Some(open) = self.steps.iter().find(|one| one.step.transaction.is_some()) {
                let (span, advice) = (open.span.clone(), "leave `transaction` out");
                return Err(source.refusal(span, "a model times no transactions", advice));
            }
            self.source = Some(source.clone());
        }
        Ok(())
    }

    pub fn apply(&mut self, newer: ModelFlags) {
        let own = &mut self.flags;
        if newer.generator.is_some() || !newer.path.is_empty() {
            (own.generator, own.path) = (newer.generator, newer.path);
        }
        own.seed = newer.seed.or(own.seed);
        own.command = newer.command.or(own.command.take());
        own.no_shrink |= newer.no_shrink;
    }

    pub fn finish(
        self,
        variables: Vec<(String, Scalar)>,
        mut setting: Setting,
    ) -> Result<Model, PlanError> {
        if self.facts.graph.is_empty() {
            return Err(Invalid::new("[model] names no file", "add file = \"MODEL.json\"").into());
        }
        let per_agent = self.per_agent.map_or(1, NonZeroU32::get);
        if per_agent > MOST_EXECUTORS {
            let advice = format!("use {MOST_EXECUTORS} or fewer");
            return Err(Invalid::new("that is too many executors", advice).into());
        }
        let executors = match (self.flags.command, self.steps.is_empty()) {
            (None, true) => Executors::Attached,
            (Some((_, true)), true) => Executors::Driven,
            (Some((words, false)), true) => {
                let dialect = self.dialect.unwrap_or(Dialect::of(&words));
                Executors::Command(words, dialect)
            }
            (None, false) => {
                Executors::Steps(close(self.steps, &self.facts, variables, &mut setting)?.into())
            }
            (Some(_), false) => {
                let problem = "[model] has both a command and steps";
                return Err(Invalid::new(problem, "keep one of them").into());
            }
        };
        let is_replay = !self.flags.path.is_empty();
        Ok(Model {
            names: self.facts.names,
            graph: self.facts.graph,
            generator: self.flags.generator,
            path: self.flags.path,
            seed: (self.flags.seed.or(self.facts.seed))
                .unwrap_or_else(|| rand::random::<u32>().into()),
            shrink_walks: match self.shrink_walks {
                _ if self.flags.no_shrink || is_replay => 0,
                given => given.unwrap_or(SHRINK_WALKS),
            },
            shrink_time: self.shrink_time.unwrap_or(SHRINK_TIME),
            executors,
            per_agent,
            again: Default::default(),
        })
    }
}

fn close(
    open: Vec<OpenStep>,
    facts: &ModelFacts,
    variables: Vec<(String, Scalar)>,
    setting: &mut Setting,
) -> Result<HttpSteps, PlanError> {
    let mut known = setting.vet_variables(&variables)?;
    known.extend(facts.variables.iter().map(|name| placeholder_of(name)));
    known.extend(open.iter().flat_map(|open| open.step.variables()).cloned());
    setting.http.aim(setting.target);
    let mut steps = Vec::new();
    for open in open {
        let (span, name) = (open.span.clone(), &open.step.name);
        if !facts.elements.contains(name) && ![LAUNCH, ABORT].contains(&name.as_str()) {
            let likely = Vec::from_iter(facts.elements.iter().map(String::as_str));
            let invalid = match name.is_empty() {
                true => Invalid::new(
                    "this step is for no element",
                    "give it the `name` of a vertex or an edge",
                ),
                false => Invalid::new(
                    format!("the model has no element named {name}"),
                    format!("{:.300}", suggest(name, &likely)),
                ),
            };
            return Err(setting.fault(span, invalid));
        }
        let step = open.close(setting.target, setting.http, Think::default());
        let step = step.map_err(|why| setting.fault(span.clone(), why))?;
        setting.vet(step.terms(), &known, &span)?;
        steps.push(step);
    }
    Ok(HttpSteps {
        http: setting.http.close()?,
        variables,
        steps,
    })
}
