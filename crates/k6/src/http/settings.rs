//! The options of a script that concern HTTP.

use std::collections::BTreeMap;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use ipnet::IpNet;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use testrig_plan::{Invalid, Target, Tls, Version};

use super::tls::{self, ClientCertificate};

/// How a script's requests are sent. The public fields are for a plan to fill.
#[derive(Clone)]
pub struct Settings {
    /// `insecureSkipTLSVerify` sets its `insecure`, so add a plan's to it and do not replace it.
    pub tls: Tls,
    /// The key of `tls.client`, in PEM.
    pub client_key: Option<String>,
    pub proxy: Proxy,
    /// Addresses to use for names. The script's `hosts` come first.
    pub resolve: BTreeMap<String, Vec<IpAddr>>,
    pub version: Version,
    /// The timeout of a request that sets none.
    pub timeout: Duration,
    /// A stream that has been silent for this long when the load cuts it off is taken to hang.
    pub longest_silence: Duration,
    /// How many agents share the script's `rps`.
    pub agents: u32,
    pub(super) batch: usize,
    pub(super) batch_per_host: usize,
    pub(super) blocked_addresses: Vec<IpNet>,
    pub(super) blocked_names: Vec<String>,
    pub(super) discards_bodies: bool,
    pub(super) dns: Dns,
    /// A port of 0 stands for the URL's own.
    pub(super) hosts: BTreeMap<String, SocketAddr>,
    pub(super) debug: Option<HttpDebug>,
    pub(super) redirects: u32,
    pub(super) closes_after_request: bool,
    pub(super) closes_after_iteration: bool,
    pub(super) keeps_cookies: bool,
    pub(super) requests_per_second: u32,
    pub(super) throws: bool,
    pub(super) certificates: Vec<ClientCertificate>,
    pub(super) ciphers: Vec<rustls::CipherSuite>,
    pub(super) user_agent: String,
}

