//! The class `Stream`: a call of any kind, on the event loop.

use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};
use std::time::{Instant, SystemTime};

use rquickjs::function::Opt;
use rquickjs::{Class, Ctx, IntoJs, Object, Result, Undefined, Value};
use testrig_http::grpc::{Call, Status};
use testrig_load::{Level, StreamFact};
use testrig_protobuf::Method;
use testrig_protocol::Cause;
use tokio::time::{Sleep, sleep_until};

use super::super::handlers::{Handlers, error_object};
use super::super::link::{Ending, Item, Link, Next, Wire};
use super::super::tracker::{Judgement, Tracker, set_code};
use super::call::{Prepared, deadline_exceeded, judge, message_of};
use super::client::Client;
use super::codes;
use super::response::details_of;
use crate::event_loop::block_on;
use crate::http::fields::object;
use crate::http::request::Outcome;
use crate::modules::on_thread_stack;
use crate::recorder::Metric;
use crate::values::{given, given_text, json, set_function, throw};

pub(super) struct CallWire {
    call: Call,
    method: Method,
    prepared: Prepared,
    deadline: Option<Pin<Box<Sleep>>>,
    /// The script has sent all that it will.
    has_ended: bool,
    /// Since when a message to a stream of answers has had none.
    asked: Option<Instant>,
    answers: u64,
}

pub(super) struct Summary {
    status: Status,
    details: String,
    held: Option<Rc<Outcome>>,
}

pub(super) fn construct<'js>(
    ctx: Ctx<'js>,
    client: Opt<Value<'js>>,
    name: Opt<Value<'js>>,
    params: Opt<Value<'js>>,
) -> Result<Object<'js>> {
    let client = client
        .0
        .and_then(Value::into_object)
        .and_then(|client| Class::<Client>::from_object(&client));
    let client = client
        .ok_or_else(|| throw(&ctx, "invalid GRPC Stream's client: not a gRPC client"))?
        .borrow()
        .0
        .clone();
    let connection = client.connection(&ctx)?;
    let (method, path) = client.method(&ctx, &connection, &given_text(name)?)?;
    let (prepared, tracker) = Prepared::new(
        &ctx,
        connection.clone(),
        &path,
        given(params).as_ref(),
        true,
    )?;
    let (user, timeout) = (&tracker.user, prepared.params.timeout);
    let started = tracker.ask(async |start| {
        let deadline = start.actual + timeout.unwrap_or(user.script.network.settings.timeout);
        connection
            .channel
            .start(connection.dialer(user, deadline), &prepared.head)
            .await
    });
    let mut call = block_on(&ctx, Box::pin(started))?.map_err(|status| {
        tracker.record(&prepared.measure(&tracker, &status, None));
        tracker.finish(judge(&status));
        throw(
            &ctx,
            format!("failed to create a new stream: {}", message_of(&status)),
        )
    })?;
    tracker.emit(Metric::GRPC_STREAMS, 1.0);
    (call.largest, call.expects_one) = (connection.largest[1], !method.gives_a_stream());
    let deadline =
        timeout.map(|time| Box::pin(sleep_until((tracker.start().actual + time).into())));
    let (link, stream) = (Link::new(tracker), Object::new(ctx.clone())?);
    let handlers = Handlers::of(&stream, "on", &["data", "error", "end", "status"])?;
    let (writing, ending, own, writer) = (link.clone(), link.clone(), link.clone(), method.clone());
    set_function(
        &stream,
        "write",
        move |ctx: Ctx<'js>, message: Opt<Value<'js>>| write(&ctx, &writing, &writer, message),
    )?;
    set_function(&stream, "end", move |ctx: Ctx<'js>| {
        ending.send(&ctx, |wire, _| wire.end())
    })?;
    link.listen(&ctx, move |ctx, item| {
        deliver(ctx, &own.tracker, &handlers, item)
    });
    link.open(CallWire {
        call,
        method,
        prepared,
        deadline,
        has_ended: false,
        asked: None,
        answers: 0,
    });
    let mut streams = connection.streams.borrow_mut();
    if streams.len() == streams.capacity() {
        streams.retain(|one| one.upgrade().is_some_and(|one| one.is_open()));
    }
    streams.push(Rc::downgrade(&link));
    Ok(stream)
}

