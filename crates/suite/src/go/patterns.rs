//! The patterns of `-run` and `-skip`. Go reads `A|B/x` as `A`, or else the subtest `x` of `B`.

use regex::Regex;

pub(super) struct Pattern {
    /// What a test's name must match in each alternative, and what follows for its subtests.
    /// Go's own dialect is left for go to match.
    alternatives: Vec<(Option<Regex>, String)>,
}

fn split(text: &str, wanted: char) -> impl Iterator<Item = &str> {
    let (mut round, mut square, mut is_escaped) = (0, 0, false);
    text.split(move |letter| {
        match letter {
            _ if std::mem::take(&mut is_escaped) => return false,
            '\\' => is_escaped = true,
            '[' => square += 1,
            ']' => square = 0.max(square - 1),
            '(' if square == 0 => round += 1,
            ')' if square == 0 => round -= 1,
            _ => {}
        }
        letter == wanted && (round, square) == (0, 0)
    })
}

impl Pattern {
    pub fn new(text: &str) -> Self {
        let alternatives = split(text, '|').map(|one| {
            let tests = split(one, '/').next().unwrap_or_default();
            (Regex::new(tests).ok(), one[tests.len()..].to_owned())
        });
        Self {
            alternatives: alternatives.collect(),
        }
    }

    /// The alternatives of `-run` that mean the same for this test alone. A name is an identifier,
    /// so nothing in it needs escaping.
    pub fn for_test(&self, name: &str) -> Vec<String> {
        let matching = self
            .alternatives
            .iter()
            .filter(|(tests, _)| tests.as_ref().is_none_or(|tests| tests.is_match(name)));
        matching
            .map(|(_, subtests)| format!("^{name}${subtests}"))
            .collect()
    }

    /// Whether the pattern, given as `-skip`, skips this test.
    pub fn skips(&self, name: &str) -> bool {
        let mut whole = self
            .alternatives
            .iter()
            .filter(|(_, subtests)| subtests.is_empty());
        whole.any(|(tests, _)| tests.as_ref().is_some_and(|tests| tests.is_match(name)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn alternatives_keep_their_own_subtests() {
        let pattern = Pattern::new("A$|(B|C)/x[/|]|C/y");
        let of = |name| pattern.for_test(name).join("|");
        assert_eq!(
            ["TestA", "TestC", "TestD"].map(of),
            ["^TestA$", "^TestC$/x[/|]|^TestC$/y", ""]
        );
        assert!(pattern.skips("TestA") && !pattern.skips("TestB"));
    }
}
