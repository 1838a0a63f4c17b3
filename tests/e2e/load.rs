//! Load across a hub's agents: shares and counts.

use testrig_bench::{Dialect, Logging, Nginx};

use crate::harness::{Lab, Server, assert_has};

#[test]
fn weights_of_50_and_100_divide_1000_users_into_333_and_667() {
    let (lab, server) = (Lab::with_hub(""), Server::start());
    let _workers = [
        lab.worker("a", "--weight 50"),
        lab.worker("b", "--weight 100"),
    ];
    let run = lab.detach(&format!(
        "{} --users 1000 --think 1s --duration 10m",
        server.url
    ));
    lab.await_users([333, 667]);
    server.await_open(1000);
    server.await_requests(1000);

    let result = lab.stop(&run);
    assert_eq!(result["agents"][0]["users"], 333);
    assert_eq!(result["agents"][1]["users"], 667);
    assert_eq!(result["load"]["requests"], server.seen().requests);
    assert_eq!(server.seen().connections, 1000);
}

#[test]
fn a_timed_load_counts_exactly_what_the_server_saw() {
    let (lab, server) = (Lab::with_hub(""), Server::start());
    let _workers = [lab.worker("a", ""), lab.worker("b", "")];
    let output = lab.run(&format!(
        "load {} --users 7 --duration 2s --out out",
        server.url
    ));
    assert!(output.exits(0).stdout.ends_with("\npassed\n"));

    let (result, seen) = (lab.result(), server.seen().requests);
    let of_agent = |n: usize| result["agents"][n]["requests"].as_u64().unwrap();
    assert_eq!(result["load"]["requests"], seen);
    assert_eq!(of_agent(0) + of_agent(1), seen);
    assert_eq!(result["load"]["statuses"]["200"], seen);
    // Each user may have had one request in flight at the end.
    let in_time = (result["load"]["rate"].as_f64().unwrap() * 2.0) as u64;
    assert!((0..=result["load"]["asked"]["users"].as_u64().unwrap()).contains(&(seen - in_time)));
    assert_eq!((&result["schema"], &result["id"]), (&1.into(), &"1".into()));
    assert_eq!(
        (&result["kind"], &result["verdict"]),
        (&"load".into(), &"passed".into())
    );
    let latency = |name: &str| result["load"]["latency_ms"][name].as_f64().unwrap();
    assert!(
        ["min", "p50", "p90", "p95", "p99", "max"]
            .map(latency)
            .is_sorted()
    );
}

#[test]
fn a_number_of_requests_is_sent_exactly_even_if_it_is_below_the_users() {
    let lab = Lab::with_hub("");
    let _workers = [
        lab.worker("a", "--weight 1"),
        lab.worker("b", ""),
        lab.worker("c", ""),
    ];
    for requests in [1, 7, 5003] {
        let server = Server::start();
        lab.run(&format!(
            "load {} --users 20 --requests {requests} --out out",
            server.url
        ))
        .exits(0);
        assert_eq!(server.seen().requests, requests);
        assert_eq!(lab.result()["load"]["requests"], requests);
    }
}

#[test]
#[ignore = "needs nginx"]
fn the_requests_reported_equal_the_lines_in_the_access_log_of_nginx() {
    let lab = Lab::with_hub("");
    let _workers = [lab.worker("a", "--weight 50"), lab.worker("b", "")];
    for extent in [
        "--duration 3s",
        "--requests 30001",
        "--duration 1s -X HEAD",
        "--requests 999 --body {}",
    ] {
        let nginx = Nginx::start(Logging::On, Dialect::Plain).unwrap();
        lab.run(&format!(
            "load {} --users 64 {extent} --out out",
            nginx.url()
        ))
        .exits(0);
        let load = &lab.result()["load"];
        assert_eq!(
            load["requests"],
            nginx.lines_in_access_log().unwrap(),
            "{extent}"
        );
        assert_eq!(load["failed"], 0, "{extent}");
    }
}

#[test]
fn shares_follow_agents_that_come_go_and_change_weight_and_no_request_is_lost() {
    let (lab, server) = (Lab::with_hub(""), Server::start());
    let _a = lab.worker("a", "");
    let run = lab.detach(&format!(
        "{} --users 30 --think 50ms --duration 10m",
        server.url
    ));
    lab.await_users([30]);
    let _b = lab.worker("b", "");
    lab.await_users([15, 15]);
    lab.run("agents set b --weight 200").exits(0);
    lab.await_users([10, 20]);
    lab.run("agents offline a").exits(0);
    lab.await_users([0, 30]);
    lab.run("agents online a").exits(0);
    lab.await_users([10, 20]);
    server.await_open(30);

    let load = &lab.stop(&run)["load"];
    assert_eq!(load["requests"], server.seen().requests);
    assert_eq!((&load["failed"], &load["exact"]), (&0.into(), &true.into()));
}

#[test]
fn percentiles_are_those_of_all_requests_together() {
    let (lab, server) = (Lab::with_hub(""), Server::start());
    let _workers = [lab.worker("a", ""), lab.worker("b", "")];
    lab.run(&format!(
        "load {}/uneven --users 2 --duration 2s --out out",
        server.url
    ))
    .exits(0);
    let result = lab.result();
    let figure = |of: &serde_json::Value, name: &str| of["latency_ms"][name].as_f64().unwrap();
    let mut agents = [&result["agents"][0], &result["agents"][1]];
    agents.sort_by(|a, b| figure(a, "p50").total_cmp(&figure(b, "p50")));
    let ([quick, slow], all) = (agents, &result["load"]);
    assert!(figure(slow, "p50") >= 199.0);
    // The quick agent made nearly all the requests. An average of the two would be near 100.
    assert!((figure(quick, "p50")..=figure(quick, "p90")).contains(&figure(all, "p50")));
    assert!(figure(all, "max") >= figure(slow, "max"));
}

#[test]
fn a_plan_takes_its_configuration_then_its_keys_then_its_flags() {
    let (lab, server) = (Lab::without_hub(), Server::start());
    let plan = r#"
        name = "checkout"
        target = "http://127.0.0.1:1"
        [agents]
        select = { group = "nobody" }
        [load]
        users = 2
        iterations = 5
        thresholds = ["p95 < 1m", "requests > 100"]
        [[load.scenario]]
        [[load.scenario.step]]
        request = "PUT /cart"
        body = "one kettle"
    "#;
    lab.write("plan.toml", plan);
    lab.write("qa.toml", "name = 'qa'\ntarget = 'http://127.0.0.1:2'");
    let layers = format!(
        "--config qa.toml --set load.iterations=9 --target {}",
        server.url
    );
    let output = lab
        .run(&format!("run plan.toml {layers} --out out"))
        .exits(1);
    output
        .says("[agents] are ignored")
        .says("✓ p95 < 1m")
        .says("✗ requests > 100 (9)");

    let result = lab.result();
    assert_eq!(
        (&result["name"], &result["verdict"]),
        (&"qa".into(), &"failed".into())
    );
    assert_eq!(result["load"]["thresholds"][1]["passed"], false);
    assert_has(&result["reasons"], "`requests > 100` did not hold (9)");
    assert_has(server.seen().last_request, "PUT /cart HTTP/1.1");
}
