//! Trying again while a hub is away.

use std::time::{Duration, Instant};

use crate::{Backoff, Error};

const LONGEST_BACKOFF: Duration = Duration::from_secs(2);

/// Retries for a time that runs from the first failure. The default suits a command.
#[derive(Default)]
pub struct Retry {
    is_a_workers: bool,
    backoff: Backoff,
    since: Option<Instant>,
}

impl Retry {
    /// Enough for a machine to restart its hub.
    pub const OF_A_COMMAND: Duration = Duration::from_secs(60);

    /// A worker retries twice as long, and also when a hub answers that it cannot do a thing just now.
    pub fn of_a_worker() -> Self {
        Self {
            is_a_workers: true,
            ..Self::default()
        }
    }

    /// Waits for the next attempt, or gives the error back.
    pub async fn bear(&mut self, error: Error) -> Result<(), Error> {
        let longest = Self::OF_A_COMMAND * (1 + u32::from(self.is_a_workers));
        let may_pass =
            error.may_pass() && (self.is_a_workers || !matches!(error, Error::Failed(_)));
        if !may_pass || self.since.get_or_insert_with(Instant::now).elapsed() > longest {
            return Err(error);
        }
        tokio::time::sleep(self.backoff.next(LONGEST_BACKOFF)).await;
        Ok(())
    }
}
