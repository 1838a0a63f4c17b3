//! Draws the app. Each tab has a module, and so has each panel that tabs share.

mod agent_detail;
mod agent_table;
mod agents;
mod beside;
mod console;
mod difference;
mod events;
mod figures;
mod frame;
mod load;
mod load_charts;
mod load_panels;
mod model;
mod overview;
mod pager;
mod popups;
mod replay;
mod run_panel;
mod runs;
mod suite_panels;
mod test_output;
mod tests;

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::widgets::Widget;

use crate::app::{App, Focus, Tab};
use crate::{theme, widgets};

pub(crate) fn draw(app: &App, area: Rect, buffer: &mut Buffer) {
    let [header, body, event, footer] = area.layout(&Layout::vertical([
        Length(1),
        Fill(1),
        Length(1),
        Length(1),
    ]));
    frame::header(app, header, buffer);
    match (app.focus, app.tab) {
        _ if app.state.snapshot.is_none() => {}
        (Focus::Detail, _) => agent_detail::draw(app, body, buffer),
        (Focus::Text, _) => {
            let lines = testrig_protocol::units::printable_lines(&app.text.1).into_iter();
            pager::draw(
                app,
                &app.text.0,
                lines
                    .map(|line| (runs::style_of_finding(&line), line))
                    .map(|(style, line)| (line, style)),
                body,
                buffer,
            );
        }
        (_, Tab::Runs) => runs::draw(app, body, buffer),
        (Focus::Output, Tab::Load) => load_panels::sample(app, body, buffer),
        (Focus::Output, Tab::Replay) => difference::draw(app, body, buffer),
        (_, Tab::Replay) => replay::draw(app, body, buffer),
        (Focus::Output, Tab::Model) => model::details(app, body, buffer),
        (_, Tab::Model) => model::draw(app, body, buffer),
        (_, Tab::Console) => console::draw(app, body, buffer),
        (Focus::Output, _) => test_output::draw(app, body, buffer),
        (_, Tab::Tests) => tests::draw(app, body, buffer),
        (_, Tab::Overview) => overview::draw(app, body, buffer),
        (_, Tab::Agents) => agents::draw(app, body, buffer),
        (_, Tab::Load) => load::draw(app, body, buffer),
    }
    // What is on show is no longer known to be true.
    if app.state.lost.is_some() && app.tab != Tab::Console {
        buffer.set_style(body, theme::QUIET);
    }
    let width = event.width.into();
    widgets::shortened(&events::line(app, width), width).render(event, buffer);
    frame::footer(app, footer.width.into()).render(footer, buffer);
    match app.focus {
        Focus::Help => popups::help(app, body, buffer),
        Focus::Form if let Some(form) = app.form() => popups::form(form, body, buffer),
        Focus::Asking(question, choice) => popups::question(app, question, choice, body, buffer),
        _ => {}
    }
}

/// Divides `area` into equal columns.
fn side_by_side<const N: usize>(area: Rect) -> [Rect; N] {
    area.layout(&Layout::horizontal([Fill(1); N]))
}

/// Divides `area` into two rows of two.
fn quarters(area: Rect) -> [Rect; 4] {
    let rows: [Rect; 2] = area.layout(&Layout::vertical([Fill(1); 2]));
    let [[a, b], [c, d]] = rows.map(side_by_side);
    [a, b, c, d]
}
