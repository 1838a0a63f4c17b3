//! What works on every tab: the mouse, the palette, enlarging, copying and searching.

use super::*;

fn reading(text: &str) -> App {
    let mut app = app();
    app.show("a log".to_owned(), text.to_owned());
    app
}

#[test]
fn a_click_opens_a_tab_selects_a_row_opens_it_and_presses_a_key() {
    let mut app = app();
    click(&mut app, "Agents");
    click(&mut app, "cedar");
    click(&mut app, "o online");
    let cedar = vec!["cedar".parse().unwrap()];
    assert_eq!(
        actions(&mut app),
        [Action::Agents(cedar, AgentChange::Online)]
    );
    point_at(&mut app, MouseEventKind::ScrollUp, (9, 9));
    click(&mut app, "▶ birch");
    assert_eq!(app.focus, crate::app::Focus::Detail);
    shows(&app, "╭ birch ");
}

#[test]
fn a_question_takes_the_mouse_and_only_its_buttons_answer_it() {
    let mut app = app_of(rig(), WatchMode::Submitted, Role::Admin);
    press(&mut app, "q");
    assert_eq!(click(&mut app, "Agents"), None);
    assert_eq!(click(&mut app, "  Detach  "), Some(Exit::Leave));
}

#[test]
fn the_palette_does_an_action_by_its_name_and_goes_to_an_agent() {
    let mut app = app();
    press(&mut app, ":LOWER load\r");
    assert_eq!(
        actions(&mut app),
        [Action::Scale(rig().runs[0].id, Scale::Down)]
    );
    press(&mut app, ":agent bir\r");
    shows(&app, "╭ birch ");
    press(&mut app, ":start a plan\r");
    shows(&app, "╭ start a plan ");
}

#[test]
fn the_palette_never_acts_on_an_item_of_another_tab_nor_offers_what_the_token_forbids() {
    let mut app = app();
    press(&mut app, "3:remove the agent\r");
    assert!(app.question.is_none() && app.tab.name == "Agents");
    let mut viewer = app_of(rig(), WatchMode::Rig, Role::Viewer);
    press(&mut viewer, ":remove");
    shows(&viewer, "Nothing has these words");
}

#[test]
fn z_shows_each_panel_in_turn_even_those_without_room() {
    let mut app = app();
    press(&mut app, "3");
    assert!(!text(&app).contains("status codes"));
    let screens = Vec::from_iter((0..app.panels.count()).map(|_| {
        press(&mut app, "z");
        draws_at_any_size(&app);
        text(&app)
    }));
    assert!(
        screens
            .iter()
            .all(|screen| screen.matches('╭').count() == 1)
    );
    assert!(screens.iter().any(|screen| screen.contains("status codes")));
    press(&mut app, "\x1b");
    assert!(text(&app).matches('╭').count() > 3);
}

#[test]
fn a_run_is_stopped_from_its_tab_after_a_question_unless_one_may_only_watch() {
    for keys in ["1x", "3x"] {
        let (mut app, mut viewer) = (app(), app_of(rig(), WatchMode::Rig, Role::Viewer));
        press(&mut app, keys);
        shows(&app, "Stop run 12");
        shows(&app, "[ No ]");
        press(&mut viewer, keys);
        assert!(viewer.question.is_none());
    }
}

#[test]
fn y_copies_without_control_characters() {
    let mut app = reading("\x1b[31mred\x1b[0m\x07\nnext");
    press(&mut app, "y\r");
    assert_eq!(app.copied.take().unwrap(), "red\nnext");
    press(&mut app, "ycommand\r");
    assert_eq!(
        app.copied.unwrap(),
        "testrig runs attach 12 --hub wss://lab:7420"
    );
}

#[test]
fn a_search_finds_any_case_also_across_a_fold_and_steps_round() {
    let filler = "x\n".repeat(100);
    let mut app = reading(&format!(
        "{filler}İ one Needle\n{filler}{}needle\n{filler}",
        "-".repeat(73)
    ));
    press(&mut app, "/NEEDLE\r");
    shows(&app, "▶ İ one Needle");
    shows(&app, "/NEEDLE: 1 of 2");
    press(&mut app, "n");
    shows(&app, "--nee │");
    press(&mut app, "n");
    shows(&app, "/NEEDLE: 1 of 2");
    press(&mut app, "/q");
    shows(&app, "/q: not found");
}

#[test]
fn a_difference_marks_the_changed_words_and_steps_to_them() {
    let mut rig = rig();
    rig.runs
        .push(serde_json::from_str(include_str!("../replay.json")).unwrap());
    let example = rig.runs[1].replay.as_mut().unwrap().causes[0]
        .example
        .as_mut()
        .unwrap();
    example
        .lines
        .push(["a big red cat", "a big blue cat"].map(|line| Some(line.to_owned())));
    let mut app = app_of(rig, WatchMode::Rig, Role::Admin);
    press(&mut app, "5\rnn");
    shows(&app, "of GET /items/{id} (212)");
    shows(&app, "▶ - a big red cat");
    let screen = picture(&app, 80, 24, false);
    let row = Rect::new(0, place_of(&app, "red cat").1, 80, 1)
        .positions()
        .map(|at| &screen[at]);
    let marked = row.filter(|cell| cell.modifier.contains(ratatui::style::Modifier::REVERSED));
    assert_eq!(
        String::from_iter(marked.map(|cell| cell.symbol())),
        "redblue"
    );
    press(&mut app, "l");
    shows(&app, "of POST /coupons (1)");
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
