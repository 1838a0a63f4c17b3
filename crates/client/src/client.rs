//! Questions to a hub, and their answers.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use testrig_metrics::timeline::Interval;
use testrig_plan::{Baseline, Names, Plan, Secrets};
use testrig_protocol::client::{
    Action, Answer, AuditEntry, BaselineQuery, PAGE, Request, Retention, ToClient,
};
use testrig_protocol::handshake::Endpoint;
use testrig_protocol::model::{StoredModel, WalkSegment};
use testrig_protocol::suite::{RunningTest, SuiteCharts, TestRecord, TestResult};
use testrig_protocol::token::{IssuedToken, Principal, Role};
use testrig_protocol::view::{
    AgentPage, AgentView, LoadView, Point, RunSummary, RunView, Snapshot,
};
use testrig_protocol::worker::Counters;
use testrig_protocol::{AgentName, RunFilter, RunId};
use tokio::time::{Instant, timeout, timeout_at};

use crate::agent_list::AgentList;
use crate::{Access, Error, Socket};

/// Several times the interval of a hub's snapshots.
const LONGEST_SILENCE: Duration = Duration::from_secs(6);
/// An answer may have to wait for the hub's disk.
const LONGEST_ANSWER: Duration = Duration::from_secs(30);

pub struct Client {
    socket: Socket,
    /// The latest snapshot that came while an answer was awaited.
    snapshot: Option<Snapshot>,
    heard: Instant,
}

/// Sends a request, and takes its answer apart.
macro_rules! ask {
    ($client:expr, $request:expr, $answer:pat => $value:expr) => {
        match $client.ask($request).await? {
            $answer => Ok($value),
            Answer::Refused(why) => Err(Error::Refused(why)),
            Answer::Failed(why) => Err(Error::Failed(why)),
            _ => Err($client.socket.lost("it answered another question")),
        }
    };
}

impl Client {
    pub async fn connect(access: &Access) -> Result<Self, Error> {
        Ok(Self {
            socket: Socket::dial(access, Endpoint::Client).await?,
            snapshot: None,
            heard: Instant::now(),
        })
    }

    pub fn role(&self) -> Role {
        self.socket.role()
    }

    pub async fn agents(&mut self) -> Result<Vec<AgentView>, Error> {
        let mut list = AgentList::default();
        list.update(self).await?;
        Ok(list.into_agents())
    }

    pub(crate) async fn agent_page(
        &mut self,
        after: Option<AgentName>,
        since: u64,
    ) -> Result<AgentPage, Error> {
        ask!(self, Request::AgentPage { after, since }, Answer::AgentPage(page) => page)
    }

    /// The newest runs, the newest first.
    pub async fn runs(&mut self, most: u32) -> Result<Vec<RunSummary>, Error> {
        self.runs_where(most, None, &RunFilter::brief()).await
    }

    /// Lists the runs that the filter admits, and whose ids are below `before`.
    pub async fn runs_where(
        &mut self,
        most: u32,
        mut before: Option<RunId>,
        filter: &RunFilter,
    ) -> Result<Vec<RunSummary>, Error> {
        let mut runs = Vec::new();
        loop {
            let limit = PAGE.min(most - runs.len() as u32);
            let request = Request::Runs {
                filter: filter.clone().into(),
                before,
                limit,
            };
            let page = ask!(self, request, Answer::Runs(page) => page)?;
            let names: usize = page.iter().map(|run| run.agents.len()).sum();
            let is_last = page.len() < limit as usize && names <= RunSummary::AGENTS_IN_A_PAGE;
            before = page.last().map(|run| run.id);
            runs.extend(page);
            if is_last || runs.len() >= most as usize {
                return Ok(runs);
            }
        }
    }

    pub async fn run(&mut self, id: RunId) -> Result<RunView, Error> {
        ask!(self, Request::Run(id), Answer::Run(run) => *run)
    }

