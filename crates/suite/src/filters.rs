//! `tests.filter` and `tests.exclude`, and the patterns that match no test.
//!
//! A file that is listed as one test runs whole for the sake of any of its cases. The cases that
//! are not wanted are then given as skipped.

use testrig_plan::{TestPattern, TestPatterns, Tests, wholes};
use testrig_protocol::suite::{Case, Excuse, ListedTest, Outcome};
use testrig_protocol::units;

use crate::suite::Entry;

/// A warning for each key with patterns that match none of `all`.
pub(crate) fn unmatched(all: &[(ListedTest, Entry)], tests: &Tests) -> Vec<String> {
    let ids = || all.iter().map(|(listed, _)| listed.id.as_str());
    let Some(example) = ids().next_back() else {
        return Vec::new();
    };
    let warning = |what, patterns: &TestPatterns, reaches: fn(&TestPattern, &str) -> bool| {
        let mut unmatched = patterns.unmatched(ids());
        unmatched.retain(|pattern| !ids().any(|id| reaches(pattern, id)));
        let named = units::list(unmatched.iter().map(|pattern| format!("`{pattern}`")), 3);
        (!unmatched.is_empty())
            .then(|| format!("no test matches the {what} {named}; ids are like {example}"))
    };
    let filters = [("filter", &tests.filter), ("exclusion", &tests.exclude)];
    let filters = filters.map(|(what, all)| warning(what, all, TestPattern::may_match_within));
    let rules = tests.rules.iter();
    let rules = rules.map(|rule| warning("rule for", &rule.patterns, TestPattern::names_a_part_of));
    filters.into_iter().chain(rules).flatten().collect()
}

/// A failure to build stays, as it may hide a test that is wanted.
pub(crate) fn narrow(all: &mut Vec<(ListedTest, Entry)>, tests: &Tests) {
    all.retain(|(ListedTest { id, .. }, entry)| {
        let may_have_one = || {
            matches!(entry, Entry::Known(_)) || tests.filter.iter().any(|p| p.may_match_within(id))
        };
        tests.is_chosen(id) || !tests.exclude.matches(id) && may_have_one()
    });
}

/// A crash or a hang always stays, as it may have kept a wanted case from running.
pub(crate) fn skip_unwanted(test: &str, cases: &mut [Case], tests: &Tests) {
    let is_unwanted = |id: &String| wholes(id).any(|one| one == test) && !tests.is_chosen(id);
    for case in cases.iter_mut().filter(|_| tests.is_filtered()) {
        if case.outcome <= Outcome::Failed && case.id.as_ref().is_some_and(is_unwanted) {
            *case = Case {
                id: case.id.take(),
                excuse: case.outcome.is_failure().then_some(Excuse::Filtered),
                ..Case::new(Outcome::Skipped, "a filter leaves its result out")
            };
        }
    }
}
