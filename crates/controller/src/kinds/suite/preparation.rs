//! Before an agent can run tests: its environment, its binaries and its listing.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use testrig_files::Content;
use testrig_plan::{Agents, Attribute, Attributes};
use testrig_protocol::record::LeaseState;
use testrig_protocol::suite::{Build, Environment, TestNumber};
use testrig_protocol::units;

use super::state::{Suite, SuiteContext};
use crate::agent::Agent;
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

    /// Adds the tests of a listing, in every environment whose agents gave it.
    pub fn merge(
        &mut self,
        content: &Content,
        timed_listing: &TimedListing,
        round: &mut SuiteContext,
    ) {
        self.asked.remove(content);
        let mut merged = BTreeMap::new();
        for lease in round.leases.iter().filter(|lease| lease.is_live()) {
            let record = &lease.record;
            if record.status.listing.as_ref() != Some(content) {
                continue;
            }
            let environment = record.suite.environment;
            let listing = merged.entry(environment).or_insert_with(|| {
                let before = self.table.all().count() as u32;
                let known = self.table.environments[environment].listed;
                let numbers = timed_listing.iter().map(|(listed, took)| self.table.admit(environment, listed, *took));
                let listing: HashMap<TestNumber, u32> = numbers.zip(0..).collect();
                let odd = self.table.all().filter(|test| {
                    test.environment == environment && test.part_of.is_none() && (test.number.0 >= before || !listing.contains_key(&test.number))
                });
                let odd = units::list(odd.filter(|_| known > 0).map(|test| test.listed.id.clone()), 3);
                if !odd.is_empty() {
                    round.warnings.push(format!(
                        "agent {} and others do not list the same tests ({odd}); each runs where it was listed",
                        record.agent
                    ));
                }
                Arc::new(listing)
            });
            self.listings.insert(record.id.number, listing.clone());
        }
    }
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
