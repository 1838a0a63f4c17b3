//! Go: a binary for each package, and a process for each test. Subtests are cases.

mod arguments;

use std::collections::BTreeMap;
use std::time::Duration;

use testrig_os::guard::{Exit, Mode, Program};
use testrig_plan::Words;
use testrig_protocol::suite::{Case, Outcome};
use tokio::task::JoinSet;

use self::arguments::Arguments;
pub(crate) use self::arguments::UNSUPPORTED;
use crate::built::Binary;
use crate::listing::{Entry, Found, found};
use crate::{Built, Fault, Place, Suite, UNLIMITED, ask, cases};

/// A result's line is no longer, so no more is kept of any line.
const LONGEST_LINE: usize = 4096;

pub(crate) async fn build(command: &Words, place: &Place) -> Result<Built, Fault> {
    let arguments = Arguments::of(command);
    if arguments.has_alternative_subtests() {
        return Err(Fault::new(
            "-run has both | and /; put the alternatives in brackets, as in '(TestA|TestB)/case'",
        ));
    }
    let go = |verb| {
        place
            .base
            .with(&arguments.go)
            .with([verb])
            .with(&arguments.choosing)
    };
    let list = go("list")
        .with(["-e", "-f", "{{.ImportPath}}\t{{.Dir}}"])
        .with(&arguments.packages);
    let packages = ask("go list", &list).await?;
    let mut built = Built {
        target: place.scratch.join("go"),
        ..Built::default()
    };
    let (mut building, mut done) = (JoinSet::new(), Vec::new());
    for (number, (package, folder)) in packages
        .lines()
        .filter_map(|line| line.split_once('\t'))
        .enumerate()
    {
        let binary = Binary {
            name: package.to_owned(),
            program: built.target.join(format!("{number}.test")),
            folder: folder.into(),
            // Files that are named on the command line make a package that has no path.
            selector: match package {
                "command-line-arguments" => arguments.packages.clone(),
                _ if package.starts_with("_/") => vec![package[1..].to_owned()],
                _ => vec![package.to_owned()],
            },
            ..Binary::default()
        };
        let build = go("test")
            .with(&arguments.building)
            .with(["-c", "-o"])
            .with([&binary.program])
            .with(&binary.selector);
        if building.len() >= testrig_os::limits::cores().get() {
            done.extend(building.join_next().await.transpose()?);
        }
        building.spawn(async move {
            (
                number,
                binary,
                build.run(Mode::Merged, UNLIMITED, |_| {}).await,
            )
        });
    }
    done.extend(building.join_all().await);
    done.sort_by_key(|(number, ..)| *number);
    for (_, binary, finished) in done {
        if !finished.is_success() {
            built
                .errors
                .push((binary.name, cases::failed(Fault::of("its build", finished))));
        } else if binary.program.exists() {
            built.binaries.push(binary);
        }
    }
    Ok(built)
}

pub(crate) async fn list(suite: &Suite, base: &Program) -> Result<Found, Fault> {
    let (arguments, mut all) = (Arguments::of(&suite.tests.framework.command), Found::new());
    let pattern = if arguments.run.0.is_empty() {
        "."
    } else {
        &arguments.run.0
    };
    for (index, binary) in suite.built.binaries.iter().enumerate() {
        let list = suite
            .built
            .program(binary, base, &suite.place)
            .with([format!("-test.list={pattern}")]);
        let (finished, text) = crate::read(&list.with(&arguments.testing), suite.limit).await;
        if let Some(Exit::Unstarted(_)) = finished.exit {
            return Err(Fault::of(&binary.name, finished));
        }
        // `init` and `TestMain` run before the listing, and may fail or print.
        if !finished.is_success() {
            all.push(found(
                binary.name.clone(),
                Entry::Known(cases::by_exit_code(finished, suite.limit)),
            ));
        }
        let mut names = Vec::new();
        for (line, name) in text
            .lines()
            .filter_map(|line| Some((line, name_at_the_end_of(line)?)))
        {
            // The first name follows whatever was printed without a line end. It is real if it
            // is printed when it is asked for, and not otherwise.
            let times = async |pattern: String| {
                let list = suite
                    .built
                    .program(binary, base, &suite.place)
                    .with([format!("-test.list={pattern}")]);
                crate::read(&list.with(&arguments.testing), suite.limit)
                    .await
                    .1
                    .matches(name)
                    .count()
            };
            if line == name || times(format!("^{name}$")).await > times("^$".to_owned()).await {
                names.push(name);
            }
        }
        let names = names.into_iter();
        all.extend(names.map(|name| {
            found(
                format!("{}::{name}", binary.name),
                Entry::InBinary(index, name.to_owned()),
            )
        }));
    }
    Ok(all)
}

