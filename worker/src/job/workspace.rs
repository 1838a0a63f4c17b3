//! The folder of one run on this agent, and the variables of its commands.

use std::collections::BTreeMap;
use std::ffi::OsString;

use std::path::PathBuf;
use std::{fs, io};

use testrig_client::{HUB_VARIABLE, TOKEN_VARIABLE};
use testrig_files::about;
use testrig_http::Mask;
use testrig_os::files::{self, Lock};
use testrig_os::guard::Fault;
use testrig_os::guard::Program;
use testrig_plan::{Hook, Plan, Secrets, Site};
use testrig_protocol::RunId;
use testrig_protocol::worker::Seat;
use testrig_suite::Place;

use super::Tools;

pub(super) struct Workspace {
    folder: PathBuf,
    /// Of the deployed files.
    pub root: PathBuf,
    pub logs: PathBuf,
    commands_folder: PathBuf,
    variables: BTreeMap<OsString, OsString>,
    has_secrets: bool,
    _lock: Lock,
}

impl Drop for Workspace {
    /// The folder is kept, and a setup may have handed a secret on.
    fn drop(&mut self) {
        if self.has_secrets {
            let _ = fs::remove_file(self.folder.join("env"));
        }
    }
}

impl Workspace {
    /// Empties the agent's work folder. Its path is the same from run to run, so that what a setup
    /// has cached can point into it. Only local runs, which may overlap, ever need a second.
    pub fn create(
        run: RunId,
        (plan, secrets): (&Plan, &Secrets),
        seat: Seat,
        tools: &Tools,
    ) -> io::Result<Self> {
        let cache = tools.folder.join("cache");
        files::create_private_folder(&cache).map_err(about(&cache))?;
        let (home, cache) = (tools.folder.canonicalize()?, cache.canonicalize()?);
        let mut locks = (1..).map(|number| {
            let folder = home.join(format!("work-{number}"));
            let lock = Lock::try_take(&folder.with_extension("lock")).map_err(about(&folder))?;
            io::Result::Ok(lock.map(|lock| (folder, lock)))
        });
        let (folder, lock) = locks
            .find_map(Result::transpose)
            .expect("some number is free")?;
        tools.put_away(&folder).map_err(about(&folder))?;
        let (logs, root) = match &plan.deploy.site {
            Site::InPlace(root) => (folder.join("logs"), root.clone()),
            _ => (folder.join("logs"), folder.join("files")),
        };
        let commands_folder: PathBuf = root.join(&plan.deploy.folder).components().collect();
        for needed in [&logs, &commands_folder, &folder.join("scratch")] {
            fs::create_dir_all(needed).map_err(about(needed))?;
        }
        fs::write(folder.join("env"), "")?;
        super::attic::label(&folder, run)?;

        let token = tools.access.token.to_string();
        let mut program = Program::in_folder(&folder);
        program.variables.retain(|name, value| {
            name != HUB_VARIABLE
                && name != TOKEN_VARIABLE
                && name != "TESTRIG_SUPERVISED"
                && !value.to_string_lossy().contains(&token)
        });
        if !matches!(plan.deploy.site, Site::InPlace(_))
            && program.get("CARGO_TARGET_DIR").is_none()
        {
            program.set("CARGO_TARGET_DIR", cache.join("cargo-target"));
        }
        let facts: [(&str, &str, OsString); 8] = [
            (
                "TotalAgents",
                "TOTAL_AGENTS",
                seat.agents.to_string().into(),
            ),
            (
                "ControllerName",
                "CONTROLLER_NAME",
                tools.access.hub.host().into(),
            ),
            ("AgentName", "AGENT_NAME", tools.name.as_str().into()),
            ("AgentId", "AGENT_ID", seat.id.to_string().into()),
            (
                "AgentWeighting",
                "AGENT_WEIGHTING",
                seat.weight.to_string().into(),
            ),
            ("TestDir", "TEST_DIR", folder.clone().into()),
            (
                "TestDeploymentDir",
                "TEST_DEPLOYMENT_DIR",
                root.clone().into(),
            ),
            ("TestLogsDir", "TEST_LOGS_DIR", logs.clone().into()),
        ];
        for (name, ours, value) in facts {
            program.set(name, &value);
            program.set(format!("TESTRIG_{ours}"), value);
        }
        program.set("TESTRIG_RUN", run.to_string());
        program.set("TESTRIG_FIRST_SLOT", seat.first_slot.to_string());
        program.set("TESTRIG_SLOTS", seat.slots.to_string());
        program.set("TESTRIG_CACHE", cache);
        program.set("TESTRIG_ENV", folder.join("env"));
        plan.deploy
            .env
            .iter()
            .for_each(|(name, value)| program.set(name, secrets.fill(value)));
        Ok(Self {
            folder,
            root,
            logs,
            commands_folder,
            variables: program.variables,
            has_secrets: !secrets.0.is_empty(),
            _lock: lock,
        })
    }

