//! What all users of a worker share: the servers that the script has named, and its limit on requests.

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use testrig_http::{Server, ServerSettings, addresses_of, proxy_from_environment};
use testrig_plan::{Protocol, Target, Tls};
use testrig_protocol::Cause;
use tokio::sync::OnceCell;

use super::address::Address;
use super::error::RequestError;
use super::settings::{Policy, Proxy, Select, Settings, fit};
use super::streams::grpc::Schemas;

/// Beyond this many servers, the one that expires first is forgotten.
const MOST_SERVERS: usize = 1024;
/// A failed lookup is tried again after this.
const FAILURE_TTL: Duration = Duration::from_secs(1);

/// What tells one server from another.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Origin {
    pub is_secure: bool,
    /// The host in small letters. An IPv6 address has its brackets.
    pub host: String,
    pub port: u16,
    pub protocol: Protocol,
    pub tls: Option<Arc<OwnTls>>,
}

/// The settings of one connection, in place of the run's. Certificates and keys are in PEM.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct OwnTls {
    pub authorities: Option<String>,
    /// A chain and its key.
    pub identity: Option<(String, String)>,
    /// The name that the server's certificate must have.
    pub name: Option<String>,
}

impl Origin {
    pub fn of(address: &Address, protocol: Protocol) -> Result<Self, RequestError> {
        let invalid =
            |port| RequestError::invalid(1210, format!("dial tcp: address {port}: invalid port"));
        Ok(Self {
            is_secure: address.is_secure(),
            host: address.host().to_ascii_lowercase(),
            port: address.port().map_err(invalid)?,
            protocol,
            tls: None,
        })
    }
}

/// The result of a lookup, and when it has to be made again.
#[derive(Clone)]
struct Lookup {
    server: Result<Arc<Server>, RequestError>,
    expires: Instant,
}

pub(crate) struct Network {
    pub(super) settings: Settings,
    pub(super) schemas: Schemas,
    server_settings: ServerSettings,
    lookups: Mutex<HashMap<Origin, Arc<OnceCell<Lookup>>>>,
    /// The earliest time of the next request under `rps`.
    next_turn: Mutex<Instant>,
}

impl Network {
    pub fn new(settings: Settings) -> Self {
        let (tls, ciphers) = (settings.tls.clone(), settings.ciphers.clone());
        Self {
            server_settings: ServerSettings::new(tls, ciphers, settings.version),
            schemas: Schemas::default(),
            lookups: Mutex::default(),
            next_turn: Instant::now().into(),
            settings,
        }
    }

    /// Takes a turn under `rps`, and says when it is.
    pub(super) fn take_turn(&self) -> Option<Instant> {
        let gap = Duration::from_secs(self.settings.agents.into())
            .checked_div(self.settings.requests_per_second)?;
        let mut next = self
            .next_turn
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let turn = Instant::now().max(*next);
        *next = turn + gap;
        Some(turn)
    }

    /// The server of an origin, and when it has to be looked up again.
    pub(super) async fn reach(
        &self,
        origin: &Origin,
        deadline: Instant,
    ) -> Result<(Arc<Server>, Instant), RequestError> {
        let lookup = tokio::time::timeout_at(deadline.into(), self.look_up(origin)).await;
        let lookup = lookup.map_err(|_| Cause::ConnectTimeout)?;
        Ok((lookup.server?, lookup.expires))
    }

    /// Users who ask for the same origin at once share one lookup.
    async fn look_up(&self, origin: &Origin) -> Lookup {
        let find = || async {
            let server = self.find(origin).await;
            let ttl = if server.is_ok() {
                self.settings.dns.ttl
            } else {
                FAILURE_TTL
            };
            Lookup {
                server,
                expires: Instant::now() + ttl,
            }
        };
        self.entry(origin).get_or_init(find).await.clone()
    }

