//! `testrig script import`

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use testrig_planfile::{Draft, Flags, Supplied};
use testrig_protocol::units::{self, count, printable};
use testrig_replay::import::{Error, Import, Imported, Report, advice_on};
use testrig_replay::{Line, save};

use super::NewFile;
use crate::failure::{Failure, Outcome};
use crate::layers::LayerArgs;
use crate::output::{print, tell};

const BETWEEN_PROGRESS: Duration = Duration::from_secs(5);

/// Make a script or a load of a HAR file, a Postman collection, a .http file, curl commands or an access log
#[derive(clap::Args)]
#[command(
    after_help = "\
Examples:
  testrig script import session.har -o shop.xml
  testrig script import shop.postman_collection.json --env staging.json --target http://127.0.0.1:8080 -o shop.xml
  testrig script import access.log --as-plan -o mix.toml",
    mut_arg("target", |target| target.help("The known-good server to record the answers from; no other is contacted"))
)]
pub struct Args {
    /// The file to import; its format is told from its content
    #[arg(value_name = "FILE")]
    input: PathBuf,
    /// Keep the requests to this host; may be repeated [default: the one that has the most]
    #[arg(long)]
    host: Vec<String>,
    /// A Postman environment's file, or the name or file of a .http file's environment; may be repeated
    #[arg(long, visible_alias = "environment", value_name = "FILE|NAME")]
    env: Vec<String>,
    /// A value for one of the file's variables; may be repeated
    #[arg(long = "var", value_name = "K=V")]
    values: Vec<Supplied>,
    /// Send requests that may change data to the target, and keep those of a log
    #[arg(long)]
    allow_writes: bool,
    /// Write the plan of a load, in place of a script
    #[arg(long)]
    as_plan: bool,
    #[command(flatten)]
    file: NewFile,
    #[command(flatten)]
    layers: LayerArgs,
}

pub async fn run(args: Args) -> Outcome {
    args.file.check()?;
    let mut target = None;
    if args.layers.names_a_target() {
        let draft = Draft::from_script(&args.file.output);
        target = Some(Line::open(args.layers.lay_settings(draft, Flags::default())?).await?);
    }
    let source = args.input.file_name().unwrap_or_default().display();
    let import = Import {
        purpose: (args.file.purpose.clone()).unwrap_or(format!("imported from {source}")),
        name: args.file.name(),
        file: args.input,
        hosts: args.host,
        environments: args.env,
        values: args.values,
        target,
        allow_writes: args.allow_writes,
        as_plan: args.as_plan,
    };
    let (mut report, mut told) = (Report::default(), Instant::now());
    let mut progress = |done: usize, all: usize| {
        if told.elapsed() >= BETWEEN_PROGRESS {
            told = Instant::now();
            let (done, all) = (count(done as u64), count(all as u64));
            tell(format!("{done} of {all} entries"));
        }
    };
    let imported = import.run(&mut report, &mut progress).await;
    report.lines().into_iter().try_for_each(print)?;
    match imported {
        Err(Error::Input(invalid)) => return Err(invalid.into()),
        Err(Error::Target(invalid)) => {
            return Err(Failure::incomplete(invalid.sentence()).and("nothing was written"));
        }
        Ok(Imported::Script(recording)) => {
            let text = recording.script.to_string();
            if text.len() > 512 << 20 {
                return Err(Failure::bad_input(
                    "the script would have over 512 MiB; import a part of the file",
                ));
            }
            write(&args.file, &text)?;
            args.file.describe(&recording)?;
            explain(&recording.variables)?;
        }
        Ok(Imported::Plan(plan)) => {
            write(&args.file, &plan.text)?;
            let name = args.file.output.display().to_string();
            print(printable(&format!("wrote {name}; {}", plan.advice(&name))))?;
            if !plan.secrets.is_empty() {
                let names = units::list(plan.secrets.clone(), usize::MAX);
                print(format!("set its secrets in the environment: {names}"))?;
                explain(&plan.secrets)?;
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn explain(variables: &[String]) -> Outcome<()> {
    let mut lines = variables.iter().filter_map(|name| advice_on(name));
    lines.try_for_each(print)
}

fn write(file: &NewFile, text: &str) -> Outcome<()> {
    file.back_up()?;
    Ok(save(&file.output, text.as_bytes())?)
}