#[derive(Clone, Default)]
pub enum Proxy {
    #[default]
    None,
    /// The proxy that the worker's variables name for each server.
    FromEnvironment,
    /// This proxy for all servers, with its credentials in base64.
    Given(Box<Target>, Option<String>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum HttpDebug {
    Headers,
    Full,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Dns {
    pub ttl: Duration,
    pub select: Select,
    pub policy: Policy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Select {
    First,
    Random,
    RoundRobin,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Policy {
    PreferIPv4,
    PreferIPv6,
    OnlyIPv4,
    OnlyIPv6,
    Any,
}

/// Longer times are cut to this, so that adding one to a clock cannot overflow.
const FOR_EVER: Duration = Duration::from_secs(10 * 365 * 24 * 3600);

impl Default for Settings {
    fn default() -> Self {
        Self {
            tls: Tls::default(),
            client_key: None,
            proxy: Proxy::None,
            resolve: BTreeMap::new(),
            version: Version::Auto,
            timeout: Duration::from_secs(60),
            longest_silence: Duration::from_secs(20),
            agents: 1,
            batch: 20,
            batch_per_host: 6,
            blocked_addresses: Vec::new(),
            blocked_names: Vec::new(),
            discards_bodies: false,
            dns: Dns {
                ttl: Duration::from_secs(300),
                select: Select::Random,
                policy: Policy::PreferIPv4,
            },
            hosts: BTreeMap::new(),
            debug: None,
            redirects: 10,
            closes_after_request: false,
            closes_after_iteration: false,
            keeps_cookies: false,
            requests_per_second: 0,
            throws: false,
            certificates: Vec::new(),
            ciphers: tls::all_ciphers(),
            user_agent: "Grafana k6/1.2.3".to_owned(),
        }
    }
}

type Setter = fn(&mut Settings, Value) -> Result<(), String>;

const A_SWITCH: &str = "write true or false";
const A_COUNT: &str = "write a whole number, or 0 for no limit";

/// Each option with the advice for a wrong value, and what it sets.
#[rustfmt::skip]
const OPTIONS: [(&str, &str, Setter); 20] = [
    ("batch", A_COUNT, |to, value| set(&mut to.batch, value)),
    ("batchPerHost", A_COUNT, |to, value| set(&mut to.batch_per_host, value)),
    ("blacklistIPs", "write a list such as ['10.0.0.0/8']", Settings::block_addresses),
    ("blockHostnames", "write a list such as ['*.example.com']", Settings::block_names),
    ("discardResponseBodies", A_SWITCH, |to, value| set(&mut to.discards_bodies, value)),
    ("dns", "write { ttl: '5m', select: 'random', policy: 'preferIPv4' }", Settings::set_dns),
    ("hosts", "write { 'shop.example': '10.0.0.7' }, with a port on either side if need be", Settings::set_hosts),
    ("httpDebug", "write 'headers' or 'full'", Settings::set_debug),
    ("insecureSkipTLSVerify", A_SWITCH, |to, value| set(&mut to.tls.insecure, value)),
    ("localIPs", "give each agent its own with `testrig agents set --ip-range`", |_, _| Err("one list of addresses cannot fit all agents".into())),
    ("maxRedirects", "write a whole number", |to, value| set(&mut to.redirects, value)),
    ("noConnectionReuse", A_SWITCH, |to, value| set(&mut to.closes_after_request, value)),
    ("noCookiesReset", A_SWITCH, |to, value| set(&mut to.keeps_cookies, value)),
    ("noVUConnectionReuse", A_SWITCH, |to, value| set(&mut to.closes_after_iteration, value)),
    ("rps", A_COUNT, |to, value| set(&mut to.requests_per_second, value)),
    ("throw", A_SWITCH, |to, value| set(&mut to.throws, value)),
    ("tlsAuth", "write [{ cert: open('client.pem'), key: open('client.key') }], with a key that is not encrypted", |to, value| tls::certificates(value).map(|all| to.certificates = all)),
    ("tlsVersion", "allow 'tls1.2' or 'tls1.3'", |to, value| tls::keep_versions(&mut to.ciphers, read(value)?)),
    ("tlsCipherSuites", "list one with ECDHE and AES-GCM or ChaCha20, such as TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256", |to, value| tls::keep_ciphers(&mut to.ciphers, read(value)?)),
    ("userAgent", "write a text", |to, value| set(&mut to.user_agent, value)),
];

impl Settings {
    /// Takes the options that concern HTTP out of a script's. An error names its option.
    pub fn from_options(options: &mut Map<String, Value>) -> Result<Self, (String, Invalid)> {
        let mut settings = Self::default();
        for (key, advice, setter) in OPTIONS {
            if let Some(value) = options.remove(key).filter(|value| !value.is_null()) {
                setter(&mut settings, value).map_err(|why| {
                    let problem = format!("the option `{key}` cannot be used: {why}");
                    (key.to_owned(), Invalid::new(problem, advice))
                })?;
            }
        }
        Ok(settings)
    }

    fn block_addresses(&mut self, value: Value) -> Result<(), String> {
        for range in read::<Vec<String>>(value)? {
            let parsed = range
                .parse()
                .map_err(|_| format!("`{range}` is no range of addresses"));
            self.blocked_addresses.push(parsed?);
        }
        Ok(())
    }

    fn block_names(&mut self, value: Value) -> Result<(), String> {
        let names = read::<Vec<String>>(value)?.into_iter();
        self.blocked_names = names.map(pattern).collect::<Result<_, _>>()?;
        Ok(())
    }

    fn set_dns(&mut self, value: Value) -> Result<(), String> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Keys {
            ttl: Option<Value>,
            select: Option<Select>,
            policy: Option<Policy>,
        }
        let (keys, dns) = (read::<Keys>(value)?, &mut self.dns);
        dns.select = keys.select.unwrap_or(dns.select);
        dns.policy = keys.policy.unwrap_or(dns.policy);
        if let Some(ttl) = keys.ttl {
            dns.ttl = match ttl.as_str() {
                Some("inf") => Some(FOR_EVER),
                Some(text) => duration(text),
                None => ttl.as_f64().and_then(milliseconds),
            }
            .ok_or_else(|| format!("{ttl} is no duration"))?;
        }
        Ok(())
    }

    fn set_hosts(&mut self, value: Value) -> Result<(), String> {
        for (name, to) in read::<BTreeMap<String, String>>(value)? {
            let address = (to.parse::<SocketAddr>())
                .or_else(|_| to.parse::<IpAddr>().map(|address| (address, 0).into()))
                .map_err(|_| format!("`{to}` is no IP address"))?;
            self.hosts.insert(pattern(name)?, address);
        }
        Ok(())
    }

    fn set_debug(&mut self, value: Value) -> Result<(), String> {
        self.debug = match value.as_bool().ok_or_else(|| read::<String>(value)) {
            Ok(is_on) => is_on.then_some(HttpDebug::Headers),
            Err(word) => match &*word? {
                "" => None,
                "full" => Some(HttpDebug::Full),
                _ => Some(HttpDebug::Headers),
            },
        };
        Ok(())
    }
}

fn read<T: DeserializeOwned>(value: Value) -> Result<T, String> {
    serde_json::from_value(value).map_err(|error| error.to_string())
}

fn set<T: DeserializeOwned>(field: &mut T, value: Value) -> Result<(), String> {
    read(value).map(|read| *field = read)
}

/// A host's name, which may start with a star.
fn pattern(name: String) -> Result<String, String> {
    match name.rfind('*') {
        Some(1..) => Err(format!("`{name}` has a star that is not its first letter")),
        _ => Ok(name.to_lowercase()),
    }
}

/// How well a [`pattern`] fits a host in small letters, if at all. A longer one fits better.
pub(super) fn fit(pattern: &str, host: &str) -> Option<usize> {
    match pattern.strip_prefix('*') {
        Some(end) => host.ends_with(end).then_some(end.len()),
        None => (pattern == host).then_some(usize::MAX),
    }
}

/// A number without a unit is milliseconds.
pub(super) fn duration(text: &str) -> Option<Duration> {
    match text.parse() {
        Ok(number) => milliseconds(number),
        Err(_) => humantime::parse_duration(text)
            .ok()
            .map(|time| time.min(FOR_EVER)),
    }
}

pub(super) fn milliseconds(number: f64) -> Option<Duration> {
    Duration::try_from_secs_f64((number / 1000.0).clamp(0.0, FOR_EVER.as_secs_f64())).ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn options_of_others_are_left() {
        let mut options = json!({"vus": 2, "batch": 3, "throw": null, "dns": {"ttl": "1.5s"}});
        let settings = Settings::from_options(options.as_object_mut().unwrap()).unwrap();
        assert_eq!((settings.batch, settings.dns.ttl.as_millis()), (3, 1500));
        assert_eq!(options, json!({"vus": 2}));
    }

    #[test]
    fn what_cannot_work_is_refused_with_its_key() {
        for (mut options, words) in [
            (json!({"batch": -1}), "whole number"),
            (json!({"blacklistIPs": ["10.0.0"]}), "`10.0.0` is no range"),
            (json!({"blockHostnames": ["a.*.test"]}), "star"),
            (json!({"dns": {"ttl": "soon"}}), "no duration"),
            (json!({"dns": {"select": "last"}}), "roundRobin"),
            (
                json!({"hosts": {"a.test": "b.test"}}),
                "`b.test` is no IP address",
            ),
            (json!({"localIPs": "10.0.0.1"}), "--ip-range"),
            (
                json!({"tlsAuth": [{"cert": "a", "key": "b", "password": "c"}]}),
                "password",
            ),
            (
                json!({"tlsAuth": [{"cert": "a", "key": "b"}]}),
                "certificate 1",
            ),
            (json!({"tlsVersion": {"max": "tls1.1"}}), "TLS 1.2 and 1.3"),
            (json!({"tlsVersion": "tls9"}), "`tls9`"),
            (
                json!({"tlsCipherSuites": ["TLS_RSA_WITH_RC4_128_SHA"]}),
                "none of these",
            ),
        ] {
            let options = options.as_object_mut().unwrap();
            let own = options.keys().next().cloned();
            let (key, invalid) = Settings::from_options(options).err().unwrap();
            assert_eq!(Some(key), own);
            assert!(invalid.sentence().contains(words), "{}", invalid.sentence());
        }
    }
}
