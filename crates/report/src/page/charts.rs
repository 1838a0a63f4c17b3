//! The figures of a page: charts over time, which `charts.js` draws, lanes of bars, and meters.

use serde::{Serialize, Serializer};
use serde_json::{Value, json};
use testrig_protocol::units::{self, printable};

#[derive(Serialize)]
pub(crate) struct Charts {
    /// What `charts.js` reads, which the page holds as text.
    #[serde(serialize_with = "as_text")]
    data: Value,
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

/// One of several sets of charts, of which a reader sees one at a time.
#[derive(Serialize)]
pub(crate) struct Choice {
    label: String,
    seconds: Vec<f64>,
    charts: Vec<Chart>,
}

impl Choice {
    pub fn new(label: &str, seconds: Vec<f64>, charts: Vec<Chart>) -> Self {
        Self {
            label: printable(label),
            seconds,
            charts,
        }
    }
}

/// A cell's first second, its end, the upper end of its band in milliseconds, and its shade from 0 to 1.
#[derive(Serialize)]
pub(crate) struct HeatCell(pub u32, pub u32, pub f64, pub f64);

fn as_text<S: Serializer>(data: &Value, to: S) -> Result<S::Ok, S::Error> {
    to.serialize_str(&data.to_string())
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
        let data = json!({ "seconds": seconds, "end": end, "charts": charts, "marks": marks });
        Self { data, marks, note }
    }

    /// Adds a heat map of latencies.
    pub fn with_heat_map(mut self, cells: Vec<HeatCell>) -> Self {
        self.data["heat"] = json!(cells);
        self
    }

    pub fn of_choices(choices: Vec<Choice>, end: f64) -> Self {
        let data = json!({ "end": end, "choices": choices, "marks": [] });
        Self {
            data,
            marks: Vec::new(),
            note: String::new(),
        }
    }
}

/// Bars on an axis of time.
#[derive(Serialize)]
pub(crate) struct Lanes {
    /// Each lane's name and rows. Bars that overlap are in different rows.
    lanes: Vec<(String, Vec<Vec<Bar>>)>,
    /// The labels of the time axis, at equal steps.
    ticks: Vec<String>,
    hint: String,
}

impl Lanes {
    pub fn new(lanes: Vec<(String, Vec<Vec<Bar>>)>, seconds: f64, hint: String) -> Self {
        let ticks = (0..=4).map(|step| units::seconds(seconds * f64::from(step) / 4.0));
        Self {
            lanes,
            ticks: ticks.collect(),
            hint,
        }
    }
}

/// A bar, whose place is in percent of the run.
#[derive(Serialize)]
pub(crate) struct Bar {
    pub left: f64,
    pub width: f64,
    pub label: String,
    pub has_failed: bool,
    pub title: String,
}

#[derive(Serialize)]
pub(crate) struct Meter {
    pub noun: &'static str,
    pub covered: u32,
    pub all: u32,
}
