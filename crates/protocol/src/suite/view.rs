//! A suite as people and their scripts see it. The field names here are a promise.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};
use testrig_plan::Attributes;

use super::{
    Case, Diagnosis, Investigation, Outcome, RecordedAttempt, Running, Setting, TestRecord,
};
use crate::{AgentName, Time, units};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SuiteView {
    pub command: String,
    pub adapter: String,
    /// The folder of a repository that the tests are in, or else their folder's path.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub project: String,
    pub schedule: String,
    /// The seconds since the first test began.
    pub seconds: f64,
    /// A guess at the time left.
    pub seconds_left: Option<f64>,
    /// How many tests were listed.
    pub listed: u32,
    /// How many listed tests have no outcome yet.
    pub left: u32,
    /// The count of results for each outcome. A listed test may give several.
    pub counts: Counts,
    /// How many failures are being diagnosed.
    pub diagnosing: u32,
    /// The environments of a matrix.
    pub environments: Vec<EnvironmentView>,
    /// The 100 running tests that have run longest.
    pub running: Vec<Running>,
    /// What the framework has printed at its end, such as a table of coverage.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub summary: String,
    /// The unit that set the run's length, if one did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub long_unit: Option<LongUnit>,
    /// How often each test runs. `listed` counts each of those runs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repeat: Option<u32>,
}

/// A unit that has set the length of its run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LongUnit {
    pub name: String,
    pub seconds: f64,
    /// About how much sooner the run would have ended with its tests spread over all slots.
    pub seconds_to_save: f64,
}

impl SuiteView {
    /// The progress, from 0 to 1.
    pub fn progress(&self) -> f64 {
        f64::from(self.listed - self.left) / f64::from(self.listed.max(1))
    }

    /// The progress in words, such as `120 of 250 tests, about 30s left`.
    pub fn progress_in_words(&self) -> String {
        let done = units::count((self.listed - self.left).into());
        // Some frameworks list what has several tests in it.
        let noun = match self.adapter.as_str() {
            _ if self.repeat.is_some() => "repetition",
            "jest" | "vitest" | "mocha" | "node" => "file",
            "playwright" | "maven" | "junit" => "unit",
            _ => "test",
        };
        let tests = format!("{done} of {}", units::counted(self.listed, noun));
        match (self.diagnosing, self.seconds_left) {
            (0, None) => tests,
            (0, Some(left)) => format!("{tests}, about {} left", units::seconds(left.ceil())),
            (failures, _) => format!(
                "{tests}, diagnosing {}",
                units::counted(failures, "failure")
            ),
        }
    }

    /// Whether a summary needs the tests that have passed too.
    pub fn shows_passes(&self) -> bool {
        self.is_matrix() || self.repeat.is_some()
    }

