//! All that is known of the selected test: why it failed, its diagnosis, and its output.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Padding, Paragraph, Widget};
use testrig_protocol::suite::TestResult;
use testrig_protocol::units;

use crate::app::App;
use crate::{theme, widgets};

pub(super) fn draw(app: &App, area: Rect, buffer: &mut Buffer) {
    let Some(row) = app.selected_test() else {
        return;
    };
    let title = widgets::tail(&row.worst().id, usize::from(area.width).saturating_sub(4));
    let mut block = theme::panel(title).padding(Padding::horizontal(1));
    let inner = block.inner(area);
    let lines = row.results().flat_map(describe);
    let lines: Vec<_> = lines
        .flat_map(|(text, style)| fold(&text, style, inner.width.into()))
        .collect();
    let room = usize::from(inner.height);
    let first = app.scroll.get().min(lines.len().saturating_sub(room));
    app.scroll.set(first);
    if lines.len() > room {
        let place = format!(
            " lines {} to {} of {} ",
            first + 1,
            first + room,
            lines.len()
        );
        block = block.title_bottom(Line::raw(place).right_aligned());
    }
    Paragraph::new(Vec::from_iter(lines.into_iter().skip(first).take(room)))
        .block(block)
        .render(area, buffer);
}

fn describe(result: &TestResult) -> Vec<(String, Style)> {
    let (mark, style) = theme::of_outcome(result.outcome);
    let agent: String = result
        .agent
        .iter()
        .map(|agent| format!(" on {agent}"))
        .collect();
    let (time, attempts) = (
        units::seconds(result.seconds),
        units::counted(result.attempts, "attempt"),
    );
    let heading = result.with_environment(&format!(
        "{mark} {}{agent}, in {time} ({attempts})",
        result.outcome
    ));
    let mut lines = vec![(heading, style.bold())];
    lines.extend(
        units::printable_lines(&result.message)
            .into_iter()
            .map(|line| (line, theme::STRONG)),
    );
    lines.extend(
        result
            .findings()
            .into_iter()
            .map(|line| (line, theme::ACCENT)),
    );
    lines.push(Default::default());
    lines.extend(
        units::printable_lines(&result.output)
            .into_iter()
            .map(|line| (line, Style::new())),
    );
    lines
}

/// Breaks at the edge, not between words: output is laid out by columns.
fn fold(text: &str, style: Style, width: usize) -> Vec<Line<'static>> {
    let (mut lines, mut line, mut used) = (Vec::new(), String::new(), 0);
    for letter in Span::raw(text).styled_graphemes(style) {
        let needed = Span::raw(letter.symbol).width();
        if used + needed > width {
            lines.push(Line::styled(std::mem::take(&mut line), style));
            used = 0;
        }
        line += letter.symbol;
        used += needed;
    }
    lines.push(Line::styled(line, style));
    lines
}
