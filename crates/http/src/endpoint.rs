//! A server to connect to, and the connections to it.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use testrig_plan::{Target, Tls};
use testrig_protocol::tally::Cause;
use testrig_tls::Trust;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpStream, lookup_host};
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

const LONGEST_LOOKUP: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
#[error("the host name {0} cannot be resolved; check its spelling")]
pub struct Unresolved(String);

pub struct Endpoint {
    addresses: Vec<SocketAddr>,
    /// The address that answered last. `localhost` has two, and a server often only one of them.
    preferred: AtomicUsize,
    tls: Option<(TlsConnector, ServerName<'static>)>,
}

impl Endpoint {
    /// Looks the target's name up, once.
    pub async fn resolve(target: &Target, tls: &Tls) -> Result<Self, Unresolved> {
        let url = target.url();
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        let unresolved = || Unresolved(host.to_owned());
        let lookup = lookup_host((host, url.port_or_known_default().unwrap_or_default()));
        let Ok(Ok(addresses)) = tokio::time::timeout(LONGEST_LOOKUP, lookup).await else {
            return Err(unresolved());
        };
        let tls = match url.scheme() {
            "https" => Some((
                connector(tls),
                host.to_owned().try_into().map_err(|_| unresolved())?,
            )),
            _ => None,
        };
        Ok(Self {
            addresses: addresses.collect(),
            preferred: AtomicUsize::new(0),
            tls,
        })
    }

    pub(crate) async fn connect(&self) -> Result<Stream, Cause> {
        let socket = self.dial().await?;
        socket.set_nodelay(true).map_err(cause)?;
        let Some((connector, name)) = &self.tls else {
            return Ok(Stream::Plain(socket));
        };
        let stream = Box::pin(connector.connect(name.clone(), socket)).await;
        Ok(Stream::Tls(Box::new(stream.map_err(cause)?)))
    }

    async fn dial(&self) -> Result<TcpStream, Cause> {
        let (first, count) = (self.preferred.load(Relaxed), self.addresses.len());
        let mut failure = Cause::Other;
        for index in (first..count).chain(0..first) {
            match TcpStream::connect(self.addresses[index]).await {
                Ok(socket) => {
                    self.preferred.store(index, Relaxed);
                    return Ok(socket);
                }
                // A machine without IPv6 says this too, and then its ports are not the trouble.
                Err(error)
                    if error.kind() == ErrorKind::AddrNotAvailable
                        && self.addresses[index].is_ipv6() =>
                {
                    failure = failure.min(Cause::Unreachable);
                }
                Err(error) => match cause(error) {
                    // Another address's refusal must not hide that the fault is ours.
                    ours if ours.is_the_rigs() => return Err(ours),
                    theirs => failure = failure.min(theirs),
                },
            }
        }
        Err(failure)
    }
}

fn connector(tls: &Tls) -> TlsConnector {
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
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Arc::new(config).into()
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

pub(crate) enum Stream {
    Plain(TcpStream),
    Tls(Box<TlsStream<TcpStream>>),
}

impl Stream {
    /// Sends what is left of `bytes` after the `sent` ones.
    #[inline]
    pub fn poll_send(
        &mut self,
        context: &mut Context<'_>,
        bytes: &[u8],
        sent: &mut usize,
    ) -> Poll<io::Result<()>> {
        while *sent < bytes.len() {
            *sent += ready!(match self {
                Self::Plain(stream) => Pin::new(stream).poll_write(context, &bytes[*sent..]),
                Self::Tls(stream) => Pin::new(stream).poll_write(context, &bytes[*sent..]),
            })?;
        }
        match self {
            Self::Plain(_) => Poll::Ready(Ok(())),
            Self::Tls(stream) => Pin::new(stream).poll_flush(context),
        }
    }

    /// Returns what has arrived, which is nothing at the end of the stream.
    ///
    /// After a read that does not fill `buffer`, tokio waits for the next event without trying
    /// again. That saves a system call on every request, which `try_read` would not.
    #[inline]
    pub fn poll_receive<'a>(
        &mut self,
        context: &mut Context<'_>,
        buffer: &'a mut [u8],
    ) -> Poll<io::Result<&'a [u8]>> {
        let mut filled = ReadBuf::new(buffer);
        let read = ready!(match self {
            Self::Plain(stream) => Pin::new(stream).poll_read(context, &mut filled),
            Self::Tls(stream) => Pin::new(stream).poll_read(context, &mut filled),
        });
        let length = filled.filled().len();
        Poll::Ready(match read {
            // Many servers close without TLS's close_notify. HTTP's framing shows a cut response.
            Err(error) if error.kind() != ErrorKind::UnexpectedEof => Err(error),
            _ => Ok(&buffer[..length]),
        })
    }
}
