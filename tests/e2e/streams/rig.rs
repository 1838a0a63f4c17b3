//! What streams share with other loads: hubs, proxies, secrets, thresholds, baselines and reports.

use std::io::{self, Write};
use std::net::{Shutdown, TcpStream};
use std::path::Path;

use serde_json::Value;

use super::{Servers, counts};
use crate::harness::{Lab, Raw, assert_has, blocks, case};

#[test]
#[ignore = "needs Python's websockets, grpcio and Starlette"]
fn a_lab_runs_all_three_protocols_and_judges_and_reports_their_series() {
    let (servers, lab) = (Servers::start(), Lab::with_hub(""));
    let _workers = ["a", "b"].map(|name| lab.worker(name, ""));
    let plan = r#"
        http.other_servers = ['$WS', 'grpc://$GZIP']
        [load]
        users = 2
        iterations = 4
        proto = '$PROTO/shop.proto'
        thresholds = ['events == 12', 'feed: first_event min >= 100ms', 'closes{code=1006|4xxx} == 0', 'responses{status=0} == 4', 'chat: messages_sent > 4']
        [[load.scenario]]
        step = [
            { name = 'feed', request = 'GET /events?delay=0.1' },
            { name = 'chat', request = 'WS $WS/', body = 'hi' },
            { name = 'call', request = 'GRPC grpc://$GZIP/shop.Shop/Get' },
        ]"#;
    lab.plan(&servers.urls["SSE"], &servers.fill(plan));
    lab.run("run plan.toml --out out")
        .says("`chat: messages_sent > 4` did not hold");
    let load = lab.result()["load"].take();
    let breached = load["thresholds"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|one| one["passed"] == false);
    assert_eq!(breached.count(), 1, "{}", load["thresholds"]);
    assert_eq!(
        counts(&load, ["first_event", "event_gap", "messages_received"]),
        [4.0, 8.0, 4.0]
    );
    for name in ["first_event", "open_sockets", "closes{code=1000}"] {
        assert_has(lab.read("out/report.html"), name);
    }
}

#[test]
#[ignore = "needs Python's Starlette"]
fn a_later_first_event_is_worse_than_the_baseline() {
    let (servers, lab) = (Servers::start(), Lab::without_hub());
    // The server is slow to send its very first event.
    servers.load("$SSE/events -n 1", 0);
    let run = |delay| {
        let step = format!("{{ name = 'feed', request = 'GET /events?count=1&delay={delay}' }}");
        let plan =
            format!("[load]\nusers = 20\niterations = 20\nscenario = [{{ step = [{step}] }}]");
        lab.plan(&servers.urls["SSE"], &plan);
        lab.run("run plan.toml --baseline last")
    };
    run(0).exits(0);
    run(2).says("feed first_event  p50").says("run 1: worse");
}

#[test]
#[ignore = "needs Python's websockets and grpcio"]
fn sockets_and_calls_follow_resolve_and_go_through_a_tunnel() {
    let servers = Servers::start();
    let proxy = Raw::start(|head, mut near| {
        let port = head.split([':', ' ']).nth(2).unwrap();
        let far = TcpStream::connect(("127.0.0.1", port.parse().unwrap())).unwrap();
        near.write_all(b"HTTP/1.1 200 Connected\r\n\r\n").unwrap();
        std::thread::scope(|scope| {
            scope.spawn(|| io::copy(&mut &far, &mut &near));
            let _ = io::copy(&mut &near, &mut &far);
            let _ = far.shutdown(Shutdown::Both);
        });
    });
    let urls = [
        "$WS/",
        "$WSS/",
        "grpc://$GRPC/shop.Shop/Get",
        "grpcs://$GRPCS/shop.Shop/Get",
    ];
    let step = |url| {
        format!(
            "{{ request = '{} {url}', body = '{{}}' }},",
            if url == urls[0] || url == urls[1] {
                "WS"
            } else {
                "GRPC"
            }
        )
    };
    let steps = servers
        .fill(&String::from_iter(urls.map(step)))
        .replace("127.0.0.1", "shop.test");
    let lab = Lab::without_hub();
    for route in [
        "resolve.'shop.test' = ['127.0.0.1']".to_owned(),
        format!("proxy = '{}'", proxy.url),
    ] {
        let plan = format!(
            "tls.cacert = '$FOLDER/authority.pem'\nhttp.{route}\n[load]\nusers = 1\niterations = 2\n[[load.scenario]]\nstep = [{steps}]"
        );
        lab.write("plan.toml", servers.fill(&plan));
        assert_eq!(lab.run_plan("", 0)["requests"], 8);
    }
    let tunnels = proxy
        .heads()
        .into_iter()
        .map(|head| head.starts_with("CONNECT shop.test:"));
    assert_eq!(Vec::from_iter(tunnels), [true; 4]);
}

