//! The bars of a suite's agents and their buckets.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Padding, Paragraph, Widget};
use testrig_protocol::suite::BucketView;
use testrig_protocol::units;
use testrig_protocol::view::{RunAgent, RunView};

use crate::{theme, widgets};

/// Borders and padding.
const FRAME: usize = 4;
const WIDEST_NAME: usize = 16;
const FIGURES: usize = 12;

fn open_buckets(run: &RunView) -> impl Iterator<Item = &BucketView> {
    let buckets = run
        .buckets
        .iter()
        .flatten()
        .filter(|_| run.verdict.is_none());
    buckets.filter(|bucket| bucket.done < bucket.size)
}

fn bar(done: u32, all: u32, width: usize, style: Style) -> [Span<'static>; 2] {
    widgets::bar(f64::from(done) / f64::from(all.max(1)), width, style)
}

pub(super) fn fraction(done: u32, all: u32) -> String {
    format!("{}/{}", units::count(done.into()), units::count(all.into()))
}

/// How many lines [`bars`] has.
fn count_bars(run: &RunView) -> usize {
    run.agents.len() + open_buckets(run).count()
}

/// A bar for all that each agent has been given, and under it one for each bucket in hand.
pub(super) fn bars(run: &RunView, area: Rect, buffer: &mut Buffer) {
    let block = theme::panel("agents and buckets").padding(Padding::horizontal(1));
    if run.agents.is_empty() {
        return widgets::empty(block, "No agent has joined this run.", area, buffer);
    }
    let names = run
        .agents
        .iter()
        .map(|agent| Line::raw(agent.name.as_str()).width());
    let label = names.fold("  bucket 99".len(), usize::max).min(WIDEST_NAME);
    let width = usize::from(area.width).saturating_sub(FRAME + label + 1 + FIGURES);
    let row = |name: Span<'_>, rest: Vec<Span<'static>>| {
        let mut line = widgets::shortened(&name.into(), label);
        line.push_span(" ".repeat(label + 1 - line.width()));
        line.extend(rest);
        line
    };
    let measured = |done, all, style| {
        let figures = format!("{:>FIGURES$}", fraction(done, all));
        bar(done, all, width, style)
            .into_iter()
            .chain([figures.into()])
            .collect()
    };
    let of_agent = |agent: &RunAgent| {
        let part = agent.tests.clone().unwrap_or_default();
        let style = if part.counts.failures() > 0 {
            theme::BAD
        } else {
            theme::GOOD
        };
        let rest = match agent.stage {
            Some(stage) => vec![Span::styled(stage.to_string(), theme::ACCENT)],
            None => measured(part.counts.total(), part.counts.total() + part.left, style),
        };
        let lost = if agent.lost { "✗ " } else { "" };
        row(
            Span::styled(format!("{lost}{}", agent.name), theme::STRONG),
            rest,
        )
    };
    let mut lines = Vec::new();
    // Where room is short, every agent comes before any bucket.
    let mut room = usize::from(area.height).saturating_sub(2 + run.agents.len());
    for agent in &run.agents {
        lines.push(of_agent(agent));
        for bucket in open_buckets(run)
            .filter(|bucket| bucket.agent == agent.name)
            .take(room)
        {
            let name = Span::raw(format!("  bucket {}", bucket.number));
            lines.push(row(name, measured(bucket.done, bucket.size, theme::ACCENT)));
            room -= 1;
        }
    }
    let block = widgets::note_overflow(block, count_bars(run), area);
    Paragraph::new(lines).block(block).render(area, buffer);
}

/// Whether an agent is still getting ready, which only its bar says.
pub(super) fn is_preparing(run: &RunView) -> bool {
    run.verdict.is_none() && run.agents.iter().any(|agent| agent.stage.is_some())
}

/// The buckets in hand alone, for beside another run.
pub(super) fn bucket_bars(run: &RunView, width: usize) -> impl Iterator<Item = Line<'static>> {
    open_buckets(run).map(move |bucket| {
        let name = Span::styled(format!("bucket {:<3}", bucket.number), theme::QUIET);
        let figures = format!("{:>8}", fraction(bucket.done, bucket.size));
        let [done, to_do] = bar(
            bucket.done,
            bucket.size,
            width.saturating_sub(name.width() + figures.len()),
            theme::ACCENT,
        );
        Line::from_iter([name, done, to_do, figures.into()])
    })
}
