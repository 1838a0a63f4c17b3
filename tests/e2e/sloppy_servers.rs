//! Servers that are old, sloppy or not in UTF-8, and that browsers accept.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use flate2::read::{DeflateEncoder, GzEncoder, ZlibEncoder};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{HandshakeKind, ServerConnection, StreamOwned};

use crate::harness::{Authority, Lab, Raw, Reply, Site, assert_has};

fn answer(headers: &[u8], body: &[u8]) -> Vec<u8> {
    [
        b"HTTP/1.1  200  OK\r\nConnection: close\r\n",
        headers,
        b"\r\n\r\n",
        body,
    ]
    .concat()
}

fn packed(mut encoder: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    encoder.read_to_end(&mut bytes).unwrap();
    bytes
}

#[test]
fn heads_and_bodies_are_read_as_a_browser_reads_them() {
    let (lab, text, level) = (Lab::without_hub(), "café".as_bytes(), Default::default());
    let gzip = |part: &[u8]| packed(GzEncoder::new(part, level));
    let (header, body) = (
        "headers.X-Note = 'café au lait'",
        "body = { equals = 'café' }",
    );
    for (headers, content, check) in [
        (&b"X-Note : caf\xe9 au\r\n\t lait"[..], vec![], header),
        (
            b"no colon here\r\nX-Note: caf\xc3\xa9 au lait\r\nSet-Cookie: a=\x01",
            vec![],
            header,
        ),
        (
            b"Content-Type: text/plain; charset=iso-8859-1",
            b"caf\xe9".to_vec(),
            body,
        ),
        (
            b"Content-Encoding: deflate",
            packed(DeflateEncoder::new(text, level)),
            body,
        ),
        (
            b"Content-Encoding: deflate",
            packed(ZlibEncoder::new(text, level)),
            body,
        ),
        (
            b"Content-Encoding: gzip",
            [gzip(&text[..2]), gzip(&text[2..]), b"\n".to_vec()].concat(),
            body,
        ),
        (b"Content-Encoding: UTF-8", text.to_vec(), body),
        (
            b"Transfer-Encoding: identity\r\nContent-Length: 5",
            [text, b"more"].concat(),
            body,
        ),
    ] {
        lab.steps(
            &Raw::answering(answer(headers, &content)).url,
            "",
            &format!("{{ request = 'GET /', expect.{check} }}"),
        );
        lab.run("run plan.toml --once").exits(0);
    }
}

#[test]
fn a_location_keeps_its_bytes() {
    let (lab, server) = (
        Lab::without_hub(),
        Raw::answering(b"HTTP/1.0 302 \r\nLocation: /men\xfc\r\n\r\n".to_vec()),
    );
    lab.steps(&server.url, "", "{ request = 'GET /', redirects = 1 }");
    lab.run("run plan.toml --once").exits(1);
    assert_has(&server.heads()[1], "GET /men%FC ");
}

