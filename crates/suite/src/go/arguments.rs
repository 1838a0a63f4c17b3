//! Taking a `go test` command apart, as far as testrig must. Go itself says what it would give each binary.

use testrig_plan::{Invalid, Words};

use crate::framework::refuse;

/// The flags of go's that take a value. Any other that it knows takes none.
const VALUED: &str = "C asmflags bench benchtime blockprofile blockprofilerate buildmode compiler count covermode coverpkg coverprofile \
    cpu cpuprofile exec fuzz fuzzminimizetime fuzztime gccgoflags gcflags installsuffix ldflags list memprofile memprofilerate mod \
    modfile mutexprofile mutexprofilefraction o outputdir overlay p parallel pgo pkgdir run shuffle skip tags timeout toolexec trace vet";
const PLAIN: &str = "a artifacts asan benchmem buildvcs c cover failfast fullpath h help json linkshared modcacherw msan n race short trimpath v work x";
const REFUSED: [(&str, &str); 3] = [
    ("-c -o -n -list -h -help", "runs no tests"),
    (
        "-bench -fuzz",
        "measures or searches on one machine, and gives no verdict to share out",
    ),
    (
        "-cpuprofile -memprofile -blockprofile -mutexprofile -trace",
        "profiles one process on one machine",
    ),
];

#[derive(Debug, PartialEq)]
pub(super) struct Flag {
    /// The name with one dash, and without `test.`.
    pub name: String,
    pub value: String,
    /// The flag as it was typed.
    pub words: Vec<String>,
}

#[derive(Debug, Default)]
pub(super) struct Arguments {
    /// The words up to and with `test`.
    pub go: Vec<String>,
    pub flags: Vec<Flag>,
    pub packages: Vec<String>,
    /// The words from the first word on that only the tests know, less go's flags among them.
    pub tail: Vec<String>,
    /// The flags of `GOFLAGS`, which the command's take the place of.
    pub defaults: Vec<Flag>,
}

impl Arguments {
    pub fn of(command: &Words, goflags: &str) -> Self {
        let start = command.position_after("go", "test").unwrap_or(0) + 1;
        Self {
            go: command[..start].to_vec(),
            defaults: Self::read(&shlex::split(goflags).unwrap_or_default()).flags,
            ..Self::read(&command[start..])
        }
    }

    fn read(words: &[String]) -> Self {
        let (mut arguments, mut words) = (Self::default(), words.iter().cloned());
        // A flag that only the tests know may take the word after it.
        let mut may_be_value = false;
        while let Some(word) = words.next() {
            let flag = word.strip_prefix("--").or(word.strip_prefix('-'));
            let flag = flag.map(|flag| flag.strip_prefix("test.").unwrap_or(flag));
            let name = flag.and_then(|flag| flag.split('=').next());
            let is_among = |names: &str| names.split_whitespace().any(|known| Some(known) == name);
            let was_open = std::mem::take(&mut may_be_value);
            match name {
                None if arguments.tail.is_empty() => arguments.packages.push(word),
                None if was_open => arguments.tail.push(word),
                None | Some("" | "args") => {
                    arguments.tail.extend([word].into_iter().chain(&mut words))
                }
                Some(name) if is_among(VALUED) || is_among(PLAIN) => {
                    let attached = word.split_once('=').map(|(_, value)| value.to_owned());
                    let apart = (attached.is_none() && is_among(VALUED))
                        .then(|| words.next())
                        .flatten();
                    arguments.flags.push(Flag {
                        name: format!("-{name}"),
                        value: attached.or(apart.clone()).unwrap_or("true".to_owned()),
                        words: [word].into_iter().chain(apart).collect(),
                    });
                }
                Some(_) => {
                    may_be_value = !word.contains('=');
                    arguments.tail.push(word);
                }
            }
        }
        arguments
    }

    pub fn value(&self, name: &str) -> Option<&str> {
        let last = self
            .defaults
            .iter()
            .chain(&self.flags)
            .rfind(|flag| flag.name == name);
        last.map(|flag| flag.value.as_str()).filter(|value| {
            !value.is_empty()
                && (*value != "false" || VALUED.split_whitespace().any(|known| known == &name[1..]))
        })
    }

    /// The command's flags but for these.
    pub fn flags_without(&self, names: &[&str]) -> impl Iterator<Item = &String> {
        let kept = self
            .flags
            .iter()
            .filter(|flag| !names.contains(&flag.name.as_str()));
        Vec::from_iter(kept.flat_map(|flag| &flag.words)).into_iter()
    }

    pub fn check(&self) -> Result<(), Invalid> {
        let names = self
            .defaults
            .iter()
            .chain(&self.flags)
            .map(|flag| &flag.name);
        refuse(names.filter(|name| self.value(name).is_some()), &REFUSED)
    }

    pub fn measures_coverage(&self) -> bool {
        ["-cover", "-coverprofile", "-covermode", "-coverpkg"]
            .iter()
            .any(|name| self.value(name).is_some())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packages_are_told_from_values_and_from_the_tests_own_flags() {
        let command =
            "go test -v -tags db -ldflags -s ./a/... ./b -update golden --count=2 -args -p 9";
        let arguments = Arguments::of(&command.parse().unwrap(), "-p=1 -count=5 -mod=mod");
        assert_eq!(arguments.packages, ["./a/...", "./b"]);
        assert_eq!(arguments.tail, ["-update", "golden", "-args", "-p", "9"]);
        assert_eq!(
            ["-p", "-count", "-ldflags"].map(|name| arguments.value(name).unwrap()),
            ["1", "2", "-s"]
        );
    }
}
