//! `testrig script accept`

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use testrig_client::{Access, Client, Transfer};
use testrig_protocol::RunId;
use testrig_protocol::units::{counted, printable};
use testrig_protocol::view::RunState;
use testrig_replay::{Document, Script, accept, answers_in, save};
use testrig_report::bundle::{Bundle, RESULTS};

use crate::connection::HubArgs;
use crate::failure::{Failure, Outcome};
use crate::local::LocalRig;
use crate::output::{print, tell};

/// Take what a replay found as the new known good, and leave the rest of the script as it is
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  testrig script accept shop.xml --from 12
  testrig script accept shop.xml --from shop_4107312_results.xml --cause '$.price'")]
pub struct Args {
    /// The script, an XML file
    script: PathBuf,
    /// A run's id, a file of its bundle, or the folder of that
    #[arg(long, value_name = "RUN|BUNDLE")]
    from: String,
    /// Take only this cause; enough of its words will do [default: all]
    #[arg(long, value_name = "TEXT")]
    cause: Option<String>,
    /// Write it here [default: in its place]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The run was made on this machine without a hub [default: if no hub is set]
    #[arg(long, conflicts_with = "hub")]
    local: bool,
    #[command(flatten)]
    hub: HubArgs,
}

pub async fn run(args: Args) -> Outcome {
    let document = Document::read(&args.script)?;
    let Ok(id) = args.from.parse::<RunId>() else {
        let answers = Document::read(&results_of(&args.from)?)?.script;
        return args.take(&document, &[answers]);
    };
    // The rig is chosen as it is for a replay.
    if args.local || args.hub.named()?.is_none() && Access::login()?.is_none() {
        let (rig, client) = LocalRig::start(&[]).await?;
        return rig
            .serve(async |access| args.take(&document, &answers(access, client, id).await?))
            .await;
    }
    let (access, client) = args.hub.connect().await?;
    args.take(&document, &answers(access, client, id).await?)
}

async fn answers(access: Access, mut client: Client, id: RunId) -> Outcome<Vec<Script>> {
    let run = client.run(id).await?;
    let (Some(replay), RunState::Finished) = (&run.replay, run.state) else {
        return Err(Failure::bad_input(format!(
            "run {id} is not a finished replay; `testrig runs list` shows which are"
        )));
    };
    let answers = answers_in(Transfer::new(access).replay_results(&run).await?)?;
    match answers.is_empty() && replay.counts.mismatched > 0 {
        true => Err(Failure::incomplete(format!(
            "the responses of run {id} were lost with its agents; replay again"
        ))),
        false => Ok(answers),
    }
}

fn results_of(from: &str) -> Outcome<PathBuf> {
    let (path, bundle) = (Path::new(from), Bundle::of(from));
    let entries = path.read_dir().into_iter().flatten().flatten();
    let files = entries.map(|entry| entry.path());
    let mut inside = Vec::from_iter(files.filter(|file| file.to_string_lossy().ends_with(RESULTS)));
    let why = match inside.len() {
        1 => return Ok(inside.remove(0)),
        2.. => "holds several bundles; name one of their files",
        _ if bundle.file(RESULTS).is_file() => return Ok(bundle.file(RESULTS)),
        _ if bundle.exists() || path.is_dir() => {
            "has no results file, as after a replay with several threads; name the run by its id"
        }
        _ if path.is_file() => return Ok(path.to_owned()),
        _ => "is neither a run's id nor a bundle; check the path",
    };
    Err(Failure::bad_input(format!("{from} {why}")))
}

impl Args {
    fn take(&self, document: &Document, answers: &[Script]) -> Outcome {
        let taken = accept(document, answers, self.cause.as_deref())?;
        let path = self.output.as_ref().unwrap_or(&self.script);
        if taken.cases > 0 || self.output.is_some() {
            save(path, &taken.bytes)?;
        }
        print(printable(&match taken.cases as u64 {
            0 => format!(
                "{} agrees with that replay, so there is nothing to accept",
                self.script.display()
            ),
            cases => format!("changed {} in {}:", counted(cases, "case"), path.display()),
        }))?;
        taken
            .warning()
            .inspect(|warning| tell(format!("warning: {warning}")));
        for (cause, cases) in taken.causes.iter().take(50) {
            let cases = counted(*cases as u64, "case");
            print(printable(&format!("  {cause}, in {cases}")))?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
