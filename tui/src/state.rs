//! What the hub has told us.

use std::collections::BTreeMap;

use testrig_client::Update;
use testrig_protocol::client::Deed;
use testrig_protocol::model::ModelView;
use testrig_protocol::replay::ReplayView;
use testrig_protocol::suite::{Outcome, SuiteView, TestNumber, TestResult};
use testrig_protocol::token::Pass;
use testrig_protocol::view::{LoadView, Point, RunSummary, RunView, Snapshot};
use testrig_protocol::worker::Counters;
use testrig_protocol::{AgentName, RunId};

#[derive(Debug, Default)]
pub(crate) struct State {
    /// Why the hub cannot be reached, while it cannot.
    pub lost: Option<String>,
    pub pass: Option<Pass>,
    /// These two are kept fresh only while they are on show. The newest come first.
    pub history: Vec<RunSummary>,
    pub deeds: Vec<Deed>,
    /// `None` until the first one has come.
    pub snapshot: Option<Snapshot>,
    /// The runs on show: the main one first, and no two of one kind.
    pub runs: Vec<RunView>,
    /// The seconds of the load, by their numbers.
    pub points: BTreeMap<u32, Point>,
    /// The results of the suite that the feed sends.
    results: BTreeMap<TestNumber, Vec<TestResult>>,
    /// The same by id, those that people should look at first.
    test_rows: Vec<Vec<(TestNumber, usize)>>,
    pub counters: Option<(AgentName, Vec<Counters>)>,
    /// What came of the last action. A success stays until the hub's own events tell of it.
    pub outcome: Option<Result<String, String>>,
}

/// The results that have one id: one for each environment, at most.
#[derive(Clone, Copy)]
pub(crate) struct TestRow<'a> {
    state: &'a State,
    places: &'a [(TestNumber, usize)],
}

impl<'a> TestRow<'a> {
    pub fn results(self) -> impl Iterator<Item = &'a TestResult> {
        self.places
            .iter()
            .map(|(test, index)| &self.state.results[test][*index])
    }

    pub fn worst(self) -> &'a TestResult {
        let worst = self.results().max_by_key(|result| result.outcome);
        worst.expect("a row has a result")
    }
}

impl State {
    pub fn load(&self) -> Option<(&RunView, &LoadView)> {
        self.runs
            .iter()
            .find_map(|run| Some((run, run.load.as_ref()?)))
    }

    pub fn suite(&self) -> Option<(&RunView, &SuiteView)> {
        self.runs
            .iter()
            .find_map(|run| Some((run, run.suite.as_ref()?)))
    }

    pub fn replay(&self) -> Option<(&RunView, &ReplayView)> {
        self.runs
            .iter()
            .find_map(|run| Some((run, run.replay.as_ref()?)))
    }

    pub fn model(&self) -> Option<(&RunView, &ModelView)> {
        self.runs
            .iter()
            .find_map(|run| Some((run, run.model.as_ref()?)))
    }

    /// The main run, once it has its result.
    pub fn finished(&self) -> Option<&RunView> {
        self.runs.first().filter(|run| run.verdict.is_some())
    }

    fn ids(&self) -> [Option<RunId>; 2] {
        [
            self.load().map(|(run, _)| run.id),
            self.suite().map(|(run, _)| run.id),
        ]
    }

    pub fn test_rows(&self) -> impl Iterator<Item = TestRow<'_>> {
        self.test_rows.iter().map(|places| TestRow {
            state: self,
            places,
        })
    }

    pub fn update(&mut self, update: Update) {
        match update {
            Update::Connected(pass) => (self.lost, self.pass) = (None, Some(pass)),
            Update::History(runs, deeds) => (self.history, self.deeds) = (runs, deeds),
            Update::Lost(error) => self.lost = Some(error.to_string()),
            Update::State(snapshot, runs) => {
                let [load, suite] = self.ids();
                (self.snapshot, self.runs) = (Some(snapshot), runs);
                if self.ids()[0] != load {
                    self.points.clear();
                }
                if self.ids()[1] != suite {
                    (self.results, self.test_rows) = Default::default();
                }
                self.outcome.take_if(|outcome| outcome.is_ok());
            }
            Update::Points(points) => {
                let numbered = points.into_iter().map(|point| (point.second, point));
                self.points.extend(numbered);
            }
            Update::Tests(tests) => {
                let Some((_, suite)) = self.suite().filter(|_| !tests.is_empty()) else {
                    return;
                };
                let (environments, all) = (suite.environments.clone(), suite.is_matrix());
                for test in tests {
                    let mut results = test.results(&environments);
                    results.retain(|one| one.agent.is_some() && (all || one.outcome.is_notable()));
                    self.results.insert(test.number, results);
                }
                self.arrange_tests();
            }
            Update::Counters(agent, samples) => self.counters = Some((agent, samples)),
            Update::Outcome(outcome) => self.outcome = Some(outcome),
        }
    }

    fn arrange_tests(&mut self) {
        let mut by_id: BTreeMap<&str, (Outcome, Vec<_>)> = BTreeMap::new();
        for (&test, results) in &self.results {
            for (index, result) in results.iter().enumerate() {
                let (worst, places) = by_id
                    .entry(&result.id)
                    .or_insert((result.outcome, Vec::new()));
                *worst = result.outcome.max(*worst);
                places.push((test, index));
            }
        }
        let mut rows: Vec<_> = by_id.into_values().collect();
        rows.sort_by_key(|(worst, places)| (!worst.is_failure(), !worst.is_notable(), places[0]));
        self.test_rows = rows.into_iter().map(|(_, places)| places).collect();
    }
}
