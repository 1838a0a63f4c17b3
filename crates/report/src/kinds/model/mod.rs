//! The reports of a model's execution.

mod page;
mod tables;

use std::fs::File;
use std::io;

use testrig_os::files;
use testrig_protocol::model::ModelView;
use testrig_protocol::suite::TestResult;
use testrig_protocol::units;
use testrig_protocol::view::RunView;

pub use self::tables::model_list;
use crate::kind::{KindReport, TrendFigure};
use crate::page::Page;
use crate::spreadsheet::{cell, sheet};
use crate::table::text;
use crate::{Folder, Results};

pub(super) const GRAPH: &str = "model.dot";
pub(super) const WALKS: &str = "walks.jsonl";

impl KindReport for ModelView {
    fn subject_line(&self, _: &RunView) -> Option<String> {
        Some(self.subject())
    }

    fn progress_line(&self, _: &RunView) -> String {
        tables::progress(self)
    }

    fn summary(&self, _: &Results) -> Vec<String> {
        if self.executors.is_empty() {
            return Vec::new();
        }
        vec![
            text([tables::executors(self)]),
            text(tables::figures(self)),
            tables::failure(self),
        ]
    }

    fn add_to_page(&self, _: &Results, page: &mut Page) {
        page::add(page, self);
    }

    fn junit_cases(&self, _: &Results) -> Vec<TestResult> {
        tables::as_tests(self)
    }

    fn csv(&self, _: &Results) -> io::Result<Vec<u8>> {
        let rows = self.elements.iter().map(|one| {
            [
                cell(&one.model),
                cell(&one.id),
                cell(&one.name),
                format!("{:?}", one.kind).to_lowercase(),
                cell(one.visits),
                cell(one.failed),
                cell(one.requirements.join(", ")),
            ]
        });
        sheet(
            [
                "model",
                "id",
                "name",
                "kind",
                "visits",
                "failed",
                "requirements",
            ],
            rows,
        )
    }

    fn trend_figures(&self) -> Vec<TrendFigure> {
        let edges = Some(self.coverage.edges_covered.into());
        vec![
            TrendFigure::count("steps", self.steps),
            TrendFigure::time(self.seconds),
            TrendFigure::new("edges_covered", "edges", edges, units::short),
        ]
    }
}

impl Folder {
    pub fn write_graph(&self, dot: &str) -> io::Result<()> {
        files::write_whole(&self.path().join(GRAPH), dot.as_bytes())
    }

    /// The file for a model's walks, which may be too long to hold in memory.
    pub fn create_walks(&self) -> io::Result<io::BufWriter<File>> {
        File::create(self.path().join(WALKS)).map(io::BufWriter::new)
    }
}
