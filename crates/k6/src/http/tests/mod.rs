//! Scripts against servers on loopback. What k6 does too is compared in `tests/scripts`.

mod connections;
mod outcomes;
mod server;

use serde_json::{Value, json};
use testrig_metrics::names;

use self::server::Server;
use crate::testing::{Files, Run, assert_prints_as_k6_with, block, run_with};
use crate::{Settings, http};

fn settings(mut options: Value) -> Settings {
    let http = http::Settings::from_options(options.as_object_mut().unwrap()).unwrap();
    Settings {
        http,
        ..Settings::default()
    }
}

/// A script whose iteration is `body`, with the server's URL as `base`.
fn script(server: &Server, body: &str) -> Files {
    Files::new(&format!(
        "import http from 'k6/http'; import {{ check }} from 'k6';
        export const options = {{ iterations: Number(__ENV.ITERATIONS || 1) }};
        const base = '{}', get = (path, params) => http.get(base + path, params);
        export default async function () {{ {body} }}",
        server.url
    ))
}

fn run_on(server: &Server, settings: Settings, body: &str) -> Run {
    let ran = block(run_with(script(server, body), settings));
    assert_eq!(ran.exceptions, [], "{body}");
    ran
}

fn run(body: &str) -> Run {
    run_on(&Server::plain(), Settings::default(), body)
}

/// How many steps have failed, and how many have been judged.
fn failed(ran: &Run) -> (u64, u64) {
    ran.series.all().rate(names::FAILED)
}

#[test]
fn what_needs_no_server_prints_as_in_k6() {
    let options = json!({
        "hosts": {"closed.test": "127.0.0.9"},
        "blacklistIPs": ["127.0.0.0/8"],
        "blockHostnames": ["*.blocked.test"],
    });
    assert_prints_as_k6_with("http-offline", settings(options));
}
