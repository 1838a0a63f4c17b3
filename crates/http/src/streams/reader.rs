//! Reads a stream for one step: it times the events, and decides when to stop and whether the step has passed.

use std::num::NonZeroU32;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use testrig_load::{Ending, EventClock, RequestKind, StreamFact, StreamMeter};
use testrig_plan::{Fault, Payload, Protocol, StreamRules};
use testrig_protocol::{Cause, units};
use tokio::task::coop::consume_budget;
use tokio::time::sleep_until;

use super::findings::{Findings, Unmet};
use crate::checks::Answer;
use crate::deadline::Deadline;
use crate::events::Event;
use crate::examine::Failure;
use crate::message::Message;
use crate::record::Evidence;
use crate::reply::Reply;
use crate::websocket::GOING_AWAY;
use crate::{Action, Driver, Exchange, Outcome, Record, Scope, Session, Web};

/// A dry run listens for this long to a stream from which it expects nothing more.
const TRIAL: Duration = Duration::from_secs(5);
/// The bytes of events that a dry run shows.
const MOST_SHOWN: usize = 8 << 10;

pub(super) trait Source {
    /// Gives the next event, or `None` at a clean end.
    fn poll_event(&mut self, context: &mut Context<'_>) -> Poll<Result<Option<Event>, Failure>>;

    /// When the latest sign of life came. That is also the time of the latest event.
    fn heard(&self) -> Instant;

    /// Is asked after each long silence of a stream that may be idle.
    fn seems_alive(&mut self) -> bool {
        true
    }

    /// Is asked at the load's end, of a stream that may be idle. It may ask its peer for a sign of life.
    fn awaits_a_sign(&mut self) -> bool {
        false
    }
}

/// Why reading has stopped, if nothing went wrong.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stop {
    /// The stream has ended, or has given all that was wanted.
    Whole,
    TimeIsUp,
    /// The load is over, or else the user is one too many.
    Cut {
        is_over: bool,
    },
}

pub(super) struct Reader<'a> {
    pub action: &'a Action,
    pub meter: StreamMeter,
    pub exchange: Exchange,
    pub first_byte: Option<Instant>,
    /// The head of the answer, for checks and for samples.
    pub head: Reply,
    /// The step waits for one answer, so nothing cuts it and its events are not timed.
    pub is_single: bool,
    /// The step is judged by the status at the end of its stream, so it reads on until then.
    pub awaits_status: bool,
    rules: Option<&'a StreamRules>,
    timeout: Duration,
    /// The step stops after this many events.
    most: Option<u32>,
    least: u32,
    /// The stream is healthy without any event.
    may_idle: bool,
    count: u32,
    has_matched: bool,
    clock: EventClock,
    findings: Findings<'a>,
    latest: Event,
    /// The first events, if anyone watches.
    shown: Option<Vec<u8>>,
}

impl<'a> Reader<'a> {
    pub fn new(web: &Web, action: &'a Action, exchange: Exchange, traces: bool) -> Self {
        let (step, rules) = (&action.step, action.step.stream.as_deref());
        let asks = action.protocol == Protocol::WebSocket && step.payload != Payload::None;
        let listens = action.protocol == Protocol::WebSocket && !asks;
        let least = rules.and_then(|rules| rules.least);
        let (is_single, may_idle) = (
            asks && rules.is_none(),
            least.map_or(listens, |least| least == 0),
        );
        let count = rules.and_then(|rules| rules.count).map(NonZeroU32::get);
        Self {
            action,
            meter: StreamMeter {
                step: action.number,
            },
            exchange,
            first_byte: None,
            head: Reply::default(),
            is_single,
            awaits_status: false,
            rules,
            timeout: web.timeout,
            most: count.or(is_single.then_some(1)),
            // A call that ends with OK has said all that it has, even if that is nothing.
            least: least.unwrap_or((!listens && action.protocol != Protocol::Grpc).into()),
            may_idle,
            count: 0,
            has_matched: false,
            clock: EventClock::new(exchange.start.planned),
            findings: Findings::new(step, may_idle, action.protocol == Protocol::Http),
            latest: Event::default(),
            shown: traces.then(Vec::new),
        }
    }

    /// Leaves the time up to now out of the step's latency.
    pub fn start_again(&mut self) {
        let start = &mut self.exchange.start;
        let spent = start.actual.elapsed();
        (start.planned, start.actual) = (start.planned + spent, start.actual + spent);
        self.clock = EventClock::new(start.planned);
    }

    pub fn deadline(&self) -> Instant {
        self.exchange.start.actual + self.timeout
    }

    pub fn has_had_nothing(&self) -> bool {
        self.count == 0
    }

    pub fn wants_data(&self) -> bool {
        self.action.reads_events || self.shown.is_some()
    }

