//! The Load tab: larger charts, what the responses were, and each agent's figures.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Style;
use ratatui::text::Line;
use ratatui::widgets::{Padding, Row, Table, Widget};
use testrig_protocol::units;
use testrig_protocol::view::LoadView;

use super::load_charts::{self, Subject};
use super::{agent_table, quarters, run_panel, side_by_side};
use crate::app::App;
use crate::{theme, widgets};

/// From this height on, there is room for the run's panel and for all four charts.
const TALL: u16 = 36;

pub(super) fn draw(app: &App, area: Rect, buffer: &mut Buffer) {
    let Some((run, load)) = app.state.load() else {
        return run_panel::draw_none(app, "load", area, buffer);
    };
    let tall = area.height >= TALL;
    let kinds = load.statuses.len().max(load.errors.len()).max(1);
    let heights = [
        Length(if tall {
            run_panel::height(run, area)
        } else {
            0
        }),
        Fill(1),
        Length(kinds.min(usize::from(area.height / 7)) as u16 + 2),
        Length(agent_table::height(app, area.height / 4 + 1)),
    ];
    let [above, charts, responses, agents] = area.layout(&Layout::vertical(heights));

    run_panel::draw(app, run, above, buffer);
    let areas = match tall {
        true => quarters(charts).to_vec(),
        false => side_by_side::<2>(charts).to_vec(),
    };
    let subjects = [
        Subject::Throughput,
        Subject::Latency,
        Subject::Users,
        Subject::Errors,
    ];
    for (subject, area) in subjects.into_iter().zip(areas) {
        load_charts::draw(subject, (run, load), &app.state.points, area, buffer);
    }
    let [left, right] = responses.layout(&Layout::horizontal([Fill(2), Fill(3)]));
    statuses(load, left, buffer);
    let errors = load
        .errors
        .iter()
        .map(|e| (e.cause.clone(), theme::BAD, e.count));
    counts(
        "errors",
        "No request has failed.",
        errors.collect(),
        load,
        right,
        buffer,
    );
    agent_table::draw(app, agent_table::LOAD, agents, buffer);
}

fn statuses(load: &LoadView, area: Rect, buffer: &mut Buffer) {
    let statuses = load.statuses.iter().map(|(status, &count)| {
        let style = match status {
            ..300 => theme::GOOD,
            300..400 => theme::SECOND,
            _ => theme::BAD,
        };
        (status.to_string(), style, count)
    });
    let mut statuses: Vec<_> = statuses.collect();
    statuses.sort_by_key(|&(.., count)| std::cmp::Reverse(count));
    counts(
        "status codes",
        "No response yet.",
        statuses,
        load,
        area,
        buffer,
    );
}

/// Kinds of outcome, each with its share of all requests.
fn counts(
    title: &str,
    if_none: &str,
    kinds: Vec<(String, Style, u64)>,
    load: &LoadView,
    area: Rect,
    buffer: &mut Buffer,
) {
    let block = theme::panel(title).padding(Padding::horizontal(1));
    let Some(&(.., most)) = kinds.first() else {
        return widgets::empty(block, if_none, area, buffer);
    };
    let block = widgets::note_overflow(block, kinds.len(), area);
    let widths = [Fill(1), Length(units::count(most).len() as u16), Length(7)];
    let rows = kinds.into_iter().map(|(name, style, count)| {
        Row::new([
            Line::styled(name, style),
            Line::raw(units::count(count)).right_aligned(),
            Line::raw(units::share(count, load.requests)).right_aligned(),
        ])
    });
    Table::new(rows, widths).block(block).render(area, buffer);
}
