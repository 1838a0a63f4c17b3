//! Loads through an HTTP proxy, and credentials in URLs.

use std::io::{self, Write};
use std::net::TcpStream;

use crate::harness::{Authority, Lab, Raw, Site, assert_has};

fn plain_proxy() -> Raw {
    Raw::answering(b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n".to_vec())
}

#[test]
fn a_local_run_follows_the_environment_except_to_loopback_or_an_exempt_name() {
    let (mut lab, site, proxy) = (Lab::without_hub(), Site::plain(), plain_proxy());
    lab.environment
        .push(("HTTP_PROXY", proxy.url.replace("//", "//ann:open-sesame@")));
    let named = format!("http://shop.test:{}", site.port);
    lab.steps(
        &named,
        "http.resolve.'shop.test' = ['127.0.0.1']",
        "{ request = 'GET /a' }",
    );
    let output = lab
        .run("run plan.toml")
        .exits(0)
        .says(&format!("through the proxy {}", proxy.url));
    assert!(!output.stdout.contains("sesame"));
    assert_has(&proxy.heads()[0], &format!("GET {named}/a HTTP/1.1"));
    assert_has(
        &proxy.heads()[0],
        "Proxy-Authorization: Basic YW5uOm9wZW4tc2VzYW1l",
    );

    lab.run(&format!("load {} -n 1", site.url)).exits(0);
    lab.environment
        .push(("no_proxy", "other.test,shop.test".to_owned()));
    lab.run("run plan.toml").exits(0);
    assert_eq!((proxy.heads().len(), site.visits().len()), (1, 2));
}

#[test]
fn in_a_lab_only_the_plan_names_a_proxy() {
    let (mut lab, site, proxy) = (Lab::with_hub(""), Site::plain(), plain_proxy());
    lab.environment.push(("http_proxy", proxy.url.clone()));
    let _worker = lab.worker("a", "");
    lab.steps(
        &format!("http://shop.test:{}", site.port),
        "http.resolve.'shop.test' = ['127.0.0.1']",
        "{ request = 'GET /' }",
    );
    lab.run_plan("", 0);
    assert_eq!((proxy.heads().len(), site.visits().len()), (0, 1));
    lab.run_plan(&format!("--set http.proxy={}", proxy.url), 0);
    assert_eq!((proxy.heads().len(), site.visits().len()), (1, 1));
}

#[test]
fn https_goes_through_a_tunnel_that_tells_the_server_nothing_of_the_proxy() {
    let (lab, site) = (
        Lab::without_hub(),
        Site::with_tls(&Authority::generate(), None),
    );
    let port = site.port;
    let proxy = Raw::start(move |head, mut near| {
        if !head.contains("Proxy-Authorization") {
            return near.write_all(b"HTTP/1.1 407 \r\n\r\n").unwrap();
        }
        let far = TcpStream::connect(("127.0.0.1", port)).unwrap();
        near.write_all(b"HTTP/1.1 200 Connected\r\n\r\n").unwrap();
        std::thread::scope(|scope| {
            scope.spawn(|| io::copy(&mut &far, &mut &near));
            let _ = io::copy(&mut &near, &mut &far);
        });
    });
    let load = |proxy: &str| {
        lab.run(&format!(
            "load https://shop.test -k -u 1 -n 2 --proxy {proxy} --out out"
        ))
    };
    load(&proxy.url).exits(1).says("proxy refused the tunnel");
    assert_has(&lab.result()["load"]["samples"], "status 407");
    load(&proxy.url.replace("//", "//ann:pw@")).exits(0);
    assert_has(&proxy.heads()[2], "CONNECT shop.test:443 ");
    assert_eq!(
        site.each::<_, Vec<_>>(|visit| visit.header("proxy-authorization")),
        ["", ""]
    );
}

#[test]
fn credentials_in_a_url_are_sent_unless_a_header_replaces_them() {
    let (lab, site) = (Lab::without_hub(), Site::plain());
    lab.steps(
        &site.url.replace("//", "//ann:open-sesame@"),
        "",
        "{ request = 'GET /' }, { request = 'GET /', auth.bearer = 't' }",
    );
    lab.run_plan("", 0);
    assert_eq!(
        site.each::<_, Vec<_>>(|visit| visit.header("authorization")),
        ["Basic YW5uOm9wZW4tc2VzYW1l", "Bearer t"]
    );
    assert!(!lab.read("out/result.json").contains("sesame"));
}
