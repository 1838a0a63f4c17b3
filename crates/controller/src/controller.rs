//! The controller's inputs and outputs, and what clients ask of it.

use std::collections::BTreeMap;
use std::mem::take;
use std::sync::Arc;
use std::time::Duration;

use testrig_plan::{Attributes, Plan};
use testrig_protocol::client::{Action, AgentChange, Answer};
use testrig_protocol::record::{Closing, Saved};
use testrig_protocol::view::{AgentView, RunSummary, RunView, Snapshot};
use testrig_protocol::worker::{Counters, Instance, ToWorker};
use testrig_protocol::{AgentName, LeaseId, RunId, Time, Verdict, units};

use crate::agent::Agent;
use crate::lease::Lease;
use crate::notices::Notices;
use crate::rig::Rig;
use crate::run::Run;
use crate::{Connection, Effect, Holding, Input, queue, view};

/// The most runs that may be queued or running. Every snapshot lists them all.
const MOST_RUNS: usize = 1000;

#[derive(Debug)]
pub struct Controller {
    pub(crate) rig: Rig,
    pub(crate) runs: BTreeMap<RunId, Run>,
    /// Who is speaking on each connection that has said hello.
    pub(crate) speakers: BTreeMap<Connection, AgentName>,
    pub(crate) notices: Notices,
}

impl Controller {
    /// Rebuilds a controller from what is stored. Its leases last `term`.
    pub fn new(now: Time, term: Duration, saved: Saved) -> Self {
        let mut rig = Rig::new(now, term, saved.agents);
        let mut runs = BTreeMap::new();
        for saved in saved.runs {
            let mut run = Run::restore(saved, &mut rig);
            let restart = "the hub was restarted";
            if run.record.started.is_some() {
                let time = units::duration(run.elapsed(now));
                let pause = "the work may have paused until then";
                run.warn(
                    &format!("{restart} {time} into the run, and {pause}"),
                    &mut rig,
                );
            } else {
                run.note(true, restart.to_owned(), &mut rig);
            }
            runs.insert(run.record.id, run);
        }
        let speakers = BTreeMap::new();
        Self {
            rig,
            runs,
            speakers,
            notices: Notices::default(),
        }
    }

    pub fn handle(&mut self, now: Time, input: Input) {
        self.set_clock(now);
        match input {
            Input::Worker(connection, message) => self.hear(connection, message),
            Input::Notice(connection, notice, given) => self.take_notice(connection, notice, given),
            Input::Closed(connection) => {
                self.withdraw_notice(connection);
                self.disconnect(connection);
            }
            Input::Submit(ticket, id, plan) => {
                let answer = if self.runs.len() < MOST_RUNS {
                    self.runs.insert(id, Run::submit(id, plan, &mut self.rig));
                    Answer::Submitted(id)
                } else {
                    Answer::Failed(format!("{MOST_RUNS} runs are queued; wait, or stop some"))
                };
                self.rig.journal.once_stored(Effect::Answer(ticket, answer));
            }
            Input::Act(ticket, action) => {
                let answer = self.act(action).map_or_else(Answer::Refused, Answer::Done);
                self.rig.journal.once_stored(Effect::Answer(ticket, answer));
            }
            Input::Listing(id, content, catalogue) => {
                if let Some(run) = self.runs.get_mut(&id).filter(|run| run.is_open()) {
                    run.take_listing(&content, catalogue, &mut self.rig);
                }
            }
            Input::Bulletin(ticket, id, bulletin) => {
                if let Some(run) = self.runs.get_mut(&id).filter(|run| run.is_executing()) {
                    run.take_bulletin(*bulletin, &mut self.rig);
                }
                self.rig
                    .journal
                    .once_stored(Effect::Answer(ticket, Answer::Done(String::new())));
            }
            Input::ExecutionFailed(id, why) => {
                if let Some(run) = self.runs.get_mut(&id) {
                    run.lose_execution(why, &mut self.rig);
                }
            }
            Input::LateFailure(id, failure) => {
                match self.runs.get_mut(&id).filter(|run| run.verdict.is_none()) {
                    Some(run) => run.take_late_failure(failure, &mut self.rig),
                    None => (self.rig.journal).once_stored(Effect::Amend(id, failure, None)),
                }
            }
            Input::Stored => self.stored(),
            Input::StoreFailed(why) => {
                let text = format!("nothing can be stored, so runs cannot start or end: {why}");
                self.rig.note(true, text);
            }
            Input::Tick => {
                self.drop_silent_workers();
                self.drop_removed_workers();
                self.forget_ephemeral_agents();
                self.runs.values_mut().for_each(|run| run.stale = true);
            }
        }
    }

    /// What to do about all that has been handled.
    pub fn poll(&mut self) -> Vec<Effect> {
        // Decisions wait while a batch is being stored. They could not be sent sooner anyway,
        // and this way one pass serves many reports.
        if !self.is_storing() {
            self.decide();
            self.begin_batch();
        }
        self.poll_ready()
    }

