//! `testrig builds`

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Subcommand;
use testrig_hub::{AddedBuild, AddedBuilds};
use testrig_os::folders;
use testrig_protocol::label::{PLATFORM, Version};
use testrig_protocol::units::bytes;

use crate::failure::{Failure, Outcome};
use crate::output::{print, print_json, tell};

/// Add, list and remove the builds that a hub gives to workers of other platforms
#[derive(clap::Args)]
#[command(after_help = "\
Run it on the hub's machine. The hub may be running.

Examples:
  testrig builds add testrig-aarch64
  testrig builds list --data /var/lib/testrig-hub")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    /// The hub's data folder [default: $TESTRIG_HOME/hub]
    #[arg(long, value_name = "DIR", global = true)]
    data: Option<PathBuf>,
}

#[derive(Subcommand)]
enum Command {
    /// Add a binary of testrig, in place of any with the same platform and version
    #[command(after_help = "Example:\n  testrig builds add testrig-aarch64")]
    Add {
        /// The binary. Its platform and version are read from it
        file: PathBuf,
    },
    /// List the builds that were added
    #[command(after_help = "Example:\n  testrig builds list --json")]
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Remove a build
    #[command(after_help = "Example:\n  testrig builds remove 3f9a61c07be2")]
    Remove {
        /// The start of its hash
        hash: String,
    },
}

pub fn run(args: Args) -> Outcome {
    let data = args.data.unwrap_or_else(folders::hub);
    let cannot = |what: &'static str, path: &Path| {
        let path = path.display().to_string();
        move |error| Failure::bad_input(format!("cannot {what} {path}: {error}"))
    };
    if !(folders::tokens_in(&data).try_exists()).map_err(cannot("read", &data))? {
        return Err(Failure::bad_input(format!(
            "{} is not the data folder of a hub; run this on the hub's machine, with its --data",
            data.display()
        )));
    }
    let builds = AddedBuilds::in_data_folder(&data);
    let all = builds.list().map_err(cannot("read", builds.folder()))?;
    match args.command {
        Command::Add { file } => {
            let (new, binary) = AddedBuilds::examine(&file).map_err(cannot("add", &file))?;
            (builds.add(&new, &binary)).map_err(cannot("write to", builds.folder()))?;
            print(format!("added {}", in_words(&new)))?;
            if new.label.version != Version::own() {
                tell(format!(
                    "this is testrig {}; workers get that build only while the hub has its version",
                    Version::own()
                ));
            }
        }
        Command::List { json: true } => print_json(&all)?,
        Command::List { json: false } if all.is_empty() => print(format!(
            "no build was added; the hub serves its own binary, for {PLATFORM}"
        ))?,
        Command::List { json: false } => {
            print(Vec::from_iter(all.iter().map(in_words)).join("\n"))?
        }
        Command::Remove { hash } => {
            let is_named = |one: &&AddedBuild| {
                !hash.is_empty() && one.build.sha256.to_string().starts_with(&hash)
            };
            let named = Vec::from_iter(all.iter().filter(is_named));
            let [one] = named[..] else {
                let how_many = match named.len() {
                    0 => "no",
                    _ => "more than one",
                };
                return Err(Failure::bad_input(format!(
                    "{how_many} build has a hash that starts with `{hash}`; see `testrig builds list`"
                )));
            };
            (builds.remove(one)).map_err(cannot("write to", builds.folder()))?;
            print(format!("removed {}", in_words(one)))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn in_words(AddedBuild { label, build }: &AddedBuild) -> String {
    let (hash, size) = (build.sha256, bytes(build.size));
    let (version, platform) = (&label.version, &label.platform);
    format!("{hash:.12}: testrig {version} for {platform}, {size}")
}
