//! Test suites: what workers are told and say, what the hub keeps, and what people see.
//!
//! A *test* is what an adapter lists and can run by itself. An *attempt* at it gives one or more
//! *cases*, and each case is a result. A *sequence* is tests that run in order on one slot. A *unit*
//! is tests that must share a process, which is what their `group` says.

mod causes;
mod chart_data;
mod charts;
mod compact;
mod output;
mod past;
mod record;
mod running;
mod runs;
mod view;
mod work;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use causes::{FailureCause, Signature, failure_causes};
pub use chart_data::ChartData;
pub use charts::{Lane, LaneSpan, MapCell, SuiteCharts};
pub use compact::CompactTest;
pub use output::error_line;
pub use past::{ProjectDurations, SuiteListing, Suspicion, TestPast};
pub use record::{
    AssignedTest, DiagnosisTrial, Environment, Health, Investigation, Probe, Purpose,
    RecordedAttempt, Setting, SlotSpan, SuiteRecord, TestRecord,
};
pub use running::{Running, RunningTest};
pub use view::{AgentTests, BucketView, Counts, EnvironmentView, LongUnit, SuiteView, TestResult};
pub use work::{
    Attempt, Build, Case, Conclusion, EndOrder, Excuse, FrameworkVerdict, ListedTest, Rules,
    SlotTime, SuiteEvidence, TestOrder, TestSequence, platform,
};

/// A test's place in its run. With a matrix, a test has one for each environment.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct TestNumber(pub u32);

/// A test's outcome, from the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Skipped,
    Passed,
    Flaky,
    /// A quarantined test has failed, crashed or timed out.
    Quarantined,
    NotExecuted,
    Failed,
    TimedOut,
    Crashed,
}

impl Outcome {
    pub const ALL: [Self; 8] = [
        Self::Passed,
        Self::Failed,
        Self::Crashed,
        Self::TimedOut,
        Self::Flaky,
        Self::Quarantined,
        Self::Skipped,
        Self::NotExecuted,
    ];

    pub fn is_failure(self) -> bool {
        self >= Self::Failed
    }

    /// Whether people should look at the test.
    pub fn is_notable(self) -> bool {
        self > Self::Passed
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Skipped => "skipped",
            Self::Passed => "passed",
            Self::Flaky => "flaky",
            Self::Quarantined => "quarantined",
            Self::NotExecuted => "not executed",
            Self::Failed => "failed",
            Self::TimedOut => "timed out",
            Self::Crashed => "crashed",
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Diagnosis {
    Consistent,
    Flaky,
    MachineSpecific,
    OrderDependent,
}

impl fmt::Display for Diagnosis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Consistent => "consistent",
            Self::Flaky => "flaky",
            Self::MachineSpecific => "machine_specific",
            Self::OrderDependent => "order_dependent",
        })
    }
}
