//! The reports of a suite.

mod history;
mod lcov;
mod page;
mod quarantine;
mod rates;
mod slots;
mod tables;

use std::io;
use std::path::PathBuf;

use testrig_os::files;
use testrig_protocol::suite::{Outcome, SuiteView};
use testrig_protocol::view::RunView;

pub use self::history::{quarantine_entries, test_histories};
pub use self::lcov::Coverage;
pub(crate) use self::quarantine::{QuarantinedTest, quarantined};
pub(crate) use self::rates::{FailureRate, failure_rates};
use crate::kind::{KindReport, TrendFigure};
use crate::page::Page;
use crate::spreadsheet::{cell, optional, sheet};
use crate::table::text;
use crate::{Folder, Results};

pub(super) const LCOV: &str = "lcov.info";

impl KindReport for SuiteView {
    fn subject_line(&self, run: &RunView) -> Option<String> {
        Some(self.command.clone()).filter(|command| !run.name.ends_with(command))
    }

    fn progress_line(&self, _: &RunView) -> String {
        match self.counts.total() {
            0 => self.progress_in_words(),
            _ => format!("{}; {}", self.progress_in_words(), self.counts.in_words()),
        }
    }

    fn summary(&self, results: &Results) -> Vec<String> {
        if self.listed == 0 {
            return vec![tables::summary(self)];
        }
        let mut parts = tables::failures(results);
        parts.extend([
            tables::causes_in_brief(results),
            tables::summary(self),
            text(tables::grid(self, results.tests())),
            tables::first_rows(&results.quarantine, quarantine::list),
            tables::first_rows(&results.failure_rates, rates::list),
            text([tables::agents(&results.run)]),
            text([tables::figures(self)]) + &text(tables::long_unit(self)),
        ]);
        parts
    }

    fn add_to_page(&self, results: &Results, page: &mut Page) {
        page::add(page, results, self);
    }

    fn csv(&self, results: &Results) -> io::Result<Vec<u8>> {
        let rows = results.tests().iter().map(|test| {
            [
                cell(&test.id),
                cell(&test.environment),
                test.outcome.to_string().replace(' ', "_"),
                optional(test.diagnosis),
                optional(test.agent.as_ref()),
                cell(test.seconds),
                cell(test.attempts),
                cell(&test.message),
            ]
        });
        sheet(
            [
                "id",
                "environment",
                "outcome",
                "diagnosis",
                "agent",
                "seconds",
                "attempts",
                "message",
            ],
            rows,
        )
    }

    fn trend_figures(&self) -> Vec<TrendFigure> {
        vec![
            TrendFigure::count("tests", self.counts.total().into()),
            TrendFigure::count("failed", self.counts.failures().into()),
            TrendFigure::count("flaky", self.counts.of(Outcome::Flaky).into()),
            TrendFigure::time(self.seconds),
        ]
    }
}

impl Folder {
    pub fn write_coverage(&self, coverage: &Coverage) -> io::Result<PathBuf> {
        let path = self.path().join(LCOV);
        files::write_whole(&path, coverage.to_string().as_bytes())?;
        Ok(path)
    }
}
