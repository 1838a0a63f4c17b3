//! What a model's execution adds to the panels that all kinds share.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Line;
use testrig_protocol::model::ModelView;
use testrig_protocol::units;
use testrig_protocol::view::{AgentView, RunAgent, RunView};

use super::panels;
use crate::app::App;
use crate::tab::KindView;
use crate::theme;
use crate::views::run_panel::figure;
use crate::views::side_by_side;
use crate::widgets::flow;

impl KindView for ModelView {
    fn subject_line(&self, _: &RunView) -> Option<String> {
        Some(format!("{:.60}", self.subject()))
    }

    fn figures(&self, _: &RunView, _: u64, width: usize) -> Vec<Line<'static>> {
        flow(model_figures(self), 3, width)
    }

    fn summary(&self, _: &RunView, width: usize) -> (String, Vec<Line<'static>>) {
        let failure = self.failure.iter().flat_map(|failure| {
            [
                Line::styled(format!("✗ {}", failure.step), theme::BAD),
                failure.shrinking_in_words().into(),
            ]
        });
        let first = flow(model_figures(self), 2, width).into_iter().take(1);
        (
            units::counted(self.steps, "step"),
            first.chain(failure).collect(),
        )
    }

    fn activity(&self, agent: &AgentView, _: &RunAgent) -> String {
        let is_own = |name: &str| name.split([' ', '/', '#']).next() == Some(agent.name.as_str());
        let own = self.executors.iter().filter(|one| is_own(&one.name));
        let step = own.filter_map(|one| one.step.as_deref()).next();
        step.map_or("walks a model".to_owned(), |step| format!("at {step}"))
    }

    fn failing(&self) -> Option<String> {
        Some(self.failure.as_ref()?.step.to_string())
    }

    fn draw_overview(&self, app: &App, run: &RunView, area: Rect, buffer: &mut Buffer) {
        let [left, right] = side_by_side(area);
        app.panel(left, buffer, |area, buffer| {
            panels::chart(self, area, buffer)
        });
        panels::walks(app, run, self, right, buffer);
    }

    fn demo_note(&self) -> Option<&'static str> {
        Some("its failure is expected")
    }

    fn can_detach(&self) -> bool {
        !self.driven
    }
}

fn model_figures(model: &ModelView) -> Vec<Line<'static>> {
    let covered = model.coverage.parts().map(|(noun, covered, all)| {
        figure(
            format!(
                "{}/{}",
                units::count(covered.into()),
                units::count(all.into())
            ),
            if covered == all {
                theme::GOOD
            } else {
                Style::new()
            },
            noun,
        )
    });
    covered
        .chain([figure(
            units::seconds(model.seconds),
            Style::new(),
            "elapsed",
        )])
        .collect()
}
