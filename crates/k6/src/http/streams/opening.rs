//! The request that opens a WebSocket or a stream of events.

use std::rc::Rc;

use rquickjs::{Ctx, Function, IntoJs, Object, Result, Value};
use testrig_http::{Channel, Outgoing, Streams};
use testrig_plan::Protocol;

use super::tracker::{Tracker, number, set_code};
use crate::http::arguments::Arguments;
use crate::http::fields::headers;
use crate::http::network::Origin;
use crate::http::request::{Exchange, Outcome, Request};
use crate::http::send::{Hop, conclude, follow};
use crate::user::User;
use crate::values::{given_text, throw};

/// Reads the arguments `(url, [params], function)`.
pub(super) fn split_arguments<'js>(
    ctx: &Ctx<'js>,
    name: &str,
    mut all: Vec<Value<'js>>,
) -> Result<(String, Option<Object<'js>>, Function<'js>)> {
    if !matches!(all.len(), 2 | 3) {
        return Err(throw(ctx, format!("invalid number of arguments to {name}")));
    }
    let function = all.pop().and_then(Value::into_function);
    let function = function
        .ok_or_else(|| throw(ctx, format!("last argument to {name} must be a function")))?;
    let mut all = all.into_iter();
    let url = given_text(rquickjs::function::Opt(all.next()))?;
    Ok((url, all.next().and_then(Value::into_object), function))
}

pub(super) fn read_request<'js>(
    (ctx, user): (&Ctx<'js>, &User),
    [method, url]: [String; 2],
    body: Option<Value<'js>>,
    params: Option<Object<'js>>,
) -> Result<Request> {
    let (url, params) = (Some(url.into_js(ctx)?), params.map(Object::into_value));
    let arguments = Arguments {
        method: method.into(),
        url,
        body,
        params,
    };
    arguments
        .read(user)?
        .map_err(|error| throw(ctx, error.message))
}

/// Sends a request on a connection of its own, and follows its redirects.
pub(super) async fn open(
    tracker: &Tracker,
    request: &Request,
    protocol: Protocol,
    streams: Streams,
) -> (Exchange, testrig_load::Request) {
    let (user, network) = (&*tracker.user, &tracker.user.script.network);
    let opened = tracker.ask(async |start| {
        let (mut hop, mut redirects) = (Hop::first(request), 0);
        loop {
            let mut outgoing = None;
            let sent = async {
                let outgoing = outgoing.insert(hop.encode(request, &network.settings)?);
                let origin = Origin::of(&hop.address, protocol)?;
                let server = network
                    .reach(&origin, start.actual + request.timeout)
                    .await?
                    .0;
                let (mut channel, looking_up) =
                    (Channel::new(server, user.id.source), start.actual.elapsed());
                let delivery = channel.send(outgoing, (true, streams), start, request.timeout);
                Ok((delivery.await, looking_up))
            };
            let (mut exchange, measured) = conclude(sent.await, outgoing, false, start);
            match follow(user, request, &hop, &mut exchange, &mut redirects) {
                Some(next) => hop = next,
                None => break (exchange, measured),
            }
        }
    });
    let (exchange, measured) = Box::pin(opened).await;
    let sent = exchange.outgoing.as_ref().map(Outgoing::text);
    tracker
        .heads
        .replace([sent.unwrap_or_default(), exchange.incoming.text()]);
    let status = Some(exchange.status()).filter(|&status| status != 0);
    status.inspect(|status| tracker.tag("status", status));
    exchange
        .peer
        .inspect(|peer| tracker.tag("ip", peer.address.ip()));
    let was_sent = exchange.peer.is_some();
    (
        exchange,
        testrig_load::Request {
            status,
            failure: None,
            was_sent,
            ..measured.to_request()
        },
    )
}

/// What `ws.connect` and `sse.open` return, or throw if the option `throw` is set.
pub(super) fn response<'js>(
    ctx: &Ctx<'js>,
    (request, url): (&Request, &str),
    (exchange, held): (&Exchange, &Option<Rc<Outcome>>),
    body: Option<&str>,
) -> Result<Object<'js>> {
    let error = exchange.error.as_ref().map_or("", |error| &error.message);
    if request.throws && !error.is_empty() {
        return Err(throw(ctx, error));
    }
    let response = Object::new(ctx.clone())?;
    response.set("url", url)?;
    set_code(&response, "status", (exchange.status(), held), number)?;
    response.set(
        "headers",
        crate::http::fields::object(ctx, headers(exchange))?,
    )?;
    body.map(|body| response.set("body", body)).transpose()?;
    response.set("error", error)?;
    Ok(response)
}
