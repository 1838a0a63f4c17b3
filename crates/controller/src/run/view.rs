//! A run as people see it.

use std::collections::{BTreeMap, BTreeSet};

use testrig_protocol::conditions::Conditions;
use testrig_protocol::files::AgentUploads;
use testrig_protocol::record::LeaseState;
use testrig_protocol::view::{AgentOutput, Latency, RunAgent, RunState, RunView};
use testrig_protocol::worker::Stage;
use testrig_protocol::{AgentName, RunId, Time};

use super::active::ActiveRun;
use super::body::Detail;
use crate::lease::Lease;
use crate::rig::Rig;

const MOST_OUTPUTS: usize = 10;

impl ActiveRun {
    pub fn view(&self, detail: Detail, now: Time) -> RunView {
        self.view_with(self.rows_of(self.agent_names()), detail, now)
    }

    pub fn result(&mut self, rig: &mut Rig) -> RunView {
        self.body.count_all(&mut self.run, rig);
        self.view(Detail::Result, rig.now)
    }

    pub fn view_without_agents(&self, now: Time) -> RunView {
        self.view_with(Vec::new(), Detail::Snapshot, now)
    }

    /// The rows that a snapshot would have of these agents.
    pub fn parts_of(&self, names: &[&AgentName], now: Time) -> Vec<RunAgent> {
        let mut view = self.common_view(self.rows_of(names.iter().copied()));
        if !view.agents.is_empty() {
            self.body.describe(self, &mut view, Detail::Snapshot, now);
        }
        view.agents
    }

    fn view_with(&self, agents: Vec<RunAgent>, detail: Detail, now: Time) -> RunView {
        let mut view = self.common_view(agents);
        if detail >= Detail::Full {
            (view.outputs, view.events) = (self.outputs(), self.record.events.clone());
        }
        if detail == Detail::Result {
            (view.state, view.ending, view.finished_at) = (RunState::Finished, false, Some(now));
            let records = self.leases.iter().map(|lease| &lease.record);
            let left = records.filter(|one| one.status.uploads != AgentUploads::default());
            view.uploads = left
                .map(|one| (one.agent.clone(), one.status.uploads.clone()))
                .collect();
            view.conditions = Some(Conditions::of(&self.plan, false));
        }
        self.body.describe(self, &mut view, detail, now);
        view.warnings = self.warnings(&view);
        if detail == Detail::Result {
            self.judge(&mut view);
        }
        view
    }

    fn common_view(&self, agents: Vec<RunAgent>) -> RunView {
        let (plan, record) = (&self.plan, &self.record);
        let proxies = plan.work.http().into_iter().flat_map(|http| &http.proxies);
        let proxies = BTreeSet::from_iter(proxies.map(|(_, proxy)| proxy.base().to_owned()));
        RunView {
            id: record.id,
            name: plan.name.clone(),
            description: String::new(),
            owner: plan.owner.clone(),
            origin: plan.origin.clone(),
            kind: (&plan.work).into(),
            state: self.state(),
            verdict: None,
            reasons: Vec::new(),
            warnings: Vec::new(),
            waiting: self.waiting.clone(),
            ending: !self.is_open(),
            submitted_at: record.submitted,
            started_at: record.started,
            finished_at: None,
            agents,
            load: None,
            suite: None,
            replay: None,
            model: None,
            buckets: None,
            proxies: proxies.into_iter().collect(),
            conditions: None,
            baseline: plan.baseline.as_ref().map(|baseline| RunId(baseline.run)),
            comparison: None,
            outputs: Vec::new(),
            uploads: Vec::new(),
            events: Vec::new(),
        }
    }

    /// A row for each of these agents that has taken part.
    fn rows_of<'a>(&self, names: impl Iterator<Item = &'a AgentName>) -> Vec<RunAgent> {
        let parts = names.map(|name| self.leases_of(name));
        let parts = parts.filter(|leases| !leases.is_empty());
        parts.map(|leases| self.agent(&leases)).collect()
    }

    /// One row for an agent, however many leases it has had.
    fn agent(&self, leases: &[&Lease]) -> RunAgent {
        let latest = leases[leases.len() - 1];
        let stage = latest.record.status.stage;
        RunAgent {
            name: latest.record.agent.clone(),
            weight: latest.record.weight,
            users: 0,
            requests: 0,
            failed: 0,
            rate: 0.0,
            latency_ms: Latency::default(),
            lost: leases
                .iter()
                .any(|lease| lease.record.state == LeaseState::Lost),
            stage: (latest.is_live() && self.plan.deploys() && stage != Stage::Ready)
                .then_some(stage),
            bytes_fetched: leases.iter().map(|lease| lease.record.status.fetched).sum(),
            replay: None,
            strain: None,
            tests: None,
        }
    }

    fn outputs(&self) -> Vec<AgentOutput> {
        let mut by_output: BTreeMap<&String, Vec<AgentName>> = BTreeMap::new();
        let records = self.leases.iter().map(|lease| &lease.record);
        for record in records.filter(|record| !record.status.output.is_empty()) {
            by_output
                .entry(&record.status.output)
                .or_default()
                .push(record.agent.clone());
        }
        let outputs = by_output.into_iter().take(MOST_OUTPUTS);
        outputs
            .map(|(output, agents)| AgentOutput {
                agents,
                output: output.clone(),
            })
            .collect()
    }
}
