//! A hub on PostgreSQL.

use crate::harness::{Lab, Server, execute, postgres, until};

const CUT_OFF: &str = "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()";

#[test]
#[ignore = "needs PostgreSQL"]
fn a_load_is_counted_exactly_through_lost_connections_and_a_restart() {
    let (db, server) = (postgres(), Server::start());
    let mut lab = Lab::with_hub(&format!("--db {db}"));
    let _worker = lab.worker("a", "");
    let run = lab.detach(&format!(
        "{} --users 4 --think 20ms --duration 10m",
        server.url
    ));
    lab.await_seconds(&run, 1);
    assert!(execute(&db, CUT_OFF) > 0);
    lab.await_seconds(&run, 3);
    lab.run(&format!("hub --listen 127.0.0.1:0 --data other --db {db}"))
        .fails_in_a_sentence(2, "another hub is running on it");
    lab.kill_hub();
    lab.start_hub(&format!("--listen {} --db {db}", lab.address()));
    lab.await_states(["running"]);
    let load = lab.stop(&run)["load"].take();
    let by_second: u64 = load["timeline"]
        .as_array()
        .unwrap()
        .iter()
        .map(|point| point["requests"].as_u64().unwrap())
        .sum();
    assert_eq!(
        [load["requests"].as_u64().unwrap(), by_second],
        [server.seen().requests; 2]
    );
    assert!(!lab.path("hub/store").exists());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_hub_whose_database_was_taken_over_exits() {
    let db = postgres();
    let mut lab = Lab::with_hub(&format!("--db {db}"));
    let first = lab.take_hub();
    first.freeze();
    execute(&db, CUT_OFF);
    lab.start_hub(&format!("--listen 127.0.0.1:0 --data other --db {db}"));
    first.signal(crate::harness::Signal::CONT);
    first
        .finish()
        .exits(3)
        .says("another hub has taken the database over");
    until(|| lab.get("/healthz", None).0, |&status| status == 200);
}

#[test]
fn a_database_that_cannot_be_used_is_named_without_its_password() {
    let (lab, socket) = (
        Lab::without_hub(),
        std::net::UdpSocket::bind("127.0.0.1:0").unwrap(),
    );
    let closed = format!("127.99.0.1:{}", socket.local_addr().unwrap().port());
    for (url, code, words) in [
        (
            format!("postgres://ann:hunter2@{closed}/rig"),
            3,
            "check that the server runs",
        ),
        (
            format!("mysql://ann:hunter2@{closed}/rig"),
            2,
            "not the URL of a PostgreSQL",
        ),
        (
            format!("postgres://ann:1/hunter2@{closed}/rig"),
            2,
            "percent-encoded",
        ),
        (
            format!("postgres://ann:hunter2@{closed}/rig?ssl_mode=require"),
            2,
            "`ssl_mode` is unknown",
        ),
    ] {
        let output = lab.run(&format!("hub --listen 127.0.0.1:0 --db {url}"));
        assert!(!output.stderr.contains("hunter2"), "{output:?}");
        output.fails_in_a_sentence(code, words);
    }
}
