//! One agent's part in one run, and the books on what it may be using.

use std::collections::BTreeMap;
use std::time::Duration;

use testrig_plan::Tests;
use testrig_protocol::grant::Grant;
use testrig_protocol::record::{LeaseRecord, LeaseState, LoadPart, SuitePart};
use testrig_protocol::tally::Tally;
use testrig_protocol::worker::{Instance, JobEnd, Progress, Report, Seat, Share, Stage, Standing};
use testrig_protocol::{LeaseId, Time};

use crate::Connection;
use crate::agent::Agent;
use crate::rig::Rig;
use crate::view::LONGEST_LAG;

#[derive(Debug)]
pub(crate) struct Lease {
    pub record: LeaseRecord,
    /// When its work may be given away.
    pub expires: Time,
    /// When its worker must be ready, or have finished, if that is what it was told.
    deadline: Option<Time>,
    /// The revision of its latest report.
    confirmed: u32,
    /// What it made in each of its latest seconds.
    recent: BTreeMap<u32, Made>,
}

#[derive(Debug, Default)]
struct Made {
    requests: u64,
    iterations: u64,
}

/// Several times what looking up a name may take.
const LONGEST_PREPARATION: Duration = Duration::from_secs(30);

/// A worker's lease runs from when it sent a heartbeat, which is before the hub heard it. The
/// margin covers clocks that run at different speeds, and requests that are still in flight.
fn with_margin(term: Duration) -> Duration {
    term + term / 10
}

impl Lease {
    pub fn new(
        id: LeaseId,
        agent: &Agent,
        instance: Instance,
        seat: Seat,
        allowance: Duration,
        rig: &Rig,
    ) -> Self {
        let record = LeaseRecord {
            id,
            agent: agent.record.name.clone(),
            instance,
            weight: agent.weight(),
            term: rig.term,
            state: LeaseState::Preparing,
            revision: 0,
            lowered_in: 0,
            ordered: Share::default(),
            held: Share::default(),
            sequence: 0,
            progress: Progress::default(),
            peak_users: 0,
            total: Tally::default(),
            gap: None,
            worked: false,
            allowance,
            seat,
            standing: Standing {
                stage: Stage::Fetching { percent: 0 },
                ..Standing::default()
            },
            suite: SuitePart::default(),
            load: LoadPart::default(),
            replay: Default::default(),
        };
        Self::restore(record, rig)
    }

    /// A stored lease counts as just renewed: its worker may have been answered a moment ago.
    pub fn restore(mut record: LeaseRecord, rig: &Rig) -> Self {
        record.term = record.term.max(rig.term);
        Self {
            expires: rig.now + with_margin(record.term),
            deadline: match record.state {
                LeaseState::Preparing => Some(rig.now + LONGEST_PREPARATION + record.allowance),
                LeaseState::Draining { grace } => {
                    Some(rig.now + grace + record.term + record.allowance)
                }
                _ => None,
            },
            confirmed: record.lowered_in,
            record,
            recent: BTreeMap::new(),
        }
    }

    pub fn renew(&mut self, rig: &Rig) {
        self.expires = self.expires.max(rig.now + with_margin(rig.term));
    }

    /// Whether its worker, however much it may be heard, has not done what it was told in time.
    pub fn is_overdue(&self, now: Time) -> bool {
        let told = matches!(
            self.record.state,
            LeaseState::Preparing | LeaseState::Draining { .. }
        );
        told && self.deadline.is_some_and(|deadline| now >= deadline)
    }

    pub fn is_live(&self) -> bool {
        use LeaseState::{Done, Failed, Lost};
        !matches!(self.record.state, Done | Failed(_) | Lost)
    }

    /// Whether it is live, and has not been told to finish.
    pub fn is_staying(&self) -> bool {
        self.is_live() && !matches!(self.record.state, LeaseState::Draining { .. })
    }

    /// Whether it ran out while its worker held artifacts, or the coverage of its `tests`.
    pub fn was_lost_with_files(&self, tests: Option<&Tests>) -> bool {
        let record = &self.record;
        let has_coverage =
            tests.is_some_and(|tests| tests.coverage) && record.suite.health.attempts > 0;
        record.state == LeaseState::Lost
            && self.has_worked()
            && (record.standing.has_artifacts || has_coverage)
    }

    pub fn longest_preparation(&self) -> Duration {
        LONGEST_PREPARATION + self.record.allowance
    }

    pub fn has_worked(&self) -> bool {
        self.record.worked
    }

    /// Whether it ended with work that its worker may not have reported.
    pub fn is_unaccounted(&self) -> bool {
        self.has_worked() && matches!(self.record.state, LeaseState::Lost | LeaseState::Failed(_))
    }

    /// Whether its worker may have work in hand, or a setup to undo. If not, it can be dropped at
    /// no cost.
    pub fn is_binding(&self) -> bool {
        self.has_worked() || !self.record.allowance.is_zero()
    }

    /// Whether something was taken away, and its worker has not yet said that it knows.
    pub fn owes_confirmation(&self) -> bool {
        self.confirmed < self.record.lowered_in
    }

