//! `testrig manual`

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Arg, Command, CommandFactory};

use crate::failure::{Failure, Outcome};
use crate::{Cli, key_reference, output};

/// Flags under these headings are the same for every command that has them, and are listed once.
const SHARED: [&str; 9] = [
    "Run", "Load", "Tests", "Replay", "Model", "Worker", "Hub", "Filter", "Log",
];

/// Print the reference of all commands or of a plan's keys in Markdown, or write man pages
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  testrig manual\n  testrig manual --keys\n  testrig manual --man ~/.local/share/man/man1"
)]
pub struct Args {
    /// Write a man page for each command into this folder
    #[arg(long, value_name = "DIR")]
    man: Option<PathBuf>,
    /// Print the keys of plans, in place of the commands
    #[arg(long, conflicts_with = "man")]
    keys: bool,
}

pub fn run(args: Args) -> Outcome {
    match args.man {
        Some(folder) => fs::create_dir_all(&folder)
            .and_then(|()| clap_mangen::generate_to(Cli::command(), &folder))
            .map_err(|error| {
                Failure::bad_input(format!(
                    "cannot write to {}: {error}; choose another --man",
                    folder.display()
                ))
            })?,
        None if args.keys => output::print(key_reference::markdown())?,
        None => output::print(reference())?,
    }
    Ok(ExitCode::SUCCESS)
}

/// The shared flags by heading, with each row once.
type Shared = BTreeMap<&'static str, Vec<String>>;

fn reference() -> String {
    let (mut root, mut shared) = (Cli::command().disable_help_subcommand(true), Shared::new());
    root.build();
    let mut text =
        "# Commands\n\n`testrig manual` writes this page. Every `--help` also has examples.\n"
            .to_owned();
    root.get_subcommands()
        .for_each(|command| describe(command, &mut text, &mut shared));
    for (heading, rows) in shared {
        text += &format!("\n## {heading} flags\n{}", table(&rows));
    }
    text
}

fn describe(command: &Command, text: &mut String, shared: &mut Shared) {
    if command.has_subcommands() {
        return command
            .get_subcommands()
            .filter(|command| !command.is_hide_set())
            .for_each(|command| describe(command, text, shared));
    }
    let usage = command.clone().render_usage().to_string();
    let mut lines = usage.trim_start_matches("Usage: ").lines();
    let usage = lines.next().unwrap_or_default();
    let (mut own, mut links) = (Vec::new(), Vec::new());
    let arguments = command.get_arguments();
    for argument in arguments.filter(|one| !one.is_hide_set() && one.get_id() != "help") {
        let heading = argument
            .get_help_heading()
            .filter(|_| !argument.is_positional());
        match SHARED.into_iter().find(|&one| heading == Some(one)) {
            Some(heading) => {
                let (rows, row) = (shared.entry(heading).or_default(), row(argument));
                rows.extend((!rows.contains(&row)).then_some(row));
                let link = format!("[{heading}](#{}-flags)", heading.to_lowercase());
                links.extend((!links.contains(&link)).then_some(link));
            }
            None => own.push(row(argument)),
        }
    }
    let groups = (!links.is_empty()).then(|| format!(" Shared flags: {}.", links.join(", ")));
    let groups = groups.unwrap_or_default();
    let name = command.get_bin_name().unwrap_or_default();
    let about = command.get_about().unwrap_or_default();
    *text += &format!("\n## {name}\n\n`{usage}`\n\n{about}.{groups}\n");
    *text += &table(&own);
}

fn row(argument: &Arg) -> String {
    let mut notes = vec![argument.get_help().unwrap_or_default().to_string()];
    let values = argument.get_possible_values();
    let values = Vec::from_iter(values.iter().map(|value| value.get_name()));
    if argument.get_action().takes_values() {
        notes.extend((!values.is_empty()).then(|| format!("[one of: {}]", values.join(", "))));
        for value in argument.get_default_values() {
            notes.push(format!("[default: {}]", value.display()));
        }
    }
    if let Some(name) = argument.get_env() {
        notes.push(format!("[or ${}]", name.display()));
    }
    let short = argument
        .get_short()
        .filter(|_| argument.get_long().is_some())
        .map(|letter| format!("-{letter}, "));
    let cells = [
        format!("`{}{argument}`", String::from_iter(short)),
        notes.join(" ").replace('<', "\\<").replace('$', "\\$"),
    ];
    let [flag, meaning] = cells.map(|cell| cell.replace('|', "\\|"));
    format!("| {flag} | {meaning} |\n")
}

fn table(rows: &[String]) -> String {
    match rows {
        [] => String::new(),
        _ => format!("\n| argument | meaning |\n|---|---|\n{}", rows.concat()),
    }
}
