//! What a client of PostgreSQL reads in a server's certificate, by the rules of libpq.

use std::net::IpAddr;

use ring::digest::{SHA256, SHA384, SHA512, digest};
use rustls::pki_types::{CertificateDer, UnixTime};
use x509_parser::prelude::{ASN1Time, FromDer, GeneralName, X509Certificate};
use x509_parser::signature_algorithm::SignatureAlgorithm;

fn parse<'a>(certificate: &'a CertificateDer<'_>) -> Option<X509Certificate<'a>> {
    Some(X509Certificate::from_der(certificate).ok()?.1)
}

pub(crate) fn is_in_date(certificate: &CertificateDer<'_>, now: UnixTime) -> bool {
    let now = ASN1Time::from_timestamp(now.as_secs() as i64).ok();
    (parse(certificate).zip(now)).is_some_and(|(parsed, now)| parsed.validity().is_valid_at(now))
}

/// Whether a certificate is for this host. Its common name counts unless it lists other names of the host's kind.
pub fn names(certificate: &CertificateDer<'_>, host: &str) -> bool {
    let Some(parsed) = parse(certificate) else {
        return false;
    };
    let wildcard = host.split_once('.').map(|(_, rest)| format!("*.{rest}"));
    let fits = |name: &str| {
        let mut forms = [Some(host), wildcard.as_deref()].into_iter().flatten();
        forms.any(|form| form.eq_ignore_ascii_case(name))
    };
    let address = host.parse().ok().map(|address| match address {
        IpAddr::V4(address) => address.octets().to_vec(),
        IpAddr::V6(address) => address.octets().to_vec(),
    });
    let (others, mut has_its_kind) = (parsed.subject_alternative_name().ok().flatten(), false);
    for other in others.iter().flat_map(|all| &all.value.general_names) {
        match other {
            GeneralName::DNSName(name) if fits(name) => return true,
            GeneralName::IPAddress(own) if address.as_deref() == Some(*own) => return true,
            GeneralName::DNSName(_) => has_its_kind |= address.is_none(),
            GeneralName::IPAddress(_) => has_its_kind |= address.is_some(),
            _ => {}
        }
    }
    let common = parsed.subject().iter_common_name().next();
    !has_its_kind && common.is_some_and(|name| name.as_str().is_ok_and(fits))
}

/// A certificate's hash for the channel binding `tls-server-end-point` (RFC 5929), if its signature defines one.
pub fn end_point(certificate: &CertificateDer<'_>) -> Option<Vec<u8>> {
    let parsed = parse(certificate)?;
    let signature = &parsed.signature_algorithm;
    let name = match SignatureAlgorithm::try_from(signature).ok()? {
        SignatureAlgorithm::RSASSA_PSS(settings) => settings.hash_algorithm_oid().to_id_string(),
        _ => signature.algorithm.to_id_string(),
    };
    // With RSA, with ECDSA, and alone. SHA-256 also stands in for SHA-1.
    let hash = match name.as_str() {
        "1.2.840.113549.1.1.5" | "1.2.840.10045.4.1" | "1.3.14.3.2.26" => &SHA256,
        "1.2.840.113549.1.1.11" | "1.2.840.10045.4.3.2" | "2.16.840.1.101.3.4.2.1" => &SHA256,
        "1.2.840.113549.1.1.12" | "1.2.840.10045.4.3.3" | "2.16.840.1.101.3.4.2.2" => &SHA384,
        "1.2.840.113549.1.1.13" | "1.2.840.10045.4.3.4" | "2.16.840.1.101.3.4.2.3" => &SHA512,
        _ => return None,
    };
    Some(digest(hash, certificate).as_ref().to_vec())
}