    /// The connection of the process that holds it.
    pub fn connection(&self, rig: &Rig) -> Option<Connection> {
        let link = rig.agents.get(&self.record.agent)?.link?;
        (link.instance == self.record.instance).then_some(link.connection)
    }

    /// Whether a new share would reach it.
    pub fn can_be_steered(&self, rig: &Rig) -> bool {
        matches!(self.record.state, LeaseState::Ready | LeaseState::Working)
            && self.connection(rig).is_some()
    }

    /// Orders a new share. What is added counts as held at once, and what is taken away stays
    /// held until the worker confirms it.
    pub fn order(&mut self, share: Share, mix: Vec<u32>, grants: Vec<Grant>, rig: &mut Rig) {
        let LeaseRecord {
            state,
            ordered,
            load,
            ..
        } = &self.record;
        if *state == LeaseState::Working
            && (share, &mix, &grants) == (*ordered, &load.mix, &load.grants)
        {
            return;
        }
        let recalls = grants
            .iter()
            .zip(&load.grants)
            .any(|(new, old)| new.limit < old.limit);
        let is_cut = recalls || larger(share, *ordered) != share;
        self.revise(rig);
        let record = &mut self.record;
        if is_cut {
            record.lowered_in = record.revision;
        }
        (record.load.mix, record.load.grants) = (mix, grants);
        record.ordered = share;
        record.held = larger(record.held, share);
    }

    /// Has a new order to work sent, and returns its revision.
    pub fn revise(&mut self, rig: &mut Rig) -> u32 {
        (self.record.state, self.record.worked) = (LeaseState::Working, true);
        self.record.revision += 1;
        self.send_order(rig);
        self.record.revision
    }

    /// Orders a binding lease to finish, or to finish sooner.
    pub fn drain(&mut self, grace: Duration, rig: &mut Rig) {
        if matches!(self.record.state, LeaseState::Draining { grace: given } if given <= grace) {
            return;
        }
        self.record.state = LeaseState::Draining { grace };
        self.deadline = Some(rig.now + grace + self.record.term + self.record.allowance);
        self.record.revision += 1;
        self.record.lowered_in = self.record.revision;
        (self.record.ordered, self.record.load.mix) = Default::default();
        self.send_order(rig);
    }

    pub fn send_order(&self, rig: &mut Rig) {
        rig.journal.changes.leases.insert(self.record.id);
        rig.journal.changes.orders.insert(self.record.id);
    }

    /// Ends it, and frees its share and its agent. Its iterations stay held: only its last report
    /// can say how many were not used.
    pub fn end(&mut self, state: LeaseState, rig: &mut Rig) {
        self.record.state = state;
        (self.record.held.users, self.record.held.rate) = (0, 0);
        if let Some(agent) = rig.agents.get_mut(&self.record.agent) {
            agent.lease.take_if(|lease| *lease == self.record.id);
        }
        rig.journal.changes.leases.insert(self.record.id);
        rig.reschedule = true;
    }

    /// Books the next report.
    pub fn book(&mut self, report: &Report) {
        let live = self.is_live();
        let (record, using) = (&mut self.record, report.progress.using);
        self.confirmed = report.revision;
        record.standing = report.news.standing.clone();
        record.sequence = report.sequence;
        record.progress = report.progress.clone();
        record.peak_users = record
            .peak_users
            .max(using.users)
            .max(report.progress.peak_users);
        // An engine that has failed may have used more than it last said.
        if report.end == Some(JobEnd::Done) {
            record.held.iterations = using.iterations;
        } else if live && report.end.is_none() && report.revision >= record.lowered_in {
            // A cut can arrive after its iterations have started.
            record.ordered.iterations = record.ordered.iterations.max(using.iterations);
            record.held = larger(record.ordered, using);
        }
        for (&second, measures) in &report.seconds {
            let made = self.recent.entry(second).or_default();
            made.requests += measures.steps.values().map(Tally::requests).sum::<u64>();
            made.iterations += measures.iterations().ended();
        }
        let latest = self.whole_seconds();
        self.recent
            .retain(|&second, _| second + 2 + LONGEST_LAG >= latest);
    }

    /// How many seconds of the run it has reported in full.
    pub fn whole_seconds(&self) -> u32 {
        self.record.progress.at.as_secs() as u32
    }

    /// Its requests in the last of the run's first `seconds`, if that is recent.
    pub fn rate(&self, seconds: u32) -> u64 {
        let made = seconds
            .checked_sub(1)
            .and_then(|last| self.recent.get(&last));
        made.map_or(0, |made| made.requests)
    }

    /// The most iterations that it has ended in one of its latest seconds.
    pub fn recent_pace(&self) -> u64 {
        self.recent
            .values()
            .map(|made| made.iterations)
            .max()
            .unwrap_or(0)
    }
}

fn larger(a: Share, b: Share) -> Share {
    Share {
        users: a.users.max(b.users),
        iterations: a.iterations.max(b.iterations),
        rate: a.rate.max(b.rate),
    }
}
