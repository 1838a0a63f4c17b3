//! What speaks against a suite.

use std::collections::{BTreeMap, BTreeSet};

use testrig_plan::Tests;
use testrig_protocol::record::LeaseState;
use testrig_protocol::suite::{
    Counts, Environment, EnvironmentView, FrameworkVerdict, Outcome, SuiteView,
};
use testrig_protocol::{Verdict, units};

use super::conclusion::concludes;
use super::state::Suite;
use crate::lease::Lease;
use crate::run::Run;

pub(super) fn findings(run: &Run, suite: &Suite, view: &SuiteView) -> Vec<(Verdict, String)> {
    let (mut findings, mut counts, mut halt) = (Vec::new(), Counts::default(), None);
    let is_complete = run.is_complete();
    let environments = run.record.suite.environments.iter().zip(&view.environments);
    for (index, (record, environment)) in environments.enumerate() {
        if is_excused(record, environment, view) {
            continue;
        }
        counts.merge(&environment.counts);
        halt = halt.or(record.halt.as_ref());
        let place = match view.is_matrix() {
            true => format!(" on {}", environment.attributes),
            false => String::new(),
        };
        let (is_empty, has_failures) = (
            environment.counts.total() == 0,
            environment.counts.failures() > 0,
        );
        let no_tests = (
            Verdict::Incomplete,
            format!("`{}` found no tests{place}", view.command),
        );
        findings.extend(match record.conclusion.as_ref().map(|one| &one.verdict) {
            Some(FrameworkVerdict::Failed(why)) => Some((Verdict::Failed, format!("{why}{place}"))),
            Some(FrameworkVerdict::TestsFailed) if suite.has_only_excused_failures(index) => None,
            Some(FrameworkVerdict::TestsFailed) if !has_failures => Some((
                Verdict::Failed,
                format!("{} reports failed tests{place}", view.adapter),
            )),
            Some(FrameworkVerdict::Empty) if !has_failures => Some(no_tests),
            _ if is_empty && view.is_matrix() => {
                Some((Verdict::Incomplete, format!("no test ran{place}")))
            }
            _ if !is_complete => None,
            _ if is_empty => Some(no_tests),
            None if concludes(&run.leases) => Some((
                Verdict::Incomplete,
                format!("{} did not finish its session{place}", view.adapter),
            )),
            _ => None,
        });
    }
    if let Some(why) = failures(suite, view, &counts) {
        findings.insert(0, (Verdict::Failed, why));
    }
    let tests = run.plan.work.tests().filter(|tests| tests.is_filtered());
    if is_complete
        && view.listed > 0
        && tests.is_some_and(|t| !suite.ids().any(|id| t.is_chosen(id)))
    {
        findings.push((Verdict::Incomplete, "no test matches the filter".to_owned()));
    }
    if let left @ 1.. = counts.of(Outcome::NotExecuted) {
        let count = units::counted(left, "test");
        let has_failed_fast =
            counts.failures() > 0 && run.plan.work.tests().is_some_and(|tests| tests.fail_fast);
        let reason = match halt {
            _ if has_failed_fast => {
                format!("{count} did not run, because the run was to fail fast")
            }
            Some(why) => format!("{count} did not run, because {why}"),
            None => format!(
                "{count} did not run: {}{}",
                suite.examples(view, |o| o == Outcome::NotExecuted),
                unmet(suite)
            ),
        };
        findings.push((Verdict::Incomplete, reason));
    }
    findings
}

fn failures(suite: &Suite, view: &SuiteView, counts: &Counts) -> Option<String> {
    // A framework's own retry does not make up for a failure in a repeated suite.
    let is_failure =
        |one: Outcome| one.is_failure() || one == Outcome::Flaky && view.repeat.is_some();
    let failures = counts.present().filter(|(outcome, _)| is_failure(*outcome));
    let count = failures.map(|(_, count)| count).reduce(|a, b| a + b)?;
    let noun = view.repeat.map_or("test", |_| "repetition");
    let ids = suite.examples(view, is_failure);
    Some(format!("{} failed: {ids}", units::counted(count, noun)))
}

/// The end of a sentence on tests that did not run, if no agent had their attributes.
fn unmet(suite: &Suite) -> String {
    let left = suite.table.such_as(|test| !test.settled);
    let needs = left.map(|test| test.outline().unmet.clone());
    let needs = BTreeSet::from_iter(needs.filter(|needs| !needs.is_empty()));
    match needs.is_empty() {
        true => String::new(),
        false => format!("; no agent of the run has {}", units::list(needs, 3)),
    }
}

