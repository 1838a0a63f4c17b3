//! Reading the Test Anything Protocol, as its specification and `prove` do. Each subtest is a result.
//!
//! Where the two differ, version 14 is read by the specification, and any other as `prove` reads it.

use std::collections::HashSet;

use testrig_os::guard::Excerpt;
use testrig_protocol::suite::{Case, Outcome};

use super::report::{Cases, Reported};

const DEEPEST: usize = 100;
const INDENT: usize = 4;

/// Whether a line shows that a stream is TAP.
pub(super) fn is_tap(line: &str) -> bool {
    // Many a program prints a bare `ok`.
    let is_point = point_in(line).is_some_and(|point| point.number.is_some() || !point.is_ok);
    let is_marked = ["TAP version ", "Bail out!", "ok - "]
        .iter()
        .any(|start| line.starts_with(start));
    is_marked || is_point || plan_in(line).is_some()
}

fn plan_in(line: &str) -> Option<(u64, &str)> {
    let plan = line.strip_prefix("1..")?;
    let (count, remark) = plan.split_once('#').unwrap_or((plan, ""));
    Some((count.trim().parse().ok()?, remark.trim()))
}

struct Point<'a> {
    is_ok: bool,
    number: Option<u64>,
    description: &'a str,
    /// A directive begins with `SKIP` or `TODO`, in any case.
    directive: &'a str,
}

fn point_in(line: &str) -> Option<Point<'_>> {
    let negated = line.strip_prefix("not ");
    let rest = negated.unwrap_or(line).strip_prefix("ok")?;
    let rest = (!rest.starts_with(|next: char| next.is_alphanumeric() || next == '_'))
        .then(|| rest.trim())?;
    let after = rest.trim_start_matches(|letter: char| letter.is_ascii_digit());
    let mut is_escaped = false;
    let hash = after.find(|letter| {
        let is_hash = letter == '#' && !is_escaped;
        is_escaped = letter == '\\' && !is_escaped;
        is_hash
    });
    let directive = hash
        .map(|at| (at, after[at + 1..].trim_start()))
        .filter(|(_, directive)| {
            let word = directive
                .split(|letter: char| !letter.is_alphanumeric())
                .next()
                .unwrap_or_default()
                .to_lowercase();
            // Only a word of its own can excuse a failure.
            ["skip", "todo"].contains(&word.as_str())
                || negated.is_none() && word.starts_with("skip")
        });
    let (end, directive) = directive.unwrap_or((after.len(), ""));
    let description = after[..end].trim();
    Some(Point {
        is_ok: negated.is_none(),
        number: rest[..rest.len() - after.len()].parse().ok(),
        description: description.strip_prefix("- ").unwrap_or(description),
        directive,
    })
}

/// The stream itself, or a subtest.
#[derive(Default)]
struct Level {
    /// The plan's count, and how many points came before it.
    plan: Option<(u64, u64)>,
    points: u64,
    numbers: HashSet<u64>,
    fault: Option<String>,
    /// Where the results of this level's subtests begin among all.
    start: usize,
    /// Whether a `# Subtest` has announced it.
    is_announced: bool,
}

impl Level {
    fn complain(&mut self, fault: String) {
        self.fault.get_or_insert(fault);
    }

    fn count(&mut self, number: Option<u64>, any_order: bool) -> u64 {
        self.points += 1;
        let (number, place) = (number.unwrap_or(self.points), self.points);
        if self.plan.is_some_and(|(_, before)| before > 0) {
            self.complain("its plan is neither at its start nor at its end".to_owned());
        } else if !any_order && number != place {
            self.complain(format!("it has test {number} where test {place} is due"));
        } else if any_order && !self.numbers.insert(number) {
            self.complain(format!("it has test {number} twice"));
        }
        number
    }

    fn fault(self) -> Option<String> {
        self.fault.or_else(|| match self.plan {
            None => Some("it has no plan, so it may have been cut short".to_owned()),
            Some((planned, _)) if planned != self.points => Some(format!(
                "it planned {planned} tests and ran {}",
                self.points
            )),
            Some((planned, _)) => {
                let odd = self
                    .numbers
                    .iter()
                    .find(|number| !(1..=planned).contains(number))?;
                Some(format!("it planned {planned} tests and has test {odd}"))
            }
        })
    }
}

#[derive(Default)]
pub(super) struct Stream {
    version: u32,
    is_strict: bool,
    top: Level,
    subtests: Vec<Level>,
    is_announced: bool,
    skip_reason: String,
    /// The latest point, to which diagnostics belong, and what has been printed since.
    latest: Option<Reported>,
    output: Excerpt,
    /// The indentation of the YAML block that is open.
    yaml: Option<usize>,
    follows_point: bool,
    has_bailed_out: bool,
}

