//! The servers of a run, and the connections to them.

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use testrig_plan::{Http, Plan, Secrets, Target, Tls, Version};
use testrig_protocol::tally::Cause;
use testrig_tls::{Identity, Passport, Trust};
use tokio::net::{TcpStream, lookup_host};
use tokio_rustls::TlsConnector;
use url::{Position, Url};

use crate::message::Unsent;
use crate::stream::Stream;

const LONGEST_LOOKUP: Duration = Duration::from_secs(10);
/// Time for a lost first packet to be sent again.
const LONGEST_TRIAL: Duration = Duration::from_secs(4);

#[derive(Debug, thiserror::Error)]
pub enum Unprepared {
    #[error("the host name {0} cannot be resolved; check its spelling")]
    Unresolved(String),
    #[error("the client certificate cannot be used: {0}")]
    Identity(String),
}

/// All servers that a run may send requests to, and how it speaks to them.
pub struct Web {
    pub(crate) endpoints: Vec<Endpoint>,
    passport: Arc<Passport>,
    pub(crate) cookies: bool,
    pub(crate) timeout: Duration,
}

impl Web {
    /// Looks the servers' names up, once.
    pub async fn prepare(plan: &Plan, http: &Http, secrets: &Secrets) -> Result<Self, Unprepared> {
        let (connector, passport) = connector(&plan.tls, http.version, secrets)?;
        let mut endpoints = Vec::new();
        for server in &http.servers {
            endpoints.push(Endpoint::resolve(server, http, &connector).await?);
        }
        let mut unknown = endpoints.iter().filter(|one| one.addresses.is_empty());
        // A replay needs only one of its two, and finds the other unreachable.
        if let Some(one) = unknown.nth(plan.work.replay().map_or(0, |_| endpoints.len() - 1)) {
            return Err(Unprepared::Unresolved(
                one.url.host_str().unwrap_or_default().to_owned(),
            ));
        }
        Ok(Self {
            endpoints,
            passport,
            cookies: http.cookies,
            timeout: plan.timeouts.request.get(),
        })
    }

    /// How many addresses the server with the fewest has.
    pub fn fewest_addresses(&self) -> usize {
        self.endpoints
            .iter()
            .map(|one| one.addresses.len().max(1))
            .min()
            .unwrap_or(1)
    }

    /// The first server that `source`, or else the machine's own address, gets no answer from. A
    /// refusal is an answer.
    pub async fn out_of_reach(&self, source: Option<Ipv4Addr>) -> Option<&Url> {
        for endpoint in &self.endpoints {
            let dialled = tokio::time::timeout(LONGEST_TRIAL, endpoint.dial(source)).await;
            if !matches!(dialled, Ok(Ok(_) | Err(Cause::Refused))) {
                return Some(&endpoint.url);
            }
        }
        None
    }

    /// In TLS 1.3 a server refuses a client after the handshake, and its reason is often lost in the reset.
    #[cold]
    pub(crate) fn cause_of_silence(&self, server: usize, cause: Cause) -> Cause {
        let is_cut = matches!(
            cause,
            Cause::Reset | Cause::Closed | Cause::Tls | Cause::Other
        );
        match is_cut && self.endpoints[server].tls.is_some() && self.passport.was_missed() {
            true => Cause::NoIdentity,
            false => cause,
        }
    }

    #[inline]
    pub(crate) fn authority(&self, server: usize) -> &str {
        self.endpoints[server].url.authority()
    }

    pub(crate) fn url(&self, server: usize, path: &str) -> Url {
        let own = &self.endpoints[server].url;
        let whole = [&own[..Position::BeforePath], path].concat();
        whole.parse().unwrap_or_else(|_| own.clone())
    }

