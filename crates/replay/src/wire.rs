//! Between a script's requests and responses and those on a connection.

use testrig_http::{Caller, Escape, Incoming, Outgoing, Start, Streams, Web, text};
use testrig_plan::{Header, Invalid, Plan, Protocol, Replay, Secrets, Target, Work};
use testrig_planfile::{Draft, PlanError};
use testrig_protocol::Cause;
use tokio::sync::OnceCell;

use crate::script::Body;
use crate::{Exchange, Request, Response, placeholders};

/// These headers belong to one connection.
#[rustfmt::skip]
const OF_THE_WIRE: [&str; 10] = [
    "host", "content-length", "transfer-encoding", "connection", "keep-alive", "proxy-connection",
    "proxy-authorization", "te", "upgrade", "expect",
];
/// These headers make the answer depend on the client's cache.
const OF_CACHES: [&str; 2] = ["if-none-match", "if-modified-since"];
/// A longer body that is not text is kept as its hash.
const LONGEST_BINARY: usize = 64 << 10;

fn is_among(names: &[&str], name: &[u8]) -> bool {
    names
        .iter()
        .any(|one| one.as_bytes().eq_ignore_ascii_case(name))
}

pub(crate) fn is_of_the_wire(name: &str) -> bool {
    is_among(&OF_THE_WIRE, name.as_bytes())
}

pub(crate) fn is_of_caches(name: &str) -> bool {
    is_among(&OF_CACHES, name.as_bytes())
}

pub(crate) fn check_header(name: &str, value: &str) -> Result<(), Invalid> {
    Header::check_name(name)?;
    match value.contains(['\r', '\n']) {
        true => Err(Invalid::new(
            format!("the value of {name} holds a line break"),
            "keep each header on one line",
        )),
        false => Ok(()),
    }
}

/// The names and values in a `Cookie` header.
pub(crate) fn cookies(header: &str) -> impl Iterator<Item = (&str, &str)> {
    header
        .split(';')
        .filter_map(|pair| pair.trim().split_once('='))
}

/// A request with all its values filled in, for `target`, which is the `server` of `web`.
pub(crate) fn outgoing(
    web: &Web,
    (server, target): (usize, &Target),
    request: Request,
) -> Outgoing {
    let mut path = Vec::from(target.url().path().trim_end_matches('/'));
    let own = request.path.split('#').next().unwrap_or_default();
    Escape::Url.write(own, &mut path);
    let (mut lines, headers) = (Vec::new(), request.headers.iter());
    if target.protocol() == Protocol::WebSocket {
        lines.extend(b"Connection: Upgrade\r\nUpgrade: websocket\r\n");
    }
    for (name, value) in headers.filter(|(name, _)| !is_of_the_wire(name)) {
        lines.extend([name, ": "].concat().as_bytes());
        Escape::Header.write(value, &mut lines);
        lines.extend(b"\r\n");
    }
    let path = placeholders::string(path);
    Outgoing::new(web, server, &request.method, path, lines, request.body)
}

/// Whether a request that ended so cannot have arrived.
pub(crate) fn is_unreached(cause: Cause, exchange: &testrig_http::Exchange) -> bool {
    exchange.bytes_sent == 0
        && matches!(
            cause,
            Cause::Refused | Cause::Unreachable | Cause::ConnectTimeout | Cause::Tunnel
        )
}

impl Response {
    /// A response with the headers that are `wanted`, and no body yet.
    #[inline]
    pub(crate) fn head_of(incoming: &Incoming, wanted: impl Fn(&[u8]) -> bool) -> Self {
        Self {
            status: incoming.status,
            headers: incoming.texts_of_headers(&wanted),
            body: Body::Unknown,
        }
    }

    /// Takes a body as it came, and turns text in another charset into UTF-8.
    #[inline]
    pub(crate) fn set_body(&mut self, bytes: Vec<u8>) {
        let content_type = self.content_type();
        self.body =
            Body::Bytes(text::to_utf8(content_type, &bytes).map_or(bytes, String::into_bytes));
    }

    /// A script may have a body with a byte order mark, or in the charset that its page names, as bytes.
    pub(crate) fn decode_stored_body(&mut self) {
        match &self.body {
            Body::Bytes(bytes) if let Some(rest) = bytes.strip_prefix("\u{feff}".as_bytes()) => {
                self.body = Body::Bytes(rest.to_vec())
            }
            Body::Bytes(bytes) if str::from_utf8(bytes).is_err() => self.set_body(bytes.clone()),
            _ => {}
        }
    }

    /// Cuts the body where `start` ends: after as many lines, and as much of the last one.
    pub(crate) fn cut_like(&mut self, start: &[u8]) {
        let (bytes, is_text) = (self.bytes(), self.text().is_some());
        let ends = |text| memchr::memchr_iter(b'\n', text).filter(|_| is_text);
        let last = ends(start).enumerate().last();
        let own = last.and_then(|(count, at)| Some(ends(bytes).nth(count)? + start.len() - at));
        let end = own.unwrap_or(start.len()).min(bytes.len());
        let text = self.text();
        let end = text.map_or(end, |text| text.floor_char_boundary(end));
        self.body = Body::Start(bytes[..end].to_vec());
    }

    /// The response as a script keeps it: with the headers that are `wanted`, and a long binary body as its hash.
    pub(crate) fn trimmed(mut self, wanted: impl Fn(&str, &str) -> bool) -> Self {
        self.headers.retain(|(name, value)| wanted(name, value));
        if let Body::Start(bytes) = &self.body {
            if self.text().is_none() {
                self.body = Body::Start(bytes[..bytes.len().min(LONGEST_BINARY)].to_vec());
            }
        } else if self.bytes().len() > LONGEST_BINARY && self.text().is_none() {
            self.body = Body::Hash(testrig_files::Hash::of(self.bytes()).to_string());
        }
        self
    }
}