/// Warns of the patterns that only the results can show to match nothing. Agents warn of the others.
fn unmatched(suite: &Suite, tests: &Tests) -> Vec<String> {
    let mut filters = tests.filter.unmatched(suite.ids());
    filters.retain(|pattern| suite.ids().any(|id| pattern.may_match_within(id)));
    let mut entries = tests.quarantine.unmatched(suite.ids());
    entries.retain(|_| tests.only.is_empty() && !tests.is_filtered());
    let all = [("filter", filters), ("quarantine's", entries)];
    let warnings = all.into_iter().filter(|(_, patterns)| !patterns.is_empty());
    let warnings = warnings.map(|(what, patterns)| {
        let named = units::list(patterns.iter().map(|pattern| format!("`{pattern}`")), 3);
        format!("no test matches the {what} {named}")
    });
    warnings.collect()
}

/// Warns of the tests that only some environments of a matrix list, unless a rule keeps them there.
fn listed_in_some(suite: &Suite, tests: &Tests) -> Option<String> {
    let environments = Some(suite.table.environments.len()).filter(|&count| count > 1)?;
    let mut counts = BTreeMap::<&str, usize>::new();
    for test in (suite.table).such_as(|test| test.part_of.is_none() && test.repetition <= Some(1)) {
        *counts.entry(test.id()).or_default() += 1;
    }
    let is_free =
        |id: &str| (tests.rules.iter()).all(|rule| rule.agents.is_empty() || !rule.covers(id));
    counts.retain(|id, count| *count < environments && is_free(id));
    let ids = units::list(counts.keys().map(|id| id.to_string()), 3);
    (!counts.is_empty()).then(|| {
        format!("not every environment lists these tests, so some did not run them: {ids}")
    })
}

/// Whether the framework passes an environment against its outcomes. It cannot excuse a test that
/// would have taken it down, or one that it has not itself left out.
fn is_excused(record: &Environment, view: &EnvironmentView, suite: &SuiteView) -> bool {
    let is_passed = record
        .conclusion
        .as_ref()
        .is_some_and(|one| one.verdict == FrameworkVerdict::Passed);
    is_passed
        && (suite.repeat.is_none() || suite.listed == 0)
        && view.counts.failures() == view.counts.of(Outcome::Failed)
        && (record.halt.is_some() || view.counts.of(Outcome::NotExecuted) == 0)
}

pub(super) fn trouble(lease: &Lease, tests: &Tests) -> Option<String> {
    let also = match (&lease.record.state, tests.coverage) {
        (LeaseState::Lost, _) if lease.record.suite.redone => {
            let agent = &lease.record.agent;
            return Some(format!(
                "agent {agent} was lost, with its artifacts and reports; its tests were left to others"
            ));
        }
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
    for (record, environment) in run.record.suite.environments.iter().zip(&view.environments) {
        if is_excused(record, environment, view) {
            let counts = environment.counts.in_words();
            warnings.push(format!(
                "{} exits with 0 for {counts}, so the run has passed",
                view.adapter
            ));
        }
    }
    if let flaky @ 1.. = view.counts.of(Outcome::Flaky) {
        let (count, ids) = (
            units::counted(flaky, "flaky test"),
            suite.examples(view, |o| o == Outcome::Flaky),
        );
        warnings.push(format!("{count} passed only on another try: {ids}"));
    }
    if let count @ 1.. = view.counts.of(Outcome::Quarantined) {
        let count = units::counted(count, "quarantined test");
        let ids = suite.examples(view, |o| o == Outcome::Quarantined);
        warnings.push(format!("{count} failed: {ids}"));
    }
    if let Some(tests) = run.plan.work.tests()
        && view.listed > 0
        && view.counts.of(Outcome::NotExecuted) == 0
    {
        warnings.extend(unmatched(suite, tests));
        warnings.extend(listed_in_some(suite, tests));
    }
    if let Some(limit @ 1..) = run.plan.work.tests().map(|tests| tests.diagnose)
        && let left @ 1.. = suite.undiagnosed()
    {
        let left = units::counted(left, "failure");
        warnings.push(match suite.inquiries() < limit {
            true => format!("{left} came to light too late for a diagnosis"),
            false => format!("{left} got no diagnosis; tests.diagnose_limit is {limit}"),
        });
    }
    warnings
}
