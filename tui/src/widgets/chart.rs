//! Lines over time, with labelled axes and a legend.

use ratatui::buffer::Buffer;
use ratatui::layout::{HorizontalAlignment, Rect};
use ratatui::style::Style;
use ratatui::symbols::Marker;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Axis, Chart, Dataset, GraphType, Widget};

use crate::theme;

/// Any label fits this width, so that the plot does not shift as its scale changes.
const LABEL_WIDTH: usize = 5;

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

impl Widget for TimeChart {
    fn render(self, area: Rect, buffer: &mut Buffer) {
        let values = self.series.iter().flat_map(|series| &series.points);
        let highest = values.fold(0.0, |highest, point| point.1.max(highest));
        let top = self.top.unwrap_or_else(|| round_up(highest));
        let has_middle = area.height >= 9;
        let heights: &[f64] = if has_middle {
            &[0.0, 0.5, 1.0]
        } else {
            &[0.0, 1.0]
        };
        let heights = heights.iter().map(|&part| match part {
            0.0 => "0".to_owned(),
            _ => (self.label)(top * part),
        });
        let heights = heights.map(|label| format!("{label:>LABEL_WIDTH$}"));
        let mut times = self.times.to_vec();
        if area.width < 36 {
            times.remove(1);
        }
        // A lone line is filled, which reads better from across a room.
        let kind = match self.series.len() {
            1 => GraphType::Area,
            _ => GraphType::Line,
        };
        // The first series is drawn last, over the others.
        let lines = self.series.iter().rev().map(|series| {
            Dataset::default()
                .data(&series.points)
                .marker(Marker::Braille)
                .graph_type(kind)
                .style(series.style)
        });
        let legend = self.legend(area.width.saturating_sub(2).into());
        Chart::new(lines.collect())
            .block(theme::panel(self.title).title_bottom(legend.right_aligned()))
            .x_axis(axis(self.span, times).labels_alignment(HorizontalAlignment::Center))
            .y_axis(axis(top, heights).labels_alignment(HorizontalAlignment::Right))
            .render(area, buffer);
    }
}

impl TimeChart {
    /// Names with figures or, where room is short, the names alone.
    fn legend(&self, room: usize) -> Line<'static> {
        let line = |words: fn(&Series) -> String| {
            let entries = self
                .series
                .iter()
                .map(|series| Span::styled(format!(" {} ", words(series).trim()), series.style));
            Line::from_iter(entries)
        };
        match line(|series| format!("{} {}", series.name, series.latest)) {
            full if full.width() <= room => full,
            _ => line(|series| series.name.to_owned()),
        }
    }
}

fn axis(end: f64, labels: impl IntoIterator<Item = String>) -> Axis<'static> {
    let readable = theme::QUIET.fg(ratatui::style::Color::Reset);
    let labels = labels
        .into_iter()
        .map(|label| Span::styled(label, readable));
    Axis::default()
        .bounds([0.0, end])
        .labels(labels)
        .style(theme::FAINT)
}

/// The next round number above `value` whose half is round too.
fn round_up(value: f64) -> f64 {
    let value = if value > 0.0 { value * 1.02 } else { 2.0 };
    let magnitude = 10f64.powf(value.log10().floor());
    let steps = [1.0, 1.2, 1.6, 2.0, 3.0, 4.0, 5.0, 6.0, 8.0];
    let fitting = steps.into_iter().find(|step| step * magnitude >= value);
    fitting.unwrap_or(10.0) * magnitude
}
