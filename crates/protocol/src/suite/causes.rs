//! Failures grouped by their cause, for the dashboard and every report.

use std::cmp::Reverse;
use std::collections::HashMap;

use serde::Serialize;

use super::output::{error_line, place_of_failure};
use super::{Outcome, TestResult};
use crate::units;

const LONGEST_MESSAGE: usize = 300;
/// This letter stands for what may differ between two messages of one cause.
const VARIES: char = '…';
const TEMPORARY: [&str; 4] = ["/tmp/", "/var/folders/", "\\Temp\\", "/pytest-of-"];
/// A number after one of these words names an error, and is no datum.
const BEFORE_CODES: [&str; 7] = [
    "status",
    "status_code",
    "http",
    "code",
    "errno",
    "signal",
    "error",
];
const STATUSES: [&str; 21] = [
    "200", "201", "202", "204", "301", "302", "304", "400", "401", "403", "404", "405", "409",
    "410", "415", "422", "429", "500", "502", "503", "504",
];

/// What the results of one cause have in common.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Signature {
    pub outcome: Outcome,
    /// The file and the line at which the test failed, if its output says so.
    pub place: Option<String>,
    pattern: String,
    codes: Vec<String>,
}

/// The failures that have one [`Signature`].
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FailureCause {
    pub outcome: Outcome,
    /// The message of the first test.
    pub message: String,
    /// The file and line of the error.
    pub place: Option<String>,
    /// The failures, as indexes of the list of results.
    pub tests: Vec<usize>,
}

impl TestResult {
    /// The message, or the output's own line where the message only says how a process ended.
    pub fn reason(&self) -> String {
        let is_of_process = ["it exited", "its process"]
            .iter()
            .any(|start| self.message.starts_with(start));
        if !is_of_process && !self.message.is_empty() {
            return self.message.clone();
        }
        let lines = units::printable_lines(&self.output);
        let last = lines.len().checked_sub(1);
        let is_plain = matches!(self.outcome, Outcome::Failed | Outcome::Quarantined);
        let at = error_line(&lines).or(last.filter(|_| is_plain));
        at.map_or_else(
            || self.message.clone(),
            |at| format!("{:.LONGEST_MESSAGE$}", lines[at].trim()),
        )
    }

    pub fn signature(&self) -> Signature {
        let (reason, place) = (self.reason(), place_of_failure(&self.message, &self.output));
        let codes = codes(&reason);
        // At one place, quoted values are data. Elsewhere they may be all that tells two errors apart.
        let text = match place {
            Some(_) => without_values(&reason),
            None => reason,
        };
        Signature {
            outcome: self.outcome,
            pattern: pattern(&text, &parameters(&self.id)),
            place,
            codes,
        }
    }
}

/// The causes of the failures among `results`, the most frequent first.
pub fn failure_causes(results: &[TestResult]) -> Vec<FailureCause> {
    let (mut causes, mut known) = (Vec::<FailureCause>::new(), HashMap::new());
    let failures = (0..).zip(results);
    for (index, result) in failures.filter(|(_, result)| result.outcome.is_failure()) {
        let at = *known.entry(result.signature()).or_insert_with_key(|new| {
            causes.push(FailureCause {
                outcome: new.outcome,
                message: result.reason(),
                place: new.place.clone(),
                tests: Vec::new(),
            });
            causes.len() - 1
        });
        causes[at].tests.push(index);
    }
    causes.sort_by_key(|cause| Reverse(cause.tests.len()));
    causes
}

/// The words of the parameters in an id such as `test_pay[EUR-card]` or `shop::TestPay/EUR`.
fn parameters(id: &str) -> Vec<&str> {
    let subtest = || id.rsplit_once("::")?.1.split_once('/');
    let parameters = id.split_once('[').or_else(subtest);
    let words = parameters.map_or("", |(_, rest)| rest);
    words
        .split(|letter: char| !letter.is_alphanumeric())
        .collect()
}

/// The numbers of a message that say what went wrong, as in `status 401` and `assert 401 == 200`.
fn codes(text: &str) -> Vec<String> {
    let words = text.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
    let words = Vec::from_iter(words.filter(|word| !word.is_empty()));
    let is_number = |word: &str| word.bytes().all(|byte| byte.is_ascii_digit());
    let numbers = Vec::from_iter(words.iter().copied().filter(|word| is_number(word)));
    if numbers.len() >= 2 && numbers.iter().all(|number| STATUSES.contains(number)) {
        return numbers.into_iter().map(str::to_owned).collect();
    }
    let is_code = |pair: &&[&str]| {
        is_number(pair[1])
            && pair[1].len() <= 3
            && BEFORE_CODES.contains(&&*pair[0].to_ascii_lowercase())
    };
    (words.windows(2).filter(is_code))
        .map(|pair| pair[1].to_owned())
        .collect()
}

/// Replaces what is in quotes or brackets. A bracket that a shortened message leaves open takes the rest.
fn without_values(text: &str) -> String {
    let (mut plain, mut closers) = (String::new(), Vec::new());
    let mut before = ' ';
    for letter in text.chars() {
        let is_quoted = matches!(closers.last(), Some('\'' | '"'));
        let closer = match letter {
            _ if is_quoted => None,
            '\'' if before.is_alphanumeric() => None,
            '\'' | '"' => Some(letter),
            '[' => Some(']'),
            '{' => Some('}'),
            _ => None,
        };
        if let Some(closer) = closer {
            plain.extend(closers.is_empty().then_some(VARIES));
            closers.push(closer);
        } else if closers.is_empty() {
            plain.push(letter);
        } else {
            closers.pop_if(|closer| *closer == letter && before != '\\');
        }
        before = letter;
    }
    plain
}

