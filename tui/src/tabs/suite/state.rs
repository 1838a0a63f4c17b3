//! What the tab knows of a suite, and what is selected. One selection runs through the running
//! tests and then the results.

use std::cell::Cell;
use std::mem::take;

use testrig_client::Update;
use testrig_protocol::RunId;
use testrig_protocol::suite::{Running, RunningTest, SuiteCharts, SuiteView};
use testrig_protocol::view::RunView;

use super::TAB;
use super::arrivals::{self, Arrivals};
use super::list::{ResultList, Row};
use super::polling::{Poller, Topic};
use crate::app::{App, Focus, has_words, moved};
use crate::state::State;

/// A test that has run for fewer seconds is only followed if it is opened.
const LEAST_FOLLOWED: f64 = 1.0;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Selection {
    /// A running test, as it was last seen.
    Running(Running),
    /// A row of the list, and its index there.
    Row(Row, usize),
}

#[derive(Default)]
pub(super) struct TestsTab {
    pub arrivals: Arrivals,
    pub list: ResultList,
    /// The filter that the rows were arranged for. It is `None` if they are out of date.
    pub arranged_for: Option<String>,
    pub selection: Option<Selection>,
    /// The person has chosen the selection. Until then it follows what most needs a look.
    pub is_chosen: bool,
    pub charts: Option<SuiteCharts>,
    /// The latest output of a running test, or why it cannot be had.
    pub output: Option<(RunningTest, Result<String, String>)>,
    /// The latest frame had a panel with the selection's output.
    pub shows_preview: Cell<bool>,
    /// Another tab has drawn the lanes of the finished suite.
    pub shows_lanes: Cell<bool>,
    /// One poller is for the charts, and one for the output.
    pub pollers: [Poller; 2],
}

impl State {
    pub(super) fn suite(&self) -> Option<(&RunView, &SuiteView)> {
        self.runs
            .iter()
            .find_map(|run| Some((run, run.suite.as_ref()?)))
    }
}

pub(super) fn name_of(run: RunId, test: &Running) -> RunningTest {
    RunningTest {
        run,
        test: test.id.clone(),
        agent: test.agent.clone(),
    }
}

impl App {
    pub(super) fn tests(&self) -> &TestsTab {
        self.tab_state()
    }

    pub(super) fn tests_mut(&mut self) -> &mut TestsTab {
        self.tab_state_mut()
    }

    /// The filter applies only while the Tests tab is open.
    pub(super) fn test_filter(&self) -> &str {
        if *self.tab == TAB { &self.filter } else { "" }
    }

    /// The running tests that the filter lets through: the overdue ones first, and then the longest.
    pub(super) fn running_tests(&self) -> Vec<&Running> {
        let filter = self.test_filter().to_lowercase();
        let running = self.state.suite().map(|(_, suite)| &suite.running);
        let mut running = Vec::from_iter(running.into_iter().flatten());
        running.retain(|test| has_words(&format!("{} {}", test.id, test.agent), &filter));
        running.sort_by_key(|test| !test.overdue);
        running
    }

    /// The selection's index among the running tests and the rows that follow them.
    pub(super) fn test_position(&self) -> Option<usize> {
        let running = self.running_tests();
        match self.tests().selection.as_ref()? {
            Selection::Running(test) => running.iter().position(|one| one.number == test.number),
            Selection::Row(_, index) => Some(running.len() + index),
        }
    }

    /// The selected test, while it is running.
    pub(super) fn selected_running(&self) -> Option<&Running> {
        self.running_tests().get(self.test_position()?).copied()
    }

    pub(super) fn selected_row(&self) -> Option<Row> {
        match self.tests().selection {
            Some(Selection::Row(row, _)) => Some(row),
            _ => None,
        }
    }

    pub(super) fn select_test(&mut self, position: usize) {
        let running = self.running_tests();
        self.tests_mut().selection = match position.checked_sub(running.len()) {
            None => Some(Selection::Running(running[position].clone())),
            Some(index) => {
                (self.tests().list.rows.get(index)).map(|&row| Selection::Row(row, index))
            }
        };
    }

