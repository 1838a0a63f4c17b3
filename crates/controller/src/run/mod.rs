//! What all kinds of run have in common. A [`Run`] is its leases and its record, a [`Body`] is what
//! is particular to its kind, and an [`ActiveRun`] takes the two through their life.

mod active;
mod body;
mod common;
mod cycle;
mod verdict;
mod view;

pub(crate) use self::active::ActiveRun;
pub(crate) use self::body::{Body, Detail, Finding};
pub(crate) use self::common::Run;
