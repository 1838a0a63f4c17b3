//! Loads of WebSockets.

use super::{Servers, counts};

#[test]
#[ignore = "needs Python's websockets"]
fn a_user_keeps_its_socket_and_each_message_waits_for_its_answer() {
    let servers = Servers::start();
    for url in ["$WS", "$WS/?ping", "$WSS --cacert $FOLDER/authority.pem"] {
        let load = servers.load(&format!("{url} --body hi -n 5"), 0);
        let names = [
            "connecting",
            "messages_sent",
            "messages_received",
            "closes 1000",
        ];
        assert_eq!(counts(&load, names), [1.0, 5.0, 5.0, 1.0], "{url}");
        assert_eq!(load["requests"], 5);
    }
    let load = servers.load("$WS --body hi -n 3 --new-connections", 0);
    assert_eq!(counts(&load, ["connecting", "closes 1000"]), [3.0; 2]);

    servers.fails("$WSS --body hi -n 1", "certificate not trusted");
    servers.fails("$WS/forbidden --body hi -n 1", "status 403");
    let page = servers.urls["SSE"].replace("http", "ws");
    servers.fails(&format!("{page}/plain/x -n 1"), "no WebSocket handshake");
}

#[test]
#[ignore = "needs Python's websockets"]
fn a_greeting_of_several_messages_is_no_answer() {
    let load = Servers::start().load("$WS/?push=3&mute --body hi -n 2 --timeout 1s", 1);
    assert_eq!(load["errors"][0]["cause"], "timed out");
    assert_eq!(load["failed"], 2);
}

#[test]
#[ignore = "needs Python's websockets"]
fn a_socket_that_the_server_ends_early_or_abnormally_fails() {
    let servers = Servers::start();
    for (arguments, code) in [
        ("after=1&mute&close=1000 --body hi", 1000),
        ("after=1&mute&close=4001 --body hi", 4001),
        ("after=0&push=2&close=1011", 1011),
        ("after=0&push=2", 1006),
        ("after=0&close=1000", 1000),
        ("after=0&push=2&close=1001", 1001),
        ("after=0&push=2&close=1000 --events 3", 1000),
        ("after=0&push=2&close=1000 --read-for 1m", 1000),
    ] {
        let cause = format!("socket closed with {code}");
        servers.fails(&format!("-n 1 $WS/?{arguments}"), &cause);
    }
    servers.load("$WS/?after=0&push=2&close=1000 -n 2", 0);
    servers.fails("$WS/?size=17000000 -n 1", "message too large");

    let steps = "{ request = 'WS /?after=1&close=1011', body = 'hi' }, { request = 'WS /?push=2&pause=1', stream.count = 2 }";
    let lab = servers.lab("$WS", "", steps);
    lab.run("run plan.toml")
        .exits(1)
        .says("socket closed with 1011 between two steps");
}

#[test]
#[ignore = "needs Python's websockets"]
fn a_listener_passes_at_the_end_of_the_load_unless_its_server_is_deaf() {
    let servers = Servers::start();
    let load = servers.load("$WS -d 1s", 0);
    assert_eq!(
        counts(&load, ["connecting", "messages_received", "closes 1000"]),
        [1.0, 0.0, 1.0]
    );
    servers.load("$WS -n 1 --read-for 2500ms --timeout 1s", 0);
    servers.fails("$WS/?deaf -n 1 --read-for 1m --timeout 500ms", "timed out");
    servers.fails("$WS/?deaf -d 2s --timeout 3s", "timed out");
    servers.load("$WS/?after=1&close=1000 --body hi -n 20", 0);
    servers.fails("$WS -n 1 --events 1 --timeout 500ms", "timed out");
}

#[test]
#[ignore = "needs Node's ws"]
fn nodes_server_reads_text_bytes_compression_and_pongs() {
    let servers = Servers::of("node", "server.cjs");
    let steps = r#"
        { request = 'WS /', json.name = 'é', extract.name.json = '$.name' },
        { request = 'WS /describe', body = '{{ name }}', expect.json = { '$.binary' = false, '$.size' = 2, '$.extensions' = '' } },
        { request = 'WS /describe', file = 'bytes', expect.json = { '$.binary' = true, '$.size' = 70000 } },
        { request = 'WS /ping', stream.until.data = 'pong one' },
        { request = 'WS /?packed', headers.Sec-WebSocket-Extensions = 'permessage-deflate', body = '{{ random.string(500) }}!', repeat = 3, expect.body = '!' },
    "#;
    let lab = servers.lab("$WS", "", steps);
    lab.write("bytes", [0xff; 70_000]);
    let load = lab.run_plan("", 0);
    assert_eq!(counts(&load, ["connecting", "messages_sent"]), [4.0, 6.0]);
    servers.load("$WS/describe --body hi -n 2 -H 'Sec-WebSocket-Extensions: permessage-deflate' --until deflate", 0);
}

#[test]
#[ignore = "needs Python's websockets"]
fn a_message_that_comes_between_two_steps_reaches_only_a_step_that_waits_for_it() {
    let servers = Servers::start();
    // The second socket's step lasts until long after the first socket has had all its messages.
    let before = "{ request = 'WS /?push=3', stream.count = 1 }, { request = 'WS /?push=2&pause=0.3', stream.count = 2 }";
    for (rule, code) in [("until.data = '2'", 0), ("count = 1", 1)] {
        let steps = format!("{before}, {{ request = 'WS /?push=3', stream.{rule} }}");
        let lab = servers.lab("$WS", "timeouts.request = '1s'", &steps);
        lab.run("run plan.toml").exits(code);
    }
}
