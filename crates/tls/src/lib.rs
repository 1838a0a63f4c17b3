//! TLS settings, and which servers to trust, for connections to a hub and to a target alike.
//!
//! This crate is internal to testrig. Its Rust API is no promise.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use rustls::client::ResolvesClientCert;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{
    CryptoProvider, WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature,
};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::CertifiedKey;
use rustls::{
    ClientConfig, DigitallySignedStruct, Error, RootCertStore, ServerConfig, SignatureScheme,
};

#[expect(
    deprecated,
    reason = "ring has no post-quantum key exchange, but it builds with a C compiler alone"
)]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// What a server needs to show `chain`. It fails if the key is not the certificate's.
pub fn server_config(
    chain: Vec<CertificateDer<'static>>,
    key: PrivateKeyDer<'static>,
) -> Result<ServerConfig, Error> {
    ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, key)
}

/// The SHA-256 of the public key in a certificate.
pub fn fingerprint(certificate: &CertificateDer<'_>) -> Result<[u8; 32], Error> {
    let key = ParsedCertificate::try_from(certificate)?.subject_public_key_info();
    let mut fingerprint = [0; 32];
    fingerprint.copy_from_slice(ring::digest::digest(&ring::digest::SHA256, &key).as_ref());
    Ok(fingerprint)
}

/// The TLS error inside the error of a failed handshake.
pub fn cause(error: &io::Error) -> Option<&Error> {
    error.get_ref()?.downcast_ref()
}

/// Whom to trust, beside a certificate that the platform's roots vouch for.
#[derive(Debug)]
pub enum Trust {
    /// Every server.
    Anyone,
    /// The key with this [`fingerprint`], under any name.
    Key([u8; 32]),
    /// These certificates, and those that they have signed.
    Certificates(Vec<CertificateDer<'static>>),
}

/// What a client shows of itself.
pub struct Identity(CertifiedKey);

impl Identity {
    /// It fails if the key is not the first certificate's.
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
pub struct Passport {
    key: Option<Arc<CertifiedKey>>,
    asked: AtomicBool,
}

impl Passport {
    pub fn add_to(config: &mut ClientConfig, identity: Option<Identity>) -> Arc<Self> {
        let passport = Arc::new(Self {
            key: identity.map(|identity| identity.0.into()),
            asked: AtomicBool::new(false),
        });
        config.client_auth_cert_resolver = passport.clone();
        passport
    }

    /// Whether a server has asked, and got none.
    pub fn was_missed(&self) -> bool {
        self.key.is_none() && self.asked.load(Relaxed)
    }
}

impl ResolvesClientCert for Passport {
    fn resolve(&self, _: &[&[u8]], _: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        self.asked.store(true, Relaxed);
        self.key.clone()
    }

    fn has_certs(&self) -> bool {
        self.key.is_some()
    }
}

impl Trust {
    pub fn into_config(self) -> ClientConfig {
        let provider = provider();
        let verifier = Verifier {
            trust: self,
            roots: OnceLock::new(),
            algorithms: provider.signature_verification_algorithms,
        };
        ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .expect("ring supports the default versions")
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier))
            .with_no_client_auth()
    }
}

#[derive(Debug)]
struct Verifier {
    trust: Trust,
    /// Read on first use: a pinned key never needs them.
    roots: OnceLock<RootCertStore>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    fn roots(&self) -> &RootCertStore {
        self.roots.get_or_init(|| {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
            if let Trust::Certificates(own) = &self.trust {
                roots.add_parsable_certificates(own.iter().cloned());
            }
            roots
        })
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let listed = match &self.trust {
            Trust::Anyone => return Ok(ServerCertVerified::assertion()),
            Trust::Key(key) if *key == fingerprint(certificate)? => {
                return Ok(ServerCertVerified::assertion());
            }
            Trust::Key(_) => false,
            // `openssl req -x509` marks a server's own certificate as a CA, which path building
            // refuses. A server that shows the very certificate we were given needs no path.
            Trust::Certificates(own) => own.iter().any(|own| own == certificate),
        };
        let parsed = ParsedCertificate::try_from(certificate)?;
        if !listed {
            let (roots, algorithms) = (self.roots(), self.algorithms.all);
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                roots,
                intermediates,
                now,
                algorithms,
            )?;
        }
        verify_server_name(&parsed, name)?;
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match self.trust {
            Trust::Anyone => Ok(HandshakeSignatureValid::assertion()),
            _ => verify_tls12_signature(message, certificate, signature, &self.algorithms),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match self.trust {
            Trust::Anyone => Ok(HandshakeSignatureValid::assertion()),
            _ => verify_tls13_signature(message, certificate, signature, &self.algorithms),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
