//! A server that no plan has listed.

use std::net::{IpAddr, SocketAddr};
use std::sync::OnceLock;

use rustls::{CipherSuite, ClientConfig};
use testrig_plan::{Target, Tls, Version};

use crate::PrepareError;
use crate::endpoint::{TargetServer, host_of, version_for};
use crate::tls::{Connector, trust};

/// How all servers of a script are spoken to.
pub struct ServerSettings {
    tls: Tls,
    ciphers: Vec<CipherSuite>,
    version: Version,
    /// Servers that are known by name share one copy of the platform's roots.
    config_for_names: OnceLock<Result<ClientConfig, rustls::Error>>,
}

/// One origin, and the way to it. All users of a worker share it.
pub struct Server(pub(crate) TargetServer);

impl ServerSettings {
    /// Only these `ciphers` are offered, and only the versions of TLS that they belong to.
    pub fn new(tls: Tls, ciphers: Vec<CipherSuite>, version: Version) -> Self {
        Self {
            tls,
            ciphers,
            version,
            config_for_names: OnceLock::new(),
        }
    }

    /// `addresses` are those of the proxy, if there is one. A proxy comes with its credentials in
    /// base64. `identity` is a client's chain and its key, in PEM.
    pub fn server(
        &self,
        origin: &Target,
        proxy: Option<(&Target, Option<String>)>,
        addresses: Vec<SocketAddr>,
        identity: Option<(&str, &str)>,
    ) -> Result<Server, PrepareError> {
        let (host, version) = (host_of(origin.url()), version_for(origin, self.version));
        let tls = (origin.url().scheme() == "https").then(|| {
            let config = match host.parse() {
                Ok(address) => self.config(Some(address)),
                Err(_) => (self.config_for_names.get_or_init(|| self.config(None))).clone(),
            };
            let config = config.map_err(|_| PrepareError::NoCipher)?;
            Connector::with_config(host, config, identity, version)
        });
        let server = TargetServer::new(origin, proxy, addresses, tls.transpose()?, version);
        Ok(Server(server))
    }

    fn config(&self, address: Option<IpAddr>) -> Result<ClientConfig, rustls::Error> {
        trust(&self.tls).into_config_offering(address, |one| self.ciphers.contains(&one.suite()))
    }
}
