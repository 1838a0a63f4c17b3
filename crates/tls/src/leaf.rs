//! Server certificates as `openssl` makes them with few options. curl takes them, and webpki does not.
//!
//! Such a one is of version 1, or calls itself an authority, or has its host only as its common name.

use rustls::DigitallySignedStruct;
use rustls::crypto::WebPkiSupportedAlgorithms;
use rustls::pki_types::{CertificateDer, ServerName, SignatureVerificationAlgorithm, UnixTime};
use x509_parser::prelude::{ASN1Time, FromDer, X509Certificate, X509Version};

pub(crate) struct Leaf<'a>(X509Certificate<'a>);

impl<'a> Leaf<'a> {
    pub fn parse(certificate: &'a CertificateDer<'_>) -> Option<Self> {
        Some(Self(X509Certificate::from_der(certificate).ok()?.1))
    }

    fn is_of_version_one(&self) -> bool {
        self.0.version() == X509Version::V1
    }

    fn has_signed(
        &self,
        message: &[u8],
        signature: &[u8],
        ways: &[&dyn SignatureVerificationAlgorithm],
    ) -> bool {
        let key = &self.0.public_key().subject_public_key.data;
        ways.iter()
            .any(|way| way.verify_signature(key, message, signature).is_ok())
    }

    /// Whether the certificate is of version 1, is in date, and is signed by one of the `authorities` itself.
    pub fn is_issued_by(
        &self,
        authorities: &[CertificateDer<'_>],
        algorithms: &WebPkiSupportedAlgorithms,
        now: UnixTime,
    ) -> bool {
        let now = ASN1Time::from_timestamp(now.as_secs() as i64);
        let has_issued = |authority: Leaf<'_>| {
            let signed = self.0.tbs_certificate.as_ref();
            let signature = &self.0.signature_value.data;
            authority.0.subject() == self.0.issuer()
                && matches!(authority.0.name_constraints(), Ok(None))
                && authority.has_signed(signed, signature, algorithms.all)
        };
        (self.is_of_version_one() || self.0.is_ca())
            && now.is_ok_and(|now| self.0.validity().is_valid_at(now))
            && authorities.iter().filter_map(Leaf::parse).any(has_issued)
    }

    /// Whether the certificate lists no names, and has this one as its common name.
    pub fn is_called(&self, name: &ServerName<'_>) -> bool {
        let name = name.to_str().to_lowercase();
        let wildcard = name.split_once('.').map(|(_, rest)| format!("*.{rest}"));
        let mut own = self
            .0
            .subject()
            .iter_common_name()
            .flat_map(|one| one.as_str())
            .map(str::to_lowercase);
        matches!(self.0.subject_alternative_name(), Ok(None))
            && own.any(|own| own == name || Some(own) == wildcard)
    }

    /// Whether the certificate is of version 1, which webpki cannot read, and its key has signed this handshake.
    pub fn has_signed_handshake(
        &self,
        message: &[u8],
        signature: &DigitallySignedStruct,
        algorithms: &WebPkiSupportedAlgorithms,
    ) -> bool {
        let mut ways = algorithms
            .mapping
            .iter()
            .filter(|(scheme, _)| *scheme == signature.scheme);
        self.is_of_version_one()
            && ways.any(|(_, ways)| self.has_signed(message, signature.signature(), ways))
    }
}
