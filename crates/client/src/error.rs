//! What can go wrong between here and a hub, each in one sentence that says what to do.

use std::io;
use std::path::PathBuf;

use testrig_protocol::handshake::{PROTOCOL, VERSION};

use crate::{Address, GatewayFault, ProxyFault};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "cannot reach the hub at {0}: {1}; check the address, and that `testrig hub` is running there"
    )]
    Unreachable(Address, String),
    #[error("cannot reach the hub at {hub}: the proxy {proxy} {fault}")]
    Proxy {
        hub: Address,
        /// The proxy's host and port, and the variable that names it.
        proxy: String,
        fault: ProxyFault,
    },
    #[error("{0} cannot be used: {1}, or list the hub in NO_PROXY")]
    ProxyVariable(String, String),
    #[error("cannot reach the hub at {0}: {1}")]
    Gateway(Address, GatewayFault),
    #[error("lost the hub at {0}: {1}")]
    Lost(Address, String),
    #[error("{0} does not answer like a testrig hub; check the port, and {hint}", hint = .0.other_scheme_hint())]
    NotAHub(Address),
    #[error(
        "{0} does not answer like a testrig hub (status {1}); check the scheme, the port and the path, and that no proxy shows a login page there"
    )]
    OtherServer(Address, u16),
    #[error(
        "the hub at {0} has neither the key that this token names nor a trusted certificate for that name; use a token from that hub's `tokens` folder or, if a proxy shows its own certificate, add its issuer to this machine's trusted ones"
    )]
    Untrusted(Address),
    #[error(
        "the certificate at {0} has expired or is not valid yet; renew it on the hub or its proxy, or set this machine's clock"
    )]
    OutOfDate(Address),
    #[error(
        "the hub at {0} refused this token; copy a current one from the `tokens` folder in the hub's data folder, or ask an admin for one"
    )]
    WrongToken(Address),
    #[error("a {role} token cannot be used for this; use the hub's {needed}")]
    WrongRole { role: String, needed: &'static str },
    #[error(
        "the hub runs testrig {version} (protocol {protocol}) and this is testrig {VERSION} (protocol {PROTOCOL}); install the same version on both"
    )]
    WrongVersion { version: String, protocol: String },
    /// The hub understood, and said no.
    #[error("{0}")]
    Refused(String),
    /// The hub cannot carry the request out just now.
    #[error("{0}")]
    Failed(String),
    #[error("no hub is set; pass --hub URL, set TESTRIG_HUB, or run `testrig login URL`")]
    NoHub,
    #[error("no token is set for {0}; pass --token-file FILE or set TESTRIG_TOKEN")]
    NoToken(Address),
    #[error("cannot use {}: {}", .0.display(), .1)]
    File(PathBuf, io::Error),
    /// The error names its file itself.
    #[error(transparent)]
    Disk(#[from] io::Error),
}

impl Error {
    /// Whether the same attempt may work later.
    pub fn may_pass(&self) -> bool {
        match self {
            Self::Proxy { fault, .. } => fault.may_pass(),
            Self::Gateway(..) | Self::OtherServer(..) | Self::OutOfDate(_) => true,
            Self::Unreachable(..) | Self::Lost(..) | Self::NotAHub(_) | Self::Failed(_) => true,
            _ => false,
        }
    }
}
