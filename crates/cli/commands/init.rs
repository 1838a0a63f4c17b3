//! `testrig init`, and `testrig schema`

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use testrig_plan::Kind;

use crate::choices::one_of;
use crate::failure::{Failure, Outcome};
use crate::output::{print, tell};

/// The starters name the schema in their first line, where editors look.
const SCHEMA_FILE: &str = "testrig.schema.json";

/// What the starter plan of a model names.
const MODEL_FILES: [(&str, &str); 2] = [
    ("model.json", include_str!("../starters/model.json")),
    ("executor.py", include_str!("../starters/executor.py")),
];

/// Write a starter plan, the schema that gives editors completion, and for a model a graph and an executor
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  testrig init load
  testrig init tests -o nightly.toml")]
pub struct Args {
    /// The kind of run
    #[arg(ignore_case = true, value_parser = one_of(Kind::ALL))]
    kind: Kind,
    /// The file to write, or - to print the plan [default: KIND.toml]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

/// Print the JSON Schema of plans and run configurations
#[derive(clap::Args)]
#[command(after_help = "Example:\n  testrig schema > testrig.schema.json")]
pub struct SchemaArgs {}

pub fn run(args: Args) -> Outcome {
    let (text, flag) = match args.kind {
        Kind::Load => (include_str!("../starters/load.toml"), " --once"),
        Kind::Tests => (include_str!("../starters/tests.toml"), ""),
        Kind::Replay => (include_str!("../starters/replay.toml"), ""),
        Kind::Model => (include_str!("../starters/model.toml"), ""),
    };
    let path = args.output.unwrap_or(format!("{}.toml", args.kind).into());
    if path.as_os_str() == "-" {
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
    std::fs::write(&schema, testrig_planfile::schema())
        .map_err(|error| unwritten(&schema, error))?;
    let advice = if args.kind == Kind::Model {
        "try"
    } else {
        "edit the plan, then try"
    };
    tell(format!(
        "wrote {} and {SCHEMA_FILE}; {advice} `testrig run {}{flag}`",
        written.join(", "),
        path.display()
    ));
    Ok(ExitCode::SUCCESS)
}

fn create(path: &Path, text: &str) -> io::Result<()> {
    File::create_new(path)?.write_all(text.as_bytes())
}

pub fn schema() -> Outcome {
    print(testrig_planfile::schema()).map(|()| ExitCode::SUCCESS)
}
