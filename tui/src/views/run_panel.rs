//! The run on show: where it stands, its main figures, its thresholds and its troubles.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Padding, Paragraph, Widget};
use testrig_protocol::units;
use testrig_protocol::view::{Kind, RunView, WorkView};

use super::figures::{
    load_figures, model_figures, replay_counts, replay_figures, suite_figures, thresholds,
};
use crate::app::{App, Tab};
use crate::widgets::flow;
use crate::{Tie, theme, widgets};

/// Its borders and padding, across and down.
const FRAME: (u16, u16) = (4, 2);

/// For want of a run of that kind, or of any.
pub(super) fn draw_none(app: &App, kind: Option<Kind>, area: Rect, buffer: &mut Buffer) {
    let (kind, command, rest) = match kind {
        None => ("run", "load URL", ""),
        Some(Kind::Load) => ("load", "load URL", ""),
        Some(Kind::Tests) => ("suite", "test", " -- pytest"),
        Some(Kind::Replay) => ("replay", "replay SCRIPT --target URL", ""),
        Some(Kind::Model) => ("model", "model drive FILE", " -- COMMAND"),
    };
    let command = format!("testrig {command} --hub {}{rest}", app.hub);
    let advice = match app.tie {
        Tie::None => format!("No {kind} yet. Start one: {command}"),
        _ => format!("This run is not a {kind}. `testrig tui` shows all of a hub's runs."),
    };
    widgets::empty(theme::panel(kind), &advice, area, buffer);
}

pub(super) fn height(run: &RunView, screen: Rect) -> u16 {
    let lines = lines(run, 0, screen.width).len() as u16;
    (lines + FRAME.1).min(screen.height / 3 + 1)
}

pub(super) fn draw(app: &App, run: &RunView, area: Rect, buffer: &mut Buffer) {
    let rig = app.state.snapshot.iter();
    let working = rig
        .clone()
        .flat_map(|rig| &rig.agents)
        .filter(|agent| agent.run == Some(run.id));
    let users = working.map(|agent| u64::from(agent.users)).sum();
    let mut block =
        theme::panel(format!("run {}: {}", run.id, run.name)).padding(Padding::horizontal(1));
    let subject = expected(app, run).map(str::to_owned).or_else(|| {
        let unless_named = |text: &String| (!run.name.ends_with(text)).then(|| text.clone());
        match run.work()? {
            WorkView::Load(load) => unless_named(&load.request),
            WorkView::Tests(suite) => unless_named(&suite.command),
            WorkView::Replay(replay) => Some(replay.subject()),
            WorkView::Model(model) => Some(format!("{:.60}", model.subject())),
        }
    });
    if let Some(subject) = subject {
        block = block.title(Line::styled(format!(" {subject} "), theme::QUIET));
    }
    let beside = |id| {
        app.tab == Tab::Overview
            && super::beside::shown(app, area)
                .iter()
                .any(|one| one.id == id)
    };
    let others = rig
        .flat_map(|rig| &rig.runs)
        .filter(|other| other.id != run.id && !beside(other.id))
        .count();
    if others > 0 {
        let others = units::counted(others as u64, "other run");
        block =
            block.title_bottom(Line::raw(format!(" {others} queued or running ")).right_aligned());
    }
    Paragraph::new(lines(run, users, area.width))
        .block(block)
        .render(area, buffer);
}

/// The demo says which of its failures are meant.
pub(super) fn expected(app: &App, run: &RunView) -> Option<&'static str> {
    match run.work().filter(|_| app.tie == Tie::Demo)? {
        WorkView::Load(_) | WorkView::Tests(_) => None,
        WorkView::Replay(_) => Some("these mismatches are expected"),
        WorkView::Model(_) => Some("its failure is expected"),
    }
}

fn lines(run: &RunView, users: u64, width: u16) -> Vec<Line<'static>> {
    let width = usize::from(width.saturating_sub(FRAME.0));
    let mut lines = Vec::new();
    if let Some(work) = run.work() {
        let (part, words) = work.progress();
        lines.push(progress(run, part, words, width));
        lines.extend(match work {
            WorkView::Load(load) => {
                let first = flow(load_figures(run, load, users), 3, width)
                    .into_iter()
                    .take(1);
                first.chain(flow(thresholds(run, load), 3, width)).collect()
            }
            WorkView::Tests(suite) => flow(suite_figures(suite), 3, width),
            WorkView::Replay(replay) => {
                let groups = [replay_counts(replay), replay_figures(replay).into()]
                    .map(|group| flow(group, 3, width));
                flow(groups.concat(), 6, width)
            }
            WorkView::Model(model) => flow(model_figures(model), 3, width),
        });
    }
    // The figures and the causes of a replay say all that its failure does.
    let reasons = run
        .reasons
        .iter()
        .filter(|_| run.replay.is_none() || run.verdict != Some(testrig_protocol::Verdict::Failed));
    let reasons = reasons.map(|why| (why, theme::of_run(run)));
    let troubles = run
        .waiting
        .iter()
        .chain(&run.warnings)
        .map(|why| (why, theme::NOTABLE));
    for (text, style) in reasons.chain(troubles) {
        let words = ["!"].into_iter().chain(text.split(' '));
        let words = words.map(|word| Span::styled(word.to_owned(), style).into());
        lines.extend(flow(words.collect(), 1, width));
    }
    lines
}

pub(super) fn progress(run: &RunView, part: f64, words: String, width: usize) -> Line<'static> {
    let style = theme::of_run(run);
    let phase = Span::styled(format!("{} ", run.phase()), style.bold());
    let words = format!(" {words}");
    let room = width.saturating_sub(phase.width() + words.len());
    let [done, to_do] = widgets::bar(part, room, style);
    Line::from_iter([phase, done, to_do, words.into()])
}
