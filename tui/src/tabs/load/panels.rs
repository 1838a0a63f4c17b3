//! The small panels of the Load tab, and the sample of a failure.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{
    HighlightSpacing, Padding, Paragraph, Row, StatefulWidget, Table, TableState, Widget,
};
use testrig_protocol::measures::Sample;
use testrig_protocol::units;
use testrig_protocol::view::{LoadView, RunView};

use super::axis::moments;
use super::cursor::clock;
use super::script;
use super::state::Selected;
use super::subject::{Figures, Subject};
use crate::app::{App, Focus};
use crate::views::pager;
use crate::widgets::table;
use crate::{theme, widgets};

/// The figures of the subject on show if it is made of steps, and otherwise those of the whole load, with a title.
fn of_steps<'a>(app: &'a App, load: &LoadView, title: &str) -> (String, Option<&'a Figures>) {
    let tab = app.load_tab();
    match tab.subject() {
        subject @ (Subject::Step(..) | Subject::Scenario(_)) => (
            format!("{title}: {}", subject.label(load)),
            tab.figures(subject),
        ),
        _ => (title.to_owned(), tab.figures(&Subject::All)),
    }
}

pub(super) fn time(app: &App, load: &LoadView, area: Rect, buffer: &mut Buffer) {
    let (title, figures) = of_steps(app, load, "mean time");
    let block = theme::panel(title).padding(Padding::horizontal(1));
    let Some(figures) = figures.filter(|one| one.count > 0) else {
        return widgets::empty(block, "No request has ended.", area, buffer);
    };
    let phases = figures.time.named();
    let all: f64 = phases.iter().map(|phase| phase.1).sum();
    let room = block.inner(area).width.saturating_sub(18);
    let shown = if load.asked.rate.is_some() { 5 } else { 4 };
    let rows = phases.into_iter().take(shown).map(|(name, ms)| {
        let bar = widgets::bar(ms / all.max(1e-9), room.into(), theme::ACCENT);
        Row::new([
            Line::raw(name),
            Line::raw(units::latency(Some(ms))).right_aligned(),
            Line::from_iter(bar),
        ])
    });
    let table = Table::new(rows, [Length(10), Length(6), Fill(1)]);
    Widget::render(table.block(block), area, buffer);
}

/// The totals of a load's streams and sockets.
pub(super) fn streams(load: &LoadView, area: Rect, buffer: &mut Buffer) {
    let row = |cells: [String; 7]| {
        let mut cells = cells.map(Line::raw).into_iter();
        let name = cells.next();
        Row::new(name.into_iter().chain(cells.map(Line::right_aligned)))
    };
    let head = ["series", "count", "rate", "p50", "p95", "p99", "max"].map(str::to_owned);
    let rows = load.streams.iter().map(|one| row(load.row_of(one)));
    let table = Table::new(rows, [17, 13, 11, 7, 7, 7, 7].map(Length));
    let block = theme::panel("streams").padding(Padding::horizontal(1));
    Widget::render(
        table.header(row(head).style(theme::QUIET)).block(block),
        area,
        buffer,
    );
}

pub(super) fn statuses(app: &App, load: &LoadView, area: Rect, buffer: &mut Buffer) {
    let (title, figures) = of_steps(app, load, "status codes");
    let block = theme::panel(title).padding(Padding::horizontal(1));
    let Some(figures) = figures.filter(|one| !one.statuses.is_empty()) else {
        let words = match load.requests > load.failed {
            true => "No answer has had one.",
            false => "No response has come.",
        };
        return widgets::empty(block, words, area, buffer);
    };
    let mut statuses = Vec::from_iter(&figures.statuses);
    statuses.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    let block = widgets::note_overflow(block, statuses.len(), area);
    let names = statuses
        .iter()
        .map(|one| units::status(*one.0).len() as u16);
    let width = names.max().unwrap_or(0).clamp(3, 9);
    let rows = statuses.into_iter().map(|(status, &count)| {
        let style = match status {
            0 | 100..300 => theme::GOOD,
            300..400 => theme::SECOND,
            _ => theme::BAD,
        };
        Row::new([
            Line::styled(units::status(*status), style),
            Line::raw(units::count(count)).right_aligned(),
            Line::raw(units::share(count, figures.count)).right_aligned(),
        ])
    });
    let table = Table::new(rows, [Length(width), Fill(1), Length(7)]);
    Widget::render(table.block(block), area, buffer);
}

/// The latest events up to the cursor, the newest first. A click goes to one.
pub(super) fn events(app: &App, run: &RunView, load: &LoadView, area: Rect, buffer: &mut Buffer) {
    let block = theme::panel("events").padding(Padding::horizontal(1));
    let chosen = app.load_tab().cursor.chosen.clone();
    let end = chosen.as_ref().map_or(f64::MAX, |chosen| chosen.end.into());
    let mut all = moments(app, run, load);
    all.retain(|one| one.second < end);
    all.reverse();
    if all.is_empty() {
        return widgets::empty(block, "Nothing has happened to the run.", area, buffer);
    }
    let lines = all.iter().take(area.height.into()).map(|one| {
        let is_chosen = chosen
            .as_ref()
            .is_some_and(|chosen| chosen.contains(&(one.second as u32)));
        let when = Span::styled(
            clock(one.second as u32),
            if is_chosen {
                theme::CHOSEN
            } else {
                theme::QUIET
            },
        );
        let text = match one.is_warning {
            true => Span::styled(format!(" ! {}", one.text), theme::BAD),
            false => Span::raw(format!(" {}", one.text)),
        };
        widgets::shortened(&Line::from_iter([when, text]), pager::width(area))
    });
    let (inner, lines) = (block.inner(area), Vec::from_iter(lines));
    Paragraph::new(lines)
        .block(widgets::note_overflow(block, all.len(), area))
        .render(area, buffer);
    app.on_click(inner, move |app, at| {
        let (second, seconds) = (
            all.get(usize::from(at.y - inner.y))?.second,
            app.load_seconds(),
        );
        app.load_tab_mut().cursor.choose(second as i64, 1, seconds);
        None
    });
}