fn write(ctx: &Ctx, link: &Link<CallWire>, method: &Method, message: Opt<Value>) -> Result<()> {
    let Some(message) = given(message).as_ref().map(json).transpose()?.flatten() else {
        link.tracker
            .user
            .log(Level::Warn, "can't send empty message");
        return Ok(());
    };
    let bytes = on_thread_stack(ctx, || method.encode(&message))?.map_err(|why| Status {
        code: Status::UNKNOWN,
        ..Status::of_cause(
            Cause::Schema,
            format!("can't serialise request object to protocol buffer: {why}"),
        )
    });
    let mut fault = None;
    link.send(ctx, |wire, tracker| {
        match bytes.and_then(|bytes| wire.prepared.frame(&bytes)) {
            _ if wire.has_ended => {}
            Err(status) => fault = Some(status),
            Ok(frame) => {
                wire.call.send(Some(frame));
                wire.asked = (wire.asked).or_else(|| method.gives_a_stream().then(Instant::now));
                tracker.show('>', message.as_bytes());
                tracker.emit(Metric::GRPC_STREAMS_MSGS_SENT, 1.0);
                tracker.note(Instant::now(), [StreamFact::MessageSent]);
                if !method.takes_a_stream() {
                    wire.end();
                }
            }
        }
    })?;
    if fault.is_some() {
        link.end_with(fault);
    }
    Ok(())
}

/// Returns whether more will come.
fn deliver<'js>(
    ctx: &Ctx<'js>,
    tracker: &Tracker,
    handlers: &Handlers<'js>,
    item: Item<CallWire>,
) -> Result<bool> {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let metadata = object(ctx, [("ts", now.as_secs())])?;
    let Summary {
        status,
        details,
        held,
    } = match item {
        Item::Message(json) => {
            tracker.emit(Metric::GRPC_STREAMS_MSGS_RECEIVED, 1.0);
            return handlers
                .call("data", (ctx.json_parse(json)?, metadata))
                .map(|()| true);
        }
        Item::End(summary) => summary,
    };
    if status.code != Status::OK && handlers.has("error") {
        let (code, message) = (status.code, message_of(&status));
        let fields = [
            ("code", Undefined.into_js(ctx)?),
            ("details", ctx.json_parse(details)?),
            ("message", message.into_js(ctx)?),
        ];
        let error = error_object(ctx, fields, format!("code: {code}, message: {message}"))?;
        set_code(&error, "code", (code, &held), codes::status)?;
        handlers.call("error", (error, metadata.clone()))?;
    }
    handlers
        .call("end", (Object::new(ctx.clone())?, metadata))
        .map(|()| false)
}

impl CallWire {
    fn end(&mut self) {
        if !std::mem::replace(&mut self.has_ended, true) {
            self.call.send(None);
        }
    }
}

impl Wire for CallWire {
    /// A message as JSON.
    type Message = String;
    /// There is no status if the script has closed the client.
    type End = Option<Status>;
    type Summary = Summary;

    fn poll_message(&mut self, context: &mut Context<'_>, tracker: &Tracker) -> Poll<Next<Self>> {
        if self
            .deadline
            .as_mut()
            .is_some_and(|deadline| deadline.as_mut().poll(context).is_ready())
        {
            return Poll::Ready(Err(Some(deadline_exceeded())));
        }
        let (message, at) = (ready!(self.call.poll_message(context))?, Instant::now());
        if self.method.gives_a_stream() {
            tracker.tick(at);
            self.answers += u64::from(self.asked.take().is_some());
        }
        tracker.note_traffic(
            at,
            Some(StreamFact::MessageReceived),
            self.call.take_counts(),
        );
        let json = self.prepared.read(&self.method, &message)?;
        tracker.show('<', json.as_bytes());
        let size = json.len();
        Poll::Ready(Ok((json, size)))
    }

    fn end_of(cause: Cause, detail: String) -> Option<Status> {
        Some(Status::of_cause(cause, detail))
    }

    fn finish(self, ending: Ending<Option<Status>>, at: Instant, tracker: &Tracker) -> Summary {
        let is_cut = matches!(ending, Ending::Cut);
        let (status, judgement, is_own) = match ending {
            Ending::Reached(Some(status)) => (status.clone(), judge(&status), false),
            _ => {
                let is_sending = self.method.takes_a_stream() && !self.has_ended;
                let judgement = match self.asked {
                    _ if !is_sending && is_cut => tracker.judge_cut(None),
                    Some(since) if is_cut && tracker.has_ticked() => {
                        tracker.judge_silence(since, self.answers > 1)
                    }
                    // A server need not answer while the script is still sending.
                    None if is_sending => Judgement::Passed,
                    _ if tracker.has_ticked() => Judgement::Passed,
                    _ => Judgement::Open,
                };
                (
                    Status::new(Status::UNKNOWN, "canceled by client (k6)"),
                    judgement,
                    true,
                )
            }
        };
        let mut request = self.prepared.measure(tracker, &status, Some(&self.call));
        request.status = request.status.filter(|_| !is_own);
        tracker.record_stream(&request, Metric::GRPC_REQ_DURATION, at, is_cut);
        let details = details_of(&self.method, &self.call.trailers);
        Summary {
            status,
            details,
            held: tracker.finish(judgement),
        }
    }

    fn poll_flush(&mut self, context: &mut Context<'_>) -> Poll<()> {
        self.call.poll_flush(context)
    }

    fn unsent(&self) -> usize {
        self.call.unsent()
    }
}
