//! The Tests tab: who is doing what, and the failures as they happen or, for a matrix, a grid.

mod figures;
mod output;
mod panels;
mod state;

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::HorizontalAlignment::Left;
use ratatui::layout::{Layout, Rect};
use ratatui::text::Line;
use testrig_protocol::suite::SuiteView;
use testrig_protocol::units::NONE;
use testrig_protocol::view::Kind;

use self::state::{TestRow, TestsTab};
use crate::app::App;
use crate::tab::{ShownRun, Tab};
use crate::views::{run_panel, side_by_side};
use crate::widgets::table::{self, Column};
use crate::{theme, widgets};

pub(super) static TAB: Tab = Tab {
    name: "Tests",
    state: || Box::new(TestsTab::default()),
    draw,
    draw_selected: output::draw,
    run: ShownRun::Of(Kind::Tests),
    has_filter: true,
    items: |app| app.test_rows().len(),
    move_selection: state::move_selection,
    on_update: state::on_update,
    fix_selection: state::fix_selection,
    ..Tab::DEFAULT
};

fn draw(app: &App, area: Rect, buffer: &mut Buffer) {
    let Some((run, suite)) = app.state.suite() else {
        return run_panel::draw_none(app, ["suite", "test", " -- pytest"], area, buffer);
    };
    // The height depends on the agents alone, so that the panels stay still while buckets come and go.
    let bars = (run.agents.len() * 3).clamp(3, 100) as u16 + 2;
    let heights = [
        Length(run_panel::height(run, area)),
        Length(bars.min(area.height * 2 / 5)),
        Fill(1),
    ];
    let [above, middle, below] = area.layout(&Layout::vertical(heights));
    let [left, right] = side_by_side(middle);
    run_panel::draw(app, run, above, buffer);
    panels::bars(run, left, buffer);
    panels::running(run, suite, right, buffer);
    results(app, suite, below, buffer);
}

fn results(app: &App, suite: &SuiteView, area: Rect, buffer: &mut Buffer) {
    let block = theme::panel(if suite.is_matrix() {
        "tests by environment"
    } else {
        "failures"
    });
    let (rows, own_tab) = (app.test_rows(), *app.tab == TAB);
    let Some(selected) = app.test_position(&rows) else {
        let advice = match suite.is_matrix() {
            _ if own_tab && !app.filter.is_empty() => {
                format!("No test matches /{}. Esc clears the filter.", app.filter)
            }
            true => "Fills as tests end.".to_owned(),
            false => "No test has failed.".to_owned(),
        };
        return widgets::empty(block, &advice, area, buffer);
    };
    let window = table::window(rows.len(), selected, area);
    let note = match own_tab {
        false => format!(" {}, all on tab {} ", rows.len(), super::number(&TAB)),
        true if app.filter.is_empty() => format!(" {} of {} ", selected + 1, rows.len()),
        true => format!(" /{} · {} of {} ", app.filter, selected + 1, rows.len()),
    };
    let shown = &rows[window.clone()];
    let column = |title: &str, spare, cell: &dyn Fn(TestRow<'_>) -> Line<'static>| Column {
        title: title.to_owned(),
        alignment: Left,
        least_width: 0,
        is_wide: false,
        spare,
        cells: shown.iter().map(|&row| cell(row)).collect(),
    };
    let widest = usize::from(area.width).saturating_sub(5) / 2;
    let mut columns = vec![column("test", 0, &|row| {
        widgets::tail(&row.worst().id, widest).into()
    })];
    if suite.is_matrix() {
        columns.extend(suite.environments.iter().map(|environment| {
            column(&environment.attributes.to_string(), 1, &|row| {
                let result = row
                    .results()
                    .find(|result| result.environment == environment.attributes);
                result.map_or(NONE.into(), |result| theme::outcome(result.outcome).into())
            })
        }));
    } else {
        columns.push(column("outcome", 0, &|row| {
            theme::outcome(row.worst().outcome).into()
        }));
        columns.push(column("agent", 3, &|row| {
            row.worst().agent.iter().map(ToString::to_string).collect()
        }));
    }
    let why = column("why", 2, &|row| {
        let diagnosis = row
            .worst()
            .diagnosis
            .map(|diagnosis| format!("{diagnosis}: "));
        (diagnosis.unwrap_or_default() + &row.worst().message).into()
    });
    columns.push(Column {
        least_width: 10,
        is_wide: true,
        ..why
    });
    let selected = own_tab.then(|| selected.saturating_sub(window.start));
    table::draw(
        block.title(Line::raw(note).right_aligned()),
        columns,
        selected,
        area,
        buffer,
    );
}
