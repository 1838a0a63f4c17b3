//! The module `k6/websockets`, whose sockets live on the event loop.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::SystemTime;

use rquickjs::function::Opt;
use rquickjs::object::Accessor;
use rquickjs::{Coerced, Ctx, IntoJs, Object, Result, Value};
use testrig_http::websocket::{Frame, NORMAL};

use super::blob::{self, Blob};
use super::handlers::Handlers;
use super::link::{Item, Link};
use super::socket::{self, Message, SocketWire};
use super::tracker::read_code;
use crate::event_loop::{require_live, spawn};
use crate::http::arguments::properties;
use crate::http::request::Request;
use crate::intrinsics::new_buffer;
use crate::recorder::Metric;
use crate::user::user;
use crate::values::{given, given_text, set_function, text, throw};

const EVENTS: &[&str] = &["message", "error", "open", "close", "ping", "pong"];
const PARAMS: [&str; 4] = ["headers", "tags", "jar", "compression"];
/// About the memory of a socket that is connecting.
const SIZE: usize = 8 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
enum ReadyState {
    Connecting,
    Open,
    Closing,
    Closed,
}

struct WebSocket {
    link: Rc<Link<SocketWire>>,
    url: String,
    state: Cell<ReadyState>,
    gives_blobs: Cell<bool>,
    /// The protocol and the extensions that the server has chosen.
    chosen: RefCell<(String, Vec<String>)>,
}

pub(crate) fn module<'js>(ctx: &Ctx<'js>) -> Result<Object<'js>> {
    let module = super::new_module(ctx)?;
    super::set_constructor(
        &module,
        ("Blob", rquickjs::Class::<Blob>::prototype(ctx)?),
        blob::construct,
    )?;
    super::set_constructor(&module, ("WebSocket", None), construct)?;
    Ok(module)
}

fn construct<'js>(
    ctx: Ctx<'js>,
    url: Opt<Value<'js>>,
    protocols: Opt<Value<'js>>,
    params: Opt<Value<'js>>,
) -> Result<Object<'js>> {
    let (user, url, params) = (user(&ctx), given_text(url)?, given(params));
    user.refuse_in_init(&ctx, "using websockets")?;
    require_live(&ctx, &user)?;
    for param in properties(params.as_ref()) {
        let (key, _) = param?;
        if !PARAMS.contains(&&*key) {
            return Err(throw(&ctx, format!("unknown WebSocket's option {key}")));
        }
    }
    if url.is_empty() {
        return Err(throw(&ctx, "WebSocket requires a url"));
    }
    if let Some((_, fragment)) = url.split_once('#').filter(|parts| !parts.1.is_empty()) {
        return Err(throw(
            &ctx,
            format!("WebSocket requires no url fragment, but got {fragment:?}"),
        ));
    }
    let (mut request, tracker) =
        socket::prepare((&ctx, &user), &url, params.and_then(Value::into_object))?;
    if !socket::is_socket_url(&request) {
        let scheme = url.split_once(':').map_or("", |parts| parts.0);
        return Err(throw(
            &ctx,
            format!("WebSocket requires url with scheme ws or wss, but got {scheme:?}"),
        ));
    }
    if let Some(offered) = Some(given_text(protocols)?).filter(|list| !list.is_empty()) {
        request
            .headers
            .set("Sec-Websocket-Protocol", offered.replace(',', ", "));
    }
    let socket = Rc::new(WebSocket {
        link: Link::new(tracker),
        url,
        state: ReadyState::Connecting.into(),
        gives_blobs: true.into(),
        chosen: RefCell::default(),
    });
    let target = Object::new(ctx.clone())?;
    let handlers = Handlers::of(&target, "addEventListener", EVENTS)?;
    socket.set_methods(&target)?;
    socket.set_properties(&target)?;
    let (link, own) = (socket.link.clone(), target.clone());
    link.listen(&ctx, move |ctx, item| {
        socket.deliver(ctx, (&own, &handlers), item)
    });
    let charge = user.supervisor.charge(SIZE + request.size());
    spawn(&user, async move {
        let _charge = charge;
        Box::pin(open(&link, request)).await;
        link.read().await;
    });
    Ok(target)
}

async fn open(link: &Link<SocketWire>, mut request: Request) {
    let (exchange, opened) = socket::connect(&link.tracker, &mut request).await;
    let opened = opened.map(|wire| {
        link.attach(wire);
        let values = |name| exchange.header_values(name).map(String::from);
        (
            values("sec-websocket-protocol").collect(),
            values("sec-websocket-extensions").collect(),
        )
    });
    let error = exchange
        .error
        .as_ref()
        .map_or("websocket: bad handshake", |error| &error.message);
    link.push(Message::Opened(opened.map_err(|_| error.to_owned())), 0);
}

impl WebSocket {
    fn require_open(&self, ctx: &Ctx) -> Result<()> {
        match self.state.get() {
            ReadyState::Open => Ok(()),
            _ => Err(throw(ctx, "InvalidStateError")),
        }
    }

    /// In this module, k6 counts a ping or a close as a message.
    fn send_control(&self, ctx: &Ctx, write: impl FnOnce(&mut SocketWire)) -> Result<()> {
        self.link.send(ctx, |wire, tracker| {
            write(wire);
            tracker.emit(Metric::WS_MSGS_SENT, 1.0);
        })
    }

    fn close(&self, ctx: &Ctx, code: u16, reason: &str) -> Result<()> {
        self.send_control(ctx, |wire| wire.close(code, reason))?;
        self.state.set(ReadyState::Closing);
        self.link.wake();
        Ok(())
    }

