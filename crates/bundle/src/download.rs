//! Downloads one file, by way of redirects and the environment's proxy.

use std::thread;
use std::time::{Duration, Instant};

use bytes::Bytes;
use testrig_http::{
    Channel, Incoming, Outgoing, ServerSettings, Start, Streams, addresses_of,
    proxy_from_environment,
};
use testrig_plan::{Target, Tls, Version};
use testrig_protocol::Cause;
use testrig_protocol::handshake::VERSION;
use url::Position;

use crate::address::module_url;

const LONGEST_DOWNLOAD: Duration = Duration::from_secs(60);
const MOST_REDIRECTS: usize = 10;

/// Blocks until the file has come. `login` is in base64, and goes only to the target's own server.
pub(crate) fn download(target: &Target, login: Option<&str>) -> Result<Vec<u8>, String> {
    // The caller may be inside a runtime, which must not be blocked on from within.
    let on_own_runtime = || {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build();
        let runtime = runtime.map_err(|error| error.to_string())?;
        let body = runtime.block_on(follow(target, login));
        runtime.shutdown_background();
        body
    };
    thread::scope(|scope| {
        let thread = thread::Builder::new().spawn_scoped(scope, on_own_runtime);
        let outcome = thread.map_err(|error| error.to_string())?.join();
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

async fn follow(first: &Target, login: Option<&str>) -> Result<Vec<u8>, String> {
    let (mut target, deadline) = (first.clone(), Instant::now() + LONGEST_DOWNLOAD);
    for _ in 0..=MOST_REDIRECTS {
        let login = login.filter(|_| target.url().origin() == first.url().origin());
        let mut response = get(&target, login, deadline).await?;
        let mut headers = response.headers();
        let location = headers.find(|(name, _)| name.eq_ignore_ascii_case(b"location"));
        let location = location.map(|(_, value)| String::from_utf8_lossy(value).into_owned());
        drop(headers);
        match (response.status, location) {
            (200, _) => return response.take_body().map_err(|why| why.name().to_owned()),
            (301..=303 | 307 | 308, Some(location)) => {
                let next = target.url().join(&location);
                let next = next.map_err(|why| format!("it redirects to `{location}`: {why}"))?;
                target = module_url(next.as_str())?;
            }
            (status, _) => {
                return Err(format!(
                    "the server answered with status {status}; check the URL"
                ));
            }
        }
    }
    Err(format!("it redirects more than {MOST_REDIRECTS} times"))
}

async fn get(target: &Target, login: Option<&str>, deadline: Instant) -> Result<Incoming, String> {
    let proxy = proxy_from_environment(target).map_err(|why| why.to_string())?;
    let hop = proxy.as_ref().unwrap_or(target).url();
    let host = hop.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let addresses = addresses_of(host, hop.port_or_known_default().unwrap_or_default()).await;
    let addresses =
        addresses.map_err(|_| format!("the name {host} cannot be resolved; {DETOUR}"))?;
    let ciphers = testrig_tls::provider().cipher_suites.clone();
    let ciphers = ciphers.iter().map(|cipher| cipher.suite()).collect();
    let proxy = (proxy.as_ref()).map(|proxy| (proxy, proxy.basic_credentials()));
    let server = ServerSettings::new(Tls::default(), ciphers, Version::Auto)
        .server(&target.server(), proxy, addresses, None)
        .map_err(|why| why.to_string())?;

    let url = target.url();
    let (path, host) = (&url[Position::BeforePath..], url.authority());
    let login = String::from_iter(login.map(|login| format!("Authorization: Basic {login}\r\n")));
    let head = format!(
        "GET {path} HTTP/1.1\r\nHost: {host}\r\nUser-Agent: testrig/{VERSION}\r\nAccept-Encoding: gzip\r\n{login}\r\n"
    );
    let request = Outgoing::framed(head.into_bytes(), &Bytes::new(), true);
    let time_left = deadline.saturating_duration_since(Instant::now());
    let mut channel = Channel::new(server.into(), None);
    let delivery = channel
        .send(&request, (true, Streams::None), Start::now(), time_left)
        .await;
    let Some((cause, detail)) = delivery.error else {
        return Ok(delivery.incoming);
    };
    let advice = match cause {
        Cause::Certificate => "name the file of its authority's certificate in SSL_CERT_FILE",
        _ => DETOUR,
    };
    Err(match detail.is_empty() {
        true => format!("{}; {advice}", cause.name()),
        false => format!("{} ({detail}); {advice}", cause.name()),
    })
}

const DETOUR: &str = "check the URL and HTTPS_PROXY, or import a local copy";
