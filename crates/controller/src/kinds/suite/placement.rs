//! Where and when the rules of a plan let a test run.
//!
//! A unit stays in one process, so each of its tests is bound by the rules of all. An agent that
//! lacks a test's attributes does not have it in its listing. A sequence runs on one slot, so a
//! group is kept to its limit by counting the sequences that leases hold of it.

use std::collections::{BTreeSet, HashMap};

use testrig_plan::{Attributes, TestRule, Tests};
use testrig_protocol::suite::{CompactTest, TestNumber};

use super::groups::{Bits, GroupRoom, members};
use super::state::{Suite, SuiteContext};
use crate::agent::Agent;

fn rules_where(tests: &Tests, wanted: impl Fn(&TestRule) -> bool) -> Bits {
    let rules = tests.rules.iter().zip(0..Bits::BITS);
    rules.fold(0, |bits, (rule, index)| {
        bits | Bits::from(wanted(rule)) << index
    })
}

/// For each test, the rules that bind it or its unit to a group or to agents.
pub(super) fn binding_rules(tests: &Tests, listing: &[CompactTest]) -> Vec<Bits> {
    let binds = |rule: &TestRule| rule.group.is_some() || !rule.agents.is_empty();
    let own = |test: &CompactTest| rules_where(tests, |r| binds(r) && r.covers(test.id()));
    let (mut all, mut units) = (Vec::from_iter(listing.iter().map(own)), HashMap::new());
    for (test, &rules) in listing.iter().zip(&all).filter(|(_, rules)| **rules != 0) {
        if let Some(unit) = &test.outline().listed.group {
            *units.entry(unit).or_insert(0) |= rules;
        }
    }
    for (test, rules) in listing.iter().zip(&mut all) {
        let unit = test.outline().listed.group.as_ref();
        *rules |= unit.and_then(|unit| units.get(unit)).unwrap_or(&0);
    }
    all
}

pub(super) fn groups_of(rules: Bits, tests: &Tests) -> Bits {
    let groups = members(rules).filter_map(|rule| tests.rules[rule].group);
    groups.fold(0, |bits, group| bits | 1 << group)
}

/// The rules that ask for an attribute which an agent lacks.
pub(super) fn unmet_by(agent: &Attributes, tests: &Tests) -> Bits {
    rules_where(tests, |rule| agent.lacks(&rule.agents).is_some())
}

/// The rules that no agent of an environment can meet.
pub(super) fn ruled_out_by(environment: &Attributes, tests: &Tests) -> Bits {
    rules_where(tests, |rule| {
        let mut best = rule.agents.clone();
        best.overlay(environment);
        best.lacks(&rule.agents).is_some()
    })
}

/// The attributes that these rules ask for, in words.
pub(super) fn needs(rules: Bits, tests: &Tests) -> String {
    let each = members(rules).map(|rule| tests.rules[rule].agents.to_string());
    let mut each = Vec::from_iter(each.filter(|words| !words.is_empty()));
    each.sort();
    each.dedup();
    each.join(" and ")
}

impl Suite {
    pub(super) fn group_room(&self, lease: u32, round: &SuiteContext) -> GroupRoom {
        let room = |(index, group): (usize, &testrig_plan::TestGroup)| {
            let mut held = HashMap::<u32, u32>::new();
            for &(holder, _, groups) in self.table.grouped.keys() {
                *held.entry(holder).or_default() += (groups >> index & 1) as u32;
            }
            let own = held.remove(&lease).unwrap_or(0);
            let others = held.into_iter().filter(|_| !group.is_per_agent);
            let taken = others.map(|(other, count)| count.min(round.slots(other)));
            (group.at_once.get().saturating_sub(taken.sum()), own)
        };
        GroupRoom {
            groups: round.tests.groups.iter().enumerate().map(room).collect(),
            slots: round.slots(lease),
        }
    }

    /// Whether any test that waits in an environment is one that this lease could run.
    pub(super) fn could_take_more(&self, environment: usize, lease: u32) -> bool {
        let mut pending = self.table.environments[environment].pending.iter();
        pending.any(|&test| self.listings[&lease].has(test))
    }

    /// Whether to wait for an agent that serves another run, and that could take a test which is left over.
    pub(super) fn awaits_an_agent(&mut self, environment: usize, round: &mut SuiteContext) -> bool {
        let pending = self.table.environments[environment].pending.iter();
        let wanted = BTreeSet::from_iter(pending.filter_map(|test| self.bound.get(test)));
        let live = round.leases.iter().filter(|lease| lease.is_live()).count();
        let has_room = round
            .agents
            .max
            .is_none_or(|most| live < most.get() as usize);
        let is_able = |agent: &&Agent| {
            let unmet = unmet_by(&agent.attributes, round.tests);
            wanted.iter().any(|&rules| rules & unmet == 0)
                && agent.is_in_service()
                && agent.may_work_for(round.agents)
                && agent.matches(&round.record.environments[environment].attributes)
                && (round.leases.iter()).all(|lease| lease.record.agent != agent.record.name)
        };
        let Some(agent) = round.rig.agents.values().find(is_able).filter(|_| has_room) else {
            return false;
        };
        let (name, now) = (&agent.record.name, round.rig.now);
        let since = self.waiting_since.entry(environment).or_insert_with(|| {
            let note = format!(
                "waiting: the tests that are left need an agent such as {name}, which is busy"
            );
            round.notes.push(note);
            now
        });
        now.since(*since) < round.agents.wait.get()
    }

    /// Gives the tests that are left over for want of an agent their reason.
    pub(super) fn explain_leftovers(&mut self, environment: usize, tests: &Tests) {
        let pending = self.table.environments[environment].pending.iter();
        let unexplained = pending.filter(|&&test| self.table[test].outline().unmet.is_empty());
        let reasons = unexplained.filter_map(|&test| {
            let needs = needs(*self.bound.get(&test)?, tests);
            (!needs.is_empty()).then_some((test, needs))
        });
        for (test, needs) in Vec::<(TestNumber, _)>::from_iter(reasons) {
            self.table.update(test, |test| test.unmet = needs);
        }
    }
}
