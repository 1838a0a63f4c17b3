//! A load's script on the submitter's machine: its flags, its outline, its console and its summary.

use std::io::Write;
use std::num::NonZeroU64;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use testrig_load::{Level, Trace};
use testrig_plan::{Attachment, Invalid, Plan, ScriptRequest, Secrets, Users, parse_duration};
use testrig_planfile::{Draft, Flags};
use testrig_protocol::console::Console;
use testrig_protocol::units;
use testrig_protocol::view::RunView;
use testrig_workloads::ScriptLoad;

use crate::failure::Outcome;
use crate::output::tell;

#[derive(clap::Args)]
#[command(next_help_heading = "Load")]
pub struct ExtentArgs {
    /// How many iterations to run in all
    #[arg(long, short, value_name = "N")]
    iterations: Option<NonZeroU64>,
    /// Ramp to so many users over this time, as in 30s:20; may be repeated
    #[arg(long, short, value_name = "D:USERS", value_parser = stage, value_delimiter = ',', conflicts_with_all = ["duration", "iterations", "rate", "find_capacity"])]
    stage: Vec<(Duration, u32)>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "k6 script")]
pub struct VariableArgs {
    /// A value for __ENV; without =VALUE, that of this environment; may be repeated
    #[arg(long, short, value_name = "NAME=VALUE", value_parser = variable)]
    env: Vec<(String, String)>,
    /// A tag for all of the script's samples; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = pair)]
    tag: Vec<(String, String)>,
}

fn stage(text: &str) -> Result<(Duration, u32), Invalid> {
    let parts = text.split_once(':').and_then(|(time, users)| {
        Some((
            time,
            users
                .trim()
                .parse()
                .ok()
                .filter(|&users| users <= Users::MOST)?,
        ))
    });
    let (time, users) = parts.ok_or(Invalid::new(
        "this is no stage",
        "write a time and a number of users, as in 30s:20",
    ))?;
    Ok((parse_duration(time)?, users))
}

fn pair(text: &str) -> Result<(String, String), Invalid> {
    let pair = text.split_once('=').filter(|(name, _)| !name.is_empty());
    let (name, value) = pair.ok_or(Invalid::new(
        "this has no name and value",
        "write NAME=VALUE",
    ))?;
    Ok((name.to_owned(), value.to_owned()))
}

fn variable(text: &str) -> Result<(String, String), Invalid> {
    match std::env::var(text) {
        Ok(value) if !text.contains('=') => Ok((text.to_owned(), value)),
        _ => pair(text),
    }
}

impl ExtentArgs {
    pub fn add_to(self, flags: Flags) -> Flags {
        Flags {
            iterations: self.iterations,
            stages: self.stage,
            ..flags
        }
    }
}

impl VariableArgs {
    pub fn add_to(self, flags: Flags) -> Flags {
        Flags {
            env: self.env,
            tags: self.tag,
            ..flags
        }
    }
}

/// Starts from a plan or from a script, by the file's ending.
pub fn draft_of(path: &Path) -> Outcome<Draft> {
    Ok(match testrig_workloads::kind_of(path) {
        Some(_) => Draft::from_load_script(path),
        None => Draft::from_file(path)?,
    })
}

/// Runs the init code of a draft's script, if it has one, and lays the load that it asks for.
pub fn read(draft: &mut Draft, is_local: bool) -> Outcome<()> {
    if let Some(request) = draft.script_request()? {
        let request = ScriptRequest {
            is_local,
            ..request
        };
        draft.adopt_outline(testrig_workloads::read(&request, &|text| {
            tell(printable(&text))
        })?);
    }
    Ok(())
}

fn printable(text: &str) -> String {
    units::printable_lines(&units::without_colour(text)).join("\n")
}

pub fn line_in_words(level: Level, text: &str) -> String {
    printable(&format!("{level}: {text}"))
}

/// Prints each line of a console once.
#[derive(Default)]
pub struct ConsolePrinter {
    next: u64,
    skipped: u64,
}

impl ConsolePrinter {
    pub fn print(&mut self, run: &RunView) {
        let script = run.load.as_ref().and_then(|load| load.script.as_ref());
        let Some(
            console @ Console {
                lines,
                first,
                skipped,
            },
        ) = script.map(|own| &own.console)
        else {
            return;
        };
        let missed = first.saturating_sub(self.next) + skipped.saturating_sub(self.skipped);
        for line in lines.iter().skip(self.next.saturating_sub(*first) as usize) {
            tell(line_in_words(line.level, &line.text));
        }
        if missed > 0 {
            tell(format!(
                "note: {} of the console came too quickly to be shown",
                units::counted(missed, "line")
            ));
        }
        (self.next, self.skipped) = (console.end(), *skipped);
    }
}

/// The script of a plan that is yet to be shipped.
pub fn prepare(plan: &Plan, secrets: &Secrets) -> Option<Result<ScriptLoad, String>> {
    let Attachment::Held(contents) = &plan.attachments[plan.work.script()?.attachment] else {
        return None;
    };
    let contents = Arc::unwrap_or_clone(contents.clone()).into();
    Some(ScriptLoad::prepare(plan, contents, secrets, 1))
}

/// Writes the files of a script's own summary. Returns whether that has taken standard output.
pub fn write_summary(script: &ScriptLoad, run: &RunView) -> Result<bool, String> {
    let Some(load) = run.load.as_ref().filter(|_| run.started_at.is_some()) else {
        return Ok(false);
    };
    let print = |trace| {
        if let Trace::Line(level, text) = trace {
            tell(line_in_words(level, &text));
        }
    };
    let files = script
        .summarise(load, print)
        .map_err(|why| printable(&format!("handleSummary failed: {why}")))?;
    let mut failures = Vec::new();
    for (name, bytes) in &files {
        let written = match &**name {
            "stdout" => anstream::stdout().write_all(bytes),
            "stderr" => anstream::stderr().write_all(bytes),
            path => (Path::new(path)
                .parent()
                .map_or(Ok(()), std::fs::create_dir_all))
            .and_then(|()| std::fs::write(path, bytes))
            .inspect(|()| tell(printable(&format!("wrote {path}")))),
        };
        let error = written
            .err()
            .filter(|error| error.kind() != std::io::ErrorKind::BrokenPipe);
        failures.extend(error.map(|error| printable(&format!("{name}: {error}"))));
    }
    match failures.is_empty() {
        true => Ok(files.iter().any(|(name, _)| name == "stdout")),
        false => Err(failures.join("; ")),
    }
}
