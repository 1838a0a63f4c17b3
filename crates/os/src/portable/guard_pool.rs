//! A pool of supervisors, where each program has a guard of its own.

use std::future::Ready;

use crate::guard::{Mode, Program};
use crate::platform::guard::Channels;

/// It keeps no supervisors here.
#[derive(Clone, Debug, Default)]
pub struct GuardPool(());

impl GuardPool {
    pub(crate) fn start(&self, _: &Program, _: Mode) -> Option<(Channels, Ready<()>)> {
        None
    }
}
