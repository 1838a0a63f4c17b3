//! A reverse proxy that records, and keeps a browser on itself.

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use hyper::header::{HOST, HeaderName};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use testrig_http::Caller;

use testrig_protocol::Cause;
use tokio::net::TcpListener;
use tokio::sync::{Mutex, mpsc};
use tokio::task::JoinSet;

use crate::record::continues_a_host;
use crate::{Exchange, Line, Request, placeholders, wire};

const LARGEST_BODY: usize = 16 << 20;
/// The exchanges that may wait. When the queue is full, answers wait for the recorder.
const QUEUE: usize = 64;
/// These headers would lead a browser past the proxy, or describe a body that it does not get.
const WITHHELD: [&str; 3] = ["strict-transport-security", "alt-svc", "content-encoding"];

/// An exchange, or why a request is not recorded.
type Captured = Result<Exchange, String>;

/// A recording proxy, whose connections close when it is dropped.
pub struct Proxy {
    pub address: SocketAddr,
    captures: mpsc::Receiver<Captured>,
    _listening: JoinSet<()>,
}

struct Relay {
    line: Line,
    captures: mpsc::Sender<Captured>,
}

impl Proxy {
    pub async fn start(address: &str, line: Line) -> io::Result<Self> {
        let listener = TcpListener::bind(address).await?;
        let (address, (sender, captures)) = (listener.local_addr()?, mpsc::channel(QUEUE));
        let relay = Arc::new(Relay {
            line,
            captures: sender,
        });
        let mut listening = JoinSet::new();
        listening.spawn(async move {
            let mut connections = JoinSet::new();
            loop {
                while connections.try_join_next().is_some() {}
                let Ok((socket, _)) = listener.accept().await else {
                    tokio::time::sleep(std::time::Duration::from_millis(50)).await;
                    continue;
                };
                let (relay, _) = (relay.clone(), socket.set_nodelay(true));
                connections.spawn(async move {
                    let caller = Mutex::new(Caller::default());
                    let service = service_fn(async |request| {
                        Ok::<_, Infallible>(relay.serve(&mut *caller.lock().await, request).await)
                    });
                    let _ = http1::Builder::new()
                        .title_case_headers(true)
                        .serve_connection(TokioIo::new(socket), service)
                        .await;
                });
            }
        });
        Ok(Self {
            address,
            captures,
            _listening: listening,
        })
    }

    /// Waits for the next exchange. This is safe to cancel.
    pub async fn next(&mut self) -> Captured {
        let next = self.captures.recv().await;
        next.expect("it listens until it is dropped")
    }

    /// An exchange that has passed already. Whatever a client has been answered is among them.
    pub fn ready(&mut self) -> Option<Captured> {
        self.captures.try_recv().ok()
    }
}

/// `text` with one origin in place of another, as links, JSON and queries write them.
fn moved(text: &[u8], from: &str, to: &str) -> Vec<u8> {
    let spellings = |origin: &str| {
        [
            origin.to_owned(),
            origin.replace('/', "\\/"),
            origin.replace(':', "%3A").replace('/', "%2F"),
        ]
    };
    spellings(from)
        .into_iter()
        .zip(spellings(to))
        .fold(text.to_vec(), |text, (from, to)| {
            let spans = placeholders::places(&text, &from);
            let whole = spans.filter(|span| !continues_a_host(&text[span.end..]));
            placeholders::splice(&text, whole.map(|span| (span, &to)))
        })
}

/// Header names as most programs write them.
fn title_case(name: &str) -> String {
    let words = name.split('-').map(|word| word.split_at(word.len().min(1)));
    Vec::from_iter(words.map(|(first, rest)| first.to_ascii_uppercase() + rest)).join("-")
}

impl Relay {
    async fn serve(
        &self,
        caller: &mut Caller,
        request: hyper::Request<Incoming>,
    ) -> hyper::Response<Full<Bytes>> {
        let line = format!("{} {}", request.method(), request.uri().path());
        let (captured, answer) = match self.forward(caller, request).await {
            Ok((exchange, answer)) => (Ok(exchange), answer),
            Err(why) => {
                let mut answer =
                    hyper::Response::new(format!("testrig did not record this: {why}\n").into());
                *answer.status_mut() = hyper::StatusCode::BAD_GATEWAY;
                (Err(format!("{line}: {why}")), answer)
            }
        };
        let _ = self.captures.send(captured).await;
        answer
    }

