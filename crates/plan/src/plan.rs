//! A checked plan: what a client submits, a hub stores and a worker carries out.

use std::collections::BTreeSet;
use std::num::NonZeroU32;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use testrig_files::Content;

use crate::{
    Attachment, Attributes, Baseline, Deploy, Executors, Http, Load, LoadScript, Model, Origin,
    Period, Replay, Tests,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub name: String,
    /// The name of the token that submitted it. The hub fills it in.
    pub owner: String,
    pub origin: Origin,
    pub baseline: Option<Baseline>,
    /// What the plan's submitter has to warn of.
    pub warnings: Vec<String>,
    pub agents: Agents,
    pub timeouts: Timeouts,
    pub tls: Tls,
    pub deploy: Deploy,
    pub attachments: Vec<Attachment>,
    /// The names of the values that travel apart from it.
    pub secrets: BTreeSet<String>,
    /// The variables whose values are sent as credentials.
    pub secret_variables: BTreeSet<String>,
    /// The numbers of the attachments that are shipped encrypted.
    pub secret_attachments: BTreeSet<usize>,
    pub work: Work,
}

impl Plan {
    /// Whether the plan's agents need a folder, and so may take long to get ready and to finish.
    pub fn deploys(&self) -> bool {
        self.runs_commands()
            || self.work.model().is_some()
            || self.deploy != Deploy::default()
            || !self.attachments.is_empty()
    }

    /// The plan's files that hold secrets, once they are shipped. Nobody keeps them after its run.
    pub fn secret_contents(&self) -> impl Iterator<Item = &Content> {
        let attached = self.secret_attachments.iter().filter_map(|&number| {
            match self.attachments.get(number)? {
                Attachment::Shipped(content) => Some(content),
                Attachment::Held(_) => None,
            }
        });
        attached.chain(self.deploy.secret_files.iter().map(|(_, content)| content))
    }

    /// Whether the plan's work is done by the project's own programs.
    pub fn runs_commands(&self) -> bool {
        match &self.work {
            Work::Model(model) => matches!(model.executors, Executors::Command(..)),
            work => work.load().is_none_or(Load::runs_commands),
        }
    }

    /// A model's executors may all come from elsewhere.
    pub fn needs_agents(&self) -> bool {
        self.work.model().is_none_or(Model::needs_agents)
    }

    /// How long work in hand may take when its run goes on without the agent.
    pub fn grace_to_hand_over(&self) -> Duration {
        let is_counted = |one: &crate::LoadSchedule| one.extent.iterations().is_some();
        match &self.work {
            Work::Load(load) if let Some(grace) = load.longest_grace() => {
                grace + Duration::from_secs(1)
            }
            // A counted iteration is never cut short.
            Work::Load(load) if load.schedules.iter().any(is_counted) => {
                load.longest_iteration(&self.timeouts) + Duration::from_secs(1)
            }
            Work::Load(load) if load.runs_commands() => {
                self.timeouts.for_last_request() + self.timeouts.test.get()
            }
            Work::Load(_) => self.timeouts.for_last_request(),
            // The timeouts of a test and of its teardown must come first, and give it an outcome.
            Work::Tests(tests) => {
                let own = tests.rules.iter().filter_map(|rule| rule.timeout);
                let longest = (own.map(Period::get)).fold(self.timeouts.test.get(), Duration::max);
                longest + Duration::from_secs(40)
            }
            // The step in hand, and the last.
            Work::Model(_) => self.timeouts.test.get() * 2,
            // A pass of a script is not cut short, and in it each case may try two servers.
            Work::Replay(replay) => (self.timeouts.for_last_request())
                .saturating_mul(2 * replay.cases)
                .min(crate::time::LONGEST),
        }
    }

    /// How long work in hand may take when the time of a load is up.
    pub fn grace_at_the_end(&self) -> Duration {
        match self.runs_commands() || self.work.script().is_some() {
            true => self.grace_to_hand_over(),
            false => self.timeouts.drain.get(),
        }
    }

    /// How long work in hand may take when its run has been cut short.
    pub fn grace_to_stop(&self) -> Duration {
        match self.work {
            Work::Load(_) | Work::Replay(_) | Work::Model(_) => self.timeouts.drain.get(),
            Work::Tests(_) => Duration::ZERO,
        }
    }
}

/// Which agents a run may use.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Agents {
    pub select: Attributes,
    /// The run starts once this many are free.
    pub min: NonZeroU32,
    /// The most agents that the run has at once.
    pub max: Option<NonZeroU32>,
    /// How long the run may be without them.
    pub wait: Period,
    /// A suite runs once for each combination of values that agents have for these attributes.
    pub matrix: Vec<String>,
    /// Agents with these attributes do no work for the run, and report their counters.
    pub monitor: Option<Attributes>,
    /// Monitors report the counters of the processes with these names too.
    pub processes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Timeouts {
    pub run: Option<Period>,
    pub request: Period,
    /// How long work in hand may take once its run has ended.
    pub drain: Period,
    pub test: Period,
    /// The limit for all that an agent does before its work, and again for all that it does after.
    pub setup: Period,
}

impl Default for Timeouts {
    fn default() -> Self {
        Self {
            run: None,
            request: Period::seconds(30),
            drain: Period::seconds(5),
            test: Period::seconds(300),
            setup: Period::seconds(1800),
        }
    }
}

impl Timeouts {
    /// A grace that cuts no request off before its own timeout. It is for when the run goes on, or
    /// needs every request: the target would be blamed for what the rig gave up on.
    pub fn for_last_request(&self) -> Duration {
        self.request.get() + Duration::from_secs(1)
    }
}

/// Which targets to trust over HTTPS.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tls {
    pub insecure: bool,
    /// Certificates in PEM, trusted beside the platform's.
    pub certificates: Option<String>,
    /// The chain that users show, in PEM. Its key is among the secrets.
    pub client: Option<String>,
}

/// The kind of run, and what is particular to it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Work {
    Load(Box<Load>),
    Tests(Box<Tests>),
    Replay(Box<Replay>),
    Model(Box<Model>),
}

impl Work {
    /// The users who do the work. A replay has them too.
    pub fn load(&self) -> Option<&Load> {
        match self {
            Self::Load(load) => Some(load),
            Self::Replay(replay) => Some(&replay.load),
            Self::Tests(_) | Self::Model(_) => None,
        }
    }

    /// How the work speaks to servers, if testrig itself sends its requests.
    pub fn http(&self) -> Option<&Http> {
        match self.model().map(|model| &model.executors) {
            Some(Executors::Steps(steps)) => Some(&steps.http),
            _ => self.load().map(|load| &load.http),
        }
    }

    pub fn script(&self) -> Option<&LoadScript> {
        self.load()?.script.as_ref()
    }

    pub fn tests(&self) -> Option<&Tests> {
        match self {
            Self::Tests(tests) => Some(tests),
            _ => None,
        }
    }

    pub fn model(&self) -> Option<&Model> {
        match self {
            Self::Model(model) => Some(model),
            _ => None,
        }
    }

    pub fn replay(&self) -> Option<&Replay> {
        match self {
            Self::Replay(replay) => Some(replay),
            _ => None,
        }
    }
}

impl Default for Agents {
    fn default() -> Self {
        Self {
            select: Attributes::default(),
            min: NonZeroU32::MIN,
            max: None,
            wait: Period::seconds(600),
            matrix: Vec::new(),
            monitor: None,
            processes: Vec::new(),
        }
    }
}
