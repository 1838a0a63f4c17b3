//! A WebSocket, as both of k6's modules use it.

use std::collections::VecDeque;
use std::mem::take;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use rquickjs::{Ctx, Object, Result};
use testrig_http::Streams;
use testrig_http::websocket::{ABNORMAL, Closed, Frame, GOING_AWAY, Handshake, NORMAL, Socket};
use testrig_load::StreamFact;
use testrig_plan::Protocol;
use testrig_protocol::Cause;
use tokio::time::{Sleep, sleep};

use super::link::{Ending, Next, Wire};
use super::opening::{open, read_request};
use super::tracker::{Judgement, Tracker};
use crate::http::arguments::property;
use crate::http::error::RequestError;
use crate::http::request::{Exchange, Outcome, Request, millis};
use crate::http::steps::step_name;
use crate::recorder::Metric;
use crate::user::User;
use crate::values::{text, throw};

/// How long the peer has to answer a close.
const LONGEST_CLOSE: Duration = Duration::from_secs(5);
const MOST_OPEN_PINGS: usize = 1000;

pub(super) struct SocketWire {
    socket: Socket,
    pings: VecDeque<(u64, Instant)>,
    last_ping: u64,
    /// Since when a message of the script has had no answer.
    asked: Option<Instant>,
    answers: u64,
    has_heard: bool,
    /// The code with which the script has closed, and the end of its patience.
    closing: Option<(u16, Pin<Box<Sleep>>)>,
}

pub(super) enum Message {
    Frame(Frame),
    /// The handshake has ended, with the protocol and the extensions, or else with an error.
    Opened(std::result::Result<(String, Vec<String>), String>),
}

pub(super) struct Summary {
    pub closed: Closed,
    pub held: Option<Rc<Outcome>>,
}

impl Summary {
    /// The error that k6 reports for this end.
    pub fn error(&self) -> Option<String> {
        let Closed {
            code,
            reason,
            fault,
        } = &self.closed;
        let meaning = match code {
            &NORMAL | &GOING_AWAY => return None,
            1002 => " (protocol error)",
            1003 => " (unsupported data)",
            1005 => " (no status)",
            1006 => " (abnormal closure)",
            1007 => " (invalid payload data)",
            1008 => " (policy violation)",
            1009 => " (message too big)",
            1010 => " (mandatory extension missing)",
            1011 => " (internal server error)",
            _ => "",
        };
        let reason = fault.map_or(&**reason, |cause| cause.name());
        let colon = if reason.is_empty() { "" } else { ": " };
        Some(format!("websocket: close {code}{meaning}{colon}{reason}"))
    }
}

/// Reads a socket's params. A URL in another scheme than `ws` and `wss` makes a request that cannot be sent.
pub(super) fn prepare<'js>(
    (ctx, user): (&Ctx<'js>, &Rc<User>),
    url: &str,
    params: Option<Object<'js>>,
) -> Result<(Request, Tracker)> {
    let compression = params
        .as_ref()
        .map(|params| property(params, "compression"))
        .transpose()?;
    let compression = compression
        .flatten()
        .as_ref()
        .map(text)
        .transpose()?
        .unwrap_or_default();
    if !["", "deflate"].contains(&compression.trim()) {
        let message = format!(
            "unsupported compression algorithm '{compression}', supported algorithm is 'deflate'"
        );
        return Err(throw(ctx, message));
    }
    let as_http = match url.split_at_checked(2) {
        Some((scheme, rest)) if scheme.eq_ignore_ascii_case("ws") => format!("http{rest}"),
        _ => format!("not-ws+{url}"),
    };
    let mut request = read_request((ctx, user), [String::new(), as_http], None, params)?;
    request.redirects = Some(0);
    let (name, address) = (step_name("WS", &request), &request.address);
    let tracker = Tracker::new(user, name, address.authority(), request.tags.clone());
    let clean = address.clean().replacen("http", "ws", 1);
    tracker.tag_url(&clean, &clean);
    Ok((request, tracker))
}

