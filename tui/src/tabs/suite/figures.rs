//! What a suite adds to the panels that all kinds share.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Line;
use testrig_protocol::suite::SuiteView;
use testrig_protocol::units;
use testrig_protocol::view::{AgentView, RunAgent, RunView};

use super::{buckets, lanes, results, running};
use crate::app::App;
use crate::tab::KindView;
use crate::theme;
use crate::views::agent_table::{
    ATTRIBUTES, CPU, CPU_BAR, Field, Fields, MEMORY, NAME, STATE, number,
};
use crate::views::run_panel::figure;
use crate::views::{halves_if_tall, side_by_side};
use crate::widgets::flow;

impl KindView for SuiteView {
    fn subject_line(&self, run: &RunView) -> Option<String> {
        (!run.name.ends_with(&self.command)).then(|| self.command.clone())
    }

    fn figures(&self, _: &RunView, _: u64, width: usize) -> Vec<Line<'static>> {
        flow(suite_figures(self), 3, width)
    }

    fn summary(&self, run: &RunView, width: usize) -> (String, Vec<Line<'static>>) {
        let first = flow(suite_figures(self), 2, width).into_iter().take(1);
        let words = buckets::fraction(self.listed - self.left, self.listed);
        (
            words,
            first.chain(buckets::bucket_bars(run, width)).collect(),
        )
    }

    fn failing(&self) -> Option<String> {
        let failures = self.counts.failures();
        (failures > 0).then(|| units::counted(failures, "failure"))
    }

    fn draw_overview(&self, app: &App, run: &RunView, area: Rect, buffer: &mut Buffer) {
        let [upper, lower] = halves_if_tall(area);
        if run.verdict.is_some() && !lower.is_empty() {
            app.tests().shows_lanes.set(true);
            app.panel(upper, buffer, |area, buffer| {
                lanes::draw(app, run, area, buffer)
            });
        } else {
            let [left, right] = side_by_side(upper);
            app.panel(left, buffer, |area, buffer| {
                buckets::bars(run, area, buffer)
            });
            app.panel(right, buffer, |area, buffer| {
                running::draw(app, run, area, buffer)
            });
        }
        app.panel(lower, buffer, |area, buffer| {
            results::draw(app, self, area, buffer)
        });
    }

    fn activity(&self, _: &AgentView, part: &RunAgent) -> String {
        let counts = part.tests.as_ref().map(|tests| tests.counts.in_words());
        let longest = self.running.iter().find(|test| test.agent == part.name);
        match (part.stage, longest) {
            (Some(stage), _) => stage.to_string(),
            (_, Some(test)) => {
                let mark = if test.overdue { "▲ " } else { "" };
                format!("{mark}{} in {}", units::seconds(test.seconds), test.id)
            }
            _ => counts.unwrap_or_default(),
        }
    }

    fn overview_columns(&self) -> Fields {
        COLUMNS
    }
}

const TESTS: Field = number("tests", 0, |row| {
    Some(units::count(row.part?.tests.as_ref()?.counts.total().into()).into())
});

#[rustfmt::skip]
const COLUMNS: Fields = &[
    (NAME, 0), (STATE, 0), (TESTS, 0), (CPU, 1), (CPU_BAR, 3), (MEMORY, 1), (ATTRIBUTES, 2),
];

fn suite_figures(suite: &SuiteView) -> Vec<Line<'static>> {
    let counts = suite.counts.present();
    let counts = counts.map(|(outcome, count)| {
        figure(
            units::count(count.into()),
            theme::of_outcome(outcome).1,
            &outcome.to_string(),
        )
    });
    counts
        .chain([figure(
            units::seconds(suite.seconds),
            Style::new(),
            "elapsed",
        )])
        .collect()
}
