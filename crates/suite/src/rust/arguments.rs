//! Taking a `cargo test` or libtest command apart.

use testrig_plan::{Invalid, Words};

use crate::framework::refuse;

const CARGO_VALUES: [&str; 7] = [
    "-F",
    "--features",
    "-j",
    "--jobs",
    "--profile",
    "--target",
    "--target-dir",
];
const MORE_CARGO_VALUES: [&str; 3] = ["--color", "--config", "-Z"];
const PACKAGES: [&str; 5] = ["-p", "--package", "--exclude", "--workspace", "--all"];
const NAMED_TARGETS: [&str; 4] = ["--bin", "--example", "--test", "--bench"];
const TARGETS: [&str; 6] = [
    "--lib",
    "--bins",
    "--examples",
    "--tests",
    "--benches",
    "--all-targets",
];
/// These options only say how to print, and testrig prints the results itself.
const PRINTING_VALUES: [&str; 2] = ["--format", "--color"];
const PRINTING_FLAGS: [&str; 3] = ["-q", "--quiet", "--show-output"];
const REFUSED: [(&str, &str); 2] = [
    ("--no-run --list --help -h", "runs no tests"),
    (
        "--logfile",
        "would be written by each test binary anew; --out DIR writes junit.xml",
    ),
];

pub(super) fn check(command: &Words) -> Result<(), Invalid> {
    refuse(command.iter(), &REFUSED)
}

#[derive(Debug, Default, PartialEq)]
pub(super) struct Arguments {
    /// The words before `test`.
    pub cargo: Vec<String>,
    pub manifest: Vec<String>,
    pub packages: Vec<String>,
    pub targets: Vec<String>,
    pub options: Vec<String>,
    pub only_doctests: bool,
    /// The harness's arguments that choose tests, and its others.
    pub filters: Vec<String>,
    pub harness: Vec<String>,
    pub threads: Option<u32>,
    pub no_capture: bool,
    /// All that cargo passes on to a binary, as it was typed.
    pub typed: Vec<String>,
}

impl Arguments {
    pub fn of(command: &Words) -> Self {
        let mut arguments = Self::default();
        let test = command.position_after("cargo", "test");
        let mut words = command[test.unwrap_or(0) + 1..].iter().cloned();
        if let Some(test) = test {
            arguments.cargo = command[..test].to_vec();
            arguments.read_cargo(&mut words);
        }
        arguments.typed = arguments
            .filters
            .iter()
            .cloned()
            .chain(words.clone())
            .collect();
        arguments.read_harness(&mut words);
        arguments
    }

    fn read_cargo(&mut self, words: &mut impl Iterator<Item = String>) {
        while let Some(word) = words.next().filter(|word| word != "--") {
            let name = word.split('=').next().unwrap_or_default();
            let (kind, valued) = match name {
                "--doc" => {
                    self.only_doctests = true;
                    continue;
                }
                "--no-fail-fast" | "-q" | "--quiet" => continue,
                "--message-format" => (&mut Vec::new(), true),
                "--manifest-path" => (&mut self.manifest, true),
                _ if PACKAGES.contains(&name) => {
                    (&mut self.packages, PACKAGES[..3].contains(&name))
                }
                _ if name.starts_with("-p") => (&mut self.packages, false),
                _ if NAMED_TARGETS.contains(&name) => (&mut self.targets, true),
                _ if TARGETS.contains(&name) => (&mut self.targets, false),
                _ if name.starts_with('-') => (
                    &mut self.options,
                    CARGO_VALUES.contains(&name) || MORE_CARGO_VALUES.contains(&name),
                ),
                _ => (&mut self.filters, false),
            };
            let value = (valued && name == word).then(|| words.next()).flatten();
            kind.extend([word].into_iter().chain(value));
        }
    }

    fn read_harness(&mut self, words: &mut impl Iterator<Item = String>) {
        while let Some(word) = words.next() {
            let name = word.split('=').next().unwrap_or_default();
            let (kind, valued) = match name {
                "--nocapture" | "--no-capture" => {
                    self.no_capture = true;
                    continue;
                }
                "--test-threads" => {
                    let value = word.split_once('=').map(|(_, value)| value.to_owned());
                    let value = value.or_else(|| words.next()).unwrap_or_default();
                    self.threads = value.parse().ok().filter(|&threads| threads > 0);
                    // libtest says what is wrong with it.
                    let wrong = self.threads.is_none().then(|| format!("{name}={value}"));
                    self.harness.extend(wrong);
                    continue;
                }
                _ if PRINTING_FLAGS.contains(&name) => continue,
                _ if PRINTING_VALUES.contains(&name) => (&mut Vec::new(), true),
                "--skip" => (&mut self.filters, true),
                "--exact" => (&mut self.filters, false),
                _ if name.starts_with('-') => {
                    (&mut self.harness, ["-Z", "--shuffle-seed"].contains(&name))
                }
                _ => (&mut self.filters, false),
            };
            let value = (valued && name == word).then(|| words.next()).flatten();
            kind.extend([word].into_iter().chain(value));
        }
    }

    /// `cargo test` with the user's options, and without a choice of packages or targets.
    pub fn test(&self) -> Vec<String> {
        [
            &self.cargo[..],
            &["test".to_owned()],
            &self.manifest,
            &self.options,
        ]
        .concat()
    }

    /// The command for the doctests, up to the harness's arguments.
    pub fn doctests(&self) -> Vec<String> {
        let flags = ["--doc", "--no-fail-fast", "--"].map(String::from);
        [
            &self.test()[..],
            &self.packages,
            &flags,
            &self.filters,
            &self.harness,
            &Vec::from_iter(
                self.threads
                    .map(|threads| format!("--test-threads={threads}")),
            ),
        ]
        .concat()
    }

    /// The values of the `--config` flags.
    pub fn configurations(&self) -> Vec<String> {
        let words = [&self.cargo[..], &self.options].concat();
        let values = words.windows(2).filter_map(|pair| match pair[0].as_str() {
            "--config" => Some(pair[1].as_str()),
            _ => pair[1].strip_prefix("--config="),
        });
        values.map(str::to_owned).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_not_taken_for_filters() {
        let command = "cargo +nightly test -p shop --test api --features=a -j 2 cart -- --skip slow --test-threads 1 --ignored";
        let arguments = Arguments::of(&command.parse().unwrap());
        assert_eq!(
            arguments.test().join(" "),
            "cargo +nightly test --features=a -j 2"
        );
        assert_eq!(
            [arguments.packages, arguments.targets].concat(),
            ["-p", "shop", "--test", "api"]
        );
        assert_eq!(arguments.filters, ["cart", "--skip", "slow"]);
        assert_eq!(arguments.harness, ["--ignored"]);
        assert_eq!(arguments.threads, Some(1));
    }
}
