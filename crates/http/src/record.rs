//! What came of a request: its figures, and its texts for people.

use std::time::{Duration, Instant};

use testrig_load::{Failure, Request, RequestKind, Start};
use testrig_plan::{Http, Protocol, Step};
use testrig_protocol::Cause;
use testrig_secrets::Mask;

use crate::message::Message;
use crate::reply::Reply;
use crate::transfer::Transfer;
use crate::{Jar, Outcome, Scope};

/// The bytes of a request or a response that are masked. That is far more than is shown, so no secret is cut in two.
pub(crate) const MASKED: usize = 32 << 10;
/// A sample of a failure has this much of its request, and of its response.
pub const LONGEST_SAMPLE: usize = 1500;

/// Where the time of a request went, in nanoseconds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Phases {
    /// The time from the planned start to the real one.
    pub late: u64,
    pub connect: u64,
    pub tls: u64,
    /// The time from the start of sending to the first byte of the response.
    pub waiting: u64,
    pub reading: u64,
}

/// What came of a request.
#[derive(Clone, Copy, Debug)]
pub struct Exchange {
    pub outcome: Outcome,
    pub kind: RequestKind,
    /// The planned one is that of the first request in a chain of redirects.
    pub start: Start,
    pub end: Instant,
    pub phases: Phases,
    pub bytes_sent: u64,
    pub bytes_received: u64,
    /// The request was sent a second time.
    pub retried: bool,
}

impl Exchange {
    /// An exchange that moved no bytes, and ends now.
    pub fn bare(outcome: Outcome, start: Start) -> Self {
        let mut exchange = Self {
            outcome,
            ..Self::unsent(start)
        };
        exchange.end_now(None);
        exchange
    }

    /// An exchange that has only just begun.
    #[inline]
    pub fn unsent(start: Start) -> Self {
        Self {
            outcome: Outcome::Done,
            kind: RequestKind::Final,
            start,
            end: start.actual,
            phases: Phases::default(),
            bytes_sent: 0,
            bytes_received: 0,
            retried: false,
        }
    }

    /// Ends the exchange, and divides the time that was not spent on connecting.
    #[inline]
    pub fn end_now(&mut self, first_byte: Option<Instant>) {
        let (end, phases) = (Instant::now(), &mut self.phases);
        if self.start.actual != self.start.planned {
            phases.late = nanos(self.start.actual - self.start.planned);
        }
        phases.reading = first_byte.map_or(0, |first| nanos(end - first));
        phases.waiting = nanos(end - self.start.actual)
            .saturating_sub(phases.connect + phases.tls + phases.reading);
        self.end = end;
    }

    /// The exchange as the load engine takes it.
    #[inline]
    pub fn to_request(&self) -> Request {
        let Phases {
            late,
            connect,
            tls,
            waiting,
            reading,
        } = self.phases;
        Request {
            kind: self.kind,
            start: self.start,
            end: self.end,
            status: self.outcome.status(),
            failure: self.outcome.kind_of_failure(),
            phases: [late, connect, tls, waiting, reading],
            bytes_sent: self.bytes_sent,
            bytes_received: self.bytes_received,
            retried: self.retried,
            was_sent: self.bytes_sent > 0 || self.outcome == Outcome::Done,
        }
    }

    #[inline]
    pub(crate) fn of(transfer: &Transfer<'_>, result: Result<u16, Cause>, start: Start) -> Self {
        let mut exchange = Self::unsent(start);
        exchange.outcome = result.map_or_else(Outcome::Error, Outcome::Accepted);
        let phases = &mut exchange.phases;
        (phases.connect, phases.tls) = (nanos(transfer.connecting), nanos(transfer.securing));
        exchange.end_now(transfer.first_byte);
        (exchange.bytes_sent, exchange.bytes_received) = (transfer.sent, transfer.received);
        exchange.retried = transfer.retried;
        exchange
    }
}

#[inline]
fn nanos(time: Duration) -> u64 {
    time.as_nanos() as u64
}