#[test]
fn a_replay_reads_a_body_by_its_byte_order_mark_or_its_meta_charset() {
    let lab = Lab::without_hub();
    for (kind, served, recorded) in [
        (
            "application/json",
            &b"\xef\xbb\xbf{\"b\": 1, \"a\": 2}"[..],
            r#"{"a": 2, "b": 1}"#,
        ),
        (
            "text/html",
            b"<meta charset=cp1251>\xc4\xe0",
            "<meta charset=cp1251>Да",
        ),
    ] {
        let site = Site::start(move |_| Reply::ok(served).header("content-type", kind));
        lab.script(&format!(r#"<case uuid="1"><request method="GET" path="/"/><response status="200">
            <header name="Content-Type">{kind}</header><body><![CDATA[{recorded}]]></body></response></case>"#));
        lab.replay(&site.url, "", 0);
    }
}

#[test]
fn a_replaced_host_is_the_servers_name_for_cookies_and_redirects() {
    let site = Site::start(|visit| match &*visit.line {
        "GET /in" => Reply::redirect(302, "http://shop.test/home")
            .header("set-cookie", "sid=new; Domain=shop.test; Path=/"),
        _ => Reply::ok(""),
    });
    let (lab, top) = (
        Lab::without_hub(),
        "http.headers = { Host = 'shop.test', Cookie = 'sid=old; lang=en' }",
    );
    lab.steps(
        &site.url,
        top,
        "{ request = 'GET /in' }, { request = 'GET /', headers.Cookie = 'sid=own' }",
    );
    lab.run_plan("", 0);
    assert_eq!(
        site.each::<_, Vec<_>>(|visit| visit.header("cookie")),
        ["sid=old; lang=en", "lang=en; sid=new", "sid=own"]
    );
}

#[test]
fn each_user_makes_a_full_handshake_under_the_name_in_its_host_header() {
    let (lab, authority, listener) = (
        Lab::without_hub(),
        Authority::generate(),
        TcpListener::bind("127.0.0.1:0").unwrap(),
    );
    let certificate = CertificateDer::from_pem_slice(authority.certificate.as_bytes()).unwrap();
    let key = PrivateKeyDer::from_pem_slice(authority.key.as_bytes()).unwrap();
    let (config, address) = (
        Arc::new(testrig_tls::server_config(vec![certificate], key).unwrap()),
        listener.local_addr().unwrap(),
    );
    lab.write("root.pem", &authority.root);
    let load = lab.start(&format!(
        "load https://{address} -H 'Host: localhost' --cacert root.pem -u 1 -n 3"
    ));
    for socket in listener.incoming().take(3) {
        let mut stream = StreamOwned::new(
            ServerConnection::new(config.clone()).unwrap(),
            socket.unwrap(),
        );
        assert!(stream.read(&mut [0; 1024]).unwrap() > 0);
        assert_eq!(
            (stream.conn.handshake_kind(), stream.conn.server_name()),
            (Some(HandshakeKind::Full), Some("localhost"))
        );
        stream
            .write_all(&answer(b"Content-Length: 0", b""))
            .unwrap();
    }
    load.finish().exits(0);
}

#[test]
fn a_server_with_no_cipher_in_common_is_named_as_that() {
    const HANDSHAKE_FAILURE: [u8; 7] = [21, 3, 3, 0, 2, 2, 40];
    let (lab, listener) = (
        Lab::without_hub(),
        TcpListener::bind("127.0.0.1:0").unwrap(),
    );
    let load = lab.start(&format!(
        "load https://{} -k -u 1 -n 1",
        listener.local_addr().unwrap()
    ));
    let mut socket = listener.accept().unwrap().0;
    socket.write_all(&HANDSHAKE_FAILURE).unwrap();
    load.finish()
        .exits(1)
        .says("no TLS version or cipher in common");
}

#[test]
fn http2_counts_a_reset_stream_as_a_failure_and_bytes_as_they_travel() {
    let (streams, bytes) = (AtomicUsize::new(0), Arc::new(AtomicUsize::new(0)));
    let read = bytes.clone();
    let server = Raw::start(move |_, mut socket| {
        let (mut head, settings) = ([0; 9], b"\0\0\0\x04\0\0\0\0\0\0\0\0\x04\x01\0\0\0\0");
        socket
            .read_exact(&mut head[..6])
            .and_then(|()| socket.write_all(settings))
            .unwrap();
        while socket.read_exact(&mut head).is_ok() {
            let mut payload = vec![0; u16::from_be_bytes([head[1], head[2]]).into()];
            socket.read_exact(&mut payload).unwrap();
            read.fetch_add(9 + payload.len(), Relaxed);
            let [start, end]: [&[u8]; 2] = match head[3] {
                1 if streams.fetch_add(1, Relaxed) % 50 == 9 => [b"\0\0\x04\x03\0", b"\0\0\0\x02"],
                1 => [b"\0\0\x01\x01\x05", b"\x88"],
                _ => continue,
            };
            socket
                .write_all(&[start, &head[5..], end].concat())
                .unwrap();
        }
    });
    let lab = Lab::without_hub();
    lab.run(&format!(
        "load {} --http 2 -H 'X-Note: {}' -u 1 -n 100 --out out",
        server.url,
        "tea ".repeat(50)
    ))
    .exits(1)
    .says("stream reset");
    let load = &lab.result()["load"];
    assert_eq!([&load["failed"], &load["retried"]], [2, 0]);
    let ratio = load["bytes_sent"].as_f64().unwrap() / bytes.load(Relaxed) as f64;
    assert!((0.9..1.1).contains(&ratio), "{ratio}");
}
