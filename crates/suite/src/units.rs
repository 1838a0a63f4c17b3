//! Making units of files.

use std::collections::HashMap;

use testrig_protocol::suite::ListedTest;

/// For each of `count` tests, the first of all those that `ties` join it to.
pub(crate) fn firsts(count: usize, ties: impl IntoIterator<Item = (usize, usize)>) -> Vec<usize> {
    // Each test points to an earlier one of its unit, or to itself.
    let mut earlier = Vec::from_iter(0..count);
    let first_of = |earlier: &[usize], mut at: usize| {
        while earlier[at] != at {
            at = earlier[at];
        }
        at
    };
    for (one, other) in ties {
        let [a, b] = [one, other].map(|at| first_of(&earlier, at));
        earlier[a.max(b)] = a.min(b);
    }
    Vec::from_iter((0..count).map(|at| first_of(&earlier, at)))
}

/// Puts the tests of each file in one group. Files that a group had joined become one.
pub(crate) fn keep_files_together(tests: &mut [ListedTest]) {
    let (mut named, mut ties) = (HashMap::new(), Vec::new());
    for (at, test) in tests.iter().enumerate() {
        for (is_file, name) in [(true, &test.file), (false, &test.group)] {
            if let Some(name) = name {
                ties.push((at, *named.entry((is_file, name)).or_insert(at)));
            }
        }
    }
    for (at, first) in firsts(tests.len(), ties).into_iter().enumerate() {
        tests[at].group = tests[first].file.clone();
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
