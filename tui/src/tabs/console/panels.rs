//! The panels of the Console: the servers and a request, what came of it, and the queue.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Padding, Paragraph, Widget};
use testrig_protocol::units;
use testrig_replay::{Exchange, Played};

use super::guide;
use super::state::{Field, Shown};
use crate::app::{App, Focus};
use crate::tabs::kind_of;
use crate::views::pager::{self, Page};
use crate::views::run_panel;
use crate::widgets::table::POINTER;
use crate::{theme, widgets};

const LABEL: usize = 12;
/// The height that the fields and the queue need.
const LEAST_HEIGHT: u16 = 21;
/// No more bytes of a response are laid out.
const LONGEST_SHOWN: usize = 64 << 10;

pub(super) fn draw(app: &App, area: Rect, buffer: &mut Buffer) {
    let is_unused = matches!(
        (&app.console().shown, &app.console().running),
        (Shown::Nothing, None)
    );
    // Until there is an answer to show, a tall screen has the run below the Console.
    let spare = area.height.saturating_sub(LEAST_HEIGHT);
    let run = app
        .state
        .runs
        .first()
        .filter(|_| is_unused && spare >= LEAST_HEIGHT);
    let [area, below] = match run {
        Some(_) => area.layout(&Layout::vertical([Length(LEAST_HEIGHT), Fill(1)])),
        None => [run_panel::draw_line(app, area, buffer), Rect::ZERO],
    };
    let [left, right] = area.layout(&Layout::horizontal([
        Length((area.width / 2 + 2).min(80)),
        Fill(1),
    ]));
    let heights = [Length(4), Fill(2), Length(4), Fill(1)];
    let [servers, request, files, queued] = left.layout(&Layout::vertical(heights));
    match is_unused {
        true => guide::draw(app, right, buffer),
        false => app.panel(right, buffer, |area, buffer| answer(app, area, buffer)),
    }
    for (title, fields, area) in [
        ("servers", &Field::ALL[..2], servers),
        ("request", &Field::ALL[2..6], request),
        ("files", &Field::ALL[6..], files),
    ] {
        app.panel(area, buffer, |area, buffer| {
            form(app, title, fields, area, buffer)
        });
    }
    app.panel(queued, buffer, |area, buffer| queue(app, area, buffer));
    if let Some((run, kind)) = run.and_then(|run| Some((run, kind_of(run)?))) {
        let heights = [Length(run_panel::height(run, below)), Fill(1)];
        let [panel, charts] = below.layout(&Layout::vertical(heights));
        app.panel(panel, buffer, |area, buffer| {
            run_panel::draw(app, run, area, buffer)
        });
        kind.draw_overview(app, run, charts, buffer);
    }
}

fn answer(app: &App, area: Rect, buffer: &mut Buffer) {
    match &app.console().shown {
        Shown::Exchange(exchange, _) => response(app, exchange, area, buffer),
        Shown::Cases(cases, all) => script(app, cases, *all, area, buffer),
        Shown::Nothing => widgets::empty(
            theme::panel("response"),
            "Waiting for the answer.",
            area,
            buffer,
        ),
    }
}

fn form(app: &App, title: &str, fields: &[Field], area: Rect, buffer: &mut Buffer) {
    let (block, mut lines, mut focused) = (theme::panel(title), Vec::new(), 0);
    let width = usize::from(block.inner(area).width)
        .saturating_sub(LABEL + 1)
        .max(2);
    for &field in fields {
        let (before, after) = app.console().fields[field as usize].halves();
        let is_selected = app.console().field == field;
        let is_edited = is_selected && app.focus == Focus::Editing;
        let (text, style) = match (is_edited, app.console().text(field).as_str()) {
            (true, _) => (format!("{before}▏{after}"), theme::ACCENT),
            (_, "") => (hint(field).to_owned(), theme::QUIET),
            (_, text) => (text.to_owned(), Style::new()),
        };
        let name = format!("{field:?}").to_lowercase();
        let mut label = match is_selected {
            true => Span::styled(
                format!("{:LABEL$}", [POINTER, &name].concat()),
                theme::ACCENT.bold(),
            ),
            false => Span::styled(format!("{:LABEL$}", ["  ", &name].concat()), theme::QUIET),
        };
        focused = if is_selected { lines.len() } else { focused };
        for line in text
            .split('\n')
            .flat_map(|line| pager::fold(&Line::styled(line, style), width))
        {
            focused = if is_edited && line.to_string().contains('▏') {
                lines.len()
            } else {
                focused
            };
            lines.push(Line::from_iter([
                std::mem::replace(&mut label, " ".repeat(LABEL).into()),
                Span::styled(line.to_string(), style),
            ]));
        }
    }
    let first = (focused + 1).saturating_sub(block.inner(area).height.into());
    let block = widgets::note_overflow(block, lines.len(), area);
    Paragraph::new(lines.split_off(first.min(lines.len())))
        .block(block)
        .render(area, buffer);
}

