//! The handshake with one server.

use std::io;
use std::sync::Arc;

use rustls::AlertDescription::{HandshakeFailure, InsufficientSecurity, ProtocolVersion};
use rustls::ClientConfig;
use rustls::client::Resumption;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use testrig_plan::{Secrets, Tls, Version};
use testrig_protocol::Cause;
use testrig_tls::{ClientCertResolver, Identity, Trust};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use crate::PrepareError;
use crate::endpoint::cause;
use crate::stream::Stream;

pub(crate) struct Connector {
    connector: TlsConnector,
    name: ServerName<'static>,
    pub cert_resolver: Arc<ClientCertResolver>,
}

pub(crate) fn trust(tls: &Tls) -> Trust {
    let pem = tls.certificates.as_deref().unwrap_or_default();
    match tls.insecure {
        true => Trust::Anyone,
        false => Trust::Certificates(
            CertificateDer::pem_slice_iter(pem.as_bytes())
                .flatten()
                .collect(),
        ),
    }
}

impl Connector {
    pub fn new(
        host: &str,
        tls: &Tls,
        version: Version,
        secrets: &Secrets,
    ) -> Result<Self, PrepareError> {
        let config = trust(tls).into_config_for(host.parse().ok());
        let key = secrets.get(Secrets::CLIENT_KEY).unwrap_or_default();
        let identity = tls.client.as_deref().map(|chain| (chain, key));
        Self::with_config(host, config, identity, version)
    }

    /// `identity` is a chain and its key, in PEM.
    pub fn with_config(
        host: &str,
        mut config: ClientConfig,
        identity: Option<(&str, &str)>,
        version: Version,
    ) -> Result<Self, PrepareError> {
        // All users share this, and real ones do not resume each other's sessions.
        config.resumption = Resumption::disabled();
        let identity = identity
            .map(|(chain, key)| Identity::from_pem(chain, key))
            .transpose()
            .map_err(|why| PrepareError::Identity(why.to_string()))?;
        let cert_resolver = ClientCertResolver::add_to(&mut config, identity);
        let offers = [(Version::Two, "h2"), (Version::One, "http/1.1")].into_iter();
        let offers = offers.filter(|&(own, _)| [own, Version::Auto].contains(&version));
        config.alpn_protocols = offers.map(|(_, name)| name.into()).collect();
        Ok(Self {
            connector: Arc::new(config).into(),
            name: host
                .to_owned()
                .try_into()
                .map_err(|_| PrepareError::Unresolved(host.to_owned()))?,
            cert_resolver,
        })
    }

    /// A server that is known by its address is asked for by the name in the `host` header.
    pub async fn connect(
        &self,
        socket: TcpStream,
        host: &str,
        detail: &mut String,
    ) -> Result<Stream, Cause> {
        let name = match (
            &self.name,
            ServerName::try_from(host.split(':').next().unwrap_or(host)),
        ) {
            (ServerName::IpAddress(_), Ok(name @ ServerName::DnsName(_))) => name.to_owned(),
            (own, _) => own.clone(),
        };
        match self.connector.connect(name, socket).await {
            Ok(stream) => Ok(Stream::Tls(stream.into())),
            Err(error) => Err(self.blame(error, detail)),
        }
    }

    fn blame(&self, error: io::Error, detail: &mut String) -> Cause {
        // A server that has asked for a certificate has agreed on a cipher.
        let is_early = !self.cert_resolver.was_asked_for();
        let Some(refusal) = testrig_tls::cause(&error) else {
            if is_early {
                *detail = "the server hung up in the TLS handshake, as some do that have no cipher in common with testrig".to_owned();
            }
            return cause(error);
        };
        *detail = refusal.to_string();
        match refusal {
            rustls::Error::AlertReceived(
                HandshakeFailure | InsufficientSecurity | ProtocolVersion,
            )
            | rustls::Error::PeerIncompatible(_)
                if is_early =>
            {
                Cause::Ciphers
            }
            _ => cause(error),
        }
    }
}