/// Finishes the draft of a replay that is to be played from this machine.
pub(crate) async fn connect(mut draft: Draft) -> Result<(Plan, Secrets, Web), PlanError> {
    draft.find_proxies_by(testrig_http::proxy_from_environment);
    let (mut plan, mut sources) = draft.finish_with_sources()?;
    let secrets = sources.take_secrets(&mut plan)?;
    let replay = plan.work.replay();
    let replay = replay.ok_or(Invalid::new("this is not a replay", "name a script"))?;
    let web = Web::prepare(&plan, &replay.load.http, &secrets).await;
    let web = web.map_err(|why| Invalid::new("the target cannot be used", why.to_string()))?;
    Ok((plan, secrets, web))
}

/// A primary server, and perhaps a secondary, for requests that a person sends.
pub struct Line {
    servers: Servers,
    /// The same servers for WebSockets, which need HTTP/1.1, and a tunnel through any proxy.
    socket_servers: OnceCell<Servers>,
    plan: Plan,
    secrets: Secrets,
}

struct Servers {
    web: Web,
    targets: Vec<Target>,
}

/// What a server has answered.
pub(crate) struct Answer {
    pub exchange: Exchange,
    /// The body as it came, if it was read whole.
    pub body: Vec<u8>,
    /// The unread rest of a response that the caller passes on.
    pub stream: Option<Box<testrig_http::Body>>,
}

impl Servers {
    async fn send(&self, caller: &mut Caller, request: Request) -> Result<Answer, Cause> {
        let mut failure = Cause::Unreachable;
        for (server, target) in self.targets.iter().enumerate() {
            let message = outgoing(&self.web, (server, target), request.clone());
            match caller.call(&self.web, &message, true, Start::now()).await {
                (timing, Err(cause)) if is_unreached(cause, &timing) => failure = cause,
                (_, Err(cause)) => return Err(cause),
                (timing, Ok(mut incoming)) => {
                    let mut response = Response::head_of(&incoming, |_| true);
                    let (stream, mut body) = (incoming.take_stream(), Vec::new());
                    if stream.is_none() {
                        body = incoming.take_body()?;
                        response.set_body(body.clone());
                    }
                    let elapsed_ms = Some((timing.end - timing.start.actual).as_secs_f64() * 1e3);
                    let exchange = Exchange {
                        origin: target.base().to_owned(),
                        request,
                        response,
                        elapsed_ms,
                    };
                    return Ok(Answer {
                        exchange,
                        body,
                        stream,
                    });
                }
            }
        }
        Err(failure)
    }
}

impl Line {
    /// Opens a line from the draft of a replay, which needs no script for this.
    pub async fn open(draft: Draft) -> Result<Self, PlanError> {
        let (plan, secrets, web) = connect(draft).await?;
        let targets = plan.work.replay().map(Replay::targets).unwrap_or_default();
        Ok(Self {
            servers: Servers { web, targets },
            socket_servers: OnceCell::new(),
            plan,
            secrets,
        })
    }

    pub fn primary(&self) -> &Target {
        &self.servers.targets[0]
    }

    pub(crate) async fn send_on(
        &self,
        caller: &mut Caller,
        request: Request,
    ) -> Result<Answer, Cause> {
        self.servers.send(caller, request).await
    }

    /// Sends the handshake of a WebSocket. If the server agrees, the answer's stream is the connection.
    pub(crate) async fn upgrade(&self, request: Request) -> Result<Answer, Cause> {
        let prepare = async || self.prepare_for_sockets().await.ok_or(Cause::Unreachable);
        let servers = self.socket_servers.get_or_try_init(prepare).await?;
        let mut caller = Caller::passing(Streams::Upgrades);
        servers.send(&mut caller, request).await
    }

    async fn prepare_for_sockets(&self) -> Option<Servers> {
        let (mut plan, mut secrets) = (self.plan.clone(), self.secrets.clone());
        let for_sockets = |all: &[Target]| {
            Vec::from_iter(all.iter().map(|one| one.speaking(Protocol::WebSocket)))
        };
        if let Work::Replay(replay) = &mut plan.work {
            replay.load.http.servers = for_sockets(&replay.load.http.servers);
        }
        // A server's credentials are kept under its URL, whose scheme has changed.
        secrets.seal(&mut plan);
        let web = Web::prepare(&plan, plan.work.http()?, &secrets).await;
        Some(Servers {
            web: web.ok()?,
            targets: for_sockets(&self.servers.targets),
        })
    }

    /// Sends a request on a connection of its own.
    pub async fn send(&self, request: Request) -> Result<Exchange, Cause> {
        Ok(self
            .send_on(&mut Caller::default(), request)
            .await?
            .exchange)
    }
}

impl Request {
    /// A request from what a person has typed: `Name: value` on each line of `headers`.
    pub fn typed(method: &str, path: &str, headers: &str, body: &str) -> Result<Self, Invalid> {
        let header = |line: &str| {
            let (name, value) = line.split_once(':').ok_or(Invalid::new(
                format!("`{line}` has no colon"),
                "write Name: value",
            ))?;
            check_header(name.trim(), value)
                .map(|()| (name.trim().to_owned(), value.trim().to_owned()))
        };
        if path.contains("://") && !path.starts_with('/') {
            return Err(Invalid::new(
                "the path names a server",
                "write that as the primary, and start the path with /",
            ));
        }
        let lines = headers.lines().filter(|line| !line.trim().is_empty());
        Ok(Self {
            method: method.trim().parse()?,
            path: format!("/{}", path.trim().trim_start_matches('/')),
            headers: lines.map(header).collect::<Result<_, _>>()?,
            body: body.into(),
        })
    }
}