fn hint(field: Field) -> &'static str {
    match field {
        Field::Primary => "such as http://host:8080",
        Field::Headers => "Name: value, one a line",
        _ => "none",
    }
}

fn queue(app: &App, area: Rect, buffer: &mut Buffer) {
    let queue = &app.console().queue;
    let cases = units::counted(queue.len() as u64, "case");
    let unsaved = String::from_iter(app.console().is_unsaved.then_some(", not saved"));
    let block = theme::panel(format!("queue: {cases}{unsaved}")).padding(Padding::horizontal(1));
    if queue.is_empty() {
        return widgets::empty(block, "c adds the last exchange.", area, buffer);
    }
    let latest = &queue[queue.len().saturating_sub(block.inner(area).height.into())..];
    let lines = latest
        .iter()
        .map(|one| Line::raw(format!("{} {}", one.response.status, one.request.line())));
    Paragraph::new(Vec::from_iter(lines))
        .block(block)
        .render(area, buffer);
}

fn response(app: &App, exchange: &Exchange, area: Rect, buffer: &mut Buffer) {
    let (response, time) = (&exchange.response, units::latency(exchange.elapsed_ms));
    let size = units::bytes(response.bytes().len() as u64);
    let style = match response.status {
        ..400 => theme::GOOD,
        _ => theme::BAD,
    };
    let status = format!("{} in {time}, {size}", response.status);
    let mut lines = vec![(status, style.bold())];
    for (name, value) in &response.headers {
        lines.push((format!("{name}: {value}"), theme::QUIET));
    }
    lines.push(Default::default());
    let text = response.text().unwrap_or("(not text)");
    let shown = &text[..text.floor_char_boundary(LONGEST_SHOWN)];
    lines.extend(pager::lines(shown, Style::new()));
    lines.extend(
        (shown.len() < text.len()).then(|| ("(the rest is not shown)".to_owned(), theme::QUIET)),
    );
    pager::draw(app, "response", lines.into_iter(), area, buffer);
}

fn script(app: &App, cases: &[(String, Played)], all: usize, area: Rect, buffer: &mut Buffer) {
    if app.console().running.is_some() {
        app.scroll.set(usize::MAX);
    }
    let (mut lines, width) = (Vec::new(), pager::width(area));
    // A long script keeps the screen quick by showing its end.
    for (request, played) in &cases[cases.len().saturating_sub(2000)..] {
        let (mark, style) = theme::of_reason(played.reason);
        let word = (played.reason).map_or("matched".to_owned(), |reason| reason.to_string());
        let time = units::latency(played.elapsed_ms);
        let line = Line::from_iter([
            Span::styled(format!("{mark} {word:7} "), style),
            Span::styled(format!("{time:>6} "), theme::QUIET),
            request.into(),
        ]);
        lines.push(widgets::shortened(&line, width));
        if let Some(detail) = played.details.first() {
            lines.extend(pager::fold(
                &Line::styled(format!("  {detail}"), theme::QUIET),
                width,
            ));
        }
    }
    let all = units::counted(all as u64, "case");
    let title = format!("script: {} of {all}", cases.len());
    let page = Page {
        title: &title,
        lines,
        ..Page::default()
    };
    page.draw(app, area, buffer);
}