pub(super) fn is_socket_url(request: &Request) -> bool {
    matches!(request.address.scheme(), "http" | "https")
}

/// The handshake is the step's request. The error is a failure that a check may yet ask for.
pub(super) async fn connect(
    tracker: &Tracker,
    request: &mut Request,
) -> (
    Exchange,
    std::result::Result<SocketWire, Option<Rc<Outcome>>>,
) {
    let handshake = Handshake::new(!request.compression.is_empty());
    (handshake.headers()).for_each(|(name, value)| request.headers.set(name, value.to_owned()));
    let (mut exchange, measured) =
        open(tracker, request, Protocol::WebSocket, Streams::Upgrades).await;
    if !is_socket_url(request) {
        exchange.fail(RequestError::invalid(
            1000,
            "malformed ws or wss URL".to_owned(),
        ));
    }
    let subprotocol = exchange.header_values("sec-websocket-protocol").next();
    subprotocol.inspect(|name| tracker.tag("subproto", name));
    tracker.record(&measured);
    tracker.emit(Metric::WS_SESSIONS, 1.0);
    tracker.emit_time(Metric::WS_CONNECTING, measured.end);
    let judgement = match (exchange.error.clone(), exchange.status()) {
        (Some(error), _) => Judgement::Broken(*error),
        (None, 101) => match handshake.accept(&mut exchange.incoming) {
            Ok(socket) => {
                tracker.note(
                    measured.end,
                    [StreamFact::Opened(measured.end - measured.start.actual)],
                );
                let wire = SocketWire {
                    socket,
                    pings: VecDeque::new(),
                    last_ping: 0,
                    asked: None,
                    answers: 0,
                    has_heard: false,
                    closing: None,
                };
                return (exchange, Ok(wire));
            }
            Err(why) => {
                let error = RequestError::of(Cause::NoUpgrade, why.to_owned(), true);
                exchange.fail(error.clone());
                Judgement::Broken(error)
            }
        },
        // A check for a success must not excuse a server that opens no socket.
        (None, status @ ..300) => Judgement::Broken(RequestError::of(
            Cause::NoUpgrade,
            format!("its status is {status}"),
            true,
        )),
        (None, status) => Judgement::of_status(status, String::new()),
    };
    tracker.emit_time(Metric::WS_SESSION_DURATION, measured.end);
    (exchange, Err(tracker.finish(judgement)))
}

impl SocketWire {
    pub fn send(&mut self, is_text: bool, data: &[u8], tracker: &Tracker) {
        self.socket.send(is_text, data);
        tracker.show('>', data);
        tracker.emit(Metric::WS_MSGS_SENT, 1.0);
        let now = Instant::now();
        self.asked.get_or_insert(now);
        tracker.note_traffic(
            now,
            Some(StreamFact::MessageSent),
            take(&mut self.socket.bytes),
        );
    }

    pub fn ping(&mut self) {
        if self.pings.len() >= MOST_OPEN_PINGS {
            self.pings.pop_front();
        }
        self.socket.ping(self.last_ping.to_string().as_bytes());
        self.pings.push_back((self.last_ping, Instant::now()));
        self.last_ping += 1;
    }

    pub fn close(&mut self, code: u16, reason: &str) {
        self.socket.close(code, reason);
        self.closing
            .get_or_insert_with(|| (code, Box::pin(sleep(LONGEST_CLOSE))));
    }

    fn time_pong(&mut self, data: &[u8], tracker: &Tracker) {
        let number = str::from_utf8(data)
            .ok()
            .and_then(|number| number.parse().ok());
        let place = self.pings.iter().position(|ping| Some(ping.0) == number);
        if let Some((_, sent)) = place.and_then(|place| self.pings.remove(place)) {
            tracker.emit(Metric::WS_PING, millis(self.socket.heard - sent));
        }
    }
}

fn closed_with(code: u16) -> Closed {
    Closed {
        code,
        reason: String::new(),
        fault: None,
    }
}