    /// The server and the path that a link leads to, from a page.
    pub(crate) fn resolve(
        &self,
        server: usize,
        page: &str,
        link: &str,
    ) -> Result<(usize, String), Unsent> {
        let found = self.url(server, page).join(link).ok().and_then(|url| {
            let server = self
                .endpoints
                .iter()
                .position(|one| one.url.origin() == url.origin())?;
            Some((
                server,
                url[Position::BeforePath..Position::AfterQuery].to_owned(),
            ))
        });
        found.ok_or_else(|| (Cause::Elsewhere, format!("it leads to {link}")))
    }
}

pub(crate) struct Endpoint {
    pub url: Url,
    addresses: Vec<SocketAddr>,
    /// Connections take the addresses in turn.
    turn: AtomicUsize,
    tls: Option<(TlsConnector, ServerName<'static>)>,
    /// It is spoken to in HTTP/2, without being asked.
    prior_knowledge: bool,
}

impl Endpoint {
    async fn resolve(
        server: &Target,
        http: &Http,
        connector: &TlsConnector,
    ) -> Result<Self, Unprepared> {
        let url = server.url().clone();
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        let port = url.port_or_known_default().unwrap_or_default();
        let unresolved = || Unprepared::Unresolved(host.to_owned());
        let mut addresses: Vec<SocketAddr> = match http.resolve.get(host) {
            Some(given) => given
                .iter()
                .map(|&address| (address, port).into())
                .collect(),
            None => match tokio::time::timeout(LONGEST_LOOKUP, lookup_host((host, port))).await {
                Ok(Ok(addresses)) => addresses.collect(),
                _ => Vec::new(),
            },
        };
        addresses.sort();
        addresses.dedup();
        let tls = match url.scheme() {
            "https" => Some((
                connector.clone(),
                host.to_owned().try_into().map_err(|_| unresolved())?,
            )),
            _ => None,
        };
        Ok(Self {
            turn: AtomicUsize::new(rand::random::<u16>().into()),
            addresses,
            tls,
            prior_knowledge: http.version == Version::Two,
            url,
        })
    }

    pub async fn secure(&self, socket: TcpStream) -> Result<Stream, Cause> {
        let Some((connector, name)) = &self.tls else {
            return Ok(Stream::Plain(socket));
        };
        let stream = Box::pin(connector.connect(name.clone(), socket)).await;
        Ok(Stream::Tls(Box::new(stream.map_err(cause)?)))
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
                None => TcpStream::connect(address).await,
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
                    ours if ours.is_the_rigs() => return Err(ours),
                    theirs => theirs,
                },
            };
            failure = Some(failure.map_or(theirs, |earlier: Cause| earlier.min(theirs)));
        }
        Err(failure.unwrap_or(Cause::Unreachable))
    }
}

fn connector(
    tls: &Tls,
    version: Version,
    secrets: &Secrets,
) -> Result<(TlsConnector, Arc<Passport>), Unprepared> {
    let pem = tls.certificates.as_deref().unwrap_or_default();
    let trust = match tls.insecure {
        true => Trust::Anyone,
        false => Trust::Certificates(
            CertificateDer::pem_slice_iter(pem.as_bytes())
                .flatten()
                .collect(),
        ),
    };
    let mut config = trust.into_config();
    let key = secrets.get(Secrets::CLIENT_KEY).unwrap_or_default();
    let identity = tls
        .client
        .as_ref()
        .map(|chain| Identity::from_pem(chain, key));
    let identity = identity
        .transpose()
        .map_err(|why| Unprepared::Identity(why.to_string()))?;
    let passport = Passport::add_to(&mut config, identity);
    let offers = [(Version::Two, "h2"), (Version::One, "http/1.1")].into_iter();
    let offers = offers.filter(|&(own, _)| [own, Version::Auto].contains(&version));
    config.alpn_protocols = offers.map(|(_, name)| name.into()).collect();
    Ok((Arc::new(config).into(), passport))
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
        (_, ErrorKind::AddrNotAvailable) => Cause::NoPorts,
        _ if testrig_os::limits::is_out_of_descriptors(&error) => Cause::NoDescriptors,
        _ => Cause::Other,
    }
}
