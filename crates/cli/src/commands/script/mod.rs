//! `testrig script`

mod accept;
mod capture;
mod import;
mod learn;

use std::path::{Path, PathBuf};

use clap::Subcommand;
use testrig_protocol::units::{self, counted};
use testrig_replay::Recording;

use crate::failure::{Failure, Outcome};
use crate::output::{print, tell};

/// Make scripts for replays, and keep them true
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  testrig script capture --target http://127.0.0.1:8080 -o shop.xml
  testrig script import session.har -o shop.xml
  testrig script learn shop.xml --target http://127.0.0.1:8080
  testrig script accept shop.xml --from 12")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Capture(capture::Args),
    Import(import::Args),
    Learn(learn::Args),
    Accept(accept::Args),
}

pub async fn run(args: Args) -> Outcome {
    match args.command {
        Command::Capture(args) => capture::run(args).await,
        Command::Import(args) => import::run(args).await,
        Command::Learn(args) => learn::run(args).await,
        Command::Accept(args) => accept::run(args).await,
    }
}

/// For a command that makes a new file.
#[derive(clap::Args)]
struct NewFile {
    /// The file to write; one that exists is kept as FILE.bak
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
    /// Why it is recorded, for its control element
    #[arg(long, value_name = "TEXT")]
    purpose: Option<String>,
}

impl NewFile {
    fn name(&self) -> String {
        let stem = self.output.file_stem().unwrap_or_default();
        stem.to_string_lossy().into_owned()
    }

    /// Shows that the file can be written, before any work is spent on it.
    fn check(&self) -> Outcome<()> {
        let folder = Path::new(".").join(self.output.parent().unwrap_or(Path::new("")));
        let why = match tempfile::tempfile_in(folder) {
            _ if self.output.is_dir() => "it is a folder".to_owned(),
            Err(error) => error.kind().to_string(),
            Ok(_) => return Ok(()),
        };
        Err(Failure::bad_input(format!(
            "cannot write {}: {why}; choose another file with -o",
            self.output.display()
        )))
    }

    fn back_up(&self) -> Outcome<()> {
        if self.output.is_file() {
            let copy = self.output.with_added_extension("bak");
            std::fs::copy(&self.output, &copy).map_err(|error| {
                Failure::bad_input(format!("cannot write {}: {error}", copy.display()))
            })?;
            let (file, copy) = (self.output.display(), copy.display());
            tell(format!("note: the earlier {file} is kept as {copy}"));
        }
        Ok(())
    }

    fn describe(&self, recording: &Recording) -> Outcome<()> {
        let cases = counted(recording.script.cases.len() as u64, "case");
        let links = counted(recording.links as u64, "linked value");
        let summary = format!("wrote {}: {cases}, with {links}", self.output.display());
        print(units::printable(&summary))?;
        if !recording.variables.is_empty() {
            print("its secrets are variables; supply them by --var, or in the environment:")?;
        }
        recording
            .variables
            .iter()
            .try_for_each(|name| print(format!("  --var {name}=...  or  {}", name.to_uppercase())))
    }
}