/// The index and the count of each sample whose failure is in the chosen seconds, or in the run.
pub(super) fn failures_on_show(app: &App, load: &LoadView) -> Vec<(usize, u64)> {
    let tab = app.load_tab();
    let count = |sample: &Sample| {
        // An exception belongs to no step.
        if load.script.is_some() && sample.step == sample.scenario {
            let all = tab.figures(&Subject::All);
            return all
                .and_then(|all| all.errors.get(&sample.cause).copied())
                .unwrap_or(0);
        }
        let namesakes = load.steps.iter().zip(Subject::steps(load));
        let own = namesakes
            .filter(|(step, _)| (&step.scenario, &step.name) == (&sample.scenario, &sample.step));
        own.filter_map(|(_, step)| tab.figures(&step)?.errors.get(&sample.cause))
            .sum()
    };
    let all = load.samples.iter().map(count).enumerate();
    all.filter(|&(_, count)| count > 0 || tab.window().is_none())
        .collect()
}

/// Lists each cause of failure of each step, in the order in which they first came.
pub(super) fn failures(app: &App, load: &LoadView, area: Rect, buffer: &mut Buffer) {
    let block = theme::panel("failures").padding(Padding::right(1));
    let (shown, pointed) = (failures_on_show(app, load), app.selected_load_item());
    if shown.is_empty() {
        let advice = match (
            load.samples.is_empty(),
            app.load_tab().figures(&Subject::All),
        ) {
            (true, _) => "No request has failed.",
            (_, Some(all)) if all.failed > 0 => {
                "These failures have no sample. See the list of series."
            }
            _ => "No request failed then.",
        };
        return widgets::empty(block, advice, area, buffer);
    }
    let most = shown.iter().map(|one| one.1).fold(load.failed, u64::max);
    let width = units::count(most).len() as u16;
    let room = usize::from(block.inner(area).width.saturating_sub(width + 3));
    let rows = shown.iter().map(|&(index, count)| {
        let sample = &load.samples[index];
        let step = (load.steps.len() > 1)
            .then(|| format!("{}: ", load.label(&sample.scenario, &sample.step)));
        let what = Line::from_iter([
            step.unwrap_or_default().into(),
            Span::styled(sample.cause.clone(), theme::BAD),
        ]);
        Row::new([
            widgets::shortened(&what, room),
            Line::raw(units::count(count)).right_aligned(),
        ])
    });
    let table = Table::new(rows, [Fill(1), Length(width)])
        .block(widgets::note_overflow(block, shown.len(), area))
        .highlight_symbol(Line::styled(table::POINTER, theme::ACCENT))
        .highlight_spacing(HighlightSpacing::Always)
        .row_highlight_style(theme::STRONG);
    let selected = (shown.iter()).position(|&(index, _)| pointed == Some(Selected::Failure(index)));
    let mut state = TableState::new().with_selected(selected);
    StatefulWidget::render(table, area, buffer, &mut state);
    let (inner, first) = (area.inner(Margin::new(1, 1)), state.offset());
    app.on_click(inner, move |app, at| {
        let clicked = Some(Selected::Failure(
            shown.get(first + usize::from(at.y - inner.y))?.0,
        ));
        app.load_tab_mut().selected.clone_from(&clicked);
        (clicked == pointed).then(|| open_sample(app))?
    });
}

pub(super) fn open_sample(app: &mut App) -> Option<crate::Exit> {
    app.load_tab_mut().selected = app.selected_load_item();
    app.load_tab_mut().open_part = None;
    app.scroll.set(0);
    app.focus_on(Focus::Output)
}

pub(super) fn selected_sample(app: &App) -> Option<&Sample> {
    match app.selected_load_item()? {
        Selected::Failure(index) => app.state.load()?.1.samples.get(index),
        Selected::Subject(_) => None,
    }
}

pub(super) fn sample(app: &App, area: Rect, buffer: &mut Buffer) {
    if let Some((part, own)) = app.load_tab().open_part.zip(script::of(app)) {
        return script::draw_page(app, part, own, area, buffer);
    }
    let (Some(sample), Some((_, load))) = (selected_sample(app), app.state.load()) else {
        return;
    };
    let mut lines = vec![(format!("✗ {}", sample.headline()), theme::BAD.bold())];
    let titles = match load.script.is_some() && sample.step == sample.scenario {
        true => ["source", "stack"],
        false => ["request", "response"],
    };
    for (title, text) in titles.into_iter().zip([&sample.request, &sample.response]) {
        lines.extend([Default::default(), (title.to_owned(), theme::ACCENT.bold())]);
        lines.extend(text.is_empty().then(|| ("none".to_owned(), theme::QUIET)));
        lines.extend(pager::lines(text, Style::new()));
    }
    let title = load.label(&sample.scenario, &sample.step);
    pager::draw(app, &title, lines.into_iter(), area, buffer);
}
