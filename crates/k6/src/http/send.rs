//! Sends a request, and follows its redirects and its challenge for authentication.

use std::borrow::Cow;
use std::io::Write;
use std::rc::Rc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use testrig_http::{Delivery, Outgoing, Start};
use testrig_load::{Level, RequestKind};
use testrig_protocol::Cause;

use super::address::Address;
use super::arguments::Checked;
use super::cookies::Cookie;
use super::credentials::Credentials;
use super::error::RequestError;
use super::headers::{Headers, is_token, write_line};
use super::record::{Measured, Recording};
use super::request::{Exchange, Outcome, Request, ResponseType, Timings};
use super::session::Session;
use super::settings::Settings;
use super::{body, digest};
use crate::user::User;

/// These are written from what is known of the request, whatever a script says.
const MANAGED_HEADERS: [&str; 5] = [
    "Content-Length",
    "Host",
    "Trailer",
    "Transfer-Encoding",
    "User-Agent",
];
/// k6 frames an empty body as none for these methods, and as a last chunk for all others.
const USUALLY_BODILESS: [&str; 6] = ["GET", "HEAD", "DELETE", "OPTIONS", "PROPFIND", "SEARCH"];

/// One request of a chain.
pub(super) struct Hop<'a> {
    pub method: &'a str,
    pub address: Cow<'a, Address>,
    headers: Cow<'a, Headers>,
    body: Option<Bytes>,
    /// The credentials that wait for the challenge of digest authentication.
    digest: Option<[Vec<u8>; 2]>,
}

/// Sends a request, and records each of its hops.
pub(super) async fn perform(user: &User, request: Checked) -> Rc<Outcome> {
    let (session, network) = (Session::of(user), &user.script.network);
    let request = match request {
        Ok(request) => request,
        Err(error) => return Recording::refuse(user, &session, error),
    };
    if let Some(turn) = network.take_turn() {
        Box::pin(tokio::time::sleep_until(turn.into())).await;
    }
    let mut recording = Recording::new(user, &session, &request);
    let (mut hop, mut redirects) = (Hop::first(&request), 0);
    let last = loop {
        let outgoing = hop.encode(&request, &network.settings);
        let start = recording.admit().await;
        let (mut exchange, measured) = match outgoing {
            Ok(outgoing) => {
                let left =
                    (recording.began() + request.timeout).saturating_duration_since(start.actual);
                let wants_body = request.response_type != ResponseType::None;
                let sent =
                    session
                        .pool
                        .send(network, (&hop.address, &outgoing), wants_body, start, left);
                let sent = sent.await;
                conclude(sent, Some(outgoing), wants_body, start)
            }
            Err(error) => conclude(Err(error), None, false, start),
        };
        let is_challenge = hop.digest.is_some() && exchange.status() == 401;
        let next = match is_challenge {
            true => Some(hop.authorised(&exchange)),
            false => follow(user, &request, &hop, &mut exchange, &mut redirects),
        };
        let kind = if next.is_some() {
            RequestKind::Redirect
        } else {
            RequestKind::Final
        };
        recording.hop(&request, &hop, &exchange, (measured, kind), is_challenge);
        match next {
            Some(next) => hop = next,
            None => break exchange,
        }
    };
    let moved_to = match hop.address {
        Cow::Owned(address) => Some(address),
        Cow::Borrowed(_) => None,
    };
    let outcome = recording.finish(Outcome {
        request: Some(request),
        moved_to,
        last,
        ..Outcome::default()
    });
    Credentials::of(user).note_exchange(user, &outcome);
    outcome
}

