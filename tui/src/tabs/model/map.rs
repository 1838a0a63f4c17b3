//! The map of a model's coverage: each vertex with the edges that leave it, filled as they are passed.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Padding, Paragraph, Widget};
use testrig_client::Error;
use testrig_model::{Document, Graph, Place};
use testrig_protocol::model::{ElementId, ModelView};
use testrig_protocol::{RunId, Time};

use super::{ModelTab, TAB};
use crate::app::App;
use crate::tasks::Connection;
use crate::{theme, widgets};

#[derive(Default)]
pub(super) struct Map {
    run: Option<(RunId, Time)>,
    connection: Connection,
    is_fetching: bool,
    /// The hub's time at the last fetch, and how far the execution had come by then.
    fetched: Option<(Time, (u64, bool))>,
    pub places: Vec<Place>,
    pub visits: Vec<u32>,
    pub failed: Option<ElementId>,
}

/// Fetches the graph once, and the visits whenever they have changed, while the tab is open.
pub(super) fn refresh(app: &mut App) {
    let (Some((run, model)), Some(rig)) = (app.state.model(), &app.state.snapshot) else {
        return;
    };
    let (key, now, state) = (
        (run.id, run.submitted_at),
        rig.now,
        (model.length, run.verdict.is_some()),
    );
    let is_open = *app.tab == TAB;
    let map = &mut app.tab_state_mut::<ModelTab>().map;
    if map.run != Some(key) {
        *map = Map {
            run: Some(key),
            ..Map::default()
        };
    }
    let is_fresh = |(at, known): (Time, _)| at == now || known == state && !map.places.is_empty();
    if !is_open || map.is_fetching || map.fetched.is_some_and(is_fresh) {
        return;
    }
    (map.is_fetching, map.fetched) = (true, Some((now, state)));
    let (connection, needs_graph) = (map.connection.clone(), map.places.is_empty());
    app.spawn(async move |context| {
        let fetch = async {
            let (mut client, mut places) = (connection.take(&context).await?, Vec::new());
            if needs_graph {
                let (names, text) = client.model_of(key.0).await?;
                let graph = Document::stored(&names, &text)
                    .ok()
                    .and_then(|one| Graph::new(one).ok());
                places = graph.map(|graph| graph.places()).unwrap_or_default();
            }
            let view = client.run(key.0).await?.model.unwrap_or_default();
            connection.put_back(client);
            Ok::<_, Error>((places, view))
        };
        let fetched = fetch.await;
        let apply = move |app: &mut App| {
            let map = &mut app.tab_state_mut::<ModelTab>().map;
            if map.run != Some(key) {
                return;
            }
            map.is_fetching = false;
            match fetched {
                Ok((places, view)) => {
                    map.places.extend(places);
                    map.failed = view
                        .failure
                        .and_then(|failure| failure.trail.last().copied());
                    map.visits = view.visits;
                }
                Err(_) => map.fetched = Some((now, Default::default())),
            }
        };
        context.update(apply).await;
    });
}

impl Map {
    fn is_covered(&self, id: ElementId) -> bool {
        self.visits
            .get(id.index())
            .is_some_and(|&visits| visits > 0)
    }

    fn cell(&self, id: ElementId, [covered, uncovered]: [char; 2]) -> (char, Style) {
        match self.is_covered(id) {
            _ if self.failed == Some(id) => ('✗', theme::BAD.bold()),
            true => (covered, theme::GOOD),
            false => (uncovered, Style::new()),
        }
    }

