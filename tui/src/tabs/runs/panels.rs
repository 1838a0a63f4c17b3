//! The panels of the Runs tab: what is running, the queue and the history, and who did what.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{HorizontalAlignment, Layout, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Bar, BarChart, Padding, Paragraph, Widget, Wrap};
use testrig_protocol::view::{RunSummary, RunView};
use testrig_protocol::{Time, Verdict, units};

use super::{RunsTab, preview};
use crate::app::App;
use crate::tabs::kind_of;
use crate::views::run_panel::{self, ANY_RUN};
use crate::views::{events, side_by_side};
use crate::widgets::table::{self, Column};
use crate::{theme, widgets};

/// From this width on, the summary has the other panels beside it.
const WIDE: u16 = 140;
const DETAIL_HEIGHT: u16 = 4;
const LEAST_SUMMARY: u16 = 6;
const LEAST_EVENTS: u16 = 7;
const LEAST_CHART: u16 = 9;

#[derive(Default)]
struct Areas {
    list: Rect,
    detail: Rect,
    summary: Rect,
    trend: Rect,
    events: Rect,
    actions: Rect,
    times: Rect,
    /// The room for what Overview would show of the selected run.
    charts: Rect,
}

/// The selected run, if the feed follows it. Then the dashboard has all that its charts need.
fn followed(app: &App) -> Option<&RunView> {
    let id = app.selected_run()?.id;
    app.state
        .runs
        .iter()
        .find(|run| run.id == id && run.started_at.is_some())
}

fn areas(app: &App, area: Rect) -> Areas {
    let listed = app.run_rows().len().clamp(1, 1000) as u16 + table::FRAME_HEIGHT;
    let acted = (app.state.audit_log.len().clamp(1, 6) as u16 + 2).min(area.height / 4);
    let Some(run) = app.selected_run().filter(|_| area.width >= WIDE) else {
        // A list that leaves room gives it to the summary.
        let spare = area.height.saturating_sub(listed + DETAIL_HEIGHT + acted);
        let spare = spare.max(if area.height >= 36 {
            area.height / 3
        } else {
            0
        });
        let spare = app
            .selected_run()
            .and(Some(spare))
            .filter(|&spare| spare >= LEAST_SUMMARY);
        let heights = [
            Fill(1),
            Length(DETAIL_HEIGHT),
            Length(spare.unwrap_or(0)),
            Length(acted),
        ];
        let [list, detail, summary, actions] = area.layout(&Layout::vertical(heights));
        return Areas {
            list,
            detail,
            summary,
            actions,
            ..Areas::default()
        };
    };
    let preview = &app.tab_state::<RunsTab>().preview;
    let [summary, trend] =
        [&preview.summary, &preview.trend].map(|all| all.len().clamp(1, 1000) as u16 + 2);
    // The start of a long summary gives way to the charts.
    let summary = summary.min(area.height / 5 * 3);
    let (listed, beside) = (listed.min(area.height / 2), DETAIL_HEIGHT + trend + acted);
    let spare = area
        .height
        .saturating_sub(listed + summary.max(beside + LEAST_EVENTS));
    let below = Some(spare)
        .filter(|&spare| spare >= LEAST_CHART)
        .unwrap_or(0);
    let heights = [Length(listed), Fill(1), Length(below)];
    let [list, middle, below] = area.layout(&Layout::vertical(heights));
    let [summary, right] = side_by_side(middle);
    // The times go below where the run has no charts, and otherwise beside the summary if there are several.
    let (has_charts, has_others) = (followed(app).is_some(), app.namesakes(run).nth(1).is_some());
    let is_below = !has_charts && !below.is_empty();
    let times = match right.height.saturating_sub(beside) {
        room if is_below || !has_others || room < LEAST_CHART => 0,
        room if room < LEAST_CHART + LEAST_EVENTS => room,
        room => (room / 2).max(LEAST_CHART),
    };
    let heights = [
        Length(DETAIL_HEIGHT),
        Length(trend),
        Length(times),
        Fill(1),
        Length(acted),
    ];
    let [detail, trend, times, events, actions] = right.layout(&Layout::vertical(heights));
    let [times, charts] = if is_below {
        [below, Rect::ZERO]
    } else {
        [times, below]
    };
    Areas {
        list,
        detail,
        summary,
        trend,
        events,
        actions,
        times,
        charts,
    }
}

