//! Redirects, compression, credentials, versions of HTTP, and addresses.

use std::collections::BTreeSet;
use std::io::Read;
use std::time::Duration;

use hyper::Version;
use serde_json::json;

use crate::harness::{Authority, Lab, Reply, Site, assert_has};

#[test]
fn redirects_are_followed_as_a_browser_would_and_each_is_counted() {
    let site = Site::start(|visit| match &*visit.line {
        "POST /a/old" => Reply::redirect(307, "new").header("set-cookie", "sid=1; Path=/"),
        "POST /a/new" => Reply::redirect(303, "/done?x=1"),
        "GET /loop" => Reply::redirect(302, "/loop"),
        _ => Reply::ok("thanks"),
    });
    let lab = Lab::without_hub();
    lab.steps(
        &site.url,
        "",
        "
        { request = 'POST /a/old', body = 'x', expect = { body = 'thanks' } },
        { request = 'POST /a/new', expect = { status = 303 } },
        { request = 'GET /loop', redirects = 2 }",
    );
    let load = lab.run_plan("", 1);
    let seen: Vec<_> = site.each(|visit| {
        format!(
            "{} {} {}",
            visit.line,
            visit.body.len(),
            visit.header("cookie")
        )
    });
    assert_eq!(
        seen[..4],
        [
            "POST /a/old 1 ",
            "POST /a/new 1 sid=1",
            "GET /done?x=1 0 sid=1",
            "POST /a/new 0 sid=1"
        ]
    );
    assert_eq!((site.count("GET /loop"), &load["requests"]), (3, &json!(7)));
    assert_has(&load["errors"], "too many redirects");
}

#[test]
fn a_redirect_leaves_the_target_only_for_a_listed_server_and_without_credentials() {
    let (lab, other) = (Lab::without_hub(), Site::plain());
    let url = other.url.clone();
    let site = Site::start(move |_| Reply::redirect(302, &url));
    let step = "{ request = 'GET /', auth = { basic = { user = 'ann', password = 'p:w' } } }";
    lab.steps(&site.url, "", step);
    assert_has(&lab.run_plan("", 1)["samples"], "other_servers");
    assert!(other.visits().is_empty());

    lab.steps(
        &site.url,
        &format!("http.other_servers = ['{}']", other.url),
        step,
    );
    lab.run_plan("", 0);
    assert_eq!(
        site.visits()[1].header("authorization"),
        "Basic YW5uOnA6dw=="
    );
    assert_eq!(other.visits()[0].header("authorization"), "");
}

#[test]
fn compressed_bodies_are_checked_as_what_they_hold() {
    const BROTLI: &[u8] = b"\x1b\xbf\x00\xf8\x9d\x09\xbc\x09\xd3\x6b\x2e\x62\x04\x26\x5e\x88\x52\x27\x6e\xaf\x45\x40\xca\xea\xd6\x5c\x5f\x96\x91\xe9\x95\x24\x02\x16\x03\x30\xd8\x97\x44\xe7\x15\x02";
    let site = Site::start(|visit| {
        let text = json!({ "word": "squeezed" }).to_string();
        let (coding, mut bytes) = (&visit.line[5..], Vec::new());
        match coding {
            "gzip" => {
                _ = flate2::read::GzEncoder::new(text.as_bytes(), Default::default())
                    .read_to_end(&mut bytes)
            }
            "zstd" => bytes = zstd::encode_all(text.as_bytes(), 3).unwrap(),
            "br" => bytes = BROTLI.to_vec(),
            _ => {
                return Reply::ok(zstd::encode_all(&vec![b' '; 64 << 20][..], 1).unwrap())
                    .header("content-encoding", "zstd");
            }
        }
        Reply::ok(bytes).header("content-encoding", coding)
    });
    let lab = Lab::without_hub();
    let step = |path| {
        format!(
            "{{ request = 'GET /{path}', expect = {{ json = {{ '$.word' = {{ contains = 'squeezed' }} }} }} }}"
        )
    };
    lab.steps(
        &site.url,
        "",
        &["gzip", "br", "zstd", "bomb"].map(step).join(","),
    );
    let load = lab.run_plan("", 1);
    assert_eq!((&load["requests"], &load["failed"]), (&json!(4), &json!(1)));
    assert_has(&load["errors"], "too large");
    assert_eq!(site.visits()[0].header("accept-encoding"), "gzip, br, zstd");
}

