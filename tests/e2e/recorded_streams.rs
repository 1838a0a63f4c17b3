//! WebSockets and event streams on their way through the recording proxy.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::{Mutex, mpsc};
use std::time::Duration;

use flate2::write::GzEncoder;

use crate::harness::{Lab, Output, Process, Raw, Signal, assert_has};

const EVENTS: &str =
    "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n";
const FIRST: &str = "b\r\ndata: one\n\n\r\n";
const LAST_CHUNK: &str = "0\r\n\r\n";
const ACCEPTS_EVENTS: &str = "Accept: text/event-stream\r\n";
const UPGRADE: &str = "Connection: keep-alive, Upgrade\r\nUpgrade: websocket\r\n\
    Sec-WebSocket-Key: a2V5\r\nSec-WebSocket-Protocol: chat\r\n";
const SWITCHED: &str = "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\n\
    Upgrade: websocket\r\nSec-WebSocket-Accept: cHJvb2Y=\r\nSet-Cookie: sid=1; Secure\r\n\r\n";

struct Recorder {
    process: Process,
    address: String,
    lab: Lab,
}

impl Recorder {
    fn start(target: &str, flags: &str) -> Self {
        let lab = Lab::without_hub();
        let process = lab.start(&format!(
            "script capture --listen 127.0.0.1:0 --target {target} -o script.xml {flags}"
        ));
        let said = process.await_text("Ctrl-C").stdout;
        Self {
            address: said.trim().replace("listening on http://", ""),
            process,
            lab,
        }
    }

    fn get(&self, path: &str, headers: &str) -> TcpStream {
        let socket = TcpStream::connect(&self.address).unwrap();
        let patience = Duration::from_secs(180);
        socket.set_read_timeout(Some(patience)).unwrap();
        let host = &self.address;
        let head = format!("GET {path} HTTP/1.1\r\nHost: {host}\r\n{headers}\r\n");
        send(&socket, &head);
        socket
    }

    fn stop(self) -> (Output, Lab) {
        self.process.signal(Signal::INT);
        (self.process.finish(), self.lab)
    }
}

fn send(mut socket: &TcpStream, text: &str) {
    socket.write_all(text.as_bytes()).unwrap();
}

