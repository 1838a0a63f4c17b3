//! The `[http]` table: what holds for every request.

use std::net::IpAddr;
use std::num::NonZeroU32;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use testrig_plan::{Auth, Header, Http, Invalid, Scalar, Target, Version};

use crate::PlanError;
use crate::draft::replace;
use crate::keys::{OneOrMany, Spanned};
use crate::source::Source;
use crate::step::headers;

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table, which starts with [http]")]
#[schemars(inline)]
pub(crate) struct HttpKeys {
    /// `"auto"` lets the server choose by ALPN. `"2"` without TLS is by prior knowledge. Default:
    /// `"auto"`.
    version: Option<Version>,
    /// Headers for every step. `Host` and `User-Agent` can be replaced.
    #[serde(default)]
    headers: IndexMap<String, Spanned<Scalar>>,
    /// Credentials for every step.
    auth: Option<Auth>,
    /// Each user keeps its own cookies. Default: true.
    cookies: Option<bool>,
    /// The most redirects that a step follows. A step that expects a 3xx follows none. Default: 10.
    redirects: Option<u8>,
    /// Offer gzip, brotli and zstd. Default: true.
    compression: Option<bool>,
    /// Each iteration makes new connections. Otherwise each user keeps its own. Default: false.
    new_connections: Option<bool>,
    /// So many users share each connection, each with a stream of its own. More than 1 means HTTP/2.
    /// WebSockets and gRPC calls share none. Default: 1.
    users_per_connection: Option<NonZeroU32>,
    /// Servers besides the target that steps, redirects and links may lead to. A redirect to any
    /// other server fails its step.
    other_servers: Option<Vec<Target>>,
    /// Addresses to use for a name, such as `{ "shop.test" = ["10.0.0.7", "10.0.0.8"] }`.
    /// Connections take them in turn.
    #[serde(default)]
    resolve: IndexMap<String, OneOrMany<IpAddr>>,
    /// An HTTP proxy for all requests, such as `"http://proxy:3128"`. A run on a hub uses no other.
    /// Default: in a local run, `HTTP_PROXY` or `HTTPS_PROXY`, except for loopback and `NO_PROXY`.
    proxy: Option<Spanned<String>>,
}

pub type FindProxy = fn(&Target) -> Result<Option<Target>, Invalid>;

#[derive(Debug, Default)]
pub(crate) struct OpenHttp {
    pub http: Http,
    pub headers: Vec<Header>,
    pub auth: Option<Auth>,
    pub redirects: u8,
    pub compression: bool,
    other_servers: Vec<Target>,
    pub proxy: Option<Target>,
    /// A function that names the proxy for each server, if the plan names none.
    pub find_proxy: Option<FindProxy>,
    /// With a target, a step cannot add a server.
    has_target: bool,
}

impl OpenHttp {
    /// A journey behaves as a browser does. The default is for one URL, which is sent as it is.
    pub fn of_journeys() -> Self {
        Self {
            http: Http {
                cookies: true,
                ..Http::default()
            },
            redirects: 10,
            compression: true,
            ..Self::default()
        }
    }

    pub fn lay(&mut self, source: &Source, keys: HttpKeys) -> Result<(), PlanError> {
        replace(&mut self.http.version, keys.version);
        replace(&mut self.http.cookies, keys.cookies);
        replace(&mut self.http.new_connections, keys.new_connections);
        self.http.users_per_connection =
            keys.users_per_connection.or(self.http.users_per_connection);
        replace(&mut self.redirects, keys.redirects);
        replace(&mut self.compression, keys.compression);
        replace(&mut self.other_servers, keys.other_servers);
        if let Some(url) = keys.proxy {
            let proxy = Target::of_proxy(url.get_ref());
            self.proxy = Some(proxy.map_err(|why| source.fault(url.span(), why))?);
        }
        self.auth = keys.auth.or(self.auth.take());
        let resolve = keys.resolve.into_iter();
        (self.http.resolve).extend(resolve.map(|(name, all)| (name.to_lowercase(), all.0)));
        self.headers = Header::overlay(&self.headers, headers(source, keys.headers)?);
        Ok(())
    }

    /// Whether a layer has set a key that says what a request has, or where it may go.
    pub fn shapes_requests(&self) -> bool {
        let usual = Self::of_journeys();
        !(self.headers.is_empty() && self.auth.is_none() && self.other_servers.is_empty())
            || self.http.users_per_connection.is_some()
            || (self.http.cookies, self.redirects, self.compression)
                != (usual.http.cookies, usual.redirects, usual.compression)
    }

    pub fn aim(&mut self, target: Option<&Target>) {
        self.has_target = target.is_some();
        self.http.base_path = target.map(|target| target.url().path().to_owned());
        for server in target.into_iter().chain(&self.other_servers) {
            if !self.http.servers.contains(&server.server()) {
                self.http.servers.push(server.server());
            }
        }
    }

    /// Finishes the settings, once all servers are known.
    pub fn close(&self) -> Result<Http, Invalid> {
        let mut http = self.http.clone();
        http.users_per_connection.take_if(|users| users.get() == 1);
        if http.users_per_connection.is_some() {
            let conflict = match http.version {
                Version::One => Some("HTTP/1.1"),
                _ => http.new_connections.then_some("new_connections"),
            };
            if let Some(setting) = conflict {
                return Err(Invalid::new(
                    format!("with {setting}, users cannot share a connection"),
                    "leave out either that or users_per_connection",
                ));
            }
            http.version = Version::Two;
        }
        for (number, server) in self.http.servers.iter().enumerate() {
            let proxy = match (&self.proxy, self.find_proxy) {
                (None, Some(find)) => find(server)?,
                (named, _) => named.clone(),
            };
            http.proxies
                .extend(proxy.map(|proxy| (number, proxy.server())));
        }
        Ok(http)
    }

    /// Load must not go to the very server that a target was given to avoid.
    pub fn number_of(&mut self, server: Target) -> Result<usize, Invalid> {
        let servers = &mut self.http.servers;
        match servers.iter().position(|known| *known == server) {
            Some(number) => {
                if server.basic_credentials().is_some() {
                    servers[number] = server;
                }
                Ok(number)
            }
            None if self.has_target && servers.iter().all(|known| known.url() != server.url()) => {
                Err(Invalid::new(
                    format!(
                        "this request names its own server, so the target {} would not be used",
                        servers[0]
                    ),
                    format!(
                        "write only its path, as in \"GET /items\", or add other_servers = [\"{server}\"] under [http]"
                    ),
                ))
            }
            None => {
                servers.push(server);
                Ok(servers.len() - 1)
            }
        }
    }
}