#[test]
fn a_server_that_wants_a_client_certificate_gets_one() {
    let (own, clients, lab) = (
        Authority::generate(),
        Authority::generate(),
        Lab::with_hub(""),
    );
    let (site, _worker) = (Site::with_tls(&own, Some(&clients)), lab.worker("a", ""));
    lab.write("me.pem", &clients.certificate);
    lab.write("me.key", &clients.key);
    lab.write("wrong.key", &own.key);
    let load = |flags| lab.run(&format!("load {} -n 2 --insecure {flags}", site.url));
    load("").exits(1).says("client certificate");
    load("--cert me.pem --key wrong.key")
        .exits(2)
        .says("has no key for");
    assert!(site.visits().is_empty());
    load("--cert me.pem --key me.key").exits(0);
    assert_eq!(site.visits().len(), 2);
}

#[test]
fn http_2_is_spoken_by_alpn_and_by_prior_knowledge() {
    let lab = Lab::without_hub();
    lab.write("large", "x".repeat(3 << 20));
    let secure = || Site::with_tls(&Authority::generate(), None);
    for (site, flags, version) in [
        (secure(), "", Version::HTTP_2),
        (secure(), "--http 1.1", Version::HTTP_11),
        (Site::plain(), "", Version::HTTP_11),
        (Site::plain(), "--http 2", Version::HTTP_2),
    ] {
        lab.run(&format!(
            "load {}/a?b -u 1 -n 3 --insecure --body @large -H 'X-A: 1' {flags}",
            site.url
        ))
        .exits(0);
        let seen: Vec<_> =
            site.each(|visit| (visit.version, visit.body.len(), visit.header("x-a")));
        assert_eq!(seen, vec![(version, 3 << 20, "1".to_owned()); 3]);
        assert_eq!(site.each::<_, BTreeSet<_>>(|visit| visit.from).len(), 1);
        assert_eq!(site.count("POST /a?b"), 3);
    }
}

#[test]
fn a_journey_in_http_2_has_its_cookies_checks_and_timeouts() {
    let site = Site::start(|visit| match &*visit.line {
        "GET /held" => Reply::ok("").after(Duration::from_secs(600)),
        _ => Reply::ok(visit.header("cookie")).header("set-cookie", "a=1"),
    });
    let lab = Lab::without_hub();
    let all = "{ request = 'GET /' }, { request = 'GET /', expect = { body = 'a=1' } }, { request = 'GET /held' }";
    lab.steps(
        &site.url,
        "http.version = '2'\ntimeouts.request = '2s'",
        all,
    );
    assert_eq!(
        lab.run_plan("", 1)["errors"],
        json!([{ "cause": "timed out", "count": 1 }])
    );
}

#[test]
fn each_iteration_can_make_its_own_connection_and_that_time_is_shown() {
    let (lab, site) = (
        Lab::without_hub(),
        Site::with_tls(&Authority::generate(), None),
    );
    lab.steps(
        &site.url,
        "tls.insecure = true",
        "{ request = 'GET /a' }, { request = 'GET /b' }",
    );
    let load = lab.run_plan("--new-connections --http 1.1 --set load.iterations=5", 0);
    assert_eq!(site.each::<_, BTreeSet<_>>(|visit| visit.from).len(), 5);
    let spent = |step: usize| {
        ["connect", "tls", "waiting"]
            .map(|phase| load["steps"][step]["time_ms"][phase].as_f64() > Some(0.0))
    };
    assert_eq!([spent(0), spent(1)], [[true; 3], [false, false, true]]);
}

#[test]
#[ignore = "needs IPv6 on loopback"]
fn a_server_is_reached_over_ipv6() {
    let (lab, site) = (Lab::without_hub(), Site::at("[::1]:0"));
    lab.run(&format!("load {} -n 1", site.url)).exits(0);
    assert_eq!(
        site.visits()[0].header("host"),
        format!("[::1]:{}", site.port)
    );
}

#[test]
fn a_name_with_several_addresses_uses_them_all() {
    let (lab, site) = (Lab::without_hub(), Site::at("0.0.0.0:0"));
    let plan = "http.resolve = { 'shop.test' = ['127.0.0.1', '127.0.0.2', '127.0.0.3'] }\n[load]\nusers = 6\nduration = '1s'\nthink = '50ms'";
    lab.plan(&format!("http://shop.test:{}", site.port), plan);
    lab.run_plan("", 0);
    let connections: BTreeSet<_> = site.each(|visit| (visit.to.ip().to_string(), visit.from));
    assert_eq!(
        connections
            .iter()
            .map(|(to, _)| &to[8..])
            .collect::<String>(),
        "112233"
    );
}
