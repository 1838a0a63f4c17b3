//! The top layer: what the command line sets.

use std::num::{NonZeroU32, NonZeroU64};
use std::path::PathBuf;
use std::time::Duration;

use testrig_plan::{
    Attribute, Attributes, Invalid, Period, Rate, Target, Think, Threshold, Users, Version,
};

use super::{Draft, OpenWork, replace};
use crate::certificates::read_certificates;
use crate::{ModelFlags, PlanError, ReplayKeys, Supplied, TestFlags};

/// What the command line sets. It is the top layer.
#[derive(Debug, Default)]
pub struct Flags {
    pub name: Option<String>,
    pub target: Option<Target>,
    pub select: Vec<Attribute>,
    pub labels: Vec<Attribute>,
    pub insecure: bool,
    pub cacert: Option<PathBuf>,
    /// A client's certificate, and its key if that is in another file.
    pub identity: Option<(PathBuf, Option<PathBuf>)>,
    pub version: Option<Version>,
    pub new_connections: bool,
    pub users_per_connection: Option<NonZeroU32>,
    pub proxy: Option<Target>,
    pub timeout: Option<Period>,
    pub users: Option<Users>,
    pub rate: Option<Rate>,
    pub poisson: bool,
    pub max_users: Option<Users>,
    pub warmup: Option<Period>,
    pub find_capacity: bool,
    pub seed: Option<u64>,
    pub duration: Option<Period>,
    pub iterations: Option<NonZeroU64>,
    /// The length of each stage, and the users at its end.
    pub stages: Vec<(Duration, u32)>,
    /// The variables and the tags of a script.
    pub env: Vec<(String, String)>,
    pub tags: Vec<(String, String)>,
    pub think: Option<Think>,
    /// Thresholds that are added to those of the layers below.
    pub thresholds: Vec<Threshold>,
    pub tests: TestFlags,
    pub replay: ReplayKeys,
    pub secondary: Option<Target>,
    pub supplied: Vec<Supplied>,
    pub model: ModelFlags,
}

impl From<ModelFlags> for Flags {
    fn from(model: ModelFlags) -> Self {
        Self {
            model,
            ..Self::default()
        }
    }
}

impl Flags {
    fn shapes_a_load(&self) -> bool {
        let levels = self.users.is_some() || self.rate.is_some() || self.max_users.is_some();
        let times = self.duration.is_some() || self.warmup.is_some() || self.seed.is_some();
        let lists = !(self.stages.is_empty() && self.env.is_empty() && self.tags.is_empty());
        lists
            || self.iterations.is_some()
            || levels
            || times
            || self.poisson
            || self.find_capacity
            || !self.thresholds.is_empty()
    }
}

impl Draft {
    /// Lays the command line's flags over everything else.
    pub fn apply(&mut self, mut flags: Flags) -> Result<(), PlanError> {
        if matches!(self.work, OpenWork::Model(_)) {
            flags.model.seed = flags.seed.take().or(flags.model.seed);
        }
        let is_replays = flags.replay != ReplayKeys::default()
            || flags.secondary.is_some()
            || !flags.supplied.is_empty();
        let given = [
            (flags.shapes_a_load(), "load", "loads"),
            (flags.tests != TestFlags::default(), "suite", "tests"),
            (is_replays, "replay", "replays"),
            (flags.model != ModelFlags::default(), "model", "models"),
        ];
        let own = self.work.noun();
        if let Some((.., others)) = given.iter().find(|(any, noun, _)| *any && *noun != own) {
            let advice = format!("leave out the flags for {others}");
            return Err(Invalid::new(format!("this plan is a {own}"), advice).into());
        }
        match &mut self.work {
            OpenWork::Load(load) => load.apply(&flags)?,
            OpenWork::Tests(tests) => tests.lay(flags.tests),
            OpenWork::Model(model) => model.apply(flags.model),
            OpenWork::Replay(replay) => {
                replay.keys = flags.replay.over(std::mem::take(&mut replay.keys));
                replay.supplied = flags.supplied;
            }
        }
        self.secondary = flags.secondary.or(self.secondary.take());
        self.name = flags.name.or(self.name.take());
        self.target = flags.target.or(self.target.take());
        let select: Attributes = flags.select.iter().cloned().collect();
        for one in flags.select {
            if let Some((name, _)) = select.lacks(&Attributes::from_iter([one])) {
                let problem = format!("no agent can have two values of {name}");
                return Err(Invalid::new(problem, "keep one --select for it").into());
            }
        }
        self.agents.select.overlay(&select);
        self.labels.overlay(&flags.labels.into_iter().collect());
        self.tls.insecure |= flags.insecure;
        if let Some(path) = flags.cacert {
            self.tls.certificates = Some(read_certificates(&path)?);
        }
        if let Some((chain, key)) = flags.identity {
            self.identify(&chain, key.as_deref())?;
        }
        replace(&mut self.http.http.version, flags.version);
        self.http.proxy = flags.proxy.or(self.http.proxy.take());
        self.http.http.new_connections |= flags.new_connections;
        let sharing = &mut self.http.http.users_per_connection;
        *sharing = flags.users_per_connection.or(*sharing);
        replace(&mut self.timeouts.request, flags.timeout);
        Ok(())
    }
}
