//! The hub's lasting record of a worker, and what it knows of it just now.

use std::collections::VecDeque;

use testrig_plan::{Agents, Attributes, Plan};
use testrig_protocol::client::AgentChange;
use testrig_protocol::record::AgentRecord;
use testrig_protocol::view::{AgentState, AgentView, IP_SWITCHING};
use testrig_protocol::worker::{Counters, Disk, Instance};
use testrig_protocol::{LeaseId, Time, Weight};

use crate::messages::Connection;

const SAMPLES_KEPT: usize = 120;
const LONGEST_REASON: usize = 200;

#[derive(Clone, Debug)]
pub(crate) struct Agent {
    pub record: AgentRecord,
    /// The worker's attributes with a person's laid over them.
    pub attributes: Attributes,
    pub link: Option<Link>,
    pub lease: Option<LeaseId>,
    /// How long an ephemeral one stays in the list without its worker.
    pub awaited_until: Time,
    pub interfaces: Vec<String>,
    /// Why the agent's worker has another version than the hub.
    pub upgrade: Option<Upgrade>,
    /// The counters since the worker connected, oldest first.
    pub samples: VecDeque<Counters>,
    /// The rig's revision when the agent was last marked as changed.
    pub revision: u64,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Link {
    pub connection: Connection,
    pub instance: Instance,
    pub slots: u32,
    pub disk: Option<Disk>,
    pub heard: Time,
    /// The connection of another process that had the name. It is refused once this one speaks again:
    /// until then, this may be the late hello of a process that has died.
    pub displaced: Option<Connection>,
    /// The worker has said goodbye.
    pub leaving: bool,
}

/// Why a worker does not have the hub's version.
#[derive(Clone, Debug)]
pub(crate) struct Upgrade {
    pub connection: Connection,
    /// The worker's version.
    pub version: String,
    pub reason: String,
}

impl Agent {
    /// `users` is how many users the agent's lease has, if it has one.
    pub fn view(&self, users: Option<u32>, now: Time) -> AgentView {
        let (counters, record) = (self.samples.back().copied(), &self.record);
        AgentView {
            name: record.name.clone(),
            state: self.state(),
            draining: users.is_some() && self.is_withdrawn(),
            connected: self.link.is_some(),
            weight: self.weight(),
            attributes: self.attributes.clone(),
            run: self.lease.map(|lease| lease.run),
            users: users.unwrap_or(0),
            cpu_percent: counters.map_or(0.0, |counters| counters.cpu_percent),
            memory_bytes: counters.map_or(0, |counters| counters.memory_bytes),
            counters,
            monitor_only: record.monitor_only,
            ephemeral: record.ephemeral,
            ip_switching: record.addresses.clone(),
            offline_reason: record.offline_reason.clone(),
            set_weight: record.set_weight,
            set_attributes: record.set_attributes.clone(),
            interfaces: self.interfaces.clone(),
            version: (self.upgrade.as_ref().map(|one| one.version.clone()))
                .or_else(|| record.version.clone()),
            upgrade: self.upgrade.as_ref().map(|one| one.reason.clone()),
            slots: record.slots,
            disk: self.link.and_then(|link| link.disk),
            away_seconds: record.away_since.map(|at| now.since(at).as_secs()),
        }
    }

    pub fn new(record: AgentRecord, awaited_until: Time) -> Self {
        let mut agent = Self {
            record,
            attributes: Attributes::default(),
            link: None,
            lease: None,
            awaited_until,
            samples: VecDeque::new(),
            interfaces: Vec::new(),
            upgrade: None,
            revision: 1,
        };
        agent.merge_attributes();
        agent
    }

    pub fn merge_attributes(&mut self) {
        self.attributes = self.record.attributes.clone();
        self.attributes.overlay(&self.record.set_attributes);
    }

    pub fn weight(&self) -> Weight {
        self.record.set_weight.unwrap_or(self.record.weight)
    }

    pub fn state(&self) -> AgentState {
        match (self.record.offline, self.link, self.lease) {
            (true, ..) => AgentState::Offline,
            (_, None, _) if self.upgrade.is_some() => AgentState::Waiting,
            (_, None, _) => AgentState::Disconnected,
            (.., Some(_)) => AgentState::Running,
            (.., None) => AgentState::Ready,
        }
    }

    /// Whether the agent is being taken out of service, by a person or by its own shutdown.
    pub fn is_withdrawn(&self) -> bool {
        self.record.offline || self.record.removed || self.link.is_some_and(|link| link.leaving)
    }

    pub fn is_barred(&self) -> bool {
        self.record.removed && self.lease.is_none()
    }

    /// Whether the agent can be given work, now or when its present work is done.
    pub fn is_in_service(&self) -> bool {
        self.link.is_some() && !self.is_withdrawn()
    }

