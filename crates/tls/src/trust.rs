//! Which servers to trust.

use std::net::IpAddr;
use std::sync::{Arc, OnceLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    SupportedCipherSuite,
};

use crate::leaf::Leaf;
use crate::{fingerprint, provider};

/// These schemes cannot be verified, so they are offered only where nothing is.
const UNVERIFIED: [SignatureScheme; 3] = [
    SignatureScheme::ED448,
    SignatureScheme::RSA_PKCS1_SHA1,
    SignatureScheme::ECDSA_SHA1_Legacy,
];

/// Whom to trust, beside a certificate that the platform's roots vouch for.
#[derive(Clone, Debug)]
pub enum Trust {
    /// Every server.
    Anyone,
    /// The key with this [`fingerprint`], under any name.
    Key([u8; 32]),
    /// These certificates, and those that they have signed.
    Certificates(Vec<CertificateDer<'static>>),
    /// These certificates and those that they have signed, under any name, and with none of the platform's roots.
    Only(Vec<CertificateDer<'static>>),
}

impl Trust {
    pub fn into_config(self) -> ClientConfig {
        self.into_config_for(None)
    }

    /// The configuration for a server that is known by its `address`, which its certificate may have in place of the name that is asked for.
    pub fn into_config_for(self, address: Option<IpAddr>) -> ClientConfig {
        self.into_config_offering(address, |_| true)
            .expect("ring supports the default versions")
    }

    /// Like [`Self::into_config_for`], with fewer ciphers. A version of TLS that has none left is not offered.
    pub fn into_config_offering(
        self,
        address: Option<IpAddr>,
        is_offered: impl Fn(&SupportedCipherSuite) -> bool,
    ) -> Result<ClientConfig, Error> {
        let mut provider = provider();
        Arc::make_mut(&mut provider)
            .cipher_suites
            .retain(is_offered);
        // The first group is the one that is used, and a hub may have to greet thousands at once.
        if let Self::Key(_) = self {
            let groups = &mut Arc::make_mut(&mut provider).kx_groups;
            groups.sort_by_key(|group| group.name() != rustls::NamedGroup::X25519);
        }
        let verifier = Verifier {
            trust: self,
            address: address.map(Into::into),
            roots: OnceLock::new(),
            algorithms: provider.signature_verification_algorithms,
        };
        Ok(ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier))
            .with_no_client_auth())
    }
}

#[derive(Debug)]
struct Verifier {
    trust: Trust,
    address: Option<ServerName<'static>>,
    /// Read on first use: a pinned key never needs them.
    roots: OnceLock<(RootCertStore, Vec<CertificateDer<'static>>)>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    fn own(&self) -> &[CertificateDer<'static>] {
        match &self.trust {
            Trust::Certificates(own) | Trust::Only(own) => own,
            _ => &[],
        }
    }

    /// All roots, and the certificates of the platform among them.
    fn roots(&self) -> &(RootCertStore, Vec<CertificateDer<'static>>) {
        self.roots.get_or_init(|| {
            let platform = match self.trust {
                Trust::Only(_) => Vec::new(),
                _ => rustls_native_certs::load_native_certs().certs,
            };
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(platform.iter().chain(self.own()).cloned());
            (roots, platform)
        })
    }

    fn verify_chain(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<(), Error> {
        // A server that shows the very certificate we were given needs no path.
        if self.own().contains(certificate) {
            return Ok(());
        }
        let (roots, platform) = self.roots();
        if platform.contains(certificate) && crate::certificate::is_in_date(certificate, now) {
            return Ok(());
        }
        let verified = ParsedCertificate::try_from(certificate).and_then(|parsed| {
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                roots,
                intermediates,
                now,
                self.algorithms.all,
            )
        });
        excused(verified, certificate, |leaf| {
            leaf.is_issued_by(self.own(), &self.algorithms, now)
        })
    }

    fn verify_name(
        &self,
        certificate: &CertificateDer<'_>,
        name: &ServerName<'_>,
    ) -> Result<(), Error> {
        let verified = ParsedCertificate::try_from(certificate)
            .and_then(|parsed| verify_server_name(&parsed, name));
        excused(verified, certificate, |leaf| {
            !matches!(self.trust, Trust::Key(_)) && leaf.is_called(name)
        })
    }

    fn verify_handshake(
        &self,
        (message, certificate, signature): (&[u8], &CertificateDer<'_>, &DigitallySignedStruct),
        verify: fn(
            &[u8],
            &CertificateDer<'_>,
            &DigitallySignedStruct,
            &WebPkiSupportedAlgorithms,
        ) -> Result<HandshakeSignatureValid, Error>,
    ) -> Result<HandshakeSignatureValid, Error> {
        if !matches!(self.trust, Trust::Anyone) {
            let verified = verify(message, certificate, signature, &self.algorithms).map(drop);
            excused(verified, certificate, |leaf| {
                leaf.has_signed_handshake(message, signature, &self.algorithms)
            })?;
        }
        Ok(HandshakeSignatureValid::assertion())
    }
}

/// Overrules webpki's refusal of a certificate that `is_fine`.
fn excused(
    verified: Result<(), Error>,
    certificate: &CertificateDer<'_>,
    is_fine: impl FnOnce(Leaf<'_>) -> bool,
) -> Result<(), Error> {
    verified.or_else(|error| {
        Leaf::parse(certificate)
            .is_some_and(is_fine)
            .then_some(())
            .ok_or(error)
    })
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
        match &self.trust {
            Trust::Anyone => {}
            Trust::Only(_) if !crate::certificate::is_in_date(certificate, now) => {
                return Err(rustls::CertificateError::Expired.into());
            }
            Trust::Only(_) => self.verify_chain(certificate, intermediates, now)?,
            Trust::Key(key) if *key == fingerprint(certificate)? => {}
            _ => {
                self.verify_chain(certificate, intermediates, now)?;
                self.verify_name(certificate, name)
                    .or_else(|error| match &self.address {
                        Some(address) => self.verify_name(certificate, address).map_err(|_| error),
                        None => Err(error),
                    })?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.verify_handshake((message, certificate, signature), verify_tls12_signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.verify_handshake((message, certificate, signature), verify_tls13_signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        let mut schemes = self.algorithms.supported_schemes();
        if matches!(self.trust, Trust::Anyone) {
            schemes.extend(UNVERIFIED);
        }
        schemes
    }
}
