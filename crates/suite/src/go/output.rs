//! Reading what a Go test binary prints with `-test.v`. Subtests are cases.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use testrig_os::guard::{Excerpt, Finished};
use testrig_protocol::suite::{Case, Outcome};

use crate::binaries::{Ending, Progress, Reader};
use crate::framework::Key;

#[derive(Default)]
struct Test {
    name: String,
    output: Excerpt,
    /// The worst result of itself and of each subtest, and whether its latest is a failure.
    results: BTreeMap<String, (Case, bool)>,
    /// The first thing that each of them has logged.
    logged: BTreeMap<String, String>,
}

#[derive(Default)]
pub(super) struct Output {
    package: String,
    keys: HashMap<String, Key>,
    tests: HashMap<Key, Test>,
    /// Each test runs several times, so no result is its last.
    repeats: bool,
    /// The test whose output is being printed. Parallel tests take turns.
    current_test: Option<(Key, String)>,
    /// The test whose result has been printed, and is being followed by those of its subtests.
    closing: Option<Key>,
    /// The test whose failure was the last thing printed.
    just_failed: Option<Key>,
    panic: Option<(String, Option<Key>)>,
    /// Whether the last line of its own was the one that ends all tests.
    has_ended: bool,
}

/// Reads a line such as `--- PASS: TestCart/empty (0.02s)`, which may follow unfinished output.
fn result_in(line: &str) -> Option<(&str, Case)> {
    let (result, rest) = line.rsplit_once("--- ")?.1.split_once(": ")?;
    let outcome = match result {
        "PASS" => Outcome::Passed,
        "FAIL" => Outcome::Failed,
        "SKIP" => Outcome::Skipped,
        _ => return None,
    };
    let (name, time) = rest.trim_end().strip_suffix("s)")?.rsplit_once(" (")?;
    let time = Duration::try_from_secs_f64(time.parse().ok()?).ok()?;
    // An indented line about a whole test is one that a test has logged.
    (name.contains('/') || !line.starts_with(' ')).then(|| {
        (
            name,
            Case {
                time,
                ..Case::new(outcome, "")
            },
        )
    })
}

/// Reads a line such as `=== CONT  TestCart/empty`.
fn event_in(line: &str) -> Option<(&str, &str)> {
    let (event, name) = line.rsplit_once("=== ")?.1.split_once(' ')?;
    let is_known = ["RUN", "PAUSE", "CONT", "NAME"].contains(&event) && !line.starts_with(' ');
    is_known.then(|| (event, name.trim()))
}

impl Output {
    pub fn new(package: &str, names: impl Iterator<Item = (Key, String)>, repeats: bool) -> Self {
        Self {
            package: package.to_owned(),
            keys: names.map(|(key, name)| (name, key)).collect(),
            repeats,
            ..Self::default()
        }
    }

    fn key_of(&self, name: &str) -> Option<Key> {
        self.keys.get(name.split('/').next()?).copied()
    }

    fn test(&mut self, key: Key, name: &str) -> &mut Test {
        self.tests.entry(key).or_insert_with(|| Test {
            name: name.split('/').next().unwrap_or(name).to_owned(),
            ..Test::default()
        })
    }

    /// Passes on the test whose results are all there, unless it has failed or will run again.
    fn close(&mut self, progress: &mut Progress) {
        let is_done = |key: &Key| {
            !self.repeats
                && self.tests[key]
                    .results
                    .values()
                    .all(|(case, _)| !case.outcome.is_failure())
        };
        if let Some(key) = self.closing.take().filter(is_done)
            && let Some(test) = self.tests.remove(&key)
        {
            let (time, cases) = self.cases(test, false);
            progress.pass(key, time, cases);
            self.current_test = None;
        }
    }

    /// If the package `has_passed`, its TestMain has overruled any failure.
    fn cases(&self, test: Test, has_passed: bool) -> (Duration, Vec<Case>) {
        let time = test.results.get(&test.name).map(|(case, _)| case.time);
        let (output, mut copied) = (test.output.to_string(), 0);
        let case = |(name, (mut case, is_still_failing)): (String, (Case, bool))| {
            if case.outcome != Outcome::Passed && case.message.is_empty() {
                let panic = output.lines().find(|line| line.starts_with("panic: "));
                let logged = test.logged.get(&name).map(String::as_str);
                let below = format!("{name}/");
                let any = || {
                    test.logged
                        .iter()
                        .find(|(other, _)| other.starts_with(&below))
                        .map(|(_, line)| line.as_str())
                };
                case.message = panic.or(logged).or_else(any).unwrap_or_default().to_owned();
            }
            if case.outcome.is_failure() && copied <= crate::cases::MOST_OUTPUT {
                (case.output, copied) = (output.clone(), copied + output.len());
            }
            match (case.outcome.is_failure() && has_passed, is_still_failing) {
                (false, _) => {}
                (true, false) => case.outcome = Outcome::Flaky,
                (true, true) => {
                    case = Case::new(Outcome::Skipped, "it failed, but its TestMain exits with 0")
                }
            }
            case.id = (name != test.name).then(|| format!("{}::{name}", self.package));
            case
        };
        (
            time.unwrap_or_default(),
            test.results.into_iter().map(case).collect(),
        )
    }
}

