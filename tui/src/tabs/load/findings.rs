//! What the chosen seconds or the baseline show, in a few lines of words.

use std::ops::Range;

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use testrig_protocol::units;
use testrig_protocol::view::{LoadView, RunView};

use super::axis::moments;
use super::baseline::age;
use super::cursor::clock;
use super::state::LoadTab;
use super::subject::Subject;
use crate::app::App;
use crate::fleet::BUSY_PERCENT;
use crate::views::run_panel::figure;
use crate::{theme, widgets};

/// A p95 is named as slower from these factors on. One second varies more than a whole run does.
const SLOWER_THAN_USUAL: f64 = 1.5;
const SLOWER_THAN_BASELINE: f64 = 1.1;
/// A subject is not named beside one that has grown this many times as much.
const DWARFED: f64 = 10.0;
/// A smaller change of a p95 is never named.
const LEAST_MS: f64 = 1.0;
/// An event this long before the chosen seconds is named with them.
const NEAR_SECONDS: f64 = 3.0;

/// A subject's p95 and the one that it is held against.
fn pair(tab: &LoadTab, subject: &Subject) -> Option<(f64, f64)> {
    Some((
        tab.figures(subject)?.latency.p95?,
        tab.reference(subject)?.max(1e-3),
    ))
}

fn is_apart(tab: &LoadTab, high: f64, low: f64) -> bool {
    let factor = if tab.baseline.is_some() {
        SLOWER_THAN_BASELINE
    } else {
        SLOWER_THAN_USUAL
    };
    high >= (low * factor).max(low + LEAST_MS)
}

/// How many times slower a subject is, if that is enough to name.
pub(super) fn growth(tab: &LoadTab, subject: &Subject) -> Option<f64> {
    let (now, before) = pair(tab, subject)?;
    is_apart(tab, now, before).then_some(now / before)
}

/// The change of a subject's p95, such as `+35%` or `12×`.
pub(super) fn change(tab: &LoadTab, subject: &Subject) -> Span<'static> {
    let Some((now, before)) = pair(tab, subject) else {
        return units::NONE.into();
    };
    let words = match now / before {
        factor @ 10.0.. => format!("{factor:.0}×"),
        factor @ 2.0.. => format!("{factor:.1}×"),
        factor => format!("{:+}%", (100.0 * (factor - 1.0)).round() as i32),
    };
    match (is_apart(tab, now, before), is_apart(tab, before, now)) {
        (true, _) => Span::styled(format!("▲ {words}"), theme::BAD),
        (_, true) => Span::styled(format!("▼ {words}"), theme::GOOD),
        _ => Span::raw(words),
    }
}

/// The chosen seconds, and the figures of the whole load in them.
pub(super) fn chosen(app: &App, run: &RunView, asked: &Range<u32>, width: usize) -> Line<'static> {
    let tab = app.load_tab();
    let seconds = tab.window().map_or(asked, |window| &window.seconds);
    let when = match seconds.len() {
        1 => format!(" at {} ", clock(seconds.start)),
        _ => format!(" {} to {} ", clock(seconds.start), clock(seconds.end)),
    };
    let totals = tab.timeline.points.totals(seconds.clone());
    let (requests, failed) = (totals.requests, totals.failed);
    // Without series, only the percentiles of single seconds are known.
    let latency = match tab.window().and(tab.figures(&Subject::All)) {
        Some(all) => [all.latency.p50, all.latency.p95, all.latency.p99],
        None if seconds.len() == 1 => totals.latency,
        None => [None; 3],
    };
    let alarm = if failed > 0 { theme::BAD } else { Style::new() };
    let mut items = vec![
        Span::styled(when, theme::CHOSEN).into(),
        figure(
            units::rate(requests as f64 / seconds.len().max(1) as f64),
            Style::new(),
            "",
        ),
        figure(units::count(failed), alarm, "failed"),
    ];
    items.extend(
        (latency.into_iter().zip(["p50", "p95", "p99"]))
            .map(|(ms, name)| figure(units::latency(ms), Style::new(), name)),
    );
    if let Some(start) = run.started_at {
        let then = start + std::time::Duration::from_secs(seconds.start.into());
        let now = app.state.snapshot.as_ref().map_or(then, |rig| rig.now);
        let ago = format!("{} ago", units::seconds(now.since(then).as_secs() as f64));
        items.extend(
            [ago, then.to_the_second()].map(|words| Span::styled(words, theme::QUIET).into()),
        );
    }
    widgets::flow(items, 2, width).swap_remove(0)
}