impl Stream {
    pub fn read(&mut self, line: &str, cases: &mut Cases) {
        let text = line.trim_start_matches(' ');
        let (indent, follows_point) = (
            line.len() - text.len(),
            std::mem::take(&mut self.follows_point),
        );
        let depth = (indent % INDENT == 0 && indent / INDENT <= DEEPEST).then_some(indent / INDENT);
        if let Some(open) = self.yaml.filter(|&open| indent >= open || text.is_empty()) {
            self.yaml
                .take_if(|_| indent == open && text.trim_end() == "...");
            return self.note(line);
        }
        self.yaml = None;
        if self.has_bailed_out {
        } else if follows_point && indent > 0 && text.trim_end() == "---" {
            self.yaml = Some(indent);
        } else if text.get(..9).is_some_and(|start| {
            start == "Bail out!" || self.version >= 14 && start.eq_ignore_ascii_case("Bail out!")
        }) {
            (self.top.fault, self.has_bailed_out) =
                (Some(format!("it bailed out: {}", text[9..].trim())), true);
        } else if let Some((depth, point)) = depth.zip(point_in(text)) {
            self.add(depth, &point, cases);
        } else if let Some((depth, (count, remark))) = depth.zip(plan_in(text)) {
            let level = self.level(depth, cases);
            if level.plan.replace((count, level.points)).is_some() {
                level.complain("it has two plans".to_owned());
            }
            remark.clone_into(&mut self.skip_reason);
        } else if let Some(version) = line
            .strip_prefix("TAP version ")
            .and_then(|rest| rest.trim().parse().ok())
        {
            if self.version > 0 || self.top.plan.is_some() || self.top.points > 0 || version < 13 {
                self.top
                    .complain("its version is not its first line, or is below 13".to_owned());
            }
            self.version = version;
        } else if let Some(names) = line.strip_prefix("pragma ").filter(|_| self.version >= 13) {
            self.is_strict =
                names.contains("+strict") || self.is_strict && !names.contains("-strict");
        } else if text.starts_with("# Subtest") {
            self.keep_latest(cases);
            self.is_announced = true;
        } else {
            if self.is_strict && !text.is_empty() && !text.starts_with('#') {
                self.top
                    .complain(format!("it is strict, and this is not TAP: {text:.100}"));
            }
            self.note(line);
        }
    }

    fn note(&mut self, line: &str) {
        self.output.push(line.as_bytes());
        self.output.push(b"\n");
    }

    /// Opens the subtests down to this depth.
    fn level(&mut self, depth: usize, cases: &mut Cases) -> &mut Level {
        while self.subtests.len() < depth {
            self.keep_latest(cases);
            self.subtests.push(Level {
                start: cases.all.len(),
                is_announced: self.is_announced,
                ..Level::default()
            });
        }
        depth
            .checked_sub(1)
            .map_or(&mut self.top, |at| &mut self.subtests[at])
    }

    fn add(&mut self, depth: usize, point: &Point<'_>, cases: &mut Cases) {
        self.keep_latest(cases);
        let any_order = self.version >= 14;
        let number = self.level(depth, cases).count(point.number, any_order);
        let name = match point.description {
            "" => number.to_string(),
            text => text.replace("\\#", "#").replace("\\\\", "\\"),
        };
        let is_skip = point.directive.to_lowercase().starts_with("skip");
        let is_excused = !point.directive.is_empty() && (!is_skip || any_order);
        let outcome = match (point.is_ok, is_skip) {
            (true, false) => Outcome::Passed,
            (false, _) if !is_excused => Outcome::Failed,
            _ => Outcome::Skipped,
        };
        let mut case = Case::new(outcome, point.directive);
        if let Some(own) = self.subtests.drain(depth..).next() {
            // Anything else that is indented is only output.
            if !own.is_announced && own.plan.is_none() {
                cases.all.truncate(own.start);
            }
            for Reported { names, case } in cases.all.iter_mut().skip(own.start) {
                names[0] = format!("{name:.1000}::{}", names[0]);
                if is_excused && case.outcome.is_failure() {
                    *case = Case::new(Outcome::Skipped, point.directive);
                }
                names.truncate(1);
                names.push(name.clone());
            }
            if let Some(fault) = own
                .is_announced
                .then(|| own.fault())
                .flatten()
                .filter(|_| point.directive.is_empty())
            {
                case = Case::new(Outcome::Failed, fault);
            }
        }
        (self.latest, self.follows_point, self.is_announced) = (
            Some(Reported {
                names: vec![name],
                case,
            }),
            true,
            false,
        );
    }

