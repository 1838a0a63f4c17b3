//! `testrig model`

use std::io::{BufWriter, ErrorKind, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Subcommand;
use testrig_model::{Document, Findings, Graph, watched};
use testrig_plan::{Draft, Flags, ModelFlags, Period, Words, Work};
use testrig_protocol::Verdict;
use testrig_protocol::client::{Action, HubAction};
use testrig_protocol::model::Sought;
use testrig_protocol::units::{count, counted, printable};
use testrig_tui::Tie;

use crate::connection::HubArgs;
use crate::driver::{Driver, wind_down};
use crate::failure::{Failure, Outcome};
use crate::follow::FollowArgs;
use crate::launch::LaunchArgs;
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
    /// The model, in GraphWalker's JSON; several files are joined by their shared states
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

/// Start a model, and run a command here as its executor until the end
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  testrig model drive shop.json --target http://127.0.0.1:8080 -- python3 executor.py
  testrig model drive shop.json --workers 4 --out results -- sh executor.sh
  testrig model drive shop --hub wss://lab:7420 --detach")]
struct DriveArgs {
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

/// Run a command here as one more executor of a model that is running, or about to
#[derive(clap::Args)]
#[command(after_help = "Example:\n  testrig model attach shop --wait 5m -- python3 executor.py")]
struct AttachArgs {
    /// The model
    name: String,
    /// The executor, after --
    #[arg(last = true, required = true)]
    command: Vec<String>,
    /// How long to wait for the model to be started
    #[arg(long, value_name = "D", default_value = "30s")]
    wait: Period,
    #[command(flatten)]
    follow: FollowArgs,
    #[command(flatten)]
    hub: HubArgs,
}

pub async fn run(args: Args) -> Outcome {
    let (action, hub) = match args.command {
        Command::Check {
            files,
            generator,
            dot,
        } => return check(&files.files, generator.as_deref(), dot),
        Command::Paths { files, walk, seed } => {
            return paths(
                &files.files,
                ModelFlags {
                    seed,
                    ..walk.into()
                },
            );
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

pub fn check(files: &[PathBuf], generator: Option<&str>, dot: bool) -> Outcome {
    let document = Document::read(files)?;
    let ((vertices, edges), models) = (
        document.size(),
        counted(document.count_models() as u64, "model"),
    );
    let noun = if vertices == 1 { "vertex" } else { "vertices" };
    let (name, size) = (
        document.names.name.clone(),
        format!(
            "{models}, {} {noun} and {}",
            count(vertices as u64),
            counted(edges as u64, "edge")
        ),
    );
    let (graph, generator) = (Graph::new(document)?, generator.map(str::to_owned));
    let drawing = dot.then(|| testrig_model::dot(&graph, None));
    let found = watched(move || testrig_model::check(&graph.into(), generator.as_deref()));
    let found = found.unwrap_or_else(|fault| Findings {
        faults: vec![fault],
        ..Findings::default()
    });
    let last = match found.faults.len() {
        0 if found.is_doubtful => format!("{name} may be fine: {size}"),
        0 => format!("{name} is fine: {size}"),
        faults => format!("{name} has {}: {size}", counted(faults as u64, "fault")),
    };
    let notes = found.notes.iter().map(|note| format!("note: {note}"));
    let text = String::from_iter(
        found
            .faults
            .iter()
            .cloned()
            .chain(notes)
            .chain([last])
            .map(|line| printable(&line) + "\n"),
    );
    if let Some(drawing) = drawing {
        print(drawing)?;
        tell(text);
    } else {
        print(text)?;
    }
    Ok(if found.faults.is_empty() {
        Verdict::Passed
    } else {
        Verdict::Failed
    }
    .exit_code()
    .into())
}

fn paths(files: &[PathBuf], flags: ModelFlags) -> Outcome {
    let document = Document::read(files)?;
    let (mut draft, is_seeded) = (
        Draft::from_model(document.facts()),
        flags.seed.or(document.seed).is_some(),
    );
    draft.apply(Flags {
        model: flags,
        ..Flags::default()
    })?;
    let Work::Model(model) = Checked::new(draft)?.plan.work else {
        unreachable!("it was made of a model")
    };
    if !is_seeded {
        tell(format!("seed {}", model.seed));
    }
    let graph = Graph::new(document)?;
    let (walked, written) = watched(move || {
        let (mut stdout, mut written) = (BufWriter::new(std::io::stdout()), Ok(()));
        let walked = testrig_model::walk(graph, &model, |name| {
            written = writeln!(stdout, "{}", printable(name));
            written.is_ok()
        });
        (walked, written.and(stdout.flush()))
    })
    .map_err(Failure::incomplete)?;
    match written {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => walked
            .map(|()| ExitCode::SUCCESS)
            .map_err(Failure::incomplete),
    }
}

async fn drive(
    DriveArgs {
        model,
        command,
        walk,
        seed,
        no_shrink,
        mut launch,
    }: DriveArgs,
) -> Outcome {
    let draft = async {
        let facts = match &model[..] {
            [name] if !name.is_file() && name.extension().is_none_or(|end| end != "json") => {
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
    let (draft, command) = (
        draft.await,
        (!command.is_empty())
            .then(|| Words::typed(command))
            .transpose()?,
    );
    if launch.detach && command.is_some() {
        tell("note: a detached run outlasts this command, so the hub's agents run its executor");
    }
    let is_here = !launch.detach;
    launch.driver = command.clone().filter(|_| is_here);
    let model = ModelFlags {
        seed,
        no_shrink,
        command: command.map(|words| (words, is_here)),
        ..walk.into()
    };
    launch
        .launch(
            draft,
            Flags {
                model,
                ..Flags::default()
            },
            None,
        )
        .await
}

async fn attach(args: AttachArgs) -> Outcome {
    let (follower, driver) = (
        args.follow.prepare(Tie::Attached)?,
        Driver::new(&Words::typed(args.command)?, &args.name)?,
    );
    let (access, client) = args.hub.connect().await?;
    let mut crew = driver.start(
        &access,
        Sought::Model(args.name, args.wait.get()),
        follower.has_dashboard(),
    )?;
    let Some(run) = crew.run().await else {
        return Err(Failure::incomplete(
            crew.outcome()
                .await
                .err()
                .map(|fault| fault.why)
                .unwrap_or_default(),
        ));
    };
    let broken = async {
        match crew.outcome().await {
            Err(fault) => Failure::incomplete(fault.why)
                .and(format!("run {run} may go on with other executors")),
            Ok(()) => std::future::pending().await,
        }
    };
    let outcome = tokio::select! {
        outcome = follower.attach(access, client, run) => outcome,
        failure = broken => Err(failure),
    };
    wind_down(crew, outcome).await
}
