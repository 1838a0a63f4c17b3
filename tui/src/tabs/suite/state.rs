//! The results that the feed sends of a suite, and which of them is selected.

use std::collections::BTreeMap;

use testrig_client::Update;
use testrig_protocol::suite::{Outcome, SuiteView, TestNumber, TestResult};
use testrig_protocol::view::RunView;

use super::TAB;
use crate::app::{App, has_words, moved};
use crate::state::State;

#[derive(Default)]
pub(super) struct TestsTab {
    results: BTreeMap<TestNumber, Vec<TestResult>>,
    /// The places of the results that share an id. Those that people should look at come first.
    test_rows: Vec<Vec<(TestNumber, usize)>>,
    /// The id of the selected test.
    selected: Option<String>,
}

/// The results that have one id: one for each environment, at most.
#[derive(Clone, Copy)]
pub(super) struct TestRow<'a> {
    state: &'a TestsTab,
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

impl TestsTab {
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

impl State {
    pub(super) fn suite(&self) -> Option<(&RunView, &SuiteView)> {
        self.runs
            .iter()
            .find_map(|run| Some((run, run.suite.as_ref()?)))
    }
}

impl App {
    /// The filter applies only while the Tests tab is open.
    pub(super) fn test_rows(&self) -> Vec<TestRow<'_>> {
        let filter = String::from_iter((*self.tab == TAB).then(|| self.filter.to_lowercase()));
        let state = self.tab_state::<TestsTab>();
        let rows = state
            .test_rows
            .iter()
            .map(|places| TestRow { state, places });
        rows.filter(|row| filter.is_empty() || has_words(&row.worst().headline(), &filter))
            .collect()
    }

    pub(super) fn test_position(&self, rows: &[TestRow<'_>]) -> Option<usize> {
        let id = self.tab_state::<TestsTab>().selected.as_ref()?;
        rows.iter().position(|row| row.worst().id == *id)
    }

    pub(super) fn selected_test(&self) -> Option<TestRow<'_>> {
        let rows = self.test_rows();
        Some(rows[self.test_position(&rows)?])
    }
}

pub(super) fn on_update(app: &mut App, update: &Update) {
    let Some((run, suite)) = app.state.suite() else {
        return;
    };
    match update {
        Update::State(_, runs) if runs.iter().all(|new| new.id != run.id) => {
            *app.tab_state_mut() = TestsTab::default();
        }
        Update::Tests(tests) if !tests.is_empty() => {
            let (environments, all) = (suite.environments.clone(), suite.is_matrix());
            let state = app.tab_state_mut::<TestsTab>();
            for test in tests {
                let mut results = test.results(&environments);
                results.retain(|one| one.agent.is_some() && (all || one.outcome.is_notable()));
                state.results.insert(test.number, results);
            }
            state.arrange_tests();
        }
        _ => {}
    }
}

pub(super) fn move_selection(app: &mut App, by: isize) {
    let rows = app.test_rows();
    let row = app
        .test_position(&rows)
        .map(|index| rows[moved(index, by, rows.len())]);
    app.tab_state_mut::<TestsTab>().selected = row.map(|row| row.worst().id.clone());
}

pub(super) fn fix_selection(app: &mut App) {
    if app.selected_test().is_none() {
        let first = app.test_rows().first().map(|row| row.worst().id.clone());
        app.tab_state_mut::<TestsTab>().selected = first;
        app.close_item(&TAB);
    }
}
