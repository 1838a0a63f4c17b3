//! What the Console shows until it has an answer: how to use it, and what has happened on the rig.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Padding, Paragraph, Widget};

use crate::app::App;
use crate::views::{events, pager};
use crate::{theme, widgets};

const KEY_WIDTH: usize = 7;

/// Each step of making a script has its key, what that does, and what a wide panel adds.
#[rustfmt::skip]
const STEPS: [[&str; 3]; 7] = [
    ["Enter", "edits the selected field.", "Start with the primary server. Tab goes to the next field, and Esc ends the editing."],
    ["s", "sends the request.", "The secondary server gets it if the primary cannot be reached. Cookies are sent back, so you can log in."],
    ["c", "captures the exchange.", "It joins the queue, with its response as the known-good one."],
    ["g", "generates the script.", "Each exchange of the queue becomes a case, which `testrig replay` can check against another server."],
    ["r", "runs the script once.", "Each case gets a line here, with what differs."],
    ["w", "saves the servers.", "They go into the config file, which also gives the TLS settings and the timeouts."],
    ["x", "clears the queue.", "The cookies go with it."],
];

fn lines(width: usize, is_long: bool) -> Vec<Line<'static>> {
    let step = |[key, what, more]: [&str; 3]| {
        let text = format!("{what} {}", if is_long { more } else { "" });
        let lines = widgets::wrapped(&text, Style::new(), width.saturating_sub(KEY_WIDTH));
        let keys = [key].into_iter().chain(std::iter::repeat(""));
        Vec::from_iter(keys.zip(lines).map(|(key, mut line)| {
            let key = Span::styled(format!("{key:KEY_WIDTH$}"), theme::ACCENT.bold());
            line.spans.insert(0, key);
            line
        }))
    };
    STEPS.into_iter().flat_map(step).collect()
}

pub(super) fn draw(app: &App, area: Rect, buffer: &mut Buffer) {
    let is_long = lines(pager::width(area), true).len() + 2 <= usize::from(area.height / 3 * 2);
    let height = lines(pager::width(area), is_long).len() as u16 + 2;
    let [above, below] = area.layout(&Layout::vertical([Length(height), Fill(1)]));
    app.panel(above, buffer, |area, buffer| {
        let block = theme::panel("from a request to a script").padding(Padding::horizontal(1));
        let steps = lines(pager::width(area), is_long || app.panels.is_enlarged);
        Paragraph::new(steps).block(block).render(area, buffer)
    });
    if let Some(rig) = &app.state.snapshot {
        app.panel(below, buffer, |area, buffer| {
            events::list(rig, area, buffer)
        });
    }
}
