//! Records one stream, socket or call, as k6's metrics and as a step.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::{Duration, Instant};

use rquickjs::object::Accessor;
use rquickjs::{Ctx, Object, Result, Value};
use testrig_load::{EventClock, Level, Request, RequestKind, Start, StepId, StreamFact, Trace};
use testrig_protocol::{Cause, units};

use crate::http::credentials::Credentials;
use crate::http::error::RequestError;
use crate::http::failure::{StreamFailure, cause, describe, fail};
use crate::http::record::LONGEST_TRACE;
use crate::http::request::{Outcome, millis};
use crate::http::session::Session;
use crate::recorder::{Metric, Recorder};
use crate::tags::Tags;
use crate::user::{User, user};

pub(super) enum Judgement {
    Passed,
    /// It was ended before it could pass or fail.
    Open,
    /// The server gave a status or a close code that fails, unless a check asks for it.
    Refused {
        code: u16,
        cause: String,
        detail: String,
    },
    Broken(RequestError),
}

impl Judgement {
    pub fn of_status(code: u16, detail: String) -> Self {
        let cause = testrig_http::Outcome::Rejected(code).cause(None);
        Self::Refused {
            code,
            cause,
            detail,
        }
    }
}

pub(super) struct Tracker {
    pub user: Rc<User>,
    pub recorder: Rc<Recorder>,
    /// The request and the head of its answer, for a sample.
    pub heads: RefCell<[String; 2]>,
    step: StepId,
    name: String,
    server: String,
    tags: RefCell<Tags>,
    start: Cell<Start>,
    clock: Cell<EventClock>,
    first_event: Cell<Option<Instant>>,
    /// How long the stream was not read.
    held_up: Cell<Duration>,
    /// The messages that come now have waited for this side, so their times say nothing.
    pub is_behind: Cell<bool>,
    bytes: Cell<[u64; 2]>,
    /// The first messages, if anyone watches.
    shown: RefCell<String>,
}

/// If this is dropped while it is set, the load has ended before an answer came.
struct Waiting<'a>(Option<&'a Tracker>);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        if let Some(tracker) = self.0.filter(|tracker| tracker.is_overdue()) {
            tracker.record(&Request::ending_now(tracker.start(), None));
            tracker.finish(Judgement::Broken(Cause::Unfinished.into()));
        }
    }
}

impl Tracker {
    pub fn new(user: &Rc<User>, name: String, server: &str, tags: Tags) -> Self {
        let (recorder, start) = (user.recorder(), Start::now());
        Self {
            step: Session::of(user).steps.id(user, &recorder, &name),
            user: user.clone(),
            recorder,
            heads: RefCell::default(),
            name,
            server: server.to_owned(),
            tags: tags.into(),
            start: start.into(),
            clock: EventClock::new(start.actual).into(),
            first_event: None.into(),
            held_up: Cell::default(),
            is_behind: false.into(),
            bytes: Cell::default(),
            shown: RefCell::default(),
        }
    }

    pub fn start(&self) -> Start {
        self.start.get()
    }

    /// Waits until a request may go, and then for its answer.
    pub async fn ask<T>(&self, ask: impl AsyncFnOnce(Start) -> T) -> T {
        let start = self.recorder.meter.admit().await;
        self.start.set(start);
        self.clock.set(EventClock::new(start.actual));
        let mut waiting = Waiting(Some(self));
        let answer = ask(start).await;
        waiting.0 = None;
        answer
    }

    fn is_overdue(&self) -> bool {
        (self.recorder.meter).is_overdue(self.step, self.start().actual.elapsed())
    }

    /// Sets one of k6's own tags, if a submetric looks at it.
    pub fn tag(&self, name: &str, value: impl ToString) {
        let settings = &self.user.script.settings;
        let mut wanted = settings.submetrics.iter().flat_map(|one| &one.tags);
        if wanted.any(|tag| tag.0 == name) && settings.has_system_tag(name) {
            self.tags.borrow_mut().set(name, value.to_string());
        }
    }

    /// A name from the script also takes the place of the URL.
    pub fn tag_url(&self, name: &str, url: &str) {
        let own = self.tags.borrow().get("name").map(str::to_owned);
        self.tag("name", own.as_deref().unwrap_or(name));
        self.tag("url", own.as_deref().unwrap_or(url));
    }