/// Names the steps and the agents that are slower than in the baseline, or than they usually are.
pub(super) fn slower(app: &App, load: &LoadView) -> Line<'static> {
    let tab = app.load_tab();
    let named = |subjects: Vec<Subject>| {
        let mut slower = Vec::from_iter(
            subjects
                .iter()
                .filter_map(|one| Some((growth(tab, one)?, one))),
        );
        slower.sort_by(|a, b| b.0.total_cmp(&a.0));
        let worst = slower.first().map_or(1.0, |one| one.0);
        slower.retain(|one| (one.0 - 1.0) * DWARFED >= worst - 1.0);
        let words = |(_, one): &(f64, &Subject)| {
            format!(
                "{} {}",
                one.label(load),
                change(tab, one).content.trim_start_matches("▲ ")
            )
        };
        (
            slower.len(),
            subjects.iter().filter_map(|one| pair(tab, one)).count(),
            units::list(slower.iter().map(words), 3),
        )
    };
    let agents = tab
        .whole
        .keys()
        .filter(|one| matches!(one, Subject::Agent(_)));
    let (steps, agents) = (
        named(Subject::steps(load).collect()),
        named(agents.cloned().collect()),
    );
    let mut line = Line::default();
    let (slower, same) = match &tab.baseline {
        Some(baseline) if steps.1 == 0 => {
            let words = format!(
                "run {} has no times of these steps to compare with",
                baseline.id
            );
            return Line::styled(words, theme::NOTABLE);
        }
        Some(baseline) => {
            let against = format!(
                "against run {} of {}: p95 ",
                baseline.id,
                age(app, baseline.submitted_at)
            );
            line.extend([against.into(), change(tab, &Subject::All), " · ".into()]);
            ("slower", "no step is slower")
        }
        None if tab.window().is_none() => {
            return Line::styled("No series of these seconds have come.", theme::QUIET);
        }
        None if tab.figures(&Subject::All).is_none_or(|all| all.count == 0) => {
            return Line::styled("no request ended then", theme::BAD);
        }
        None if steps.1 == 0 => {
            return Line::styled(
                "no other seconds have these steps to compare with",
                theme::QUIET,
            );
        }
        None => ("slower than usual", "no step is slower than usual"),
    };
    line.push_span(match steps {
        (0, ..) => Span::raw(same),
        (.., names) => Span::styled(format!("{slower}: {names}"), theme::BAD),
    });
    line.extend(match agents {
        (0, ..) | (_, 1, _) => None,
        (some, all, _) if some == all && all > 3 => {
            Some(Span::styled(format!(" · on all {all} agents"), theme::BAD))
        }
        (.., names) => Some(Span::styled(format!(" · on {names}"), theme::BAD)),
    });
    line
}

/// The events in and around these seconds, and the machines that were busy in them.
pub(super) fn meanwhile(
    app: &App,
    run: &RunView,
    load: &LoadView,
    seconds: &Range<u32>,
) -> Line<'static> {
    // A request counts in the second in which it ends, so what made it slow may have come before.
    let slowest = app
        .load_tab()
        .figures(&Subject::All)
        .and_then(|all| all.latency.p99);
    let lead = NEAR_SECONDS + slowest.unwrap_or(0.0) / 1e3;
    let near = f64::from(seconds.start) - lead..f64::from(seconds.end) + 1.0;
    let events = moments(app, run, load)
        .into_iter()
        .filter(|one| near.contains(&one.second));
    let mut items = Vec::from_iter(events.map(|one| {
        let style = if one.is_warning {
            theme::BAD
        } else {
            Style::new()
        };
        Span::styled(format!("{} {}", clock(one.second as u32), one.text), style)
    }));
    let blocks = app.load_tab().timeline.points.blocks(seconds.clone());
    let busy = std::collections::BTreeSet::from_iter(blocks.iter().flat_map(|one| &one.busy));
    if !busy.is_empty() {
        let names = units::list(busy.iter().map(ToString::to_string), 3);
        items.push(Span::styled(
            format!("CPU over {BUSY_PERCENT}% on {names}"),
            theme::NOTABLE,
        ));
    }
    let mut line = Line::from(Span::styled("meanwhile: ", theme::QUIET));
    line.extend(
        items
            .is_empty()
            .then(|| Span::styled("no event", theme::QUIET)),
    );
    line.extend(
        items
            .into_iter()
            .flat_map(|item| [" · ".into(), item])
            .skip(1),
    );
    line
}
