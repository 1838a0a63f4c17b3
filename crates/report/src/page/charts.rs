//! Charts on one axis of time, as `charts.js` draws them.

use serde::Serialize;
use testrig_protocol::units::{self, printable};

#[derive(Serialize)]
pub(crate) struct Charts {
    /// In JSON.
    data: String,
    marks: Vec<Mark>,
    note: String,
}

#[derive(Serialize)]
pub(super) struct Chart {
    pub title: &'static str,
    /// One that `charts.js` can print.
    pub unit: &'static str,
    pub series: Vec<Series>,
}

#[derive(Serialize)]
pub(super) struct Series {
    label: String,
    values: Vec<Option<f64>>,
}

impl Series {
    pub fn new(label: &str, values: impl Iterator<Item = Option<f64>>) -> Self {
        Self {
            label: printable(label),
            values: values
                .map(|value| Some((value? * 1e3).round() / 1e3))
                .collect(),
        }
    }
}

/// A numbered line across all the charts.
#[derive(Serialize)]
pub(super) struct Mark {
    seconds: f64,
    time: String,
    text: String,
    warning: bool,
}

impl Mark {
    pub fn new(seconds: f64, text: &str, warning: bool) -> Self {
        Self {
            seconds,
            time: units::seconds(seconds),
            text: printable(text),
            warning,
        }
    }
}

impl Charts {
    /// The axis reaches at least to `end`.
    pub(super) fn new(
        seconds: Vec<f64>,
        end: f64,
        mut charts: Vec<Chart>,
        mut marks: Vec<Mark>,
        note: String,
    ) -> Self {
        charts.retain(|chart| !chart.series.is_empty());
        marks.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
        let end = seconds
            .iter()
            .copied()
            .chain(marks.iter().map(|mark| mark.seconds))
            .fold(end, f64::max);
        let data =
            serde_json::json!({ "seconds": seconds, "end": end, "charts": charts, "marks": marks })
                .to_string();
        Self { data, marks, note }
    }
}
