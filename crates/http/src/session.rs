//! One user, and how it performs a step: its condition, repeats, redirects, checks and extractions.

use std::net::Ipv4Addr;
use std::time::{Duration, Instant};

use cookie_store::CookieStore;
use rand::RngExt;
use testrig_plan::{Expect, Think};
use testrig_protocol::tally::{Cause, Outcome};

use crate::checks::Answer;
use crate::client::{Client, Transfer};
use crate::message::{Message, Request, Unsent, is_redirect};
use crate::record::Evidence;
use crate::reply::{Interest, Keep, Reply};
use crate::{Action, Exchange, Record, Scope, Start, Web};

/// Whoever a session works for.
#[expect(async_fn_in_trait, reason = "sessions stay on one thread")]
pub trait Driver {
    /// Whether records are to have notes, and all of each response.
    const TRACES: bool = false;

    /// Waits until a request of this step may go. With `None`, it must not.
    async fn admit(&mut self, step: usize) -> Option<Start>;

    /// Every admitted request gets one.
    fn record(&mut self, record: Record<'_>);

    /// Returns whether to go on.
    async fn pause(&mut self, time: Duration) -> bool;

    /// Hears of a step whose condition does not hold.
    fn skip(&mut self, _action: &Action) {}
}

/// How a step ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Passed,
    Failed,
    /// The driver would not go on.
    Interrupted,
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

pub struct Session {
    pub scope: Scope,
    /// What it is to think before its next request.
    pub thinking: Duration,
    cookies: Option<Box<CookieStore>>,
    client: Client,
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
        }
    }

    pub fn hang_up(&mut self) {
        self.client.hang_up();
    }

    /// For when another task takes it over.
    pub fn change_hands(&mut self) {
        self.client.timer = Default::default();
    }

    #[inline]
    pub fn think(&mut self, think: Think) {
        if !think.is_none() {
            self.thinking = self.scope.draw(|random| random.random_range(think.range()));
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
            let thinking = std::mem::take(&mut self.thinking);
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
        attempt.began.get_or_insert(start.planned);
        let made = match self.compose(web, action, redirect) {
            Ok(made) => made,
            Err((cause, detail)) => {
                let exchange = Exchange::bare(Outcome::Error(cause), start);
                let written = format!("{} {}", action.step.method, action.step.path);
                driver.record(Record::of_texts(exchange, detail, [written, String::new()]));
                return Next::End(Ending::Failed);
            }
        };
        let (request, message) = made
            .as_deref()
            .or(action.ready.as_ref())
            .expect("it is made if it is not ready");
        let interest = Interest {
            keep: if D::TRACES {
                action.keep.max(Keep::Start)
            } else {
                action.keep
            },
            status: &action.step.expect.status,
            cookies: web.cookies,
            redirects: action.follows,
        };
        let mut transfer = Transfer::new(message, interest);
        let result = self
            .client
            .send(web, &mut transfer, start.actual + web.timeout)
            .await;
        let mut record = Record {
            exchange: Exchange::of(&transfer, result, start),
            detail: String::new(),
            notes: Vec::new(),
            evidence: Evidence::Http(message, Reply::default()),
        };
        let next = match result {
            Ok(status) => {
                self.judge::<D>(attempt, request, status, &mut transfer.reply, &mut record)
            }
            Err(cause) => Err((Outcome::Error(cause), String::new())),
        };
        let next = next.unwrap_or_else(|(outcome, detail)| {
            (record.exchange.outcome, record.detail) = (outcome, detail);
            Next::End(Ending::Failed)
        });
        record.evidence = Evidence::Http(message, transfer.reply);
        driver.record(record);
        next
    }

    /// `None` if the action's ready message will do.
    #[inline]
    fn compose(
        &mut self,
        web: &Web,
        action: &Action,
        redirect: Option<Box<Request>>,
    ) -> Result<Option<Box<(Request, Message)>>, Unsent> {
        if redirect.is_none() {
            self.scope
                .assign(&action.step.set)
                .map_err(|why| (Cause::Unfilled, why))?;
        }
        let request = match (redirect, &action.ready) {
            (Some(request), _) => *request,
            (None, Some(_)) if self.cookies.is_none() => return Ok(None),
            (None, Some((request, _))) => request.clone(),
            (None, None) => action.render(web, &self.scope)?,
        };
        let mut cookies = String::new();
        if let Some(jar) = &self.cookies {
            for (name, value) in jar.get_request_values(&web.url(request.server, &request.path)) {
                cookies.extend([if cookies.is_empty() { "" } else { "; " }, name, "=", value]);
            }
        }
        let message = request.to_message(web, &cookies);
        Ok(Some((request, message).into()))
    }

    #[inline]
    fn judge<D: Driver>(
        &mut self,
        attempt: &mut Try<'_>,
        request: &Request,
        status: u16,
        reply: &mut Reply,
        record: &mut Record<'_>,
    ) -> Result<Next, (Outcome, String)> {
        let Try { web, action, .. } = *attempt;
        if reply.sets_cookies {
            let (url, jar) = (
                web.url(request.server, &request.path),
                self.cookies.get_or_insert_default(),
            );
            for line in reply.headers("set-cookie") {
                // A browser ignores a cookie that it cannot take, too.
                let _ = jar.parse(&String::from_utf8_lossy(line), &url);
            }
        }
        if action.follows
            && is_redirect(status)
            && let Some(location) = reply.headers("location").next()
        {
            if attempt.redirects == action.step.redirects {
                return Err((Outcome::Error(Cause::Redirects), String::new()));
            }
            attempt.redirects += 1;
            let next = request.redirected(web, status, &String::from_utf8_lossy(location));
            return next
                .map(|next| Next::Follow(next.into()))
                .map_err(|(cause, why)| (Outcome::Error(cause), why));
        }
        match action.keep {
            Keep::Nothing if !D::TRACES && action.step.expect.status.accepts(status) => {
                Ok(Next::End(Ending::Passed))
            }
            _ => self.examine(attempt, status, reply, record, D::TRACES),
        }
    }

    fn examine(
        &mut self,
        attempt: &Try<'_>,
        status: u16,
        reply: &mut Reply,
        record: &mut Record<'_>,
        traces: bool,
    ) -> Result<Next, (Outcome, String)> {
        let step = &attempt.action.step;
        let mut note =
            |held, words: &dyn Fn() -> String| record.notes.extend(traces.then(|| (held, words())));
        let decompressed = if attempt.action.keep == Keep::All {
            reply.decompress()
        } else {
            Ok(())
        };
        let cookies = |name: &str| {
            let mut all = self.cookies.iter().flat_map(|jar| jar.iter_unexpired());
            all.find(|cookie| cookie.name() == name)
                .map(|cookie| cookie.value().to_owned())
        };
        let answer = Answer {
            body: String::from_utf8_lossy(&reply.body),
            reply,
            time: record.exchange.end - attempt.began.unwrap_or(record.exchange.end),
            cookies: &cookies,
        };
        let unmet = |fault: usize, why| Err((Outcome::Unmet(status, fault as u16), why));
        if let Some(Expect {
            status: awaited,
            checks,
        }) = &step.until
        {
            // A step that waits for a status takes any other as "not yet".
            let is_awaited = awaited.listed().is_empty() || awaited.accepts(status);
            let is_fine = step.expect.status.accepts(status) || awaited.listed().contains(&status);
            let pending = match is_awaited {
                true => checks
                    .iter()
                    .find_map(|check| answer.check(check, &self.scope).err()),
                false => Some(format!("the status was {status}")),
            };
            match pending {
                _ if is_awaited && !is_fine => {
                    return Err((Outcome::Rejected(status), String::new()));
                }
                Some(why) if attempt.is_last => {
                    return unmet(step.expect.checks.len() + step.extract.len(), why);
                }
                Some(why) => {
                    note(None, &|| format!("`until` does not hold yet: {why}"));
                    return Ok(Next::Again);
                }
                None => note(Some(true), &|| "until".to_owned()),
            }
        } else if !step.expect.status.accepts(status) {
            return Err((Outcome::Rejected(status), String::new()));
        }
        note(Some(true), &|| format!("status {status}"));
        decompressed.map_err(|cause| (Outcome::Error(cause), String::new()))?;
        for (index, check) in step.expect.checks.iter().enumerate() {
            if let Err(why) = answer.check(check, &self.scope) {
                return unmet(index, why);
            }
            note(Some(true), &|| check.to_string());
        }
        for (index, (name, how)) in step.extract.iter().enumerate() {
            match answer.extract(how, &self.scope) {
                Ok(value) => {
                    note(None, &|| format!("{name} = {}", value.to_json()));
                    self.scope.set(name, Some(value));
                }
                Err(why) => return unmet(step.expect.checks.len() + index, why),
            }
        }
        Ok(Next::End(Ending::Passed))
    }
}
