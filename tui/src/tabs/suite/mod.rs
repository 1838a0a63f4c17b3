//! The Tests tab: the map of a suite, its slots over time, its running tests, and its failures by cause.

mod arrivals;
mod buckets;
mod figures;
mod keys;
mod lanes;
mod layout;
mod list;
mod map;
mod output;
mod polling;
mod results;
mod running;
mod state;
#[cfg(test)]
mod tests;

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{HorizontalAlignment, Layout, Rect};
use ratatui::text::{Line, Span};
use testrig_protocol::view::Kind;

use self::state::TestsTab;
use crate::app::App;
use crate::tab::{ShownRun, Tab};
use crate::views::run_panel;
use crate::widgets;
use crate::widgets::table::Column;

pub(super) static TAB: Tab = Tab {
    name: "Tests",
    state: || Box::new(TestsTab::default()),
    draw,
    draw_selected: output::draw,
    run: ShownRun::Of(Kind::Tests),
    has_filter: true,
    keys: keys::KEYS,
    enter: keys::ENTER,
    escape: keys::ESCAPE,
    copies: keys::copies,
    items: state::count_items,
    move_selection: state::move_selection,
    on_update: state::on_update,
    fix_selection: state::fix_selection,
    ..Tab::DEFAULT
};

fn draw(app: &App, area: Rect, buffer: &mut Buffer) {
    let Some((run, suite)) = app.state.suite() else {
        return run_panel::draw_none(app, ["suite", "test", " -- pytest"], area, buffer);
    };
    let heights = [Length(run_panel::height(run, area)), Fill(1)];
    let [above, below] = area.layout(&Layout::vertical(heights));
    let areas = layout::areas(app, run, below);
    app.tests().shows_preview.set(false);
    let mut panel = |area, draw: &dyn Fn(Rect, &mut Buffer)| app.panel(area, buffer, draw);
    panel(areas.results, &|area, buffer| {
        results::draw(app, suite, area, buffer)
    });
    panel(areas.running, &|area, buffer| {
        running::draw(app, run, area, buffer)
    });
    panel(areas.map, &|area, buffer| map::draw(app, area, buffer));
    panel(areas.lanes, &|area, buffer| {
        lanes::draw(app, run, area, buffer)
    });
    panel(areas.longest, &|area, buffer| {
        running::longest(app, area, buffer)
    });
    panel(areas.buckets, &|area, buffer| {
        buckets::bars(run, area, buffer)
    });
    panel(areas.preview, &|area, buffer| {
        output::preview(app, area, buffer)
    });
    panel(above, &|area, buffer| {
        run_panel::draw(app, run, area, buffer)
    });
}

/// The first column of a table in `area`. Each cell is a lead, and as much of the end of an id as fits.
fn id_column<'a>(cells: impl Iterator<Item = (&'a str, &'a str)>, area: Rect) -> Column<'a> {
    let widest = usize::from(area.width).saturating_sub(5) / 2;
    let cells = cells.map(|(lead, id)| {
        let lead = Span::raw(lead);
        let id = widgets::tail(id, widest.saturating_sub(lead.width()));
        Line::from_iter([lead, id])
    });
    words_column("test", 0, cells)
}

/// A column of words that is as wide as they are.
fn words_column<'a>(title: &str, spare: u8, cells: impl Iterator<Item = Line<'a>>) -> Column<'a> {
    Column {
        alignment: HorizontalAlignment::Left,
        ..Column::figures(title, spare, cells)
    }
}
