//! The time that a step has left.

use std::pin::pin;
use std::time::Duration;

use testrig_protocol::model::StepResult;
use tokio::time::{Instant, timeout};

/// Time is counted in slices, so that a machine that was frozen or asleep blames no step.
const SLICE: Duration = Duration::from_millis(250);

pub struct Timer {
    limit: Duration,
    left: Duration,
}

impl Timer {
    pub fn new(limit: Duration) -> Self {
        Self { limit, left: limit }
    }

    /// Does work in the time that is left, or else gives the step's answer.
    pub async fn run<T>(&mut self, work: impl Future<Output = T>) -> Result<T, StepResult> {
        let mut work = pin!(work);
        while !self.left.is_zero() {
            let began = Instant::now();
            let outcome = timeout(self.left.min(SLICE), &mut work).await;
            if let Ok(value) = outcome {
                return Ok(value);
            }
            self.left = self.left.saturating_sub(began.elapsed().min(2 * SLICE));
        }
        Err(StepResult::of_silence(self.limit))
    }

    pub fn has_run_out(&self) -> bool {
        self.left.is_zero()
    }
}