    fn keep_latest(&mut self, cases: &mut Cases) {
        let Some(mut latest) = self.latest.take() else {
            return;
        };
        let (case, output) = (&mut latest.case, std::mem::take(&mut self.output));
        if case.outcome.is_failure() {
            case.output = output.to_string();
            let lines = || {
                case.output
                    .lines()
                    .map(|line| line.trim_start_matches(['#', ' ']))
            };
            let told = lines().find_map(|line| {
                line.strip_prefix("error: ")
                    .or(line.strip_prefix("message: "))
            });
            let first = told
                .filter(|text| !text.starts_with(['|', '>']))
                .or(lines().find(|line| !line.is_empty()));
            if case.message.is_empty() {
                case.message = first.unwrap_or_default().to_owned();
            }
        }
        if let Err(fault) = cases.keep(latest) {
            self.top.complain(fault);
        }
    }

    /// Ends the stream, which is a fault if its points are not those that were planned.
    pub fn end(mut self, cases: &mut Cases) -> Result<(), String> {
        self.keep_latest(cases);
        if let Some(open) = self.subtests.first() {
            match open.is_announced {
                true => self.top.complain("it ends within a subtest".to_owned()),
                false => cases.all.truncate(open.start),
            }
        }
        let is_skipped = self.top.points == 0;
        match self.top.fault() {
            Some(fault) => Err(fault),
            None if is_skipped => cases.keep(Reported {
                names: vec!["all".to_owned()],
                case: Case::new(Outcome::Skipped, self.skip_reason),
            }),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(tap: &str) -> Result<Vec<String>, String> {
        let (mut stream, mut cases) = (Stream::default(), Cases::default());
        tap.lines().for_each(|line| stream.read(line, &mut cases));
        stream.end(&mut cases)?;
        let shown = |one: &Reported| {
            format!("{} {} {}", one.names[0], one.case.outcome, one.case.message)
                .trim()
                .to_owned()
        };
        Ok(cases.all.iter().map(shown).collect())
    }

    #[test]
    fn directives_are_read_as_prove_reads_them() {
        let tap = "ok 1 - a \\# SKIP\nnot ok 2 b#skips\n# wanted 1\nok # skip no db\nnot ok 4 - d # TODO\nnot ok 5 e # SKIP\n1..5\n";
        let expected = [
            "a # SKIP passed",
            "b#skips failed wanted 1",
            "3 skipped skip no db",
            "d skipped TODO",
            "e failed SKIP",
        ];
        assert_eq!(read(tap).unwrap(), expected);
        assert_eq!(read("1..0").unwrap(), ["all skipped"]);
    }

    #[test]
    fn each_subtest_is_a_result_and_yaml_is_only_text() {
        let tap = "TAP version 13\n# Subtest: cart\n    # Subtest: tax\n        not ok 1 - low\n          ---\n          error: 'off'\n\
            \x20           ok 9 - quoted\n          Bail out!\n          ...\n        1..1\n    not ok 1 - tax\n    1..1\nnot ok 1 - cart\n\
            # Subtest: later\n    not ok 1\n    1..1\nnot ok 2 - later # TODO\n    not ok 1 - noise\nok 3\n1..3";
        let expected = [
            "cart::tax::low failed 'off'",
            "cart::tax failed",
            "cart failed",
            "later::1 skipped TODO",
            "later skipped TODO",
            "3 passed",
        ];
        assert_eq!(read(tap).unwrap(), expected);
        assert_eq!(
            read("# Subtest: a\n    1..2\n    ok 1\nok 1 - a\n1..1").unwrap()[1],
            "a failed it planned 2 tests and ran 1"
        );
    }

    #[test]
    fn a_stream_that_prove_rejects_is_a_fault() {
        for tap in [
            "1..2\nok 1",
            "ok 1",
            "ok - a",
            "not ok",
            "Bail out! no database",
            "1..1\nok 1\nBail out! no disk",
            "1..1\n    Bail out!\nok 1",
            "1..2\nok 1\nok 3",
            "1..2\nok 2\nok 1",
            "1..2\nok 1\nok 1",
            "1..3\nok 1\n1..1",
            "ok 1\n1..2\nok 2",
            "1..0\nok 1",
            "1..1\nTAP version 13\nok 1",
            "TAP version 13\npragma +strict\n1..1\nhello\nok 1",
            "TAP version 14\n1..2\nok 1\nok 3",
            "TAP version 14\n1..2\nok 2\nok 2",
        ] {
            assert!(tap.lines().any(is_tap) && read(tap).is_err(), "{tap}");
        }
        assert!(read("TAP version 14\n1..2\nok 2\nok 1").is_ok());
        assert!(!"okay\nok  \tshop/cart\t0.1s".lines().any(is_tap));
    }
}
