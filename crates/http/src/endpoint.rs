//! One server, and the way to it.

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use testrig_plan::{Http, Protocol, Secrets, Target, Tls, Version};
use testrig_protocol::Cause;
use tokio::net::{TcpSocket, TcpStream, lookup_host};
use url::Url;

use crate::PrepareError;
use crate::proxy::Proxy;
use crate::stream::Stream;
use crate::tls::Connector;

const LONGEST_LOOKUP: Duration = Duration::from_secs(10);

pub(crate) struct TargetServer {
    pub url: Url,
    /// The host of the URL, with its port.
    pub authority: String,
    pub protocol: Protocol,
    pub is_loopback: bool,
    /// The credentials in base64, if the server's URL was typed with some.
    pub credentials: Option<String>,
    pub proxy: Option<Proxy>,
    /// The addresses of the server, or of its proxy.
    pub addresses: Vec<SocketAddr>,
    /// Connections take the addresses in turn.
    turn: AtomicUsize,
    tls: Option<Connector>,
    /// The server is spoken to in HTTP/2, without being asked.
    pub prior_knowledge: bool,
}

/// The host without the brackets of an IPv6 address.
pub(crate) fn host_of(url: &Url) -> &str {
    url.host_str().unwrap_or_default().trim_matches(['[', ']'])
}

/// A WebSocket and gRPC each need one version of HTTP.
pub(crate) fn version_for(server: &Target, asked: Version) -> Version {
    match server.protocol() {
        Protocol::Http => asked,
        Protocol::WebSocket => Version::One,
        Protocol::Grpc => Version::Two,
    }
}

/// Asks the system's resolver. An unknown name has no address, and an error is a shortage of this machine.
pub async fn addresses_of(host: &str, port: u16) -> Result<Vec<SocketAddr>, Cause> {
    match tokio::time::timeout(LONGEST_LOOKUP, lookup_host((host, port))).await {
        Ok(Ok(addresses)) => Ok(addresses.collect()),
        // A resolver that cannot open a socket reports an unknown name.
        _ => match TcpSocket::new_v4().map_err(cause) {
            Err(ours) if ours.is_a_shortage() => Err(ours),
            _ => Ok(Vec::new()),
        },
    }
}

async fn look_up(url: &Url, http: &Http) -> Vec<SocketAddr> {
    let (host, port) = (
        host_of(url),
        url.port_or_known_default().unwrap_or_default(),
    );
    let mut addresses: Vec<SocketAddr> = match http.resolve.get(host) {
        Some(given) => given
            .iter()
            .map(|&address| (address, port).into())
            .collect(),
        None => addresses_of(host, port).await.unwrap_or_default(),
    };
    addresses.sort();
    addresses.dedup();
    addresses
}

impl TargetServer {
    pub async fn prepare(
        (server, proxy): (&Target, Option<&Target>),
        (http, tls): (&Http, &Tls),
        secrets: &Secrets,
    ) -> Result<Self, PrepareError> {
        let version = version_for(server, http.version);
        let tls = (server.url().scheme() == "https")
            .then(|| Connector::new(host_of(server.url()), tls, version, secrets));
        let credentials = |of| secrets.basic_credentials(of).map(str::to_owned);
        let addresses = look_up(proxy.unwrap_or(server).url(), http).await;
        let proxy = proxy.map(|proxy| (proxy, credentials(proxy)));
        Ok(Self {
            credentials: credentials(server),
            ..Self::new(server, proxy, addresses, tls.transpose()?, version)
        })
    }

    /// A proxy comes with its credentials in base64.
    pub fn new(
        server: &Target,
        proxy: Option<(&Target, Option<String>)>,
        addresses: Vec<SocketAddr>,
        tls: Option<Connector>,
        version: Version,
    ) -> Self {
        let prior_knowledge = version == Version::Two;
        Self {
            url: server.url().clone(),
            authority: server.url().authority().to_owned(),
            protocol: server.protocol(),
            is_loopback: server.is_loopback(),
            credentials: None,
            proxy: proxy.map(|(proxy, credentials)| {
                Proxy::new(
                    proxy,
                    credentials,
                    tls.is_some() || prior_knowledge || server.protocol() != Protocol::Http,
                )
            }),
            addresses,
            turn: AtomicUsize::new(rand::random::<u16>().into()),
            tls,
            prior_knowledge,
        }
    }

    /// The server, or the proxy, that connections are made to.
    pub fn first_hop(&self) -> &Url {
        self.proxy.as_ref().map_or(&self.url, |proxy| &proxy.url)
    }

