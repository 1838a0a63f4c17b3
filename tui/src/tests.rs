//! The dashboard without a terminal: updates and keys go in, pictures and commands come out.

mod fleet;
mod input;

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
    serde_json::from_str(include_str!("rig.json")).unwrap()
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

fn failure(number: u32, id: &str, outcome: &str, output: &str) -> TestRecord {
    let time = json!({ "secs": 1, "nanos": 0 });
    let case =
        json!({ "outcome": outcome, "time": time, "message": "assert 7 == 9", "output": output });
    let attempt = json!({ "agent": "ash", "lease": 0, "serial": 1, "chain": 0, "time": time, "cases": [case], "void": false });
    let test = json!({ "number": number, "listed": { "id": id }, "environment": 0, "attempts": [attempt], "settled": true, "losses": 0 });
    serde_json::from_value(test).unwrap()
}

/// An app whose main run is a suite, with the load beside it.
fn suite_app(output: &str) -> App {
    let mut rig = rig();
    rig.runs
        .insert(0, serde_json::from_str(include_str!("suite.json")).unwrap());
    let mut app = app_of(rig, WatchMode::Rig, Role::Admin);
    let failures = [
        (7, "tests/test_cart.py::test_total", "failed"),
        (9, "tests/test_tax.py::test_rate", "crashed"),
    ];
    app.update(Update::Tests(
        failures
            .map(|(number, id, outcome)| failure(number, id, outcome, output))
            .into(),
    ));
    app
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
    let cells = picture(app, 80, 24, true).content;
    let line =
        |row: &[ratatui::buffer::Cell]| row.iter().map(|cell| cell.symbol()).collect::<String>();
    cells
        .chunks(80)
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

#[test]
fn each_screen_at_80_by_24() {
    for (name, keys) in [
        ("overview", "1"),
        ("agents", "2"),
        ("form", "2emany\r"),
        ("load", "3"),
        ("failure", "3\r"),
        ("help", "?"),
        ("leaving", "q"),
        ("palette", "3:zoom"),
        ("console", "8\rhttp://shop\t"),
    ] {
        let mut app = app_of(rig(), WatchMode::Submitted, Role::Admin);
        press(&mut app, keys);
        insta::assert_snapshot!(name, text(&app));
    }
}

#[test]
fn no_size_makes_any_screen_panic() {
    let mut many = rig();
    many.agents = many.agents.iter().cycle().take(300).cloned().collect();
    many.runs[0].warnings = vec!["長い ".repeat(40); 20];
    let mut long = app_of(many.clone(), WatchMode::Local, Role::Admin);
    long.state.runs[0].name = "n".repeat(70_000);
    draws_at_any_size(&long);
    for rig in [rig(), many, Snapshot::default()] {
        for keys in [
            "1",
            "2",
            "3",
            "3j\r",
            "G\r",
            "?",
            "q",
            "/zzz",
            "5",
            "8\r長い\t\t\t\t\r\r",
            "8s",
            "7",
            "7n\r",
            "2e\t\t",
            "2*O",
            "2R",
            "2?",
            ":",
            "3hvz",
            "2zz",
        ] {
            let mut app = app_of(rig.clone(), WatchMode::Local, Role::Admin);
            press(&mut app, keys);
            let small = [0, 1, 2, 3, 5, 9, 17, 41];
            let sizes = (0..8)
                .flat_map(|at| [0, 3].map(|by| (small[at], small[(at + by + keys.len()) % 8])));
            for (width, height) in sizes.chain([(160, 40), (500, 3), (4, 200)]) {
                assert_eq!(picture(&app, width, height, true).area.height, height);
            }
        }
    }
}

#[test]
fn an_action_follows_the_agent_through_a_new_order() {
    let mut app = app();
    press(&mut app, "jsss");
    let mut later = rig();
    later.agents[0].users = 1000;
    tell(&mut app, later);
    press(&mut app, "o");
    let birch = "birch".parse().unwrap();
    assert_eq!(
        actions(&mut app),
        [Action::Agents(
            vec![birch],
            AgentChange::Offline(String::new())
        )]
    );
}

#[test]
fn plus_and_minus_scale_the_load_unless_one_may_only_watch() {
    let (mut app, mut viewer) = (app(), app_of(rig(), WatchMode::Rig, Role::Viewer));
    press(&mut app, "+3-");
    press(&mut viewer, "+3-");
    assert_eq!(
        actions(&mut app),
        [Scale::Up, Scale::Down].map(|by| Action::Scale(rig().runs[0].id, by))
    );
    assert_eq!(actions(&mut viewer), []);
}

#[test]
fn a_filter_finds_attributes_and_its_letters_are_no_commands() {
    let mut app = app();
    assert_eq!(press(&mut app, "/GROUP=qo"), None);
    assert!(text(&app).contains("No agent matches /GROUP=qo"));
    press(&mut app, "\ro");
    assert_eq!(actions(&mut app), []);
    press(&mut app, "\x1b/group=QA\ro");
    let cedar = "cedar".parse().unwrap();
    assert_eq!(
        actions(&mut app),
        [Action::Agents(vec![cedar], AgentChange::Online)]
    );
}

#[test]
fn a_key_that_cannot_work_is_neither_offered_nor_obeyed() {
    let mut cut_off = app();
    cut_off.update(Update::Lost(Error::NoHub));
    let mut on_load = app();
    press(&mut on_load, "3");
    for mut app in [
        app_of(rig(), WatchMode::Rig, Role::Viewer),
        cut_off,
        on_load,
    ] {
        assert!(!text(&app).contains("o offline"));
        press(&mut app, "o");
        assert_eq!(actions(&mut app), []);
    }
}

#[test]
fn leaving_a_run_asks_first_and_cancel_is_the_default() {
    let leave = |mode, role, keys| press(&mut app_of(rig(), mode, role), keys);
    assert_eq!(leave(WatchMode::Submitted, Role::Admin, "q\rs"), None);
    assert_eq!(
        leave(WatchMode::Submitted, Role::Admin, "q\t\r"),
        Some(Exit::Stop)
    );
    assert_eq!(
        leave(WatchMode::Submitted, Role::Admin, "qd"),
        Some(Exit::Leave)
    );
    assert_eq!(leave(WatchMode::Local, Role::Admin, "qd"), None);
    assert_eq!(
        leave(WatchMode::Attached, Role::Viewer, "q"),
        Some(Exit::Leave)
    );
    assert_eq!(leave(WatchMode::Rig, Role::Admin, "q"), Some(Exit::Leave));
}

#[test]
fn a_refused_action_stays_on_show_until_the_next_key() {
    let mut app = app();
    app.update(Update::Outcome(Err("the hub said no".to_owned())));
    tell(&mut app, rig());
    assert!(text(&app).contains("✗ the hub said no"));
    press(&mut app, "j");
    assert!(!text(&app).contains("the hub said no"));
}

#[test]
fn an_empty_rig_says_how_to_fill_it() {
    let text = text(&app_of(Snapshot::default(), WatchMode::Rig, Role::Admin));
    assert!(text.contains("testrig worker --hub wss://lab:7420"));
    assert!(text.contains("testrig load URL"));
}

#[test]
fn one_slow_second_in_a_long_run_stays_on_the_chart() {
    let mut long = rig();
    (
        long.runs[0].load.as_mut().unwrap().whole_seconds,
        long.runs[0].load.as_mut().unwrap().asked.seconds,
    ) = (7000, Some(7200.0));
    let mut app = app_of(long, WatchMode::Rig, Role::Admin);
    let mut points: Vec<_> = (0..7000).map(point).collect();
    points[4321].p99 = Some(2900.0);
    app.update(Update::Points(points));
    assert!(text(&app).contains("3s│"));
}

#[test]
fn control_characters_never_reach_the_terminal_nor_colours_where_they_are_unwanted() {
    let mut hostile = rig();
    let attack = "\x1b[2J\x07\u{9b}\r\n".to_owned();
    hostile.runs[0].name = attack.clone();
    hostile.runs[0].warnings = vec![attack.clone()];
    hostile
        .events
        .iter_mut()
        .for_each(|event| event.text = attack.clone());
    let cells = picture(
        &app_of(hostile, WatchMode::Rig, Role::Admin),
        160,
        48,
        false,
    )
    .content;
    assert!(
        cells
            .iter()
            .all(|cell| !cell.symbol().contains(char::is_control))
    );
    assert!(
        cells
            .iter()
            .all(|cell| (cell.fg, cell.bg) == (Color::Reset, Color::Reset))
    );
}

#[test]
fn each_screen_of_a_suite_at_80_by_24_and_at_any_size() {
    let output: String = (1..=40)
        .map(|n| format!("\x1b[31mline {n}\x1b[0m\t長い\n"))
        .collect();
    for (name, keys) in [
        ("suite_overview", "1"),
        ("tests", "4"),
        ("test_output", "4\rG"),
    ] {
        let mut app = suite_app(&output);
        press(&mut app, keys);
        insta::assert_snapshot!(name, text(&app));
        draws_at_any_size(&app);
    }
}

#[test]
fn a_panel_counts_the_runs_that_are_not_on_the_screen() {
    let mut app = suite_app("");
    assert!(!text(&app).contains("other run"));
    press(&mut app, "4");
    assert!(text(&app).contains("1 other run queued or running"));
}

#[test]
fn the_selection_stays_on_its_test_as_failures_come_and_a_filter_finds_others() {
    let mut app = suite_app("");
    press(&mut app, "4j");
    app.update(Update::Tests(vec![failure(1, "earlier", "failed", "")]));
    assert!(text(&app).contains("▶ tests/test_tax.py::test_rate"));
    press(&mut app, "/CART\r");
    assert!(text(&app).contains("▶ tests/test_cart.py") && !text(&app).contains("earlier"));
    press(&mut app, "o");
    assert_eq!(actions(&mut app), []);
}

#[test]
fn each_screen_of_a_replay_at_80_by_24_and_at_any_size() {
    for (name, keys) in [("three_runs", "1"), ("replay", "5"), ("difference", "5\r")] {
        let mut rig = rig();
        let others = [include_str!("suite.json"), include_str!("replay.json")];
        rig.runs
            .extend(others.map(|json| serde_json::from_str(json).unwrap()));
        let mut app = app_of(rig, WatchMode::Demo, Role::Admin);
        press(&mut app, keys);
        insta::assert_snapshot!(name, text(&app));
        draws_at_any_size(&app);
    }
}

#[test]
fn the_runs_tab_at_80_by_24_keeps_its_selection_as_the_queue_moves() {
    let run = |id: u32, state: &str, place: Option<u32>| {
        let waiting = place.map(|_| "ash is busy with run 12 of ann");
        let verdict = (state == "finished").then_some("failed");
        let summary = json!({ "id": id.to_string(), "name": "nightly", "kind": "tests", "state": state, "verdict": verdict, "waiting": waiting,
            "submitted_at": rig().now, "owner": "bob", "agents": [], "seconds": null, "place": place });
        serde_json::from_value(summary).unwrap()
    };
    let history = |[first, second]: [u32; 2]| {
        let runs = vec![
            run(14, "queued", Some(second)),
            run(13, "queued", Some(first)),
            run(12, "running", None),
            run(11, "finished", None),
        ];
        Update::History(runs, Vec::new())
    };
    let mut app = app();
    press(&mut app, "7");
    app.update(history([1, 2]));
    press(&mut app, "jj");
    insta::assert_snapshot!("runs", text(&app));
    app.update(history([2, 1]));
    press(&mut app, "x");
    assert!(text(&app).contains("Stop run 14 of bob"));
}

#[test]
fn each_screen_of_a_model_at_80_by_24_and_at_any_size() {
    let mut rig = rig();
    rig.runs = vec![serde_json::from_str(include_str!("model.json")).unwrap()];
    for (name, keys, role) in [
        ("model", "6", Role::Admin),
        ("model_failure", "6\r", Role::Admin),
        ("model_overview", "1", Role::Admin),
        ("model_watched", "6ea", Role::Viewer),
    ] {
        let mut app = app_of(rig.clone(), WatchMode::Rig, role);
        press(&mut app, keys);
        insta::assert_snapshot!(name, text(&app));
        draws_at_any_size(&app);
    }
}

#[test]
fn a_field_is_edited_by_letters_of_any_width_and_by_lines() {
    use KeyCode::{Backspace, Char, Delete, Down, Home, Left, Right, Up};
    let mut field = crate::editor::Editor::of("長い\ne\u{301}x");
    for (keys, expected) in [
        (&[Left, Char('é')][..], "長い\ne\u{301}é|x"),
        (&[keymap::CTRL_U, keymap::CTRL_U], "長い\n|x"),
        (&[Up, Left, Char('\n')], "長\n|い\nx"),
        (&[Down, Backspace, Delete], "長\nい|"),
        (&[Home, Up, Up, Backspace, Right], "長|\nい"),
    ] {
        keys.iter().for_each(|&key| field.press(key));
        let (before, after) = field.halves();
        assert_eq!(format!("{before}|{after}"), expected);
    }
}

#[test]
fn every_tab_opens_by_its_digit_and_draws_at_any_size() {
    let mut app = app();
    for (number, tab) in (1..).zip(crate::tabs::TABS) {
        press(&mut app, &number.to_string());
        assert!(text(&app).contains(&format!(" {number} {} ", tab.name)) && app.tab == *tab);
        draws_at_any_size(&app);
    }
}
