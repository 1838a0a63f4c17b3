//! The interface between the formats and a kind of run.

use std::io;

use testrig_protocol::suite::TestResult;
use testrig_protocol::units;
use testrig_protocol::view::RunView;

use crate::Results;
use crate::page::Page;

/// What a kind of run adds to each format. The view of each kind implements it.
pub(crate) trait KindReport {
    /// What the run does, unless its name says so.
    fn subject_line(&self, run: &RunView) -> Option<String>;

    /// How far a run that has started has got.
    fn progress_line(&self, run: &RunView) -> String;

    /// The paragraphs of the summary in a terminal.
    fn summary(&self, results: &Results) -> Vec<String>;

    /// Adds the tiles and sections of the HTML and Markdown reports.
    fn add_to_page(&self, results: &Results, page: &mut Page);

    /// What stands for tests in `junit.xml`, in a run that has none.
    fn junit_cases(&self, _results: &Results) -> Vec<TestResult> {
        Vec::new()
    }

    fn csv(&self, results: &Results) -> io::Result<Vec<u8>>;

    fn trend_figures(&self) -> Vec<TrendFigure>;

    /// How much work was asked for. A trend shows it if its runs differ in that.
    fn trend_level(&self) -> String {
        String::new()
    }
}

/// One column of a trend, with one run's value.
pub(crate) struct TrendFigure {
    /// The field's name in JSON.
    pub key: &'static str,
    pub title: &'static str,
    pub value: Option<f64>,
    pub print: fn(f64) -> String,
}

impl TrendFigure {
    pub fn new(
        key: &'static str,
        title: &'static str,
        value: Option<f64>,
        print: fn(f64) -> String,
    ) -> Self {
        Self {
            key,
            title,
            value,
            print,
        }
    }

    pub fn count(key: &'static str, count: u64) -> Self {
        Self::new(key, key, Some(count as f64), |count| {
            units::count(count as u64)
        })
    }

    pub fn latency(key: &'static str, title: &'static str, ms: Option<f64>) -> Self {
        Self::new(key, title, ms, |ms| units::latency(Some(ms)))
    }

    pub fn time(seconds: f64) -> Self {
        Self::new("seconds", "time", Some(seconds), units::seconds)
    }
}
