//! The Overview tab: the run, its charts and the agents, on one screen.

mod other_runs;

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};

use super::kind_of;
use crate::app::App;
use crate::tab::{ShownRun, Tab};
use crate::views::run_panel::{self, ANY_RUN};
use crate::views::{agent_table, events};

pub(super) static TAB: Tab = Tab {
    name: "Overview",
    draw,
    run: ShownRun::Main,
    ..Tab::OF_AGENTS
};

const LEAST_CHART: u16 = 7;
const TALLEST_CHART: u16 = 19;
const LEAST_EVENTS: u16 = 5;

fn draw(app: &App, area: Rect, buffer: &mut Buffer) {
    let run = app.state.runs.first();
    let (whole, area) = (area, other_runs::draw(app, area, buffer));
    let above = run.map_or(0, |run| run_panel::height(run, area));
    let room = area.height.saturating_sub(above);
    let most = room * 2 / 5 + 1;
    // Beside other runs there may be no room for charts, and then the agents have it.
    let is_tight =
        area != whole && room.saturating_sub(agent_table::height(app, most)) < LEAST_CHART;
    let table = agent_table::height(app, if is_tight { room } else { most });
    let spare = room.saturating_sub(table);
    let middle = match (run, spare) {
        (None, _) => spare.min(5),
        (_, ..LEAST_CHART) => 0,
        _ if spare < TALLEST_CHART + LEAST_EVENTS => spare,
        _ => TALLEST_CHART,
    };
    let below = Some(spare - middle).filter(|&rest| rest >= LEAST_EVENTS);
    let heights = [
        Length(above),
        Length(middle),
        Fill(1),
        Length(below.unwrap_or(0)),
    ];
    let [above, middle, table, below] = area.layout(&Layout::vertical(heights));

    let mut columns = agent_table::OVERVIEW;
    if let Some((run, kind)) = run.zip(run.and_then(kind_of)) {
        kind.draw_overview(app, run, middle, buffer);
        columns = kind.overview_columns();
    }
    app.panel(table, buffer, |area, buffer| {
        agent_table::draw(app, columns, area, buffer)
    });
    if let Some(rig) = &app.state.snapshot {
        app.panel(below, buffer, |area, buffer| {
            events::list(rig, area, buffer)
        });
    }
    match run {
        None => app.panel(middle, buffer, |area, buffer| {
            run_panel::draw_none(app, ANY_RUN, area, buffer)
        }),
        Some(run) => app.panel(above, buffer, |area, buffer| {
            run_panel::draw(app, run, area, buffer)
        }),
    }
}
