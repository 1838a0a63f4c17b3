//! A stream has no more results than lines, and none passes without an `ok`.
#![no_main]

#[path = "../../crates/suite/src/generic/tap.rs"]
mod tap;

mod report {
    pub struct Reported {
        pub names: Vec<String>,
        pub case: testrig_protocol::suite::Case,
    }

    #[derive(Default)]
    pub struct Cases {
        pub all: Vec<Reported>,
    }

    impl Cases {
        pub fn keep(&mut self, reported: Reported) -> Result<(), String> {
            self.all.push(reported);
            Ok(())
        }
    }
}

use testrig_protocol::suite::Outcome;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (mut stream, mut cases) = (tap::Stream::default(), report::Cases::default());
    text.lines().for_each(|line| stream.read(line, &mut cases));
    assert!(stream.end(&mut cases).is_err() || text.lines().any(tap::is_tap));
    let passes = cases
        .all
        .iter()
        .filter(|one| one.case.outcome == Outcome::Passed);
    assert!(
        passes.count()
            <= text
                .lines()
                .filter(|line| line.trim_start().starts_with("ok"))
                .count()
    );
    assert!(
        cases.all.len() <= text.lines().count()
            && cases.all.iter().all(|one| !one.names[0].is_empty())
    );
});
