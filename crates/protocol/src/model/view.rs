//! An execution as people see it. The field names are a promise.

use serde::{Deserialize, Serialize};
use testrig_plan::{Executors, Model};

use super::{ElementId, StepKind, StepResult};
use crate::units;

const LONGEST_RESULT: usize = 4000;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ModelView {
    pub name: String,
    pub generator: String,
    pub seed: u64,
    /// The execution ends with the command that started it, whose executor it has.
    pub driven: bool,
    /// The steps that were answered, without those of shrinking.
    pub steps: u64,
    /// Elements that were passed, the unnamed ones too.
    pub length: u64,
    pub walks: u32,
    pub seconds: f64,
    /// The progress towards the goal, from 0 to 1.
    pub progress: f64,
    #[serde(flatten)]
    pub coverage: Coverage,
    pub executors: Vec<ExecutorView>,
    /// Up to 100 names of what is not covered: edges, then vertices, then requirements.
    pub uncovered: Vec<String>,
    pub timeline: Vec<Moment>,
    pub failure: Option<Failure>,
    /// How often each element was passed. In `result.json`, `elements` takes its place.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub visits: Vec<u32>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub elements: Vec<ElementView>,
}

/// Blocked elements are in none of these.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Coverage {
    pub edges: u32,
    pub edges_covered: u32,
    pub vertices: u32,
    pub vertices_covered: u32,
    pub requirements: u32,
    pub requirements_covered: u32,
}

impl Coverage {
    /// Each kind of thing by its noun, with how many are covered and how many there are, if there are any.
    pub fn parts(self) -> impl Iterator<Item = (&'static str, u32, u32)> {
        let all = [
            ("edges", self.edges_covered, self.edges),
            ("vertices", self.vertices_covered, self.vertices),
            ("requirements", self.requirements_covered, self.requirements),
        ];
        all.into_iter().filter(|part| part.2 > 0)
    }

    pub fn uncovered(self) -> u32 {
        self.parts().map(|(_, covered, all)| all - covered).sum()
    }

    pub fn in_words(self) -> String {
        let part = |(noun, covered, all): (&str, u32, u32)| {
            format!(
                "{} of {} {noun}",
                units::count(covered.into()),
                units::count(all.into())
            )
        };
        Vec::from_iter(self.parts().map(part)).join(", ")
    }
}

/// How much was covered after so many seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Moment {
    pub seconds: f64,
    pub edges: u32,
    pub vertices: u32,
    pub requirements: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ExecutorView {
    pub name: String,
    pub steps: u64,
    /// The step that the executor is on, or was on when it was dropped.
    pub step: Option<String>,
    pub state: ExecutorState,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ExecutorState {
    Walking,
    Shrinking,
    Done,
    Dropped,
}

impl std::fmt::Display for ExecutorState {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Walking => "walking",
            Self::Shrinking => "shrinking",
            Self::Done => "done",
            Self::Dropped => "dropped",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ElementView {
    pub model: String,
    pub id: String,
    pub name: String,
    pub kind: StepKind,
    pub visits: u32,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub requirements: Vec<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub failed: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Failure {
    pub step: String,
    pub executor: String,
    /// The result of the failed step in the shortest walk. `output` is of the same step.
    pub result: String,
    pub output: String,
    /// The steps of the walk that failed, up to the last 10,000.
    pub path: Vec<String>,
    /// The number of all steps of `path`.
    pub path_steps: usize,
    /// The shortest walk that is known to fail in the same way.
    pub shrunk: Vec<String>,
    /// The number of all steps of `shrunk`.
    pub shrunk_steps: usize,
    /// How many walks were made to find it.
    pub trials: u32,
    /// Whether any trial failed in the same way. `None` if that is not known.
    pub reproduced: Option<bool>,
    /// Every shorter walk to that step has been tried.
    pub minimal: bool,
    pub shrinking: bool,
    /// A command that makes the shortest walk again.
    pub replay: String,
    /// The elements of the shortest walk, without repeats but with the failed one last.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub trail: Vec<ElementId>,
}

impl Failure {
    /// A failure of which only the step is known, and not the walk to it.
    pub fn at(step: &str, executor: &str, answer: &StepResult) -> Self {
        let step = format!("{step:.200}");
        Self {
            executor: format!("{executor:.200}"),
            result: format!("{:.LONGEST_RESULT$}", answer.result),
            output: format!("{:.1$}", answer.output, 4 * LONGEST_RESULT),
            path: vec![step.clone()],
            path_steps: 1,
            shrunk: vec![step.clone()],
            shrunk_steps: 1,
            step,
            ..Self::default()
        }
    }

    pub fn headline(&self) -> String {
        let result = self.result.lines().find(|line| !line.trim().is_empty());
        let result = String::from_iter(result.map(|line| format!(": {line:.200}")));
        format!("{} failed on {}{result}", self.step, self.executor)
    }

    /// What came of shrinking.
    pub fn shrinking_in_words(&self) -> String {
        let steps = |count: usize| units::counted(count as u64, "step");
        let (from, trials) = (steps(self.path_steps), units::counted(self.trials, "walk"));
        match self.reproduced {
            _ if self.shrinking => format!(
                "shrinking from {from}: {} after {trials}",
                self.shrunk_steps
            ),
            Some(false) => format!("{from}; the same walk did not fail in that way again"),
            _ if self.minimal && self.shrunk_steps == self.path_steps => {
                format!("{from}; no shorter walk fails so")
            }
            _ if self.minimal => format!(
                "shrunk from {from} to {} in {trials}; no shorter walk fails so",
                self.shrunk_steps
            ),
            _ if self.shrunk_steps < self.path_steps => {
                format!("shrunk from {from} to {} in {trials}", self.shrunk_steps)
            }
            _ if self.trials > 0 => {
                format!("{from}; shrinking ended after {trials}, with none shorter")
            }
            _ => from,
        }
    }
}

impl ModelView {
    /// The view of a model before its execution has begun.
    pub fn of(model: &Model) -> Self {
        Self {
            name: model.names.name.clone(),
            generator: model.generator.clone().unwrap_or_default(),
            seed: model.seed,
            driven: model.executors == Executors::Driven,
            ..Self::default()
        }
    }

    /// Settles the view when none of its executors is there any more.
    pub fn settle(&mut self) {
        self.failure
            .iter_mut()
            .for_each(|failure| failure.shrinking = false);
        for one in self
            .executors
            .iter_mut()
            .filter(|one| one.state != ExecutorState::Done)
        {
            one.state = ExecutorState::Dropped;
        }
    }

    /// The view without its long lists.
    pub fn in_brief(&self) -> Self {
        const STEPS: usize = 200;
        let last = |names: &[String]| names[names.len().saturating_sub(STEPS)..].to_vec();
        let mut brief = self.clone();
        brief.visits = Vec::new();
        if let Some(failure) = &mut brief.failure {
            (failure.path, failure.shrunk, failure.trail) =
                (Vec::new(), last(&failure.shrunk), Vec::new());
        }
        brief
    }

    pub fn subject(&self) -> String {
        format!("{}, seed {}", self.generator, self.seed)
            .trim_start_matches(", ")
            .to_owned()
    }

    pub fn progress_in_words(&self) -> String {
        match &self.failure {
            Some(failure) if failure.shrinking => failure.shrinking_in_words(),
            _ => units::counted(self.steps, "step"),
        }
    }
}
