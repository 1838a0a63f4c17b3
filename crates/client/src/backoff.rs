//! How long to wait before dialling again.

use std::time::Duration;

/// Waits double each time, with jitter, so that a lab does not dial a restarted hub all at once.
#[derive(Debug, Default)]
pub struct Backoff {
    failures: u32,
}

impl Backoff {
    pub fn next(&mut self, longest: Duration) -> Duration {
        let wait = Duration::from_millis(100 << self.failures).min(longest);
        self.failures = (self.failures + 1).min(10);
        wait.mul_f64(rand::random_range(0.5..1.0))
    }
}
