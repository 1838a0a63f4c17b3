//! A stream has no more points than lines, and none passes without an `ok`.
#![no_main]

#[path = "../../crates/suite/src/generic/tap.rs"]
mod tap;

use testrig_protocol::suite::{Case, Outcome};

struct Reported {
    names: Vec<String>,
    case: Case,
}

fn keep(reported: Reported, cases: &mut Vec<Reported>) -> Result<(), String> {
    cases.push(reported);
    Ok(())
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut cases = Vec::new();
    assert!(tap::read(text, &mut cases).is_err() || tap::is_tap(text));
    let passes = cases
        .iter()
        .filter(|one| one.case.outcome == Outcome::Passed)
        .count();
    assert!(passes <= text.lines().filter(|line| line.starts_with("ok")).count());
    assert!(
        cases.len() <= text.lines().count() && cases.iter().all(|one| !one.names[0].is_empty())
    );
});
