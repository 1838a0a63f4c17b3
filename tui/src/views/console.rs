//! The Console tab: the servers and a request, what came of it, and the queue.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Padding, Paragraph, Widget};
use testrig_protocol::units;
use testrig_replay::{Exchange, Played};

use super::pager;
use crate::app::{App, Focus};
use crate::console::{Field, Shown};
use crate::widgets::table::POINTER;
use crate::{theme, widgets};

const LABEL: usize = 12;
/// Of a response, no more is laid out.
const LONGEST_SHOWN: usize = 64 << 10;

pub(super) fn draw(app: &App, area: Rect, buffer: &mut Buffer) {
    let [left, right] = area.layout(&Layout::horizontal([
        Length((area.width / 2 + 2).min(80)),
        Fill(1),
    ]));
    let heights = [Length(4), Fill(2), Length(4), Fill(1)];
    let [servers, request, files, queued] = left.layout(&Layout::vertical(heights));
    form(app, "servers", &Field::ALL[..2], servers, buffer);
    form(app, "request", &Field::ALL[2..6], request, buffer);
    form(app, "files", &Field::ALL[6..], files, buffer);
    queue(app, queued, buffer);
    match &app.console.shown {
        Shown::Exchange(exchange, _) => response(app, exchange, right, buffer),
        Shown::Cases(cases, all) => script(app, cases, *all, right, buffer),
        Shown::Nothing if app.console.is_busy => widgets::empty(
            theme::panel("response"),
            "Waiting for the answer.",
            right,
            buffer,
        ),
        Shown::Nothing => {
            let advice = "Set the primary server and a request. Then s sends it, and c captures the exchange.";
            widgets::empty(theme::panel("response"), advice, right, buffer);
        }
    }
}

fn form(app: &App, title: &str, fields: &[Field], area: Rect, buffer: &mut Buffer) {
    let (block, mut lines, mut focused) = (theme::panel(title), Vec::new(), 0);
    let width = usize::from(block.inner(area).width)
        .saturating_sub(LABEL + 1)
        .max(2);
    for &field in fields {
        let (before, after) = app.console.fields[field as usize].halves();
        let is_selected = app.console.field == field;
        let is_edited = is_selected && app.focus == Focus::Editing;
        let (text, style) = match (is_edited, app.console.text(field)) {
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
            .flat_map(|line| pager::fold(line, style, width))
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
    let (queue, unsaved) = (
        &app.console.queue,
        if app.console.is_unsaved {
            ", not saved"
        } else {
            ""
        },
    );
    let block = theme::panel(format!(
        "queue: {}{unsaved}",
        units::counted(queue.len() as u64, "case")
    ))
    .padding(Padding::horizontal(1));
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
    let mut lines = vec![(
        format!("{} in {time}, {size}", response.status),
        if response.status < 400 {
            theme::GOOD
        } else {
            theme::BAD
        }
        .bold(),
    )];
    lines.extend(
        response
            .headers
            .iter()
            .map(|(name, value)| (format!("{name}: {value}"), theme::QUIET)),
    );
    lines.push(Default::default());
    let text = response.text().unwrap_or("(not text)");
    let shown = &text[..text.floor_char_boundary(LONGEST_SHOWN)];
    lines.extend(
        units::printable_lines(shown)
            .into_iter()
            .map(|line| (line, Style::new())),
    );
    lines.extend(
        (shown.len() < text.len()).then(|| ("(the rest is not shown)".to_owned(), theme::QUIET)),
    );
    pager::draw(app, "response", lines.into_iter(), area, buffer);
}

fn script(app: &App, cases: &[(String, Played)], all: usize, area: Rect, buffer: &mut Buffer) {
    if app.console.is_busy {
        app.scroll.set(usize::MAX);
    }
    let (mut lines, width) = (Vec::new(), pager::width(area));
    // A long script keeps the screen quick by showing its end.
    for (request, played) in &cases[cases.len().saturating_sub(2000)..] {
        let ((mark, style), word) = (
            theme::of_reason(played.reason),
            played
                .reason
                .map_or("matched".to_owned(), |reason| reason.to_string()),
        );
        let time = Span::styled(
            format!("{:>6} ", units::latency(played.elapsed_ms)),
            theme::QUIET,
        );
        lines.push(widgets::shortened(
            &Line::from_iter([
                Span::styled(format!("{mark} {word:7} "), style),
                time,
                request.into(),
            ]),
            width,
        ));
        lines.extend(
            played
                .details
                .iter()
                .take(1)
                .flat_map(|detail| pager::fold(&format!("  {detail}"), theme::QUIET, width)),
        );
    }
    pager::scroll(
        app,
        &format!(
            "script: {} of {}",
            cases.len(),
            units::counted(all as u64, "case")
        ),
        lines,
        area,
        buffer,
    );
}