    /// A vertex and its edges. `named` says which of the two have their names.
    fn spans(&self, place: &Place, named: [bool; 2], current: &[&str]) -> Vec<Line<'static>> {
        let span = |(id, name): &(ElementId, String), marks, is_named| {
            let (mark, style) = self.cell(*id, marks);
            let style = if current.contains(&name.as_str()) {
                style.reversed()
            } else {
                style
            };
            Line::from(Span::styled(
                if is_named {
                    format!("{mark} {name}")
                } else {
                    mark.to_string()
                },
                style,
            ))
        };
        let vertex = span(&place.vertex, ['●', '○'], named[0]).style(theme::STRONG);
        let edges = place
            .edges
            .iter()
            .map(|edge| span(edge, ['■', '□'], named[1]));
        [vertex].into_iter().chain(edges).collect()
    }

    /// The most detailed form of the map that has at most `height` lines.
    fn lines(&self, model: &ModelView, width: usize, height: usize) -> Vec<Line<'static>> {
        let current = Vec::from_iter(model.executors.iter().filter_map(|one| one.step.as_deref()));
        let count: usize = self.places.iter().map(|place| 1 + place.edges.len()).sum();
        let join = |cells: Vec<Line<'static>>, gap| widgets::flow(cells, gap, width);
        let with_all_names = || {
            let indent = self
                .places
                .iter()
                .map(|place| Span::raw(&place.vertex.1).width() + 4)
                .max()
                .unwrap_or(0)
                .min(width / 3);
            let rows = self.places.iter().flat_map(|place| {
                let mut cells = self.spans(place, [true; 2], &current);
                let mut start = widgets::shortened(&cells.remove(0), indent.saturating_sub(1));
                let mut rows = widgets::flow(cells, 2, width - indent);
                rows.resize(rows.len().max(1), Line::default());
                rows.into_iter().map(move |row| {
                    let mut line = std::mem::take(&mut start);
                    line.push_span(" ".repeat(indent.saturating_sub(line.width())));
                    line.extend(row);
                    line
                })
            });
            rows.collect()
        };
        let in_tiles = |is_named: bool| {
            let tile = |place| {
                let mut cells = self.spans(place, [is_named, false], &current);
                cells[0].push_span(if is_named { " " } else { "" });
                join(cells, 0)
            };
            join(
                self.places.iter().flat_map(tile).collect(),
                1 + usize::from(is_named),
            )
        };
        let forms: [&dyn Fn() -> Vec<Line<'static>>; 3] =
            [&with_all_names, &|| in_tiles(true), &|| in_tiles(false)];
        let mut fitting = forms
            .iter()
            .filter(|_| count <= width * height)
            .map(|form| form());
        (fitting.find(|lines| lines.len() <= height))
            .unwrap_or_else(|| self.in_groups(count.div_ceil((width * height).max(1)), width))
    }

    /// A cell for each `size` elements, which is as full as they are covered.
    fn in_groups(&self, size: usize, width: usize) -> Vec<Line<'static>> {
        let ids =
            (self.places.iter()).flat_map(|place| [&place.vertex].into_iter().chain(&place.edges));
        let cell = |group: &[ElementId]| {
            let covered = group.iter().filter(|&&id| self.is_covered(id)).count();
            let (mark, style) = match covered {
                _ if self.failed.is_some_and(|id| group.contains(&id)) => ('✗', theme::BAD.bold()),
                0 => ('□', Style::new()),
                _ if covered == group.len() => ('■', theme::GOOD),
                _ => (
                    theme::level(0.8 * covered as f64 / group.len() as f64),
                    theme::ACCENT,
                ),
            };
            Span::styled(mark.to_string(), style)
        };
        let cells = Vec::from_iter(
            Vec::from_iter(ids.map(|one| one.0))
                .chunks(size.max(1))
                .map(cell),
        );
        cells
            .chunks(width.max(1))
            .map(|row| Line::from(row.to_vec()))
            .collect()
    }
}

/// The height that shows the map in as much detail as `most` has room for.
pub(super) fn height(app: &App, model: &ModelView, most: Rect) -> u16 {
    let (map, room) = (
        &app.tab_state::<ModelTab>().map,
        most.height.saturating_sub(2),
    );
    let lines = map.lines(model, most.width.saturating_sub(4).into(), room.into());
    (lines.len().clamp(1, room.max(1).into()) as u16 + 2).min(most.height)
}

pub(super) fn draw(app: &App, model: &ModelView, area: Rect, buffer: &mut Buffer) {
    let (map, block) = (
        &app.tab_state::<ModelTab>().map,
        theme::panel("map").padding(Padding::horizontal(1)),
    );
    if map.places.is_empty() {
        return widgets::empty(block, "The model is on its way.", area, buffer);
    }
    let inner = block.inner(area);
    let lines = map.lines(model, inner.width.into(), inner.height.into());
    let legend = Line::styled(" ● vertex ■ edge ○□ uncovered ", theme::QUIET);
    Paragraph::new(lines)
        .block(block.title_bottom(legend.right_aligned()))
        .render(area, buffer);
}
