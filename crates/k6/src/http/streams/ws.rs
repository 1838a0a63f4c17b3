//! The module `k6/ws`, whose `connect` blocks until the socket has closed.

use std::rc::{Rc, Weak};

use rquickjs::function::{Opt, Rest};
use rquickjs::{Coerced, Ctx, Function, IntoJs, Object, Result, Value};
use testrig_http::websocket::{Frame, GOING_AWAY};

use super::handlers::{Handlers, error_object};
use super::link::{Item, Link};
use super::opening::{response, split_arguments};
use super::socket::{self, Message, SocketWire};
use super::tracker::{Tracker, read_code};
use crate::api::timers::duration_of;
use crate::event_loop::block_on;
use crate::http::fields::lossy;
use crate::intrinsics::new_buffer;
use crate::quickjs::buffer_bytes;
use crate::recorder::Metric;
use crate::user::user;
use crate::values::{given, set_function, text, throw};

const EVENTS: &[&str] = &[
    "open",
    "message",
    "binaryMessage",
    "ping",
    "pong",
    "close",
    "error",
];

pub(crate) fn module<'js>(ctx: &Ctx<'js>) -> Result<Object<'js>> {
    let module = super::new_module(ctx)?;
    set_function(&module, "connect", connect)?;
    Ok(module)
}

fn connect<'js>(ctx: Ctx<'js>, Rest(arguments): Rest<Value<'js>>) -> Result<Object<'js>> {
    let user = user(&ctx);
    user.refuse_in_init(&ctx, "using websockets")?;
    let (url, params, set_up) = split_arguments(&ctx, "ws.connect", arguments)?;
    let (mut request, tracker) = socket::prepare((&ctx, &user), &url, params)?;
    let (exchange, opened) = block_on(&ctx, Box::pin(socket::connect(&tracker, &mut request)))?;
    let wire = match opened {
        Ok(wire) => wire,
        Err(held) => {
            let body = lossy(exchange.incoming.body());
            return response(&ctx, (&request, ""), (&exchange, &held), Some(&body));
        }
    };
    let response = response(&ctx, (&request, &url), (&exchange, &None), Some(""))?;
    drop((request, exchange));
    let (link, socket) = (Link::new(tracker), Object::new(ctx.clone())?);
    let handlers = Handlers::of(&socket, "on", EVENTS)?;
    set_methods(&socket, &link, &Rc::downgrade(&handlers))?;
    link.open(wire);
    let begin = || {
        set_up
            .call::<_, ()>((socket,))
            .and_then(|()| handlers.call("open", ()))
    };
    let served = link.serve((&ctx, &handlers.timers), begin, |item| {
        deliver(&ctx, &link.tracker, &handlers, item)
    });
    served.map(|()| response)
}

fn deliver<'js>(
    ctx: &Ctx<'js>,
    tracker: &Tracker,
    handlers: &Handlers<'js>,
    item: Item<SocketWire>,
) -> Result<()> {
    match item {
        Item::Message(Message::Frame(Frame::Text(text))) => {
            tracker.emit(Metric::WS_MSGS_RECEIVED, 1.0);
            handlers.call("message", (&*text,))
        }
        Item::Message(Message::Frame(Frame::Binary(data))) => {
            tracker.emit(Metric::WS_MSGS_RECEIVED, 1.0);
            handlers.call("binaryMessage", (new_buffer(ctx, data)?,))
        }
        Item::Message(Message::Frame(Frame::Ping(_))) => handlers.call("ping", ()),
        Item::Message(_) => handlers.call("pong", ()),
        Item::End(summary) => {
            let code = read_code(ctx, summary.closed.code, summary.held.as_deref());
            if let Some(error) = summary.error() {
                let fields = [
                    ("code", code.into_js(ctx)?),
                    ("text", summary.closed.reason.into_js(ctx)?),
                ];
                handlers.call("error", (error_object(ctx, fields, error)?,))?;
            }
            handlers.call("close", (code,))
        }
    }
}

fn set_methods<'js>(
    socket: &Object<'js>,
    link: &Rc<Link<SocketWire>>,
    handlers: &Weak<Handlers<'js>>,
) -> Result<()> {
    let sender = || {
        let (link, handlers) = (link.clone(), handlers.clone());
        move |ctx: &Ctx<'js>, write: &dyn Fn(&mut SocketWire, &Tracker)| match handlers.upgrade() {
            Some(handlers) if !link.is_open() => handlers.call(
                "error",
                (error_object(ctx, [], "websocket: close sent".to_owned())?,),
            ),
            _ => link.send(ctx, write),
        }
    };
    let [send_text, send_binary, send_ping] = [(); 3].map(|()| sender());
    set_function(
        socket,
        "send",
        move |ctx: Ctx<'js>, data: Opt<Value<'js>>| {
            let data = data.0.as_ref().map(text).transpose()?.unwrap_or_default();
            send_text(&ctx, &|wire, tracker| {
                wire.send(true, data.as_bytes(), tracker)
            })
        },
    )?;
    set_function(
        socket,
        "sendBinary",
        move |ctx: Ctx<'js>, data: Opt<Value<'js>>| {
            let data = data
                .0
                .ok_or_else(|| throw(&ctx, "missing argument, expected ArrayBuffer"))?;
            let Some(data) = data
                .as_object()
                .and_then(Object::as_array_buffer)
                .map(buffer_bytes)
            else {
                let kind = data.type_name();
                return Err(throw(
                    &ctx,
                    format!("expected ArrayBuffer as argument, received: {kind}"),
                ));
            };
            send_binary(&ctx, &|wire, tracker| wire.send(false, &data, tracker))
        },
    )?;
    set_function(socket, "ping", move |ctx: Ctx<'js>| {
        send_ping(&ctx, &|wire, _| wire.ping())
    })?;
    let (link, own) = (link.clone(), handlers.clone());
    set_function(
        socket,
        "close",
        move |ctx: Ctx<'js>, code: Opt<Value<'js>>| {
            let code = given(code)
                .map(|code| code.get::<Coerced<i32>>())
                .transpose()?;
            let code = code.map_or(GOING_AWAY, |code| code.0 as u16);
            link.send(&ctx, |wire, _| wire.close(code, ""))?;
            link.drain(&ctx, 0)?;
            match link.close().and(own.upgrade()) {
                Some(handlers) => handlers.call("close", (code,)),
                None => Ok(()),
            }
        },
    )?;
    for (name, repeats) in [("setTimeout", false), ("setInterval", true)] {
        let handlers = handlers.clone();
        let set = move |ctx: Ctx<'js>, callback: Function<'js>, time: Opt<Coerced<f64>>| {
            let time = time.0.map_or(0.0, |time| time.0);
            if time <= 0.0 || time.is_nan() {
                return Err(throw(
                    &ctx,
                    format!("{name} requires a >0 timeout parameter, received {time:.2}"),
                ));
            }
            let set = |own: Rc<Handlers<'js>>| {
                own.timers
                    .set(callback, Vec::new(), duration_of(time / 1e3), repeats)
            };
            handlers.upgrade().map(set).transpose().map(drop)
        };
        set_function(socket, name, set)?;
    }
    Ok(())
}
