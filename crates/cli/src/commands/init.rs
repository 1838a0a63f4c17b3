//! `testrig init`, and `testrig schema`

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::ValueEnum;
use testrig_plan::Words;

use crate::failure::{Failure, Outcome};
use crate::output::{print, tell};
use crate::test_plan;

/// The starters name the schema in their first line, where editors look.
const SCHEMA_FILE: &str = "testrig.schema.json";

/// What the starter plan of a model names.
const MODEL_FILES: [(&str, &str); 2] = [
    ("model.json", include_str!("../starters/model.json")),
    ("executor.py", include_str!("../starters/executor.py")),
];

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Kind {
    Load,
    Script,
    Tests,
    Replay,
    Model,
}

/// Write a k6 script to start from, or a starter plan with the schema that gives editors completion
///
/// The plan for tests comes from the project in its folder, and installs that project's dependencies on each agent.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  testrig init load
  testrig init script
  testrig init tests
  testrig init tests -o nightly.toml -- pytest -m slow")]
pub struct Args {
    /// The kind of run
    #[arg(ignore_case = true)]
    kind: Kind,
    /// The file to write, or - to print it [default: KIND.toml, or script.js]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// For tests, the command that runs them, after -- [default: the project's usual one]
    #[arg(last = true)]
    command: Vec<String>,
}

/// Print the JSON Schema of plans and run configurations
#[derive(clap::Args)]
#[command(after_help = "Example:\n  testrig schema > testrig.schema.json")]
pub struct SchemaArgs {}

pub fn run(args: Args) -> Outcome {
    let suite = read_project(&args)?;
    let (name, text, flag) = match args.kind {
        Kind::Load => (
            "load.toml",
            include_str!("../starters/load.toml"),
            " --once",
        ),
        Kind::Script => (
            "script.js",
            include_str!("../starters/script.js"),
            " -e BASE_URL=http://localhost:8080 --once",
        ),
        Kind::Tests => ("tests.toml", suite.text.as_str(), ""),
        Kind::Replay => ("replay.toml", include_str!("../starters/replay.toml"), ""),
        Kind::Model => ("model.toml", include_str!("../starters/model.toml"), ""),
    };
    let path = args.output.unwrap_or(name.into());
    if path.as_os_str() == "-" {
        suite.notes.iter().for_each(tell);
        return print(text).map(|()| ExitCode::SUCCESS);
    }
    let unwritten = |path: &Path, error: io::Error| {
        let problem = match error.kind() {
            ErrorKind::AlreadyExists => format!("{} exists already", path.display()),
            _ => format!("cannot write {}: {error}", path.display()),
        };
        Failure::bad_input(format!("{problem}; choose another file with -o"))
    };
    create(&path, text).map_err(|error| unwritten(&path, error))?;
    suite.notes.iter().for_each(tell);
    if args.kind == Kind::Script {
        let path = path.display();
        tell(format!(
            "wrote {path}; edit it, then try `testrig run {path}{flag}`"
        ));
        return Ok(ExitCode::SUCCESS);
    }
    let mut written = vec![path.display().to_string()];
    for (name, text) in MODEL_FILES.into_iter().filter(|_| args.kind == Kind::Model) {
        let beside = path.with_file_name(name);
        match create(&beside, text) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => tell(format!(
                "note: {name} exists already, and the plan uses it as it is"
            )),
            outcome => {
                outcome.map_err(|error| unwritten(&beside, error))?;
                written.push(name.to_owned());
            }
        }
    }
    let schema = path.with_file_name(SCHEMA_FILE);
    let (mut written, current) = (written.join(", "), testrig_planfile::schema());
    match std::fs::read(&schema) {
        Ok(old) if old.trim_ascii() == current.trim().as_bytes() => {}
        Ok(_) => tell(format!(
            "note: {SCHEMA_FILE} is not this version's; `testrig schema` prints that"
        )),
        Err(_) => {
            create(&schema, &current).map_err(|error| unwritten(&schema, error))?;
            written += &format!(" and {SCHEMA_FILE}");
        }
    }
    let advice = match args.kind == Kind::Model || suite.is_ready {
        true => "try",
        false => "edit the plan, then try",
    };
    tell(format!(
        "wrote {written}; {advice} `testrig run {}{flag}`",
        path.display()
    ));
    Ok(ExitCode::SUCCESS)
}

/// The plan is empty for another kind than tests.
fn read_project(args: &Args) -> Outcome<test_plan::TestPlan> {
    let folder = args.output.as_deref().and_then(Path::parent);
    let folder = folder.unwrap_or(Path::new(""));
    match (args.kind, &args.command[..]) {
        (Kind::Tests, []) => test_plan::write(folder, &[]),
        (Kind::Tests, words) => test_plan::write(folder, &Words::typed(words.to_vec())?),
        (_, []) => Ok(Default::default()),
        _ => Err(Failure::bad_input(
            "only `testrig init tests` takes a command; leave out what follows --",
        )),
    }
}

fn create(path: &Path, text: &str) -> io::Result<()> {
    File::create_new(path)?.write_all(text.as_bytes())
}

pub fn schema() -> Outcome {
    print(testrig_planfile::schema()).map(|()| ExitCode::SUCCESS)
}
