//! What workers say: who they are, that they are alive, and what they have done.

use std::collections::BTreeSet;
use std::sync::Arc;

use testrig_plan::Attributes;
use testrig_protocol::handshake::VERSION;
use testrig_protocol::pace::HeartbeatPace;
use testrig_protocol::record::AgentRecord;
use testrig_protocol::view::Usage;
use testrig_protocol::worker::{
    Counters, Disk, FromWorker, Hello, MOST_SLOTS, ProcessCounters, Report, ToWorker,
};
use testrig_protocol::{AgentName, LeaseId, units};

use crate::agent::{Agent, Link, within_limits};
use crate::controller::Controller;
use crate::kinds::load::{LoadBody, monitors};
use crate::messages::{Connection, Effect};

/// The most interfaces of an agent, as every snapshot lists them.
const MOST_INTERFACES: usize = 16;
const LONGEST_VERSION: usize = 64;

impl Controller {
    pub(crate) fn hear(&mut self, connection: Connection, message: FromWorker) {
        let Some(name) = self.agents_by_connection.get(&connection).cloned() else {
            if let FromWorker::Hello(hello) = message {
                self.greet(connection, hello);
            }
            return;
        };
        let now = self.rig.now;
        self.link(&name).heard = now;
        if let Some(old) = self.link(&name).displaced.take() {
            self.refuse(old, format!("another process has joined as {name} with a copy of this worker's data folder; give one of them another --name"));
        }
        match message {
            // The hub takes the answers to its commands itself.
            FromWorker::Hello(_) | FromWorker::Trial(_) | FromWorker::CommandResult(..) => {}
            FromWorker::Interfaces(all) => {
                let kept = all
                    .into_iter()
                    .filter(|one| one.len() <= 200)
                    .take(MOST_INTERFACES);
                self.agent(&name).interfaces = kept.collect();
                self.rig.journal.now(Effect::Refresh);
            }
            FromWorker::Disk(disk) => self.take_disk(&name, disk),
            FromWorker::Heartbeat {
                number,
                counters,
                processes,
            } => {
                self.sample(&name, &counters);
                let watch = self.monitor(&name, counters.last().copied(), &processes);
                self.heartbeat(connection, &name, number, watch);
            }
            FromWorker::Report(report) => self.report(connection, report),
            FromWorker::Goodbye => {
                self.link(&name).leaving = true;
                self.announce(&name, false, format!("{name} is shutting down"));
            }
        }
    }

    fn agent(&mut self, name: &AgentName) -> &mut Agent {
        self.rig
            .agents
            .get_mut(name)
            .expect("a speaker is an agent")
    }

    fn link(&mut self, name: &AgentName) -> &mut Link {
        self.agent(name)
            .link
            .as_mut()
            .expect("a speaker is connected")
    }

    fn take_disk(&mut self, name: &AgentName, disk: Option<Disk>) {
        let before = std::mem::replace(&mut self.link(name).disk, disk);
        self.rig.reschedule |= self.rig.agents[name].lease.is_none() && !self.runs.is_empty();
        if let Some(disk) = disk.filter(Disk::is_nearly_full)
            && !before.is_some_and(|before| before.is_nearly_full())
        {
            let text = format!(
                "the disk of {name} is nearly full: {} is free",
                disk.in_words()
            );
            self.announce(name, true, text);
        }
    }

    fn greet(&mut self, connection: Connection, hello: Hello) {
        let (name, instance, slots) = (hello.name.clone(), hello.instance, hello.slots);
        let disk = hello.disk;
        if self.rig.agents.get(&name).is_some_and(Agent::is_barred) {
            return self.bar(connection, &name);
        }
        let record = match self.identify(hello) {
            Ok(record) => record,
            Err(reason) => {
                self.rig
                    .note(true, format!("a worker named {name} was refused"));
                return self.refuse(connection, reason);
            }
        };
        self.strangers.remove(&name);
        let entry = self.rig.agents.entry(name.clone());
        let agent = entry.or_insert_with(|| Agent::new(record.clone(), self.rig.now));
        (agent.record, agent.upgrade) = (record, None);
        agent.merge_attributes();
        let old = agent.link;
        let link = Link {
            displaced: old
                .filter(|old| old.instance != instance)
                .map(|old| old.connection),
            connection,
            instance,
            slots: slots.clamp(1, MOST_SLOTS),
            disk,
            heard: self.rig.now,
            leaving: false,
        };
        let lease = agent.lease;
        // The hub may not have noticed yet that the old connection is dead.
        agent.link = Some(link);
        if let Some(old) = old {
            self.agents_by_connection.remove(&old.connection);
            for stale in old
                .displaced
                .into_iter()
                .chain(link.displaced.is_none().then_some(old.connection))
            {
                self.rig.journal.now(Effect::Close(stale));
            }
        }
        self.agents_by_connection.insert(connection, name.clone());
        self.announce(&name, false, format!("{name} connected"));
        let journal = &mut self.rig.journal;
        journal.changes.agents.insert(name);
        journal.changes.orders.extend(lease);
        let welcome = ToWorker::Welcome {
            lease: self.rig.term,
            store: 0,
        };
        journal.once_stored(Effect::Send(connection, welcome));
    }