    /// As much of that as needs no decision and no new batch, such as the answers to heartbeats.
    pub fn poll_ready(&mut self) -> Vec<Effect> {
        self.rig.journal.take_ready()
    }

    pub fn is_storing(&self) -> bool {
        self.rig.journal.is_storing()
    }

    pub fn live_leases(&self) -> usize {
        self.runs.values().map(|run| run.live().count()).sum()
    }

    pub fn snapshot(&self) -> Snapshot {
        let runs = self.runs.values().map(|run| view::in_brief(run, &self.rig));
        Snapshot {
            now: self.rig.now,
            agents: self.agents(),
            runs: runs.collect(),
            events: self.rig.events.iter().cloned().collect(),
        }
    }

    pub fn agents(&self) -> Vec<AgentView> {
        let view = |agent: &Agent| {
            view::agent(
                agent,
                agent.lease.and_then(|id| self.lease(id)),
                self.rig.now,
            )
        };
        let mut agents = Vec::from_iter(self.rig.listed().chain(self.notices.strangers.values()));
        agents.sort_by_key(|agent| &agent.record.name);
        agents.into_iter().map(view).collect()
    }

    /// A run that is queued or running. A finished one is in the store.
    pub fn run(&self, id: RunId) -> Option<RunView> {
        Some(view::so_far(self.runs.get(&id)?, &self.rig))
    }

    /// Brings a list from the store up to date.
    pub fn update(&self, mut runs: Vec<RunSummary>) -> Vec<RunSummary> {
        let queued = queue::waiting(&self.runs);
        for summary in runs.iter_mut().filter(|summary| summary.verdict.is_none()) {
            if let Some(run) = self.runs.get(&summary.id) {
                (summary.state, summary.waiting) = (view::state(run), run.waiting.clone());
                summary.agents = run.live().map(|lease| lease.record.agent.clone()).collect();
                summary.seconds = run
                    .record
                    .started
                    .map(|_| run.elapsed(self.rig.now).as_secs_f64());
                summary.place = (1..)
                    .zip(&queued)
                    .find(|(_, id)| **id == summary.id)
                    .map(|(place, _)| place);
            }
        }
        runs
    }

    /// Who submitted a run that is queued or running.
    pub fn owner(&self, id: RunId) -> Option<String> {
        Some(self.runs.get(&id)?.plan.owner.clone())
    }

    /// Whether a run has not been closed.
    pub fn is_open(&self, id: RunId) -> bool {
        self.runs.get(&id).is_some_and(Run::is_open)
    }

    /// The agent of a lease that is live, and belongs to this process.
    pub fn holder(&self, id: LeaseId, instance: Instance) -> Option<AgentName> {
        let lease = self
            .lease(id)
            .filter(|lease| lease.is_live() && lease.record.instance == instance)?;
        Some(lease.record.agent.clone())
    }

    /// What a lease of this process lets it do with files. One that has ended may still leave its results.
    pub fn holding(&self, id: LeaseId, instance: Instance) -> Option<Holding> {
        let (run, lease) = (
            self.runs.get(&id.run)?,
            self.lease(id)
                .filter(|lease| lease.record.instance == instance)?,
        );
        let evidence = run
            .leases
            .iter()
            .flat_map(|one| &one.record.standing.evidence);
        Some(Holding {
            plan: run.plan.clone(),
            builds: run
                .record
                .suite
                .builds
                .values()
                .chain(evidence)
                .cloned()
                .collect(),
            is_live: lease.is_live(),
        })
    }

    /// Of the runs that are queued or running.
    pub fn plans(&self) -> Vec<Arc<Plan>> {
        self.runs.values().map(|run| run.plan.clone()).collect()
    }

    pub fn unfinished(&self) -> Vec<RunId> {
        self.runs.keys().copied().collect()
    }

    /// When the oldest run that is queued or running was submitted.
    pub fn busy_since(&self) -> Option<Time> {
        self.runs.values().map(|run| run.record.submitted).min()
    }

    /// The attributes of every agent, the removed ones too.
    pub fn attributes(&self, name: &AgentName) -> Option<&Attributes> {
        Some(&self.rig.agents.get(name)?.attributes)
    }

    pub fn connection(&self, name: &AgentName) -> Option<Connection> {
        Some(self.rig.agents.get(name)?.link?.connection)
    }

    /// An agent's latest samples, oldest first.
    pub fn counters(&self, name: &AgentName) -> Vec<Counters> {
        let samples = self.rig.agents.get(name).map(|agent| &agent.samples);
        samples.into_iter().flatten().copied().collect()
    }

    pub(crate) fn lease(&self, id: LeaseId) -> Option<&Lease> {
        self.runs.get(&id.run)?.leases.get(id.number as usize)
    }

    fn set_clock(&mut self, now: Time) {
        let stalled = now.since(self.rig.now) > self.rig.term / 2;
        self.rig.now = self.rig.now.max(now);
        // A hub that was itself frozen has heard nothing, which says nothing about its workers.
        if stalled {
            let leases = self.runs.values_mut().flat_map(|run| &mut run.leases);
            leases.for_each(|lease| lease.renew(&self.rig));
            let links = self
                .rig
                .agents
                .values_mut()
                .flat_map(|agent| &mut agent.link);
            links.for_each(|link| link.heard = now);
        }
    }

