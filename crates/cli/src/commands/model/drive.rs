//! `testrig model drive`

use std::path::PathBuf;

use testrig_model::Document;
use testrig_plan::Words;
use testrig_planfile::{Draft, ModelFlags};

use crate::failure::{Failure, Outcome};
use crate::launch::LaunchArgs;
use crate::model_flags::WalkArgs;
use crate::output::tell;

/// Start a model, and run a command here as its executor until the end
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  testrig model drive shop.json --target http://127.0.0.1:8080 -- python3 executor.py
  testrig model drive shop.json --workers 4 --out results -- sh executor.sh
  testrig model drive shop --hub wss://lab:7420 --detach")]
pub(super) struct DriveArgs {
    /// Its files, or the name of one that the hub keeps
    #[arg(required = true)]
    model: Vec<PathBuf>,
    /// The executor, after --. With none, the model waits for `testrig model attach`
    #[arg(last = true)]
    command: Vec<String>,
    #[command(flatten)]
    walk: WalkArgs,
    /// With one executor, the same seed gives the same walk [default: the file's, or a new one]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Report a failure as it was met
    #[arg(long)]
    no_shrink: bool,
    #[command(flatten)]
    launch: LaunchArgs,
}

pub(super) async fn drive(args: DriveArgs) -> Outcome {
    let (command, mut launch) = (args.command, args.launch);
    let draft = async {
        let facts = match &args.model[..] {
            [name] if !name.is_file() && !Document::is_named_like_one(name) => {
                launch.stored_model(&name.to_string_lossy()).await?
            }
            [_, more @ ..] if command.is_empty() && more.iter().any(|word| !word.is_file()) => {
                return Err(Failure::bad_input(
                    "not all of these are files; put -- before the executor's command, as in model.json -- python3 executor.py",
                ));
            }
            files => Document::read(files)?.facts(),
        };
        Ok(Draft::from_model(facts))
    };
    let draft = draft.await;
    let command = (!command.is_empty())
        .then(|| Words::typed(command))
        .transpose()?;
    if launch.detach && command.is_some() {
        tell("note: a detached run outlasts this command, so the hub's agents run its executor");
    }
    let is_here = !launch.detach;
    launch.driver = command.clone().filter(|_| is_here);
    let model = ModelFlags {
        seed: args.seed,
        no_shrink: args.no_shrink,
        command: command.map(|words| (words, is_here)),
        ..args.walk.into()
    };
    launch.launch(draft, model.into(), None).await
}