/// An exchange, and what it was made of.
pub struct Record<'a> {
    pub exchange: Exchange,
    /// Details on why the request failed.
    pub(crate) detail: String,
    /// Each check with whether it held, and each value that was taken.
    pub notes: Vec<(Option<bool>, String)>,
    pub(crate) evidence: Evidence<'a>,
    /// The variables and the cookies of its user, among which are secrets.
    pub user: Option<(&'a Scope, Option<&'a Jar>)>,
}

pub(crate) enum Evidence<'a> {
    Http(&'a Message, Reply),
    Text([String; 2]),
}

impl Record<'_> {
    /// The record of a step that is no HTTP exchange. `texts` stand for the request and the response.
    pub fn of_texts(exchange: Exchange, detail: String, texts: [String; 2]) -> Self {
        let (notes, evidence) = (Vec::new(), Evidence::Text(texts));
        Self {
            exchange,
            detail,
            notes,
            evidence,
            user: None,
        }
    }

    /// Describes a failure of `step`, which is `None` for a command.
    pub fn failure(&mut self, step: Option<&Step>, http: &Http, mask: &Mask) -> Failure {
        let ([request, response], outcome) =
            (self.texts(mask, LONGEST_SAMPLE), self.exchange.outcome);
        let server = step.map_or("", |step| http.servers[step.server].url().authority());
        Failure {
            cause: outcome.cause(step),
            summary: match outcome {
                Outcome::Error(Cause::Schema) => self.detail(step),
                _ => outcome.summary(step, server),
            },
            detail: self.detail(step),
            request,
            response,
        }
    }

    /// What was found in place of what `step` expected, or what to do.
    pub fn detail(&self, step: Option<&Step>) -> String {
        let listed = step.map_or(&[][..], |step| step.expect.status.listed());
        match self.exchange.outcome {
            Outcome::Error(cause) if self.detail.is_empty() => cause.advice().to_owned(),
            Outcome::Error(Cause::Unfilled | Cause::Command) => self.detail.clone(),
            Outcome::Error(cause) => format!("{}; {}", self.detail, cause.advice()),
            Outcome::Unmet(_, fault)
                if let Some(advice) = step.and_then(|step| step.how_to_expect(fault)) =>
            {
                format!("{}; {advice}", self.detail)
                    .trim_start_matches("; ")
                    .to_owned()
            }
            Outcome::Rejected(_) if !self.detail.is_empty() => self.detail.clone(),
            Outcome::Rejected(101..)
                if step.is_some_and(|step| step.protocol() == Protocol::WebSocket) =>
            {
                "expected 101".to_owned()
            }
            Outcome::Rejected(..=16) if listed.is_empty() => "expected OK".to_owned(),
            Outcome::Rejected(_) if listed.is_empty() => "expected one below 400".to_owned(),
            Outcome::Rejected(_) => {
                format!(
                    "expected {}",
                    Vec::from_iter(listed.iter().map(u16::to_string)).join(" or ")
                )
            }
            _ => self.detail.clone(),
        }
    }

    /// The request and the response, each within about `most` bytes. It masks the rest of the record too.
    pub fn texts(&mut self, mask: &Mask, most: usize) -> [String; 2] {
        let texts = match &mut self.evidence {
            Evidence::Text(texts) => std::mem::take(texts),
            Evidence::Http(message, reply) => {
                let _ = reply.decompress();
                [message.text(), reply.text()]
            }
        };
        let mut mask = mask.clone();
        if let Some((scope, jar)) = self.user {
            scope.teach(&mut mask);
            jar.into_iter()
                .flat_map(Jar::all)
                .for_each(|[name, value]| mask.add_cookie(&name, &value));
        }
        texts.iter().for_each(|text| mask.learn(text));
        for text in self
            .notes
            .iter_mut()
            .map(|note| &mut note.1)
            .chain([&mut self.detail])
        {
            *text = mask.excerpt(text, 300);
        }
        let [request, mut response] = texts;
        // A program says last why it failed.
        if matches!(self.evidence, Evidence::Text(_)) {
            mask.apply(&mut response);
            response.drain(..response.ceil_char_boundary(response.len().saturating_sub(most)));
        }
        [request, response].map(|text| mask.excerpt(&text, most))
    }
}
