use serde_json::json;

use super::server::{MEETING, Server};
use super::*;
use crate::testing::{default_scenario, user_id};
use crate::{Script, Vm};

fn twice(mut settings: Settings) -> Settings {
    settings.env.insert("ITERATIONS".into(), "2".into());
    settings
}

#[test]
fn the_options_say_how_long_a_connection_and_a_cookie_last() {
    for (options, connections, cookies) in [
        (json!({}), 1, 2),
        (json!({"dns": {"ttl": 0}, "noCookiesReset": true}), 1, 3),
        (json!({"noVUConnectionReuse": true}), 2, 2),
        (json!({"noConnectionReuse": true}), 4, 2),
    ] {
        let server = Server::plain();
        run_on(
            &server,
            twice(settings(options.clone())),
            "get('/login'); get('/')",
        );
        let seen = server.seen();
        let with_cookie = seen
            .heads
            .iter()
            .filter(|head| head.contains("Cookie: session="));
        assert_eq!(
            (seen.peers.len(), with_cookie.count()),
            (connections, cookies),
            "{options}"
        );
    }
}

#[test]
fn a_batch_runs_as_many_requests_at_once_as_its_limits_allow() {
    for options in [
        json!({"batch": MEETING}),
        json!({"batchPerHost": MEETING, "batch": 0}),
    ] {
        let server = Server::plain();
        let ran = run_on(
            &server,
            twice(settings(options)),
            "http.batch(Array(36).fill(base + '/meet'))",
        );
        assert_eq!(
            (failed(&ran), server.seen().peers.len()),
            ((0, 72), MEETING)
        );
    }
}

#[test]
fn an_async_request_goes_on_while_the_script_is_blocked() {
    let body = "const both = [1, 2].map(() => http.asyncRequest('GET', base + '/meet'));
        get('/meet');
        console.log((await Promise.all(both)).map((one) => one.status))";
    assert_eq!(run(body).lines, ["[200,200]"]);
}

#[test]
fn a_short_timeout_holds_after_a_long_one_on_the_same_connection() {
    let body = "get('/', { timeout: '1h' }); console.log(get('/hang', { timeout: 20 }).error_code, get('/').status)";
    assert_eq!(run(body).lines, ["1050 200"]);
}

fn trusting(server: &Server, mut options: Value) -> Settings {
    options["hosts"] = json!({"*.test": "127.0.0.1"});
    let mut settings = settings(options);
    settings.http.tls.certificates = Some(server.certificate.clone());
    settings
}

#[test]
fn a_batch_shares_one_connection_in_http_2() {
    let server = Server::secure();
    let body = "const r = http.post(base, '');
        console.log(r.proto, r.status_text, r.body, r.tls_version, r.timings.tls_handshaking > 0);
        console.log(http.batch(Array(3).fill(base + '/meet')).map((one) => one.status));
        console.log(get('/reset').error_code)";
    let ran = run_on(&server, trusting(&server, json!({})), body);
    assert_eq!(
        ran.lines,
        [
            "HTTP/2.0 200 OK has body: false tls1.3 true",
            "[200,200,200]",
            "1633"
        ]
    );
    assert_eq!(server.seen().peers.len(), 1);
}

#[test]
fn the_options_choose_the_version_the_cipher_and_the_trust() {
    let (server, cipher) = (Server::secure(), "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256");
    let body = "const r = get('/'); console.log(r.error_code, r.tls_version, r.tls_cipher_suite)";
    let older = trusting(
        &server,
        json!({"tlsVersion": "tls1.2", "tlsCipherSuites": [cipher]}),
    );
    assert_eq!(
        run_on(&server, older, body).lines,
        [format!("0 tls1.2 {cipher}")]
    );
    let body =
        "console.log([base, base.replace('shop', 'other')].map((url) => http.get(url).error_code))";
    let hosts = json!({"*.test": "127.0.0.1"});
    for (settings, expected) in [
        (trusting(&server, json!({})), "[0,1311]"),
        (settings(json!({"hosts": hosts})), "[1310,1310]"),
        (
            settings(json!({"hosts": hosts, "insecureSkipTLSVerify": true})),
            "[0,0]",
        ),
    ] {
        assert_eq!(run_on(&server, settings, body).lines, [expected]);
    }
}

