//! Each adapter against its real framework. `.ci/install` installs them.

mod ctest;
mod generic;
mod go;
mod googletest;
mod java;
mod jest;
mod mocha;
mod nextest;
mod node;
mod playwright;
mod pytest;
mod pytest_rules;
mod pytest_session;
mod reports;
mod rust;
mod shipping;
mod unittest;
mod vitest;

use std::collections::BTreeSet;

use crate::harness::{Lab, Output, Process};

impl Lab {
    /// Writes the files of a text in which a line `--- NAME` starts each.
    fn unpack(&self, archive: &str) {
        for file in archive.split("\n--- ").skip(1) {
            let (name, content) = file.split_once('\n').unwrap();
            self.write(name, content.to_owned() + "\n");
        }
    }

    /// Writes these files, and runs a suite with `--out out`.
    #[track_caller]
    fn try_suite(&self, files: &[(&str, &str)], line: &str, code: i32) -> Output {
        files
            .iter()
            .for_each(|(name, content)| self.write(name, content));
        self.run(&format!("test --out out {line}")).exits(code)
    }

    /// Starts a shell command where the others run, with their variables.
    pub fn shell(&self, line: &str) -> Process {
        let model = self.command("");
        let variables = model
            .get_envs()
            .filter_map(|(name, value)| Some((name, value?)));
        let mut command = std::process::Command::new("sh");
        Process::start(
            command
                .args(["-c", line])
                .current_dir(self.path(""))
                .env_clear()
                .envs(variables),
        )
    }

    /// The `FILE:LINE,COUNT` of an lcov file.
    fn covered(&self, name: &str) -> BTreeSet<String> {
        let (text, mut file) = (self.read(name), "");
        let lines = text.lines().filter_map(|line| {
            file = line.strip_prefix("SF:").unwrap_or(file);
            Some(format!("{file}:{}", line.strip_prefix("DA:")?))
        });
        lines.collect()
    }
}
