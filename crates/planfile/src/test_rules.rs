//! The `[[tests.rules]]` tables, and the file of quarantined tests.

use std::num::NonZeroU32;
use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;
use testrig_plan::{Attributes, Invalid, Period, TestGroup, TestPattern, TestRule};

use crate::LARGEST_FILE;
use crate::keys::OneOrMany;
use crate::suite::{MOST_RETRIES, check_retries};

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "a table, which starts with [[tests.rules]]"
)]
#[schemars(inline)]
pub struct RuleKeys {
    /// The tests that the rule is for. In a pattern, `*` stands for any text.
    r#match: OneOrMany<TestPattern>,
    /// For one attempt. A framework's own shorter timeout still holds. Default: `timeouts.test`.
    timeout: Option<Period>,
    /// Further attempts after a failure. Default: `tests.retries`.
    #[schemars(range(max = MOST_RETRIES))]
    retries: Option<u32>,
    /// A name by which several rules share one `at_once`.
    group: Option<String>,
    /// How many of these tests run at the same time. Tests that share a process hold one place
    /// until it ends. Default: 1 in a group, or else no limit.
    at_once: Option<NonZeroU32>,
    /// Where `at_once` holds. It counts only the tests of this run. Default: `"rig"`.
    per: Option<Scope>,
    /// Attributes that the agent of these tests must all have. If no agent has them, the run is
    /// incomplete.
    #[serde(default)]
    agents: Attributes,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
enum Scope {
    Rig,
    Agent,
}

/// What the rules of a group have said of it so far.
#[derive(Default)]
struct GroupKeys {
    name: Option<String>,
    at_once: Option<NonZeroU32>,
    per: Option<Scope>,
}

/// Returns whether `given` agrees with what is known.
fn agree<T: PartialEq + Copy>(known: &mut Option<T>, given: Option<T>) -> bool {
    given.is_none_or(|given| *known.get_or_insert(given) == given)
}

impl RuleKeys {
    /// The index of the rule's group, which is added if it is new.
    fn join(&self, groups: &mut Vec<GroupKeys>) -> Result<Option<usize>, Invalid> {
        if self.group.is_none() && self.at_once.is_none() {
            let problem = format!("the rule for `{}` has `per` alone", self.r#match.0[0]);
            return match self.per {
                Some(_) => Err(Invalid::new(problem, "add `at_once` or `group`")),
                None => Ok(None),
            };
        }
        let is_it = |group: &GroupKeys| self.group.is_some() && group.name == self.group;
        let index = groups.iter().position(is_it).unwrap_or_else(|| {
            groups.push(GroupKeys::default());
            groups.len() - 1
        });
        let group = &mut groups[index];
        group.name.clone_from(&self.group);
        if !agree(&mut group.at_once, self.at_once) || !agree(&mut group.per, self.per) {
            let name = group.name.as_deref().unwrap_or_default();
            return Err(Invalid::new(
                format!("the rules of the group `{name}` give it different limits"),
                "write `at_once` and `per` in only one of them",
            ));
        }
        Ok(Some(index))
    }
}

pub(crate) fn finish(keys: Vec<RuleKeys>) -> Result<(Vec<TestRule>, Vec<TestGroup>), Invalid> {
    if keys.len() > TestRule::MOST {
        return Err(Invalid::new(
            format!("a suite can have {} rules", TestRule::MOST),
            "join those that say the same: `match` takes a list",
        ));
    }
    let (mut rules, mut groups) = (Vec::new(), Vec::new());
    for rule in keys {
        check_retries(rule.retries)?;
        let group = rule.join(&mut groups)?;
        let has_limits = rule.timeout.is_some() || rule.retries.is_some() || group.is_some();
        if !has_limits && rule.agents.is_empty() {
            return Err(Invalid::new(
                format!("the rule for `{}` says nothing", rule.r#match.0[0]),
                "add `timeout`, `retries`, `at_once`, `group` or `agents`",
            ));
        }
        rules.push(TestRule {
            patterns: rule.r#match.0.into(),
            timeout: rule.timeout,
            retries: rule.retries,
            group,
            agents: rule.agents,
        });
    }
    let groups = groups.into_iter().map(|group| TestGroup {
        at_once: group.at_once.unwrap_or(NonZeroU32::MIN),
        is_per_agent: group.per == Some(Scope::Agent),
    });
    Ok((rules, groups.collect()))
}

/// The file has a pattern on each line. A line that begins with `#` is a comment.
pub(crate) fn read_quarantine(path: &Path) -> Result<Vec<TestPattern>, Invalid> {
    let text = testrig_files::text::read(path, LARGEST_FILE).map_err(|why| {
        let problem = format!("cannot read the quarantine file {}: {why}", path.display());
        Invalid::new(problem, "check its path; the file may be empty")
    })?;
    let lines = text.split(['\r', '\n']).map(str::trim);
    let patterns = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
    patterns.map(str::parse).collect()
}

#[cfg(test)]
mod tests {
    use testrig_plan::Tests;

    use crate::Draft;

    fn suite(rules: &[&str]) -> Result<Tests, String> {
        let rules = String::from_iter(rules.iter().map(|one| format!("{{ {one} }},")));
        let text = format!("[tests]\ncommand = 'pytest'\nretries = 1\nrules = [{rules}]");
        let plan = Draft::from_text("plan", &text).and_then(Draft::finish);
        let plan = plan.map_err(|error| error.to_string())?;
        Ok(plan.work.tests().unwrap().clone())
    }

    #[test]
    fn the_first_rule_with_a_key_decides_and_a_name_joins_groups() {
        let tests = suite(&[
            "match = 'a.js::slow', timeout = '1m', group = 'db'",
            "match = ['a*', 'b'], timeout = '2m', retries = 3, at_once = 5",
            "match = 'c', group = 'db', at_once = 2, per = 'agent'",
        ])
        .unwrap();
        let seconds = |id| tests.timeout_of(id).map(|limit| limit.get().as_secs());
        assert_eq!(["a.js", "b", "c"].map(seconds), [Some(60), Some(120), None]);
        assert_eq!(["a.js", "c"].map(|id| tests.retries_of(id)), [3, 1]);
        let limits = tests.rules.iter().map(|rule| {
            let group = &tests.groups[rule.group.unwrap()];
            (group.at_once.get(), group.is_per_agent)
        });
        assert_eq!(Vec::from_iter(limits), [(2, true), (5, false), (2, true)]);
    }

    #[test]
    fn rules_that_make_no_sense_are_refused() {
        let limits = [1, 2].map(|most| format!("match = 'a', group = 'db', at_once = {most}"));
        for (rules, expected) in [
            (&["match = 'a'"][..], "says nothing"),
            (&["match = ' ', retries = 1"], "a pattern is empty"),
            (&["match = 'a', per = 'rig'"], "`per` alone"),
            (&["match = 'a', retries = 101"], "too many retries"),
            (&[&limits[0], &limits[1]], "different limits"),
            (&["match = 'a', retries = 1"; 65], "64 rules"),
        ] {
            let error = suite(rules).unwrap_err();
            assert!(error.contains(expected), "{error}");
        }
    }
}
