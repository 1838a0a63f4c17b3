//! `testrig completions`

use std::process::ExitCode;

use clap::CommandFactory;
use clap_complete::Shell;

use crate::failure::Outcome;
use crate::{Cli, output};

/// Print the script that completes testrig's commands in a shell
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  testrig completions bash > ~/.local/share/bash-completion/completions/testrig"
)]
pub struct Args {
    /// The shell
    shell: Shell,
}

pub fn run(args: Args) -> Outcome {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "testrig", &mut script);
    output::print(String::from_utf8_lossy(&script))?;
    Ok(ExitCode::SUCCESS)
}
