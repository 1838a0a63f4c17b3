//! The fleet at a glance: a line that sums it up, and a cell for each agent.

use std::collections::BTreeMap;

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;
use testrig_protocol::units;
use testrig_protocol::view::{AgentState, AgentView, RunAgent};

use crate::app::{App, Focus};
use crate::{fleet, theme, widgets};

/// The widest cell, which has room for an agent's name and figure.
const TILE: u16 = 24;

/// A figure that the cells can be coloured by.
pub(super) struct Counter {
    pub name: &'static str,
    value: fn(&AgentView, Option<&RunAgent>) -> Option<f64>,
    words: fn(f64) -> String,
    /// The value of the hottest colour. Without one, that is the highest value in the fleet.
    /// A counter that has one is of the machine, and gets no part.
    top: Option<f64>,
}

pub(super) const COUNTERS: &[Counter] = &[
    Counter {
        name: "cpu",
        value: |agent, _| Some(agent.counters?.cpu_percent.into()),
        words: |percent| format!("{percent:.0}%"),
        top: Some(100.0),
    },
    Counter {
        name: "memory",
        value: |agent, _| fleet::memory_percent(agent),
        words: |percent| format!("{percent:.0}%"),
        top: Some(100.0),
    },
    Counter {
        name: "p95",
        value: |_, part| part?.latency_ms.p95,
        words: |ms| units::latency(Some(ms)),
        top: None,
    },
    Counter {
        name: "failures",
        value: |_, part| fleet::failed_percent(part?),
        words: units::percent,
        top: None,
    },
    Counter {
        name: "requests",
        value: |_, part| Some(part?.rate),
        words: units::rate,
        top: None,
    },
    Counter {
        name: "network",
        value: |agent, _| {
            (agent.counters).map(|c| c.network_received as f64 + c.network_sent as f64)
        },
        words: |bytes| units::bytes(bytes as u64) + "/s",
        top: None,
    },
    Counter {
        name: "disk",
        value: |agent, _| (agent.counters).map(|c| c.disk_read as f64 + c.disk_written as f64),
        words: |bytes| units::bytes(bytes as u64) + "/s",
        top: None,
    },
];

/// The index of the counter that colours the cells.
#[derive(Default)]
pub(super) struct ChosenCounter(pub usize);

/// How many agents are in each state, and which are unwell.
pub(super) fn summary(app: &App, width: usize) -> Vec<Line<'static>> {
    let agents = app.agents();
    let mut states: BTreeMap<(AgentState, &str), (u64, Style)> = BTreeMap::new();
    for agent in agents {
        let state = states.entry((agent.state, agent.label()));
        state
            .or_insert_with(|| (0, theme::agent_state(agent).style))
            .0 += 1;
    }
    let all = units::counted(agents.len() as u64, "agent");
    let mut line = Line::from(Span::styled(format!(" {all}"), theme::STRONG));
    for ((_, label), (count, style)) in states {
        line.extend([
            " · ".into(),
            Span::styled(format!("{} {label}", units::count(count)), style),
        ]);
    }
    let users: u64 = agents.iter().map(|agent| u64::from(agent.users)).sum();
    line.extend((users > 0).then(|| Span::raw(format!(" · {}", units::counted(users, "user")))));
    let troubles = &app.state.fleet.troubles;
    let unwell =
        (agents.iter()).filter_map(|agent| Some((&agent.name, troubles.get(&agent.name)?)));
    let mut unwell = Vec::from_iter(unwell);
    unwell.sort_by_key(|(_, trouble)| trouble.ailment);
    if unwell.is_empty() {
        // The line stays, so that the panels do not move as troubles come and go.
        let well = Line::from_iter(
            (!agents.is_empty()).then(|| Span::styled(" ✓ none is unwell", theme::GOOD)),
        );
        return vec![widgets::shortened(&line, width), well];
    }
    let groups = unwell
        .chunk_by(|a, b| a.1.ailment == b.1.ailment)
        .map(|group| {
            let names = units::list(group.iter().map(|(name, _)| name.to_string()), 3);
            format!(
                "{names} ({})",
                format!("{:?}", group[0].1.ailment).to_lowercase()
            )
        });
    let unwell = format!(
        " ! {} unwell: {}",
        unwell.len(),
        Vec::from_iter(groups).join(" · ")
    );
    let lines = [line, Line::styled(unwell, theme::BAD)];
    lines.map(|line| widgets::shortened(&line, width)).into()
}

