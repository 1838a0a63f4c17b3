//! The flakiest and slowest tests of many runs.

use testrig_compare::TestHistory;
use testrig_protocol::units;

use crate::table::Column::{Number, Text};
use crate::table::table;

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