    /// A page of the seconds that changed after a cursor, and the next cursor.
    pub async fn points(&mut self, run: RunId, after: u64) -> Result<(Vec<Point>, u64), Error> {
        ask!(self, Request::Points { run, after }, Answer::Points { points, cursor } => (points, cursor))
    }

    /// A page of a load's series, from the interval that has the second `from`. The page after the last is empty.
    pub async fn intervals(&mut self, run: RunId, from: u32) -> Result<Vec<Interval>, Error> {
        ask!(self, Request::Intervals { run, from }, Answer::Intervals(page) => page)
    }

    /// Adds to a load the timelines of its scenarios, steps, transactions and latencies.
    pub async fn add_timelines(&mut self, run: RunId, load: &mut LoadView) -> Result<(), Error> {
        let mut from = 0;
        loop {
            let page = self.intervals(run, from).await?;
            page.iter().for_each(|interval| load.add_interval(interval));
            match page.last() {
                Some(last) => from = last.span.end(),
                None => return Ok(()),
            }
        }
    }

    /// The tests that changed after `cursor`, which is moved on. At first it is 0.
    pub async fn tests(
        &mut self,
        run: RunId,
        cursor: &mut u64,
        notable: bool,
    ) -> Result<Vec<TestRecord>, Error> {
        let mut changed = BTreeMap::new();
        let keep = |page: Vec<TestRecord>| {
            changed.extend(page.into_iter().map(|test| (test.number, test)))
        };
        *cursor = self.pages_of_tests(run, *cursor, notable, keep).await?;
        Ok(changed.into_values().collect())
    }

    /// Gives `take` each page of the tests that changed `after` a cursor, and returns the next cursor.
    /// A test that changes meanwhile comes again.
    pub async fn pages_of_tests(
        &mut self,
        run: RunId,
        mut after: u64,
        notable: bool,
        mut take: impl FnMut(Vec<TestRecord>),
    ) -> Result<u64, Error> {
        let (mut seen, mut page) = (BTreeSet::new(), Vec::new());
        loop {
            let request = Request::Tests {
                run,
                after,
                notable,
            };
            let next =
                async { ask!(self, request, Answer::Tests { tests, cursor } => (tests, cursor)) };
            // A page is taken while the hub reads the next.
            let (next, ()) = tokio::join!(biased; next, async { take(page) });
            (page, after) = next?;
            // A page that holds only tests which changed while it was asked for is the last.
            let known = seen.len();
            seen.extend(page.iter().map(|test| test.number));
            if seen.len() == known {
                take(page);
                return Ok(after);
            }
        }
    }

    /// The results of the tests of a finished run.
    pub async fn results(&mut self, run: RunId) -> Result<Vec<TestResult>, Error> {
        let (mut all, mut after) = (Vec::new(), 0);
        loop {
            let (tests, next) = ask!(self, Request::Results { run, after }, Answer::Results { tests, cursor } => (tests, cursor))?;
            all.extend(tests);
            if std::mem::replace(&mut after, next) == next {
                return Ok(all);
            }
        }
    }

    pub async fn suite_charts(&mut self, run: RunId) -> Result<SuiteCharts, Error> {
        ask!(self, Request::SuiteCharts(run), Answer::SuiteCharts(charts) => charts)
    }

    /// The end of what a running test has printed. It is refused once the test has finished.
    pub async fn output(&mut self, test: RunningTest) -> Result<String, Error> {
        ask!(self, Request::Output(test), Answer::Output(output) => output)
    }

    /// Asks for a baseline, which is `None` if no run fits.
    pub async fn baseline(&mut self, query: BaselineQuery) -> Result<Option<Baseline>, Error> {
        ask!(self, Request::Baseline(query), Answer::Baseline(found) => found.map(|one| *one))
    }

    /// What a pruning would delete, in words.
    pub async fn expired(&mut self, retention: Retention) -> Result<String, Error> {
        ask!(self, Request::Expired(retention), Answer::Done(words) => words)
    }

