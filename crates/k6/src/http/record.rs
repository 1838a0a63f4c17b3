//! Records a request twice: as k6's metrics for the script's thresholds, and as a step for the dashboard.

use std::rc::Rc;
use std::time::{Duration, Instant};

pub(super) use testrig_http::Exchange as Measured;
use testrig_http::Start;
use testrig_load::{Level, RequestKind, StepId, Trace};
use testrig_protocol::Cause;

use super::address::Address;
use super::error::RequestError;
use super::failure::{LONGEST_DETAIL, cause, describe, detail, fail, texts};
use super::request::{Exchange, Outcome, Request, millis};
use super::send::Hop;
use super::session::Session;
use super::settings::HttpDebug;
use super::steps::step_name;
use super::tls::version_name;
use crate::recorder::{Metric, Recorder};
use crate::user::User;

/// The step of requests whose arguments make no request.
const INVALID_STEP: &str = "invalid request";
/// The bytes that `--once` and `httpDebug` show of a request, and of a response.
pub(super) const LONGEST_TRACE: usize = 8 << 10;

/// What the latest hop means for the step.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Judgement {
    Passed,
    Failed,
    /// A threshold on `http_req_failed` decides.
    Tolerated,
}

/// The recording of one request. If it is dropped unfinished, the request was interrupted.
pub(super) struct Recording<'a> {
    user: &'a User,
    session: &'a Session,
    recorder: Rc<Recorder>,
    name: String,
    step: StepId,
    /// When the first hop began. It is `None` before that, and after the end.
    began: Option<Start>,
    judgement: Judgement,
}

impl<'a> Recording<'a> {
    pub fn new(user: &'a User, session: &'a Session, request: &Request) -> Self {
        Self::named(user, session, step_name(&request.method, request))
    }

    fn named(user: &'a User, session: &'a Session, name: String) -> Self {
        let recorder = user.recorder();
        let step = session.steps.id(user, &recorder, &name);
        Self {
            user,
            session,
            recorder,
            name,
            step,
            began: None,
            judgement: Judgement::Failed,
        }
    }

    /// k6 only warns of arguments that make no request. Here they fail a step, and add to none of k6's metrics.
    #[cold]
    pub fn refuse(user: &'a User, session: &'a Session, error: RequestError) -> Rc<Outcome> {
        let recording = Self::named(user, session, INVALID_STEP.to_owned());
        let mut outcome = Outcome::default();
        outcome.last.fail(error);
        let unsent = testrig_load::Request::ending_now(Start::now(), Some(0));
        recording.recorder.meter.request(recording.step, &unsent);
        recording.show(None, &outcome.last, Duration::ZERO);
        recording.finish(outcome)
    }

    /// Waits until a hop may go.
    pub async fn admit(&mut self) -> Start {
        let start = self.recorder.meter.admit().await;
        self.began.get_or_insert(start);
        start
    }

    pub fn began(&self) -> Instant {
        self.began.expect("a hop has been admitted").actual
    }

    /// The challenge of digest authentication is expected, whatever the response callback says.
    pub fn hop(
        &mut self,
        request: &Request,
        hop: &Hop,
        exchange: &Exchange,
        (measured, kind): (Measured, RequestKind),
        is_challenge: bool,
    ) {
        let status = exchange.status();
        let is_expected = request.expected.as_ref().map(|ranges| {
            is_challenge
                || ranges
                    .iter()
                    .any(|range| range.contains(&i64::from(status)))
        });
        let has_threshold = self.emit(request, hop, exchange, is_expected);
        self.judgement = match (is_expected.unwrap_or(status != 0), has_threshold) {
            (true, _) => Judgement::Passed,
            (false, true) => Judgement::Tolerated,
            (false, false) => Judgement::Failed,
        };
        let tags = self.user.tags();
        for (metric, bytes) in [
            (Metric::DATA_SENT, measured.bytes_sent),
            (Metric::DATA_RECEIVED, measured.bytes_received),
        ] {
            self.recorder.emit(metric, bytes as f64, &tags, &[]);
        }
        let measured = testrig_load::Request {
            kind,
            start: Start {
                planned: self.began(),
                ..measured.start
            },
            status: (status != 0).then_some(status),
            failure: None,
            was_sent: exchange.peer.is_some(),
            ..measured.to_request()
        };
        self.recorder.meter.request(self.step, &measured);
        if self.recorder.meter.traces() || self.user.script.network.settings.debug.is_some() {
            self.show(
                Some((request, &hop.address)),
                exchange,
                measured.end - measured.start.actual,
            );
        }
    }