    async fn forward(
        &self,
        caller: &mut Caller,
        request: hyper::Request<Incoming>,
    ) -> Result<(Exchange, hyper::Response<Full<Bytes>>), String> {
        let ((head, body), base) = (request.into_parts(), self.line.primary().base());
        let upgrade = head.headers.get("upgrade");
        if upgrade.is_some_and(|to| to.as_bytes().eq_ignore_ascii_case(b"websocket")) {
            return Err("a WebSocket cannot be recorded".to_owned());
        }
        let host = head.headers.get(HOST).and_then(|host| host.to_str().ok());
        let own = format!("http://{}", host.unwrap_or("localhost"));
        let body = Limited::new(body, LARGEST_BODY).collect().await;
        let body = body.map_err(|_| "its body was cut off, or has over 16 MiB")?;
        let body = body.to_bytes();
        let outward = |text: &[u8]| placeholders::string(moved(text, &own, base));
        let headers = head.headers.iter();
        let headers = headers
            .filter(|(name, _)| !wire::is_of_caches(name.as_str()))
            .map(|(name, value)| (title_case(name.as_str()), outward(value.as_bytes())));
        let path = head.uri.path_and_query().map(|path| path.as_str());
        let path = path.filter(|path| path.starts_with('/')).unwrap_or("/");
        let advice = "this is a reverse proxy: open its own address in the browser";
        let request = Request {
            method: head.method.as_str().parse().map_err(|_| advice)?,
            path: outward(path.as_bytes()),
            headers: headers.collect(),
            body: match str::from_utf8(&body) {
                Ok(_) => moved(&body, &own, base),
                Err(_) => body.into(),
            },
        };
        let sent = self.line.send_on(caller, request).await;
        let (exchange, mut body) = sent.map_err(|cause| match cause {
            Cause::TooLarge => "its answer has over 16 MiB".to_owned(),
            Cause::Timeout => {
                "its answer did not end in time; raise timeouts.request with --set".to_owned()
            }
            _ => format!("{}; {}", cause.name(), cause.advice()),
        })?;
        let response = &exchange.response;
        if response.text().is_some() {
            body = moved(&body, base, &own);
        }
        let mut answer = hyper::Response::new(Full::from(body));
        let status = response.status.try_into();
        *answer.status_mut() = status.map_err(|_| Cause::Malformed.name())?;
        for (name, value) in &response.headers {
            let name = name.to_ascii_lowercase();
            let is_passed = !wire::is_of_the_wire(&name) && !WITHHELD.contains(&&*name)
                || name == "content-length" && head.method == "HEAD";
            let value =
                placeholders::string(moved(self.local(&name, value).as_bytes(), base, &own));
            if is_passed
                && let (Ok(name), Ok(value)) = (HeaderName::try_from(name), value.try_into())
            {
                answer.headers_mut().append(name, value);
            }
        }
        Ok((exchange, answer))
    }

    /// A header as it must be for a client that knows only the proxy, which has no TLS and no prefix.
    fn local(&self, name: &str, value: &str) -> String {
        let prefix = self.line.primary().url().path().trim_end_matches('/');
        let unprefixed = |path: &str| {
            path.strip_prefix(prefix)
                .filter(|rest| rest.is_empty() || rest.starts_with('/'))
                .map(|rest| format!("/{}", rest.trim_start_matches('/')))
        };
        match name {
            "location" if !prefix.is_empty() => unprefixed(value).unwrap_or(value.to_owned()),
            "location"
                if let Some(rest) = value
                    .strip_prefix(&format!("//{}/", self.line.primary().url().authority())) =>
            {
                format!("/{rest}")
            }
            "set-cookie" => {
                let mut parts = value.split(';').map(str::trim);
                let pair = parts.next().unwrap_or_default();
                let attributes =
                    parts.filter_map(|part| match part.to_ascii_lowercase().as_str() {
                        // Browsers refuse such a name without it, and take loopback as secure.
                        "secure" if !pair.starts_with("__") => None,
                        "samesite=none" | "partitioned" => None,
                        lower if lower.starts_with("domain=") => None,
                        lower if lower.starts_with("path=") => Some(
                            unprefixed(&part[5..])
                                .map_or(part.to_owned(), |path| format!("Path={path}")),
                        ),
                        _ => Some(part.to_owned()),
                    });
                Vec::from_iter([pair.to_owned()].into_iter().chain(attributes)).join("; ")
            }
            _ => value.to_owned(),
        }
    }
}
