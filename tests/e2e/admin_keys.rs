//! The admin's work in the dashboard, in a real terminal.

use serde_json::json;

use crate::harness::{Lab, Server, assert_has, until};

#[test]
fn the_form_checks_its_input_and_offers_the_agents_interfaces() {
    let lab = Lab::with_hub("");
    let _worker = lab.worker("a", "");
    let mut terminal = lab.terminal("tui");
    terminal.await_text("a ○ ready");
    terminal.press("2eheavy\r");
    assert_has(terminal.await_text("✗"), "▶ weight heavy");
    terminal.press("\x1540\tgroup=b\t\t127.0.0.2-5\r");
    terminal.await_text("the addresses have no interface");
    let interfaces = lab.agents("interfaces").remove(0);
    let place = interfaces
        .as_array()
        .unwrap()
        .iter()
        .position(|one| one.as_str().unwrap().starts_with("lo "))
        .unwrap();
    terminal.press(&"\x1b[C".repeat(place + 1));
    terminal.await_text("‹ lo 127.0.0.1/8");
    terminal.press("\r");
    assert_has(terminal.await_text("weight 40 (admin)"), "group b (admin)");
    assert_eq!(lab.agents("ip_switching")[0]["interface"], "lo");
    terminal.press("l");
    assert_has(terminal.await_text("the log of a"), "joined");
}

#[test]
fn marked_agents_go_offline_with_a_reason_and_removing_asks_first() {
    let lab = Lab::with_hub("");
    let _workers = [("a", "x"), ("b", "y"), ("c", "y")]
        .map(|(name, rack)| lab.worker(name, &format!("--attr rack={rack}")));
    let mut terminal = lab.terminal("tui");
    terminal.await_text("c ○ ready");
    terminal.press("2/rack=y\r*Onew disk\r");
    lab.await_states(["ready", "offline", "offline"]);
    terminal.await_text("reason new disk");
    terminal.press("x");
    terminal.await_text("Remove b, c?");
    terminal.press("\rx");
    terminal.await_text("Remove b, c?");
    assert_eq!(lab.agents("name").len(), 3);
    terminal.press("y");
    lab.await_states(["ready"]);
    terminal.await_text("b was removed");
    terminal.press("7");
    assert_has(
        terminal.await_text("admin removed b, c"),
        "admin took b, c offline: new disk",
    );
}

#[test]
fn runs_are_started_moved_up_stopped_opened_and_repeated() {
    let (lab, server) = (Lab::with_hub(""), Server::start());
    let _worker = lab.worker("a", "");
    lab.plan(
        &server.url,
        "[load]\nusers = 1\nthink = '50ms'\nduration = '10m'",
    );
    lab.write("smoke.toml", "name = 'smoke'");
    let mut terminal = lab.terminal("tui");
    terminal.await_text("a ○ ready");
    terminal.press("7nnone.toml\r");
    terminal.await_text("cannot read none.toml");
    terminal.press("7");
    for (run, rest) in [(1, "\tsmoke.toml"), (2, ""), (3, "")] {
        terminal.press(&format!("nplan.toml{rest}\r"));
        terminal.await_text(&format!("submitted as run {run}"));
    }
    terminal.await_text("3 ○ queued 2");
    terminal.press("G");
    terminal.await_text("waiting: a is busy with run 1 of admin");
    terminal.press("u");
    terminal.await_text("▶ 3 ○ queued 1");
    terminal.press("gx");
    terminal.await_text("Stop run 1 of admin, smoke?");
    terminal.press("y");
    terminal.await_text("3 ● running");
    terminal.await_text("▶ 1 ■ stopped");
    terminal.press("ry");
    terminal.await_text("again as run 4");
    terminal.press("\r1");
    terminal.await_text("╭ run 1: smoke");
    terminal.press("]");
    terminal.await_text("╭ run 3: plan");
    until(|| lab.listed("4", "name"), |name| *name == json!("smoke"));
}

#[test]
fn a_viewer_sees_no_key_that_it_may_not_use() {
    let (lab, server) = (Lab::with_hub(""), Server::start());
    let _worker = lab.worker("a", "");
    lab.detach(&format!("{} --users 1 --think 50ms -d 10m", server.url));
    let mut terminal = lab.terminal("tui --token-file hub/tokens/viewer");
    terminal.await_text("view only");
    for (tab, sign, footer) in [
        ("2", "weight 100", "m colour by Enter open q quit"),
        ("7", "1 ● running", "\nEnter open q quit"),
    ] {
        terminal.press(tab);
        terminal.await_text(sign);
        terminal.press("exrncoOR");
        assert_has(terminal.await_text("q quit"), footer);
        terminal.press("?");
        let help = terminal.await_text("show or hide this help");
        assert!(
            ["edit the", "restart", "offline", "stop the"]
                .iter()
                .all(|word| !help.contains(word)),
            "{help}"
        );
        terminal.press("?");
    }
    assert_eq!(lab.run("actions --json").json(), json!([]));
}
