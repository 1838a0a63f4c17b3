//! The Load tab: charts, the figures of each step, where the time goes, and the failures.

mod charts;
mod figures;
mod panels;

use std::collections::BTreeMap;

use crossterm::event::KeyCode::Char;
use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use testrig_client::{Command, Update};
use testrig_protocol::RunId;
use testrig_protocol::client::{Action, Scale};
use testrig_protocol::measures::Sample;
use testrig_protocol::token::Principal;
use testrig_protocol::units;
use testrig_protocol::view::{Kind, LoadView, Point, RunView};

use self::charts::Subject;
use crate::app::{App, Focus, moved};
use crate::keymap::{Binding, Help};
use crate::state::State;
use crate::tab::{ShownAgents, ShownRun, Tab};
use crate::views::agent_table::{
    self, CPU, Field, Fields, NAME, P95, RATE, STATE, USERS, WEIGHT, number, of_part,
};
use crate::views::run_panel;
use crate::widgets::table::FRAME_HEIGHT;

pub(super) static TAB: Tab = Tab {
    name: "Load",
    state: || Box::new(LoadTab::default()),
    draw,
    draw_selected: panels::sample,
    run: ShownRun::Of(Kind::Load),
    agents: ShownAgents::OfRun,
    global_keys: SCALE_KEYS,
    items: |app| app.samples().len(),
    move_selection: |app, by| {
        let count = app.samples().len();
        let selected = &mut app.tab_state_mut::<LoadTab>().selected;
        *selected = moved(*selected, by, count);
    },
    on_update,
    fix_selection: |app| {
        if app.selected_sample().is_none() {
            app.tab_state_mut::<LoadTab>().selected = 0;
            app.close_item(&TAB);
        }
    },
    ..Tab::DEFAULT
};

/// From this height on, there is room for the run's panel, two rows of charts and the agents.
const TALL: u16 = 38;
/// From this width on, there is room for the status codes.
const WIDE: u16 = 110;

const REQUESTS: Field = number("requests", 0, |row| {
    of_part(row, |p| units::count(p.requests))
});
const FAILED: Field = number("failed", 0, |row| of_part(row, |p| units::count(p.failed)));
const P50: Field = number("p50", 6, |row| {
    of_part(row, |p| units::latency(p.latency_ms.p50))
});
const P99: Field = number("p99", 6, |row| {
    of_part(row, |p| units::latency(p.latency_ms.p99))
});

#[rustfmt::skip]
const COLUMNS: Fields = &[
    (NAME, 0), (STATE, 4), (WEIGHT, 6), (USERS, 1), (REQUESTS, 0), (FAILED, 1), (RATE, 2), (P50, 5),
    (P95, 2), (P99, 3), (CPU, 7),
];

const SCALE_KEYS: &[Binding] = &[Binding {
    keys: &[Char('+'), Char('='), Char('-')],
    help: Help::only_if(
        Principal::may_submit,
        "+ -",
        "raise or lower the users, or the rate, by a tenth",
    ),
    word: |app| Some(app.scalable()?.1.asked.rate.map_or("users", |_| "rate")),
    act: |app, key| {
        let (run, _) = app.scalable()?;
        let scale = if key == Char('-') {
            Scale::Down
        } else {
            Scale::Up
        };
        app.commands.push(Command::Act(Action::Scale(run, scale)));
        None
    },
}];

#[derive(Default)]
struct LoadTab {
    /// The seconds of the load, by their numbers.
    points: BTreeMap<u32, Point>,
    /// An index into the load's samples, which are only ever added to.
    selected: usize,
}

impl State {
    fn load(&self) -> Option<(&RunView, &LoadView)> {
        self.runs
            .iter()
            .find_map(|run| Some((run, run.load.as_ref()?)))
    }
}

impl App {
    fn samples(&self) -> &[Sample] {
        self.state.load().map_or(&[], |(_, load)| &load.samples)
    }

    fn selected_sample(&self) -> Option<(usize, &Sample)> {
        let index = self.tab_state::<LoadTab>().selected;
        Some((index, self.samples().get(index)?))
    }

    /// The run that `+` and `-` would scale now.
    fn scalable(&self) -> Option<(RunId, &LoadView)> {
        let (run, load) = self.state.load()?;
        let on_show =
            *self.tab == TAB || self.tab.run == ShownRun::Main && self.state.runs[0].id == run.id;
        let allowed = self
            .acting()
            .is_some_and(|principal| principal.controls(&run.owner))
            && self.focus == Focus::Tab;
        let is_open = run.verdict.is_none() && !run.ending && load.capacity.is_none();
        (on_show && allowed && is_open).then_some((run.id, load))
    }
}

fn on_update(app: &mut App, update: &Update) {
    let shown = app.state.load().map(|(run, _)| run.id);
    let points = &mut app.tab_state_mut::<LoadTab>().points;
    match update {
        Update::State(_, runs) if runs.iter().all(|run| Some(run.id) != shown) => points.clear(),
        Update::Points(new) => points.extend(new.iter().map(|point| (point.second, point.clone()))),
        _ => {}
    }
}

fn draw(app: &App, area: Rect, buffer: &mut Buffer) {
    let Some((run, load)) = app.state.load() else {
        return run_panel::draw_none(app, ["load", "load URL", ""], area, buffer);
    };
    let tall = area.height >= TALL;
    let steps = (load.steps.len() as u16).min(area.height / 5) + FRAME_HEIGHT;
    let kinds = (load.samples.len() as u16)
        .min(area.height / 8)
        .max(if tall { 5 } else { 4 });
    let heights = [
        Length(if tall {
            run_panel::height(run, area)
        } else {
            0
        }),
        Fill(1),
        Length(steps),
        Length(kinds + 2),
        Length(if tall {
            agent_table::height(app, area.height / 7 + 1)
        } else {
            0
        }),
    ];
    let [above, charts, steps, below, agents] = area.layout(&Layout::vertical(heights));

    run_panel::draw(app, run, above, buffer);
    // Where there is room, the machines are right under the latency, on the same axis.
    let rows: &[&[Subject]] = match (tall, load.monitors.is_empty()) {
        (false, true) => &[&[Subject::Throughput, Subject::Latency]],
        (false, false) => &[&[Subject::Throughput, Subject::Latency, Subject::Cpu]],
        (true, true) => &[
            &[Subject::Throughput, Subject::Latency],
            &[Subject::Users, Subject::Errors],
        ],
        (true, false) => &[
            &[Subject::Throughput, Subject::Latency, Subject::Errors],
            &[Subject::Users, Subject::Cpu, Subject::Memory],
        ],
    };
    for (row, &area) in rows
        .iter()
        .zip(&*Layout::vertical(vec![Fill(1); rows.len()]).split(charts))
    {
        for (&subject, &area) in row
            .iter()
            .zip(&*Layout::horizontal(vec![Fill(1); row.len()]).split(area))
        {
            charts::draw(
                subject,
                (run, load),
                &app.tab_state::<LoadTab>().points,
                area,
                buffer,
            );
        }
    }
    panels::steps(load, steps, buffer);
    let widths = [
        Length(if area.width >= WIDE { 34 } else { 26 }),
        Length(if area.width >= WIDE { 28 } else { 0 }),
        Fill(1),
    ];
    let [time, statuses, failures] = below.layout(&Layout::horizontal(widths));
    panels::time(load, time, buffer);
    panels::statuses(load, statuses, buffer);
    panels::failures(app, load, failures, buffer);
    agent_table::draw(app, COLUMNS, agents, buffer);
}
