//! Reading what libtest prints.
//!
//! Its line for each test may be cut up by what the tests' children print, so that is only taken
//! for progress. The list of failures and the counts at its end are the last word.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::time::Duration;

use testrig_os::guard::{Excerpt, Finished};
use testrig_protocol::suite::{Case, Outcome};

use super::cause;
use crate::binaries::{Ending, Progress, Reader};
use crate::framework::Key;

/// The most failures that keep their output.
const MOST_SECTIONS: usize = 1000;

#[derive(Default)]
pub(super) struct Output {
    keys: HashMap<String, Key>,
    threads: usize,
    /// libtest does not say when a test begins, but it begins them in order, as threads come free.
    waiting: VecDeque<Key>,
    /// The test whose line has been begun and not ended, if there is one thread.
    open: Option<Key>,
    /// The tests whose lines have been understood.
    seen: HashMap<Key, (Duration, Outcome)>,
    /// The captured output of each failure, and whose is being printed.
    sections: HashMap<Key, Excerpt>,
    section: Option<Key>,
    /// The names under a `failures:` that no counts have followed yet.
    listed: BTreeSet<Key>,
    /// The latest counts, and the names before them. A test's child may have printed earlier ones.
    failed: BTreeSet<Key>,
    counts: Option<Counts>,
}

#[derive(Clone, Copy)]
struct Counts {
    all: usize,
    failed: usize,
    ignored: usize,
}

/// The counts in a line such as `test result: ok. 2 passed; 0 failed; 1 ignored; 0 measured; 0 filtered out`.
fn counts_in(line: &str) -> Option<Counts> {
    let (_, figures) = line.split_once("test result: ")?.1.split_once(". ")?;
    let mut figures = figures
        .split("; ")
        .map(|part| part.split(' ').next()?.parse::<usize>().ok());
    let [passed, failed, ignored, measured] = [(); 4].map(|()| figures.next().flatten());
    Some(Counts {
        all: passed? + failed? + ignored? + measured?,
        failed: failed?,
        ignored: ignored?,
    })
}

fn result_in(text: &str) -> Option<Case> {
    Some(match text.split(" <").next()? {
        "ok" => Case::new(Outcome::Passed, ""),
        "FAILED" | "FAILED (time limit exceeded)" => Case::new(Outcome::Failed, ""),
        "ignored" => Case::new(Outcome::Skipped, "ignored"),
        _ if text.starts_with("bench: ") => Case::new(Outcome::Passed, ""),
        _ => Case::new(Outcome::Skipped, text.strip_prefix("ignored, ")?),
    })
}

impl Output {
    pub fn new(names: Vec<(Key, String)>, threads: usize) -> Self {
        Self {
            waiting: names.iter().map(|(key, _)| *key).collect(),
            keys: names.into_iter().map(|(key, name)| (name, key)).collect(),
            threads,
            ..Self::default()
        }
    }

    /// The test that a line such as `test cart::adds ... ok` is about, and the rest of the line.
    fn test_in<'a>(&self, line: &'a str) -> Option<(Key, &'a str)> {
        line.match_indices(" ... ").find_map(|(at, dots)| {
            let name = line[..at]
                .trim_end()
                .trim_end_matches(" - should panic")
                .rsplit_once("test ")?
                .1;
            Some((*self.keys.get(name)?, &line[at + dots.len()..]))
        })
    }

    fn note(&mut self, key: Key, case: Case, progress: &mut Progress) {
        self.waiting.retain(|&other| other != key);
        let time = progress.stop(key);
        self.seen.insert(key, (time, case.outcome));
        if !case.outcome.is_failure() {
            progress.pass(key, time, vec![case]);
        }
        self.open = None;
        self.begin(progress);
    }

    fn failure(&self, key: Key, whole_output: &str) -> Case {
        let output = self
            .sections
            .get(&key)
            .map_or_else(|| whole_output.to_owned(), Excerpt::to_string);
        Case {
            output: output.trim_matches('\n').to_owned(),
            ..Case::new(Outcome::Failed, cause(&output))
        }
    }
}

impl Reader for Output {
    fn begin(&mut self, progress: &mut Progress) {
        while let Some(key) = self
            .waiting
            .pop_front_if(|_| progress.running.len() < self.threads)
        {
            progress.begin(key);
        }
    }

    fn read(&mut self, line: &str, progress: &mut Progress) {
        let heading = line
            .strip_prefix("---- ")
            .and_then(|rest| self.keys.get(rest.strip_suffix(" stdout ----")?));
        if let Some(&key) = heading {
            self.section = Some(key).filter(|_| self.sections.len() < MOST_SECTIONS);
        } else if line == "failures:" {
            (self.section, self.listed) = Default::default();
        } else if let Some(key) = self.section {
            let section = self.sections.entry(key).or_default();
            section.push(line.as_bytes());
            section.push(b"\n");
        } else if let Some(counts) = counts_in(line) {
            (self.counts, self.failed) = (Some(counts), std::mem::take(&mut self.listed));
        } else if let Some(key) = line
            .strip_prefix("    ")
            .and_then(|name| self.keys.get(name))
        {
            self.listed.insert(*key);
        } else if let Some((key, rest)) = self
            .test_in(line)
            .filter(|(key, _)| !self.seen.contains_key(key))
        {
            // With one thread, the test before has ended, however its line did.
            if let Some(earlier) = self.open.filter(|&open| open != key && self.threads == 1) {
                progress.stop(earlier);
                self.begin(progress);
            }
            match result_in(rest) {
                Some(case) => self.note(key, case, progress),
                None => self.open = Some(key),
            }
        } else if let Some((key, case)) = self.open.zip(result_in(line)) {
            self.note(key, case, progress);
        }
    }

