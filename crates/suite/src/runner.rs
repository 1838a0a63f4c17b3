//! What runs tests in one slot, whatever the framework.

use std::sync::Arc;
use std::time::{Duration, Instant};

use testrig_os::guard::Program;
use testrig_plan::Adapter;
use testrig_protocol::suite::{Case, Outcome};

use crate::listing::Entry;
use crate::pytest::{Session, Starting};
use crate::{Fault, Suite, cases, generic, go, rust};

/// What came of running the test at an index.
pub(crate) struct Ran {
    pub index: u32,
    /// Counts the processes that this runner has kept.
    pub process: u32,
    pub time: Duration,
    pub cases: Vec<Case>,
}

/// Its methods may be cancelled, which ends the process that they were using.
pub(crate) struct Runner {
    suite: Arc<Suite>,
    base: Program,
    measured: bool,
    session: Option<Session>,
    starting: Starting,
    /// Why the last session could not start.
    fault: Option<Fault>,
    process: u32,
    /// What that process ran last.
    last: Option<u32>,
    /// Failures that came to light after their tests were reported.
    pub late: Vec<Ran>,
    pub warnings: Vec<String>,
}

impl Runner {
    pub fn new(suite: Arc<Suite>, slot: u32, measured: bool) -> Self {
        let session = suite
            .first_session
            .lock()
            .expect("no holder panics")
            .take_if(|_| slot == 0 && measured);
        let starting = measured.then(|| {
            suite
                .early_starts
                .lock()
                .expect("no holder panics")
                .remove(&slot)
        });
        Self {
            session,
            starting: starting.flatten().unwrap_or_default(),
            base: suite.base(slot, measured),
            suite,
            measured,
            fault: None,
            process: 0,
            last: None,
            late: Vec::new(),
            warnings: Vec::new(),
        }
    }

    /// Whether it could begin a test at once.
    pub fn is_warm(&self) -> bool {
        self.suite.pytest.is_none() || self.session.is_some() || self.fault.is_some()
    }

    pub async fn warm(&mut self) {
        if let (Some(pytest), false) = (&self.suite.pytest, self.is_warm()) {
            let started = match self.starting.join_next().await {
                // It may have failed only because several started at once.
                Some(Ok(Ok(session))) => Ok(session),
                _ => pytest.start(&self.suite, &self.base, self.measured).await,
            };
            (self.process, self.last) = (self.process + 1, None);
            match started {
                Ok(session) => self.session = Some(session),
                Err(fault) => self.fault = Some(fault),
            }
        }
    }

    /// Ends its process in good order, so that fixtures are torn down.
    pub async fn close(&mut self) {
        if let Some(session) = self.session.take() {
            let late = session.close(self.suite.limit).await;
            self.blame_last(late);
        }
    }

    /// Makes sure that the next test is the first of its process.
    pub async fn refresh(&mut self) {
        if self.last.is_some() {
            self.close().await;
        }
    }

    fn blame_last(&mut self, late: Option<Case>) {
        if let (Some(index), Some(late)) = (self.last, late) {
            self.late.push(Ran {
                index,
                process: self.process,
                time: Duration::ZERO,
                cases: cases::tidy(vec![late], Duration::ZERO, &self.suite.place.mask),
            });
        }
    }

    /// Runs several only if the suite takes batches. `next` is likely to follow.
    pub async fn run(&mut self, indexes: &[u32], next: Option<u32>, mut done: impl FnMut(Ran)) {
        let suite = self.suite.clone();
        let mut rest = indexes.to_vec();
        let mut together = None;
        if suite.batch_size() > 1 && indexes.len() > 1 {
            self.process += 1;
            let began = Instant::now();
            let batch = generic::run_batch(&suite, &self.base, indexes).await;
            let time = began.elapsed() / indexes.len() as u32;
            for (index, cases) in batch.results {
                rest.retain(|&other| other != index);
                done(self.ran(index, time, cases));
            }
            together = batch.unexplained;
        }
        for (place, &index) in rest.iter().enumerate() {
            let (time, mut cases) = self
                .run_one(index, rest.get(place + 1).copied().or(next))
                .await;
            together.take_if(|_| Case::worst(&cases).is_failure());
            // A failure must not vanish because no test shows it alone.
            cases.extend(together.take_if(|_| place + 1 == rest.len()));
            done(self.ran(index, time, cases));
        }
    }

    fn ran(&self, index: u32, time: Duration, cases: Vec<Case>) -> Ran {
        Ran {
            index,
            process: self.process,
            time,
            cases: cases::tidy(cases, time, &self.suite.place.mask),
        }
    }