/// Decompresses a response, and divides its time as k6 does.
pub(super) fn conclude(
    sent: Result<(Delivery, Duration), RequestError>,
    outgoing: Option<Outgoing>,
    wants_body: bool,
    start: Start,
) -> (Exchange, Measured) {
    let mut exchange = Exchange {
        outgoing,
        ..Exchange::default()
    };
    let (delivery, looking_up) = match sent {
        Ok(sent) => sent,
        Err(error) => {
            exchange.fail(error);
            return (
                exchange,
                Measured::bare(testrig_http::Outcome::Error(Cause::Other), start),
            );
        }
    };
    let mut measured = delivery.exchange;
    let (phases, looking_up) = (&mut measured.phases, looking_up.as_nanos() as u64);
    let connecting = phases.connect;
    (phases.connect, phases.waiting) = (
        connecting + looking_up,
        phases.waiting.saturating_sub(looking_up),
    );
    if delivery.peer.is_some() {
        let [blocked, connecting, tls_handshaking, waiting, receiving] = [
            phases.connect + phases.tls,
            connecting,
            phases.tls,
            phases.waiting,
            phases.reading,
        ]
        .map(Duration::from_nanos);
        let since_start = delivery
            .sent_at
            .map_or(Duration::ZERO, |at| at - start.actual);
        let sending = since_start.saturating_sub(blocked).min(waiting);
        exchange.timings = Timings {
            blocked,
            connecting,
            tls_handshaking,
            sending,
            waiting: waiting - sending,
            receiving,
        };
    }
    (exchange.incoming, exchange.peer) = (delivery.incoming, delivery.peer);
    match delivery.error {
        Some((cause, detail)) => {
            exchange.fail(RequestError::of(cause, detail, measured.bytes_received > 0))
        }
        None if wants_body => match exchange.incoming.decompress() {
            Ok(()) => {}
            Err(Cause::TooLarge) => exchange.is_cut = true,
            Err(cause) => exchange.fail(cause.into()),
        },
        None => {}
    }
    (exchange, measured)
}

/// Keeps the cookies of a response, and gives the hop that it redirects to.
pub(super) fn follow<'a>(
    user: &User,
    request: &'a Request,
    hop: &Hop<'a>,
    exchange: &mut Exchange,
    redirects: &mut u32,
) -> Option<Hop<'a>> {
    if exchange.incoming.sets_cookies() {
        for cookie in exchange
            .header_values("set-cookie")
            .filter_map(|line| Cookie::parse(&line))
        {
            request.jar.borrow_mut().set(&hop.address, cookie);
        }
    }
    let status =
        Some(exchange.status()).filter(|status| matches!(status, 301..=303 | 307 | 308))?;
    let location = exchange
        .header_values("location")
        .next()
        .filter(|to| !to.is_empty())?
        .into_owned();
    let to = hop.address.join(&location).map_err(|why| {
        let message = format!("failed to parse Location header {location:?}: {why}");
        exchange.fail(RequestError::invalid_redirect(message));
    });
    let to = to.ok()?;
    *redirects += 1;
    if *redirects
        <= request
            .redirects
            .unwrap_or(user.script.network.settings.redirects)
    {
        return Some(hop.redirected(request, status, to));
    }
    if request.redirects.is_none() && *redirects > 1 {
        let advice = "to follow more, raise the param `redirects` or the option `maxRedirects`";
        let url = request.address.clean();
        user.log(
            Level::Warn,
            &format!("{url} was redirected {redirects} times; {advice}"),
        );
    }
    None
}

impl<'a> Hop<'a> {
    pub fn first(request: &'a Request) -> Self {
        let mut hop = Self {
            method: &request.method,
            address: Cow::Borrowed(&request.address),
            headers: Cow::Borrowed(&request.headers),
            body: request.body.clone(),
            digest: None,
        };
        if request.is_digest
            && let Ok(bare) = Address::parse(request.address.with_login(""))
        {
            hop.digest = Some(request.address.credentials().unwrap_or_default());
            hop.address = Cow::Owned(bare);
        }
        hop
    }

    fn authorised(&self, challenged: &Exchange) -> Self {
        let mut challenges = challenged.header_values("www-authenticate");
        let is_digest = |one: &Cow<str>| one.to_ascii_lowercase().contains("digest");
        let [user, password] = self.digest.clone().unwrap_or_default();
        let answer = digest::answer(
            &challenges.find(is_digest).unwrap_or_default(),
            [
                &String::from_utf8_lossy(&user),
                &String::from_utf8_lossy(&password),
            ],
            [
                self.method,
                &[self.address.path(), self.address.query()].concat(),
            ],
            &hex::encode(rand::random::<[u8; 16]>()),
        );
        let mut headers = self.headers.clone();
        headers.to_mut().set("Authorization", answer);
        Self {
            method: self.method,
            address: self.address.clone(),
            headers,
            body: self.body.clone(),
            digest: None,
        }
    }

