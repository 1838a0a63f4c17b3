//! The Load tab: charts with a time cursor, the figures of steps and agents, and the failures.
//!
//! The feed brings the [`points`] of every second. [`fetch`] adds all series to the [`timeline`], and a
//! [`digest`] of them is computed for the [`subject`] and the seconds that the person has chosen.

mod axis;
mod baseline;
mod charts;
mod cursor;
mod digest;
mod distribution;
mod fetch;
mod figures;
mod findings;
mod keys;
mod lines;
mod lists;
mod panels;
mod points;
mod script;
mod spikes;
mod state;
mod subject;
#[cfg(test)]
mod tests;
mod timeline;

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::Line;
use testrig_protocol::view::{Kind, LoadView, RunView};

use self::charts::Charts;
use self::lists::List;
use self::state::LoadTab;
use crate::app::{App, Focus};
use crate::tab::{KeyAction, ShownRun, Tab};
use crate::views::{pager, run_panel};
use crate::widgets;
use crate::widgets::table::FRAME_HEIGHT;

pub(super) static TAB: Tab = Tab {
    name: "Load",
    state: || Box::new(LoadTab::default()),
    draw,
    draw_selected: panels::sample,
    run: ShownRun::Of(Kind::Load),
    has_filter: true,
    keys: keys::KEYS,
    global_keys: keys::SCALE_KEYS,
    enter: KeyAction {
        word: |app| panels::selected_sample(app).map(|_| "open"),
        act: panels::open_sample,
    },
    escape: keys::ESCAPE,
    copies: |app| {
        let sample = panels::selected_sample(app);
        Vec::from_iter(sample.map(|sample| ("the failed request", sample.request.clone())))
    },
    items: |app| app.load_items().len(),
    move_selection: lists::move_selection,
    on_update: state::on_update,
    fix_selection: |app| {
        app.load_tab().agent_rows.take();
        if app.focus == Focus::Tab || script::of(app).is_none() {
            app.load_tab_mut().open_part = None;
        }
        let has_page = app.load_tab().open_part.is_some() || panels::selected_sample(app).is_some();
        if *app.tab == TAB && app.focus == Focus::Output && !has_page {
            app.close_item(&TAB);
        }
        state::refresh(app);
    },
    stays_open: |app| *app.tab == TAB && !app.load_tab().cursor.is_live(),
    ..Tab::DEFAULT
};

/// From this height on, there is room for the mean times, the status codes and the events.
const TALL: u16 = 34;
/// From this width on, two lists stand side by side, and the small panels all fit.
const WIDE: u16 = 150;
const LEAST_CHART: u16 = 7;

/// The lines of the run's panel. Those about the cursor and the baseline come before the thresholds.
fn headlines(app: &App, run: &RunView, load: &LoadView, area: Rect) -> Vec<Line<'static>> {
    let (tab, width) = (app.load_tab(), pager::width(area));
    let (mut lines, mut own) = (run_panel::lines(app, run, area), Vec::new());
    let chosen = tab.cursor.chosen.as_ref();
    own.extend(chosen.map(|chosen| findings::chosen(app, run, chosen, width)));
    own.extend((chosen.is_some() || tab.baseline.is_some()).then(|| findings::slower(app, load)));
    own.extend(chosen.map(|chosen| findings::meanwhile(app, run, load, chosen)));
    // The figures of the chosen seconds take the place of the whole run's.
    let figures = lines.len().min(2 - usize::from(chosen.is_some()))..lines.len().min(2);
    lines.splice(
        figures,
        own.iter().map(|line| widgets::shortened(line, width)),
    );
    lines
}

fn draw(app: &App, area: Rect, buffer: &mut Buffer) {
    let Some((run, load)) = app.state.load() else {
        return run_panel::draw_none(app, ["load", "load URL", ""], area, buffer);
    };
    let (tab, lines) = (app.load_tab(), headlines(app, run, load, area));
    let (is_tall, is_wide) = (area.height >= TALL, area.width >= WIDE);
    let beside = if tab.list == List::Agents {
        List::Steps
    } else {
        List::Agents
    };
    let above = run_panel::height_of(&lines, area);
    let failures = (load.samples.len() as u16).min(area.height / 8);
    let below = match failures {
        _ if is_tall => failures.max(5) + 2,
        0 => 0,
        _ if tab.cursor.chosen.is_some() || area.height < 24 => 3,
        _ => failures + 2,
    };
    // On a low screen, the failures take the place of a script's panels.
    let of_script = match &load.script {
        Some(_) if is_tall => area.height / 6 + 1,
        Some(_) if failures == 0 => 4,
        _ => 0,
    };
    let shown = [Some(tab.list), is_wide.then_some(beside)]
        .into_iter()
        .flatten();
    let rows = shown
        .map(|list| list.rows(app, load).len())
        .max()
        .unwrap_or(0);
    let room = area
        .height
        .saturating_sub(above + below + of_script + LEAST_CHART);
    let table = (rows.min(usize::from(area.height / 5)) as u16 + FRAME_HEIGHT)
        .min(room.max(FRAME_HEIGHT + 1));
    let heights = [
        Length(above),
        Fill(1),
        Length(table),
        Length(of_script),
        Length(below),
    ];
    let [above, charts, table, of_script, below] = area.layout(&Layout::vertical(heights));

    Charts::new(app, run, load).draw_view(tab.view, charts, buffer);
    let halves: [Rect; 2] = table.layout(&Layout::horizontal([Fill(1), Fill(is_wide.into())]));
    // The steps stay on the left, whichever list has the pointer.
    let mut tables = [tab.list, beside];
    tables.sort_by_key(|&list| is_wide && list == List::Agents);
    for (list, area) in tables.into_iter().zip(halves) {
        app.panel(area, buffer, |area, buffer| {
            lists::draw(app, list, load, area, buffer)
        });
    }
    if let Some(own) = &load.script {
        script::draw_panels(app, own, of_script, buffer);
    }
    let width = |width, least| {
        Length(if is_tall && area.width >= least {
            width
        } else {
            0
        })
    };
    let widths = [
        width(34, 0),
        width(28, 110),
        Fill(1),
        width(area.width / 3, WIDE),
    ];
    let [time, statuses, failures, events] = below.layout(&Layout::horizontal(widths));
    app.panel(failures, buffer, |area, buffer| {
        panels::failures(app, load, area, buffer)
    });
    app.panel(time, buffer, |area, buffer| {
        panels::time(app, load, area, buffer)
    });
    app.panel(statuses, buffer, |area, buffer| {
        panels::statuses(app, load, area, buffer)
    });
    app.panel(events, buffer, |area, buffer| {
        panels::events(app, run, load, area, buffer)
    });
    app.panel(above, buffer, |area, buffer| {
        run_panel::draw_lines(app, run, lines, area, buffer)
    });
}
