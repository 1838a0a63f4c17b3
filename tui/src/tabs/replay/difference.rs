//! The first case of the selected cause: its known-good response beside the new one.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Padding, Paragraph, Widget};
use similar::{Algorithm, DiffTag, capture_diff_slices};
use testrig_protocol::replay::{Example, Finding};
use testrig_protocol::units;

use super::panels::letter;
use crate::app::App;
use crate::views::pager::{self, Page};
use crate::{theme, widgets};

pub(super) fn draw(app: &App, area: Rect, buffer: &mut Buffer) {
    let Some((_, finding)) = app.selected_cause() else {
        return;
    };
    let mut page = Page {
        title: "difference",
        lines: heading(finding),
        stop_name: "difference",
        ..Page::default()
    };
    if let Some(example) = &finding.example {
        let details = example.details.iter();
        (page.lines).extend(details.map(|detail| Line::raw(format!("  {detail}"))));
        page.lines.push(Line::default());
        add_sides(example, pager::width(area), &mut page);
    }
    page.draw(app, area, buffer);
}

/// The difference of the selected cause and, as far as the panel has room, those of the next ones.
pub(super) fn preview(app: &App, area: Rect, buffer: &mut Buffer) {
    let block = theme::panel("differences").padding(Padding::horizontal(1));
    let Some((selected, _)) = app.selected_cause() else {
        return widgets::empty(block, "No case has mismatched.", area, buffer);
    };
    let (mut page, width) = (Page::default(), pager::width(area));
    for (index, finding) in app.causes().iter().enumerate().skip(selected) {
        let Some(example) = finding
            .example
            .as_ref()
            .filter(|_| page.lines.len() < area.height.into())
        else {
            continue;
        };
        let title = Line::styled(
            format!("{}  {}", letter(index), example.request),
            theme::ACCENT.bold(),
        );
        let details = example
            .details
            .iter()
            .take(3)
            .map(|one| Line::raw(one.as_str()));
        (page.lines).extend(
            [title]
                .into_iter()
                .chain(details)
                .map(|line| widgets::shortened(&line, width)),
        );
        add_sides(example, width, &mut page);
        page.lines.push(Line::default());
    }
    Paragraph::new(page.lines).block(block).render(area, buffer);
}

/// The cause, the types of request that have it, and its first case.
fn heading(finding: &Finding) -> Vec<Line<'static>> {
    let cause = format!(
        "{}, in {}",
        finding.cause,
        units::counted(finding.count, "case")
    );
    let mut types = Vec::from_iter(&finding.types);
    types.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    let types = types
        .iter()
        .map(|&(kind, &count)| format!("{kind} ({})", units::count(count)));
    let types = Some(types.collect::<Vec<_>>().join(", ")).filter(|all| !all.is_empty());
    let first =
        (finding.example.iter()).map(|one| format!("the first was {} ({})", one.request, one.uuid));
    let lines = types
        .map(|all| format!("of {all}"))
        .into_iter()
        .chain(first);
    let lines = lines.map(|text| Line::styled(text, theme::ACCENT));
    [Line::styled(cause, theme::STRONG)]
        .into_iter()
        .chain(lines)
        .collect()
}

/// Adds the two responses to a page, with a stop where each run of changed lines starts.
fn add_sides(example: &Example, width: usize, page: &mut Page<'_>) {
    if example.lines.is_empty() {
        return;
    }
    let titles = ["known good", "now, where it differs"];
    page.lines.extend(row(
        titles.map(|title| (' ', Line::styled(title, theme::STRONG))),
        width,
    ));
    let mut was_equal = true;
    for [old, new] in &example.lines {
        let is_equal = old == new;
        page.stops
            .extend((was_equal && !is_equal).then_some(page.lines.len()));
        was_equal = is_equal;
        let texts = [old, new].map(|line| line.as_deref().unwrap_or_default().replace('\t', "  "));
        let sides = match is_equal {
            true if texts[0] == Example::FOLD => {
                [(); 2].map(|()| (' ', Line::styled("⋯ more lines", theme::QUIET)))
            }
            true => texts.map(|text| (' ', text.into())),
            false => {
                let [left, right] = marked(&texts);
                let mark = |line: &Option<String>, mark| if line.is_some() { mark } else { ' ' };
                [(mark(old, '-'), left), (mark(new, '+'), right)]
            }
        };
        page.lines.extend(row(sides, width));
    }
}

/// Two lines, each with the words that the other lacks in reverse, which shows without colour too.
fn marked(texts: &[String; 2]) -> [Line<'static>; 2] {
    let words = texts.each_ref().map(|text| {
        let letters = Vec::from_iter(text.chars());
        let words = letters.chunk_by(|a, b| a.is_alphanumeric() && b.is_alphanumeric());
        Vec::from_iter(words.map(String::from_iter))
    });
    let mut lines = [Line::default(), Line::default()];
    for change in capture_diff_slices(Algorithm::Myers, &words[0], &words[1]) {
        let (tag, old, new) = change.as_tag_tuple();
        for (side, (range, style)) in [(old, theme::BAD), (new, theme::GOOD)]
            .into_iter()
            .enumerate()
        {
            let style = if tag == DiffTag::Equal {
                style
            } else {
                style.bold().reversed()
            };
            lines[side].push_span(Span::styled(words[side][range].concat(), style));
        }
    }
    lines
}

/// Lays out two sides with their marks, each folded within its half.
fn row<'a>(sides: [(char, Line<'_>); 2], width: usize) -> impl Iterator<Item = Line<'a>> + use<'a> {
    let half = (width.saturating_sub(7) / 2).max(2);
    let sides = sides.map(|(mark, line)| (mark, pager::fold(&line, half)));
    (0..sides[0].1.len().max(sides[1].1.len())).map(move |at| {
        let [mut left, right] = sides.each_ref().map(|(mark, lines)| {
            let style = match mark {
                '-' => theme::BAD,
                '+' => theme::GOOD,
                _ => Style::new(),
            };
            let own = lines.get(at).map(|line| {
                [Span::styled(format!("{mark} "), style)]
                    .into_iter()
                    .chain(line.clone())
            });
            Line::from_iter(own.into_iter().flatten())
        });
        left.push_span(" ".repeat((half + 2).saturating_sub(left.width())));
        left.push_span(Span::styled(" │ ", theme::FAINT));
        left.extend(right);
        left
    })
}
