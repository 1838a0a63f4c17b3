//! The life of a run: wait for agents, prepare them all, work, drain, judge.

use std::sync::Arc;
use std::time::Duration;

use testrig_plan::{Load, Plan, Work};
use testrig_protocol::record::{Closing, Gap, LeaseState, RunRecord, SavedRun};
use testrig_protocol::tally::Tally;
use testrig_protocol::view::{Event, RunView};
use testrig_protocol::worker::{JobEnd, Order, Report, Task};
use testrig_protocol::{AgentName, LeaseId, RunId, Time, Verdict, units};

use crate::lease::{LONGEST_PREPARATION, Lease};
use crate::rig::Rig;
use crate::{Effect, load, view};

const EVENTS_KEPT: usize = 100;
/// Workers end a timed load by their own clocks. The hub's order to finish is only a backstop.
const BACKSTOP: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(crate) struct Run {
    pub plan: Arc<Plan>,
    pub record: RunRecord,
    /// By their numbers.
    pub leases: Vec<Lease>,
    /// Why it has no agents, and since when it has been without.
    pub waiting: Option<String>,
    waiting_since: Option<Time>,
    /// Something happened that [`advance`](Self::advance) should look at.
    pub stale: bool,
    /// Set once it is judged. It is forgotten when that is stored.
    pub verdict: Option<Verdict>,
    /// The division of its users that was last announced.
    division: String,
}

/// The result of a local run whose command was killed, and its workers with it.
pub fn abandon(saved: SavedRun) -> RunView {
    let reported = saved.leases.iter().map(|lease| lease.progress.at).max();
    let end = saved.record.started.unwrap_or(saved.record.submitted) + reported.unwrap_or_default();
    let rig = &mut Rig::new(end, Duration::ZERO, Vec::new());
    let mut run = Run::restore(saved, rig);
    run.close(
        Closing::GivenUp("the command that ran it was killed".to_owned()),
        rig,
    );
    for lease in run.leases.iter_mut().filter(|lease| lease.is_live()) {
        lease.end(LeaseState::Lost, rig);
    }
    view::result(&run, rig)
}

impl Run {
    pub fn submit(id: RunId, plan: Arc<Plan>, rig: &mut Rig) -> Self {
        rig.journal.changes.batch.plans.insert(id, plan.clone());
        let record = RunRecord {
            id,
            submitted: rig.now,
            started: None,
            closed: None,
            total: Tally::default(),
            events: Vec::new(),
        };
        let leases = Vec::new();
        let mut run = Self::restore(
            SavedRun {
                plan,
                record,
                leases,
            },
            rig,
        );
        run.note(false, format!("{} was submitted", run.plan.name), rig);
        run
    }

    pub fn restore(saved: SavedRun, rig: &mut Rig) -> Self {
        let leases = saved.leases.into_iter();
        let run = Self {
            plan: saved.plan,
            record: saved.record,
            leases: leases.map(|record| Lease::restore(record, rig)).collect(),
            waiting: None,
            waiting_since: Some(rig.now),
            stale: true,
            verdict: None,
            division: String::new(),
        };
        for lease in run.live() {
            if let Some(agent) = rig.agents.get_mut(&lease.record.agent) {
                agent.lease = Some(lease.record.id);
            }
            // Its term may have grown, and a worker must not hear of that before it is stored.
            rig.journal.changes.leases.insert(lease.record.id);
        }
        rig.reschedule = true;
        run
    }

    pub fn load(&self) -> &Load {
        let Work::Load(load) = &self.plan.work;
        load
    }

    pub fn live(&self) -> impl Iterator<Item = &Lease> {
        self.leases.iter().filter(|lease| lease.is_live())
    }

    pub fn is_open(&self) -> bool {
        self.record.closed.is_none()
    }

    /// The time since its work began.
    pub fn elapsed(&self, now: Time) -> Duration {
        now.since(self.record.started.unwrap_or(now))
    }

    /// The agents that failed in it, with why. They are not asked again.
    pub fn failures(&self) -> impl Iterator<Item = (&AgentName, &str)> {
        self.leases
            .iter()
            .filter_map(|lease| match &lease.record.state {
                LeaseState::Failed(why) => Some((&lease.record.agent, why.as_str())),
                _ => None,
            })
    }

    pub fn note(&mut self, warning: bool, text: String, rig: &mut Rig) {
        rig.note_about(Some(self.record.id), warning, text.clone());
        if self.record.events.len() == EVENTS_KEPT {
            self.record.events.remove(0);
        }
        self.record.events.push(Event {
            at: rig.now,
            run: None,
            warning,
            text,
        });
        rig.journal.changes.runs.insert(self.record.id);
    }

