//! The Agents tab: the table, and the selected agent below it.

mod forms;
mod keys;

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};

use crate::app::App;
use crate::tab::Tab;
use crate::views::{agent_detail, agent_table};

pub(super) static TAB: Tab = Tab {
    name: "Agents",
    draw,
    needs_counters: true,
    keys: keys::KEYS,
    global_keys: keys::GLOBAL_KEYS,
    ..Tab::OF_AGENTS
};

fn draw(app: &App, area: Rect, buffer: &mut Buffer) {
    let table = agent_table::height(
        app,
        (area.height * 2 / 5).max(area.height.saturating_sub(20)),
    );
    let [table, detail] = area.layout(&Layout::vertical([Length(table), Fill(1)]));
    agent_table::draw(app, agent_table::AGENTS, table, buffer);
    agent_detail::draw(app, detail, buffer);
}
