//! The verdicts and the figures of scripts with WebSockets, server-sent events and gRPC.

use serde_json::json;

use super::{metric, write};
use crate::harness::{Lab, Output, assert_has};
use crate::streams::Servers;

const IMPORTS: &str = "import ws from 'k6/ws'; import { WebSocket } from 'k6/websockets'; import sse from 'k6/x/sse'; \
    import grpc from 'k6/net/grpc'; const client = new grpc.Client(); client.load(['$PROTO'], 'shop.proto'); \
    const connect = () => client.connect('$GRPC', { plaintext: true });";

#[track_caller]
fn run(servers: &Servers, lab: &Lab, options: &str, body: &str) -> Output {
    let code = format!(
        "{IMPORTS} export const options = {{ {options} }}; export default () => {{ {body} }}"
    );
    write(lab, &servers.fill(&code));
    lab.run("run test.js --out out")
}

#[test]
#[ignore = "needs Python with websockets, grpcio and Starlette"]
fn a_stream_that_goes_wrong_fails_a_script_unless_a_check_has_asked_for_that() {
    let (servers, lab) = (Servers::start(), Lab::without_hub());
    let (not_found, listed) = (
        "connect(); const r = client.invoke('shop.Shop/Get', { status: 5 });",
        "connect(); const s = new grpc.Stream(client, 'shop.Shop/List'); s.write({ count: 2, status: 9 });",
    );
    let cases = [
        ("ws.connect('$WS/forbidden', () => {})", Some("status 403")),
        (
            "check(ws.connect('$WS/forbidden', () => {}), { a: r => r.status === 403 })",
            None,
        ),
        (
            "check(ws.connect('$SSE/plain/a'.replace('http', 'ws'), () => {}), { a: r => r.status < 400 })",
            Some("its status is 200"),
        ),
        ("ws.connect('$WS/?after=0', () => {})", Some("1006")),
        (
            "ws.connect('$WS/?after=0&close=1000', () => {})",
            Some("no message came"),
        ),
        (
            "ws.connect('$WS/?after=0&push=1&close=1000', () => {})",
            None,
        ),
        (
            "sse.open('$SSE/events?cut=1', c => c.on('error', e => { throw e }))",
            Some("unexpected EOF"),
        ),
        ("ws.connect('$WS/?size=20000000', () => {})", Some("large")),
        ("new WebSocket('$WS/?after=0&close=1011')", Some("1011")),
        (
            "new WebSocket('$WS/?after=0&close=4000').onclose = e => check(e, { a: e => e.code === 4000 })",
            None,
        ),
        (
            "ws.connect('$WS/?after=0&close=4000', s => s.on('close', c => check(c, { a: c => c === 4000 })))",
            None,
        ),
        (
            "const s = new WebSocket('$WS'); s.onopen = () => s.close(4001)",
            None,
        ),
        ("sse.open('$SSE/events?cut=1', () => {})", Some("closed")),
        (
            "sse.open('$SSE/events?cut=1', c => c.on('event', e => e.id === '2' && c.close()))",
            None,
        ),
        (
            "sse.open('$SSE/events?count=0', () => {})",
            Some("no event came"),
        ),
        ("sse.open('$SSE/plain/a', () => {})", Some("no event came")),
        (
            "sse.open('$SSE/plain/a?status=503', () => {})",
            Some("status 503"),
        ),
        (
            "sse.open('$SSE/events?idle=1', { timeout: '100ms' }, () => {})",
            Some("timeout"),
        ),
        (not_found, Some("NOT_FOUND")),
        (
            &format!("{not_found} check(r, {{ a: r => r.status === grpc.StatusNotFound }})"),
            None,
        ),
        (
            &format!("{not_found} check(r, {{ a: r => r.error.code === 5 }})"),
            None,
        ),
        (
            &format!("{not_found} check(r, {{ a: r => r.status !== grpc.StatusInternal }})"),
            Some("NOT_FOUND"),
        ),
        (
            &format!("{listed} s.on('error', () => {{}})"),
            Some("FAILED_PRECONDITION"),
        ),
        (
            &format!(
                "{listed} s.on('error', e => check(e, {{ a: e => e.code === grpc.StatusFailedPrecondition }}))"
            ),
            None,
        ),
    ];
    for (body, cause) in cases {
        // This threshold knows nothing of streams, so it must not take the place of the limit on their failures.
        let ran = run(
            &servers,
            &lab,
            "thresholds: { http_req_failed: ['rate<0.6'] }",
            &format!("http.get('$SSE/plain/a'); http.get('$SSE/plain/a?status=500'); {body}"),
        );
        assert_eq!(
            ran.code,
            Some(cause.is_some().into()),
            "{body}\n{}",
            ran.both()
        );
        assert_has(ran.both(), cause.unwrap_or_default());
    }
}

