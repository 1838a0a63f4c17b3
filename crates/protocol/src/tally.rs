//! The counts of a load. Their size does not depend on the number of requests.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use testrig_plan::Step;

use crate::histogram::Histogram;

/// Why a request got no response that could be checked. The set is closed, so endless error texts cost nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Refused,
    Unreachable,
    ConnectTimeout,
    Timeout,
    Reset,
    StreamReset,
    Closed,
    Certificate,
    Tls,
    Ciphers,
    NoIdentity,
    Malformed,
    Unfinished,
    NoDescriptors,
    NoPorts,
    NoAddress,
    Proxy,
    Tunnel,
    Unfilled,
    Redirects,
    Elsewhere,
    TooLarge,
    Undecodable,
    Command,
    CommandTimeout,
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
        matches!(self, Self::NoDescriptors | Self::NoPorts | Self::NoAddress)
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
            Self::StreamReset => ("HTTP/2 stream reset", logs),
            Self::Closed => ("connection closed early", logs),
            Self::Certificate => (
                "certificate not trusted",
                "pass its authority with --cacert and use a name that it is valid for, or pass --insecure",
            ),
            Self::Tls => (
                "TLS error",
                "check that the server speaks HTTPS on that port, and whether it wants a client certificate",
            ),
            Self::Ciphers => (
                "no TLS version or cipher in common",
                "testrig speaks TLS 1.2 and 1.3, with ECDHE and AES-GCM or ChaCha20; enable one of these ciphers on the server, and check that it knows the host name",
            ),
            Self::NoIdentity => (
                "closed after asking for a client certificate",
                "pass one that the server trusts with --cert and --key",
            ),
            Self::Malformed => (
                "malformed response",
                "check that the server speaks this version of HTTP on that port, or use https://",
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
                "widen net.ipv4.ip_local_port_range on the worker, give it more addresses with `agents set --ip-range`, or add agents",
            ),
            Self::NoAddress => (
                "without one of its source addresses",
                "check what removes addresses from its interface",
            ),
            Self::Proxy => (
                "proxy unreachable",
                "check the proxy that the summary names, or list the server in NO_PROXY",
            ),
            Self::Tunnel => (
                "proxy refused the tunnel",
                "check the proxy's credentials and rules, and that it reaches the server",
            ),
            Self::Unfilled => (
                "request not sent",
                "a value for it was missing; `testrig run PLAN --once` shows which",
            ),
            Self::Redirects => (
                "too many redirects",
                "look for a loop, or raise http.redirects",
            ),
            Self::Elsewhere => (
                "led to another server",
                "to send load there too, list it in http.other_servers",
            ),
            Self::TooLarge => (
                "body too large to check",
                "a body that is read may have 16 MiB; check its status or headers alone",
            ),
            Self::Undecodable => (
                "body cannot be decompressed",
                "check the server's Content-Encoding",
            ),
            Self::Command => ("command failed", "see its output"),
            Self::CommandTimeout => (
                "command timed out",
                "if it may be this slow, raise timeouts.test",
            ),
            Self::Other => (
                "network error",
                "check the network between the agents and the server",
            ),
        }
    }
}

/// How a request ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    /// A response that passed its checks.
    Accepted(u16),
    /// A response with the wrong status.
    Rejected(u16),
    /// One with the right status, and this of its step's faults.
    Unmet(u16, u16),
    Error(Cause),
    /// A command that succeeded.
    Done,
}

impl Outcome {
    #[inline]
    pub fn is_failure(self) -> bool {
        !matches!(self, Self::Accepted(_) | Self::Done)
    }

    /// Why it is a failure of `step`, in words.
    pub fn cause(self, step: Option<&Step>) -> String {
        match self {
            Self::Accepted(_) | Self::Done => String::new(),
            Self::Rejected(status) => format!("status {status}"),
            Self::Error(cause) => cause.name().to_owned(),
            Self::Unmet(_, fault) => step.and_then(|step| step.fault(fault)).unwrap_or_default(),
        }
    }
}

/// What a request is to its step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RequestKind {
    /// It passes or fails the step.
    Final,
    /// Its redirect is followed. Its time is in the latency of the request that ends the chain.
    Redirect,
    /// The step's `until` does not hold yet.
    Poll,
}

