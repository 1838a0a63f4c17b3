//! The dashboard, in a real pseudo-terminal.

use crate::harness::{Lab, Server, Signal, assert_has, until};

const LONG: &str = "--users 30 --think 50ms --duration 10m";

fn has_lines(screen: &str) -> bool {
    screen.contains(|c| ('⠁'..='⣿').contains(&c))
}

#[test]
fn o_takes_the_selected_agent_offline_and_its_users_move() {
    let (lab, server) = (Lab::with_hub(""), Server::start());
    let _workers = [lab.worker("a", "--weight 50"), lab.worker("b", "")];
    let run = lab.detach(&format!("{} {LONG}", server.url));
    let (mut admin, mut other) = (lab.terminal("tui"), lab.terminal("tui"));
    admin.await_text("▶ a ● running 50 10");
    admin.await_text("b ● running 100 20");

    admin.press("jo");
    admin.await_text("▶ b ■ offline 100 0");
    admin.await_text("a ● running 50 30");
    admin.await_text("users are divided: a 30");
    other.await_text("b ■ offline 100 0");
    assert_eq!(lab.agents("users"), [30, 0]);

    admin.press("2");
    admin.await_text("o online");
    admin.press("o");
    lab.await_users([10, 20]);
    admin.press("q");
    admin.exits(0);
    assert_eq!(lab.stop(&run)["load"]["requests"], server.seen().requests);
}

#[test]
fn a_late_dashboard_shows_the_history_and_outlives_the_hub() {
    let (mut lab, server) = (Lab::with_hub(""), Server::start());
    let _worker = lab.worker("a", "");
    lab.run(&format!("load {} --think 50ms --duration 2s", server.url))
        .exits(0);
    let mut terminal = lab.terminal("tui");
    terminal.await_text("passed ━");
    until(|| terminal.screen(), |screen| has_lines(screen));

    lab.kill_hub();
    until(
        || terminal.screen(),
        |screen| screen.contains("hub lost") && !screen.contains("o offline"),
    );
    lab.restart_hub();
    terminal.await_text("a ○ ready");
    terminal.await_text("o offline");
    lab.detach(&format!("{} {LONG} --name second", server.url));
    terminal.await_text("run 2: second");
}

#[test]
fn every_tab_shows_the_live_rig_through_resizes() {
    let (lab, server) = (Lab::with_hub(""), Server::start());
    let _worker = lab.worker("a", "--attr group=blue");
    lab.detach(&format!("{}/503 {LONG}", server.url));
    let mut terminal = lab.terminal("tui");
    terminal.await_text("✗ failed < 1% (100%)");
    terminal.press("2");
    terminal.await_text("group blue");
    until(
        || terminal.screen(),
        |screen| screen.contains("-2m") && has_lines(screen),
    );
    terminal.press("\t");
    terminal.await_text("status 503");
    terminal.resize(9, 3);
    terminal.await_text("q quit");
    terminal.resize(160, 48);
    terminal.await_text("errors/s");
    terminal.press("?");
    terminal.await_text("sort agents");
    terminal.signal(Signal::TERM);
    terminal.exits(0);
}

#[test]
fn a_runs_dashboard_leaves_the_summary_behind() {
    let (lab, server) = (Lab::without_hub(), Server::start());
    let mut terminal = lab.terminal(&format!("load {}/held -u 2 -n 6", server.url));
    terminal.await_text("0 of 6 requests");
    server.release();
    let screen = terminal.exits(0);
    assert_has(&screen, "total 2 6 0");
    assert_has(&screen, "passed");
}

#[test]
fn leaving_a_runs_dashboard_asks_whether_to_stop_or_detach() {
    let (lab, server) = (Lab::with_hub(""), Server::start());
    let _worker = lab.worker("a", "");
    let mut terminal = lab.terminal(&format!("load {} {LONG}", server.url));
    terminal.await_text("a ● running");
    terminal.press("q");
    terminal.await_text("[ Cancel ] Stop Detach");
    terminal.press("\r");
    terminal.await_text("q quit");
    terminal.press("\x03");
    terminal.await_text("d detach");
    terminal.press("d");
    assert_has(terminal.exits(0), "testrig runs attach 1");
    assert_eq!(lab.agents("state"), ["running"]);

    let mut terminal = lab.terminal("runs attach 1 --out out");
    terminal.await_text("a ● running");
    terminal.press("qs");
    assert_has(terminal.exits(130), "stopped");
    assert_eq!(lab.result()["load"]["requests"], server.seen().requests);
}

#[test]
fn a_closed_terminal_ends_the_dashboard_but_not_a_run_on_a_hub() {
    let (lab, server) = (Lab::with_hub(""), Server::start());
    let _worker = lab.worker("a", "");
    for (line, code) in [(&*format!("load {} {LONG}", server.url), 130), ("tui", 0)] {
        let mut terminal = lab.terminal(line);
        terminal.await_text("a ● running");
        terminal.hang_up();
        terminal.exits(code);
    }
    assert_eq!(lab.run("runs show 1 --json").json()["ending"], false);
    assert_eq!(lab.agents("state"), ["running"]);
}

#[test]
fn a_terminal_that_stops_reading_does_not_hold_up_its_local_run() {
    let (lab, server) = (Lab::without_hub(), Server::start());
    let mut terminal = lab.terminal(&format!("load {} -u 2 -n 600 --think 10ms", server.url));
    terminal.await_text("Overview");
    // Each of these redraws the screen, and nobody takes the output.
    terminal.press(&"123".repeat(200));
    server.await_requests(600);
    terminal.exits(0);
}
