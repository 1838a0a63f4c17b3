//! Draws the app: the frame around the open tab, and the panels that tabs share.

pub mod agent_detail;
pub mod agent_table;
pub mod events;
mod frame;
pub mod pager;
mod popups;
pub mod run_panel;

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Style;
use ratatui::widgets::Widget;

use crate::app::{App, Focus};
use crate::keymap::is_browsing;
use crate::{theme, widgets};

pub(crate) fn draw(app: &App, area: Rect, buffer: &mut Buffer) {
    let [header, body, event, footer] = area.layout(&Layout::vertical([
        Length(1),
        Fill(1),
        Length(1),
        Length(1),
    ]));
    app.targets.clear();
    app.panels.begin_frame(body);
    frame::header(app, header, buffer);
    match app.focus {
        _ if app.state.snapshot.is_none() => {}
        Focus::Detail => agent_detail::draw(app, body, buffer),
        Focus::Text => {
            let lines = testrig_protocol::units::printable_lines(&app.text.1).into_iter();
            pager::draw(
                app,
                &app.text.0,
                lines
                    .map(|line| (style_of_finding(&line), line))
                    .map(|(style, line)| (line, style)),
                body,
                buffer,
            );
        }
        Focus::Output => (app.tab.draw_selected)(app, body, buffer),
        _ => (app.tab.draw)(app, body, buffer),
    }
    // What is on show is no longer known to be true.
    if app.state.lost.is_some() && app.tab.needs_hub {
        buffer.set_style(body, theme::QUIET);
    }
    let width = event.width.into();
    widgets::shortened(&events::line(app, width), width).render(event, buffer);
    // The mouse does not reach what lies under a popup or a field.
    if app.menu.is_some() || !is_browsing(app) {
        app.targets.clear();
    }
    frame::footer(app, footer, buffer);
    match app.focus {
        _ if let Some(menu) = &app.menu => popups::menu(app, menu, body, buffer),
        Focus::Help => popups::help(app, body, buffer),
        Focus::Form if let Some(form) = app.form() => popups::form(form, body, buffer),
        Focus::Asking(choice) if let Some(question) = &app.question => {
            popups::question(app, question, choice, body, buffer)
        }
        _ => {}
    }
}

/// Divides `area` into equal columns.
pub(crate) fn side_by_side<const N: usize>(area: Rect) -> [Rect; N] {
    area.layout(&Layout::horizontal([Fill(1); N]))
}

/// Divides `area` into two rows of two.
pub(crate) fn quarters(area: Rect) -> [Rect; 4] {
    let rows: [Rect; 2] = area.layout(&Layout::vertical([Fill(1); 2]));
    let [[a, b], [c, d]] = rows.map(side_by_side);
    [a, b, c, d]
}

/// The style of a line of a comparison, whose last column is its finding.
fn style_of_finding(line: &str) -> Style {
    match line.rsplit("  ").next() {
        Some("worse") => theme::BAD,
        Some("better") => theme::GOOD,
        Some("cannot tell") => theme::NOTABLE,
        _ => Style::new(),
    }
}

/// Divides `area` into two rows, if each has room for a table. Otherwise the first row has it all.
pub(crate) fn halves_if_tall(area: Rect) -> [Rect; 2] {
    let half = Some(area.height / 2).filter(|&half| half >= 6);
    area.layout(&Layout::vertical([Fill(1), Length(half.unwrap_or(0))]))
}
