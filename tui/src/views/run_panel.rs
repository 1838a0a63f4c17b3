//! The run on show: where it stands, its main figures, its thresholds and its troubles.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Padding, Paragraph, Widget};
use testrig_protocol::units;
use testrig_protocol::view::{Kind, RunView};

use crate::app::App;
use crate::{theme, widgets};

/// Its borders and padding, across and down.
const FRAME: (u16, u16) = (4, 2);

pub(super) fn draw_none(app: &App, area: Rect, buffer: &mut Buffer) {
    let advice = format!("No run yet. Start one: testrig load URL --hub {}", app.hub);
    widgets::empty(theme::panel("run"), &advice, area, buffer);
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
    let mut block = theme::panel(format!("run {}: {}", run.id, run.name))
        .title(Line::styled(
            format!(" {} ", run.load.request),
            theme::QUIET,
        ))
        .padding(Padding::horizontal(1));
    let others = rig
        .flat_map(|rig| &rig.runs)
        .filter(|other| other.id != run.id)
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

fn lines(run: &RunView, users: u64, width: u16) -> Vec<Line<'static>> {
    let width = usize::from(width.saturating_sub(FRAME.0));
    let (progress, figures, checks) = match run.kind {
        Kind::Load => (
            load_progress(run, width),
            load_figures(run, users),
            thresholds(run),
        ),
    };
    let mut lines = vec![progress];
    lines.extend(flow(figures, 3, width).into_iter().take(1));
    lines.extend(flow(checks, 3, width));
    let reasons = run.reasons.iter().map(|why| (why, theme::of_run(run)));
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

/// Puts as many items on each line as fit, `gap` apart.
fn flow(items: Vec<Line<'static>>, gap: usize, width: usize) -> Vec<Line<'static>> {
    let mut lines: Vec<Line<'static>> = Vec::new();
    for item in items {
        match lines.last_mut() {
            Some(line) if line.width() + gap + item.width() <= width => {
                line.push_span(" ".repeat(gap));
                line.extend(item);
            }
            _ => lines.push(item),
        }
    }
    lines
}

fn load_progress(run: &RunView, width: usize) -> Line<'static> {
    let style = theme::of_run(run);
    let phase = Span::styled(format!("{} ", run.phase()), style.bold());
    let words = format!(" {}", run.load.progress_in_words());
    let room = width.saturating_sub(phase.width() + words.len());
    let [done, to_do] = widgets::bar(run.load.progress(), room, style);
    Line::from_iter([phase, done, to_do, words.into()])
}

fn load_figures(run: &RunView, users: u64) -> Vec<Line<'static>> {
    let load = &run.load;
    let figure = |value: String, style: Style, name: &str| {
        Line::from_iter([
            Span::styled(value, style.bold()),
            Span::styled(format!(" {name}"), theme::QUIET),
        ])
    };
    let plain = |value, name| figure(value, Style::new(), name);
    let asked = u64::from(load.asked.users);
    let users = match run.verdict.is_some() || users == asked {
        true => units::count(asked),
        false => format!("{} of {}", units::count(users), units::count(asked)),
    };
    let alarm = if load.failed > 0 {
        theme::BAD
    } else {
        Style::new()
    };
    vec![
        plain(users, "users"),
        plain(units::count(load.requests), "requests"),
        plain(
            units::rate(run.rate()),
            if run.verdict.is_some() { "mean" } else { "now" },
        ),
        figure(units::count(load.failed), alarm, "failed"),
        plain(units::latency(load.latency_ms.p50), "p50"),
        plain(units::latency(load.latency_ms.p95), "p95"),
        plain(units::latency(load.latency_ms.p99), "p99"),
        plain(units::latency(load.latency_ms.max), "max"),
        plain(units::bytes(load.bytes_received), "received"),
    ]
}

fn thresholds(run: &RunView) -> Vec<Line<'static>> {
    let thresholds = run.load.thresholds.iter().map(|threshold| {
        let (mark, style) = match (threshold.value, run.verdict) {
            (None, verdict) if verdict.is_none() || run.agents.is_empty() => ('·', Style::new()),
            _ if threshold.passed => (threshold.mark(), theme::GOOD),
            _ => (threshold.mark(), theme::BAD),
        };
        Line::from_iter([
            Span::styled(format!("{mark} {}", threshold.expression), style),
            Span::raw(format!(" ({})", threshold.value_in_words())),
        ])
    });
    thresholds.collect()
}
