//! `playwright test`. Its plugin is `plugin/playwright.cjs`.

use super::{Tool, is_named};

pub(crate) static PLAYWRIGHT: Tool = Tool {
    name: "playwright",
    arguments: |words| match words {
        [program, verb, rest @ ..] if is_named(program, &["playwright"]) && verb == "test" => {
            Some(rest)
        }
        _ => None,
    },
    refused: &[
        (
            "--ui --ui-host --ui-port --debug",
            "needs a person at a screen",
        ),
        ("--list", "runs no tests"),
        (
            "--last-failed --last-failed-file",
            "needs a file of the last run's; use --only-failed",
        ),
    ],
    variables: &[
        "CI",
        "NODE_ENV",
        "NODE_OPTIONS",
        "PLAYWRIGHT_JSON_OUTPUT_NAME",
        "PLAYWRIGHT_JUNIT_OUTPUT_NAME",
    ],
    files: &[
        ("playwright.cjs", include_str!("plugin/playwright.cjs")),
        (
            "playwright-controller.cjs",
            include_str!("plugin/playwright-controller.cjs"),
        ),
        (
            "playwright-plan.cjs",
            include_str!("plugin/playwright-plan.cjs"),
        ),
        (
            "playwright-results.cjs",
            include_str!("plugin/playwright-results.cjs"),
        ),
        (
            "playwright-worker.cjs",
            include_str!("plugin/playwright-worker.cjs"),
        ),
    ],
};