    /// Selects a row if the filter lets it through. A test's cause is expanded, if that hides it.
    pub(super) fn select_row(&mut self, row: Row) -> bool {
        let filter = self.test_filter().to_owned();
        let tab = self.tests_mut();
        let find = |list: &ResultList| list.rows.iter().position(|&one| one == row);
        let mut index = find(&tab.list);
        if let (
            None,
            Row::Test {
                cause: Some(cause), ..
            },
            "",
        ) = (index, row, &*filter)
        {
            tab.list.expanded.insert(cause);
            tab.list.arrange(&filter);
            index = find(&tab.list);
        }
        tab.selection = index.map(|index| Selection::Row(row, index));
        index.is_some()
    }

    pub(super) fn toggle_cause(&mut self, cause: usize) {
        let tab = self.tests_mut();
        if !tab.list.expanded.remove(&cause) {
            tab.list.expanded.insert(cause);
        }
        (tab.arranged_for, tab.is_chosen) = (None, true);
        self.select_row(Row::Cause(cause));
    }
}

pub(super) fn on_update(app: &mut App, update: &mut Update) {
    let Some((run, _)) = app.state.suite() else {
        return;
    };
    match update {
        Update::State(_, runs) if runs.iter().all(|new| new.id != run.id) => {
            // Freeing the results of a large suite takes longer than a key may wait.
            let old = take(app.tests_mut());
            app.compute(|| drop(old), |_, ()| {});
            app.close_item(&TAB);
        }
        Update::Tests(tests) if !tests.is_empty() => arrivals::add(app, take(tests)),
        _ => {}
    }
}

pub(super) fn count_items(app: &App) -> usize {
    app.running_tests().len() + app.tests().list.rows.len()
}

pub(super) fn move_selection(app: &mut App, by: isize) {
    if let Some(position) = app.test_position() {
        app.select_test(moved(position, by, count_items(app)));
        app.tests_mut().is_chosen = true;
    }
}

pub(super) fn fix_selection(app: &mut App) {
    let filter = app.test_filter().to_owned();
    let tab = app.tests_mut();
    let is_stale = tab.arranged_for.as_ref() != Some(&filter);
    if is_stale {
        tab.list.arrange(&filter);
        tab.arranged_for = Some(filter);
    }
    if !(app.tests().is_chosen && keep_selection(app, is_stale)) {
        let (running, list) = (app.running_tests(), &app.tests().list);
        let has_overdue = running.first().is_some_and(|test| test.overdue);
        let first_row = running.len();
        app.select_test(if has_overdue || list.failures.0 == 0 {
            0
        } else {
            first_row
        });
        app.tests_mut().is_chosen = false;
        app.close_item(&TAB);
    }
    poll(app);
}

/// Follows the chosen item to its new place. Returns whether it is still there.
fn keep_selection(app: &mut App, has_new_rows: bool) -> bool {
    let (tab, is_open) = (app.tests(), *app.tab == TAB && app.focus == Focus::Output);
    match tab.selection.clone() {
        None => false,
        Some(Selection::Row(..)) if !has_new_rows => true,
        Some(Selection::Row(row @ Row::Cause(_), _)) => app.select_row(row),
        Some(Selection::Row(Row::Test { entry, cause }, _)) => {
            (tab.list.row_of_entry(entry, cause)).is_some_and(|row| app.select_row(row))
        }
        Some(Selection::Running(test)) => {
            if let Some(position) = app.test_position() {
                app.select_test(position);
            } else if let Some(row) = tab.list.row_of_test(test.number) {
                // The test's result takes the place of its live output, and opens at the error.
                if is_open {
                    app.focus_on(Focus::Output);
                }
                return app.select_row(row);
            } else {
                return is_open;
            }
            true
        }
    }
}

/// Asks the hub only for what is on show.
fn poll(app: &mut App) {
    let run = app.state.suite().map(|(run, _)| run);
    let charted = run.filter(|_| *app.tab == TAB || app.tests().shows_lanes.get());
    let charts = charted.map(|run| Topic::Charts(run.id, run.verdict.is_some()));
    let run = run.filter(|_| *app.tab == TAB);
    let is_on_show = |test: &&Running| {
        app.focus == Focus::Output
            || app.tests().shows_preview.get() && test.seconds >= LEAST_FOLLOWED
    };
    let followed = run.zip(app.selected_running().filter(is_on_show));
    let output = followed.map(|(run, test)| Topic::Output(name_of(run.id, test)));
    for (index, topic) in [charts, output].into_iter().enumerate() {
        if let Some(task) = app.tests_mut().pollers[index].want(topic) {
            app.tasks.push(task);
        }
    }
}
