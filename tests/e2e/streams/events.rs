//! Loads of server-sent events.

use std::io::Write;

use super::{Servers, counts};
use crate::harness::{Lab, Raw, assert_has};

const HEAD: &str = "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n";

#[test]
fn a_stream_passes_only_if_it_ends_between_events_and_had_one() {
    let lab = Lab::without_hub();
    for (rest, code, words) in [
        ("\r\ndata: a\n\n", 0, "first_event"),
        ("\r\ndata: a\n\ndata: b", 1, "connection closed early"),
        (
            "Transfer-Encoding: chunked\r\n\r\n9\r\ndata: a\n\n\r\n",
            1,
            "connection closed early",
        ),
        ("\r\n: alive\n\n", 1, "too few events"),
    ] {
        let server = Raw::answering(format!("{HEAD}{rest}").into());
        lab.run(&format!("load {} -n 1", server.url))
            .exits(code)
            .says(words);
    }
}

#[test]
fn the_end_of_a_load_cuts_a_stream_and_that_fails_only_what_still_waits() {
    let server = Raw::start(|_, mut socket| {
        let _ = socket.write_all(format!("{HEAD}\r\ndata: a\n\n").as_bytes());
        let _ = std::io::copy(&mut socket, &mut std::io::sink());
    });
    let lab = Lab::without_hub();
    let load = |flags| lab.run(&format!("load {} -u 2 --out out {flags}", server.url));
    load("-d 1s").exits(0);
    assert_eq!(
        counts(&lab.result()["load"], ["events", "first_event"]),
        [2.0; 2]
    );
    load("-d 1s --until b")
        .exits(1)
        .says("before any stream had given all that its step waits for");
    load("-n 2 --timeout 1s")
        .exits(1)
        .says("stream still going after the timeout");
}

#[test]
#[ignore = "needs Python's Starlette"]
fn reading_stops_where_it_is_told_and_a_stream_that_gives_less_fails() {
    let servers = Servers::start();
    for (arguments, events) in [
        ("moved=no", 3.0),
        ("count=-1&pause=0.01 --events 5", 5.0),
        ("count=-1&pause=0.01 --until '\"number\": 3'", 4.0),
        ("count=1&idle --read-for 500ms", 1.0),
    ] {
        let load = servers.load(&format!("-n 2 $SSE/events?{arguments}"), 0);
        assert_eq!(
            counts(&load, ["first_event", "events"]),
            [2.0, 2.0 * events],
            "{arguments}"
        );
    }
    for (arguments, cause) in [
        ("events?cut", "connection closed early"),
        ("events --events 4", "too few events"),
        ("events --until DONE", "no event matched `until`"),
        ("events?count=0&idle --timeout 500ms", "timed out"),
        ("events?pause=60 --read-for 1m --timeout 500ms", "timed out"),
        ("events?count=1&size=17000000", "message too large"),
        ("plain/x --events 1", "the answer is no stream"),
    ] {
        servers.fails(&format!("-n 1 $SSE/{arguments}"), cause);
    }
}

#[test]
#[ignore = "needs Python's Starlette"]
fn a_step_checks_events_and_extracts_from_them() {
    let servers = Servers::start();
    let steps = r#"
        { request = 'POST /events?last=data:%20DONE%0A%0A', body = 'tea', stream = { until.data = 'DONE', each = { event = 'tick', json.'$.sent' = 'tea' } }, expect = { json.'$.number' = 1, body.lacks = 'error' }, extract = { last = { json = '$.number', pick = 'last' }, all = { json = '$.number', pick = 'all' } } },
        { request = 'GET /plain/{{ last }}-{{ all }}', expect.json.'$.word' = '2-[0,1,2]' },
        { request = 'GET /moved', expect.body = 'event: tick' },
        { request = 'GET /events?count=0', stream.least = 0 },
    "#;
    let lab = servers.lab("$SSE", "", steps);
    assert_eq!(counts(&lab.run_plan("", 0), ["events"]), [7.0]);
    lab.run("run plan.toml --once")
        .exits(0)
        .says("4 events came")
        .says("all = [0,1,2]");

    for (keys, words) in [
        ("expect.json.'$.number'.not = 1", "expected $.number != 1"),
        ("expect.json.'$.number' = 7", "expected $.number == 7"),
        ("stream.each.json.'$.number'.below = 2", "in each event"),
        ("stream.least = 4", "too few events"),
        ("extract.id.json = '$.id'", "id"),
    ] {
        let lab = servers.lab(
            "$SSE",
            "",
            &format!("{{ request = 'GET /events', {keys} }}"),
        );
        assert_has(&lab.run_plan("", 1)["errors"][0]["cause"], words);
    }
}

#[test]
#[ignore = "needs Node's ws"]
fn compressed_events_come_over_http_2_where_a_reset_fails_them() {
    let servers = Servers::of("node", "server.cjs");
    let load = servers.load("http://$H2/ --http 2 -n 3", 0);
    assert_eq!(counts(&load, ["events"]), [6.0]);
    servers.fails("http://$H2/reset --http 2 -n 1", "HTTP/2 stream reset");
}

#[test]
#[ignore = "needs Starlette"]
fn a_stream_that_hangs_where_others_have_ended_is_not_cut_as_a_healthy_one() {
    let servers = Servers::start();
    let lab = crate::harness::Lab::without_hub();
    lab.write("pauses.csv", "pause\n0\n0\n60\n");
    let plan = "target = '$SSE'\ntimeouts.request = '4s'\n[load]\nusers = 1\nduration = '2s'
        [[load.scenario]]\ndata = { file = 'pauses.csv', per = 'iteration' }
        step = [{ request = 'GET /events?count=2&pause={{ pause }}' }]";
    lab.write("plan.toml", servers.fill(plan));
    lab.run("run plan.toml").exits(1).says("timed out");
}

#[test]
#[ignore = "needs Starlette"]
fn a_stream_that_loses_its_pace_or_ends_within_a_line_fails() {
    let servers = Servers::start();
    servers.fails("$SSE/events?count=2&hang -d 2s --timeout 3s", "timed out");
    servers.load("$SSE/events?count=2&idle -d 2s", 0);
    servers.fails("$SSE/events?last=data:half -n 1", "connection closed early");
    servers.load("$SSE/events?last=data:half -n 1 --until half", 0);
}

#[test]
fn a_server_that_stops_streaming_fails_and_is_worse_than_its_baseline() {
    use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

    let count = AtomicU32::new(0);
    let site = crate::harness::Site::start(move |_| match count.fetch_add(1, Relaxed) {
        ..25 => {
            crate::harness::Reply::ok("data: a\n\n").header("Content-Type", "text/event-stream")
        }
        _ => crate::harness::Reply::ok(r#"{"error":"overloaded"}"#),
    });
    let (lab, load) = (
        crate::harness::Lab::without_hub(),
        format!("load {} -u 1 -n 20", site.url),
    );
    lab.run(&load).exits(0);
    lab.run(&load).exits(1).says("the answer is no stream");
    lab.run(&format!("{load} --baseline 1"))
        .exits(1)
        .says("no streams any more");
}
