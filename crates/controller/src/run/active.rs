//! A run with its body: taking agents into it, telling them what to do, and hearing what they did.

use std::any::Any;
use std::ops::{Deref, DerefMut};
use std::time::Duration;

use testrig_plan::Secrets;
use testrig_protocol::record::{Closing, LeaseState};
use testrig_protocol::worker::{AgentPosition, Order, Report, Task};
use testrig_protocol::{AgentName, LeaseId, RunId};

use super::body::Body;
use super::common::Run;
use crate::agent::Agent;
use crate::lease::Lease;
use crate::messages::Effect;
use crate::rig::Rig;

#[derive(Debug)]
pub(crate) struct ActiveRun {
    pub run: Run,
    pub body: Box<dyn Body>,
}

impl Deref for ActiveRun {
    type Target = Run;

    fn deref(&self) -> &Run {
        &self.run
    }
}

impl DerefMut for ActiveRun {
    fn deref_mut(&mut self) -> &mut Run {
        &mut self.run
    }
}

impl ActiveRun {
    /// The run's body and its common part, if the body is a `B`.
    pub fn of_kind<B: Body>(&mut self) -> Option<(&mut B, &mut Run)> {
        let body: &mut dyn Any = &mut *self.body;
        Some((body.downcast_mut()?, &mut self.run))
    }

    /// Whether there is work in it that this agent is fit for.
    pub fn can_use(&self, agent: &Agent) -> bool {
        agent.may_work_for(&self.plan.agents) && self.body.can_use(self, agent)
    }

    pub fn has_work_for(&self, agent: &Agent) -> bool {
        self.body.has_work_for(self, agent)
    }

    /// The agents that failed in it, with why. They are not asked again.
    pub fn failures(&self) -> impl Iterator<Item = (&AgentName, &str)> {
        self.leases
            .iter()
            .filter_map(|lease| match &lease.record.state {
                LeaseState::Failed(why) => Some((&lease.record.agent, why.as_str())),
                _ => {
                    (self.body.is_benched(lease)).then_some((&lease.record.agent, "it was benched"))
                }
            })
    }

    /// How many agents the run needs to go on. One that failed does not hold up the others.
    pub fn agents_needed(&self) -> usize {
        let least = self.plan.agents.min.get() as usize;
        match self.record.started {
            _ if !self.plan.needs_agents() => 0,
            Some(_) => 1,
            None => least.saturating_sub(self.failures().count()).max(1),
        }
    }

    /// Gives each of these free agents a lease, and asks it to prepare.
    pub fn enlist(&mut self, names: &[AgentName], rig: &mut Rig) {
        for (name, position) in names.iter().zip(self.free_positions()) {
            self.enlist_at(position, name, rig);
        }
    }

    fn enlist_at(&mut self, position: u32, name: &AgentName, rig: &mut Rig) {
        let (run, agent) = (&mut self.run, &rig.agents[name]);
        let id = LeaseId {
            run: run.record.id,
            number: run.leases.len() as u32,
        };
        let link = agent.link.expect("a free agent is connected");
        let allowance = run.plan.deploys().then(|| run.plan.timeouts.setup.get());
        let position = run.next_position(position, agent.weight(), link.slots);
        let mut lease = Lease::new(
            id,
            agent,
            link.instance,
            position,
            allowance.unwrap_or_default(),
            rig,
        );
        self.body.enlist(run, &mut lease, rig);
        if run.record.enlisted.is_none() {
            run.record.enlisted = Some(rig.now);
            run.store(rig);
        }
        rig.agents
            .entry(name.clone())
            .and_modify(|agent| agent.lease = Some(id));
        rig.mark_changed(name);
        lease.send_order(rig);
        run.add(lease);
        (run.waiting, run.stale) = (None, true);
        rig.reschedule |= self.body.gains_from_more_agents();
    }

    /// The leases that the run could do without. The queue takes them only for a run that can use them.
    pub fn spare_leases(&self) -> impl Iterator<Item = &Lease> {
        let numbers = self.body.spare_leases().into_iter();
        numbers
            .map(|number| &self.leases[number as usize])
            .filter(|lease| lease.is_staying())
    }

    /// Has a spare agent wind up as at the end of the run, with its cleanup and its artifacts.
    pub fn give_up(&mut self, id: LeaseId, next: RunId, rig: &mut Rig) {
        let (grace, lease) = (
            self.plan.grace_to_hand_over(),
            &mut self.leases[id.number as usize],
        );
        let text = format!(
            "{} has nothing left to do, and leaves for run {next}",
            lease.record.agent
        );
        match lease.has_worked() {
            true => lease.drain(grace, rig),
            false if lease.is_binding() => lease.drain(Duration::ZERO, rig),
            false => lease.end(LeaseState::Done, rig),
        }
        self.note(false, text, rig);
        (self.stale, rig.reschedule) = (true, true);
    }

    /// `agents` is the run's [last position](Run::last_position).
    pub fn order(&self, lease: &Lease, agents: u32, rig: &Rig) -> Option<Order> {
        let record = &lease.record;
        let task = match record.state {
            LeaseState::Preparing => Task::Prepare {
                plan: self.plan.clone(),
                position: AgentPosition {
                    agents,
                    ..record.position
                },
                build: record.suite.build.clone(),
                addresses: rig.agents.get(&record.agent)?.record.addresses.clone(),
                secrets: Secrets::default(),
            },
            LeaseState::Working => self.body.task(self, lease, rig.now),
            LeaseState::Draining { grace } => Task::Finish { grace },
            _ => return None,
        };
        Some(Order {
            lease: record.id,
            revision: record.revision,
            task,
            to_end: self.body.end_orders(lease),
        })
    }

    /// Takes a heartbeat, and returns whether the worker is to go on under that lease. A stop
    /// reaches it this way even while nothing can be stored, and so no order be sent.
    pub fn renew(&mut self, number: u32, rig: &Rig) -> bool {
        let lease = &mut self.leases[number as usize];
        if lease.is_overdue(rig.now) {
            return false;
        }
        lease.renew(rig);
        self.closing() != Some(&Closing::Stopped) || self.body.holds_agents(self)
    }

    /// Takes the next report of one of its leases. Measurements are facts, so they count even if
    /// the lease has run out.
    pub fn record_report(&mut self, mut report: Report, rig: &mut Rig) {
        let (run, index) = (&mut self.run, report.lease.number as usize);
        let lease = &mut run.leases[index];
        let unsent = report.update.status.unsent.as_ref();
        let loss = unsent.filter(|_| unsent != lease.record.status.unsent.as_ref());
        let loss = loss.map(|what| format!("{} could not send {what}", lease.record.agent));
        if report.progress.using.users() != lease.record.progress.using.users() {
            rig.mark_changed(&lease.record.agent);
            rig.journal.now(Effect::Refresh);
        }
        run.stale |= lease.record_report(&report);
        rig.journal.changes.leases.insert(report.lease);
        if let Some(loss) = loss {
            run.note(true, loss, rig);
        }
        for warning in std::mem::take(&mut report.update.warnings) {
            run.warn(&warning, rig);
        }
        let end = report.end.clone();
        self.body.take_report(run, report, rig);
        if let Some(end) = end {
            run.release(index, end, rig);
        }
    }
}
