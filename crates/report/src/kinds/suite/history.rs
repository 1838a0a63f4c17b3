//! The flakiest and slowest tests of many runs.

use std::collections::BTreeSet;

use testrig_compare::TestHistory;
use testrig_plan::TestPattern;
use testrig_protocol::units;

use crate::table::Column::{Number, Text};
use crate::table::table;

/// A key for a plan, with those of these tests that are not in quarantine yet.
pub fn quarantine_entries(tests: &[TestHistory]) -> Option<String> {
    let free = tests.iter().filter(|test| !test.is_quarantined);
    let ids = BTreeSet::from_iter(free.map(|test| &test.id));
    let lines = ids.iter().map(|id| {
        let pattern = TestPattern::of_id(id).to_string();
        // TOML reads the escapes of JSON, and has them for all that a terminal should not get.
        let quoted = serde_json::Value::from(pattern).to_string();
        let escaped = quoted.chars().map(|letter| match letter.is_control() {
            true => format!("\\u{:04x}", u32::from(letter)),
            false => letter.to_string(),
        });
        format!("  {},\n", String::from_iter(escaped))
    });
    let lines = String::from_iter(lines);
    (!ids.is_empty()).then(|| format!("quarantine = [\n{lines}]"))
}

pub fn test_histories(tests: &[TestHistory]) -> String {
    let columns = [
        Number("runs"),
        Number("flaky"),
        Number("failed"),
        Number("mean"),
        Number("max"),
        Number("last flaky"),
        Text("test"),
        Text("environment"),
        Text("suite"),
    ];
    let has_several = tests.iter().any(|test| test.name != tests[0].name);
    let row = |test: &TestHistory| {
        let [runs, flaky, failed] =
            [test.runs, test.flaky, test.failed].map(|count| units::count(count.into()));
        let last = String::from_iter(test.last_flaky.map(|run| format!("run {run}")));
        [
            runs,
            flaky,
            failed,
            units::seconds(test.mean_seconds),
            units::seconds(test.max_seconds),
            last,
            test.id.clone(),
            test.environment.to_string(),
            if has_several {
                test.name.clone()
            } else {
                String::new()
            },
        ]
    };
    table(columns, tests.iter().map(row))
        .without_blanks()
        .to_string()
}
