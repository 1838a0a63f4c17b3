//! The run on show: where it stands, its main figures, its thresholds and its troubles.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Padding, Paragraph, Widget};
use testrig_protocol::model::ModelView;
use testrig_protocol::replay::ReplayView;
use testrig_protocol::suite::SuiteView;
use testrig_protocol::units;
use testrig_protocol::view::{LoadView, RunView};

use crate::app::{App, Tab};
use crate::{Tie, theme, widgets};

/// Its borders and padding, across and down.
const FRAME: (u16, u16) = (4, 2);

/// For want of a `kind` of run.
pub(super) fn draw_none(app: &App, kind: &str, area: Rect, buffer: &mut Buffer) {
    let command = match kind {
        "suite" => format!("testrig test --hub {} -- pytest", app.hub),
        "replay" => format!("testrig replay SCRIPT --target URL --hub {}", app.hub),
        "model" => format!("testrig model drive FILE --hub {} -- COMMAND", app.hub),
        _ => format!("testrig load URL --hub {}", app.hub),
    };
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
    let subjects = run
        .load
        .iter()
        .map(|load| &load.request)
        .chain(run.suite.iter().map(|suite| &suite.command));
    for subject in subjects.filter(|&subject| !run.name.ends_with(subject)) {
        block = block.title(Line::styled(format!(" {subject} "), theme::QUIET));
    }
    if let Some(replay) = &run.replay {
        let subject = if app.tie == Tie::Demo {
            "these mismatches are expected".to_owned()
        } else {
            replay.subject()
        };
        block = block.title(Line::styled(format!(" {subject} "), theme::QUIET));
    }
    if let Some(model) = &run.model {
        let subject = if app.tie == Tie::Demo {
            "its failure is expected".to_owned()
        } else {
            format!("{:.60}", model.subject())
        };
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

fn lines(run: &RunView, users: u64, width: u16) -> Vec<Line<'static>> {
    let width = usize::from(width.saturating_sub(FRAME.0));
    let mut lines = Vec::new();
    if let Some(load) = &run.load {
        lines.push(progress(
            run,
            load.progress(),
            load.progress_in_words(),
            width,
        ));
        lines.extend(
            flow(load_figures(run, load, users), 3, width)
                .into_iter()
                .take(1),
        );
        lines.extend(flow(thresholds(run, load), 3, width));
    }
    if let Some(suite) = &run.suite {
        lines.push(progress(
            run,
            suite.progress(),
            suite.progress_in_words(),
            width,
        ));
        lines.extend(flow(suite_figures(suite), 3, width));
    }
    if let Some(replay) = &run.replay {
        lines.push(progress(
            run,
            replay.progress(),
            replay.progress_in_words(),
            width,
        ));
        let groups = [replay_counts(replay), replay_figures(replay).into()]
            .map(|group| flow(group, 3, width));
        lines.extend(flow(groups.concat(), 6, width));
    }
    if let Some(model) = &run.model {
        lines.push(progress(
            run,
            model.progress,
            model.progress_in_words(),
            width,
        ));
        lines.extend(flow(model_figures(model), 3, width));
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

/// Puts as many items on each line as fit, `gap` apart.
pub(super) fn flow(items: Vec<Line<'static>>, gap: usize, width: usize) -> Vec<Line<'static>> {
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

pub(super) fn progress(run: &RunView, part: f64, words: String, width: usize) -> Line<'static> {
    let style = theme::of_run(run);
    let phase = Span::styled(format!("{} ", run.phase()), style.bold());
    let words = format!(" {words}");
    let room = width.saturating_sub(phase.width() + words.len());
    let [done, to_do] = widgets::bar(part, room, style);
    Line::from_iter([phase, done, to_do, words.into()])
}

fn figure(value: String, style: Style, name: &str) -> Line<'static> {
    Line::from_iter([
        Span::styled(value, style.bold()),
        Span::styled(format!(" {name}"), theme::QUIET),
    ])
}

pub(super) fn replay_counts(replay: &ReplayView) -> Vec<Line<'static>> {
    let counts = replay.counts;
    let all = [
        (counts.matched, theme::GOOD, "matched"),
        (counts.mismatched, theme::BAD, "mismatched"),
        (counts.errors, theme::BAD, "errors"),
        (counts.blocked, theme::NOTABLE, "blocked"),
    ];
    all.map(|(count, style, name)| {
        figure(
            units::count(count),
            if count > 0 { style } else { Style::new() },
            name,
        )
    })
    .into()
}

fn replay_figures(replay: &ReplayView) -> [Line<'static>; 4] {
    let reasons = replay.counts.by_reason;
    [
        (units::count(reasons.result), "by result"),
        (units::count(reasons.content), "by content"),
        (units::latency(replay.old_ms), "old mean"),
        (units::latency(replay.new_ms), "new mean"),
    ]
    .map(|(value, name)| figure(value, Style::new(), name))
}

pub(super) fn model_figures(model: &ModelView) -> Vec<Line<'static>> {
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

pub(super) fn suite_figures(suite: &SuiteView) -> Vec<Line<'static>> {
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

fn load_figures(run: &RunView, load: &LoadView, users: u64) -> Vec<Line<'static>> {
    let plain = |value, name| figure(value, Style::new(), name);
    let asked = if run.verdict.is_some() {
        load.asked.users.into()
    } else {
        load.asked.now as u64
    };
    let level = match load.asked.rate {
        Some(peak) => plain(
            units::exact_rate(if run.verdict.is_some() {
                peak
            } else {
                load.asked.now
            }),
            "asked",
        ),
        None if run.verdict.is_some() || users == asked => plain(units::count(asked), "users"),
        None => plain(
            format!("{} of {}", units::count(users), units::count(asked)),
            "users",
        ),
    };
    let alarm = if load.failed > 0 {
        theme::BAD
    } else {
        Style::new()
    };
    vec![
        level,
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

fn thresholds(run: &RunView, load: &LoadView) -> Vec<Line<'static>> {
    let thresholds = load.thresholds.iter().map(|threshold| {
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
