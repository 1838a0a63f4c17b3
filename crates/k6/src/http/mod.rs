//! The module `k6/http`.
//!
//! A call's arguments become a `Request`, which holds no JavaScript value. `send` follows it through
//! redirects on the user's `Pool` of connections, and `record` turns each hop into k6's metrics and a
//! step of the dashboard. The script gets a `Response`, whose fields are made when they are read.
//! `asked` decides whether a check has asked for a failing status. `streams` has the protocols that
//! begin as HTTP.

mod address;
mod arguments;
pub(crate) mod asked;
mod batch;
mod body;
mod cookies;
pub(crate) mod credentials;
mod digest;
mod error;
mod failure;
mod fields;
mod headers;
mod json;
mod network;
mod objects;
mod page;
mod pool;
mod record;
mod request;
mod response;
mod send;
mod session;
mod settings;
mod steps;
pub(crate) mod streams;
#[cfg(test)]
mod tests;
mod tls;

use rquickjs::function::Opt;
use rquickjs::{Ctx, Function, Object, Promise, Result, Value};

use self::arguments::Arguments;
pub(crate) use self::network::Network;
use self::response::Response;
pub use self::settings::{Proxy, Settings};
use crate::event_loop::{block_on, promise};
use crate::user::user;
use crate::values::{given_text, set_function};

const TLS_VERSIONS: [&str; 4] = ["1.0", "1.1", "1.2", "1.3"];
const OCSP_STATUSES: [&str; 4] = ["good", "revoked", "server_failed", "unknown"];
const OCSP_REASONS: [&str; 10] = [
    "unspecified",
    "key_compromise",
    "ca_compromise",
    "affiliation_changed",
    "superseded",
    "cessation_of_operation",
    "certificate_hold",
    "remove_from_crl",
    "privilege_withdrawn",
    "aa_compromise",
];

const MAKING_REQUESTS: &str = "Making http requests";

type Argument<'js> = Opt<Value<'js>>;

pub(crate) fn module<'js>(ctx: &Ctx<'js>) -> Result<Object<'js>> {
    let module = Object::new(ctx.clone())?;
    for version in TLS_VERSIONS {
        module.set(
            format!("TLS_{}", version.replace('.', "_")),
            format!("tls{version}"),
        )?;
    }
    for (kind, words) in [("STATUS", &OCSP_STATUSES[..]), ("REASON", &OCSP_REASONS)] {
        for word in words {
            module.set(format!("OCSP_{kind}_{}", word.to_uppercase()), *word)?;
        }
    }
    set_function(&module, "url", objects::url)?;
    let new_jar = Function::new(ctx.clone(), objects::new_jar)?;
    module.set("CookieJar", new_jar.with_constructor(true))?;
    set_function(&module, "cookieJar", objects::own_jar)?;
    set_function(&module, "file", objects::file)?;
    for (name, method) in [("get", "GET"), ("head", "HEAD")] {
        set_function(
            &module,
            name,
            move |ctx: Ctx<'js>, url: Argument<'js>, params: Argument<'js>| {
                request(&ctx, Arguments::new(method, url, Opt(None), params))
            },
        )?;
    }
    for (name, method) in [
        ("post", "POST"),
        ("put", "PUT"),
        ("patch", "PATCH"),
        ("del", "DELETE"),
        ("options", "OPTIONS"),
    ] {
        set_function(
            &module,
            name,
            move |ctx: Ctx<'js>, url: Argument<'js>, body: Argument<'js>, params: Argument<'js>| {
                request(&ctx, Arguments::new(method, url, body, params))
            },
        )?;
    }
    set_function(&module, "request", request_by_method)?;
    set_function(&module, "asyncRequest", async_request)?;
    set_function(&module, "batch", batch::batch)?;
    set_function(
        &module,
        "setResponseCallback",
        objects::set_response_callback,
    )?;
    set_function(&module, "expectedStatuses", objects::expected_statuses)?;
    Ok(module)
}

fn request<'js>(ctx: &Ctx<'js>, arguments: Arguments<'js>) -> Result<Value<'js>> {
    let user = user(ctx);
    user.refuse_in_init(ctx, MAKING_REQUESTS)?;
    let request = arguments.read(&user)?;
    let outcome = block_on(ctx, Box::pin(send::perform(&user, request)))?;
    Response::or_throw(ctx, &user, outcome)
}

fn request_by_method<'js>(
    ctx: Ctx<'js>,
    method: Argument<'js>,
    url: Argument<'js>,
    body: Argument<'js>,
    params: Argument<'js>,
) -> Result<Value<'js>> {
    request(&ctx, Arguments::new(given_text(method)?, url, body, params))
}

fn async_request<'js>(
    ctx: Ctx<'js>,
    method: Argument<'js>,
    url: Argument<'js>,
    body: Argument<'js>,
    params: Argument<'js>,
) -> Result<Promise<'js>> {
    let sender = user(&ctx);
    sender.refuse_in_init(&ctx, MAKING_REQUESTS)?;
    let request = Arguments::new(given_text(method)?, url, body, params).read(&sender)?;
    let charge = sender
        .supervisor
        .charge(request.as_ref().map_or(0, request::Request::size));
    let sending = async move {
        let _charge = charge;
        send::perform(&sender, request).await
    };
    promise(&ctx, sending, |ctx, outcome| {
        Response::or_throw(ctx, &user(ctx), outcome)
    })
}
