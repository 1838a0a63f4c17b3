//! A run without testrig, whose results come from the framework's own report.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use serde_json::Value;

use super::suite::Fetched;
use crate::Bench;

/// Each test's name and outcome.
pub type Results = Vec<(String, String)>;

#[derive(Clone, Copy)]
pub struct Framework {
    /// Runs the command so that it gives a report, and reads that.
    pub natively: fn(&mut Native) -> Result<Results>,
    /// Turns an id of testrig's into the name that the report has.
    pub name: fn(&str) -> String,
}

impl Framework {
    /// A framework whose report has testrig's ids.
    pub const fn new(natively: fn(&mut Native) -> Result<Results>) -> Self {
        let name = str::to_owned;
        Self { natively, name }
    }
}

pub struct Native {
    pub command: Command,
    pub folder: PathBuf,
    /// The framework's verdict, once it has run.
    pub passed: bool,
}

pub struct Printed {
    pub stdout: String,
    pub stderr: String,
}

impl Native {
    pub fn new(bench: &Bench, fetched: &Fetched) -> Result<Self> {
        let folder = fetched.copy(bench, "native")?;
        let mut command = bench.command("env -u CARGO_TARGET_DIR");
        command.args(fetched.words()).current_dir(&folder);
        Ok(Self {
            command,
            folder,
            passed: false,
        })
    }

    /// Runs the command with further `flags`.
    pub fn run(&mut self, flags: &[&str]) -> Result<Printed> {
        self.command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let output = self.command.args(flags).output()?;
        self.passed = output.status.success();
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Ok(Printed {
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        })
    }

    /// Runs the command with `flags` that have it write `outcomes.json`, and reads that.
    pub fn json(&mut self, flags: &[&str]) -> Result<Value> {
        let Printed { stderr, .. } = self.run(flags)?;
        let report = fs::read(self.folder.join("outcomes.json"))
            .with_context(|| format!("{:?} wrote no report: {stderr}", self.command))?;
        Ok(serde_json::from_slice(&report)?)
    }

    /// Runs a command that prints a line for each result.
    pub fn lines(
        &mut self,
        flags: &[&str],
        read: fn(&str) -> Option<(String, String)>,
    ) -> Result<Results> {
        Ok(self.run(flags)?.stdout.lines().filter_map(read).collect())
    }
}