    pub fn is_matrix(&self) -> bool {
        self.environments
            .iter()
            .any(|one| one.attributes != Attributes::default())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EnvironmentView {
    pub attributes: Attributes,
    pub counts: Counts,
    pub left: u32,
}

/// One agent's part in a suite.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AgentTests {
    pub slots: u32,
    pub counts: Counts,
    /// The tests that the agent holds, and has no outcome for.
    pub left: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BucketView {
    /// The bucket's number from 1, in the order handed out.
    pub number: u32,
    pub agent: AgentName,
    /// The bucket's tests, less any that went on to another bucket.
    pub size: u32,
    pub done: u32,
    #[serde(default)]
    pub failed: u32,
    /// When the bucket's first test began and its last one ended, as the hub heard of it.
    #[serde(default)]
    pub started_at: Option<Time>,
    #[serde(default)]
    pub ended_at: Option<Time>,
}

/// How many results have each outcome. Every outcome is there.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Counts(BTreeMap<Outcome, u32>);

impl Default for Counts {
    fn default() -> Self {
        Self(Outcome::ALL.map(|outcome| (outcome, 0)).into())
    }
}

impl Counts {
    pub fn of(&self, outcome: Outcome) -> u32 {
        self.0.get(&outcome).copied().unwrap_or(0)
    }

    pub fn add(&mut self, outcome: Outcome, change: i32) {
        self.0
            .insert(outcome, self.of(outcome).saturating_add_signed(change));
    }

    pub fn merge(&mut self, other: &Self) {
        other
            .present()
            .for_each(|(outcome, count)| self.add(outcome, count as i32));
    }

    pub fn total(&self) -> u32 {
        self.0.values().sum()
    }

    pub fn failures(&self) -> u32 {
        self.present()
            .filter(|(outcome, _)| outcome.is_failure())
            .map(|(_, count)| count)
            .sum()
    }

    /// The counts that are not zero, in the order that they are shown.
    pub fn present(&self) -> impl Iterator<Item = (Outcome, u32)> {
        let counts = Outcome::ALL
            .into_iter()
            .map(|outcome| (outcome, self.of(outcome)));
        counts.filter(|(_, count)| *count > 0)
    }

    /// The counts in words, such as `240 passed, 3 failed`.
    pub fn in_words(&self) -> String {
        let parts = self
            .present()
            .map(|(outcome, count)| format!("{} {outcome}", units::count(count.into())));
        let words = parts.collect::<Vec<_>>().join(", ");
        if words.is_empty() {
            "no results".to_owned()
        } else {
            words
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TestResult {
    pub id: String,
    /// The attributes of its place in a matrix.
    pub environment: Attributes,
    /// `None` if the test never ran.
    pub agent: Option<AgentName>,
    pub seconds: f64,
    pub attempts: u32,
    pub outcome: Outcome,
    pub diagnosis: Option<Diagnosis>,
    /// The message of the test's last failure, if it had one. `output` is of the same failure.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub output: String,
    /// What the diagnosis rests on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub evidence: Vec<String>,
    /// The earlier tests that make an order-dependent test fail.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub polluters: Vec<String>,
    /// A command that shows the failure without testrig.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reproduce: Option<String>,
    /// Which of the runs of a repeated test this is, from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repetition: Option<u32>,
    /// If the test is quarantined, how often in a row it had passed before this run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quarantined_passes: Option<u32>,
}

impl TestResult {
    pub fn not_executed(id: String) -> Self {
        Self {
            id,
            environment: Attributes::default(),
            agent: None,
            seconds: 0.0,
            attempts: 0,
            outcome: Outcome::NotExecuted,
            diagnosis: None,
            message: String::new(),
            output: String::new(),
            evidence: Vec::new(),
            polluters: Vec::new(),
            reproduce: None,
            repetition: None,
            quarantined_passes: None,
        }
    }

    /// Whether an attempt has failed, whatever that means for the verdict.
    pub fn has_ever_failed(&self) -> bool {
        self.outcome.is_notable() && self.outcome != Outcome::NotExecuted
    }

    /// A name, followed by this result's environment if it has one.
    pub fn with_environment(&self, name: &str) -> String {
        match self.environment.to_string() {
            environment if environment.is_empty() => name.to_owned(),
            environment => format!("{name} [{environment}]"),
        }
    }

    /// A headline such as `failed: test_cart.py::test_empty, on a`.
    pub fn headline(&self) -> String {
        let agent = self.agent.as_ref().map(|agent| format!(", on {agent}"));
        format!(
            "{}: {}{}",
            self.outcome,
            self.with_environment(&self.id),
            agent.unwrap_or_default()
        )
    }

    /// The test's diagnosis and the grounds for it, a line each.
    pub fn findings(&self) -> Vec<String> {
        let label = self
            .diagnosis
            .map(|diagnosis| format!("diagnosis: {diagnosis}"));
        let polluters =
            (!self.polluters.is_empty()).then(|| units::list(self.polluters.clone(), 3));
        let polluters = polluters.map(|ids| format!("polluted by: {ids}"));
        let evidence = self.evidence.iter().map(|line| format!("evidence: {line}"));
        let reproduce = self
            .reproduce
            .as_ref()
            .map(|command| format!("reproduce: {command}"));
        label
            .into_iter()
            .chain(polluters)
            .chain(evidence)
            .chain(reproduce)
            .collect()
    }
}

/// What the attempts at a test say of one of its cases.
struct History<'a> {
    last: (&'a RecordedAttempt, &'a Case),
    failure: Option<&'a Case>,
    /// One of the failures has no excuse.
    is_blamed: bool,
    outcome: Outcome,
}

impl TestRecord {
    fn histories(&self) -> Vec<History<'_>> {
        let (mut histories, mut places) = (Vec::<History>::new(), HashMap::new());
        for attempt in self.valid() {
            for case in &attempt.cases {
                let place = *places.entry(&case.id).or_insert(histories.len());
                let earlier = histories.get(place).and_then(|history| history.failure);
                let history = History {
                    last: (attempt, case),
                    is_blamed: self.is_blamed(case)
                        || histories.get(place).is_some_and(|one| one.is_blamed),
                    failure: case.outcome.is_failure().then_some(case).or(earlier),
                    outcome: match (earlier, case.outcome) {
                        (Some(_), Outcome::Passed) => Outcome::Flaky,
                        // Only a pass makes up for a failure.
                        (Some(failure), Outcome::Skipped | Outcome::NotExecuted) => failure.outcome,
                        (_, outcome) => outcome,
                    },
                };
                match histories.get_mut(place) {
                    Some(known) => *known = history,
                    None => histories.push(history),
                }
            }
        }
        // A crash is a case that the attempt which passes does not have. But a failure with a name of
        // its own is not made up for by other names that pass.
        if let Some(pass) = self
            .valid()
            .next_back()
            .filter(|last| last.outcome() == Outcome::Passed)
        {
            let absent = histories
                .iter_mut()
                .filter(|one| !std::ptr::eq(one.last.0, pass));
            absent
                .filter(|one| {
                    one.outcome.is_failure()
                        && (one.last.1.id.is_none() || pass.cases[0].id.is_none())
                })
                // A batch's failure is not made up for by one of its tests alone.
                .filter(|one| {
                    !one.last
                        .1
                        .id
                        .as_ref()
                        .is_some_and(|id| id.ends_with(", together"))
                })
                .for_each(|one| one.outcome = Outcome::Flaky);
        }
        for history in &mut histories {
            if history.outcome.is_failure() && !history.is_blamed {
                history.outcome = Outcome::Quarantined;
            }
        }
        histories
    }

    /// The outcome of each of its results, were it to get no more attempts.
    pub fn outcomes(&self) -> Vec<Outcome> {
        match self.histories() {
            none if none.is_empty() && self.part_of.is_none() => vec![Outcome::NotExecuted],
            histories => histories.iter().map(|history| history.outcome).collect(),
        }
    }

    pub fn results(&self, environments: &[EnvironmentView]) -> Vec<TestResult> {
        let environment = environments.get(self.environment);
        let blank = TestResult {
            environment: environment
                .map(|one| one.attributes.clone())
                .unwrap_or_default(),
            attempts: self.valid().count() as u32,
            repetition: self.repetition,
            message: match self.unmet.is_empty() {
                true => String::new(),
                false => format!("no agent of the run has {}", self.unmet),
            },
            ..TestResult::not_executed(self.listed.id.clone())
        };
        let result = |history: &History| {
            let (attempt, case) = history.last;
            let shown = history.failure.unwrap_or(case);
            let investigation = self
                .investigation
                .as_ref()
                .filter(|_| history.failure.is_some());
            let id = case.id.as_ref().unwrap_or(&self.listed.id);
            let passes = || self.past.passes.get(id).copied().unwrap_or(0);
            TestResult {
                id: id.clone(),
                quarantined_passes: case.is_quarantined().then(passes),
                agent: Some(attempt.agent.clone()),
                seconds: case.time.as_micros() as f64 / 1e6,
                outcome: history.outcome,
                diagnosis: investigation.and_then(|investigation| investigation.diagnosis),
                message: shown.message.clone(),
                output: shown.output.clone(),
                evidence: investigation
                    .map(|investigation| investigation.evidence())
                    .unwrap_or_default(),
                polluters: investigation
                    .map(|investigation| investigation.polluters.clone())
                    .unwrap_or_default(),
                reproduce: investigation.and_then(|investigation| investigation.reproduce.clone()),
                ..blank.clone()
            }
        };
        match self.histories() {
            none if none.is_empty() && self.part_of.is_none() => vec![blank.clone()],
            histories => histories.iter().map(result).collect(),
        }
    }
}

impl Investigation {
    /// The trials in words. A bisection gives only the trial that it ended with.
    fn evidence(&self) -> Vec<String> {
        let all = self.predecessors.len();
        let narrowest = self
            .trials
            .iter()
            .rfind(|trial| trial.failed)
            .map(|trial| &trial.setting);
        let runs = self
            .trials
            .chunk_by(|a, b| (&a.setting, &a.agent) == (&b.setting, &b.agent));
        let lines = runs.filter_map(|trials| {
            let setting = match &trials[0].setting {
                Setting::Alone | Setting::Elsewhere => "alone".to_owned(),
                Setting::Littered => "alone in the folder as the suite left it".to_owned(),
                Setting::After(part) if [0..all, self.neighbours..all].contains(part) => {
                    let tests = units::counted(part.len() as u64, "test");
                    format!("after the {tests} before it")
                }
                setting if Some(setting) != narrowest => return None,
                Setting::After(part) => format!("after only {} of them", part.len()),
            };
            let (count, failed) = (
                trials.len(),
                trials.iter().filter(|trial| trial.failed).count(),
            );
            let (verb, times) = if failed == 0 {
                ("passed", count)
            } else {
                ("failed", failed)
            };
            Some(format!(
                "{verb} {times} of {count} {setting}, on {}",
                trials[0].agent
            ))
        });
        lines.collect()
    }
}
