//! Where a hub is.

use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::str::FromStr;

use testrig_plan::{Invalid, written_as_text};
use testrig_protocol::handshake::DEFAULT_PORT;
use url::Url;

/// A hub's host and port, and its path behind a reverse proxy. Only one on loopback can be without TLS.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    /// An IPv6 address has its brackets.
    host: Box<str>,
    port: u16,
    /// The path is empty, or starts with a slash and does not end with one.
    path: Box<str>,
    pub(crate) tls: bool,
}

impl Address {
    pub fn host(&self) -> &str {
        self.host.trim_matches(['[', ']'])
    }

    pub(crate) fn port(&self) -> u16 {
        self.port
    }

    pub fn has_tls(&self) -> bool {
        self.tls
    }

    /// This address with another host, if `host` is a valid one.
    pub fn at(&self, host: &str) -> Option<Self> {
        let scheme = if self.tls { "wss" } else { "ws" };
        let address = format!("{scheme}://{host}:{}{}", self.port, self.path);
        address.parse().ok()
    }

    pub(crate) fn path(&self) -> &str {
        &self.path
    }

    pub(crate) fn authority(&self) -> String {
        format!("{}:{}", self.host, self.port)
    }

    /// The Host header, without the scheme's own port, which some proxies would take for a part of the name.
    pub(crate) fn host_header(&self) -> String {
        match self.port == web_port(self.tls) {
            true => self.host.to_string(),
            false => self.authority(),
        }
    }

    pub fn is_loopback(&self) -> bool {
        self.host() == "localhost" || self.host().parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    }

    /// Whether both lead to the same hub, so that its saved token may be sent to either.
    pub(crate) fn is_same_hub(&self, other: &Self) -> bool {
        let is_localhost = |at: &Self| matches!(at.host(), "localhost" | "127.0.0.1" | "::1");
        self.port == other.port
            && self.path == other.path
            && (self.host == other.host || is_localhost(self) && is_localhost(other))
    }

    pub(crate) fn other_scheme_hint(&self) -> &'static str {
        match self.tls {
            true => "use ws:// if the hub listens on loopback without a certificate",
            false => "use wss:// if the hub listens on more than loopback",
        }
    }
}

fn web_port(tls: bool) -> u16 {
    if tls { 443 } else { 80 }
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

    /// Reads `wss://HOST:PORT/PATH`. The scheme and the port may be left out. An address with a
    /// path, or with the scheme of a web page, is a reverse proxy's and has a web server's port.
    fn from_str(text: &str) -> Result<Self, Invalid> {
        let (scheme, rest) = text.trim().split_once("://").unwrap_or(("", text.trim()));
        let scheme = scheme.to_lowercase();
        let malformed = || {
            let problem = format!("`{text}` is not the address of a hub");
            Invalid::new(
                problem,
                "write it like wss://HOST:7420, as the hub prints it",
            )
        };
        // Under a scheme of our own, `Url` does not drop ports 80 and 443.
        let url = Url::parse(&format!("hub://{rest}")).map_err(|_| malformed())?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err(Invalid::new(
                "the address of a hub cannot have a user or a password",
                "leave them out, since the token is the login",
            ));
        }
        let path = url.path().trim_end_matches('/');
        // With no scheme, the text is more likely the path of a file.
        let is_a_file = scheme.is_empty() && !path.is_empty();
        if is_a_file || url.query().is_some() || url.fragment().is_some() {
            return Err(malformed());
        }
        let usual_port = match path.is_empty() && !scheme.starts_with("http") {
            true => DEFAULT_PORT,
            false => web_port(matches!(scheme.as_str(), "wss" | "https")),
        };
        let mut address = Self {
            host: url.host_str().ok_or_else(malformed)?.to_lowercase().into(),
            port: url.port().unwrap_or(usual_port),
            path: path.into(),
            tls: true,
        };
        match scheme.as_str() {
            "wss" | "https" => {}
            "" => address.tls = !address.is_loopback(),
            "ws" | "http" if address.is_loopback() => address.tls = false,
            "ws" | "http" => {
                let problem = format!("`{text}` would send the token over the network unencrypted");
                if url.port().is_none() && usual_port != DEFAULT_PORT {
                    address.port = web_port(true);
                }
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
        write!(f, "{scheme}://{}{}", self.authority(), self.path)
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

    #[test]
    fn a_path_keeps_its_case_and_implies_a_web_server() {
        let read = |text: &str| text.parse::<Address>().unwrap();
        for (text, expected) in [
            ("WSS://Tools/Rig/", "wss://tools:443/Rig"),
            ("https://tools", "wss://tools:443"),
            ("ws://localhost/a/b", "ws://localhost:80/a/b"),
            ("wss://tools:8443/a b", "wss://tools:8443/a%20b"),
        ] {
            assert_eq!(read(text).to_string(), expected);
            assert_eq!(read(expected), read(text));
        }
        assert_eq!(read("wss://tools/rig").host_header(), "tools");
        assert_eq!(read("wss://[::1]:80/rig").host_header(), "[::1]:80");
    }

    #[test]
    fn another_path_is_another_hub() {
        let read = |text: &str| text.parse::<Address>().unwrap();
        assert!(read("wss://tools/a").is_same_hub(&read("https://tools:443/a/")));
        assert!(!read("wss://tools/a").is_same_hub(&read("wss://tools/b")));
    }
}