    fn entry(&self, origin: &Origin) -> Arc<OnceCell<Lookup>> {
        let mut lookups = self.lookups.lock().unwrap_or_else(PoisonError::into_inner);
        let now = Instant::now();
        let expiry = |entry: &OnceCell<Lookup>| entry.get().map(|lookup| lookup.expires);
        match lookups.get(origin) {
            Some(entry) if expiry(entry).is_none_or(|expires| expires > now) => {
                return entry.clone();
            }
            None if lookups.len() >= MOST_SERVERS => {
                let first = lookups.iter().min_by_key(|(_, entry)| expiry(entry));
                if let Some(first) = first.map(|(origin, _)| origin.clone()) {
                    lookups.remove(&first);
                }
            }
            _ => {}
        }
        let entry = Arc::<OnceCell<_>>::default();
        lookups.insert(origin.clone(), entry.clone());
        entry
    }

    async fn find(&self, origin: &Origin) -> Result<Arc<Server>, RequestError> {
        let (settings, Origin { host, port, .. }) = (&self.settings, origin);
        if (settings.blocked_names.iter()).any(|pattern| fit(pattern, host).is_some()) {
            return Err(RequestError::blocked_name());
        }
        let scheme = if origin.is_secure { "https" } else { "http" };
        let target_at = |host: &str| {
            let target = format!("{scheme}://{host}:{port}").parse::<Target>();
            target
                .map(|one| one.speaking(origin.protocol))
                .map_err(|_| RequestError::unknown_host())
        };
        let target = target_at(host)?;
        let proxy = match &settings.proxy {
            Proxy::None => None,
            Proxy::Given(proxy, credentials) => Some((Target::clone(proxy), credentials.clone())),
            Proxy::FromEnvironment => proxy_from_environment(&target)
                .map_err(|invalid| RequestError::invalid(1000, invalid.sentence()))?
                .map(|proxy| (proxy.clone(), proxy.basic_credentials())),
        };
        let first_hop = proxy.as_ref().map_or(&target, |(proxy, _)| proxy).url();
        let addresses = self.addresses(
            first_hop.host_str().unwrap_or_default(),
            first_hop.port_or_known_default().unwrap_or_default(),
        );
        let addresses = addresses.await?;
        let proxy = proxy
            .as_ref()
            .map(|(proxy, credentials)| (proxy, credentials.clone()));
        let server = match origin.tls.as_deref() {
            None => (self.server_settings).server(&target, proxy, addresses, self.identity(host)),
            Some(OwnTls {
                authorities,
                identity,
                name,
            }) => {
                let certificates = authorities.clone().or(settings.tls.certificates.clone());
                let tls = Tls {
                    certificates,
                    ..settings.tls.clone()
                };
                let identity = identity.as_ref().map(|(chain, key)| (&**chain, &**key));
                let target = target_at(name.as_ref().unwrap_or(host))?;
                let own = ServerSettings::new(tls, settings.ciphers.clone(), settings.version);
                own.server(&target, proxy, addresses, identity.or(self.identity(host)))
            }
        };
        server
            .map(Arc::new)
            .map_err(|why| RequestError::invalid(1300, why.to_string()))
    }

    async fn addresses(&self, host: &str, port: u16) -> Result<Vec<SocketAddr>, RequestError> {
        let (settings, bare) = (&self.settings, host.trim_matches(['[', ']']));
        let mut addresses = match (self.override_of(host, port), settings.resolve.get(bare)) {
            (Some(address), _) => vec![address],
            (_, Some(given)) => given.iter().map(|&one| (one, port).into()).collect(),
            _ if let Ok(address) = bare.parse::<IpAddr>() => vec![(address, port).into()],
            _ => self.choose(addresses_of(bare, port).await?),
        };
        if addresses.is_empty() {
            return Err(RequestError::unknown_host());
        }
        let blocked = &settings.blocked_addresses;
        addresses.retain(|one| {
            !blocked
                .iter()
                .any(|range| range.contains(&one.ip().to_canonical()))
        });
        match addresses.is_empty() {
            true => Err(RequestError::blocked_address()),
            false => Ok(addresses),
        }
    }

    /// The entry of `hosts` that fits best. One with the port beats one without.
    fn override_of(&self, host: &str, port: u16) -> Option<SocketAddr> {
        let best = |name: &str| {
            let hosts = self.settings.hosts.iter();
            hosts
                .filter_map(|(pattern, &to)| Some((fit(pattern, name)?, to)))
                .max()
        };
        let (_, to) = best(&format!("{host}:{port}")).or_else(|| best(host))?;
        Some(if to.port() == 0 {
            (to.ip(), port).into()
        } else {
            to
        })
    }

