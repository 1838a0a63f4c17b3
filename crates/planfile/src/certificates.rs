//! Reading certificates and keys.

use std::path::Path;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use testrig_files::text;
use testrig_plan::Invalid;

use crate::source::LARGEST_FILE;

/// Reads a PEM file. Only its certificates are kept: a private key beside them stays here.
pub(crate) fn read_certificates(path: &Path) -> Result<String, Invalid> {
    const END: &str = "-----END CERTIFICATE-----";
    let text = text::read(path, LARGEST_FILE)?;
    let blocks = text.split_inclusive(END).filter_map(|block| {
        let block = &block[block.rfind("-----BEGIN CERTIFICATE-----")?..];
        CertificateDer::from_pem_slice(block.as_bytes()).ok()?;
        Some(format!("{block}\n"))
    });
    let certificates: String = blocks.collect();
    if certificates.is_empty() {
        return Err(Invalid::new(
            format!("{} holds no certificate", path.display()),
            "give a PEM file, which starts with -----BEGIN CERTIFICATE-----",
        ));
    }
    Ok(certificates)
}

/// Reads a client's certificates and their key, which may be in the same file.
pub(crate) fn read_identity(chain: &Path, key: Option<&Path>) -> Result<(String, String), Invalid> {
    let (certificates, key_file) = (read_certificates(chain)?, key.unwrap_or(chain));
    let key = text::read(key_file, LARGEST_FILE)?;
    testrig_tls::Identity::from_pem(&certificates, &key).map_err(|why| {
        let (key_file, chain) = (key_file.display(), chain.display());
        Invalid::new(
            format!("{key_file} has no key for {chain}: {why}"),
            "name the certificate's key, in PEM and with no password, as tls.key or --key",
        )
    })?;
    Ok((certificates, key))
}
