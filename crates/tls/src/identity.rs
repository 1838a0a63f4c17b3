//! The certificate that a client shows.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rustls::client::ResolvesClientCert;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use rustls::{ClientConfig, Error, SignatureScheme};

use crate::provider;

/// What a client shows of itself.
pub struct Identity(CertifiedKey);

impl Identity {
    /// Fails if the key is not the first certificate's.
    pub fn from_pem(chain: &str, key: &str) -> Result<Self, Box<dyn std::error::Error>> {
        let chain = CertificateDer::pem_slice_iter(chain.as_bytes()).collect::<Result<_, _>>()?;
        let key = provider()
            .key_provider
            .load_private_key(PrivateKeyDer::from_pem_slice(key.as_bytes())?)?;
        let identity = CertifiedKey::new(chain, key);
        match identity.keys_match() {
            Err(error @ Error::InconsistentKeys(_)) => Err(error.into()),
            // A certificate of version 1, as `openssl x509 -req` makes, is for the server to judge.
            _ => Ok(Self(identity)),
        }
    }
}

/// Shows an identity, if it has one, and remembers whether a server has asked for it.
#[derive(Debug)]
pub struct ClientCertResolver {
    key: Option<Arc<CertifiedKey>>,
    asked: AtomicBool,
}

impl ClientCertResolver {
    pub fn add_to(config: &mut ClientConfig, identity: Option<Identity>) -> Arc<Self> {
        let cert_resolver = Arc::new(Self {
            key: identity.map(|identity| identity.0.into()),
            asked: AtomicBool::new(false),
        });
        config.client_auth_cert_resolver = cert_resolver.clone();
        cert_resolver
    }

    pub fn was_asked_for(&self) -> bool {
        self.asked.load(Relaxed)
    }

    /// Whether a server has asked, and got none.
    pub fn was_missed(&self) -> bool {
        self.key.is_none() && self.was_asked_for()
    }
}

impl ResolvesClientCert for ClientCertResolver {
    fn resolve(&self, _: &[&[u8]], _: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        self.asked.store(true, Relaxed);
        self.key.clone()
    }

    fn has_certs(&self) -> bool {
        self.key.is_some()
    }
}