#[track_caller]
fn read_until(mut socket: &TcpStream, end: impl AsRef<[u8]>) -> String {
    let (mut bytes, mut next) = (Vec::new(), [0]);
    while !bytes.ends_with(end.as_ref()) {
        let length = socket.read(&mut next).unwrap();
        assert_eq!(length, 1, "it ended after {}", bytes.escape_ascii());
        bytes.extend(next);
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// A server whose side of each connection the test plays.
fn played() -> (Raw, impl Fn() -> TcpStream) {
    let (sender, sockets) = mpsc::channel();
    let sender = Mutex::new(sender);
    let server = Raw::start(move |_, socket| sender.lock().unwrap().send(socket).unwrap());
    let patience = Duration::from_secs(180);
    (server, move || sockets.recv_timeout(patience).unwrap())
}

#[test]
fn a_page_is_recorded_without_its_open_streams_and_the_summary_names_them() {
    let (server, accept) = played();
    let recorder = Recorder::start(&server.url, "");
    let page = recorder.get("/", "");
    let link = server.url.replace("http", "ws") + "/chat;";
    send(&accept(), &format!("HTTP/1.1 200 OK\r\n\r\n{link}"));
    read_until(&page, format!("ws://{}/chat;", recorder.address));

    let secret = "f3a9c27be1d84056a7c1";
    let (path, events) = (format!("/{secret}?token=s3cret"), [EVENTS, FIRST].concat());
    let streams = [
        ("/feed", "", &*events),
        ("/feed", ACCEPTS_EVENTS, &events),
        ("/chat", UPGRADE, SWITCHED),
    ];
    let _open = streams.map(|(start, headers, answer)| {
        let ends = (recorder.get(&format!("{start}{path}"), headers), accept());
        send(&ends.1, answer);
        read_until(&ends.0, "\r\n\r\n");
        ends
    });
    (recorder.process).await_text("not recorded: GET /chat/{id}: this WebSocket is passed through");
    let (output, lab) = recorder.stop();
    let output = output
        .exits(0)
        .says("not recorded: GET /feed/{id}: this event stream is passed through")
        .says("1 case,")
        .says("not recorded: 1 WebSocket (GET /chat/{id})")
        .says("not recorded: 2 event streams (GET /feed/{id})");
    let all = output.both() + &lab.read("script.xml");
    assert!(!all.contains(secret) && !all.contains("s3cret"), "{all}");
}

#[test]
fn events_come_one_by_one_and_their_stream_ends_as_the_server_ends_it() {
    let (server, accept) = played();
    let recorder = Recorder::start(&server.url, "");
    for end in [LAST_CHUNK, ""] {
        let (client, upstream) = (recorder.get("/feed", "Connection: close\r\n"), accept());
        send(&upstream, &[EVENTS, FIRST].concat());
        read_until(&client, "data: one\n\n");
        send(&upstream, &[&FIRST.replace("one", "two"), end].concat());
        drop(upstream);
        let rest = io::read_to_string(client).unwrap();
        assert!(rest.ends_with(&format!("data: two\n\n\r\n{end}")), "{rest}");
    }
    let (output, _) = recorder.stop();
    let output = output.exits(3).says("not recorded: 2 event streams");
    output.says("no exchange was recorded");
}

#[test]
fn quiet_streams_outlast_the_timeout_and_end_when_their_clients_leave() {
    let (server, accept) = played();
    let recorder = Recorder::start(&server.url, "--set timeouts.request=2s");
    // The last server holds its head back until it has an event.
    let streams = [
        (UPGRADE, SWITCHED, "data: one"),
        ("", EVENTS, FIRST),
        (ACCEPTS_EVENTS, "", &[EVENTS, FIRST].concat()),
    ];
    let open = streams.map(|(headers, early, late)| {
        let (client, upstream) = (recorder.get("/feed", headers), accept());
        send(&upstream, early);
        (client, upstream, late)
    });
    read_until(&recorder.get("/unanswered", ""), "did not end in time");
    for (client, upstream, late) in open {
        send(&upstream, late);
        read_until(&client, "data: one");
        client.shutdown(Shutdown::Both).unwrap();
        assert_eq!(io::read_to_string(upstream).unwrap(), "");
    }
}

#[test]
fn a_compressed_stream_keeps_its_encoding() {
    let mut gzip = GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(b"data: one\n\n").unwrap();
    gzip.flush().unwrap();
    let (server, accept) = played();
    let recorder = Recorder::start(&server.url, "");
    let (client, mut upstream) = (recorder.get("/", "Accept-Encoding: gzip\r\n"), accept());
    let head = EVENTS.replace("Transfer-Encoding: chunked", "Content-Encoding: gzip");
    let answer = [head.as_bytes(), gzip.get_ref()].concat();
    upstream.write_all(&answer).unwrap();
    let passed = read_until(&client, gzip.get_ref());
    assert_has(passed, "Content-Encoding: gzip");
}

#[test]
fn a_client_that_does_not_read_holds_the_server_back() {
    let (server, accept) = played();
    let recorder = Recorder::start(&server.url, "");
    let unframed = EVENTS.replace("Transfer-Encoding: chunked\r\n", "");
    let event = format!("data: {}\n\n", "x".repeat(1 << 20));
    for (headers, head) in [("", &*unframed), (UPGRADE, SWITCHED)] {
        let (_client, mut upstream) = (recorder.get("/feed", headers), accept());
        send(&upstream, head);
        let stall = Duration::from_millis(500);
        upstream.set_write_timeout(Some(stall)).unwrap();
        let flood = (0..256).try_for_each(|_| upstream.write_all(event.as_bytes()));
        assert_eq!(flood.unwrap_err().kind(), io::ErrorKind::WouldBlock);
    }
}

#[test]
fn a_websocket_is_in_http_1_with_the_targets_path_origin_and_credentials() {
    let (server, accept) = played();
    let target = server.url.replace("//", "//ann:pw@") + "/app";
    let recorder = Recorder::start(&target, "--set http.version=2");
    let headers = format!("{UPGRADE}Origin: http://{}\r\n", recorder.address);
    let (client, upstream) = (recorder.get("/chat?room=1", &headers), accept());
    let head = server.heads()[0].clone() + "\n";
    for line in [
        "GET /app/chat?room=1 HTTP/1.1",
        "Connection: Upgrade",
        "Upgrade: websocket",
        "Sec-Websocket-Key: a2V5",
        "Sec-Websocket-Protocol: chat",
        "Authorization: Basic YW5uOnB3",
        &format!("Origin: {}", server.url),
    ] {
        assert_has(&head, &format!("{line}\n"));
    }
    send(&upstream, &format!("{SWITCHED}welcome"));
    let answer = read_until(&client, "\r\n\r\nwelcome");
    for line in [
        "HTTP/1.1 101 Switching Protocols",
        "Connection: Upgrade",
        "Upgrade: websocket",
        "Sec-Websocket-Accept: cHJvb2Y=",
        "Set-Cookie: sid=1",
    ] {
        assert_has(&answer, &format!("{line}\r\n"));
    }
    send(&client, "hello");
    read_until(&upstream, "hello");
    send(&upstream, "bye");
    drop(upstream);
    assert_eq!(io::read_to_string(client).unwrap(), "bye");
}

#[test]
fn a_websocket_goes_through_an_http_proxy_in_a_tunnel() {
    let (proxy, accept) = played();
    let flags = format!("--proxy {}", proxy.url.replace("//", "//ann:pw@"));
    let recorder = Recorder::start("http://shop.test", &flags);
    let (client, tunnel) = (recorder.get("/chat", UPGRADE), accept());
    assert_has(&proxy.heads()[0], "CONNECT shop.test:80 ");
    assert_has(&proxy.heads()[0], "Proxy-Authorization: Basic YW5uOnB3");
    send(&tunnel, "HTTP/1.1 200 Connected\r\n\r\n");
    assert_has(read_until(&tunnel, "\r\n\r\n"), "GET /chat HTTP/1.1");
    send(&tunnel, &format!("{SWITCHED}welcome"));
    read_until(&client, "welcome");
}

#[test]
fn a_refused_websocket_gets_the_servers_answer_and_is_no_case() {
    let server = Raw::answering(b"HTTP/1.1 403 Forbidden\r\n\r\nno entry".to_vec());
    let recorder = Recorder::start(&server.url, "");
    let answer = read_until(&recorder.get("/chat", UPGRADE), "no entry");
    assert_has(answer, "HTTP/1.1 403");
    let output = recorder.stop().0.exits(3);
    output.says("GET /chat: a WebSocket, which the server refused with 403");
}

#[test]
fn the_demos_feed_can_be_loaded_through_the_recorder() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let shop = runtime.block_on(testrig_demo::Shop::First.open(0)).unwrap();
    let recorder = Recorder::start(&format!("http://{shop}"), "");
    for scheme in ["http", "ws"] {
        let url = format!("{scheme}://{}/feed", recorder.address);
        let load = format!("load {url} -u 1 -n 1 --until price");
        recorder.lab.run(&load).exits(0);
    }
    recorder.stop().0.says("1 WebSocket").says("1 event stream");
}
