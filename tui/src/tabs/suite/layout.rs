//! Where the panels of the Tests tab go. A panel without room gets an empty area, and `z` shows it.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use testrig_protocol::view::RunView;

use super::{buckets, lanes, map};
use crate::app::App;
use crate::views::side_by_side;
use crate::widgets::table::FRAME_HEIGHT;

/// From this width on, panels stand side by side.
const WIDE: u16 = 130;
const BORDERS: u16 = 2;

#[derive(Default)]
pub(super) struct Areas {
    pub results: Rect,
    pub running: Rect,
    pub map: Rect,
    pub lanes: Rect,
    pub preview: Rect,
    pub buckets: Rect,
    pub longest: Rect,
}

/// The least height that is of use to a panel, and the height that its content needs.
#[derive(Clone, Copy)]
struct Need(u16, u16);

const NOTHING: Need = Need(0, 0);

impl Need {
    fn of_table(rows: usize, least_rows: u16) -> Self {
        let height = rows.min(1000) as u16 + FRAME_HEIGHT;
        Self(height.min(least_rows + FRAME_HEIGHT), height)
    }

    fn if_so(self, is_wanted: bool) -> Self {
        if is_wanted { self } else { NOTHING }
    }
}

/// Gives each panel in turn its least height, if that fits. Then all grow together, as far as they
/// need. The last one on show takes what is left.
fn heights<const N: usize>(mut room: u16, needs: [Need; N]) -> [u16; N] {
    let mut heights = needs.map(|Need(least, _)| {
        let height = if least <= room { least } else { 0 };
        room -= height;
        height
    });
    let rounds = room;
    for _ in 0..rounds {
        for (height, Need(_, need)) in heights.iter_mut().zip(needs) {
            if room > 0 && (1..need).contains(height) {
                (*height, room) = (*height + 1, room - 1);
            }
        }
    }
    if let Some(last) = heights.iter_mut().rfind(|height| **height > 0) {
        *last += room;
    }
    heights
}

fn stack<const N: usize>(area: Rect, heights: [u16; N]) -> [Rect; N] {
    area.layout(&Layout::vertical(heights.map(Length)))
}

pub(super) fn areas(app: &App, run: &RunView, area: Rect) -> Areas {
    let (tab, is_live) = (app.tests(), run.verdict.is_none());
    // The height follows the slots, so that the panels stay still while tests come and go.
    let slots = run.agents.iter().flat_map(|agent| &agent.tests);
    let slots = slots.map(|part| part.slots as usize).sum::<usize>();
    let rows = slots.max(app.running_tests().len()).max(1);
    let running = Need::of_table(rows.min(area.height as usize / 4 + 1), 3).if_so(is_live);
    let results = Need::of_table(tab.list.rows.len(), 5);
    let lanes = Need(lanes::height(app).min(5), lanes::height(app));
    let buckets = (run.agents.len() * if is_live { 2 } else { 1 }).clamp(1, 10) as u16 + BORDERS;
    let is_preparing = buckets::is_preparing(run);
    let has_selection = is_live || tab.selection.is_some();
    let mut areas = Areas::default();

    if area.width < WIDE {
        let map = Need(3, map::height(app, area.width, 1).min(area.height / 3));
        let (buckets, text) = (Need(buckets.min(5), buckets), Need(8, 8));
        let [results, running, first, map, lanes, last, preview, longest] = heights(
            area.height,
            [
                results,
                running,
                buckets.if_so(is_preparing),
                map,
                lanes,
                buckets.if_so(!is_preparing),
                text.if_so(has_selection),
                text.if_so(!has_selection),
            ],
        );
        [
            areas.map,
            areas.lanes,
            areas.buckets,
            areas.running,
            areas.results,
            areas.preview,
            areas.longest,
        ] = stack(
            area,
            [map, lanes, first + last, running, results, preview, longest],
        );
        return areas;
    }

    let columns = Layout::horizontal([Fill(2), Fill(1)]);
    let [map, _] = area.layout(&columns);
    let top = map::height(app, map.width, 2)
        .max(buckets)
        .min(area.height / 4 + 1);
    let lanes = Need(lanes.0, lanes.1.min(area.height / 3));
    let lists = Need(running.0 + results.0, running.1 + results.1);
    let [lists, top, lanes] = heights(area.height, [lists, Need(3, top), lanes]);
    let lanes = lanes.min(lanes::height(app)).min(area.height / 3);
    let [top, lanes, rest] = stack(area, [top, lanes, lists.max(area.height - top - lanes)]);
    [areas.map, areas.buckets] = top.layout(&columns);
    areas.lanes = lanes;
    let [mut left, right] = side_by_side(rest);
    match has_selection {
        true => areas.preview = right,
        false => left = rest,
    }
    let [results, running, longest] = heights(left.height, [results, running, Need(6, 6)]);
    let [results, running, longest] = match longest {
        0 => [left.height - running, running, 0],
        _ => [results, running, longest],
    };
    [areas.running, areas.results, areas.longest] = stack(left, [running, results, longest]);
    areas
}
