//! One thread of a replay: it sends each case, and judges its answer. This is the hot path.

use std::net::Ipv4Addr;
use std::sync::atomic::Ordering::Relaxed;

use testrig_http::{Caller, Driver, Ending, Incoming, Outcome, Record, Web};
use testrig_protocol::Cause;
use testrig_protocol::replay::Reason;

use super::Replayer;
use super::check::Check;
use super::keep::keep;
use super::pass::{Pass, Scope};
use crate::compare::Difference;
use crate::script::Body;
use crate::{Response, wire};

/// What came of a case.
#[derive(Debug, Default)]
pub struct Played {
    /// Why the case did not match, or `None` if it did.
    pub reason: Option<Reason>,
    /// The causes of the mismatch, each once.
    pub causes: Vec<String>,
    pub details: Vec<String>,
    /// The response time, if the case got an answer.
    pub elapsed_ms: Option<f64>,
    pub on_secondary: bool,
    /// The response as a script would hold it, if it mismatched or all are kept.
    pub(crate) answer: Option<Response>,
    /// The names of the case's links that took a short id, each with that id, for learning.
    pub(crate) ids: Vec<(String, String)>,
}

impl Played {
    fn unanswered(reason: Reason, cause: String, advice: &str) -> Self {
        Self {
            reason: Some(reason),
            details: vec![format!("{cause}; {advice}")],
            causes: vec![cause],
            ..Self::default()
        }
    }

    fn error(cause: Cause) -> Self {
        let advice = match cause {
            Cause::TooLarge => "a body that is compared may have 16 MiB; remove the case's <body>",
            _ => cause.advice(),
        };
        Self::unanswered(Reason::Error, cause.name().to_owned(), advice)
    }

    fn blocked(name: &str) -> Self {
        // The links of a long recording are numbered, and are one cause.
        let stem = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
        let cause = format!("an earlier case gave no `{}`", stem.trim_end_matches('_'));
        Self::unanswered(Reason::Blocked, cause, "look at that one first")
    }
}

/// A client with its own connections and cookies.
pub struct Player {
    caller: Caller,
    /// The index among the targets.
    server: usize,
    pass: Pass,
}

impl Player {
    pub fn new(replayer: &Replayer, source: Option<Ipv4Addr>) -> Self {
        Self {
            caller: Caller::new(source),
            server: replayer.has_failed_over.load(Relaxed).into(),
            pass: Pass::default(),
        }
    }

    /// A pass starts as the recording did, with no cookies.
    pub(super) fn begin(&mut self, replayer: &Replayer) {
        self.pass = Pass::default();
        if replayer.new_connections {
            self.caller.hang_up();
        }
    }

    pub(super) fn skip(&mut self, replayer: &Replayer, number: usize) {
        let case = &replayer.script.cases[number];
        self.pass.take_links(case, None, &replayer.used);
        self.pass.fail(case, &replayer.script);
    }

    fn scope<'a>(&'a self, replayer: &'a Replayer) -> Scope<'a> {
        Scope {
            pass: &self.pass,
            replayer,
            target: &replayer.targets[self.server],
        }
    }

    /// Plays the whole script once, and records each case.
    pub async fn pass(
        &mut self,
        replayer: &Replayer,
        web: &Web,
        driver: &mut impl Driver,
    ) -> Ending {
        self.begin(replayer);
        let mut ending = Ending::Passed;
        for case in 0..replayer.prepared_cases.len() {
            let Some(played) = self.play(replayer, web, case, driver).await else {
                return Ending::Interrupted;
            };
            if played.reason.is_some() {
                ending = Ending::Failed;
            }
            replayer.record_case(case, played);
        }
        ending
    }