impl Wire for SocketWire {
    type Message = Message;
    type End = Closed;
    type Summary = Summary;

    fn poll_message(&mut self, context: &mut Context<'_>, tracker: &Tracker) -> Poll<Next<Self>> {
        if let Some((code, patience)) = &mut self.closing
            && patience.as_mut().poll(context).is_ready()
        {
            return Poll::Ready(Err(closed_with(*code)));
        }
        let frame = ready!(self.socket.poll_next(context))?;
        let data = match &frame {
            Frame::Text(text) => Some(text.as_bytes()),
            Frame::Binary(data) => Some(&**data),
            Frame::Pong(data) => (self.time_pong(data, tracker), None).1,
            _ => None,
        };
        if let Some(data) = data {
            tracker.show('<', data);
            self.answers += u64::from(self.asked.take().is_some());
            self.has_heard = true;
        }
        let fact = data.map(|_| StreamFact::MessageReceived);
        tracker.note_traffic(self.socket.heard, fact, take(&mut self.socket.bytes));
        let size = data.map_or(0, <[u8]>::len);
        Poll::Ready(Ok((Message::Frame(frame), size)))
    }

    fn end_of(cause: Cause, reason: String) -> Closed {
        Closed {
            code: ABNORMAL,
            reason,
            fault: Some(cause),
        }
    }

    fn finish(mut self, ending: Ending<Closed>, at: Instant, tracker: &Tracker) -> Summary {
        let (own, is_cut) = (
            self.closing.map(|closing| closing.0),
            matches!(ending, Ending::Cut),
        );
        let mut closed = match ending {
            Ending::Reached(closed) => closed,
            Ending::ByScript(Some(closed)) if !closed.is_normal() && closed.code != ABNORMAL => {
                closed
            }
            Ending::ByScript(_) | Ending::Cut => closed_with(own.unwrap_or(GOING_AWAY)),
        };
        self.socket.close_at_once(GOING_AWAY);
        let judgement = match (closed.fault, closed.code) {
            (Some(cause), _) => {
                Judgement::Broken(RequestError::of(cause, closed.reason.clone(), true))
            }
            _ if let Some(since) = self.asked.filter(|_| is_cut && own.is_none()) => {
                match tracker.judge_silence(since, self.answers > 1) {
                    Judgement::Passed if !self.has_heard => Judgement::Open,
                    judgement => judgement,
                }
            }
            (_, code) if closed.is_normal() && own.is_none() && !is_cut && !self.has_heard => {
                let cause = testrig_http::Outcome::Closed(code).cause(None);
                Judgement::Refused {
                    code,
                    cause,
                    detail: "no message came before that".to_owned(),
                }
            }
            // A peer may answer a close with the same code, or by hanging up.
            (_, code)
                if closed.is_normal() || own.is_some_and(|own| [own, ABNORMAL].contains(&code)) =>
            {
                Judgement::Passed
            }
            (_, code) => {
                let cause = testrig_http::Outcome::Closed(code).cause(None);
                Judgement::Refused {
                    code,
                    cause,
                    detail: closed.reason.clone(),
                }
            }
        };
        if closed.code == ABNORMAL && closed.reason.is_empty() {
            closed.reason = "unexpected EOF".to_owned();
        }
        tracker.note_traffic(
            Instant::now(),
            Some(StreamFact::Closed(closed.code)),
            self.socket.bytes,
        );
        tracker.note(
            at,
            (!is_cut).then(|| StreamFact::Whole(at - tracker.start().actual)),
        );
        tracker.emit_time(Metric::WS_SESSION_DURATION, at);
        Summary {
            closed,
            held: tracker.finish(judgement),
        }
    }

    fn poll_flush(&mut self, context: &mut Context<'_>) -> Poll<()> {
        self.socket.poll_flush(context)
    }

    fn unsent(&self) -> usize {
        self.socket.unsent()
    }
}
