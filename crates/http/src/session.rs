//! One user, and how it performs a step: its condition, repeats, redirects, checks and extractions.

use std::cell::Cell;
use std::mem::take;
use std::net::Ipv4Addr;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use percent_encoding::{CONTROLS, percent_encode};
use rand::RngExt;
use testrig_load::{Ending, RequestKind};
use testrig_plan::{Protocol, Think};
use testrig_protocol::Cause;

use crate::body::Streams;
use crate::checks::Answer;
use crate::client::Client;
use crate::examine::{Failure, ResponseCheck};
use crate::message::{Message, Request, RequestError, is_redirect};
use crate::record::Evidence;
use crate::reply::{Keep, KeepPolicy, Reply};
use crate::streams::Links;
use crate::transfer::Transfer;
use crate::{Action, Exchange, Jar, Outcome, Record, Scope, Start, Web};

/// A request of up to this size leaves its buffers to the thread's next one.
const LARGEST_SPARE: usize = 2 << 10;

thread_local! {
    static SPARE: Cell<Option<Box<(Request, Message)>>> = const { Cell::new(None) };
}

/// Whoever a session works for.
#[expect(async_fn_in_trait, reason = "sessions stay on one thread")]
pub trait Driver {
    /// Whether records are to have notes, and all of each response.
    const TRACES: bool = false;

    /// Waits until a request of this step may go. With `None`, it must not.
    async fn admit(&mut self, step: usize) -> Option<Start>;

    /// Every admitted request gets one record.
    fn record(&mut self, record: Record<'_>);

    /// Pauses, and returns whether to go on.
    async fn pause(&mut self, time: Duration) -> bool;

    /// Whether it would end an endless stream.
    fn is_timed(&self) -> bool {
        false
    }

    /// Is ready when a stream is to be cut, and then says whether the whole load is over.
    fn poll_end(&mut self, _context: &mut Context<'_>) -> Poll<bool> {
        Poll::Pending
    }

    /// Hears of a step whose condition does not hold.
    fn skip(&mut self, _action: &Action) {}

    fn begin_transaction(&mut self, _number: usize) {}

    fn end_transaction(&mut self, _ending: Ending) {}
}

/// What follows from a response.
enum Next {
    End(Ending),
    /// `until` does not hold yet.
    Again,
    Follow(Box<Request>),
}

/// One try of a step, which may take several requests.
struct Try<'a> {
    web: &'a Web,
    action: &'a Action,
    is_last: bool,
    redirects: u8,
    began: Option<Instant>,
}

impl Try<'_> {
    /// How much of the next response is needed.
    #[inline]
    fn keep(&self, traces: bool) -> Keep {
        match self.redirects > 0 && self.action.login.is_some() {
            true => self.action.keep.max(Keep::Document),
            false if traces => self.action.keep.max(Keep::Start),
            false => self.action.keep,
        }
    }
}

pub struct Session {
    pub scope: Scope,
    /// The think time before the next request.
    pub thinking: Duration,
    pub(crate) cookies: Option<Box<Jar>>,
    pub(crate) client: Client,
    pub(crate) links: Option<Box<Links>>,
}

impl Session {
    pub fn new(scope: Scope, source: Option<Ipv4Addr>) -> Self {
        let mut client = Client::default();
        client.source = source;
        Self {
            scope,
            thinking: Duration::ZERO,
            cookies: None,
            client,
            links: None,
        }
    }

    pub fn hang_up(&mut self) {
        self.client.hang_up();
        self.links = None;
    }

    /// Readies the session for another task to take it over.
    pub fn change_hands(&mut self) {
        self.client.timer = Default::default();
    }

    #[inline]
    pub fn think(&mut self, think: Think) {
        // A generator is a tenth of a user's memory, and a fixed time needs none.
        match think.range() {
            _ if think.is_none() => {}
            range if range.start() == range.end() => self.thinking = *range.end(),
            range => self.thinking = self.scope.draw(|random| random.random_range(range)),
        }
    }

