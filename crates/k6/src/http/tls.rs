//! k6's options for TLS, and its names for versions and ciphers.

use rustls::{CipherSuite, ProtocolVersion};
use serde::Deserialize;
use serde_json::Value;
use testrig_tls::Identity;

const VERSIONS: [&str; 5] = ["ssl3.0", "tls1.0", "tls1.1", "tls1.2", "tls1.3"];

/// An entry of `tlsAuth`.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ClientCertificate {
    pub cert: String,
    pub key: String,
    pub domains: Option<Vec<String>>,
    password: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "it is neither a version nor { min, max }")]
pub(super) enum Versions {
    One(String),
    Range {
        min: Option<String>,
        max: Option<String>,
    },
}

pub(super) fn all_ciphers() -> Vec<CipherSuite> {
    let provider = testrig_tls::provider();
    provider
        .cipher_suites
        .iter()
        .map(|one| one.suite())
        .collect()
}

pub(super) fn cipher_name(cipher: CipherSuite) -> String {
    cipher
        .as_str()
        .unwrap_or_default()
        .replace("TLS13_", "TLS_")
}

pub(super) fn version_name(version: ProtocolVersion) -> &'static str {
    match version {
        ProtocolVersion::TLSv1_3 => "tls1.3",
        _ => "tls1.2",
    }
}

fn version_of(cipher: CipherSuite) -> ProtocolVersion {
    match cipher
        .as_str()
        .is_some_and(|name| name.starts_with("TLS13_"))
    {
        true => ProtocolVersion::TLSv1_3,
        false => ProtocolVersion::TLSv1_2,
    }
}

pub(super) fn certificates(value: Value) -> Result<Vec<ClientCertificate>, String> {
    // The parser's own error could quote a key.
    let all: Vec<ClientCertificate> =
        serde_json::from_value(value).map_err(|_| "it is no list of { cert, key, domains }")?;
    for (number, one) in (1..).zip(&all) {
        if one.password.as_ref().is_some_and(|word| !word.is_empty()) {
            return Err(
                "a key with a password is not supported, and `openssl pkey` removes it".into(),
            );
        }
        Identity::from_pem(&one.cert, &one.key).map_err(|why| {
            format!("certificate {number} and its key are no pair in PEM ({why})")
        })?;
    }
    Ok(all)
}

pub(super) fn keep_versions(
    ciphers: &mut Vec<CipherSuite>,
    versions: Versions,
) -> Result<(), String> {
    let rank = |name: &str| {
        let found = VERSIONS.iter().position(|known| *known == name);
        found.ok_or_else(|| format!("`{name}` is no version of TLS"))
    };
    let bound = |name: Option<String>, open| {
        name.filter(|name| !name.is_empty())
            .map_or(Ok(open), |name| rank(&name))
    };
    let allowed = match versions {
        Versions::One(name) => bound(Some(name.clone()), 0)?..=bound(Some(name), usize::MAX)?,
        Versions::Range { min, max } => bound(min, 0)?..=bound(max, usize::MAX)?,
    };
    ciphers
        .retain(|&one| rank(version_name(version_of(one))).is_ok_and(|own| allowed.contains(&own)));
    match ciphers.is_empty() {
        true => Err("testrig speaks only TLS 1.2 and 1.3".into()),
        false => Ok(()),
    }
}

/// As in k6, the ciphers of TLS 1.3 cannot be chosen.
pub(super) fn keep_ciphers(
    ciphers: &mut Vec<CipherSuite>,
    names: Vec<String>,
) -> Result<(), String> {
    let is_named = |&cipher: &CipherSuite| {
        let own = cipher_name(cipher);
        // k6 also knows ChaCha20 by a name without the hash.
        let short = own.replace("POLY1305_SHA256", "POLY1305");
        names.is_empty() || names.contains(&own) || names.contains(&short)
    };
    let has_any = all_ciphers().iter().any(is_named);
    ciphers.retain(|one| is_named(one) || version_of(*one) == ProtocolVersion::TLSv1_3);
    match has_any && !ciphers.is_empty() {
        true => Ok(()),
        false => Err("testrig has none of these ciphers".into()),
    }
}