    /// The agent's disk, if that has no room for what `plan` deploys.
    pub fn disk_too_full_for(&self, plan: &Plan) -> Option<Disk> {
        let disk = self.link?.disk?;
        (!disk.has_room_for(plan.deploy.size) && plan.deploys()).then_some(disk)
    }

    /// Takes the agent's link away. Its record is then to be stored.
    pub fn unlink(&mut self) -> Option<Link> {
        let link = self.link.take()?;
        self.record.away_since = Some(link.heard);
        self.samples.clear();
        Some(link)
    }

    pub fn matches(&self, select: &Attributes) -> bool {
        self.attributes.lacks(select).is_none()
    }

    pub fn is_monitor_for(&self, wanted: &Agents) -> bool {
        wanted
            .monitor
            .as_ref()
            .is_some_and(|monitor| self.matches(monitor))
    }

    pub fn may_work_for(&self, wanted: &Agents) -> bool {
        !self.record.removed
            && !self.record.monitor_only
            && !self.is_monitor_for(wanted)
            && self.matches(&wanted.select)
    }

    pub fn sample(&mut self, counters: Counters) {
        if self.samples.len() == SAMPLES_KEPT {
            self.samples.pop_front();
        }
        self.samples.push_back(counters);
    }

    /// Makes a person's change, and says what happened or why it cannot be made.
    pub fn change(&mut self, change: AgentChange) -> Result<String, String> {
        let name = self.record.name.clone();
        Ok(match change {
            AgentChange::Offline(reason) => {
                let was_offline = std::mem::replace(&mut self.record.offline, true);
                if !reason.trim().is_empty() {
                    self.record.offline_reason =
                        reason.trim().chars().take(LONGEST_REASON).collect();
                }
                let what = if was_offline { "stays" } else { "was taken" };
                format!("{name} {what} offline: {}", self.record.offline_reason)
                    .trim_end_matches(": ")
                    .to_owned()
            }
            AgentChange::Online => {
                (self.record.offline, self.record.offline_reason) = Default::default();
                match self.link {
                    Some(_) => format!("{name} is online"),
                    None => format!("{name} is online, but its worker is not connected"),
                }
            }
            AgentChange::Set {
                reset,
                weight,
                attributes,
                addresses,
            } => {
                if addresses.is_some() && self.record.attributes.get(IP_SWITCHING) == Some("no") {
                    return Err(format!(
                        "{name} cannot switch addresses, as only Linux can; select agents with {IP_SWITCHING}=yes"
                    ));
                }
                let mut record = self.record.clone();
                if reset {
                    (record.set_weight, record.set_attributes, record.addresses) =
                        Default::default();
                }
                record.set_weight = weight.or(record.set_weight);
                let switching: String = addresses
                    .iter()
                    .map(|all| format!("; its next loads come from {all}"))
                    .collect();
                let has = |wanted: &str| {
                    self.interfaces.is_empty()
                        || self
                            .interfaces
                            .iter()
                            .any(|one| one.split(' ').next() == Some(wanted))
                };
                let switching = switching
                    + if addresses.iter().all(|all| has(&all.interface)) {
                        ""
                    } else {
                        ", but its worker has told of no such interface"
                    };
                record.addresses = addresses.or(record.addresses);
                record.set_attributes.overlay(&attributes);
                self.record = within_limits(record)?;
                self.merge_attributes();
                let text = format!("{name} has weight {} {attributes}", self.weight());
                text.trim_end().to_owned() + &switching
            }
            AgentChange::NoAddresses => {
                self.record.addresses = None;
                format!("the next loads of {name} come from its own address")
            }
            AgentChange::Remove => {
                self.record.removed = true;
                format!(
                    "{name} was removed; its worker is refused until `testrig agents admit {name}`"
                )
            }
            AgentChange::Admit if self.record.removed => {
                self.record.removed = false;
                self.record.secret.take_if(|_| self.link.is_none());
                format!("{name} is admitted again")
            }
            AgentChange::Admit if self.link.is_some() => {
                return Err(format!("{name} is connected; stop its worker first"));
            }
            AgentChange::Admit => {
                self.record.secret = None;
                format!("the next worker named {name} will be admitted")
            }
        })
    }
}

/// Viewers read an agent's attributes as one set, so together they must stay within its limit.
pub(crate) fn within_limits(record: AgentRecord) -> Result<AgentRecord, String> {
    let count = record.attributes.iter().len() + record.set_attributes.iter().len();
    if count > Attributes::MOST {
        let (name, most) = (record.name, Attributes::MOST);
        return Err(format!(
            "{name} would have over {most} attributes; drop some, as with `testrig agents set {name} --reset`"
        ));
    }
    Ok(record)
}