/// A message without its numbers, ids, addresses, temporary paths and `parameters`.
fn pattern(text: &str, parameters: &[&str]) -> String {
    let is_in_word = |letter: char| letter.is_alphanumeric() || "_-.…".contains(letter);
    let varies = |word: &str| {
        let word = word.trim_end_matches('.');
        let is_exception = ["Error", "Exception"].iter().any(|end| word.ends_with(end));
        let is_hash = word.len() >= 8 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
        let has_value = word.contains(|letter: char| letter.is_ascii_digit() || letter == VARIES);
        let is_parameter = || {
            word.split(['_', '-', '.'])
                .all(|part| parameters.contains(&part))
        };
        !word.is_empty() && !is_exception && (has_value || is_hash || is_parameter())
    };
    let mut pattern = String::new();
    for chunk in text.split_whitespace() {
        let is_temporary = TEMPORARY.iter().any(|folder| chunk.contains(folder));
        let chunk = if is_temporary { "…" } else { chunk };
        for piece in chunk.split_inclusive(|letter| !is_in_word(letter)) {
            let word = piece.trim_end_matches(|letter| !is_in_word(letter));
            if varies(word) {
                // Values that follow each other count as one, whatever their number.
                let before = pattern.trim_end_matches([' ', ',', ':', '/']);
                match before.ends_with(VARIES) {
                    true => pattern.truncate(before.len()),
                    false => pattern.push(VARIES),
                }
            } else {
                pattern += word;
            }
            pattern += &piece[word.len()..];
        }
        pattern.push(' ');
    }
    pattern
}

#[cfg(test)]
mod tests {
    use super::*;

    fn failure(id: &str, message: &str, output: &str) -> TestResult {
        TestResult {
            outcome: Outcome::Failed,
            message: message.to_owned(),
            output: output.to_owned(),
            ..TestResult::not_executed(id.to_owned())
        }
    }

    fn is_one_cause([a, b]: [&str; 2], output: &str) -> bool {
        failure("t[EUR]", a, output).signature() == failure("t[USD]", b, output).signature()
    }

    #[test]
    fn numbers_ids_addresses_temporary_paths_and_parameters_do_not_part_a_cause() {
        for pair in [
            ["assert 7 == 9", "assert -1.5 == 1200"],
            [
                "no order 3f2a9c1e-77aa-4bcd-9e00-abcdefabcdef",
                "no order deadbeef",
            ],
            ["<Cart at 0x7f3a2c> is empty", "<Cart at 0x55d0ff> is empty"],
            ["refused by 10.0.0.7:5432", "refused by db-2.lab:6001"],
            [
                "cannot open '/tmp/abc/x.db'",
                "cannot open '/tmp/other/y.db'",
            ],
            ["unknown currency EUR.", "unknown currency USD."],
            ["got 1, 2, 3", "got 4"],
        ] {
            assert!(is_one_cause(pair, ""), "{pair:?}");
        }
        let values = ["assert ['a', [']']] == {'b': 1}", "assert [] == 'it\\'s'"];
        assert!(is_one_cause(values, "shop/cart.py:12: AssertionError"));
    }

    #[test]
    fn other_exceptions_words_places_and_outcomes_are_other_causes() {
        for pair in [
            ["KeyError: 7", "IndexError: 7"],
            ["HTTP status 401", "HTTP status 500"],
            ["assert 401 == 200", "assert 500 == 200"],
            ["[Errno 2] failed", "[Errno 13] failed"],
            ["api.Http404Error: no", "api.Http500Error: no"],
            ["No module named 'yaml'", "No module named 'toml'"],
            ["a_test.go:21: wrong", "a_test.go:22: wrong"],
        ] {
            assert!(!is_one_cause(pair, ""), "{pair:?}");
        }
        let at = |line| {
            failure(
                "t",
                "assert 1 == 2",
                &format!("cart.py:{line}: AssertionError"),
            )
        };
        let crashed = TestResult {
            outcome: Outcome::Crashed,
            ..at(3)
        };
        let passed = TestResult {
            outcome: Outcome::Passed,
            ..at(3)
        };
        let causes = failure_causes(&[at(3), at(4), passed, crashed, at(4)]);
        let tests = Vec::from_iter(causes.iter().map(|cause| &cause.tests[..]));
        assert_eq!(tests, [&[1, 4][..], &[0], &[3]]);
        assert_eq!(causes[0].place.as_deref(), Some("cart.py:4"));
    }

    #[test]
    fn an_exit_code_gives_way_to_what_the_test_printed() {
        let printed = |output| failure("t", "it exited with code 1", output);
        assert_eq!(printed("error: no disk\nbye\n").reason(), "error: no disk");
        assert_eq!(printed("one\ntwo\n").reason(), "two");
        assert_eq!(printed("").reason(), "it exited with code 1");
    }

    proptest::proptest! {
        #[test]
        fn any_text_has_a_signature(text in r#"[\]\[a1é…:/ '"\\.\n{-]{0,40}"#) {
            let result = failure(&text, &text, &format!("a.py:1: {text}\n at {text}"));
            proptest::prop_assert_eq!(failure_causes(&[result.clone(), result]).len(), 1);
        }
    }
}
