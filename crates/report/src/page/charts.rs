//! The figures of a page: charts over time, which `charts.js` draws, lanes of bars, and meters.

use serde::Serialize;
use testrig_protocol::units::{self, printable};

#[derive(Serialize)]
pub(crate) struct Charts {
    /// The data for `charts.js`, in JSON.
    data: String,
    marks: Vec<Mark>,
    note: String,
}

#[derive(Serialize)]
pub(crate) struct Chart {
    pub title: &'static str,
    /// The name of a unit that `charts.js` can print.
    pub unit: &'static str,
    pub series: Vec<Series>,
}

#[derive(Serialize)]
pub(crate) struct Series {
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
pub(crate) struct Mark {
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
    pub fn new(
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

/// The buckets of each agent, in time.
#[derive(Serialize)]
pub(crate) struct Lanes {
    /// Each agent's name and rows. Buckets that overlap are in different rows.
    pub agents: Vec<(String, Vec<Vec<Bar>>)>,
    /// The labels of the time axis, at equal steps.
    pub ticks: Vec<String>,
}

/// A bucket's bar, whose place is in percent of the run.
#[derive(Serialize)]
pub(crate) struct Bar {
    pub left: f64,
    pub width: f64,
    pub size: u32,
    pub has_failed: bool,
    pub title: String,
}

#[derive(Serialize)]
pub(crate) struct Meter {
    pub noun: &'static str,
    pub covered: u32,
    pub all: u32,
}