    /// The addresses that the option `dns` allows. Connections take them in turn, from a random start.
    fn choose(&self, mut found: Vec<SocketAddr>) -> Vec<SocketAddr> {
        let has = |is_v4| found.iter().any(|one| one.is_ipv4() == is_v4);
        let is_v4 = match self.settings.dns.policy {
            Policy::PreferIPv4 => Some(has(true)),
            Policy::PreferIPv6 => Some(!has(false)),
            Policy::OnlyIPv4 => Some(true),
            Policy::OnlyIPv6 => Some(false),
            Policy::Any => None,
        };
        found.retain(|one| is_v4.is_none_or(|is_v4| one.is_ipv4() == is_v4));
        if self.settings.dns.select == Select::First {
            found.truncate(1);
        }
        found
    }

    /// The chain and the key to show to a host: those that name it, or else the first.
    fn identity(&self, host: &str) -> Option<(&str, &str)> {
        let (settings, all) = (&self.settings, &self.settings.certificates);
        let names_it = |pattern: &String| fit(&pattern.to_lowercase(), host).is_some();
        let named = all
            .iter()
            .find(|one| one.domains.iter().flatten().any(names_it));
        let own = named.or(all.first()).map(|one| (&*one.cert, &*one.key));
        own.or(settings
            .tls
            .client
            .as_deref()
            .zip(settings.client_key.as_deref()))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn network(mut options: Value) -> Network {
        Network::new(Settings::from_options(options.as_object_mut().unwrap()).unwrap())
    }

    fn origin(host: &str) -> Origin {
        Origin {
            is_secure: false,
            host: host.to_owned(),
            port: 80,
            protocol: Protocol::Http,
            tls: None,
        }
    }

    #[test]
    fn the_entry_of_hosts_that_fits_best_wins() {
        let network = network(json!({"hosts": {
            "*.test": "127.0.0.1", "*.a.test": "127.0.0.2", "B.a.test": "127.0.0.3", "b.a.test:81": "[::1]:9",
        }}));
        let to = |host, port| network.override_of(host, port).map(|to| to.to_string());
        assert_eq!(to("a.test", 80).unwrap(), "127.0.0.1:80");
        assert_eq!(to("c.a.test", 80).unwrap(), "127.0.0.2:80");
        assert_eq!(to("b.a.test", 80).unwrap(), "127.0.0.3:80");
        assert_eq!(to("b.a.test", 81).unwrap(), "[::1]:9");
        assert_eq!(to("test", 80), None);
    }

    #[test]
    fn the_option_dns_chooses_among_addresses() {
        let all = ["[::1]:1", "127.0.0.1:1", "127.0.0.2:1"].map(|one| one.parse().unwrap());
        let chosen = |dns, found: &[SocketAddr]| network(json!({"dns": dns})).choose(found.into());
        assert_eq!(chosen(json!({}), &all), all[1..]);
        assert_eq!(chosen(json!({}), &all[..1]), all[..1]);
        assert_eq!(chosen(json!({"select": "first"}), &all), all[1..2]);
        assert_eq!(chosen(json!({"policy": "any"}), &all), all);
        assert_eq!(chosen(json!({"policy": "onlyIPv6"}), &all[1..]), []);
    }

    #[tokio::test]
    async fn a_lookup_lasts_for_its_ttl_and_their_number_is_bounded() {
        for (ttl, is_kept) in [("inf", true), ("0", false)] {
            let network = network(json!({"dns": {"ttl": ttl}, "hosts": {"*": "127.0.0.1"}}));
            let server = async |host: &str| network.look_up(&origin(host)).await.server.unwrap();
            assert_eq!(Arc::ptr_eq(&server("a").await, &server("a").await), is_kept);
            for number in 0..MOST_SERVERS + 5 {
                server(&format!("a{number}")).await;
            }
            assert_eq!(network.lookups.lock().unwrap().len(), MOST_SERVERS);
        }
    }

    #[test]
    fn agents_share_the_limit_on_requests() {
        assert_eq!(network(json!({})).take_turn(), None);
        let mut network = network(json!({"rps": 2}));
        network.settings.agents = 2000;
        let [first, second] = [(); 2].map(|()| network.take_turn().unwrap());
        assert_eq!(second - first, Duration::from_secs(1000));
    }
}
