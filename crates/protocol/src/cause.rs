//! Why requests get no answer, whatever their protocol.

use serde::{Deserialize, Serialize};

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
    NoMappings,
    NoUpgrade,
    BadFrame,
    LargeMessage,
    Endless,
    Schema,
    Other,
}

impl Cause {
    /// The causes for which the agent, and not the target, is at fault.
    pub const SHORTAGES: [Self; 3] = [Self::NoDescriptors, Self::NoPorts, Self::NoAddress];

    pub fn is_a_shortage(self) -> bool {
        Self::SHORTAGES.contains(&self)
    }

    pub fn name(self) -> &'static str {
        self.words().0
    }

    /// What to do about this cause.
    pub fn advice(self) -> &'static str {
        self.words().1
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
            Self::NoMappings => (
                "out of memory mappings",
                "raise vm.max_map_count on the worker, or add agents",
            ),
            Self::NoUpgrade => (
                "no WebSocket handshake",
                "check the path, and that any proxy before the server passes WebSockets on",
            ),
            Self::BadFrame => ("malformed WebSocket frame", logs),
            Self::LargeMessage => ("message too large", "an event or a message may have 16 MiB"),
            Self::Endless => (
                "stream still going after the timeout",
                "raise timeouts.request, or stop reading sooner, as with --events or --read-for",
            ),
            Self::Schema => (
                "no fitting schema",
                "check the method and the body, or give the server's files with --proto",
            ),
            Self::Other => (
                "network error",
                "check the network between the agents and the server",
            ),
        }
    }
}
