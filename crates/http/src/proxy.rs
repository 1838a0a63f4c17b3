//! HTTP proxies: which one the environment names, and tunnels through one.

use hyper_util::client::proxy::matcher::Matcher;
use testrig_plan::{Invalid, Target};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use url::Url;

use crate::codec::Decoder;

pub(crate) struct Proxy {
    pub url: Url,
    /// A whole header line, or nothing.
    pub authorization: String,
    /// It is asked for a tunnel. Otherwise it is sent each request, with a whole URL.
    pub tunnels: bool,
}

impl Proxy {
    /// `credentials` are in base64.
    pub fn new(proxy: &Target, credentials: Option<String>, tunnels: bool) -> Self {
        let line = credentials.map(|pair| format!("Proxy-Authorization: Basic {pair}\r\n"));
        Self {
            url: proxy.url().clone(),
            authorization: line.unwrap_or_default(),
            tunnels,
        }
    }

    pub async fn tunnel(&self, mut socket: TcpStream, to: &Url) -> Result<TcpStream, String> {
        let place = format!(
            "{}:{}",
            to.host_str().unwrap_or_default(),
            to.port_or_known_default().unwrap_or_default()
        );
        let request = format!(
            "CONNECT {place} HTTP/1.1\r\nHost: {place}\r\n{}\r\n",
            self.authorization
        );
        let broken = |error: std::io::Error| error.to_string();
        socket.write_all(request.as_bytes()).await.map_err(broken)?;
        let (mut decoder, mut buffer) = (Decoder::new(true), vec![0; 1024]);
        loop {
            // What follows the head is the server's, which speaks first in HTTP/2.
            let length = socket.peek(&mut buffer).await.map_err(broken)?;
            let length =
                memchr::memchr(b'\n', &buffer[..length]).map_or(length.max(1), |end| end + 1);
            socket
                .read_exact(&mut buffer[..length])
                .await
                .map_err(broken)?;
            match decoder.feed(&buffer[..length], |_| {}) {
                Ok(None) => {}
                Ok(Some(response)) if response.status / 100 == 2 => return Ok(socket),
                Ok(Some(response)) => {
                    return Err(format!("it answered with status {}", response.status));
                }
                Err(_) => return Err("its answer is not HTTP".to_owned()),
            }
        }
    }
}

/// The proxy that this process's variables name for `server`. Loopback has none.
pub fn proxy_from_environment(server: &Target) -> Result<Option<Target>, Invalid> {
    let read = |name: &str| {
        let mut values = [name.to_lowercase(), name.to_owned()]
            .into_iter()
            .flat_map(std::env::var);
        values.find(|value| !value.trim().is_empty())
    };
    let name = format!("{}_PROXY", server.url().scheme().to_uppercase());
    match read(&name) {
        Some(proxy)
            if !server.is_loopback()
                && !is_exempt(server, &read("NO_PROXY").unwrap_or_default()) =>
        {
            let unusable = |why| {
                Invalid::new(
                    format!("{name} cannot be used: {why}"),
                    "or list the server in NO_PROXY",
                )
            };
            Target::of_proxy(&proxy).map(Some).map_err(unusable)
        }
        _ => Ok(None),
    }
}

fn is_exempt(server: &Target, list: &str) -> bool {
    let port = format!(
        ":{}",
        server.url().port_or_known_default().unwrap_or_default()
    );
    let entries = list
        .split([',', ' '])
        .map(|entry| entry.strip_suffix(&port).unwrap_or(entry));
    let entries = Vec::from_iter(
        entries.map(|entry| entry.trim_start_matches("*.").trim_matches(['[', ']'])),
    );
    let matcher = Matcher::builder()
        .all("http://proxy")
        .no(entries.join(",").to_lowercase())
        .build();
    entries.contains(&"*")
        || server
            .server()
            .to_string()
            .parse()
            .is_ok_and(|uri| matcher.intercept(&uri).is_none())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_names_domains_addresses_ranges_and_ports() {
        for (url, list, expected) in [
            ("http://api.shop.test", "other.test, .SHOP.test", true),
            ("http://api.shop.test", "*.shop.test", true),
            ("http://myshop.test", "shop.test", false),
            ("http://shop.test:8080", "shop.test:8080", true),
            ("http://shop.test:8080", "shop.test:9", false),
            ("http://10.1.2.3", "10.0.0.0/8", true),
            ("http://10.1.2.3", "*", true),
            ("http://[fd00::1]", "fd00::1", true),
            ("http://shop.test", "", false),
        ] {
            assert_eq!(
                is_exempt(&url.parse().unwrap(), list),
                expected,
                "{url} {list}"
            );
        }
    }
}
