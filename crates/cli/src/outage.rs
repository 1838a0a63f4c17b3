//! Waiting out a lost hub, for a command that has no dashboard to say so in.

use std::time::{Duration, Instant};

use testrig_client::{Error, Retry, Update};

use crate::failure::{Failure, Outcome};
use crate::output::tell;

pub const PATIENCE: Duration = Retry::OF_A_COMMAND;

/// Does what can be repeated, until the hub is there for it.
pub async fn persist<T>(mut attempt: impl AsyncFnMut() -> Result<T, Error>) -> Result<T, Error> {
    let mut patience = Retry::default();
    loop {
        match attempt().await {
            Err(error) => patience.bear(error).await?,
            done => return done,
        }
    }
}

#[derive(Default)]
pub struct Outage {
    since: Option<Instant>,
}

impl Outage {
    /// Passes on every update but a loss. It fails once the hub has been away for `patience`.
    pub fn bear(&mut self, update: Update, patience: Duration) -> Outcome<Option<Update>> {
        let Update::Lost(error) = update else {
            if matches!(update, Update::State(..)) && self.since.take().is_some() {
                tell("the hub is back");
            }
            return Ok(Some(update));
        };
        if !error.may_pass() || self.since.is_some_and(|since| since.elapsed() > patience) {
            return Err(Failure::incomplete(error));
        }
        if self.since.is_none() {
            self.since = Some(Instant::now());
            tell(format!("{error}; trying again"));
        }
        Ok(None)
    }
}
