//! The servers of a run.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use testrig_load::Workloads;
use testrig_plan::{Http, Plan, Protocol, Secrets};
use testrig_protocol::{Cause, units};
use tokio::task::JoinSet;
use url::{Position, Url};

use crate::endpoint::{TargetServer, host_of};
use crate::message::RequestError;
use crate::multiplexed::Sharing;

/// Time for a lost first packet to be sent again.
const LONGEST_TRIAL: Duration = Duration::from_secs(4);

#[derive(Debug, thiserror::Error)]
pub enum PrepareError {
    #[error("the host name {0} cannot be resolved; check its spelling")]
    Unresolved(String),
    #[error("the client certificate cannot be used: {0}")]
    Identity(String),
    #[error("none of the chosen ciphers is one that testrig has")]
    NoCipher,
    #[error(
        "its source address {0} cannot reach {1}, which the machine's own can; check the range, the mask, the interface and any firewall"
    )]
    OutOfReach(String, String),
}

/// All servers that a run may send requests to, and how it speaks to them.
pub struct Web {
    pub(crate) endpoints: Vec<TargetServer>,
    pub(crate) cookies: bool,
    pub(crate) timeout: Duration,
    pub(crate) sharing: Option<Sharing>,
    /// The attachment that has the schema of the gRPC steps.
    pub(crate) schema: Option<usize>,
}

impl Web {
    /// Looks the servers' names up, once.
    pub async fn prepare(
        plan: &Plan,
        http: &Http,
        secrets: &Secrets,
    ) -> Result<Self, PrepareError> {
        let mut endpoints = Vec::new();
        for (number, server) in http.servers.iter().enumerate() {
            let proxy = http
                .proxies
                .iter()
                .find(|(own, _)| *own == number)
                .map(|(_, proxy)| proxy);
            endpoints
                .push(TargetServer::prepare((server, proxy), (http, &plan.tls), secrets).await?);
        }
        let mut unknown = endpoints.iter().filter(|one| one.addresses.is_empty());
        // A replay needs only one of its two, and finds the other unreachable.
        if let Some(one) = unknown.nth(plan.work.replay().map_or(0, |_| endpoints.len() - 1)) {
            let whose = one.proxy.as_ref().map_or("", |_| " of the proxy");
            return Err(PrepareError::Unresolved(format!(
                "{}{whose}",
                host_of(one.first_hop())
            )));
        }
        Ok(Self {
            endpoints,
            cookies: http.cookies,
            schema: http.schema,
            sharing: http.users_per_connection.map(Sharing::new),
            timeout: plan.timeouts.request.get(),
        })
    }

    /// An empty list of workloads, for users who speak to these servers from these `sources`.
    pub fn workloads(&self, sources: Vec<Ipv4Addr>) -> Workloads {
        let (mut workloads, servers) = (Workloads::default(), self.endpoints.iter());
        workloads.descriptors_per_user = self.endpoints.len() as u64;
        workloads.server_addresses = servers.map(|one| one.addresses.len()).min().unwrap_or(1);
        workloads.sources = sources;
        workloads
    }

    /// A server that the machine's own address cannot reach either is not the fault of a source address.
    pub async fn try_sources(self: &Arc<Self>, sources: &[Ipv4Addr]) -> Result<(), PrepareError> {
        let attempts = JoinSet::from_iter(sources.iter().map(|&source| {
            let web = self.clone();
            async move {
                Some((
                    source,
                    web.out_of_reach(Some(source)).await?.authority().to_owned(),
                ))
            }
        }));
        let mut cut_off = Vec::from_iter(attempts.join_all().await.into_iter().flatten());
        cut_off.sort();
        match cut_off.first() {
            Some((_, server)) if self.out_of_reach(None).await.is_none() => {
                let sources = cut_off.iter().map(|(source, _)| source.to_string());
                Err(PrepareError::OutOfReach(
                    units::list(sources, 8),
                    server.clone(),
                ))
            }
            _ => Ok(()),
        }
    }

    /// The first server that `source`, or else the machine's own address, gets no answer from. A
    /// refusal is an answer.
    async fn out_of_reach(&self, source: Option<Ipv4Addr>) -> Option<&Url> {
        for endpoint in &self.endpoints {
            let dialled = tokio::time::timeout(LONGEST_TRIAL, endpoint.dial(source)).await;
            if !matches!(dialled, Ok(Ok(_) | Err(Cause::Refused))) {
                return Some(endpoint.first_hop());
            }
        }
        None
    }

    pub(crate) fn url(&self, server: usize, path: &str) -> Url {
        let own = &self.endpoints[server].url;
        let whole = [&own[..Position::BeforePath], path].concat();
        whole.parse().unwrap_or_else(|_| own.clone())
    }

    /// The URL that a request with this `host` header has in the eyes of a cookie.
    pub(crate) fn url_for_cookies(&self, server: usize, host: Option<&str>, path: &str) -> Url {
        let endpoint = &self.endpoints[server];
        // Browsers take loopback for secure.
        let scheme = if endpoint.is_loopback {
            "https"
        } else {
            endpoint.url.scheme()
        };
        let renamed = host.and_then(|host| format!("{scheme}://{host}{path}").parse().ok());
        renamed.unwrap_or_else(|| self.url(server, path))
    }

    /// The server and the path that a link on `page` leads to. A `host` header is another name of the server `own`.
    pub(crate) fn resolve(
        &self,
        page: &Url,
        link: &str,
        (own, host): (usize, Option<&str>),
    ) -> Result<(usize, String), RequestError> {
        // The servers are known by their URLs in HTTP.
        let as_http = link.strip_prefix("ws").filter(|rest| {
            self.endpoints[own].protocol == Protocol::WebSocket
                && (rest.starts_with("://") || rest.starts_with("s://"))
        });
        let as_http = as_http.map(|rest| format!("http{rest}"));
        let found = page
            .join(as_http.as_deref().unwrap_or(link))
            .ok()
            .and_then(|url| {
                let named = self.endpoints.iter().position(|one| {
                    one.url.origin() == url.origin() && one.protocol == self.endpoints[own].protocol
                });
                let renamed = || {
                    let real = &self.endpoints[own].url;
                    let alias = Url::parse(&format!("{}://{}", real.scheme(), host?)).ok()?;
                    let is_same = (url.scheme(), url.host()) == (alias.scheme(), alias.host());
                    (is_same && [alias.port(), real.port()].contains(&url.port())).then_some(own)
                };
                Some((
                    named.or_else(renamed)?,
                    url[Position::BeforePath..Position::AfterQuery].to_owned(),
                ))
            });
        found.ok_or_else(|| (Cause::Elsewhere, format!("it leads to {link}")))
    }
}
