//! The Agents tab: the fleet at a glance, the table, and the selected agent below it.

mod forms;
mod grid;
mod keys;

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::Text;
use ratatui::widgets::Widget;

use crate::app::App;
use crate::tab::Tab;
use crate::views::{agent_detail, agent_table, run_panel};

pub(super) static TAB: Tab = Tab {
    name: "Agents",
    state: || Box::new(grid::ChosenCounter::default()),
    draw,
    needs_counters: true,
    keys: keys::KEYS,
    global_keys: keys::GLOBAL_KEYS,
    ..Tab::OF_AGENTS
};

/// The table has room for this many agents before the grid takes any.
const LEAST_TABLE: u16 = 4;
/// The table has this height, if it can fill it, before the selected agent takes any.
const TABLE_BEFORE_DETAIL: u16 = 7;
/// Below this height, the selected agent is left to Enter.
const LEAST_DETAIL: u16 = 8;
const TALLEST_DETAIL: u16 = 20;

fn draw(app: &App, area: Rect, buffer: &mut Buffer) {
    let summary = grid::summary(app, area.width.into());
    let (count, whole) = (app.rows().len(), agent_table::height(app, u16::MAX - 3));
    let least = count
        .div_ceil(usize::from(area.width.saturating_sub(2)).max(1))
        .min(1000) as u16
        + 2;
    // The run's line gives way to the last row of the grid.
    let area = match area.height == summary.len() as u16 + least + LEAST_TABLE {
        true => area,
        false => run_panel::draw_line(app, area, buffer),
    };
    let [above, area] = area.layout(&Layout::vertical([Length(summary.len() as u16), Fill(1)]));
    if !app.panels.is_enlarged {
        Text::from(summary).render(above, buffer);
    }
    // A grid says no more than a table that shows every agent.
    let height = least
        .max(area.height / 3)
        .min(area.height.saturating_sub(LEAST_TABLE));
    let is_needless = count == 0 || whole + LEAST_DETAIL <= area.height && area.height < 30;
    let grid = if is_needless {
        0
    } else {
        grid::height(count, Rect { height, ..area })
    };
    let rest = area.height - grid;
    let table = whole
        .min(
            (rest * 2 / 5)
                .max(rest.saturating_sub(TALLEST_DETAIL))
                .max(TABLE_BEFORE_DETAIL),
        )
        .min(rest);
    let table = if rest - table < LEAST_DETAIL {
        rest
    } else {
        table
    };
    let [grid, table, detail] =
        area.layout(&Layout::vertical([Length(grid), Length(table), Fill(1)]));
    app.panel(grid, buffer, |area, buffer| grid::draw(app, area, buffer));
    app.panel(table, buffer, |area, buffer| {
        agent_table::draw(app, agent_table::AGENTS, area, buffer)
    });
    app.panel(detail, buffer, |area, buffer| {
        agent_detail::draw(app, area, buffer)
    });
}
