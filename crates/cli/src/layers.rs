//! What a command line lays over a plan, and the checked whole.

use std::path::PathBuf;

use testrig_plan::{Executors, Load, Plan, Secrets, Target, Work};
use testrig_planfile::{Draft, Flags, Sources};

use testrig_replay::Document;

use crate::failure::Outcome;
use crate::model_flags;

#[derive(clap::Args)]
pub struct LayerArgs {
    /// The server to test, in place of the plan's
    #[arg(long, value_name = "URL")]
    target: Option<Target>,
    /// A run configuration to lay over the plan
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Set one key of the plan, as in timeouts.request=2s; may be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// Send requests through this HTTP proxy [default: in a local run, HTTP_PROXY or HTTPS_PROXY]
    #[arg(long, value_name = "URL")]
    proxy: Option<String>,
    /// Accept any certificate from the target
    #[arg(long, short = 'k', alias = "insecure-skip-tls-verify")]
    insecure: bool,
    /// Also trust the certificates in this PEM file
    #[arg(long, value_name = "FILE")]
    cacert: Option<PathBuf>,
    /// Show the target the client certificate in this PEM file
    #[arg(long, value_name = "FILE")]
    cert: Option<PathBuf>,
    /// That certificate's key [default: in the same file]
    #[arg(long, value_name = "FILE", requires = "cert")]
    key: Option<PathBuf>,
}

impl LayerArgs {
    /// Whether a server is named, for a command that can do without one.
    pub fn names_a_target(&self) -> bool {
        let is_target = |assignment: &String| assignment.trim_start().starts_with("target");
        self.target.is_some() || self.config.is_some() || self.set.iter().any(is_target)
    }

    /// Lays a model's files, or a replay's script and its configuration, and then all of these, over `draft`.
    pub fn lay(&self, mut draft: Draft, flags: Flags) -> Outcome<Draft> {
        // A key may name another file, which must be known first.
        let names_a_file = |one: &str| one.starts_with("replay.") || one.starts_with("model.file");
        for assignment in self.set.iter().filter(|one| names_a_file(one.trim_start())) {
            draft.set(assignment)?;
        }
        if let Some(path) = draft.script() {
            let mut document = Document::read(path)?;
            // A script travels further than the file that names its servers.
            let own = &mut document.script.control.keys.configfile;
            own.take_if(|file| self.target.is_some() && !path.with_file_name(file).exists());
            document.give_to(&mut draft, flags.replay.configfile.as_deref())?;
        }
        if let files @ [_, ..] = draft.model_files() {
            draft.adopt_model(testrig_model::Document::read(files)?.facts());
        }
        self.lay_settings(draft, flags)
    }

    /// Lays the configuration, the keys and the flags over `draft`.
    pub fn lay_settings(&self, mut draft: Draft, flags: Flags) -> Outcome<Draft> {
        if let Some(path) = &self.config {
            draft.configure(path)?;
        }
        for assignment in &self.set {
            draft.set(assignment)?;
        }
        draft.apply(Flags {
            target: self.target.clone(),
            proxy: self.proxy.as_deref().map(Target::of_proxy).transpose()?,
            insecure: self.insecure,
            cacert: self.cacert.clone(),
            identity: self.cert.clone().map(|chain| (chain, self.key.clone())),
            ..flags
        })?;
        Ok(draft)
    }
}

/// A plan, and what travels apart from it.
pub struct Checked {
    pub plan: Plan,
    pub sources: Sources,
    pub secrets: Secrets,
}

impl Checked {
    pub fn new(draft: Draft) -> Outcome<Self> {
        let (mut plan, mut sources) = draft.finish_with_sources()?;
        if let Work::Model(model) = &mut plan.work {
            testrig_model::vet(&testrig_model::Graph::of(model)?.into(), model)?;
            model.again = model_flags::command_line();
            if model.executors == Executors::Attached
                && model.again[0].iter().any(|word| word == "drive")
            {
                model.again[1] = vec!["--".to_owned(), "COMMAND".to_owned()];
            }
        }
        testrig_suite::choose(&mut plan, &sources.folder)?;
        let secrets = sources.take_secrets(&mut plan)?;
        Ok(Self {
            plan,
            sources,
            secrets,
        })
    }

    /// Refuses a load that is certain to leave a part of itself out.
    pub fn within_reach(self) -> Outcome<Self> {
        self.plan.work.load().map_or(Ok(()), Load::vet_reach)?;
        Ok(self)
    }
}