    /// A page of a run's walks, and the next cursor. The page after the last is empty.
    pub async fn walks(
        &mut self,
        run: RunId,
        after: u64,
    ) -> Result<(Vec<WalkSegment>, u64), Error> {
        ask!(self, Request::Walks { run, after }, Answer::Walks { segments, cursor } => (segments, cursor))
    }

    /// The names and the graph of a run's model.
    pub async fn model_of(&mut self, run: RunId) -> Result<(Names, String), Error> {
        ask!(self, Request::ModelOf(run), Answer::Model(names, graph) => (names, graph))
    }

    /// The names and the graph of a model that the hub keeps.
    pub async fn model(&mut self, name: String) -> Result<(Names, String), Error> {
        ask!(self, Request::Model(name), Answer::Model(names, graph) => (names, graph))
    }

    pub async fn models(&mut self) -> Result<Vec<StoredModel>, Error> {
        ask!(self, Request::Models, Answer::Models(models) => models)
    }

    pub(crate) async fn counters(&mut self, agent: AgentName) -> Result<Vec<Counters>, Error> {
        ask!(self, Request::Counters(agent), Answer::Counters(samples) => samples)
    }

    pub async fn principal(&mut self) -> Result<Principal, Error> {
        ask!(self, Request::Principal, Answer::Principal(principal) => principal)
    }

    pub async fn tokens(&mut self) -> Result<Vec<IssuedToken>, Error> {
        ask!(self, Request::Tokens, Answer::Tokens(tokens) => tokens)
    }

    /// The latest actions, the newest first.
    pub async fn audit_log(&mut self) -> Result<Vec<AuditEntry>, Error> {
        ask!(self, Request::AuditLog, Answer::AuditLog(audit_log) => audit_log)
    }

    /// The latest lines of a worker's log.
    pub async fn log(&mut self, agent: AgentName) -> Result<String, Error> {
        ask!(self, Request::Log(agent), Answer::Done(log) => log)
    }

    pub async fn submit(&mut self, plan: Plan, secrets: Secrets) -> Result<RunId, Error> {
        ask!(self, Request::Submit(Box::new(plan), secrets), Answer::Submitted(id) => id)
    }

    /// Returns what happened, in words, once it is stored.
    pub async fn act(&mut self, action: Action) -> Result<String, Error> {
        ask!(self, Request::Act(action), Answer::Done(outcome) => outcome)
    }

    /// Asks for snapshots. Those of a large rig list no agents.
    pub async fn watch(&mut self) -> Result<(), Error> {
        ask!(self, Request::WatchPaged, Answer::Done(_) => ())
    }

    /// Waits for the next snapshot. It is safe to cancel.
    pub async fn snapshot(&mut self) -> Result<Snapshot, Error> {
        loop {
            if let Some(snapshot) = self.snapshot.take() {
                return Ok(snapshot);
            }
            let next = timeout_at(self.heard + LONGEST_SILENCE, self.receive()).await;
            next.map_err(|_| self.socket.lost("it fell silent"))??;
        }
    }

    async fn ask(&mut self, request: Request) -> Result<Answer, Error> {
        let exchange = async {
            self.socket.send(&request).await?;
            loop {
                if let Some(answer) = self.receive().await? {
                    return Ok(answer);
                }
            }
        };
        let patience = match request {
            Request::Submit(..) | Request::Act(_) | Request::Baseline(_) => LONGEST_ANSWER,
            _ => LONGEST_SILENCE,
        };
        let answer = timeout(patience, exchange).await;
        answer.map_err(|_| self.socket.lost("it did not answer"))?
    }

    async fn receive(&mut self) -> Result<Option<Answer>, Error> {
        let message = self.socket.receive().await?;
        self.heard = Instant::now();
        match message {
            ToClient::Answer(answer) => return Ok(Some(answer)),
            ToClient::Snapshot(snapshot) => self.snapshot = Some(snapshot),
        }
        Ok(None)
    }
}
