//! The panels of the Replay tab: what differs, by cause, by type of request and by agent.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{HorizontalAlignment, Layout, Rect};
use ratatui::style::Style;
use ratatui::text::Line;
use testrig_protocol::replay::{Counts, ReplayView, TypeView};
use testrig_protocol::units;
use testrig_protocol::view::RunView;

use super::TAB;
use crate::app::App;
use crate::views::run_panel;
use crate::widgets::table::{self, Column, FRAME_HEIGHT};
use crate::{theme, widgets};

/// From this width on, the agents are beside the types and not under them.
const WIDE: u16 = 130;

pub(super) fn draw(app: &App, area: Rect, buffer: &mut Buffer) {
    let Some((run, replay)) = app.state.replay() else {
        return run_panel::draw_none(
            app,
            ["replay", "replay SCRIPT --target URL", ""],
            area,
            buffer,
        );
    };
    let above = run_panel::height(run, area);
    let height = |rows: usize, share: u16| {
        (rows.clamp(1, 100) as u16 + FRAME_HEIGHT).min(area.height.saturating_sub(above) / share)
    };
    let heights = [
        Length(above),
        Length(height(replay.causes.len(), 2)),
        Fill(1),
    ];
    let [above, middle, below] = area.layout(&Layout::vertical(heights));
    let [left, right] = below.layout(&match area.width {
        WIDE.. => Layout::horizontal([Fill(5), Fill(3)]),
        _ if below.height >= 16 => Layout::vertical([Fill(1), Length(height(run.agents.len(), 4))]),
        _ => Layout::horizontal([Fill(1), Length(28)]),
    });
    run_panel::draw(app, run, above, buffer);
    causes(app, replay, middle, buffer);
    types(replay, left, buffer);
    agents(run, right, buffer);
}

pub(super) fn causes(app: &App, replay: &ReplayView, area: Rect, buffer: &mut Buffer) {
    let (block, own_tab) = (theme::panel("causes"), *app.tab == TAB);
    let Some((selected, _)) = app.selected_cause() else {
        return widgets::empty(block, "No case has mismatched.", area, buffer);
    };
    let window = table::window(
        replay.causes.len(),
        if own_tab { selected } else { 0 },
        area,
    );
    let shown = || replay.causes[window.clone()].iter();
    let reasons = shown().map(|one| {
        let (mark, style) = theme::of_reason(Some(one.reason));
        Line::styled(format!("{mark} {}", one.reason), style)
    });
    let columns = vec![
        Column::figures(
            "cases",
            0,
            shown().map(|one| units::count(one.count).into()),
        ),
        Column {
            alignment: HorizontalAlignment::Left,
            ..Column::figures("reason", 1, reasons)
        },
        Column::wide("cause", shown().map(|one| one.cause.as_str().into())),
    ];
    let note = match own_tab {
        true => format!(" {} of {} ", selected + 1, replay.causes.len()),
        false => format!(
            " {}, all on tab {} ",
            replay.causes.len(),
            crate::tabs::number(&TAB)
        ),
    };
    table::draw(
        block.title(Line::raw(note).right_aligned()),
        columns,
        own_tab.then(|| selected.saturating_sub(window.start)),
        area,
        buffer,
    );
}

fn counts(all: impl Iterator<Item = Counts> + Clone) -> [Column<'static>; 4] {
    let column = |title, spare, style: Style, figure: fn(Counts) -> u64| {
        let cell = |count| {
            Line::styled(
                units::count(count),
                if count > 0 { style } else { theme::QUIET },
            )
        };
        Column::figures(title, spare, all.clone().map(figure).map(cell))
    };
    [
        column("cases", 2, Style::new(), |counts| counts.cases),
        column("mismatched", 0, theme::BAD, |counts| counts.mismatched),
        column("errors", 3, theme::BAD, |counts| counts.errors),
        column("blocked", 4, theme::NOTABLE, |counts| counts.blocked),
    ]
}

pub(super) fn types(replay: &ReplayView, area: Rect, buffer: &mut Buffer) {
    let block = widgets::note_overflow(theme::panel("request types"), replay.types.len() + 1, area);
    if replay.types.is_empty() {
        return widgets::empty(block, "Fills as cases are played.", area, buffer);
    }
    let shown = || replay.types.iter().take(area.height.into());
    let widest = shown()
        .map(|one| one.kind.len() as u16)
        .max()
        .unwrap_or(0)
        .min(area.width / 3);
    let mut columns = vec![Column {
        least_width: widest,
        ..Column::wide("type", shown().map(|one| one.kind.as_str().into()))
    }];
    columns.extend(counts(shown().map(|one| one.counts)));
    let old = shown().map(|one| units::latency(one.old_ms).into());
    let new = shown().map(|one| units::latency(one.new_ms).into());
    columns.extend([
        Column::figures("old", 1, old),
        Column::figures("new", 1, new),
    ]);
    let change = |one: &TypeView| match one.old_ms.zip(one.new_ms).filter(|(old, _)| *old > 0.0) {
        Some((old, new)) => format!("{:+.0}%", 100.0 * (new / old - 1.0)).into(),
        None => units::NONE.into(),
    };
    columns.push(Column::figures("change", 5, shown().map(change)));
    table::draw(block, columns, None, area, buffer);
}

fn agents(run: &RunView, area: Rect, buffer: &mut Buffer) {
    let block = widgets::note_overflow(theme::panel("agents"), run.agents.len() + 1, area);
    if run.agents.is_empty() {
        return widgets::empty(block, "No agent has joined this run.", area, buffer);
    }
    let shown = || run.agents.iter().take(area.height.into());
    let names =
        shown().map(|one| format!("{}{}", if one.lost { "✗ " } else { "" }, one.name).into());
    let mut columns = vec![Column {
        least_width: 8,
        ..Column::wide("agent", names)
    }];
    columns.push(Column::figures(
        "threads",
        5,
        shown().map(|one| units::count(one.users.into()).into()),
    ));
    columns.extend(counts(shown().map(|one| one.replay.unwrap_or_default())));
    table::draw(block, columns, None, area, buffer);
}
