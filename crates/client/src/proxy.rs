//! The way to a hub through the proxy that `HTTPS_PROXY` names.

use testrig_net::{Head, ProxyVariable, TunnelError};
use testrig_plan::Target;
use testrig_protocol::units::printable;
use tokio::net::TcpStream;
use tokio::time::{Instant, timeout_at};

use crate::transport::connect_tcp;
use crate::{Address, Error, access};

/// What a proxy did in place of giving a tunnel, and what to do about it.
#[derive(Debug, thiserror::Error)]
pub enum ProxyFault {
    #[error("cannot be reached ({0}); check its address, or list the hub in NO_PROXY")]
    Unreachable(String),
    #[error("does not answer; check that it can reach the hub's port, or list the hub in NO_PROXY")]
    Silent,
    #[error(
        "closed the connection; check that it is an HTTP proxy which allows the hub's port, or list the hub in NO_PROXY"
    )]
    Closed,
    #[error("does not speak HTTP; check its port")]
    NotHttp,
    #[error("wants a login (status 407); write it like http://USER:PASSWORD@HOST:PORT")]
    NeedsLogin,
    #[error("refused the user or the password (status {0}); correct them in that variable")]
    WrongLogin(u16),
    #[error(
        "wants a login by {0:.40} (status 407), and testrig has only Basic; name a relay that logs in for it, or list the hub in NO_PROXY"
    )]
    OtherLogin(String),
    #[error(
        "forbids a tunnel there (status 403); have its owner allow that host and port, or list the hub in NO_PROXY"
    )]
    Forbidden,
    #[error(
        "gets no connection there (status {0}); check the address and that `testrig hub` is running there, or list the hub in NO_PROXY"
    )]
    NoConnection(u16),
    #[error(
        "refused a tunnel there (status {0}); check that it allows CONNECT, or list the hub in NO_PROXY"
    )]
    Refused(u16),
}

impl ProxyFault {
    /// A login is mended only by starting again with another, and a repeated one can lock its account.
    pub(crate) fn may_pass(&self) -> bool {
        !matches!(
            self,
            Self::NeedsLogin | Self::WrongLogin(_) | Self::OtherLogin(_)
        )
    }

    fn of_refusal(head: &Head, has_login: bool) -> Self {
        let offers = Vec::from_iter(head.headers("proxy-authenticate"));
        let takes_basic = offers
            .iter()
            .any(|offer| offer.to_lowercase().contains("basic"));
        let scheme = offers
            .first()
            .and_then(|offer| offer.split([' ', ',']).next());
        match head.status {
            407 if let Some(other) = scheme.filter(|_| !takes_basic) => {
                Self::OtherLogin(printable(other))
            }
            // Tinyproxy answers a wrong password with 401.
            status @ (401 | 407) if has_login => Self::WrongLogin(status),
            407 => Self::NeedsLogin,
            403 => Self::Forbidden,
            status @ (500 | 502..=504) => Self::NoConnection(status),
            status => Self::Refused(status),
        }
    }
}

pub(crate) struct Proxy {
    variable: String,
    server: Target,
}

impl Proxy {
    /// A hub without TLS has none, since the proxy would see the token. That covers the hub of
    /// every local run. Nor has this user's default hub, which is on this machine.
    pub fn of(hub: &Address) -> Result<Option<Self>, Error> {
        let named = testrig_net::proxy_variable("https", hub.host(), hub.port());
        let Some(ProxyVariable { name, value }) =
            named.filter(|_| hub.tls && !access::is_default_hub(hub))
        else {
            return Ok(None);
        };
        match Target::of_proxy(&value) {
            Ok(server) => Ok(Some(Self {
                variable: name,
                server,
            })),
            Err(why) => Err(Error::ProxyVariable(name, why.sentence())),
        }
    }

    pub async fn tunnel(&self, hub: &Address, deadline: Instant) -> Result<TcpStream, Error> {
        let (host, port) = self.host_and_port();
        let socket = connect_tcp(host.trim_matches(['[', ']']), port, deadline).await;
        let socket = socket.map_err(|why| self.error(hub, ProxyFault::Unreachable(why)))?;
        let credentials = self.server.basic_credentials();
        let authorization = testrig_net::authorization_line(credentials.as_deref());
        let server = hub.authority();
        let tunnel = testrig_net::tunnel(socket, &server, &authorization);
        let fault = match timeout_at(deadline, tunnel).await {
            Ok(Ok(socket)) => return Ok(socket),
            Ok(Err(TunnelError::Refused(head))) => {
                ProxyFault::of_refusal(&head, credentials.is_some())
            }
            Ok(Err(TunnelError::NotHttp)) => ProxyFault::NotHttp,
            Ok(Err(TunnelError::Broken(_))) => ProxyFault::Closed,
            Err(_) => ProxyFault::Silent,
        };
        Err(self.error(hub, fault))
    }

    pub fn error(&self, hub: &Address, fault: ProxyFault) -> Error {
        let (host, port) = self.host_and_port();
        Error::Proxy {
            hub: hub.clone(),
            proxy: format!("{host}:{port} (from {})", self.variable),
            fault,
        }
    }

    fn host_and_port(&self) -> (&str, u16) {
        let url = self.server.url();
        (
            url.host_str().unwrap_or_default(),
            url.port_or_known_default().unwrap_or_default(),
        )
    }
}
