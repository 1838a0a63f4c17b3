//! What keys ask of the hub, who may press them, and leaving.

use super::*;

#[test]
fn an_action_follows_the_agent_through_a_new_order() {
    let mut app = app();
    press(&mut app, "jsss");
    let mut later = rig();
    std::sync::Arc::make_mut(&mut later.agents[0]).users = 1000;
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