    fn end(&mut self, finished: &Finished, progress: &mut Progress) -> Ending {
        let is_own =
            |counts: &Counts| counts.all == self.keys.len() && counts.failed == self.failed.len();
        let Some(counts) = self.counts.filter(is_own) else {
            for (&key, &(time, _)) in self
                .seen
                .iter()
                .filter(|(_, (_, outcome))| outcome.is_failure())
            {
                let why = "its binary ended before it had printed why";
                progress
                    .ended
                    .insert(key, (time, vec![Case::new(Outcome::Failed, why)]));
            }
            if self.counts.is_some_and(|counts| counts.all == 0) && finished.is_success() {
                let case = || {
                    vec![Case::new(
                        Outcome::NotExecuted,
                        "its binary ran no test of this name",
                    )]
                };
                progress.ended.extend(
                    self.keys
                        .values()
                        .map(|&key| (key, (Duration::ZERO, case()))),
                );
                return Ending::Whole;
            }
            return Ending::Broken;
        };
        let ignored = self
            .seen
            .values()
            .filter(|(_, outcome)| *outcome == Outcome::Skipped)
            .count();
        for &key in self.keys.values() {
            let seen = self.seen.get(&key).copied();
            let case = match seen {
                // A runner has the last word.
                _ if self.failed.contains(&key) && finished.is_success() => {
                    Case::new(Outcome::Skipped, "it failed, but its process exits with 0")
                }
                _ if self.failed.contains(&key) => self.failure(key, &finished.output),
                Some((_, Outcome::Passed | Outcome::Skipped)) => continue,
                _ if ignored == counts.ignored => Case::new(Outcome::Passed, ""),
                _ if self.keys.len() == 1 => Case::new(Outcome::Skipped, "ignored"),
                // The test has passed or is ignored, which it will show when it runs again.
                _ => continue,
            };
            let time = seen.map_or_else(|| progress.stop(key), |(time, _)| time);
            progress.ended.insert(key, (time, vec![case]));
        }
        Ending::Whole
    }
}

#[cfg(test)]
mod tests {
    use testrig_os::guard::Exit;

    use super::*;

    fn read(threads: usize, code: i32, text: &str) -> (Ending, String, Vec<Key>) {
        let names = ["a", "b", "c"].map(String::from);
        let (mut output, mut progress) = (
            Output::new((0..).zip(names).collect(), threads),
            Progress::default(),
        );
        output.begin(&mut progress);
        text.lines()
            .for_each(|line| output.read(line, &mut progress));
        let (exit, [all, aside]) = (Some(Exit::Code(code)), [text, ""].map(String::from));
        let ending = output.end(
            &Finished {
                exit,
                output: all,
                aside,
            },
            &mut progress,
        );
        let ended = progress
            .ended
            .iter()
            .map(|(key, (_, cases))| format!("{key} {}", cases[0].outcome));
        (
            ending,
            Vec::from_iter(ended).join(", "),
            progress.running.into_keys().collect(),
        )
    }

    #[test]
    fn the_end_has_the_last_word_on_lines_that_a_child_has_cut_or_forged() {
        let text = "test a ... okhello\ntest b ... ok\ntest c ... ignored, slow\ntest b ... FAILED\n\nfailures:\n\n---- b stdout ----\n\
            test a ... FAILED\n\nfailures:\n    b\n\ntest result: FAILED. 1 passed; 1 failed; 1 ignored; 0 measured; 0 filtered out";
        let (ending, ended, _) = read(2, 101, text);
        assert_eq!(
            (ending, &*ended),
            (Ending::Whole, "0 passed, 1 failed, 2 skipped")
        );
    }

    #[test]
    fn a_test_may_run_itself_again_and_expect_that_to_fail() {
        let text = "test a ... FAILED\nfailures:\n    a\ntest result: FAILED. 0 passed; 1 failed; 0 ignored; 0 measured; 2 filtered out\n\
            test a ... ok\ntest b ... ok\ntest c ... ok\ntest result: ok. 3 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out";
        assert_eq!(read(2, 0, text).1, "0 passed, 1 passed, 2 passed");
    }

    #[test]
    fn the_counts_of_a_child_are_not_taken_for_the_end() {
        let text = "test a ... ok\ntest b ... \ntest result: ok. 1 passed; 0 failed; 0 ignored; 0 measured; 2 filtered out";
        assert_eq!(
            read(1, 0, text),
            (Ending::Broken, "0 passed".to_owned(), vec![1])
        );
        assert_eq!(read(2, 0, text).2, [1, 2]);
    }
}
