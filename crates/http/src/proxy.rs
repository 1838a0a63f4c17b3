//! The HTTP proxy of a target.

use testrig_net::ProxyVariable;
use testrig_plan::{Invalid, Target};
use tokio::net::TcpStream;
use url::Url;

pub(crate) struct Proxy {
    pub url: Url,
    /// A whole header line, or nothing.
    pub authorization: String,
    /// The proxy is asked for a tunnel. Otherwise it is sent each request, with a whole URL.
    pub tunnels: bool,
}

impl Proxy {
    /// `credentials` are in base64.
    pub fn new(proxy: &Target, credentials: Option<String>, tunnels: bool) -> Self {
        Self {
            url: proxy.url().clone(),
            authorization: testrig_net::authorization_line(credentials.as_deref()),
            tunnels,
        }
    }

    pub async fn tunnel(&self, socket: TcpStream, to: &Url) -> Result<TcpStream, String> {
        let (host, port) = host_and_port(to);
        let server = format!("{host}:{port}");
        let tunnel = testrig_net::tunnel(socket, &server, &self.authorization).await;
        tunnel.map_err(|error| error.to_string())
    }
}

fn host_and_port(url: &Url) -> (&str, u16) {
    (
        url.host_str().unwrap_or_default(),
        url.port_or_known_default().unwrap_or_default(),
    )
}

/// The proxy that this process's variables name for `server`. Loopback has none.
pub fn proxy_from_environment(server: &Target) -> Result<Option<Target>, Invalid> {
    let (host, port) = host_and_port(server.url());
    let read = |ProxyVariable { name, value }| {
        Target::of_proxy(&value).map_err(|why| {
            Invalid::new(
                format!("{name} cannot be used: {why}"),
                "or list the server in NO_PROXY",
            )
        })
    };
    testrig_net::proxy_variable(server.url().scheme(), host, port)
        .filter(|_| !server.is_loopback())
        .map(read)
        .transpose()
}
