//! `go test`.

use std::collections::BTreeMap;

use serde_json::Value;

use super::native::{Framework, Results};
use super::suite::{Source, Suite};

#[rustfmt::skip]
pub const SUITES: &[Suite] = &[
    module("golang-github-gorilla-mux-dev", "gorilla/mux", "go test -race -cover ./..."),
    module("golang-github-gorilla-websocket-dev", "gorilla/websocket", "go test -count=2 ."),
    module("golang-github-google-go-cmp-dev", "google/go-cmp", "go test ./..."),
    module("golang-github-burntsushi-toml-dev", "BurntSushi/toml", "go test -p 1 ./..."),
];

const GO: Framework = Framework::new(|native| Ok(of_go(&native.run(&["-json"])?.stdout)));

const fn module(package: &'static str, name: &'static str, command: &'static str) -> Suite {
    Suite::new(Source::DebianGo(package), [name, ""], GO, command)
}

/// A test that runs several times has its worst outcome.
fn of_go(events: &str) -> Results {
    let mut worst = BTreeMap::new();
    for event in events.lines().flat_map(serde_json::from_str::<Value>) {
        let rank = ["skip", "pass", "fail"]
            .iter()
            .position(|action| event["Action"] == *action);
        if let (Some(rank), Some(package), Some(test)) =
            (rank, event["Package"].as_str(), event["Test"].as_str())
        {
            let known = worst.entry(format!("{package}::{test}")).or_insert(rank);
            *known = rank.max(*known);
        }
    }
    let outcome = |rank: usize| ["skipped", "passed", "failed"][rank].to_owned();
    worst
        .into_iter()
        .map(|(id, rank)| (id, outcome(rank)))
        .collect()
}
