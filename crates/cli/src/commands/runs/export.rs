//! `testrig runs export`

use std::fs::File;
use std::path::PathBuf;

use testrig_client::{Access, Client};
use testrig_protocol::RunId;
use testrig_report::Format;

use crate::choices::one_of;
use crate::failure::{Failure, Outcome};
use crate::output::{print, print_json};
use crate::results;

/// Write a run as HTML, JSON, JUnit XML, CSV or Markdown
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  testrig runs export 12 -o report.html\n  testrig runs export 12 --format csv"
)]
pub struct Args {
    /// The run
    id: RunId,
    /// `csv` has a row for each step, test, case or element, and `timeline` for each second of a load [default: by the file's ending, or else markdown]
    #[arg(long, ignore_case = true, value_parser = one_of(Format::ALL))]
    format: Option<Format>,
    /// The file to write [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Args {
    pub async fn run(self, access: &Access, client: &mut Client) -> Outcome<()> {
        let format = match (self.format, &self.output) {
            (Some(format), _) => format,
            (_, None) => Format::Markdown,
            (_, Some(path)) => Format::of_file(path).ok_or_else(|| Failure::bad_input(format!("the ending of {} names no format; use .html, .json, .xml, .csv or .md, or pass --format", path.display())))?,
        };
        let run = client.run(self.id).await?;
        if format == Format::Timeline && run.load.is_none() {
            return Err(Failure::bad_input(format!(
                "only a load has a timeline, and run {} is not a load; use --format csv",
                run.id
            )));
        }
        let results = results::fetch((access, client), &run, true).await?;
        match self.output {
            Some(path) => File::create(&path)
                .and_then(|mut file| format.write(&results, &mut file))
                .map_err(|error| {
                    Failure::bad_input(format!(
                        "cannot write {}: {error}; choose another --output",
                        path.display()
                    ))
                }),
            None if format == Format::Json => print_json(&results),
            None => {
                let mut text = Vec::new();
                format.write(&results, &mut text)?;
                print(String::from_utf8_lossy(&text))
            }
        }
    }
}
