//! The table of failures by their cause or, for a matrix, of all tests by environment.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use testrig_protocol::suite::{EnvironmentView, SuiteView};
use testrig_protocol::units::{self, NONE};

use super::list::{ListedResult, ResultList, Row};
use super::state::Selection;
use super::{TAB, id_column, words_column};
use crate::app::App;
use crate::widgets::table::{self, Column};
use crate::{theme, widgets};

fn title(list: &ResultList, suite: &SuiteView) -> String {
    let (failures, causes) = list.failures;
    let failures = units::counted(failures as u64, "failure");
    let counts = format!("{failures}, {}", units::counted(causes as u64, "cause"));
    match (suite.is_matrix(), causes) {
        (true, 0) => "tests by environment".to_owned(),
        (true, _) => format!("tests by environment: {counts}"),
        (false, 0) => "failures".to_owned(),
        (false, _) => counts,
    }
}

/// A row's first cell: a test's id behind its indent, or the size and the place of a cause.
fn label(app: &App, row: Row, first: &ListedResult) -> (String, String) {
    let list = &app.tests().list;
    match row {
        Row::Cause(index) => {
            let cause = &list.causes[index];
            let is_expanded = list.expanded.contains(&index) || !app.test_filter().is_empty();
            let mark = if is_expanded { '▾' } else { '▸' };
            let tests = units::counted(cause.count as u64, "test");
            match &cause.signature.place {
                Some(place) => (format!("{mark} {tests} at "), place.clone()),
                None => (format!("{mark} {tests}"), String::new()),
            }
        }
        Row::Test { cause, .. } => {
            let is_member = cause.is_some_and(|cause| list.causes[cause].entries.len() > 1);
            let indent = if is_member { "  " } else { "" };
            (indent.to_owned(), first.result.id.clone())
        }
    }
}

/// A test's outcome in one environment, or how many of a cause's results are there.
fn grid_cell(list: &ResultList, row: Row, environment: &EnvironmentView) -> Line<'static> {
    let is_there = |one: &&ListedResult| one.result.environment == environment.attributes;
    let cell = match row {
        Row::Cause(cause) => {
            let (mark, style) = theme::of_outcome(list.causes[cause].signature.outcome);
            let count = list.members(row).filter(is_there).count() as u64;
            (count > 0).then(|| Span::styled(format!("{mark} {}", units::count(count)), style))
        }
        Row::Test { .. } => {
            let result = list.results(row).into_iter().find(is_there);
            result.map(|one| theme::outcome(one.result.outcome))
        }
    };
    cell.unwrap_or(NONE.into()).into()
}

pub(super) fn draw(app: &App, suite: &SuiteView, area: Rect, buffer: &mut Buffer) {
    let (list, filter) = (&app.tests().list, app.test_filter());
    let (block, all) = (theme::panel(title(list, suite)), list.rows.len());
    if all == 0 {
        let advice = match suite.is_matrix() {
            _ if !filter.is_empty() => format!("No test matches /{filter}. Esc clears the filter."),
            true => "Fills as tests end.".to_owned(),
            false => "No test has failed.".to_owned(),
        };
        return widgets::empty(block, &advice, area, buffer);
    }
    let own_tab = *app.tab == TAB;
    let selected = match app.tests().selection {
        Some(Selection::Row(_, index)) if own_tab => Some(index),
        _ => None,
    };
    let window = table::window(all, selected.unwrap_or(0), area);
    let rows = list.rows[window.clone()].iter();
    let shown = Vec::from_iter(rows.filter_map(|&row| Some((row, *list.results(row).first()?))));
    let labels = Vec::from_iter(shown.iter().map(|&(row, first)| label(app, row, first)));
    let mut columns = vec![Column {
        is_wide: false,
        ..id_column(labels.iter().map(|(lead, id)| (&**lead, &**id)), area)
    }];
    if suite.is_matrix() {
        columns.extend(suite.environments.iter().map(|environment| {
            let cells = shown
                .iter()
                .map(|&(row, _)| grid_cell(list, row, environment));
            words_column(&environment.attributes.to_string(), 1, cells)
        }));
    } else {
        let outcomes = shown
            .iter()
            .map(|(_, one)| theme::outcome(one.result.outcome).into());
        let agents = shown.iter().map(|(row, one)| match row {
            Row::Cause(_) => Line::default(),
            Row::Test { .. } => one.result.agent.iter().map(ToString::to_string).collect(),
        });
        columns.extend([
            words_column("outcome", 0, outcomes),
            words_column("agent", 3, agents),
        ]);
    }
    let why = shown
        .iter()
        .map(|(row, one)| match (row, one.result.diagnosis) {
            (Row::Test { .. }, Some(diagnosis)) => format!("{diagnosis}: {}", one.reason).into(),
            // The messages of a cause may differ in their values.
            (Row::Cause(_), _)
                if list
                    .members(*row)
                    .take(50)
                    .any(|other| other.reason != one.reason) =>
            {
                Line::from_iter([
                    Span::styled("like ", theme::QUIET),
                    one.reason.clone().into(),
                ])
            }
            _ => one.reason.clone().into(),
        });
    columns.push(Column {
        spare: 2,
        // In a narrow table, the reason is worth more than the agent.
        least_width: if suite.is_matrix() { 10 } else { 24 },
        ..Column::wide("why", why)
    });
    let place = selected.map_or(all.to_string(), |index| format!("{} of {all}", index + 1));
    let note = match filter {
        _ if !own_tab => format!(" all on tab {} ", crate::tabs::number(&TAB)),
        "" => format!(" {place} "),
        _ => format!(" /{filter} · {place} "),
    };
    let block = block.title(Line::raw(note).right_aligned());
    table::draw(
        block,
        columns,
        selected.map(|one| one.saturating_sub(window.start)),
        area,
        buffer,
    );
    if let Some(position) = app.test_position().filter(|_| own_tab) {
        let first = app.running_tests().len();
        app.on_rows(area, first + window.start..first + window.end, position);
    }
}
