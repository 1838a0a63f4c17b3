//! Checks what only the whole of a plan can show.

use std::collections::BTreeSet;

use testrig_plan::{
    Agents, Invalid, OF_THE_TARGET, Origin, Plan, Protocol, Scalar, Secrets, Think, Work,
};

use super::{Draft, OpenWork};
use crate::scenario::Setting;
use crate::{PlanError, Sources};

const MOST_PROCESSES: usize = 16;
const LONGEST_NAME: usize = 100;

/// A plan's own variables, after those about its target that it uses.
fn with_the_target(
    own: Vec<(String, Scalar)>,
    setting: &Setting<'_>,
) -> Result<Vec<(String, Scalar)>, Invalid> {
    let (Some(target), Some(source)) = (setting.target, setting.source) else {
        return Ok(own);
    };
    let all = OF_THE_TARGET
        .into_iter()
        .zip([target.base(), target.url().authority()]);
    let used = all.filter(|(name, _)| source.text.contains(name));
    let used =
        used.map(|(name, value)| Ok((name.to_owned(), serde_json::Value::from(value).try_into()?)));
    used.chain(own.into_iter().map(Ok)).collect()
}

impl Draft {
    /// Finishes a plan that has no files to ship and no secrets.
    pub fn finish(self) -> Result<Plan, PlanError> {
        self.close(&mut Sources::default())
    }

    /// Finishes the plan, and also returns what is to be shipped with it.
    pub fn finish_with_sources(self) -> Result<(Plan, Sources), PlanError> {
        let mut sources = self.sources()?;
        Ok((self.close(&mut sources)?, sources))
    }

    fn close(mut self, sources: &mut Sources) -> Result<Plan, PlanError> {
        let mut name = self.name.filter(|name| !name.trim().is_empty());
        let values = self.deploy.env.values();
        let mentions = values.flat_map(|text| Secrets::names_in(text));
        let mut secrets: BTreeSet<_> = mentions.map(str::to_owned).collect();
        check(&self.agents, &self.work)?;
        crate::deploy::check(&self.deploy)?;
        // A load needs that only if it runs commands.
        if let Some(target) = &self.target
            && !matches!(self.work, OpenWork::Load(_))
        {
            self.deploy.aim(target);
        }
        let setting = Setting {
            source: None,
            target: self.target.as_ref(),
            think: Think::default(),
            http: &mut self.http,
            files: &mut self.files,
            secrets: &mut secrets,
        };
        let mut warnings = Vec::new();
        let work = match self.work {
            OpenWork::Replay(replay) => {
                secrets.extend(replay.facts.variables.iter().cloned());

                let (replay, script) = replay.finish(self.target, self.secondary, self.http)?;
                self.files.add(script);
                name = name.or(Some(replay.testname.clone()));
                Work::Replay(replay.into())
            }
            OpenWork::Load(mut load) => {
                name = name.or(load.name());
                if let Some(outline) = &mut load.script.outline {
                    setting.secrets.extend(outline.secrets.keys().cloned());
                    sources.values.append(&mut outline.secrets);
                    warnings.append(&mut outline.warnings);
                }
                let source = load.source.take();
                let setting = Setting {
                    source: source.as_ref(),
                    ..setting
                };
                let variables = with_the_target(self.variables, &setting)?;
                let load = load.finish(variables, setting)?;
                if let Some(target) = self.target.filter(|_| load.runs_commands()) {
                    self.deploy.aim(&target);
                }
                Work::Load(load.into())
            }
            OpenWork::Model(mut model) => {
                let source = model.source.take();
                let setting = Setting {
                    source: source.as_ref(),
                    ..setting
                };
                let variables = with_the_target(self.variables, &setting)?;
                Work::Model(model.finish(variables, setting)?.into())
            }
            OpenWork::Tests(tests) => Work::Tests(tests.finish()?.into()),
        };
        if let Work::Replay(_) | Work::Model(_) = work
            && let Some(server) = (work.http().iter().flat_map(|http| &http.servers))
                .find(|one| one.protocol() != Protocol::Http)
        {
            let problem = format!("only a load can speak to {server}");
            return Err(Invalid::new(problem, "use http:// or https://").into());
        }
        let origin = Origin {
            labels: self.labels,
            ..Origin::default()
        };
        origin.check()?;
        sources.attached.extend(self.files.origins);
        sources.secret_files.extend(self.files.with_secret_columns);
        let name = name.unwrap_or(self.fallback_name);
        Ok(Plan {
            name: name.chars().take(LONGEST_NAME).collect(),
            owner: String::new(),
            origin,
            baseline: None,
            warnings,
            agents: self.agents,
            timeouts: self.timeouts,
            tls: self.tls,
            deploy: self.deploy,
            attachments: self.files.all,
            secrets,
            secret_variables: BTreeSet::new(),
            secret_attachments: BTreeSet::from_iter(work.script().map(|script| script.attachment)),
            work,
        })
    }
}

fn check(agents: &Agents, work: &OpenWork) -> Result<(), Invalid> {
    let Agents {
        monitor, processes, ..
    } = agents;
    if processes.len() > MOST_PROCESSES || monitor.is_none() && !processes.is_empty() {
        return Err(Invalid::new(
            format!(
                "`processes` names up to {MOST_PROCESSES} programs on the machines that `monitor` chooses"
            ),
            "write both, as in monitor = { role = \"server\" } and processes = [\"nginx\"]",
        ));
    }
    if let Some(max) = agents.max.filter(|&max| max < agents.min) {
        let problem = format!("agents.min is {}, and agents.max is only {max}", agents.min);
        return Err(Invalid::new(problem, "lower the one, or raise the other"));
    }
    if !agents.matrix.is_empty() && !matches!(work, OpenWork::Tests(_)) {
        let problem = format!("`matrix` is for tests, and this plan is a {}", work.noun());
        let advice = "remove it, and choose agents with `select`";
        return Err(Invalid::new(problem, advice));
    }
    Ok(())
}
