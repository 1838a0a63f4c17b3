//! End-to-end tests. They drive the real binary, with real sockets, terminals and databases.
#![cfg(test)]

mod access;
mod addresses;
mod admin;
mod admin_keys;
mod agents;
mod bad_input;
mod console;
mod dashboard;
mod data;
mod deploy;
mod faults;
mod frameworks;
mod harness;
mod http;
mod journeys;
mod load;
mod local;
mod mbt;
mod model_faults;
mod models;
mod monitors;
mod plans;
mod queue;
mod replays;
mod roles;
mod runs;
mod scripts;
mod secrets;
mod shapes;
mod strain;
mod suite_faults;
mod suites;
mod transports;
