//! `testrig model`

mod attach;
mod drive;
mod offline;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Subcommand;
use testrig_model::Document;
use testrig_planfile::{Draft, ModelFlags};
use testrig_protocol::client::{Action, HubAction};

use self::attach::{AttachArgs, attach};
use self::drive::{DriveArgs, drive};
pub use self::offline::check;
use self::offline::paths;
use crate::connection::HubArgs;
use crate::failure::Outcome;
use crate::layers::Checked;
use crate::model_flags::WalkArgs;
use crate::output::{print, print_json, print_lines, tell};

/// Check, walk, store and execute graph models
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  testrig model check shop.json
  testrig model drive shop.json -- python3 executor.py")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Args)]
struct Files {
    /// The model, in GraphWalker's JSON or yEd's GraphML; several files are joined by their shared states
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

#[derive(Subcommand)]
enum Command {
    /// Name unreachable elements, dead ends and faulty guards
    #[command(
        after_help = "Examples:\n  testrig model check shop.json\n  testrig model check shop.json --dot > shop.dot"
    )]
    Check {
        #[command(flatten)]
        files: Files,
        /// Check this generator, in place of each model's own
        #[arg(long, value_name = "G")]
        generator: Option<String>,
        /// Print the graph for Graphviz, and the findings to standard error
        #[arg(long)]
        dot: bool,
    },
    /// Print a walk, one element's name a line
    #[command(
        after_help = "Example:\n  testrig model paths shop.json --generator 'a_star(reached_vertex(v_Paid))' --seed 7"
    )]
    Paths {
        #[command(flatten)]
        files: Files,
        #[command(flatten)]
        walk: WalkArgs,
        /// The same seed gives the same walk [default: the file's, or a new one]
        #[arg(long, value_name = "N")]
        seed: Option<u64>,
    },
    /// Store a model on the hub
    #[command(
        after_help = "Example:\n  testrig model add navigation.json checkout.json --name shop"
    )]
    Add {
        #[command(flatten)]
        files: Files,
        /// [default: that of the model in which walks start]
        #[arg(long)]
        name: Option<String>,
        #[command(flatten)]
        hub: HubArgs,
    },
    /// List the hub's models
    #[command(after_help = "Example:\n  testrig model list")]
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        hub: HubArgs,
    },
    /// Take a model off the hub. The results of its runs stay
    #[command(after_help = "Example:\n  testrig model remove shop")]
    Remove {
        /// The model
        name: String,
        #[command(flatten)]
        hub: HubArgs,
    },
    Drive(Box<DriveArgs>),
    Attach(AttachArgs),
}

pub async fn run(args: Args) -> Outcome {
    let (action, hub) = match args.command {
        Command::Check {
            files,
            generator,
            dot,
        } => return check(&files.files, generator.as_deref(), dot),
        Command::Paths { files, walk, seed } => {
            let walk = walk.into();
            return paths(&files.files, ModelFlags { seed, ..walk });
        }
        Command::Drive(args) => return drive(*args).await,
        Command::Attach(args) => return attach(args).await,
        Command::List { json, hub } => {
            match hub.connect().await?.1.models().await? {
                models if json => print_json(&models)?,
                models if models.is_empty() => {
                    tell("the hub has no models; store one with `testrig model add FILE`")
                }
                models => print(testrig_report::model_list(&models))?,
            }
            return Ok(ExitCode::SUCCESS);
        }
        Command::Remove { name, hub } => (HubAction::RemoveModel(name), hub),
        Command::Add { files, name, hub } => {
            let document = Document::read(&files.files)?;
            let mut facts = document.facts();
            Checked::new(Draft::from_model(document.facts()))?;
            if let Some(name) = name {
                facts.names = testrig_plan::Names {
                    name,
                    aliases: Vec::new(),
                };
            }
            (HubAction::AddModel(facts.names, facts.graph), hub)
        }
    };
    print_lines(&hub.connect().await?.1.act(Action::Hub(action)).await?)?;
    Ok(ExitCode::SUCCESS)
}