    /// Credentials go only to the request's own host and to those below it.
    fn redirected(&self, request: &'a Request, status: u16, to: Address) -> Self {
        let (mut headers, keeps_method) = (Headers::clone(&self.headers), status >= 307);
        let [own, host] = [request.address.host(), to.host()].map(str::to_ascii_lowercase);
        let is_trusted = host == own || host.ends_with(&format!(".{own}"));
        if !is_trusted || request.is_digest {
            headers.remove("Authorization");
        }
        if to.authority() != self.address.authority() {
            headers.remove("Host");
        }
        headers.remove("Cookie");
        if let Some(cookies) = request.cookie_header(&to, String::new()) {
            headers.set("Cookie", cookies);
        }
        if request.headers.get("Referer").is_none() {
            match self.address.is_secure() && !to.is_secure() {
                true => _ = headers.remove("Referer"),
                false => headers.set("Referer", self.address.with_login("")),
            }
        }
        Self {
            method: if keeps_method || self.method == "HEAD" {
                self.method
            } else {
                "GET"
            },
            address: Cow::Owned(to),
            headers: Cow::Owned(headers),
            body: self.body.clone().filter(|_| keeps_method),
            digest: request
                .address
                .credentials()
                .filter(|_| request.is_digest && is_trusted),
        }
    }

    fn check(&self) -> Result<(), RequestError> {
        let message = match self.address.scheme() {
            "http" | "https" if !is_token(self.method) => {
                format!("net/http: invalid method {:?}", self.method)
            }
            "http" | "https" if self.address.host().is_empty() => {
                "http: no Host in request URL".to_owned()
            }
            "http" | "https" => return Ok(()),
            scheme => format!("unsupported protocol scheme {scheme:?}"),
        };
        Err(RequestError::invalid(1000, message))
    }

    /// The bytes that k6 would send, with the headers in its order.
    pub fn encode(&self, request: &Request, settings: &Settings) -> Result<Outgoing, RequestError> {
        self.check()?;
        let Self {
            method,
            address,
            headers,
            ..
        } = self;
        let body = self
            .body
            .as_ref()
            .map(|body| body::compress(body, &request.compression));
        let mut body = body
            .transpose()
            .map_err(|why| RequestError::invalid(1000, why.to_string()))?;
        let mut head = Vec::with_capacity(512);
        for part in [
            *method,
            " ",
            address.path(),
            address.query(),
            " HTTP/1.1\r\n",
        ] {
            head.extend_from_slice(part.as_bytes());
        }
        let host = headers.get("Host").filter(|host| !host.is_empty());
        write_line(&mut head, "Host", host.unwrap_or(address.authority()))?;
        match headers.get("User-Agent").unwrap_or(&settings.user_agent) {
            "" => {}
            agent => write_line(&mut head, "User-Agent", agent)?,
        }
        match body.as_ref().map(Bytes::len) {
            Some(length @ 1..) => _ = write!(head, "Content-Length: {length}\r\n"),
            Some(_) if !USUALLY_BODILESS.contains(method) => {
                head.extend_from_slice(b"Transfer-Encoding: chunked\r\n");
                body = Some(Bytes::from_static(b"0\r\n\r\n"));
            }
            None if matches!(*method, "POST" | "PUT" | "PATCH") => {
                head.extend_from_slice(b"Content-Length: 0\r\n")
            }
            _ => {}
        }
        for (name, value) in headers
            .iter()
            .filter(|(name, _)| !MANAGED_HEADERS.contains(name))
        {
            write_line(&mut head, name, value)?;
        }
        if let Some(credentials) = address.credentials()
            && headers.get("Authorization").is_none()
        {
            let pair = BASE64_STANDARD.encode(credentials.join(&b':'));
            write_line(&mut head, "Authorization", &format!("Basic {pair}"))?;
        }
        let asks_to_close = headers
            .get("Connection")
            .is_some_and(|one| one.eq_ignore_ascii_case("close"));
        if settings.closes_after_request && !asks_to_close {
            head.extend_from_slice(b"Connection: close\r\n");
        }
        head.extend_from_slice(b"\r\n");
        Ok(Outgoing::framed(
            head,
            &body.unwrap_or_default(),
            asks_to_close || settings.closes_after_request,
        ))
    }
}
