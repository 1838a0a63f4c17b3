//! `cargo test` and nextest.

use anyhow::Result;

use super::native::{Framework, Native, Results};
use super::suite::{Source, Suite};

#[rustfmt::skip]
pub const SUITES: &[Suite] = &[
    Suite::new(Source::CratesIo, ["hexyl", "0.17.0"], CARGO, "cargo test --no-fail-fast"),
    Suite::new(Source::CratesIo, ["fd-find", "10.5.0"], CARGO, "cargo test --no-fail-fast --no-default-features"),
    Suite::new(Source::CratesIo, ["semver", "1.0.28"], CARGO, "cargo test --no-fail-fast"),
    Suite::new(Source::CratesIo, ["itoa", "1.0.15"], NEXTEST, "cargo nextest run --no-fail-fast"),
    RYU,
];

#[rustfmt::skip]
pub const RYU: Suite =
    Suite::new(Source::CratesIo, ["ryu", "1.0.20"], NEXTEST, "cargo nextest run")
        .prepare(&["cargo nextest run --no-run"]);

const CARGO: Framework = Framework {
    natively: |native| native.lines(&[], of_libtest),
    name: without_binary,
};
const NEXTEST: Framework = Framework {
    natively: with_statuses,
    name: without_binary,
};

/// libtest does not name a test's binary. A doctest's name has spaces.
fn without_binary(id: &str) -> String {
    let parts = id.split_once("::").filter(|_| !id.contains(' '));
    parts.map_or(id, |(_, name)| name).to_owned()
}

fn with_statuses(native: &mut Native) -> Result<Results> {
    let flags = [
        "--status-level=all",
        "--final-status-level=none",
        "--color=never",
    ];
    let printed = native.run(&flags)?.stderr;
    Ok(printed.lines().filter_map(of_nextest).collect())
}

fn of_libtest(line: &str) -> Option<(String, String)> {
    let (name, result) = line.strip_prefix("test ")?.split_once(" ... ")?;
    let outcome = match result {
        _ if result.starts_with("ok") => "passed",
        _ if result.starts_with("FAILED") => "failed",
        _ if result.starts_with("ignored") => "skipped",
        _ => return None,
    };
    let remarks = [" - should panic", " - compile fail", " - compile"];
    let name = remarks
        .iter()
        .find_map(|remark| name.strip_suffix(remark))
        .unwrap_or(name);
    Some((name.to_owned(), outcome.to_owned()))
}

fn of_nextest(line: &str) -> Option<(String, String)> {
    let (status, rest) = line.trim_start().split_once(" [")?;
    let outcome = match status {
        "PASS" | "LEAK" => "passed",
        "FAIL" => "failed",
        "SKIP" => "skipped",
        _ => return None,
    };
    let (_, name) = rest.rsplit_once(' ')?;
    Some((name.to_owned(), outcome.to_owned()))
}
