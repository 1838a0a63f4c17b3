//! The names of the standard series and tags. Users write them in thresholds, so they are a promise.

use crate::ValueKind::{self, Counter, Rate, Trend};

pub const SCENARIO: &str = "scenario";
pub const STEP: &str = "step";
pub const TRANSACTION: &str = "transaction";
/// Only a timeline has series with this tag. Each sums all steps of one agent.
pub const AGENT: &str = "agent";
pub const STATUS: &str = "status";
/// The code with which a socket has closed.
pub const CODE: &str = "code";
pub const CAUSE: &str = "cause";
pub const CHECK: &str = "check";
/// The path of the group that a check is in.
pub const GROUP: &str = "group";
/// The tag of [`ITERATIONS`], with one of the [`RESULTS`].
pub const RESULT: &str = "result";
pub const RESULTS: [&str; 3] = ["passed", "failed", "interrupted"];

pub const LATENCY: &str = "latency";
pub const FIRST_BYTE: &str = "first_byte";
pub const REQUESTS: &str = "requests";
/// Counts the part of each request that lies in the measured time.
pub const REQUESTS_IN_TIME: &str = "requests_in_time";
/// Has one sample for each time that a step passed or failed.
pub const FAILED: &str = "failed";
pub const ERRORS: &str = "errors";
pub const RESPONSES: &str = "responses";
/// Counts the times that a step was left out by its `if`.
pub const SKIPPED: &str = "skipped";
pub const RETRIED: &str = "retried";
/// Counts the requests that were in flight while their worker was frozen.
pub const STALLED: &str = "stalled";
pub const BYTES_SENT: &str = "bytes_sent";
pub const BYTES_RECEIVED: &str = "bytes_received";
/// The phases of requests. Together they add up to the sum of [`LATENCY`].
pub const PHASES: [&str; 5] = [
    "late_ms",
    "connect_ms",
    "tls_ms",
    "waiting_ms",
    "reading_ms",
];
pub const TRANSACTION_TIME: &str = "transaction_time";
pub const TRANSACTION_FAILED: &str = "transaction_failed";
pub const ITERATIONS: &str = "iterations";
/// Has one sample for each iteration that was due.
pub const DROPPED: &str = "dropped";
pub const USER_SECONDS: &str = "user_seconds";
/// Counts the arrivals that a schedule held while a worker followed it. Chance plays no part in it.
pub const OFFERED: &str = "offered";

pub const FIRST_EVENT: &str = "first_event";
pub const EVENT_GAP: &str = "event_gap";
pub const EVENTS: &str = "events";
pub const CONNECTING: &str = "connecting";
pub const MESSAGES_SENT: &str = "messages_sent";
pub const MESSAGES_RECEIVED: &str = "messages_received";
/// Counts the seconds that sockets were open, so its rate is their number.
pub const OPEN_SOCKETS: &str = "open_sockets";
pub const CLOSES: &str = "closes";
/// The series of streams and sockets, in the order in which they are shown.
pub const OF_STREAMS: [&str; 8] = [
    CONNECTING,
    FIRST_EVENT,
    EVENT_GAP,
    EVENTS,
    MESSAGES_SENT,
    MESSAGES_RECEIVED,
    OPEN_SOCKETS,
    CLOSES,
];

/// Has one sample for each iteration of a script that ended, and a hit for each exception.
pub const EXCEPTIONS: &str = "exceptions";
/// Has one sample for each check of a script that no threshold of the script is about.
pub const FAILED_CHECKS: &str = "failed_checks";
/// Has one sample for each check of a script, and a hit for each that held.
pub const CHECKS: &str = "checks";

/// The series of a script's metric has the metric's name, unless that is a standard one.
pub fn of_script(metric: &str) -> String {
    match ALL.iter().any(|one| one.0 == metric) {
        true => format!("script.{metric}"),
        false => metric.to_owned(),
    }
}

pub const ALL: [(&str, ValueKind); 33] = [
    (LATENCY, Trend),
    (FIRST_BYTE, Trend),
    (REQUESTS, Counter),
    (REQUESTS_IN_TIME, Counter),
    (FAILED, Rate),
    (ERRORS, Counter),
    (RESPONSES, Counter),
    (SKIPPED, Counter),
    (RETRIED, Counter),
    (STALLED, Counter),
    (BYTES_SENT, Counter),
    (BYTES_RECEIVED, Counter),
    (PHASES[0], Counter),
    (PHASES[1], Counter),
    (PHASES[2], Counter),
    (PHASES[3], Counter),
    (PHASES[4], Counter),
    (TRANSACTION_TIME, Trend),
    (TRANSACTION_FAILED, Rate),
    (ITERATIONS, Counter),
    (DROPPED, Rate),
    (USER_SECONDS, Counter),
    (OFFERED, Counter),
    (EXCEPTIONS, Rate),
    (FAILED_CHECKS, Rate),
    (CONNECTING, Trend),
    (FIRST_EVENT, Trend),
    (EVENT_GAP, Trend),
    (EVENTS, Counter),
    (MESSAGES_SENT, Counter),
    (MESSAGES_RECEIVED, Counter),
    (OPEN_SOCKETS, Counter),
    (CLOSES, Counter),
];
