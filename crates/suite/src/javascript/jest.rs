//! jest, from version 28 on. A listed test is a file of one project.

use super::{Tool, VARIABLES, is_named};

pub(crate) static JEST: Tool = Tool {
    name: "jest",
    arguments: |words| match words {
        [program, verb, rest @ ..] if is_named(program, &["react-scripts"]) && verb == "test" => {
            Some(rest)
        }
        _ => is_named(&words[0], &["jest"]).then(|| &words[1..]),
    },
    // The plugin refuses `--watch`, because `--watchAll=false` is fine.
    refused: &[(
        "--listTests --collectTests --showConfig --clearCache --init --help -h --version",
        "runs no tests",
    )],
    variables: VARIABLES,
    files: &[
        ("jest.cjs", include_str!("plugin/jest.cjs")),
        ("jest-circus.cjs", include_str!("plugin/jest-circus.cjs")),
        (
            "jest-controller.cjs",
            include_str!("plugin/jest-controller.cjs"),
        ),
        (
            "jest-reporter.cjs",
            include_str!("plugin/jest-reporter.cjs"),
        ),
        ("jest-runner.cjs", include_str!("plugin/jest-runner.cjs")),
        ("jest-worker.cjs", include_str!("plugin/jest-worker.cjs")),
    ],
};
