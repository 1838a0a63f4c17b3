//! What a hub stores of a suite. Its buckets and counts follow from the records of its tests.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use testrig_files::Content;
use testrig_plan::Attributes;

use super::{
    Case, Conclusion, Diagnosis, Excuse, ListedTest, Outcome, Suspicion, TestNumber, TestPast,
};
use crate::{AgentName, Time};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SuiteRecord {
    /// Fixed when the run first has an agent. Without a matrix there is one, with no attributes.
    pub environments: Vec<Environment>,
    /// What agents have built, by platform.
    pub builds: BTreeMap<String, Content>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Environment {
    pub attributes: Attributes,
    /// How many tests and agents it had when its first bucket was made.
    pub outset: Option<(u32, u32)>,
    pub buckets: u32,
    /// Why the framework has ended the environment early.
    #[serde(default)]
    pub halt: Option<String>,
    /// The lease that stays to conclude it, and whether the others have left it their evidence.
    #[serde(default)]
    pub concluder: Option<(u32, bool)>,
    #[serde(default)]
    pub conclusion: Option<Conclusion>,
    /// The environment needs no more agents.
    pub finished: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TestRecord {
    pub number: TestNumber,
    pub listed: ListedTest,
    pub environment: usize,
    /// How long the test took in an earlier run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub estimate: Option<Duration>,
    /// The last bucket that the test was in, and whose that was.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bucket: Option<(u32, AgentName)>,
    /// Set while a worker is to run the test.
    #[serde(rename = "turn", skip_serializing_if = "Option::is_none")]
    pub assignment: Option<Box<AssignedTest>>,
    pub attempts: Vec<RecordedAttempt>,
    /// The test gets no more attempts.
    pub settled: bool,
    /// How many workers were lost while they ran it.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub losses: u32,
    #[serde(rename = "inquiry", skip_serializing_if = "Option::is_none")]
    pub investigation: Option<Box<Investigation>>,
    /// If set, the record is no test: it holds this part of the cases of that test's latest attempt.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub part_of: Option<(TestNumber, u32)>,
    /// The name of the token that has ended the test. It then gets no retry and no diagnosis.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ended_by: Option<String>,
    /// Which of the runs of a repeated test this is, from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repetition: Option<u32>,
    /// A bit for each group of the plan that the test or its unit is in.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub groups: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub suspicion: Option<Suspicion>,
    #[serde(default, skip_serializing_if = "TestPast::is_blank")]
    pub past: TestPast,
    /// The attributes that the test needs, if it was left over because no agent had them.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub unmet: String,
}

fn is_zero(number: &(impl Copy + Into<u64>)) -> bool {
    (*number).into() == 0
}

impl TestRecord {
    pub fn new(number: TestNumber, listed: ListedTest, environment: usize) -> Self {
        Self {
            number,
            listed,
            environment,
            estimate: None,
            bucket: None,
            assignment: None,
            attempts: Vec::new(),
            settled: false,
            losses: 0,
            investigation: None,
            part_of: None,
            ended_by: None,
            repetition: None,
            groups: 0,
            suspicion: None,
            past: TestPast::default(),
            unmet: String::new(),
        }
    }

    /// What the tests that must share a process have in common. Each repetition is a unit of its own.
    pub fn unit(&self) -> Option<(&str, Option<u32>)> {
        Some((self.listed.group.as_deref()?, self.repetition))
    }

    /// The attempts that count.
    pub fn valid(&self) -> impl DoubleEndedIterator<Item = &RecordedAttempt> {
        self.attempts.iter().filter(|attempt| !attempt.void)
    }

    /// The valid attempts that were made under the lease that held the test.
    pub fn timely(&self) -> impl DoubleEndedIterator<Item = &RecordedAttempt> {
        self.valid().filter(|attempt| !attempt.late)
    }

    pub fn has_failed(&self) -> bool {
        self.timely()
            .next_back()
            .is_some_and(|last| last.outcome().is_failure())
    }

    /// Whether a case of the test has failed, and that counts. A repeated test has no quarantine.
    pub fn is_blamed(&self, case: &Case) -> bool {
        case.outcome.is_failure() && (!case.is_quarantined() || self.repetition.is_some())
    }

    /// Whether an attempt has carried a failure of its whole unit, such as of a check for leaks or a shared teardown.
    pub fn has_failed_with_its_unit(&self) -> bool {
        let mut cases = self.valid().flat_map(|attempt| &attempt.cases);
        cases.any(|case| {
            let is_of_unit = case.id.is_some() && case.id == self.listed.group;
            (is_of_unit || case.excuse == Some(Excuse::Denied)) && case.outcome.is_failure()
        })
    }

    /// Whether a viewer should hear of it. Once true, it stays so.
    pub fn is_notable(&self) -> bool {
        !self.unmet.is_empty()
            || self.attempts.iter().any(|attempt| {
                attempt.outcome().is_notable() || attempt.cases.iter().any(Case::is_quarantined)
            })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AssignedTest {
    pub lease: u32,
    #[serde(rename = "strand")]
    pub sequence: u32,
    pub index: u32,
    pub since: u32,
    pub purpose: Purpose,
    /// The indexes of the tests to run before this one, in a trial.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<u32>,
    /// The revision that took the test back. It is the worker's until that is confirmed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recalled: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    /// The test runs to get an outcome.
    Attempt,
    /// The test runs to learn whether the agent of this lease is sick.
    Probe(u32),
    Diagnosis(Setting),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RecordedAttempt {
    pub agent: AgentName,
    pub lease: u32,
    /// The attempt's number among those of its lease.
    pub serial: u32,
    pub chain: u32,
    pub time: Duration,
    /// When the hub heard of the attempt.
    #[serde(default)]
    pub at: Option<Time>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub span: Option<SlotSpan>,
    pub cases: Vec<Case>,
    /// The attempt's agent turned out to be sick, or its evidence was lost.
    pub void: bool,
    /// A failure that arrived after the test was given away. It comes before all other attempts.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub late: bool,
}

/// Where and when an attempt ran, by the hub's clock.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SlotSpan {
    pub slot: u32,
    pub began: Time,
    pub micros: u64,
}

impl RecordedAttempt {
    pub fn outcome(&self) -> Outcome {
        Case::worst(&self.cases)
    }
}

/// What is known of whether an agent fails tests by its own fault.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Health {
    pub attempts: u32,
    /// The serial of the agent's latest pass.
    pub last_pass: u32,
    /// The failures since the latest pass, and the last test that failed.
    pub streak: Option<(u32, TestNumber)>,
    /// How often a probe has cleared the agent.
    pub cleared: u32,
    pub probe: Option<Probe>,
    pub benched: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Probe {
    /// Does this test, which failed here, pass on another agent?
    Elsewhere(TestNumber),
    /// Does this test, which passed on another agent, fail here?
    Control(TestNumber),
}

/// The reruns of a failure, and what they show.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Investigation {
    /// The tests that ran before it on its agent: those of other processes, and then those of its own.
    pub predecessors: Vec<TestNumber>,
    /// The number of predecessors that ran in other processes.
    #[serde(default)]
    pub neighbours: usize,
    pub trials: Vec<DiagnosisTrial>,
    pub diagnosis: Option<Diagnosis>,
    /// The ids of the fewest tests that were seen to make it fail.
    pub polluters: Vec<String>,
    pub reproduce: Option<String>,
    pub closed: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DiagnosisTrial {
    pub setting: Setting,
    pub agent: AgentName,
    pub failed: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Setting {
    /// Alone, on the agent where the test failed.
    Alone,
    /// Alone, on another agent.
    Elsewhere,
    /// Alone, in the folder as the suite left it. All other settings have a fresh copy.
    Littered,
    /// After these of the test's predecessors.
    After(Range<usize>),
}

impl SuiteRecord {
    pub fn is_finished(&self) -> bool {
        self.environments.iter().all(|one| one.finished)
    }
}
