//! Where a hub is.

use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::str::FromStr;

use testrig_plan::{Invalid, written_as_text};
use testrig_protocol::handshake::DEFAULT_PORT;
use url::Url;

/// A hub's host and port. Only one on loopback can be without TLS.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    /// An IPv6 address has its brackets.
    host: String,
    port: u16,
    pub(crate) tls: bool,
}

impl Address {
    pub fn host(&self) -> &str {
        self.host.trim_matches(['[', ']'])
    }

    pub(crate) fn port(&self) -> u16 {
        self.port
    }

    fn is_loopback(&self) -> bool {
        self.host == "localhost" || self.host().parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    }

    /// Whether both lead to the same hub, so that its saved token may be sent to either.
    pub(crate) fn is_same_hub(&self, other: &Self) -> bool {
        let is_localhost = |at: &Self| matches!(at.host(), "localhost" | "127.0.0.1" | "::1");
        self.port == other.port
            && (self.host == other.host || is_localhost(self) && is_localhost(other))
    }

    pub(crate) fn other_scheme_hint(&self) -> &'static str {
        match self.tls {
            true => "use ws:// if the hub listens on loopback without a certificate",
            false => "use wss:// if the hub listens on more than loopback",
        }
    }
}

impl From<SocketAddr> for Address {
    /// A hub on this machine.
    fn from(loopback: SocketAddr) -> Self {
        loopback
            .to_string()
            .parse()
            .expect("a socket address is a host and a port")
    }
}

impl FromStr for Address {
    type Err = Invalid;

    /// Reads `wss://HOST:PORT`. The scheme and the port may be left out.
    fn from_str(text: &str) -> Result<Self, Invalid> {
        let lower = text.trim().to_lowercase();
        let (scheme, rest) = lower.split_once("://").unwrap_or(("", &lower));
        let malformed = || {
            let problem = format!("`{text}` is not the address of a hub");
            Invalid::new(
                problem,
                "write it like wss://HOST:7420, as the hub prints it",
            )
        };
        // Under a scheme of our own, `Url` does not drop ports 80 and 443.
        let url = Url::parse(&format!("hub://{rest}")).map_err(|_| malformed())?;
        if url.path().len() > 1 || url.query().is_some() || !url.username().is_empty() {
            return Err(malformed());
        }
        let mut address = Self {
            host: url.host_str().ok_or_else(malformed)?.to_owned(),
            port: url.port().unwrap_or(DEFAULT_PORT),
            tls: true,
        };
        match scheme {
            "wss" | "https" => {}
            "" => address.tls = !address.is_loopback(),
            "ws" | "http" if address.is_loopback() => address.tls = false,
            "ws" | "http" => {
                let problem = format!("`{text}` would send the token over the network unencrypted");
                return Err(Invalid::new(problem, format!("use {address}")));
            }
            _ => return Err(malformed()),
        }
        Ok(address)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scheme = if self.tls { "wss" } else { "ws" };
        write!(f, "{scheme}://{}:{}", self.host, self.port)
    }
}

written_as_text!(Address, "a hub's address in quotes");

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_can_be_without_tls() {
        let read = |text: &str| {
            text.parse::<Address>()
                .ok()
                .map(|address| address.to_string())
        };
        assert_eq!(read("Lab").unwrap(), "wss://lab:7420");
        assert_eq!(read("https://lab:443/").unwrap(), "wss://lab:443");
        assert_eq!(read("[::1]:9").unwrap(), "ws://[::1]:9");
        assert_eq!(read("wss://localhost").unwrap(), "wss://localhost:7420");
        for refused in [
            "ws://lab",
            "ftp://localhost",
            "lab:port",
            "wss://",
            "lab/path",
        ] {
            assert_eq!(read(refused), None, "{refused}");
        }
    }
}
