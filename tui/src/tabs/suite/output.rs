//! All that is known of the selected test: its live output, or why it failed.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Padding, Paragraph, Widget};
use testrig_protocol::suite::{Running, TestResult, error_line};
use testrig_protocol::units::{self, printable_lines};

use super::list::Row;
use super::running;
use super::state::{Selection, name_of};
use crate::app::{App, Focus};
use crate::views::pager::{self, Page};
use crate::{theme, widgets};

/// A preview keeps this many lines of context after the error.
const AFTER_ERROR: usize = 4;

#[derive(Default)]
struct Description {
    title: String,
    lines: Vec<Line<'static>>,
    /// The indexes of the lines that name an error.
    errors: Vec<usize>,
    /// The number of lines before the first output.
    heading: usize,
    is_live: bool,
}

impl Description {
    fn of_selection(app: &App) -> Option<Self> {
        let mut description = Self::default();
        match app.tests().selection.as_ref()? {
            Selection::Running(test) => description.add_running(app, test),
            Selection::Row(row, _) => {
                let results = app.tests().list.results(*row);
                description.title = match row {
                    Row::Cause(_) => format!("such as {}", results.first()?.result.id),
                    Row::Test { .. } => results.first()?.result.id.clone(),
                };
                results
                    .iter()
                    .for_each(|one| description.add_result(&one.result));
            }
        }
        Some(description)
    }

    fn add(&mut self, text: &str, style: Style) {
        let lines = printable_lines(text).into_iter();
        self.lines
            .extend(lines.map(|line| Line::styled(line, style)));
    }

    fn add_running(&mut self, app: &App, test: &Running) {
        (self.title, self.is_live) = (test.id.clone(), true);
        let name = app.state.suite().map(|(run, _)| name_of(run.id, test));
        let output = app.tests().output.as_ref();
        match output.filter(|(known, _)| Some(known) == name.as_ref()) {
            Some((_, Ok(text))) if !text.trim().is_empty() => self.add(text, Style::new()),
            Some((_, Ok(_))) => self.add("The test has printed nothing so far.", theme::QUIET),
            Some((_, Err(why))) => self.add(&format!("No output: {why}."), theme::NOTABLE),
            None if app.focus == Focus::Output => self.add("Asking its worker.", theme::QUIET),
            None => self.add("Enter follows the output of this test.", theme::QUIET),
        }
        // The state comes last, because the page stays at its end.
        let time = units::seconds(test.seconds);
        let state = match app.selected_running() {
            Some(_) => Line::from_iter([
                Span::styled(
                    format!("● running for {time} on {}  ", test.agent),
                    theme::ACCENT,
                ),
                running::state(test),
            ]),
            None => Line::styled("■ the test is no longer running", theme::STRONG),
        };
        self.lines.extend([Line::default(), state]);
    }

    fn add_result(&mut self, result: &TestResult) {
        let (mark, style) = theme::of_outcome(result.outcome);
        let agent = String::from_iter(result.agent.iter().map(|agent| format!(" on {agent}")));
        let time = units::seconds(result.seconds);
        let attempts = units::counted(result.attempts, "attempt");
        let heading = format!("{mark} {}{agent}, in {time} ({attempts})", result.outcome);
        self.add(&result.with_environment(&heading), style.bold());
        self.add(&result.message, theme::STRONG);
        self.add(&result.findings().join("\n"), theme::ACCENT);
        self.lines.push(Line::default());
        if self.heading == 0 {
            self.heading = self.lines.len();
        }
        let (output, first) = (printable_lines(&result.output), self.lines.len());
        let error = error_line(&output).map(|line| first + line);
        self.lines.extend(output.into_iter().map(Line::raw));
        if let Some(error) = error {
            self.lines[error].style = theme::BAD.bold();
            self.errors.push(error);
        }
    }
}

pub(super) fn draw(app: &App, area: Rect, buffer: &mut Buffer) {
    if let Some(description) = Description::of_selection(app) {
        let page = Page {
            title: &description.title,
            lines: description.lines,
            opens_at_stop: !description.errors.is_empty(),
            stops: description.errors,
            stop_name: "error",
            follows: description.is_live,
        };
        page.draw(app, area, buffer);
    }
}

/// The heading of the selection, and as much as fits of its output before the error or the end.
pub(super) fn preview(app: &App, area: Rect, buffer: &mut Buffer) {
    app.tests().shows_preview.set(true);
    let Some(description) = Description::of_selection(app) else {
        let advice = "The output of the selected test shows here.";
        return widgets::empty(theme::panel("output"), advice, area, buffer);
    };
    let width = pager::width(area);
    let block =
        theme::panel(widgets::tail(&description.title, width)).padding(Padding::horizontal(1));
    let (heading, output) = description.lines.split_at(description.heading);
    let fold = |line: &Line<'_>| pager::fold(line, width);
    let mut lines = Vec::from_iter(heading.iter().flat_map(fold));
    let room = usize::from(block.inner(area).height).saturating_sub(lines.len());
    let error = description
        .errors
        .first()
        .map(|error| error - heading.len());
    let end = error.map_or(output.len(), |error| error + 1 + AFTER_ERROR.min(room / 3));
    let (before, after) = output.split_at(end.min(output.len()));
    let before = before
        .iter()
        .rev()
        .flat_map(|line| fold(line).into_iter().rev());
    lines.extend(Vec::from_iter(before.take(room)).into_iter().rev());
    lines.extend(after.iter().flat_map(fold).take(room));
    Paragraph::new(lines).block(block).render(area, buffer);
}
