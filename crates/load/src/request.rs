//! What a workload tells the engine about a request.

use std::time::{Duration, Instant};

use testrig_protocol::measures::Sample;

#[derive(Clone, Copy, Debug)]
pub struct Start {
    /// Latency runs from here.
    pub planned: Instant,
    pub actual: Instant,
}

impl Start {
    #[inline]
    pub fn at(moment: Instant) -> Self {
        Self {
            planned: moment,
            actual: moment,
        }
    }

    pub fn now() -> Self {
        Self::at(Instant::now())
    }
}

/// How a step, a transaction or an iteration ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Passed,
    Failed,
    /// The driver would not go on.
    Interrupted,
}

/// What a request is to its step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RequestKind {
    /// The request passes or fails the step.
    Final,
    /// Another request follows at once, and the latency of that one covers both.
    Redirect,
    /// The step goes on asking.
    Poll,
    /// The load has ended a healthy stream. Its step passes, unless it was still waiting for something.
    Cut { has_passed: bool },
}

/// A request that has ended.
#[derive(Clone, Copy, Debug)]
pub struct Request {
    pub kind: RequestKind,
    /// After a redirect, the planned start is that of the first request in the chain.
    pub start: Start,
    pub end: Instant,
    pub status: Option<u16>,
    /// If the request failed, a number that tells this kind of failure from the others of its step.
    pub failure: Option<u32>,
    /// Nanoseconds late, connecting, in TLS, waiting and reading.
    pub phases: [u64; 5],
    pub bytes_sent: u64,
    pub bytes_received: u64,
    /// The request was sent a second time.
    pub retried: bool,
    /// False if nothing reached the target, as when a connection is refused.
    pub was_sent: bool,
}

impl Request {
    /// The time from its actual start. Adding its phases up is far quicker than subtracting instants.
    #[inline]
    pub(crate) fn time(&self) -> Duration {
        Duration::from_nanos(self.phases[1..].iter().sum())
    }

    /// A request that moved no bytes, and ends now.
    pub fn ending_now(start: Start, failure: Option<u32>) -> Self {
        let end = Instant::now();
        let [late, waiting] = [start.actual - start.planned, end - start.actual];
        Self {
            kind: RequestKind::Final,
            start,
            end,
            status: None,
            failure,
            phases: [late.as_nanos() as u64, 0, 0, waiting.as_nanos() as u64, 0],
            bytes_sent: 0,
            bytes_received: 0,
            retried: false,
            was_sent: failure.is_none(),
        }
    }
}

/// A kind of failure in words. Secrets must be masked in it.
#[derive(Debug, Default)]
pub struct Failure {
    /// A few words, which are the same for all failures of the kind.
    pub cause: String,
    /// The cause as a run's reasons give it, with the server and the cure.
    pub summary: String,
    /// What this request found in place of what was expected.
    pub detail: String,
    pub request: String,
    pub response: String,
}

impl Failure {
    pub fn to_sample(&self, [scenario, step]: [&String; 2]) -> Sample {
        Sample {
            scenario: scenario.clone(),
            step: step.clone(),
            cause: self.cause.clone(),
            summary: self.summary.clone(),
            detail: self.detail.clone(),
            request: self.request.clone(),
            response: self.response.clone(),
        }
    }
}