    /// Connects, through the proxy if there is one. `detail` gets more on a failure.
    pub async fn reach(
        &self,
        source: Option<Ipv4Addr>,
        detail: &mut String,
    ) -> Result<TcpStream, Cause> {
        match (self.dial(source).await, &self.proxy) {
            (Ok(socket), Some(proxy)) if proxy.tunnels => {
                proxy.tunnel(socket, &self.url).await.map_err(|why| {
                    *detail = why;
                    Cause::Tunnel
                })
            }
            (Err(cause), Some(proxy)) if !cause.is_a_shortage() => {
                *detail = format!("{} at {}", cause.name(), proxy.url.authority());
                Err(Cause::Proxy)
            }
            (dialled, _) => dialled,
        }
    }

    /// `host` is that of the request that the connection is made for.
    pub async fn secure(
        &self,
        socket: TcpStream,
        host: &str,
        detail: &mut String,
    ) -> Result<Stream, Cause> {
        match &self.tls {
            Some(tls) => Box::pin(tls.connect(socket, host, detail)).await,
            None => Ok(Stream::Plain(socket)),
        }
    }

    /// In TLS 1.3 a server refuses a client after the handshake, and its reason is often lost in the reset.
    #[cold]
    pub fn cause_of_silence(&self, cause: Cause) -> Cause {
        let is_cut = matches!(
            cause,
            Cause::Reset | Cause::Closed | Cause::Tls | Cause::Other
        );
        match is_cut
            && self
                .tls
                .as_ref()
                .is_some_and(|tls| tls.cert_resolver.was_missed())
        {
            true => Cause::NoIdentity,
            false => cause,
        }
    }

    pub fn multiplexes(&self, stream: &Stream) -> bool {
        self.prior_knowledge
            || matches!(stream, Stream::Tls(tls) if tls.get_ref().1.alpn_protocol() == Some(b"h2"))
    }

    /// An address that refuses is passed over: `localhost` has two, and a server often only one.
    pub async fn dial(&self, source: Option<Ipv4Addr>) -> Result<TcpStream, Cause> {
        let usable = self
            .addresses
            .iter()
            .filter(|address| source.is_none() || address.is_ipv4());
        let (count, mut failure) = (usable.clone().count(), None);
        let first = self.turn.fetch_add(1, Relaxed) % count.max(1);
        for &address in usable.cycle().skip(first).take(count) {
            let connected = match source.map(testrig_os::addresses::socket_from) {
                None => testrig_os::socket::connect(address).await,
                Some(Ok(socket)) => socket.connect(address).await,
                Some(Err(error)) if error.kind() == ErrorKind::AddrNotAvailable => {
                    return Err(Cause::NoAddress);
                }
                Some(Err(error)) => Err(error),
            };
            let theirs = match connected {
                Ok(socket) => return socket.set_nodelay(true).map(|()| socket).map_err(cause),
                // A machine without IPv6 says this too, and then its ports are not the trouble.
                Err(error) if error.kind() == ErrorKind::AddrNotAvailable && address.is_ipv6() => {
                    Cause::Unreachable
                }
                Err(error) => match cause(error) {
                    // Another address's refusal must not hide that the fault is ours.
                    ours if ours.is_a_shortage() => return Err(ours),
                    theirs => theirs,
                },
            };
            failure = Some(failure.map_or(theirs, |earlier: Cause| earlier.min(theirs)));
        }
        Err(failure.unwrap_or(Cause::Unreachable))
    }
}

pub(crate) fn cause(error: io::Error) -> Cause {
    match (testrig_tls::cause(&error), error.kind()) {
        (Some(rustls::Error::InvalidCertificate(_)), _) => Cause::Certificate,
        (Some(_), _) => Cause::Tls,
        (_, ErrorKind::ConnectionRefused) => Cause::Refused,
        (_, ErrorKind::HostUnreachable | ErrorKind::NetworkUnreachable) => Cause::Unreachable,
        (_, ErrorKind::ConnectionReset | ErrorKind::ConnectionAborted | ErrorKind::BrokenPipe) => {
            Cause::Reset
        }
        (_, ErrorKind::UnexpectedEof) => Cause::Closed,
        (_, ErrorKind::TimedOut) => Cause::Timeout,
        (_, ErrorKind::AddrNotAvailable | ErrorKind::AddrInUse) => Cause::NoPorts,
        _ if testrig_os::limits::is_out_of_descriptors(&error) => Cause::NoDescriptors,
        _ => Cause::Other,
    }
}