#[test]
fn a_proxy_gets_the_whole_url_and_its_credentials() {
    let (proxy, mut settings) = (Server::plain(), settings(json!({"userAgent": "me"})));
    settings.http.proxy =
        http::Proxy::Given(Box::new(proxy.url.parse().unwrap()), Some("dTpw".into()));
    run_on(&proxy, settings, "http.get('http://shop.test/a?b')");
    let head = "GET http://shop.test/a?b HTTP/1.1\r\nProxy-Authorization: Basic dTpw\r\nHost: shop.test\r\nUser-Agent: me\r\n\r\n";
    assert_eq!(proxy.seen().heads, [head]);
}

#[test]
fn a_redirect_takes_credentials_only_to_the_same_host_and_those_below() {
    let server = Server::plain();
    let settings = settings(json!({"hosts": {"*.test": server.url["http://".len()..]}}));
    let body = "for (const host of ['shop.test:81', 'eu.shop.test', 'myshop.test'])
        http.get(`http://shop.test/away?http://${host}/end`, { headers: { Authorization: 'a' } })";
    run_on(&server, settings, body);
    let seen = server.seen();
    let ends = seen
        .heads
        .iter()
        .filter(|head| head.starts_with("GET /end"));
    assert_eq!(
        Vec::from_iter(ends.map(|head| head.contains("Authorization"))),
        [true, true, false]
    );
}

#[test]
fn a_user_connects_from_its_own_address_or_names_the_shortage() {
    let server = Server::plain();
    let causes = |source: &str| {
        block(async {
            let script = Script::new(
                std::sync::Arc::new(script(&server, "get('/')")),
                Settings::default(),
            );
            let id = testrig_load::UserId {
                source: source.parse().ok(),
                ..user_id(1)
            };
            let meter = testrig_load::Meter::alone("default");
            let mut vm = Vm::start(&script.unwrap(), id, &meter).await.unwrap();
            vm.iterate(&default_scenario(), Default::default(), None, &meter)
                .await
                .unwrap();
            Vec::from_iter(meter.take().samples.into_iter().map(|sample| sample.cause))
        })
    };
    assert!(causes("127.0.0.7").is_empty());
    assert_eq!(server.seen().peers[0].ip().to_string(), "127.0.0.7");
    // No machine has an address that is reserved for documentation.
    assert_eq!(
        causes("192.0.2.1"),
        [testrig_protocol::Cause::NoAddress.name()]
    );
}

#[test]
fn a_body_can_be_cut_off_discarded_or_too_large_to_read() {
    let body = "const cut = get('/cut'), huge = get('/huge');
        console.log(cut.status, cut.error, cut.body, huge.status);
        try { huge.body } catch (error) { console.log(error.message) }";
    let refusal = "the body of this response cannot be read, because it has more than 64 MiB";
    assert_eq!(run(body).lines, ["0 unexpected EOF a 200", refusal]);
    let body = "console.log(http.post(base, 'a').body, http.post(base, 'a', { responseType: 'text' }).body)";
    let ran = run_on(
        &Server::plain(),
        settings(json!({"discardResponseBodies": true})),
        body,
    );
    assert_eq!(ran.lines, ["null a"]);
}

#[test]
fn ntlm_and_an_unknown_modifier_are_refused() {
    let body = "for (const act of [() => get('/', { auth: 'ntlm' }), () => http.post(base, '{}').json('@dig:a')])
        try { act() } catch (error) { console.log(error.message.includes('is not supported')) }";
    assert_eq!(run(body).lines, ["true", "true"]);
}