    fn awaits_a_match(&self) -> bool {
        self.rules.is_some_and(|rules| rules.until.is_some()) && !self.has_matched
    }

    /// Whether the step would fail if its stream ended now.
    pub fn is_waiting(&self) -> bool {
        let lacks = !self.has_matched && self.most.is_some_and(|most| self.count < most);
        let lacks = lacks || self.count < self.least || self.awaits_status;
        lacks || self.awaits_a_match() || self.findings.is_waiting()
    }

    /// Whether a server that has closed its socket in good order has still done so too early.
    /// A step that names its fewest messages is judged by that number alone.
    pub fn is_left_early(&self, code: u16) -> bool {
        let (least, time) = (self.rules).map_or((None, None), |own| (own.least, own.time));
        least.is_none() && (self.count == 0 || time.is_some() || code == GOING_AWAY)
    }

    pub async fn read<D: Driver>(
        &mut self,
        source: &mut impl Source,
        timer: &mut Deadline,
        scope: &Scope,
        driver: &mut D,
    ) -> Result<Stop, Failure> {
        let start = self.exchange.start.actual;
        let time = self.rules.and_then(|rules| rules.time);
        let time = time.filter(|_| !self.awaits_status);
        let patience = time
            .map(|time| time.get())
            .or((D::TRACES && !self.is_single).then_some(TRIAL));
        let mut alarm = patience.map(|time| Box::pin(sleep_until((start + time).into())));
        // Other messages on a socket are no sign that the awaited one will come.
        let is_request = self.is_single
            || self.action.protocol == Protocol::WebSocket
                && self.least > 0
                && self.awaits_a_match();
        let limit = (time.is_none() && (is_request || !driver.is_timed())).then(|| self.deadline());
        let mut probed = start;
        while self.awaits_status || !self.has_matched && self.most != Some(self.count) {
            let (is_waiting, is_healthy) = (self.is_waiting(), self.count > 0 || self.may_idle);
            // While something is awaited, a comment or a ping is no progress.
            let progress = ((is_waiting || !is_healthy) && !self.may_idle)
                .then(|| self.clock.latest.max(start));
            let silent_at = |heard: Instant| progress.unwrap_or(heard.max(probed)) + self.timeout;
            let deadline = silent_at(source.heard());
            let next = timer.bound(
                limit.map_or(deadline, |limit| limit.min(deadline)),
                |context| {
                    let alarm = alarm
                        .as_mut()
                        .filter(|_| time.is_some() || is_healthy && !is_waiting);
                    if alarm.is_some_and(|alarm| alarm.as_mut().poll(context).is_ready()) {
                        return Poll::Ready(Ok(Err(Stop::TimeIsUp)));
                    }
                    let ending = (is_healthy && !self.is_single).then(|| driver.poll_end(context));
                    let Some(Poll::Ready(is_over)) = ending else {
                        return source
                            .poll_event(context)
                            .map_ok(|event| event.ok_or(Stop::Whole));
                    };
                    // A stream that seems to hang is waited for, as a request is.
                    let next = match self.seems_to_hang(source) {
                        true => source.poll_event(context),
                        false => Poll::Pending,
                    };
                    match next.is_pending() && !self.seems_to_hang(source) {
                        true => Poll::Ready(Ok(Err(Stop::Cut { is_over }))),
                        false => next.map_ok(|event| event.ok_or(Stop::Whole)),
                    }
                },
            );
            let event = match next.await.transpose()? {
                Some(Err(stop)) => return Ok(stop),
                Some(Ok(event)) => Some(event),
                None => None,
            };
            let now = if event.is_some() {
                source.heard()
            } else {
                Instant::now()
            };
            if limit.is_some_and(|limit| now >= limit) {
                let is_going = self.count > 0 || self.may_idle && !is_waiting;
                let cause = if is_going && !is_request {
                    Cause::Endless
                } else {
                    Cause::Timeout
                };
                return Err((Outcome::Error(cause), String::new()));
            }
            match event {
                Some(event) => self.take(event, now, scope)?,
                None if now < silent_at(source.heard()) => {}
                None if self.may_idle && source.seems_alive() => probed = now,
                None => {
                    let detail = format!("nothing came for {}", units::duration(self.timeout));
                    return Err((Outcome::Error(Cause::Timeout), detail));
                }
            }
            if !self.is_single {
                consume_budget().await;
            }
        }
        Ok(Stop::Whole)
    }

    fn seems_to_hang(&self, source: &mut impl Source) -> bool {
        if self.may_idle {
            return source.awaits_a_sign();
        }
        let without_event = self.clock.latest.elapsed();
        let silence = if self.is_waiting() {
            without_event
        } else {
            source.heard().elapsed()
        };
        // A few gaps of one stream say little of events that come at random.
        self.clock.has_lost_its_pace(silence) && silence > 3 * self.meter.longest_gap()
            || self.meter.has_stalled(without_event)
    }

