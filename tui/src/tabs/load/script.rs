//! The checks, the metrics and the console of a load's script.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Padding, Paragraph, Widget};
use testrig_protocol::console::{ConsoleLine, Level};
use testrig_protocol::units;
use testrig_protocol::view::{CheckView, MetricView, ScriptView};

use crate::app::{App, Focus};
use crate::views::pager::{self, Page};
use crate::{Exit, theme, widgets};

/// From these widths on, the checks and then the metrics stand beside the console.
const WITH_CHECKS: u16 = 76;
const WITH_METRICS: u16 = 150;

/// A part of a script's view, which has a panel and a page.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Part {
    Checks,
    Metrics,
    Console,
}

impl Part {
    pub fn name(self) -> &'static str {
        match self {
            Self::Checks => "checks",
            Self::Metrics => "metrics",
            Self::Console => "console",
        }
    }

    /// The part that `o` opens after `open`.
    pub fn after(open: Option<Self>) -> Self {
        match open {
            None | Some(Self::Metrics) => Self::Console,
            Some(Self::Console) => Self::Checks,
            Some(Self::Checks) => Self::Metrics,
        }
    }

    /// Of the console, only the last `most` messages.
    fn lines(self, script: &ScriptView, most: usize) -> Vec<Line<'static>> {
        let printed = &script.console.lines;
        match self {
            Self::Checks => script.checks.iter().map(check).collect(),
            Self::Metrics => {
                // A script's own metrics are the ones that no other panel shows.
                let mut all = Vec::from_iter(&script.metrics);
                let starts = ["http_req", "data_", "iteration", "vus", "checks"];
                all.sort_by_key(|one| starts.iter().any(|start| one.name.starts_with(start)));
                all.into_iter().map(metric).collect()
            }
            Self::Console => printed[printed.len().saturating_sub(most)..]
                .iter()
                .flat_map(message)
                .collect(),
        }
    }

    fn title(self, script: &ScriptView) -> String {
        match script.console.skipped {
            skipped @ 1.. if self == Self::Console => format!(
                "console, less {} that came too quickly",
                units::counted(skipped, "line")
            ),
            _ => self.name().to_owned(),
        }
    }
}

fn check(check: &CheckView) -> Line<'static> {
    let all = check.passes + check.fails;
    let (mark, style) = match check.fails {
        0 => ('✓', theme::GOOD),
        _ => ('✗', theme::BAD),
    };
    Line::from_iter([
        Span::styled(
            format!("{mark} {:>6} ", units::share(check.passes, all)),
            style,
        ),
        Span::raw(units::printable(&check.label())),
        Span::styled(
            format!("  {} of {}", units::count(check.passes), units::count(all)),
            theme::QUIET,
        ),
    ])
}

fn metric(metric: &MetricView) -> Line<'static> {
    let name = Span::styled(units::printable(&metric.name), theme::STRONG);
    Line::from_iter([name, Span::raw(format!("  {}", metric.in_words()))])
}

fn message(line: &ConsoleLine) -> impl Iterator<Item = Line<'static>> + use<> {
    let (start, style) = match line.level {
        Level::Info => (String::new(), Style::new()),
        level @ Level::Debug => (format!("{level}: "), theme::QUIET),
        level @ Level::Warn => (format!("{level}: "), theme::NOTABLE),
        level @ Level::Error => (format!("{level}: "), theme::BAD),
    };
    let text = start + &units::without_colour(&line.text);
    pager::lines(&text, style).map(|(text, style)| Line::styled(text, style))
}

pub(super) fn of(app: &App) -> Option<&ScriptView> {
    app.state.load()?.1.script.as_deref()
}

pub(super) fn open(app: &mut App, part: Part) -> Option<Exit> {
    app.load_tab_mut().open_part = Some(part);
    app.scroll
        .set(if part == Part::Console { usize::MAX } else { 0 });
    app.focus_on(Focus::Output)
}

pub(super) fn draw_page(
    app: &App,
    part: Part,
    script: &ScriptView,
    area: Rect,
    buffer: &mut Buffer,
) {
    let title = part.title(script);
    let page = Page {
        title: &title,
        lines: part.lines(script, usize::MAX),
        follows: part == Part::Console,
        ..Page::default()
    };
    page.draw(app, area, buffer);
}

pub(super) fn draw_panels(app: &App, script: &ScriptView, area: Rect, buffer: &mut Buffer) {
    let from = |least: u16, weight: u16| {
        if area.width >= least {
            Fill(weight)
        } else {
            Length(0)
        }
    };
    let widths = [from(WITH_CHECKS, 2), from(WITH_METRICS, 3), Fill(3)];
    let areas: [Rect; 3] = area.layout(&Layout::horizontal(widths));
    for (part, area) in [Part::Checks, Part::Metrics, Part::Console]
        .into_iter()
        .zip(areas)
    {
        app.panel(area, buffer, |area, buffer| {
            draw_panel(app, part, script, area, buffer)
        });
    }
}

fn draw_panel(app: &App, part: Part, script: &ScriptView, area: Rect, buffer: &mut Buffer) {
    let mut block = theme::panel(part.title(script)).padding(Padding::horizontal(1));
    let room = usize::from(block.inner(area).height);
    let mut lines = part.lines(script, room);
    match part {
        Part::Checks if lines.is_empty() => {
            return widgets::empty(block, "No check() has run.", area, buffer);
        }
        Part::Metrics if lines.is_empty() => {
            return widgets::empty(block, "No metric has a sample.", area, buffer);
        }
        Part::Console if lines.is_empty() => {
            return widgets::empty(block, "console.log() prints here.", area, buffer);
        }
        Part::Console => _ = lines.drain(..lines.len().saturating_sub(room)),
        _ => block = widgets::note_overflow(block, lines.len(), area),
    }
    let shown = lines
        .iter()
        .take(room)
        .map(|line| widgets::shortened(line, pager::width(area)));
    app.on_click(block.inner(area), move |app, _| open(app, part));
    Paragraph::new(Vec::from_iter(shown))
        .block(block)
        .render(area, buffer);
}
