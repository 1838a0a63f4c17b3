//! End-to-end tests. They drive the real binary, with real sockets, terminals and databases.
#![cfg(test)]

mod access;
mod agents;
mod bad_input;
mod dashboard;
mod deploy;
mod faults;
mod frameworks;
mod harness;
mod http;
mod load;
mod local;
mod runs;
mod suite_faults;
mod suites;
