//! TLS settings, and which servers to trust, for connections to a hub and to a target alike.
//!
//! This crate is internal to testrig. Its Rust API is no promise.

pub mod certificate;
mod curves;
mod identity;
mod leaf;
mod trust;

use std::io;
use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::ParsedCertificate;
use rustls::{Error, ServerConfig};

pub use identity::{ClientCertResolver, Identity};
pub use trust::Trust;

#[expect(
    deprecated,
    reason = "ring has no post-quantum key exchange, but it builds with a C compiler alone"
)]
pub fn provider() -> Arc<CryptoProvider> {
    let mut provider = rustls::crypto::ring::default_provider();
    curves::add_to(&mut provider);
    Arc::new(provider)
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
