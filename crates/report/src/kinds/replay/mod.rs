//! The reports of a replay.

pub mod bundle;
mod page;
mod tables;

use std::io;

use testrig_protocol::replay::{Mismatch, ReplayResults, ReplayView};
use testrig_protocol::suite::TestResult;
use testrig_protocol::view::RunView;

use crate::Results;
use crate::kind::{KindReport, TrendFigure};
use crate::page::Page;
use crate::spreadsheet::{cell, optional, sheet};
use crate::table::text;

impl KindReport for ReplayView {
    fn subject_line(&self, _: &RunView) -> Option<String> {
        Some(tables::subject(self))
    }

    fn progress_line(&self, _: &RunView) -> String {
        format!("{}; {}", self.progress_in_words(), self.counts.in_words())
    }

    fn summary(&self, results: &Results) -> Vec<String> {
        if self.counts.cases == 0 {
            return Vec::new();
        }
        vec![
            tables::examples(self),
            text(tables::agents(&results.run)),
            text([tables::types(self, tables::MOST_TYPES)]),
            text(tables::causes(self)),
            text([tables::figures(self)]),
        ]
    }

    fn add_to_page(&self, results: &Results, page: &mut Page) {
        page::add(page, &results.run, self);
    }

    fn junit_cases(&self, results: &Results) -> Vec<TestResult> {
        tables::as_tests(&results.replay_results)
    }

    fn csv(&self, results: &Results) -> io::Result<Vec<u8>> {
        let rows = results.replay_results.by_case().map(|(case, troubles)| {
            let outcome = match troubles.first() {
                Some(one) => one.reason.to_string(),
                None if case.is_played => "matched".to_owned(),
                None => "not_played".to_owned(),
            };
            [
                cell(&case.uuid),
                cell(&case.kind),
                cell(&case.request),
                outcome,
                optional(case.old_ms),
                optional(case.new_ms),
                optional(troubles.first().and_then(|one| one.details.first())),
            ]
        });
        sheet(
            [
                "uuid", "type", "request", "outcome", "old_ms", "new_ms", "detail",
            ],
            rows,
        )
    }

    fn trend_figures(&self) -> Vec<TrendFigure> {
        vec![
            TrendFigure::count("cases", self.counts.cases),
            TrendFigure::count("mismatched", self.counts.mismatched),
            TrendFigure::count("errors", self.counts.errors),
            TrendFigure::latency("mean_ms", "mean", self.new_ms),
        ]
    }
}

impl Results {
    /// Completes a replay's list of mismatches, of which the hub has only the start.
    pub fn add_replay_results(&mut self, mut all: Vec<ReplayResults>) {
        let (Some(replay), Some(mut replay_results)) = (&mut self.run.replay, all.pop()) else {
            return;
        };
        all.into_iter()
            .for_each(|earlier| replay_results.add(earlier));
        let mut mismatches = Vec::from_iter(
            replay_results
                .troubles
                .iter()
                .filter(|one| one.reason.is_mismatch())
                .cloned(),
        );
        // The hub also knows those of an agent that was lost before it left its replay results.
        for known in std::mem::take(&mut replay.mismatches) {
            let own = mismatches.binary_search_by_key(&(known.number, known.reason), |one| {
                (one.number, one.reason)
            });
            let count = known
                .count
                .saturating_sub(own.map_or(0, |at| mismatches[at].count));
            Mismatch { count, ..known }.add_to(&mut mismatches, usize::MAX);
        }
        (replay.mismatches, self.replay_results) = (mismatches, replay_results);
    }
}