    async fn run_one(&mut self, index: u32, next: Option<u32>) -> (Duration, Vec<Case>) {
        let (suite, began) = (self.suite.clone(), Instant::now());
        let cases = match (
            &suite.entries[index as usize],
            suite.tests.framework.adapter,
        ) {
            (Entry::Known(case), _) if self.measured => vec![case.clone()],
            // To repeat a build's result would be no evidence.
            (Entry::Known(_), _) => vec![Case::new(Outcome::NotExecuted, "")],
            (Entry::Named(name), Adapter::Pytest) => {
                let (time, case) = self.run_in_session(index, name, next).await;
                return (time, vec![case]);
            }
            (Entry::Named(id), Adapter::Generic) => generic::run(&suite, &self.base, id).await,
            (Entry::InBinary(binary, name), Adapter::Go) => {
                go::run(&suite, &self.base, *binary, name).await
            }
            (Entry::InBinary(binary, name), Adapter::Cargo | Adapter::Libtest) => {
                vec![rust::run(&suite, &self.base, *binary, Some(name)).await]
            }
            (Entry::WholeBinary(binary), _) => {
                vec![rust::run(&suite, &self.base, *binary, None).await]
            }
            (Entry::Doctests, _) => rust::run_doctests(&suite, &self.base).await,
            (Entry::Named(_), Adapter::Cargo | Adapter::Libtest | Adapter::Go)
            | (Entry::InBinary(..), Adapter::Pytest | Adapter::Generic) => {
                unreachable!("its adapter lists no such entry")
            }
        };
        (began.elapsed(), cases)
    }

    async fn run_in_session(
        &mut self,
        index: u32,
        name: &str,
        next: Option<u32>,
    ) -> (Duration, Case) {
        let next = next
            .and_then(|next| self.suite.name_of(next))
            .map(str::to_owned);
        loop {
            self.warm().await;
            let Some(mut session) = self.session.take() else {
                let case = cases::failed(self.fault.take().unwrap_or(Fault::new("")));
                return (
                    Duration::ZERO,
                    Case {
                        outcome: Outcome::Crashed,
                        ..case
                    },
                );
            };
            let began = Instant::now();
            let reply = session.run(name, next.as_deref(), self.suite.limit).await;
            self.blame_last(reply.late);
            if !reply.alive && self.suite.tests.coverage && self.measured {
                self.warnings.push(
                    "a test process ended early, so coverage may lack what it had run".to_owned(),
                );
            }
            // A process that died before this test began is not this test's doing.
            if reply.began || self.last.is_none() {
                self.session = reply.alive.then_some(session);
                self.last = Some(index);
                return (began.elapsed(), reply.case);
            }
            self.blame_last(Some(reply.case));
        }
    }
}

impl Suite {
    pub(crate) fn batch_size(&self) -> usize {
        let framework = &self.tests.framework;
        match framework.adapter == Adapter::Generic && framework.command.mentions("{ids}") {
            true => generic::LARGEST_BATCH,
            false => 1,
        }
    }

    pub(crate) fn name_of(&self, index: u32) -> Option<&str> {
        match self.entries.get(index as usize)? {
            Entry::Named(name) => Some(name),
            _ => None,
        }
    }

    /// A command that runs these tests in this order, without testrig.
    pub(crate) fn reproduction(&self, indexes: &[u32]) -> String {
        const MOST_NAMED: usize = 20;
        let framework = &self.tests.framework;
        let names: Vec<_> = indexes
            .iter()
            .filter_map(|&index| self.name_of(index))
            .collect();
        let one = |&index: &u32| match (&self.entries[index as usize], framework.adapter) {
            (Entry::Named(id), _) => generic::reproduction(framework, &[id]),
            (Entry::InBinary(binary, name), Adapter::Go) => go::reproduction(self, *binary, name),
            (Entry::InBinary(binary, name), Adapter::Cargo | Adapter::Libtest) => {
                rust::reproduction(self, Some(*binary), Some(name))
            }
            (Entry::WholeBinary(binary), _) => rust::reproduction(self, Some(*binary), None),
            (Entry::Doctests, _) => rust::reproduction(self, None, None),
            (Entry::InBinary(..), Adapter::Pytest | Adapter::Generic) | (Entry::Known(_), _) => {
                framework.command.to_string()
            }
        };
        match &self.pytest {
            _ if indexes.len() > MOST_NAMED => framework.command.to_string(),
            Some(pytest) if !names.is_empty() => pytest.reproduction(&framework.command, &names),
            None if self.batch_size() > 1 => generic::reproduction(framework, &names),
            _ => indexes.iter().map(one).collect::<Vec<_>>().join("; "),
        }
    }
}