    fn set_methods<'js>(self: &Rc<Self>, target: &Object<'js>) -> Result<()> {
        let [sending, pinging, closing] = [(); 3].map(|()| self.clone());
        set_function(target, "send", move |ctx: Ctx<'js>, data: Value<'js>| {
            sending.require_open(&ctx)?;
            let unfit = || throw(&ctx, format!("unsupported send type {}", data.type_name()));
            let (is_text, data) = (
                data.is_string(),
                blob::content_of(&data)?.ok_or_else(unfit)?,
            );
            sending
                .link
                .send(&ctx, |wire, tracker| wire.send(is_text, &data, tracker))
        })?;
        set_function(target, "ping", move |ctx: Ctx<'js>| {
            pinging.require_open(&ctx)?;
            pinging.send_control(&ctx, SocketWire::ping)
        })?;
        set_function(
            target,
            "close",
            move |ctx: Ctx<'js>, code: Opt<Coerced<i32>>, reason: Opt<Value<'js>>| {
                let code = code
                    .0
                    .filter(|code| code.0 != 0)
                    .map_or(NORMAL, |code| code.0 as u16);
                match closing.state.get() {
                    ReadyState::Closing | ReadyState::Closed => Ok(()),
                    _ => closing.close(&ctx, code, &given_text(reason)?),
                }
            },
        )
    }

    fn set_properties<'js>(self: &Rc<Self>, target: &Object<'js>) -> Result<()> {
        type Getter = for<'js> fn(&WebSocket, &Ctx<'js>) -> Result<Value<'js>>;
        const GETTERS: [(&str, Getter); 5] = [
            ("url", |own, ctx| own.url.as_str().into_js(ctx)),
            ("readyState", |own, ctx| {
                (own.state.get() as u8).into_js(ctx)
            }),
            ("bufferedAmount", |own, ctx| own.link.unsent().into_js(ctx)),
            ("extensions", |own, ctx| {
                own.chosen.borrow().1.clone().into_js(ctx)
            }),
            ("protocol", |own, ctx| {
                own.chosen.borrow().0.clone().into_js(ctx)
            }),
        ];
        for (name, get) in GETTERS {
            let own = self.clone();
            target.prop(
                name,
                Accessor::new_get(move |ctx: Ctx<'js>| get(&own, &ctx)).enumerable(),
            )?;
        }
        let [reading, writing] = [(); 2].map(|()| self.clone());
        let get = move || {
            if reading.gives_blobs.get() {
                "blob"
            } else {
                "arraybuffer"
            }
        };
        let set = move |ctx: Ctx<'js>, kind: Value<'js>| match &*text(&kind)? {
            kind @ ("blob" | "arraybuffer") => Ok(_ = writing.gives_blobs.replace(kind == "blob")),
            other => {
                let known = r#"the supported ones are "blob" and "arraybuffer""#;
                Err(throw(&ctx, format!("unknown binaryType {other}, {known}")))
            }
        };
        target.prop("binaryType", Accessor::new(get, set).enumerable())?;
        (EVENTS.iter()).try_for_each(|event| target.set(format!("on{event}"), rquickjs::Undefined))
    }

    /// Returns whether more will come.
    fn deliver<'js>(
        &self,
        ctx: &Ctx<'js>,
        (target, handlers): (&Object<'js>, &Handlers<'js>),
        item: Item<SocketWire>,
    ) -> Result<bool> {
        let fire = |property: &str, fill: &dyn Fn(&Object<'js>) -> Result<()>| {
            let (name, event) = (&property["on".len()..], Object::new(ctx.clone())?);
            let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
            event.set("type", name)?;
            event.set("target", target.clone())?;
            event.set("timestamp", now.as_secs_f64() * 1e3)?;
            fill(&event)?;
            if let Some(handler) = target.get::<_, Value>(property)?.into_function() {
                handler.call::<_, ()>((event.clone(),))?;
            }
            handlers.call(name, (event,))
        };
        let fire_message = |data: Value<'js>| {
            self.link.tracker.emit(Metric::WS_MSGS_RECEIVED, 1.0);
            fire("onmessage", &|event| {
                event
                    .set("data", data.clone())
                    .and_then(|()| event.set("origin", &*self.url))
            })
        };
        let (error, summary) = match item {
            Item::Message(Message::Opened(Err(error))) => (Some(error), None),
            Item::End(summary) => (summary.error(), Some(summary)),
            Item::Message(Message::Opened(Ok(chosen))) => {
                self.chosen.replace(chosen);
                return match self.state.replace(ReadyState::Open) {
                    ReadyState::Closing => self.close(ctx, NORMAL, ""),
                    _ => fire("onopen", &|_| Ok(())),
                }
                .map(|()| true);
            }
            Item::Message(Message::Frame(frame)) => {
                return match frame {
                    Frame::Text(text) => fire_message(text.into_js(ctx)?),
                    Frame::Binary(data) if self.gives_blobs.get() => {
                        fire_message(Blob::make(ctx, data.into(), "")?)
                    }
                    Frame::Binary(data) => fire_message(new_buffer(ctx, data)?.into_value()),
                    Frame::Ping(_) => fire("onping", &|_| Ok(())),
                    _ => fire("onpong", &|_| Ok(())),
                }
                .map(|()| true);
            }
        };
        self.state.set(ReadyState::Closed);
        if let Some(error) = error {
            fire("onerror", &|event| event.set("error", &*error))?;
        }
        fire("onclose", &|event| {
            let Some(summary) = &summary else {
                return Ok(());
            };
            let (code, held) = (summary.closed.code, summary.held.clone());
            event.prop(
                "code",
                Accessor::new_get(move |ctx: Ctx<'js>| read_code(&ctx, code, held.as_deref())),
            )?;
            event.prop(
                "reason",
                rquickjs::object::Property::from(&*summary.closed.reason),
            )
        })?;
        Ok(false)
    }
}
