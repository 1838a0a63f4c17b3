//! Drives the controller with model workers over a model network, on a virtual clock.
//!
//! [`world`] checks the rig's rules after every step. [`chaos`] adds seeded faults, and
//! [`rules`] plays out one behaviour at a time.
#![cfg(test)]

mod chaos;
mod disk;
mod rules;
mod worker;
mod world;