pub(super) fn draw(app: &App, area: Rect, buffer: &mut Buffer) {
    let now = app
        .state
        .snapshot
        .as_ref()
        .map(|rig| rig.now)
        .unwrap_or_default();
    let areas = areas(app, run_panel::draw_line(app, area, buffer));
    let texts = &app.tab_state::<RunsTab>().preview;
    match app.selected_run() {
        Some(run) => {
            app.panel(areas.list, buffer, |area, buffer| {
                list(app, run, now, area, buffer)
            });
            app.panel(areas.detail, buffer, |area, buffer| {
                detail(run, area, buffer)
            });
            app.panel(areas.summary, buffer, |area, buffer| {
                preview::draw("summary", &texts.summary, "Asking the hub.", area, buffer)
            });
            app.panel(areas.trend, buffer, |area, buffer| {
                let advice = "Fills as runs of this plan finish.";
                preview::draw("trend", &texts.trend, advice, area, buffer)
            });
            app.panel(areas.times, buffer, |area, buffer| {
                times(app, run, area, buffer)
            });
            if let Some((run, kind)) = followed(app).and_then(|run| Some((run, kind_of(run)?))) {
                kind.draw_overview(app, run, areas.charts, buffer);
            }
        }
        None if app.filter.is_empty() => {
            run_panel::draw_none(app, ANY_RUN, areas.list.union(areas.detail), buffer)
        }
        None => widgets::empty(
            theme::panel("runs"),
            &format!("No run matches /{}. Esc clears the filter.", app.filter),
            areas.list.union(areas.detail),
            buffer,
        ),
    }
    app.panel(areas.actions, buffer, |area, buffer| {
        actions(app, now, area, buffer)
    });
    if let Some(rig) = &app.state.snapshot {
        app.panel(areas.events, buffer, |area, buffer| {
            events::list(rig, area, buffer)
        });
    }
}

/// How long each of the latest runs with the selected one's name has taken, the newest at the right.
fn times(app: &App, chosen: &RunSummary, area: Rect, buffer: &mut Buffer) {
    const BAR: u16 = 9;
    let block = theme::panel(format!("times of {}", chosen.name));
    let runs = app.namesakes(chosen);
    let mut runs = Vec::from_iter(runs.take(usize::from(block.inner(area).width / (BAR + 1))));
    runs.reverse();
    let bar = |run: &&RunSummary| {
        let (state, seconds) = (state(run), run.seconds.unwrap_or(0.0));
        let label = format!("{:.1} {}", state.to_string(), run.id);
        let style = if run.id == chosen.id {
            theme::CHOSEN
        } else {
            Style::new()
        };
        Bar::with_label(Line::styled(label, style), (seconds * 1e3) as u64)
            .text_value(units::seconds(seconds))
            .style(state.style)
            .value_style(state.style.reversed())
    };
    let chart = BarChart::new(Vec::from_iter(runs.iter().map(bar)));
    chart.bar_width(BAR).block(block).render(area, buffer);
}

fn ago(now: Time, then: Time) -> String {
    format!("{} ago", units::seconds(now.since(then).as_secs() as f64))
}

fn state(run: &RunSummary) -> Line<'static> {
    let (words, style) = match (run.verdict, run.place) {
        (Some(verdict @ Verdict::Passed), _) => (format!("✓ {verdict}"), theme::GOOD),
        (Some(verdict @ Verdict::Stopped), _) => (format!("■ {verdict}"), theme::NOTABLE),
        (Some(verdict), _) => (format!("✗ {verdict}"), theme::BAD),
        (_, Some(place)) => (format!("○ queued {place}"), theme::NOTABLE),
        _ => (format!("● {}", run.state), theme::ACCENT),
    };
    Line::styled(words, style)
}