fn name_at_the_end_of(line: &str) -> Option<&str> {
    let word = line
        .rsplit(|letter: char| !letter.is_alphanumeric() && letter != '_')
        .next()?;
    let start = ["Test", "Example", "Fuzz"]
        .iter()
        .filter_map(|start| word.find(start))
        .min()?;
    (!word.starts_with("Benchmark")).then_some(&word[start..])
}

/// A name is an identifier, so nothing in it needs escaping.
fn pattern(name: &str, arguments: &Arguments) -> String {
    format!("^{name}${}", arguments.run.1)
}

pub(crate) async fn run(suite: &Suite, base: &Program, binary: usize, name: &str) -> Vec<Case> {
    let (arguments, binary) = (
        Arguments::of(&suite.tests.framework.command),
        &suite.built.binaries[binary],
    );
    let program = suite.built.program(binary, base, &suite.place);
    let program = program
        .with(["-test.v", "-test.run", &pattern(name, &arguments)])
        .with(&arguments.testing);
    let (mut results, mut line) = (BTreeMap::<String, Case>::new(), Vec::new());
    let read = |bytes: &[u8]| {
        for part in bytes.split_inclusive(|&byte| byte == b'\n') {
            line.extend(part);
            line.drain(..line.len().saturating_sub(LONGEST_LINE));
            if part.ends_with(b"\n")
                && let Some((test, case)) =
                    result_in(&String::from_utf8_lossy(&std::mem::take(&mut line)))
                && test.split('/').next() == Some(name)
                && results
                    .get(&test)
                    .is_none_or(|earlier| earlier.outcome < case.outcome)
            {
                results.insert(test, case);
            }
        }
    };
    let finished = program.run(Mode::Merged, suite.limit, read).await;
    let output = finished.output.clone();
    let own = match (results.remove(name), &finished.exit) {
        (Some(own), Some(Exit::Code(code))) if *code == 0 || own.outcome == Outcome::Failed => own,
        (Some(_), _) => cases::by_exit_code(finished, suite.limit),
        (None, Some(Exit::Code(0))) if output.contains("testing: warning: no tests to run") => {
            Case::new(Outcome::Skipped, "the command's flags leave it out")
        }
        (None, _) => cases::unfinished(finished, suite.limit),
    };
    let subtests = results
        .into_iter()
        .map(|(test, case)| (Some(format!("{}::{test}", binary.name)), test, case));
    let all = [(None, name.to_owned(), own)].into_iter().chain(subtests);
    let complete = |(id, test, mut case): (_, String, Case)| {
        if case.message.is_empty() && case.outcome != Outcome::Passed {
            case.message = cause(&output, &test).to_owned();
        }
        if case.outcome.is_failure() {
            case.output.clone_from(&output);
        }
        Case { id, ..case }
    };
    all.map(complete).collect()
}

/// Reads a line such as `--- PASS: TestCart/empty (0.02s)`, which may follow unfinished output.
fn result_in(line: &str) -> Option<(String, Case)> {
    let (result, rest) = line.rsplit_once("--- ")?.1.split_once(": ")?;
    let outcome = match result {
        "PASS" => Outcome::Passed,
        "FAIL" => Outcome::Failed,
        "SKIP" => Outcome::Skipped,
        _ => return None,
    };
    let (test, time) = rest.trim_end().strip_suffix("s)")?.rsplit_once(" (")?;
    let time = Duration::try_from_secs_f64(time.parse().ok()?).ok()?;
    Some((
        test.to_owned(),
        Case {
            time,
            ..Case::new(outcome, "")
        },
    ))
}

/// The panic, or else the first thing that a test logged.
fn cause<'a>(output: &'a str, test: &str) -> &'a str {
    // Parallel tests take turns, each after a line such as `=== CONT  TestCart/empty`.
    let mut speaker = "";
    let mut own = output.lines().filter(|line| {
        let heading = line
            .split_once("=== ")
            .and_then(|(_, rest)| rest.split_whitespace().nth(1));
        speaker = heading.unwrap_or(speaker);
        speaker
            .strip_prefix(test)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    });
    let panic = output.lines().find(|line| line.starts_with("panic: "));
    panic
        .or_else(|| own.find(|line| line.contains(".go:")))
        .unwrap_or_default()
}

pub(crate) fn reproduction(suite: &Suite, binary: usize, name: &str) -> String {
    let arguments = Arguments::of(&suite.tests.framework.command);
    let (test, run) = (
        ["test".to_owned()],
        ["-count=1".into(), "-run".into(), pattern(name, &arguments)],
    );
    let selector = &suite.built.binaries[binary].selector;
    testrig_plan::typed(
        &[
            &arguments.go[..],
            &test,
            &arguments.choosing,
            &arguments.building,
            &run,
            selector,
            &arguments.testing,
        ]
        .concat(),
    )
}