#[test]
#[ignore = "needs Python with websockets, grpcio and Starlette"]
fn events_reach_a_script_with_their_fields_and_are_timed() {
    let (servers, lab) = (Servers::start(), Lab::without_hub());
    let body = "const seen = [];
        const r = sse.open('$SSE/events?count=2', { method: 'POST', body: 'hi' }, c => {
            c.on('open', () => seen.push('open'));
            c.on('event', e => seen.push(e.comment || `${e.id} ${e.name} ${JSON.parse(e.data).sent}`));
        });
        console.log(r.status, r.headers['Content-Type'], seen.join(), sse.open('$SSE/moved', () => {}).status)";
    run(&servers, &lab, "", body)
        .exits(0)
        .says("200 text/event-stream; charset=utf-8 open,alive,0 tick hi,alive,1 tick hi 200");
    assert_eq!(
        [
            &metric(&lab, "sse_event")["count"],
            &metric(&lab, "http_reqs")["count"]
        ],
        [10.0, 2.0]
    );
    let streams = lab.result()["load"]["streams"].take();
    let count = |name: &str| {
        let own = streams
            .as_array()
            .unwrap()
            .iter()
            .filter(|one| one["name"] == name);
        own.map(|one| one["count"].as_f64().unwrap()).sum::<f64>()
    };
    assert_eq!(
        ["first_event", "event_gap", "events"].map(count),
        [2.0, 3.0, 5.0]
    );
}

#[test]
#[ignore = "needs Python with websockets, grpcio and Starlette"]
fn streams_that_are_healthy_at_the_end_pass_and_those_that_never_spoke_fail() {
    let (servers, lab) = (Servers::start(), Lab::without_hub());
    let options = "scenarios: { a: { executor: 'constant-vus', vus: 2, duration: '1500ms', gracefulStop: '0s' } }";
    let script = |pause: &str| {
        format!(
            "new WebSocket('$WS'); connect(); new grpc.Stream(client, 'shop.Shop/List').write({{ count: -1, pause: {pause} }});
            sse.open('$SSE/events?count=-1&pause=0.05&delay={pause}', () => {{}})"
        )
    };
    run(&servers, &lab, options, &script("0.05")).exits(0);
    assert_eq!(lab.result()["load"]["errors"], json!([]));
    run(&servers, &lab, options, &script("60"))
        .exits(1)
        .says("4 requests had no answer");
}

#[test]
#[ignore = "needs Python with websockets, grpcio and Starlette"]
fn a_server_that_stops_answering_in_the_middle_of_a_stream_fails_the_run() {
    let (servers, lab) = (Servers::start(), Lab::without_hub());
    let options = "scenarios: { a: { executor: 'constant-vus', vus: 1, duration: '3s', gracefulStop: '0s' } }";
    let body = "const hangs = __ITER > 1;
        const socket = new WebSocket(hangs ? '$WS/?mute=1' : '$WS');
        socket.onopen = () => { socket.send('a'); sse.open(`$SSE/events?count=2&pause=${hangs ? 60 : 0}`, () => {}) };
        socket.onmessage = () => socket.close()";
    run(&servers, &lab, options, body)
        .exits(1)
        .says("2 requests had no answer");
    let mute = "ws.connect('$WS/?mute=1', socket => socket.send('a'))";
    run(&servers, &lab, &options.replace("3s", "1s"), mute).says("incomplete");
}

