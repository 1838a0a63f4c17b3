//! The first case of the selected cause: its known-good response beside the new one.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use testrig_protocol::units;

use crate::app::App;
use crate::theme;
use crate::views::pager::{self, Page};

pub(super) fn draw(app: &App, area: Rect, buffer: &mut Buffer) {
    let Some((_, finding)) = app.selected_cause() else {
        return;
    };
    let example = finding.example.clone().unwrap_or_default();
    let width = pager::width(area);
    let heading = format!(
        "{}, in {}; the first was",
        finding.cause,
        units::counted(finding.count, "case")
    );
    let texts = [
        (heading, theme::STRONG),
        (
            format!("{} ({})", example.request, example.uuid),
            theme::ACCENT,
        ),
    ];
    let details = example
        .details
        .iter()
        .map(|detail| (format!("  {detail}"), Style::new()));
    let mut lines = Vec::from_iter(
        texts
            .into_iter()
            .chain(details)
            .flat_map(|(text, style)| pager::fold(&Line::styled(text, style), width)),
    );
    if !example.lines.is_empty() {
        lines.push(Line::default());
        lines.extend(row(
            [
                ("known good", ' ', theme::STRONG),
                ("now, where it differs", ' ', theme::STRONG),
            ],
            width,
        ));
    }
    for [old, new] in &example.lines {
        let sides =
            [(old, '-', theme::BAD), (new, '+', theme::GOOD)].map(
                |(line, mark, style)| match line {
                    Some(line) if old != new => (line.as_str(), mark, style),
                    _ => (line.as_deref().unwrap_or_default(), ' ', Style::new()),
                },
            );
        lines.extend(row(sides, width));
    }
    let page = Page {
        title: "difference",
        lines,
        ..Page::default()
    };
    page.draw(app, area, buffer);
}

/// Lays out two sides with their marks, each folded within its half.
fn row(
    sides: [(&str, char, Style); 2],
    width: usize,
) -> impl Iterator<Item = Line<'static>> + use<> {
    let half = width.saturating_sub(7) / 2;
    let [left, right] = sides.map(|(text, mark, style)| {
        let lines = pager::fold(&text.replace('\t', "  ").into(), half.max(2)).into_iter();
        Vec::from_iter(lines.map(|line| Span::styled(format!("{mark} {line}"), style)))
    });
    (0..left.len().max(right.len())).map(move |at| {
        let [left, right] = [&left, &right].map(|side| side.get(at).cloned().unwrap_or_default());
        let padding = " ".repeat((half + 2).saturating_sub(left.width()));
        Line::from_iter([
            left,
            padding.into(),
            Span::styled(" │ ", theme::FAINT),
            right,
        ])
    })
}
