//! The reports of a load.

mod csv;
mod page;
mod parts;
mod script;
mod streams;
mod tables;
mod timeline;

use std::io;

use testrig_protocol::suite::TestResult;
use testrig_protocol::units;
use testrig_protocol::view::{LoadView, RunView};

pub(crate) use self::csv::timeline_csv;
use crate::Results;
use crate::kind::{KindReport, TrendFigure};
use crate::page::Page;
use crate::table::text;

const CHECKS_SHOWN: usize = 30;

impl KindReport for LoadView {
    fn subject_line(&self, _: &RunView) -> Option<String> {
        Some(format!("{}, {}", self.request, self.asked))
    }

    fn progress_line(&self, run: &RunView) -> String {
        tables::progress(run, self)
    }

    fn summary(&self, results: &Results) -> Vec<String> {
        let run = &results.run;
        if run.agents.is_empty() {
            return Vec::new();
        }
        let mut parts = tables::samples(run, self);
        if run.started_at.is_none() {
            return parts;
        }
        parts.extend([
            text([tables::agents_in_brief(run, self)]),
            text(tables::scenarios(self)),
            text(tables::steps(self)),
            text(tables::transactions(self)),
            text(streams::series(self)),
            text(script::checks(self, CHECKS_SHOWN)),
            text(script::metrics(self, true)),
            text(tables::monitors(self)),
            text(tables::figures(self)),
        ]);
        parts.extend(tables::capacity(self).map(|(trials, found)| format!("{trials}\n{found}")));
        parts
    }

    fn add_to_page(&self, results: &Results, page: &mut Page) {
        page::add(page, &results.run, self);
    }

    fn junit_cases(&self, results: &Results) -> Vec<TestResult> {
        tables::as_tests(&results.run, self)
    }

    fn csv(&self, _: &Results) -> io::Result<Vec<u8>> {
        csv::steps(self)
    }

    fn trend_figures(&self) -> Vec<TrendFigure> {
        if let Some(search) = &self.capacity {
            return vec![TrendFigure::new(
                "capacity",
                "capacity",
                search.rate,
                units::exact_rate,
            )];
        }
        let failed =
            (self.outcomes() > 0).then(|| 100.0 * self.failed as f64 / self.outcomes() as f64);
        vec![
            TrendFigure::new("rate", "rate", Some(self.rate), units::rate),
            TrendFigure::new("failed_percent", "failed", failed, units::percent),
            TrendFigure::latency("p50_ms", "p50", self.latency_ms.p50),
            TrendFigure::latency("p95_ms", "p95", self.latency_ms.p95),
            TrendFigure::latency("p99_ms", "p99", self.latency_ms.p99),
        ]
    }

    fn trend_level(&self) -> String {
        self.asked.level()
    }
}
