//! `testrig init`, and `testrig schema`

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::ValueEnum;

use crate::failure::{Failure, Outcome};
use crate::output::{print, tell};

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
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  testrig init load
  testrig init script
  testrig init tests -o nightly.toml")]
pub struct Args {
    /// The kind of run
    #[arg(ignore_case = true)]
    kind: Kind,
    /// The file to write, or - to print it [default: KIND.toml, or script.js]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

/// Print the JSON Schema of plans and run configurations
#[derive(clap::Args)]
#[command(after_help = "Example:\n  testrig schema > testrig.schema.json")]
pub struct SchemaArgs {}

pub fn run(args: Args) -> Outcome {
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
        Kind::Tests => ("tests.toml", include_str!("../starters/tests.toml"), ""),
        Kind::Replay => ("replay.toml", include_str!("../starters/replay.toml"), ""),
        Kind::Model => ("model.toml", include_str!("../starters/model.toml"), ""),
    };
    let path = args.output.unwrap_or(name.into());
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
