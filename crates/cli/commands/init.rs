//! `testrig init`, and `testrig schema`

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use testrig_plan::{Kind, SCHEMA};

use crate::choices::one_of;
use crate::failure::{Failure, Outcome};
use crate::output::{print, tell};

/// The starters name it in their first line, where editors look.
const SCHEMA_FILE: &str = "testrig.schema.json";

/// Write a starter plan, and the schema that gives editors completion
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
    let written = File::create_new(&path).and_then(|mut file| file.write_all(text.as_bytes()));
    let (written, name) = (
        written.and_then(|()| std::fs::write(path.with_file_name(SCHEMA_FILE), SCHEMA)),
        path.display(),
    );
    written.map_err(|error| match error.kind() {
        ErrorKind::AlreadyExists => Failure::bad_input(format!(
            "{name} exists already; choose another file with -o"
        )),
        _ => Failure::bad_input(format!(
            "cannot write {name}: {error}; choose another file with -o"
        )),
    })?;
    tell(format!(
        "wrote {name} and {SCHEMA_FILE}; edit the plan, then try `testrig run {name}{flag}`"
    ));
    Ok(ExitCode::SUCCESS)
}

pub fn schema() -> Outcome {
    print(SCHEMA).map(|()| ExitCode::SUCCESS)
}
