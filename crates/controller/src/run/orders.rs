//! Taking agents into a run, and telling them what to do.

use testrig_plan::{Secrets, Work};
use testrig_protocol::record::LeaseState;
use testrig_protocol::suite::platform;
use testrig_protocol::worker::{Order, Seat, Task};
use testrig_protocol::{AgentName, LeaseId};

use super::Run;
use crate::agent::Agent;
use crate::lease::Lease;
use crate::rig::Rig;
use crate::suite::{self, Suite};

impl Run {
    /// Whether there is work in it that this agent is fit for.
    pub fn can_use(&self, agent: &Agent) -> bool {
        let environments = &self.record.suite.environments;
        agent.may_work_for(&self.plan.agents)
            && match environments.is_empty() {
                true => suite::environment_of(agent, &self.plan.agents.matrix).is_some(),
                false => environments.iter().any(|one| {
                    !one.finished && one.concluder.is_none() && agent.matches(&one.attributes)
                }),
            }
    }

    pub(super) fn environment_for(&self, agent: &Agent) -> usize {
        let mut environments = self.record.suite.environments.iter();
        let own = environments.position(|one| agent.matches(&one.attributes));
        own.unwrap_or(0)
    }

    /// Gives a free agent a lease, and asks it to prepare.
    pub fn enlist(&mut self, name: &AgentName, rig: &mut Rig) {
        if self.record.enlisted.is_none() {
            self.record.enlisted = Some(rig.now);
            rig.journal.changes.runs.insert(self.record.id);
            if let Some(suite) = &mut self.suite {
                self.record.suite.environments = suite::environments(&self.plan.agents, rig);
                *suite = Suite::restore(&self.record.suite, Vec::new());
            }
        }
        let id = LeaseId {
            run: self.record.id,
            number: self.leases.len() as u32,
        };
        let agent = &rig.agents[name];
        let link = agent.link.expect("a free agent is connected");
        let allowance = self.plan.deploys().then(|| self.plan.timeouts.setup.get());
        let seat = self.next_seat(agent, link.slots);
        let mut lease = Lease::new(
            id,
            agent,
            link.instance,
            seat,
            allowance.unwrap_or_default(),
            rig,
        );
        lease.record.suite.environment = self.environment_for(agent);
        lease.record.suite.platform = platform(&agent.attributes);
        rig.agents
            .entry(name.clone())
            .and_modify(|agent| agent.lease = Some(id));
        lease.send_order(rig);
        self.leases.push(lease);
        (self.waiting, self.stale) = (None, true);
        rig.reschedule |= self.suite.is_some();
    }

    /// An id is used again once its agent has left. A slot's number never is.
    fn next_seat(&self, agent: &Agent, slots: u32) -> Seat {
        let mut taken: Vec<_> = self.live().map(|lease| lease.record.seat.id).collect();
        taken.sort();
        let most = self.plan.work.tests().and_then(|tests| tests.slots);
        Seat {
            id: (1..)
                .zip(taken)
                .take_while(|(id, taken)| id == taken)
                .count() as u32
                + 1,
            agents: 0,
            weight: agent.weight(),
            first_slot: self
                .leases
                .last()
                .map_or(0, |l| l.record.seat.first_slot + l.record.seat.slots),
            slots: most.map_or(slots, |most| slots.min(most.get())),
        }
    }

    pub fn order(&self, lease: &Lease, rig: &Rig) -> Option<Order> {
        let task = match lease.record.state {
            LeaseState::Preparing => Task::Prepare {
                plan: self.plan.clone(),
                seat: Seat {
                    agents: self.live().map(|lease| lease.record.seat.id).max()?,
                    ..lease.record.seat
                },
                build: lease.record.suite.build.clone(),
                addresses: rig
                    .agents
                    .get(&lease.record.agent)?
                    .record
                    .addresses
                    .clone(),
                secrets: Secrets::default(),
            },
            LeaseState::Working => match &self.plan.work {
                Work::Load(load) => self.task_of_load(load, lease, rig),
                Work::Replay(replay) => self.task_of_load(&replay.load, lease, rig),
                Work::Tests(_) => self.suite.as_ref()?.task(lease, self),
                Work::Model(_) => Task::Walk(lease.record.instance),
            },
            LeaseState::Draining { grace } => Task::Finish { grace },
            _ => return None,
        };
        Some(Order {
            lease: lease.record.id,
            revision: lease.record.revision,
            task,
        })
    }
}
