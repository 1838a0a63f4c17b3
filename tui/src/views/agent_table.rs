//! The table of agents. Each tab picks its columns.

use ratatui::buffer::Buffer;
use ratatui::layout::HorizontalAlignment::{self, Left, Right};
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use testrig_protocol::units::{self, NONE};
use testrig_protocol::view::RunAgent;

use crate::app::{App, Order, Row};
use crate::fleet::{BUSY_PERCENT, SPARKS};
use crate::tabs::kind_of;
use crate::widgets::table::{self, Column, FRAME_HEIGHT};
use crate::{theme, widgets};

pub(crate) struct Field {
    title: &'static str,
    alignment: HorizontalAlignment,
    least_width: u16,
    cell: fn(Row<'_>) -> Option<Line<'_>>,
}

const fn text(
    title: &'static str,
    least_width: u16,
    cell: fn(Row<'_>) -> Option<Line<'_>>,
) -> Field {
    Field {
        title,
        alignment: Left,
        least_width,
        cell,
    }
}

pub(crate) const fn number(
    title: &'static str,
    least_width: u16,
    cell: fn(Row<'_>) -> Option<Line<'_>>,
) -> Field {
    Field {
        alignment: Right,
        ..text(title, least_width, cell)
    }
}

pub(crate) fn of_part(row: Row<'_>, words: fn(&RunAgent) -> String) -> Option<Line<'_>> {
    Some(words(row.part?).into())
}

pub(crate) const NAME: Field = text("agent", 6, |row| {
    Some(match row.is_marked {
        true => Line::styled(format!("✓ {}", row.agent.name), theme::ACCENT),
        false => row.agent.name.as_str().into(),
    })
});
pub(crate) const STATE: Field = text("state", 10, |row| {
    Some(theme::agent_state(row.agent).into())
});
const AWAY: Field = number("away", 0, |row| Some(row.agent.away_in_words()?.into()));
const VERSION: Field = text("version", 0, |row| {
    Some(row.agent.version.as_deref()?.into())
});
const SLOTS: Field = number("slots", 0, |row| Some(row.agent.slots?.to_string().into()));
const DISK: Field = number("disk free", 0, |row| {
    let disk = row.agent.disk?;
    let style = disk.is_nearly_full().then_some(theme::BAD);
    Some(Line::styled(
        units::bytes(disk.free_bytes),
        style.unwrap_or_default(),
    ))
});
pub(crate) const WEIGHT: Field =
    number("weight", 0, |row| Some(row.agent.weight.to_string().into()));
/// What is wrong with the agent, and what it does for its run.
const DOING: Field = text("doing", 22, |row| {
    let trouble = row.trouble.filter(|&why| why != row.agent.label());
    let mut line =
        Line::from_iter(trouble.map(|why| Span::styled(format!("! {why} "), theme::BAD)));
    if let Some((run, part)) = row.work {
        let activity = match part.stage {
            Some(stage) => stage.to_string(),
            None => kind_of(run)?.activity(row.agent, part),
        };
        line.push_span(Span::styled(format!("run {} ", run.id), theme::QUIET));
        line.push_span(activity);
    }
    Some(line).filter(|line| line.width() > 0)
});
pub(crate) const USERS: Field = number("users", 0, |row| {
    Some(units::count(row.agent.users.into()).into())
});
pub(crate) const CPU: Field = number("cpu", 4, |row| {
    Some(Line::styled(
        row.agent.counters?.cpu_in_words(),
        strain(row),
    ))
});
/// The agent's CPU in its latest seconds.
pub(crate) const CPU_BAR: Field = text("", SPARKS as u16, |row| {
    let sparks = row.cpu.into_iter().flatten().map(|&percent| {
        let share = f64::from(percent) / 100.0;
        // The highest bar leaves a gap to the row above.
        Span::styled(theme::level(0.87 * share).to_string(), theme::heat(share))
    });
    Some(Line::from_iter(sparks))
});
pub(crate) const MEMORY: Field = number("memory", 7, |row| {
    Some(units::bytes(row.agent.counters?.memory_bytes).into())
});
pub(crate) const ATTRIBUTES: Field = text("attributes", 16, |row| {
    let reason = Some(&row.agent.offline_reason).filter(|reason| !reason.is_empty());
    let reason = reason.or(row.agent.upgrade.as_ref());
    let reason = reason.map(|reason| Span::styled(format!("({reason}) "), theme::NOTABLE));
    Some(
        reason
            .into_iter()
            .chain([row.agent.attributes_in_words().into()])
            .collect(),
    )
});
pub(crate) const RATE: Field = number("rate", 7, |row| of_part(row, |p| units::rate(p.rate)));
pub(crate) const P95: Field = number("p95", 6, |row| {
    of_part(row, |p| units::latency(p.latency_ms.p95))
});

/// Columns, each with how readily it is dropped where room is short.
pub(crate) type Fields = &'static [(Field, u8)];

#[rustfmt::skip]
pub(crate) const OVERVIEW: Fields = &[
    (NAME, 0), (STATE, 0), (WEIGHT, 2), (USERS, 0), (RATE, 3), (P95, 5), (CPU, 1), (CPU_BAR, 4),
    (MEMORY, 1), (DOING, 7), (ATTRIBUTES, 6),
];
#[rustfmt::skip]
pub(crate) const AGENTS: Fields = &[
    (NAME, 0), (STATE, 0), (AWAY, 7), (VERSION, 8), (WEIGHT, 3), (SLOTS, 8), (USERS, 5), (CPU, 1),
    (CPU_BAR, 2), (MEMORY, 4), (DISK, 6), (DOING, 1), (ATTRIBUTES, 5),
];

fn strain(row: Row<'_>) -> Style {
    if row.agent.cpu_percent >= BUSY_PERCENT {
        theme::BAD
    } else {
        Style::new()
    }
}

/// The height that shows every row, or else `most`.
pub(crate) fn height(app: &App, most: u16) -> u16 {
    let rows = app.rows().len().clamp(1, most.max(1).into()) as u16;
    (rows + FRAME_HEIGHT).min(most)
}

pub(crate) fn draw(app: &App, fields: Fields, area: Rect, buffer: &mut Buffer) {
    let rows = app.rows();
    let Some(selected) = rows.position().or(rows.get(0).map(|_| 0)) else {
        return widgets::empty(theme::panel("agents"), &why_empty(app), area, buffer);
    };
    let window = table::window(rows.len(), selected, area);
    let mut notes = Vec::new();
    if !app.filter.is_empty() {
        notes.push(format!("/{}", app.filter));
    }
    notes.extend((!app.marked.is_empty()).then(|| format!("{} marked", app.marked.len())));
    if app.order != Order::Name {
        notes.push(format!("by {:?}", app.order).to_lowercase());
    }
    notes.push(match window.len() < rows.len() {
        true => format!("{} of {}", selected + 1, rows.len()),
        false => rows.len().to_string(),
    });
    let block =
        theme::panel("agents").title(Line::raw(format!(" {} ", notes.join(" · "))).right_aligned());
    let shown = Vec::from_iter(window.clone().filter_map(|index| rows.get(index)));
    let columns = fields.iter().map(|(field, spare)| Column {
        title: field.title.to_owned(),
        alignment: field.alignment,
        least_width: field.least_width,
        is_wide: [ATTRIBUTES.title, DOING.title].contains(&field.title),
        spare: *spare,
        cells: shown
            .iter()
            .map(|&row| (field.cell)(row).unwrap_or(NONE.into()))
            .collect(),
    });
    app.on_rows(area, window.clone(), selected);
    table::draw(
        block,
        columns.collect(),
        Some(selected.saturating_sub(window.start)),
        area,
        buffer,
    );
}

fn why_empty(app: &App) -> String {
    match &app.state.snapshot {
        Some(rig) if rig.agents.is_empty() => {
            format!("No agents yet. Start one: testrig worker --hub {}", app.hub)
        }
        _ => format!("No agent matches /{}. Esc clears the filter.", app.filter),
    }
}
