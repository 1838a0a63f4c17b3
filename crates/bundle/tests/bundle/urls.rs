use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::{env, fs, thread};

use flate2::write::GzEncoder;
use rustls::pki_types::PrivateKeyDer;
use testrig_k6::Sources;

use crate::{collector, folder, options, shipped};

/// Runs `test` beside a server on loopback, and gives the heads of the requests that `serve` has noted.
fn with_server(
    serve: impl Fn(TcpStream) -> Vec<String> + Sync,
    test: impl FnOnce(SocketAddr),
) -> Vec<String> {
    struct Stop<'a>(&'a AtomicBool, SocketAddr);
    impl Drop for Stop<'_> {
        fn drop(&mut self) {
            self.0.store(true, SeqCst);
            _ = TcpStream::connect(self.1);
        }
    }
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (is_over, heads) = (AtomicBool::new(false), Mutex::new(Vec::new()));
    thread::scope(|scope| {
        let stop = Stop(&is_over, listener.local_addr().unwrap());
        scope.spawn(|| {
            for socket in listener.incoming().take_while(|_| !is_over.load(SeqCst)) {
                heads.lock().unwrap().extend(serve(socket.unwrap()));
            }
        });
        test(stop.1);
    });
    heads.into_inner().unwrap()
}

fn read_head(stream: &mut impl Read) -> String {
    let lines = BufReader::new(stream).lines().map_while(Result::ok);
    Vec::from_iter(lines.take_while(|line| !line.is_empty())).join("\n")
}

/// Answers one request, as a server of libraries would.
fn library(mut stream: impl Read + Write) -> Vec<String> {
    let head = read_head(&mut stream);
    let (status, body): (String, Vec<u8>) = match head.split([' ', '?']).nth(1).unwrap_or("") {
        "/1.0/index.js" => ("200 OK".into(), "export * from './half.ts'".into()),
        "/1.0/half.ts" => {
            let mut gzip = GzEncoder::new(Vec::new(), flate2::Compression::fast());
            gzip.write_all(b"export const half: number = 21").unwrap();
            let status = "200 OK\r\nContent-Encoding: gzip";
            (status.into(), gzip.finish().unwrap())
        }
        "/to" => {
            let target = head.split([' ', '?']).nth(2).unwrap();
            (format!("302 Found\r\nLocation: {target}"), Vec::new())
        }
        "/loop.js" => ("307 Again\r\nLocation: loop.js".into(), Vec::new()),
        "/page.js" => ("200 OK".into(), "\n<!DOCTYPE html>Sign in".into()),
        "/text.js" => ("200 OK".into(), "Please sign in".into()),
        "/empty.js" => ("200 OK".into(), Vec::new()),
        "/cut.js" => {
            _ = stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\nlet a;");
            return vec![head];
        }
        _ => ("404 Not Found".into(), "missing".into()),
    };
    let start = format!(
        "HTTP/1.1 {status}\r\nContent-Length: {}\r\n\r\n",
        body.len()
    );
    _ = (
        stream.write_all(&[start.as_bytes(), &body].concat()),
        stream.flush(),
    );
    vec![head]
}

fn importing(url: &str) -> String {
    format!("import {{ half }} from '{url}'; export const options = {{ half }};")
}

#[test]
fn a_url_is_fetched_once_and_then_needs_no_server() {
    let root = folder(&[]);
    let heads = with_server(library, |server| {
        let main = importing(&format!("http://{server}/1.0/index.js"));
        fs::write(root.path().join("main.js"), main).unwrap();
        shipped(&root, "main.js");
        shipped(&root, "main.js");
    });
    assert_eq!(heads.len(), 2, "{heads:?}");
    let bundle = shipped(&root, "main.js");
    drop(root);
    assert!(bundle.mentions("number") && bundle.find("number").is_none());
    assert_eq!(options(bundle, 1).unwrap()["half"], 21);
}

#[test]
fn what_is_no_module_is_explained_and_not_cached() {
    let root = folder(&[]);
    with_server(library, |server| {
        for (path, expected) in [
            ("absent.js", "status 404"),
            ("loop.js", "redirects more than 10 times"),
            ("to?ftp://localhost/a.js", "only HTTP"),
            ("page.js", "it is a web page"),
            ("text.js", "SyntaxError"),
            ("empty.js", "is empty"),
            ("cut.js", "cannot fetch"),
        ] {
            let id = format!("http://{server}/{path}");
            let error = collector(&root, "main.js").module(&id).unwrap_err();
            assert!(error.contains(expected) && error.contains(&id), "{error}");
        }
    });
    assert!(!root.path().join("cache").exists());
}

#[test]
fn credentials_are_in_no_id_and_reach_only_their_own_server() {
    let root = folder(&[]);
    let mut own_heads = Vec::new();
    let other_heads = with_server(library, |other| {
        own_heads = with_server(library, |own| {
            let sources = collector(&root, "main.js");
            let path = format!("to?http://{other}/1.0/index.js");
            let id = sources.resolve(&format!("http://ann:pw@{own}/{path}"), "main.js");
            assert_eq!(id, Ok(format!("http://{own}/{path}")));
            sources.module(&id.unwrap()).unwrap();
        });
    });
    assert!(own_heads[0].contains("Authorization: Basic YW5uOnB3"));
    assert!(!other_heads[0].contains("Authorization"));
}

/// The variables belong to a process, so this test runs itself in one.
#[test]
fn a_proxy_and_a_certificate_in_the_environment_stand_in_for_a_public_server() {
    const NAME: &str =
        "urls::a_proxy_and_a_certificate_in_the_environment_stand_in_for_a_public_server";
    const URL: &str = "https://jslib.test/1.0/index.js";
    let root = folder(&[("main.js", &importing(URL))]);
    match env::var("BUNDLE_TEST_TRUSTS").as_deref() {
        Ok("true") => {
            return assert_eq!(options(shipped(&root, "main.js"), 1).unwrap()["half"], 21);
        }
        Ok(_) => {
            let error = collector(&root, "main.js").module(URL).unwrap_err();
            return assert!(error.contains("SSL_CERT_FILE"), "{error}");
        }
        Err(_) => {}
    }
    let new = || rcgen::generate_simple_self_signed(["jslib.test".to_owned()]).unwrap();
    let (own, other) = (new(), new());
    let key = PrivateKeyDer::Pkcs8(own.signing_key.serialize_der().into());
    let config = Arc::new(testrig_tls::server_config(vec![own.cert.der().clone()], key).unwrap());
    let proxy = |mut socket: TcpStream| {
        let head = read_head(&mut socket);
        socket.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
        let session = rustls::ServerConnection::new(config.clone()).unwrap();
        library(rustls::StreamOwned::new(session, socket));
        vec![head]
    };
    let heads = with_server(proxy, |address| {
        for (trusts, trusted) in [(true, &own), (false, &other)] {
            let file = root.path().join("trusted.pem");
            fs::write(&file, trusted.cert.pem()).unwrap();
            let mut child = Command::new(env::current_exe().unwrap());
            let child = (child.args(["--exact", NAME]).env_clear())
                .env("BUNDLE_TEST_TRUSTS", trusts.to_string())
                .env("HTTPS_PROXY", format!("http://{address}"))
                .env("SSL_CERT_FILE", file);
            let output = child.output().unwrap();
            assert!(output.status.success(), "{output:?}");
        }
    });
    let is_tunnel = |head: &String| head.starts_with("CONNECT jslib.test:443 ");
    assert!(heads.len() == 3 && heads.iter().all(is_tunnel), "{heads:?}");
}
