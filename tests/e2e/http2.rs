//! HTTP/2 against other servers, and users who share its connections.

use std::collections::BTreeSet;
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::json;
use testrig_bench::{Dialect, Logging, Nginx, Owned};

use crate::harness::{Lab, Reply, Site, until};

#[test]
fn users_share_a_connection_and_each_keeps_its_own_cookies() {
    let site = Site::start(|visit| match visit.line.strip_prefix("GET /login/") {
        Some(user) => Reply::ok("").header("set-cookie", &format!("user={user}; Path=/")),
        None => Reply::ok(visit.header("cookie") + ";").after(Duration::from_millis(20)),
    });
    let lab = Lab::without_hub();
    let steps = "{ request = 'GET /login/{{ user.id }}' },
        { request = 'GET /', expect = { body = 'user={{ user.id }};' } }";
    lab.steps(&site.url, "http.users_per_connection = 4", steps);
    let load = lab.run_plan("-u 8 --set load.iterations=40", 0);
    assert_eq!([&load["requests"], &load["failed"]], [80, 0]);
    assert_eq!(site.each::<_, BTreeSet<_>>(|visit| visit.from).len(), 2);
    for flag in ["--http 1.1", "--new-connections"] {
        let line = format!("load {} --users-per-connection 2 {flag}", site.url);
        lab.run(&line)
            .exits(2)
            .says("users cannot share a connection");
    }
}

/// This nginx ends each connection after 100 requests, while more are on their way.
#[test]
#[ignore = "needs nginx"]
fn nginx_gets_each_request_once_though_it_keeps_going_away() {
    let lab = Lab::without_hub();
    for flags in ["--http 2", "--users-per-connection 16 --body {}"] {
        let nginx = Nginx::start(Logging::On, Dialect::Tls).unwrap();
        let line = format!("load {} -u 16 -n 2000 --insecure {flags}", nginx.url());
        lab.run(&(line + " --status 200 --out out")).exits(0);
        let load = &lab.result()["load"];
        assert_eq!([&load["requests"], &load["failed"]], [2000, 0], "{flags}");
        assert_eq!(nginx.lines_in_access_log().unwrap(), 2000, "{flags}");
    }
}

#[test]
#[ignore = "needs nghttpd"]
fn nghttpd_is_served_within_its_small_windows_tables_and_streams() {
    let lab = Lab::without_hub();
    let text = String::from_iter((0..20_000).map(|number| format!("{number},")));
    lab.write("text", &text);
    let flags = "--no-tls -a 127.0.0.1 --echo-upload --padding=200 --trailer=sum:1 -m 3 -w 12 -W 16 \
        --header-table-size=100 --encoder-header-table-size=200 0";
    let mut server = Command::new("nghttpd");
    server
        .args(flags.split_whitespace())
        .current_dir(lab.path(""));
    let server = Owned(server.stdin(Stdio::null()).spawn().unwrap());
    let address = || {
        let listed = Command::new("ss").arg("-Hltnp").output().unwrap().stdout;
        let own = format!("pid={},", server.0.id());
        let line = str::from_utf8(&listed)
            .ok()?
            .lines()
            .find(|line| line.contains(&own))?;
        line.split_whitespace().nth(3).map(str::to_owned)
    };
    let url = format!("http://{}", until(address, Option::is_some).unwrap());
    let (long, expect) = (
        "^".repeat(30_000),
        format!("expect = {{ body = '{text}' }}"),
    );
    let steps = format!(
        "{{ request = 'GET /text', headers = {{ X-Long = '{long}', X-User = '{{{{ user.id }}}}' }}, {expect} }},
        {{ request = 'POST /', body = '{text}', {expect} }},
        {{ request = 'HEAD /text' }}, {{ request = 'GET /none', expect = {{ status = 404 }} }}"
    );
    lab.steps(&url, "http.users_per_connection = 8", &steps);
    let load = lab.run_plan("-u 8 --set load.iterations=16", 0);
    assert_eq!(
        [&load["requests"], &load["errors"]],
        [&json!(64), &json!([])]
    );
}
