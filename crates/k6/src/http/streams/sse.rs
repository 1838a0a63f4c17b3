//! The module `k6/x/sse`, with the API of the extension xk6-sse.

use std::mem::take;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Instant;

use rquickjs::function::{Opt, Rest};
use rquickjs::{Ctx, Object, Result, Value};
use testrig_http::Streams;
use testrig_http::events::{Event, Events};
use testrig_load::StreamFact;
use testrig_plan::Protocol;
use testrig_protocol::Cause;
use tokio::time::{Sleep, sleep_until};

use super::handlers::{Handlers, error_object};
use super::link::{Ending, Item, Link, Next, Wire};
use super::opening::{self, read_request, response, split_arguments};
use super::tracker::{Judgement, Tracker};
use crate::event_loop::{block_on, require_live};
use crate::http::arguments::property;
use crate::http::error::RequestError;
use crate::http::fields::{lossy, object};
use crate::http::steps::step_name;
use crate::recorder::Metric;
use crate::user::user;
use crate::values::{given_text, set_function};

struct EventWire {
    events: Events,
    opening: testrig_load::Request,
    /// The param `timeout` is for the whole stream.
    deadline: Option<Pin<Box<Sleep>>>,
}

pub(crate) fn module<'js>(ctx: &Ctx<'js>) -> Result<Object<'js>> {
    let module = super::new_module(ctx)?;
    set_function(&module, "open", open)?;
    Ok(module)
}

fn open<'js>(ctx: Ctx<'js>, Rest(arguments): Rest<Value<'js>>) -> Result<Object<'js>> {
    let user = user(&ctx);
    user.refuse_in_init(&ctx, "using sse")?;
    let (url, params, set_up) = split_arguments(&ctx, "sse.open", arguments)?;
    let param = |key| {
        params
            .as_ref()
            .map_or(Ok(None), |params| property(params, key))
    };
    let (method, body, has_deadline) = (
        given_text(Opt(param("method")?))?,
        param("body")?,
        param("timeout")?.is_some(),
    );
    let mut request = read_request(
        (&ctx, &user),
        [method.trim().to_owned(), url.clone()],
        body,
        params,
    )?;
    if request.headers.get("Accept").is_none() {
        request
            .headers
            .set("Accept", "text/event-stream".to_owned());
    }
    let (name, address) = (step_name(&request.method, &request), &request.address);
    let link = Link::new(Tracker::new(
        &user,
        name,
        address.authority(),
        request.tags.clone(),
    ));
    let (tracker, clean) = (&link.tracker, address.clean());
    tracker.tag_url(&clean, &clean);
    let (mut exchange, opening) = block_on(
        &ctx,
        opening::open(tracker, &request, Protocol::Http, Streams::All),
    )?;
    tracker.emit(Metric::HTTP_REQS, 1.0);
    let mut held = None;
    match exchange.incoming.take_events() {
        Some(events) => {
            let deadline = has_deadline.then(|| {
                Box::pin(sleep_until(
                    (tracker.start().actual + request.timeout).into(),
                ))
            });
            link.open(EventWire {
                events,
                opening,
                deadline,
            });
        }
        None => {
            tracker.record(&opening);
            tracker.emit_time(Metric::HTTP_REQ_DURATION, opening.end);
            held = tracker.finish(match (exchange.error.clone(), exchange.status()) {
                (Some(error), _) => Judgement::Broken(*error),
                // The standard has this status for a server that has no more to say.
                (None, 204) => Judgement::Passed,
                (None, ..300) => Judgement::Broken(no_event()),
                (None, status) => Judgement::of_status(status, String::new()),
            });
        }
    }
    let response = response(&ctx, (&request, &url), (&exchange, &held), None)?;
    if exchange.error.is_some() {
        return Ok(response);
    }
    let (client, closing) = (Object::new(ctx.clone())?, link.clone());
    let handlers = Handlers::of(&client, "on", &["open", "event", "error"])?;
    set_function(&client, "close", move |ctx: Ctx<'js>| {
        require_live(&ctx, &closing.tracker.user).map(|()| _ = closing.close())
    })?;
    let begin = || {
        set_up
            .call::<_, ()>((client,))
            .and_then(|()| handlers.call("open", ()))
    };
    link.serve((&ctx, &handlers.timers), begin, |item| match item {
        Item::Message(Event {
            name,
            id,
            comment,
            data,
        }) => {
            tracker.emit(Metric::SSE_EVENT, 1.0);
            let data = lossy(data.as_deref().unwrap_or_default());
            let fields = [
                ("id", &*id),
                ("comment", &comment),
                ("name", &name),
                ("data", &data),
            ];
            handlers.call("event", (object(&ctx, fields)?,))
        }
        Item::End(Some(error)) => handlers.call("error", (error_object(&ctx, [], error)?,)),
        Item::End(None) => Ok(()),
    })?;
    Ok(response)
}

fn no_event() -> RequestError {
    RequestError::plain(
        1000,
        "no event came",
        "no event came",
        "check that the URL gives server-sent events",
    )
}

impl Wire for EventWire {
    type Message = Event;
    type End = Option<RequestError>;
    /// The text of an error.
    type Summary = Option<String>;

    fn poll_message(&mut self, context: &mut Context<'_>, tracker: &Tracker) -> Poll<Next<Self>> {
        if self
            .deadline
            .as_mut()
            .is_some_and(|deadline| deadline.as_mut().poll(context).is_ready())
        {
            return Poll::Ready(Err(Self::end_of(Cause::Timeout, String::new())));
        }
        let event = ready!(self.events.poll_next(context))
            .map_err(|cause| Self::end_of(cause, String::new()))?;
        let (event, at) = (event.ok_or(None)?, self.events.heard);
        let data = event.data.as_deref().unwrap_or_default();
        if event.is_real() {
            tracker.tick(at);
            tracker.show('<', data);
        }
        let received = take(&mut self.events.body.received);
        tracker.note_traffic(
            at,
            event.is_real().then_some(StreamFact::Event),
            [0, received],
        );
        let size = data.len() + event.name.len() + event.id.len() + event.comment.len();
        Poll::Ready(Ok((event, size)))
    }

    fn end_of(cause: Cause, detail: String) -> Self::End {
        Some(RequestError::of(cause, detail, true))
    }

    fn finish(self, ending: Ending<Self::End>, at: Instant, tracker: &Tracker) -> Option<String> {
        let (is_cut, mut error) = (matches!(ending, Ending::Cut), None);
        let judgement = match ending {
            Ending::Reached(Some(fault)) => {
                error = Some(fault.message.to_string());
                Judgement::Broken(fault)
            }
            Ending::Reached(None) if !tracker.has_ticked() => Judgement::Broken(no_event()),
            Ending::Reached(None) | Ending::ByScript(_) => Judgement::Passed,
            Ending::Cut => tracker.judge_cut(Some(self.events.heard)),
        };
        tracker.record_stream(&self.opening, Metric::HTTP_REQ_DURATION, at, is_cut);
        tracker.finish(judgement);
        error
    }
}
