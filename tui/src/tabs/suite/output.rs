//! All that is known of the selected test: why it failed, its diagnosis, and its output.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use testrig_protocol::suite::TestResult;
use testrig_protocol::units;

use crate::app::App;
use crate::theme;
use crate::views::pager;

pub(super) fn draw(app: &App, area: Rect, buffer: &mut Buffer) {
    let Some(row) = app.selected_test() else {
        return;
    };
    pager::draw(
        app,
        &row.worst().id,
        row.results().flat_map(describe),
        area,
        buffer,
    );
}

fn describe(result: &TestResult) -> Vec<(String, Style)> {
    let (mark, style) = theme::of_outcome(result.outcome);
    let agent: String = result
        .agent
        .iter()
        .map(|agent| format!(" on {agent}"))
        .collect();
    let time = units::seconds(result.seconds);
    let attempts = units::counted(result.attempts, "attempt");
    let heading = result.with_environment(&format!(
        "{mark} {}{agent}, in {time} ({attempts})",
        result.outcome
    ));
    let mut lines = vec![(heading, style.bold())];
    lines.extend(pager::lines(&result.message, theme::STRONG));
    lines.extend(
        result
            .findings()
            .into_iter()
            .map(|line| (line, theme::ACCENT)),
    );
    lines.push(Default::default());
    lines.extend(pager::lines(&result.output, Style::new()));
    lines
}
