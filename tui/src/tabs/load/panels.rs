//! The panels of the Load tab, and the sample of a failure.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{HorizontalAlignment, Rect};
use ratatui::style::Style;
use ratatui::text::Line;
use ratatui::widgets::{HighlightSpacing, Padding, Row, StatefulWidget, Table, TableState, Widget};
use testrig_protocol::measures::Sample;
use testrig_protocol::units;
use testrig_protocol::view::{LoadView, StepView};

use crate::app::App;
use crate::views::pager;
use crate::widgets::table::{self, Column};
use crate::{theme, widgets};

/// A title, how soon it goes where room is short, and its figure.
type Figure = (&'static str, u8, fn(&StepView) -> String);

fn mean(step: &StepView, ms: f64) -> String {
    units::latency((step.requests > 0).then_some(ms))
}

const FIGURES: [Figure; 11] = [
    ("requests", 1, |step| units::count(step.requests)),
    ("failed", 1, |step| units::count(step.failed)),
    ("rate", 4, |step| units::rate(step.rate)),
    ("p50", 3, |step| units::latency(step.latency_ms.p50)),
    ("p95", 2, |step| units::latency(step.latency_ms.p95)),
    ("p99", 3, |step| units::latency(step.latency_ms.p99)),
    ("max", 5, |step| units::latency(step.latency_ms.max)),
    ("connect", 6, |step| mean(step, step.time_ms.connect)),
    ("TLS", 6, |step| mean(step, step.time_ms.tls)),
    ("waiting", 6, |step| mean(step, step.time_ms.waiting)),
    ("reading", 6, |step| mean(step, step.time_ms.reading)),
];

/// If not all steps fit, the failing ones are shown, and then the slowest.
pub(super) fn steps(load: &LoadView, area: Rect, buffer: &mut Buffer) {
    let mut shown: Vec<_> = load.steps.iter().enumerate().collect();
    shown.sort_by_key(|(_, step)| {
        std::cmp::Reverse((
            step.failed > 0,
            (step.latency_ms.p95.unwrap_or(0.0) * 1e3) as u64,
        ))
    });
    shown.truncate(table::window(shown.len(), 0, area).len());
    shown.sort_by_key(|(number, _)| *number);
    let names = Column {
        title: "step".to_owned(),
        alignment: HorizontalAlignment::Left,
        least_width: 16,
        segments: area.width < 140,
        spare: 0,
        cells: shown
            .iter()
            .map(|(_, step)| load.label(&step.scenario, &step.name).into())
            .collect(),
    };
    let figures = FIGURES.map(|(title, spare, figure)| {
        let style = |step: &StepView| {
            if title == "failed" && step.failed > 0 {
                theme::BAD
            } else {
                Style::new()
            }
        };
        Column {
            title: title.to_owned(),
            alignment: HorizontalAlignment::Right,
            least_width: 6,
            segments: false,
            spare,
            cells: shown
                .iter()
                .map(|(_, step)| Line::styled(figure(step), style(step)))
                .collect(),
        }
    });
    let mut block = theme::panel("steps");
    if let hidden @ 1.. = load.steps.len() - shown.len() {
        block = block
            .title_bottom(Line::raw(format!(" {hidden} quicker ones do not fit ")).right_aligned());
    }
    table::draw(
        block,
        [names].into_iter().chain(figures).collect(),
        None,
        area,
        buffer,
    );
}

pub(super) fn time(load: &LoadView, area: Rect, buffer: &mut Buffer) {
    let block = theme::panel("mean time").padding(Padding::horizontal(1));
    if load.requests == 0 {
        return widgets::empty(block, "No request has ended yet.", area, buffer);
    }
    let phases = load.time_ms.named();
    let (all, room) = (
        phases.iter().map(|phase| phase.1).sum::<f64>(),
        block.inner(area).width.saturating_sub(18),
    );
    let shown = phases
        .into_iter()
        .take(if load.asked.rate.is_some() { 5 } else { 4 });
    let rows = shown.map(|(name, ms)| {
        let bar = widgets::bar(ms / all.max(1e-9), room.into(), theme::ACCENT);
        Row::new([
            Line::raw(name),
            Line::raw(units::latency(Some(ms))).right_aligned(),
            Line::from_iter(bar),
        ])
    });
    Widget::render(
        Table::new(rows, [Length(10), Length(6), Fill(1)]).block(block),
        area,
        buffer,
    );
}

pub(super) fn statuses(load: &LoadView, area: Rect, buffer: &mut Buffer) {
    let block = theme::panel("status codes").padding(Padding::horizontal(1));
    if load.statuses.is_empty() {
        return widgets::empty(block, "No response yet.", area, buffer);
    }
    let mut statuses: Vec<_> = load.statuses.iter().collect();
    statuses.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    let block = widgets::note_overflow(block, statuses.len(), area);
    let rows = statuses.into_iter().map(|(status, &count)| {
        let style = match status {
            ..300 => theme::GOOD,
            300..400 => theme::SECOND,
            _ => theme::BAD,
        };
        Row::new([
            Line::styled(status.to_string(), style),
            Line::raw(units::count(count)).right_aligned(),
            Line::raw(units::share(count, load.requests)).right_aligned(),
        ])
    });
    Widget::render(
        Table::new(rows, [Length(3), Fill(1), Length(7)]).block(block),
        area,
        buffer,
    );
}

/// Lists each cause of failure of each step, in the order in which they first came.
pub(super) fn failures(app: &App, load: &LoadView, area: Rect, buffer: &mut Buffer) {
    let block = theme::panel("failures").padding(Padding::right(1));
    if load.samples.is_empty() {
        return widgets::empty(block, "No request has failed.", area, buffer);
    }
    let count = |sample: &Sample| {
        let steps = load
            .steps
            .iter()
            .filter(|step| (&step.scenario, &step.name) == (&sample.scenario, &sample.step));
        let errors = steps
            .flat_map(|step| &step.errors)
            .filter(|error| error.cause == sample.cause);
        units::count(errors.map(|error| error.count).sum())
    };
    let width = units::count(load.failed).len() as u16;
    let room = usize::from(block.inner(area).width.saturating_sub(width + 3));
    let rows = load.samples.iter().map(|sample| {
        let step = format!("{}: ", load.label(&sample.scenario, &sample.step));
        let mut what = Line::raw(if load.steps.len() > 1 {
            step
        } else {
            String::new()
        });
        what.push_span(ratatui::text::Span::styled(
            sample.cause.clone(),
            theme::BAD,
        ));
        Row::new([
            widgets::shortened(&what, room),
            Line::raw(count(sample)).right_aligned(),
        ])
    });
    let table = Table::new(rows, [Fill(1), Length(width)])
        .block(widgets::note_overflow(block, load.samples.len(), area))
        .highlight_symbol(Line::styled(table::POINTER, theme::ACCENT))
        .highlight_spacing(HighlightSpacing::Always)
        .row_highlight_style(theme::STRONG);
    let selected = app.selected_sample().map(|(index, _)| index);
    StatefulWidget::render(
        table,
        area,
        buffer,
        &mut TableState::new().with_selected(selected),
    );
}

pub(super) fn sample(app: &App, area: Rect, buffer: &mut Buffer) {
    let (Some((_, sample)), Some((_, load))) = (app.selected_sample(), app.state.load()) else {
        return;
    };
    let mut lines = vec![(format!("✗ {}", sample.headline()), theme::BAD.bold())];
    for (title, text) in [("request", &sample.request), ("response", &sample.response)] {
        lines.extend([Default::default(), (title.to_owned(), theme::ACCENT.bold())]);
        lines.extend(text.is_empty().then(|| ("none".to_owned(), theme::QUIET)));
        lines.extend(pager::lines(text, Style::new()));
    }
    pager::draw(
        app,
        &load.label(&sample.scenario, &sample.step),
        lines.into_iter(),
        area,
        buffer,
    );
}