    /// `None` if the driver would not go on.
    pub(super) async fn play(
        &mut self,
        replayer: &Replayer,
        web: &Web,
        number: usize,
        driver: &mut impl Driver,
    ) -> Option<Played> {
        let case = &replayer.script.cases[number];
        let prepared = &replayer.prepared_cases[number];
        if prepared.ready.is_none()
            && let Some(name) = self.scope(replayer).lack(case)
        {
            let played = Played::blocked(name);
            self.skip(replayer, number);
            return Some(played);
        }
        let mut start = driver.admit(0).await?;
        let (mut exchange, answer) = loop {
            let made;
            let request = {
                let scope = self.scope(replayer);
                let make = || {
                    let request = scope.request(&case.request);
                    wire::outgoing(web, (self.server, scope.target), request)
                };
                match &prepared.ready {
                    Some(ready) if self.server == 0 && !scope.has_jar() => ready.get_or_init(make),
                    _ => {
                        made = make();
                        &made
                    }
                }
            };
            let keeps_body = prepared.reads_body || case.response.body != Body::Unknown;
            match self.caller.call(web, request, keeps_body, start).await {
                (exchange, Err(cause))
                    if wire::is_unreached(cause, &exchange)
                        && self.server + 1 < replayer.targets.len() =>
                {
                    replayer.has_failed_over.store(true, Relaxed);
                    (self.server, start) = (self.server + 1, testrig_http::Start::now());
                }
                ended => break ended,
            }
        };
        let mut played = match answer.and_then(|incoming| self.judge(replayer, number, incoming)) {
            Ok(played) => Played {
                elapsed_ms: Some((exchange.end - start.actual).as_secs_f64() * 1e3),
                ..played
            },
            Err(cause) => {
                exchange.outcome = Outcome::Error(cause);
                self.skip(replayer, number);
                Played::error(cause)
            }
        };
        if let (Outcome::Accepted(status), Some(_)) = (exchange.outcome, played.reason) {
            exchange.outcome = Outcome::Rejected(status);
        }
        played.on_secondary = self.server > 0;
        if replayer.is_learning {
            played.ids = self.pass.short_ids(case);
        }
        let record = Record::of_texts(exchange, String::new(), Default::default());
        driver.record(record);
        Some(played)
    }

    /// Takes an answer's cookies and links, and compares it.
    fn judge(
        &mut self,
        replayer: &Replayer,
        number: usize,
        mut incoming: Incoming,
    ) -> Result<Played, Cause> {
        let case = &replayer.script.cases[number];
        let prepared = &replayer.prepared_cases[number];
        if incoming.sets_cookies() {
            let target = &replayer.targets[self.server];
            let uses_jar = !replayer.script.control.lists_cookies;
            self.pass.take_cookies(&incoming, case, (target, uses_jar));
        }
        let mut actual = Response::head_of(&incoming, |name| prepared.wants_header(name));
        match incoming.take_body() {
            // A hash is of the bytes as they came.
            Ok(bytes) if matches!(case.response.body, Body::Hash(_)) => {
                actual.body = Body::Bytes(bytes)
            }
            Ok(bytes) => actual.set_body(bytes),
            Err(cause) if prepared.reads_body && actual.status == case.response.status => {
                return Err(cause);
            }
            Err(_) => {}
        }
        // An error's `id` is not the one that was meant.
        let is_fit = actual.status / 100 == case.response.status / 100;
        let missing = self
            .pass
            .take_links(case, is_fit.then_some(&actual), &replayer.used);
        let scope = self.scope(replayer);
        let expected = scope.expected(number);
        let check = Check {
            scope,
            number,
            expected: &expected,
        };
        let mut found = check.differences(&mut actual);
        if !found.is_empty() || replayer.keeps_all || missing.is_some() {
            // A response with another status is accepted whole, and a bundle has all that a recording would.
            let wants_all = actual.status != expected.status || replayer.keeps_all;
            let others =
                Response::head_of(&incoming, |name| wants_all && !prepared.wants_header(name));
            actual.headers.extend(others.headers);
            found = check.without_secrets(&mut actual, found);
        }
        if found.is_empty() {
            found.extend(
                missing.map(|name| Difference::plain(format!("the response gives no `{name}`"))),
            );
        }
        let keep = |actual| keep(scope, case, &expected, actual);
        let Some(first) = found.first() else {
            return Ok(Played {
                answer: replayer.keeps_all.then(|| keep(actual)),
                ..Played::default()
            });
        };
        let played = scope
            .excuse(case, first.reason())
            .map(Played::blocked)
            .unwrap_or_else(|| {
                let mut causes = Vec::from_iter(found.iter().map(|one| one.cause.clone()));
                causes.sort();
                causes.dedup();
                let details = found.iter().map(|one| one.detail.clone()).collect();
                Played {
                    reason: Some(first.reason()),
                    causes,
                    details,
                    answer: Some(keep(actual)),
                    ..Played::default()
                }
            });
        self.pass.fail(case, &replayer.script);
        Ok(played)
    }
}
