//! What just happened, in one line or as a list.

use std::time::Duration;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Paragraph, Widget};
use testrig_protocol::units;
use testrig_protocol::view::{Event, Snapshot};

use crate::app::App;
use crate::{theme, widgets};

/// Events this close together share a line, such as an agent leaving and its users moving.
const TOGETHER: Duration = Duration::from_secs(2);

pub(crate) fn line(app: &App, width: usize) -> Line<'static> {
    match (
        &app.state.lost,
        app.notice.as_ref().or(app.state.outcome.as_ref()),
        &app.state.snapshot,
    ) {
        (_, Some(Err(trouble)), _) | (Some(trouble), ..) => {
            Line::styled(format!(" ✗ {trouble}"), theme::BAD)
        }
        (_, Some(Ok(done)), _) => {
            Line::styled(format!(" ✓ {}", done.replace('\n', "; ")), theme::GOOD)
        }
        (.., Some(rig)) => latest_events(rig, width),
        _ => Line::default(),
    }
}

fn latest_events(rig: &Snapshot, width: usize) -> Line<'static> {
    let Some((last, earlier)) = rig.events.split_last() else {
        return Line::default();
    };
    let mut line = Line::from_iter([age(rig, last), words(briefly(last, rig), last)]);
    let earlier = earlier.iter().rev();
    for event in earlier.take_while(|event| last.at.since(event.at) <= TOGETHER) {
        let told = [
            words(briefly(event, rig), event),
            Span::styled(" · ", theme::QUIET),
        ];
        if line.width() + told.iter().map(Span::width).sum::<usize>() > width {
            break;
        }
        line.spans.splice(1..1, told);
    }
    line
}

pub(crate) fn list(rig: &Snapshot, area: Rect, buffer: &mut Buffer) {
    let block = theme::panel("events");
    if rig.events.is_empty() {
        return widgets::empty(
            block,
            "Nothing has happened since the hub started.",
            area,
            buffer,
        );
    }
    let lines = rig
        .events
        .iter()
        .rev()
        .take(area.height.into())
        .map(|event| {
            let age = age(rig, event);
            let padding = " ".repeat(10usize.saturating_sub(age.width()));
            let line = Line::from_iter([padding.into(), age, words(event.to_string(), event)]);
            widgets::shortened(&line, block.inner(area).width.into())
        });
    Paragraph::new(lines.collect::<Vec<_>>())
        .block(block)
        .render(area, buffer);
}

/// While only one run is going, its number is left out.
fn briefly(event: &Event, rig: &Snapshot) -> String {
    match &rig.runs[..] {
        [only] if event.run == Some(only.id) => event.text.clone(),
        _ => event.to_string(),
    }
}

fn words(text: String, event: &Event) -> Span<'static> {
    match event.warning {
        true => Span::styled(format!("! {text}"), theme::BAD),
        false => Span::styled(text, Style::new()),
    }
}

/// The age has only its largest unit, so that an idle screen rarely changes.
fn age(rig: &Snapshot, event: &Event) -> Span<'static> {
    let age = units::duration(Duration::from_secs(rig.now.since(event.at).as_secs()));
    let largest = age.split(' ').next().unwrap_or_default();
    Span::styled(format!(" {largest} ago  "), theme::QUIET)
}