#[test]
#[ignore = "needs Python's websockets, grpcio and Starlette"]
fn samples_show_what_was_said_without_its_secrets() {
    let servers = Servers::start();
    for (target, request, first_line) in [
        ("$SSE", "POST /events", "POST /events HTTP/1.1"),
        ("$WS", "WS /", "WS /"),
        (
            "grpc://$GRPC",
            "GRPC /shop.Shop/Echo",
            "GRPC /shop.Shop/Echo",
        ),
    ] {
        let step = format!(
            "{{ request = '{request}', headers.x-key = '{{{{ env.KEY }}}}', json.word = '{{{{ env.KEY }}}}', expect.body = 'jam' }}"
        );
        let mut lab = servers.lab(target, "", &step);
        lab.environment.push(("KEY", "open-sesame".to_owned()));
        let sample = lab.run_plan("", 1)["samples"][0].take();
        let text = |part: &Value| part.as_str().unwrap().to_owned();
        assert_eq!(text(&sample["request"]).lines().next(), Some(first_line));
        assert_has(text(&sample["response"]), "***");
        assert_eq!(lab.files_with("", "sesame"), [""; 0]);
        assert!(
            !lab.run("run plan.toml --once")
                .exits(1)
                .both()
                .contains("sesame")
        );
    }
}

#[test]
fn only_a_load_speaks_the_other_protocols() {
    let lab = Lab::without_hub();
    lab.script(&case("GET /", 200, "{}"));
    let output = lab.run("replay script.xml --target ws://127.0.0.1:1");
    output.fails_in_a_sentence(2, "only a load can speak to ws://127.0.0.1:1");
}

#[test]
#[ignore = "needs Python's websockets, grpcio and Starlette"]
fn the_loads_and_the_plan_of_the_guide_pass() {
    let (servers, lab) = (Servers::start(), Lab::without_hub());
    let page = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/streams.md");
    let localised = |language| {
        let places = [
            ("http://127.0.0.1:8080", "$SSE"),
            ("ws://127.0.0.1:8080", "$WS"),
            ("127.0.0.1:50051", "$GRPC"),
            ("/v1/chat", "/events?last=data:%20[DONE]%0A%0A"),
            ("/feed", "/events?count=10"),
            ("shop.proto", "$PROTO/shop.proto"),
            ("200ms", "1m"),
            ("\\\n", ""),
        ];
        let text = blocks(&page, language).concat();
        servers.fill(
            &places
                .iter()
                .fold(text, |text, (shown, real)| text.replace(shown, real)),
        )
    };
    let commands = localised("sh");
    let loads = Vec::from_iter(
        commands
            .lines()
            .filter_map(|line| line.strip_prefix("testrig load ")),
    );
    assert!(loads.len() > 5);
    for load in loads {
        let output = lab.run(&format!("load {load} -n 20"));
        // A threshold makes a busy machine's load invalid.
        assert!(matches!(output.code, Some(0 | 4)), "{load}: {output:#?}");
    }
    lab.write("plan.toml", localised("toml"));
    lab.run("run plan.toml --once").exits(0);
}