    /// `None` if the step's condition does not hold.
    pub async fn perform<D: Driver>(
        &mut self,
        web: &Web,
        action: &Action,
        driver: &mut D,
    ) -> Option<Ending> {
        let step = &action.step;
        if !step
            .conditions
            .iter()
            .all(|condition| self.scope.holds(condition))
        {
            driver.skip(action);
            return None;
        }
        for round in 1..=step.repeat {
            let thinking = take(&mut self.thinking);
            if !thinking.is_zero() && !Box::pin(driver.pause(thinking)).await {
                return Some(Ending::Interrupted);
            }
            let mut attempt = Try {
                web,
                action,
                is_last: round == step.repeat,
                redirects: 0,
                began: None,
            };
            let mut redirect = None;
            let next = loop {
                match self.request(&mut attempt, redirect.take(), driver).await {
                    Next::Follow(request) => redirect = Some(request),
                    next => break next,
                }
            };
            self.think(step.think);
            match next {
                Next::End(Ending::Passed) if step.until.is_none() => {}
                Next::End(ending) => return Some(ending),
                _ => {}
            }
        }
        Some(Ending::Passed)
    }

    async fn request<D: Driver>(
        &mut self,
        attempt: &mut Try<'_>,
        redirect: Option<Box<Request>>,
        driver: &mut D,
    ) -> Next {
        let Try { web, action, .. } = *attempt;
        let Some(start) = driver.admit(action.number).await else {
            return Next::End(Ending::Interrupted);
        };
        let began = *attempt.began.get_or_insert(start.planned);
        let made = match self.compose(web, action, redirect) {
            Ok(made) => made,
            Err((cause, detail)) => {
                let exchange = Exchange::bare(Outcome::Error(cause), start);
                let written = format!("{} {}", action.step.method, action.step.path);
                let user = Some((&self.scope, self.cookies.as_deref()));
                driver.record(Record {
                    user,
                    ..Record::of_texts(exchange, detail, [written, String::new()])
                });
                return Next::End(Ending::Failed);
            }
        };
        let (request, message) = made
            .as_deref()
            .or(action.ready.as_ref())
            .expect("it is made if it is not ready");
        if action.protocol != Protocol::Http {
            return Next::End(
                Box::pin(self.converse((web, action), (request, message), start, driver)).await,
            );
        }
        let interest = KeepPolicy {
            keep: attempt.keep(D::TRACES),
            status: &action.step.expect.status,
            cookies: web.cookies,
            redirects: action.follows || action.login.is_some(),
            streams: if action.step.until.is_none() {
                Streams::Events
            } else {
                Streams::None
            },
        };
        let mut transfer = Transfer::new(message, interest);
        let result = self
            .client
            .send(web, &mut transfer, start.actual + web.timeout)
            .await;
        if transfer.reply.rest.is_some() {
            let mut exchange = Exchange::of(&transfer, result, start);
            exchange.start.planned = began;
            let begun = (exchange, take(&mut transfer.reply));
            return Next::End(
                Box::pin(self.read_events((web, action), (request, message), begun, driver)).await,
            );
        }
        let mut record = Record {
            exchange: Exchange::of(&transfer, result, start),
            detail: String::new(),
            notes: Vec::new(),
            evidence: Evidence::Http(message, Reply::default()),
            user: None,
        };
        record.exchange.start.planned = began;
        let next = match result {
            Ok(status) => {
                self.judge::<D>(attempt, request, status, &mut transfer.reply, &mut record)
            }
            Err(cause) => Err((Outcome::Error(cause), take(&mut transfer.detail))),
        };
        let next = next.unwrap_or_else(|(outcome, detail)| {
            (record.exchange.outcome, record.detail) = (outcome, detail);
            Next::End(Ending::Failed)
        });
        record.evidence = Evidence::Http(message, transfer.reply);
        record.user = Some((&self.scope, self.cookies.as_deref()));
        driver.record(record);
        if made
            .as_ref()
            .is_some_and(|made| made.1.start.capacity() <= LARGEST_SPARE && made.1.rest.is_empty())
        {
            SPARE.set(made);
        }
        next
    }

