//! The two applications: their files, their packages, their visits and their regressions.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use clap::ValueEnum;

use crate::Bench;
use crate::rounds::time;
use crate::setting::kept_folder;

/// The password of every user in the seeds.
pub const PASSWORD: &str = "plum-Tractor-58";
const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/applications");

#[derive(Clone, Copy, ValueEnum, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Application {
    Django,
    JsonServer,
}

/// What happens to the database between the passes of `learn`.
#[derive(Clone, Copy, PartialEq, strum::Display)]
pub enum Way {
    #[strum(to_string = "growing")]
    Grow,
    #[strum(to_string = "reset")]
    Reset,
}

pub struct Visit {
    pub name: &'static str,
    /// The program's name in `applications/visits`.
    program: &'static str,
    arguments: &'static [&'static str],
    /// A visit that cannot be repeated is learned only with a reset.
    pub ways: &'static [Way],
}

impl Visit {
    /// What follows `python3`.
    pub fn arguments(&self, url: &str) -> Vec<String> {
        let program = format!("{SOURCES}/visits/{}", self.program);
        let words = ["-B", &program, url, PASSWORD];
        let words = words.iter().chain(self.arguments);
        words.map(|&word| word.to_owned()).collect()
    }
}

impl Application {
    pub fn visits(self) -> &'static [Visit] {
        match self {
            Self::Django => &[Visit {
                name: "clerk",
                program: "clerk.py",
                arguments: &[],
                ways: &[Way::Grow, Way::Reset],
            }],
            Self::JsonServer => &[
                Visit {
                    name: "customer",
                    program: "customer.py",
                    arguments: &[],
                    ways: &[Way::Grow],
                },
                Visit {
                    name: "newcomer",
                    program: "customer.py",
                    arguments: &["sign-up"],
                    ways: &[Way::Reset],
                },
            ],
        }
    }

    /// The regressions, each with its name, which `REGRESSION` takes, and its description.
    pub fn regressions(self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let list = match self {
            Self::Django => include_str!("../../applications/django/regressions.txt"),
            Self::JsonServer => include_str!("../../applications/json-server/regressions.txt"),
        };
        list.lines().map(|line| {
            line.split_once(": ")
                .expect("a line has a name and a description")
        })
    }

    fn packages(self) -> Result<PathBuf> {
        kept_folder(&format!("applications/{self}"))
    }

    /// Copies the shop into the working folder, and installs the packages that it pins.
    pub fn install(self, bench: &Bench) -> Result<()> {
        let (shop, packages) = (bench.path(self.to_string()), self.packages()?);
        let sources = format!("{SOURCES}/{self}");
        time(bench.command("cp -r").arg(sources).arg(&shop))?;
        let (pins, script) = match self {
            Self::Django => (
                "requirements.txt",
                "python3 -m venv . && bin/pip install -r requirements.txt",
            ),
            Self::JsonServer => ("package.json", "npm install --ignore-scripts --no-audit"),
        };
        let (wanted, installed) = (fs::read(shop.join(pins))?, packages.join("installed"));
        if fs::read(&installed).is_ok_and(|installed| installed == wanted) {
            return Ok(());
        }
        fs::create_dir_all(&packages)?;
        fs::write(packages.join(pins), &wanted)?;
        time(bench.command("sh -c").arg(script).current_dir(&packages))?;
        Ok(fs::write(installed, wanted)?)
    }

    pub fn server(self, bench: &Bench) -> Result<Command> {
        let (shop, packages) = (bench.path(self.to_string()), self.packages()?);
        let (program, main) = match self {
            Self::Django => (packages.join("bin/python"), "server.py"),
            Self::JsonServer => ("node".into(), "server.js"),
        };
        let mut command = Command::new(program);
        command
            .arg(shop.join(main))
            .env("NODE_PATH", packages.join("node_modules"));
        Ok(command)
    }
}
