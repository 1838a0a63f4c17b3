//! jest, vitest, mocha and `node --test`.

use anyhow::Result;
use serde_json::Value;

use super::native::{Framework, Native, Results};
use super::suite::{Source, Suite};

#[rustfmt::skip]
pub const SUITES: &[Suite] = &[
    COMMANDER,
    Suite::new(Source::Npm, ["zod", "4.6.7"], VITEST, "npx vitest run src/v4/mini")
        .prepare(&["set -- vitest@4.1.12", INSTALL]).setup(COPY_PACKAGES),
    Suite::new(Source::Npm, ["lunr", "2.3.9"], MOCHA, "npx mocha test/*.js -u tdd -r test/test_helper.js")
        .prepare(&["set -- mocha@11.7.5 chai@3.5.0 word-list@1.0.1", INSTALL]).setup(COPY_PACKAGES),
    Suite::new(Source::Npm, ["find-my-way", "9.11.0"], NODE, "node --test")
        .prepare(&["set -- proxyquire@2.1.3 rfdc@1.4.1", INSTALL]).setup(COPY_PACKAGES),
];

#[rustfmt::skip]
pub const COMMANDER: Suite =
    Suite::new(Source::DebianDsc, ["node-commander", "9.4.1"], JEST, "npx jest --maxWorkers=2")
        .prepare(&["set -- jest@29.7.0 ts-jest@29.2.5 typescript@4.9.5 @types/jest@29.5.14 @types/node@16.18.126", INSTALL])
        .setup(COPY_PACKAGES);

/// Installs the script's arguments, in place of all that the package's developers use.
const INSTALL: &str = r#"npm pkg delete devDependencies; rm -f package-lock.json
npm install --ignore-scripts --no-audit --save-dev --save-exact "$@"
echo node_modules >>.gitignore"#;
const COPY_PACKAGES: &str = "cp -a '$SOURCES/node_modules' .";

const JEST: Framework = Framework::new(|native| of_jest(native, "--json"));
const VITEST: Framework = Framework::new(|native| of_jest(native, "--reporter=json"));
/// The report joins titles with spaces.
const MOCHA: Framework = Framework {
    natively: of_mocha,
    name: |id| id.replace("::", " "),
};
/// The report does not name a test's file.
const NODE: Framework = Framework {
    natively: of_node,
    name: |id| id.split_once("::").map_or(id, |(_, name)| name).to_owned(),
};

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn relative<'a>(native: &Native, path: &'a str) -> &'a str {
    let folder = format!("{}/", native.folder.display());
    path.trim_start_matches(&folder)
}

/// vitest writes jest's format too.
fn of_jest(native: &mut Native, flag: &str) -> Result<Results> {
    let report = native.json(&[flag, "--outputFile=outcomes.json"])?;
    let mut results = Results::new();
    for file in items(&report["testResults"]) {
        for test in items(&file["assertionResults"]) {
            let mut id = vec![relative(native, text(&file["name"]))];
            id.extend(items(&test["ancestorTitles"]).map(text));
            id.push(text(&test["title"]));
            let outcome = match text(&test["status"]) {
                "pending" | "todo" => "skipped",
                status => status,
            };
            results.push((id.join("::"), outcome.to_owned()));
        }
    }
    Ok(results)
}

fn of_mocha(native: &mut Native) -> Result<Results> {
    let report = native.json(&["--reporter=json", "--reporter-option=output=outcomes.json"])?;
    let lists = [
        ("passes", "passed"),
        ("pending", "skipped"),
        ("failures", "failed"),
    ];
    let mut results = Results::new();
    for (list, outcome) in lists {
        for test in items(&report[list]) {
            let file = relative(native, text(&test["file"]));
            let name = format!("{file} {}", text(&test["fullTitle"])).replace("::", " ");
            results.push((name, outcome.to_owned()));
        }
    }
    Ok(results)
}

/// Each test has a line `# Subtest: NAME` before those within it, and its point after them.
fn of_node(native: &mut Native) -> Result<Results> {
    let tap = native.run(&["--test-reporter=tap"])?.stdout;
    let (mut results, mut titles) = (Results::new(), Vec::new());
    for line in tap.lines() {
        let (trimmed, depth) = (
            line.trim_start(),
            (line.len() - line.trim_start().len()) / 4,
        );
        if let Some(title) = trimmed.strip_prefix("# Subtest: ") {
            titles.truncate(depth);
            // A file without tests is one, which has its path as its name.
            let title = relative(native, title);
            titles.push(title.replace("\\#", "#").replace("\\\\", "\\"));
        } else if trimmed == "type: 'suite'" {
            // A suite is a result only if it is skipped as a whole.
            results.pop_if(|(_, outcome)| outcome != "skipped");
        } else if trimmed.starts_with("ok ") || trimmed.starts_with("not ok ") {
            let outcome = match trimmed {
                _ if trimmed.contains(" # SKIP") || trimmed.contains(" # TODO") => "skipped",
                _ if trimmed.starts_with("ok") => "passed",
                _ => "failed",
            };
            titles.truncate(depth + 1);
            results.push((titles.join("::"), outcome.to_owned()));
        }
    }
    Ok(results)
}