/// Where the time of requests went, in nanoseconds. They add up to their latency.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Phases {
    /// From the planned start to the real one.
    pub late: u64,
    pub connect: u64,
    pub tls: u64,
    /// From the start of sending to the first byte of the response.
    pub waiting: u64,
    pub reading: u64,
}

impl Phases {
    #[inline]
    pub fn add(&mut self, other: &Self) {
        self.late = self.late.saturating_add(other.late);
        self.connect = self.connect.saturating_add(other.connect);
        self.tls = self.tls.saturating_add(other.tls);
        self.waiting = self.waiting.saturating_add(other.waiting);
        self.reading = self.reading.saturating_add(other.reading);
    }
}

/// Requests that ended. Each chain of redirects has one latency, a failed one too.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    pub latency: Histogram,
    pub accepted: BTreeMap<u16, u64>,
    pub rejected: BTreeMap<u16, u64>,
    pub errors: BTreeMap<Cause, u64>,
    /// By the fault's place among those of its step. Their statuses are among the accepted.
    #[serde(default)]
    pub unmet: BTreeMap<u16, u64>,
    #[serde(default)]
    pub phases: Phases,
    pub bytes_sent: u64,
    pub bytes_received: u64,
    /// Those with [`RequestKind::Redirect`].
    #[serde(default)]
    pub redirects: u64,
    /// Those with [`RequestKind::Poll`].
    #[serde(default)]
    pub polls: u64,
    /// How often a step was left out, because its `if` did not hold.
    #[serde(default)]
    pub skipped: u64,
    /// How many were made outside the time that is measured, and so are in no rate. A part of one counts.
    #[serde(default)]
    pub outside: f64,
    /// Those that were sent a second time.
    pub retried: u64,
    /// Those that were in flight while their worker was frozen.
    pub stalled: u64,
    /// The sum, over all users, of the time that each was at work.
    pub user_time: Duration,
}

impl Tally {
    #[inline]
    pub fn record(&mut self, outcome: Outcome, kind: RequestKind, latency: Duration) {
        match kind {
            RequestKind::Redirect => self.redirects += 1,
            _ => self.latency.record(latency),
        }
        self.polls += u64::from(kind == RequestKind::Poll);
        *match outcome {
            Outcome::Accepted(status) => self.accepted.entry(status).or_default(),
            Outcome::Rejected(status) => self.rejected.entry(status).or_default(),
            Outcome::Unmet(status, fault) => {
                *self.accepted.entry(status).or_default() += 1;
                self.unmet.entry(fault).or_default()
            }
            Outcome::Error(cause) => self.errors.entry(cause).or_default(),
            Outcome::Done => return,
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
        add(&mut self.unmet, &other.unmet);
        self.phases.add(&other.phases);
        self.bytes_sent += other.bytes_sent;
        self.bytes_received += other.bytes_received;
        self.redirects += other.redirects;
        self.polls += other.polls;
        self.skipped += other.skipped;
        self.outside += other.outside;
        self.retried += other.retried;
        self.stalled += other.stalled;
        self.user_time += other.user_time;
    }

    pub fn requests(&self) -> u64 {
        self.latency.len() + self.redirects
    }

    /// How often a step passed or failed. A share of failures is taken of this.
    pub fn outcomes(&self) -> u64 {
        self.latency.len().saturating_sub(self.polls)
    }

    /// Whether a user came to the end of the step, or left it out by its `if`.
    pub fn is_reached(&self) -> bool {
        self.outcomes() + self.skipped > 0
    }

    pub fn failed(&self) -> u64 {
        self.failures().map(|(_, count)| count).sum()
    }

    /// Each kind, and how often it came.
    pub fn failures(&self) -> impl Iterator<Item = (Outcome, u64)> {
        let errors = self
            .errors
            .iter()
            .map(|(&cause, &n)| (Outcome::Error(cause), n));
        let statuses = self
            .rejected
            .iter()
            .map(|(&status, &n)| (Outcome::Rejected(status), n));
        let unmet = self
            .unmet
            .iter()
            .map(|(&fault, &n)| (Outcome::Unmet(0, fault), n));
        errors.chain(statuses).chain(unmet)
    }
}
