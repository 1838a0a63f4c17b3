//! A fresh deployment of an application, with a folder, a port and a clock of its own.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, bail, ensure};

use super::application::{Application, Visit};
use crate::Bench;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

pub struct Server<'a> {
    pub application: Application,
    pub url: String,
    /// The folder holds the data, the logs, the transcripts and the replays' results.
    pub folder: PathBuf,
    pub bench: &'a Bench<'a>,
    days_later: u32,
    _process: Process,
}

/// The server's process, which ends with its input. Killed, it would leave libfaketime's shared memory behind.
struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        drop(self.0.stdin.take());
        let _ = self.0.wait();
    }
}

impl<'a> Server<'a> {
    pub fn start(
        bench: &'a Bench,
        application: Application,
        name: &str,
        regression: Option<&str>,
        days_later: u32,
    ) -> Result<Self> {
        let folder = bench.path(format!("{application}/servers/{}", name.replace(' ', "-")));
        fs::create_dir_all(&folder)?;
        let log = folder.join("server.log");
        let mut command = later(application.server(bench)?, days_later);
        command
            .current_dir(&folder)
            .env("REGRESSION", regression.unwrap_or_default())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(File::create(&log)?);
        let mut process = Process(command.spawn().with_context(|| format!("{command:?}"))?);
        let mut greeting = String::new();
        let output = process
            .0
            .stdout
            .as_mut()
            .context("the server has no output")?;
        BufReader::new(output).read_line(&mut greeting)?;
        let Some((port, clock)) = greeting.trim().split_once(' ') else {
            bail!(
                "{application}, {name}: the server did not start\n{}",
                fs::read_to_string(log)?
            );
        };
        let expected = SystemTime::now().duration_since(UNIX_EPOCH)? + DAY * days_later;
        ensure!(
            Duration::from_secs(clock.parse()?).abs_diff(expected) < DAY / 24,
            "{application}, {name}: the server's clock is not {days_later} days ahead; is libfaketime installed?"
        );
        Ok(Self {
            application,
            url: format!("http://127.0.0.1:{port}"),
            folder,
            bench,
            days_later,
            _process: process,
        })
    }

    /// A command in the server's folder, and on its clock.
    pub fn command(&self, line: &str) -> Command {
        let mut command = later(self.bench.command(line), self.days_later);
        let home = self.bench.path(format!("{}/home", self.application));
        command
            .current_dir(&self.folder)
            .env("TESTRIG_HOME", home)
            .env("NO_PROXY", "127.0.0.1");
        command
    }

    /// A shell command that does what [`Self::reset`] does.
    pub fn reset_command(&self) -> String {
        let folder = self.folder.display().to_string().replace('\'', r"'\''");
        format!("cp '{folder}/seed' '{folder}/data'")
    }

    /// Resets the database, which both applications read anew for each request.
    pub fn reset(&self) -> Result<()> {
        fs::copy(self.folder.join("seed"), self.folder.join("data"))?;
        Ok(())
    }

    /// What a visit sees of a fresh database, with no testrig between.
    pub fn transcript(&self, visit: &Visit) -> Result<String> {
        let transcript = self.visit(visit, &self.url)?;
        fs::write(self.folder.join(format!("{}.txt", visit.name)), &transcript)?;
        Ok(transcript)
    }

    /// Visits a fresh database at `url`, which leads to this server. A status of 500 is an error.
    pub fn visit(&self, visit: &Visit, url: &str) -> Result<String> {
        self.reset()?;
        let mut command = self.bench.command("python3");
        command.args(visit.arguments(url)).env("PYTHONUTF8", "1");
        let output = command
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .output()?;
        ensure!(
            output.status.success(),
            "the visit to {} broke off\n{}",
            self.folder.display(),
            String::from_utf8_lossy(&output.stderr)
        );
        Ok(String::from_utf8(output.stdout)?)
    }
}

/// Only the calendar moves: timers and the times of files stay true. The `faketime` command is not
/// used, because it fails if a killed process with the same id has left its semaphore behind.
fn later(mut command: Command, days: u32) -> Command {
    if days > 0 {
        command
            .env("LD_PRELOAD", "/usr/$LIB/faketime/libfaketimeMT.so.1")
            .env("FAKETIME", format!("+{days}d"))
            .env("FAKETIME_DONT_FAKE_MONOTONIC", "1")
            .env("NO_FAKE_STAT", "1");
    }
    command
}
