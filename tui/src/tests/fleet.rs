//! A large lab on one screen.

use ratatui::style::Modifier;

use super::*;

/// So many healthy agents in one load, of which lab-7 is gone, lab-40 is slow and lab-300 has no memory left.
fn lab(count: usize) -> App {
    let mut rig = rig();
    let (agent, part) = ((*rig.agents[0]).clone(), rig.runs[0].agents[0].clone());
    let mut names = Vec::from_iter((1..=count).map(|number| format!("lab-{number}")));
    names.sort();
    (rig.agents, rig.runs[0].agents) = (names.iter())
        .map(|name| {
            let (mut agent, mut part) = (agent.clone(), part.clone());
            (agent.name, part.name) = (name.parse().unwrap(), name.parse().unwrap());
            match name.as_str() {
                "lab-7" => agent.state = testrig_protocol::view::AgentState::Disconnected,
                "lab-40" => part.latency_ms.p95 = Some(900.0),
                "lab-300" => agent.counters.as_mut().unwrap().memory_bytes = 15_500_000_000,
                _ => {}
            }
            (std::sync::Arc::new(agent), part)
        })
        .unzip();
    let mut app = app_of(rig, WatchMode::Rig, Role::Admin);
    press(&mut app, "2");
    app
}

#[test]
fn three_unwell_agents_among_500_are_named_at_once_and_one_key_lists_them() {
    let mut app = lab(500);
    shows(
        &app,
        "3 unwell: lab-7 (gone) · lab-40 (slow) · lab-300 (memory)",
    );
    insta::assert_snapshot!("fleet", text(&app));
    press(&mut app, "!");
    let names = Vec::from_iter(app.rows().agents().map(|agent| agent.name.to_string()));
    assert_eq!(names, ["lab-7", "lab-40", "lab-300"]);
    shows(&app, "! p95 900ms, others");
    shows(&app, "! memory 97%");
    draws_at_any_size(&app);
}

#[test]
fn a_thousand_agents_each_have_a_cell_at_80_by_24_which_a_click_selects() {
    let mut app = lab(1000);
    let (_, top) = place_of(&app, "fleet by cpu");
    let (_, bottom) = place_of(&app, "■ offline");
    let screen = picture(&app, 80, 24, false);
    let cells = Rect::new(1, top + 1, 78, bottom - top - 1)
        .positions()
        .map(|at| &screen[at]);
    let cells = Vec::from_iter(cells.filter(|cell| cell.symbol() != " "));
    assert_eq!(cells.len(), 1000);
    let is_alarm = |cell: &&&ratatui::buffer::Cell| {
        ["!", "✗"].contains(&cell.symbol()) && cell.modifier.contains(Modifier::REVERSED)
    };
    assert_eq!(cells.iter().filter(is_alarm).count(), 3);
    point_at(
        &mut app,
        MouseEventKind::Down(MouseButton::Left),
        (40, top + 1),
    );
    press(&mut app, "mm");
    shows(&app, "fleet by p95");
    shows(&app, "lab-40 900ms");
}

#[test]
fn a_small_screen_lists_several_of_many_agents_before_it_describes_one() {
    let app = lab(380);
    shows(&app, "  lab-4 ");
}

#[test]
fn names_sort_by_the_numbers_in_them() {
    let mut names = [
        "lab-10", "Lab-2", "lab-002b", "lab", "9", "lab-1-10", "lab-1-9",
    ];
    names.sort_by_key(|name| crate::fleet::natural_order(name));
    assert_eq!(
        names,
        [
            "9", "lab", "lab-1-9", "lab-1-10", "Lab-2", "lab-002b", "lab-10"
        ]
    );
}
