//! The Overview tab: the run, its charts and the agents, on one screen.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use testrig_protocol::view::{RunView, WorkView};

use super::agent_table::{self, OVERVIEW, SUITE};
use super::load_charts::{self, Subject};
use super::{beside, events, model, replay, run_panel, side_by_side, suite_panels, tests};

use crate::app::App;

const LEAST_CHART: u16 = 7;
const TALLEST_CHART: u16 = 19;
const LEAST_EVENTS: u16 = 5;

pub(super) fn draw(app: &App, area: Rect, buffer: &mut Buffer) {
    let run = app.state.runs.first();
    let (whole, area) = (area, beside::draw(app, area, buffer));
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

    match run {
        None => run_panel::draw_none(app, None, middle, buffer),
        Some(run) => {
            run_panel::draw(app, run, above, buffer);
            draw_work(app, run, middle, buffer);
        }
    }
    let is_suite = run.is_some_and(|run| run.suite.is_some());
    agent_table::draw(app, if is_suite { SUITE } else { OVERVIEW }, table, buffer);
    if let Some(rig) = &app.state.snapshot {
        events::list(rig, below, buffer);
    }
}

/// The middle of the screen belongs to the kind of run.
fn draw_work(app: &App, run: &RunView, area: Rect, buffer: &mut Buffer) {
    let half = Some(area.height / 2).filter(|&half| half >= LEAST_CHART - 1);
    let [upper, lower] = area.layout(&Layout::vertical([Fill(1), Length(half.unwrap_or(0))]));
    match run.work() {
        None => {}
        Some(WorkView::Load(load)) => {
            let subjects = [Subject::Throughput, Subject::Latency, Subject::Errors];
            for (subject, area) in subjects.into_iter().zip(side_by_side::<3>(area)) {
                load_charts::draw(subject, (run, load), &app.state.points, area, buffer);
            }
        }
        Some(WorkView::Tests(suite)) => {
            let [left, right] = side_by_side(upper);
            suite_panels::bars(run, left, buffer);
            suite_panels::running(run, suite, right, buffer);
            tests::results(app, suite, lower, buffer);
        }
        Some(WorkView::Replay(view)) => {
            replay::causes(app, view, upper, buffer);
            replay::types(view, lower, buffer);
        }
        Some(WorkView::Model(view)) => {
            let [left, right] = side_by_side(area);
            model::chart(view, left, buffer);
            model::walks(run, view, right, buffer);
        }
    }
}
