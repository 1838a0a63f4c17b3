//! The panels of the Replay tab: what differs, by cause, by type of request and by agent.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{HorizontalAlignment, Layout, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use testrig_protocol::replay::{Counts, ReplayView, TypeView};
use testrig_protocol::units;
use testrig_protocol::view::RunView;

use super::{TAB, difference};
use crate::app::App;
use crate::views::run_panel;
use crate::widgets::table::{self, Column, FRAME_HEIGHT};
use crate::{theme, widgets};

/// From this width on, the agents are beside the causes.
const WIDE: u16 = 130;
const TALL: u16 = 30;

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
    let (is_wide, is_tall) = (area.width >= WIDE, area.height >= TALL);
    // A tall screen shows the difference under the tables, which then take only the room that they need.
    let has_preview = is_tall && !replay.causes.is_empty();
    let (causes_height, types_height) = (
        height(replay.causes.len(), if is_tall { 4 } else { 2 }),
        height(replay.types.len(), 3),
    );
    let heights = [
        Length(above),
        Length(causes_height),
        if has_preview {
            Length(types_height)
        } else {
            Fill(1)
        },
        Fill(has_preview.into()),
    ];
    let [above, middle, below, preview] = area.layout(&Layout::vertical(heights));
    let [left, right] = middle.layout(&Layout::horizontal([
        Fill(5),
        Fill(if is_wide { 3 } else { 0 }),
    ]));
    app.panel(left, buffer, |area, buffer| {
        causes(app, replay, area, buffer)
    });
    app.panel(below, buffer, |area, buffer| {
        types(app, replay, area, buffer)
    });
    app.panel(preview, buffer, |area, buffer| {
        difference::preview(app, area, buffer)
    });
    app.panel(right, buffer, |area, buffer| agents(run, area, buffer));
    app.panel(above, buffer, |area, buffer| {
        run_panel::draw(app, run, area, buffer)
    });
}

/// What a cause is called in the titles of the table of types.
pub(super) fn letter(index: usize) -> String {
    let letters = ('A'..='Z').chain('a'..='z');
    letters.cycle().nth(index).into_iter().collect()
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
            "",
            0,
            window
                .clone()
                .map(|index| Line::styled(letter(index), theme::ACCENT)),
        ),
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
    if own_tab {
        app.on_rows(area, window.clone(), selected);
    }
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
        column("mismatched", 1, theme::BAD, |counts| counts.mismatched),
        column("errors", 3, theme::BAD, |counts| counts.errors),
        column("blocked", 4, theme::NOTABLE, |counts| counts.blocked),
    ]
}

/// The types of request, with a column for each cause. Those that have the selected cause come first.
pub(super) fn types(app: &App, replay: &ReplayView, area: Rect, buffer: &mut Buffer) {
    let title = if replay.causes.is_empty() {
        "request types"
    } else {
        "request types by cause"
    };
    let mut block = widgets::note_overflow(theme::panel(title), replay.types.len() + 1, area);
    if replay.types.is_empty() {
        return widgets::empty(block, "Fills as cases are played.", area, buffer);
    }
    let selected = app.selected_cause().filter(|_| *app.tab == TAB);
    let mut types = Vec::from_iter(&replay.types);
    if let Some((index, cause)) = selected.filter(|(_, cause)| !cause.types.is_empty()) {
        types.sort_by_key(|one| std::cmp::Reverse(cause.types.get(&one.kind)));
        let touched = units::counted(cause.types.len() as u64, "type");
        block =
            block.title(Line::raw(format!(" {} is in {touched} ", letter(index))).right_aligned());
    }
    let shown = || types.iter().copied().take(area.height.into());
    let widest = shown()
        .map(|one| one.kind.len() as u16)
        .max()
        .unwrap_or(0)
        .min(area.width / 3);
    let mut columns = vec![Column {
        least_width: widest,
        // The cells of the causes stay near to the names.
        is_wide: area.width < WIDE,
        ..Column::wide("type", shown().map(|one| one.kind.as_str().into()))
    }];
    let most = (replay.causes.iter().flat_map(|cause| cause.types.values()))
        .fold(1, |most, &count| count.max(most));
    // Runs from version 0.1.0 have no counts by type.
    for (index, cause) in replay
        .causes
        .iter()
        .enumerate()
        .filter(|(_, one)| !one.types.is_empty())
    {
        let cell = |one: &TypeView| match cause.types.get(&one.kind) {
            None => Line::styled("·", theme::FAINT),
            Some(&count) => {
                let (mark, style) = theme::shade((count as f64).ln_1p() / (most as f64).ln_1p());
                Line::from_iter([
                    units::short(count as f64).into(),
                    Span::styled(mark.to_string().repeat(2), style),
                ])
            }
        };
        let is_selected = selected.is_some_and(|(selected, _)| selected == index);
        let (title, spare) = if is_selected {
            (format!("▶{}", letter(index)), 0)
        } else {
            (letter(index), 2)
        };
        columns.push(Column::figures(&title, spare, shown().map(cell)));
    }
    columns.extend(counts(shown().map(|one| one.counts)));
    let old = shown().map(|one| units::latency(one.old_ms).into());
    let new = shown().map(|one| units::latency(one.new_ms).into());
    columns.extend([
        Column::figures("old", 3, old),
        Column::figures("new", 3, new),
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