impl Reader for Output {
    fn read(&mut self, line: &str, progress: &mut Progress) {
        let result =
            result_in(line).and_then(|(name, case)| Some((self.key_of(name)?, name, case)));
        if !result
            .as_ref()
            .is_some_and(|(_, name, _)| name.contains('/'))
            && !line.starts_with(' ')
        {
            self.close(progress);
        }
        if let Some((key, name, case)) = result {
            let is_failure = case.outcome.is_failure();
            // A second result for one run shows that the first was of a child, which the test has started.
            if !name.contains('/') && !progress.running.contains_key(&key) {
                self.test(key, name).results.clear();
            }
            let known = self
                .test(key, name)
                .results
                .entry(name.to_owned())
                .or_insert((case.clone(), is_failure));
            *known = (
                if case.outcome > known.0.outcome {
                    case
                } else {
                    known.0.clone()
                },
                is_failure,
            );
            if !name.contains('/') {
                progress.stop(key);
                (self.closing, self.just_failed) = (Some(key), is_failure.then_some(key));
            }
            self.current_test = Some((key, name.to_owned()));
        } else if let Some((event, name)) = event_in(line) {
            self.current_test = self.key_of(name).map(|key| (key, name.to_owned()));
            (self.just_failed, self.has_ended) = (None, false);
            match (event, self.keys.get(name)) {
                ("PAUSE", Some(&key)) => _ = progress.stop(key),
                ("RUN" | "CONT", Some(&key)) if !progress.running.contains_key(&key) => {
                    progress.begin(key)
                }
                _ => {}
            }
        } else if line.starts_with("panic: ") && self.panic.is_none() {
            self.panic = Some((line.to_owned(), self.just_failed));
        } else if line.ends_with("PASS") || line.ends_with("FAIL") {
            self.has_ended = true;
            self.current_test.take_if(|_| progress.running.is_empty());
        }
        if let Some((key, name)) = self.current_test.clone() {
            let test = self.test(key, &name);
            test.output.push(line.as_bytes());
            test.output.push(b"\n");
            // A line of a stack trace begins otherwise than `    cart_test.go:21: wrong total`.
            if line
                .split_whitespace()
                .next()
                .is_some_and(|word| word.contains(".go:") && word.ends_with(':'))
            {
                test.logged
                    .entry(name)
                    .or_insert_with(|| line.chars().take(1000).collect());
            }
        }
    }

    fn end(&mut self, finished: &Finished, progress: &mut Progress) -> Ending {
        let ending = match &self.panic {
            _ if progress.running.is_empty() && (self.has_ended || finished.is_success()) => {
                Ending::Whole
            }
            Some((line, _))
                if line.contains("test timed out after") && !progress.running.is_empty() =>
            {
                for (key, began) in std::mem::take(&mut progress.running) {
                    let case = Case::new(
                        Outcome::TimedOut,
                        line.replace("panic: test", "its package"),
                    );
                    let output = finished.output.clone();
                    progress
                        .ended
                        .insert(key, (began.elapsed(), vec![Case { output, ..case }]));
                    self.tests.remove(&key);
                }
                Ending::Blamed
            }
            Some((_, Some(_))) => Ending::Blamed,
            _ => Ending::Broken,
        };
        for (key, test) in std::mem::take(&mut self.tests) {
            if test.results.contains_key(&test.name) {
                progress
                    .ended
                    .insert(key, self.cases(test, finished.is_success()));
            }
        }
        let left_out = match finished.is_success() {
            true => Case::new(Outcome::Skipped, "its package passed without a word of it"),
            false => Case::new(
                Outcome::NotExecuted,
                "its package failed without a word of it",
            ),
        };
        for &key in self.keys.values().filter(|_| ending == Ending::Whole) {
            progress
                .ended
                .entry(key)
                .or_insert_with(|| (Duration::ZERO, vec![left_out.clone()]));
        }
        ending
    }
}