    /// `None` if the action's ready message will do.
    #[inline]
    fn compose(
        &mut self,
        web: &Web,
        action: &Action,
        redirect: Option<Box<Request>>,
    ) -> Result<Option<Box<(Request, Message)>>, RequestError> {
        if redirect.is_none() && !action.step.set.is_empty() {
            self.scope
                .assign(&action.step.set)
                .map_err(|why| (Cause::Unfilled, why))?;
        }
        let needs_no_cookies = self.cookies.is_none() || action.protocol == Protocol::Grpc;
        if redirect.is_none() && action.ready.is_some() && needs_no_cookies {
            return Ok(None);
        }
        let mut made = SPARE.take().unwrap_or_default();
        made.0 = match (redirect, &action.ready) {
            (Some(request), _) => *request,
            (None, Some((request, _))) => request.clone(),
            (None, None) => action.render(web, &self.scope, take(&mut made.0))?,
        };
        made.1 = self.message_of(web, &made.0, take(&mut made.1.start));
        Ok(Some(made))
    }

    #[inline]
    pub(crate) fn message_of(&self, web: &Web, request: &Request, buffer: Vec<u8>) -> Message {
        let takes_cookies = |_: &_| web.endpoints[request.server].protocol != Protocol::Grpc;
        let jar = self.cookies.as_ref().filter(takes_cookies);
        let cookies = jar.map(|jar| jar.sent_to(&request.url_for_cookies(web)));
        request.to_message(web, &cookies.unwrap_or_default(), buffer)
    }

    #[inline(always)]
    pub(crate) fn take_cookies(&mut self, web: &Web, request: &Request, reply: &Reply) {
        if reply.sets_cookies {
            let (url, jar) = (
                request.url_for_cookies(web),
                self.cookies.get_or_insert_default(),
            );
            (reply.headers("set-cookie")).for_each(|line| jar.take(line, &url));
        }
    }

    #[inline]
    fn judge<D: Driver>(
        &mut self,
        attempt: &mut Try<'_>,
        request: &Request,
        status: u16,
        reply: &mut Reply,
        record: &mut Record<'_>,
    ) -> Result<Next, Failure> {
        let Try { web, action, .. } = *attempt;
        self.take_cookies(web, request, reply);
        if is_redirect(status) {
            if action.follows
                && let Some(location) = reply.headers("location").next()
            {
                let mut next = follow(attempt, request, status, location)?;
                next.has_own_cookies &= !reply.sets_cookies;
                record.exchange.kind = RequestKind::Redirect;
                return Ok(Next::Follow(next));
            }
        } else if attempt.keep(D::TRACES) == Keep::Nothing
            && action.step.expect.status.accepts(status)
            && !action.needs_a_stream()
        {
            return Ok(Next::End(Ending::Passed));
        }
        self.examine(attempt, (request, status), reply, record, D::TRACES)
    }

    fn examine(
        &mut self,
        attempt: &Try<'_>,
        (request, status): (&Request, u16),
        reply: &mut Reply,
        record: &mut Record<'_>,
        traces: bool,
    ) -> Result<Next, Failure> {
        let (action, exchange) = (attempt.action, &mut record.exchange);
        let decompressed = if attempt.keep(traces) >= Keep::Document || reply.is_whole() {
            reply.decompress()
        } else {
            Ok(())
        };
        let mut response_check = ResponseCheck {
            action,
            request,
            status,
            answer: Answer::new(
                reply,
                exchange.end - exchange.start.planned,
                self.cookies.as_deref(),
            ),
            was_redirected: attempt.redirects > 0,
            notes: traces.then_some(&mut record.notes),
        };
        if !response_check.is_awaited(&self.scope, attempt.is_last)? {
            exchange.kind = RequestKind::Poll;
            return Ok(Next::Again);
        }
        if let (Err(cause), Keep::All) = (decompressed, action.keep) {
            return Err((Outcome::Error(cause), String::new()));
        }
        response_check.conclude(attempt.web, &mut self.scope)?;
        Ok(Next::End(Ending::Passed))
    }
}

fn follow(
    attempt: &mut Try<'_>,
    request: &Request,
    status: u16,
    location: &[u8],
) -> Result<Box<Request>, Failure> {
    if attempt.redirects == attempt.action.step.redirects {
        return Err((Outcome::Error(Cause::Redirects), String::new()));
    }
    attempt.redirects += 1;
    // The location's bytes go back as they came, in whatever charset they are.
    let location = percent_encode(location, CONTROLS).to_string();
    let next = request.redirected(attempt.web, status, &location);
    next.map(Box::new)
        .map_err(|(cause, why)| (Outcome::Error(cause), why))
}