    /// Returns whether a threshold covers the sample of `http_req_failed`.
    fn emit(
        &self,
        request: &Request,
        hop: &Hop,
        exchange: &Exchange,
        is_expected: Option<bool>,
    ) -> bool {
        let clean = hop.address.clean();
        let name = request.tags.get("name").unwrap_or(&clean);
        let tls = exchange.peer.and_then(|peer| peer.tls);
        let status = exchange.status().to_string();
        let code = Some(exchange.error_code())
            .filter(|&code| code != 0)
            .map(|code| code.to_string());
        let peer = exchange
            .peer
            .filter(|_| self.user.script.settings.has_system_tag("ip"));
        let ip = peer.map(|peer| peer.address.ip().to_string());
        let tags = [
            (
                "expected_response",
                is_expected.map(|is| if is { "true" } else { "false" }),
            ),
            ("name", Some(name)),
            ("url", Some(name)),
            ("method", Some(hop.method)),
            ("status", Some(status.as_str())),
            (
                "proto",
                Some(exchange.status_line().0).filter(|proto| !proto.is_empty()),
            ),
            (
                "error",
                exchange.error.as_ref().map(|error| &*error.message),
            ),
            ("error_code", code.as_deref()),
            ("tls_version", tls.map(|(version, _)| version_name(version))),
            ("ocsp_status", tls.map(|_| "unknown")),
            ("ip", ip.as_deref()),
        ];
        // No tag has an empty name, so that stands for one that is missing.
        let system = tags.map(|(name, value)| value.map_or(("", ""), |value| (name, value)));
        let emit = |metric, value| self.recorder.emit(metric, value, &request.tags, &system);
        let times = &exchange.timings;
        emit(Metric::HTTP_REQS, 1.0);
        for (metric, time) in [
            (Metric::HTTP_REQ_DURATION, times.duration()),
            (Metric::HTTP_REQ_BLOCKED, times.blocked),
            (Metric::HTTP_REQ_CONNECTING, times.connecting),
            (Metric::HTTP_REQ_TLS_HANDSHAKING, times.tls_handshaking),
            (Metric::HTTP_REQ_SENDING, times.sending),
            (Metric::HTTP_REQ_WAITING, times.waiting),
            (Metric::HTTP_REQ_RECEIVING, times.receiving),
        ] {
            emit(metric, millis(time));
        }
        is_expected
            .is_some_and(|is_expected| emit(Metric::HTTP_REQ_FAILED, f64::from(!is_expected)))
    }

    /// Tells a tracer of a hop, and prints it for `httpDebug`.
    #[cold]
    fn show(&self, request: Option<(&Request, &Address)>, exchange: &Exchange, time: Duration) {
        let ([request, response], mask) = texts(self.user, request, exchange);
        let [request, mut response] =
            [request, response].map(|text| mask.excerpt(&text, LONGEST_TRACE));
        if let Some(error) = &exchange.error {
            response = format!(
                "{}: {}",
                error.cause,
                mask.excerpt(&detail(error), LONGEST_DETAIL)
            );
        }
        if let Some(debug) = self.user.script.network.settings.debug {
            for (title, text) in [("Request", &request), ("Response", &response)] {
                let head = text
                    .split("\n\n")
                    .next()
                    .filter(|_| debug == HttpDebug::Headers);
                let line = || format!("{title}:\n{}", head.unwrap_or(text).trim_end());
                self.recorder.meter.log(Level::Info, line);
            }
        }
        let step = self.user.script.name_mask.applied(&self.name);
        let has_failed = self.judgement != Judgement::Passed;
        self.recorder.meter.trace(Trace::Exchange {
            step,
            request,
            response,
            time,
            has_failed,
        });
    }

    /// Passes or fails the step, unless a check may yet ask for its status.
    pub fn finish(mut self, outcome: Outcome) -> Rc<Outcome> {
        self.began = None;
        let (user, meter, outcome) = (self.user, &self.recorder.meter, Rc::new(outcome));
        self.session.held_back.note_request(user);
        match self.judgement {
            Judgement::Passed => meter.pass(self.step),
            Judgement::Tolerated => {
                meter.tolerate(self.step, &cause(&outcome), || describe(user, &outcome))
            }
            Judgement::Failed if outcome.last.error.is_some() => fail(user, self.step, &outcome),
            Judgement::Failed => self.session.held_back.hold(self.step, outcome.clone()),
        }
        outcome
    }
}

impl Drop for Recording<'_> {
    fn drop(&mut self) {
        if let Some(start) = self.began.filter(|start| {
            self.recorder
                .meter
                .is_overdue(self.step, start.actual.elapsed())
        }) {
            let (mut outcome, meter) = (Outcome::default(), &self.recorder.meter);
            outcome.last.fail(Cause::Unfinished.into());
            meter.request(self.step, &testrig_load::Request::ending_now(start, None));
            fail(self.user, self.step, &outcome);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use testrig_load::Meter;

    use super::*;
    use crate::testing::{Files, user_id};
    use crate::{Script, Settings};

    #[test]
    fn a_request_that_is_interrupted_after_a_long_wait_has_failed() {
        let script = Script::new(Arc::new(Files::default()), Settings::default()).unwrap();
        let meter = Meter::alone("default");
        let user = User::new(&script, user_id(1), &meter);
        let session = Session::of(&user);
        let mut recording = Recording::named(&user, &session, "slow".to_owned());
        recording.began = Some(Start::at(
            Instant::now() - std::time::Duration::from_secs(10),
        ));
        drop(recording);
        assert_eq!(meter.take().samples[0].cause, Cause::Unfinished.name());
    }
}
