//! Taking a `go test` command apart.

use testrig_plan::Words;

/// Build flags that also decide which files a package has, with whether each takes a value.
const CHOOSING: [(&str, bool); 6] = [
    ("C", true),
    ("tags", true),
    ("mod", true),
    ("modfile", true),
    ("overlay", true),
    ("race", false),
];
const BUILDING_VALUES: &str = "asmflags buildmode compiler covermode coverpkg gccgoflags gcflags installsuffix ldflags p pgo pkgdir toolexec vet";
const BUILDING_FLAGS: &str = "a asan buildvcs cover linkshared modcacherw msan trimpath work x";
const TESTING_VALUES: &str = "count cpu parallel shuffle skip";
const TESTING_FLAGS: &str = "failfast fullpath short";
/// They say how long to wait, and what to print or write, which is testrig's business.
const DROPPED_VALUES: &str = "timeout o outputdir benchtime fuzztime";
pub(crate) const UNSUPPORTED: &str = "-bench -fuzz -list -coverprofile -cpuprofile -memprofile -blockprofile -mutexprofile -trace -exec -c";
const DROPPED_FLAGS: &str = "v json benchmem";

#[derive(Debug, Default)]
pub(super) struct Arguments {
    /// The words before `test`.
    pub go: Vec<String>,
    pub choosing: Vec<String>,
    pub building: Vec<String>,
    pub packages: Vec<String>,
    /// Of `-run`: the pattern for tests, and what follows it for their subtests.
    pub run: (String, String),
    /// For the test binary.
    pub testing: Vec<String>,
}

impl Arguments {
    pub fn of(command: &Words) -> Self {
        let test = command.position_after("go", "test").unwrap_or(0);
        let mut arguments = Self {
            go: command[..test].to_vec(),
            ..Self::default()
        };
        let mut words = command[test + 1..].iter().cloned();
        let mut own_flags = false;
        while let Some(word) = words.next() {
            let Some(flag) = word.strip_prefix("--").or(word.strip_prefix('-')) else {
                // As in go itself, no package follows a flag that only the tests know.
                (if own_flags {
                    &mut arguments.testing
                } else {
                    &mut arguments.packages
                })
                .push(word);
                continue;
            };
            let flag = flag.strip_prefix("test.").unwrap_or(flag);
            let (name, attached) = flag
                .split_once('=')
                .map_or((flag, None), |(name, value)| (name, Some(value)));
            let among = |names: &str| {
                names
                    .split(' ')
                    .any(|known| known.trim_start_matches('-') == name)
            };
            let choosing = CHOOSING.iter().find(|(known, _)| *known == name);
            let valued = [BUILDING_VALUES, TESTING_VALUES, DROPPED_VALUES, "run"]
                .into_iter()
                .any(among)
                || among(UNSUPPORTED) && name != "c"
                || choosing.is_some_and(|(_, valued)| *valued);
            let value = attached
                .map(str::to_owned)
                .or_else(|| valued.then(|| words.next()).flatten());
            let whole = value
                .as_ref()
                .map_or(name.to_owned(), |value| format!("{name}={value}"));
            match name {
                "args" => arguments.testing.extend(&mut words),
                "run" => arguments.run = split_pattern(&value.unwrap_or_default()),
                _ if choosing.is_some() => arguments.choosing.push(format!("-{whole}")),
                _ if among(BUILDING_VALUES) || among(BUILDING_FLAGS) => {
                    arguments.building.push(format!("-{whole}"))
                }
                _ if among(TESTING_VALUES) || among(TESTING_FLAGS) => {
                    arguments.testing.push(format!("-test.{whole}"))
                }
                _ if among(DROPPED_VALUES) || among(DROPPED_FLAGS) || among(UNSUPPORTED) => {}
                _ => {
                    own_flags = true;
                    arguments.testing.push(word);
                }
            }
        }
        arguments
    }

    /// Go reads `A|B/x` as `A`, or else `B/x`.
    pub fn has_alternative_subtests(&self) -> bool {
        let (tests, subtests) = &self.run;
        !subtests.is_empty() && outside_brackets(&format!("{tests}{subtests}"), '|').is_some()
    }
}

fn outside_brackets(pattern: &str, wanted: char) -> Option<usize> {
    let mut depth = 0;
    pattern.find(|letter| {
        depth += i32::from("([".contains(letter)) - i32::from(")]".contains(letter));
        letter == wanted && depth == 0
    })
}

fn split_pattern(pattern: &str) -> (String, String) {
    let (tests, subtests) =
        pattern.split_at(outside_brackets(pattern, '/').unwrap_or(pattern.len()));
    (tests.to_owned(), subtests.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_flag_goes_where_go_would_send_it() {
        let command = "go test -v -tags db -run Cart/empty -count=1 -bench . -ldflags -s ./a/... ./b -short -update golden";
        let arguments = Arguments::of(&command.parse().unwrap());
        assert_eq!(
            [arguments.choosing, arguments.building].concat(),
            ["-tags=db", "-ldflags=-s"]
        );
        assert_eq!(arguments.packages, ["./a/...", "./b"]);
        assert_eq!(arguments.run, ("Cart".to_owned(), "/empty".to_owned()));
        assert_eq!(
            arguments.testing,
            ["-test.count=1", "-test.short", "-update", "golden"]
        );
    }
}
