//! What the threads of a load share: its plan, and what the hub has granted.

use std::net::Ipv4Addr;
use std::num::NonZeroU64;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use testrig_plan::{Extent, Load, LoadSchedule, Per, Plan, Scenario, Shape};
use tokio::sync::Notify;

use crate::budget::Budget;
use crate::granted::GrantedQuota;
use crate::workload::UserId;

pub(crate) struct Job {
    pub load: Load,
    pub timeout: Duration,
    pub drain: Duration,
    /// A budget for each schedule that counts its iterations.
    pub budgets: Vec<Option<Budget>>,
    /// The grant of each quota. The first, which has the ids of users, is locked before any other.
    granted: Vec<Mutex<GrantedQuota>>,
    sources: Vec<Ipv4Addr>,
    next_source: AtomicUsize,
    /// For each scenario, the quotas that it takes from for each user and for each iteration.
    row_quotas: Vec<[Option<usize>; 2]>,
    pub wants_more: AtomicBool,
    /// A user has ended the whole run, so no more iterations begin.
    pub is_aborted: AtomicBool,
    pub attention: Notify,
}

impl Job {
    pub fn new(plan: &Plan, load: &Load, sources: Vec<Ipv4Addr>) -> Self {
        Self {
            timeout: plan.timeouts.request.get(),
            drain: plan.grace_at_the_end(),
            sources,
            ..Self::of_load(load)
        }
    }

    /// The job of one user without an engine.
    pub fn alone(scenario: &str) -> Self {
        let schedule = LoadSchedule {
            shape: Shape::flat(1.0),
            arrivals: None,
            extent: Extent::Iterations(NonZeroU64::MAX),
            start_after: Duration::ZERO,
            is_shared: true,
            rules: None,
        };
        let scenario = Scenario {
            name: scenario.to_owned(),
            ..Scenario::default()
        };
        Self::of_load(&Load {
            schedules: vec![schedule],
            scenarios: vec![scenario],
            ..Load::default()
        })
    }

    fn of_load(load: &Load) -> Self {
        let quotas = |one: &Scenario| [Per::User, Per::Iteration].map(|per| one.quota(per));
        let counts = load.schedules.iter().map(|one| one.extent.iterations());
        Self {
            load: load.clone(),
            timeout: Duration::ZERO,
            drain: Duration::ZERO,
            budgets: counts
                .map(|all| all.map(|_| Budget::new(load.scenarios.len())))
                .collect(),
            granted: load.quotas.iter().map(|_| Mutex::default()).collect(),
            sources: Vec::new(),
            next_source: AtomicUsize::new(0),
            row_quotas: load.scenarios.iter().map(quotas).collect(),
            is_aborted: AtomicBool::new(false),
            wants_more: AtomicBool::new(false),
            attention: Notify::new(),
        }
    }

    fn ask_for_more(&self) {
        self.wants_more.store(true, Relaxed);
        self.attention.notify_one();
    }

    pub fn granted(&self, quota: usize) -> MutexGuard<'_, GrantedQuota> {
        self.granted[quota].lock().expect("no holder panics")
    }

    /// The supply of a scenario's rows, if it takes one so often.
    #[inline]
    fn rows(&self, scenario: usize, per: Per) -> Option<MutexGuard<'_, GrantedQuota>> {
        self.row_quotas[scenario][per as usize].map(|quota| self.granted(quota))
    }

    #[inline]
    fn budget(&self, scenario: usize) -> Option<&Budget> {
        self.budgets[self.load.scenarios[scenario].schedule].as_ref()
    }

    pub fn counts_iterations(&self, scenario: usize) -> bool {
        self.budget(scenario).is_some()
    }

    #[inline]
    pub fn has_iterations(&self, scenario: usize) -> bool {
        !self.budget(scenario).is_some_and(Budget::is_empty)
    }

    /// Takes an id and a row together, or neither.
    pub fn take_user(&self, scenario: usize) -> Option<UserId> {
        let (mut ids, mut rows) = (self.granted(0), self.rows(scenario, Per::User));
        let ask = || self.ask_for_more();
        let (id, row) = ids
            .peek(ask)
            .zip(rows.as_mut().map_or(Some(0), |rows| rows.peek(ask)))?;
        // A load of users, and any script, is granted just what it needs.
        let rates = || self.load.rate_schedules();
        let ask = || {
            rates()
                .filter(|_| self.load.script.is_none())
                .for_each(|_| ask())
        };
        rows.iter_mut()
            .chain([&mut ids])
            .for_each(|granted| granted.take(ask));
        let turn = self.next_source.fetch_add(1, Relaxed) % self.sources.len().max(1);
        Some(UserId {
            number: id + 1,
            row,
            source: self.sources.get(turn).copied(),
        })
    }

    /// Takes an iteration and its row together, or neither. Returns the row.
    #[inline]
    pub fn take_iteration(&self, scenario: usize) -> Option<u64> {
        let (ask, mut rows) = (|| self.ask_for_more(), self.rows(scenario, Per::Iteration));
        let row = match &mut rows {
            Some(_) if !self.has_iterations(scenario) => return None,
            Some(rows) => rows.peek(ask)?,
            None => 0,
        };
        let is_taken = self
            .budget(scenario)
            .is_none_or(|budget| budget.take(scenario, ask));
        rows.iter_mut()
            .filter(|_| is_taken)
            .for_each(|rows| rows.take(ask));
        is_taken.then_some(row)
    }
}
