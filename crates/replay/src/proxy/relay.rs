//! One request's way through the proxy: what changes in it, and in its answer.

use bytes::Bytes;
use http_body_util::{BodyExt, Either, Full, Limited};
use hyper::StatusCode;
use hyper::body::Incoming;
use hyper::header::{ACCEPT, HOST, HeaderMap, HeaderName, ORIGIN, UPGRADE};
use hyper::http::request::Parts;
use hyper::upgrade::OnUpgrade;
use testrig_http::{Body, Caller, Streams};
use testrig_protocol::Cause;
use tokio::sync::mpsc;

use super::event_stream::EventStream;
use super::{Captured, StreamKind};
use crate::record::{continues_a_host, folded, masked_field};
use crate::{Line, Request, Response, placeholders, wire};

const LARGEST_BODY: usize = 16 << 20;

type Reply = hyper::Response<Either<Full<Bytes>, EventStream>>;

pub(super) struct Relay {
    pub line: Line,
    pub captures: mpsc::Sender<Captured>,
}

/// What belongs to one client's connection.
pub(super) struct Connection {
    caller: Caller,
    /// The client's end and the server's, once they have agreed on a WebSocket.
    pub upgrade: Option<(OnUpgrade, Box<Body>)>,
}

impl Connection {
    pub fn new() -> Self {
        Self {
            caller: Caller::passing(Streams::Events),
            upgrade: None,
        }
    }
}

