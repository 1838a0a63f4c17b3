//! Rust: libtest binaries, from cargo or bare. Each test gets a process of its own.

mod arguments;
mod cargo;
mod doctests;
mod llvm;

use testrig_os::guard::{Exit, Mode, Program};
use testrig_plan::{Adapter, Words};
use testrig_protocol::suite::{Case, Outcome};

use self::arguments::Arguments;
pub(crate) use self::cargo::build;
pub(crate) use self::doctests::run as run_doctests;
pub(crate) use self::llvm::coverage;
use crate::built::Binary;
use crate::listing::{Entry, Found, found};
use crate::{Built, Fault, Place, Suite, UNLIMITED, ask, cases};

/// The id of a failure to build. It stands for every test.
pub(crate) const BUILD: &str = "cargo build";
const DOCTESTS: &str = "doctests";

async fn rustc(base: &Program, question: &str) -> Result<String, Fault> {
    let rustc = base.get("RUSTC").cloned().unwrap_or("rustc".into());
    ask("rustc", &base.with([rustc]).with([question])).await
}

/// Takes a binary that is there already.
pub(crate) fn adopt(command: &Words, place: &Place) -> Result<Built, Fault> {
    let path = place.base.folder.join(&command[0]);
    let program = path.canonicalize().map_err(testrig_files::about(&path))?;
    Ok(Built {
        target: program.parent().unwrap_or(&program).to_owned(),
        binaries: vec![Binary {
            program,
            folder: place.base.folder.clone(),
            ..Binary::default()
        }],
        ..Built::default()
    })
}

fn names_in(listing: &str) -> Vec<String> {
    let names = listing.lines().filter_map(|line| {
        line.strip_suffix(": test")
            .or(line.strip_suffix(": benchmark"))
    });
    names.map(str::to_owned).collect()
}

fn program(suite: &Suite, base: &Program, binary: usize) -> Program {
    let mut program = suite
        .built
        .program(&suite.built.binaries[binary], base, &suite.place);
    if suite.tests.framework.adapter == Adapter::Cargo {
        cargo::add_configured_variables(&mut program, &suite.place);
    }
    program
}

pub(crate) async fn list(suite: &Suite, base: &Program) -> Result<Found, Fault> {
    let (arguments, mut all) = (Arguments::of(&suite.tests.framework.command), Found::new());
    for (index, binary) in suite.built.binaries.iter().enumerate() {
        if binary.opaque {
            all.push(found(binary.name.clone(), Entry::WholeBinary(index)));
            continue;
        }
        let list = program(suite, base, index)
            .with(["--list"])
            .with(&arguments.filters);
        let (finished, text) = crate::read(&list.with(&arguments.harness), UNLIMITED).await;
        if !finished.is_success() {
            let mut fault = Fault::of(
                &format!(
                    "listing {}",
                    binary.program.file_name().unwrap_or_default().display()
                ),
                finished,
            );
            fault.why += "; if this agent cannot run another machine's binaries, set tests.build_once = false";
            return Err(fault);
        }
        all.extend(names_in(&text).into_iter().map(|name| {
            let id = if binary.name.is_empty() {
                name.clone()
            } else {
                format!("{}::{name}", binary.name)
            };
            found(id, Entry::InBinary(index, name))
        }));
    }
    all.extend(
        (!suite.built.doctests.is_empty()).then(|| found(DOCTESTS.to_owned(), Entry::Doctests)),
    );
    Ok(all)
}

/// Runs one test or, without a name, a binary that has no harness.
pub(crate) async fn run(suite: &Suite, base: &Program, binary: usize, name: Option<&str>) -> Case {
    let (arguments, program) = (
        Arguments::of(&suite.tests.framework.command),
        program(suite, base, binary),
    );
    let Some(name) = name else {
        let program = program.with(&arguments.filters).with(&arguments.harness);
        return cases::by_exit_code(
            program.run(Mode::Merged, suite.limit, |_| {}).await,
            suite.limit,
        );
    };
    // Output that libtest captured would be lost in a crash.
    let program = program
        .with(["--exact", name, "--nocapture", "--color=never"])
        .with(&arguments.harness);
    let finished = program.run(Mode::Merged, suite.limit, |_| {}).await;
    let summary = finished
        .output
        .rsplit_once("\ntest result: ")
        .and_then(|(_, rest)| rest.lines().next());
    let says = |count| summary.is_some_and(|summary| summary.contains(count));
    let (outcome, message) = match finished.exit {
        Some(Exit::Code(0)) if says(". 1 passed") => (Outcome::Passed, ""),
        Some(Exit::Code(0)) if says("; 1 ignored") => {
            let reason = finished.output.split_once("... ignored, ");
            (
                Outcome::Skipped,
                reason.map_or("ignored", |(_, reason)| reason),
            )
        }
        Some(Exit::Code(0)) if says("; 0 failed") => {
            (Outcome::NotExecuted, "its binary ran no test of this name")
        }
        Some(Exit::Code(_)) if says("; 1 failed") => (Outcome::Failed, cause(&finished.output)),
        _ => return cases::unfinished(finished, suite.limit),
    };
    Case {
        output: finished.output.clone(),
        ..Case::new(outcome, message)
    }
}

/// Begins with the line that says why a test failed.
fn cause(output: &str) -> &str {
    let after = |mark: &str| output.split_once(mark).map(|(_, rest)| rest);
    let panic = after(" panicked at ").and_then(|rest| Some(rest.split_once('\n')?.1));
    panic
        .or(after("Error: "))
        .or(after("note: "))
        .or(after("error: "))
        .unwrap_or_default()
}

/// For a test, a binary or, with neither, the doctests.
pub(crate) fn reproduction(suite: &Suite, binary: Option<usize>, name: Option<&str>) -> String {
    let command = &suite.tests.framework.command;
    let arguments = Arguments::of(command);
    let Some(binary) = binary.map(|index| &suite.built.binaries[index]) else {
        return testrig_plan::typed(&arguments.doctests());
    };
    let mut words = match suite.tests.framework.adapter {
        Adapter::Cargo => [&arguments.test()[..], &binary.selector, &["--".to_owned()]].concat(),
        _ => command[..1].to_vec(),
    };
    words.extend(
        name.into_iter()
            .flat_map(|name| ["--exact", name])
            .map(String::from),
    );
    testrig_plan::typed(words.iter().chain(&arguments.harness))
}
