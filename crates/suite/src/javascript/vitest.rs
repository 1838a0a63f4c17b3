//! vitest, from version 3 on. A listed test is a file of one project.

use super::{Tool, VARIABLES, is_named};

pub(crate) static VITEST: Tool = Tool {
    name: "vitest",
    arguments: |words| is_named(&words[0], &["vitest"]).then(|| &words[1..]),
    refused: &[
        (
            "--ui --standalone --inspect --inspect-brk --inspectBrk",
            "needs a person at a terminal, and an agent has none",
        ),
        (
            "--merge-reports --mergeReports --clearCache --list-tags --listTags --help -h --version -v",
            "runs no tests",
        ),
    ],
    variables: VARIABLES,
    files: &[
        ("vitest.cjs", include_str!("plugin/vitest.cjs")),
        (
            "vitest-controller.cjs",
            include_str!("plugin/vitest-controller.cjs"),
        ),
        (
            "vitest-runner.cjs",
            include_str!("plugin/vitest-runner.cjs"),
        ),
        (
            "vitest-worker.cjs",
            include_str!("plugin/vitest-worker.cjs"),
        ),
    ],
};
