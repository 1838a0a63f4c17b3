//! What holds for every screen: its picture at 80x24, any size, and what may reach the terminal.

use super::*;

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
fn every_tab_opens_by_its_digit_and_draws_at_any_size() {
    let mut app = app();
    for (number, tab) in (1..).zip(crate::tabs::TABS) {
        press(&mut app, &number.to_string());
        assert!(text(&app).contains(&format!(" {number} {} ", tab.name)) && app.tab == *tab);
        draws_at_any_size(&app);
    }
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
fn an_unused_console_has_its_keys_the_run_and_the_events() {
    let mut app = app();
    press(&mut app, "8");
    let screen = text_at(&app, 200, 50);
    for words in [
        "Cookies are sent back",
        "run 12: checkout",
        "╭ latency",
        "╭ events",
    ] {
        assert!(screen.contains(words), "`{words}` is not in:\n{screen}");
    }
}

#[test]
fn a_tab_without_a_panel_for_the_run_has_its_progress_and_what_is_failing_in_a_line() {
    let mut app = app();
    for tab in ["2", "7", "8"] {
        press(&mut app, tab);
        shows(&app, " run 12: checkout running ━");
        shows(&app, "24s of 2m  ✗ p95 < 20ms");
    }
}
