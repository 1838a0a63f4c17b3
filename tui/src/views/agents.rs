//! The Agents tab: the table, and the selected agent below it.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};

use super::{agent_detail, agent_table};
use crate::app::App;

pub(super) fn draw(app: &App, area: Rect, buffer: &mut Buffer) {
    let table = agent_table::height(
        app,
        (area.height * 2 / 5).max(area.height.saturating_sub(20)),
    );
    let [table, detail] = area.layout(&Layout::vertical([Length(table), Fill(1)]));
    agent_table::draw(app, agent_table::AGENTS, table, buffer);
    agent_detail::draw(app, detail, buffer);
}
