//! The run on show: where it stands, its main figures, its thresholds and its troubles.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Padding, Paragraph, Widget};
use testrig_protocol::view::RunView;
use testrig_protocol::{Verdict, units};

use crate::app::App;
use crate::tab::ShownRun;
use crate::tabs::kind_of;
use crate::{WatchMode, theme, widgets};

/// The panel's borders and padding, across and down.
const FRAME: (u16, u16) = (4, 2);
const LEAST_WIDTH_BESIDE: u16 = 38;

/// What a run is called, and the words before and after `--hub` in a command that starts one.
pub(crate) type StartHint = [&'static str; 3];
pub(crate) const ANY_RUN: StartHint = ["run", "load URL", ""];

/// Says that there is no such run, and how to start one.
pub(crate) fn draw_none(
    app: &App,
    [kind, command, rest]: StartHint,
    area: Rect,
    buffer: &mut Buffer,
) {
    let command = format!("testrig {command} --hub {}{rest}", app.hub);
    let advice = match app.mode {
        WatchMode::Rig => format!("No {kind} yet. Start one: {command}"),
        _ => format!("This run is not a {kind}. `testrig tui` shows all of a hub's runs."),
    };
    widgets::empty(theme::panel(kind), &advice, area, buffer);
}

pub(crate) fn height(run: &RunView, screen: Rect) -> u16 {
    height_of(&lines_with(run, 0, screen), screen)
}

pub(crate) fn height_of(lines: &[Line<'_>], screen: Rect) -> u16 {
    (lines.len().min(screen.height.into()) as u16 + FRAME.1).min(screen.height / 3 + 1)
}

pub(crate) fn draw(app: &App, run: &RunView, area: Rect, buffer: &mut Buffer) {
    draw_lines(app, run, lines(app, run, area), area, buffer);
}

/// Draws a run's panel with [`lines`] that a tab has changed.
pub(crate) fn draw_lines(
    app: &App,
    run: &RunView,
    lines: Vec<Line<'_>>,
    area: Rect,
    buffer: &mut Buffer,
) {
    let rig = app.state.snapshot.iter();
    let mut block =
        theme::panel(format!("run {}: {}", run.id, run.name)).padding(Padding::horizontal(1));
    let subject = demo_note(app, run)
        .map(str::to_owned)
        .or_else(|| kind_of(run)?.subject_line(run));
    if let Some(subject) = subject {
        block = block.title(Line::styled(format!(" {subject} "), theme::QUIET));
    }
    let beside =
        |id| app.tab.run == ShownRun::Main && runs_beside(app, area).iter().any(|one| one.id == id);
    let others = rig
        .flat_map(|rig| &rig.runs)
        .filter(|other| other.id != run.id && !beside(other.id))
        .count();
    if others > 0 {
        let others = units::counted(others as u64, "other run");
        block =
            block.title_bottom(Line::raw(format!(" {others} queued or running ")).right_aligned());
    }
    Paragraph::new(lines).block(block).render(area, buffer);
}

/// Takes the first line of a tab that has no panel for a run, if one is going. Returns the rest.
pub(crate) fn draw_line(app: &App, area: Rect, buffer: &mut Buffer) -> Rect {
    let run = app.state.runs.first().filter(|run| run.verdict.is_none());
    let Some((run, (work, kind))) = run.and_then(|run| Some((run, run.work().zip(kind_of(run))?)))
    else {
        return area;
    };
    let [top, rest] = area.layout(&Layout::vertical([Length(1), Fill(1)]));
    if !app.panels.is_enlarged {
        let name = Span::styled(format!(" run {}: {:.20} ", run.id, run.name), theme::STRONG);
        let failing = kind.failing().map(|what| format!("  ✗ {what:.24}"));
        let failing = Span::styled(failing.unwrap_or_default(), theme::BAD);
        let room = usize::from(top.width).saturating_sub(name.width() + failing.width() + 1);
        let bar = progress(run, work.progress().0, kind.summary(run, room).0, room);
        Line::from_iter([name].into_iter().chain(bar).chain([failing])).render(top, buffer);
        let (id, kind) = (run.id, run.kind);
        app.on_click(top, move |app, _| app.open_run(id, kind));
    }
    rest
}

/// The other runs that get a small panel beside the main one, as far as there is room.
pub(crate) fn runs_beside(app: &App, area: Rect) -> Vec<&RunView> {
    let is_shown = |run: &&RunView| run.verdict.is_none() || app.mode == WatchMode::Demo;
    app.state
        .runs
        .iter()
        .skip(1)
        .filter(is_shown)
        .take((area.width / LEAST_WIDTH_BESIDE).max(1).into())
        .collect()
}

pub(crate) fn demo_note(app: &App, run: &RunView) -> Option<&'static str> {
    kind_of(run)
        .filter(|_| app.mode == WatchMode::Demo)?
        .demo_note()
}

/// The run's progress, then its figures, and then its troubles.
pub(crate) fn lines(app: &App, run: &RunView, area: Rect) -> Vec<Line<'static>> {
    let agents = app.state.snapshot.iter().flat_map(|rig| &rig.agents);
    let working = agents.filter(|agent| agent.run == Some(run.id));
    lines_with(run, working.map(|agent| u64::from(agent.users)).sum(), area)
}

fn lines_with(run: &RunView, users: u64, area: Rect) -> Vec<Line<'static>> {
    let width = usize::from(area.width.saturating_sub(FRAME.0));
    let mut lines = Vec::new();
    let mut is_explained = false;
    if let Some((work, kind)) = run.work().zip(kind_of(run)) {
        let (part, words) = work.progress();
        lines.push(progress(run, part, words, width));
        lines.extend(kind.figures(run, users, width));
        is_explained = kind.explains_failure() && run.verdict == Some(Verdict::Failed);
    }
    let reasons = run.reasons.iter().filter(|_| !is_explained);
    let reasons = reasons.map(|why| (why, theme::of_run(run)));
    let troubles = run
        .waiting
        .iter()
        .chain(&run.warnings)
        .map(|why| (why, theme::NOTABLE));
    for (text, style) in reasons.chain(troubles) {
        lines.extend(widgets::wrapped(&format!("! {text}"), style, width));
    }
    lines
}

pub(crate) fn progress(run: &RunView, part: f64, words: String, width: usize) -> Line<'static> {
    let style = theme::of_run(run);
    let phase = Span::styled(format!("{} ", run.phase()), style.bold());
    let words = format!(" {words}");
    let room = width.saturating_sub(phase.width() + words.len());
    let [done, to_do] = widgets::bar(part, room, style);
    Line::from_iter([phase, done, to_do, words.into()])
}

pub(crate) fn figure(value: String, style: Style, name: &str) -> Line<'static> {
    Line::from_iter([
        Span::styled(value, style.bold()),
        Span::styled(format!(" {name}").trim_end().to_owned(), theme::QUIET),
    ])
}
