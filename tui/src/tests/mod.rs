//! The dashboard without a terminal: updates and keys go in, pictures and commands come out.

mod actions;
mod fleet;
mod input;
mod kinds;
mod screens;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Color;
use serde_json::json;
use testrig_client::{Command, Error, Update};
use testrig_protocol::client::{Action, AgentChange, Scale};
use testrig_protocol::suite::TestRecord;
use testrig_protocol::token::{Principal, Role};
use testrig_protocol::view::{Point, Snapshot, Usage};
use testrig_protocol::worker::Counters;

use crate::app::App;
use crate::{Exit, WatchMode, keymap, mouse, screen, views};

pub(crate) fn rig() -> Snapshot {
    serde_json::from_str(include_str!("../rig.json")).unwrap()
}

fn point(second: u32) -> Point {
    let wave = f64::from(second % 8);
    Point {
        agents: Vec::new(),
        second,
        requests: 900 + 20 * wave as u64,
        failed: u64::from(second.is_multiple_of(5)),
        users: 30.0,
        p50: Some(10.0),
        p95: Some(25.0 + wave),
        p99: Some(45.0 + 4.0 * wave),
        monitors: vec![Usage::of_machine(
            &"shop".parse().unwrap(),
            Counters {
                cpu_percent: 30.0 + 5.0 * wave as f32,
                memory_bytes: 2 << 30,
                ..Counters::default()
            },
        )],
    }
}

pub(crate) fn tell(app: &mut App, rig: Snapshot) {
    let runs = rig.runs.clone();
    app.update(Update::State(rig, runs));
}

pub(crate) fn tell_tests(app: &mut App, tests: Vec<TestRecord>) {
    app.update(Update::Tests(tests));
    settle(app);
}

pub(crate) fn app_of(rig: Snapshot, mode: WatchMode, role: Role) -> App {
    let mut app = App::new("wss://lab:7420".to_owned(), mode);
    let samples: Vec<Counters> = rig
        .agents
        .iter()
        .flat_map(|a| a.counters)
        .cycle()
        .take(60)
        .collect();
    app.update(Update::Connected(Principal::built_in(role)));
    tell(&mut app, rig);
    app.update(Update::Points((0..24).map(point).collect()));
    app.update(Update::Counters("ash".parse().unwrap(), samples));
    app
}

pub(crate) fn app() -> App {
    app_of(rig(), WatchMode::Rig, Role::Admin)
}

pub(crate) fn press(app: &mut App, keys: &str) -> Option<Exit> {
    let code = |key| match key {
        '\r' => KeyCode::Enter,
        '\x1b' => KeyCode::Esc,
        '\t' => KeyCode::Tab,
        key => KeyCode::Char(key),
    };
    keys.chars().find_map(|key| {
        // Some keys depend on what the last frame has shown.
        picture(app, 80, 24, true);
        let exit = keymap::press(app, KeyEvent::from(code(key)));
        settle(app);
        exit
    })
}

/// Does here what the dashboard computes beside its screen.
pub(crate) fn settle(app: &mut App) {
    app.fix_selection();
    while let Some(work) = app.computations.pop() {
        app.call(work());
    }
}

/// Where a text first starts on the screen.
pub(crate) fn place_of(app: &App, words: &str) -> (u16, u16) {
    let screen = text(app);
    let mut lines = (0..).zip(screen.lines());
    let found =
        lines.find_map(|(y, line)| Some((line[..line.find(words)?].chars().count() as u16, y)));
    found.unwrap_or_else(|| panic!("`{words}` is not in:\n{screen}"))
}

pub(crate) fn point_at(
    app: &mut App,
    kind: MouseEventKind,
    (column, row): (u16, u16),
) -> Option<Exit> {
    let modifiers = KeyModifiers::NONE;
    picture(app, 80, 24, true);
    let exit = mouse::handle(
        app,
        MouseEvent {
            kind,
            column,
            row,
            modifiers,
        },
    );
    settle(app);
    exit
}

pub(crate) fn click(app: &mut App, words: &str) -> Option<Exit> {
    point_at(
        app,
        MouseEventKind::Down(MouseButton::Left),
        place_of(app, words),
    )
}

#[track_caller]
pub(crate) fn shows(app: &App, words: &str) {
    place_of(app, words);
}

pub(crate) fn picture(app: &App, width: u16, height: u16, colours: bool) -> Buffer {
    let mut buffer = Buffer::empty(Rect::new(0, 0, width, height));
    views::draw(app, buffer.area, &mut buffer);
    screen::clean(&mut buffer, colours);
    buffer
}

pub(crate) fn draws_at_any_size(app: &App) {
    for width in [0, 1, 4, 9, 20, 200] {
        for height in [0, 3, 7, 50] {
            assert_eq!(picture(app, width, height, true).area.height, height);
        }
    }
}

pub(crate) fn text(app: &App) -> String {
    text_at(app, 80, 24)
}

pub(crate) fn text_at(app: &App, width: u16, height: u16) -> String {
    let cells = picture(app, width, height, true).content;
    let line =
        |row: &[ratatui::buffer::Cell]| row.iter().map(|cell| cell.symbol()).collect::<String>();
    cells
        .chunks(width.into())
        .map(|row| line(row).trim_end().to_owned() + "\n")
        .collect()
}

pub(crate) fn actions(app: &mut App) -> Vec<Action> {
    let commands = app.take_commands().into_iter();
    let actions = commands.filter_map(|command| match command {
        Command::Act(action) => Some(action),
        _ => None,
    });
    actions.collect()
}
