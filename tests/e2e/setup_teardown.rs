//! The scenarios that run once for the whole rig, before and after a load.

use crate::harness::{Lab, Reply, Signal, Site, assert_has, until};

const TOKEN: &str = "kangaroo-and-quince-77";

/// The request that is `broken` gets a 500.
fn shop(broken: &'static str) -> Site {
    Site::start(move |visit| {
        let status = if visit.line == broken { 500 } else { 200 };
        Reply::ok(format!(r#"{{"token": "{TOKEN}", "shop": 7}}"#))
            .status(status)
            .after(Site::CALM)
    })
}

fn plan(lab: &Lab, site: &Site, length: &str) {
    lab.plan(&site.url, &format!("[load]\nusers = 4\n{length}\n{}", r#"
        [[load.scenario]]
        setup = true
        step = [{ request = "POST /shops", extract = { token = { json = "$.token" }, shop = { json = "$.shop" } } }]
        [[load.scenario]]
        step = [{ request = "GET /shops/{{ shop }}", auth = { bearer = "{{ token }}" } }]
        [[load.scenario]]
        teardown = true
        step = [{ request = "DELETE /shops/{{ shop }}", if = "shop" }, { request = "POST /done" }]
    "#));
}

fn order_of_requests(site: &Site) -> String {
    let mut lines = site.lines();
    lines.dedup();
    lines.join(", ")
}

const WHOLE: &str = "POST /shops, GET /shops/7, DELETE /shops/7, POST /done";

#[test]
fn each_runs_once_and_the_variables_reach_every_user_but_no_file() {
    let (lab, site) = (Lab::with_hub(""), shop(""));
    let _workers = [lab.worker("a", ""), lab.worker("b", "")];
    plan(&lab, &site, "duration = '2s'");
    let load = lab.run_plan("", 0);
    assert_eq!(order_of_requests(&site), WHOLE);
    assert_eq!(load["requests"], site.visits().len() - 3);
    let bearers: Vec<_> = site.each(|visit| visit.header("authorization"));
    assert_eq!(
        load["requests"],
        bearers.iter().filter(|one| one.ends_with(TOKEN)).count()
    );
    assert!(
        [0, 1]
            .iter()
            .all(|&agent| lab.result()["agents"][agent]["requests"] != 0)
    );
    assert_eq!(lab.files_with("", TOKEN), [""; 0]);
}

#[test]
fn a_failure_of_any_part_fails_the_run_and_the_teardown_still_runs() {
    for (broken, requests, reason) in [
        ("POST /shops", "POST /shops, POST /done", "the setup failed"),
        ("GET /shops/7", WHOLE, "failed < 1%"),
        ("POST /done", WHOLE, "the teardown failed"),
    ] {
        let (lab, site) = (Lab::without_hub(), shop(broken));
        plan(&lab, &site, "iterations = 4");
        lab.run_plan("", 1);
        assert_eq!(order_of_requests(&site), requests);
        assert_has(&lab.result()["reasons"], reason);
        assert_eq!(lab.files_with("", TOKEN), [""; 0]);
    }
}

#[test]
fn a_stop_tears_down_after_a_restart_of_the_hub_and_the_loss_of_the_agent_that_set_up() {
    let (mut lab, site) = (Lab::with_hub("--lease 3s"), shop(""));
    let first = lab.worker("a", "");
    plan(&lab, &site, "duration = '1h'");
    let run = lab.detach_plan();
    until(|| site.count("GET /shops/7"), |&count| count > 0);
    lab.restart_hub();
    let _second = lab.worker("b", "");
    lab.await_users([2, 2]);
    first.signal(Signal::KILL);
    lab.stop(&run);
    assert_eq!(order_of_requests(&site), WHOLE);
    assert_eq!(
        [site.count("POST /shops"), site.count("POST /done")],
        [1, 1]
    );
}

#[test]
fn a_setup_that_runs_out_of_time_leaves_its_variables_to_the_teardown() {
    let (lab, site) = (Lab::without_hub(), shop(""));
    plan(&lab, &site, "iterations = 4");
    let slow = lab.read("plan.toml").replacen(
        " } } }]",
        " } }, think = '1h' }, { request = 'GET /never' }]",
        1,
    );
    lab.write("plan.toml", slow);
    lab.run_plan("--set timeouts.setup=4s", 1);
    assert_eq!(
        order_of_requests(&site),
        "POST /shops, DELETE /shops/7, POST /done"
    );
    assert_has(
        &lab.result()["reasons"],
        "still running after timeouts.setup",
    );
}

#[test]
fn once_takes_them_in_their_order() {
    let (lab, site) = (Lab::without_hub(), shop(""));
    plan(&lab, &site, "");
    lab.run("run plan.toml --once").exits(0);
    assert_eq!(site.lines().join(", "), WHOLE);
}
