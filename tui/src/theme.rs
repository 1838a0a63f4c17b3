//! Colours and marks. The colours are middle tones, which read on light and dark themes alike; a
//! palette's own often do not. A colour never stands alone: there is a word or a mark too.

use ratatui::style::{Color, Style};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType};
use testrig_protocol::Verdict;
use testrig_protocol::replay::Reason;
use testrig_protocol::suite::Outcome;
use testrig_protocol::view::{AgentState, AgentView, RunView};

pub(crate) const ACCENT: Style = Style::new().fg(Color::Indexed(37));
pub(crate) const SECOND: Style = Style::new().fg(Color::Indexed(33));
pub(crate) const GOOD: Style = Style::new().fg(Color::Indexed(34));
pub(crate) const NOTABLE: Style = Style::new().fg(Color::Indexed(170));
pub(crate) const BAD: Style = Style::new().fg(Color::LightRed);
/// The style of frames and axes. Some palettes make it very faint, so it is for nothing that must be read.
pub(crate) const FAINT: Style = Style::new().fg(Color::DarkGray);
pub(crate) const QUIET: Style = Style::new().dim();
pub(crate) const STRONG: Style = Style::new().bold();
pub(crate) const CHOSEN: Style = ACCENT.bold().reversed();
/// The style of a baseline's curve.
pub(crate) const BEHIND: Style = Style::new().fg(Color::Indexed(244));
/// The style of what a search has found.
pub(crate) const FOUND: Style = NOTABLE.bold().reversed();

/// The colour of a share from 0 to 1, from cold to hot.
pub(crate) fn heat(share: f64) -> Style {
    Style::new().fg(Color::Indexed(pick(
        &[67, 37, 34, 142, 172, 202, 196],
        share,
    )))
}

/// A cell that is shaded by a share from 0 to 1, in its density as well as its colour.
pub(crate) fn shade(share: f64) -> (char, Style) {
    let (mark, colour) = pick(&[('░', 61), ('▒', 32), ('▓', 37), ('█', 178)], share);
    (mark, Style::new().fg(Color::Indexed(colour)))
}

/// A bar of one cell, whose height is a share from 0 to 1.
pub(crate) fn level(share: f64) -> char {
    pick(&['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'], share)
}

fn pick<T: Copy>(steps: &[T], share: f64) -> T {
    steps[((share * steps.len() as f64) as usize).min(steps.len() - 1)]
}

pub(crate) fn panel<'a>(title: impl std::fmt::Display) -> Block<'a> {
    frame().title(Line::styled(format!(" {title} "), STRONG))
}

/// A panel without a title.
pub(crate) fn frame<'a>() -> Block<'a> {
    Block::bordered()
        .border_type(BorderType::Rounded)
        .border_style(FAINT)
        .title_style(Style::new().fg(Color::Reset))
}

pub(crate) fn agent_state(agent: &AgentView) -> Span<'static> {
    let (mark, style) = match agent.state {
        _ if agent.draining => ('◐', NOTABLE),
        AgentState::Running => ('●', GOOD),
        AgentState::Ready if agent.is_nearly_full() => ('▲', NOTABLE),
        AgentState::Ready => ('○', ACCENT),
        AgentState::Waiting => ('▲', NOTABLE),
        AgentState::Disconnected => ('✗', BAD),
        AgentState::Offline => ('■', NOTABLE),
    };
    Span::styled(format!("{mark} {}", agent.label()), style)
}

pub(crate) fn of_run(run: &RunView) -> Style {
    match run.verdict {
        Some(Verdict::Passed) => GOOD,
        Some(Verdict::Stopped) => NOTABLE,
        Some(_) => BAD,
        None if run.waiting.is_some() => NOTABLE,
        None => ACCENT,
    }
}

pub(crate) fn of_outcome(outcome: Outcome) -> (char, Style) {
    match outcome {
        Outcome::Passed => ('✓', GOOD),
        Outcome::Skipped => ('·', Style::new()),
        Outcome::Flaky => ('~', NOTABLE),
        Outcome::Quarantined => ('q', NOTABLE),
        Outcome::NotExecuted => ('?', NOTABLE),
        Outcome::Failed | Outcome::TimedOut | Outcome::Crashed => ('✗', BAD),
    }
}

pub(crate) fn outcome(outcome: Outcome) -> Span<'static> {
    let (mark, style) = of_outcome(outcome);
    Span::styled(format!("{mark} {outcome}"), style)
}

pub(crate) fn of_reason(reason: Option<Reason>) -> (char, Style) {
    match reason {
        None => ('✓', GOOD),
        Some(Reason::Blocked) => ('?', NOTABLE),
        Some(_) => ('✗', BAD),
    }
}