    /// The record of the agent that `hello` speaks for, if it has the right to.
    fn identify(&self, hello: Hello) -> Result<AgentRecord, String> {
        let name = hello.name;
        let known = self.rig.agents.get(&name);
        let secret = hello.secret.digest();
        // A container that starts again has its name, but maybe not its data folder.
        let is_vacated =
            |agent: &Agent| agent.record.ephemeral && hello.ephemeral && agent.link.is_none();
        if let Some(agent) = known
            && !is_vacated(agent)
            && agent
                .record
                .secret
                .as_ref()
                .is_some_and(|own| *own != secret)
        {
            return Err(match agent.link {
                Some(_) => format!(
                    "the name {name} is taken by a worker that is connected; choose another with --name"
                ),
                None => format!(
                    "the name {name} belongs to a worker with another data folder; choose another with --name, or replace that worker with `testrig agents admit {name}`"
                ),
            });
        }
        let known = known.map(|agent| &agent.record);
        within_limits(AgentRecord {
            name,
            secret: Some(secret),
            offline: known.is_some_and(|known| known.offline),
            offline_reason: known
                .map(|known| known.offline_reason.clone())
                .unwrap_or_default(),
            removed: known.is_some_and(|known| known.removed),
            weight: hello.weight,
            attributes: hello.attributes,
            monitor_only: hello.monitor_only,
            ephemeral: hello.ephemeral,
            version: Some(units::printable(&format!(
                "{:.LONGEST_VERSION$}",
                hello.version
            ))),
            slots: Some(hello.slots.clamp(1, MOST_SLOTS)),
            away_since: None,
            addresses: known.and_then(|known| known.addresses.clone()),
            set_weight: known.and_then(|known| known.set_weight),
            set_attributes: known.map_or_else(Attributes::default, |k| k.set_attributes.clone()),
        })
    }

    fn refuse(&mut self, connection: Connection, reason: String) {
        let journal = &mut self.rig.journal;
        journal.now(Effect::Send(connection, ToWorker::Refused { reason }));
        journal.now(Effect::Close(connection));
    }

    /// Turns a worker away for now. It tries again every few seconds, so this is no event.
    fn bar(&mut self, connection: Connection, name: &AgentName) {
        let reason = format!(
            "the agent {name} was removed from this hub; an admin can let it back in with `testrig agents admit {name}`"
        );
        self.rig
            .journal
            .now(Effect::Send(connection, ToWorker::Barred { reason }));
        self.rig.journal.now(Effect::Close(connection));
    }

    /// A removed agent first hands its work over, as one that goes offline does.
    pub(crate) fn drop_removed_workers(&mut self) {
        let removed = self
            .rig
            .agents
            .values_mut()
            .filter(|agent| agent.is_barred());
        let links = Vec::from_iter(
            removed.filter_map(|agent| Some((agent.unlink()?, agent.record.name.clone()))),
        );
        for (link, name) in links {
            self.agents_by_connection.remove(&link.connection);
            self.bar(link.connection, &name);
            self.rig.journal.changes.agents.insert(name);
        }
    }

    /// A closed socket proves nothing, so the agent keeps its lease.
    pub(crate) fn disconnect(&mut self, connection: Connection) {
        let Some(name) = self.agents_by_connection.remove(&connection) else {
            return;
        };
        let (now, term) = (self.rig.now, self.rig.term);
        let agent = self.agent(&name);
        let link = agent.unlink();
        let expected = link.is_some_and(|link| link.leaving);
        // A worker of another version is probably upgrading. A queued run must not find the lab empty meanwhile.
        let is_gone = expected && agent.record.version.as_deref() == Some(VERSION);
        agent.awaited_until = if is_gone { now } else { now + term };
        self.rig.journal.changes.agents.insert(name.clone());
        if let Some(old) = link.and_then(|link| link.displaced) {
            self.rig.journal.now(Effect::Close(old));
        }
        self.announce(&name, !expected, format!("{name} disconnected"));
    }

