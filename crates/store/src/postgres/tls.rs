//! What `sslmode` and its files mean.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::ProtocolVersion;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use testrig_tls::{ClientCertResolver, Identity, Trust, certificate};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use super::files;
use super::wire::Fault;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Mode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyAuthority,
    VerifyFull,
}

pub(super) struct Tls {
    pub mode: Mode,
    pub trusts_platform: bool,
    pub authorities: Option<PathBuf>,
    pub certificate: Option<PathBuf>,
    pub key: Option<PathBuf>,
    pub sends_name: bool,
    /// Whether TLS 1.3 is required.
    pub needs_newest: bool,
}

impl Mode {
    /// Whether each attempt at a server is encrypted, in their order.
    pub fn attempts(self) -> &'static [bool] {
        match self {
            Self::Disable => &[false],
            Self::Allow => &[false, true],
            Self::Prefer => &[true, false],
            _ => &[true],
        }
    }
}

/// The file that is named, or else the default if there is one. Unlike `psql`, it does not pass
/// over a named file that is missing: a mistyped `sslrootcert` would check nothing.
fn text_of(named: Option<&Path>, default: &str) -> Result<Option<String>, Fault> {
    let default = files::in_home(".postgresql").join(default);
    let Some(path) = named.or(default.exists().then_some(&default)) else {
        return Ok(None);
    };
    let text = fs::read_to_string(path)
        .map_err(|error| Fault::refused(format!("cannot read {}: {error}", path.display())))?;
    Ok(Some(text))
}

impl Tls {
    /// In every mode, authorities that are given are the only ones.
    fn trust(&self) -> Result<Trust, Fault> {
        if self.trusts_platform {
            return Ok(Trust::Certificates(Vec::new()));
        }
        let Some(text) = text_of(self.authorities.as_deref(), "root.crt")? else {
            return match self.mode < Mode::VerifyAuthority {
                true => Ok(Trust::Anyone),
                false => Err(Fault::refused(
                    "`sslmode` asks to verify the server, but no authority is named; add sslrootcert=FILE, or sslrootcert=system for this machine's",
                )),
            };
        };
        if text_of(None, "root.crl")?.is_some() {
            return Err(Fault::refused(
                "testrig cannot check the revocations in ~/.postgresql/root.crl; run it as a user without that file",
            ));
        }
        let all = CertificateDer::pem_slice_iter(text.as_bytes()).collect::<Result<Vec<_>, _>>();
        let all = all.ok().filter(|all| !all.is_empty());
        all.map(Trust::Only)
            .ok_or_else(|| Fault::refused("`sslrootcert` holds no certificate in PEM"))
    }

    fn identity(&self) -> Result<Option<Identity>, Fault> {
        let Some(chain) = text_of(self.certificate.as_deref(), "postgresql.crt")? else {
            return Ok(None);
        };
        let key = text_of(self.key.as_deref(), "postgresql.key")?.unwrap_or_default();
        Identity::from_pem(&chain, &key).map(Some).map_err(|error| {
            Fault::refused(format!(
                "cannot use `sslcert` and `sslkey`: {error}; give a certificate and its unencrypted key, in PEM"
            ))
        })
    }

    /// The files are read for each connection, so a renewed certificate needs no restart.
    pub fn connector(&self) -> Result<TlsConnector, Fault> {
        let mut config = self.trust()?.into_config();
        ClientCertResolver::add_to(&mut config, self.identity()?);
        config.enable_sni = self.sends_name;
        // A resumed session would skip the checks.
        config.resumption = rustls::client::Resumption::disabled();
        Ok(Arc::new(config).into())
    }

    pub async fn secure(
        &self,
        connector: &TlsConnector,
        socket: TcpStream,
        host: &str,
    ) -> Result<TlsStream<TcpStream>, Fault> {
        let name = match ServerName::try_from(host.to_owned()) {
            Ok(name) => name,
            Err(_) => socket.peer_addr()?.ip().into(),
        };
        let stream = connector.connect(name, socket).await.map_err(
            |error| match testrig_tls::cause(&error) {
                // This is how webpki refuses a certificate that has signed itself.
                Some(rustls::Error::InvalidCertificate(rustls::CertificateError::Other(_))) => {
                    Fault::refused(
                        "its certificate is not the one in `sslrootcert`, nor signed by that",
                    )
                }
                Some(rustls::Error::InvalidCertificate(why)) => Fault::refused(format!(
                    "its certificate is not trusted ({why}); give its authority as sslrootcert=FILE"
                )),
                _ => error.into(),
            },
        )?;
        if self.needs_newest
            && stream.get_ref().1.protocol_version() != Some(ProtocolVersion::TLSv1_3)
        {
            return Err(Fault::refused(
                "it does not speak the TLS of `ssl_min_protocol_version`",
            ));
        }
        let is_named = |shown| certificate::names(shown, host);
        if self.mode == Mode::VerifyFull && !shown(&stream).is_some_and(is_named) {
            return Err(Fault::refused(format!(
                "its certificate is not for {host}; use the name in the certificate"
            )));
        }
        Ok(stream)
    }
}

pub(super) fn shown(stream: &TlsStream<TcpStream>) -> Option<&CertificateDer<'static>> {
    stream.get_ref().1.peer_certificates()?.first()
}
