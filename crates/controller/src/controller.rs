//! The controller's state, its decisions, and what the hub can ask about it.

use std::any::Any;
use std::collections::BTreeMap;
use std::mem::take;
use std::sync::Arc;
use std::time::Duration;

use testrig_plan::{Attributes, Plan};
use testrig_protocol::record::{Closing, Saved};
use testrig_protocol::suite::{RunningTest, TestNumber};
use testrig_protocol::view::{RunSummary, RunView};
use testrig_protocol::worker::{Counters, Instance, ToWorker};
use testrig_protocol::{AgentName, LeaseId, RunId, Time, Verdict, units};

use crate::agent::Agent;
use crate::kinds::suite::SuiteBody;
use crate::lease::Lease;
use crate::messages::{Connection, Effect, LeaseFiles};
use crate::rig::Rig;
use crate::run::{ActiveRun, Detail};
use crate::{kinds, queue};

#[derive(Debug)]
pub struct Controller {
    pub(crate) rig: Rig,
    pub(crate) runs: BTreeMap<RunId, ActiveRun>,
    /// Who is speaking on each connection that has said hello.
    pub(crate) agents_by_connection: BTreeMap<Connection, AgentName>,
    /// The name that each connection of a waiting worker speaks for.
    pub(crate) notices: BTreeMap<Connection, AgentName>,
    /// Waiting workers that have never joined.
    pub(crate) strangers: BTreeMap<AgentName, Agent>,
    /// The agent that was last marked in its turn, for viewers to fetch its figures.
    pub(crate) last_marked: Option<AgentName>,
}

impl Controller {
    /// Rebuilds a controller from what is stored. Its leases last `term`.
    pub fn new(now: Time, term: Duration, saved: Saved) -> Self {
        let mut rig = Rig::new(now, term, saved.agents);
        let mut runs = BTreeMap::new();
        for saved in saved.runs {
            let mut run = kinds::restore(saved, &mut rig);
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
        let agents_by_connection = BTreeMap::new();
        Self {
            rig,
            runs,
            agents_by_connection,
            notices: BTreeMap::new(),
            strangers: BTreeMap::new(),
            last_marked: None,
        }
    }

    /// Slows the workers' pace beyond so many `agents`, with which a simulated rig can be large.
    pub fn with_small_rig(mut self, agents: usize) -> Self {
        self.rig.small = agents;
        self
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

    /// The effects that need no decision and no new batch, such as the answers to heartbeats.
    pub fn poll_ready(&mut self) -> Vec<Effect> {
        self.rig.journal.take_ready()
    }

    pub fn is_storing(&self) -> bool {
        self.rig.journal.is_storing()
    }

    pub fn live_leases(&self) -> usize {
        self.runs.values().map(|run| run.live().count()).sum()
    }

    /// A run that is queued or running. A finished one is in the store.
    pub fn run(&self, id: RunId) -> Option<RunView> {
        Some(self.runs.get(&id)?.view(Detail::Full, self.rig.now))
    }

    /// Brings a list from the store up to date.
    pub fn update(&self, mut runs: Vec<RunSummary>) -> Vec<RunSummary> {
        let queued = queue::waiting(&self.runs);
        for summary in runs.iter_mut().filter(|summary| summary.verdict.is_none()) {
            if let Some(run) = self.runs.get(&summary.id) {
                (summary.state, summary.waiting) = (run.state(), run.waiting.clone());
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

    /// The number of a test, if it is running.
    pub fn running_test(&self, test: &RunningTest) -> Option<TestNumber> {
        let run = self.runs.get(&test.run)?;
        let body: &dyn Any = &*run.body;
        Some(body.downcast_ref::<SuiteBody>()?.find_running(run, test)?.0)
    }

    /// Whether a run has not been closed.
    pub fn is_open(&self, id: RunId) -> bool {
        self.runs.get(&id).is_some_and(|run| run.is_open())
    }

    /// The agent of a lease that is live, and belongs to this process.
    pub fn holder(&self, id: LeaseId, instance: Instance) -> Option<AgentName> {
        let lease = self
            .lease(id)
            .filter(|lease| lease.is_live() && lease.record.instance == instance)?;
        Some(lease.record.agent.clone())
    }

    /// What a lease of this process lets it do with files. One that has ended may still leave its results.
    pub fn holding(&self, id: LeaseId, instance: Instance) -> Option<LeaseFiles> {
        let (run, lease) = (
            self.runs.get(&id.run)?,
            self.lease(id)
                .filter(|lease| lease.record.instance == instance)?,
        );
        Some(LeaseFiles {
            plan: run.plan.clone(),
            builds: run.body.shared_files(run),
            is_live: lease.is_live(),
        })
    }

    /// The plans of the runs that are queued or running.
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

    /// Ends a run of which the store refuses a record. Returns the result that is to be stored in
    /// place of the rest of it, which is incomplete whatever was found.
    pub fn give_up(&mut self, id: RunId, why: String) -> Option<RunView> {
        let run = self.runs.get_mut(&id)?;
        run.close(Closing::GivenUp(why.clone()), &mut self.rig);
        run.note(true, why.clone(), &mut self.rig);
        run.verdict = run.verdict.and(Some(Verdict::Incomplete));
        let mut result = run.result(&mut self.rig);
        result.verdict = Some(Verdict::Incomplete);
        result.reasons.retain(|reason| *reason != why);
        result.reasons.insert(0, why);
        Some(result)
    }

    pub(crate) fn lease(&self, id: LeaseId) -> Option<&Lease> {
        self.runs.get(&id.run)?.leases.get(id.number as usize)
    }

    /// Says that something happened to an agent, in its run's events too, and looks at its work.
    pub(crate) fn announce(&mut self, name: &AgentName, warning: bool, text: String) {
        self.rig.reschedule = true;
        self.rig.mark_changed(name);
        let lease = self.rig.agents[name].lease;
        match lease.and_then(|lease| self.runs.get_mut(&lease.run)) {
            Some(run) => {
                run.stale = true;
                run.note(warning, text, &mut self.rig);
            }
            None => self.rig.note(warning, text),
        }
    }

    fn decide(&mut self) {
        loop {
            self.rig.at_work = self.live_leases();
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
        for ActiveRun { run, body } in self.runs.values_mut() {
            body.store(run, &mut batch, self.rig.now);
        }
        let mut sizes = BTreeMap::new();
        for id in changes.orders {
            if let Some(lease) = self.lease(id)
                && let Some(connection) = lease.connection(&self.rig)
                && let run = &self.runs[&id.run]
                && let agents = *sizes.entry(id.run).or_insert_with(|| run.last_position())
                && let Some(order) = run.order(lease, agents, &self.rig)
            {
                let send = Effect::Send(connection, ToWorker::Order(order));
                self.rig.journal.once_stored(send);
            }
        }
        self.rig.journal.begin(batch);
    }
}