/// The width of the cells: the greatest with which `count` of them fit into `room`.
fn cell_width(count: usize, room: Rect) -> u16 {
    let fits = |&width: &u16| usize::from(room.width / width) * usize::from(room.height) >= count;
    [TILE, 3, 2].into_iter().find(fits).unwrap_or(1)
}

/// The height that the grid needs, with its frame, if it may have all of `most`.
pub(super) fn height(count: usize, most: Rect) -> u16 {
    let room = most.inner(Margin::new(1, 1));
    let across = usize::from(room.width / cell_width(count, room)).max(1);
    (count.div_ceil(across).min(room.height.into()) as u16 + 2).min(most.height)
}

pub(super) fn draw(app: &App, area: Rect, buffer: &mut Buffer) {
    let (rows, counter) = (app.rows(), &COUNTERS[app.tab_state::<ChosenCounter>().0]);
    let value = |agent| {
        let work = counter.top.is_none().then(|| app.work_of(agent)).flatten();
        (counter.value)(agent, work.map(|(_, part)| part))
    };
    let highest = (counter.top).or_else(|| rows.agents().filter_map(value).reduce(f64::max));
    let top = highest.unwrap_or(0.0).max(1e-9);

    let room = area.inner(Margin::new(1, 1));
    let width = cell_width(rows.len(), room);
    let across = usize::from(room.width / width).max(1);
    let selected = rows.position().unwrap_or(0);
    // If even the smallest cells do not fit, the grid scrolls to the selected one.
    let first = across * (selected / across + 1).saturating_sub(room.height.into());
    let hidden = rows.len().saturating_sub(across * usize::from(room.height));

    let mut legend = Line::raw(" 0 ");
    let steps = [0.0, 0.3, 0.55, 0.8, 1.0];
    legend
        .extend(steps.map(|step| Span::styled(theme::level(step).to_string(), theme::heat(step))));
    legend.push_span(format!(
        " {}  ✗ gone  ! unwell  ■ offline ",
        highest.map_or(units::NONE.to_owned(), counter.words)
    ));
    let mut block =
        theme::panel(format!("fleet by {}", counter.name)).title_bottom(legend.right_aligned());
    if let Some(row) = rows.get(selected) {
        let figure = value(row.agent).map_or(units::NONE.to_owned(), counter.words);
        block = block.title(Line::raw(format!(" {} {figure} ", row.agent.name)).right_aligned());
    }
    if hidden > 0 {
        block = block.title_bottom(format!(" {hidden} more "));
    }
    block.render(area, buffer);

    let cells = rows.agents().enumerate().skip(first);
    for (index, agent) in cells.take(across * usize::from(room.height)) {
        let trouble = app.state.fleet.troubles.get(&agent.name);
        let (mark, style) = match (value(agent), agent.state) {
            (_, AgentState::Disconnected) => ('✗', theme::BAD.bold().reversed()),
            _ if trouble.is_some() => ('!', theme::BAD.bold().reversed()),
            (_, AgentState::Offline) => ('■', theme::NOTABLE),
            (Some(value), _) => (theme::level(value / top), theme::heat(value / top)),
            (None, _) => ('·', theme::QUIET),
        };
        let is_selected = index == selected;
        let line = match width {
            TILE => {
                let figure = value(agent).map_or(String::new(), counter.words);
                let name = widgets::tail(
                    agent.name.as_str(),
                    usize::from(TILE).saturating_sub(figure.len() + 5),
                );
                Line::from_iter([
                    Span::styled(mark.to_string(), style),
                    " ".into(),
                    if is_selected {
                        name.style(theme::CHOSEN)
                    } else {
                        name
                    },
                    Span::styled(format!(" {figure}"), theme::QUIET),
                ])
            }
            _ if is_selected => {
                Span::styled(trouble.map_or('◆', |_| mark).to_string(), theme::CHOSEN).into()
            }
            _ => Span::styled(
                mark.to_string().repeat(usize::from(width - 1).max(1)),
                style,
            )
            .into(),
        };
        let (x, y) = (index % across, (index - first) / across);
        buffer.set_line(
            room.x + x as u16 * width,
            room.y + y as u16,
            &line,
            width.min(room.width),
        );
    }
    let count = rows.len();
    app.on_click(room, move |app, at| {
        let (x, y) = (
            usize::from((at.x - room.x) / width),
            usize::from(at.y - room.y),
        );
        let index = Some(first + y * across + x).filter(|&index| x < across && index < count)?;
        match index as isize - selected as isize {
            0 => app.focus_on(Focus::Detail),
            by => {
                app.select_agent(by);
                None
            }
        }
    });
}