#[test]
#[ignore = "needs Python with websockets, grpcio and Starlette"]
fn a_flood_starves_no_timer_and_a_large_burst_does_not_lock_up() {
    let (servers, lab) = (Servers::start(), Lab::without_hub());
    let body = "ws.connect('$WS/?push=-1', s => { s.on('message', () => sleep(0.001)); s.setTimeout(() => s.close(), 50) });
        const flood = new WebSocket('$WS/?push=-1');
        flood.onmessage = () => { if (flood.readyState === 1) sleep(0.001) };
        setTimeout(() => flood.close(), 50);
        const echo = new WebSocket('$WS'); let count = 0;
        echo.onopen = () => { for (let i = 0; i < 30; i++) echo.send('x'.repeat(1e6)) };
        echo.onmessage = () => { if (++count === 30) { console.log('all came'); echo.close() } }";
    run(&servers, &lab, "", body).says("all came");
    assert_eq!(lab.result()["load"]["errors"], json!([]));
}

#[test]
#[ignore = "needs Python with websockets, grpcio and Starlette"]
fn the_samples_of_failed_streams_hold_no_secret() {
    let (servers, lab) = (Servers::start(), Lab::without_hub());
    let body = "const headers = { authorization: 'Bearer ' + 'open-sesame'.repeat(2) };
        http.cookieJar().set('$SSE', 'session', 'open-sesame'.repeat(3));
        ws.connect('$WS/?after=0', { headers }, () => {}); sse.open('$SSE/events?cut=1', { headers }, () => {});
        connect(); client.invoke('shop.Shop/Get', { status: 5 }, { metadata: headers })";
    let printed = run(&servers, &lab, "", body).exits(1).both()
        + &lab.run("run test.js --once --verbose").exits(1).both();
    assert_eq!(lab.result()["load"]["errors"].as_array().unwrap().len(), 3);
    let all = printed + &lab.read("out/result.json");
    assert!(
        all.contains("Bearer ***") && !all.contains("open-sesame"),
        "{all}"
    );
}

#[test]
#[ignore = "needs Python with websockets, grpcio and Starlette"]
fn a_script_that_is_slower_than_its_streams_is_the_rigs_strain() {
    let (servers, lab) = (Servers::start(), Lab::without_hub());
    let options = "vus: 40, iterations: 40, thresholds: { sse_event: ['count==480'] }";
    let body = "sse.open('$SSE/events?count=6&size=400000', c => c.on('event', () => sleep(0.3)))";
    run(&servers, &lab, options, body)
        .says("invalid: agent")
        .says("late at p90");
}

#[test]
#[ignore = "needs Python with websockets, grpcio and Starlette"]
fn the_graceful_stop_is_in_no_rate_and_a_connection_is_no_call() {
    let (servers, lab) = (Servers::start(), Lab::without_hub());
    let options = "scenarios: { a: { executor: 'constant-vus', vus: 2, duration: '1s', gracefulStop: '2s' } }";
    let body = "connect(); client.invoke('shop.Shop/Get', {}); new WebSocket('$WS')";
    run(&servers, &lab, options, body).exits(0);
    let load = lab.result()["load"].take();
    assert_eq!(load["requests"], 4);
    let open = load["streams"]
        .as_array()
        .unwrap()
        .iter()
        .find(|one| one["name"] == "open_sockets");
    assert!(open.unwrap()["count"].as_f64() <= Some(2.0), "{open:?}");
}