    /// An ephemeral agent that was removed is remembered, so that its worker stays refused.
    pub(crate) fn forget_ephemeral_agents(&mut self) {
        let now = self.rig.now;
        let is_gone = |_: &AgentName, agent: &mut Agent| {
            agent.record.ephemeral
                && !agent.record.removed
                && agent.link.is_none()
                && agent.upgrade.is_none()
                && agent.lease.is_none()
                && now >= agent.awaited_until
        };
        for (name, _) in Vec::from_iter(self.rig.agents.extract_if(.., is_gone)) {
            self.rig.note(false, format!("{name} has left the list"));
            self.rig.reschedule = true;
            self.rig.journal.changes.agents.remove(&name);
            self.rig.journal.changes.batch.forgotten.push(name);
        }
    }

    pub(crate) fn drop_silent_workers(&mut self) {
        let links = self.rig.agents.values().filter_map(|agent| agent.link);
        let silent = links.filter(|link| self.rig.now.since(link.heard) > self.rig.term);
        for link in silent.collect::<Vec<_>>() {
            self.rig.journal.now(Effect::Close(link.connection));
            self.disconnect(link.connection);
        }
    }

    /// Whether the process on `connection` is the one that a lease was given to.
    fn holds(&self, connection: Connection, id: LeaseId) -> bool {
        self.lease(id).and_then(|lease| lease.connection(&self.rig)) == Some(connection)
    }

    /// Takes the samples of an agent's machine, which are a second apart.
    fn sample(&mut self, name: &AgentName, samples: &[Counters]) {
        let agent = self.agent(name);
        samples.iter().for_each(|&counters| agent.sample(counters));
        if let Some(lease) = agent.lease
            && let Some(run) = self.runs.get_mut(&lease.run)
            && let Some((_, run)) = run.of_kind::<LoadBody>()
        {
            monitors::chart(run, lease.number, samples, &mut self.rig);
        }
    }

    /// Gives a sample to the runs that the agent is a monitor for. If there are any, it returns the
    /// programs that they name.
    fn monitor(
        &mut self,
        name: &AgentName,
        counters: Option<Counters>,
        processes: &[ProcessCounters],
    ) -> Option<BTreeSet<String>> {
        let mut watch: Option<BTreeSet<_>> = None;
        let monitored = self
            .runs
            .values_mut()
            .filter(|run| run.plan.agents.monitor.is_some());
        for (_, run) in monitored.filter_map(|run| run.of_kind::<LoadBody>()) {
            let plan = run.plan.clone();
            let is_at_work = run.is_open() && run.live().next().is_some();
            if !is_at_work || !self.rig.agents[name].is_monitor_for(&plan.agents) {
                continue;
            }
            watch
                .get_or_insert_default()
                .extend(plan.agents.processes.iter().cloned());
            if let Some(counters) = counters {
                let named = processes
                    .iter()
                    .filter(|one| plan.agents.processes.contains(&one.name));
                let named = named.map(|one| Usage::of_process(name, one));
                let samples = [Usage::of_machine(name, counters)].into_iter().chain(named);
                monitors::monitor(run, samples, &mut self.rig);
            }
        }
        watch
    }

    fn heartbeat(
        &mut self,
        connection: Connection,
        name: &AgentName,
        heartbeat: u64,
        watch: Option<BTreeSet<String>>,
    ) {
        let held = self.rig.agents[name].lease;
        let held = held.filter(|&id| self.holds(connection, id));
        let lease = held.filter(|id| {
            self.runs
                .get_mut(&id.run)
                .is_some_and(|run| run.renew(id.number, &self.rig))
        });
        let (agents, rig) = (self.agents_by_connection.len(), &self.rig);
        let renewed = ToWorker::Renewed {
            heartbeat,
            lease,
            // A heartbeat has only the latest sample of the watched programs.
            pace: match watch {
                Some(_) => HeartbeatPace::default(),
                None => HeartbeatPace::of(agents, rig.small, rig.term),
            },
            watch: watch.into_iter().flatten().collect(),
        };
        self.rig.journal.now(Effect::Send(connection, renewed));
    }

    fn report(&mut self, connection: Connection, report: Arc<Report>) {
        let (lease, sequence) = (report.lease, report.sequence);
        // A report for a finished run, or for another worker's lease, is acknowledged so that it
        // is not sent for ever, and dropped. Only a model's failure outlasts its run.
        if self.holds(connection, lease)
            && let Some(run) = self
                .runs
                .get_mut(&lease.run)
                .filter(|run| run.verdict.is_none())
        {
            let next = run.leases[lease.number as usize].record.sequence + 1;
            if sequence > next {
                return;
            }
            if sequence == next {
                run.record_report(Arc::unwrap_or_clone(report), &mut self.rig);
            }
        } else if let Some(failure) = report.update.status.late_failure.clone() {
            let agent = self.agents_by_connection.get(&connection).cloned();
            (self.rig.journal).once_stored(Effect::Amend(lease.run, failure, agent));
        }
        let stored = ToWorker::Stored { lease, sequence };
        self.rig
            .journal
            .once_stored(Effect::Send(connection, stored));
    }
}
