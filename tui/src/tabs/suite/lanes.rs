//! The timeline, with a lane for each slot. It shows idle time and the tests that hold a run up.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Padding, Paragraph, Widget};
use testrig_protocol::suite::{Lane, LaneSpan};
use testrig_protocol::units;
use testrig_protocol::view::RunView;

use crate::app::App;
use crate::{theme, widgets};

/// The borders and the axis.
const FRAME_HEIGHT: u16 = 3;
const WIDEST_NAME: usize = 16;
/// The width of a share such as ` 100%`.
const SHARE: usize = 5;
/// A bar of fewer columns has no room for its test's name.
const LEAST_NAMED: usize = 8;
const TICK_GAP: usize = 18;

const BUSY: (&str, Style) = ("▆", theme::ACCENT);
const RUNNING: (&str, Style) = ("▒", theme::SECOND);
const FAILED: (&str, Style) = ("✗", theme::BAD.bold());
const IDLE: (&str, Style) = ("·", theme::FAINT);

pub(super) fn height(app: &App) -> u16 {
    let lanes = app.tests().charts.as_ref().map_or(0, |all| all.lanes.len());
    lanes.max(1) as u16 + FRAME_HEIGHT
}

fn cell((mark, style): (&'static str, Style)) -> Span<'static> {
    Span::styled(mark, style)
}

/// One span for each of a lane's `width` columns.
fn bars(lane: &Lane, seconds: f64, width: usize) -> Vec<Span<'static>> {
    let mut cells = vec![cell(IDLE); width];
    let column = |time: f64| ((time / seconds * width as f64).round() as usize).min(width);
    let mut spans = Vec::from_iter(lane.spans.iter().filter(|_| width > 0));
    // Where spans share a column, a failure is drawn last.
    spans.sort_by_key(|span| (span.failed > 0, span.is_running));
    for span in spans {
        let from = column(span.from).min(width - 1);
        let own = &mut cells[from..column(span.to).max(from + 1)];
        let look = match span {
            LaneSpan { failed: 1.., .. } => FAILED,
            LaneSpan {
                is_running: true, ..
            } => RUNNING,
            _ => BUSY,
        };
        own.fill(cell(look));
        if let Some(id) = span.test.as_ref().filter(|_| own.len() >= LEAST_NAMED) {
            // The first and the last column keep the span's mark.
            let room = own.len() - 2;
            let name = widgets::tail(id, room);
            let padding = " ".repeat(room - name.width());
            own[1..=room].fill(Span::default());
            own[1] = Span::styled(format!("{name}{padding}"), look.1.reversed());
        }
    }
    cells
}

fn axis(seconds: f64, width: usize) -> String {
    let (mut line, steps) = ("0".to_owned(), (width / TICK_GAP).max(1));
    for step in 1..=steps {
        let label = units::seconds(seconds * step as f64 / steps as f64);
        let room = (width * step / steps).saturating_sub(line.len());
        line += &format!("{label:>room$}");
    }
    line
}

pub(super) fn draw(app: &App, run: &RunView, area: Rect, buffer: &mut Buffer) {
    let block = theme::panel("slots over time").padding(Padding::horizontal(1));
    let charts = app.tests().charts.as_ref();
    let Some(charts) = charts.filter(|all| !all.lanes.is_empty()) else {
        let advice = match charts.and(run.verdict) {
            Some(_) => "This run has no times of its slots.",
            None => "Fills as tests run.",
        };
        return widgets::empty(block, advice, area, buffer);
    };
    // Where room is short, the lanes that end last stay.
    let mut lanes = Vec::from_iter(charts.lanes.iter().enumerate());
    let end = |lane: &Lane| lane.spans.last().map_or(0.0, |span| span.to);
    lanes.sort_by(|a, b| end(b.1).total_cmp(&end(a.1)));
    lanes.truncate(area.height.saturating_sub(FRAME_HEIGHT).into());
    lanes.sort_by_key(|(index, _)| *index);

    let names = lanes.iter().map(|(_, lane)| lane.name().len());
    let label = names.max().unwrap_or(0).min(WIDEST_NAME);
    let width = usize::from(block.inner(area).width).saturating_sub(label + 1 + SHARE);
    let row = |(_, lane): &(usize, &Lane)| {
        let name = widgets::tail(&lane.name(), label).content;
        let mut line = Line::raw(format!("{name:<label$} "));
        line.extend(bars(lane, charts.seconds, width));
        line.push_span(format!(
            "{:>4.0}%",
            100.0 * lane.busy_seconds / charts.seconds
        ));
        line
    };
    let mut lines = Vec::from_iter(lanes.iter().map(row));
    let axis = format!("{:label$} {} busy", "", axis(charts.seconds, width));
    lines.push(Line::styled(axis, theme::QUIET));

    let legend = [
        (BUSY, "busy"),
        (RUNNING, "running"),
        (FAILED, "failed"),
        (IDLE, "idle"),
    ];
    let legend = legend.map(|(look, name)| [" ".into(), cell(look), format!(" {name} ").into()]);
    let mut block = block.title_bottom(Line::from(legend.concat()).right_aligned());
    if let more @ 1.. = charts.lanes.len() - lanes.len() + charts.more_lanes as usize {
        block =
            block.title(Line::raw(format!(" {more} more, which ended no later ")).right_aligned());
    }
    Paragraph::new(lines).block(block).render(area, buffer);
}
