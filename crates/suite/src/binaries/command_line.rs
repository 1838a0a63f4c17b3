//! Taking the flags that an adapter acts on out of a command. The others stay for the framework.

use testrig_os::guard::Program;

#[derive(Clone, Debug)]
pub(crate) struct CommandLine {
    /// The assignments that the command begins with, as in `env STAGE=qa ctest`.
    variables: Vec<(String, String)>,
    /// The framework's program, after any wrapper.
    pub program: Vec<String>,
    pub flags: Vec<String>,
}

impl CommandLine {
    /// Where the first program is, after any assignments.
    pub fn start_of(words: &[String]) -> usize {
        let is_program = |word: &String| !word.contains('=');
        let start = words.iter().skip(1).position(is_program).map(|at| at + 1);
        start
            .filter(|&at| words[0] == "env" && !words[at].starts_with('-'))
            .unwrap_or(0)
    }

    /// The flags are the words after the one at `last`.
    pub fn new(words: &[String], last: usize) -> Self {
        let start = Self::start_of(words).min(last);
        let variables = words[..start].iter().flat_map(|word| word.split_once('='));
        Self {
            variables: Vec::from_iter(variables.map(|(name, value)| (name.into(), value.into()))),
            program: words[start..=last].to_vec(),
            flags: words[last + 1..].to_vec(),
        }
    }

    /// `base` with the command's variables.
    pub fn environment(&self, base: &Program) -> Program {
        let mut program = base.clone();
        for (name, value) in &self.variables {
            program.set(name, value);
        }
        program
    }

    /// The value that the framework sees of a variable, unless that is empty.
    pub fn variable(&self, base: &Program, name: &str) -> Option<String> {
        let value = self.environment(base).get(name)?.display().to_string();
        Some(value).filter(|value| !value.is_empty())
    }

    /// The words that a person types before the flags.
    pub fn typed_program(&self) -> Vec<String> {
        let assignments = self.variables.iter();
        let assignments = assignments.map(|(name, value)| format!("{name}={value}"));
        let env = (!self.variables.is_empty()).then(|| "env".to_owned());
        Vec::from_iter((env.into_iter().chain(assignments)).chain(self.program.clone()))
    }

    /// The flags before `--`, and the words from there on.
    pub fn halves(&self) -> (&[String], &[String]) {
        let end = self.flags.iter().position(|word| word == "--");
        self.flags.split_at(end.unwrap_or(self.flags.len()))
    }

    /// Removes and returns each flag that has one of the `names`, which spaces part, and no value.
    pub fn take_switches(&mut self, names: &str) -> Vec<String> {
        let is_named =
            |word: &mut String| (names.split(' ')).any(|name| word.split('=').next() == Some(name));
        let end = self.halves().0.len();
        self.flags.extract_if(..end, is_named).collect()
    }

    /// Removes each flag that has one of the `names`, and returns their values. They may be
    /// written as `--jobs 4`, `--jobs=4` or `-j4`. Where a value is missing, it is empty.
    pub fn take_all(&mut self, names: &str) -> Vec<String> {
        let (mut values, mut at) = (Vec::new(), 0);
        while let Some(word) = self.flags.get(at).filter(|word| *word != "--") {
            let rest = names.split(' ').find_map(|name| {
                let rest = word.strip_prefix(name)?;
                (rest.is_empty() || rest.starts_with('=') || name.len() == 2).then_some(rest)
            });
            let Some(rest) = rest.map(str::to_owned) else {
                at += 1;
                continue;
            };
            self.flags.remove(at);
            let is_value = |word: &String| !word.starts_with('-') || word.parse::<i32>().is_ok();
            values.push(match self.flags.get(at) {
                Some(next) if rest.is_empty() && is_value(next) => self.flags.remove(at),
                _ => rest.strip_prefix('=').unwrap_or(&rest).to_owned(),
            });
        }
        values
    }

    /// Removes a flag, and returns its last value.
    pub fn take(&mut self, names: &str) -> Option<String> {
        self.take_all(names).pop()
    }

    /// The last value of a flag, which stays.
    pub fn value(&self, names: &str) -> Option<String> {
        self.clone().take(names)
    }

    pub fn has(&self, names: &str) -> bool {
        !self.clone().take_switches(names).is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_found_however_it_is_written_and_not_after_two_dashes() {
        let words = "env A=b ctest -j4 -V --parallel 5 --parallel=6 --parallels -j -Q -- -j 7";
        let mut line = CommandLine::new(&Vec::from_iter(words.split(' ').map(String::from)), 2);
        assert_eq!(line.take_all("-j --parallel"), ["4", "5", "6", ""]);
        assert_eq!(line.take_switches("-V -Q -j"), ["-V", "-Q"]);
        assert_eq!(line.flags, ["--parallels", "--", "-j", "7"]);
        assert_eq!(line.program, ["ctest"]);
        assert_eq!(line.typed_program(), ["env", "A=b", "ctest"]);
    }
}
