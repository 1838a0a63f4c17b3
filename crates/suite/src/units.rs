//! Making units of files.

use std::collections::HashMap;

use testrig_protocol::suite::ListedTest;

/// Puts the tests of each file in one group. Files that a group had joined become one.
pub(crate) fn keep_files_together(tests: &mut [ListedTest]) {
    // Each test points to an earlier one of its unit, or to itself.
    let mut earlier = Vec::from_iter(0..tests.len());
    let first_of = |earlier: &[usize], mut at: usize| {
        while earlier[at] != at {
            at = earlier[at];
        }
        at
    };
    let mut firsts = HashMap::new();
    for (at, test) in tests.iter().enumerate() {
        for (is_file, name) in [(true, &test.file), (false, &test.group)] {
            if let Some(name) = name {
                let other = *firsts.entry((is_file, name)).or_insert(at);
                let [a, b] = [at, other].map(|one| first_of(&earlier, one));
                earlier[a.max(b)] = a.min(b);
            }
        }
    }
    for at in 0..tests.len() {
        tests[at].group = tests[first_of(&earlier, at)].file.clone();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_joins_the_files_that_it_spans() {
        let given = [
            ("a", ""),
            ("b", ""),
            ("c", "db"),
            ("c", ""),
            ("a", "db"),
            ("d", "a"),
        ];
        let mut tests = given.map(|(file, group)| ListedTest {
            id: String::new(),
            file: Some(file.to_owned()),
            group: Some(group.to_owned()).filter(|group| !group.is_empty()),
        });
        keep_files_together(&mut tests);
        assert_eq!(
            tests.map(|test| test.group.unwrap()),
            ["a", "b", "a", "a", "a", "d"]
        );
    }
}
