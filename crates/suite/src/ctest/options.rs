//! What ctest is told by its flags, its preset and its variables.

use std::ffi::OsStr;
use std::path::PathBuf;

use serde_json::Value;
use testrig_os::guard::Program;
use testrig_plan::{Invalid, Tests, Words};

use super::NAME;
use super::presets::Preset;
use crate::Fault;
use crate::binaries::CommandLine;
use crate::framework::{Setting, refuse};

const JOBS: &str = "CTEST_PARALLEL_LEVEL";
const NO_TESTS: &str = "CTEST_NO_TESTS_ACTION";
pub(super) const VARIABLES: [&str; 3] = [JOBS, NO_TESTS, "CMAKE_CONFIG_TYPE"];
const PRINTING: &str =
    "-V --verbose -VV --extra-verbose --debug -Q --quiet --progress --output-on-failure";
/// The flags that choose among the tests which the patterns match.
const CHOOSING: [&str; 4] = [
    "-I",
    "--tests-information",
    "--tests-from-file",
    "--exclude-from-file",
];
const REFUSED: [(&str, &str); 7] = [
    (
        "-N --show-only --print-labels --list-presets --help -h --version",
        "runs no tests",
    ),
    (
        "-D --dashboard -M --test-model -T --test-action -S --script -SP --script-new-process",
        "runs the steps of a dashboard, which are about one process on one machine",
    ),
    ("--build-and-test", "builds a project, and lists no tests"),
    (
        "--rerun-failed -F",
        "needs the log of ctest's last run; --only-failed does the same",
    ),
    (
        "-O --output-log",
        "would be written by each ctest process anew; --output-junit is merged",
    ),
    ("-U --union", "keeps testrig from choosing tests by number"),
    (
        "--stop-time",
        "is about one process; timeouts.run ends a run",
    ),
];

/// With `--adapter`, the command may be a script that passes its arguments on to ctest.
fn command_line(command: &Words) -> CommandLine {
    let program = command.position_of(NAME);
    CommandLine::new(command, program.unwrap_or(CommandLine::start_of(command)))
}

pub(super) fn check(tests: &Tests) -> Result<(), Invalid> {
    if tests.coverage {
        return Err(Invalid::new(
            "the ctest adapter cannot measure coverage",
            "leave out --coverage, and run gcov after a local run",
        ));
    }
    refuse(&command_line(&tests.framework.command).flags, &REFUSED)
}

pub(super) struct Options {
    /// The command, without the flags that testrig gives itself.
    line: CommandLine,
    /// The same, as a person would type it.
    pub typed: Vec<String>,
    /// The flags that choose among the tests which the patterns match.
    pub choice: Vec<String>,
    /// How many tests may run at once, unless that is left to the machine.
    pub jobs: Option<u32>,
    /// The path of the JUnit file, from the build folder.
    pub junit: Option<PathBuf>,
    pub no_tests: Option<String>,
    pub has_timeout: bool,
    pub repeats: bool,
    pub stops_on_failure: bool,
}

impl Options {
    pub fn new(setting: &Setting) -> Result<Self, Fault> {
        let base = &setting.place.base;
        let mut line = command_line(&setting.place.command(&setting.tests));
        let preset = Preset::read(&base.folder, line.value("--preset"));
        let is_on = |pointer| preset.get(pointer) == Some(&Value::Bool(true));
        for pointer in ["/output/quiet", "/filter/include/useUnion"] {
            if is_on(pointer) {
                return Err(Fault::new(format!(
                    "the preset has {pointer}, with which testrig cannot follow ctest; use a preset that sets it to false"
                )));
            }
        }
        line.take_switches(PRINTING);
        line.take_all("--max-width");
        let mut choice = Vec::new();
        for name in CHOOSING {
            choice.extend(
                line.take(name)
                    .into_iter()
                    .flat_map(|value| [name.to_owned(), value]),
            );
        }
        let jobs = (line.take("-j --parallel"))
            .or_else(|| preset.text("/execution/jobs"))
            .or_else(|| preset.text(&format!("/environment/{JOBS}")))
            .or_else(|| line.variable(base, JOBS));
        let jobs = match jobs.as_deref().unwrap_or("1") {
            "" | "0" => None,
            jobs => Some(jobs.parse().map_err(|_| {
                Fault::new(format!(
                    "ctest cannot run `{jobs}` tests at once; give -j a number"
                ))
            })?),
        };
        let junit = match line.take("--output-junit") {
            Some(path) => Some(path.into()),
            None => preset.path("/output/outputJUnitFile")?,
        };
        let no_tests = (line.take("--no-tests"))
            .or_else(|| preset.text("/execution/noTestsAction"))
            .or_else(|| line.variable(base, NO_TESTS));
        Ok(Self {
            typed: [line.typed_program(), line.flags.clone()].concat(),
            choice,
            jobs,
            junit,
            no_tests,
            has_timeout: line.has("--timeout") || preset.get("/execution/timeout").is_some(),
            repeats: line.has("--repeat --repeat-until-fail")
                || preset.get("/execution/repeat").is_some(),
            stops_on_failure: line.has("--stop-on-failure") || is_on("/execution/stopOnFailure"),
            line,
        })
    }

    pub fn program(&self, base: &Program) -> Program {
        let mut program = self.line.environment(base);
        // With either, a test's output could be taken for ctest's own.
        for name in ["CTEST_OUTPUT_ON_FAILURE", "CTEST_PROGRESS_OUTPUT"] {
            program.variables.remove(OsStr::new(name));
        }
        program.with(&self.line.program).with(&self.line.flags)
    }

    /// The commands that would make the build folder on an agent.
    pub fn setup(&self) -> String {
        match (self.line.value("--preset"), self.line.value("--test-dir")) {
            (Some(name), _) => format!("cmake --preset {name} && cmake --build --preset {name}"),
            (_, folder) => {
                let folder = folder.unwrap_or("build".to_owned());
                format!("cmake -B {folder} && cmake --build {folder}")
            }
        }
    }

    /// The command for a plan that is beside `CMakeLists.txt`.
    pub fn planned(&self, command: &Words) -> String {
        match self.line.has("--preset --test-dir") {
            true => command.to_string(),
            false => format!("{command} --test-dir build"),
        }
    }
}
