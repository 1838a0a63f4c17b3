//! The counts of a load. Their size does not depend on the number of requests.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::histogram::Histogram;

/// Why a request got no whole response. The set is closed, so endless error texts cost nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Refused,
    Unreachable,
    ConnectTimeout,
    Timeout,
    Reset,
    Closed,
    Certificate,
    Tls,
    Malformed,
    Unfinished,
    NoDescriptors,
    NoPorts,
    Other,
}

impl Cause {
    pub fn name(self) -> &'static str {
        self.words().0
    }

    /// What to do about it.
    pub fn advice(self) -> &'static str {
        self.words().1
    }

    /// Whether the agent, not the target, is at fault.
    pub fn is_the_rigs(self) -> bool {
        matches!(self, Self::NoDescriptors | Self::NoPorts)
    }

    fn words(self) -> (&'static str, &'static str) {
        let logs = "look at the server's log";
        match self {
            Self::Refused => (
                "connection refused",
                "check that the server is running, and listens on that address and port",
            ),
            Self::Unreachable => (
                "host unreachable",
                "check the route from the agents to the server",
            ),
            Self::ConnectTimeout => (
                "timed out while connecting",
                "check for a firewall, or a full listen queue on the server",
            ),
            Self::Timeout => (
                "timed out",
                "if the server may be this slow, raise timeouts.request",
            ),
            Self::Reset => ("connection reset", logs),
            Self::Closed => ("connection closed early", logs),
            Self::Certificate => (
                "certificate not trusted",
                "pass its authority with --cacert and use a name that it is valid for, or pass --insecure",
            ),
            Self::Tls => (
                "TLS error",
                "check that the server speaks HTTPS on that port",
            ),
            Self::Malformed => (
                "malformed response",
                "check that the server speaks HTTP/1.1 on that port, or use https://",
            ),
            Self::Unfinished => (
                "unfinished at the end",
                "if the server may be this slow, raise timeouts.drain",
            ),
            Self::NoDescriptors => (
                "out of file descriptors",
                "raise the worker's hard limit on open files (ulimit -Hn), or add agents",
            ),
            Self::NoPorts => (
                "out of local ports",
                "widen net.ipv4.ip_local_port_range on the worker, or add agents",
            ),
            Self::Other => (
                "network error",
                "check the network between the agents and the server",
            ),
        }
    }
}

/// How a request ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// A response that passed the check.
    Accepted(u16),
    /// A response that failed it.
    Rejected(u16),
    Error(Cause),
}

/// Requests that ended. Each has a latency, the failed ones too.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    pub latency: Histogram,
    pub accepted: BTreeMap<u16, u64>,
    pub rejected: BTreeMap<u16, u64>,
    pub errors: BTreeMap<Cause, u64>,
    pub bytes_sent: u64,
    pub bytes_received: u64,
    /// Those that were sent a second time.
    pub retried: u64,
    /// Those that were in flight while their worker was frozen.
    pub stalled: u64,
    /// The sum, over all users, of the time that each was at work.
    pub user_time: Duration,
}

impl Tally {
    #[inline]
    pub fn record(&mut self, outcome: Outcome, latency: Duration) {
        self.latency.record(latency);
        *match outcome {
            Outcome::Accepted(status) => self.accepted.entry(status).or_default(),
            Outcome::Rejected(status) => self.rejected.entry(status).or_default(),
            Outcome::Error(cause) => self.errors.entry(cause).or_default(),
        } += 1;
    }

    pub fn merge(&mut self, other: &Self) {
        fn add<K: Ord + Copy>(to: &mut BTreeMap<K, u64>, from: &BTreeMap<K, u64>) {
            for (key, count) in from {
                *to.entry(*key).or_default() += count;
            }
        }
        self.latency.merge(&other.latency);
        add(&mut self.accepted, &other.accepted);
        add(&mut self.rejected, &other.rejected);
        add(&mut self.errors, &other.errors);
        self.bytes_sent += other.bytes_sent;
        self.bytes_received += other.bytes_received;
        self.retried += other.retried;
        self.stalled += other.stalled;
        self.user_time += other.user_time;
    }

    pub fn requests(&self) -> u64 {
        self.latency.len()
    }

    pub fn failed(&self) -> u64 {
        self.rejected.values().chain(self.errors.values()).sum()
    }
}

/// Tallies by the second of the run in which their requests ended. A second may come in parts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Seconds(pub BTreeMap<u32, Tally>);

impl Seconds {
    pub fn add(&mut self, second: u32, tally: Tally) {
        self.0
            .entry(second)
            .and_modify(|known| known.merge(&tally))
            .or_insert(tally);
    }

    pub fn merge(&mut self, other: Self) {
        for (second, tally) in other.0 {
            self.add(second, tally);
        }
    }
}