    fn act(&mut self, action: Action) -> Result<String, String> {
        match action {
            Action::Stop(id) => {
                let run = self.runs.get_mut(&id).filter(|run| run.verdict.is_none());
                let run = run.ok_or_else(|| {
                    format!("run {id} is not queued or running; see `testrig runs list`")
                })?;
                run.close(Closing::Stopped, &mut self.rig);
                run.note(false, "a person stopped it".to_owned(), &mut self.rig);
                Ok(format!("run {id} is stopping"))
            }
            Action::Scale(id, scale) => {
                let run = self.runs.get_mut(&id).filter(|run| run.is_open());
                let run = run.ok_or_else(|| {
                    format!("run {id} is not queued or running; see `testrig runs list`")
                })?;
                run.scale(scale, &mut self.rig)
            }
            Action::Promote(id) => queue::promote(&mut self.runs, id, &mut self.rig),
            Action::Agents(names, change) => self.change_agents(names, change),
            Action::Hub(_) => Err("that is for the hub to do".to_owned()),
        }
    }

    /// If one of them cannot be changed, none is.
    fn change_agents(
        &mut self,
        names: Vec<AgentName>,
        change: AgentChange,
    ) -> Result<String, String> {
        let mut changed = BTreeMap::new();
        for name in names {
            let known = self
                .rig
                .agents
                .get(&name)
                .filter(|agent| !agent.record.removed || change == AgentChange::Admit);
            let mut agent = known.ok_or_else(|| self.no_such_agent(&name))?.clone();
            let outcome = agent.change(change.clone())?;
            changed.insert(name, (agent, outcome));
        }
        let mut outcomes = Vec::new();
        for (name, (agent, outcome)) in changed {
            self.rig.agents.insert(name.clone(), agent);
            self.announce(&name, false, outcome.clone());
            self.rig.journal.changes.agents.insert(name);
            outcomes.push(outcome);
        }
        Ok(outcomes.join("\n"))
    }

    fn no_such_agent(&self, name: &AgentName) -> String {
        if self.notices.strangers.contains_key(name) {
            return format!(
                "{name} has never joined, and waits for the hub's version; upgrade or stop its worker"
            );
        }
        let known = units::list(
            self.rig.listed().map(|agent| agent.record.name.to_string()),
            8,
        );
        match known.is_empty() {
            true => format!("no agent is named {name}; this hub has none yet"),
            false => format!("no agent is named {name}; this hub has {known}"),
        }
    }

    /// Says that something happened to an agent, in its run's events too, and looks at its work.
    pub(crate) fn announce(&mut self, name: &AgentName, warning: bool, text: String) {
        self.rig.reschedule = true;
        let lease = self.rig.agents[name].lease;
        match lease.and_then(|lease| self.runs.get_mut(&lease.run)) {
            Some(run) => {
                run.stale = true;
                run.note(warning, text, &mut self.rig);
            }
            None => self.rig.note(warning, text),
        }
    }

    fn stored(&mut self) {
        for id in self.rig.journal.stored() {
            if let Some(verdict) = self.runs.remove(&id).and_then(|run| run.verdict) {
                let warning = !matches!(verdict, Verdict::Passed | Verdict::Stopped);
                self.rig
                    .note_about(Some(id), warning, format!("ended as {verdict}"));
                self.rig.journal.now(Effect::Finished);
            }
        }
    }

    fn decide(&mut self) {
        loop {
            for run in self.runs.values_mut().filter(|run| run.stale) {
                run.advance(&mut self.rig);
            }
            if !take(&mut self.rig.reschedule) {
                return;
            }
            queue::schedule(&mut self.runs, &mut self.rig);
        }
    }

    fn begin_batch(&mut self) {
        let changes = take(&mut self.rig.journal.changes);
        let mut batch = changes.batch;
        let agents = changes.agents.iter();
        batch.agents = agents
            .map(|name| self.rig.agents[name].record.clone())
            .collect();
        let runs = changes.runs.iter().filter_map(|id| self.runs.get(id));
        batch.runs = runs.map(|run| run.record.clone()).collect();
        let leases = changes.leases.iter().filter_map(|&id| self.lease(id));
        batch.leases = leases.map(|lease| lease.record.clone()).collect();
        for (&id, run) in &mut self.runs {
            run.suite
                .iter_mut()
                .for_each(|suite| suite.store_changes(id, &mut batch));
        }
        for id in changes.orders {
            if let Some(lease) = self.lease(id)
                && let Some(connection) = lease.connection(&self.rig)
                && let Some(order) = self.runs[&id.run].order(lease, &self.rig)
            {
                let send = Effect::Send(connection, ToWorker::Order(order));
                self.rig.journal.once_stored(send);
            }
        }
        self.rig.journal.begin(batch);
    }
}
