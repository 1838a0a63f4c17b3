//! Reaching a hub through `HTTPS_PROXY`.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::harness::{Lab, Raw, Site, assert_has};

/// Only the proxy knows this name.
const FAR: &str = "wss://hub.invalid:7420";
const LOGIN: &str = "//ann:open%2Fsesame@";

fn tls_hub() -> Lab {
    let mut lab = Lab::without_hub();
    lab.start_hub("--listen 0.0.0.0:0");
    lab
}

/// It leads every tunnel to `hub` while it `is_up`.
fn proxy_to(hub: &Lab, is_up: Arc<AtomicBool>) -> Raw {
    let hub = hub.address().to_owned();
    Raw::start(move |head, mut near| {
        if !head.contains("Proxy-Authorization: Basic YW5uOm9wZW4vc2VzYW1l") {
            return near.write_all(b"HTTP/1.1 407 \r\n\r\n").unwrap();
        }
        if !is_up.load(Relaxed) {
            return near.write_all(b"HTTP/1.1 503 \r\n\r\n").unwrap();
        }
        let far = TcpStream::connect(&hub).unwrap();
        near.write_all(b"HTTP/1.0 200 Connected\r\n\r\n").unwrap();
        std::thread::scope(|scope| {
            scope.spawn(|| io::copy(&mut &far, &mut &near));
            let _ = io::copy(&mut &near, &mut &far);
            let _ = far.shutdown(Shutdown::Both);
        });
    })
}

/// Another machine, which has the admin's token of `hub`.
fn machine_behind(proxy: &str, hub: &Lab) -> Lab {
    let mut lab = Lab::without_hub();
    lab.url = FAR.to_owned();
    lab.environment = vec![
        ("HTTPS_PROXY", proxy.to_owned()),
        ("TESTRIG_TOKEN", hub.read("hub/tokens/admin")),
    ];
    lab
}

/// Uses each kind of connection: a login, a worker's, a command's, files both ways, an executor's and the dashboard's.
pub fn assert_everything_works(lab: &Lab) {
    lab.run(&format!("login {}", lab.url)).exits(0);
    lab.write("project/large", "x".repeat(3 << 20));
    lab.write(
        "project/plan.toml",
        "[tests]\nrun = ['sh', '-c', 'cp large \"$TESTRIG_TEST_LOGS_DIR/copy\"']",
    );
    lab.run("run project/plan.toml --out out").exits(0);
    assert_eq!(lab.read("out/artifacts/far/copy").len(), 3 << 20);

    lab.door("");
    let executor = r#"sh -c 'while read -r _; do echo "{\"status\": \"pass\"}"; done'"#;
    lab.run(&format!("model drive door.json -- {executor}"))
        .exits(0);
    lab.terminal("tui").await_text("far");
}

#[test]
fn every_connection_takes_the_tunnel_and_a_worker_waits_for_it() {
    let (hub, is_up) = (tls_hub(), Arc::new(AtomicBool::new(false)));
    let proxy = proxy_to(&hub, is_up.clone());
    let lab = machine_behind(&proxy.url.replace("//", LOGIN), &hub);
    let worker = lab.start("worker --name far");
    worker.await_text("gets no connection there (status 503)");
    is_up.store(true, Relaxed);
    worker.await_text("joined");
    assert_everything_works(&lab);

    for head in proxy.heads() {
        assert!(head.starts_with("CONNECT hub.invalid:7420 "), "{head}");
        assert!(!head.contains("testrig_"), "{head}");
    }
    assert!(!worker.await_text("").both().contains("sesame"));
    assert_eq!(lab.files_with("", "sesame"), [""; 0]);
}