    fn take(&mut self, event: Event, at: Instant, scope: &Scope) -> Result<(), Failure> {
        self.count = self.count.saturating_add(1);
        if !self.is_single {
            self.first_byte
                .get_or_insert(at.max(self.exchange.start.actual));
            // Messages that came before the step have no gaps of their own.
            let is_timed = at >= self.exchange.start.actual || !self.clock.has_ticked;
            self.meter.note(at, is_timed.then(|| self.clock.tick(at)));
        }
        self.latest = event;
        if self
            .shown
            .as_ref()
            .is_some_and(|shown| shown.len() < MOST_SHOWN)
        {
            let text = self.latest_text();
            self.shown.get_or_insert_default().extend(text);
        }
        if self.action.reads_events {
            self.has_matched |=
                (self.findings.take(&self.latest, scope)).map_err(|unmet| self.failure(unmet))?;
        }
        Ok(())
    }

    fn latest_text(&self) -> Vec<u8> {
        let mut text = match self.action.protocol {
            Protocol::Http => self.latest.lines(),
            _ => self.latest.data.clone().unwrap_or_default(),
        };
        text.push(b'\n');
        text
    }

    fn failure(&self, unmet: Unmet) -> Failure {
        let status = self.exchange.outcome.status().unwrap_or(Outcome::NO_STATUS);
        match unmet {
            Unmet::Fault(fault, why) => (
                Outcome::Unmet(status, self.action.step.number_of(fault)),
                why,
            ),
            Unmet::Cause(cause) => (Outcome::Error(cause), String::new()),
        }
    }

    /// What a stream has failed to give before it stopped.
    pub fn shortfall(&self, stop: Stop) -> Option<Fault> {
        let wanted = match stop {
            Stop::Cut { .. } => return None,
            _ if self.awaits_a_match() => return Some(Fault::NoLastEvent),
            Stop::TimeIsUp => (!self.may_idle).into(),
            Stop::Whole => self.most.filter(|_| !self.has_matched).unwrap_or(0),
        };
        (self.count < wanted.max(self.least)).then_some(Fault::TooFewEvents)
    }

    /// Judges the step, and hands its record to the driver.
    pub fn record<D: Driver>(
        mut self,
        read: Result<Stop, Failure>,
        message: &Message,
        session: &mut Session,
        driver: &mut D,
    ) -> Ending {
        self.exchange.end_now(self.first_byte);
        let (end, mut notes) = (self.exchange.end, Vec::new());
        let time = end - self.exchange.start.planned;
        if D::TRACES && !self.is_single {
            notes.push((
                None,
                format!("{} came", units::counted(self.count, "event")),
            ));
        }
        let is_abandoned = matches!(read, Ok(Stop::Cut { .. })) && self.is_waiting();
        let judged = read.and_then(|stop| {
            if let Some(fault) = self.shortfall(stop) {
                let came = format!("{} came", units::counted(self.count, "event"));
                return Err(self.failure(Unmet::Fault(fault, came)));
            }
            let step = &self.action.step;
            if !(is_abandoned || step.expect.checks.is_empty() && step.extract.is_empty()) {
                let head = Answer::new(&self.head, time, session.cookies.as_deref());
                let note = |held, words: &dyn Fn() -> String| {
                    notes.extend(D::TRACES.then(|| (held, words())))
                };
                let concluded = self.findings.conclude(&head, &mut session.scope, note);
                concluded.map_err(|unmet| self.failure(unmet))?;
            }
            Ok(stop)
        });
        let (mut ending, mut detail) = (Ending::Passed, String::new());
        match judged {
            Ok(Stop::Cut { is_over }) => {
                self.meter.note(end, self.clock.last_silence());
                self.exchange.kind = RequestKind::Cut {
                    has_passed: !is_abandoned,
                };
                if is_abandoned || !is_over {
                    ending = Ending::Interrupted;
                }
            }
            Ok(_) if self.is_single => {}
            Ok(stop) => {
                let silence = self.clock.last_silence().filter(|_| stop == Stop::TimeIsUp);
                self.meter
                    .note(end, silence.into_iter().chain([StreamFact::Whole(time)]));
            }
            Err(failure) => ((self.exchange.outcome, detail), ending) = (failure, Ending::Failed),
        }
        if D::TRACES || ending == Ending::Failed {
            let shown = self.shown.take().filter(|_| ending != Ending::Failed);
            let body = shown.unwrap_or_else(|| self.latest_text());
            self.head = Reply::of_parts(std::mem::take(&mut self.head.head), body);
        }
        driver.record(Record {
            exchange: self.exchange,
            detail,
            notes,
            evidence: Evidence::Http(message, self.head),
            user: Some((&session.scope, session.cookies.as_deref())),
        });
        ending
    }
}
