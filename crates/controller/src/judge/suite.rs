//! What speaks against a suite.

use testrig_plan::Tests;
use testrig_protocol::record::{Closing, LeaseState};
use testrig_protocol::suite::{Outcome, SuiteView};
use testrig_protocol::{Verdict, units};

use crate::lease::Lease;
use crate::run::Run;
use crate::suite::Suite;

pub(super) fn findings(run: &Run, suite: &Suite, view: &SuiteView) -> Vec<(Verdict, String)> {
    let mut findings = Vec::new();
    let failures = view.counts.failures();
    if failures > 0 {
        let (count, ids) = (
            units::counted(failures, "test"),
            suite.examples(view, Outcome::is_failure),
        );
        findings.push((Verdict::Failed, format!("{count} failed: {ids}")));
    }
    let halted = failures > 0 && run.plan.work.tests().is_some_and(|tests| tests.fail_fast);
    if let left @ 1.. = view.counts.of(Outcome::NotExecuted) {
        let count = units::counted(left, "test");
        let reason = match halted {
            true => format!("{count} did not run, because the run was to fail fast"),
            false => format!(
                "{count} did not run: {}",
                suite.examples(view, |o| o == Outcome::NotExecuted)
            ),
        };
        findings.push((Verdict::Incomplete, reason));
    }
    let complete = matches!(run.record.closed, Some((_, Closing::Complete))) && !halted;
    for environment in view
        .environments
        .iter()
        .filter(|one| one.counts.total() == 0)
    {
        let reason = match (complete, view.is_matrix()) {
            (true, false) => format!("`{}` found no tests", view.command),
            (_, true) => format!("no test ran on {}", environment.attributes),
            (false, false) => continue,
        };
        findings.push((Verdict::Incomplete, reason));
    }
    findings
}

pub(super) fn trouble(lease: &Lease, tests: &Tests) -> Option<String> {
    let also = match (&lease.record.state, tests.coverage) {
        (LeaseState::Lost, true) => ", with its artifacts and coverage",
        (LeaseState::Lost, false) => ", with its artifacts",
        _ => lease.record.gap.map(|_| " for a while")?,
    };
    Some(format!(
        "agent {} was lost{also}; its unfinished tests were left to others",
        lease.record.agent
    ))
}

pub(super) fn warnings(run: &Run, suite: &Suite, view: &SuiteView) -> Vec<String> {
    let mut warnings = Vec::new();
    if let flaky @ 1.. = view.counts.of(Outcome::Flaky) {
        let (count, ids) = (
            units::counted(flaky, "flaky test"),
            suite.examples(view, |o| o == Outcome::Flaky),
        );
        warnings.push(format!("{count} passed only on a retry: {ids}"));
    }
    if let Some(limit @ 1..) = run.plan.work.tests().map(|tests| tests.diagnose)
        && let left @ 1.. = suite.undiagnosed()
    {
        let left = units::counted(left, "failure");
        warnings.push(format!(
            "{left} got no diagnosis; tests.diagnose_limit is {limit}"
        ));
    }
    warnings
}
