//! Lines over time, with labelled axes and a legend.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::symbols::Marker;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Axis, Chart, Dataset, GraphType, Widget};

use super::axes::{self, TimeMarks};
use crate::theme;

/// The scale takes in a limit that is at most this many times the highest value. A higher one
/// would flatten the lines, so it is only named.
const REACH: f64 = 3.0;

pub(crate) struct Series {
    pub name: String,
    pub style: Style,
    /// Each point is a second and a value.
    pub points: Vec<(f64, f64)>,
    /// The figure for the legend.
    pub latest: String,
}

pub(crate) struct TimeChart {
    pub title: &'static str,
    pub series: Vec<Series>,
    /// The length of the time axis in seconds, and the labels of its start, middle and end.
    pub span: f64,
    pub times: [String; 3],
    /// The top of the scale. If it is not given, it follows the values.
    pub top: Option<f64>,
    pub label: fn(f64) -> String,
}

/// What a chart may show besides its lines.
#[derive(Default)]
pub(crate) struct Overlay {
    /// Follows the title.
    pub subject: String,
    pub marks: TimeMarks,
    /// Each is a level, and its name.
    pub limits: Vec<(f64, Span<'static>)>,
    /// A dotted line behind the others.
    pub behind: Option<Series>,
}

impl Widget for TimeChart {
    fn render(self, area: Rect, buffer: &mut Buffer) {
        self.draw(&Overlay::default(), area, buffer);
    }
}

impl TimeChart {
    pub fn draw(&self, overlay: &Overlay, area: Rect, buffer: &mut Buffer) {
        let all = || self.series.iter().chain(&overlay.behind);
        let values = all().flat_map(|series| &series.points);
        let highest = values.fold(0.0, |highest, point| point.1.max(highest));
        let limits = overlay.limits.iter().map(|limit| limit.0);
        let near = limits.filter(|&limit| limit <= highest * REACH);
        let top = (self.top).unwrap_or_else(|| axes::round_up(near.fold(highest, f64::max)));
        let title = match overlay.subject.as_str() {
            "" => self.title.to_owned(),
            subject => format!("{}: {subject}", self.title),
        };
        let legend = legend(all(), area.width.saturating_sub(2).into());
        axes::draw(
            theme::panel(title).title_bottom(legend.right_aligned()),
            |share| self.times[(share * 2.0) as usize].clone(),
            |share| match share {
                0.0 => "0".to_owned(),
                _ => (self.label)(top * share),
            },
            area,
            buffer,
        );
        // A lone line is filled, which reads better from across a room.
        let kind = match all().count() {
            1 => GraphType::Area,
            _ => GraphType::Line,
        };
        // The first series is drawn last, over the others.
        let behind = overlay.behind.iter().map(|one| (one, GraphType::Line));
        let lines = behind.chain(self.series.iter().rev().map(|one| (one, kind)));
        let lines = lines.map(|(one, kind)| dataset(&one.points, kind, one.style));
        let plot = axes::plot_of(area);
        draw_plot(lines.collect(), [self.span, top], plot, buffer);
        overlay.marks.draw(plot, buffer);
        draw_limits(&overlay.limits, top, plot, buffer);
    }
}

fn dataset(points: &[(f64, f64)], kind: GraphType, style: Style) -> Dataset<'_> {
    let dots = Dataset::default().data(points).marker(Marker::Braille);
    dots.graph_type(kind).style(style)
}

/// Draws lines on axes that run from 0 to these `ends`.
fn draw_plot(lines: Vec<Dataset<'_>>, ends: [f64; 2], plot: Rect, buffer: &mut Buffer) {
    let [across, up] = ends.map(|end| Axis::default().bounds([0.0, end]));
    let chart = Chart::new(lines).x_axis(across).y_axis(up);
    chart.render(plot, buffer);
}

/// Draws a dashed line at each level, with its name.
pub(crate) fn draw_limits(limits: &[(f64, Span<'_>)], top: f64, plot: Rect, buffer: &mut Buffer) {
    for (level, name) in limits.iter().filter(|_| !plot.is_empty()) {
        let (y, is_above) = (axes::row_of(level / top, plot), *level > top);
        for x in (plot.left()..plot.right()).filter(|_| !is_above) {
            axes::underlay((x, y), '╌', name.style, buffer);
        }
        let arrow = if is_above { "↑ " } else { "" };
        let label = Span::styled(format!("{arrow}{name}"), name.style);
        // The name goes at either end of its line or just above, where it hides nothing.
        let width = (label.width() as u16).min(plot.width);
        let rows = [y, y.saturating_sub(1).max(plot.y)].into_iter();
        let mut places = rows.flat_map(|y| [plot.x, plot.right() - width].map(|x| (x, y)));
        let is_free = |&(x, y): &(u16, u16)| {
            (x..x + width).all(|x| [" ", "╌", "┊"].contains(&buffer[(x, y)].symbol()))
        };
        if let Some((x, y)) = places.find(is_free) {
            (x..x + width).for_each(|x| buffer[(x, y)].reset());
            buffer.set_span(x, y, &label, width);
        }
    }
}

/// Names with figures or, where room is short, the names alone.
fn legend<'a>(all: impl Iterator<Item = &'a Series> + Clone, room: usize) -> Line<'static> {
    let line = |words: fn(&Series) -> String| {
        let entry = |one: &Series| Span::styled(format!(" {} ", words(one).trim()), one.style);
        Line::from_iter(all.clone().map(entry))
    };
    let full = line(|series| format!("{} {}", series.name, series.latest));
    let mut line = if full.width() <= room {
        full
    } else {
        line(|series| series.name.clone())
    };
    while line.width() > room && line.spans.pop().is_some() {}
    line
}
