//! The `testrig` command: it parses arguments and prints. The work is done in the other crates.

mod baseline;
mod choices;
mod commands;
mod connection;
mod data_flags;
mod driver;
mod failure;
mod follow;
mod hosts;
mod key_reference;
mod launch;
mod layers;
mod load_flags;
mod load_script;
mod local;
mod log;
mod model_flags;
mod once;
mod outage;
mod output;
mod plain;
mod replay_flags;
mod results;
mod retention_flags;
mod shipping;
mod suite_flags;
mod supervisor;
mod test_plan;
mod worker_flags;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use testrig_os::process::Relaunch;
use tokio::runtime::Builder;

use crate::commands::{
    actions, agents, backup, builds, check, completions, demo, hub, init, load, login, manual,
    model, replay, restart, run, runs, script, service, test, tokens, tui, worker,
};
use crate::failure::{Failure, Outcome};

/// More would only idle: a hub has one dispatcher, and load has threads of its own.
const MOST_THREADS: usize = 8;

/// Turns a team's spare machines into one shared test rig.
#[derive(Parser)]
#[command(name = "testrig", version = env!("TESTRIG_BUILD"), max_term_width = 100, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const EXAMPLES: &str = "\
Examples:
  testrig demo
  testrig load http://127.0.0.1:8080/ --users 50 --duration 30s
  testrig test --workers 2 -- pytest tests
  testrig replay shop.xml --target http://127.0.0.1:8080
  testrig model drive shop.json -- python3 executor.py

Exit codes:
  0 passed, 1 failed, 2 bad input, 3 incomplete, 4 invalid, 130 stopped";

#[derive(Subcommand)]
enum Command {
    Demo(demo::Args),
    Load(Box<load::Args>),
    Test(Box<test::Args>),
    Replay(Box<replay::Args>),
    Model(Box<model::Args>),
    Run(Box<run::Args>),
    Script(Box<script::Args>),
    Init(init::Args),
    Check(Box<check::Args>),
    Tui(tui::Args),
    Agents(agents::Args),
    Runs(Box<runs::Args>),
    Tokens(tokens::Args),
    Actions(actions::Args),
    Restart(restart::Args),
    Hub(Box<hub::Args>),
    Backup(Box<backup::Args>),
    Restore(Box<backup::RestoreArgs>),
    Worker(worker::Args),
    Service(service::Args),
    Builds(builds::Args),
    Login(login::Args),
    Completions(completions::Args),
    Manual(manual::Args),
    Schema(init::SchemaArgs),
}

impl Command {
    /// The first of the `successors` that can start then takes this process's place.
    async fn run(self, successors: &mut Vec<Relaunch>) -> Outcome {
        match self {
            Self::Demo(args) => demo::run(args).await,
            Self::Load(args) => load::run(*args).await,
            Self::Test(args) => test::run(*args).await,
            Self::Replay(args) => replay::run(*args).await,
            Self::Model(args) => model::run(*args).await,
            Self::Script(args) => script::run(*args).await,
            Self::Run(args) => run::run(*args).await,
            Self::Init(args) => init::run(args),
            Self::Check(args) => check::run(*args),
            Self::Schema(_) => init::schema(),
            Self::Tui(args) => tui::run(args).await,
            Self::Agents(args) => agents::run(args).await,
            Self::Runs(args) => runs::run(*args).await,
            Self::Tokens(args) => tokens::run(args).await,
            Self::Actions(args) => actions::run(args).await,
            Self::Restart(args) => restart::run(args).await,
            Self::Hub(args) => hub::run(*args, successors).await,
            Self::Backup(args) => backup::run(*args).await,
            Self::Restore(args) => backup::restore(*args).await,
            Self::Worker(args) => worker::run(args, successors).await,
            Self::Service(args) => service::run(args).await,
            Self::Builds(args) => builds::run(args),
            Self::Login(args) => login::run(args).await,
            Self::Completions(args) => completions::run(args),
            Self::Manual(args) => manual::run(args),
        }
    }
}

pub fn main() -> ExitCode {
    testrig_os::prepare_process();
    testrig_os::guard::serve_if_asked();
    testrig_hub::serve_if_asked();
    testrig_suite::serve_if_asked();
    testrig_demo::suite::serve_if_asked();
    try_main().unwrap_or_else(Failure::report)
}

fn try_main() -> Outcome {
    let command = Cli::try_parse().map_err(Failure::of_arguments)?.command;
    if matches!(command, Command::Hub(_) | Command::Worker(_)) {
        testrig_os::memory::share_heaps();
    }
    // A command runs on this thread and its hub on others, so a stuck terminal holds up no run.
    let mut builder = match command {
        Command::Worker(_) => {
            testrig_os::limits::reserve_descriptors();
            Builder::new_current_thread()
        }
        _ => Builder::new_multi_thread(),
    };
    let threads = testrig_os::limits::cores().get().min(MOST_THREADS);
    let runtime = builder.worker_threads(threads).enable_all().build()?;
    let mut successors = Vec::new();
    let mut outcome = runtime.block_on(command.run(&mut successors));
    // A name lookup that hangs must not keep the process.
    runtime.shutdown_background();
    // On Windows this process may stay as a parent, so its connections must have been closed.
    for successor in successors {
        let program = successor.program.display().to_string();
        let why = format!("cannot restart into {program}: {}", successor.in_place());
        tracing::warn!("{why}");
        outcome = Err(Failure::incomplete(why));
    }
    outcome
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    fn check_examples(command: &clap::Command) {
        let help = command.get_after_help().unwrap_or_default().to_string();
        let examples: Vec<_> = help
            .lines()
            .filter(|l| l.starts_with("  testrig"))
            .collect();
        assert!(!examples.is_empty(), "{command} has no example");
        for example in examples {
            let parsed = Cli::try_parse_from(
                shlex::split(example)
                    .unwrap()
                    .iter()
                    .take_while(|word| *word != ">"),
            );
            assert_eq!(parsed.err().map(|e| e.to_string()), None, "{example}");
        }
        command.get_subcommands().for_each(check_examples);
    }

    #[test]
    fn every_help_has_examples_that_parse() {
        Cli::command().debug_assert();
        check_examples(&Cli::command());
    }
}
