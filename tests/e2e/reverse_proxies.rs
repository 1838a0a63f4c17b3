//! A hub behind a reverse proxy.

use std::net::TcpStream;
use std::path::Path;
use std::process::Command;

use rcgen::{CertificateParams, KeyPair, date_time_ymd};

use crate::harness::{Authority, Lab, Process, Raw, Server, assert_has, blocks, until};
use crate::networks::assert_everything_works;

#[test]
fn each_answer_in_place_of_the_hubs_is_named_with_its_status() {
    let lab = Lab::with_hub("");
    let login = "302 Found\r\nLocation: https://sso.test/\u{1b}in?session=s";
    for (answer, words) in [
        ("502 Bad Gateway", "a proxy there answers with status 502"),
        ("503 Unavailable", "a proxy there answers with status 503"),
        ("504 Timeout", "a proxy there answers with status 504"),
        ("404 Not Found", "status 404; check the path"),
        ("301 Moved\r\nLocation: /new/", "to /new/ (status 301)"),
        (&login.replace('\u{1b}', ""), "sso.test/in (status 302)"),
        (login, "does not answer like a testrig hub"),
        ("401 Unauthorized", "refuses with status 401"),
        ("200 OK", "no proxy shows a login page"),
    ] {
        let front = Raw::answering(format!("HTTP/1.0 {answer}\r\n\r\n<html>").into());
        let flags = format!("--hub {}/Rig/ --token-file hub/tokens/admin", front.url);
        lab.run(&format!("agents list {flags}"))
            .fails_in_a_sentence(3, words);
        assert_eq!(front.heads().len(), 1);
        assert_has(&front.heads()[0], "GET /Rig/client HTTP/1.1");
    }
}

#[test]
fn a_proxy_may_leave_its_path_on() {
    let lab = Lab::with_hub("");
    let flags = format!("--hub {}/tools/rig --token-file hub/tokens/admin", lab.url);
    let _worker = lab.worker("a", &flags);
    lab.run(&format!("agents show a {flags}")).exits(0);
}

#[test]
fn a_worker_waits_for_an_expired_certificate_to_be_renewed() {
    let (lab, key) = (Lab::with_hub(""), KeyPair::generate().unwrap());
    let mut expired = CertificateParams::new(["localhost".to_owned()]).unwrap();
    expired.not_after = date_time_ymd(2001, 1, 1);
    let front = Server::with_tls(&Authority {
        root: String::new(),
        certificate: expired.self_signed(&key).unwrap().pem(),
        key: key.serialize_pem(),
    });
    let line = format!("worker --hub {} --token-file hub/tokens/worker", front.url);
    let log = lab.start(&line).await_text("has expired");
    assert_has(log.stderr, "keeps trying");
}

/// Runs the block in the docs, with another path that drops WebSockets. Returns its port.
fn nginx(hub: &Lab, authority: &Authority) -> (Process, u16) {
    let page = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/lab.md");
    let block = blocks(&page, "nginx").concat();
    // nginx cannot be asked for any port, and says so if this one is taken in between.
    let free = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = free.local_addr().unwrap().port();
    let server = block
        .replace("listen 443", &format!("listen 127.0.0.1:{port}"))
        .replace("/etc/ssl/tools/", "")
        .replace(
            "location /testrig/",
            "location /plain/ { proxy_pass http://127.0.0.1:7420/; }\nlocation /testrig/",
        )
        .replace("127.0.0.1:7420", hub.address());
    let folders = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
    let folders = folders.map(|kind| format!("{kind}_temp_path .;")).concat();
    hub.write("nginx/certificate.pem", &authority.certificate);
    hub.write("nginx/key.pem", &authority.key);
    hub.write(
        "nginx/nginx.conf",
        format!(
            "daemon off; master_process off; pid pid; error_log stderr; events {{}}\n\
             http {{ access_log off; {folders}\n{server}}}"
        ),
    );
    drop(free);
    let mut nginx = Process::start(
        Command::new("nginx")
            .args(["-e", "stderr", "-c", "nginx.conf", "-p"])
            .arg(hub.path("nginx")),
    );
    let has_begun = || TcpStream::connect(("127.0.0.1", port)).is_ok() || !nginx.is_running();
    until(has_begun, |&begun| begun);
    assert!(nginx.is_running(), "{:?}", nginx.finish());
    (nginx, port)
}

#[test]
#[ignore = "needs nginx and curl"]
fn the_documented_nginx_serves_a_lab_under_a_path() {
    let (mut hub, authority) = (Lab::with_hub(""), Authority::generate());
    let (_nginx, port) = nginx(&hub, &authority);
    let mut lab = Lab::without_hub();
    lab.url = format!("wss://localhost:{port}/testrig");
    lab.environment = vec![("TESTRIG_TOKEN", hub.read("hub/tokens/admin"))];
    lab.run("agents list")
        .fails_in_a_sentence(2, "if a proxy shows its own certificate");

    lab.write("root.pem", &authority.root);
    let root = lab.path("root.pem").display().to_string();
    lab.environment.push(("SSL_CERT_FILE", root.clone()));
    let worker = lab.worker("far", "");
    assert_everything_works(&lab);

    let list = |at: &str| lab.run(&format!("agents list --hub wss://{at}"));
    list(&format!("127.0.0.1:{port}/testrig")).fails_in_a_sentence(2, "for that name");
    list(&format!("localhost:{port}/plain")).fails_in_a_sentence(3, "the Upgrade and Connection");
    list(&format!("localhost:{port}/other")).fails_in_a_sentence(3, "status 404");
    // The hub sees these come from loopback.
    for (path, status) in [("healthz", "200"), ("metrics", "401"), ("worker", "401")] {
        let url = format!("https://localhost:{port}/testrig/{path}");
        let flags = ["-s", "--noproxy", "*", "-w", "%{http_code}", "--cacert"];
        let curl = Process::start(Command::new("curl").args(flags).args([&root, &url]));
        assert!(curl.finish().stdout.ends_with(status), "{path}");
    }

    hub.kill_hub();
    worker.await_text("status 502");
    hub.restart_hub();
    hub.await_states(["ready"]);
}