    /// Gives a free agent a lease, and asks it to prepare.
    pub fn enlist(&mut self, name: &AgentName, rig: &mut Rig) {
        let id = LeaseId {
            run: self.record.id,
            number: self.leases.len() as u32,
        };
        let agent = &rig.agents[name];
        let link = agent.link.expect("a free agent is connected");
        let lease = Lease::new(id, agent, link.instance, rig);
        rig.agents
            .entry(name.clone())
            .and_modify(|agent| agent.lease = Some(id));
        lease.send_order(rig);
        self.leases.push(lease);
        self.waiting = None;
    }

    pub fn order(&self, lease: &Lease, now: Time) -> Option<Order> {
        let task = match lease.record.state {
            LeaseState::Preparing => Task::Prepare(self.plan.clone()),
            LeaseState::Working => Task::Load {
                elapsed: self.elapsed(now),
                share: lease.record.ordered,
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

    /// Takes a heartbeat, and returns whether the worker is to go on under that lease. A stop
    /// reaches it this way even while nothing can be stored, and so no order be sent.
    pub fn renew(&mut self, number: u32, rig: &Rig) -> bool {
        let lease = &mut self.leases[number as usize];
        if lease.is_overdue(rig.now) {
            return false;
        }
        lease.renew(rig);
        !matches!(self.record.closed, Some((_, Closing::Stopped)))
    }

    /// A run that has already been given up keeps its reason.
    pub fn close(&mut self, closing: Closing, rig: &mut Rig) {
        if let Some((_, Closing::GivenUp(_) | Closing::Overtaxed(_))) = self.record.closed {
            return;
        }
        let at = self
            .record
            .closed
            .as_ref()
            .map_or(rig.now, |closed| closed.0);
        self.record.closed = Some((at, closing));
        self.waiting = None;
        self.stale = true;
        rig.reschedule = true;
        rig.journal.changes.runs.insert(self.record.id);
        rig.journal.now(Effect::Refresh);
    }

    /// Takes the next report of one of its leases. Measurements are facts, so they count even if
    /// the lease has run out.
    pub fn book(&mut self, report: Report, rig: &mut Rig) {
        let index = report.lease.number as usize;
        let lease = &mut self.leases[index];
        let before = (lease.record.held, lease.record.progress.using.users);
        lease.book(&report);
        self.stale |= report.progress.wants_more || lease.record.held != before.0;
        if report.progress.using.users != before.1 {
            rig.journal.now(Effect::Refresh);
        }
        if lease.record.state == LeaseState::Preparing && report.end.is_none() {
            lease.record.state = LeaseState::Ready;
            self.stale = true;
        }
        for tally in report.seconds.0.values() {
            self.record.total.merge(tally);
        }
        let changes = &mut rig.journal.changes;
        changes.leases.insert(report.lease);
        changes.runs.insert(self.record.id);
        let seconds = changes.batch.seconds.entry(self.record.id).or_default();
        seconds.merge(report.seconds);
        if let Some(end) = report.end {
            self.release(index, end, rig);
        }
    }

    fn release(&mut self, index: usize, end: JobEnd, rig: &mut Rig) {
        let lease = &mut self.leases[index];
        if matches!(lease.record.state, LeaseState::Failed(_)) {
            return;
        }
        let name = lease.record.agent.clone();
        let state = match &end {
            JobEnd::Done => LeaseState::Done,
            JobEnd::Failed(why) => LeaseState::Failed(why.chars().take(500).collect()),
        };
        lease.end(state.clone(), rig);
        self.stale = true;
        if let LeaseState::Failed(why) = state {
            self.note(true, format!("{name} failed: {why}"), rig);
        }
    }

    /// Does whatever is due.
    pub fn advance(&mut self, rig: &mut Rig) {
        self.stale = false;
        if self.verdict.is_some() {
            return;
        }
        self.expire_leases(rig);
        if let Some(closing) = self.reason_to_close(rig.now) {
            self.close(closing, rig);
        }
        self.dismiss_agents(rig);
        if self.is_open() {
            self.work(rig);
        } else if self.live().next().is_none() {
            let result = view::result(self, rig);
            self.verdict = result.verdict;
            rig.journal.changes.batch.results.push(result);
        }
    }

    fn expire_leases(&mut self, rig: &mut Rig) {
        let elapsed = self.elapsed(rig.now);
        for index in 0..self.leases.len() {
            let lease = &mut self.leases[index];
            if !lease.has_worked() && lease.is_overdue(rig.now) {
                let why = format!(
                    "it was not ready after {}",
                    units::duration(LONGEST_PREPARATION)
                );
                self.release(index, JobEnd::Failed(why), rig);
                continue;
            }
            if !lease.is_live() || !lease.has_worked() || rig.now < lease.expires {
                continue;
            }
            let users = lease.record.held.users;
            lease.record.gap = Some(Gap {
                users,
                from: lease.record.progress.at,
                to: elapsed,
            });
            lease.end(LeaseState::Lost, rig);
            let users = units::counted(users, "user");
            let text = format!("{} was lost with {users}", lease.record.agent);
            self.note(true, text, rig);
        }
    }

    fn reason_to_close(&self, now: Time) -> Option<Closing> {
        let elapsed = self.elapsed(now);
        if self.is_open()
            && self.record.started.is_some()
            && load::is_complete(self.load(), elapsed, &self.leases)
        {
            return Some(Closing::Complete);
        }
        // The last requests of a complete run are still part of it.
        let going = match self.record.closed {
            None => true,
            Some((_, Closing::Complete)) => self.live().next().is_some(),
            Some(_) => false,
        };
        if let (Some(limit), None) = (self.plan.timeouts.run, self.load().extent.duration())
            && going
            && elapsed >= limit.get()
        {
            let reason = format!("the run took longer than timeouts.run, which is {limit}");
            return Some(Closing::GivenUp(reason));
        }
        let (why, wait) = (self.waiting.as_ref()?, self.plan.agents.wait);
        (now.since(self.waiting_since?) >= wait.get())
            .then(|| Closing::GivenUp(format!("gave up waiting for agents after {wait}: {why}")))
    }

    /// Lets go of the agents that should not, or need not, go on.
    fn dismiss_agents(&mut self, rig: &mut Rig) {
        let timeouts = &self.plan.timeouts;
        let timed = self.load().extent.duration().is_some();
        let closing_grace = match &self.record.closed {
            None => None,
            Some((at, Closing::Complete)) if timed && rig.now < *at + BACKSTOP => None,
            // The last of a number of requests get as long as all the others did.
            Some((_, Closing::Complete)) if !timed => Some(timeouts.for_last_request()),
            Some(_) => Some(timeouts.drain.get()),
        };
        let open = self.is_open();
        for lease in self.leases.iter_mut().filter(|lease| lease.is_live()) {
            let agent = rig.agents.get(&lease.record.agent);
            let wanted =
                agent.is_some_and(|a| !a.is_withdrawn() && a.matches(&self.plan.agents.select));
            if !lease.has_worked() {
                if !wanted || !open || lease.connection(rig).is_none() {
                    lease.end(LeaseState::Done, rig);
                }
            } else if let Some(grace) =
                closing_grace.or((!wanted).then(|| timeouts.for_last_request()))
            {
                lease.drain(grace, rig);
            }
        }
    }

    fn work(&mut self, rig: &mut Rig) {
        if self.record.started.is_none() && !self.start(rig) {
            return;
        }
        let Work::Load(load) = &self.plan.work;
        let division = match load::rebalance(load, &self.record.total, &mut self.leases, rig) {
            Ok(division) => division,
            Err(why) => return self.close(Closing::Overtaxed(why), rig),
        };
        let working = self.live().any(Lease::has_worked);
        self.waiting_since = (!working).then(|| self.waiting_since.unwrap_or(rig.now));
        let all_in_reach = self.live().all(|lease| lease.connection(rig).is_some());
        if all_in_reach && !division.is_empty() && division != self.division {
            self.note(false, format!("users are divided: {division}"), rig);
            self.division = division;
        }
    }

    /// Starts the work once every agent is prepared, so that they all start together.
    fn start(&mut self, rig: &mut Rig) -> bool {
        if self
            .live()
            .any(|lease| lease.record.state == LeaseState::Preparing)
        {
            return false;
        }
        let ready = self.live().count();
        if ready < self.agents_needed() {
            for lease in self.leases.iter_mut().filter(|lease| lease.is_live()) {
                lease.end(LeaseState::Done, rig);
            }
            return false;
        }
        self.record.started = Some(rig.now);
        let agents = units::counted(ready as u64, "agent");
        self.note(false, format!("started on {agents}"), rig);
        true
    }

    /// How many agents it needs to go on. One that failed does not hold up the others.
    pub fn agents_needed(&self) -> usize {
        match self.record.started {
            Some(_) => 1,
            None => (self.plan.agents.min.get() as usize)
                .saturating_sub(self.failures().count())
                .max(1),
        }
    }
}
