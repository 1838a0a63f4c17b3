//! The Console and Replay tabs, in a real terminal.

use crate::harness::{Lab, Reply, Site, Terminal, assert_has, case};

fn console(lab: &Lab, site: &Site) -> Terminal {
    let mut terminal = lab.terminal("tui --local");
    terminal.await_text("8 Console");
    terminal.press(&format!("8\r{}\rjjj\rquiz\rs", site.url));
    terminal.await_text("200 in ");
    terminal.press("c");
    terminal.await_text("Console (1)");
    terminal
}

#[test]
fn an_exchange_is_captured_written_and_run() {
    let (lab, site) = (
        Lab::without_hub(),
        Site::start(|visit| Reply::ok(format!("answer {}", visit.earlier / 2))),
    );
    lab.write("script.xml", "older");
    lab.write("servers.toml", "# mine\n[timeouts]\nrequest = '9s'\n");
    let mut terminal = console(&lab, &site);
    terminal.press("wg");
    terminal.await_text("Overwrite script.xml?");
    terminal.press("\rg");
    terminal.await_text("Overwrite script.xml?");
    assert_eq!(lab.read("script.xml"), "older");
    terminal.press("y");
    terminal.await_text("Clear the queue of its 1 case?");
    terminal.press("yr");
    terminal.await_text("✓ matched");
    assert_has(
        terminal.await_text("1 matched, 0 mismatched"),
        "queue: 0 cases",
    );
    terminal.press("r");
    terminal.await_text("✗ content");
    terminal.press("q");
    terminal.exits(0);
    assert_has(lab.read("servers.toml"), "# mine\n[timeouts]");
    lab.run("replay script.xml --ignorecontent").exits(0);
    assert_eq!(site.count("GET /quiz"), 4);
}

#[test]
fn leaving_with_an_unsaved_queue_asks_whether_to_save_it() {
    let (lab, site) = (Lab::without_hub(), Site::plain());
    for (answer, is_saved) in [("n", false), ("y", true)] {
        let mut terminal = console(&lab, &site);
        terminal.press("1q");
        assert_has(
            terminal.await_text("Save its 1 case as script.xml?"),
            "Console (1)",
        );
        terminal.press(answer);
        terminal.exits(0);
        assert_eq!(lab.path("script.xml").exists(), is_saved);
    }
}

#[test]
fn the_replay_tab_shows_a_difference_and_a_key_accepts_it() {
    let (lab, site) = (
        Lab::with_hub(""),
        Site::start(|_| Reply::ok(r#"{"price":13}"#)),
    );
    let _worker = lab.worker("a", "");
    lab.script(&case("GET /", 200, r#"{"price":12}"#));
    lab.replay(&site.url, "", 1);
    let mut terminal = lab.terminal("tui");
    terminal.await_text("1 ✗ content `$.price` changed");
    terminal.press("5\r");
    terminal.await_text("- \"price\": 12 │ + \"price\": 13");
    terminal.press("a");
    terminal.await_text("accept as the new known good?");
    terminal.press("y");
    terminal.await_text("changed 1 case");
    lab.replay(&site.url, "", 0);
}