/// `text` with one origin in place of another, as links, WebSockets, JSON and queries write them.
fn moved(text: &[u8], from: &str, to: &str) -> Vec<u8> {
    let spellings = |origin: &str| {
        let schemes = [origin.to_owned(), origin.replacen("http", "ws", 1)];
        schemes.into_iter().flat_map(|origin| {
            [
                origin.clone(),
                origin.replace('/', "\\/"),
                origin.replace(':', "%3A").replace('/', "%2F"),
            ]
        })
    };
    spellings(from)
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

fn has(head: &Parts, name: HeaderName, value: &str) -> bool {
    let own = head.headers.get(name);
    own.is_some_and(|own| own.as_bytes().eq_ignore_ascii_case(value.as_bytes()))
}

/// A request's name in messages. Its query may hold a secret, and so may an id in its path.
fn label(head: &Parts) -> String {
    let path = folded(&masked_field("", head.uri.path()));
    format!("{} {path:.180}", head.method)
}

fn explain(cause: Cause) -> String {
    match cause {
        Cause::TooLarge => "its answer has over 16 MiB".to_owned(),
        Cause::Timeout => {
            "its answer did not end in time; raise timeouts.request with --set".to_owned()
        }
        _ => format!("{}; {}", cause.name(), cause.advice()),
    }
}

impl Relay {
    pub async fn serve(
        &self,
        connection: &mut Connection,
        request: hyper::Request<Incoming>,
    ) -> Reply {
        let (mut head, body) = request.into_parts();
        let forwarded = self.forward(connection, &mut head, body).await;
        let (captured, reply) = forwarded.unwrap_or_else(|why| {
            let text = format!("testrig did not record this: {why}\n");
            let mut reply = Reply::new(Either::Left(text.into()));
            *reply.status_mut() = StatusCode::BAD_GATEWAY;
            (Captured::Failed(format!("{}: {why}", label(&head))), reply)
        });
        let _ = self.captures.send(captured).await;
        reply
    }

    async fn forward(
        &self,
        connection: &mut Connection,
        head: &mut Parts,
        body: Incoming,
    ) -> Result<(Captured, Reply), String> {
        let host = head.headers.get(HOST).and_then(|host| host.to_str().ok());
        let own = format!("http://{}", host.unwrap_or("localhost"));
        let is_websocket = has(head, UPGRADE, "websocket");
        if is_websocket && has(head, ORIGIN, &own) {
            // Servers compare a handshake's origin with their own, which has no path.
            let origin = self.line.primary().url().origin().ascii_serialization();
            (head.headers).extend(origin.try_into().ok().map(|origin| (ORIGIN, origin)));
        }
        let request = self.outward(head, body, &own).await?;
        let answer = if is_websocket {
            self.line.upgrade(request).await
        } else if has(head, ACCEPT, "text/event-stream") {
            // Many servers send the head only with the first event.
            let mut caller = Caller::passing(Streams::Events).without_timeout();
            self.line.send_on(&mut caller, request).await
        } else {
            self.line.send_on(&mut connection.caller, request).await
        };
        let mut answer = answer.map_err(explain)?;
        let response = &answer.exchange.response;
        let status = StatusCode::from_u16(response.status).map_err(|_| Cause::Malformed.name())?;
        let kind = answer.stream.as_ref().map(|_| match is_websocket {
            true => StreamKind::WebSocket,
            false => StreamKind::Events,
        });
        let headers = self.inward(response, (head, kind), &own);
        if response.text().is_some() {
            answer.body = moved(&answer.body, self.line.primary().base(), &own);
        }
        let mut reply = Reply::new(Either::Left(answer.body.into()));
        (*reply.status_mut(), *reply.headers_mut()) = (status, headers);
        match answer.stream {
            Some(server) if is_websocket => {
                let client = head.extensions.remove::<OnUpgrade>();
                connection.upgrade = Some((client.ok_or("a WebSocket needs HTTP/1.1")?, server));
            }
            Some(events) => *reply.body_mut() = Either::Right(EventStream::Open(events)),
            None => {}
        }
        let captured = match kind {
            Some(kind) => Captured::Passed(kind, label(head)),
            None if is_websocket => Captured::Failed(format!(
                "{}: a WebSocket, which the server refused with {status}",
                label(head)
            )),
            None => Captured::Recorded(answer.exchange.into()),
        };
        Ok((captured, reply))
    }

    /// The request as the server gets it. `own` is the proxy's origin.
    async fn outward(&self, head: &Parts, body: Incoming, own: &str) -> Result<Request, String> {
        let base = self.line.primary().base();
        let body = Limited::new(body, LARGEST_BODY).collect().await;
        let body = body.map_err(|_| "its body was cut off, or has over 16 MiB")?;
        let body = body.to_bytes();
        let outward = |text: &[u8]| placeholders::string(moved(text, own, base));
        let headers = head.headers.iter();
        let headers = headers
            .filter(|(name, _)| !wire::is_of_caches(name.as_str()))
            .map(|(name, value)| (title_case(name.as_str()), outward(value.as_bytes())));
        let path = head.uri.path_and_query().map(|path| path.as_str());
        let path = path.filter(|path| path.starts_with('/')).unwrap_or("/");
        let advice = "this is a reverse proxy: open its own address in the browser";
        Ok(Request {
            method: head.method.as_str().parse().map_err(|_| advice)?,
            path: outward(path.as_bytes()),
            headers: headers.collect(),
            body: match str::from_utf8(&body) {
                Ok(_) => moved(&body, own, base),
                Err(_) => body.into(),
            },
        })
    }

    /// The headers of a response as the client gets them.
    fn inward(
        &self,
        response: &Response,
        (request, stream): (&Parts, Option<StreamKind>),
        own: &str,
    ) -> HeaderMap {
        let (mut headers, base) = (HeaderMap::new(), self.line.primary().base());
        for (name, value) in &response.headers {
            let name = name.to_ascii_lowercase();
            let is_passed = match &*name {
                // These would lead a browser past the proxy.
                "strict-transport-security" | "alt-svc" => false,
                // Any other body has been decompressed.
                "content-encoding" => stream == Some(StreamKind::Events),
                "connection" | "upgrade" => stream == Some(StreamKind::WebSocket),
                "content-length" => request.method == "HEAD",
                _ => !wire::is_of_the_wire(&name),
            };
            let value = placeholders::string(moved(self.local(&name, value).as_bytes(), base, own));
            if is_passed
                && let (Ok(name), Ok(value)) = (HeaderName::try_from(name), value.try_into())
            {
                headers.append(name, value);
            }
        }
        headers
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