    /// Its processes are apart from those of any other that is asked for.
    fn program(&self) -> Program {
        let mut program = Program::in_folder(&self.commands_folder);
        program.variables.clone_from(&self.variables);
        program
    }

    pub fn hook(&self, hook: &Hook) -> Program {
        self.program()
            .with(&hook.words)
            .with(hook.script.iter().map(|script| self.root.join(script)))
    }

    pub fn place(&self, mask: Mask) -> Place {
        Place {
            mask,
            base: self.program(),
            root: self.root.clone(),
            scratch: self.folder.join("scratch"),
        }
    }

    /// Takes on what has been written to `$TESTRIG_ENV`.
    pub fn read_variables(&mut self) -> Result<(), Fault> {
        let path = self.folder.join("env");
        let bytes = fs::read(&path).map_err(about(&path))?;
        let variables = assignments(&String::from_utf8_lossy(&bytes))?;
        self.variables.extend(
            variables
                .into_iter()
                .map(|(name, value)| (name.into(), value.into())),
        );
        Ok(())
    }
}

/// `NAME=value` a line, or `NAME<<END` and lines up to `END`. Nothing in a value is expanded.
fn assignments(text: &str) -> Result<Vec<(String, String)>, Fault> {
    let (mut lines, mut found) = (
        (1..).zip(text.trim_start_matches('\u{feff}').lines()),
        Vec::new(),
    );
    while let Some((number, line)) =
        lines.find(|(_, line)| !line.trim().is_empty() && !line.trim().starts_with('#'))
    {
        let line = line.trim_start().strip_prefix("export ").unwrap_or(line);
        let (name, rest) = line.split_at(line.find(['=', '<']).unwrap_or(0));
        let value = match (rest.strip_prefix('='), rest.strip_prefix("<<")) {
            _ if name.trim().is_empty() || name.trim().contains(' ') => None,
            (Some(value), _) => {
                let value = if name.ends_with(' ') {
                    value.trim_start()
                } else {
                    value
                };
                let unquoted = |quote| {
                    value
                        .strip_prefix(quote)?
                        .strip_suffix(quote)
                        .filter(|v| !v.contains(quote))
                };
                Some(unquoted('"').or(unquoted('\'')).unwrap_or(value).to_owned())
            }
            (_, Some(end)) => {
                let body = lines
                    .by_ref()
                    .map(|(_, line)| line)
                    .take_while(|line| *line != end);
                Some(body.collect::<Vec<_>>().join("\n"))
            }
            _ => None,
        };
        let why = format!("line {number} of $TESTRIG_ENV is not NAME=value");
        found.push((name.trim().to_owned(), value.ok_or(Fault::new(why))?));
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_are_read_however_a_script_writes_them() {
        let text =
            "\u{feff}A=1=2\r\n\n# note\nexport B=\"x y\"\nC = $D\nE<<END\none\ntwo\nEND\nF=\n";
        let read: Vec<_> = assignments(text)
            .unwrap()
            .into_iter()
            .map(|(n, v)| format!("{n}:{v}"))
            .collect();
        assert_eq!(read, ["A:1=2", "B:x y", "C:$D", "E:one\ntwo", "F:"]);
        assert!(
            assignments("A=1\njust words\n")
                .unwrap_err()
                .why
                .contains("line 2")
        );
    }
}
