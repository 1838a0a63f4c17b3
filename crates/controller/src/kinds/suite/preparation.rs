//! Before an agent can run tests: its environment, its binaries and its listing.

use std::collections::{BTreeMap, HashMap};
use std::num::NonZeroU32;
use std::sync::{Arc, Weak};

use testrig_files::Content;
use testrig_plan::{Agents, Attribute, Attributes};
use testrig_protocol::record::LeaseState;
use testrig_protocol::suite::{Build, Environment, TestNumber, TestRecord};
use testrig_protocol::units;

use super::groups::Bits;
use super::listing::Listing;
use super::placement;
use super::state::{Suite, SuiteContext};
use crate::agent::Agent;
use crate::lease::Lease;
use crate::messages::{Effect, TimedListing};
use crate::rig::Rig;

/// An agent's values for the attributes of a matrix, if it has them all.
pub(crate) fn environment_of(agent: &Agent, matrix: &[String]) -> Option<Attributes> {
    let values = matrix
        .iter()
        .map(|name| Attribute::new(name, agent.attributes.get(name)?).ok());
    values.collect()
}

/// An agent that is busy or disconnected counts, so that no environment is left out in silence.
pub(crate) fn environments(wanted: &Agents, rig: &Rig) -> Vec<Environment> {
    let agents = rig
        .agents
        .values()
        .filter(|a| !a.record.offline && a.may_work_for(wanted));
    let found = agents.filter_map(|agent| environment_of(agent, &wanted.matrix));
    let distinct: BTreeMap<_, _> = found
        .map(|one| (one.to_string().to_lowercase(), one))
        .collect();
    let environment = |attributes| Environment {
        attributes,
        ..Environment::default()
    };
    distinct.into_values().map(environment).collect()
}

impl Suite {
    /// Does what is due for the agents that are not yet at work.
    pub fn prepare(&mut self, round: &mut SuiteContext) {
        if round.tests.build_once {
            direct_builds(round);
        }
        for lease in round.leases.iter().filter(|lease| lease.is_live()) {
            if let Some(listing) = &lease.record.status.listing
                && !self.has_listing(lease)
                && !self.share_listing(lease, listing, round)
                && self.asked.insert(listing.clone())
            {
                round.rig.journal.now(Effect::ReadListing(
                    round.run,
                    round.tests.project.clone(),
                    listing.clone(),
                ));
            }
        }
    }

    /// Gives a lease the listing of another that has listed the same, if any has. To read a long one again is dear.
    fn share_listing(&mut self, lease: &Lease, content: &Content, round: &SuiteContext) -> bool {
        let key = listing_key(lease, content, round);
        let known = self.merged.get(&key).and_then(Weak::upgrade);
        let number = lease.record.id.number;
        self.listings.extend(known.map(|known| (number, known)));
        self.has_listing(lease)
    }

    /// Adds the tests of a listing, in every environment whose agents gave it.
    pub fn merge(
        &mut self,
        content: &Content,
        timed_listing: &TimedListing,
        round: &mut SuiteContext,
    ) {
        self.asked.remove(content);
        let rules = placement::binding_rules(round.tests, timed_listing);
        let mut admitted = BTreeMap::new();
        let gave_it = |l: &&Lease| l.is_live() && l.record.status.listing.as_ref() == Some(content);
        let leases = round.leases.iter().filter(gave_it);
        for lease in Vec::from_iter(leases.map(|lease| lease.record.id.number)) {
            if self.share_listing(round.lease(lease), content, round) {
                continue;
            }
            let key = listing_key(round.lease(lease), content, round);
            let (environment, unmet) = (key.1, key.2);
            let whole = admitted
                .entry(environment)
                .or_insert_with(|| self.admit_all(lease, timed_listing, &rules, round));
            let allowed = whole
                .iter()
                .filter(|one| rules[one.1 as usize] & unmet == 0);
            let listing = Arc::new(Listing::from_iter(allowed.copied()));
            self.merged.insert(key, Arc::downgrade(&listing));
            self.listings.insert(lease, listing);
        }
    }