#[test]
fn a_local_run_a_plain_hub_ones_own_hub_and_a_listed_one_need_no_proxy() {
    let (mut own, plain) = (tls_hub(), Lab::with_hub(""));
    let proxy = Raw::answering(b"HTTP/1.1 403 \r\n\r\n".to_vec());
    own.environment.push(("https_proxy", proxy.url.clone()));
    own.run("agents list").exits(0);
    let site = Site::plain();
    own.run(&format!("load {} -n 1 --workers 1", site.url))
        .exits(0);
    let mut lab = machine_behind(&proxy.url, &plain);
    lab.environment.push(("HTTP_PROXY", proxy.url.clone()));
    lab.run(&format!("agents list --hub {}", plain.url))
        .exits(0);
    let (mut lab, list) = (
        machine_behind(&proxy.url, &own),
        format!("agents list --hub {}", own.url),
    );
    lab.environment.push(("NO_PROXY", "a,127.0.0.0/8".into()));
    lab.run(&list).exits(0);
    assert_eq!(proxy.heads(), [""; 0]);

    lab.environment.pop();
    lab.run(&list).fails_in_a_sentence(3, "status 403");
}

#[test]
fn each_fault_of_a_proxy_is_named_as_the_proxys() {
    let hub = Lab::with_hub("");
    let fails = |proxy: &str, code, words| {
        let output = machine_behind(proxy, &hub).run("agents list");
        assert!(!output.both().contains("sesame"), "{output:?}");
        assert_has(&output.stderr, "HTTPS_PROXY");
        output.fails_in_a_sentence(code, words);
    };
    let ntlm = "HTTP/1.1 407 \r\nProxy-Authenticate: NTLM\r\n\r\n";
    for (answer, code, words) in [
        ("HTTP/1.0 407 \r\n\r\n", 2, "the password (status 407)"),
        (ntlm, 2, "wants a login by NTLM (status 407)"),
        (
            "HTTP/1.1 403 \r\n\r\n",
            3,
            "forbids a tunnel there (status 403)",
        ),
        (
            "HTTP/1.1 502 \r\n\r\n",
            3,
            "no connection there (status 502)",
        ),
        (
            "HTTP/1.1 405 \r\n\r\n",
            3,
            "(status 405); check that it allows",
        ),
        ("HTTP/1.1 200 \r\n\r\n", 3, "closed the connection"),
        ("", 3, "closed the connection"),
        ("SSH-2.0-OpenSSH\r\n", 3, "does not speak HTTP"),
    ] {
        let proxy = Raw::answering(answer.into());
        fails(&proxy.url.replace("//", LOGIN), code, words);
    }
    let strict = proxy_to(&hub, Arc::default());
    fails(&strict.url, 2, "wants a login (status 407)");
    machine_behind(&strict.url, &hub)
        .run("worker --name far")
        .exits(2)
        .says("status 407");
    fails("ann:sesame@127.0.0.1:1", 3, "(connection refused)");
    fails("socks5://ann:sesame@127.0.0.1:1", 2, "spoken to in socks5");
    fails("http://ann:sesame@127.0.0.1:port", 2, "not a usable URL");
    fails("http://ann:a@sesame/b@127.0.0.1:1", 2, "write / as %2F");
    fails("ann:sesame://b@127.0.0.1:1", 2, "write / as %2F");
}

/// Both take ten seconds, so they share them.
#[test]
fn a_silent_proxy_is_named_and_a_hub_does_not_stay_silent() {
    let hub = Lab::with_hub("");
    let proxy = Raw::start(|_, mut socket| _ = socket.read(&mut [0]));
    let lab = machine_behind(&proxy.url, &hub);
    let command = lab.start("agents list");

    let mut idle = TcpStream::connect(hub.address()).unwrap();
    let token = hub.read("hub/tokens/viewer");
    write!(
        idle,
        "GET /client HTTP/1.1\r\nHost: hub\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\
         Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: a2V5\r\nAuthorization: Bearer {}\r\n\r\n",
        token.trim()
    )
    .unwrap();
    idle.set_read_timeout(Some(std::time::Duration::from_secs(60)))
        .unwrap();
    let mut heard = Vec::new();
    while !heard.ends_with(b"\r\n\r\n\x8a\x00") {
        let mut byte = [0];
        idle.read_exact(&mut byte).unwrap();
        heard.extend(byte);
    }
    command
        .finish()
        .fails_in_a_sentence(3, "(from HTTPS_PROXY) does not answer");
}
