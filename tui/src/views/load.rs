//! The Load tab: charts, the figures of each step, where the time goes, and the failures.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use testrig_protocol::view::Kind;

use super::load_charts::{self, Subject};
use super::{agent_table, load_panels, run_panel};
use crate::app::App;
use crate::widgets::table::FRAME_HEIGHT;

/// From this height on, there is room for the run's panel, two rows of charts and the agents.
const TALL: u16 = 38;
/// From this width on, there is room for the status codes.
const WIDE: u16 = 110;

pub(super) fn draw(app: &App, area: Rect, buffer: &mut Buffer) {
    let Some((run, load)) = app.state.load() else {
        return run_panel::draw_none(app, Some(Kind::Load), area, buffer);
    };
    let tall = area.height >= TALL;
    let steps = (load.steps.len() as u16).min(area.height / 5) + FRAME_HEIGHT;
    let kinds = (load.samples.len() as u16)
        .min(area.height / 8)
        .max(if tall { 5 } else { 4 });
    let heights = [
        Length(if tall {
            run_panel::height(run, area)
        } else {
            0
        }),
        Fill(1),
        Length(steps),
        Length(kinds + 2),
        Length(if tall {
            agent_table::height(app, area.height / 7 + 1)
        } else {
            0
        }),
    ];
    let [above, charts, steps, below, agents] = area.layout(&Layout::vertical(heights));

    run_panel::draw(app, run, above, buffer);
    // Where there is room, the machines are right under the latency, on the same axis.
    let rows: &[&[Subject]] = match (tall, load.monitors.is_empty()) {
        (false, true) => &[&[Subject::Throughput, Subject::Latency]],
        (false, false) => &[&[Subject::Throughput, Subject::Latency, Subject::Cpu]],
        (true, true) => &[
            &[Subject::Throughput, Subject::Latency],
            &[Subject::Users, Subject::Errors],
        ],
        (true, false) => &[
            &[Subject::Throughput, Subject::Latency, Subject::Errors],
            &[Subject::Users, Subject::Cpu, Subject::Memory],
        ],
    };
    for (row, &area) in rows
        .iter()
        .zip(&*Layout::vertical(vec![Fill(1); rows.len()]).split(charts))
    {
        for (&subject, &area) in row
            .iter()
            .zip(&*Layout::horizontal(vec![Fill(1); row.len()]).split(area))
        {
            load_charts::draw(subject, (run, load), &app.state.points, area, buffer);
        }
    }
    load_panels::steps(load, steps, buffer);
    let widths = [
        Length(if area.width >= WIDE { 34 } else { 26 }),
        Length(if area.width >= WIDE { 28 } else { 0 }),
        Fill(1),
    ];
    let [time, statuses, failures] = below.layout(&Layout::horizontal(widths));
    load_panels::time(load, time, buffer);
    load_panels::statuses(load, statuses, buffer);
    load_panels::failures(app, load, failures, buffer);
    agent_table::draw(app, agent_table::LOAD, agents, buffer);
}
