//! Loads whose users run a k6 script.

mod differential;
mod rig;
mod streams;
mod verdicts;

use serde_json::Value;

use crate::harness::{Lab, Output, Reply, Site};

const IMPORTS: &str = "import http from 'k6/http'; import exec from 'k6/execution'; import { check, sleep } from 'k6'; \
    import { Counter, Gauge, Trend } from 'k6/metrics'; const URL = __ENV.URL;";

/// It answers with the status that a path starts with, or else with 200.
fn site() -> Site {
    Site::start(|visit| {
        let status = visit
            .line
            .split('/')
            .nth(1)
            .and_then(|part| part.parse().ok());
        Reply::ok("{}").status(status.unwrap_or(200))
    })
}

/// Writes `test.js`. Its own code starts on line 2.
fn write(lab: &Lab, code: &str) {
    lab.write("test.js", format!("{IMPORTS}\n{}", code.trim_start()));
}

#[track_caller]
fn run(lab: &Lab, site: &Site, code: &str, flags: &str) -> Output {
    write(lab, code);
    lab.run(&format!(
        "run test.js -e URL={} --out out {flags}",
        site.url
    ))
}

/// The figures of one of the script's metrics in the latest result.
fn metric(lab: &Lab, name: &str) -> Value {
    let all = lab.result()["load"]["script"]["metrics"].take();
    let found = all
        .as_array()
        .unwrap()
        .iter()
        .find(|one| one["name"] == name);
    found.map_or(Value::Null, |one| one["values"].clone())
}