    pub fn emit(&self, metric: Metric, value: f64) {
        self.recorder.emit(metric, value, &self.tags.borrow(), &[]);
    }

    pub fn emit_time(&self, metric: Metric, end: Instant) {
        self.emit(metric, millis(end - self.start().actual));
    }

    pub fn note(&self, at: Instant, facts: impl IntoIterator<Item = StreamFact>) {
        self.recorder.meter.note(self.step, at, facts);
    }

    /// Notes a message or the like, with the bytes that have gone and come since the last.
    pub fn note_traffic(&self, at: Instant, fact: Option<StreamFact>, bytes: [u64; 2]) {
        self.add_bytes(bytes);
        self.note(at, fact.into_iter().chain([StreamFact::Bytes(bytes)]));
    }

    fn add_bytes(&self, [sent, received]: [u64; 2]) {
        self.bytes.update(|all| [all[0] + sent, all[1] + received]);
    }

    /// Times an event of a stream.
    pub fn tick(&self, at: Instant) {
        let mut clock = self.clock.get();
        let fact = Some(clock.tick(at)).filter(|_| !self.is_behind.get());
        self.clock.set(clock);
        self.first_event.update(|first| first.or(Some(at)));
        self.note(at, fact);
    }

    pub fn has_ticked(&self) -> bool {
        self.first_event.get().is_some()
    }

    pub fn note_hold_up(&self, since: Instant) {
        let now = Instant::now();
        self.held_up.update(|all| all + (now - since));
        self.is_behind.set(true);
        self.note(now, [StreamFact::HeldUp(now - since)]);
    }

    /// A dry run shows a stream when it has ended, which may be never.
    pub fn show_opening(&self) {
        if self.recorder.meter.traces() {
            let name = self.user.script.name_mask.applied(&self.name);
            self.user.log(
                Level::Info,
                &format!("{name} is open, until the script or the server ends it"),
            );
        }
    }

    /// Keeps a message for its credentials, and for a dry run. `mark` tells its direction.
    pub fn show(&self, mark: char, message: &[u8]) {
        Credentials::of(&self.user).note_message(&self.user, message);
        let mut shown = self.shown.borrow_mut();
        if self.recorder.meter.traces() && shown.len() < LONGEST_TRACE {
            let text = String::from_utf8_lossy(&message[..message.len().min(2 * LONGEST_TRACE)]);
            shown.push_str(&format!("\n{mark} {text}"));
        }
    }

    pub fn record(&self, request: &Request) {
        self.add_bytes([request.bytes_sent, request.bytes_received]);
        self.recorder.meter.request(self.step, request);
    }

    /// Records a stream as one request, without the time in which it was not read.
    pub fn record_stream(&self, opening: &Request, metric: Metric, end: Instant, is_cut: bool) {
        let start = Start::at((self.start().actual + self.held_up.get()).min(end));
        let (time, first) = (end - start.actual, self.first_event.get().unwrap_or(end));
        let waited = (first - self.start().actual).min(time);
        let [late, connecting, securing, ..] = opening.phases;
        let [waiting, reading] = [waited, time - waited].map(|time| time.as_nanos() as u64);
        let waiting = waiting.saturating_sub(connecting + securing);
        let (kind, fact) = match is_cut {
            true => (
                RequestKind::Cut { has_passed: false },
                self.clock.get().last_silence(),
            ),
            false => (RequestKind::Final, Some(StreamFact::Whole(time))),
        };
        self.note(end, fact.filter(|_| !is_cut || !self.is_behind.get()));
        if !is_cut {
            self.emit(metric, millis(time));
        }
        let phases = [late, connecting, securing, waiting, reading];
        self.record(&Request {
            kind,
            start,
            end,
            phases,
            ..*opening
        });
    }