fn list(app: &App, chosen: &RunSummary, now: Time, area: Rect, buffer: &mut Buffer) {
    let rows = app.run_rows();
    let selected = rows.iter().position(|run| run.id == chosen.id).unwrap_or(0);
    let window = table::window(rows.len(), selected, area);
    let cells = |cell: &dyn Fn(&RunSummary) -> Line<'static>| {
        Vec::from_iter(rows[window.clone()].iter().map(|run| cell(run))).into_iter()
    };
    let words = |title, spare, cell| Column {
        alignment: HorizontalAlignment::Left,
        ..Column::figures(title, spare, cells(cell))
    };
    let name = |run: &RunSummary| {
        let why = run
            .waiting
            .iter()
            .map(|why| Span::styled(format!(" · {why}"), theme::QUIET));
        Line::from_iter([run.title().into()].into_iter().chain(why))
    };
    let marked = app.tab_state::<RunsTab>().marked;
    let id = |run: &RunSummary| {
        let mark = if marked == Some(run.id) { "◆ " } else { "" };
        format!("{mark}{}", run.id).into()
    };
    let agents = |run: &RunSummary| run.agent_count().to_string().into();
    let time = |run: &RunSummary| {
        run.seconds
            .map_or(units::NONE.into(), |all| units::seconds(all).into())
    };
    let submitted = |run: &RunSummary| ago(now, run.submitted_at).into();
    let columns = vec![
        Column::figures("run", 0, cells(&id)),
        words("state", 0, &state),
        words("owner", 1, &|run| run.owner.clone().into()),
        words("kind", 4, &|run| run.kind.to_string().into()),
        Column::figures("agents", 2, cells(&agents)),
        Column::figures("time", 2, cells(&time)),
        Column::figures("submitted", 5, cells(&submitted)),
        Column {
            least_width: 22,
            ..Column::wide("name", cells(&name))
        },
    ];
    let filter = if app.filter.is_empty() {
        String::new()
    } else {
        format!(" /{} ·", app.filter)
    };
    let block = theme::panel("runs")
        .title(Line::raw(format!("{filter} {} of {} ", selected + 1, rows.len())).right_aligned());
    app.on_rows(area, window.clone(), selected);
    let selected = Some(selected.saturating_sub(window.start));
    table::draw(block, columns, selected, area, buffer);
}

fn detail(run: &RunSummary, area: Rect, buffer: &mut Buffer) {
    let submitted = format!(
        "submitted by {} at {} · {}",
        run.owner,
        run.submitted_at.to_the_second(),
        run.origin.in_brief()
    )
    .trim_end_matches(" · ")
    .to_owned();
    let names = run.agents.iter().map(ToString::to_string);
    let names = names.chain(std::iter::repeat(String::new()));
    let (text, style) = match &run.waiting {
        Some(why) => (format!("waiting: {why}"), theme::NOTABLE),
        None if run.agents.is_empty() => (submitted, Style::new()),
        None => (
            format!(
                "{submitted}\non {}",
                units::list(names.take(run.agent_count()), RunSummary::FIRST_AGENTS)
            ),
            Style::new(),
        ),
    };
    let block =
        theme::panel(format!("run {}: {}", run.id, run.name)).padding(Padding::horizontal(1));
    Paragraph::new(ratatui::text::Text::styled(text, style))
        .wrap(Wrap { trim: true })
        .block(block)
        .render(area, buffer);
}

fn actions(app: &App, now: Time, area: Rect, buffer: &mut Buffer) {
    let (audit_log, block) = (&app.state.audit_log, theme::panel("actions"));
    if audit_log.is_empty() {
        return widgets::empty(
            block,
            "Who stops a run or changes an agent shows here.",
            area,
            buffer,
        );
    }
    let lines = audit_log.iter().take(area.height.into()).map(|entry| {
        let when = Span::styled(format!("{:>12}  ", ago(now, entry.at)), theme::QUIET);
        Line::from_iter([
            when,
            Span::styled(format!("{} ", entry.who), theme::STRONG),
            entry.what.as_str().into(),
        ])
    });
    Paragraph::new(Vec::from_iter(lines))
        .block(widgets::note_overflow(block, audit_log.len(), area))
        .render(area, buffer);
}
