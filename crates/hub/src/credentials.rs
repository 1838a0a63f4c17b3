//! The hub's key, its certificate and its tokens.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rcgen::{CertificateParams, KeyPair};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{NamedGroup, ServerConfig};
use testrig_os::{files, folders};
use testrig_plan::Invalid;
use testrig_protocol::token::{Role, Secret, Token};
use tokio_rustls::TlsAcceptor;

use crate::Error;

/// What the hub shows to those who dial it.
pub(crate) struct ServerIdentity {
    pub acceptor: TlsAcceptor,
    pub fingerprint: [u8; 32],
}

impl ServerIdentity {
    /// The hub's own key, made on first start, under a certificate that it signs itself.
    pub fn self_signed(data: &Path) -> Result<Self, Error> {
        let path = data.join("key.pem");
        if !path.exists() {
            // A handshake costs several times as much with P-384, and a whole lab may dial at once.
            let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)
                .map_err(Error::about(&path))?;
            files::write_private(&path, key.serialize_pem().as_bytes())
                .map_err(Error::about(&path))?;
        }
        let pem = fs::read_to_string(&path).map_err(Error::about(&path))?;
        let key = KeyPair::from_pem(&pem).map_err(Error::about(&path))?;
        let certificate = CertificateParams::new(["testrig-hub".to_owned()])
            .and_then(|parameters| parameters.self_signed(&key))
            .map_err(Error::about(&path))?;
        // Other programs are given this file to trust, so it stays for as long as its key does.
        let files = (data.join("certificate.pem"), path);
        Self::from_files(&files).or_else(|_| {
            files::write_whole(&files.0, certificate.pem().as_bytes())
                .map_err(Error::about(&files.0))?;
            Self::from_files(&files)
        })
    }

    pub fn from_files((chain_path, key_path): &(PathBuf, PathBuf)) -> Result<Self, Error> {
        let chain = CertificateDer::pem_file_iter(chain_path).and_then(Iterator::collect);
        let chain: Vec<_> = chain.map_err(Error::about(chain_path))?;
        if chain.is_empty() {
            return Err(Error::about(chain_path)("it holds no certificate in PEM"));
        }
        let key = PrivateKeyDer::from_pem_file(key_path).map_err(|error| match error {
            rustls::pki_types::pem::Error::Io(error) => Error::about(key_path)(error),
            _ => Error::about(key_path)("it holds no unencrypted private key in PEM"),
        })?;
        Self::new(chain, key).map_err(|error| match error {
            rustls::Error::InconsistentKeys(_) => {
                Error::about(key_path)("it is not the key of --tls-cert")
            }
            _ => Error::about(chain_path)(error),
        })
    }

    fn new(
        chain: Vec<CertificateDer<'static>>,
        key: PrivateKeyDer<'static>,
    ) -> Result<Self, rustls::Error> {
        // rustls would prefer the larger curves, with which a large lab takes too long to dial at once.
        let mut provider = testrig_tls::provider();
        let groups = &mut Arc::make_mut(&mut provider).kx_groups;
        groups.retain(|group| [NamedGroup::X25519, NamedGroup::secp256r1].contains(&group.name()));
        let fingerprint = testrig_tls::fingerprint(&chain[0])?;
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(chain, key)?;
        Ok(Self {
            fingerprint,
            acceptor: Arc::new(config).into(),
        })
    }
}

/// The built-in tokens.
#[derive(Debug)]
pub(crate) struct Tokens([(Role, Token); 3]);

impl Tokens {
    pub fn generate(fingerprint: [u8; 32]) -> Self {
        let token = |secret| Token {
            secret,
            fingerprint,
        };
        Self(Role::BUILT_IN.map(|role| (role, token(Secret::generate()))))
    }

    /// Reads the tokens in a data folder, and writes those that are missing. If the key has
    /// changed, they keep their secrets and get its fingerprint.
    pub fn in_folder(data: &Path, fingerprint: [u8; 32]) -> Result<Self, Error> {
        let folder = folders::tokens_in(data);
        files::create_private_folder(&folder).map_err(Error::about(&folder))?;
        let mut tokens = Self::generate(fingerprint);
        for (role, token) in &mut tokens.0 {
            let path = folder.join(role.name());
            if path.exists() {
                let text = fs::read_to_string(&path).map_err(Error::about(&path))?;
                let damaged =
                    |_: Invalid| Error::about(&path)("it is damaged; delete it to get a new token");
                let stored: Token = text.parse().map_err(damaged)?;
                token.secret = stored.secret;
                if stored.fingerprint == fingerprint {
                    continue;
                }
                tracing::warn!(
                    "the hub's key has changed, and so has {}; copy it again to whoever does not trust the new certificate",
                    path.display()
                );
            }
            files::write_private(&path, format!("{token}\n").as_bytes())
                .map_err(Error::about(&path))?;
        }
        Ok(tokens)
    }

    pub fn of(&self, role: Role) -> Token {
        let found = self.0.iter().find(|(own, _)| *own == role);
        found.expect("only built-in ones are asked for").1
    }
}
