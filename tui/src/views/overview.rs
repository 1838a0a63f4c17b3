//! The Overview tab: the run, its charts and the agents, on one screen.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use testrig_protocol::view::Kind;

use super::agent_table::{self, OVERVIEW};
use super::load_charts::{self, Subject};
use super::{events, run_panel, side_by_side};
use crate::app::App;

const LEAST_CHART: u16 = 7;
const TALLEST_CHART: u16 = 19;
const LEAST_EVENTS: u16 = 5;

pub(super) fn draw(app: &App, area: Rect, buffer: &mut Buffer) {
    let run = app.state.run.as_deref();
    let above = run.map_or(0, |run| run_panel::height(run, area));
    let room = area.height.saturating_sub(above);
    let table = agent_table::height(app, room * 2 / 5 + 1);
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
        None => run_panel::draw_none(app, middle, buffer),
        Some(run) => {
            run_panel::draw(app, run, above, buffer);
            // The middle of the screen belongs to the kind of run.
            match run.kind {
                Kind::Load => {
                    let subjects = [Subject::Throughput, Subject::Latency, Subject::Errors];
                    for (subject, area) in subjects.into_iter().zip(side_by_side::<3>(middle)) {
                        load_charts::draw(subject, run, &app.state.points, area, buffer);
                    }
                }
            }
        }
    }
    agent_table::draw(app, OVERVIEW, table, buffer);
    if let Some(rig) = &app.state.snapshot {
        events::list(rig, below, buffer);
    }
}
