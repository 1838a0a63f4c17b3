//! Drives the controller with model workers over a model network, on a virtual clock.
//!
//! [`world`] applies the [`checks`] after every step. [`chaos`] adds seeded faults, and
//! [`rules`], [`agent_rules`], [`large_rig_rules`], [`pattern_rules`], [`scenario_rules`], [`spare_rules`] and [`suite_rules`] play out one behaviour at a time.
//!
//! To see that the simulator can fail, remove one of these from the controller: sending an order
//! again after a reconnect, refusing an outcome under a lease that has run out, or taking back a
//! lost worker's tests. Each is caught within 30 seeds.
#![cfg(test)]

mod agent_rules;
mod chaos;
mod checks;
mod disk;
mod executions;
mod large_rig_rules;
mod pattern_rules;
mod rules;
mod running_rules;
mod scenario_rules;
mod slots;
mod spare_rules;
mod suite_rules;
mod users;
mod worker;
mod world;