    /// Adds a lease's tests to its environment. Returns each one's number, and its index in the listing.
    fn admit_all(
        &mut self,
        lease: u32,
        listing: &TimedListing,
        rules: &[Bits],
        round: &mut SuiteContext,
    ) -> Vec<(TestNumber, u32)> {
        let environment = round.lease(lease).record.suite.environment;
        let before = self.table.next_number();
        let known = self.table.environments[environment].listed;
        let (own, mut admitted) = (own_tests(environment, listing, rules, round), Vec::new());
        let is_here = |test: &TestRecord| (test.environment, test.part_of) == (environment, None);
        let numbers = (self.table.such_as(is_here))
            .map(|test| ((test.outline().repetition, test.shared_id()), test.number()));
        let mut numbers = HashMap::<_, _>::from_iter(numbers);
        numbers.reserve(own.len().saturating_sub(numbers.len()));
        let repeat = round.tests.repeat;
        for repetition in (1..=repeat.map_or(1, NonZeroU32::get)).map(|n| repeat.map(|_| n)) {
            for &index in &own {
                let groups = placement::groups_of(rules[index], round.tests);
                let (listed, place) = (&listing[index], (environment, repetition));
                let test = *(numbers.entry((repetition, listed.shared_id())))
                    .or_insert_with(|| self.table.admit(place, listed, groups));
                self.bound
                    .extend((rules[index] != 0).then_some((test, rules[index])));
                admitted.push((test, index as u32));
            }
        }
        if known > 0 {
            let listed = Listing::from_iter(admitted.iter().copied());
            let odd = (self.table)
                .such_as(|test| is_here(test) && test.repetition <= Some(1))
                .filter(|test| test.number() >= before || !listed.has(test.number()));
            let odd = units::list(odd.map(|test| test.id().to_owned()), 3);
            let agent = &round.lease(lease).record.agent;
            let warning = format!(
                "agent {agent} and others do not list the same tests ({odd}); each runs where it was listed"
            );
            round.warnings.extend((!odd.is_empty()).then_some(warning));
        }
        admitted
    }
}

fn listing_key(lease: &Lease, content: &Content, round: &SuiteContext) -> (Content, usize, Bits) {
    let agent = round.rig.agents.get(&lease.record.agent);
    let unmet = agent.map_or(Bits::MAX, |agent| {
        placement::unmet_by(&agent.attributes, round.tests)
    });
    (content.clone(), lease.record.suite.environment, unmet)
}

/// The indexes of the tests of an environment. A test that its rules keep to other environments is none.
fn own_tests(
    environment: usize,
    listing: &TimedListing,
    rules: &[Bits],
    round: &mut SuiteContext,
) -> Vec<usize> {
    let (all, tests) = (&round.record.environments, round.tests);
    let ruled_out = all.iter().map(|one| &one.attributes);
    let ruled_out = Vec::from_iter(ruled_out.map(|one| placement::ruled_out_by(one, tests)));
    let (own, others): (Vec<_>, Vec<_>) = (0..listing.len()).partition(|&index| {
        let is_barred = |barred: &Bits| barred & rules[index] != 0;
        !is_barred(&ruled_out[environment]) || ruled_out.iter().all(is_barred)
    });
    let mut bystanders = others.into_iter().map(|index| listing[index].id());
    let has_no_needs =
        |id: &&str| (tests.rules.iter()).all(|rule| rule.agents.is_empty() || !rule.covers(id));
    if let Some(id) = bystanders.find(has_no_needs) {
        round.warnings.push(format!(
            "tests such as {id} do not run on {}, because a rule keeps another test of their unit from it; --split test parts them",
            all[environment].attributes
        ));
    }
    own
}

/// The first agent of each platform builds, unless that has been done. The next takes over if it leaves.
fn direct_builds(round: &mut SuiteContext) {
    for record in round.leases.iter().map(|lease| &lease.record) {
        if let Some(built) = &record.status.built
            && !round.record.builds.contains_key(&record.suite.platform)
        {
            round
                .record
                .builds
                .insert(record.suite.platform.clone(), built.clone());
            round.rig.journal.changes.runs.insert(round.run);
        }
    }
    let mut building = Vec::new();
    for lease in round
        .leases
        .iter_mut()
        .filter(|l| l.record.state == LeaseState::Preparing)
    {
        let platform = &lease.record.suite.platform;
        let build = match round
            .tests
            .builds
            .get(platform)
            .or(round.record.builds.get(platform))
        {
            Some(built) => Build::Use(built.clone()),
            None if building.contains(platform) => Build::Await,
            None => {
                building.push(platform.clone());
                Build::Share
            }
        };
        if lease.record.suite.build != build {
            lease.record.suite.build = build;
            lease.send_order(round.rig);
        }
    }
}
