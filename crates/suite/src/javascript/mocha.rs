//! mocha. Its plugin is `plugin/mocha.cjs`.

use super::{Tool, is_named};

pub(crate) static MOCHA: Tool = Tool {
    name: "mocha",
    arguments: |words| is_named(&words[0], &["mocha", "_mocha"]).then(|| &words[1..]),
    refused: &[
        ("--watch -w", "needs a person at a terminal"),
        ("--inspect --inspect-brk", "needs a debugger"),
        (
            "--dry-run --list-reporters --list-interfaces",
            "runs no tests",
        ),
    ],
    variables: &[
        "CI",
        "NODE_ENV",
        "NODE_OPTIONS",
        "MOCHA_OPTIONS",
        "MOCHA_FILE",
    ],
    files: &[
        ("measuring.cjs", include_str!("plugin/measuring.cjs")),
        ("mocha.cjs", include_str!("plugin/mocha.cjs")),
        ("mocha-cases.cjs", include_str!("plugin/mocha-cases.cjs")),
        ("mocha-ports.cjs", include_str!("plugin/mocha-ports.cjs")),
        ("mocha-worker.cjs", include_str!("plugin/mocha-worker.cjs")),
    ],
};
