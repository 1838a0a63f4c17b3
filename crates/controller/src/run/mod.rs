//! A run's books: its leases, and what they report. [`cycle`] moves it through its life.

mod cycle;
mod load;
mod model;
mod monitors;
mod orders;
mod scale;
mod search;
mod slack;
mod suite;

use std::sync::Arc;
use std::time::Duration;

use testrig_plan::Plan;
use testrig_protocol::record::{Closing, LeaseState, LoadRecord, RunRecord, SavedRun};
use testrig_protocol::suite::SuiteRecord;
use testrig_protocol::view::{Event, RunView};
use testrig_protocol::worker::{JobEnd, Report, Stage};
use testrig_protocol::{AgentName, RunId, Time, Verdict};

use crate::lease::Lease;
use crate::rig::Rig;
use crate::suite::{Slack, Suite};
use crate::{Effect, view};

const EVENTS_KEPT: usize = 100;
const WARNINGS_KEPT: usize = 50;
const LONGEST_REMARK: usize = 500;

#[derive(Debug)]
pub(crate) struct Run {
    pub plan: Arc<Plan>,
    pub record: RunRecord,
    /// By their numbers.
    pub leases: Vec<Lease>,
    pub suite: Option<Suite>,
    /// Why it has no agents, and since when it has been without.
    pub waiting: Option<String>,
    waiting_since: Option<Time>,
    /// Since when enough agents have been ready to start, while others were not.
    ready_since: Option<Time>,
    /// Something happened that [`advance`](Self::advance) should look at.
    pub stale: bool,
    /// Set once it is judged. It is forgotten when that is stored.
    pub verdict: Option<Verdict>,
    /// The division of its users that was last announced.
    division: String,
    /// The second up to which the thresholds that may end it have been looked at.
    judged_to: u32,
    /// The leases of its execution's latest assignment, and whether that halted it.
    assigned: Option<(Vec<u32>, bool)>,
    /// For each environment of a suite. A load has one.
    slack: Vec<Slack>,
}

/// The result of a run whose workers will not be heard again, for this reason.
pub fn abandon(saved: SavedRun, why: &str) -> RunView {
    let reported = saved.leases.iter().map(|lease| lease.progress.at).max();
    let end = saved.record.started.unwrap_or(saved.record.submitted) + reported.unwrap_or_default();
    let rig = &mut Rig::new(end, Duration::ZERO, Vec::new());
    let mut run = Run::restore(saved, rig);
    run.close(Closing::GivenUp(why.to_owned()), rig);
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
            events: Vec::new(),
            enlisted: None,
            warnings: Vec::new(),
            suite: SuiteRecord::default(),
            replay: Default::default(),
            model: None,
            late_failure: None,
            place: None,
            load: LoadRecord {
                stocks: plan
                    .work
                    .load()
                    .map(crate::load::stocks::full)
                    .unwrap_or_default(),
                ..LoadRecord::default()
            },
        };
        let (leases, tests) = Default::default();
        let mut run = Self::restore(
            SavedRun {
                plan,
                record,
                leases,
                tests,
            },
            rig,
        );
        run.note(false, format!("{} was submitted", run.plan.name), rig);
        run.plan
            .clone()
            .warnings
            .iter()
            .for_each(|warning| run.warn(warning, rig));
        run
    }

    pub fn restore(saved: SavedRun, rig: &mut Rig) -> Self {
        let leases = saved.leases.into_iter();
        let run = Self {
            suite: (saved.plan.work.tests())
                .map(|_| Suite::restore(&saved.record.suite, saved.tests)),
            plan: saved.plan,
            record: saved.record,
            leases: leases.map(|record| Lease::restore(record, rig)).collect(),
            waiting: None,
            waiting_since: Some(rig.now),
            ready_since: None,
            stale: true,
            verdict: None,
            division: String::new(),
            judged_to: 0,
            assigned: None,
            slack: Vec::new(),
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

    pub fn live(&self) -> impl Iterator<Item = &Lease> {
        self.leases.iter().filter(|lease| lease.is_live())
    }

    pub fn is_open(&self) -> bool {
        self.record.closed.is_none()
    }

    pub fn takes_agents(&self) -> bool {
        self.is_open() && self.plan.needs_agents()
    }

    /// The time since its work began.
    pub fn elapsed(&self, now: Time) -> Duration {
        now.since(self.record.started.unwrap_or(now))
    }

    /// The agents that failed in it, with why. They are not asked again.
    pub fn failures(&self) -> impl Iterator<Item = (&AgentName, &str)> {
        self.leases
            .iter()
            .filter_map(|Lease { record, .. }| match &record.state {
                LeaseState::Failed(why) => Some((&record.agent, why.as_str())),
                _ if record.suite.health.benched => Some((&record.agent, "it was benched")),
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

    /// Says it once, now and in the result.
    pub fn warn(&mut self, warning: &str, rig: &mut Rig) {
        let warning: String = warning.chars().take(LONGEST_REMARK).collect();
        if self.record.warnings.len() < WARNINGS_KEPT && !self.record.warnings.contains(&warning) {
            self.record.warnings.push(warning.clone());
            self.note(true, warning, rig);
        }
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
        if let Some((_, Closing::GivenUp(_) | Closing::Overtaxed(_) | Closing::Aborted(_))) =
            self.record.closed
        {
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
    pub fn book(&mut self, mut report: Report, rig: &mut Rig) {
        let index = report.lease.number as usize;
        self.book_load(&mut report, rig);
        if let Some(failure) = report.news.standing.late_failure.take() {
            self.take_late_failure(failure, rig);
        }
        let lease = &mut self.leases[index];
        let before = (lease.record.held, lease.record.progress.using.users);
        let unsent = &report.news.standing.unsent;
        let loss = unsent
            .as_ref()
            .filter(|_| *unsent != lease.record.standing.unsent);
        let loss = loss.map(|what| format!("{} could not send {what}", lease.record.agent));
        lease.book(&report);
        let findings = std::mem::take(&mut report.news.findings);
        lease.record.replay.merge(&findings.total().counts);
        self.record.replay.merge(findings);
        self.stale |= report.progress.wants_more || lease.record.held != before.0;
        if report.progress.using.users != before.1 {
            rig.journal.now(Effect::Refresh);
        }
        let ready = report.news.standing.stage == Stage::Ready && report.end.is_none();
        if lease.record.state == LeaseState::Preparing && ready {
            lease.record.state = LeaseState::Ready;
            self.stale = true;
        }
        rig.journal.changes.leases.insert(report.lease);
        if let Some(loss) = loss {
            self.note(true, loss, rig);
        }
        for warning in std::mem::take(&mut report.news.warnings) {
            self.warn(&warning, rig);
        }
        self.stale |= self.suite.is_some();
        self.with_suite(rig, |suite, round| {
            suite.book(index as u32, report.revision, report.news, round)
        });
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
            JobEnd::Failed(why) => LeaseState::Failed(why.chars().take(LONGEST_REMARK).collect()),
        };
        lease.end(state.clone(), rig);
        self.stale = true;
        if let LeaseState::Failed(why) = state {
            self.note(true, format!("{name} failed: {why}"), rig);
        }
    }
}
