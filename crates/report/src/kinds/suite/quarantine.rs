//! The quarantined tests of a run, and whether each may come out.

use std::collections::BTreeMap;

use serde::Serialize;
use testrig_protocol::suite::{Outcome, TestResult};
use testrig_protocol::units;

use crate::table::Column::{State, Text};
use crate::table::{Table, table};

/// A test that fails one time in seven passes this often in a row less than one time in twenty.
const ENOUGH_PASSES: u32 = 20;

/// The field names are a promise.
#[derive(Serialize)]
pub(crate) struct QuarantinedTest {
    id: String,
    /// The worst of its results.
    outcome: Outcome,
    /// This run counts too.
    passes_in_a_row: u32,
    can_leave: bool,
}

/// Those that can leave come first.
pub(crate) fn quarantined(results: &[TestResult]) -> Vec<QuarantinedTest> {
    let mut by_id = BTreeMap::<&str, Vec<&TestResult>>::new();
    for result in results.iter().filter(|r| r.quarantined_passes.is_some()) {
        by_id.entry(&result.id).or_default().push(result);
    }
    let tests = by_id.into_iter().filter_map(|(id, all)| {
        let passes = all.iter().filter(|one| one.outcome == Outcome::Passed);
        let passes_in_a_row = match all.iter().any(|one| one.has_ever_failed()) {
            true => 0,
            false => all[0].quarantined_passes? + passes.count() as u32,
        };
        Some(QuarantinedTest {
            id: id.to_owned(),
            outcome: all.iter().map(|one| one.outcome).max()?,
            passes_in_a_row,
            can_leave: passes_in_a_row >= ENOUGH_PASSES,
        })
    });
    let mut tests = Vec::from_iter(tests);
    tests.sort_by_key(|test| !test.can_leave);
    tests
}

pub(super) fn list(tests: &[QuarantinedTest]) -> Table {
    let row = |test: &QuarantinedTest| {
        let outcome = match test.outcome {
            Outcome::Quarantined => Outcome::Failed,
            outcome => outcome,
        };
        let passes = units::count(test.passes_in_a_row.into());
        let streak = match test.can_leave {
            true => format!("{passes}, so it can come out"),
            false => format!("{passes} of {ENOUGH_PASSES}"),
        };
        [test.id.clone(), outcome.to_string(), streak]
    };
    let columns = [
        Text("in quarantine"),
        State("this run"),
        Text("passes in a row"),
    ];
    table(columns, tests.iter().map(row))
}