    /// Judges a stream that is cut off while it owes something. One that `had_a_pace` has failed after any long silence.
    pub fn judge_silence(&self, since: Instant, had_a_pace: bool) -> Judgement {
        let (silence, longest) = (
            since.elapsed(),
            self.user.script.network.settings.longest_silence,
        );
        let hangs =
            had_a_pace && silence > longest || self.recorder.meter.has_stalled(self.step, silence);
        if !hangs || self.is_behind.get() {
            return Judgement::Passed;
        }
        let detail = format!("nothing came for {}", units::duration(silence));
        Judgement::Broken(RequestError::of(Cause::Unfinished, detail, true))
    }

    /// Judges a stream of events that the load has cut off. Its latest sign of life may be no event.
    pub fn judge_cut(&self, heard: Option<Instant>) -> Judgement {
        let clock = self.clock.get();
        let silence = heard.unwrap_or(clock.latest).elapsed();
        match self.has_ticked() {
            true => self.judge_silence(clock.latest, clock.has_lost_its_pace(silence)),
            false if self.is_overdue() => Judgement::Broken(Cause::Unfinished.into()),
            false => Judgement::Open,
        }
    }

    /// Passes or fails the step. It returns the failure that a check may yet ask for.
    pub fn finish(&self, judgement: Judgement) -> Option<Rc<Outcome>> {
        let (user, meter, mut outcome) = (&*self.user, &self.recorder.meter, Outcome::default());
        let (session, tags) = (Session::of(user), user.tags());
        for (metric, bytes) in [Metric::DATA_SENT, Metric::DATA_RECEIVED]
            .into_iter()
            .zip(self.bytes.take())
        {
            self.recorder.emit(metric, bytes as f64, &tags, &[]);
        }
        session.held_back.note_request(user);
        let mut refusal = Default::default();
        let has_failed = match judgement {
            Judgement::Passed => (meter.pass(self.step), false).1,
            Judgement::Open => false,
            Judgement::Refused {
                code,
                cause,
                detail,
            } => {
                (outcome.last.incoming.status, refusal) = (code, (cause, detail));
                true
            }
            Judgement::Broken(error) => (outcome.last.fail(error), true).1,
        };
        if !has_failed && !meter.traces() {
            return None;
        }
        let mut texts = self.heads.take();
        texts[1] += &self.shown.take();
        let server = self.server.clone();
        outcome.stream = Some(Box::new(StreamFailure {
            server,
            refusal,
            texts,
        }));
        if meter.traces() {
            self.trace(&outcome, has_failed);
        }
        if outcome.last.error.is_some() {
            fail(user, self.step, &outcome);
            return None;
        }
        let held = has_failed.then(|| Rc::new(outcome))?;
        session.held_back.hold(self.step, held.clone());
        Some(held)
    }

    #[cold]
    fn trace(&self, outcome: &Outcome, has_failed: bool) {
        let mut words = describe(&self.user, outcome);
        if has_failed {
            words.response = format!("{}: {}\n{}", cause(outcome), words.detail, words.response);
        }
        self.recorder.meter.trace(Trace::Exchange {
            step: self.user.script.name_mask.applied(&self.name),
            request: words.request,
            response: words.response,
            time: self.start().actual.elapsed(),
            has_failed,
        });
    }
}

/// A code as a script reads it. Reading that of a held failure lets a check ask for it.
pub(super) fn read_code(ctx: &Ctx, code: u16, held: Option<&Outcome>) -> u16 {
    let user = user(ctx);
    held.map_or(code, |held| {
        Session::of(&user).held_back.read_status(&user, held)
    })
}

pub(super) type CodeToJs = for<'js> fn(&Ctx<'js>, u16) -> Result<Value<'js>>;

pub(super) fn number<'js>(ctx: &Ctx<'js>, code: u16) -> Result<Value<'js>> {
    Ok(Value::new_int(ctx.clone(), code.into()))
}

/// Gives an object a status or a close code as a property.
pub(super) fn set_code<'js>(
    object: &Object<'js>,
    key: &str,
    (code, held): (u16, &Option<Rc<Outcome>>),
    to_js: CodeToJs,
) -> Result<()> {
    let Some(held) = held.clone() else {
        return object.set(key, to_js(object.ctx(), code)?);
    };
    let get = move |ctx: Ctx<'js>| to_js(&ctx, read_code(&ctx, code, Some(&held)));
    object.prop(key, Accessor::new_get(get).enumerable().configurable())
}
